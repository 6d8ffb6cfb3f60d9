//! What agents need to know of their worktrees. A key marks one whose agent has yet to start.

use berth_shared::Result;
use berth_shared::ids::WorktreeId;
use berth_shared::methods::Removal;
use berth_shared::worktree::Worktree;

use super::Repos;
use super::catalog::Selector;
use super::lane::Class;
use crate::work::disk::is_transient;

impl Repos {
    pub fn view(&self, id: &WorktreeId) -> Option<Worktree> {
        self.read(|catalog| catalog.view(id).ok())
    }

    /// `None` while the worktree is listed.
    pub fn earlier_removal(&self, id: &WorktreeId) -> Option<Removal> {
        self.read(|catalog| catalog.earlier_removal(&Selector::Id(id.to_string())))
    }

    /// Whether a worktree has this branch checked out, by its disk and not by the last scan.
    /// Fails if the disk cannot tell just now.
    pub async fn is_on_branch(&self, id: &WorktreeId, branch: &str) -> Result<bool> {
        let Some(worktree) = self.view(id) else { return Ok(false) };
        match self.survey(&worktree.repo, Class::Step).await {
            Ok(()) => Ok(self.view(id).is_some_and(|now| now.branch.as_deref() == Some(branch))),
            Err(error) if is_transient(&error) => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// The worktrees whose keys start with `prefix`, with their keys. A half-made one is not among
    /// them, since its create takes it back.
    pub fn with_keys(&self, prefix: &str) -> Vec<(Worktree, String)> {
        self.read(|catalog| {
            let records = catalog.worktrees().map(|tree| &tree.record).filter(|one| !one.creating);
            let keyed = records.filter_map(|record| {
                let key = record.key.as_ref().filter(|key| key.starts_with(prefix))?;
                Some((catalog.view(&record.id).ok()?, key.clone()))
            });
            keyed.collect()
        })
    }

    pub fn clear_key(&self, id: &WorktreeId) {
        let _ = self.edit_worktree(id, |tree| tree.record.key = None);
    }
}
