//! One module per benchmark: its `Options`, and a `run` that gives a report.

pub mod adopt;
pub mod agents;
mod blocking_server;
pub mod client;
pub mod compare;
mod connections;
mod fleet;
mod history;
mod idle;
pub mod interrupt;
mod latency;
pub mod memory;
mod prediction;
pub mod previews;
pub mod relay;
pub mod soak;
pub mod stall;
pub mod throughput;
pub mod waits;
pub mod worktrees;
