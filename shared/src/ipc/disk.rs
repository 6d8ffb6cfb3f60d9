//! Jobs for disk workers: whatever may block on storage or on another process's memory.
//!
//! A worker reads one job, answers with a `Result` of the job's output, and exits.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clone::{CloneRepo, Cloning, DiscardDraft};
use super::editing::{EditFile, SearchFiles, StatFile};
use super::hosts::*;
use super::operation::{Operate, PollPullRequests, Polled, Update};
use super::repo::*;
use super::rescue::{DropRescue, ListRescues, RescueSummary, RestoreRescue, Restored};
use super::review::*;
use crate::cgroup::Cgroup;
use crate::footprint::Footprint;
use crate::ids::TerminalId;
use crate::methods::{
    ChangeList, Copied, CopyStep, Diff, FileContent, FileMatches, FileStatus, Listing, Log, Names,
    TerminalUpload, Uploaded,
};
use crate::paths::RuntimeDir;
use crate::process::Identity;
use crate::review::Comment;
use crate::stats::Sockets;

/// What a job does to a repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touches {
    /// It has git write nothing.
    Nothing,
    /// Git writes with the user's umask, and gets time to remove its locks before it is killed.
    Repository,
    /// As `Repository`, and it deletes a ref. That takes a lock which even SIGTERM can leave behind.
    Refs,
}

/// Whether a job is run again when its worker or its git was killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// A second run finishes what the first began, or finds it done.
    Safe,
    /// Its caller has to find out first how far it came.
    Never,
}

/// The request that a disk worker reads.
pub trait Job: Into<AnyJob> {
    const REPEAT: Repeat;
    type Output: Serialize + DeserializeOwned;
}

/// The classes of job that share the pool of disk workers. Each has its own slots, so that none waits
/// for another.
#[derive(Debug, Clone, Copy)]
pub enum Class {
    Sample,
    JobSearch,
    ListenerSearch,
    Removal,
    Upload,
}

/// A job that waits for a slot of the pool. The others take turns in their repository's lane, or are
/// limited by their caller.
pub trait Pooled: Job {
    const CLASS: Class;
}

