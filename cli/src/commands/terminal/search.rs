//! `terminal search`: the lines that match, in all terminals.

use berth_shared::Result;
use berth_shared::methods::{TerminalMatches, TerminalSearch};

use super::note_loading;
use crate::context::Context;
use crate::output::{count, escape, escape_controls, note};
use crate::selector::selector;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Search {
    /// Matched against each line; put `--` before one that starts with a dash
    #[arg(value_name = "REGEX")]
    pattern: String,
    /// Match upper and lower case alike
    #[arg(long, short)]
    ignore_case: bool,
    /// Only the terminals of this worktree: its id, name, branch or path, or `.`
    #[arg(long)]
    worktree: Option<String>,
    /// Only this terminal
    #[arg(long, value_name = "ID")]
    terminal: Option<TerminalName>,
    /// The most matches to print; each terminal keeps its newest [default: 1000]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Search {
    /// Prints each match on a line, and warns of whatever the search has left out.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { pattern, ignore_case, worktree, terminal, limit } = self;
        let params = TerminalSearch {
            pattern,
            ignore_case: ignore_case.then_some(true),
            worktree: worktree.map(|typed| selector(context, Some(typed))).transpose()?,
            terminal: TerminalName::find_if_given(terminal, context).await?,
            limit,
        };
        let reply = context.connect().await?.call(&params).await?;
        context.output.result(&reply.json, || describe(&reply.value));
        if !context.output.json {
            warn(&reply.value);
        }
        Ok(())
    }
}

/// As grep prints: the id, the title, the cursor and the line, with colons between them.
fn describe(found: &TerminalMatches) -> String {
    let lines = found.matches.iter().map(|it| {
        let title = escape(&it.title);
        let hidden = if it.hidden { "(hidden)" } else { "" };
        format!("{}:{title}:{}{hidden}:{}\n", it.terminal, it.cursor, escape_controls(&it.line))
    });
    lines.collect()
}

fn warn(found: &TerminalMatches) {
    note_loading(found.loading);
    if found.matches.is_empty() {
        note(&format!("No line matches in {}.", count(found.searched, "terminal")));
    }
    if found.truncated {
        note("warning: older lines match too; raise --limit, or narrow the search");
    }
    for failure in &found.failures {
        let name = format!("{} ({})", failure.terminal, failure.title);
        note(&format!("warning: {name} was not searched: {}", failure.error.message));
    }
}
