//! The heartbeat plane. It owns every client socket, and never waits for a disk, a worker or the
//! work plane.

mod accept;
mod connection;
mod http;
mod origin;
mod outbox;
mod page;
mod socket;
mod stream;

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use tokio::sync::mpsc;

pub use self::accept::bind;
pub use self::outbox::Outbox;
use crate::auth::Keyring;
use crate::bridge::Calls;
use crate::config::Config;
use crate::health::Health;

pub struct Front {
    pub config: Arc<Config>,
    pub health: Arc<Health>,
    pub keyring: Arc<Keyring>,
    pub calls: Calls,
}

impl Front {
    /// Starts accepting. `replacements` brings a new unix socket when the old one's file has gone.
    pub async fn start(
        self,
        tcp: TcpListener,
        unix: UnixListener,
        replacements: mpsc::Receiver<UnixListener>,
        open_files: u64,
    ) -> std::io::Result<()> {
        let health = self.health.clone();
        tokio::spawn(async move { health.heartbeat.beat().await });
        let router = http::router(Arc::new(self));
        tokio::spawn(accept::network(tcp.try_into()?, router.clone(), open_files));
        tokio::spawn(accept::local(unix.try_into()?, replacements, router));
        Ok(())
    }
}
