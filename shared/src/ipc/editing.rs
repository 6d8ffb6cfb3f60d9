//! The disk jobs behind an editor's methods.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::repo::{Site, messages};

messages! {
    /// Says what `path` in the worktree at `root` is.
    pub struct StatFile {
        pub root: PathBuf,
        pub path: String,
    }

    /// Makes or changes `path` in the worktree at `root`.
    pub struct EditFile {
        pub root: PathBuf,
        pub path: String,
        pub edit: Edit,
    }

    /// `data` is in base64.
    pub enum Edit {
        Replace { data: String },
        Append { data: String },
        Create { data: String },
        MakeFolder,
        MoveFrom(String),
        CopyFrom(String),
    }

    /// Searches the files of a worktree.
    pub struct SearchFiles {
        pub site: Site,
        pub pattern: String,
        pub include: Vec<String>,
        pub exclude: Vec<String>,
        pub limit: usize,
    }
}
