//! `berth rescue`: list, restore and drop what removals have saved.

use berth_shared::methods::{Dropped, RescueDrop, RescueList, RescueRestore, Rescues};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Result, ids};

use crate::commands::terminal::note_loading;
use crate::context::Context;
use crate::output::{bytes, count, escape, note, roughly, table_dropping};
use crate::selector::{absolute, selector};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List rescues with their sizes, the newest first
    #[command(visible_alias = "ls")]
    List(InRepo),
    /// Make a removed worktree again, and print its folder. The rescue stays
    Restore {
        id: String,
        /// Its folder [default: the one that it had]
        #[arg(long, value_name = "DIR", allow_hyphen_values = true)]
        path: Option<String>,
        #[command(flatten)]
        within: InRepo,
    },
    /// Delete rescues for good
    Drop {
        #[arg(value_name = "ID", required_unless_present = "older_than")]
        ids: Vec<String>,
        /// Only those saved longer ago than this, as in 30d. Without an id, all of them
        #[arg(long, value_name = "AGE")]
        older_than: Option<Span>,
        #[command(flatten)]
        within: InRepo,
    },
}

#[derive(clap::Args)]
pub struct InRepo {
    /// Look only in this repository
    #[arg(long)]
    repo: Option<String>,
}

impl InRepo {
    fn selector(self, context: &Context) -> Result<Option<String>> {
        self.repo.map(|repo| selector(context, Some(repo))).transpose()
    }
}

impl Command {
    /// Runs one `berth rescue` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List(within) => {
                context.call(RescueList { repo: within.selector(context)? }, list).await
            }
            Self::Restore { id, path, within } => {
                let params = RescueRestore {
                    id,
                    repo: within.selector(context)?,
                    path: path.map(|path| absolute(context, "--path", path)).transpose()?,
                    // With a key, the call can be repeated when its reply is lost.
                    key: Some(ids::random_key()),
                };
                context.call(params, super::worktree::made).await
            }
            Self::Drop { ids, older_than, within } => {
                let ids = Some(ids).filter(|ids| !ids.is_empty());
                context
                    .call(RescueDrop { ids, older_than, repo: within.selector(context)? }, dropped)
                    .await
            }
        }
    }
}

fn list(Rescues { rescues, problems, truncated, loading }: &Rescues) -> String {
    note_loading(*loading);
    for problem in problems {
        note(&format!("warning: the rescues of {} are left out: {}", problem.repo, problem.error));
    }
    if *truncated {
        note("Older rescues are left out; narrow the list with --repo.");
    }
    if rescues.is_empty() && problems.is_empty() && !loading {
        note("No rescues. A removal makes one when a worktree holds something worth keeping.");
    }
    let rows = rescues.iter().map(|rescue| {
        vec![
            rescue.id.clone(),
            bytes(rescue.bytes),
            format!("{} ago", roughly(Timestamp::now().since(rescue.created_at))),
            rescue.branch.clone().unwrap_or_else(|| "-".to_owned()),
            rescue.worktree_path.clone(),
        ]
    });
    table_dropping(&["ID", "SIZE", "SAVED", "BRANCH", "WORKTREE"], &["BRANCH"], rows)
}

fn dropped(Dropped { dropped, warnings }: &Dropped) -> String {
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    let ids: String = dropped.iter().map(|id| format!("\n  {}", escape(id))).collect();
    format!("Dropped {}.{ids}", count(dropped.len(), "rescue"))
}
