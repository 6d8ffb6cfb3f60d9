//! The files that phones have open in a worktree. A phone shows only tabs that its server lists.

use berth_shared::worktree::Worktree;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The worktree's note that holds them, the oldest first.
pub const FILE_TABS_NOTE: &str = "orca.fileTabs";

/// A file, or its diff.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct FileTab {
    pub path: String,
    /// For a diff: whether it is of what is staged.
    pub staged: Option<bool>,
}

impl FileTab {
    /// All of a worktree.
    pub fn all(worktree: &Worktree) -> Vec<Self> {
        let note = worktree.notes.get(FILE_TABS_NOTE);
        note.and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
    }

    fn source(&self) -> Option<&'static str> {
        self.staged.map(|staged| if staged { "staged" } else { "unstaged" })
    }

    pub fn id(&self) -> String {
        format!("file:{}:{}", self.source().unwrap_or_default(), self.path)
    }

    /// Without a language, the phone picks one by the file's name.
    pub fn view(&self, worktree: &Worktree) -> Value {
        json!({
            "type": "file",
            "id": self.id(),
            "title": self.path.rsplit('/').next(),
            "filePath": format!("{}/{}", worktree.path, self.path),
            "relativePath": self.path,
            "language": "",
            "mode": if self.staged.is_some() { "diff" } else { "edit" },
            "diffSource": self.source(),
            "isDirty": false,
            "isActive": false,
        })
    }
}
