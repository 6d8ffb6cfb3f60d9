//! Reads the command line, and reports one that cannot be read.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use berth_shared::hosts::LOCAL;
use berth_shared::{Error, RELEASE, paths};
use clap::error::{ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};
use serde_json::json;

use crate::commands::Command;
use crate::global::Global;
use crate::output::{Output, escape};
use crate::tty::{self, control_key::ControlKey};

/// The status of a usage error, as with most tools.
const USAGE: u8 = 2;

/// A headless server for remote terminals and git worktrees
#[derive(Parser)]
#[command(name = "berth", bin_name = "berth", version, max_term_width = 100)]
#[command(args_override_self = true)]
#[command(after_help = "With no command, in a terminal, it opens the terminal client.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The terminal client's prefix key: ctrl- and a letter, ], \ or space [default: ctrl-b]
    #[arg(long, value_name = "KEY")]
    pub prefix: Option<ControlKey>,
    #[command(flatten)]
    pub global: Global,
}

/// Reads the command line, or prints help or a usage error and gives the status to exit with.
pub fn parse() -> Result<Arguments, ExitCode> {
    let mut error = match Arguments::try_parse_from(words()) {
        Ok(Arguments { command: None, global, .. }) if global.json || !tty::is_interactive() => {
            let mut command = Arguments::command().subcommand_required(true);
            command = command.arg_required_else_help(true);
            command.try_get_matches_from(["berth"]).expect_err("a command is required")
        }
        Ok(arguments) => return Ok(arguments),
        Err(error) => error,
    };
    let mut own = std::env::args_os().skip(1).take_while(|word| word != "--");
    let output = Output { json: own.any(|word| word == "--json") };
    escape_quoted_words(&mut error);
    match error.kind() {
        ErrorKind::DisplayVersion if output.json => output.object(&json!({ "version": RELEASE })),
        _ if output.json && error.use_stderr() => output.failure(&as_failure(&error)),
        _ => drop(error.print()),
    }
    Err(if error.use_stderr() { USAGE.into() } else { ExitCode::SUCCESS })
}

/// The command line. Under the name of terminals' `BROWSER`, it is `link offer` on their own server.
fn words() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(|program| Path::new(program).ends_with(paths::BROWSER_NAME)) {
        let command = ["berth", "--host", LOCAL, "link", "offer", "--"];
        words.splice(..1, command.map(OsString::from));
    }
    words
}

/// clap repeats the words that it refuses as they were typed.
fn escape_quoted_words(error: &mut clap::Error) {
    let context: Vec<_> = error.context().map(|(kind, value)| (kind, value.clone())).collect();
    for (kind, value) in context {
        match value {
            ContextValue::String(word) => {
                error.insert(kind, ContextValue::String(escape(&word)));
            }
            ContextValue::StyledStrs(tips) => {
                let tips = tips.iter().map(|tip| escape(&tip.to_string()).into());
                error.insert(kind, ContextValue::StyledStrs(tips.collect()));
            }
            _ => {}
        }
    }
}

/// clap's first paragraph says what is wrong; tips and the usage line follow it.
fn as_failure(error: &clap::Error) -> Error {
    if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return Error::invalid("a subcommand is needed").hint("add --help to list them");
    }
    let text = error.to_string();
    let mut paragraphs =
        text.split("\n\n").map(|lines| lines.split_whitespace().collect::<Vec<_>>().join(" "));
    let message = paragraphs.next().unwrap_or_default();
    let hint = paragraphs.next().unwrap_or_else(|| "try --help".to_owned());
    Error::invalid(message.trim_start_matches("error: ")).hint(hint.trim_start_matches("tip: "))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_commands_are_consistent() {
        super::Arguments::command().debug_assert();
    }
}
