//! The work plane: services in layers, and their start and stop.
//!
//! Each module uses only those that are declared after it, which `tests/layers.rs` checks.

// One to a group, so that the formatter keeps their order.
mod api;

mod notifications;

mod agents;

mod links;

mod previews;

mod hosts;

mod pages;

mod worktrees;

mod terminals;

mod tokens;

mod copies;

mod notes;

mod events;

mod storage;

mod workers;

use std::net::SocketAddr;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::record::Record;
use berth_shared::process::Identity;
use berth_shared::time::Timestamp;
use berth_shared::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use self::agents::AgentService;
use self::api::Services;
use self::events::Events;
use self::hosts::HostService;
use self::links::Links;
use self::notes::ServerNotes;
use self::notifications::{Push, Webhook};
use self::pages::PageService;
use self::previews::{Origins, PreviewService};
use self::storage::journal::Journal;
use self::storage::store::Store;
pub use self::terminals::resources::containment::foresee_containment;
use self::terminals::{ROUND, TerminalService};
use self::tokens::Tokens;
use self::workers::blocking;
use self::workers::disk::DiskPool;
use self::worktrees::WorktreeService;
use crate::auth::Keyring;
use crate::bridge::{ForwardRequest, Job, RelayRequest};
use crate::config::Config;
use crate::health::Health;
use crate::runtime_dir::{self, Claim};
use crate::setup::Observed;

/// Threads for starting workers and for the runtime directory. Both take microseconds, or hang.
pub const BLOCKING_THREADS: usize = 16;
/// A healthy store opens in milliseconds, and its refusal should come in place of the ready line.
/// After this long the server is ready without it.
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// Listing the files of a thousand workers takes milliseconds. So while their folder is unchanged,
/// only every so many rounds look there for a worker that nobody supervises.
const ROUNDS_PER_IDLE_SEARCH: u32 = 15;
/// Memory is handed back once this many terminals have ended, if they were at least half of all.
const ENDED_FOR_RELEASE: usize = 10;
/// What each step of stopping may take.
const STOP_STEP: Duration = Duration::from_millis(900);

/// Where the server is reached.
pub struct Addresses {
    /// Where users open it.
    pub public_url: String,
    /// Not empty.
    pub listening: Vec<SocketAddr>,
}

/// The runtimes that carry traffic for others, each with the sockets that come for it.
pub struct Carriers {
    pub previews: Handle,
    pub forwards: mpsc::Receiver<ForwardRequest>,
    pub relay: Handle,
    pub relays: mpsc::Receiver<RelayRequest>,
}

/// Builds the services, hands each its records, and starts their tasks.
#[derive(Clone)]
pub struct WorkPlane(Arc<Services>);

