//! A server with few descriptors keeps some for good tokens, the probes and the owner.

use berth_loadtest::process::raise_descriptor_limit;
use berth_loadtest::websocket;
use berth_shared::methods::{ServerPing, TerminalAttach};
use berth_shared::{Code, limits, rpc};
use futures_util::SinkExt;
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::support::*;

async fn start_with_limit(open_files: usize) -> (Server, Client) {
    raise_descriptor_limit().unwrap();
    let mut server = builder().env("BERTH_TERMINAL_RESERVE", "1K").prepare().unwrap();
    let limited = serve_through(&server, "prlimit", &[&format!("--nofile={open_files}")]);
    server.start_with(limited).await.unwrap();
    let client = loaded(&server).await;
    (server, client)
}

/// Connections that send nothing, a part of a request, or an upgrade without a login.
async fn strangers(server: &Server, count: usize) -> Vec<TcpStream> {
    let upgrade = "GET /ws HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    let connect = async |index: usize| {
        let mut stream = TcpStream::connect(server.address()).await.unwrap();
        let sent = [0, 20, upgrade.len()][index % 3];
        // It may have been closed already.
        let _ = stream.write_all(&upgrade.as_bytes()[..sent]).await;
        stream
    };
    join_all((0..count).map(connect)).await
}

#[tokio::test]
async fn connections_that_never_log_in_give_way_to_probes_and_good_tokens() {
    let (server, owner) = start_with_limit(1024).await;
    let (token, terminal) = (server.token().await.unwrap(), shell(&owner).await.id);
    let earlier = server.remote("").await.unwrap();
    earlier.call_json("auth.login", json!({ "token": token })).await.unwrap();
    let pulse = take_pulse(&server, &token).await;

    let _strangers = strangers(&server, 1200).await;
    assert_eq!(server.get("/healthz").await.unwrap().status, 200);
    assert_responds(&server.remote(&token).await.unwrap(), &terminal).await;
    let mut browser = server.websocket(None).await.unwrap();
    let reply = websocket::call(&mut browser, "auth.login", json!({ "token": token })).await;
    assert!(reply.unwrap()["result"].is_object());
    close(&earlier, &shell(&earlier).await.id).await;
    assert_steady(pulse).await;
    finish(server).await;
}

#[tokio::test]
async fn the_sockets_of_guests_leave_descriptors_for_full_access() {
    let (server, owner) = start_with_limit(1024).await;
    let mut sockets = Vec::new();
    for _ in 0..3 {
        let token = issue(&owner, true, None).await.token;
        let refusal = loop {
            match server.remote(&token).await {
                Ok(guest) => sockets.push(guest),
                Err(error) => break error,
            }
        };
        assert_eq!(refusal.code, Code::Busy, "{refusal:?}");
        let browser = server.remote("").await.unwrap();
        let login = browser.call_json("auth.login", json!({ "token": token })).await;
        assert_eq!(login.unwrap_err().code, Code::Busy);
    }
    let _strangers = strangers(&server, 300).await;
    let phone = server.remote(&server.token().await.unwrap()).await.unwrap();
    assert_responds(&phone, &shell(&phone).await.id).await;
    sockets[0].call(ServerPing {}).await.unwrap();
    finish(server).await;
}

#[tokio::test]
async fn a_guests_calls_to_a_stopped_worker_leave_descriptors_for_full_access() {
    let (server, owner) = start_with_limit(256).await;
    let token = server.token().await.unwrap();
    let guest = issue(&owner, true, None).await.token;
    let stopped = shell(&owner).await;
    let worker = identity(stopped.worker_pid.unwrap());
    assert!(signal(&worker, Signal::STOP));

    let mut socket = server.websocket(Some(&guest)).await.unwrap();
    for id in 1..=limits::CALLS_PER_SOCKET as u64 {
        let show = rpc::request(id, "terminal.show", &json!({ "id": stopped.id }));
        socket.send(Message::text(show)).await.unwrap();
    }
    socket.send(Message::text(rpc::request(0, "server.ping", &json!({})))).await.unwrap();
    while websocket::next_json(&mut socket).await.unwrap().unwrap()["id"] != 0 {}

    let served = async { server.remote(&token).await?.call(running(&["cat"])).await }.await;
    assert!(signal(&worker, Signal::CONT));
    served.unwrap();
    drop(socket);
    finish(server).await;
}

#[tokio::test]
async fn with_every_other_descriptor_in_use_probes_answer_and_terminals_close() {
    let (server, owner) = start_with_limit(256).await;
    let token = server.token().await.unwrap();
    let mut terminals = Vec::new();
    let refusal = loop {
        match owner.call(running(&["cat"])).await {
            Ok(terminal) => terminals.push(terminal),
            Err(error) => break error,
        }
    };
    assert!(refusal.message.contains("file descriptors"), "{refusal:?}");
    let (mut streams, mut sockets) = (Vec::new(), Vec::new());
    let refusal = loop {
        match owner.attach(TerminalAttach::new(terminals[0].id.clone())).await {
            Ok(stream) => streams.push(stream),
            Err(error) => break error,
        }
    };
    assert_eq!(refusal.code, Code::LimitReached, "{refusal:?}");
    let refusal = loop {
        match server.remote(&token).await {
            Ok(socket) => sockets.push(socket),
            Err(error) => break error,
        }
    };
    assert!(refusal.message.contains("file descriptors"), "{refusal:?}");

    assert_eq!(server.get("/healthz").await.unwrap().status, 200);
    let _strangers = strangers(&server, 100).await;
    assert_eq!(server.get("/readyz").await.unwrap().status, 200);
    assert!(cli(&server, &["stats"]).await["usage"].is_object());
    for terminal in terminals.drain(1..5) {
        let program = identity(terminal.pid.unwrap());
        cli(&server, &["terminal", "close", terminal.id.as_str()]).await;
        assert!(!is_alive(&program));
    }
    server.remote(&token).await.unwrap();
    finish(server).await;
}
