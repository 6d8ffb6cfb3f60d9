//! Repositories and worktrees as clients see them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::Error;
use crate::ids::{RepoId, TerminalId, WorktreeId};
use crate::methods::results;
use crate::review::PullRequest;
use crate::time::{Span, Timestamp};

/// Texts that clients keep with a repository or a worktree, by name.
pub type Notes = BTreeMap<String, String>;

results! {
    pub struct Repo {
        pub id: RepoId,
        /// The name of its folder.
        pub name: String,
        /// The main checkout, or the folder of a bare repository, with every link resolved.
        pub path: String,
        pub state: RepoState,
        /// What is wrong, in words.
        pub problem: Option<String>,
        pub hooks: Trust,
        /// The names of its `[run]` scripts. Left out if there is none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[ts(as = "Option<Vec<String>>", optional)]
        pub scripts: Vec<String>,
        pub added_at: Timestamp,
        #[serde(default, skip_serializing_if = "Notes::is_empty")]
        #[ts(as = "Option<Notes>", optional)]
        pub notes: Notes,
    }

    /// What a repository's `berth.toml` or `orca.yaml` asks for.
    pub struct Hooks {
        /// The name of the file.
        pub source: String,
        pub setup: Option<String>,
        pub archive: Option<String>,
        /// Has to pass before a landing.
        // Left out when absent, so that the hash of a file without this key is the one on record.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[ts(optional)]
        pub check: Option<String>,
        /// Patterns of files to copy from the main checkout into a new worktree.
        pub copy: Vec<String>,
        /// Folders of the main checkout to link into a new worktree.
        pub link: Vec<String>,
        /// Patterns of ignored files and folders that a removal may delete without saving them.
        // Left out when empty, as above.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[ts(as = "Option<Vec<String>>", optional)]
        pub disposable: Vec<String>,
        /// The scripts that `worktree.run` starts, by name. Left out when empty, as above.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        #[ts(as = "Option<BTreeMap<String, String>>", optional)]
        pub run: BTreeMap<String, String>,
        pub timeout: Option<Span>,
        /// SHA-256 of all the above, which `repo.trust` pins.
        pub hash: String,
    }

    pub struct Worktree {
        pub id: WorktreeId,
        pub repo: RepoId,
        pub name: String,
        pub path: String,
        /// Null when HEAD is detached.
        pub branch: Option<String>,
        /// Null before the first commit.
        pub head: Option<String>,
        /// The repository's main checkout, which is never removed.
        pub main: bool,
        pub state: WorktreeState,
        /// The reason of `git worktree lock`, which may be empty; null if it is not locked.
        pub locked: Option<String>,
        /// Null if the host had no free range.
        pub ports: Option<Ports>,
        pub created_at: Timestamp,
        /// The last good scan; null before the first.
        pub scan: Option<Scan>,
        /// True while `scan` cannot be brought up to date.
        pub stale: bool,
        /// As of the last scans. `worktree.conflicts` has the details.
        #[serde(default)]
        pub would_conflict: ConflictWarning,
        /// The one that `worktree.pr` has opened or found.
        pub pull_request: Option<PullRequest>,
        pub setup: Option<HookRun>,
        pub archive: Option<HookRun>,
        /// Set while the state is `removing` or `removal_failed`.
        pub removal: Option<Progress>,
        /// Why the last removal or scan failed.
        pub problem: Option<String>,
        /// What its maker should know of how it was made, such as that the base was behind.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[ts(as = "Option<Vec<String>>", optional)]
        pub warnings: Vec<String>,
        #[serde(default, skip_serializing_if = "Notes::is_empty")]
        #[ts(as = "Option<Notes>", optional)]
        pub notes: Notes,
    }

    /// TCP ports that are this worktree's for as long as it exists.
    #[derive(Copy)]
    pub struct Ports {
        pub first: u16,
        pub last: u16,
    }

    #[ts(rename = "WorktreeScan")]
    pub struct Scan {
        /// What `ahead` and `behind` count against: the base, else the branch of the main checkout,
        /// else the upstream. All three are null if there is none.
        pub compared_to: Option<String>,
        pub ahead: Option<u32>,
        pub behind: Option<u32>,
        /// Null if the branch has none.
        pub upstream: Option<Distance>,
        pub unfinished: Option<Unfinished>,
        /// Changed and untracked files.
        pub changed_files: u32,
        /// Measured less often than the rest; null until it has been.
        pub disk_bytes: Option<u64>,
        pub scanned_at: Timestamp,
    }

    /// How many commits HEAD is ahead of and behind a branch.
    pub struct Distance {
        pub name: String,
        pub ahead: u32,
        pub behind: u32,
    }

    /// A git command that has stopped half-way, and waits to be continued or aborted.
    pub struct Unfinished {
        /// Null for conflicts that no such command has left, as after `git stash pop`.
        pub command: Option<GitCommand>,
        /// The first 100 files that are in conflict.
        pub conflicts: Vec<String>,
    }

    /// Whether a worktree's work, committed or not, would conflict.
    #[derive(Copy, Default)]
    pub struct ConflictWarning {
        pub with_base: bool,
        pub with_others: bool,
    }

    /// One run of a hook. Its output is that of its terminal.
    pub struct HookRun {
        pub state: HookState,
        /// Null until it has started.
        pub terminal: Option<TerminalId>,
        /// When it is stopped if it still runs.
        pub deadline: Timestamp,
    }

    #[ts(rename = "RemovalProgress")]
    pub struct Progress {
        pub step: Step,
        pub deleted_files: u64,
    }

    /// Something that exists only in a worktree.
    pub struct Loss {
        pub kind: LossKind,
        /// From the top of the worktree; `.` is the worktree itself.
        pub path: String,
        pub detail: Option<String>,
    }

    /// Where a forced removal saved the work.
    pub struct Rescue {
        /// For `rescue.restore` and `rescue.drop`. The saves of a retried removal share one.
        #[serde(default)]
        pub id: String,
        /// Readable by its owner alone.
        pub folder: String,
        /// In the repository: a commit shaped like a stash, which also holds the lost commits.
        #[serde(rename = "ref")]
        pub reference: Option<String>,
        /// A tar file of the listed files, and of each nested repository that held work.
        pub archive: String,
        /// The commits of submodules and nested repositories.
        pub bundles: Vec<String>,
        /// A shell command that puts everything back. It takes another folder as an argument.
        pub restore: String,
    }

    /// What a removal moves into a rescue without refusing: an ignored folder that no tool is known to
    /// rebuild, a clone without unsaved work, or a single file whose bytes may be nowhere else.
    pub struct KeptFolder {
        /// From the top of the worktree.
        pub path: String,
        /// The size of its files.
        pub bytes: u64,
    }

    /// A process that is not Berth's to stop, with its directory or an open file in a worktree.
    pub struct Occupant {
        pub pid: u32,
        pub name: String,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RepoState {
    Ready,
    /// Its disk does not answer, so calls that need it fail at once. Clears by itself.
    Stalled,
    /// It is gone, or git cannot read it.
    Unreadable,
}

/// The git commands that can stop at a conflict. Each is spelt as git spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum GitCommand {
    Rebase,
    Am,
    Merge,
    CherryPick,
    Revert,
}

impl std::fmt::Display for GitCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Whether a repository's hooks may run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "HookTrust")]
pub enum Trust {
    /// It has no hooks.
    #[default]
    None,
    Untrusted,
    Trusted,
    /// The file that holds them cannot be read.
    Invalid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeState {
    Creating,
    Ready,
    /// Its folder is gone. It can still be removed.
    Missing,
    Removing,
    /// Removing it again goes on from where this stopped.
    RemovalFailed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum HookState {
    Running,
    Succeeded,
    Failed,
    TimedOut,
}

/// The steps of a removal, in order. Nothing is deleted before `deleting`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "RemovalStep")]
pub enum Step {
    /// The archive hook runs.
    Hook,
    /// Terminals are interrupted, stopped and awaited.
    Stopping,
    /// The second check for loss, which in a forced removal also saves what it finds.
    Checking,
    Deleting,
    /// Git's registration goes, and the branch if that was asked for.
    Forgetting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    /// Commits that no surviving ref or remote holds.
    Commits,
    /// A tracked file that differs from HEAD, staged or not.
    Changed,
    /// An ignored file that is no unchanged copy.
    Ignored,
    Untracked,
    /// A file that git cannot vouch for, or that was written after the deletion began.
    Unverified,
}

impl Hooks {
    /// The error for hooks that have not been allowed, with the hooks and the commands to allow
    /// them.
    pub fn untrusted(&self, repo: &RepoId) -> Error {
        let message = format!("the hooks in {} are new or have changed", self.source);
        Error::new(crate::Code::HooksUntrusted, message)
            .hint(format!(
                "read them with `berth repo hooks {repo}` and allow them with `berth repo trust \
                 {repo}`, or pass --no-hooks"
            ))
            .with("repo", repo)
            .with("hooks", self)
    }
}
