//! The way to one client of the WebSocket, on which short messages overtake long ones.
//!
//! A socket's outbox writes messages in the order in which it gets them. So a long message waits
//! here until the one before it has been written, and a short one goes to the outbox at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use berth_shared::limits;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::numbering::Numbering;
use super::wire::channel::Secret;
use super::wire::cipher::Cipher;
use super::wire::counted::Kind;
use super::wire::envelope::{self, Failure};
use super::{Adapter, Result};
use crate::bridge::{Outbox, UntilWritten};

/// The text in one piece of output or of a snapshot: 80 ms at 50 KB/s.
pub const PIECE_BYTES: usize = 4096;
/// Up to this size a message waits for no turn: an echo, a prompt, or the reply to a change.
const SHORT_BYTES: usize = 1024;
/// Up to this size a message takes turns with the pieces, and overtakes longer ones.
const MEDIUM_BYTES: usize = 2 * PIECE_BYTES;

/// Seals and sends the messages of one socket. Its clones share their turns.
#[derive(Clone)]
pub(super) struct Line {
    adapter: Arc<Adapter>,
    outbox: Arc<Outbox>,
    sealer: Sealer,
    medium_turn: Arc<Semaphore>,
    long_turn: Arc<Semaphore>,
    /// The bytes of the replies that wait for a turn.
    waiting: Arc<AtomicUsize>,
}

#[derive(Clone)]
enum Sealer {
    Shared(Arc<Cipher>),
    Counted(Arc<Numbering>),
}

/// Goes to the outbox with a message, and is dropped once that has been written.
struct Receipt {
    _turn: Option<OwnedSemaphorePermit>,
    _written: oneshot::Sender<()>,
}

/// A binary message that keeps its receipt for as long as the outbox keeps its bytes.
struct SealedFrame {
    bytes: Vec<u8>,
    _receipt: Receipt,
}

impl AsRef<[u8]> for SealedFrame {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Line {
    pub fn new(adapter: Arc<Adapter>, outbox: Arc<Outbox>, secret: Secret) -> Self {
        let sealer = match secret {
            Secret::Shared(cipher) => Sealer::Shared(cipher),
            Secret::Counted(keys) => Sealer::Counted(Numbering::new(keys, outbox.clone()).into()),
        };
        Self {
            adapter,
            outbox,
            sealer,
            medium_turn: Arc::new(Semaphore::new(1)),
            long_turn: Arc::new(Semaphore::new(1)),
            waiting: Arc::default(),
        }
    }

    /// A line whose pieces do not wait behind those of other streams, for a terminal that someone
    /// is typing into.
    pub fn with_own_turn(&self) -> Self {
        Self { medium_turn: Arc::new(Semaphore::new(1)), ..self.clone() }
    }

    /// Queues a reply that is known to be short, now.
    pub fn reply_now(&self, id: &str, outcome: Result<Value>) {
        self.send_now(&envelope::reply(&self.adapter.runtime_id, id, outcome));
    }

    /// Queues an event that is known to be short, now.
    pub fn event_now(&self, id: &str, event: &Value) {
        self.send_now(&envelope::event(&self.adapter.runtime_id, id, event));
    }

    /// Tells the client that its calls are still being worked on.
    pub fn keep_alive(&self) {
        self.send_now(envelope::KEEPALIVE);
    }

    /// Queues a reply of any length when its turn comes, or `runtime_busy` if too much waits.
    pub async fn reply(&self, id: &str, outcome: Result<Value>) {
        let reply = envelope::reply(&self.adapter.runtime_id, id, outcome);
        let waiting = self.waiting.fetch_add(reply.len(), Ordering::Relaxed);
        if reply.len() > MEDIUM_BYTES && waiting > limits::UNREAD_REPLY_BYTES {
            self.reply_now(id, Err(Failure::busy()));
        } else {
            let (receipt, _) = self.take_turn(reply.len()).await;
            self.send(&reply, Some(UntilWritten::keep(receipt)));
        }
        self.waiting.fetch_sub(reply.len(), Ordering::Relaxed);
    }

    /// Ends when the event has been written, so that nothing later can overtake it.
    pub async fn event(&self, id: &str, event: &Value) {
        let event = envelope::event(&self.adapter.runtime_id, id, event);
        let (receipt, written) = self.take_turn(event.len()).await;
        self.send(&event, Some(UntilWritten::keep(receipt)));
        let _ = written.await;
    }

    /// Ends when the frame has been written, so that nothing later can overtake it.
    pub async fn frame(&self, frame: &[u8]) {
        let (receipt, written) = self.take_turn(frame.len()).await;
        match &self.sealer {
            Sealer::Shared(cipher) => {
                let frame = SealedFrame { bytes: cipher.seal(frame), _receipt: receipt };
                self.outbox.frame(Bytes::from_owner(frame)).await;
            }
            Sealer::Counted(numbering) => {
                numbering.send(Kind::Binary, frame, Some(UntilWritten::keep(receipt)));
            }
        }
        let _ = written.await;
    }

    /// Queues an answer of the heartbeat plane's, ahead of all that may be overtaken.
    pub fn send_first(&self, text: &str) {
        match &self.sealer {
            Sealer::Shared(cipher) => self.outbox.send_first(cipher.seal_text(text)),
            Sealer::Counted(_) => self.send_now(text),
        }
    }

    fn send_now(&self, text: &str) {
        self.send(text, None);
    }

    fn send(&self, text: &str, hold: Option<UntilWritten>) {
        match &self.sealer {
            Sealer::Shared(cipher) => self.outbox.send(cipher.seal_text(text), hold),
            Sealer::Counted(numbering) => numbering.send(Kind::Text, text.as_bytes(), hold),
        }
    }

    /// Waits until a message of this length may go to the outbox. The receiver ends with the
    /// receipt.
    async fn take_turn(&self, bytes: usize) -> (Receipt, oneshot::Receiver<()>) {
        let _turn = if bytes <= SHORT_BYTES {
            None
        } else if bytes <= MEDIUM_BYTES {
            self.medium_turn.clone().acquire_owned().await.ok()
        } else {
            self.long_turn.clone().acquire_owned().await.ok()
        };
        let (_written, written) = oneshot::channel();
        (Receipt { _turn, _written }, written)
    }
}
