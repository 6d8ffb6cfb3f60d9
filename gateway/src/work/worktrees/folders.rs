//! The folders that each job on a repository reads, which are asked when the job is slow.

use std::path::{Path, PathBuf};

use berth_shared::ipc::disk::Job;
use berth_shared::ipc::editing::{EditFile, SearchFiles, StatFile};
use berth_shared::ipc::repo::{
    CountUnsaved, DropBranch, ListFolder, ListPaths, ListRefs, ListRemotes, ListUnpushed, Locate,
    Measure, Patch, Prepare, ReadBlob, ReadFile, ReadLog, Resolve, Status, Survey,
};
use berth_shared::ipc::rescue::ListRescues;
use berth_shared::ipc::review::{AnchorComment, ListChanges, PlaceComments, ReadFootprint};

/// A job that can say which disks it needs.
pub trait RepoJob: Job + Clone {
    /// The folder that it works in: a worktree, or the git directory for the repository as a whole.
    fn folder(&self) -> &Path;

    /// Further folders that it reads, which may be on other disks.
    fn other_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

macro_rules! folders {
    ($($job:ident: $($field:ident).+,)*) => {
        $(impl RepoJob for $job {
            fn folder(&self) -> &Path {
                &self.$($field).+
            }
        })*
    };
}

folders! {
    AnchorComment: site.path,
    DropBranch: repo.common,
    EditFile: root,
    ListChanges: patch.site.path,
    ListFolder: root,
    ListPaths: site.path,
    CountUnsaved: site.path,
    ListRefs: repo.common,
    ListUnpushed: repo.common,
    ListRemotes: repo.common,
    ListRescues: store.repo.common,
    Locate: path,
    Measure: path,
    Patch: site.path,
    PlaceComments: site.path,
    Prepare: site.path,
    ReadBlob: site.path,
    ReadFile: root,
    ReadFootprint: site.path,
    ReadLog: site.path,
    Resolve: path,
    SearchFiles: site.path,
    StatFile: root,
    Status: site.path,
}

impl RepoJob for Survey {
    fn folder(&self) -> &Path {
        &self.repo.common
    }

    fn other_folders(&self) -> Vec<PathBuf> {
        self.known.keys().cloned().collect()
    }
}
