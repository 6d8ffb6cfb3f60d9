//! The relay: leads clients to other servers, and knows how each of them is doing.
//!
//! It stores nothing. Each host is the only truth for its terminals, and all that is held here is
//! the last that the host has said. Hosts are watched only while someone has a use for that, so that
//! of a hundred servers which all know each other, only the one that people log in to connects.

mod dial;
mod digest;
pub mod relay;
mod sources;
mod table;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use berth_client::tunnel::Tunnel;
use berth_shared::error::quote;
use berth_shared::hosts::{self, Host};
use berth_shared::ids::WorktreeId;
use berth_shared::ipc::disk::Job;
use berth_shared::ipc::hosts::EditHosts;
use berth_shared::methods::{
    FORWARD_ROUTE, FORWARD_WORKTREE, HostAdd, HostAdded, HostFacts, HostList, HostRemoved, HostRm,
    Hosts, Method,
};
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result, ids, limits};
use tokio::runtime::Handle;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, sleep, timeout};

use self::dial::Dialer;
pub use self::digest::Event;
use self::sources::Sources;
use self::table::{Connection, Table};
use crate::auth::{self, Keyring};
use crate::config::HostsConfig;
use crate::health::Health;
use crate::inbound::Duplex;
use crate::work::workers::disk::{DiskPool, Stuck};

/// How long hosts are watched after the last use of them: longer than a phone's screen stays off.
const WATCH_FOR: Duration = Duration::from_secs(600);
/// What a first list waits for the file, the DNS and the hosts' first answers.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1);
/// Under the minute after which proxies drop a quiet request.
pub const LONGEST_WAIT: Duration = Duration::from_secs(45);
/// Changes that come this close together go to a waiting client as one.
const GATHER: Duration = Duration::from_millis(100);
/// For a client to get through to a host. It is under the deadline of the clients' own handshakes.
const REACH_TIMEOUT: Duration = Duration::from_secs(8);

/// The hosts, and the tasks that find and watch them.
pub struct HostService {
    config: HostsConfig,
    /// What this server says of itself, by which a host is known to be this server.
    own: HostFacts,
    /// Tells this gateway's versions of the list from another's.
    epoch: String,
    table: Sender<Table>,
    /// Until when hosts are watched; `None` before their first use.
    wanted_until: Sender<Option<Instant>>,
    sources: Sources,
    dialer: Dialer,
    workers: Workers,
}

/// Runs the jobs that read files and ask name servers.
#[derive(Clone)]
struct Workers {
    disk: Arc<DiskPool>,
    stuck: Stuck,
}

impl Workers {
    /// The caller sets the deadline.
    async fn run<J: Job>(&self, job: J) -> Result<J::Output> {
        self.disk.start(job, &self.stuck).await?.answer().await
    }
}

impl HostService {
    /// Puts the hosts' shared token in force, and starts the tasks on `runtime`. They wait for a
    /// first use.
    pub fn start(
        config: HostsConfig,
        health: &Health,
        keyring: &Keyring,
        disk: Arc<DiskPool>,
        runtime: &Handle,
    ) -> Arc<Self> {
        if let Some(secret) = &config.token {
            let id = "hosts".parse().expect("it is a valid id");
            keyring.insert(auth::hash(secret), Token::full(id, Timestamp::now()));
        }
        let workers = Workers { disk, stuck: Stuck::default() };
        let service = Arc::new(Self {
            config,
            own: health.facts(),
            epoch: format!("{:08x}-", u32::from_ne_bytes(ids::random())),
            table: Sender::default(),
            wanted_until: Sender::default(),
            sources: Sources::default(),
            dialer: Dialer::new(workers.clone()),
            workers,
        });
        runtime.spawn(sources::follow_file(service.clone()));
        runtime.spawn(sources::follow_dns(service.clone()));
        service
    }

    /// Has the hosts watched, from now on for [`WATCH_FOR`].
    pub fn keep_watching(&self) {
        self.wanted_until.send_if_modified(|until| {
            let now = Instant::now();
            until.replace(now + WATCH_FOR).is_none_or(|before| before <= now)
        });
    }

    /// Waits until hosts are to be watched.
    async fn wanted(&self) {
        let is_wanted = |until: &Option<Instant>| until.is_some_and(|at| Instant::now() < at);
        let _ = self.wanted_until.subscribe().wait_for(is_wanted).await;
    }

    /// Waits until nobody has had a use for the hosts in [`WATCH_FOR`].
    async fn unwanted(&self) {
        while let Some(until) = { *self.wanted_until.borrow() }.filter(|at| Instant::now() < *at) {
            tokio::time::sleep_until(until).await;
        }
    }

    /// All hosts as they are now, or with `after` those that have changed, once any has.
    pub async fn list(&self, HostList { after }: HostList) -> Hosts {
        self.keep_watching();
        let after = after.and_then(|text| text.strip_prefix(&self.epoch)?.parse::<u64>().ok());
        let mut table = self.table.subscribe();
        if let Some(after) = after {
            let changed = table.wait_for(|table| table.version != after);
            if timeout(LONGEST_WAIT, changed).await.is_err() {
                // Someone may have written a first host into the file by hand.
                let _ = timeout(SETTLE_TIMEOUT, self.sources.refresh_file()).await;
            }
            sleep(GATHER).await;
        } else {
            let settle = async {
                self.sources.refresh().await;
                let _ = table.wait_for(|table| table.is_settled(SETTLE_TIMEOUT)).await;
            };
            let _ = timeout(SETTLE_TIMEOUT, settle).await;
        }
        let table = self.table.borrow();
        Hosts {
            name: self.own.name.clone(),
            version: format!("{}{}", self.epoch, table.version),
            names: table.names(),
            hosts: table.changed_since(after.unwrap_or(0)),
            complete: table.is_complete(),
            problem: table.problem(),
        }
    }

