//! Listens, and serves HTTP on each connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use berth_shared::{Code, Error, Result, limits};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::mpsc;
use tower::ServiceBuilder;

use crate::auth::Grant;
use crate::inbound::{self, Admission, Lobby};

/// What may wait unsent in the kernel. A pong can overtake our own queues, but not that one.
const UNSENT_BYTES: u32 = 32 * 1024;
/// The kernel ends a connection whose peer takes nothing for this long.
const WRITE_DEADLINE: Duration = Duration::from_secs(60);

/// How a request came in.
#[derive(Clone)]
pub enum Transport {
    /// The unix socket, from this user.
    Owner,
    Network {
        peer: IpAddr,
        admission: Arc<Admission>,
    },
}

impl Transport {
    /// Counts the connection against the quota of `grant`, or fails with `busy`.
    pub fn log_in(&self, grant: &Grant) -> Result<()> {
        match self {
            Self::Owner => Ok(()),
            Self::Network { admission, .. } => admission.log_in(grant),
        }
    }

    /// Runs what serves the connection, until that ends or the connection has to give way.
    pub fn run(self, serving: impl Future<Output = ()>) -> impl Future<Output = ()> {
        // Boxed, since each async function that the future is passed to would otherwise keep room
        // for a copy of it.
        let serving = Box::pin(serving);
        async move {
            match self {
                Self::Owner => serving.await,
                Self::Network { admission, .. } => admission.run(serving).await,
            }
        }
    }
}

/// Opens a non-blocking TCP listener. The error tells an address in use from one that is unusable.
pub fn bind(address: SocketAddr) -> Result<std::net::TcpListener> {
    inbound::listen(address, |_| Ok(())).map_err(|cause| {
        let in_use = cause.kind() == io::ErrorKind::AddrInUse;
        let code = if in_use { Code::AddressInUse } else { Code::InvalidConfig };
        Error::new(code, format!("cannot listen on {address}: {cause}"))
            .hint("choose another address with --listen; port 0 picks a free port")
    })
}

/// Accepts TCP connections for ever, and serves each in a task of its own once the lobby has room.
pub async fn network(listener: TcpListener, router: Router, lobby: Arc<Lobby>) {
    loop {
        let (stream, peer, admission) = lobby.accept(&listener).await;
        let options = SockRef::from(&stream);
        let _ = options.set_tcp_notsent_lowat(UNSENT_BYTES);
        let _ = options.set_tcp_user_timeout(Some(WRITE_DEADLINE));
        let transport = Transport::Network { peer, admission };
        tokio::spawn(transport.clone().run(serve(stream, transport, router.clone())));
    }
}

/// Accepts on the unix socket for ever, and serves only this user's connections. A listener from
/// `replacements` takes the place of the present one.
pub async fn local(
    mut listener: UnixListener,
    mut replacements: mpsc::Receiver<std::os::unix::net::UnixListener>,
    router: Router,
    lobby: Arc<Lobby>,
) {
    let owner = rustix::process::getuid().as_raw();
    loop {
        tokio::select! {
            Some(new) = replacements.recv() => listener = new.try_into().unwrap_or(listener),
            outcome = listener.accept() => {
                let Some((stream, _)) = lobby.check(outcome).await else { continue };
                if stream.peer_cred().is_ok_and(|peer| peer.uid() == owner) {
                    tokio::spawn(serve(stream, Transport::Owner, router.clone()));
                }
            }
        }
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    transport: Transport,
    router: Router,
) {
    let service = ServiceBuilder::new()
        .timeout(limits::HANDSHAKE_DEADLINE)
        .map_request(move |mut request: hyper::Request<Incoming>| {
            request.extensions_mut().insert(transport.clone());
            request
        })
        .service(router);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::HANDSHAKE_DEADLINE);
    http.max_buf_size(limits::REQUEST_HEAD_BYTES);
    let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
    // Its errors are the peer's: a hang-up, a malformed request or a missed deadline.
    let _ = connection.with_upgrades().await;
}
