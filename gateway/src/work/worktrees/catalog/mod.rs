//! All that is known of repositories and worktrees, in memory. Lists are answered from here.

mod conflicts;
mod entry;
mod moves;
mod reconcile;
mod select;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

use berth_shared::footprint::Footprint;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::{Key, Record, RepoRecord, WorktreeRecord};
use berth_shared::ipc::repo::{Location, Site};
use berth_shared::methods::Removal;
use berth_shared::workspace::Change;
use berth_shared::worktree::{Repo, Worktree, WorktreeState};
use berth_shared::{Code, Error, Result, limits};

pub use self::entry::{RepoEntry, WorktreeEntry};
pub use self::reconcile::Surroundings;
pub use self::select::Selector;
use super::scan::{Next, Schedule};
use crate::work::storage::journal::Write;

/// Removed worktrees and repositories whose names still count as "gone already".
const REMEMBERED: usize = 256;

/// What has to be written down or told.
#[derive(Debug, Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    /// What clients are told, as one revision.
    pub changes: Vec<Change>,
    /// Each first folder is now at the second.
    pub moves: Vec<(PathBuf, PathBuf)>,
    /// The repositories whose schedules have changed.
    pub rescheduled: Vec<RepoId>,
}

/// The repositories and worktrees. A change queues effects for [`Self::take_effects`].
#[derive(Default)]
pub struct Catalog {
    repos: BTreeMap<RepoId, RepoEntry>,
    trees: BTreeMap<WorktreeId, WorktreeEntry>,
    gone_repos: VecDeque<RepoRecord>,
    gone_trees: VecDeque<(WorktreeRecord, Removal)>,
    /// The worktrees that a task is removing, or is checking in order to.
    claimed: BTreeSet<WorktreeId>,
    effects: Effects,
}

/// The last component of a path, or all of it if it has none.
pub fn folder_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}

fn not_found(what: &str, id: &dyn std::fmt::Display) -> Error {
    Error::new(Code::NotFound, format!("there is no {what} {id}"))
}

fn remember<T>(gone: &mut VecDeque<T>, record: T) {
    // Room is made first, since one more would double the ring, and in time touch all of it.
    gone.truncate(REMEMBERED - 1);
    gone.push_front(record);
}

impl Catalog {
    /// Returns and clears what the changes since the last call ask for.
    pub fn take_effects(&mut self) -> Effects {
        std::mem::take(&mut self.effects)
    }

    /// All repositories, in the order of their ids.
    pub fn repos(&self) -> impl Iterator<Item = &RepoEntry> {
        self.repos.values()
    }

    /// All worktrees of all repositories, in the order of their ids.
    pub fn worktrees(&self) -> impl Iterator<Item = &WorktreeEntry> {
        self.trees.values()
    }

    /// The worktrees of one repository, in the order of their ids.
    pub fn worktrees_of(&self, repo: &RepoId) -> impl Iterator<Item = &WorktreeEntry> {
        self.worktrees().filter(move |tree| tree.record.repo == *repo)
    }

    /// The entry with this id, or a `NotFound` error.
    pub fn repo(&self, id: &RepoId) -> Result<&RepoEntry> {
        self.repos.get(id).ok_or_else(|| not_found("repository", id))
    }

    /// The repository that has the folder or the git directory of `location`.
    pub fn repo_at(&self, location: &Location) -> Option<&RepoEntry> {
        self.repos().find(|repo| {
            let known = &repo.record.location;
            known.folder() == location.folder() || known.common == location.common
        })
    }

    /// Fails if a repository in `folder` would be one too many.
    pub fn check_room_for(&self, folder: &Path) -> Result<()> {
        let others = self.repos().filter(|repo| repo.record.location.folder() != folder);
        if others.count() < limits::REPOS {
            return Ok(());
        }
        let message = format!("there are {} repositories already", limits::REPOS);
        Err(Error::new(Code::LimitReached, message).hint("forget one with `berth repo rm`"))
    }

    /// The entry with this id, or a `NotFound` error.
    pub fn worktree(&self, id: &WorktreeId) -> Result<&WorktreeEntry> {
        self.trees.get(id).ok_or_else(|| not_found("worktree", id))
    }

    /// A repository's scan schedule, to be changed. Its scanning task is woken.
    pub fn schedule(&mut self, id: &RepoId) -> Option<&mut Schedule> {
        self.effects.rescheduled.push(id.clone());
        self.repos.get_mut(id).map(|repo| &mut repo.schedule)
    }

    /// What a repository's scanning task does next; `None` if the repository is gone.
    pub fn next_task(&mut self, id: &RepoId, now: Instant) -> Option<Next> {
        self.repos.get_mut(id).map(|repo| repo.schedule.poll(now))
    }

