//! The binary frames of pacing. Their header has the layout of a stream's frame.

use bytes::{Buf, BufMut, Bytes};

use crate::frame::HEADER_BYTES;
use crate::{Code, Error, Result};

const PIECE: u8 = 32;
const ACK: u8 = 33;
const DEFLATED_TEXT: u8 = 34;
const DEFLATED_FRAME: u8 = 35;

/// A frame that belongs to the socket, and to none of its streams.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PacingFrame {
    Piece(Piece),
    /// The bytes of all text and binary messages received so far, acknowledgements apart.
    Ack {
        received: u64,
    },
}

/// What the pieces of one message make when they are joined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Content {
    Text = PIECE,
    /// A text, compressed. Only the server sends this and the next.
    DeflatedText = DEFLATED_TEXT,
    /// A frame of a stream, compressed.
    DeflatedFrame = DEFLATED_FRAME,
}

/// A part of a message. It may begin or end inside a character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub content: Content,
    /// Tells the message from the others that are under way.
    pub number: u32,
    /// The length of all its pieces together.
    pub total: u32,
    pub offset: u64,
    pub data: Bytes,
}

impl PacingFrame {
    /// The frame as a binary message.
    pub fn encode(&self) -> Vec<u8> {
        let (kind, number, total, position, data) = match self {
            Self::Piece(piece) => {
                (piece.content as u8, piece.number, piece.total, piece.offset, &piece.data[..])
            }
            Self::Ack { received } => (ACK, 0, 0, *received, &[][..]),
        };
        let mut out = Vec::with_capacity(HEADER_BYTES + data.len());
        out.put_u8(kind);
        out.put_u32(number);
        out.put_u32(total);
        out.put_u64(position);
        out.put_slice(data);
        out
    }

    /// Reads a binary message; `None` if it is of another kind.
    pub fn decode(bytes: &Bytes) -> Result<Option<Self>> {
        let content = match bytes.first() {
            Some(&ACK) => None,
            Some(&PIECE) => Some(Content::Text),
            Some(&DEFLATED_TEXT) => Some(Content::DeflatedText),
            Some(&DEFLATED_FRAME) => Some(Content::DeflatedFrame),
            _ => return Ok(None),
        };
        if bytes.len() < HEADER_BYTES {
            return Err(malformed(format!("it is shorter than its {HEADER_BYTES}-byte header")));
        }
        let mut data = bytes.slice(1..);
        let number = data.get_u32();
        let total = data.get_u32();
        let position = data.get_u64();
        Ok(Some(match content {
            Some(content) => Self::Piece(Piece { content, number, total, offset: position, data }),
            None => Self::Ack { received: position },
        }))
    }
}

/// The `invalid_request` error for a frame that breaks the pacing protocol.
pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidRequest, format!("malformed pacing frame: {cause}"))
}
