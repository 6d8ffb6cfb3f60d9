//! What it costs to know the status of many agents at rest.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use berth_client::Client;
use berth_loadtest::wait::until;
use berth_shared::methods::{AgentTell, TerminalList};
use berth_shared::status::StatusState;
use clap::value_parser;
use tokio::time::sleep;

use crate::peers::berth;
use crate::report::{Report, Target};
use crate::usage::{anonymous_kib, cpu, own_pids};

/// Past the first checkpoints, and the store's work on them.
const SETTLE: Duration = Duration::from_secs(10);
/// Screens that were recorded from Claude Code.
const IDLE: &[u8] = include_bytes!("../../../../../agent-tests/screens/claude.idle.120x40.raw");
const DIALOG: &[u8] =
    include_bytes!("../../../../../agent-tests/screens/claude.permission.120x40.raw");
/// Shows a screen. Under a dialog it blinks a dot every 0.6 s, as Claude Code does.
const REPLAY: &str = r#"#!/bin/bash
stty raw -echo; cat "${@: -1}"
[[ ${@: -1} == *dialog ]] || exec -a claude sleep 1h
while :; do for dot in ● ' '; do printf '\0337\033[H%s\0338' "$dot"; read -t 0.6; done; done
"#;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=500))]
    agents: u32,
    /// How long each case is measured
    #[arg(long, default_value = "30s", value_parser = crate::span)]
    idle: Duration,
}

/// Measures agents that are idle, and then agents that each ask a question and have a message waiting.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let mut report = Report::new("agents");
    for (scene, screen, state) in
        [("idle", IDLE, StatusState::Idle), ("dialog", DIALOG, StatusState::NeedsInput)]
    {
        let (server, _) = berth::serve(binary).await?;
        let client = server.client().await?;
        let (program, recording) = (server.root().join("claude"), server.root().join(scene));
        std::fs::write(&recording, screen)?;
        std::fs::write(&program, REPLAY)?;
        std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let empty = anonymous_kib(&own_pids(&server)?)?;
        for _ in 0..options.agents {
            let command =
                [&*program.to_string_lossy(), &*recording.to_string_lossy()].map(str::to_owned);
            let id = berth::create(&client, &[&command[0], &command[1]]).await?.id.to_string();
            if state == StatusState::NeedsInput {
                client.call(AgentTell { id, text: "Go on".into(), ..Default::default() }).await?;
            }
        }
        until("every status", async || all_are(&client, state).await.then_some(())).await?;
        sleep(SETTLE).await;
        let pids = own_pids(&server)?;
        let (before, began) = (cpu(&pids)?, Instant::now());
        sleep(options.idle).await;
        let percent = 100.0 * cpu(&pids)?.saturating_sub(before).as_secs_f64()
            / began.elapsed().as_secs_f64();
        ensure!(all_are(&client, state).await, "a status has changed at rest");
        let name = format!("{} agents, {scene}", options.agents);
        let memory = (anonymous_kib(&own_pids(&server)?)? - empty) / f64::from(options.agents);
        report.figure(format!("{name}: Berth's memory for each"), "KiB", &[memory]);
        report.check(format!("{name}: % of a core"), percent, Target::Below(1.0));
        server.finish().await?;
    }
    Ok(report)
}

async fn all_are(client: &Client, state: StatusState) -> bool {
    let listed = client.call(TerminalList::default()).await;
    listed.is_ok_and(|it| {
        it.terminals.iter().all(|it| it.profile.is_some() && it.status.state == state)
    })
}
