//! Worktrees by their keys, which mark those that were made for an agent that has yet to start.

use berth_shared::ids::WorktreeId;
use berth_shared::worktree::Worktree;

use super::Repos;

impl Repos {
    pub fn view(&self, id: &WorktreeId) -> Option<Worktree> {
        self.read(|catalog| catalog.view(id).ok())
    }

    /// The worktrees whose keys start with `prefix`, with their keys. A half-made one is not among
    /// them, since its create takes it back.
    pub fn with_keys(&self, prefix: &str) -> Vec<(Worktree, String)> {
        self.read(|catalog| {
            let records = catalog.trees().map(|tree| &tree.record).filter(|one| !one.creating);
            let keyed = records.filter_map(|record| {
                let key = record.key.as_ref().filter(|key| key.starts_with(prefix))?;
                Some((catalog.view(&record.id).ok()?, key.clone()))
            });
            keyed.collect()
        })
    }

    pub fn clear_key(&self, id: &WorktreeId) {
        let _ = self.edit_tree(id, |tree| tree.record.key = None);
    }
}
