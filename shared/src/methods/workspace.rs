//! Methods about tabs and their splits.

use super::{params, results};
use crate::ids::{Epoch, SplitId, TabId, TerminalId};
use crate::workspace::Workspace;

params! {
    pub struct WorkspaceGet {}

    /// Returns the one tab that a client shows first, at a cost that does not grow with the list.
    pub struct WorkspaceLatest {}

    /// Makes a terminal the latest, until another is focused or created or the server restarts.
    pub struct WorkspaceFocus {
        pub id: TerminalId,
    }

    /// Starts `event` notifications on this socket, the first of them a snapshot unless the result
    /// says `resumed`.
    #[derive(Default)]
    pub struct EventsSubscribe {
        /// The last event that the client has applied, with the same token.
        pub since: Option<EventCursor>,
    }

    /// The `epoch` and `revision` of an event.
    pub struct EventCursor {
        pub epoch: Epoch,
        pub revision: u64,
    }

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

results! {
    pub struct LatestTab {
        /// The terminal that was last focused or created; one that runs counts before any that has
        /// ended. Null if there is none.
        pub terminal: Option<TerminalId>,
        /// Holds only that terminal's tab, with its terminals, worktree and repository.
        pub workspace: Workspace,
    }

    pub struct Subscribed {
        /// The changes after `since` follow, and no snapshot.
        #[serde(default)]
        pub resumed: bool,
    }
}
