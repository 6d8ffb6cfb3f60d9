//! Takes every change to a record to the runtime directory at once, and to the store behind.
//!
//! Changes to one record replace each other while they wait, so each queue holds one entry for each
//! record that has changed or gone since its last write. A copy leaves the runtime directory only
//! after the store has committed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Key, Record};
use berth_shared::ipc::store::Batch;
use berth_shared::paths::RuntimeDir;
use berth_shared::stats::{FleetSample, PlaneState};
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::tombstones;
use crate::health::Health;
use crate::runtime_dir;

/// Screens in one transaction, so that a record never waits long behind them.
const SCREENS_PER_BATCH: usize = 16;
/// How long a change that is safe in the runtime directory also waits for a healthy store.
const COMMIT_TIMEOUT: Duration = Duration::from_millis(500);
/// How often a wait for the store looks whether the store has stalled.
const HEALTH_POLL: Duration = Duration::from_millis(100);
const MIRROR_RETRY: Duration = Duration::from_secs(1);

/// One change to the records.
#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Put(Record),
    Delete(Key),
}

/// Stands for all writes up to some point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// What waits to be written. `None` is a removal.
#[derive(Default)]
pub struct Queues {
    last: Ticket,
    pub mirror: BTreeMap<Key, Option<Record>>,
    store: BTreeMap<Key, (Ticket, Option<Record>)>,
    screens: BTreeSet<TerminalId>,
    /// A later one takes its place.
    sample: Option<FleetSample>,
    /// Terminals that are no longer on record, whose checkpoints nobody will take.
    dropped_screens: Vec<TerminalId>,
    /// Of the closed terminals that are about to leave the mirror.
    tombstones: Vec<tombstones::Digest>,
}

impl Queues {
    /// Queues a write for the store and, where needed, the mirror. It replaces one of the same key.
    pub fn push(&mut self, write: Write) {
        self.last.0 += 1;
        match write {
            Write::Put(record) => {
                self.mirror.insert(record.key(), Some(record.clone()));
                self.store.insert(record.key(), (self.last, Some(record)));
            }
            Write::Delete(key) => {
                // Other records say themselves that they are closed, revoked or gone.
                if matches!(key, Key::Tab(_) | Key::Repo(_) | Key::Preview(_) | Key::Note(_)) {
                    self.mirror.insert(key.clone(), Some(Record::Removed(key.clone())));
                }
                self.store.insert(key, (self.last, None));
            }
        }
    }

    /// What to commit next. It stays queued until [`Queues::handle_commit`], but for the screens.
    pub fn batch(&mut self) -> (Batch, Ticket) {
        let mut batch = Batch { sample: self.sample.take(), ..Batch::default() };
        for (key, (_, record)) in &self.store {
            match record {
                Some(record) => batch.puts.push(record.clone()),
                None => batch.deletes.push(key.clone()),
            }
        }
        batch
            .screens
            .extend(std::iter::from_fn(|| self.screens.pop_first()).take(SCREENS_PER_BATCH));
        (batch, self.last)
    }

    /// Drops the writes up to `ticket`, and queues the removal of mirror copies no longer needed.
    pub fn handle_commit(&mut self, ticket: Ticket) {
        for (key, (_, record)) in self.store.extract_if(.., |_, (written, _)| *written <= ticket) {
            if let (Key::Terminal(id), None) = (&key, &record) {
                self.screens.remove(id);
                self.dropped_screens.push(id.clone());
            }
            if !record.as_ref().is_some_and(is_needed_without_store) {
                if let Some(Record::Terminal(terminal)) = &record {
                    self.tombstones.extend(tombstones::digests(terminal));
                }
                self.mirror.insert(key, None);
            }
        }
    }

    /// Takes back the screens of a batch that was not committed.
    pub fn handle_failure(&mut self, screens: Vec<TerminalId>) {
        self.screens.extend(screens);
    }

    /// What the store has still to take.
    pub fn depth(&self) -> usize {
        self.store.len() + self.screens.len()
    }

    /// Whether the store's copy of a record is on its way out.
    pub fn is_deleting(&self, key: &Key) -> bool {
        matches!(self.store.get(key), Some((_, None)))
    }
}

/// All but a terminal that is closed and has left nothing behind.
pub fn is_needed_without_store(record: &Record) -> bool {
    match record {
        Record::Terminal(terminal) => {
            terminal.closed_at.is_none()
                || terminal.state != State::Ended
                || terminal.tmp_dir.is_some()
                || terminal.is_being_released()
        }
        _ => true,
    }
}

/// Queues writes for the mirror and the store, and lets callers wait until they are done.
pub struct Journal {
    queues: Mutex<Queues>,
    health: Arc<Health>,
    mirror_wanted: Condvar,
    pub store_wanted: Notify,
    /// The last pass over the mirror's queue, and what went wrong in it.
    mirrored: watch::Sender<(Ticket, Option<Error>)>,
    committed: watch::Sender<Ticket>,
}

impl Journal {
    /// Makes the journal, and starts the thread that writes the mirror in `dir`.
    pub fn start(dir: RuntimeDir, health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        let journal = Arc::new(Self {
            queues: Mutex::default(),
            health,
            mirror_wanted: Condvar::new(),
            store_wanted: Notify::new(),
            mirrored: watch::Sender::default(),
            committed: watch::Sender::default(),
        });
        let writer = journal.clone();
        std::thread::Builder::new()
            .name("mirror".to_owned())
            .spawn(move || writer.write_mirror(&dir))?;
        Ok(journal)
    }

