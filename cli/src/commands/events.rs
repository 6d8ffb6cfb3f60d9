//! `berth events`: a line for every change to the server's terminals and tabs.

use berth_client::is_transient;
use berth_shared::methods::EventCursor;
use berth_shared::workspace::{Change, Event};
use berth_shared::{Code, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{tab, terminal};
use crate::context::Context;
use crate::output::{self, count, escape, name, note};

/// Prints events for as long as they are read, and resumes after a lost connection.
pub async fn run(context: &Context) -> Result<()> {
    let mut link = context.connect().await?;
    output::while_read(async {
        let mut since = None;
        loop {
            let error = match link.client.subscribe_json(since.clone()).await {
                Ok(mut events) => {
                    while let Some(event) = link.receive(events.recv()).await {
                        since = cursor_of(&event);
                        let known = || Event::deserialize(&event).map(|event| describe(&event));
                        context.output.result(&event, || escape(&known().unwrap_or_default()));
                    }
                    link.client.ended().await
                }
                // The server cannot resume, so it is asked for a snapshot.
                Err(error) if error.code == Code::InvalidParams && since.take().is_some() => {
                    continue;
                }
                Err(error) => error,
            };
            // A reader that falls far behind is dropped, and catches up when it is back.
            if !is_transient(&error) && error.code != Code::LimitReached {
                return Err(error);
            }
            note(&format!("{error}; reconnecting"));
            link.reopen().await?;
        }
    })
    .await
}

fn cursor_of(event: &Value) -> Option<EventCursor> {
    let epoch = Deserialize::deserialize(&event["epoch"]).ok()?;
    Some(EventCursor { epoch, revision: event["revision"].as_u64()? })
}

fn describe(event: &Event) -> String {
    let (revision, what) = match event {
        Event::Snapshot(workspace) => {
            let terminals = count(workspace.terminals.len(), "terminal");
            let tabs = count(workspace.tabs.len(), "tab");
            let loading = if workspace.loading { ", still loading" } else { "" };
            (workspace.revision, format!("snapshot: {terminals}, {tabs}{loading}"))
        }
        Event::Changes { revision, changes, .. } => {
            (*revision, changes.iter().map(change).collect::<Vec<_>>().join("; "))
        }
    };
    format!("{} #{revision} {what}", berth_shared::time::Timestamp::now())
}

fn change(change: &Change) -> String {
    match change {
        Change::Terminal { terminal } => {
            format!(
                "terminal {} {} \"{}\"",
                terminal.id,
                terminal::status(terminal),
                terminal.title
            )
        }
        Change::TerminalRemoved { id } => format!("terminal {id} removed"),
        Change::Tab { tab } => {
            let title = tab.title.as_ref().map(|title| format!(" \"{title}\"")).unwrap_or_default();
            format!("tab {}{title} holds {}", tab.id, tab::layout(&tab.root))
        }
        Change::TabRemoved { id } => format!("tab {id} removed"),
        Change::Repo { repo } => {
            format!("repo {} {} \"{}\"", repo.id, name(&repo.state), repo.name)
        }
        Change::RepoRemoved { id } => format!("repo {id} removed"),
        Change::Worktree { worktree } => {
            format!("worktree {} {} \"{}\"", worktree.id, name(&worktree.state), worktree.name)
        }
        Change::WorktreeRemoved { id } => format!("worktree {id} removed"),
        Change::Loaded => "loaded".to_owned(),
        Change::Unknown => "a change that this release does not know".to_owned(),
    }
}
