//! Methods for pickers and diff views: refs, file names, earlier contents and folders of the host.

use super::{FileEntry, params, results};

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

    pub struct Folder {
        /// With every link resolved.
        pub path: String,
        pub entries: Vec<FileEntry>,
        pub truncated: bool,
    }
}
