//! The first promise on a slow link: a large reply holds up neither a ping nor an echo.
//!
//! A delay is counted in the bytes that the link carries meanwhile. On a link of a fixed rate that
//! is its time, less any for which a busy machine ran neither end.

use std::convert::Infallible;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use berth_client::{Client, Endpoint, Stream};
use berth_shared::Code;
use berth_shared::frame::Body;
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::{TerminalAttach, TerminalRead, TerminalWait};
use berth_shared::terminal::Condition;
use tokio::time::sleep;

use super::caller::{Caller, STOPPED_WORKER};
use super::program::Program;
use super::rounds::{self, Round};
use super::world::{POLL_INTERVAL, World};
use crate::slow_link::SlowLink;
use crate::wait::patiently;

const BYTES_PER_SECOND: u64 = 100_000;
/// One second of the link.
const LONGEST_DELAY_BYTES: u64 = BYTES_PER_SECOND;
/// With their width, five seconds of the link.
const LINES: usize = 5_000;
const WIDTH: usize = 100;
const ECHO: &str = "stty raw -echo; echo ready; cat";

/// Reads a long history over a slow link again and again, and meanwhile pings and types.
pub async fn read_and_type(world: &World) -> Result<()> {
    let (mut rng, mut caller) = (world.rng(), Caller::new(world));
    let print = format!("seq -f %0{WIDTH}g {LINES}; echo ready; read");
    let programs = [Program::new(world, "history", &print), Program::new(world, "echo", ECHO)];
    let mut ids = Vec::new();
    for program in &programs {
        let id = caller.call(program.create()).await?.id;
        caller.call(TerminalWait::new(id.clone(), Condition::Text("ready".to_owned()))).await?;
        ids.push(id);
    }
    let round =
        async |address| match patiently("a long read", round(world, address, &ids[0], &ids[1]))
            .await?
        {
            Ok(()) => Ok(Round::Whole),
            Err(error) if is_excused(&error) => Ok(Round::CutShort),
            Err(error) => Err(error),
        };
    let outcome = rounds::repeat(world, &mut rng, 200..2_000, round).await;
    outcome.context("broken promise: the heartbeat never waits, on a slow link either")?;
    for (program, id) in programs.iter().zip(&ids) {
        program.close(&mut caller, id).await?;
    }
    Ok(())
}

fn is_excused(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|it: &berth_shared::Error| STOPPED_WORKER.contains(&it.code))
}

async fn round(
    world: &World,
    address: SocketAddr,
    history: &TerminalId,
    echo: &TerminalId,
) -> Result<()> {
    let link = SlowLink::to(address, BYTES_PER_SECOND as f64).await?;
    let connect = async |url| {
        Box::pin(Client::connect(&Endpoint::Remote { url, token: world.token.clone() })).await
    };
    let slow = connect(link.ws_url()).await?;
    let fast = connect(format!("ws://{address}/ws")).await?;
    let client_id = Some(ClientId::generate());
    let mut slow_viewer =
        slow.attach(TerminalAttach { client_id, ..TerminalAttach::new(echo.clone()) }).await?;
    let mut fast_viewer = fast.attach(TerminalAttach::new(echo.clone())).await?;
    for viewer in [&mut slow_viewer, &mut fast_viewer] {
        until_frame(viewer, |body| matches!(body, Body::SnapshotEnd)).await?;
    }
    let read = tokio::select! {
        // A delay shows just as the reply that caused it arrives.
        biased;
        Err(error) = ping(world, &link, &slow) => return Err(error),
        Err(error) = type_keys(world, &link, slow_viewer, fast_viewer) => return Err(error),
        read = async {
            let read = slow.call(TerminalRead::all(history.clone())).await?;
            slow.call_json("server.ping", serde_json::json!({})).await.map(|_| read)
        } => read?,
    };
    let printed = (1..=LINES).map(|number| format!("{number:0WIDTH$}"));
    ensure!(printed.eq(read.lines.into_iter().take(LINES)), "a long read gave other lines");
    world.count("check: a long read arrives whole over a slow link");
    Ok(())
}

async fn ping(world: &World, link: &SlowLink, client: &Client) -> Result<Infallible> {
    loop {
        let before = link.carried_bytes();
        client.call_json("server.ping", serde_json::json!({})).await?;
        let delay = link.carried_bytes() - before;
        ensure!(delay <= LONGEST_DELAY_BYTES, "a ping waited behind {delay} bytes");
        world.count("check: a ping is prompt on a slow link");
        sleep(POLL_INTERVAL).await;
    }
}

/// An echo's delay begins when a viewer on a fast link has it, so a stopped worker adds none.
async fn type_keys(
    world: &World,
    link: &SlowLink,
    mut slow: Stream,
    mut fast: Stream,
) -> Result<Infallible> {
    let is_output = |body: &Body| matches!(body, Body::Output { .. });
    let mut seq = 0;
    loop {
        slow.send(Body::Input { seq, data: b"\r".as_slice().into() }).await?;
        seq += 1;
        until_frame(&mut fast, is_output).await?;
        let before = link.carried_bytes();
        until_frame(&mut slow, is_output).await?;
        let delay = link.carried_bytes() - before;
        ensure!(delay <= LONGEST_DELAY_BYTES, "an echo waited behind {delay} bytes");
        world.count("check: an echo is prompt on a slow link");
        sleep(POLL_INTERVAL).await;
    }
}

async fn until_frame(viewer: &mut Stream, is_awaited: impl Fn(&Body) -> bool) -> Result<()> {
    loop {
        match viewer.next().await {
            Some(body) if is_awaited(&body) => return Ok(viewer.credit().await?),
            Some(Body::End(end)) => {
                bail!(berth_shared::Error::new(Code::WorkerUnreachable, format!("{end:?}")))
            }
            Some(_) => viewer.credit().await?,
            None => bail!("the connection ended"),
        }
    }
}
