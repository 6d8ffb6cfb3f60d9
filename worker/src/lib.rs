//! The worker processes: one per terminal, one for the store, and one per disk job.

use std::process::ExitCode;

/// Runs this process as a worker if it was started as one. Call it first in `main`: whatever runs
/// before it costs memory in every terminal.
pub fn run_if_worker() -> Option<ExitCode> {
    None
}
