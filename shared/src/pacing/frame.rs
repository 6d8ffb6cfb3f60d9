//! The two binary frames of pacing. Their header has the layout of a stream's frame.

use bytes::{Buf, BufMut, Bytes};

use crate::frame::HEADER_BYTES;
use crate::{Code, Error, Result};

const PIECE: u8 = 32;
const ACK: u8 = 33;

/// A frame that belongs to the socket, and to none of its streams.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PacingFrame {
    Piece(Piece),
    /// The bytes of all text and binary messages received so far, acknowledgements apart.
    Ack {
        received: u64,
    },
}

/// A part of a text message. It may begin or end inside a character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    /// Tells the text from the others that are under way.
    pub number: u32,
    /// The length of the whole text.
    pub total: u32,
    pub offset: u64,
    pub data: Bytes,
}

impl PacingFrame {
    /// The frame as a binary message.
    pub fn encode(&self) -> Vec<u8> {
        let (kind, number, total, position, data) = match self {
            Self::Piece(piece) => (PIECE, piece.number, piece.total, piece.offset, &piece.data[..]),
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
        let Some(&kind @ (PIECE | ACK)) = bytes.first() else { return Ok(None) };
        if bytes.len() < HEADER_BYTES {
            return Err(malformed(format!("it is shorter than its {HEADER_BYTES}-byte header")));
        }
        let mut data = bytes.slice(1..);
        let number = data.get_u32();
        let total = data.get_u32();
        let position = data.get_u64();
        Ok(Some(match kind {
            PIECE => Self::Piece(Piece { number, total, offset: position, data }),
            _ => Self::Ack { received: position },
        }))
    }
}

/// The `invalid_request` error for a frame that breaks the pacing protocol.
pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidRequest, format!("malformed pacing frame: {cause}"))
}
