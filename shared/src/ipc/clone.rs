//! The disk jobs that clone a repository.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ids::RepoId;
use crate::methods::CloneStep;

/// An unfinished clone. Git works in a hidden folder, which gets its real name once it is whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// Names the hidden folder.
    pub id: RepoId,
    /// Where the finished clone goes. The hidden folder is in the nearest one above that exists.
    pub path: PathBuf,
}

/// Clones, unless the folder holds a clone of this URL already. It answers with each step of its
/// progress, and last with `None`.
#[derive(Serialize, Deserialize)]
pub struct CloneRepo {
    /// It may hold a password.
    pub url: String,
    pub draft: Draft,
}

/// An answer to [`CloneRepo`].
pub type Cloning = Option<CloneStep>;

impl std::fmt::Debug for CloneRepo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CloneRepo").field("draft", &self.draft).finish_non_exhaustive()
    }
}

/// Deletes what is left of an unfinished clone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DiscardDraft {
    pub draft: Draft,
}
