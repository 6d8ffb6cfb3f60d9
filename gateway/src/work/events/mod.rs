//! Numbers the changes to the workspace, and passes them on to subscribers.

mod revisions;

use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::Epoch;
use berth_shared::workspace::Change;
use tokio::sync::broadcast;

use self::revisions::RevisionLog;

/// Batches of changes that a subscriber may be behind before it gets a snapshot instead.
const QUEUED_REVISIONS: usize = 1024;

/// The changes that led to one revision.
pub type Revision = Arc<(u64, Vec<Change>)>;

/// Owns the order of revisions. A service publishes while it holds the lock of the state that
/// changed, so that whoever holds the locks of all services sees the state of exactly one revision.
pub struct Events {
    /// Tells this gateway's revisions from those of another.
    pub epoch: Epoch,
    state: Mutex<State>,
    revisions: broadcast::Sender<Revision>,
}

#[derive(Default)]
struct State {
    revision: u64,
    log: RevisionLog,
}

impl Events {
    pub fn new() -> Self {
        let revisions = broadcast::Sender::new(QUEUED_REVISIONS);
        Self { epoch: Epoch::generate(), state: Mutex::default(), revisions }
    }

    /// Sends changes, if there are any, as the next revision.
    pub fn publish(&self, changes: Vec<Change>) {
        if !changes.is_empty() {
            let mut state = self.state();
            state.revision += 1;
            let revision = Arc::new((state.revision, changes));
            state.log.push(revision.clone());
            let _ = self.revisions.send(revision);
        }
    }

    /// The current revision, and every later one.
    pub fn subscribe(&self) -> (u64, broadcast::Receiver<Revision>) {
        let state = self.state();
        (state.revision, self.revisions.subscribe())
    }

    /// The revisions after `revision` and every later one; `None` if they are not all kept.
    pub fn resume(&self, revision: u64) -> Option<(Vec<Revision>, broadcast::Receiver<Revision>)> {
        let state = self.state();
        let missed = state.log.last(state.revision.checked_sub(revision)?)?;
        Some((missed, self.revisions.subscribe()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
