//! Brings the catalog in line with what a survey found on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::WorktreeRecord;
use berth_shared::ipc::repo::{Found, Survey, Surveyed};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Ports, RepoState, Step, WorktreeState};
use berth_shared::{Result, limits};

use super::{Catalog, folder_name};

/// What the catalog has to ask of the rest of the server.
pub trait Surroundings {
    fn has_terminals(&self, id: &WorktreeId) -> bool;
    fn free_ports(&self, path: &Path, taken: &[Ports]) -> Option<Ports>;
}

impl Catalog {
    /// The disk job that surveys a repository, given the worktrees that are known.
    pub fn survey(&self, id: &RepoId) -> Result<Survey> {
        let known =
            self.worktrees_of(id).map(|tree| (tree.record.path.clone(), tree.record.base.clone()));
        Ok(Survey { repo: self.repo(id)?.record.location.clone(), known: known.collect() })
    }

    /// The record of a worktree that is new to the catalog.
    pub fn new_record(
        &self,
        repo: &RepoId,
        path: PathBuf,
        around: &impl Surroundings,
    ) -> WorktreeRecord {
        let taken: Vec<_> = self.worktrees().filter_map(|tree| tree.record.ports).collect();
        WorktreeRecord {
            notes: Default::default(),
            id: WorktreeId::generate(),
            repo: repo.clone(),
            name: folder_name(&path),
            ports: around.free_ports(&path, &taken),
            path,
            admin: None,
            registered_at: None,
            branch: None,
            base: None,
            key: None,
            agent_start: None,
            copies: Default::default(),
            created_at: Timestamp::now(),
            creating: false,
            setup: None,
            archive: None,
            removal: None,
            problem: None,
            warnings: Vec::new(),
            gone: false,
            comments: Default::default(),
            pull_request: None,
        }
    }

    /// `started` is when the survey was asked for.
    pub fn reconcile(
        &mut self,
        repo: &RepoId,
        surveyed: Surveyed,
        (started, now): (Instant, Instant),
        around: &impl Surroundings,
    ) -> Result<()> {
        let Surveyed { location, mut worktrees, hooks, mut problem } = surveyed;
        let known = location.as_ref().and_then(|location| self.repo_at(location));
        if let Some(other) = known.filter(|other| other.record.id != *repo) {
            let folder = other.record.location.folder();
            let problem = format!("it has moved to {folder:?}, which is listed as well");
            return self.edit_repo(repo, |entry| {
                entry.state = RepoState::Unreadable;
                entry.problem = Some(problem);
            });
        }
        let overtaken = self.edit_repo(repo, |entry| {
            if entry.surveyed.is_some_and(|newer| newer > started) {
                return true;
            }
            entry.altered.retain(|(_, at)| *at >= started);
            worktrees.retain(|found| !entry.altered.iter().any(|(path, _)| *path == found.path));
            (entry.state, entry.hooks) = (RepoState::Ready, hooks);
            entry.is_slow = false;
            if let Some(location) = location {
                entry.record.location = location;
            }
            (entry.surveyed, entry.probed) = (Some(started), Some(now));
            false
        })?;
        if overtaken {
            return Ok(());
        }
        self.follow_moves(repo, &worktrees)?;
        let known = self.worktrees_of(repo).map(|tree| &tree.record);
        let ids: HashMap<_, _> = known.map(|it| (it.path.clone(), it.id.clone())).collect();
        let (registered, strays): (Vec<_>, Vec<_>) =
            worktrees.into_iter().partition(|found| found.registered);
        for found in registered {
            let id = match ids.get(&found.path).cloned() {
                Some(id) => id,
                None if self.trees.len() >= limits::WORKTREES => {
                    problem = Some(format!("worktrees beyond {} are left out", limits::WORKTREES));
                    continue;
                }
                None => {
                    let Found { admin, branch, path, .. } = found.clone();
                    let record =
                        WorktreeRecord { admin, branch, ..self.new_record(repo, path, around) };
                    let id = record.id.clone();
                    self.add_worktree(record);
                    id
                }
            };
            self.take_in(&id, found, now)?;
        }
        for found in strays {
            let Some(id) = ids.get(&found.path) else { continue };
            if !found.present && is_at_rest(self.worktree(id)?.state()) && !around.has_terminals(id)
            {
                self.forget_worktree(id, now);
            } else {
                self.take_in(id, found, now)?;
            }
        }
        self.edit_repo(repo, |entry| entry.problem = problem)
    }

    fn take_in(&mut self, id: &WorktreeId, found: Found, now: Instant) -> Result<()> {
        let tree = self.worktree(id)?;
        if tree.record.creating || tree.found.as_ref() == Some(&found) {
            return Ok(());
        }
        let repo = tree.record.repo.clone();
        self.schedule(&repo).into_iter().for_each(|schedule| schedule.changed(id, now));
        if !found.present {
            self.set_footprint(id, Default::default(), now);
        }
        self.edit_worktree(id, |tree| {
            // A registration that goes while it is read shows no branch, and after a crash the
            // removal has only the record to tell it which branch to delete.
            let is_going =
                tree.record.removal.as_ref().is_some_and(|it| it.step == Step::Forgetting);
            if found.registered && !is_going {
                tree.record.admin.clone_from(&found.admin);
                tree.record.registered_at = found.registered_at;
                tree.record.branch.clone_from(&found.branch);
            }
            if !found.present {
                (tree.scan, tree.scan_problem) = (None, None);
            }
            tree.found = Some(found);
        })
    }
}

/// Whether no create or removal is under way or has failed midway.
pub(super) fn is_at_rest(state: WorktreeState) -> bool {
    matches!(state, WorktreeState::Ready | WorktreeState::Missing)
}
