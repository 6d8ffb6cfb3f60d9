//! Clients that do not ask for pacing get whole messages, and time to take them.

use berth_loadtest::websocket::{self, WebSocket};
use serde_json::json;

use super::proxy::{BYTES_PER_SECOND, SlowProxy};
use super::*;

/// The server drops a peer after three of these and one more.
const PING_INTERVAL_SECONDS: u64 = 2;

async fn connect() -> (Server, Client, SlowProxy, WebSocket) {
    let interval = format!("{PING_INTERVAL_SECONDS}s");
    let (server, client) = start_with(builder().env("BERTH_PING_INTERVAL", interval)).await;
    let proxy = SlowProxy::to(&server).await;
    let bearer = format!("Bearer {}", server.token().await.unwrap());
    let socket = websocket::open(proxy.address, "/ws", &[("Authorization", &bearer)]).await;
    (server, client, proxy, socket.unwrap())
}

async fn outlast_the_pings(proxy: &SlowProxy) {
    proxy.carry(5 * PING_INTERVAL_SECONDS * BYTES_PER_SECOND).await;
    proxy.speed_up();
}

#[tokio::test]
async fn a_client_that_is_slowly_receiving_is_not_dropped_as_silent() {
    let (server, client, proxy, mut socket) = connect().await;
    // The socket is read meanwhile, so that it answers pings.
    let id = tokio::select! {
        id = with_history(&client, 9000) => id,
        message = websocket::next_json(&mut socket) => panic!("{message:?}"),
    };
    let read = websocket::call(&mut socket, "terminal.read", json!({ "id": id }));
    let (reply, ()) = tokio::join!(read, outlast_the_pings(&proxy));
    assert!(reply.unwrap()["result"]["lines"].as_array().unwrap().len() > 9000);
    websocket::call(&mut socket, "server.ping", json!({})).await.unwrap();
    finish(server).await;
}

#[tokio::test]
async fn a_client_that_is_slowly_sending_is_not_dropped_as_silent() {
    let (server, _client, proxy, mut socket) = connect().await;
    let ping = websocket::call(&mut socket, "server.ping", json!({ "x": "x".repeat(900_000) }));
    let (reply, ()) = tokio::join!(ping, outlast_the_pings(&proxy));
    assert_eq!(reply.unwrap()["result"]["status"], "ok");
    finish(server).await;
}