    /// Takes the right to remove a worktree. False if another task has it.
    pub fn claim(&mut self, id: &WorktreeId) -> bool {
        self.claimed.insert(id.clone())
    }

    /// Gives up the claim on a worktree, so that another task may remove it.
    pub fn release(&mut self, id: &WorktreeId) {
        self.claimed.remove(id);
    }

    /// Whether a task is removing this worktree, or is checking in order to.
    pub fn is_claimed(&self, id: &WorktreeId) -> bool {
        self.claimed.contains(id)
    }

    /// A worktree's repository, and the paths that a disk job needs to work in it.
    pub fn site(&self, id: &WorktreeId) -> Result<(RepoId, Site)> {
        let record = &self.worktree(id)?.record;
        let repo = self.repo(&record.repo)?.record.location.clone();
        Ok((record.repo.clone(), Site { repo, path: record.path.clone() }))
    }

    /// The refs that may be a worktree's base: the one that it started from, and then the branch of
    /// the main checkout.
    pub fn bases(&self, id: &WorktreeId) -> Result<Vec<String>> {
        let record = &self.worktree(id)?.record;
        let main = &self.repo(&record.repo)?.record.location.main;
        let main = self.worktrees_of(&record.repo).find(|tree| tree.record.path == *main);
        let main = main.and_then(|tree| tree.record.branch.as_ref());
        Ok(record
            .base
            .clone()
            .into_iter()
            .chain(main.map(|name| format!("refs/heads/{name}")))
            .collect())
    }

    /// A worktree as clients see it, or a `NotFound` error.
    pub fn view(&self, id: &WorktreeId) -> Result<Worktree> {
        let tree = self.worktree(id)?;
        Ok(tree.view(self.repo(&tree.record.repo)?))
    }

    /// By path.
    pub fn repo_views(&self) -> Vec<Repo> {
        let mut views: Vec<_> = self.repos().map(RepoEntry::view).collect();
        views.sort_by(|a, b| a.path.cmp(&b.path));
        views
    }

    /// By repository; in each the main checkout, and then the oldest first.
    pub fn views(&self, only: Option<&RepoId>) -> Vec<Worktree> {
        let wanted =
            self.worktrees().filter(|tree| only.is_none_or(|repo| tree.record.repo == *repo));
        let mut all: Vec<_> =
            wanted.filter_map(|tree| Some((self.repos.get(&tree.record.repo)?, tree))).collect();
        all.sort_by_key(|(repo, tree)| {
            let location = &repo.record.location;
            let path = tree.record.path.as_os_str();
            (location.folder().as_os_str(), path != location.main, tree.record.created_at, path)
        });
        all.into_iter().map(|(repo, tree)| tree.view(repo)).collect()
    }

    /// Takes in a record that is written down already.
    pub fn load_repo(&mut self, record: RepoRecord, now: Instant) {
        let repo = RepoEntry::new(record, now);
        self.effects.changes.push(Change::Repo { repo: repo.view() });
        self.repos.insert(repo.record.id.clone(), repo);
    }

    /// Takes in a record that is written down already, or drops it if it is left over.
    pub fn load_worktree(&mut self, record: WorktreeRecord) -> bool {
        let id = record.id.clone();
        let taken = self
            .worktrees_of(&record.repo)
            .any(|tree| tree.record.path.as_os_str() == record.path.as_os_str());
        if record.gone || taken || !self.repos.contains_key(&record.repo) {
            self.effects.writes.push(Write::Delete(Key::Worktree(id)));
            return false;
        }
        self.trees.insert(id.clone(), WorktreeEntry::new(record));
        self.tell(&id);
        true
    }

    /// Queues every record to be written again.
    pub fn write_all(&mut self) {
        let repos = self.repos.values().map(|repo| Record::Repo(repo.record.clone()));
        let trees = self.trees.values().map(|tree| Record::Worktree(tree.record.clone().into()));
        self.effects.writes.extend(repos.chain(trees).map(Write::Put));
    }

    /// Takes in a new repository, and queues its record to be written.
    pub fn add_repo(&mut self, record: RepoRecord, now: Instant) {
        self.effects.writes.push(Write::Put(Record::Repo(record.clone())));
        self.load_repo(record, now);
    }

    /// Takes in a new worktree, and queues its record to be written.
    pub fn add_worktree(&mut self, record: WorktreeRecord) {
        self.effects.writes.push(Write::Put(Record::Worktree(record.clone().into())));
        self.load_worktree(record);
    }

