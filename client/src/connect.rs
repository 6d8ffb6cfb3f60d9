//! Opens the WebSocket, on the unix socket or over the network.

use std::fmt::Display;
use std::path::PathBuf;

use berth_shared::error::{Code, Error, Result};
use berth_shared::metered::Meter;
use berth_shared::methods::{HOSTS_ROUTE, RelayGreeting};
use berth_shared::{limits, pacing};
use futures_util::{Sink, Stream, StreamExt};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::{IntoClientRequest, uri_mode};
use tokio_tungstenite::tungstenite::error::UrlError;
use tokio_tungstenite::tungstenite::http::Uri;
use tokio_tungstenite::tungstenite::http::header::AUTHORIZATION;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::stream::Mode;
use tokio_tungstenite::tungstenite::{Error as WsError, Message};

/// The route of the native protocol.
pub(super) const NATIVE_ROUTE: &str = "/ws";

/// Where a server is, and how to log in to it.
#[derive(Clone)]
pub enum Endpoint {
    /// The unix socket of a server that runs as this user.
    Unix(PathBuf),
    /// A `ws://` or `wss://` address, ending in `/ws`. With an empty token the first call must
    /// be `auth.login`.
    Remote { url: String, token: String },
    /// One of the hosts that another server relays to.
    Relayed { relay: Box<Endpoint>, host: String },
}

impl Endpoint {
    /// The host of this name, as reached through this server.
    #[must_use]
    pub fn relayed(&self, host: &str) -> Self {
        Self::Relayed { relay: Box::new(self.clone()), host: host.to_owned() }
    }
}

impl Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Remote { url, .. } => url.fmt(f),
            Self::Relayed { host, .. } => host.fmt(f),
        }
    }
}

/// A WebSocket over any transport.
pub(super) trait Socket:
    Stream<Item = Result<Message, WsError>> + Sink<Message, Error = WsError> + Send + Unpin
{
}

impl<T> Socket for T where
    T: Stream<Item = Result<Message, WsError>> + Sink<Message, Error = WsError> + Send + Unpin
{
}

/// An open WebSocket.
pub(super) struct Opened {
    pub socket: Box<dyn Socket>,
    pub meter: Meter,
    /// Whether the upgrade's response agreed to pacing. The unix socket has no need to ask.
    pub paced: bool,
}

/// Opens one of a server's routes. A refusal comes back as the server's error, or the relay's.
pub(super) async fn open(endpoint: &Endpoint, route: &str) -> Result<Opened> {
    let is_paced = route == NATIVE_ROUTE && !matches!(endpoint, Endpoint::Unix(_));
    let query = if is_paced { &[pacing::QUERY, pacing::DEFLATE_QUERY][..] } else { &[] };
    let Endpoint::Relayed { relay, host } = endpoint else {
        return open_directly(endpoint, route, query).await;
    };
    let mut opened = open_directly(relay, &format!("{HOSTS_ROUTE}{host}{route}"), query).await?;
    let RelayGreeting { paced, error } = opened.greeting(relay).await?;
    error.map_or(Ok(Opened { paced, ..opened }), Err)
}

impl Opened {
    /// Takes over a connection whose upgrade to a WebSocket has been agreed.
    pub async fn upgraded(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        paced: bool,
    ) -> Self {
        let meter = Meter::default();
        let stream = meter.wrap(stream);
        let socket = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config())).await;
        Self { socket: Box::new(socket), meter, paced }
    }

    /// Reads the message in which a relay or a forward says whether it has got through.
    pub async fn greeting<T: DeserializeOwned>(&mut self, from: impl Display) -> Result<T> {
        match tokio::time::timeout(limits::CALL_DEADLINE, self.socket.next()).await {
            Ok(Some(Ok(Message::Text(text)))) => {
                serde_json::from_str(&text).map_err(Error::internal)
            }
            _ => Err(Error::new(Code::Disconnected, format!("{from} did not answer"))),
        }
    }
}

