//! A terminal in words.

use berth_shared::terminal::{Cause, Daemon, Exit, Liveness, Terminal};
use berth_shared::text::shell_quote;
use berth_shared::time::Timestamp;

use crate::output::{fields, limits, name, roughly};

/// Its state or how it ended, in a word or two.
pub fn status(terminal: &Terminal) -> String {
    match &terminal.exit {
        _ if terminal.liveness == Liveness::Unverifiable => name(&terminal.liveness),
        Some(exit) if terminal.closed_at.is_some() && exit.cause != Cause::Closed => {
            format!("{}, closed", ending(exit))
        }
        Some(exit) if terminal.liveness == Liveness::Exited => ending(exit),
        _ => name(&terminal.state),
    }
}

/// Its status in a line: what, for how long, by which sign, and what it said.
pub fn doing(Terminal { status, .. }: &Terminal) -> String {
    let age = roughly(Timestamp::now().since(status.since));
    let message = status.message.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    format!("{} for {age} ({}){message}", status.state, name(&status.source))
}

/// A sentence on a daemon that has outlived its terminal.
pub fn spared(Daemon { pid, name, clients, .. }: &Daemon) -> String {
    match clients {
        0 => format!("{name:?} (pid {pid}) has no client left, and is being ended."),
        _ => format!(
            "{name:?} (pid {pid}) is in use elsewhere, and ends when its last client leaves."
        ),
    }
}

fn ending(exit: &Exit) -> String {
    match (exit.cause, exit.code, &exit.signal) {
        (Cause::Exited, Some(code), _) => format!("exited {code}"),
        (Cause::Signaled, _, Some(signal)) => format!("signaled {signal}"),
        (cause, ..) => name(&cause),
    }
}

/// A terminal's details, one field to a line.
pub(super) fn in_full(terminal: &Terminal) -> String {
    fn optional(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    fields([
        ("id", terminal.id.to_string()),
        ("title", terminal.title.clone()),
        ("program title", optional(terminal.program_title.as_ref())),
        ("state", name(&terminal.state)),
        ("liveness", name(&terminal.liveness)),
        ("status", doing(terminal)),
        ("agent", optional(terminal.agent.as_ref().map(|agent| &agent.name))),
        ("profile", optional(terminal.profile.as_ref())),
        ("session", optional(terminal.session.as_ref())),
        ("problem", optional(terminal.problem.as_ref())),
        ("exit", optional(terminal.exit.as_ref().map(ending))),
        ("out of memory", optional(terminal.out_of_memory.as_ref().map(|kill| &kill.message))),
        ("daemons", terminal.daemons.iter().map(spared).collect::<Vec<_>>().join(" ")),
        ("limits", limits(&terminal.limits)),
        ("command", command_line(&terminal.command)),
        ("directory", terminal.cwd.clone()),
        ("worktree", optional(terminal.worktree.as_ref())),
        ("size", format!("{}x{}", terminal.cols, terminal.rows)),
        ("incarnation", terminal.incarnation.to_string()),
        ("pid", optional(terminal.pid)),
        ("worker pid", optional(terminal.worker_pid)),
        ("created", terminal.created_at.to_string()),
        ("ended", optional(terminal.ended_at)),
        ("closed", optional(terminal.closed_at)),
    ])
}

/// Quoted as for a shell, so that one can see where each argument ends.
fn command_line(command: &[String]) -> String {
    if command.is_empty() {
        return "the login shell".to_owned();
    }
    let plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%".contains(c);
    let quoted = command.iter().map(|word| match !word.is_empty() && word.chars().all(plain) {
        true => word.clone(),
        false => shell_quote(word),
    });
    quoted.collect::<Vec<_>>().join(" ")
}
