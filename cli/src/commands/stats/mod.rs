//! `berth stats`: what the server says of itself.

mod offline;

use std::time::Duration;

use berth_shared::Result;
use berth_shared::methods::{Consumption, ServerStats};
use berth_shared::stats::{Plane, Queues, Stats, TerminalCounts};
use berth_shared::terminal::Daemon;
use berth_shared::time::Timestamp;

use crate::context::Context;
use crate::output::{bytes, fields, limits, name, roughly, table, table_dropping};

/// The columns of [`tree_row`], and those of them that a narrow window does without.
pub const TREE_HEADER: [&str; 7] = ["ID", "MEMORY", "LIMIT", "CPU", "PROCESSES", "PORTS", "TITLE"];
pub const TREE_DISPENSABLE: [&str; 2] = ["LIMIT", "PROCESSES"];

#[derive(clap::Args)]
pub struct Show {
    /// Read the fleet's last samples from the state directory, with no server running
    #[arg(long)]
    offline: bool,
}

impl Show {
    /// Prints the server's statistics, or with `--offline` the samples that it has saved.
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.offline {
            return offline::run(context);
        }
        context.call(ServerStats {}, |stats| format!("{}{}", summary(stats), lists(stats))).await
    }
}

/// A number of bytes with its unit, or `unknown`.
pub fn size(figure: Option<u64>) -> String {
    figure.map_or_else(|| "unknown".to_owned(), bytes)
}

fn summary(stats: &Stats) -> String {
    let Stats { release, pid, containment, memory, planes, ptys, .. } = stats;
    let uptime = roughly(Duration::from_secs(stats.uptime_seconds));
    let survival = if containment.survives_restart { "survive" } else { "do not survive" };
    let workers = stats.workers.iter().map(|workers| {
        format!("{} of release {} (protocol {})", workers.count, workers.release, workers.protocol)
    });
    let plane = |plane: &Plane| format!("{}, lag {:.1} ms", name(&plane.state), plane.lag_ms);
    let host_ptys = ptys.host_open.zip(ptys.host_max);
    let host_ptys = host_ptys.map(|(open, most)| format!("; {open} of {most} on the host"));
    let (dropped, stuck) = (stats.dropped_log_lines, stats.stuck_disk_workers);
    fields([
        ("server", format!("release {release}, pid {pid}, up {uptime}")),
        ("containment", format!("{}; terminals {survival} a restart", name(&containment.level))),
        ("connections", connections(stats)),
        ("terminals", terminals(stats)),
        ("PTYs", format!("{}{}", ptys.open, host_ptys.unwrap_or_default())),
        ("workers", workers.collect::<Vec<_>>().join(", ")),
        ("fleet limits", limits(&stats.fleet.limits)),
        ("fleet memory", fleet_memory(stats)),
        ("gateway memory", size(memory.gateway_bytes)),
        ("worker memory", size(memory.workers_bytes)),
        ("host memory", host_memory(stats)),
        ("heartbeat plane", plane(&planes.heartbeat)),
        ("work plane", plane(&planes.work)),
        ("store", plane(&planes.store)),
        ("queues", queues(stats)),
        ("stalled", stats.stalled_paths.join(", ")),
        ("disk workers", if stuck > 0 { format!("{stuck} stuck") } else { String::new() }),
        ("log", if dropped > 0 { format!("{dropped} lines dropped") } else { String::new() }),
    ])
}

/// The number of open sockets, and the bytes that wait unread in them.
pub fn connections(stats: &Stats) -> String {
    let unread = size(stats.sockets.as_ref().map(|sockets| sockets.recv_q_bytes));
    format!("{}, Recv-Q {unread}", stats.connections)
}

/// The number of terminals in each state.
pub fn terminals(stats: &Stats) -> String {
    let TerminalCounts { starting, running, closing, ended } = stats.terminals;
    format!("{running} running, {starting} starting, {closing} closing, {ended} ended")
}

/// The memory that terminals use and have reserved, and the room for more.
pub fn fleet_memory(Stats { fleet, .. }: &Stats) -> String {
    let [used, reserved, room] =
        [fleet.memory_bytes, fleet.reserved_bytes, fleet.room_bytes].map(size);
    format!("{used} used, {reserved} reserved, room for {room}")
}

/// The host's available and total memory, and its pressure if that is known.
pub fn host_memory(Stats { memory, .. }: &Stats) -> String {
    let (available, total) = (size(memory.host_available_bytes), size(memory.host_total_bytes));
    let pressure = memory.pressure.map(|pressure| format!(", pressure {pressure:.0}%"));
    format!("{available} available of {total}{}", pressure.unwrap_or_default())
}

/// The length of each of the server's queues.
pub fn queues(stats: &Stats) -> String {
    let Queues { calls, store, disk, admission } = stats.queues;
    format!("calls {calls}, store {store}, disk {disk}, admission {admission}")
}

fn lists(stats: &Stats) -> String {
    let mut largest_first = stats.usage.clone().map(|usage| usage.terminals).unwrap_or_default();
    largest_first.sort_by_key(|tree| std::cmp::Reverse(tree.memory_bytes));
    format!("{}{}{}", queue(stats), trees(&largest_first), daemons(stats))
}

/// The daemons that have outlived their terminals, after a blank line, or nothing.
fn daemons(stats: &Stats) -> String {
    let rows = stats.daemons.iter().map(|daemon| {
        let Daemon { terminal, pid, name, clients } = daemon;
        vec![pid.to_string(), clients.to_string(), terminal.to_string(), name.clone()]
    });
    section(table(&["PID", "CLIENTS", "STARTED BY", "DAEMON"], rows))
}

/// A table after a blank line, or nothing; as is [`queue`].
pub fn trees(trees: &[Consumption]) -> String {
    section(table_dropping(&TREE_HEADER, &TREE_DISPENSABLE, trees.iter().map(tree_row)))
}

/// What one terminal's processes use.
pub fn tree_row(tree: &Consumption) -> Vec<String> {
    let unset = || "-".to_owned();
    let ports: Vec<_> = tree.ports.iter().map(u16::to_string).collect();
    vec![
        tree.id.to_string(),
        bytes(tree.memory_bytes),
        tree.memory_max.map_or_else(unset, bytes),
        tree.cpu_percent.map_or_else(unset, |percent| format!("{percent:.1}%")),
        tree.processes.to_string(),
        if ports.is_empty() { unset() } else { ports.join(",") },
        tree.title.clone(),
    ]
}

/// A table of the creates that wait for memory; empty if none does.
pub fn queue(stats: &Stats) -> String {
    let rows = stats.queued.iter().map(|queued| {
        let waited = roughly(Timestamp::now().since(queued.since));
        vec![waited, bytes(queued.reserve_bytes), queued.title.clone()]
    });
    section(table(&["QUEUED", "NEEDS", "TITLE"], rows))
}

/// Puts a blank line before a table that has rows.
fn section(table: String) -> String {
    if table.is_empty() { table } else { format!("\n{table}") }
}
