//! Terminals. A handle is the terminal's id.

use berth_shared::ids::TerminalId;
use berth_shared::process::signal_number;
use berth_shared::terminal::{Cause, Exit, Liveness, State, Terminal};
use berth_shared::workspace::{Tab, Workspace};
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{HOST, branch, human_wait, with, worktree_id};

/// Orca's name for the workspace of terminals that are in no worktree.
const FLOATING: &str = "global-floating-terminal";

/// Clients take only a UUID for the id of a pane.
pub fn leaf_id(terminal: &TerminalId) -> String {
    let hex = format!("{:x}", Sha256::digest(terminal.as_str()));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

/// The tab in which a terminal has its pane, if it has one.
pub fn tab_of<'a>(workspace: &'a Workspace, terminal: &TerminalId) -> Option<&'a Tab> {
    workspace.tabs.iter().find(|tab| tab.root.terminals().contains(&terminal))
}

/// The worktree that a terminal belongs to, if it belongs to one.
pub fn worktree_of<'a>(workspace: &'a Workspace, terminal: &Terminal) -> Option<&'a Worktree> {
    workspace.worktrees.iter().find(|it| Some(&it.id) == terminal.worktree.as_ref())
}

/// A given title, else the program's. Clients have no other way to show that a terminal has ended.
pub fn title(terminal: &Terminal) -> String {
    let program =
        terminal.command.first().map_or("shell", |path| path.rsplit('/').next().unwrap_or(path));
    let own =
        terminal.program_title.as_ref().filter(|own| !own.is_empty() && terminal.title == program);
    let title = own.unwrap_or(&terminal.title);
    match &terminal.exit {
        None => title.clone(),
        Some(Exit { code: Some(code), .. }) => format!("{title} (exit {code})"),
        Some(_) => format!("{title} (ended)"),
    }
}

/// Orca's word for a terminal's state: `running`, `exited` or `unknown`.
pub fn status(terminal: &Terminal) -> &'static str {
    match (terminal.state, terminal.liveness) {
        (State::Ended, _) => "exited",
        (_, Liveness::Unverifiable) => "unknown",
        _ => "running",
    }
}

/// To be added to a record: nothing, until the terminal has ended.
pub fn ending(terminal: &Terminal) -> Value {
    let cause = match &terminal.exit {
        None => return json!({}),
        Some(Exit { cause: Cause::Closed, .. }) => json!({ "kind": "operator_close" }),
        Some(Exit { code: Some(code), .. }) => json!({ "kind": "exited", "exitCode": code }),
        Some(Exit { signal, .. }) => match signal.as_deref().and_then(signal_number) {
            Some(number) => json!({ "kind": "signaled", "signal": number }),
            None => json!({ "kind": "unknown", "reason": "cause_unreported" }),
        },
    };
    json!({ "exitCause": cause })
}

/// A terminal as Orca lists it, with its worktree, tab and pane.
pub fn terminal(workspace: &Workspace, terminal: &Terminal) -> Value {
    let worktree = worktree_of(workspace, terminal);
    let view = json!({
        "handle": terminal.id,
        "ptyId": terminal.id,
        "worktreeId": worktree.map_or(FLOATING.to_owned(), worktree_id),
        "worktreePath": worktree.map_or(&terminal.cwd, |worktree| &worktree.path),
        "branch": branch(worktree.and_then(|worktree| worktree.branch.as_ref())),
        "tabId": tab_of(workspace, &terminal.id).map_or("", |tab| tab.id.as_str()),
        "leafId": leaf_id(&terminal.id),
        "title": title(terminal),
        "connected": terminal.state != State::Ended,
        "writable": status(terminal) == "running",
        "lastOutputAt": null,
        "preview": "",
        "agentWait": human_wait(terminal),
        "executionHostId": HOST,
        "hostPlatform": "linux",
    });
    with(view, ending(terminal))
}
