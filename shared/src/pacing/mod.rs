//! Pacing: keeps a slow link nearly empty, so that a ping or an echo never waits behind much.
//!
//! Bytes that have been written to a socket cannot be overtaken, and a proxy takes megabytes of
//! them at once. So each end of a paced WebSocket acknowledges what it has received, and writes
//! only what the link delivers in a moment (`window`). The rest waits in this process, where
//! short messages go first (`sender`). A long text travels in pieces (`frame`), which the other
//! end joins (`receiver`). So does what the server has compressed (`deflate`). Both ends run the same
//! code; `docs/protocol.md` has the wire format.

mod deflate;
mod frame;
mod receiver;
mod sender;
#[cfg(test)]
mod tests;
mod window;

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::Notify;
use tokio_tungstenite::tungstenite::Message;

pub use self::deflate::deflate;
pub use self::frame::{Content, PacingFrame, Piece};
pub use self::receiver::Receiver;
pub use self::sender::Lane;
use self::sender::Sender;
pub use self::window::Window;
use crate::{Result, limits};

/// The query parameter with which a client asks for pacing.
pub const QUERY: &str = "pacing=1";
/// The query parameter with which a paced client says that it takes compressed messages.
pub const DEFLATE_QUERY: &str = "deflate=1";
/// The header of the upgrade's response with which the server agrees to it.
pub const HEADER: &str = "berth-pacing";

/// A piece on a slow link: 80 ms at 50 KB/s. Pieces grow with the window.
pub const MIN_PIECE_BYTES: usize = 4096;
/// A receiver acknowledges whenever its count passes a multiple of this. It is less than a piece,
/// so every piece is acknowledged, and more than a line of typing, so keys seldom are.
pub const ACK_BYTES: u64 = 2048;
/// Texts that a client may have partly sent. The server holds up to 1 MiB for each.
const PARTIAL_REQUESTS: usize = 4;

/// How far the long texts that are under way have come, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    /// Zero when none is under way.
    pub total: u64,
}

/// What a binary message turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    /// An acknowledgement, or a piece that is not the last of its text.
    Nothing,
    /// The text that this piece completed.
    Text(String),
    /// A frame of a terminal's stream, still encoded.
    Frame(Bytes),
}

/// One end of a paced socket, shared by the task that reads it and the task that writes it.
///
/// Each message is queued with a receipt `T`, which comes back with its last byte.
pub struct Pacer<T> {
    state: Mutex<State<T>>,
    /// Wakes the writer, which may have something to write now.
    changed: Notify,
}

struct State<T> {
    sender: Sender<T>,
    receiver: Receiver,
    /// The peer is known to pace too. Until then messages are only counted.
    is_agreed: bool,
    /// Input is never compressed, so the server's end takes nothing that is.
    takes_deflated: bool,
}

impl<T> Pacer<T> {
    /// The server's end.
    pub fn server() -> Self {
        let receiver = Receiver::new(PARTIAL_REQUESTS, limits::MESSAGE_BYTES);
        Self::new(State {
            sender: Sender::new(usize::MAX),
            receiver,
            is_agreed: true,
            takes_deflated: false,
        })
    }

    /// The client's end. `is_agreed` says whether [`HEADER`] came. A proxy may drop that, so the
    /// server's first acknowledgement counts as agreement too.
    pub fn client(is_agreed: bool) -> Self {
        let receiver = Receiver::new(usize::MAX, limits::REPLY_BYTES);
        Self::new(State {
            sender: Sender::new(PARTIAL_REQUESTS),
            receiver,
            is_agreed,
            takes_deflated: true,
        })
    }

    fn new(state: State<T>) -> Self {
        Self { state: Mutex::new(state), changed: Notify::new() }
    }

    /// Whether the peer paces too. Until it does, write messages whole and use [`Self::count_sent`].
    pub fn is_agreed(&self) -> bool {
        self.lock().is_agreed
    }

    /// Queues a message behind the others of its lane. With no lane it keeps no order.
    pub fn push(&self, lane: Option<Lane>, message: Message, receipt: T) {
        self.lock().sender.push(lane, message, receipt);
        self.changed.notify_one();
    }

    /// As [`Self::push`], for what [`deflate`] has made of a text or a frame.
    pub fn push_deflated(&self, lane: Option<Lane>, content: Content, packed: Bytes, receipt: T) {
        self.lock().sender.push_as(lane, Message::Binary(packed), Some(content), receipt);
        self.changed.notify_one();
    }

    /// The shortest time in which the peer has acknowledged anything.
    pub fn round_trip(&self) -> Option<Duration> {
        self.lock().sender.window.round_trip()
    }

    /// Waits until a message may be written, and counts it as written. Safe to cancel.
    pub async fn next(&self) -> (Message, Option<T>) {
        loop {
            if let Some(next) = self.poll() {
                return next;
            }
            self.changed.notified().await;
        }
    }

    fn poll(&self) -> Option<(Message, Option<T>)> {
        let mut state = self.lock();
        if !state.is_agreed {
            return None;
        }
        match state.receiver.poll_ack() {
            Some(ack) => Some((Message::binary(ack.encode()), None)),
            None => state.sender.poll(Instant::now()),
        }
    }

    /// Counts a message that is written at once, past the queue and the window.
    pub fn count_sent(&self, bytes: usize) {
        self.lock().sender.window.handle_sent(bytes, Instant::now());
    }

    /// Counts a text that came whole.
    pub fn count_received(&self, bytes: usize) {
        self.count(&mut self.lock().receiver, bytes);
    }

    /// Takes a binary message. After an error a text is lost, so the socket has to close.
    pub fn receive(&self, bytes: Bytes) -> Result<Received> {
        let mut state = self.lock();
        let frame = PacingFrame::decode(&bytes)?;
        if !matches!(frame, Some(PacingFrame::Ack { .. })) {
            self.count(&mut state.receiver, bytes.len());
        }
        Ok(match frame {
            None => Received::Frame(bytes),
            Some(PacingFrame::Piece(piece))
                if piece.content == Content::Text || state.takes_deflated =>
            {
                state.receiver.handle_piece(&piece)?
            }
            Some(PacingFrame::Piece(_)) => {
                return Err(frame::malformed("only the server compresses"));
            }
            Some(PacingFrame::Ack { received }) => {
                state.is_agreed = true;
                state.sender.window.handle_ack(received, Instant::now());
                self.changed.notify_one();
                Received::Nothing
            }
        })
    }

    fn count(&self, receiver: &mut Receiver, bytes: usize) {
        if receiver.count(bytes) {
            self.changed.notify_one();
        }
    }

    /// Lets the next few bytes of a lane go first, whatever it has sent lately.
    pub fn prioritize(&self, lane: Lane) {
        self.lock().sender.prioritize(lane);
        self.changed.notify_one();
    }

    /// Drops all that waits to be written, with its receipts, once the socket has closed.
    pub fn discard_queued(&self) {
        self.lock().sender = Sender::new(0);
    }

    /// The bytes that wait to be written.
    pub fn queued(&self) -> usize {
        self.lock().sender.queued()
    }

    /// How far the partly sent and partly received texts have come, added together.
    pub fn progress(&self) -> Progress {
        let state = self.lock();
        let each = state.sender.progress().chain(state.receiver.progress());
        each.fold(Progress::default(), |sum, one| Progress {
            done: sum.done + one.done,
            total: sum.total + one.total,
        })
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().expect("no holder panics")
    }
}
