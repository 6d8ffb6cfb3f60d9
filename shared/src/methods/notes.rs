//! Methods by which clients keep small texts with a repository or a worktree.

use std::collections::BTreeMap;

use super::params;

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
}
