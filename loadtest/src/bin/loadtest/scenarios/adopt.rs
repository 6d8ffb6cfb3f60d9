//! A restarted gateway's adoption of a fleet, beside the time that creating it took.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use berth_loadtest::wait::until;
use berth_shared::methods::{TerminalList, TerminalShow};
use berth_shared::terminal::{Liveness, State, Terminal};
use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use rustix::process::Signal;

use crate::peers::berth;
use crate::report::{Report, Target, millis};

/// Enough to keep the server busy, so that the client's round trips do not pad the time.
const CREATES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// The size of the fleet
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=3000))]
    terminals: u32,
    /// How many times the gateway is killed and started
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
}

/// Creates a fleet, then kills the gateway and times each restart until every terminal is listed as
/// alive.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (mut server, _) = berth::serve(binary).await?;
    let client = server.client().await?;
    let began = Instant::now();
    let creates = stream::iter(0..options.terminals).map(|_| berth::create(&client, &["cat"]));
    let fleet: Vec<_> = creates.buffer_unordered(CREATES_AT_ONCE).try_collect().await?;
    let creating = millis(began.elapsed());

    let mut adopting = Vec::new();
    for _ in 0..options.rounds {
        server.kill(Signal::KILL).await?;
        let began = Instant::now();
        server.start().await?;
        let client = server.client().await?;
        let listed = until("every terminal to be listed as running and alive", async || {
            let list = client.call(TerminalList::default()).await.ok()?;
            let serving = list.terminals.iter().filter(|it| is_serving(it)).count();
            (!list.loading && serving >= fleet.len()).then_some(list.terminals)
        });
        let listed = listed.await?;
        adopting.push(millis(began.elapsed()));

        let pids = |all: &[Terminal]| -> BTreeSet<_> {
            all.iter().map(|it| (it.id.clone(), it.pid)).collect()
        };
        ensure!(pids(&listed) == pids(&fleet), "the terminals are not those that were created");
        for Terminal { id, .. } in listed {
            let shown = client.call(TerminalShow { id }).await?;
            ensure!(is_serving(&shown), "an adopted terminal does not answer: {shown:?}");
        }
    }
    server.finish().await?;

    let mut report = Report::new("adopt");
    report.figure(format!("creating {} terminals", fleet.len()), "ms", &[creating]);
    let adopting = report.figure("starting a gateway and adopting them", "ms", &adopting);
    report.check("adopting / creating", adopting / creating, Target::AtMost(1.0 / 5.0));
    Ok(report)
}

fn is_serving(terminal: &Terminal) -> bool {
    terminal.state == State::Running && terminal.liveness == Liveness::Alive
}
