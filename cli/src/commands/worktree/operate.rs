//! The commands of `berth worktree` that run git: commit, sync, push, land and the like.

use std::time::Duration;

use berth_client::Client;
use berth_shared::methods::*;
use berth_shared::{Result, ids};
use tokio::signal::unix::{SignalKind, signal};

use super::Which;
use crate::context::Context;
use crate::output::{escape, note};
use crate::selector::selector;

/// An operation that is quicker than this shows no steps.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stage files for the next commit
    Stage {
        #[command(flatten)]
        files: Files,
        /// Take them out of the next commit
        #[arg(long)]
        unstage: bool,
    },
    /// Save the changes in files, and then put the files back as they were committed
    Discard(Files),
    /// Commit what is staged or, if nothing is, every change
    Commit {
        #[command(flatten)]
        which: Which,
        /// The commit's message
        #[arg(long, short, allow_hyphen_values = true)]
        message: String,
        /// Commit every change, whatever is staged
        #[arg(long)]
        all: bool,
    },
    /// Fetch, and rebase the branch on its base
    Sync {
        #[command(flatten)]
        which: Which,
        /// Merge the base in, in place of a rebase
        #[arg(long, group = "how")]
        merge: bool,
        /// Go on once the conflicts are resolved in the files
        #[arg(long = "continue", group = "how")]
        proceed: bool,
        /// Give up an open rebase or merge
        #[arg(long, group = "how")]
        abort: bool,
    },
    /// Push the branch
    Push {
        #[command(flatten)]
        which: Which,
        /// Replace commits on the remote that you have rewritten, under a lease
        #[arg(long)]
        force: bool,
    },
    /// Push the branch, open a pull request with gh or glab, and show its state
    Pr {
        #[command(flatten)]
        which: Which,
        /// Its title [default: from the commits]
        #[arg(long, allow_hyphen_values = true)]
        title: Option<String>,
        /// Its description
        #[arg(long, allow_hyphen_values = true)]
        body: Option<String>,
        /// Open it as a draft
        #[arg(long)]
        draft: bool,
    },
    /// Sync, run the check hook, and fast-forward the base to the branch
    Land {
        #[command(flatten)]
        which: Which,
        /// Land the commits as one
        #[arg(long)]
        squash: bool,
        /// Of the squashed commit; uncommitted work is committed with it too
        #[arg(long, short, allow_hyphen_values = true)]
        message: Option<String>,
        /// A local branch to land in [default: the base]
        #[arg(long, value_name = "BRANCH")]
        into: Option<String>,
        /// Do not run the check hook
        #[arg(long)]
        no_hooks: bool,
    },
}

#[derive(clap::Args)]
pub struct Files {
    /// Files or folders, from the top of the worktree
    #[arg(required = true)]
    paths: Vec<String>,
    /// An id, a name, a branch or a path [default: the current directory]
    #[arg(long)]
    worktree: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Stage { files: Files { paths, worktree }, unstage } => {
                operate(context, worktree, |worktree| GitStage {
                    worktree,
                    paths,
                    unstage: Some(unstage),
                })
                .await
            }
            Self::Discard(Files { paths, worktree }) => {
                operate(context, worktree, |worktree| GitDiscard { worktree, paths }).await
            }
            Self::Commit { which, message, all } => {
                let key = Some(ids::random_key());
                operate(context, which.worktree, |worktree| WorktreeCommit {
                    worktree,
                    message,
                    all: Some(all),
                    key,
                })
                .await
            }
            Self::Sync { which, merge, proceed, abort } => {
                let [merge, proceed, abort] = [merge, proceed, abort].map(Some);
                operate(context, which.worktree, |worktree| WorktreeSync {
                    worktree,
                    merge,
                    proceed,
                    abort,
                })
                .await
            }
            Self::Push { which, force } => {
                operate(context, which.worktree, |worktree| WorktreePush {
                    worktree,
                    force: Some(force),
                })
                .await
            }
            Self::Pr { which, title, body, draft } => {
                operate(context, which.worktree, |worktree| WorktreePr {
                    worktree,
                    title,
                    body,
                    draft: Some(draft),
                })
                .await
            }
            Self::Land { which, squash, message, into, no_hooks } => {
                let [squash, no_hooks] = [squash, no_hooks].map(Some);
                operate(context, which.worktree, |worktree| WorktreeLand {
                    worktree,
                    squash,
                    message,
                    into,
                    no_hooks,
                })
                .await
            }
        }
    }
}

