//! Repositories and worktrees: a catalog in memory, and the tasks that keep it and the disks in
//! step.

mod add;
mod browse;
mod calls;
mod catalog;
mod clone;
mod comments;
mod conflicts;
mod create;
mod diffs;
pub mod editing;
mod fetch;
mod folders;
mod for_agents;
mod hook;
mod lane;
mod notes;
mod operations;
mod ports;
mod recovery;
mod refresh;
mod removal;
mod rescues;
mod run;
mod scan;
mod terminals;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Instant;

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::repo::Location;
use berth_shared::worktree::{Ports, Repo, Worktree};
use berth_shared::{Code, Error, Result, limits};
use tokio::sync::{Semaphore, watch};

use self::catalog::{Catalog, Effects, RepoEntry, Surroundings, WorktreeEntry};
use self::clone::Clones;
pub use self::fetch::FETCH_DEADLINE;
use self::lane::Lane;
use self::operations::Operations;
use crate::config::WorktreeConfig;
use crate::in_use::InUse;
use crate::work::events::Events;
use crate::work::storage::journal::Journal;
use crate::work::terminals::TerminalService;
use crate::work::workers::disk::DiskPool;

/// Scans of all repositories at once. A stalled one gives its turn back within seconds.
const SCANS: usize = 4;
/// Surveys at once that calls have asked for, since one unknown name asks for all repositories.
const REFRESHES: usize = 4;

/// Owns the catalog of repositories and worktrees, and runs every job on their disks.
///
/// A create or a removal is on record before it touches the disk, and no terminal starts in a
/// worktree whose removal has begun.
pub struct WorktreeService {
    /// For the tasks that a borrowed service starts.
    this: Weak<Self>,
    terminals: Arc<TerminalService>,
    events: Arc<Events>,
    journal: Arc<Journal>,
    disk: Arc<DiskPool>,
    /// How many terminals hold a [`terminals::Lease`].
    leases: watch::Sender<usize>,
    config: WorktreeConfig,
    /// Taken before the registry's lock, never after it.
    catalog: Mutex<Catalog>,
    lanes: Mutex<HashMap<RepoId, Arc<Lane>>>,
    /// For paths outside every known repository.
    elsewhere: Lane,
    scans: Semaphore,
    refreshes: Semaphore,
    clones: Clones,
    operations: Operations,
    /// Held while a worktree's script starts, so that two calls start it once.
    script_turns: InUse<WorktreeId, tokio::sync::Mutex<()>>,
    changed: watch::Sender<()>,
}

impl Surroundings for WorktreeService {
    fn has_terminals(&self, id: &WorktreeId) -> bool {
        self.terminals.fleet.read(|registry| {
            let mut open = registry.entries().filter(|entry| entry.record.closed_at.is_none());
            open.any(|entry| entry.record.spec.worktree.as_ref() == Some(id))
        })
    }

    fn free_ports(&self, path: &Path, taken: &[Ports]) -> Option<Ports> {
        ports::choose(&self.config.ports, path, taken)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl WorktreeService {
    pub fn new(
        config: WorktreeConfig,
        journal: Arc<Journal>,
        disk: Arc<DiskPool>,
        events: Arc<Events>,
        terminals: Arc<TerminalService>,
    ) -> Arc<Self> {
        let (catalog, lanes, elsewhere, changed, leases) = Default::default();
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            terminals,
            events,
            journal,
            disk,
            leases,
            config,
            catalog,
            lanes,
            elsewhere,
            scans: Semaphore::new(SCANS),
            refreshes: Semaphore::new(REFRESHES),
            clones: Clones::default(),
            operations: Operations::default(),
            script_turns: InUse::default(),
            changed,
        })
    }

    /// The folders of the repositories whose disks do not answer.
    pub fn stalled_paths(&self) -> Vec<String> {
        let repos = self.read(|catalog| catalog.repo_views()).into_iter();
        let stalled = berth_shared::worktree::RepoState::Stalled;
        repos.filter(|repo| repo.state == stalled).map(|repo| repo.path).collect()
    }

    /// Shows `look` all repositories and worktrees. None changes until it returns.
    pub fn with_views<T>(&self, look: impl FnOnce(Vec<Repo>, Vec<Worktree>) -> T) -> T {
        self.read(|catalog| look(catalog.repo_views(), catalog.views(None)))
    }

    fn this(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is only ever held in an Arc")
    }

    /// Checks a path that came from a client, and puts the home directory in the place of `~`.
    fn absolute(&self, text: &str) -> Result<PathBuf> {
        let expanded = self.terminals.environment.expand(text);
        let path = Path::new(&expanded);
        if !path.is_absolute() || expanded.len() > limits::PATH_BYTES || text.contains('\0') {
            return Err(Error::invalid(format!("{} is not an absolute path", quote(text)))
                .hint("start it with / or ~/"));
        }
        Ok(path.components().filter(|part| *part != Component::CurDir).collect())
    }

    fn read<T>(&self, look: impl FnOnce(&Catalog) -> T) -> T {
        look(&lock(&self.catalog))
    }

    /// Records are queued and events sent under the lock, which keeps them in order.
    fn edit<T>(&self, change: impl FnOnce(&mut Catalog) -> T) -> T {
        let mut catalog = lock(&self.catalog);
        let result = change(&mut catalog);
        let Effects { writes, changes, moves, rescheduled } = catalog.take_effects();
        if !moves.is_empty() {
            self.terminals.fleet.apply(|registry| registry.follow_moves(&moves));
        }
        for lane in rescheduled.iter().filter_map(|repo| self.lane(repo).ok()) {
            lane.wake.notify_one();
        }
        self.journal.write(writes);
        self.events.publish(changes);
        self.changed.send_replace(());
        result
    }

    fn edit_repo<T>(&self, id: &RepoId, change: impl FnOnce(&mut RepoEntry) -> T) -> Result<T> {
        self.edit(|catalog| catalog.edit_repo(id, change))
    }

    fn edit_worktree<T>(
        &self,
        id: &WorktreeId,
        change: impl FnOnce(&mut WorktreeEntry) -> T,
    ) -> Result<T> {
        self.edit(|catalog| catalog.edit_worktree(id, change))
    }

    /// Waits until `look` has an answer.
    async fn until<T>(&self, look: impl Fn(&Catalog) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(answer) = self.read(&look) {
                return answer;
            }
            let _ = changes.changed().await;
        }
    }

    /// Where a repository is, by the catalog.
    fn location(&self, repo: &RepoId) -> Result<Location> {
        self.read(|catalog| Ok(catalog.repo(repo)?.record.location.clone()))
    }

    fn lane(&self, repo: &RepoId) -> Result<Arc<Lane>> {
        let lane = lock(&self.lanes).get(repo).cloned();
        lane.ok_or_else(|| Error::new(Code::NotFound, format!("there is no repository {repo}")))
    }

    /// Starts following a repository, unless that has been done.
    fn open_lane(self: &Arc<Self>, repo: &RepoId) {
        lock(&self.lanes).entry(repo.clone()).or_insert_with(|| {
            let lane = Arc::new(Lane::default());
            let scanning = self.clone().keep_scanning(repo.clone(), lane.clone());
            let watching = self.clone().keep_watching(repo.clone(), lane.clone());
            let both = async { tokio::join!(scanning, watching) };
            tokio::spawn(lane.closed.clone().run_until_cancelled_owned(both));
            lane
        });
    }

    fn forget(&self, repo: &RepoId) {
        self.edit(|catalog| catalog.forget_repo(repo, Instant::now()));
        lock(&self.lanes).remove(repo).iter().for_each(|lane| lane.closed.cancel());
    }
}
