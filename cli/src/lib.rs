//! The command line. It is a library so that Cargo can compile it beside the gateway, which a
//! binary would have to wait for.

mod all_hosts;
mod args;
mod attach;
mod commands;
mod completion;
mod config;
mod context;
mod global;
mod host_lists;
mod hosts;
mod link;
mod offers;
mod output;
mod selector;
mod ssh_agent;
mod terminal_name;
mod tty;
mod tui;
mod viewer;

use std::process::ExitCode;

/// Runs the command that this process's arguments name.
pub fn run() -> ExitCode {
    completion::answer_if_asked();
    let args::Arguments { global, command, prefix } = match args::parse() {
        Ok(arguments) => arguments,
        Err(code) => return code,
    };
    let context = context::Context::new(global);
    let outcome = match command {
        Some(command) => command.run(&context),
        None => commands::client(tui::run(&context, prefix)),
    };
    outcome.unwrap_or_else(|error| {
        context.output.failure(&error);
        ExitCode::FAILURE
    })
}
