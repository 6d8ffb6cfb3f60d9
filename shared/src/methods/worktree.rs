//! Methods about repositories and worktrees.
//!
//! A selector names one of them by id, name, branch or absolute path. A prefix (`id:`, `name:`,
//! `branch:`, `path:`) says which is meant, and `within:PATH` is the one that holds PATH.

use super::{params, results};
use crate::ids::{RepoId, TerminalId, WorktreeId};
use crate::worktree::{Hooks, KeptFolder, Loss, Occupant, Repo, Rescue, Worktree};

params! {
    /// Makes a git repository known to the server. Adding it again returns it.
    pub struct RepoAdd {
        /// A path anywhere in the repository or in one of its worktrees, absolute or starting with
        /// `~`. Or a URL, which is cloned into ~/src/NAME.
        pub path: String,
    }

    /// Lists the repositories that have been added.
    pub struct RepoList {}

    /// Forgets a repository and its worktrees. No file is deleted.
    pub struct RepoRm {
        /// A selector.
        pub id: String,
    }

    /// Reads a repository's hooks as they are now.
    pub struct RepoHooks {
        /// A selector.
        pub id: String,
    }

    /// Lets a repository's hooks run for as long as they stay as they are now.
    #[derive(Default)]
    pub struct RepoTrust {
        /// A selector.
        pub id: String,
        /// The hash of the hooks that the user has read. Any others are refused.
        pub hash: Option<String>,
        /// Take the trust back.
        pub revoke: Option<bool>,
    }

    /// Makes a worktree on a branch of its own, and runs its setup hook.
    #[derive(Default)]
    pub struct WorktreeCreate {
        /// A selector.
        pub repo: String,
        /// Of the worktree and of its branch.
        pub name: String,
        /// Where the branch starts. If absent: a remote's branch of this name, which it then
        /// tracks, or else the HEAD of the main checkout.
        pub base: Option<String>,
        /// Check out the branch that already has this name, here or on a remote.
        pub existing: Option<bool>,
        /// Fetch from the repository's remotes first.
        pub fetch: Option<bool>,
        /// An absolute path for the folder, in place of the usual one.
        pub path: Option<String>,
        /// Copy nothing and run no setup hook.
        pub no_hooks: Option<bool>,
        /// Run the hooks as they stand, trusted or not. No trust is kept.
        pub trust_once: Option<bool>,
        /// Answer once the setup hook has started, not once it has ended.
        pub no_wait: Option<bool>,
        /// A create that repeats a key returns the worktree of the first.
        pub key: Option<String>,
    }

    /// Lists worktrees, from memory.
    #[derive(Default)]
    pub struct WorktreeList {
        /// A selector: only the worktrees of this repository.
        pub repo: Option<String>,
    }

    /// Gives a worktree's path, branch, ports and state.
    #[derive(Default)]
    pub struct WorktreeShow {
        /// A selector.
        pub id: String,
    }

    /// Starts a script of the `[run]` table of berth.toml, such as a dev server, with one of the
    /// worktree's ports as `PORT`. If it is running already, answers with its terminal.
    #[derive(Default)]
    pub struct WorktreeRun {
        /// A selector.
        pub worktree: String,
        /// If absent, the only script, else the one named `default` or `dev`.
        pub name: Option<String>,
        /// Run it as it is now though it is not trusted, and record no trust.
        pub trust_once: Option<bool>,
        pub cols: Option<u32>,
        pub rows: Option<u32>,
    }

    /// Closes a worktree's terminals and removes it, unless work would be lost. Answers when the
    /// removal has ended, which it does even if the caller hangs up.
    #[derive(Default)]
    pub struct WorktreeRm {
        /// A selector. A path must be the worktree's own folder.
        pub id: String,
        /// Save what would be lost and go on. Also overrides a lock.
        pub force: Option<bool>,
        /// Change nothing, and say what would happen.
        pub dry_run: Option<bool>,
        /// Delete the branch too, if it is merged.
        pub delete_branch: Option<bool>,
        pub no_hooks: Option<bool>,
        /// Run the hooks as they stand, trusted or not. No trust is kept.
        pub trust_once: Option<bool>,
        /// Go on if the archive hook fails.
        pub allow_failed_hook: Option<bool>,
    }
}

results! {
    pub struct Repos {
        pub repos: Vec<Repo>,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
    }

    pub struct RepoRemoved {
        /// Null if it was gone already.
        pub id: Option<RepoId>,
        pub removed: bool,
    }

    pub struct HookReview {
        pub repo: RepoId,
        /// Null if the repository has none.
        pub hooks: Option<Hooks>,
        pub trusted: bool,
    }

    pub struct Worktrees {
        pub worktrees: Vec<Worktree>,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
        /// How long ago the repository that was heard from least recently was last probed for
        /// changes. Null if one has not been yet.
        pub age_ms: Option<u64>,
    }

    /// What a removal did, or in a dry run would do.
    #[derive(Default)]
    pub struct Removal {
        /// True only once the folder is gone.
        pub removed: bool,
        pub id: Option<WorktreeId>,
        pub path: Option<String>,
        /// What exists only in the worktree, up to a limit.
        pub losses: Vec<Loss>,
        pub loss_count: u64,
        /// Ignored folders that go into a rescue, the largest first. They refuse nothing.
        pub kept_folders: Vec<KeptFolder>,
        /// Where the losses and the kept folders were saved, oldest first.
        pub rescues: Vec<Rescue>,
        /// The archive hook.
        pub hook: Option<String>,
        /// The terminals that are closed.
        pub terminals: Vec<TerminalId>,
        /// Other processes inside the folder. They are left running.
        pub processes: Vec<Occupant>,
        pub branch: Option<String>,
        pub branch_deleted: bool,
        /// In a dry run: the errors that the same call would meet.
        pub blockers: Vec<crate::Error>,
        pub warnings: Vec<String>,
    }
}
