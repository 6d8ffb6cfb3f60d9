//! The `berth` binary: a worker if it was started as one, otherwise the command line.

mod address;
mod args;
mod attach;
mod commands;
mod config;
mod context;
mod global;
mod hosts;
mod link;
mod output;
mod selector;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = berth_worker::run_if_worker() {
        return code;
    }
    let args::Arguments { global, command } = match args::parse() {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    let context = context::Context::new(global);
    command.run(&context).unwrap_or_else(|error| {
        context.output.failure(&error);
        ExitCode::FAILURE
    })
}
