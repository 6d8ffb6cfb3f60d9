//! Checks records against the operating system on their way into the registry.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Record, TerminalRecord};
use berth_shared::paths::RuntimeDir;
use berth_shared::process::{Identity, Verdict};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;

use super::registry::{Evidence, Found};
use super::{Server, blocking};
use crate::runtime_dir;

/// The report is read after the verdict, so that a dead worker's is its last.
fn gather(dir: &RuntimeDir, id: &TerminalId, worker: &Identity) -> Evidence {
    let dead = matches!(worker.verify(), Ok(Verdict::Dead | Verdict::Foreign));
    let (header, report) =
        runtime_dir::read_report(dir, id).filter(|(header, _)| header.worker == *worker).unzip();
    Evidence { dead, header, report: report.flatten() }
}

/// Gathers evidence for the terminals among `records` that `needs_it`.
fn examine(
    dir: &RuntimeDir,
    records: Vec<Record>,
    needs_it: impl Fn(&TerminalRecord) -> bool,
) -> Vec<Found> {
    let examined = records.into_iter().map(|record| {
        let evidence = match &record {
            Record::Terminal(terminal) if terminal.state != State::Ended && needs_it(terminal) => {
                gather(dir, &terminal.id, &terminal.worker)
            }
            _ => Evidence::default(),
        };
        Found { record, evidence }
    });
    examined.collect()
}

/// The records of repositories and worktrees, and the rest.
fn split(records: Vec<Record>) -> (Vec<Record>, Vec<Record>) {
    records.into_iter().partition(|record| {
        matches!(record, Record::Repo(_) | Record::Worktree(_) | Record::Draft(_))
    })
}

impl Server {
    /// Takes in the mirror, the workers that it does not know, and checkpoints that were not stored.
    pub async fn reconcile_runtime(self: &Arc<Self>, mirrored: Vec<Record>) {
        let dir = self.config.runtime_dir.clone();
        let (of_repos, mirrored) = split(mirrored);
        let found = blocking(move || examine(&dir, mirrored, |_| true)).await;
        self.apply(|registry| registry.restore(found, Timestamp::now()));
        self.adopt_strays().await.into_iter().for_each(|id| self.journal.save_screen(id));
        // Last, since a removal that goes on must find every terminal.
        self.repos.restore(&of_repos);
    }

    /// Takes in what the store holds, each time that it is opened.
    pub async fn reconcile_store(self: &Arc<Self>, records: Vec<Record>) {
        self.tokens.load(&records);
        let (of_repos, records) = split(records);
        let dir = self.config.runtime_dir.clone();
        let supervised: BTreeSet<_> = self.fleet.read(|registry| registry.live_workers());
        let needs_it = move |record: &TerminalRecord| {
            !supervised.contains(&(record.id.clone(), record.incarnation))
        };
        let mut found = blocking(move || examine(&dir, records, needs_it)).await;
        self.repos.load(&of_repos);
        self.apply(|registry| {
            let queues = self.journal.queues();
            found.retain(|found| !queues.is_deleting(&found.record.key()));
            registry.load(found, Timestamp::now());
        });
    }

    /// Takes in reports that no supervisor attends to, as when a worker has put its files back.
    /// Returns the terminals that have a checkpoint in the runtime directory.
    pub async fn adopt_strays(self: &Arc<Self>) -> Vec<TerminalId> {
        let dir = self.config.runtime_dir.clone();
        let supervised = self.apply(|registry| registry.begin_search());
        let (strays, checkpoints) = blocking(move || {
            let (reports, checkpoints) = runtime_dir::list_workers(&dir);
            let strays = reports.iter().filter(|id| !supervised.contains(id)).filter_map(|id| {
                let (header, _) = runtime_dir::read_report(&dir, id)?;
                Some(gather(&dir, id, &header.worker))
            });
            (strays.collect::<Vec<_>>(), checkpoints)
        })
        .await;
        self.apply(|registry| {
            strays.into_iter().for_each(|stray| registry.adopt(stray, Timestamp::now()))
        });
        checkpoints
    }
}
