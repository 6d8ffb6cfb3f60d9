//! `berth worktree`: make, look at, land and remove worktrees.

mod describe;
mod diff;
mod operate;
mod remove;
mod run;

use berth_shared::methods::{
    GitStatus, WorktreeConflicts, WorktreeCreate, WorktreeList, WorktreeResolve, WorktreeShow,
};
use berth_shared::worktree::Worktree;
use berth_shared::{Result, ids};

pub(super) use self::remove::saved;
use crate::context::Context;
use crate::output::{escape, note};
use crate::selector::{absolute, selector};
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a worktree on a new branch, run its setup hook, and print its folder
    Create(Create),
    /// List worktrees, from the server's memory
    #[command(visible_alias = "ls")]
    List {
        /// Only those of this repository
        #[arg(long)]
        repo: Option<String>,
    },
    /// Show one worktree
    Show(Which),
    /// Start a script of berth.toml, such as a dev server, with one of the worktree's ports
    Run(run::Run),
    /// Close a worktree's terminals and delete its folder, unless that would lose work
    Rm(remove::Remove),
    /// List a worktree's changed files
    Status(Which),
    /// Print a worktree's changes as a patch, untracked files included
    Diff(diff::Args),
    #[command(flatten)]
    Operate(operate::Command),
    /// Ask the worktree's agent to resolve the conflicts of an open rebase or merge
    Resolve {
        #[command(flatten)]
        which: Which,
        /// An agent's name, or a terminal's title or id [default: the worktree's only agent]
        #[arg(long)]
        agent: Option<TerminalName>,
    },
    /// List the worktrees that would conflict with their base or with each other
    Conflicts {
        /// Only the conflicts of this worktree
        worktree: Option<String>,
        /// Only those of this repository
        #[arg(long, conflicts_with = "worktree")]
        repo: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// An id, a name, a branch or a path [default: the current directory]
    worktree: Option<String>,
}

#[derive(clap::Args)]
pub struct Create {
    /// An id, a name or a path [default: the current directory]
    #[arg(long)]
    repo: Option<String>,
    /// Of the worktree and of its branch
    #[arg(long, allow_hyphen_values = true)]
    name: String,
    /// Where the branch starts [default: a remote's branch of this name, else the main checkout's HEAD]
    #[arg(long, value_name = "REF", allow_hyphen_values = true)]
    base: Option<String>,
    /// Check out the branch that already has this name, here or on a remote
    #[arg(long, conflicts_with = "base")]
    existing: bool,
    /// Fetch from the repository's remotes first
    #[arg(long)]
    fetch: bool,
    /// Its folder [default: REPO.worktrees/NAME, beside the repository]
    #[arg(long, value_name = "DIR", allow_hyphen_values = true)]
    path: Option<String>,
    /// Copy nothing and run no setup hook
    #[arg(long)]
    no_hooks: bool,
    /// Return once the setup hook has started
    #[arg(long)]
    no_wait: bool,
    /// Makes the command safe to repeat: the same key gives the same worktree
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
}

impl Command {
    /// Runs one `berth worktree` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Create(create) => create.run(context).await,
            Self::List { repo } => {
                let repo = repo.map(|repo| selector(context, Some(repo))).transpose()?;
                context.call(WorktreeList { repo }, describe::list).await
            }
            Self::Show(which) => {
                let id = selector(context, which.worktree)?;
                context.call(WorktreeShow { id }, |found| describe::one(context, found)).await
            }
            Self::Run(run) => run.run(context).await,
            Self::Rm(remove) => remove.run(context).await,
            Self::Status(which) => {
                let worktree = selector(context, which.worktree)?;
                context.call(GitStatus { worktree }, describe::changes).await
            }
            Self::Diff(diff) => diff.run(context).await,
            Self::Operate(command) => command.run(context).await,
            Self::Resolve { which, agent } => {
                let agent = TerminalName::find_agent_if_given(agent, context)
                    .await?
                    .map(|id| id.to_string());
                let worktree = selector(context, which.worktree)?;
                let params = WorktreeResolve { worktree, agent, key: Some(ids::random_key()) };
                context.call(params, super::review::queued).await
            }
            Self::Conflicts { worktree, repo } => {
                let given =
                    |text: Option<String>| text.map(|it| selector(context, Some(it))).transpose();
                let params = WorktreeConflicts { repo: given(repo)?, worktree: given(worktree)? };
                context.call(params, describe::conflicts).await
            }
        }
    }
}

impl Create {
    /// Prints the folder alone, so that `cd "$(berth worktree create --name x)"` works.
    async fn run(self, context: &Context) -> Result<()> {
        // With a key, the call can be repeated when its reply is lost.
        let key = self.key.unwrap_or_else(ids::random_key);
        let params = WorktreeCreate {
            trust_once: None,
            repo: selector(context, self.repo)?,
            name: self.name,
            base: self.base,
            existing: Some(self.existing),
            // Left out unless asked for, since the server of another host may be older.
            fetch: self.fetch.then_some(true),
            path: self.path.map(|path| absolute(context, "--path", path)).transpose()?,
            no_hooks: Some(self.no_hooks),
            no_wait: Some(self.no_wait),
            key: Some(key),
        };
        context.call(params, made).await.inspect_err(|error| describe::hook_output(context, error))
    }
}

/// The folder of a new worktree. Its warnings go to standard error.
pub(super) fn made(worktree: &Worktree) -> String {
    worktree.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    escape(&worktree.path)
}