impl WorkPlane {
    /// Reads the mirror. Its tokens are in force at once; the other records are for [`Self::run`].
    pub fn new(
        config: Arc<Config>,
        health: Arc<Health>,
        keyring: Arc<Keyring>,
        setup: Arc<Observed>,
        Addresses { public_url, listening }: Addresses,
        carriers: Carriers,
        runtime: &Handle,
    ) -> Result<(Self, Vec<Record>)> {
        let journal =
            Journal::start(config.runtime_dir.clone(), health.clone()).map_err(Error::internal)?;
        let tokens = Arc::new(Tokens::new(keyring.clone(), journal.clone()));
        let mirrored = runtime_dir::read_mirror(&config.runtime_dir);
        tokens.restore(&mirrored);
        let notes = ServerNotes::new(journal.clone(), &mirrored);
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
        let store = Store::new(config.clone(), health.clone(), journal.clone(), identity.clone());
        let store = Arc::new(store);
        let disk = Arc::new(DiskPool::default());
        let events = Arc::new(Events::new());
        let _inside = runtime.enter();
        let terminals = TerminalService::new(
            &config,
            &health,
            &journal,
            &store,
            &disk,
            &events,
            (identity, listening[0].port()),
        );
        let worktrees = WorktreeService::new(
            config.worktrees.clone(),
            journal.clone(),
            disk.clone(),
            events.clone(),
            terminals.clone(),
        );
        let pages =
            Arc::new(PageService::new(config.clone(), terminals.clone(), worktrees.clone()));
        let hosts = HostService::start(
            config.hosts.clone(),
            &health,
            &keyring,
            disk.clone(),
            &carriers.relay,
        );
        carriers.relay.spawn(hosts::relay::serve(hosts.clone(), keyring.clone(), carriers.relays));
        health.set_draining(runtime_dir::is_draining(&config.runtime_dir));
        let previews = PreviewService::new(
            &config,
            keyring,
            (journal.clone(), disk.clone()),
            (terminals.clone(), worktrees.clone(), hosts.clone()),
            Origins::new(&config, &public_url, &listening),
            carriers.previews,
            carriers.forwards,
        )?;
        let links = Arc::new(Links::new(terminals.clone()));
        let agents = Arc::new(AgentService::new(
            config.clone(),
            health.clone(),
            journal.clone(),
            terminals.clone(),
            worktrees.clone(),
        ));
        let push = Arc::new(Push::new(
            config.clone(),
            health.clone(),
            journal.clone(),
            disk.clone(),
            terminals.fleet.clone(),
            tokens.clone(),
            hosts.clone(),
        ));
        let services = Services {
            push,
            copies: copies::Copies::new(disk.clone()),
            config,
            health,
            setup,
            public_url,
            disk,
            journal,
            store,
            events,
            tokens,
            notes,
            terminals,
            worktrees,
            pages,
            hosts,
            previews,
            links,
            agents,
        };
        Ok((Self(Arc::new(services)), mirrored))
    }

    /// Adopts what runs, says that it is ready by sending the login link, and serves calls.
    pub async fn run(
        self,
        mirrored: Vec<Record>,
        claim: Claim,
        relisten: mpsc::Sender<UnixListener>,
        jobs: mpsc::Receiver<Job>,
        ready: oneshot::Sender<String>,
    ) {
        let Services {
            config, health, journal, disk, tokens, terminals, worktrees, agents, ..
        } = &*self.0;
        let beating = health.clone();
        tokio::spawn(async move { beating.work.beat().await });
        if let Err(error) = terminals.resources.probe().await {
            return health.stop(Err(error));
        }
        // After the probe, which may move the gateway to another cgroup.
        terminals.warm_up().await;
        let login = terminals.environment.login.clone();
        tokio::spawn(async move { login.check().await });
        let fresh = mirrored.is_empty();
        let (of_worktrees, others) = split(mirrored);
        terminals.reconcile_runtime(others).await;
        // After the terminals, since a removal that goes on must find them all.
        worktrees.restore(&of_worktrees);
        self.0.previews.restore(&of_worktrees);
        self.link_browser().await;
        terminals.supervision.review_custody().await;
        let plane = self.clone();
        tokio::spawn(async move { plane.0.store.run(fresh, |records| plane.load(records)).await });
        let _ = timeout(STORE_TIMEOUT, terminals.fleet.until_any(|registry| registry.is_settled()))
            .await;
        if health.stopping.is_cancelled() {
            return;
        }
        tokio::spawn(self.clone().make_rounds(claim, relisten));
        let services = self.0.clone();
        tokio::spawn(async move { services.tokens.save_connections().await });
        tokio::spawn(agents.clone().tend());
        tokio::spawn(terminals.resources.clone().watch_fleet());
        let webhook = Webhook {
            config: config.clone(),
            health: health.clone(),
            journal: journal.clone(),
            disk: disk.clone(),
            fleet: terminals.fleet.clone(),
            public_url: self.0.public_url.clone(),
        };
        tokio::spawn(webhook.run());
        tokio::spawn(self.0.push.clone().run());
        health.set_started();
        let _ = ready.send(self.0.login_url(&tokens.issue_first_code()));
        self.0.dispatch(jobs).await;
    }

