//! The disk jobs that list, restore and drop rescues.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::repo::{Copies, Location};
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
    pub worktrees_dir: PathBuf,
}

/// Lists rescues, the newest first, up to one more than a reply may hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListRescues {
    pub store: RescueStore,
    /// Only these.
    pub ids: Option<Vec<String>>,
    /// Only those that are older.
    pub saved_before: Option<Timestamp>,
}

/// One rescue, as [`ListRescues`] found it. Its paths are encoded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RescueSummary {
    pub id: String,
    pub folder: String,
    pub bytes: u64,
    pub worktree_path: String,
    pub branch: Option<String>,
    pub origin: Origin,
    pub created_at: Timestamp,
}

/// Makes a worktree from a rescue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RestoreRescue {
    pub store: RescueStore,
    pub id: String,
    /// Links in it are not resolved yet.
    pub path: PathBuf,
}

/// What a [`RestoreRescue`] made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restored {
    pub path: PathBuf,
    pub copies: Copies,
    /// How it differs from the worktree that was removed.
    pub warnings: Vec<String>,
}

/// Deletes a rescue with its refs, if it exists.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DropRescue {
    pub store: RescueStore,
    pub id: String,
}

/// A name made fit for a ref and for a file, as it stands in the id of a rescue.
pub fn slug(name: &str) -> String {
    const LONGEST: usize = 60;
    name.chars().take(LONGEST).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}
