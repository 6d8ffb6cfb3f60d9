//! Predictive echo: from a key to its character in the terminal client and in mosh, near and far.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_loadtest::Server;
use berth_loadtest::delayed_link::DelayedLink;
use berth_shared::methods::TerminalClose;

use super::client::SHELL;
use super::latency::percentile;
use crate::peers::mosh::Mosh;
use crate::peers::pty::Pty;
use crate::peers::window::Window;
use crate::peers::{Viewer, berth};
use crate::report::{Report, Target, millis};

const ROUND_TRIP: Duration = Duration::from_millis(200);
/// It fits in one row of either client.
const TEXT: &str = "thequickbrownfoxjumpsoverthelazydog";
/// Both clients predict only once they have measured the link and seen an echo.
const UNTIMED_KEYS: usize = 5;
/// From one character's appearance to the next key, as for a fast typist.
const KEY_PAUSE: Duration = Duration::from_millis(100);
/// For the first resize, and the snapshots that follow it.
const SETTLE: Duration = Duration::from_secs(1);

/// Measures both clients by turns, `rounds` times on each link.
pub async fn run(binary: &Path, rounds: u32) -> Result<Report> {
    let (server, token) = berth::serve(binary).await?;
    let link = DelayedLink::tcp(server.address(), ROUND_TRIP).await?;
    for (name, url) in [("near", &server.ready().url), ("far", &link.url())] {
        let added = server.cli(&["host", "add", name, url, "--token", &token]).await?;
        ensure!(added.status.success(), "cannot add the host: {added:?}");
    }
    let [mut berth_near, mut mosh_near, mut berth_far, mut mosh_far] = [const { Vec::new() }; 4];
    for _ in 0..rounds {
        berth_near.push(time_berth(binary, &server, "near").await?);
        mosh_near.push(time_mosh(None).await?);
        berth_far.push(time_berth(binary, &server, "far").await?);
        mosh_far.push(time_mosh(Some(ROUND_TRIP)).await?);
    }
    server.finish().await?;

    let mut report = Report::new("prediction");
    let name = "Key to paint on loopback";
    let near = report.peer_figure(name, "Berth", "ms", &berth_near);
    report.peer_figure(name, "mosh", "ms", &mosh_near);
    let name = format!("Key to paint on a {} ms link", ROUND_TRIP.as_millis());
    let far = report.peer_figure(&name, "Berth", "ms", &berth_far);
    let mosh = report.peer_figure(&name, "mosh", "ms", &mosh_far);
    report.check(format!("{name}, over that on loopback"), far / near, Target::AtMost(1.5));
    report.check(format!("{name}: Berth / mosh"), far / mosh, Target::AtMost(1.0));
    Ok(report)
}

async fn time_berth(binary: &Path, server: &Server, host: &str) -> Result<f64> {
    let client = server.client().await?;
    let id = berth::create(&client, &SHELL).await?.id;
    let binary = binary.to_str().context("the binary's path is not UTF-8")?;
    let config = format!("XDG_CONFIG_HOME={}", server.config_home().display());
    let home = format!("HOME={}", server.home().display());
    let median = time_typing(Pty::open(&["env", &config, &home, binary, "--host", host])?).await?;
    client.call(TerminalClose { id }).await?;
    Ok(median)
}

async fn time_mosh(round_trip: Option<Duration>) -> Result<f64> {
    let mosh = Mosh::serve(&SHELL)?;
    let link = match round_trip {
        Some(round_trip) => Some(DelayedLink::udp(mosh.address, round_trip).await?),
        None => None,
    };
    time_typing(mosh.open(link.as_ref().map_or(mosh.address, |link| link.address))?).await
}

/// Types [`TEXT`] at a client's shell, and returns the median time of a key in milliseconds.
async fn time_typing(client: Pty) -> Result<f64> {
    let mut window = Window::new(client);
    window.shows("READY").await?;
    window.watch(SETTLE).await?;
    let mut times = Vec::new();
    for (index, key) in TEXT.bytes().enumerate() {
        let expected = format!("READY{}", &TEXT[..=index]);
        let pressed = Instant::now();
        window.pty.send(&[key]).await?;
        window.shows(&expected).await?;
        times.push(millis(pressed.elapsed()));
        window.watch(KEY_PAUSE).await?;
    }
    Ok(percentile(&times[UNTIMED_KEYS..], 0.5))
}
