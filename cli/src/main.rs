//! The `berth` binary: a worker if it was started as one, otherwise the command line.

fn main() -> std::process::ExitCode {
    berth_worker::run_if_worker().unwrap_or_else(berth::run)
}
