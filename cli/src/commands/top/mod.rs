//! `berth top`: each terminal's share of its host, kept up to date.

mod every_host;
mod live;
mod one_host;

use std::cmp::Ordering;
use std::time::Duration;

use berth_shared::Result;
use berth_shared::methods::{Consumption, ServerStats};

use self::every_host::EveryHost;
use self::one_host::OneHost;
use crate::context::Context;
use crate::tty;

/// The server samples no more often.
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Keys: m sorts by memory, c by CPU, and q leaves.")]
pub struct Top {
    /// What to put first
    #[arg(long, value_enum, default_value = "memory")]
    sort: Order,
    /// Print once and leave, as when the output is not a terminal
    #[arg(long)]
    once: bool,
    /// Ask this machine's server and every other host
    #[arg(long)]
    all_hosts: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Memory,
    Cpu,
}

impl Top {
    /// Shows a live screen; prints one page with `--once`, with `--json` or without a terminal.
    pub async fn run(self, context: &Context) -> Result<()> {
        let is_live = !self.once && !context.output.json && tty::is_interactive();
        match (self.all_hosts, is_live) {
            (true, true) => live::show(EveryHost::follow(context)?, self.sort).await,
            (true, false) => every_host::print(context, self.sort).await,
            (false, true) => {
                live::show(OneHost::follow(context.connect().await?).await?, self.sort).await
            }
            (false, false) => {
                context.call(ServerStats {}, |stats| one_host::page(stats, self.sort)).await
            }
        }
    }
}

impl Order {
    /// Puts the one that uses more first.
    fn compare(self, one: &Consumption, other: &Consumption) -> Ordering {
        let weight = |tree: &Consumption| match self {
            Self::Memory => tree.memory_bytes as f64,
            Self::Cpu => tree.cpu_percent.unwrap_or(0.0),
        };
        weight(other).total_cmp(&weight(one))
    }
}
