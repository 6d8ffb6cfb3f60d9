//! The page and its socket, through each of the shipped proxy configurations.

use berth_loadtest::websocket::{call, next_json};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::Error;

use super::proxy::{CLIENT, Kind, Proxy, Socket};
use super::*;

const PREFIX: &str = "/tools/term";
/// Seconds, with pings every second. Either side may be three late on a busy machine.
const SHORT_TIMEOUT: u32 = 4;

async fn log_in(server: &Server, proxy: &Proxy, prefix: &str) -> Socket {
    let (path, origin) = (format!("{prefix}/ws"), format!("https://{}", proxy.host()));
    let token = server.token().await.unwrap();
    let mut socket = proxy.open(&path, &origin).await.unwrap();
    let reply = call(&mut socket, "auth.login", json!({ "token": token })).await.unwrap();
    assert!(reply["result"].is_object(), "{reply}");
    socket
}

async fn assert_runs_a_terminal(socket: &mut Socket) {
    let command = json!({ "command": ["sh", "-c", "echo $((6 * 7)); exec cat"] });
    let id = call(socket, "terminal.create", command).await.unwrap()["result"]["id"].take();
    let waited =
        call(socket, "terminal.wait", json!({ "id": id, "for": "text:42" })).await.unwrap();
    assert_eq!(waited["result"]["state"], "running", "{waited}");
}

async fn assert_serves(kind: Kind, site: &str, prefix: &str) {
    let (server, _) = start_with(builder().args(kind.flags(site))).await;
    let proxy = Proxy::start(kind, site, server.address(), 60).await;
    let link = &server.ready().login_url;
    assert!(link.starts_with(&format!("https://box.example{prefix}/#code=")), "{link}");

    let page = proxy.get(&format!("{prefix}/")).await.text();
    let after = |attribute| page.split(attribute).skip(1);
    let addresses = after("href=\"").chain(after("src=\"")).filter_map(|it| it.split('"').next());
    let addresses: Vec<_> = addresses.collect();
    assert!(addresses.iter().any(|address| address.ends_with(".js")), "{site}: {page}");
    for address in addresses {
        assert!(!address.starts_with(['/', '.']) && !address.contains(':'), "{address}");
        let response = proxy.get(&format!("{prefix}/{address}")).await;
        assert_eq!(response.body, server.get(&format!("/{address}")).await.unwrap().body);
        assert_eq!(response.status, 200, "{site}: {address}");
    }
    if !prefix.is_empty() {
        let bare = proxy.get(prefix).await;
        assert_eq!(bare.header("location"), Some(format!("{prefix}/").as_str()), "{site}");
        for outside in ["/healthz", "/tools/terminal/healthz"] {
            assert!(!proxy.get(outside).await.text().contains("status"), "{site}: {outside}");
        }
    }

    assert_runs_a_terminal(&mut log_in(&server, &proxy, prefix).await).await;
    let named = format!("client={CLIENT}");
    eventually("the log to name the client", async || server.log().contains(&named)).await;
    for origin in ["https://box.example:1", &format!("http://{}", proxy.host())] {
        let refused = proxy.open(&format!("{prefix}/ws"), origin).await.err();
        assert!(matches!(&refused, Some(Error::Http(it)) if it.status() == 403), "{refused:?}");
    }
    finish(server).await;
}

async fn assert_every_site_serves(kind: Kind) {
    for (site, prefix) in [("host", ""), ("prefix", PREFIX), ("stripped", PREFIX)] {
        assert_serves(kind, site, prefix).await;
    }
}

#[tokio::test]
async fn nginx_serves_a_host_and_a_prefix_stripped_or_not() {
    assert_every_site_serves(Kind::Nginx).await;
}

#[tokio::test]
async fn caddy_serves_a_host_and_a_prefix_stripped_or_not() {
    assert_every_site_serves(Kind::Caddy).await;
}

async fn behind(kind: Kind) -> (Server, Proxy, Socket) {
    let builder = builder().args(kind.flags("prefix")).env("BERTH_PING_INTERVAL", "1s");
    let (server, _) = start_with(builder).await;
    let proxy = Proxy::start(kind, "prefix", server.address(), SHORT_TIMEOUT).await;
    let socket = log_in(&server, &proxy, PREFIX).await;
    (server, proxy, socket)
}

/// Answers pings, as a browser does, and sends nothing else until `timed_out`.
async fn assert_outlasts(socket: &mut Socket, timed_out: impl Future<Output = ()>) {
    tokio::select! {
        () = timed_out => {}
        end = next_json(socket) => panic!("the idle socket ended: {end:?}"),
    }
    assert_runs_a_terminal(socket).await;
}

#[tokio::test]
async fn an_idle_socket_outlasts_the_timeout_of_nginx() {
    // The same proxy drops a server that does not ping, which shows that the time has passed.
    let (silent, _) = start_with(builder().env("BERTH_PING_INTERVAL", "1h")).await;
    let control = Proxy::start(Kind::Nginx, "stripped", silent.address(), SHORT_TIMEOUT).await;
    let (server, _proxy, mut socket) = behind(Kind::Nginx).await;
    assert_outlasts(&mut socket, async {
        let mut dropped = log_in(&silent, &control, PREFIX).await;
        assert_eq!(next_json(&mut dropped).await.unwrap(), None);
    })
    .await;
    tokio::join!(finish(server), finish(silent));
}

#[tokio::test]
async fn an_idle_socket_outlasts_the_timeout_of_caddy() {
    let (server, proxy, mut socket) = behind(Kind::Caddy).await;
    assert_outlasts(&mut socket, async {
        let mut dropped = proxy.connect().await;
        let request = format!("GET {PREFIX}/healthz HTTP/1.1\r\nHost: {}\r\n\r\n", proxy.host());
        dropped.write_all(request.as_bytes()).await.unwrap();
        let _ = patiently("Caddy to hang up", dropped.read_to_end(&mut Vec::new())).await;
    })
    .await;
    finish(server).await;
}
