//! The reverse proxy behind every preview's origin.

mod connection;
mod cookies;
mod entrance;
mod headers;
mod pages;
mod upstream;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use berth_shared::{Code, Error, Result, limits};
use ipnet::IpNet;
use socket2::Socket;
use tokio::net::TcpListener;
use tokio::runtime::Handle;

pub use self::entrance::link;
pub use self::headers::is_within_origin;
use super::origins::Origins;
use super::ports::Ports;
use super::table::{Site, Table};
use crate::auth::Keyring;
use crate::config::Config;
use crate::descriptors;
use crate::inbound::{self, Lobby};
use crate::quota::Quota;
use crate::work::hosts::HostService;

/// What all listeners and connections of previews share.
pub struct Proxy {
    pub table: Table,
    pub ports: Arc<Ports>,
    pub hosts: Arc<HostService>,
    pub origins: Origins,
    keyring: Arc<Keyring>,
    trusted_proxies: Vec<IpNet>,
    lobby: Arc<Lobby>,
    runtime: Handle,
}

/// The connections to all previews. Each takes two descriptors, which the heartbeat plane then lacks.
pub fn most_connections() -> usize {
    limits::PREVIEW_CONNECTIONS.min(descriptors::limit() / 32)
}

impl Proxy {
    /// Opens the listener for all previews, if the settings ask for one.
    pub fn start(
        config: &Config,
        keyring: Arc<Keyring>,
        table: Table,
        ports: Arc<Ports>,
        hosts: Arc<HostService>,
        origins: Origins,
        runtime: Handle,
    ) -> Result<Arc<Self>> {
        let quota = Quota::new("connections to previews", most_connections());
        let lobby = Lobby::new(most_connections() / 2, quota);
        let trusted_proxies = config.trusted_proxies.clone();
        let proxy = Arc::new(Self {
            table,
            ports,
            hosts,
            origins,
            keyring,
            trusted_proxies,
            lobby,
            runtime,
        });
        if let Some(address) = proxy.origins.shared {
            let listener = proxy.bind(address).map_err(|cause| {
                let in_use = cause.kind() == io::ErrorKind::AddrInUse;
                let code = if in_use { Code::AddressInUse } else { Code::InvalidConfig };
                Error::new(code, format!("cannot listen for previews on {address}: {cause}"))
                    .hint("choose another address with --preview-listen")
            })?;
            proxy.runtime.spawn(proxy.clone().accept(listener, None));
        }
        Ok(proxy)
    }

    /// Opens a preview's own listeners, if it has any. They close when it does.
    pub fn listen_for(self: &Arc<Self>, site: &Arc<Site>) -> io::Result<()> {
        let addresses = self.origins.addresses_of(&site.slot).into_iter();
        for listener in addresses.map(|it| self.bind(it)).collect::<io::Result<Vec<_>>>()? {
            let accepting = self.clone().accept(listener, Some(site.clone()));
            self.runtime.spawn(site.closed.clone().run_until_cancelled_owned(accepting));
        }
        Ok(())
    }

    fn bind(&self, address: SocketAddr) -> io::Result<TcpListener> {
        // The address of a tunnel need not exist yet.
        let freely = |socket: &Socket| match address {
            SocketAddr::V4(_) => socket.set_freebind_v4(true),
            SocketAddr::V6(_) => socket.set_freebind_v6(true),
        };
        let listener = inbound::listen(address, freely)?;
        descriptors::check_unreserved(&listener)?;
        let _inside = self.runtime.enter();
        TcpListener::from_std(listener)
    }

    /// Serves `site`, or without one the preview that each request names.
    async fn accept(self: Arc<Self>, listener: TcpListener, site: Option<Arc<Site>>) {
        loop {
            let (stream, peer, admission) = self.lobby.accept(&listener).await;
            let client = connection::Client::new(self.clone(), site.clone(), peer, admission);
            tokio::spawn(client.serve(stream));
        }
    }
}
