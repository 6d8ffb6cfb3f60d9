//! Completion in the user's shell. The shell asks this program at each Tab, so that it can offer the
//! names of the terminals, tabs and hosts that exist. Where it offers nothing, the shell completes
//! files.

mod line;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::time::Duration;

use berth_shared::hosts::{Hosts, LOCAL};
use berth_shared::methods::{HostList, Method, TerminalList, WorkspaceGet};
use berth_shared::terminal::Terminal;
use berth_shared::{Error, Result};
use clap::builder::ValueParser;
use clap::{Arg, Command, CommandFactory, FromArgMatches, ValueHint, value_parser};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate, Shell, engine};

use self::line::{Line, is_plain};
use crate::args::Arguments;
use crate::commands::{self, TabName};
use crate::context::Context;
use crate::global::Global;
use crate::hosts;
use crate::output::escape;
use crate::terminal_name::TerminalName;

/// Set to the shell's name by the scripts beside this file. The first argument is the line up to
/// the cursor, and from bash the second is the end of it that a candidate replaces.
const SHELL_VAR: &str = "BERTH_COMPLETE_FOR";
/// Set to the shell's name by clap's scripts, which serve the other shells.
const CLAP_SHELL_VAR: &str = "BERTH_COMPLETE";
/// A Tab must not hang on a server that is away.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The script that makes a shell ask this program.
pub fn script(shell: Shell) -> Result<String> {
    match shell {
        Shell::Bash => Ok(include_str!("berth.bash").to_owned()),
        Shell::Zsh => Ok(include_str!("berth.zsh").to_owned()),
        Shell::Fish => Ok(include_str!("berth.fish").to_owned()),
        _ => {
            let shells = Shells::builtins();
            let completer = shells.completer(&shell.to_string());
            let completer =
                completer.ok_or_else(|| Error::invalid(format!("{shell} has no completion")))?;
            let mut script = Vec::new();
            completer
                .write_registration(CLAP_SHELL_VAR, "berth", "berth", "berth", &mut script)
                .map_err(Error::internal)?;
            String::from_utf8(script).map_err(Error::internal)
        }
    }
}

/// If a shell has asked, prints the candidates and ends the process.
pub fn answer_if_asked() {
    if let Ok(shell) = std::env::var(SHELL_VAR) {
        let argument = |index| std::env::args_os().nth(index).unwrap_or_default();
        let [typed, replaced] = [1, 2].map(|index| argument(index).to_string_lossy().into_owned());
        for candidate in answer(&shell, &typed, &replaced) {
            let _ = writeln!(std::io::stdout(), "{candidate}");
        }
        std::process::exit(0);
    }
    let command = || {
        let words = std::env::args_os().skip_while(|word| word != "--").skip(1).collect();
        // Some of clap's scripts insert a candidate as it is.
        Names { words, only_plain: true }.offer_in(Arguments::command())
    };
    CompleteEnv::with_factory(command).var(CLAP_SHELL_VAR).complete();
}

/// The candidates for the last word of `typed`, each as the script of `shell` takes it.
fn answer(shell: &str, typed: &str, replaced: &str) -> Vec<String> {
    let Line { words, current, .. } = Line::parse(typed);
    let is_assignment = |word: &&String| word.contains('=');
    let words = words.iter().skip_while(is_assignment).chain([&current]);
    let words: Vec<_> = words.map(OsString::from).collect();
    let index = words.len() - 1;
    let names = Names { words: words.clone(), only_plain: false };
    let found = engine::complete(&mut names.offer_in(Arguments::command()), words, index, None);
    let kept = Line::parse(typed.strip_suffix(replaced).unwrap_or(typed));
    let write = |candidate: &CompletionCandidate| {
        let word = candidate.get_value().to_str()?;
        // Flags would keep the shell from offering files.
        if word.starts_with('-') && current.is_empty() {
            return None;
        }
        let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
        let help = help.lines().next().unwrap_or_default();
        let for_zsh = |text: &str| text.replace('\\', r"\\").replace(':', r"\:");
        match shell {
            "bash" => kept.rest_for_bash(word),
            "zsh" if help.is_empty() => Some(for_zsh(word)),
            "zsh" => Some(format!("{}:{}", for_zsh(word), for_zsh(help))),
            _ => Some(format!("{word}\t{help}")),
        }
    };
    found.unwrap_or_default().iter().filter_map(write).collect()
}

