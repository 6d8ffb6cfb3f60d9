//! Methods that run the user's own git operations in a worktree, one at a time.

use super::{params, results};
use crate::ids::TerminalId;
use crate::worktree::Worktree;

params! {
    /// Stages files, or takes them out of the index again.
    #[derive(Default)]
    pub struct GitStage {
        /// A selector.
        pub worktree: String,
        /// Files or folders.
        pub paths: Vec<String>,
        pub unstage: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Puts files back as HEAD has them, and deletes untracked ones. It saves them first.
    #[derive(Default)]
    pub struct GitDiscard {
        /// A selector.
        pub worktree: String,
        /// Files or folders. Ignored files are left alone.
        pub paths: Vec<String>,
        /// Put them back as the index has them, so that what is staged stays.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub unstaged: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Fetches from all remotes.
    #[derive(Default)]
    pub struct GitFetch {
        /// A selector.
        pub worktree: String,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Commits what is staged or, if nothing is, every change and untracked file.
    #[derive(Default)]
    pub struct WorktreeCommit {
        /// A selector.
        pub worktree: String,
        pub message: String,
        /// Commit every change, whatever is staged.
        pub all: Option<bool>,
        /// Without `all`: fail if nothing is staged, and do not commit everything.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub staged: Option<bool>,
        /// Names this call for its progress, and a repeat with the same key makes no second commit.
        pub key: Option<String>,
    }

    /// Fetches, and rebases the branch on its base. A conflict fails the call and stays open.
    #[derive(Default)]
    pub struct WorktreeSync {
        /// A selector.
        pub worktree: String,
        /// Merge the base in. That is also done if the branch has merged it before.
        pub merge: Option<bool>,
        /// A branch in place of the base, such as `@{upstream}`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub onto: Option<String>,
        /// Go on with an open rebase or merge, whose conflicts are resolved in the files.
        #[serde(rename = "continue")]
        pub proceed: Option<bool>,
        /// Give up an open rebase or merge. What was edited meanwhile is saved.
        pub abort: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Pushes the branch to the remote's branch of the same name, and makes that its upstream.
    #[derive(Default)]
    pub struct WorktreePush {
        /// A selector.
        pub worktree: String,
        /// Replace the remote's commits, under a lease: only those that this branch has once had.
        pub force: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Pushes the branch, and opens a pull request with `gh` or `glab` unless one is open.
    #[derive(Default)]
    pub struct WorktreePr {
        /// A selector.
        pub worktree: String,
        /// If absent, the title and the body come from the commits.
        pub title: Option<String>,
        pub body: Option<String>,
        pub draft: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Syncs, runs the repository's check hook, and fast-forwards the base to the branch. It does
    /// not push.
    #[derive(Default)]
    pub struct WorktreeLand {
        /// A selector.
        pub worktree: String,
        /// Land one commit.
        pub squash: Option<bool>,
        /// Of the squashed commit, and of a commit of what is uncommitted. Without it, uncommitted
        /// work is refused.
        pub message: Option<String>,
        /// A local branch, in place of the base.
        pub into: Option<String>,
        /// Do not run the check hook.
        pub no_hooks: Option<bool>,
        /// Names this call for `worktree.progress` and `worktree.cancel`.
        pub key: Option<String>,
    }

    /// Asks the worktree's agent to resolve the conflicts of an open rebase or merge.
    #[derive(Default)]
    pub struct WorktreeResolve {
        /// A selector.
        pub worktree: String,
        /// An agent's name, or the id of any terminal. If absent, the worktree's only agent.
        pub agent: Option<String>,
        /// A repeat with the same key returns the first message, and queues nothing.
        pub key: Option<String>,
    }

    /// How far a worktree's latest operation has come, and what it has printed.
    #[derive(Default)]
    pub struct WorktreeProgress {
        /// A selector.
        pub worktree: String,
        /// The operation that was given this key, in place of the latest to have begun.
        pub key: Option<String>,
    }

    /// Stops the operation that runs in a worktree, and takes back its unfinished step.
    #[derive(Default)]
    pub struct WorktreeCancel {
        /// A selector.
        pub worktree: String,
        /// The operation that was given this key, in place of the latest to have begun.
        pub key: Option<String>,
    }
}

results! {
    /// A worktree as an operation has left it.
    pub struct Operated {
        #[serde(flatten)]
        pub worktree: Worktree,
        pub done: Performed,
    }

    /// What an operation did.
    #[derive(Default)]
    pub struct Performed {
        /// In a sentence or two.
        pub summary: String,
        /// False if there was nothing left to do.
        pub changed: bool,
        /// The ref that holds what was there before, for 30 days.
        pub backup: Option<String>,
        /// A shell command that takes the operation back.
        pub undo: Option<String>,
        pub warnings: Vec<String>,
    }

    #[derive(Default)]
    pub struct OperationProgress {
        pub running: bool,
        /// Such as `rebasing on main`.
        pub step: String,
        /// The last 200 lines of git and its hooks.
        pub output: Vec<String>,
        /// How many lines came before `output`.
        pub skipped: u64,
        /// That of the check hook, while it runs.
        pub terminal: Option<TerminalId>,
    }
}
