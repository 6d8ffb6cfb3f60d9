//! What waits to be written to one WebSocket, and the order in which it goes.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use berth_shared::limits;
use bytes::Bytes;
use futures_util::{Sink, SinkExt};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_util::sync::CancellationToken;

/// Streams wait their turn for these few places, first come first served, which is what makes
/// the terminals of one socket share it fairly.
const QUEUED_FRAMES: usize = 2;
/// What a queued message costs besides its text, so that tiny ones are bounded too.
const TEXT_OVERHEAD: usize = 128;

struct Text {
    text: String,
    hold: Option<Box<dyn Any + Send>>,
    /// Closes the socket after the text.
    close: Option<CloseFrame>,
}

/// Nothing here waits, but for `frame`. Both text queues are bounded together, in bytes.
pub struct Outbox {
    pings: mpsc::Sender<()>,
    urgent: mpsc::UnboundedSender<Text>,
    texts: mpsc::UnboundedSender<Text>,
    frames: mpsc::Sender<Bytes>,
    queued: Arc<AtomicUsize>,
    pub(super) overflowed: CancellationToken,
}

pub struct Writer {
    pings: mpsc::Receiver<()>,
    urgent: mpsc::UnboundedReceiver<Text>,
    texts: mpsc::UnboundedReceiver<Text>,
    frames: mpsc::Receiver<Bytes>,
    queued: Arc<AtomicUsize>,
}

impl Outbox {
    pub fn new() -> (Arc<Self>, Writer) {
        let (pings, urgent) = (mpsc::channel(1), mpsc::unbounded_channel());
        let (texts, frames) = (mpsc::unbounded_channel(), mpsc::channel(QUEUED_FRAMES));
        let queued = Arc::<AtomicUsize>::default();
        let outbox = Self {
            pings: pings.0,
            urgent: urgent.0,
            texts: texts.0,
            frames: frames.0,
            queued: queued.clone(),
            overflowed: CancellationToken::new(),
        };
        let writer =
            Writer { pings: pings.1, urgent: urgent.1, texts: texts.1, frames: frames.1, queued };
        (Arc::new(outbox), writer)
    }

    /// Queues a reply or a notification. `hold` is dropped once it has been written.
    pub fn send(&self, text: String, hold: Option<Box<dyn Any + Send>>) {
        self.push(&self.texts, Text { text, hold, close: None });
    }

    /// Queues an answer of the heartbeat plane's own, ahead of the others.
    pub fn send_first(&self, text: String) {
        self.push(&self.urgent, Text { text, hold: None, close: None });
    }

    pub(super) fn ping(&self) {
        let _ = self.pings.try_send(());
    }

    /// Ends the socket ahead of all queued replies and output, with `text` unless it is empty.
    pub(super) fn close(&self, text: String, close: CloseFrame) {
        self.queued.fetch_add(text.len() + TEXT_OVERHEAD, Ordering::Relaxed);
        let _ = self.urgent.send(Text { text, hold: None, close: Some(close) });
    }

    /// Waits for a turn. Returns false once the socket has closed.
    pub async fn frame(&self, frame: Bytes) -> bool {
        self.frames.send(frame).await.is_ok()
    }

    fn push(&self, queue: &mpsc::UnboundedSender<Text>, text: Text) {
        let before = self.queued.fetch_add(text.text.len() + TEXT_OVERHEAD, Ordering::Relaxed);
        if before > limits::UNREAD_REPLY_BYTES {
            self.overflowed.cancel();
        } else if !self.overflowed.is_cancelled() {
            let _ = queue.send(text);
        }
    }
}

impl Writer {
    /// Takes the next reply or notification, for a client inside this process.
    pub async fn next_text(&mut self) -> Option<String> {
        let Text { text, .. } = self.texts.recv().await?;
        self.queued.fetch_sub(text.len() + TEXT_OVERHEAD, Ordering::Relaxed);
        Some(text)
    }

    /// Writes until the socket is closed or fails.
    pub(super) async fn run<S: Sink<Message> + Unpin>(
        mut self,
        sink: &mut S,
    ) -> Result<(), S::Error> {
        loop {
            let text = tokio::select! {
                biased;
                Some(()) = self.pings.recv() => {
                    sink.send(Message::Ping(Bytes::new())).await?;
                    continue;
                }
                Some(text) = self.urgent.recv() => text,
                Some(text) = self.texts.recv() => text,
                Some(frame) = self.frames.recv() => {
                    sink.send(Message::Binary(frame)).await?;
                    continue;
                }
                else => return Ok(()),
            };
            let Text { text, hold, close } = text;
            let cost = text.len() + TEXT_OVERHEAD;
            self.write_text(sink, text.into()).await?;
            self.queued.fetch_sub(cost, Ordering::Relaxed);
            drop(hold);
            if close.is_some() {
                return sink.send(Message::Close(close)).await;
            }
        }
    }

    /// A long text goes in fragments, between which pings and pongs pass.
    async fn write_text<S: Sink<Message> + Unpin>(
        &mut self,
        sink: &mut S,
        mut text: Bytes,
    ) -> Result<(), S::Error> {
        let mut kind = Data::Text;
        while !text.is_empty() {
            let fragment = text.split_to(text.len().min(limits::FRAME_DATA_BYTES));
            sink.send(Message::Frame(Frame::message(
                fragment,
                OpCode::Data(kind),
                text.is_empty(),
            )))
            .await?;
            kind = Data::Continue;
            if self.pings.try_recv().is_ok() {
                sink.send(Message::Ping(Bytes::new())).await?;
            }
        }
        Ok(())
    }
}
