//! The disk jobs that list, restore and drop rescues.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::repo::{Copies, Location, Site};
use crate::ids::WorktreeId;
use crate::time::Timestamp;

/// What the gateway knows of a worktree, and git does not. A rescue keeps it for the restore.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// Saves with the same id are parts of one rescue.
    pub id: Option<WorktreeId>,
    pub name: String,
    /// As last seen, for a worktree of which git can no longer tell.
    pub branch: Option<String>,
    /// The full name of the ref that its branch started from.
    pub base: Option<String>,
}

/// Where the rescues of one repository are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RescueStore {
    pub repo: Location,
    /// The usual parent of its worktrees, which has the rescues of those that outlived it.
    pub shelf: PathBuf,
}

/// Lists rescues, the newest first, up to one more than a reply may hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListRescues {
    pub store: RescueStore,
    /// Only these.
    pub ids: Option<Vec<String>>,
}

/// One rescue, as [`ListRescues`] found it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RescueSummary {
    pub id: String,
    pub folder: PathBuf,
    pub bytes: u64,
    pub worktree_path: PathBuf,
    pub origin: Origin,
    pub created_at: Timestamp,
}

/// Checks that a restore may make its folder, and changes nothing. The output is that folder's
/// path, with its links resolved.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PrepareRestore {
    pub site: Site,
}

/// Makes a worktree from a rescue. An `Undo` with the same id clears away what a kill leaves.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RestoreRescue {
    pub store: RescueStore,
    pub rescue: String,
    pub path: PathBuf,
    /// Of the new worktree.
    pub id: WorktreeId,
}

/// What a [`RestoreRescue`] made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restored {
    /// False if git had lost track of the folder so thoroughly that only its files came back.
    pub is_worktree: bool,
    pub copies: Copies,
    /// How it differs from the worktree that was removed.
    pub warnings: Vec<String>,
}

/// Deletes the rescues that fit both conditions, with their refs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DropRescues {
    pub store: RescueStore,
    pub ids: Option<Vec<String>>,
    pub saved_before: Option<Timestamp>,
}

/// What a [`DropRescues`] did.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DropOutcome {
    pub dropped: Vec<String>,
    pub failures: Vec<crate::Error>,
}
