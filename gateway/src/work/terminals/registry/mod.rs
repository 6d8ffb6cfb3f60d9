//! The one list of terminals and tabs, as a state machine with no I/O and no clock.
//!
//! Intents of clients are here, facts about workers in `facts`, and records that come back from
//! the mirror or the store in `recovery`. Each leaves [`Effects`] for the caller to carry out.

mod agents;
mod entry;
mod facts;
mod layout;
#[cfg(test)]
mod model;
mod moves;
mod recovery;

use std::collections::{BTreeMap, BTreeSet};

use berth_shared::ids::{Epoch, TerminalId};
use berth_shared::ipc::record::{CloseIntent, Key, Record, TerminalRecord};
use berth_shared::process::Identity;
use berth_shared::terminal::{State, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::workspace::{Change, Tab, Workspace};
use berth_shared::{Code, Error, Result};

pub use self::entry::Entry;
pub use self::layout::{Layout, Placement};
pub use self::recovery::{Evidence, Found};
use crate::config::Retention;
use crate::work::storage::journal::Write;

/// The terminals and tabs. A change queues [`Effects`], which the caller carries out.
#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<TerminalId, Entry>,
    pub layout: Layout,
    /// Closes of terminals that only the store may know, until it has been read.
    close_intents: BTreeMap<TerminalId, Timestamp>,
    /// Terminals whose worker, or what it left, a supervisor is seeing to. A start that failed is
    /// here too, with no entry.
    supervised: BTreeSet<TerminalId>,
    /// Runs that wait for the supervisor of an earlier run of their terminal to leave.
    waiting_runs: BTreeMap<TerminalId, TerminalRecord>,
    /// Terminals that a supervisor has left since the last search for strays began.
    left: BTreeSet<TerminalId>,
    /// The terminal that a client last said that its user is at, and when.
    focused: Option<(TerminalId, Timestamp)>,
    loaded: bool,
    /// Calls that are closing every terminal, during which none may start.
    pub draining: usize,
    effects: Effects,
}

/// What changes to the registry ask for: writes, events, wake-ups and supervisors.
#[derive(Debug, Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    /// What clients are told, as one revision.
    pub changes: Vec<Change>,
    /// Terminals about which anything is different.
    pub touched: BTreeSet<TerminalId>,
    /// Workers from before this gateway, each of which needs a supervisor.
    pub adoptions: Vec<TerminalRecord>,
}

impl Effects {
    /// Queues an event about a terminal, unless it is a page's.
    fn announce(&mut self, about: &Entry, change: Change) {
        self.changes.extend((!about.record.is_page()).then_some(change));
    }
}

impl Registry {
    /// Returns and clears the queued effects.
    pub fn take_effects(&mut self) -> Effects {
        for (id, tab) in self.layout.take_changes() {
            let (write, change) = match tab {
                Some(tab) => (Write::Put(Record::Tab(tab.clone())), Change::Tab { tab }),
                None => (Write::Delete(Key::Tab(id.clone())), Change::TabRemoved { id }),
            };
            self.effects.writes.push(write);
            self.effects.changes.push(change);
        }
        std::mem::take(&mut self.effects)
    }

    /// Looks a terminal up. An unknown id is `StorageStalled` until the store has been read.
    pub fn entry(&self, id: &TerminalId) -> Result<&Entry> {
        self.entries.get(id).ok_or_else(|| match self.loaded {
            true => Error::new(Code::NotFound, format!("there is no terminal {id}")),
            false => {
                let message =
                    format!("terminal {id} is not running, and the store has not been read yet");
                Error::new(Code::StorageStalled, message).hint("try again")
            }
        })
    }

    /// A terminal's record. It fails as [`Self::entry`] does.
    pub fn record(&self, id: &TerminalId) -> Result<&TerminalRecord> {
        self.entry(id).map(|entry| &entry.record)
    }

    /// A terminal as clients see it. It fails as [`Self::entry`] does.
    pub fn terminal(&self, id: &TerminalId) -> Result<Terminal> {
        self.entry(id).map(Entry::view)
    }

    /// The present record of the same run as `record`.
    pub fn current(&self, record: &TerminalRecord) -> Option<&TerminalRecord> {
        let now = &self.entries.get(&record.id)?.record;
        (now.worker == record.worker).then_some(now)
    }

    /// A create does not wait for the store, so a key can come to have two terminals. A create that
    /// is repeated means the later one.
    pub fn with_key(&self, key: Option<&str>) -> Option<&TerminalId> {
        let key = key?;
        let records = self.entries().map(|entry| &entry.record);
        let holders = records.filter(|record| record.spec.key.as_deref() == Some(key));
        holders.max_by_key(|record| record.created_at).map(|record| &record.id)
    }

    /// Every terminal in the order of the ids, closed ones and those of pages included.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// The terminals that may still have processes.
    pub fn unended(&self) -> impl Iterator<Item = &TerminalRecord> {
        self.entries().map(|entry| &entry.record).filter(|record| record.state != State::Ended)
    }

