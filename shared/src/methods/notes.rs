//! Methods by which clients keep small texts with a repository, a worktree or the server.

use std::collections::BTreeMap;

use super::{params, results};
use crate::ids::NoteName;

params! {
    #[derive(Default)]
    pub struct RepoAnnotate {
        /// A selector.
        pub id: String,
        /// Null takes a note away. Those that are not named stay.
        pub notes: BTreeMap<String, Option<String>>,
    }

    #[derive(Default)]
    pub struct WorktreeAnnotate {
        /// A selector.
        pub id: String,
        /// Null takes a note away. Those that are not named stay.
        pub notes: BTreeMap<String, Option<String>>,
    }

    /// Lists the server's notes. Fails with `storage_stalled` while they may be incomplete.
    #[derive(Default)]
    pub struct ServerNotes {
        /// Only those whose names begin with this.
        pub prefix: Option<String>,
    }

    /// Sets notes of the server's. A crash keeps or loses each note whole.
    #[derive(Default)]
    pub struct ServerAnnotate {
        /// Null takes a note away. Those that are not named stay.
        pub notes: BTreeMap<NoteName, Option<String>>,
    }
}

results! {
    pub struct NoteList {
        pub notes: BTreeMap<NoteName, String>,
    }
}