/// Does the handshake within `HANDSHAKE_DEADLINE`.
async fn open_directly(endpoint: &Endpoint, route: &str, query: &[&str]) -> Result<Opened> {
    let unreachable = |cause: &dyn Display| {
        let error = Error::new(Code::Unreachable, format!("cannot reach {endpoint}: {cause}"));
        match endpoint {
            Endpoint::Unix(_) => error.hint("see the server's log, or run `berth doctor`"),
            Endpoint::Remote { .. } | Endpoint::Relayed { .. } => error,
        }
    };
    match tokio::time::timeout(limits::HANDSHAKE_DEADLINE, handshake(endpoint, route, query)).await
    {
        Ok(Ok(opened)) => Ok(opened),
        Ok(Err(WsError::Http(response))) => {
            #[derive(serde::Deserialize)]
            struct Refusal {
                error: Error,
            }
            let body = response.body().as_deref().unwrap_or_default();
            Err(match serde_json::from_slice::<Refusal>(body) {
                Ok(refusal) => refusal.error,
                Err(_) if response.status() == 401 => {
                    Error::new(Code::Unauthorized, format!("{endpoint} refused the token"))
                }
                Err(_) => unreachable(&format_args!("it answered {}", response.status())),
            })
        }
        Ok(Err(WsError::Io(cause))) if is_absent(endpoint, &cause) => {
            Err(unreachable(&cause).hint("start the server with `berth serve`"))
        }
        Ok(Err(WsError::Io(cause))) => Err(unreachable(&cause)),
        Ok(Err(cause)) => Err(unreachable(&cause)),
        Err(_) => Err(unreachable(&"it does not answer")),
    }
}

/// Whether nothing listens on the unix socket, as opposed to a server that does not answer.
fn is_absent(endpoint: &Endpoint, cause: &std::io::Error) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, NotFound};
    matches!((endpoint, cause.kind()), (Endpoint::Unix(_), NotFound | ConnectionRefused))
}

fn config() -> WebSocketConfig {
    // The library zero-fills its read buffer, so its default of 128 KiB is resident per socket.
    const READ_BUFFER_BYTES: usize = 16 * 1024;
    WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(limits::REPLY_BYTES))
}

/// The address of another route of the server whose native protocol is at `url`. A query that
/// `url` has, as for a proxy, is kept, and overrules the same names in `query`.
fn route_url(url: &str, route: &str, query: &[&str]) -> String {
    let (path, own_query) = url.split_once('?').unwrap_or((url, ""));
    let path = match route {
        NATIVE_ROUTE => path.to_owned(),
        _ => format!("{}{route}", path.strip_suffix(NATIVE_ROUTE).unwrap_or(path)),
    };
    let name_of = |pair: &str| pair.split('=').next().map(str::to_owned);
    let mut pairs: Vec<_> = own_query.split('&').filter(|pair| !pair.is_empty()).collect();
    for option in query {
        if pairs.iter().all(|pair| name_of(pair) != name_of(option)) {
            pairs.push(option);
        }
    }
    if pairs.is_empty() { path } else { format!("{path}?{}", pairs.join("&")) }
}

async fn handshake(endpoint: &Endpoint, route: &str, query: &[&str]) -> Result<Opened, WsError> {
    let config = config();
    let meter = Meter::default();
    match endpoint {
        Endpoint::Unix(path) => {
            let stream = UnixStream::connect(path).await?;
            // Anyone can make a directory in /dev/shm, and must not get our keystrokes by it.
            if stream.peer_cred()?.uid() != rustix::process::getuid().as_raw() {
                return Err(std::io::Error::other("it belongs to another user").into());
            }
            let url = route_url("ws://localhost/ws", route, query);
            let stream = meter.wrap(stream);
            let opened = tokio_tungstenite::client_async_with_config(url, stream, Some(config));
            Ok(Opened { socket: Box::new(opened.await?.0), meter, paced: false })
        }
        Endpoint::Remote { url, token } => {
            let url = route_url(url, route, query);
            let mut request = url.into_client_request()?;
            if !token.is_empty() {
                request.headers_mut().insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
            }
            let stream = meter.wrap(connect_tcp(request.uri()).await?);
            let (socket, response) = tokio_tungstenite::client_async_tls_with_config(
                request,
                stream,
                Some(config),
                None,
            )
            .await?;
            let paced = response.headers().contains_key(pacing::HEADER);
            Ok(Opened { socket: Box::new(socket), meter, paced })
        }
        Endpoint::Relayed { .. } => {
            Err(std::io::Error::other("a relay does not lead to the hosts of its hosts").into())
        }
    }
}

async fn connect_tcp(uri: &Uri) -> Result<TcpStream, WsError> {
    let host = uri.host().ok_or(UrlError::NoHostName)?;
    let default_port = match uri_mode(uri)? {
        Mode::Plain => 80,
        Mode::Tls => 443,
    };
    let port = uri.port_u16().unwrap_or(default_port);
    let stream = TcpStream::connect(format!("{host}:{port}")).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
