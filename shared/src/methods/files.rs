//! Methods that read inside one worktree. Paths are relative to its top and never leave it.

use super::{params, results};
use crate::worktree::{Distance, Unfinished};

params! {
    /// Lists the changed and untracked files of a worktree.
    #[derive(Default)]
    pub struct GitStatus {
        /// A selector.
        #[serde(alias = "id")]
        pub worktree: String,
    }

    /// A patch from HEAD to the files as they are, untracked ones included.
    #[derive(Default)]
    pub struct GitDiff {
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
    }

    #[derive(Default)]
    pub struct FilesList {
        /// A selector.
        #[serde(alias = "id")]
        pub worktree: String,
        /// A folder; the top if absent.
        pub path: Option<String>,
    }

    #[derive(Default)]
    pub struct FilesRead {
        /// A selector.
        #[serde(alias = "id")]
        pub worktree: String,
        pub path: String,
        /// The first byte to read.
        pub offset: Option<u64>,
    }
}

results! {
    #[derive(Default)]
    pub struct Changes {
        /// Null when HEAD is detached.
        pub branch: Option<String>,
        pub head: Option<String>,
        /// These five are as in a worktree's `scan`.
        pub compared_to: Option<String>,
        pub ahead: Option<u32>,
        pub behind: Option<u32>,
        pub upstream: Option<Distance>,
        pub unfinished: Option<Unfinished>,
        pub files: Vec<ChangedFile>,
        /// How many there are, which is more than `files` holds if `truncated`.
        pub total: u32,
        pub truncated: bool,
        /// Set if git would commit a link or a copy that Berth put there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[ts(optional)]
        pub problem: Option<String>,
    }

    pub struct ChangedFile {
        pub path: String,
        /// The path before a rename.
        pub from: Option<String>,
        /// From HEAD to the index.
        pub staged: Option<FileChange>,
        /// From the index to the file.
        pub unstaged: Option<FileChange>,
    }

    pub struct Diff {
        /// A unified diff. Bytes that are not UTF-8 are replaced.
        pub patch: String,
        pub truncated: bool,
    }

    pub struct Listing {
        /// Folders first, then by name.
        pub entries: Vec<FileEntry>,
        pub truncated: bool,
    }

    pub struct FileEntry {
        pub name: String,
        pub kind: FileKind,
        pub size: u64,
    }

    pub struct FileContent {
        /// Set if the bytes are text; `data` is set otherwise.
        pub text: Option<String>,
        /// In base64.
        pub data: Option<String>,
        /// Of the whole file.
        pub size: u64,
        /// The offset at which to read on; null at the end of the file.
        pub next: Option<u64>,
        pub truncated: bool,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
    Renamed,
    TypeChanged,
    Conflicted,
    Untracked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Directory,
    File,
    Link,
    Other,
}