    /// Saves what a reboot would take. Terminals run on.
    pub async fn wind_down(self) {
        let Services { config, setup, journal, store, terminals, .. } = &*self.0;
        // Under systemd, clients wait on the socket for the next gateway.
        if !setup.get().socket_activated {
            let dir = config.runtime_dir.clone();
            blocking(move || runtime_dir::remove_socket(&dir)).await;
        }
        let _ = timeout(STOP_STEP, terminals.checkpoint_all()).await;
        let _ = timeout(STOP_STEP, journal.drained()).await;
        let _ = timeout(STOP_STEP, store.close()).await;
        terminals.resources.leave();
    }

    /// Hands each service its share of what the store holds.
    async fn load(&self, records: Vec<Record>) {
        let Services { tokens, terminals, worktrees, previews, .. } = &*self.0;
        tokens.load(&records);
        self.0.notes.load(&records);
        let (of_worktrees, others) = split(records);
        previews.restore(&of_worktrees);
        terminals.reconcile_store(others, || worktrees.load(&of_worktrees)).await;
    }

    /// Makes the program that terminals have as their `BROWSER`.
    async fn link_browser(&self) {
        let dir = self.0.config.runtime_dir.clone();
        let executable = self.0.setup.get().executable.map(|it| it.path).unwrap_or_default();
        if let Err(cause) = blocking(move || runtime_dir::link_browser(&dir, &executable)).await {
            tracing::warn!(%cause, "programs in terminals cannot offer links");
        }
    }

    /// Puts the runtime directory back if it has vanished, adopts strays, and drops what has
    /// expired.
    async fn make_rounds(self, mut claim: Claim, relisten: mpsc::Sender<UnixListener>) {
        let Services {
            config, health, tokens, terminals, worktrees, pages, previews, links, ..
        } = &*self.0;
        let mut workers_changed_at = None;
        let mut unchanged_rounds = 0u32;
        let mut most_workers = 0;
        loop {
            tokio::time::sleep(ROUND).await;
            if health.stopping.is_cancelled() {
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
                    terminals.fleet.apply(|registry| registry.write_all());
                    tokens.write_all();
                    self.0.notes.write_all();
                    worktrees.write_all();
                    previews.write_all();
                    self.link_browser().await;
                    let _ = self.0.save_draining().await;
                }
                Err(error) => tracing::warn!(%error, "cannot restore the runtime directory"),
            }
            let dir = config.runtime_dir.clone();
            let changed_at = blocking(move || runtime_dir::workers_changed_at(&dir)).await;
            unchanged_rounds =
                if changed_at == workers_changed_at { unchanged_rounds + 1 } else { 0 };
            workers_changed_at = changed_at;
            // Twice after a change, since the folder's clock does not tell two quick ones apart.
            if unchanged_rounds < 2 || unchanged_rounds.is_multiple_of(ROUNDS_PER_IDLE_SEARCH) {
                terminals.adopt_strays().await;
            }
            if unchanged_rounds < 2 {
                let workers = terminals.fleet.read(|registry| registry.live_workers().len());
                most_workers = most_workers.max(workers);
                if unchanged_rounds == 1 && most_workers - workers >= workers.max(ENDED_FOR_RELEASE)
                {
                    most_workers = workers;
                    blocking(crate::sys::release_memory).await;
                }
            }
            terminals.supervision.review_custody().await;
            pages.close_strays();
            previews.tend();
            links.expire();
            if self.0.push.has_owner_device() {
                self.0.hosts.keep_watching();
            }
            terminals.fleet.apply(|registry| registry.expire(&config.retention, Timestamp::now()));
            tokens.expire(Timestamp::now());
        }
    }
}

/// The records of repositories, worktrees and previews, and the rest.
fn split(records: Vec<Record>) -> (Vec<Record>, Vec<Record>) {
    records.into_iter().partition(|record| {
        matches!(
            record,
            Record::Repo(_) | Record::Worktree(_) | Record::Draft(_) | Record::Preview(_)
        )
    })
}
