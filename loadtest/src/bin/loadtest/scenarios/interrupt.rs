//! Ctrl-C under `yes` on a slow link, from the key to the prompt at the client.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_loadtest::slow_link::SlowLink;
use clap::value_parser;

use crate::peers::Viewer;
use crate::peers::berth::{self, Berth, Mode};
use crate::peers::ttyd::{Ttyd, TtydViewer};
use crate::report::{Report, Target, millis};

const BYTES_PER_SECOND: f64 = 1e6;
const SHELL: [&str; 5] = ["env", "PS1=READY", "bash", "--norc", "--noprofile"];
/// The new prompt differs from the old one and from the echo of this line.
const FLOOD: &[u8] = b"PS1=PROMPT-$((6 * 7)); yes\r";
const PROMPT: &str = "PROMPT-42";

#[derive(clap::Args)]
pub struct Options {
    /// How many times each peer is interrupted
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// How long `yes` runs first, to fill every buffer on the way
    #[arg(long, default_value = "3s", value_parser = crate::span)]
    flood: Duration,
}

/// Interrupts a flood in Berth and in ttyd by turns, and compares their times to the prompt.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, token) = berth::serve(binary).await?;
    let ttyd = Ttyd::serve(&SHELL).await?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        let link = SlowLink::to(server.address(), BYTES_PER_SECOND).await?;
        let mut viewer = Berth::open(link.address, &token, &SHELL, Mode::Ordinary).await?;
        ours.push(time(&mut viewer, options.flood).await.context("berth failed")?);
        viewer.close().await?;

        let link = SlowLink::to(ttyd.address, BYTES_PER_SECOND).await?;
        let mut viewer = TtydViewer::open(link.address).await?;
        theirs.push(time(&mut viewer, options.flood).await.context("ttyd failed")?);
    }
    server.finish().await?;

    let mut report = Report::new("interrupt");
    let [ours, theirs] = [("berth", ours), ("ttyd", theirs)].map(|(name, rounds)| {
        let (rates, waits): (Vec<_>, Vec<_>) = rounds.into_iter().unzip();
        report.figure(format!("{name}: received under the flood"), "MB/s", &rates);
        report.figure(format!("{name}: Ctrl-C to prompt"), "ms", &waits)
    });
    report.check("berth / ttyd", ours / theirs, Target::AtMost(1.0 / 20.0));
    Ok(report)
}

/// The rate at which the flood arrived, and the milliseconds from Ctrl-C to the prompt.
async fn time(viewer: &mut impl Viewer, flood: Duration) -> Result<(f64, f64)> {
    let mut output = Vec::new();
    viewer.receive_until("READY", &mut output).await?;
    viewer.send(FLOOD).await?;
    viewer.receive_until("y\r\ny\r\n", &mut output).await?;
    output.clear();
    // The key is pressed by the clock. Pressed on an arrival, it would always meet the same phase
    // of a server that sends in bursts.
    let early = tokio::time::timeout(flood, viewer.receive_until(PROMPT, &mut output)).await;
    ensure!(early.is_err(), "`yes` did not keep running: {early:?}");
    let rate = output.len() as f64 / 1e6 / flood.as_secs_f64();
    let pressed = Instant::now();
    viewer.send(b"\x03").await?;
    viewer.receive_until(PROMPT, &mut output).await?;
    Ok((rate, millis(pressed.elapsed())))
}