    /// Puts a host into the file, and takes it up.
    pub async fn add(&self, HostAdd { name, url, token }: HostAdd) -> Result<HostAdded> {
        let name = hosts::check_name(&name).map_err(Error::invalid)?;
        let host = Host::new(&url, &token)?;
        let url = host.url.clone();
        Ok(HostAdded { replaced: self.edit(&name, Some(host)).await?, name, url })
    }

    /// Takes a host out of the file, or forgets a discovered one that has left the DNS.
    pub async fn remove(&self, HostRm { name }: HostRm) -> Result<HostRemoved> {
        let was_forgotten = self.table.send_if_modified(|table| table.forget_vanished(&name));
        Ok(HostRemoved { removed: was_forgotten || self.edit(&name, None).await?, name })
    }

    async fn edit(&self, name: &str, host: Option<Host>) -> Result<bool> {
        let file = self.config.file.clone();
        let file = file.ok_or_else(|| Error::new(Code::InvalidConfig, "the server has no home"))?;
        let stalled = Error::new(Code::StorageStalled, format!("{file:?} does not answer"));
        let edit = async {
            let was_there = self.workers.run(EditHosts { file, name: name.into(), host }).await?;
            self.keep_watching();
            self.sources.refresh_file().await;
            Ok(was_there)
        };
        timeout(limits::CALL_DEADLINE, edit).await.unwrap_or(Err(stalled))
    }

    /// Makes a call to a host, on the socket by which it is watched.
    pub async fn call<M: Method>(&self, host: &str, params: M) -> Result<M::Output> {
        let called = within_reach(host, async {
            Ok(self.connection(host).await?.client.call(params).await)
        });
        called.await?.map_err(|error| match error.code {
            Code::Disconnected => unreachable(host, &error),
            Code::MethodNotFound => error.hint(format!("{host} runs an earlier release")),
            _ => error,
        })
    }

    /// Connects to a port on which a terminal of this worktree of a host listens.
    pub async fn connect_to_port(
        &self,
        host: &str,
        port: u16,
        worktree: Option<&WorktreeId>,
    ) -> Result<Box<dyn Duplex>> {
        let worktree = worktree.map(WorktreeId::as_str).unwrap_or_default();
        let route = format!("{FORWARD_ROUTE}{port}?{FORWARD_WORKTREE}{worktree}");
        let connect = async {
            let opened = self.connection(host).await?.route.open(&route).await?;
            Tunnel::upgraded(opened.stream).await
        };
        Ok(Box::new(within_reach(host, connect).await?.into_stream()))
    }

    /// Whether a host has been removed, or has said that it has no such worktree.
    pub fn has_lost(&self, host: &str, worktree: Option<&WorktreeId>) -> bool {
        self.keep_watching();
        self.table.borrow().has_lost(host, worktree)
    }

    /// Looks at what may be news on the hosts that are connected, each with its host's name.
    pub fn events<T>(&self, look: impl FnOnce(&mut dyn Iterator<Item = (&str, &Event)>) -> T) -> T {
        look(&mut self.table.borrow().events())
    }

    /// Is marked as changed whenever a host has said something.
    pub fn changes(&self) -> Receiver<impl Sized + use<>> {
        self.table.subscribe()
    }

    /// The watcher's connection to a host, which has shown who answers at its address. A host that
    /// is gone is tried once more first.
    async fn connection(&self, name: &str) -> Result<Connection> {
        self.keep_watching();
        if !self.table.borrow().has(name) {
            let _ = timeout(SETTLE_TIMEOUT, self.sources.refresh()).await;
        }
        let mut table = self.table.subscribe();
        let mut failures_before = None;
        loop {
            {
                let table = table.borrow_and_update();
                let entry = table.get(name).ok_or_else(|| {
                    Error::new(
                        Code::NotFound,
                        format!("the relay has no host named {}", quote(name)),
                    )
                    .hint("see `berth host list` there")
                })?;
                if let Some(connection) = &entry.connection {
                    return Ok(connection.clone());
                }
                match failures_before {
                    None => entry.try_now.notify_one(),
                    Some(before) if before == entry.failures => {}
                    Some(_) => return Err(unreachable(name, entry.problem().unwrap_or_default())),
                }
                failures_before.get_or_insert(entry.failures);
            }
            let _ = table.changed().await;
        }
    }
}

/// Whatever the cause, the client's own token is not at fault, and the client may try again.
fn unreachable(host: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unreachable, format!("the relay cannot reach {host}: {cause}"))
        .with("host", host)
}

async fn within_reach<T>(host: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = timeout(REACH_TIMEOUT, Box::pin(work)).await;
    outcome.unwrap_or_else(|_| Err(unreachable(host, "it does not answer")))
}
