//! One WebSocket: a read loop that never waits for anything but the socket, and how it ends.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use berth_shared::metered::Meter;
use berth_shared::{Code, Error, limits};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, MissedTickBehavior, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error as WsError, Message};
use tokio_util::sync::CancellationToken;

use super::HeartbeatState;
use crate::bridge::Outbox;

/// The library zero-fills this much before each read, so it is resident in every idle socket.
const READ_BUFFER_BYTES: usize = 4 * 1024;
/// Our writer flushes each message, so only pongs to a peer that never reads could fill this.
const WRITE_BUFFER_BYTES: usize = 256 * 1024;
/// Pings that may go unanswered.
const MISSED_PINGS: u32 = 3;
/// How long a peer has to take the reason for a close.
const CLOSE_DEADLINE: Duration = Duration::from_secs(2);

/// Why the server ends a socket.
pub struct CloseReason {
    pub code: u16,
    pub error: Option<Error>,
}

/// What the messages of one socket mean. Nothing but `lapsed` waits.
pub trait SocketHandler: Send + Sync {
    fn handle_text(self: &Arc<Self>, text: &str) -> Result<(), CloseReason>;
    fn handle_binary(self: &Arc<Self>, bytes: Bytes) -> Result<(), CloseReason>;
    /// Waits until the socket has no right to stay.
    fn lapsed(&self) -> impl Future<Output = CloseReason> + Send;
    /// Cancelled when the socket is read no more.
    fn closed(&self) -> &CancellationToken;
    /// The close code, and the last message unless it is empty.
    fn parting(&self, close_reason: &CloseReason) -> (u16, String);
}

impl CloseReason {
    const STOPPING: Self = Self { code: 1001, error: None };

    /// Close code 4401: the socket has not logged in, or its token is no longer good.
    pub fn unauthorized(error: Error) -> Self {
        Self { code: 4401, error: Some(error) }
    }

    /// Close code 1009: a message was longer than `limit` bytes.
    pub fn too_long(limit: usize) -> Self {
        let message = format!("a message is too large: the limit is {limit} bytes");
        Self { code: 1009, error: Some(Error::new(Code::LimitReached, message)) }
    }
}

/// Adds one to a count for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Reads and writes one WebSocket until it ends, and then tells the peer why if it can. `begin`
/// makes the handler of its messages.
pub async fn serve<D: SocketHandler>(
    state: &HeartbeatState,
    upgraded: Upgraded,
    begin: impl FnOnce(Arc<Outbox>) -> Arc<D>,
) {
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_write_buffer_size(WRITE_BUFFER_BYTES)
        .max_message_size(Some(limits::MESSAGE_BYTES))
        .max_frame_size(Some(limits::MESSAGE_BYTES));
    let meter = Meter::default();
    let stream = meter.wrap(TokioIo::new(upgraded));
    let socket = WebSocketStream::from_raw_socket(stream, Role::Server, Some(config));
    let (mut sink, mut source) = socket.await.split();
    let (outbox, writer) = Outbox::new();
    let connection = begin(outbox.clone());

    let counted = Counted::new(&state.health.connections);
    let sent_close = {
        let mut writing = pin!(writer.run(&mut sink));
        let close_reason = tokio::select! {
            close_reason = read(state, &mut source, &meter, &outbox, &connection) => close_reason,
            _ = &mut writing => None,
        };
        drop(counted);
        let Some(close_reason) = close_reason else { return };
        let (code, text) = connection.parting(&close_reason);
        let reason =
            close_reason.error.map_or("stopping".to_owned(), |error| error.code.to_string());
        outbox.close(text, CloseFrame { code: code.into(), reason: reason.into() });
        matches!(timeout(CLOSE_DEADLINE, writing).await, Ok(Ok(())))
    };
    // Closing a socket with unread bytes resets it, and the peer would lose the reason.
    if sent_close && let Ok(mut socket) = sink.reunite(source) {
        let stream = socket.get_mut();
        let drain = async {
            stream.shutdown().await?;
            tokio::io::copy(stream, &mut tokio::io::sink()).await
        };
        let _ = timeout(CLOSE_DEADLINE, drain).await;
    }
}

/// Hands each message to the handler and sends pings, until there is a reason to close. Returns
/// `None` when the peer has gone, and there is nobody to tell.
async fn read(
    state: &HeartbeatState,
    source: &mut (impl Stream<Item = Result<Message, WsError>> + Unpin),
    meter: &Meter,
    outbox: &Arc<Outbox>,
    connection: &Arc<impl SocketHandler>,
) -> Option<CloseReason> {
    let _closed = connection.closed().clone().drop_guard();
    let interval = state.config.ping_interval;
    let mut pings = tokio::time::interval_at(Instant::now() + interval, interval);
    // Pings are counted, and not the time, so that a suspended server drops nobody as it wakes.
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut unanswered = 0;
    let mut received = 0;
    let mut ended = pin!(async {
        tokio::select! {
            close_reason = connection.lapsed() => close_reason,
            () = state.health.stopping.cancelled() => CloseReason::STOPPING,
            () = outbox.overflowed.cancelled() => {
                let message = format!("too many replies are unread: a socket may leave {} bytes, and a limited token {}", limits::UNREAD_REPLY_BYTES, limits::UNREAD_TOKEN_BYTES);
                CloseReason { code: 1008, error: Some(Error::new(Code::LimitReached, message)) }
            }
        }
    });
    loop {
        let message = tokio::select! {
            biased;
            close_reason = &mut ended => return Some(close_reason),
            _ = pings.tick() => {
                // Any byte is an answer: a pong cannot overtake a long message on its way here.
                if std::mem::replace(&mut received, meter.received()) != received {
                    unanswered = 0;
                }
                unanswered += 1;
                if unanswered > MISSED_PINGS {
                    tracing::debug!("dropped a silent peer");
                    return None;
                }
                outbox.ping();
                continue;
            }
            message = source.next() => message?,
        };
        let handled = match message {
            Ok(Message::Text(text)) => connection.handle_text(&text),
            Ok(Message::Binary(bytes)) => connection.handle_binary(bytes),
            Ok(Message::Pong(payload)) => {
                outbox.handle_pong(&payload);
                Ok(())
            }
            // The library answers a ping or a close as it reads on.
            Ok(_) => Ok(()),
            Err(WsError::Capacity(_)) => Err(CloseReason::too_long(limits::MESSAGE_BYTES)),
            Err(WsError::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => return None,
            Err(cause @ (WsError::Protocol(_) | WsError::Utf8(_))) => Err(CloseReason {
                code: if matches!(cause, WsError::Utf8(_)) { 1007 } else { 1002 },
                error: Some(Error::new(Code::InvalidRequest, cause.to_string())),
            }),
            Err(_) => return None,
        };
        if let Err(close_reason) = handled {
            return Some(close_reason);
        }
        // One read can hold many messages, and other sockets have to get their turn between them.
        tokio::task::consume_budget().await;
    }
}
