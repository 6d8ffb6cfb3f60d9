//! Clients that come in crowds, vanish, fall silent or never read.

pub mod slow_link;

use std::time::Duration;

use berth_client::Client;
use berth_loadtest::process::raise_descriptor_limit;
use berth_loadtest::sockets::connections;
use berth_loadtest::websocket;
use berth_shared::methods::{ServerPing, ServerStats};
use berth_shared::{limits, rpc};
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use procfs::process::Process;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

fn gateway(server: &Server) -> Process {
    Process::new(server.gateway().pid as i32).unwrap()
}

async fn counted_connections(client: &Client) -> usize {
    client.call(ServerStats {}).await.unwrap().connections
}

fn upgrade_request(server: &Server, token: &str) -> String {
    format!(
        "GET /ws HTTP/1.1\r\nHost: {}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
         Authorization: Bearer {token}\r\n\r\n",
        server.address()
    )
}

#[tokio::test]
async fn a_crowd_gets_in_while_half_of_it_vanishes_and_nothing_is_left() {
    const EACH: usize = 500;
    raise_descriptor_limit().unwrap();
    let (server, client) = start().await;
    let token = server.token().await.unwrap();
    let descriptors = || gateway(&server).fd_count().unwrap();
    let before = descriptors();
    let request = upgrade_request(&server, &token);

    let pairs = (0..EACH).map(async |index| {
        let vanishing = async {
            let mut stream = TcpStream::connect(server.address()).await.unwrap();
            // Nothing, a part of the request, or all of it; then a FIN or a reset.
            let sent = [0, index % request.len(), request.len()][index % 3];
            stream.write_all(&request.as_bytes()[..sent]).await.unwrap();
            if index % 2 == 0 {
                rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
            }
        };
        let staying = async {
            let mut socket = server.websocket(Some(&token)).await.unwrap();
            let reply = websocket::call(&mut socket, "server.ping", json!({})).await.unwrap();
            assert_eq!(reply["result"]["status"], "ok", "{reply}");
            socket
        };
        tokio::join!(vanishing, staying).1
    });
    let stayed = join_all(pairs).await;
    eventually("only those that stayed to be left", async || {
        connections(server.address()).unwrap().len() == EACH
            && counted_connections(&client).await == EACH + 1
    })
    .await;

    drop(stayed);
    let none = async || connections(server.address()).unwrap().is_empty();
    eventually("every socket to close, with none in CLOSE-WAIT", none).await;
    eventually("the descriptors to be given back", async || descriptors() <= before).await;
    assert_eq!(counted_connections(&client).await, 1);
    finish(server).await;
}

#[tokio::test]
async fn thousands_of_large_reads_that_nobody_takes_cost_bounded_memory() {
    const READS: u64 = 5000;
    let (server, client) = start().await;
    let terminal = sh(&client, "seq -f '%0100.0f' 10000; echo full; exec sleep 600").await;
    wait_for_text(&client, &terminal.id, "full").await;
    assert!(read(&client, &terminal.id).await.concat().len() >= 1_000_000);
    let token = server.token().await.unwrap();
    let pulse = take_pulse(&server, &token).await;
    let processes = [server.gateway().pid, terminal.worker_pid.unwrap()];
    let processes = processes.map(|pid| Process::new(pid as i32).unwrap());
    let peak = || processes.iter().map(|it| it.status().unwrap().vmhwm.unwrap() << 10).sum::<u64>();
    let before = peak();

    let mut greedy = server.websocket(Some(&token)).await.unwrap();
    for id in 0..READS {
        let request = rpc::request(id, "terminal.read", &json!({ "id": terminal.id }));
        if greedy.send(Message::text(request)).await.is_err() {
            break;
        }
    }
    assert!(read(&client, &terminal.id).await.len() > 10_000, "another client is still served");
    // Replies for all would take 5 GB. The worker goes idle once no more are being made.
    let work = || processes[1].stat().map(|stat| stat.utime + stat.stime).unwrap();
    eventually("the server to take no more", async || {
        let earlier = work();
        tokio::time::sleep(Duration::from_secs(1)).await;
        let grown = peak() - before;
        assert!(grown < 3 * limits::UNREAD_REPLY_BYTES as u64, "memory grew by {grown} bytes");
        work() == earlier
    })
    .await;

    let mut served = 0;
    while let Some(reply) = websocket::next_json(&mut greedy).await.unwrap() {
        if reply["error"]["data"]["code"] == "busy" {
            break;
        }
        served += 1;
        assert!(served <= 2 * limits::CALLS_PER_SOCKET, "the socket is neither refused nor closed");
    }
    assert_steady(pulse).await;
    finish(server).await;
}

#[tokio::test]
async fn a_peer_that_answers_no_ping_is_dropped_and_a_quiet_one_is_kept() {
    let (server, client) = start_with(builder().env("BERTH_PING_INTERVAL", "1s")).await;
    let token = server.token().await.unwrap();
    let quiet = server.remote(&token).await.unwrap();
    // A socket that is never polled sends no pong.
    let mut dead = server.websocket(Some(&token)).await.unwrap();
    eventually("all three to be counted", async || counted_connections(&client).await == 3).await;

    eventually("one to be dropped", async || counted_connections(&client).await == 2).await;
    let first = dead.next().await;
    assert!(matches!(first, Some(Ok(Message::Ping(_)))), "{first:?}");
    assert_eq!(websocket::next_json(&mut dead).await.unwrap(), None);
    quiet.call(ServerPing {}).await.unwrap();
    finish(server).await;
}

async fn closed(what: &str, mut stream: impl AsyncRead + Unpin) {
    // A reset is a close too.
    let _ = patiently(what, stream.read_to_end(&mut Vec::new())).await;
}

#[tokio::test]
async fn handshakes_that_never_finish_are_cut_off() {
    let (server, client) = start().await;
    let logged_in = server.remote(&server.token().await.unwrap()).await.unwrap();
    let connect = async || TcpStream::connect(server.address()).await.unwrap();

    let silent = async { closed("a silent connection to close", connect().await).await };
    let local = async {
        let stream = UnixStream::connect(server.runtime_dir().socket()).await.unwrap();
        closed("a silent unix connection to close", stream).await;
    };
    let trickling = async {
        let mut stream = connect().await;
        stream.write_all(b"GET /ws HTTP/1.1\r\nX-Endless: ").await.unwrap();
        eventually("an endless head to be cut off", async || stream.write_all(b"x").await.is_err())
            .await;
    };
    let idle = async {
        let mut stream = connect().await;
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
        closed("a connection with no second request to close", stream).await;
    };
    // Pings are no login, and must not put the deadline off.
    let anonymous = async {
        let mut socket = server.websocket(None).await.unwrap();
        let farewell = until("a socket with no login to close", async || {
            let _ = socket.send(Message::Ping(Default::default())).await;
            match socket.next().await.expect("a close frame comes first").unwrap() {
                Message::Close(frame) => frame,
                _ => None,
            }
        });
        assert_eq!(u16::from(farewell.await.code), 4401);
    };
    tokio::join!(silent, local, trickling, idle, anonymous);

    logged_in.call(ServerPing {}).await.unwrap();
    eventually("two to be left", async || counted_connections(&client).await == 2).await;
    finish(server).await;
}