    /// Oldest first. The terminals of pages are in no list.
    pub fn terminals(&self, with_closed: bool) -> Vec<Terminal> {
        let listed = self.entries().filter(|entry| with_closed || entry.record.closed_at.is_none());
        let listed = listed.filter(|entry| !entry.record.is_page());
        let mut terminals: Vec<_> = listed.map(Entry::view).collect();
        terminals.sort_by_key(|terminal| terminal.created_at);
        terminals
    }

    /// The terminals that have not ended, and whose workers can be talked to.
    pub fn live(&self) -> Vec<TerminalRecord> {
        let live = self.entries().filter(|entry| {
            entry.record.state != State::Ended && entry.version_mismatch().is_none()
        });
        live.map(|entry| entry.record.clone()).collect()
    }

    /// The open terminals and the tabs. The caller adds repositories and worktrees.
    pub fn workspace(&self, epoch: Epoch, revision: u64) -> Workspace {
        self.workspace_of(self.terminals(false), self.layout.tabs(), epoch, revision)
    }

    /// As [`Self::workspace`], with only the tab that holds terminal `id`.
    pub fn tab_of(&self, id: Option<&TerminalId>, epoch: Epoch, revision: u64) -> Workspace {
        let tab = id.and_then(|id| self.layout.tab_of(id));
        let ids = tab.iter().flat_map(|tab| tab.root.terminals());
        let terminals = ids.filter_map(|id| self.terminal(id).ok()).collect();
        self.workspace_of(terminals, tab.into_iter().cloned().collect(), epoch, revision)
    }

    /// Notes that a user has turned to a terminal.
    pub fn focus(&mut self, id: TerminalId, now: Timestamp) -> Result<()> {
        self.entry(&id)?;
        self.focused = Some((id, now));
        Ok(())
    }

    /// The terminal with a pane that was last focused or created. One that has ended comes last.
    pub fn latest(&self) -> Option<&TerminalId> {
        let records = self.entries().map(|entry| &entry.record);
        let open = records.filter(|record| self.layout.tab_of(&record.id).is_some());
        let used_at = |record: &TerminalRecord| match &self.focused {
            Some((id, at)) if *id == record.id => *at,
            _ => record.created_at,
        };
        open.max_by_key(|record| (record.state != State::Ended, used_at(record)))
            .map(|record| &record.id)
    }

    fn workspace_of(
        &self,
        terminals: Vec<Terminal>,
        tabs: Vec<Tab>,
        epoch: Epoch,
        revision: u64,
    ) -> Workspace {
        Workspace {
            epoch,
            revision,
            loading: !self.loaded,
            terminals,
            tabs,
            repos: Vec::new(),
            worktrees: Vec::new(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded
    }

    pub fn supervised(&self) -> &BTreeSet<TerminalId> {
        &self.supervised
    }

    /// Whether the store has been read, and dead workers have been cleared up after.
    pub fn is_settled(&self) -> bool {
        let runs = |id| self.record(id).is_ok_and(|record| record.state != State::Ended);
        self.loaded && self.supervised.iter().all(runs)
    }

    /// Whether a terminal is on record and has a problem with its worker.
    pub fn is_silent(&self, id: &TerminalId) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.problem().is_some())
    }

    /// Fails if the terminal's worker speaks a version that this gateway does not.
    pub fn check_understood(&self, id: &TerminalId) -> Result<()> {
        let version_mismatch = self.entries.get(id).and_then(Entry::version_mismatch);
        version_mismatch.map_or(Ok(()), |why| {
            Err(Error::new(Code::WorkerUnreachable, why).hint("it can still be closed"))
        })
    }

    /// Takes in a terminal whose worker waits for its launch, unless its key is on record. Returns
    /// the terminal that holds the key then. The caller supervises a new one.
    pub fn create(
        &mut self,
        record: TerminalRecord,
        placement: Option<Placement>,
    ) -> Result<TerminalId> {
        if let Some(first) = self.with_key(record.spec.key.as_deref()) {
            return Ok(first.clone());
        }
        self.check_open()?;
        // So a release with children either finds a child here, or keeps it from starting.
        self.check_parent_of(&record.spec)?;
        if let Some(placement) = placement {
            self.record(&placement.beside)?;
            self.layout.split(&placement, record.id.clone())?;
        }
        let id = record.id.clone();
        self.supervised.insert(id.clone());
        self.insert(Entry::new(record), true);
        Ok(id)
    }

    /// The record of a terminal that may be started again.
    pub fn check_restart(&self, id: &TerminalId) -> Result<&TerminalRecord> {
        let record = self.record(id)?;
        self.check_open()?;
        let (code, why) = if record.closed_at.is_some() {
            (Code::TerminalClosed, "is closed, and a closed terminal never returns")
        } else if record.state != State::Ended || self.supervised.contains(id) {
            (Code::StillRunning, "has not ended")
        } else if record.worker.is_foreign() {
            (Code::WrongHost, "ran on another host")
        } else {
            return Ok(record);
        };
        Err(Error::new(code, format!("terminal {id} {why}")))
    }

