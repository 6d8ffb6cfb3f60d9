//! Every comparison in one run, written out as a table, JSON and a chart.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use berth_loadtest::account::as_root;

use super::{connections, fleet, history, idle, latency, prediction, throughput};
use crate::chart;
use crate::report::Report;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Throughput,
    Latency,
    History,
    Prediction,
    Idle,
    Connections,
    Fleet,
}

#[derive(clap::Args)]
#[group(id = "compare")]
pub struct Options {
    /// The folder for compare.txt, compare.json and compare.svg
    #[arg(long, value_name = "DIR", default_value = "target/compare")]
    out: PathBuf,
    /// Run these parts alone
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PARTS")]
    only: Vec<Part>,
    #[command(flatten)]
    throughput: throughput::Options,
    #[command(flatten)]
    connections: connections::Options,
    #[command(flatten)]
    fleet: fleet::Options,
}

/// Runs the chosen parts in turn, and writes their joint report to the output folder.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let Options { out, only, .. } = options;
    // The results belong to whoever started the run.
    as_root(|| std::fs::create_dir_all(out))
        .with_context(|| format!("cannot make {}", out.display()))?;
    let (mut report, rounds) = (Report::new("compare"), options.throughput.rounds);
    let parts = <Part as clap::ValueEnum>::value_variants().iter();
    for part in parts.filter(|part| only.is_empty() || only.contains(part)) {
        report.append(match part {
            Part::Throughput => throughput::run(binary, &options.throughput).await,
            Part::Latency => latency::run(binary, rounds).await,
            Part::History => history::run(binary).await,
            Part::Prediction => prediction::run(binary, rounds).await,
            Part::Idle => idle::run(binary, rounds).await,
            Part::Connections => connections::run(binary, &options.connections).await,
            Part::Fleet => fleet::run(binary, &options.fleet).await,
        }?);
    }
    let save = |name, text: String| as_root(|| std::fs::write(out.join(name), text));
    save("compare.txt", report.to_string())?;
    save("compare.json", serde_json::to_string_pretty(&report)?)?;
    save("compare.svg", chart::draw(&report.figures))?;
    Ok(report)
}
