//! What a terminal costs in anonymous PSS, idle and with a full history. Its program is left out.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_client::Client;
use berth_loadtest::wait::until;
use berth_shared::methods::{TerminalClose, TerminalRead};
use berth_shared::terminal::Terminal;
use clap::value_parser;

use crate::corpus;
use crate::peers::berth;
use crate::peers::tmux::Tmux;
use crate::report::{Report, Target};
use crate::usage::{anonymous_kib, own_pids};

const LINES: usize = 10_000;
/// What an idle bash costs.
const IDLE_KIB: f64 = 550.0;
const SHELL: [&str; 5] = ["env", "PS1=READY", "bash", "--norc", "--noprofile"];
const FILL: &str = r#"cat "$0"; printf READY; read stay"#;

#[derive(clap::Args)]
pub struct Options {
    /// How many terminals share the cost of each server
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=200))]
    terminals: u32,
    /// How long they are left alone before they are weighed
    #[arg(long, default_value = "10s", value_parser = crate::span)]
    settle: Duration,
}

/// Weighs idle workers, and then terminals with 10,000 lines in Berth and in tmux.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let text: String = corpus::lines().take(LINES).collect();
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &text)?;
    let fill = ["sh", "-c", FILL, file.path().to_str().context("TMPDIR is not UTF-8")?];
    let (server, _) = berth::serve(binary).await?;
    let (client, tmux) = (server.client().await?, Tmux::serve().await?);
    let before = (anonymous_kib(&own_pids(&server)?)?, anonymous_kib(&[tmux.pid()])?);

    let idle = fleet(&client, &SHELL, options.terminals).await?;
    tokio::time::sleep(options.settle).await;
    let idle_workers = workers(&idle)?;
    for terminal in idle {
        client.call(TerminalClose { id: terminal.id }).await?;
    }

    let full = fleet(&client, &fill, options.terminals).await?;
    let sessions: Vec<_> = (0..options.terminals).map(|index| format!("full{index:03}")).collect();
    for session in &sessions {
        tmux.create(session, &fill)?;
        until("tmux to fill", async || tmux.screen(session).ok()?.find("READY")).await?;
    }
    tokio::time::sleep(options.settle).await;
    let full_workers = workers(&full)?;
    let each = |grown: f64| [grown / f64::from(options.terminals)];
    let ours = each(anonymous_kib(&own_pids(&server)?)? - before.0);
    let theirs = each(anonymous_kib(&[tmux.pid()])? - before.1);

    // Only now, since reading a history takes memory.
    for (terminal, session) in full.into_iter().zip(&sessions) {
        let lines = client.call(TerminalRead::all(terminal.id)).await?.lines;
        ensure!(lines.join("\n").starts_with(&text), "berth did not keep all {LINES} lines");
        ensure!(tmux.read(session)?.starts_with(&text), "tmux did not keep all {LINES} lines");
    }
    server.finish().await?;

    let mut report = Report::new("memory");
    let idle = report.figure("berth: an idle worker", "KiB", &idle_workers);
    report.figure("berth: a worker with 10,000 lines", "KiB", &full_workers);
    let ours = report.figure("berth: a terminal with 10,000 lines", "KiB", &ours);
    let theirs = report.figure("tmux: a terminal with 10,000 lines", "KiB", &theirs);
    report.check("an idle worker, KiB", idle, Target::AtMost(IDLE_KIB));
    report.check("10,000 lines: berth / tmux", ours / theirs, Target::AtMost(1.0 / 3.0));
    Ok(report)
}

/// Terminals that have each printed `READY`.
async fn fleet(client: &Client, command: &[&str], count: u32) -> Result<Vec<Terminal>> {
    let mut terminals = Vec::new();
    for _ in 0..count {
        let terminal = berth::create(client, command).await?;
        let screen = TerminalRead { screen: Some(true), ..TerminalRead::all(terminal.id.clone()) };
        let ready = async || client.call(screen.clone()).await.ok()?.lines.concat().find("READY");
        until("a terminal to be ready", ready).await?;
        terminals.push(terminal);
    }
    Ok(terminals)
}

fn workers(terminals: &[Terminal]) -> Result<Vec<f64>> {
    terminals
        .iter()
        .map(|it| anonymous_kib(&[it.worker_pid.context("a terminal has ended")?]))
        .collect()
}
