//! Jobs for disk workers: whatever may block on storage or on another process's memory.
//!
//! A worker reads one job, answers with a `Result` of the job's output, and exits.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::repo::*;
use crate::ids::TerminalId;
use crate::methods::{Changes, Diff, FileContent, Listing, TerminalUpload, Uploaded, Usage};
use crate::process::Identity;

pub trait Job: Into<AnyJob> {
    type Output: Serialize + DeserializeOwned;
}

macro_rules! jobs {
    ($($job:ident -> $output:ty,)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyJob {
            $($job($job),)*
        }

        $(
            impl Job for $job {
                type Output = $output;
            }

            impl From<$job> for AnyJob {
                fn from(job: $job) -> Self {
                    Self::$job(job)
                }
            }
        )*
    };
}

jobs! {
    RemoveTmpDir -> (),
    SampleUsage -> Usage,
    SaveUpload -> Uploaded,
    Sweep -> Vec<u32>,
    Resolve -> PathBuf,
    Touch -> (),
    Locate -> Location,
    Survey -> Surveyed,
    Status -> Changes,
    Measure -> u64,
    Patch -> Diff,
    ListFolder -> Listing,
    ReadFile -> FileContent,
    Prepare -> Prepared,
    Create -> Copies,
    Undo -> bool,
    Inspect -> Inspected,
    Delete -> Deleted,
    Forget -> (),
    DropBranch -> Option<String>,
    Watch -> Hints,
    Post -> Posted,
}

/// Removes a terminal's private TMPDIR. It follows no link and enters no other filesystem.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemoveTmpDir {
    pub path: PathBuf,
}

/// Measures the descendants of each of these workers.
#[derive(Debug, Serialize, Deserialize)]
pub struct SampleUsage {
    pub workers: Vec<(TerminalId, Identity)>,
}

/// Writes one piece of an upload under a terminal's private TMPDIR. It follows no link.
#[derive(Debug, Serialize, Deserialize)]
pub struct SaveUpload {
    pub tmp_dir: PathBuf,
    pub piece: TerminalUpload,
}

/// Kills a terminal's processes without its worker's help, and then the worker if it still lives.
/// The output is the pids that would not die.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub id: TerminalId,
    pub worker: Identity,
    pub child: Option<Identity>,
    /// The worker was seen alive a moment ago, so the child's session id cannot have been reused.
    pub recent: bool,
}

/// Sends one HTTP request. It resolves a name and reads certificates, and either may block.
/// It answers `Connected`, waits for a `null`, and only then sends.
#[derive(Debug, Serialize, Deserialize)]
pub struct Post {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// A file of certificates to trust in place of the system's.
    pub roots: Option<PathBuf>,
}

/// An error in its place means that the request was not sent.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Posted {
    Connected,
    Answered(u16),
    /// It may or may not have been taken.
    Unanswered,
}
