//! One TCP connection, carried over a WebSocket of its own. Both ends run the same code.
//!
//! The server first sends one text message: `{}`, or `{"error": ...}`. After that, binary messages
//! are the connection's bytes, and the text `end` is the end of one direction.

use std::fmt::Display;
use std::future::ready;
use std::io;
use std::num::NonZeroU16;
use std::time::Duration;

use berth_shared::methods::FORWARD_ROUTE;
use berth_shared::{Error, Result, limits};
use futures_util::{FutureExt, Sink, SinkExt, Stream, StreamExt, stream};
use rustix::net::sockopt::set_socket_linger;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error as WsError, Message};
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};

use crate::connect::{self, Endpoint, Opened, Socket};

const END: &str = "end";
/// The data in one message. Nothing more is read until the socket has taken it.
const CHUNK_BYTES: usize = 64 * 1024;
/// Well under the 60 s after which nginx drops a quiet socket.
const PING_INTERVAL: Duration = Duration::from_secs(15);

/// The server's first message.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// A connection to a port of a server's terminal.
pub struct Tunnel(Box<dyn Socket>);

impl Tunnel {
    /// Returns once the server has connected to the port.
    pub async fn open(endpoint: &Endpoint, port: NonZeroU16) -> Result<Self> {
        let opened = connect::open(endpoint, &format!("{FORWARD_ROUTE}{port}")).await?;
        Self::await_greeting(opened, endpoint).await
    }

    /// As [`Tunnel::open`], over a connection whose upgrade to a WebSocket has been agreed.
    pub async fn upgraded(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        Self::await_greeting(Opened::upgraded(stream, false).await, "the host").await
    }

    async fn await_greeting(mut opened: Opened, from: impl Display) -> Result<Self> {
        let Greeting { error } = opened.greeting(from).await?;
        error.map_or(Ok(Self(opened.socket)), Err)
    }

    /// The connection's bytes, for a caller that speaks on it itself. Shutting it down ends both
    /// directions, and a break is an error to the reader.
    pub fn into_stream(self) -> impl AsyncRead + AsyncWrite + Send + Unpin {
        let (sink, source) = self.0.split();
        let broken = stream::once(ready(Err(WsError::ConnectionClosed)));
        let data = source
            .chain(broken)
            .take_while(|message| {
                ready(!matches!(message, Ok(Message::Text(text)) if *text == END))
            })
            .filter_map(|message| {
                ready(match message {
                    Ok(Message::Binary(data)) => Some(Ok(data)),
                    Ok(_) => None,
                    Err(cause) => Some(Err(io::Error::other(cause))),
                })
            });
        let sink = sink
            .sink_map_err(io::Error::other)
            .with(|data| ready(io::Result::Ok(Message::Binary(data))));
        tokio::io::join(StreamReader::new(data), SinkWriter::new(CopyToBytes::new(sink)))
    }

    /// Joins it to a local connection, until both directions have ended or either side fails.
    pub async fn join(self, stream: TcpStream) {
        carry(stream, self.0).await;
    }
}

/// Copies in both directions. Unless both end in good order, `stream` is reset, also when this future
/// is dropped, so that its peer cannot take a broken transfer for a whole one.
pub async fn carry(
    mut stream: TcpStream,
    socket: impl Stream<Item = Result<Message, WsError>> + Sink<Message, Error = WsError>,
) {
    let _ = stream.set_nodelay(true);
    let _ = set_socket_linger(&stream, Some(Duration::ZERO));
    let (mut sink, mut source) = socket.split();
    let (reader, writer) = stream.split();
    let is_whole = {
        let (end, ended) = oneshot::channel();
        let sending = async { send(reader, &mut sink).await.is_some() && ended.await.is_ok() };
        let mut sending = std::pin::pin!(sending);
        tokio::select! {
            biased;
            is_whole = &mut sending => is_whole,
            // The peer's end and its close may come in one read.
            () = receive(&mut source, writer, end) => {
                tokio::task::unconstrained(sending).now_or_never() == Some(true)
            }
        }
    };
    if is_whole {
        let _ = set_socket_linger(&stream, None);
    }
    drop(stream);
    // Closing a socket with a ping unread would reset it, and lose what the peer has yet to read.
    let closing = async {
        let _ = sink.close().await;
        while let Some(Ok(_)) = source.next().await {}
    };
    let _ = timeout(if is_whole { Duration::MAX } else { limits::CALL_DEADLINE }, closing).await;
}

/// Sends what the connection brings, and then its end. `None` if either side fails.
async fn send(reader: ReadHalf<'_>, sink: &mut (impl Sink<Message> + Unpin)) -> Option<()> {
    loop {
        if timeout(PING_INTERVAL, reader.readable()).await.is_err() {
            sink.send(Message::Ping(Default::default())).await.ok()?;
            continue;
        }
        // Made only now, so that a quiet connection holds no buffer.
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match reader.try_read_buf(&mut chunk) {
            Ok(0) => return sink.send(Message::text(END)).await.ok(),
            Ok(_) => sink.send(Message::binary(chunk)).await.ok()?,
            Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock => {}
            Err(_) => return None,
        }
        tokio::task::consume_budget().await;
    }
}

/// Writes what the socket brings, and tells `end` when that is all. Returns when the socket has gone.
async fn receive(
    source: &mut (impl Stream<Item = Result<Message, WsError>> + Unpin),
    mut writer: WriteHalf<'_>,
    end: oneshot::Sender<()>,
) {
    let mut end = Some(end);
    while let Some(Ok(message)) = source.next().await {
        match message {
            // A peer that has stopped reading may have left an answer, which is still sent on.
            Message::Binary(data) if end.is_some() && writer.write_all(&data).await.is_err() => {
                end = None;
            }
            Message::Text(text) if text == END => {
                let _ = writer.shutdown().await;
                let _ = end.take().map(|end| end.send(()));
            }
            _ => {}
        }
    }
}
