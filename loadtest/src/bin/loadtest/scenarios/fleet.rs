//! What each terminal costs in a fleet, and in one a tenth of its size, with sampling on.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use berth_shared::methods::{TerminalClose, TerminalUsage};
use clap::value_parser;
use tokio::time::sleep;

use crate::peers::berth;
use crate::report::{Report, Target, millis};
use crate::usage::{anonymous_kib, own_pids, spent};

/// Past the first checkpoints, and the store's work on them.
const SETTLE: Duration = Duration::from_secs(10);
/// Creates that are timed at each size.
const CREATES: usize = 200;

#[derive(clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    /// The size of the larger fleet
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(10..=3000))]
    terminals: u32,
    /// How long each fleet is left idle. Trees are sampled every 10 s
    #[arg(long, default_value = "30s", value_parser = crate::span)]
    idle: Duration,
}

/// Checks that a terminal's memory, idle CPU and time to create hardly grow with the fleet.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (server, _) = berth::serve(binary).await?;
    let (client, mut report) = (server.client().await?, Report::new("fleet"));
    let empty = anonymous_kib(&own_pids(&server)?)?;
    let (mut running, mut costs, mut percent) = (0, Vec::new(), f64::NAN);
    for size in [options.terminals / 10, options.terminals] {
        for _ in running..size {
            berth::create(&client, &["cat"]).await?;
        }
        running = size;
        sleep(SETTLE).await;
        let (before, began) = (spent(&server)?, Instant::now());
        sleep(options.idle).await;
        let idle = began.elapsed();
        percent = 100.0 * spent(&server)?.saturating_sub(before).as_secs_f64() / idle.as_secs_f64();
        let memory = (anonymous_kib(&own_pids(&server)?)? - empty) / f64::from(size);
        let sampled = client.call(TerminalUsage {}).await?.terminals.len();
        ensure!(sampled == size as usize, "{sampled} of {size} terminals were sampled");

        let mut creates = Vec::new();
        for _ in 0..CREATES {
            let began = Instant::now();
            let terminal = berth::create(&client, &["cat"]).await?;
            creates.push(millis(began.elapsed()));
            client.call(TerminalClose { id: terminal.id }).await?;
        }
        let idle = report.figure(format!("{size} terminals: idle CPU"), "% of a core", &[percent]);
        costs.push([
            report.figure(format!("{size} terminals: memory of each"), "KiB", &[memory]),
            idle / f64::from(size),
            report.figure(format!("{size} terminals: one more create"), "ms", &creates),
        ]);
    }
    server.finish().await?;

    for (index, cost) in ["memory", "idle CPU", "time to create"].into_iter().enumerate() {
        let name = format!("Ten times the terminals: each one's {cost}");
        report.check(name, costs[1][index] / costs[0][index], Target::AtMost(1.2));
    }
    report.check(format!("{running} idle terminals, % of a core"), percent, Target::Below(2.0));
    Ok(report)
}
