//! What the server says of itself. A figure that was not measured is null, never 0.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::WorktreeId;
use crate::methods::{Consumption, Usage, results};
use crate::resources::Limits;
use crate::terminal::Daemon;
use crate::time::Timestamp;

results! {
    pub struct Stats {
        pub release: String,
        pub pid: u32,
        pub uptime_seconds: u64,
        pub containment: Containment,
        /// Open WebSockets, the caller's included.
        pub connections: usize,
        pub terminals: TerminalCounts,
        /// Terminal workers by version, which shows how far an upgrade has come.
        pub workers: Vec<WorkerCount>,
        pub memory: Memory,
        #[serde(default)]
        pub processor: Processor,
        pub planes: Planes,
        /// Disk workers that were given up on, and wait for a disk before they can end.
        #[serde(default)]
        pub stuck_disk_workers: usize,
        /// Log lines that were dropped because nobody read them.
        pub dropped_log_lines: u64,
        /// The server's TCP connections, as of `usage.sampledAt`.
        pub sockets: Option<Sockets>,
        #[serde(default)]
        pub ptys: Ptys,
        #[serde(default)]
        pub fleet: Fleet,
        /// Each running terminal's processes. Null until the first sample.
        pub usage: Option<Usage>,
        #[serde(default)]
        pub queues: Queues,
        /// The creates that wait for memory, the first in line first.
        #[serde(default)]
        pub queued: Vec<Queued>,
        /// The state directory, repositories, `terminal.tmpDir` and folders of `PATH` that do not answer.
        #[serde(default)]
        pub stalled_paths: Vec<String>,
        /// The daemons of ended terminals that are kept for their clients.
        #[serde(default)]
        pub daemons: Vec<Daemon>,
    }

    #[derive(Default)]
    pub struct Sockets {
        /// Bytes that have come and have not been read.
        pub recv_q_bytes: u64,
        pub send_q_bytes: u64,
        /// Connections that the peer has closed and the server has not.
        pub close_wait: usize,
    }

    #[derive(Default)]
    pub struct Ptys {
        /// This server's.
        pub open: usize,
        pub host_open: Option<u64>,
        pub host_max: Option<u64>,
    }

    /// All terminals together.
    #[derive(Default)]
    pub struct Fleet {
        pub limits: Limits,
        pub memory_bytes: Option<u64>,
        /// Kept free for terminals that have not grown yet.
        pub reserved_bytes: Option<u64>,
        /// What a new terminal may reserve.
        pub room_bytes: Option<u64>,
        /// Open terminals in which a process has been killed for its memory.
        pub out_of_memory: usize,
    }

    /// How much waits in each queue.
    #[derive(Default)]
    pub struct Queues {
        /// Calls that have not been answered, the one that asks included.
        pub calls: usize,
        /// Records and screens that the store has not committed.
        pub store: usize,
        /// Disk jobs for terminals that run or wait for their turn.
        pub disk: usize,
        pub admission: usize,
    }

    pub struct Queued {
        pub title: String,
        pub worktree: Option<WorktreeId>,
        pub reserve_bytes: u64,
        pub since: Timestamp,
    }

    pub struct Containment {
        pub level: ContainmentLevel,
        /// False inside a service whose cgroup the workers cannot leave.
        pub survives_restart: bool,
        /// The cgroup controllers that enforce limits. Without `memory`, sampling does.
        #[serde(default)]
        pub controllers: Vec<String>,
        /// Why the level is not a stronger one.
        pub reason: Option<String>,
    }

    /// Terminals by state. Closed ones count only until their processes are gone.
    #[derive(Default)]
    pub struct TerminalCounts {
        pub starting: usize,
        pub running: usize,
        pub closing: usize,
        pub ended: usize,
    }

    pub struct WorkerCount {
        pub release: String,
        /// The version of its messages.
        pub protocol: u32,
        pub count: usize,
    }

    #[derive(Default)]
    pub struct Memory {
        /// The gateway's resident set.
        pub gateway_bytes: Option<u64>,
        /// The resident anonymous memory of the terminal workers, without their programs.
        pub workers_bytes: Option<u64>,
        pub host_total_bytes: Option<u64>,
        pub host_available_bytes: Option<u64>,
        /// The percentage of the last 10 s in which all of the host's work waited for memory.
        pub pressure: Option<f64>,
    }

    #[derive(Default)]
    pub struct Processor {
        /// The processor time that the gateway has used since it started.
        pub gateway_millis: Option<u64>,
        /// The same for the terminal workers that run now, without their programs.
        pub workers_millis: Option<u64>,
        pub host_cores: Option<u32>,
        /// The host's load average over the last minute.
        pub host_load: Option<f64>,
    }

    pub struct Planes {
        pub heartbeat: Plane,
        pub work: Plane,
        pub store: Plane,
    }

    pub struct Plane {
        pub state: PlaneState,
        /// How late its last timer ran; for the store, how long its current request has been out.
        pub lag_ms: f64,
    }

    /// The body of `/readyz`.
    pub struct Readiness {
        pub status: Status,
        pub planes: Planes,
    }
}

/// One line of the fleet's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetSample {
    pub at: Timestamp,
    /// The kernel's id for the boot in which it was taken.
    pub boot: String,
    pub terminals: usize,
    pub processes: u64,
    pub memory_bytes: u64,
    pub host_available_bytes: Option<u64>,
    pub queued: usize,
    /// Largest first.
    pub trees: Vec<Consumption>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ContainmentLevel {
    Systemd,
    Cgroup,
    Subreaper,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum PlaneState {
    Ok,
    Starting,
    Stalled,
    Full,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ServerStatus")]
pub enum Status {
    Ok,
    /// The store is not well. Terminals are served all the same.
    Degraded,
    Starting,
    Stopping,
    /// The work plane does not run.
    Stuck,
}
