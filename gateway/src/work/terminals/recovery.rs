//! Checks records against the operating system on their way into the registry.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Record, TerminalRecord};
use berth_shared::ipc::terminal::{BEAT_INTERVAL, Call};
use berth_shared::paths::RuntimeDir;
use berth_shared::process::{Identity, Verdict};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;

use super::registry::{Evidence, Found, Registry};
use super::{ROUND, TerminalService};
use crate::runtime_dir;
use crate::work::workers::blocking;

/// A worker puts its report back at its next beat, and the round after that adopts it.
const ALL_FOUND_AFTER: Duration = BEAT_INTERVAL.saturating_add(ROUND).saturating_add(ROUND);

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

impl TerminalService {
    /// Takes in the mirror, the workers that it does not know, and checkpoints that were not
    /// stored.
    pub async fn reconcile_runtime(&self, mirrored: Vec<Record>) {
        let dir = self.config.runtime_dir.clone();
        let found = blocking(move || examine(&dir, mirrored, |_| true)).await;
        self.fleet.apply(|registry| registry.restore(found, Timestamp::now()));
        self.adopt_strays().await.into_iter().for_each(|id| self.journal.save_screen(id));
    }

    /// Takes in what the store holds, each time that it is opened. `before_load` is called just
    /// before the registry counts as loaded.
    pub async fn reconcile_store(&self, records: Vec<Record>, before_load: impl FnOnce()) {
        let dir = self.config.runtime_dir.clone();
        let supervised: BTreeSet<_> = self.fleet.read(|registry| registry.live_workers());
        let needs_it = move |record: &TerminalRecord| {
            !supervised.contains(&(record.id.clone(), record.incarnation))
        };
        let mut found = blocking(move || examine(&dir, records, needs_it)).await;
        before_load();
        self.fleet.apply(|registry| {
            let queues = self.journal.queues();
            found.retain(|found| !queues.is_deleting(&found.record.key()));
            registry.load(found, Timestamp::now());
        });
    }

    /// Takes in reports that have no supervisor, as when a worker has put its files back.
    /// Returns the terminals that have a checkpoint in the runtime directory.
    pub async fn adopt_strays(&self) -> Vec<TerminalId> {
        let dir = self.config.runtime_dir.clone();
        let supervised = self.fleet.apply(|registry| registry.begin_search());
        let (strays, checkpoints) = blocking(move || {
            let (reports, checkpoints) = runtime_dir::list_workers(&dir);
            let strays = reports.iter().filter(|id| !supervised.contains(id)).filter_map(|id| {
                let (header, _) = runtime_dir::read_report(&dir, id)?;
                Some(gather(&dir, id, &header.worker))
            });
            (strays.collect::<Vec<_>>(), checkpoints)
        })
        .await;
        self.fleet.apply(|registry| {
            strays.into_iter().for_each(|stray| registry.adopt(stray, Timestamp::now()))
        });
        checkpoints
    }

    /// Has every running terminal save its screen, which a reboot would take.
    pub async fn checkpoint_all(&self) {
        let live = self.fleet.read(Registry::live);
        let checkpoints = live.into_iter().map(async |record| {
            if let Ok((true, _)) = self.calls.ask_once::<bool>(&record, &Call::Checkpoint).await {
                self.journal.save_screen(record.id);
            }
        });
        futures_util::future::join_all(checkpoints).await;
    }

    /// Waits for the store if it alone has the terminal of this key.
    pub async fn recall_key(&self, key: Option<&str>) -> Result<()> {
        if key.is_none_or(|key| !self.tombstones.has_key(key)) {
            return Ok(());
        }
        let knows = |registry: &Registry| registry.is_loaded() || registry.with_key(key).is_some();
        tokio::select! {
            biased;
            () = self.fleet.until_any(knows) => Ok(()),
            error = self.journal.store_trouble() => {
                Err(error.hint("the key is that of a closed terminal; try again, or use another"))
            }
        }
    }

    /// Waits until a terminal that is not on record cannot be running either. It can be for a few
    /// seconds, if the runtime directory was emptied and the store has not been read.
    pub async fn look_for(&self, id: &TerminalId) {
        if !self.tombstones.has_id(id) {
            let knows = |registry: &Registry| registry.is_loaded() || registry.entry(id).is_ok();
            let left = ALL_FOUND_AFTER.saturating_sub(self.health.uptime());
            let _ = tokio::time::timeout(left, self.fleet.until_any(knows)).await;
        }
    }
}
