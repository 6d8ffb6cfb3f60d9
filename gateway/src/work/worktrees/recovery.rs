//! Takes in the records of earlier gateways, and goes on with what they left unfinished.

use std::sync::Arc;
use std::time::Instant;

use berth_shared::Result;
use berth_shared::ipc::record::{Record, WorktreeRecord};
use berth_shared::worktree::HookState;

use super::WorktreeService;

impl WorktreeService {
    /// Takes in what only the store holds, as after a reboot. The mirror's copy is never older.
    pub fn load(self: &Arc<Self>, records: &[Record]) {
        self.restore(records);
        self.write_all();
    }

    /// Writes every record again, for a runtime directory that was emptied.
    pub fn write_all(&self) {
        self.edit(|catalog| catalog.write_all());
    }

    /// Whether the store's records have been taken in.
    pub(super) fn is_loaded(&self) -> bool {
        self.terminals.fleet.read(|registry| registry.is_loaded())
    }

    /// Waits until a selector that fits nothing means that there is nothing.
    pub(super) async fn loaded(&self) -> Result<()> {
        // The mirror has every repository or, after a reboot, none.
        if self.read(|catalog| catalog.repos().next().is_some()) {
            return Ok(());
        }
        tokio::select! {
            biased;
            () = self.terminals.fleet.until_any(|registry| registry.is_loaded()) => Ok(()),
            error = self.journal.store_trouble() => Err(error),
        }
    }

    /// Takes in the records that are new to the catalog, as those of the mirror are at start-up.
    pub fn restore(self: &Arc<Self>, records: &[Record]) {
        let journal = &self.journal;
        let (repos, trees) = self.edit(|catalog| {
            let current =
                || records.iter().filter(|record| !journal.queues().is_deleting(&record.key()));
            let (mut repos, mut trees) = (Vec::new(), Vec::new());
            for record in current() {
                if let Record::Repo(repo) = record
                    && catalog.repo(&repo.id).is_err()
                {
                    catalog.load_repo(repo.clone(), Instant::now());
                    repos.push(repo.id.clone());
                }
            }
            for record in current() {
                if let Record::Worktree(tree) = record
                    && catalog.worktree(&tree.id).is_err()
                    && catalog.load_worktree(WorktreeRecord::clone(tree).migrated())
                {
                    trees.push(WorktreeRecord::clone(tree));
                }
            }
            (repos, trees)
        });
        for record in records {
            if let Record::Draft(draft) = record {
                self.discard_left_over(draft);
            }
        }
        repos.iter().for_each(|repo| self.open_lane(repo));
        trees.into_iter().for_each(|record| self.resume(record));
    }

    fn resume(self: &Arc<Self>, record: WorktreeRecord) {
        let WorktreeRecord { id, repo, creating, setup, removal, pull_request, .. } = record;
        if pull_request.is_some_and(|request| request.is_open()) {
            self.follow_pull_requests();
        }
        if creating {
            let (repos, id) = (self.clone(), id.clone());
            // Holding the turn, so that a caller who repeats the create finds its name free.
            let turn =
                self.lane(&repo).ok().and_then(|lane| lane.creating.clone().try_lock_owned().ok());
            tokio::spawn(async move {
                let undone = repos.undo(&id, true).await;
                drop(turn);
                if !undone {
                    repos.keep_undoing(id).await;
                }
            });
        }
        if setup.is_some_and(|run| run.state == HookState::Running) {
            tokio::spawn(self.clone().follow_setup(id.clone()));
        }
        if let Some(removal) = removal.filter(|removal| !removal.failed)
            && let Some(claim) = self.claim(&id)
        {
            tokio::spawn(self.clone().resume_removal(claim, removal));
        }
    }
}