    /// Changes a repository, and queues a write and events for whatever now differs.
    pub fn edit_repo<T>(
        &mut self,
        id: &RepoId,
        edit: impl FnOnce(&mut RepoEntry) -> T,
    ) -> Result<T> {
        let repo = self.repos.get_mut(id).ok_or_else(|| not_found("repository", id))?;
        let (record, before) = (repo.record.clone(), repo.view());
        let was_slow = repo.is_slow;
        let output = edit(repo);
        let after = repo.view();
        if repo.record != record {
            self.effects.writes.push(Write::Put(Record::Repo(repo.record.clone())));
        }
        let has_other_main = repo.record.location.main != record.location.main;
        if after.state != before.state || repo.is_slow != was_slow || has_other_main {
            let ids: Vec<_> = self.worktrees_of(id).map(|tree| tree.record.id.clone()).collect();
            ids.iter().for_each(|id| self.tell(id));
        }
        if after != before {
            self.effects.changes.push(Change::Repo { repo: after });
        }
        Ok(output)
    }

    /// Changes a worktree, and queues a write and an event for whatever now differs.
    pub fn edit_worktree<T>(
        &mut self,
        id: &WorktreeId,
        edit: impl FnOnce(&mut WorktreeEntry) -> T,
    ) -> Result<T> {
        let before = self.view(id)?;
        let tree = self.trees.get_mut(id).ok_or_else(|| not_found("worktree", id))?;
        let record = tree.record.clone();
        let output = edit(tree);
        if tree.record != record {
            self.effects.writes.push(Write::Put(Record::Worktree(tree.record.clone().into())));
        }
        if self.view(id)? != before {
            self.tell(id);
        }
        Ok(output)
    }

    /// As [`Self::site`], for a change. Fails unless the worktree is ready, and stays.
    pub fn usable_site(&self, id: &WorktreeId) -> Result<(RepoId, Site)> {
        let (repo, site) = self.site(id)?;
        if self.worktree(id)?.state() != WorktreeState::Ready || self.is_claimed(id) {
            let message =
                format!("the worktree {:?} is gone, or is being made or removed", site.path);
            return Err(Error::new(Code::WorktreeUnavailable, message));
        }
        Ok((repo, site))
    }

    /// Notes that files of a worktree may have changed.
    pub fn touch_files(&mut self, id: &WorktreeId) {
        self.trees.get_mut(id).into_iter().for_each(|tree| tree.files_version += 1);
    }

    /// Notes that this gateway has just changed a worktree on disk, and asks for a fresh look.
    pub fn altered(&mut self, id: &WorktreeId, now: Instant) {
        let Some(record) = self.trees.get(id).map(|tree| &tree.record) else { return };
        if let Some(repo) = self.repos.get_mut(&record.repo) {
            repo.altered.push((record.path.clone(), now));
            repo.schedule.want_survey(now);
            repo.schedule.changed(id, now);
            self.effects.rescheduled.push(record.repo.clone());
        }
    }

    /// Drops a worktree from the catalog, and remembers it as removed.
    pub fn forget_worktree(&mut self, id: &WorktreeId, now: Instant) {
        let report = Removal { removed: true, id: Some(id.clone()), ..Removal::default() };
        self.removed(id, report, now);
    }

    /// Keeps the report for a caller who lost the reply: it says where work was saved.
    pub fn removed(&mut self, id: &WorktreeId, report: Removal, now: Instant) {
        self.altered(id, now);
        self.set_footprint(id, Footprint::default(), Instant::now());
        let Some(WorktreeEntry { record, .. }) = self.trees.remove(id) else { return };
        self.schedule(&record.repo).into_iter().for_each(|schedule| schedule.remove(id));
        let last_word = WorktreeRecord { gone: true, ..record.clone() };
        self.effects.writes.push(Write::Put(Record::Worktree(last_word.into())));
        self.effects.writes.push(Write::Delete(Key::Worktree(id.clone())));
        self.effects.changes.push(Change::WorktreeRemoved { id: id.clone() });
        let record = WorktreeRecord {
            copies: Default::default(),
            comments: Default::default(),
            removal: None,
            ..record
        };
        remember(&mut self.gone_trees, (record, Removal { losses: Vec::new(), ..report }));
    }

    /// Drops a repository and its worktrees from the catalog. No file is touched.
    pub fn forget_repo(&mut self, id: &RepoId, now: Instant) {
        let ids: Vec<_> = self.worktrees_of(id).map(|tree| tree.record.id.clone()).collect();
        ids.iter().for_each(|id| self.forget_worktree(id, now));
        // Their folders are still there, so removing one must not pass for done.
        self.gone_trees.retain(|(record, _)| record.repo != *id);
        let Some(RepoEntry { record, .. }) = self.repos.remove(id) else { return };
        self.effects.writes.push(Write::Delete(Key::Repo(id.clone())));
        self.effects.changes.push(Change::RepoRemoved { id: id.clone() });
        remember(&mut self.gone_repos, record);
    }

    fn tell(&mut self, id: &WorktreeId) {
        let view = self.view(id).map(|worktree| Change::Worktree { worktree: worktree.into() });
        self.effects.changes.extend(view.ok());
    }
}
