//! A bare WebSocket, for what the Rust client would never send or always does.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use berth_shared::rpc;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::HeaderName;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::wait::patiently;

pub type WebSocket = WebSocketStream<TcpStream>;

/// A connection of any kind: TCP, TLS or a unix socket.
pub trait Link: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Link for T {}

/// Opens a WebSocket to `path`. `headers` replace those of the same name, `Host` too. A refusal is
/// [`Error::Http`].
pub async fn open(
    address: SocketAddr,
    path: &str,
    headers: &[(&str, &str)],
) -> Result<WebSocket, Error> {
    // The same as the Rust client's, so that peers are measured alike.
    const READ_BUFFER_BYTES: usize = 16 * 1024;
    let mut request = format!("ws://{address}{path}").into_client_request()?;
    for (name, value) in headers {
        request.headers_mut().insert(name.parse::<HeaderName>()?, value.parse()?);
    }
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    Ok(tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await?.0)
}

/// The next text message; `None` once the socket has closed.
pub async fn next_json(socket: &mut WebSocketStream<impl Link>) -> Result<Option<Value>> {
    patiently("a text message", async {
        while let Some(Ok(message)) = socket.next().await {
            if let Message::Text(text) = message {
                return Ok(Some(serde_json::from_str(&text)?));
            }
        }
        Ok(None)
    })
    .await?
}

/// Sends a request and returns the next text message, which is a whole JSON-RPC reply.
pub async fn call(
    socket: &mut WebSocketStream<impl Link>,
    method: &str,
    params: Value,
) -> Result<Value> {
    socket.send(Message::text(rpc::request(1, method, &params))).await?;
    match next_json(socket).await? {
        Some(reply) => Ok(reply),
        None => bail!("the socket closed before the reply to {method}"),
    }
}
