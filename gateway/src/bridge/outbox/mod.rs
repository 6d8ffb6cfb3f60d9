//! What waits to be written to one WebSocket, and the order in which it goes.
//!
//! Messages go whole and in turn, unless the client has asked for [pacing](berth_shared::pacing).

mod writer;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use berth_shared::pacing::{Content, Lane, Pacer};
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};
use tokio_util::sync::CancellationToken;

pub use self::writer::Writer;
use super::compression::Compression;
use super::pong_window::PongWindow;
use super::unread::Unread;
use crate::auth::Grant;
use crate::quota::Holder;

/// Streams wait their turn for these few places, first come first served, which is what makes
/// the terminals of one socket share it fairly.
const QUEUED_FRAMES: usize = 2;
/// What a queued message costs besides its text, so that tiny ones are bounded too.
const TEXT_OVERHEAD: usize = 128;

/// Keeps a value alive until a message has been written to its socket, or the socket has gone. The
/// value is a permit that is then given back, or a sender whose receiver then wakes.
pub struct UntilWritten {
    _kept: Box<dyn Send>,
}

impl UntilWritten {
    pub fn keep(value: impl Send + 'static) -> Self {
        Self { _kept: Box::new(value) }
    }
}

/// Comes back from the pacer with the last byte of a message.
pub struct Receipt {
    /// What the message counts for among the socket's unread bytes.
    cost: usize,
    _hold: Option<UntilWritten>,
}

#[derive(Default)]
struct Text {
    text: Utf8Bytes,
    /// Under pacing it may overtake all that is not in its lane.
    lane: Option<Lane>,
    hold: Option<UntilWritten>,
    /// Closes the socket after the text.
    close: Option<CloseFrame>,
    /// A binary message that takes the place of the text.
    frame: Option<Bytes>,
    /// Under pacing, the text compressed, which takes its place.
    deflated: Option<Bytes>,
}

impl Text {
    /// What it counts for among the socket's unread bytes.
    fn cost(&self) -> usize {
        self.text.len() + self.deflated.as_ref().map_or(0, Bytes::len) + TEXT_OVERHEAD
    }
}

/// Nothing here waits, but for `frame` and compression. Both text queues are bounded together, in bytes.
pub struct Outbox {
    pings: mpsc::Sender<()>,
    urgent: mpsc::UnboundedSender<Text>,
    texts: mpsc::UnboundedSender<Text>,
    frames: mpsc::Sender<Bytes>,
    queued: Arc<Unread>,
    long_bytes: Arc<AtomicU64>,
    /// Only the heartbeat plane uses it, since it has a lock.
    pacer: Arc<OnceLock<Box<Pacer<Receipt>>>>,
    pong_window: Arc<OnceLock<PongWindow>>,
    pub compression: Compression,
    /// Cancelled when the client has left too much unread.
    pub overflowed: CancellationToken,
}

impl Outbox {
    pub fn new() -> (Arc<Self>, Writer) {
        let (pings, urgent) = (mpsc::channel(1), mpsc::unbounded_channel());
        let (texts, frames) = (mpsc::unbounded_channel(), mpsc::channel(QUEUED_FRAMES));
        let queued = Arc::<Unread>::default();
        let outbox = Self {
            pings: pings.0,
            urgent: urgent.0,
            texts: texts.0,
            frames: frames.0,
            queued: queued.clone(),
            long_bytes: Arc::default(),
            pacer: Arc::default(),
            pong_window: Arc::default(),
            compression: Compression::default(),
            overflowed: CancellationToken::new(),
        };
        let writer = Writer {
            pings: pings.1,
            urgent: urgent.1,
            texts: texts.1,
            frames: frames.1,
            queued,
            pacer: outbox.pacer.clone(),
            long_bytes: outbox.long_bytes.clone(),
            pong_window: outbox.pong_window.clone(),
            bytes_since_ping: 0,
        };
        (Arc::new(outbox), writer)
    }

    /// Turns pacing on, before the writer starts.
    pub fn start_pacing(&self) {
        self.pacer.get_or_init(|| Box::new(Pacer::server()));
    }

    /// Says whose socket this is. All sockets of a limited token share one limit on unread bytes.
    pub fn set_grant(&self, grant: &Grant) {
        if matches!(Holder::from(grant), Holder::Limited(_)) {
            self.queued.count_in(&grant.unread_bytes);
            self.compression.set_guest();
        }
    }

    /// Whether the client has asked for pacing.
    pub fn is_paced(&self) -> bool {
        self.pacer.get().is_some()
    }

