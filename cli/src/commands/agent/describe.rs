//! Agents in words.

use berth_shared::methods::{Agents, Released};
use berth_shared::status::StatusState;
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;

use crate::commands::terminal::{doing, note_loading, spared, status};
use crate::commands::worktree::saved;
use crate::context::Context;
use crate::output::{self, escape, note, roughly, table};

const HEADER: [&str; 7] = ["ID", "NAME", "STATUS", "FOR", "SOURCE", "PARENT", "MESSAGE"];

fn name(terminal: &Terminal) -> &str {
    terminal.agent.as_ref().map_or(terminal.id.as_str(), |agent| &agent.name)
}

/// A table of agents. With none, it prints a note on how to start one.
pub fn list(context: &Context, Agents { agents, loading }: &Agents) -> String {
    note_loading(*loading);
    if agents.is_empty() && !loading {
        note(&format!("No agents. Start one with `{}`.", context.spell("agent start")));
    }
    let row = |terminal: &Terminal| {
        let (agent, told) = (terminal.agent.as_ref(), &terminal.status);
        let parent = agent.and_then(|agent| agent.parent.as_ref()).map(|id| {
            agents.iter().find(|other| other.id == *id).map_or(id.as_str(), name).to_owned()
        });
        let released = agent.is_some_and(|agent| agent.released_at.is_some());
        let ending = terminal.exit.as_ref().map(|_| status(terminal));
        vec![
            terminal.id.to_string(),
            name(terminal).to_owned(),
            if released { "released".to_owned() } else { told.state.to_string() },
            roughly(Timestamp::now().since(told.since)),
            output::name(&told.source),
            parent.unwrap_or_default(),
            told.message.clone().or(ending).unwrap_or_default(),
        ]
    };
    let mut agents: Vec<_> = agents.iter().collect();
    agents.sort_by_key(|agent| agent.status.state != StatusState::NeedsInput);
    table(&HEADER, agents.into_iter().map(row))
}

/// The line that ends a wait: how the agent ended, or its status.
pub fn waited(terminal: &Terminal) -> String {
    escape(&match terminal.exit {
        Some(_) => format!("{} has ended: {}.", name(terminal), status(terminal)),
        None => format!("{}: {}", name(terminal), doing(terminal)),
    })
}

/// What became of each released agent and its worktree, the children first.
pub fn released(context: &Context, released: &Released) -> String {
    let mut lines = Vec::new();
    for one in released.children.iter().chain([released]) {
        let name = name(&one.terminal);
        lines.push(match (&one.terminal.agent, one.removed, &one.kept) {
            (None, ..) => format!("{name} is not on record, so there was nothing to release."),
            (_, true, _) => format!("Released {name}; its worktree is gone."),
            (_, false, None) => format!("Released {name}, and kept its worktree."),
            (_, false, Some(why)) => format!("Released {name}, and kept its worktree: {why}."),
        });
        if let Some(id) = one.terminal.worktree.as_ref().filter(|_| one.kept.is_some()) {
            let dry_run = context.spell(&format!("worktree rm {id} --dry-run"));
            lines.push(format!("  See `{dry_run}`; release it again when that is settled."));
        }
        lines.extend(one.terminal.daemons.iter().map(|daemon| format!("  {}", spared(daemon))));
        lines.extend(one.warnings.iter().map(|warning| format!("  Note: {warning}.")));
        let saved = saved(context, &one.kept_folders, &one.rescues);
        lines.extend(saved.iter().map(|line| format!("  {line}")));
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}
