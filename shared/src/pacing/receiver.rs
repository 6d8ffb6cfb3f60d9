//! The receiving half: counts what arrives, and joins pieces into messages.

use std::collections::HashMap;

use super::deflate::inflate;
use super::frame::{Content, PacingFrame, Piece, malformed};
use super::{ACK_BYTES, Progress, Received};
use crate::{Code, Error, Result};

/// Counts the bytes of one direction of a socket, and joins its pieces. It holds only bytes that
/// have arrived, whatever total a piece claims.
pub struct Receiver {
    received: u64,
    ack_due: bool,
    partial: HashMap<u32, PartialText>,
    max_partial: usize,
    max_text_bytes: usize,
}

struct PartialText {
    content: Content,
    total: u32,
    bytes: Vec<u8>,
}

impl Receiver {
    /// Takes up to `max_partial` texts at a time, each of up to `max_text_bytes`.
    pub fn new(max_partial: usize, max_text_bytes: usize) -> Self {
        Self { received: 0, ack_due: false, partial: HashMap::new(), max_partial, max_text_bytes }
    }

    /// Counts a message, and returns whether an acknowledgement is due.
    pub(super) fn count(&mut self, bytes: usize) -> bool {
        let before = self.received;
        self.received += bytes as u64;
        self.ack_due |= self.received / ACK_BYTES > before / ACK_BYTES;
        self.ack_due
    }

    /// The acknowledgement to send, if one has become due since the last call.
    pub(super) fn poll_ack(&mut self) -> Option<PacingFrame> {
        std::mem::take(&mut self.ack_due).then_some(PacingFrame::Ack { received: self.received })
    }

    /// Returns the message if this piece is its last.
    pub fn handle_piece(&mut self, piece: &Piece) -> Result<Received> {
        let over = |message: String| Err(Error::new(Code::LimitReached, message));
        if piece.total as usize > self.max_text_bytes {
            let limit = self.max_text_bytes;
            return over(format!("a message is too large: the limit is {limit} bytes"));
        }
        let new = || PartialText { content: piece.content, total: piece.total, bytes: Vec::new() };
        let mut text = self.partial.remove(&piece.number).unwrap_or_else(new);
        if (piece.content, piece.total) != (text.content, text.total)
            || piece.offset != text.bytes.len() as u64
        {
            return Err(malformed("the piece does not follow the one before"));
        }
        if text.bytes.len() + piece.data.len() > text.total as usize {
            return Err(malformed("the piece goes beyond the length of its text"));
        }
        text.bytes.extend_from_slice(&piece.data);
        if text.bytes.len() == text.total as usize {
            let bytes = match text.content {
                Content::Text => text.bytes,
                _ => inflate(&text.bytes, self.max_text_bytes)?,
            };
            if text.content == Content::DeflatedFrame {
                return Ok(Received::Frame(bytes.into()));
            }
            let not_text =
                |cause| Error::new(Code::ParseError, format!("a text is not UTF-8: {cause}"));
            return String::from_utf8(bytes).map(Received::Text).map_err(not_text);
        }
        if self.partial.len() >= self.max_partial {
            return over(format!("more than {} messages are partly sent", self.max_partial));
        }
        self.partial.insert(piece.number, text);
        Ok(Received::Nothing)
    }

    /// How far each partly received text has come.
    pub(super) fn progress(&self) -> impl Iterator<Item = Progress> {
        let partial = self.partial.values().filter(|it| it.content != Content::DeflatedFrame);
        partial.map(|text| Progress { done: text.bytes.len() as u64, total: text.total.into() })
    }
}
