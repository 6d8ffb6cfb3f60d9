//! What a rescue says of itself, in `rescue.json`.
//!
//! A removal that is retried, or meets files that arrive late, saves more than once. The first
//! save lies in the rescue's own folder, and each later one in `later/NUMBER`, laid out alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Copies;
use berth_shared::ipc::rescue::Origin;
use berth_shared::time::Timestamp;
use serde::{Deserialize, Serialize};

/// Its name in a rescue's folder.
pub const FILE: &str = "rescue.json";
/// The first layout had no manifest.
pub const LAYOUT: u32 = 2;
/// In a save: every lost file.
pub const ARCHIVE: &str = "files.tar";
/// In a save: the kept folders, laid out as in the worktree.
pub const FOLDERS: &str = "folders";

/// Where a rescue came from, and what each of its saves holds. Paths are encoded as on the wire.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub layout: u32,
    pub origin: Origin,
    /// Where the worktree was.
    pub path: String,
    pub copies: Copies,
    /// Of the last save.
    pub saved_at: Timestamp,
    pub saves: Vec<Save>,
}

/// What one check for loss has put away.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Save {
    pub head: Option<Head>,
    /// The size of each kept folder.
    pub folders: BTreeMap<String, u64>,
    /// The size of all else.
    pub bytes: u64,
    /// File names in the save's folder.
    pub bundles: Vec<String>,
    /// The tips of the commits that are on no branch, and that a restored HEAD does not lead to.
    pub stray_commits: Vec<String>,
    /// The refs that hold those.
    pub commits_in: Vec<String>,
}

/// What the worktree had checked out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub commit: String,
    pub branch: Option<String>,
    /// The branch had no commit, and `commit` is an empty one that stands in.
    pub is_unborn: bool,
    /// The ref that holds the index and the files, if git could read them.
    pub snapshot: Option<String>,
}

impl Manifest {
    /// What was checked out according to the latest save that tells, with the index of that save.
    pub fn head(&self) -> Option<(usize, &Head)> {
        self.saves.iter().enumerate().rev().find_map(|(at, save)| Some((at, save.head.as_ref()?)))
    }

    /// The size of all saves.
    pub fn bytes(&self) -> u64 {
        let sizes = self.saves.iter().flat_map(|save| save.folders.values().chain([&save.bytes]));
        sizes.fold(0, |sum, bytes| sum.saturating_add(*bytes))
    }
}

/// The folder of the save with this index. A shell lists them in order.
pub fn save_folder(rescue: &Path, index: usize) -> PathBuf {
    if index == 0 { rescue.to_owned() } else { rescue.join(format!("later/{index:06}")) }
}