macro_rules! jobs {
    ($($job:ident -> $output:ty: $touches:ident, $repeat:ident $(, $class:ident)?;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyJob {
            $($job($job),)*
        }

        impl AnyJob {
            /// As the table of jobs declares it.
            pub fn touches(&self) -> Touches {
                match self {
                    $(Self::$job(_) => Touches::$touches,)*
                }
            }
        }

        $(
            impl Job for $job {
                const REPEAT: Repeat = Repeat::$repeat;
                type Output = $output;
            }

            $(impl Pooled for $job {
                const CLASS: Class = Class::$class;
            })?

            impl From<$job> for AnyJob {
                fn from(job: $job) -> Self {
                    Self::$job(job)
                }
            }
        )*
    };
}

// Job -> Output: Touches, Repeat[, Class];
jobs! {
    Preflight -> Preflighted: Nothing, Safe;
    ReadLogin -> BTreeMap<String, String>: Nothing, Safe;
    RemoveTmpDir -> (): Nothing, Safe, Removal;
    SampleUsage -> Sampled: Nothing, Safe, Sample;
    FindJobs -> Vec<crate::methods::RunningJob>: Nothing, Safe, JobSearch;
    FindListeners -> Vec<Listener>: Nothing, Safe, ListenerSearch;
    SaveUpload -> Uploaded: Nothing, Never, Upload;
    CopyFiles -> Copied: Nothing, Safe;
    Sweep -> Vec<u32>: Nothing, Safe;
    Resolve -> PathBuf: Nothing, Safe;
    Touch -> (): Nothing, Safe;
    Locate -> Location: Nothing, Safe;
    CloneRepo -> Cloning: Repository, Never;
    DiscardDraft -> (): Nothing, Safe;
    FetchFor -> (): Repository, Safe;
    Survey -> Surveyed: Nothing, Safe;
    Status -> Scanned: Repository, Safe;
    Measure -> u64: Nothing, Safe;
    Patch -> Diff: Nothing, Safe;
    ListChanges -> ChangeList: Nothing, Safe;
    ReadFootprint -> Footprint: Nothing, Safe;
    AnchorComment -> AnchoredComment: Nothing, Safe;
    PlaceComments -> Vec<Comment>: Nothing, Safe;
    Operate -> Update: Refs, Safe;
    PollPullRequests -> Polled: Nothing, Safe;
    ListFolder -> Listing: Nothing, Safe;
    ReadFile -> FileContent: Nothing, Safe;
    StatFile -> FileStatus: Nothing, Safe;
    EditFile -> (): Repository, Never;
    SearchFiles -> FileMatches: Nothing, Safe;
    ReadLog -> Log: Nothing, Safe;
    ListRefs -> Names: Nothing, Safe;
    CountUnsaved -> usize: Nothing, Safe;
    ListUnpushed -> Vec<String>: Nothing, Safe;
    ListPaths -> Names: Nothing, Safe;
    ReadBlob -> FileContent: Nothing, Safe;
    ListRemotes -> Vec<String>: Nothing, Safe;
    FetchRemote -> (): Repository, Safe;
    Prepare -> Prepared: Nothing, Safe;
    Create -> Option<Created>: Repository, Never;
    Undo -> bool: Refs, Safe;
    Inspect -> Inspected: Repository, Safe;
    Delete -> Deleted: Repository, Safe;
    Forget -> (): Repository, Safe;
    DropBranch -> Option<String>: Refs, Safe;
    ListRescues -> Vec<RescueSummary>: Nothing, Safe;
    RestoreRescue -> Restored: Repository, Never;
    DropRescue -> (): Refs, Safe;
    Watch -> Hints: Nothing, Safe;
    ReadHosts -> BTreeMap<String, crate::hosts::Host>: Nothing, Safe;
    EditHosts -> bool: Nothing, Safe;
    DiscoverHosts -> Discovered: Nothing, Safe;
    LocateHost -> HostLocation: Nothing, Safe;
    Post -> Posted: Nothing, Never;
}

/// Does the disk work that a terminal can start without. Its worker then takes further such jobs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Preflight {
    /// The private TMPDIR to make.
    pub tmp_dir: Option<PathBuf>,
    /// The name to look for in the folders of `path`.
    pub program: String,
    pub path: Vec<PathBuf>,
    /// The files that a login shell reads, to tell whether they have changed.
    pub login_files: Vec<PathBuf>,
}

/// Runs a login shell, and returns the variables that it exports.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReadLogin {
    /// What the shell starts with, `SHELL` and `HOME` among them.
    pub environment: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preflighted {
    /// If not, a folder that a stalled disk makes later is removed at once.
    pub has_tmp_dir: bool,
    /// The folders of `path` that do not answer, of those before the one that has the program.
    pub skipped: Vec<PathBuf>,
    /// Where the program is.
    pub found: Option<PathBuf>,
    /// A digest of the sizes and times of `login_files`; `None` if their disk does not answer.
    pub login_stamp: Option<u64>,
    /// Every folder that the worker still waits for, from earlier jobs too.
    pub stalled: Vec<PathBuf>,
}

/// Removes a terminal's private TMPDIR. It follows no link and enters no other filesystem.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveTmpDir {
    pub path: PathBuf,
}

/// Measures the descendants of each of these workers.
#[derive(Debug, Serialize, Deserialize)]
pub struct SampleUsage {
    pub trees: Vec<ProcessTree>,
    /// The listening sockets of the last sample. Descriptors are searched only for new ones.
    pub listeners: Listeners,
    /// The gateway's own TCP port.
    pub port: u16,
    /// The limit on all trees together, if the kernel does not enforce it.
    pub fleet_max: Option<u64>,
}

/// By inode, with the terminal that holds each, if any does.
pub type Listeners = BTreeMap<u64, Option<TerminalId>>;

#[derive(Debug, Serialize, Deserialize)]
pub struct ProcessTree {
    pub id: TerminalId,
    /// The worker's pid and start time.
    pub worker: (u32, u64),
    pub cgroup: Option<Cgroup>,
    /// From the last sample.
    pub weighed: Option<Weighed>,
}

