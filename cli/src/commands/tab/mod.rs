//! `berth tab`: the tabs that every client shows.

mod name;

use berth_shared::Result;
use berth_shared::methods::{TabMove, TabRename, WorkspaceGet};
use berth_shared::workspace::{Direction, Pane, Tab};

pub use self::name::TabName;
use super::terminal::{NewTitle, note_loading};
use crate::context::Context;
use crate::output::{note, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tabs in order, with their panes
    #[command(visible_alias = "ls")]
    List,
    /// Name a tab
    Rename {
        /// A tab's title, or the start of its id
        id: TabName,
        #[command(flatten)]
        title: NewTitle,
    },
    /// Put a tab in another place
    Move {
        /// A tab's title, or the start of its id
        id: TabName,
        /// Its new place, from 0
        index: u32,
    },
}

impl Command {
    /// Runs one `berth tab` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context).await,
            Self::Rename { id, title } => {
                let params = TabRename { id: id.find(context).await?, title: title.into() };
                context.call(params, |tab| format!("Renamed {}.", tab.id)).await
            }
            Self::Move { id, index } => {
                let id = id.find(context).await?;
                context.call(TabMove { id, index }, |tab| format!("Moved {}.", tab.id)).await
            }
        }
    }
}

async fn list(context: &Context) -> Result<()> {
    let mut reply = context.connect().await?.call(&WorkspaceGet {}).await?;
    reply.json.as_object_mut().map(|workspace| workspace.remove("terminals"));
    let mut workspace = reply.value;
    workspace.tabs.sort_by_key(|tab| (tab.worktree.clone(), tab.position, tab.id.clone()));
    context.output.result(&reply.json, || {
        note_loading(workspace.loading);
        if workspace.tabs.is_empty() && !workspace.loading {
            note("No tabs.");
        }
        let row = |(index, tab): (usize, &Tab)| {
            let title = tab.title.clone().unwrap_or_else(|| "-".to_owned());
            vec![index.to_string(), tab.id.to_string(), title, layout(&tab.root)]
        };
        let groups = workspace.tabs.chunk_by(|a, b| a.worktree == b.worktree);
        let rows = groups.flat_map(|tabs| tabs.iter().enumerate().map(row));
        table(&["INDEX", "ID", "TITLE", "PANES"], rows)
    });
    Ok(())
}

/// `a | (b / c)`: `b` lies right of `a`, and `c` below `b`.
pub fn layout(pane: &Pane) -> String {
    let inner = |pane: &Pane| match pane {
        Pane::Terminal { .. } => layout(pane),
        Pane::Split { .. } => format!("({})", layout(pane)),
    };
    match pane {
        Pane::Terminal { id } => id.to_string(),
        Pane::Split { direction, first, second, .. } => {
            let divider = if *direction == Direction::Right { '|' } else { '/' };
            format!("{} {divider} {}", inner(first), inner(second))
        }
    }
}
