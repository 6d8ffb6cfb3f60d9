//! The first promise: the heartbeat never waits for work.

use std::convert::Infallible;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, sleep};
use tokio_tungstenite::tungstenite::Message;

use super::world::{POLL_INTERVAL, World};
use crate::websocket::{self, WebSocket};

/// Less than the deadline of a call. It counts the turns of this thread and not the clock, so
/// that time in which the whole machine stood still is not held against the server.
const PATIENCE_IN_POLLS: u32 = 70;

/// Sends heartbeats to each gateway in turn, and returns only a failure. Only the end of a gateway
/// excuses a missing answer or a dropped socket.
pub async fn listen(world: &World) -> Result<Infallible> {
    loop {
        let ended = world.gateways_ended.get();
        if let Some(address) = world.address.get() {
            let Err(error) = listen_to(world, address).await;
            if world.gateways_ended.get() == ended {
                return Err(error.context("broken promise: the heartbeat never waits for work"));
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}

async fn listen_to(world: &World, address: SocketAddr) -> Result<Infallible> {
    let bearer = format!("Bearer {}", world.token);
    let headers = [("Authorization", bearer.as_str())];
    let mut socket = promptly(websocket::open(address, "/ws", &headers)).await??;
    loop {
        let began = Instant::now();
        promptly(beat(&mut socket, address)).await??;
        world.slowest_heartbeat.update(|slowest| slowest.max(began.elapsed()));
        world.heartbeats.update(|count| count + 1);
        world.count("check: a heartbeat is answered");
        sleep(POLL_INTERVAL).await;
    }
}

/// A WebSocket ping, `server.ping` and `/healthz`.
async fn beat(socket: &mut WebSocket, address: SocketAddr) -> Result<()> {
    socket.send(Message::Ping(Default::default())).await?;
    while !socket.next().await.context("the socket closed")??.is_pong() {}
    let reply = websocket::call(socket, "server.ping", serde_json::json!({})).await?;
    ensure!(reply["result"].is_object(), "server.ping gave {reply}");
    let status = crate::http::get(address, "/healthz", &[]).await?.status;
    ensure!(status == 200, "/healthz gave {status}");
    Ok(())
}

async fn promptly<T>(answer: impl Future<Output = T>) -> Result<T> {
    let mut answer = std::pin::pin!(answer);
    for _ in 0..PATIENCE_IN_POLLS {
        if let Ok(answer) = tokio::time::timeout(POLL_INTERVAL, &mut answer).await {
            return Ok(answer);
        }
    }
    bail!("no answer in {:?}", POLL_INTERVAL * PATIENCE_IN_POLLS)
}