/// Runs an operation, shows its steps and output on standard error, and cancels it at Ctrl-C.
async fn operate<M: Method<Output = Operated>>(
    context: &Context,
    worktree: Option<String>,
    params: impl FnOnce(String) -> M,
) -> Result<()> {
    let mut link = context.connect().await?;
    // By id from here on: in the middle of a rebase, its branch names no worktree.
    let id =
        link.call(&WorktreeShow { id: selector(context, worktree)? }).await?.value.id.to_string();
    let earlier = link.call(&WorktreeProgress { worktree: id.clone() }).await?.value.id;
    let mut follower = Follower {
        client: link.client.clone(),
        worktree: id.clone(),
        earlier,
        step: String::new(),
        lines: 0,
    };
    let params = params(id);
    let reply = tokio::select! {
        reply = link.call(&params) => reply,
        never = follower.follow(!context.output.json) => match never {},
    };
    if !context.output.json {
        follower.client = link.client.clone();
        follower.print().await;
    }
    let reply = reply?;
    context.output.result(&reply.json, || describe(&reply.value));
    Ok(())
}

/// Prints what an operation reports, each line once.
struct Follower {
    client: Client,
    worktree: String,
    /// The operation before this one, whose output is not shown.
    earlier: Option<String>,
    step: String,
    lines: u64,
}

impl Follower {
    async fn follow(&mut self, prints: bool) -> std::convert::Infallible {
        let mut interrupts = signal(SignalKind::interrupt()).expect("SIGINT can be handled");
        let mut is_cancelled = false;
        loop {
            if tokio::time::timeout(PROGRESS_INTERVAL, interrupts.recv()).await.is_ok() {
                if std::mem::replace(&mut is_cancelled, true) {
                    std::process::exit(130);
                }
                let cancel = self.client.call(WorktreeCancel { worktree: self.worktree.clone() });
                let _ = tokio::time::timeout(PROGRESS_INTERVAL, cancel).await;
            }
            if prints {
                // A server that has stopped answering must not keep the next Ctrl-C from being seen.
                let _ = tokio::time::timeout(PROGRESS_INTERVAL * 10, self.print()).await;
            }
        }
    }

    async fn print(&mut self) {
        let asked = WorktreeProgress { worktree: self.worktree.clone() };
        let Some(progress) = self.client.call(asked).await.ok().filter(|it| it.id != self.earlier)
        else {
            return;
        };
        let seen = self.lines.saturating_sub(progress.skipped) as usize;
        progress.output.iter().skip(seen).for_each(|line| note(&format!("  | {line}")));
        self.lines = progress.skipped + progress.output.len() as u64;
        let watch = progress
            .terminal
            .map(|id| format!(" (`berth attach {id}` shows it)"))
            .unwrap_or_default();
        let step = format!("{}{watch}", progress.step);
        if progress.running && step != self.step {
            note(&format!("{step}..."));
        }
        self.step = step;
    }
}

fn describe(Operated { worktree, done }: &Operated) -> String {
    done.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    let mut lines = vec![done.summary.clone()];
    let request = worktree.pull_request.as_ref().filter(|it| done.summary.ends_with(&it.url));
    lines.extend(request.map(super::describe::pull_request));
    lines.extend(match (&done.undo, &done.backup) {
        (Some(undo), _) => Some(format!("Take it back with: {undo}")),
        (None, backup) => backup.as_ref().map(|name| format!("What was there is in {name}.")),
    });
    lines.iter().map(|line| escape(line) + "\n").collect()
}
