//! Methods for an editor: changing, searching and watching the files of one worktree.

use super::{FileKind, params, results};
use crate::time::Timestamp;

params! {
    /// Says what a path is, following links that stay inside the worktree.
    #[derive(Default)]
    pub struct FilesStat {
        /// A selector.
        pub worktree: String,
        pub path: String,
    }

    /// Replaces a file in one step, or makes it and the folders above it.
    #[derive(Default)]
    pub struct FilesWrite {
        /// A selector.
        pub worktree: String,
        pub path: String,
        /// In base64.
        pub data: String,
        /// Add to the end of the file.
        pub append: Option<bool>,
        /// Fail with `already_exists` if the path is taken.
        pub new: Option<bool>,
    }

    /// Makes a folder and those above it. Fails with `already_exists` if the path is taken.
    #[derive(Default)]
    pub struct FilesMkdir {
        /// A selector.
        pub worktree: String,
        pub path: String,
    }

    /// Renames a file or a folder. Fails with `already_exists` if `to` is taken.
    #[derive(Default)]
    pub struct FilesMove {
        /// A selector.
        pub worktree: String,
        pub from: String,
        pub to: String,
        /// Copy it, which only works for a file.
        pub copy: Option<bool>,
    }

    /// Deletes a file or a folder. It saves the files first, ignored ones too.
    #[derive(Default)]
    pub struct FilesRm {
        /// A selector.
        pub worktree: String,
        pub path: String,
    }

    /// Finds a regular expression in the text files that git tracks or would add.
    #[derive(Default)]
    pub struct FilesSearch {
        /// A selector.
        pub worktree: String,
        /// Matched against each line.
        pub pattern: String,
        /// Only files that fit one of these globs. A glob without a slash fits at any depth.
        pub include: Option<Vec<String>>,
        pub exclude: Option<Vec<String>>,
        /// The most matches to return; 2,000 at most.
        pub limit: Option<u32>,
    }

    /// Waits up to 25 s for a file that git does not ignore to change.
    #[derive(Default)]
    pub struct FilesWatch {
        /// A selector.
        pub worktree: String,
        /// The `version` of the last answer. Without it, the answer comes at once.
        pub after: Option<u64>,
    }
}

results! {
    pub struct FileStatus {
        pub kind: FileKind,
        pub size: u64,
        pub modified_at: Timestamp,
    }

    #[derive(Default)]
    pub struct FileMatches {
        /// By path and line.
        pub matches: Vec<FileMatch>,
        /// The limit, or the time for a search, was reached first.
        pub truncated: bool,
    }

    /// Places and lengths count UTF-16 units, as editors do.
    pub struct FileMatch {
        pub path: String,
        /// From 1.
        pub line: u32,
        /// From 1.
        pub column: u32,
        pub length: u32,
        /// The line, or of a long one the part around the match.
        pub text: String,
        /// The column at which `text` starts.
        pub text_column: u32,
    }

    pub struct FilesVersion {
        /// Differs from `after` if something may have changed. It starts anew with the gateway.
        pub version: u64,
    }
}
