//! The disk jobs that touch a repository, and the messages of its watcher.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use super::location::{Location, RepoKind};
use super::rescue::Origin;
use crate::error::{Error, Result};
use crate::ids::WorktreeId;
use crate::methods::GitShow;
use crate::worktree::{Hooks, KeptFolder, Loss, Occupant, Rescue};

/// How often a watcher takes its fingerprints and reports, even with nothing to say.
pub const PROBE_INTERVAL: Duration = Duration::from_secs(3);

macro_rules! messages {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

pub(super) use messages;

messages! {
    /// One worktree of a repository.
    pub struct Site {
        pub repo: Location,
        pub path: PathBuf,
    }

    /// Resolves the links in a path, of which the end need not exist.
    pub struct Resolve {
        pub path: PathBuf,
    }

    /// Returns at once unless a disk of this worktree has stopped answering, or taking writes.
    pub struct Touch {
        pub site: Site,
        /// Further folders, which only have to answer.
        pub others: Vec<PathBuf>,
    }

    /// Finds the repository that holds a path.
    pub struct Locate {
        pub path: PathBuf,
    }

    /// Lists a repository's worktrees and reads its hooks.
    pub struct Survey {
        pub repo: Location,
        /// Folders to look for even if git no longer lists them, each with its base.
        pub known: BTreeMap<PathBuf, Option<String>>,
    }

    /// What a [`Survey`] has found.
    pub struct Surveyed {
        /// Set if the repository, or its main checkout, is not where the survey looked for it.
        pub location: Option<Location>,
        pub worktrees: Vec<Found>,
        pub hooks: Result<Option<Hooks>>,
        /// Why something was left out.
        pub problem: Option<String>,
    }

    /// One worktree that a survey has found or looked for.
    #[derive(Default)]
    pub struct Found {
        pub path: PathBuf,
        /// The name of its directory in git's `worktrees`, which a move keeps.
        pub admin: Option<String>,
        /// When git made that directory, which tells it from a later one of the same name.
        pub registered_at: Option<SystemTime>,
        pub branch: Option<String>,
        pub head: Option<String>,
        pub locked: Option<String>,
        /// The commits that it may be compared to. When they move, its scan is out of date.
        pub landmarks: Vec<String>,
        /// Git lists it.
        pub registered: bool,
        /// Its folder exists.
        pub present: bool,
    }

    /// Reads a worktree's changed files, and how far it is ahead and behind.
    pub struct Status {
        pub site: Site,
        /// The refs that may be its base, best first.
        pub bases: Vec<String>,
        /// A scan: it runs at low priority and counts the files without listing them.
        pub background: bool,
        /// What Berth has copied or checked out there, which git should ignore. The encoded path of
        /// a worktree ends with a slash.
        pub placed: Vec<String>,
    }

    /// Adds up the disk use of a folder, at low priority.
    pub struct Measure {
        pub path: PathBuf,
    }

    /// Makes the diff of a worktree, or of one path in it.
    pub struct Patch {
        pub site: Site,
        pub path: Option<String>,
        pub staged: bool,
        /// It ends at HEAD.
        pub committed: bool,
        pub since: Since,
    }

    /// Where a diff starts.
    pub enum Since {
        Head,
        /// Where HEAD forked from this ref.
        Fork(String),
        /// Where HEAD forked from its base, which is the first of these refs that fits.
        Base(Vec<String>),
        /// At the first parent of this commit. The diff ends at the commit.
        Commit(String),
    }

    /// Lists the folder `path` of the worktree at `root`.
    pub struct ListFolder {
        pub root: PathBuf,
        pub path: String,
    }

    /// Reads a part of the file `path` of the worktree at `root`.
    pub struct ReadFile {
        pub root: PathBuf,
        pub path: String,
        pub offset: u64,
    }

    /// Names the remotes to fetch from before a create, with the one that it depends on first.
    pub struct ListRemotes {
        pub repo: Location,
        pub branch: String,
        pub base: Option<String>,
    }

    /// Fetches a remote's usual branches, and the two that a create names.
    pub struct FetchRemote {
        pub repo: Location,
        pub remote: String,
        pub branch: String,
        pub base: Option<String>,
    }

    /// Checks a create, and changes nothing.
    pub struct Prepare {
        /// Links in its path are not resolved yet.
        pub site: Site,
        pub branch: String,
        pub base: Option<String>,
        pub existing: bool,
    }

    /// How a create that has passed [`Prepare`] is to be done.
    pub struct Prepared {
        pub path: PathBuf,
        /// Where to make the branch; `None` if it exists.
        pub commit: Option<String>,
        /// The full name of the ref that the branch starts from, if it starts from one.
        pub base: Option<String>,
        /// The remote whose branch of the same name is to be its upstream.
        pub track: Option<String>,
        pub warnings: Vec<String>,
        pub hooks: Result<Option<Hooks>>,
    }

    /// Makes a worktree. It answers twice: with `None` once git has registered the worktree, and
    /// with [`Created`] once it is checked out.
    pub struct Create {
        pub site: Site,
        /// Marks the branch and the registration as this create's until it is complete.
        pub id: WorktreeId,
        pub branch: String,
        /// Where to make the branch; `None` if it exists.
        pub commit: Option<String>,
        /// As in [`Prepared`].
        pub track: Option<String>,
        pub copy: Vec<String>,
        pub link: Vec<String>,
    }

    /// What a create has done besides the checkout.
    #[derive(Default)]
    pub struct Created {
        pub copies: Copies,
        pub warnings: Vec<String>,
    }

    /// Takes back what an unfinished create made. The output is false if it had finished.
    pub struct Undo {
        pub site: Site,
        pub id: WorktreeId,
        pub branch: String,
        /// Locks and folders from before the first of these, or after the second, are not its own.
        pub began: SystemTime,
        pub ended_by: SystemTime,
    }

    /// Finds what removing a worktree would lose.
    pub struct Inspect {
        pub site: Site,
        pub copies: Copies,
        /// Set once the deletion has begun: only what was written since then counts.
        pub cleared: Option<Cleared>,
        /// Save what is found, under this name.
        pub save_as: Option<String>,
        /// The removal is not forced: if there is a loss, it stops, and nothing is saved.
        pub refuse_losses: bool,
        /// The patterns of `disposable` in a trusted `berth.toml`.
        pub disposable: Vec<String>,
        pub origin: Origin,
        /// The workers of its terminals, whose processes are no strangers.
        pub workers: Vec<u32>,
    }

    /// What an [`Inspect`] has found, and what it has saved.
    pub struct Inspected {
        pub losses: Vec<Loss>,
        pub loss_count: u64,
        /// With `save_as`, also those that an earlier check of this worktree has moved.
        pub kept_folders: Vec<KeptFolder>,
        pub cleared: Cleared,
        pub rescue: Option<Rescue>,
        /// What an earlier check has saved. A crash may have kept that off the record.
        pub earlier_rescue: Option<Rescue>,
        /// Mount points inside the folder, which a deletion never enters.
        pub mounts: Vec<String>,
        pub occupants: Vec<Occupant>,
    }

    /// What a check for loss allows a deletion to take.
    pub struct Cleared {
        /// When the check began. A file that was written later has not been checked.
        pub at: SystemTime,
        /// What a tool can rebuild. It may go whenever it was written.
        #[serde(default, rename = "rebuildable")]
        pub disposable: Vec<String>,
        /// Ignored folders whose files are saved. Later ones are saved too, and stop nothing.
        #[serde(default)]
        pub kept: Vec<String>,
        /// Ignored folders that are not saved yet. The deletion goes around them, and another
        /// check follows. Earlier releases listed every ignored folder, unsaved, under this key.
        #[serde(rename = "disposable")]
        pub unsaved: Vec<String>,
        /// The inodes of the folders that the check saw, if they are few enough to note.
        #[serde(default)]
        pub folders: Option<Vec<u64>>,
    }

    /// Lists the local and remote branches whose names contain `query`.
    pub struct ListRefs {
        pub repo: Location,
        pub query: String,
    }

    /// Counts a worktree's uncommitted files, and what its submodules have not committed or pushed.
    pub struct CountUnsaved {
        pub site: Site,
    }

    /// Names the branches, the stash and the detached checkouts whose commits no remote has.
    pub struct ListUnpushed {
        pub repo: Location,
    }

    /// Lists every file of a worktree that git tracks or would add.
    pub struct ListPaths {
        pub site: Site,
    }

    /// Reads a file from the index, or else from `commit` or HEAD.
    pub struct ReadBlob {
        pub site: Site,
        pub path: String,
        pub staged: bool,
        pub commit: Option<String>,
    }

    /// Lists the commits from `from`, or from HEAD.
    pub struct ReadLog {
        pub site: Site,
        pub from: Option<String>,
        pub limit: usize,
    }

    /// Fetches the objects that a read needs, in a partial clone.
    pub enum FetchFor {
        Status(Site),
        Patch(Patch),
        Paths(ListPaths),
        Blob(ReadBlob),
    }

    /// Deletes for a moment, and says how far it came.
    pub struct Delete {
        pub site: Site,
        pub cleared: Cleared,
        /// The name under which to save what arrives meanwhile.
        pub save_as: String,
        pub origin: Origin,
    }

    /// How far one [`Delete`] came.
    pub struct Deleted {
        pub files: u64,
        pub done: bool,
        /// Holds what arrived during the deletion.
        pub rescue: Option<Rescue>,
    }

    /// Drops git's registration of a deleted worktree.
    pub struct Forget {
        pub site: Site,
    }

    /// Deletes a branch if it is merged. The output says why it was kept, if it was.
    pub struct DropBranch {
        pub repo: Location,
        pub branch: String,
        pub base: Option<String>,
        pub dry_run: bool,
    }

    /// Turns the worker into a repository's watcher, which sends [`Hints`] until it is hung up on.
    pub struct Watch {
        pub repo: Location,
        /// The most inotify watches to take.
        pub watches: usize,
    }

    /// A watcher's report of what may have changed since its last one.
    #[derive(Default)]
    pub struct Hints {
        /// The list of worktrees, a ref or the hooks may have changed.
        pub survey: bool,
        /// Worktrees that may have changed.
        pub changed: Vec<PathBuf>,
        /// Worktrees in which an edit may pass unseen, for want of watches.
        pub unwatched: Vec<PathBuf>,
    }
}

impl Cleared {
    /// Allows what was there at this moment, and nothing else.
    pub fn at(at: SystemTime) -> Self {
        Self { at, disposable: Vec::new(), kept: Vec::new(), unsaved: Vec::new(), folders: None }
    }
}

impl ReadBlob {
    /// The job that answers `asked`.
    pub fn of(site: Site, asked: &GitShow) -> Self {
        Self {
            site,
            path: asked.path.clone(),
            staged: asked.staged == Some(true),
            commit: asked.commit.clone(),
        }
    }
}

impl FetchFor {
    /// The detail of an error which says that git was kept from fetching an object.
    pub const NEEDED: &str = "needsFetch";

    /// Whether a read that failed with `error` may succeed after this job.
    pub fn helps_with(error: &Error) -> bool {
        error.details.contains_key(Self::NEEDED)
    }

    /// The worktree that is read.
    pub fn site(&self) -> &Site {
        match self {
            Self::Status(site)
            | Self::Patch(Patch { site, .. })
            | Self::Paths(ListPaths { site })
            | Self::Blob(ReadBlob { site, .. }) => site,
        }
    }
}

/// The SHA-256 of each file that was copied into a worktree, by its encoded path.
pub type Copies = BTreeMap<String, String>;