    /// Rises while the client is taking long messages, and not for pings and short replies.
    pub fn long_bytes_written(&self) -> u64 {
        self.long_bytes.load(Ordering::Relaxed)
    }

    /// The socket's pacer; `None` unless one has been set.
    pub fn pacer(&self) -> Option<&Pacer<Receipt>> {
        self.pacer.get().map(Box::as_ref)
    }

    /// Queues a reply or a notification. `hold` is dropped once it has been written.
    pub fn send(&self, text: String, hold: Option<UntilWritten>) {
        self.push(&self.texts, Text { text: text.into(), hold, ..Text::default() });
    }

    /// As [`Outbox::send`], for a reply that may be worth compressing.
    pub async fn send_reply(&self, text: String, hold: Option<UntilWritten>) {
        self.send_compressed(text, None, hold).await;
    }

    /// As [`Outbox::send_reply`], for an event, which no later event may overtake.
    pub async fn send_event(&self, text: String, hold: Option<UntilWritten>) {
        self.send_compressed(text, Some(Lane::Named("events".to_owned())), hold).await;
    }

    async fn send_compressed(&self, text: String, lane: Option<Lane>, hold: Option<UntilWritten>) {
        let plain = Utf8Bytes::from(text);
        let deflated = self.compression.apply(plain.clone().into()).await;
        let text = if deflated.is_some() { Utf8Bytes::default() } else { plain };
        self.push(&self.texts, Text { text, lane, hold, deflated, ..Text::default() });
    }

    /// As [`Outbox::send`], for a binary message that keeps its place among the texts. It is for a
    /// socket without pacing, and the caller bounds how many wait.
    pub fn send_binary(&self, frame: Bytes, hold: Option<UntilWritten>) {
        let text = Text { hold, frame: Some(frame), ..Text::default() };
        self.push(&self.texts, text);
    }

    /// Queues an answer of the heartbeat plane's own, ahead of the others.
    pub fn send_first(&self, text: String) {
        self.push(&self.urgent, Text { text: text.into(), ..Text::default() });
    }

    /// Has whole messages written no faster than the client's pongs show that it receives them.
    /// Call it before the writer starts.
    pub fn pace_by_pongs(&self) {
        self.pong_window.get_or_init(PongWindow::default);
    }

    /// Passes a pong to the window that counts them, if the socket has one.
    pub fn handle_pong(&self, payload: &[u8]) {
        if let Some(window) = self.pong_window.get() {
            window.handle_pong(payload);
        }
    }

    /// Asks for a ping to be sent. The request is dropped if the queue of pings is full.
    pub fn ping(&self) {
        let _ = self.pings.try_send(());
    }

    /// Ends the socket ahead of all queued replies and output, with `text` unless it is empty.
    pub fn close(&self, text: String, close: CloseFrame) {
        if let Some(window) = self.pong_window.get() {
            window.release();
        }
        self.queued.add(text.len() + TEXT_OVERHEAD);
        let _ = self.urgent.send(Text { text: text.into(), close: Some(close), ..Text::default() });
    }

    /// Waits for a turn. Returns false once the socket has closed.
    pub async fn frame(&self, frame: Bytes) -> bool {
        self.frames.send(frame).await.is_ok()
    }

    /// As [`Outbox::frame`], for a frame of the native protocol's stream `stream`.
    pub async fn stream_frame(&self, stream: u32, frame: Bytes) -> bool {
        let Some(pacer) = self.pacer() else { return self.frame(frame).await };
        // Before it is counted: the stream may end during this wait, and nothing would uncount it.
        let packed = self.compression.apply(frame.clone()).await;
        let cost = frame.len() + TEXT_OVERHEAD;
        if !self.reserve(cost) {
            return false;
        }
        let (hold, written) = oneshot::channel::<()>();
        let receipt = Receipt { cost, _hold: Some(UntilWritten::keep(hold)) };
        let lane = Some(Lane::Stream(stream));
        match packed {
            Some(packed) => pacer.push_deflated(lane, Content::DeflatedFrame, packed, receipt),
            None => pacer.push(lane, Message::Binary(frame), receipt),
        }
        let _ = written.await;
        true
    }

    fn push(&self, queue: &mpsc::UnboundedSender<Text>, text: Text) {
        if self.reserve(text.cost()) {
            let _ = queue.send(text);
        }
    }

    /// Counts bytes as unread. Returns false if there are too many, which ends the socket.
    fn reserve(&self, cost: usize) -> bool {
        if !self.queued.add(cost) {
            self.overflowed.cancel();
        }
        !self.overflowed.is_cancelled()
    }
}
