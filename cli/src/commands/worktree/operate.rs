//! The commands of `berth worktree` that run git: commit, sync, push, land and the like.

use std::path::Path;
use std::time::Duration;

use berth_shared::methods::*;
use berth_shared::worktree::Worktree;
use berth_shared::{Result, filename, ids, paths};
use tokio::signal::unix::{SignalKind, signal};

use super::Which;
use crate::context::Context;
use crate::link::Link;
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
    Discard {
        #[command(flatten)]
        files: Files,
        /// Keep what is staged
        #[arg(long)]
        unstaged: bool,
    },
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
        /// A branch in place of the base, such as @{upstream}
        #[arg(long, value_name = "BRANCH", conflicts_with_all = ["proceed", "abort"])]
        onto: Option<String>,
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
    /// Files or folders; with --worktree, from the top of that
    #[arg(required = true)]
    paths: Vec<String>,
    /// An id, a name, a branch or a path [default: the current directory]
    #[arg(long)]
    worktree: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let typed = match &self {
            Self::Stage { files, .. } | Self::Discard { files, .. } => &files.worktree,
            Self::Commit { which, .. }
            | Self::Sync { which, .. }
            | Self::Push { which, .. }
            | Self::Pr { which, .. }
            | Self::Land { which, .. } => &which.worktree,
        };
        let mut link = context.connect().await?;
        let found = link.call(&WorktreeShow { id: selector(context, typed.clone())? }).await?.value;
        // By id from here on: in the middle of a rebase, its branch names no worktree.
        let worktree = found.id.to_string();
        let key = Some(ids::random_key());
        let asked = WorktreeProgress { worktree: worktree.clone(), key: key.clone() };
        let it = Follower { context, link, asked, step: String::new(), lines: 0 };
        match self {
            Self::Stage { files, unstage } => {
                it.run(GitStage {
                    worktree,
                    paths: files.within(&found)?,
                    unstage: Some(unstage),
                    key,
                })
                .await
            }
            Self::Discard { files, unstaged } => {
                let unstaged = unstaged.then_some(true);
                it.run(GitDiscard { worktree, paths: files.within(&found)?, unstaged, key }).await
            }
            Self::Commit { message, all, .. } => {
                it.run(WorktreeCommit { worktree, message, all: Some(all), staged: None, key })
                    .await
            }
            Self::Sync { merge, onto, proceed, abort, .. } => {
                let [merge, proceed, abort] = [merge, proceed, abort].map(Some);
                it.run(WorktreeSync { worktree, merge, onto, proceed, abort, key }).await
            }
            Self::Push { force, .. } => {
                it.run(WorktreePush { worktree, force: Some(force), key }).await
            }
            Self::Pr { title, body, draft, .. } => {
                it.run(WorktreePr { worktree, title, body, draft: Some(draft), key }).await
            }
            Self::Land { squash, message, into, no_hooks, .. } => {
                let [squash, no_hooks] = [squash, no_hooks].map(Some);
                it.run(WorktreeLand { worktree, squash, message, into, no_hooks, key }).await
            }
        }
    }
}

impl Files {
    /// The paths from the top of the worktree. Unless that was named, they start at the current
    /// directory, as they do for git.
    fn within(self, worktree: &Worktree) -> Result<Vec<String>> {
        let from_top = |typed: &String| {
            let path = match &self.worktree {
                None if !typed.is_empty() => paths::normalize(&Path::new(".").join(typed))?,
                _ => typed.into(),
            };
            let inner = path.strip_prefix(&worktree.path).map(|it| Path::new(".").join(it));
            Ok(filename::encode(inner.unwrap_or(path)))
        };
        self.paths.iter().map(from_top).collect()
    }
}

/// Runs an operation, shows its steps and output on standard error, and cancels it at Ctrl-C.
struct Follower<'a> {
    context: &'a Context,
    link: Link,
    asked: WorktreeProgress,
    /// What has been printed.
    step: String,
    lines: u64,
}

impl Follower<'_> {
    async fn run(mut self, params: impl Method<Output = Operated>) -> Result<()> {
        let prints = !self.context.output.json;
        let mut link = self.link.clone();
        let reply = tokio::select! {
            reply = link.call(&params) => reply,
            never = self.follow(prints) => match never {},
        };
        self.link = link;
        if prints {
            self.print().await;
        }
        let reply = reply?;
        self.context.output.result(&reply.json, || describe(&reply.value));
        Ok(())
    }

    async fn follow(&mut self, prints: bool) -> std::convert::Infallible {
        let mut interrupts = signal(SignalKind::interrupt()).expect("SIGINT can be handled");
        let mut is_cancelled = false;
        loop {
            if tokio::time::timeout(PROGRESS_INTERVAL, interrupts.recv()).await.is_ok() {
                if std::mem::replace(&mut is_cancelled, true) {
                    std::process::exit(130);
                }
                let WorktreeProgress { worktree, key } = self.asked.clone();
                let cancel = self.link.client.call(WorktreeCancel { worktree, key });
                let _ = tokio::time::timeout(PROGRESS_INTERVAL, cancel).await;
            }
            if prints {
                // A server that has stopped answering must not keep the next Ctrl-C from being seen.
                let _ = tokio::time::timeout(PROGRESS_INTERVAL * 10, self.print()).await;
            }
        }
    }

    async fn print(&mut self) {
        let Ok(progress) = self.link.client.call(self.asked.clone()).await else { return };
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
