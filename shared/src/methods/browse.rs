//! Methods for pickers and diff views: refs, file names, earlier contents and folders of the host.

use super::{FileEntry, params, results};
use crate::time::Timestamp;

params! {
    /// Lists local and remote-tracking branches, the latest commit first.
    #[derive(Default)]
    pub struct GitRefs {
        /// A selector.
        pub repo: String,
        /// Only those whose names hold this, in any case.
        pub query: Option<String>,
    }

    /// Lists every file that git tracks or would add.
    #[derive(Default)]
    pub struct GitFiles {
        /// A selector.
        pub worktree: String,
    }

    /// Reads the start of a file as HEAD has it.
    #[derive(Default)]
    pub struct GitShow {
        /// A selector.
        pub worktree: String,
        pub path: String,
        /// As the index has it.
        pub staged: Option<bool>,
        /// As this commit has it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub commit: Option<String>,
    }

    /// Lists commits, the newest first, and none before its children.
    #[derive(Default)]
    pub struct GitLog {
        /// A selector.
        pub worktree: String,
        /// The commit to start from; HEAD if absent.
        pub from: Option<String>,
        /// 200 at most, and if absent.
        pub limit: Option<u32>,
    }

    /// Lists a folder anywhere on the host, to find a repository to add.
    #[derive(Default)]
    pub struct FilesBrowse {
        /// An absolute path, or one that starts with `~`.
        pub path: String,
    }
}

results! {
    pub struct Names {
        pub names: Vec<String>,
        pub truncated: bool,
    }

    pub struct Log {
        /// Empty before the first commit.
        pub commits: Vec<LoggedCommit>,
        pub truncated: bool,
    }

    pub struct LoggedCommit {
        pub id: String,
        pub parents: Vec<String>,
        /// The first 8 KiB.
        pub message: String,
        pub author: String,
        pub email: String,
        pub at: Timestamp,
        /// The full names of the branches and tags that point at it.
        pub refs: Vec<String>,
    }

    pub struct Folder {
        /// With every link resolved.
        pub path: String,
        pub entries: Vec<FileEntry>,
        pub truncated: bool,
    }
}
