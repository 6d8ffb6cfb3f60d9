//! Connects to the ports on which terminals listen, and to no other.
//!
//! A disk worker finds which descriptor of which process holds a listening socket. For as long as
//! that descriptor is the same socket, no other program can have the address, so one look at it
//! before and after a connect proves whom the connection reaches. The exception is a program of the
//! same user that joins it later, with `SO_REUSEPORT` set on both.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::ipc::disk::{FindListeners, Listener};
use berth_shared::{Code, Error, Result};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use crate::descriptors;
use crate::in_use::InUse;
use crate::work::terminals::fleet::Fleet;
use crate::work::workers::blocking;
use crate::work::workers::disk::DiskPool;

/// A search, or a connect. A server on this host that accepts nothing for so long is hung.
const DEADLINE: Duration = Duration::from_secs(4);
/// The least time between two searches for one port, however many ask while it is down.
const SEARCH_INTERVAL: Duration = Duration::from_millis(200);

/// A listening socket, and the worktree of the terminal that holds it.
#[derive(Debug, Clone)]
pub struct Owner {
    pub listener: Listener,
    pub worktree: Option<WorktreeId>,
}

/// Knows who listens on the ports that have been asked for.
pub struct Ports {
    fleet: Arc<Fleet>,
    disk: Arc<DiskPool>,
    /// What the latest search for each port found, and when it began.
    known: Mutex<HashMap<u16, (Instant, Vec<Owner>)>>,
    turns: InUse<u16, tokio::sync::Mutex<()>>,
}

/// The error for a port that no terminal, or not the one that is meant, listens on.
pub fn not_listening(port: u16, terminal: Option<&TerminalId>) -> Error {
    let who = terminal.map_or("a terminal".to_owned(), |id| format!("terminal {id}"));
    Error::new(Code::NotListening, format!("no process of {who} listens on port {port}"))
        .hint("start the server in one of Berth's terminals; a container's port is not theirs")
}

impl Ports {
    pub fn new(fleet: Arc<Fleet>, disk: Arc<DiskPool>) -> Self {
        Self { fleet, disk, known: Mutex::default(), turns: InUse::default() }
    }

    /// Who listens on `port`, by a search that begins after this call does.
    pub async fn owners(&self, port: u16) -> Result<Vec<Owner>> {
        let asked = Instant::now();
        let turn = self.turns.get(&port, Arc::default);
        let _turn = turn.lock().await;
        let last = self.known().get(&port).cloned();
        match last {
            Some((began, owners)) if began >= asked => return Ok(owners),
            Some((began, _)) => sleep_until(began + SEARCH_INTERVAL).await,
            None => {}
        }
        let began = Instant::now();
        let workers = self.fleet.read(|registry| {
            let programs = registry.unended().filter(|record| !record.is_page());
            programs.map(|record| (record.id.clone(), record.worker.clone())).collect()
        });
        let found = self.disk.run(FindListeners { port, workers }, DEADLINE).await?;
        let owners = found.into_iter().filter_map(|listener| {
            Some(Owner {
                worktree: self.fleet.record(&listener.terminal).ok()?.spec.worktree,
                listener,
            })
        });
        let owners: Vec<_> = owners.collect();
        let mut known = self.known();
        known.retain(|_, (began, owners)| {
            let runs = |owner: &Owner| {
                self.fleet.record(&owner.listener.terminal).is_ok_and(|it| it.ended_at.is_none())
            };
            began.elapsed() < SEARCH_INTERVAL || owners.iter().any(runs)
        });
        known.insert(port, (began, owners.clone()));
        Ok(owners)
    }

    /// Connects to a listener on `port` that `is_meant`, and says whose it is; `None` if there is
    /// no such listener.
    pub async fn connect(
        &self,
        port: u16,
        is_meant: impl Fn(&Owner) -> bool,
    ) -> Result<Option<(TcpStream, TerminalId)>> {
        let first_of = async |owners: Vec<Owner>| {
            for owner in owners.into_iter().filter(&is_meant) {
                let connected = timeout(DEADLINE, connect_to(&owner.listener)).await;
                let hung = || Error::new(Code::Timeout, format!("port {port} accepts nothing"));
                if let Some(stream) = connected.map_err(|_| hung())?? {
                    return Ok(Some((stream, owner.listener.terminal)));
                }
            }
            Result::Ok(None)
        };
        let remembered = self.known().get(&port).map(|(_, owners)| owners.clone());
        match first_of(remembered.unwrap_or_default()).await? {
            None => first_of(self.owners(port).await?).await,
            connected => Ok(connected),
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<u16, (Instant, Vec<Owner>)>> {
        self.known.lock().expect("no holder panics")
    }
}

/// `None` if the socket has gone.
async fn connect_to(listener: &Listener) -> Result<Option<TcpStream>> {
    if !is_held(listener).await {
        return Ok(None);
    }
    let connected = TcpStream::connect(listener.address).await;
    let stream = match connected.and_then(|it| descriptors::check_unreserved(&it).map(|()| it)) {
        Err(cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused => return Ok(None),
        Err(cause) => {
            return Err(Error::not_started(&format!("reach {}", listener.address), &cause));
        }
        Ok(stream) => stream,
    };
    let _ = stream.set_nodelay(true);
    Ok(is_held(listener).await.then_some(stream))
}

async fn is_held(&Listener { pid, fd, inode, .. }: &Listener) -> bool {
    // The kernel makes this wait while the process is in an exec.
    let link = blocking(move || rustix::fs::readlink(format!("/proc/{pid}/fd/{fd}"), Vec::new()));
    link.await.is_ok_and(|link| link.as_bytes() == format!("socket:[{inode}]").as_bytes())
}
