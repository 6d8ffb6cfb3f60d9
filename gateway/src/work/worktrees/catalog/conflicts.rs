//! Which worktrees would conflict, worked out from their footprints alone.

use std::collections::BTreeSet;
use std::time::Instant;

use berth_shared::footprint::{self, Footprint};
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::limits;
use berth_shared::methods::Conflict;

use super::{Catalog, WorktreeEntry};

impl Catalog {
    /// Takes in a worktree's footprint, unless one whose read began later has come first, and updates
    /// the warnings of all that it affects.
    pub fn set_footprint(&mut self, id: &WorktreeId, footprint: Footprint, began: Instant) {
        match self.trees.get_mut(id) {
            Some(tree) if tree.footprint_read <= Some(began) => tree.footprint_read = Some(began),
            _ => return,
        }
        let Some(tree) = self.trees.get(id).filter(|tree| tree.footprint != footprint) else {
            return;
        };
        let others = self.worktrees_of(&tree.record.repo).filter(|other| other.record.id != *id);
        let clashing = others
            .filter(|it| !footprint::conflicts(&footprint.files, &it.footprint.files).is_empty());
        let rivals: BTreeSet<_> = clashing.map(|other| other.record.id.clone()).collect();
        for other in &tree.rivals ^ &rivals {
            let _ = self.edit_worktree(&other, |it| match rivals.contains(&other) {
                true => it.rivals.insert(id.clone()),
                false => it.rivals.remove(id),
            });
        }
        let _ = self.edit_worktree(id, |tree| (tree.footprint, tree.rivals) = (footprint, rivals));
    }

    /// The conflicts in these repositories: first those with a base, and then each pair once. With
    /// `only`, those of that worktree.
    pub fn conflicts<'a>(
        &'a self,
        repos: &'a [RepoId],
        only: Option<&'a WorktreeId>,
    ) -> impl Iterator<Item = Conflict> + 'a {
        let mut trees: Vec<_> = repos.iter().flat_map(|repo| self.worktrees_of(repo)).collect();
        trees.retain(|tree| only.is_none_or(|id| tree.record.id == *id));
        trees.sort_by_key(|tree| &tree.record.name);
        let with_base =
            trees.clone().into_iter().filter(|tree| !tree.footprint.base_conflicts.is_empty());
        let with_base = with_base.map(|tree| Conflict {
            base: tree.footprint.base.clone(),
            ..conflict(tree, &tree.footprint.base_conflicts)
        });
        let pairs = trees.into_iter().flat_map(move |tree| {
            let order = |it: &'a WorktreeEntry| (&it.record.name, &it.record.id);
            let others = tree.rivals.iter().filter_map(|id| self.trees.get(id));
            let others = others.filter(move |other| only.is_some() || order(other) > order(tree));
            others.map(move |other| Conflict {
                other: Some(other.record.id.clone()),
                other_name: Some(other.record.name.clone()),
                ..conflict(
                    tree,
                    &footprint::conflicts(&tree.footprint.files, &other.footprint.files),
                )
            })
        });
        with_base.chain(pairs)
    }
}

fn conflict(tree: &WorktreeEntry, files: &[String]) -> Conflict {
    Conflict {
        worktree: tree.record.id.clone(),
        name: tree.record.name.clone(),
        base: None,
        other: None,
        other_name: None,
        files: files.iter().take(limits::NAMED_FILES).cloned().collect(),
    }
}
