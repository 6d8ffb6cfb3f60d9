//! The work plane: the registry, the methods, and the workers behind them.

mod admission;
mod agents;
mod containment;
mod custody;
mod disk;
mod dispatch;
mod environment;
mod fleet;
mod journal;
mod link;
mod methods;
mod pages;
mod reconcile;
mod registry;
mod repos;
mod sampler;
mod store;
mod supervisor;
mod tokens;
mod tombstones;
mod webhook;

use std::os::unix::net::UnixListener;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use berth_shared::ipc::record::Record;
use berth_shared::ipc::terminal::Call;
use berth_shared::process::Identity;
use berth_shared::time::Timestamp;
use berth_shared::{Error, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use self::admission::Admission;
use self::containment::Containment;
pub use self::containment::foresee_containment;
use self::custody::Custody;
use self::disk::DiskPool;
use self::environment::Environment;
use self::fleet::Fleet;
use self::journal::Journal;
use self::pages::Pages;
use self::repos::Repos;
use self::sampler::Sampler;
use self::store::Store;
use self::tokens::Tokens;
use self::tombstones::Tombstones;
use crate::auth::Keyring;
use crate::bridge::Job;
use crate::config::Config;
use crate::health::Health;
use crate::runtime_dir::{self, Claim};
use crate::setup::Observed;

/// Threads for starting workers and for the runtime directory. Both take microseconds, or hang.
pub const BLOCKING_THREADS: usize = 16;
/// A healthy store opens in milliseconds, and its refusal should come in place of the ready line.
/// After this long the server is ready without it.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often the runtime directory is checked, and what has expired is dropped.
const ROUND: Duration = Duration::from_secs(2);
/// Listing the files of a thousand workers takes milliseconds. So while their folder is unchanged,
/// only every so many rounds look there for a worker that nobody supervises.
const ROUNDS_PER_IDLE_SEARCH: u32 = 15;
/// What each step of stopping may take.
const STOP_STEP: Duration = Duration::from_millis(900);

pub struct Server {
    config: Arc<Config>,
    health: Arc<Health>,
    setup: Arc<Observed>,
    identity: Identity,
    public_url: String,
    /// The TCP port that it listens on.
    port: u16,
    environment: Environment,
    journal: Arc<Journal>,
    fleet: Fleet,
    custody: Custody,
    tombstones: Tombstones,
    tokens: Tokens,
    store: Store,
    disk: DiskPool,
    pages: Pages,
    /// Set before any record is read or call is taken.
    containment: OnceLock<Containment>,
    admission: Admission,
    sampler: Sampler,
    repos: Arc<Repos>,
    agents: agents::Turns,
}

/// Runs something that may block, on a thread that nothing else waits for.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}

impl Server {
    /// Reads the mirror. Its tokens are in force at once; the other records are for [`Server::run`].
    pub fn new(
        config: Arc<Config>,
        health: Arc<Health>,
        keyring: Arc<Keyring>,
        setup: Arc<Observed>,
        public_url: String,
        port: u16,
    ) -> Result<(Arc<Self>, Vec<Record>)> {
        let journal =
            Journal::start(config.runtime_dir.clone(), health.clone()).map_err(Error::internal)?;
        let tokens = Tokens::new(keyring, journal.clone());
        let mirrored = runtime_dir::read_mirror(&config.runtime_dir);
        tokens.restore(&mirrored);
        if let Some(terminal) = berth_shared::paths::variable("BERTH_TERMINAL_ID") {
            tracing::warn!(
                ?terminal,
                "this server runs inside a terminal, and stops when that ends; start it from a \
                 service or a login of its own"
            );
        }
        if !runtime_dir::is_in_memory(&config.runtime_dir) {
            let path = &config.runtime_dir.0;
            tracing::warn!(
                ?path,
                "the runtime directory is not on tmpfs, so its disk can hold up creates and closes"
            );
        }
        let identity = Identity::of(std::process::id()).map_err(Error::internal)?;
        let server = Arc::new_cyclic(|server| Self {
            identity,
            repos: Repos::new(server.clone(), config.worktrees.clone()),
            environment: Environment::new(&config),
            fleet: Fleet::new(journal.clone()),
            custody: Custody::default(),
            tombstones: Tombstones::read(&config.runtime_dir),
            store: Store::default(),
            agents: agents::Turns::default(),
            disk: DiskPool::default(),
            pages: Pages::new(config.pages.max),
            containment: OnceLock::new(),
            admission: Admission::default(),
            sampler: Sampler::default(),
            config,
            health,
            setup,
            public_url,
            port,
            journal,
            tokens,
        });
        Ok((server, mirrored))
    }

    /// Adopts what runs, says that it is ready by sending the login link, and serves calls.
    pub async fn run(
        self: Arc<Self>,
        mirrored: Vec<Record>,
        claim: Claim,
        relisten: mpsc::Sender<UnixListener>,
        jobs: mpsc::Receiver<Job>,
        ready: oneshot::Sender<String>,
    ) {
        let health = self.health.clone();
        tokio::spawn(async move { health.work.beat().await });
        match Containment::probe(&self.config).await {
            Ok(containment) => drop(self.containment.set(containment)),
            Err(error) => return self.health.stop(Err(error)),
        }
        let fresh = mirrored.is_empty();
        self.reconcile_runtime(mirrored).await;
        self.review_custody().await;
        tokio::spawn(self.clone().drive_store(fresh));
        let _ =
            timeout(STORE_TIMEOUT, self.fleet.until_any(|registry| registry.is_settled())).await;
        if self.health.stopping.is_cancelled() {
            return;
        }
        tokio::spawn(self.clone().make_rounds(claim, relisten));
        let server = self.clone();
        tokio::spawn(async move { server.tokens.save_connections().await });
        tokio::spawn(self.clone().tend_agents());
        tokio::spawn(self.clone().announce());
        tokio::spawn(self.clone().watch_fleet());
        self.health.set_started();
        let _ = ready.send(self.login_url(&self.tokens.issue_code(None)));
        self.dispatch(jobs).await;
    }

    /// Saves what a reboot would take. Terminals run on.
    pub async fn wind_down(self: Arc<Self>) {
        // Under systemd, clients wait on the socket for the next gateway.
        if !self.setup.get().socket_activated {
            let dir = self.config.runtime_dir.clone();
            blocking(move || runtime_dir::remove_socket(&dir)).await;
        }
        let checkpoints =
            self.fleet.read(|registry| registry.live()).into_iter().map(async |record| {
                if let Ok((true, _)) = self.ask_once::<bool>(&record, &Call::Checkpoint).await {
                    self.journal.save_screen(record.id);
                }
            });
        let _ = timeout(STOP_STEP, futures_util::future::join_all(checkpoints)).await;
        let _ = timeout(STOP_STEP, self.journal.drained()).await;
        let _ = timeout(STOP_STEP, self.store.close(&self.health)).await;
        self.containment.get().into_iter().for_each(Containment::leave);
    }

    fn containment(&self) -> &Containment {
        self.containment.get().expect("probed first")
    }

    fn login_url(&self, code: &str) -> String {
        format!("{}/#code={code}", self.public_url)
    }

    async fn make_rounds(self: Arc<Self>, mut claim: Claim, relisten: mpsc::Sender<UnixListener>) {
        let mut workers_changed_at = None;
        let mut unchanged_rounds = 0u32;
        loop {
            tokio::time::sleep(ROUND).await;
            if self.health.stopping.is_cancelled() {
                // The lock is held until the process ends.
                return std::mem::forget(claim);
            }
            let renewed;
            (renewed, claim) = blocking(move || (claim.renew(), claim)).await;
            match renewed {
                Ok(None) => {}
                Ok(Some(listener)) => {
                    tracing::warn!("files had vanished from the runtime directory, and are back");
                    let _ = relisten.send(listener).await;
                    self.apply(|registry| registry.write_all());
                    self.tokens.write_all();
                    self.repos.write_all();
                }
                Err(error) => tracing::warn!(%error, "cannot restore the runtime directory"),
            }
            let dir = self.config.runtime_dir.clone();
            let changed_at = blocking(move || runtime_dir::workers_changed_at(&dir)).await;
            unchanged_rounds =
                if changed_at == workers_changed_at { unchanged_rounds + 1 } else { 0 };
            workers_changed_at = changed_at;
            // Twice after a change, since the folder's clock does not tell two quick ones apart.
            if unchanged_rounds < 2 || unchanged_rounds.is_multiple_of(ROUNDS_PER_IDLE_SEARCH) {
                self.adopt_strays().await;
            }
            self.review_custody().await;
            self.close_stray_pages();
            self.apply(|registry| registry.expire(&self.config.retention, Timestamp::now()));
            self.tokens.expire(Timestamp::now());
        }
    }
}
