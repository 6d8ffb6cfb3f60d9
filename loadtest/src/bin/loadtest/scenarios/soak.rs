//! The chaos soak. A broken promise ends the run as a failure, with its seed.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use berth_loadtest::fault::Sandbox;
use berth_loadtest::soak::{self, Footprint};

use crate::report::{Report, millis};

#[derive(clap::Args)]
pub struct Options {
    /// Chooses the jobs and the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How long new jobs and faults begin. It is added to --limit
    #[arg(long, default_value = "30m", value_parser = crate::span)]
    pub duration: Duration,
}

/// Runs the soak, and reports its counts and the gateway's footprint.
pub async fn run(binary: &Path, sandbox: &Sandbox, options: &Options) -> Result<Report> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    eprintln!("soaking for {} with --seed {seed}", humantime::format_duration(options.duration));
    let outcome = soak::run(binary, sandbox, seed, options.duration).await?;
    let mut report = Report::new("soak");
    for (what, count) in outcome.counts {
        report.figure(what, "times", &[count as f64]);
    }
    report.figure("slowest heartbeat", "ms", &[millis(outcome.slowest_heartbeat)]);
    let Footprint { memory_kib: [early, late], descriptors: [fresh, last] } = outcome.footprint;
    report.figure("last gateway's memory, early", "KiB", &[early as f64]);
    report.figure("last gateway's memory, late", "KiB", &[late as f64]);
    report.figure("a fresh gateway at rest", "descriptors", &[fresh as f64]);
    report.figure("the last gateway at rest", "descriptors", &[last as f64]);
    Ok(report)
}
