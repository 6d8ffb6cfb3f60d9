//! What the server says of itself. A figure that was not measured is null, never 0.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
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
    pub planes: Planes,
    /// Disk workers that were given up on, and wait for a disk before they can end.
    #[serde(default)]
    pub stuck_disk_workers: usize,
    /// Log lines that were dropped because nobody read them.
    pub dropped_log_lines: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Containment {
    pub level: ContainmentLevel,
    /// False inside a service whose cgroup the workers cannot leave.
    pub survives_restart: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ContainmentLevel {
    Subreaper,
}

/// Terminals by state. Closed ones count only until their processes are gone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct TerminalCounts {
    pub starting: usize,
    pub running: usize,
    pub closing: usize,
    pub ended: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct WorkerCount {
    pub release: String,
    /// The version of its messages.
    pub protocol: u32,
    pub count: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// The gateway's resident set.
    pub gateway_bytes: Option<u64>,
    /// The resident anonymous memory of the terminal workers, without their programs.
    pub workers_bytes: Option<u64>,
    pub host_total_bytes: Option<u64>,
    pub host_available_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct Planes {
    pub heartbeat: Plane,
    pub work: Plane,
    pub store: Plane,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Plane {
    pub state: PlaneState,
    /// How late its last timer ran; for the store, how long its current request has been out.
    pub lag_ms: f64,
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

/// The body of `/readyz`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct Readiness {
    pub status: Status,
    pub planes: Planes,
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
