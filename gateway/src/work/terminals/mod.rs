//! Terminals: their records, their start and close, and the workers behind them.

pub mod calls;
pub mod directory;
mod environment;
pub mod fleet;
mod lifecycle;
mod login;
mod profiles;
mod recovery;
pub mod registry;
pub mod resources;
mod restart;
pub mod supervision;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use berth_shared::ipc::terminal::Common;
use berth_shared::process::Identity;
use berth_shared::profile::Profile;
use tokio::sync::mpsc;

use self::calls::WorkerCalls;
use self::environment::Environment;
use self::fleet::Fleet;
pub use self::lifecycle::NewTerminal;
use self::resources::Resources;
use self::supervision::{Custody, Supervision};
use crate::config::Config;
use crate::health::Health;
use crate::work::events::Events;
use crate::work::storage::journal::Journal;
use crate::work::storage::store::Store;
use crate::work::storage::tombstones::Tombstones;
use crate::work::workers::disk::DiskPool;
use crate::work::workers::template::Template;

/// How often the runtime directory is searched for workers, and what has expired is dropped.
pub const ROUND: Duration = Duration::from_secs(2);

/// Starts, restarts and closes terminals, and finds those of earlier gateways.
///
/// Every record names a worker process that existed when it was written, and a terminal that is
/// closed never runs again. It knows nothing of worktrees, agents or pages beyond their fields in a
/// record.
pub struct TerminalService {
    config: Arc<Config>,
    health: Arc<Health>,
    journal: Arc<Journal>,
    store: Arc<Store>,
    disk: Arc<DiskPool>,
    tombstones: Tombstones,
    template: Template,
    pub environment: Environment,
    pub fleet: Arc<Fleet>,
    pub calls: WorkerCalls,
    pub resources: Arc<Resources>,
    pub supervision: Arc<Supervision>,
}

impl TerminalService {
    /// `identity` and `port` are the gateway's. Supervisors run on the current runtime.
    pub fn new(
        config: &Arc<Config>,
        health: &Arc<Health>,
        journal: &Arc<Journal>,
        store: &Arc<Store>,
        disk: &Arc<DiskPool>,
        events: &Arc<Events>,
        (identity, port): (Identity, u16),
    ) -> Arc<Self> {
        let (adoptions, found) = mpsc::unbounded_channel();
        let fleet = Arc::new(Fleet::new(journal.clone(), events.clone(), adoptions));
        let runtime_dir = config.runtime_dir.clone();
        let calls = WorkerCalls { runtime_dir, fleet: fleet.clone(), read_only: false };
        let supervision = Arc::new(Supervision {
            config: config.clone(),
            journal: journal.clone(),
            disk: disk.clone(),
            fleet: fleet.clone(),
            calls: calls.clone(),
            custody: Custody::default(),
        });
        tokio::spawn(supervision.clone().adopt_workers(found));
        let resources = Arc::new(Resources {
            config: config.clone(),
            journal: journal.clone(),
            disk: disk.clone(),
            fleet: fleet.clone(),
            calls: calls.clone(),
            identity,
            port,
            containment: OnceLock::new(),
            admission: Default::default(),
            sampler: Default::default(),
        });
        let appearances = config.agents.profiles.iter().filter_map(Profile::appearance).collect();
        Arc::new(Self {
            config: config.clone(),
            health: health.clone(),
            journal: journal.clone(),
            store: store.clone(),
            disk: disk.clone(),
            tombstones: Tombstones::read(&config.runtime_dir),
            template: Template::new(Common { appearances }),
            environment: Environment::new(config, disk.clone()),
            fleet,
            calls,
            resources,
            supervision,
        })
    }
}