/// Finds the names on the server that a command line is for.
#[derive(Clone)]
struct Names {
    words: Vec<OsString>,
    /// Leaves out those that would need quoting.
    only_plain: bool,
}

impl Names {
    /// Makes each argument that names a terminal, a tab or a host offer those, and none offer files.
    fn offer_in(&self, command: Command) -> Command {
        let offer = |arg: Arg| {
            let names = self.clone();
            let kind = arg.get_value_parser().type_id();
            if kind == ValueParser::from(value_parser!(TerminalName)).type_id() {
                arg.add(ArgValueCandidates::new(move || names.terminals()))
            } else if kind == ValueParser::from(value_parser!(TabName)).type_id() {
                arg.add(ArgValueCandidates::new(move || names.tabs()))
            } else if arg.get_long() == Some("host") {
                arg.add(ArgValueCandidates::new(move || names.hosts()))
            } else if arg.get_value_hint() != ValueHint::Unknown {
                arg.value_hint(ValueHint::Other)
            } else {
                arg
            }
        };
        command.mut_args(offer).mut_subcommands(|inner| self.offer_in(inner))
    }

    fn terminals(&self) -> Vec<CompletionCandidate> {
        let terminals = self.ask(&TerminalList::default()).map_or(Vec::new(), |it| it.terminals);
        let ids = terminals.iter().map(|Terminal { id, title, cwd, .. }| {
            CompletionCandidate::new(id.as_str())
                .help(Some(escape(&format!("{title} in {cwd}")).into()))
        });
        self.unique(terminals.iter().flat_map(names_of)).into_iter().chain(ids).collect()
    }

    fn tabs(&self) -> Vec<CompletionCandidate> {
        let tabs = self.ask(&WorkspaceGet {}).map_or(Vec::new(), |it| it.tabs);
        let titles = self.unique(tabs.iter().filter_map(|tab| tab.title.as_deref()));
        let ids = tabs.iter().map(|tab| CompletionCandidate::new(tab.id.as_str()));
        titles.into_iter().chain(ids).collect()
    }

    /// Those in the user's file, and those that this machine's server has discovered. The hosts
    /// behind another server would cost a connection to it at each Tab.
    fn hosts(&self) -> Vec<CompletionCandidate> {
        let Some(context) = self.context() else { return Vec::new() };
        let own = hosts::load(&context.global).map(|Hosts(own)| own).unwrap_or_default();
        let listed = ask(&Context { host: None, ..context }, &HostList::default());
        let relayed = listed.into_iter().flat_map(|listed| listed.names);
        let names: BTreeSet<_> = own.into_keys().chain(relayed).chain([LOCAL.into()]).collect();
        self.unique(names.iter().map(String::as_str))
    }

    /// The names that occur once, and can be typed as an argument.
    fn unique<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<CompletionCandidate> {
        let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
        names.for_each(|name| *uses.entry(name).or_default() += 1);
        uses.retain(|name, uses| *uses == 1 && escape(name) == *name && !name.starts_with('-'));
        uses.retain(|name, _| !self.only_plain || name.chars().all(is_plain));
        uses.into_keys().map(CompletionCandidate::new).collect()
    }

    fn ask<M: Method>(&self, params: &M) -> Option<M::Output> {
        ask(&self.context()?, params)
    }

    fn context(&self) -> Option<Context> {
        let command = Arguments::command().ignore_errors(true);
        let matches = command.try_get_matches_from(&self.words).ok()?;
        Some(Context::new(Global::from_arg_matches(&matches).ok()?))
    }
}

fn ask<M: Method>(context: &Context, params: &M) -> Option<M::Output> {
    let asking = async { context.connect().await?.call_once(params).await };
    let asked = commands::client(async { Ok(tokio::time::timeout(TIMEOUT, asking).await) });
    Some(asked.ok()?.ok()?.ok()?.value)
}

fn names_of(terminal: &Terminal) -> impl Iterator<Item = &str> {
    let agent = terminal.agent.as_ref().map(|agent| agent.name.as_str());
    agent.filter(|name| *name != terminal.title).into_iter().chain([terminal.title.as_str()])
}
