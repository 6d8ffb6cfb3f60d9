//! Opens a WebSocket to a host, with the host's token. A worker looks up its name and reads the
//! certificates, since either may block.

use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::http::{Request, StatusCode, Uri, header};
use berth_shared::hosts::Host;
use berth_shared::ipc::hosts::LocateHost;
use berth_shared::methods::RELAYED_HEADER;
use berth_shared::{Code, Error, Result, pacing, paths};
use futures_util::future::select_ok;
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;

use super::Workers;
use crate::descriptors;
use crate::inbound::{Duplex, notice_dead_peers};
use crate::work::workers::slots::Slots;

/// Each of a host's addresses has this head start on the next, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

/// Each lookup is a process. It takes a few milliseconds, unless its name server is silent.
const LOOKUPS_AT_ONCE: usize = 64;

/// Finds the routes to hosts.
pub struct Dialer {
    workers: Workers,
    lookups: Slots<LOOKUPS_AT_ONCE>,
    /// The system's certificates take a megabyte, so all routes that are in use share them.
    tls: Mutex<Weak<ClientConfig>>,
}

/// All that is needed to connect to one host.
pub struct Route {
    addresses: Vec<SocketAddr>,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
    url: Uri,
    token: String,
}

/// A connection whose upgrade to a WebSocket the host has agreed to.
pub struct Opened {
    pub stream: Box<dyn Duplex>,
    pub paced: bool,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unreachable, cause.to_string())
}

impl Dialer {
    pub fn new(workers: Workers) -> Self {
        Self { workers, lookups: Slots::default(), tls: Mutex::default() }
    }

    /// Looks a host up. The caller sets the deadline.
    pub async fn locate(&self, Host { url, token }: &Host) -> Result<Route> {
        let url: Uri = url.parse().map_err(failed)?;
        let is_secure = url.scheme_str() == Some("https");
        let name = url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let port = url.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        let shared = self.tls.lock().expect("no holder panics").upgrade();
        let wants_roots = is_secure && shared.is_none();
        let (addresses, roots) = match name.parse() {
            Ok(address) if !wants_roots => (vec![SocketAddr::new(address, port)], Vec::new()),
            _ => {
                let roots_file = paths::variable("SSL_CERT_FILE").map(Into::into);
                let job = LocateHost { name: name.clone(), port, wants_roots, roots_file };
                let _slot = self.lookups.acquire().await;
                let found = self.workers.run(job).await?;
                (found.addresses, found.roots)
            }
        };
        let tls = match is_secure {
            true => Some((
                shared.unwrap_or_else(|| self.trust(roots)),
                name.try_into().map_err(failed)?,
            )),
            false => None,
        };
        Ok(Route { addresses, tls, url, token: token.clone() })
    }

    /// Makes the settings that trust these certificates, unless another route has just done so.
    fn trust(&self, certificates: Vec<Vec<u8>>) -> Arc<ClientConfig> {
        let mut shared = self.tls.lock().expect("no holder panics");
        shared.upgrade().unwrap_or_else(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates.into_iter().map(Into::into));
            #[allow(deprecated, reason = "it picks the provider that the workspace builds")]
            let config = ClientConfig::builder().with_root_certificates(roots);
            let config = Arc::new(config.with_no_client_auth());
            *shared = Arc::downgrade(&config);
            config
        })
    }
}

impl Route {
    /// Opens one of the host's routes, such as `/ws`. The caller sets the deadline.
    pub async fn open(&self, route: &str) -> Result<Opened> {
        let request = Request::get(format!("{}{route}", self.url.path().trim_end_matches('/')))
            .header(header::HOST, self.url.authority().map_or("", |it| it.as_str()))
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(RELAYED_HEADER, "1");
        let request = request.body(Empty::<Bytes>::new()).map_err(failed)?;
        let stream = TokioIo::new(self.connect().await?);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(stream).await.map_err(failed)?;
        let upgrade = async move {
            let response = sender.send_request(request).await.map_err(failed)?;
            check_status(response.status())?;
            let paced = response.headers().contains_key(pacing::HEADER);
            let upgraded = hyper::upgrade::on(response).await.map_err(failed)?;
            Ok(Opened { stream: Box::new(TokioIo::new(upgraded)), paced })
        };
        let drive = async { connection.with_upgrades().await.map_err(failed) };
        tokio::try_join!(upgrade, drive).map(|(opened, ())| opened)
    }

    async fn connect(&self) -> Result<Box<dyn Duplex>> {
        if self.addresses.is_empty() {
            return Err(failed("its name has no address"));
        }
        let attempts = (0..).zip(&self.addresses).map(|(place, address)| {
            Box::pin(async move {
                if place > 0 {
                    tokio::time::sleep(HEAD_START * place).await;
                }
                TcpStream::connect(address).await
            })
        });
        let (stream, _) = select_ok(attempts).await.map_err(failed)?;
        descriptors::check_unreserved(&stream).and(stream.set_nodelay(true)).map_err(failed)?;
        notice_dead_peers(stream.as_fd());
        let Some((config, name)) = self.tls.clone() else { return Ok(Box::new(stream)) };
        Ok(Box::new(TlsConnector::from(config).connect(name, stream).await.map_err(failed)?))
    }
}

fn check_status(status: StatusCode) -> Result<()> {
    match status {
        StatusCode::SWITCHING_PROTOCOLS => Ok(()),
        StatusCode::UNAUTHORIZED => {
            let message = "it refuses the token, which is wrong, revoked or expired";
            Err(Error::new(Code::Unauthorized, message))
        }
        StatusCode::FORBIDDEN => {
            let message = "it refuses the relay: the token is limited, or the address is a relay's";
            Err(Error::new(Code::Forbidden, message))
        }
        status => Err(failed(format_args!("it answered {status}"))),
    }
}
