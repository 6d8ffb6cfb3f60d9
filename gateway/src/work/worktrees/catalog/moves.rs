//! Recognises the worktrees that git has moved, so that they keep their ids, ports and terminals.

use std::collections::HashMap;

use berth_shared::Result;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::WorktreeRecord;
use berth_shared::ipc::repo::Found;

use super::Catalog;
use super::reconcile::is_at_rest;

impl Catalog {
    /// Gives each worktree that a survey has `found` in another folder its new path.
    pub(super) fn follow_moves(&mut self, repo: &RepoId, found: &[Found]) -> Result<()> {
        let by_admin: HashMap<_, _> =
            found.iter().filter(|it| it.registered).map(|it| (&it.admin, it)).collect();
        let at_rest = self.worktrees_of(repo).filter(|tree| is_at_rest(tree.state()));
        let mut moves: HashMap<WorktreeId, _> = at_rest
            .filter_map(|tree| {
                let now = by_admin.get(&tree.record.admin)?;
                has_moved(&tree.record, now, found).then(|| (tree.record.id.clone(), &now.path))
            })
            .collect();
        // No two are listed at one path, and a worktree that stays may hold up a chain of others.
        while let Some(blocked) = moves.iter().find_map(|(id, to)| {
            let mut records = self.worktrees_of(repo).map(|tree| &tree.record);
            let stays = records.any(|other| other.path == **to && !moves.contains_key(&other.id));
            let is_shared = moves.iter().any(|(other, also_to)| other != id && also_to == to);
            (stays || is_shared).then(|| id.clone())
        }) {
            moves.remove(&blocked);
        }
        for (id, to) in moves {
            let from = self
                .edit_worktree(&id, |tree| std::mem::replace(&mut tree.record.path, to.clone()))?;
            self.effects.moves.push((from, to.clone()));
        }
        Ok(())
    }
}

/// `now` has the name that git gave the worktree of `record`. Git gives a name out again once it is
/// free, so that alone proves nothing.
fn has_moved(record: &WorktreeRecord, now: &Found, all: &[Found]) -> bool {
    let has_left = || all.iter().any(|it| it.path == record.path && !it.registered && !it.present);
    now.path != record.path
        && match record.registered_at {
            Some(at) => now.registered_at == Some(at),
            None => has_left(),
        }
}