    /// Locks the queues. No write can be queued while the guard is held.
    pub fn queues(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().expect("no holder panics")
    }

    /// Queues changes and wakes both writers. It does not wait for either.
    pub fn write(&self, writes: Vec<Write>) {
        if !writes.is_empty() {
            let mut queues = self.queues();
            writes.into_iter().for_each(|write| queues.push(write));
            self.mirror_wanted.notify_one();
            self.store_wanted.notify_one();
        }
    }

    /// Has the store take a terminal's checkpoint from the runtime directory.
    pub fn save_screen(&self, id: TerminalId) {
        self.queues().screens.insert(id);
        self.store_wanted.notify_one();
    }

    /// Queues a sample of the fleet for the store, in place of any that still waits.
    pub fn save_sample(&self, sample: FleetSample) {
        self.queues().sample = Some(sample);
        self.store_wanted.notify_one();
    }

    /// Notes that the store has committed up to `ticket`, and wakes those who wait for that.
    pub fn handle_commit(&self, ticket: Ticket) {
        let mut queues = self.queues();
        queues.handle_commit(ticket);
        if !queues.screens.is_empty() {
            self.store_wanted.notify_one();
        }
        if !queues.mirror.is_empty() {
            self.mirror_wanted.notify_one();
        }
        self.committed.send_replace(ticket);
    }

    /// Waits until all that has been written would survive the gateway.
    pub async fn mirrored(&self) -> Result<()> {
        let ticket = self.queues().last;
        let mut passes = self.mirrored.subscribe();
        let pass =
            passes.wait_for(|(reached, _)| *reached >= ticket).await.map_err(Error::internal)?;
        pass.1.clone().map_or(Ok(()), Err)
    }

    /// Waits until all that has been written would survive a reboot. Fails as soon as the store is
    /// known to have failed, and the writes then stay queued.
    pub async fn committed(&self) -> Result<()> {
        let ticket = self.queues().last;
        let mut commits = self.committed.subscribe();
        tokio::select! {
            biased;
            _ = commits.wait_for(|reached| *reached >= ticket) => Ok(()),
            error = self.store_trouble() => Err(error),
        }
    }

    /// For a change that has to work without the store: it is safe in the runtime directory, and
    /// in the store too if that answers promptly.
    pub async fn durable(&self) -> Result<()> {
        let mirrored = self.mirrored().await;
        match timeout(COMMIT_TIMEOUT, self.committed()).await {
            Ok(Ok(())) => Ok(()),
            _ => mirrored,
        }
    }

    /// Waits until the store has everything, screens too, or has failed.
    pub async fn drained(&self) {
        let _ = self.mirrored().await;
        let mut commits = self.committed.subscribe();
        let is_drained = |queues: &Queues| queues.store.is_empty() && queues.screens.is_empty();
        let drained =
            async { while !is_drained(&self.queues()) && commits.changed().await.is_ok() {} };
        tokio::select! {
            _ = drained => {}
            _ = self.store_trouble() => {}
        }
    }

    /// Fails if the store is known to have failed.
    pub fn check_store(&self) -> Result<()> {
        let (code, trouble) = match self.health.store().state {
            PlaneState::Ok | PlaneState::Starting => return Ok(()),
            PlaneState::Stalled => (Code::StorageStalled, "does not answer"),
            PlaneState::Full => (Code::StorageFull, "is full"),
            PlaneState::Failed => (Code::StorageFailed, "cannot be used"),
        };
        Err(Error::new(code, format!("the disk of the state directory {trouble}"))
            .hint("running terminals are not affected; the server's log has more"))
    }

    /// Waits until the store is not usable, and returns why. It never returns otherwise.
    pub async fn store_trouble(&self) -> Error {
        loop {
            match self.check_store() {
                Ok(()) => tokio::time::sleep(HEALTH_POLL).await,
                Err(error) => return error,
            }
        }
    }

    fn write_mirror(&self, dir: &RuntimeDir) {
        let (mut done, mut failed) = (Ticket::default(), BTreeMap::new());
        loop {
            let idle = |queues: &mut Queues| queues.last == done && queues.mirror.is_empty();
            let time_limit = if failed.is_empty() { Duration::MAX } else { MIRROR_RETRY };
            let woken = self.mirror_wanted.wait_timeout_while(self.queues(), time_limit, idle);
            let (mut queues, _) = woken.expect("no holder panics");
            failed.append(&mut queues.mirror);
            let dropped_screens = std::mem::take(&mut queues.dropped_screens);
            let tombstones = std::mem::take(&mut queues.tombstones);
            done = queues.last;
            drop(queues);

            runtime_dir::add_tombstones(dir, tombstones.as_flattened());
            dropped_screens.iter().for_each(|id| runtime_dir::remove_checkpoint(dir, id));
            let mut trouble = None;
            failed.retain(|key, record| {
                let written = runtime_dir::write_mirror(dir, key, record.as_ref());
                written.map_err(|error| trouble = Some(error)).is_err()
            });
            self.mirrored.send_replace((done, trouble));
        }
    }
}
