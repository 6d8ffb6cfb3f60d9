//! Shares the registry between tasks, and carries out what each change to it calls for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::terminal::Terminal;
use tokio::sync::{mpsc, watch};

use super::registry::{Effects, Registry};
use crate::work::events::Events;
use crate::work::storage::journal::Journal;

/// Owns the registry. Every change to it goes through [`Fleet::apply`].
pub struct Fleet {
    state: Mutex<State>,
    journal: Arc<Journal>,
    events: Arc<Events>,
    /// Runs that need a supervisor. The registry names each at most once.
    adoptions: mpsc::UnboundedSender<TerminalRecord>,
    any_change: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    registry: Registry,
    /// Wakes those who wait on one terminal. An entry goes with the change that it announces.
    waiters: HashMap<TerminalId, watch::Sender<()>>,
}

impl Fleet {
    pub fn new(
        journal: Arc<Journal>,
        events: Arc<Events>,
        adoptions: mpsc::UnboundedSender<TerminalRecord>,
    ) -> Self {
        Self {
            state: Mutex::default(),
            journal,
            events,
            adoptions,
            any_change: watch::Sender::default(),
        }
    }

    /// Looks at the registry, under its lock.
    pub fn read<T>(&self, look: impl FnOnce(&Registry) -> T) -> T {
        look(&self.state().registry)
    }

    /// A copy of a terminal's record. It fails as [`Registry::entry`] does.
    pub fn record(&self, id: &TerminalId) -> Result<TerminalRecord> {
        self.read(|registry| registry.record(id).cloned())
    }

    /// A terminal as clients see it. It fails as [`Registry::entry`] does.
    pub fn terminal(&self, id: &TerminalId) -> Result<Terminal> {
        self.read(|registry| registry.terminal(id))
    }

    /// The terminal that a repeated create with this key means.
    pub fn with_key(&self, key: Option<&str>) -> Option<TerminalId> {
        self.read(|registry| registry.with_key(key).cloned())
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// Changes the registry. The records are queued and the events sent under its lock, which keeps
    /// both in the order of the changes.
    pub fn apply<T>(&self, change: impl FnOnce(&mut Registry) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state.registry);
        let Effects { writes, changes, touched, adoptions } = state.registry.take_effects();
        self.journal.write(writes);
        for id in &touched {
            state.waiters.remove(id);
        }
        if !(changes.is_empty() && touched.is_empty()) {
            self.any_change.send_replace(());
        }
        self.events.publish(changes);
        drop(state);
        adoptions.into_iter().for_each(|record| _ = self.adoptions.send(record));
        result
    }
}
