//! The terminal client beside tmux: echo, Ctrl-C under a flood, CPU at rest, and the first screen.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use berth_client::Client;
use berth_loadtest::Server;
use berth_shared::ids::TerminalId;
use berth_shared::methods::TerminalClose;
use clap::value_parser;
use tokio::time::sleep;

use super::latency::{ECHO, percentile, time_keys};
use crate::peers::arena::{Peer, Samples};
use crate::peers::pty::Pty;
use crate::peers::tmux::Tmux;
use crate::peers::window::Window;
use crate::peers::{Viewer, berth};
use crate::report::{Report, Target, millis};
use crate::usage;

/// A shell whose prompt is `READY`.
pub const SHELL: [&str; 5] = ["env", "PS1=READY", "bash", "--norc", "--noprofile"];
/// Its lines differ, so that every frame has to be drawn. The new prompt differs from its own echo.
const FLOOD: &[u8] = b"PS1=PROMPT-$((6 * 7)); seq 1000000000000\r";
const FLOOD_TIME: Duration = Duration::from_secs(1);
/// Interrupts and first screens in each round. They are quick, and vary much.
const TRIES: u32 = 5;
/// Past the status changes and checkpoints that follow a start.
const SETTLE: Duration = Duration::from_secs(6);
const REST: Duration = Duration::from_secs(20);
/// At rest, the client only answers the server's pings and renews one waiting call.
const MOST_CPU_PERCENT: f64 = 0.01;
const FEW_TERMINALS: u32 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// How many times each measure is taken of each peer
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// The terminals behind the second first screen
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(10..=2000))]
    terminals: u32,
}

/// Both servers.
struct Peers<'a> {
    binary: &'a Path,
    server: Server,
    client: Client,
    tmux: Tmux,
}

/// Measures the two clients by turns.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, _) = berth::serve(binary).await?;
    let peers =
        Peers { binary, client: server.client().await?, server, tmux: Tmux::serve().await? };
    let turns = |rounds: u32| (0..rounds).flat_map(|_| [Peer::Berth, Peer::Tmux]);
    let mut report = Report::new("client");

    let mut echoes = Samples::default();
    for peer in turns(options.rounds) {
        let (mut window, id) = peers.open(peer, &["sh", "-c", ECHO]).await?;
        echoes.add(peer, percentile(&time_keys(&mut window.pty).await?, 0.5));
        peers.close(window, id).await?;
    }
    let against = echoes.report(&mut report, "Echo p50", "ms");
    report.check("Echo p50: Berth / tmux", against(Peer::Tmux), Target::AtMost(1.5));

    let mut interrupts = Samples::default();
    for peer in turns(options.rounds * TRIES) {
        let (mut window, id) = peers.open(peer, &SHELL).await?;
        window.pty.send(FLOOD).await?;
        window.watch(FLOOD_TIME).await?;
        let pressed = Instant::now();
        window.pty.send(b"\x03").await?;
        window.shows("PROMPT-42").await?;
        interrupts.add(peer, millis(pressed.elapsed()));
        peers.close(window, id).await?;
    }
    let against = interrupts.report(&mut report, "Ctrl-C to prompt", "ms");
    report.check("Ctrl-C to prompt: Berth / tmux", against(Peer::Tmux), Target::AtMost(1.0));

    for peer in turns(1) {
        let percent = peers.cpu_at_rest(peer).await?;
        report.peer_figure("CPU at rest", peer.name(), "% of a core", &[percent]);
        if peer == Peer::Berth {
            report.check("CPU at rest, % of a core", percent, Target::AtMost(MOST_CPU_PERCENT));
        }
    }

    let mut medians = Vec::new();
    for (from, to) in [(0, FEW_TERMINALS), (FEW_TERMINALS, options.terminals)] {
        let times = peers.first_screens(to - from, options.rounds * TRIES).await?;
        medians.push(report.figure(format!("First screen with {to} terminals"), "ms", &times));
    }
    report.check("First screen: many / few", medians[1] / medians[0], Target::AtMost(2.0));
    peers.server.finish().await?;
    Ok(report)
}

impl Peers<'_> {
    const SESSION: &'static str = "measured";

    /// Runs `command` until it has printed `READY` in the peer's client. Berth's terminal has an id.
    async fn open(&self, peer: Peer, command: &[&str]) -> Result<(Window, Option<TerminalId>)> {
        let (pty, id) = if peer == Peer::Berth {
            let id = berth::create(&self.client, command).await?.id;
            (self.open_client()?, Some(id))
        } else {
            (self.tmux.open(Self::SESSION, command)?, None)
        };
        let mut window = Window::new(pty);
        window.shows("READY").await?;
        // Berth's client gives the terminal another size first.
        window.watch(Duration::from_millis(200)).await?;
        Ok((window, id))
    }

    fn open_client(&self) -> Result<Pty> {
        let binary = self.binary.to_str().context("the binary's path is not UTF-8")?;
        let folder = format!("BERTH_RUNTIME_DIR={}", self.server.runtime_dir().0.display());
        let home = format!("HOME={}", self.server.home().display());
        Pty::open(&["env", &folder, &home, binary])
    }

    async fn close(&self, window: Window, id: Option<TerminalId>) -> Result<()> {
        drop(window);
        match id {
            Some(id) => Ok(self.client.call(TerminalClose { id }).await.map(drop)?),
            None => self.tmux.close(Self::SESSION),
        }
    }

    /// Of Berth's client, and of tmux's client and server, which does the drawing.
    async fn cpu_at_rest(&self, peer: Peer) -> Result<f64> {
        let (mut window, id) = self.open(peer, &SHELL).await?;
        let pids: Vec<_> =
            [window.pty.pid()].into_iter().chain(id.is_none().then(|| self.tmux.pid())).collect();
        window.watch(SETTLE).await?;
        let before = usage::cpu(&pids)?;
        window.watch(REST).await?;
        let used = usage::cpu(&pids)? - before;
        self.close(window, id).await?;
        Ok(100.0 * used.div_duration_f64(REST))
    }

    /// Adds terminals, and times the client from its start until it shows the last of them.
    async fn first_screens(&self, more: u32, tries: u32) -> Result<Vec<f64>> {
        for _ in 0..more {
            berth::create(&self.client, &["sh", "-c", "echo $((6 * 7))-READY; exec cat"]).await?;
        }
        sleep(SETTLE).await;
        let mut times = Vec::new();
        for _ in 0..tries {
            let began = Instant::now();
            let mut window = Window::new(self.open_client()?);
            window.shows("42-READY").await?;
            times.push(millis(began.elapsed()));
            window.watch(Duration::from_millis(200)).await?;
        }
        Ok(times)
    }
}
