//! Opens the WebSocket, on the unix socket or over the network.

use std::path::PathBuf;

use futures_util::{Sink, Stream};
use tokio::net::UnixStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::header::AUTHORIZATION;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error as WsError, Message};

use crate::error::{Code, Error, Result};
use crate::limits;

#[derive(Clone)]
pub enum Endpoint {
    /// The unix socket of a server that runs as this user.
    Unix(PathBuf),
    /// A `ws://` or `wss://` address, ending in `/ws`. With an empty token the first call must
    /// be `auth.login`.
    Remote { url: String, token: String },
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Remote { url, .. } => url.fmt(f),
        }
    }
}

pub(super) trait Socket:
    Stream<Item = Result<Message, WsError>> + Sink<Message, Error = WsError> + Send + Unpin
{
}

impl<T> Socket for T where
    T: Stream<Item = Result<Message, WsError>> + Sink<Message, Error = WsError> + Send + Unpin
{
}

pub(super) async fn open(endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
    let unreachable = |cause: &dyn std::fmt::Display| {
        let error = Error::new(Code::Unreachable, format!("cannot reach {endpoint}: {cause}"));
        match endpoint {
            Endpoint::Unix(_) => error.hint("start the server with `berth serve`"),
            Endpoint::Remote { .. } => error,
        }
    };
    match tokio::time::timeout(limits::HANDSHAKE_DEADLINE, handshake(endpoint)).await {
        Ok(Ok(socket)) => Ok(socket),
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
        Ok(Err(WsError::Io(cause))) => Err(unreachable(&cause)),
        Ok(Err(cause)) => Err(unreachable(&cause)),
        Err(_) => Err(unreachable(&"it does not answer")),
    }
}

async fn handshake(endpoint: &Endpoint) -> Result<Box<dyn Socket>, WsError> {
    // The library zero-fills its read buffer, so its default of 128 KiB is resident per socket.
    const READ_BUFFER_BYTES: usize = 16 * 1024;
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(limits::REPLY_BYTES));
    match endpoint {
        Endpoint::Unix(path) => {
            let stream = UnixStream::connect(path).await?;
            // Anyone can make a directory in /dev/shm, and must not get our keystrokes by it.
            if stream.peer_cred()?.uid() != rustix::process::getuid().as_raw() {
                return Err(std::io::Error::other("it belongs to another user").into());
            }
            let url = "ws://localhost/ws";
            let opened = tokio_tungstenite::client_async_with_config(url, stream, Some(config));
            Ok(Box::new(opened.await?.0))
        }
        Endpoint::Remote { url, token } => {
            let mut request = url.into_client_request()?;
            if !token.is_empty() {
                request.headers_mut().insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
            }
            let opened = tokio_tungstenite::connect_async_with_config(request, Some(config), true);
            Ok(Box::new(opened.await?.0))
        }
    }
}
