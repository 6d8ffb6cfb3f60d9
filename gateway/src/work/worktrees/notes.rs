//! The notes that clients keep with a repository or a worktree. The server never reads them.

use std::collections::BTreeMap;

use berth_shared::methods::{RepoAnnotate, WorktreeAnnotate};
use berth_shared::worktree::{Notes, Repo, Worktree};
use berth_shared::{Code, Error, Result, limits};

use super::WorktreeService;

impl WorktreeService {
    /// Merges notes into a repository's, and waits until the change is durable.
    pub async fn annotate_repo(&self, RepoAnnotate { id, notes }: RepoAnnotate) -> Result<Repo> {
        let id = self.select_repo(&id).await?;
        let repo = self
            .edit_repo(&id, |repo| merge(&mut repo.record.notes, notes).map(|()| repo.view()))??;
        self.journal.durable().await.map(|()| repo)
    }

    /// Merges notes into a worktree's, and waits until the change is durable.
    pub async fn annotate_worktree(&self, asked: WorktreeAnnotate) -> Result<Worktree> {
        let id = self.select_worktree(&asked.id).await?;
        let worktree = self.edit(|catalog| {
            catalog.edit_worktree(&id, |tree| merge(&mut tree.record.notes, asked.notes))??;
            catalog.view(&id)
        })?;
        self.journal.durable().await.map(|()| worktree)
    }
}

/// Makes all of the changes, or none.
fn merge(notes: &mut Notes, changes: BTreeMap<String, Option<String>>) -> Result<()> {
    let mut merged = notes.clone();
    for (name, text) in changes {
        match text {
            _ if name.is_empty() => return Err(Error::invalid("a note needs a name")),
            Some(text) => merged.insert(name, text),
            None => merged.remove(&name),
        };
    }
    let bytes: usize = merged.iter().map(|(name, text)| name.len() + text.len()).sum();
    if bytes > limits::NOTES_BYTES {
        let message = format!("the notes would take more than {} bytes", limits::NOTES_BYTES);
        return Err(Error::new(Code::LimitReached, message));
    }
    *notes = merged;
    Ok(())
}
