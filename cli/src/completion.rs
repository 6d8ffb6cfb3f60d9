//! Completion in the user's shell. The shell asks this program at each Tab, so that it can offer the
//! names of the terminals that exist.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_shared::methods::TerminalList;
use berth_shared::terminal::Terminal;
use berth_shared::{Error, Result, paths};
use clap::builder::ValueParser;
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate, Shell};

use crate::args::Arguments;
use crate::commands;
use crate::context::Context;
use crate::global::Global;
use crate::output::escape;
use crate::terminal_name::TerminalName;

/// Set to the shell's name when a shell asks.
const SHELL_VAR: &str = "BERTH_COMPLETE";
/// A Tab must not hang on a server that is away.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The script that makes a shell ask this program.
pub fn script(shell: Shell) -> Result<String> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string());
    let completer =
        completer.ok_or_else(|| Error::invalid(format!("{shell} has no completion")))?;
    let mut script = Vec::new();
    let written = completer.write_registration(SHELL_VAR, "berth", "berth", "berth", &mut script);
    written.map_err(Error::internal)?;
    let script = String::from_utf8(script).map_err(Error::internal)?;
    Ok(match shell {
        // Where nothing else fits, bash offers files.
        Shell::Bash => script.replace("-o bashdefault", "-o bashdefault -o default"),
        // zsh loads an installed script at the first Tab, which it then has to answer too.
        Shell::Zsh => script + "[[ $funcstack[1] != _berth ]] || _clap_dynamic_completer_berth\n",
        _ => script,
    })
}

/// If a shell has asked, prints the candidates and ends the process.
pub fn answer_if_asked() {
    let Some(shell) = paths::variable(SHELL_VAR) else { return };
    let needs_quoting = shell == "bash";
    let command = || with_names(Arguments::command(), needs_quoting);
    CompleteEnv::with_factory(command).var(SHELL_VAR).complete();
}

/// Makes every argument that is a terminal's name offer those that exist.
fn with_names(command: Command, needs_quoting: bool) -> Command {
    let of_names = ValueParser::from(clap::value_parser!(TerminalName)).type_id();
    let offer = |arg: Arg| match arg.get_value_parser().type_id() == of_names {
        true => arg.add(ArgValueCandidates::new(move || candidates(needs_quoting))),
        false => arg,
    };
    command.mut_args(offer).mut_subcommands(|inner| with_names(inner, needs_quoting))
}

/// Each title that names one terminal, and every id.
fn candidates(needs_quoting: bool) -> Vec<CompletionCandidate> {
    let terminals = list().unwrap_or_default();
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    terminals.iter().flat_map(names_of).for_each(|name| *uses.entry(name).or_default() += 1);
    let names = uses.into_iter().filter(|(name, uses)| *uses == 1 && escape(name) == *name);
    let names = names.filter(|(name, _)| !name.starts_with('-')).map(|(name, _)| {
        CompletionCandidate::new(if needs_quoting { quoted(name) } else { name.to_owned() })
    });
    let ids = terminals.iter().map(|Terminal { id, title, cwd, .. }| {
        CompletionCandidate::new(id.as_str())
            .help(Some(escape(&format!("{title} in {cwd}")).into()))
    });
    names.chain(ids).collect()
}

fn names_of(terminal: &Terminal) -> impl Iterator<Item = &str> {
    let agent = terminal.agent.as_ref().map(|agent| agent.name.as_str());
    agent.filter(|name| *name != terminal.title).into_iter().chain([terminal.title.as_str()])
}

/// bash inserts a candidate as it is. Backslashes, unlike quotes, keep its start as the user types it.
fn quoted(name: &str) -> String {
    let is_plain = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "-_./+,".contains(c);
    name.chars().flat_map(|c| (!is_plain(c)).then_some('\\').into_iter().chain([c])).collect()
}

/// The terminals of the server that the line so far names.
fn list() -> Option<Vec<Terminal>> {
    let words = std::env::args_os().skip_while(|word| word != "--").skip(1);
    let matches = Arguments::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    let context = Context::new(Global::from_arg_matches(&matches).ok()?);
    let listing = async { context.connect().await?.call_once(&TerminalList::default()).await };
    let listed = commands::client(async { Ok(tokio::time::timeout(TIMEOUT, listing).await) });
    Some(listed.ok()?.ok()?.ok()?.value.terminals)
}
