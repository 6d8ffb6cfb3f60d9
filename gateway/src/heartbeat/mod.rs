//! The heartbeat plane. It owns every client socket, and never waits for a disk, a worker or the
//! work plane.

mod accept;
mod connection;
mod digest;
mod handover;
mod http;
mod metrics;
mod page;
mod socket;
mod stream;

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::limits;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::accept::{Transport, bind};
pub use self::http::upgrade;
pub use self::socket::{CloseReason, SocketHandler};
use crate::auth::Keyring;
use crate::bridge::{Calls, Compressors, ForwardRequest, RelayRequest};
use crate::config::Config;
use crate::descriptors;
use crate::health::Health;
use crate::inbound::Lobby;
use crate::setup::Observed;

/// How long a restart waits for open connections, some of which a browser or a proxy keeps idle.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// What all sockets share. It is all in memory, and `calls` is their way to the work plane.
pub struct HeartbeatState {
    pub config: Arc<Config>,
    pub health: Arc<Health>,
    pub keyring: Arc<Keyring>,
    pub setup: Arc<Observed>,
    pub calls: Calls,
    pub compressors: Arc<Compressors>,
    /// Takes the sockets of `berth forward` to the previews' runtime.
    pub forwards: mpsc::Sender<ForwardRequest>,
    /// Takes the sockets to other hosts to the relay's runtime.
    pub relays: mpsc::Sender<RelayRequest>,
}

impl HeartbeatState {
    /// Starts accepting. `replacements` brings a new unix socket when the old one's file has gone.
    /// A stopping server awaits the result, so that requests which it has accepted are answered.
    pub async fn start(
        self: Arc<Self>,
        more_routes: axum::Router,
        tcp: Vec<TcpListener>,
        unix: UnixListener,
        replacements: mpsc::Receiver<UnixListener>,
    ) -> std::io::Result<impl Future<Output = ()> + use<>> {
        let health = self.health.clone();
        tokio::spawn(async move { health.heartbeat.beat().await });
        // Under systemd a stopping gateway leaves new clients in the kernel's queue, for the next.
        let stopping = match self.setup.get().socket_activated {
            true => self.health.stopping.clone(),
            false => CancellationToken::new(),
        };
        let anonymous = limits::ANONYMOUS_CONNECTIONS.min(descriptors::limit() / 8);
        let lobby = Lobby::new(anonymous, self.health.quotas.handles.clone());
        let router = http::router(self, more_routes);
        for listener in tcp {
            let network = accept::network(listener.try_into()?, router.clone(), lobby.clone());
            tokio::spawn(stopping.clone().run_until_cancelled_owned(network));
        }
        let local = accept::local(unix.try_into()?, replacements, router, lobby.clone());
        tokio::spawn(stopping.clone().run_until_cancelled_owned(local));
        Ok(async move {
            if stopping.is_cancelled() {
                let _ = tokio::time::timeout(LAST_ANSWERS, lobby.all_closed()).await;
            }
        })
    }
}
