//! `berth stats`: what the server says of itself.

use std::time::Duration;

use berth_shared::Result;
use berth_shared::methods::ServerStats;
use berth_shared::stats::{Plane, Stats, TerminalCounts};

use crate::context::Context;
use crate::output::{bytes, fields, name, roughly};

pub async fn run(context: &Context) -> Result<()> {
    context.call(ServerStats {}, describe).await
}

fn describe(stats: &Stats) -> String {
    let Stats { release, pid, containment, memory, planes, .. } = stats;
    let TerminalCounts { starting, running, closing, ended } = stats.terminals;
    let uptime = roughly(Duration::from_secs(stats.uptime_seconds));
    let survival = if containment.survives_restart { "survive" } else { "do not survive" };
    let workers = stats.workers.iter().map(|workers| {
        format!("{} of release {} (protocol {})", workers.count, workers.release, workers.protocol)
    });
    let size = |figure: Option<u64>| figure.map_or_else(|| "unknown".to_owned(), bytes);
    let plane = |plane: &Plane| format!("{}, lag {:.1} ms", name(&plane.state), plane.lag_ms);
    let (available, total) = (size(memory.host_available_bytes), size(memory.host_total_bytes));
    let (dropped, stuck) = (stats.dropped_log_lines, stats.stuck_disk_workers);
    fields([
        ("server", format!("release {release}, pid {pid}, up {uptime}")),
        ("containment", format!("{}; terminals {survival} a restart", name(&containment.level))),
        ("connections", stats.connections.to_string()),
        (
            "terminals",
            format!("{running} running, {starting} starting, {closing} closing, {ended} ended"),
        ),
        ("workers", workers.collect::<Vec<_>>().join(", ")),
        ("gateway memory", size(memory.gateway_bytes)),
        ("worker memory", size(memory.workers_bytes)),
        ("host memory", format!("{available} available of {total}")),
        ("heartbeat plane", plane(&planes.heartbeat)),
        ("work plane", plane(&planes.work)),
        ("store", plane(&planes.store)),
        ("disk workers", if stuck > 0 { format!("{stuck} stuck") } else { String::new() }),
        ("log", if dropped > 0 { format!("{dropped} lines dropped") } else { String::new() }),
    ])
}
