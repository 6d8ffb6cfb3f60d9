//! Methods about tabs and their splits.

use super::params;
use crate::ids::{SplitId, TabId};

params! {
    pub struct WorkspaceGet {}

    /// Starts `event` notifications on this socket, the first of them a snapshot.
    pub struct EventsSubscribe {}

    pub struct TabRename {
        pub id: TabId,
        /// Empty to take the name away.
        pub title: String,
    }

    pub struct TabMove {
        pub id: TabId,
        /// Its new place among the tabs of its workspace, from 0.
        pub index: u32,
    }

    pub struct TabResize {
        pub id: TabId,
        pub split: SplitId,
        pub ratio: f64,
    }
}
