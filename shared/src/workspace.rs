//! The server's one list of terminals and tabs, and the changes to it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::{Epoch, RepoId, SplitId, TabId, TerminalId, WorktreeId};
use crate::terminal::Terminal;
use crate::time::Timestamp;
use crate::worktree::{Repo, Worktree};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Tab {
    pub id: TabId,
    /// The workspace that it belongs to; null is the one for terminals in no worktree.
    pub worktree: Option<WorktreeId>,
    /// Tabs of a workspace are ordered by position, then by id.
    pub position: u32,
    /// Null until someone names the tab.
    pub title: Option<String>,
    pub root: Pane,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Pane {
    Terminal {
        id: TerminalId,
    },
    Split {
        id: SplitId,
        /// Where `second` lies, seen from `first`.
        direction: Direction,
        /// The share of the space that `first` takes.
        ratio: f64,
        first: Box<Pane>,
        second: Box<Pane>,
    },
}

impl Pane {
    /// The terminals of this tree, in reading order.
    pub fn terminals(&self) -> Vec<&TerminalId> {
        match self {
            Self::Terminal { id } => vec![id],
            Self::Split { first, second, .. } => [first.terminals(), second.terminals()].concat(),
        }
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, TS, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Right,
    Down,
}

/// Everything that a client shows, at one revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
pub struct Workspace {
    pub epoch: Epoch,
    pub revision: u64,
    /// True until the store has been read: more may come, so an empty list proves nothing.
    pub loading: bool,
    /// Those that are not closed, oldest first.
    pub terminals: Vec<Terminal>,
    pub tabs: Vec<Tab>,
    /// Empty for a one-terminal token, as is `worktrees`.
    #[serde(default)]
    pub repos: Vec<Repo>,
    #[serde(default)]
    pub worktrees: Vec<Worktree>,
}

/// The parameters of an `event` notification.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "camelCase")]
#[ts(rename = "WorkspaceEvent")]
pub enum Event {
    /// Replaces all that the client holds. Comes first, and again if the client falls behind.
    Snapshot(Workspace),
    /// Applied together, in order.
    Changes { epoch: Epoch, revision: u64, changes: Vec<Change> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Change {
    /// A terminal is new or different. One with `closedAt` leaves the client's list.
    Terminal {
        terminal: Box<Terminal>,
    },
    TerminalRemoved {
        id: TerminalId,
    },
    Tab {
        tab: Tab,
    },
    TabRemoved {
        id: TabId,
    },
    Repo {
        repo: Repo,
    },
    RepoRemoved {
        id: RepoId,
    },
    Worktree {
        worktree: Box<Worktree>,
    },
    WorktreeRemoved {
        id: WorktreeId,
    },
    /// The store has been read, so `loading` is false from here on.
    Loaded,
    /// A change from a later release, which a client ignores.
    #[serde(other)]
    #[ts(skip)]
    Unknown,
}
