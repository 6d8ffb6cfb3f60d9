//! `terminal list`, of one host or of all.

use berth_shared::Result;
use berth_shared::methods::{TerminalList, Terminals, WorktreeShow};
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::status;
use crate::all_hosts::{self, Member};
use crate::context::Context;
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
    /// Ask this machine's server and every named host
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
            return everywhere(context, &params).await;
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

async fn everywhere(context: &Context, params: &TerminalList) -> Result<()> {
    let members = all_hosts::members(context, None).await?;
    let asked = members.iter().map(|member| all_hosts::ask(&member.endpoint, params));
    let answers = futures_util::future::join_all(asked).await;

    let (mut terminals, mut hosts, mut rows, mut notes) = (vec![], vec![], vec![], vec![]);
    let mut loading = false;
    for (Member { name: host, .. }, answer) in members.iter().zip(answers) {
        match answer {
            Ok(Reply { value, json }) => {
                for mut terminal in json["terminals"].as_array().into_iter().flatten().cloned() {
                    terminal["host"] = Value::from(host.as_str());
                    terminals.push(terminal);
                }
                let named = |terminal| [vec![host.to_string()], row(terminal)].concat();
                rows.extend(value.terminals.iter().map(named));
                hosts.push(json!({ "name": host, "loading": value.loading, "error": null }));
                notes.extend(value.loading.then(|| format!("{host}: still loading its records")));
                loading |= value.loading;
            }
            Err(error) => {
                notes.push(format!("{host}: {error}"));
                hosts.push(json!({ "name": host, "loading": false, "error": error }));
            }
        }
    }
    let result = json!({ "terminals": terminals, "loading": loading, "hosts": hosts });
    context.output.result(&result, || {
        if rows.is_empty() && notes.is_empty() {
            note("No terminals on any host.");
        }
        table_dropping(&HEADER, &DISPENSABLE, rows)
    });
    if !context.output.json {
        notes.iter().for_each(|text| note(&format!("warning: {text}")));
    }
    Ok(())
}
