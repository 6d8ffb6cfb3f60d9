//! Shares the registry between tasks, and carries out what each change to it calls for.

mod revisions;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::{Epoch, TerminalId};
use berth_shared::workspace::{Change, Workspace};
use tokio::sync::{broadcast, watch};

use self::revisions::RevisionLog;
use super::Server;
use super::journal::Journal;
use super::registry::{Effects, Registry};

/// Batches of changes that a subscriber may be behind before it gets a snapshot instead.
const QUEUED_REVISIONS: usize = 1024;

/// The changes that led to one revision.
pub type Revision = Arc<(u64, Vec<Change>)>;

pub struct Fleet {
    pub epoch: Epoch,
    state: Mutex<State>,
    journal: Arc<Journal>,
    revisions: broadcast::Sender<Revision>,
    any_change: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    registry: Registry,
    revision: u64,
    log: RevisionLog,
    /// Wakes those who wait on one terminal. An entry goes with the change that it announces.
    waiters: HashMap<TerminalId, watch::Sender<()>>,
}

impl Fleet {
    pub fn new(journal: Arc<Journal>) -> Self {
        Self {
            epoch: Epoch::generate(),
            state: Mutex::default(),
            journal,
            revisions: broadcast::Sender::new(QUEUED_REVISIONS),
            any_change: watch::Sender::default(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Registry) -> T) -> T {
        look(&self.state().registry)
    }

    /// Waits until `look` has an answer, asking again whenever terminal `id` changes.
    pub async fn until<T>(&self, id: &TerminalId, look: impl Fn(&Registry) -> Option<T>) -> T {
        loop {
            let mut change = {
                let mut state = self.state();
                if let Some(answer) = look(&state.registry) {
                    return answer;
                }
                state.waiters.entry(id.clone()).or_default().subscribe()
            };
            let _ = change.changed().await;
        }
    }

    /// Waits until `holds`, asking again after every change.
    pub async fn until_any(&self, holds: impl Fn(&Registry) -> bool) {
        let mut changes = self.any_change.subscribe();
        while !self.read(&holds) && changes.changed().await.is_ok() {}
    }

    /// The workspace, and every change after it.
    pub fn subscribe(&self) -> (Workspace, broadcast::Receiver<Revision>) {
        let state = self.state();
        (state.registry.workspace(self.epoch.clone(), state.revision), self.revisions.subscribe())
    }

    /// The revisions after `revision` and every later one; `None` if they are not all kept.
    pub fn resume(&self, revision: u64) -> Option<(Vec<Revision>, broadcast::Receiver<Revision>)> {
        let state = self.state();
        let missed = state.log.last(state.revision.checked_sub(revision)?)?;
        Some((missed, self.revisions.subscribe()))
    }

    /// Sends changes to what the registry does not hold, as the next revision.
    pub fn publish(&self, changes: Vec<Change>) {
        self.add_revision(&mut self.state(), changes);
    }

    fn add_revision(&self, state: &mut State, changes: Vec<Change>) {
        if !changes.is_empty() {
            state.revision += 1;
            let revision = Arc::new((state.revision, changes));
            state.log.push(revision.clone());
            let _ = self.revisions.send(revision);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl Server {
    /// Changes the registry. The records are queued and the events sent under its lock, which keeps
    /// both in the order of the changes.
    pub fn apply<T>(self: &Arc<Self>, change: impl FnOnce(&mut Registry) -> T) -> T {
        let fleet = &self.fleet;
        let mut state = fleet.state();
        let result = change(&mut state.registry);
        let Effects { writes, changes, touched, adoptions } = state.registry.take_effects();
        fleet.journal.write(writes);
        for id in &touched {
            state.waiters.remove(id);
        }
        if !(changes.is_empty() && touched.is_empty()) {
            fleet.any_change.send_replace(());
        }
        fleet.add_revision(&mut state, changes);
        drop(state);
        adoptions.into_iter().for_each(|record| self.adopt_worker(record));
        result
    }
}