/// The memory of some processes, with each page shared out among all that map it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weight {
    /// The proportional set size, with what is swapped out.
    pub pss_bytes: u64,
    /// The same without mapped files, which the kernel can drop to make room.
    pub held_bytes: u64,
}

impl std::iter::Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), |sum, one| Self {
            pss_bytes: sum.pss_bytes + one.pss_bytes,
            held_bytes: sum.held_bytes + one.held_bytes,
        })
    }
}

/// What is cheap to learn of a tree, and changes when its weight does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// A hash of the identities of its processes.
    pub members: u64,
    pub processes: u32,
    pub faults: u64,
    pub resident_pages: u64,
    /// Those of all trees together, since another tree may come to share this one's pages.
    pub fleet_pages: u64,
}

/// A tree's weight, with its counters when that was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weighed {
    pub weight: Weight,
    pub counters: Counters,
    /// The samples that have used it since.
    pub age: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sampled {
    pub trees: BTreeMap<TerminalId, Measured>,
    pub listeners: Listeners,
    pub sockets: Option<Sockets>,
    /// The largest tree, if all together are over `fleet_max`.
    pub hog: Option<TerminalId>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// The start time of the worker, which tells one run of a terminal from the next.
    pub run: u64,
    /// Where a cgroup counts memory, `held_bytes` is its figure, which has files on tmpfs too.
    pub weight: Weight,
    /// For the next sample. `None` if there was no time to weigh it yet, and `weight` is a guess.
    pub weighed: Option<Weighed>,
    pub processes: u32,
    /// Since the worker started, with the processes that have ended.
    pub cpu_millis: u64,
    pub ports: Vec<u16>,
}

/// Lists what runs below a terminal's worker. It asks the kernel and not that worker, which may be
/// stopped or of an earlier release. Reading a command line can wait for the process's memory.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindJobs {
    pub worker: Identity,
}

/// Finds the sockets that listen on a TCP port, of the processes below these terminals' workers.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindListeners {
    pub port: u16,
    pub workers: Vec<(TerminalId, Identity)>,
}

/// A listening socket, and a descriptor by which a process of a terminal holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listener {
    pub terminal: TerminalId,
    /// A connection to this address reaches that socket and no other.
    pub address: SocketAddr,
    pub pid: u32,
    pub fd: i32,
    pub inode: u64,
}

/// Writes one piece of an upload under a terminal's private TMPDIR. It follows no link, and fails
/// with `not_found` if there is no such folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct SaveUpload {
    pub tmp_dir: PathBuf,
    pub piece: TerminalUpload,
}

/// One step of a copy. Its worker then takes the further steps, and drops a file that is not whole
/// when the gateway hangs up.
#[derive(Debug, Serialize, Deserialize)]
pub struct CopyFiles {
    /// Absolute, as [`crate::filename::encode`] writes it.
    pub path: String,
    pub step: CopyStep,
}

/// Kills a terminal's processes without its worker's help, and then the worker if it still lives.
/// The output is the pids that would not die.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub id: TerminalId,
    pub worker: Identity,
    pub child: Option<Identity>,
    pub cgroup: Option<Cgroup>,
    /// The worker was seen alive a moment ago, so the child's session id cannot have been reused.
    pub recent: bool,
    /// Holds the reports of the other terminals' workers, which are never swept.
    pub runtime_dir: RuntimeDir,
}

/// Sends one HTTP request. It resolves a name and reads certificates, and either may block.
/// It answers `Connected`, waits for a `null`, and only then sends.
#[derive(Debug, Serialize, Deserialize)]
pub struct Post {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// A file of certificates to trust in place of the system's.
    pub roots: Option<PathBuf>,
}

/// An error in its place means that the request was not sent.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Posted {
    Connected,
    Answered {
        status: u16,
        /// The seconds of its `Retry-After`.
        retry_after: Option<u32>,
    },
    /// It may or may not have been taken.
    Unanswered,
}
