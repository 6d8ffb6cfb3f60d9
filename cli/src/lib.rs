//! The command line. It is a library so that Cargo can compile it beside the gateway, which a
//! binary would have to wait for.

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
mod ssh_agent;
mod terminal_name;

use std::process::ExitCode;

/// Runs the command that this process's arguments name.
pub fn run() -> ExitCode {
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