    /// Gives an ended terminal a worker that waits for its launch. The caller supervises it.
    pub fn restart(
        &mut self,
        id: &TerminalId,
        worker: Identity,
        tmp_dir: std::path::PathBuf,
        cgroup: Option<berth_shared::cgroup::Cgroup>,
        profile: Option<String>,
    ) -> Result<TerminalRecord> {
        self.check_restart(id)?;
        self.supervised.insert(id.clone());
        self.update(id, |entry| {
            let mut record = entry.record.clone();
            record.earlier_end = record.exit.take().zip(record.ended_at.take());
            record.incarnation += 1;
            record.spec.profile = profile;
            (record.cgroup, record.out_of_memory) = (cgroup, None);
            (record.state, record.worker, record.child, record.tmp_dir) =
                (State::Starting, worker, None, Some(tmp_dir));
            *entry = Entry::new(record);
        });
        self.record(id).cloned()
    }

    /// Always succeeds. The terminal's supervisor sees the intent and ends its processes.
    pub fn close(&mut self, id: &TerminalId, now: Timestamp) {
        if self.entries.contains_key(id) {
            self.update(id, |entry| entry.close(now));
        } else if !self.loaded {
            let closed_at = *self.close_intents.entry(id.clone()).or_insert(now);
            let intent = Record::CloseIntent(CloseIntent { id: id.clone(), closed_at });
            self.effects.writes.push(Write::Put(intent));
        }
    }

    /// Sets or clears a terminal's title, and returns the terminal.
    pub fn rename(&mut self, id: &TerminalId, title: Option<String>) -> Result<Terminal> {
        // How the tests of a debug build cause a panic while the registry is locked.
        debug_assert_ne!(title.as_deref(), Some("\0panic"));
        self.update(id, |entry| (entry.record.title, entry.title_is_guessed) = (title, false));
        self.terminal(id)
    }

    /// Forgets ended terminals beyond the limits: those without a pane first, and oldest first.
    pub fn expire(&mut self, retention: &Retention, now: Timestamp) {
        let expirable = self.entries().filter_map(|entry| {
            let record = &entry.record;
            // Without its record, nothing would ever release an agent's worktree.
            let is_unreleased =
                record.spec.agent.as_ref().is_some_and(|agent| agent.shown.released_at.is_none());
            let is_busy = self.supervised.contains(&record.id) || record.is_being_released();
            let last = record.ended_at?.max(record.closed_at.unwrap_or(record.created_at));
            (self.loaded && !is_unreleased && !is_busy)
                .then(|| (entry.wants_pane(), last, record.id.clone()))
        });
        let mut ended: Vec<_> = expirable.collect();
        ended.sort();
        let surplus = ended.len().saturating_sub(retention.count);
        for (index, (has_pane, last, id)) in ended.into_iter().enumerate() {
            if index < surplus || (!has_pane && now.since(last) > retention.age) {
                self.remove(&id, now);
            }
        }
    }

    fn check_open(&self) -> Result<()> {
        match self.draining {
            0 => Ok(()),
            _ => Err(Error::new(Code::Busy, "the server is closing all terminals to stop")),
        }
    }

    fn insert(&mut self, entry: Entry, write: bool) {
        let id = entry.record.id.clone();
        self.effects.writes.extend(write.then(|| entry.put()));
        self.effects.announce(&entry, Change::Terminal { terminal: Box::new(entry.view()) });
        self.effects.touched.insert(id.clone());
        self.layout.fit(&entry.record, entry.wants_pane());
        self.entries.insert(id, entry);
    }

    /// Every change to a terminal goes through here, which keeps the record, the clients and the
    /// layout in step with it.
    fn update(&mut self, id: &TerminalId, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        let before = entry.clone();
        change(entry);
        if *entry == before {
            return;
        }
        self.effects.touched.insert(id.clone());
        if entry.record != before.record {
            self.effects.writes.push(entry.put());
            self.layout.fit(&entry.record, entry.wants_pane());
        }
        let terminal = entry.view();
        if terminal != before.view() {
            self.effects.announce(entry, Change::Terminal { terminal: Box::new(terminal) });
        }
    }

    fn remove(&mut self, id: &TerminalId, now: Timestamp) {
        let Some(mut entry) = self.entries.remove(id) else { return };
        self.layout.fit(&entry.record, false);
        self.effects.touched.insert(id.clone());
        // Until the store has deleted it, the mirror says that it is closed and its key is free.
        entry.close(now);
        entry.record.spec.key = None;
        self.effects.writes.push(entry.put());
        self.effects.writes.push(Write::Delete(Key::Terminal(id.clone())));
        self.effects.announce(&entry, Change::TerminalRemoved { id: id.clone() });
    }
}
