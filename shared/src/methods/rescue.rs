//! Methods about rescues: what removals have saved of worktrees.

use super::{params, results};
use crate::ids::RepoId;
use crate::time::{Span, Timestamp};

params! {
    /// Lists the rescues of every repository, from the disk.
    #[derive(Default)]
    pub struct RescueList {
        /// A selector: only the rescues of this repository.
        pub repo: Option<String>,
    }

    /// Makes a removed worktree again. It overwrites nothing, and the rescue stays whole.
    #[derive(Default)]
    pub struct RescueRestore {
        /// The whole id of a rescue.
        pub id: String,
        /// A selector: look only in this repository.
        pub repo: Option<String>,
        /// An absolute path for the folder, in place of the one that it had. It must be empty, or not exist.
        pub path: Option<String>,
        /// A restore that repeats a key returns the worktree of the first.
        pub key: Option<String>,
    }

    /// Deletes rescues for good. It needs `ids` or `olderThan`, and with both takes those of the
    /// ids that are old enough.
    #[derive(Default)]
    pub struct RescueDrop {
        /// Whole ids. If one is unknown, nothing is dropped.
        pub ids: Option<Vec<String>>,
        /// Only those that were saved longer ago than this.
        pub older_than: Option<Span>,
        /// A selector: look only in this repository.
        pub repo: Option<String>,
    }
}

results! {
    /// All that was saved of one worktree, even if its removal took several attempts.
    pub struct RescueEntry {
        pub id: String,
        /// The rescue's own folder.
        pub path: String,
        pub bytes: u64,
        pub repo: RepoId,
        pub worktree_name: String,
        /// Where the worktree was, and where a restore puts it unless told otherwise.
        pub worktree_path: String,
        /// Null if HEAD was detached.
        pub branch: Option<String>,
        /// When the last of it was saved.
        pub created_at: Timestamp,
    }

    /// A repository whose rescues could not be read.
    pub struct RescueProblem {
        pub repo: RepoId,
        pub error: crate::Error,
    }

    /// The rescues of the repositories that answered.
    pub struct Rescues {
        /// The newest first.
        pub rescues: Vec<RescueEntry>,
        pub problems: Vec<RescueProblem>,
        /// There are older ones, which are left out.
        pub truncated: bool,
        /// True until the store has been read: more may come, so an empty list proves nothing.
        pub loading: bool,
    }

    /// What a drop did.
    pub struct Dropped {
        /// The ids of the rescues that are gone.
        pub dropped: Vec<String>,
        /// What was passed over, and why.
        pub warnings: Vec<String>,
    }
}
