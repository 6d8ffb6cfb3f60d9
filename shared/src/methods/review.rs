//! Methods for reviewing a worktree: what has changed, comments on it, and conflicts to come.

use super::{FileChange, params, results};
use crate::ids::{CommentId, WorktreeId};
use crate::review::Comment;
use crate::time::Timestamp;

params! {
    /// Lists the files of a worktree's diff with their counts of lines, and the branch's commits.
    #[derive(Default)]
    pub struct GitChanges {
        /// A selector.
        #[serde(alias = "id")]
        pub worktree: String,
        /// Only this file or folder.
        pub path: Option<String>,
        /// Only what is staged.
        pub staged: Option<bool>,
        /// Start from where HEAD forked from this ref, so that commits show too.
        pub base: Option<String>,
        /// As `base`, with the worktree's own base.
        pub branch: Option<bool>,
        /// With `base` or `branch`: only what is committed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub committed: Option<bool>,
        /// Only what this commit changed.
        pub commit: Option<String>,
        /// The most files to list; 5,000 if absent.
        pub limit: Option<u32>,
    }

    /// Lists the files in which worktrees would conflict with their base or with each other,
    /// uncommitted work included. It changes nothing.
    #[derive(Default)]
    pub struct WorktreeConflicts {
        /// A selector: only this repository.
        pub repo: Option<String>,
        /// A selector: only the conflicts of this worktree.
        pub worktree: Option<String>,
    }

    /// Comments on lines of a file. The comment follows them as the file is edited.
    #[derive(Default)]
    pub struct ReviewAdd {
        /// A selector.
        pub worktree: String,
        pub path: String,
        /// From 1.
        pub line: u32,
        /// The last line of a range.
        pub end_line: Option<u32>,
        pub text: String,
        /// The first line's text as it was read. If the file has been edited since, the comment goes
        /// to the nearest line with this text, and fails if there is none.
        pub code: Option<String>,
        /// For lines that were removed: the commit whose version of the file has them.
        pub commit: Option<String>,
        /// A repeat with the same key returns the first comment.
        pub key: Option<String>,
    }

    /// Lists a worktree's comments, each at the lines where its code is now.
    #[derive(Default)]
    pub struct ReviewList {
        /// A selector.
        pub worktree: String,
    }

    /// Deletes comments that are dealt with.
    #[derive(Default)]
    pub struct ReviewRm {
        /// A selector.
        pub worktree: String,
        pub ids: Vec<CommentId>,
    }

    /// Queues the comments that have not been sent as one message to the worktree's agent.
    #[derive(Default)]
    pub struct ReviewSend {
        /// A selector.
        pub worktree: String,
        /// An agent's name, or the id of any terminal. If absent, the worktree's only agent.
        pub agent: Option<String>,
        /// Also those that have been sent before.
        pub all: Option<bool>,
        /// A repeat with the same key returns the first message, and queues nothing.
        pub key: Option<String>,
    }
}

results! {
    #[derive(Default)]
    pub struct ChangeList {
        /// The commit that the diff starts from; the empty tree if there is none.
        pub from: String,
        /// By path.
        pub files: Vec<DiffFile>,
        /// These three count every file, which is more than `files` holds if `truncated`.
        pub total: u32,
        pub added: u64,
        pub removed: u64,
        pub truncated: bool,
        /// The latest 200 since `from`, newest first.
        pub commits: Vec<CommitSummary>,
    }

    pub struct DiffFile {
        pub path: String,
        /// The path before a rename.
        pub from: Option<String>,
        pub change: FileChange,
        /// Lines. Both are null for a binary file, and for an untracked one over 64 MiB.
        pub added: Option<u64>,
        pub removed: Option<u64>,
        /// Changes when either side of the file's diff does, and not when it is staged or committed.
        pub version: String,
    }

    pub struct CommitSummary {
        pub id: String,
        pub subject: String,
        pub author: String,
        pub at: Timestamp,
    }

    #[derive(Default)]
    pub struct Conflicts {
        pub conflicts: Vec<Conflict>,
        pub truncated: bool,
        /// The worktrees that could not be read, and why.
        pub warnings: Vec<String>,
    }

    /// Exactly one of `base` and `other` is set.
    pub struct Conflict {
        pub worktree: WorktreeId,
        pub name: String,
        /// The branch with which it would conflict.
        pub base: Option<String>,
        /// The worktree with which it would conflict, once either has landed.
        pub other: Option<WorktreeId>,
        pub other_name: Option<String>,
        /// The first 100.
        pub files: Vec<String>,
    }

    pub struct Comments {
        /// By path and line.
        pub comments: Vec<Comment>,
    }
}
