//! Takes a socket's messages from its outbox, and writes them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use berth_shared::limits;
use berth_shared::pacing::{self, Content, Pacer, PacingFrame};
use bytes::Bytes;
use futures_util::{Sink, SinkExt};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use super::{Receipt, TEXT_OVERHEAD, Text};
use crate::bridge::pong_window::PongWindow;
use crate::bridge::unread::Unread;

/// Without pacing, a ping follows this many bytes. A proxy's buffer can hold the periodic pings
/// back for minutes, and the pongs to these show that the client is receiving meanwhile.
const BYTES_PER_PING: usize = 128 * 1024;

/// The receiving end of an [`super::Outbox`], from which the socket's next message is taken.
pub struct Writer {
    pub(super) pings: mpsc::Receiver<()>,
    pub(super) urgent: mpsc::UnboundedReceiver<Text>,
    pub(super) texts: mpsc::UnboundedReceiver<Text>,
    pub(super) frames: mpsc::Receiver<Bytes>,
    pub(super) queued: Arc<Unread>,
    pub(super) pacer: Arc<OnceLock<Box<Pacer<Receipt>>>>,
    pub(super) long_bytes: Arc<AtomicU64>,
    pub(super) pong_window: Arc<OnceLock<PongWindow>>,
    pub(super) bytes_since_ping: usize,
}

impl Writer {
    /// Takes the next reply or notification, for a client inside this process.
    pub async fn next_text(&mut self) -> Option<String> {
        let Text { text, .. } = self.texts.recv().await?;
        self.queued.remove(text.len() + TEXT_OVERHEAD);
        Some(text.to_string())
    }

    /// Writes until the socket is closed or fails.
    pub async fn run<S: Sink<Message> + Unpin>(mut self, sink: &mut S) -> Result<(), S::Error> {
        if let Some(pacer) = self.pacer.clone().get() {
            return self.run_paced(pacer, sink).await;
        }
        loop {
            let text = tokio::select! {
                biased;
                Some(()) = self.pings.recv() => {
                    let payload = self.pong_window.get().map(PongWindow::ping_payload);
                    sink.send(Message::Ping(payload.unwrap_or_default())).await?;
                    continue;
                }
                Some(text) = self.urgent.recv() => text,
                Some(text) = self.texts.recv() => text,
                Some(frame) = self.frames.recv() => {
                    self.write(sink, Message::Binary(frame)).await?;
                    continue;
                }
                else => return Ok(()),
            };
            let Text { text, hold, close, frame, .. } = text;
            let cost = text.len() + TEXT_OVERHEAD;
            match frame {
                Some(frame) => self.write(sink, Message::Binary(frame)).await?,
                None => self.write_text(sink, text.into()).await?,
            }
            self.queued.remove(cost);
            drop(hold);
            if close.is_some() {
                return sink.send(Message::Close(close)).await;
            }
        }
    }

    async fn run_paced<S: Sink<Message> + Unpin>(
        &mut self,
        pacer: &Pacer<Receipt>,
        sink: &mut S,
    ) -> Result<(), S::Error> {
        // A browser cannot read the upgrade's headers, and learns from this that it is paced.
        sink.send(Message::binary(PacingFrame::Ack { received: 0 }.encode())).await?;
        loop {
            tokio::select! {
                biased;
                Some(()) = self.pings.recv() => sink.send(Message::Ping(Bytes::new())).await?,
                Some(Text { text, close, .. }) = self.urgent.recv() => {
                    let cost = text.len() + TEXT_OVERHEAD;
                    pacer.count_sent(text.len());
                    if !text.is_empty() {
                        sink.send(Message::text(text)).await?;
                    }
                    self.queued.remove(cost);
                    if close.is_some() {
                        return sink.send(Message::Close(close)).await;
                    }
                }
                Some(text) = self.texts.recv() => {
                    let receipt = Receipt { cost: text.cost(), _hold: text.hold };
                    match text.deflated {
                        Some(packed) => pacer.push_deflated(text.lane, Content::DeflatedText, packed, receipt),
                        None => pacer.push(text.lane, Message::text(text.text), receipt),
                    }
                }
                (message, receipt) = pacer.next() => {
                    self.count_if_long(&message);
                    sink.send(message).await?;
                    if let Some(receipt) = receipt {
                        self.queued.remove(receipt.cost);
                    }
                }
            }
        }
    }

    /// Writes a message or a fragment without the pacer, and a ping after it if one is due. With a
    /// pong window it then waits for room, so that the next message is chosen as late as can be.
    async fn write<S: Sink<Message> + Unpin>(
        &mut self,
        sink: &mut S,
        message: Message,
    ) -> Result<(), S::Error> {
        self.count_if_long(&message);
        let bytes = message.len();
        sink.send(message).await?;
        if let Some(window) = self.pong_window.get() {
            if let Some(count) = window.handle_sent(bytes) {
                sink.send(Message::Ping(count)).await?;
            }
            loop {
                tokio::select! {
                    biased;
                    Some(()) = self.pings.recv() => {
                        sink.send(Message::Ping(window.ping_payload())).await?;
                    }
                    () = window.room() => return Ok(()),
                }
            }
        }
        self.bytes_since_ping += bytes;
        if self.pings.try_recv().is_ok() || self.bytes_since_ping >= BYTES_PER_PING {
            self.bytes_since_ping = 0;
            sink.send(Message::Ping(Bytes::new())).await?;
        }
        Ok(())
    }

    fn count_if_long(&self, message: &Message) {
        if message.len() >= pacing::MIN_PIECE_BYTES {
            self.long_bytes.fetch_add(message.len() as u64, Ordering::Relaxed);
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
            let window = self.pong_window.get();
            let longest = window.map_or(limits::FRAME_DATA_BYTES, PongWindow::fragment_bytes);
            let fragment = text.split_to(text.len().min(longest));
            let fragment = Frame::message(fragment, OpCode::Data(kind), text.is_empty());
            self.write(sink, Message::Frame(fragment)).await?;
            kind = Data::Continue;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::{FutureExt, sink};

    use super::*;
    use crate::bridge::Outbox;

    #[test]
    fn a_client_that_answers_only_the_latest_ping_gets_all_of_a_long_text() {
        const LENGTH: usize = 40_000;
        let (outbox, writer) = Outbox::new();
        outbox.pace_by_pongs();
        outbox.handle_pong(&0u64.to_be_bytes());
        outbox.send("x".repeat(LENGTH), None);

        let (to_client, written) = std::sync::mpsc::channel::<Message>();
        let mut socket = Box::pin(sink::unfold((), move |(), message: Message| {
            std::future::ready(to_client.send(message))
        }));
        let mut writing = pin!(writer.run(&mut socket));
        let mut received = 0;
        for _ in 0..=LENGTH / pacing::MIN_PIECE_BYTES {
            assert!(writing.as_mut().now_or_never().is_none());
            outbox.ping();
            assert!(writing.as_mut().now_or_never().is_none());
            let mut latest = Bytes::new();
            for message in written.try_iter() {
                match message {
                    Message::Ping(payload) => latest = payload,
                    Message::Frame(fragment) => received += fragment.payload().len(),
                    other => panic!("{other:?} was not queued"),
                }
            }
            outbox.handle_pong(&latest);
        }
        assert_eq!(received, LENGTH);
    }
}
