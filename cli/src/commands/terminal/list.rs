//! `terminal list`, of one host or of all.

use berth_shared::Result;
use berth_shared::methods::{TerminalList, Terminals, WorktreeShow};
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;

use super::status;
use crate::context::Context;
use crate::host_lists;
use crate::link::Reply;
use crate::output::{note, roughly, table_dropping};
use crate::selector::selector;

const HEADER: [&str; 7] = ["HOST", "ID", "STATE", "STATUS", "AGE", "TITLE", "DIRECTORY"];
const DISPENSABLE: [&str; 2] = ["AGE", "DIRECTORY"];

#[derive(clap::Args)]
pub struct List {
    /// Add the closed ones that are still on record
    #[arg(long, short)]
    all: bool,
    /// Ask this machine's server and every other host
    #[arg(long)]
    all_hosts: bool,
    /// Only those of this worktree: its id, name, branch or path, or `.`
    #[arg(long, conflicts_with = "all_hosts")]
    worktree: Option<String>,
}

impl List {
    /// Prints the terminals of the chosen host, or of every host.
    pub async fn run(self, context: &Context) -> Result<()> {
        let params = TerminalList { all: Some(self.all) };
        if self.all_hosts {
            let unpack = |Terminals { terminals, loading }| (terminals, loading);
            return host_lists::print(context, &params, "terminals", unpack, by_host).await;
        }
        let mut link = context.connect().await?;
        let Reply { value: Terminals { mut terminals, loading }, mut json } =
            link.call(&params).await?;
        if let Some(typed) = self.worktree {
            let id =
                link.call(&WorktreeShow { id: selector(context, Some(typed))? }).await?.value.id;
            terminals.retain(|terminal| terminal.worktree.as_ref() == Some(&id));
            if let Some(listed) = json["terminals"].as_array_mut() {
                listed.retain(|terminal| terminal["worktree"] == id.as_str());
            }
        }
        context.output.result(&json, || {
            note_loading(loading);
            if terminals.is_empty() && !loading {
                note(&format!(
                    "No terminals. Start one with `{}`.",
                    context.spell("terminal create")
                ));
            }
            table_dropping(&HEADER[1..], &DISPENSABLE, terminals.iter().map(row))
        });
        Ok(())
    }
}

/// Warns that a list may be incomplete, if the server is still loading.
pub fn note_loading(loading: bool) {
    if loading {
        note("The server is still loading its records, so this list may be incomplete.");
    }
}

fn row(terminal: &Terminal) -> Vec<String> {
    let age = roughly(Timestamp::now().since(terminal.created_at));
    vec![
        terminal.id.to_string(),
        status(terminal),
        terminal.status.state.to_string(),
        age,
        terminal.title.clone(),
        terminal.cwd.clone(),
    ]
}

/// A table of the terminals of several hosts, each with its host's name.
fn by_host(terminals: &[(String, Terminal)]) -> String {
    let rows = terminals.iter().map(|(host, it)| [vec![host.clone()], row(it)].concat());
    table_dropping(&HEADER, &DISPENSABLE, rows)
}
