//! Network connections that have not logged in. When there are too many, the oldest gives way to
//! the newest, so that those who never log in cannot keep out a probe or a good token.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use berth_shared::{Code, Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::auth::Grant;
use crate::descriptors;
use crate::quota::{Permit, Quota};

/// The least time that a connection is given. Without it, a burst of newcomers would push out a
/// request that has arrived whole before it is read.
const SHORTEST_STAY: Duration = Duration::from_millis(100);
/// After an error such as running out of descriptors, which trying again at once would not fix.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The connections of some TCP listeners, from their accept to their login.
pub struct Lobby {
    capacity: usize,
    waiting: Mutex<Queue>,
    handles: Arc<Quota>,
    /// Every open connection holds a receiver, whether it has logged in or not.
    open: watch::Sender<()>,
}

#[derive(Default)]
struct Queue {
    next_number: u64,
    by_arrival: BTreeMap<u64, Visitor>,
}

#[derive(Clone)]
struct Visitor {
    number: u64,
    since: Instant,
    /// Cancelled to make the connection close.
    evicted: CancellationToken,
    /// Cancelled once it has closed or logged in.
    left: CancellationToken,
}

/// One network connection's right to stay. Drop it after the socket.
pub struct Admission {
    lobby: Arc<Lobby>,
    visitor: Visitor,
    /// Its descriptor is one of the reserve, so it may ask a probe and may not log in.
    is_reserved: bool,
    permit: OnceLock<Permit>,
    _open: watch::Receiver<()>,
}

impl Lobby {
    /// It holds `capacity` connections. One that logs in leaves it, and takes a permit of `handles`.
    pub fn new(capacity: usize, handles: Arc<Quota>) -> Arc<Self> {
        let open = watch::Sender::default();
        Arc::new(Self { capacity, waiting: Mutex::default(), handles, open })
    }

    /// Waits for the listener's next connection, and lets it in.
    pub async fn accept(
        self: &Arc<Self>,
        listener: &TcpListener,
    ) -> (TcpStream, IpAddr, Arc<Admission>) {
        loop {
            if let Some((stream, peer)) = self.check(listener.accept().await).await {
                let (stream, admission) = self.enter(stream).await;
                let _ = stream.set_nodelay(true);
                return (stream, peer.ip(), admission);
            }
        }
    }

    /// Passes on what an accept has brought. After a failure it makes room, or pauses.
    pub async fn check<T>(&self, accepted: io::Result<T>) -> Option<T> {
        match &accepted {
            Err(cause) if cause.kind() != io::ErrorKind::ConnectionAborted => {
                tracing::warn!(%cause, "cannot accept a connection");
                if !self.evict_oldest().await {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
            _ => {}
        }
        accepted.ok()
    }

    /// Lets a new connection in, once there is room for it.
    async fn enter(self: &Arc<Self>, mut stream: TcpStream) -> (TcpStream, Arc<Admission>) {
        while self.waiting().by_arrival.len() >= self.capacity && self.evict_oldest().await {}
        // The evicted connection may leave a descriptor that is not of the reserve.
        if descriptors::is_reserved(&stream) && self.evict_oldest().await {
            stream = with_lowest_descriptor(&stream).unwrap_or(stream);
        }
        let mut waiting = self.waiting();
        let visitor = Visitor {
            number: waiting.next_number,
            since: Instant::now(),
            evicted: CancellationToken::new(),
            left: CancellationToken::new(),
        };
        waiting.next_number += 1;
        waiting.by_arrival.insert(visitor.number, visitor.clone());
        let admission = Admission {
            lobby: self.clone(),
            visitor,
            is_reserved: descriptors::is_reserved(&stream),
            permit: OnceLock::new(),
            _open: self.open.subscribe(),
        };
        (stream, Arc::new(admission))
    }

    /// Waits until the oldest connection has left, and closes it if it does not leave by itself.
    /// Returns false if there is none.
    async fn evict_oldest(&self) -> bool {
        let Some(oldest) = self.waiting().by_arrival.values().next().cloned() else { return false };
        let left = oldest.left.cancelled();
        if tokio::time::timeout_at(oldest.since + SHORTEST_STAY, left).await.is_err() {
            if self.waiting().by_arrival.remove(&oldest.number).is_some() {
                oldest.evicted.cancel();
            }
            oldest.left.cancelled().await;
        }
        true
    }

    /// Waits until every connection that was ever admitted has closed.
    pub async fn all_closed(&self) {
        self.open.closed().await;
    }

    fn waiting(&self) -> MutexGuard<'_, Queue> {
        self.waiting.lock().expect("no holder panics")
    }
}

impl Admission {
    /// Runs what serves the connection, and drops it if the connection has to give way.
    pub async fn run(self: Arc<Self>, serving: impl Future<Output = ()>) {
        self.visitor.evicted.run_until_cancelled(serving).await;
    }

    /// Takes the connection out of the lobby, and counts it against the quota of `grant`.
    pub fn log_in(&self, grant: &Grant) -> Result<()> {
        if self.permit.get().is_some() {
            return Ok(());
        }
        if self.is_reserved {
            let error = descriptors::exhausted("take another client");
            return Err(Error { code: Code::Busy, ..error });
        }
        let _ = self.permit.set(self.lobby.handles.take(&grant.into())?);
        self.leave();
        Ok(())
    }

    fn leave(&self) {
        self.lobby.waiting().by_arrival.remove(&self.visitor.number);
        self.visitor.left.cancel();
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.leave();
    }
}

fn with_lowest_descriptor(stream: &TcpStream) -> std::io::Result<TcpStream> {
    TcpStream::from_std(socket2::SockRef::from(stream).try_clone()?.into())
}
