//! What an idle connection costs the gateway, and whether any is dropped.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use berth_loadtest::websocket;
use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::task::JoinSet;

use crate::peers::berth;
use crate::report::{Report, Target};
use crate::usage::anonymous_kib;

const OPENING_AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[group(id = "crowd")]
pub struct Options {
    /// How many connections are held
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=25_000))]
    connections: u32,
    /// For how long. The server drops a silent peer after a minute
    #[arg(long, default_value = "70s", value_parser = crate::span)]
    hold: Duration,
}

/// Holds many idle WebSockets, and checks the gateway's memory for each and that none is dropped.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, token) = berth::serve(binary).await?;
    let gateway = [server.gateway().pid];
    let before = anonymous_kib(&gateway)?;
    let open = async |_| {
        let mut socket = server.websocket(Some(&token)).await?;
        websocket::call(&mut socket, "server.ping", json!({})).await.map(|_| socket)
    };
    let mut opened =
        stream::iter(0..options.connections).map(open).buffer_unordered(OPENING_AT_ONCE);
    let mut readers = JoinSet::new();
    while let Some(mut socket) = opened.try_next().await? {
        // Reading is what answers the server's pings.
        readers.spawn(async move { while let Some(Ok(_)) = socket.next().await {} });
    }
    drop(opened);
    tokio::time::sleep(options.hold).await;
    let each = (anonymous_kib(&gateway)? - before) / f64::from(options.connections);
    let dropped = std::iter::from_fn(|| readers.try_join_next()).count();
    readers.shutdown().await;
    server.finish().await?;

    let mut report = Report::new("connections");
    let name = format!("Each of {} idle connections, KiB", options.connections);
    report.check(name, each, Target::AtMost(24.0));
    report.check("Idle connections dropped", dropped as f64, Target::AtMost(0.0));
    Ok(report)
}
