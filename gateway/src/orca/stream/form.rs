//! The three forms in which Orca's clients take a terminal's stream.

use serde_json::{Value, json};

use super::relay::Down;
use crate::orca::line::PIECE_BYTES;
use crate::orca::wire::frame::{Opcode, encode};

/// How a client has asked for a stream, which decides how it is encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One of the streams of `terminal.multiplex`, whose client may acknowledge what it has drawn.
    Multiplexed { number: u32, acks: bool },
    /// `terminal.subscribe` with binary frames.
    Binary(u32),
    /// `terminal.subscribe` with events alone.
    Json,
}

/// One message to the client: a JSON event or a binary frame.
pub enum Piece {
    Event(Value),
    Frame(Vec<u8>),
}

/// Cuts text between characters, into pieces that keep no other message waiting for long.
fn cut(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        (!chunk.is_empty()).then_some(chunk)
    })
}

impl Form {
    fn number(self) -> Option<u32> {
        match self {
            Self::Multiplexed { number, .. } | Self::Binary(number) => Some(number),
            Self::Json => None,
        }
    }

    /// Only the phone app asks for one terminal in binary frames.
    pub fn is_phone(self) -> bool {
        matches!(self, Self::Binary(_))
    }

    /// The event that tells the client of an error on this stream.
    pub fn error(self, message: &str) -> Value {
        json!({ "type": "error", "streamId": self.number(), "message": message })
    }

    /// `is_first` holds until a snapshot has been rendered.
    pub fn render(self, down: Down, is_first: &mut bool, is_desktop_mode: bool) -> Vec<Piece> {
        let event = |event| vec![Piece::Event(event)];
        match (down, self.number()) {
            (Down::Trouble(message), _) => event(self.error(&message)),
            (Down::Hold { held, size }, number) => event(json!({
                "type": "fit-override-changed",
                "streamId": number,
                "mode": if held { "remote-desktop-fit" } else { "desktop-fit" },
                "cols": size.cols,
                "rows": size.rows,
            })),
            (Down::Output { text, seq }, Some(number)) => {
                let units = |text: &str| text.encode_utf16().count() as u64;
                let mut end = seq - units(&text);
                let frames = cut(&text).map(|chunk| {
                    end += units(chunk);
                    Piece::Frame(encode(Opcode::Output, number, end, chunk.as_bytes()))
                });
                frames.collect()
            }
            (Down::Snapshot { text, size, .. }, None) if std::mem::take(is_first) => event(json!({
                "type": "scrollback",
                "serialized": text,
                "lines": [],
                "truncated": false,
                "cols": size.cols,
                "rows": size.rows,
            })),
            (Down::Output { text, .. } | Down::Snapshot { text, .. }, None) => {
                let data = |chunk| Piece::Event(json!({ "type": "data", "chunk": chunk }));
                cut(&text).map(data).collect()
            }
            (Down::Snapshot { text, size, seq, request, .. }, Some(number)) => {
                let is_first = std::mem::take(is_first);
                let mut start = json!({
                    // A phone draws a second snapshot only under the other name.
                    "kind": if is_first || self != Self::Binary(number) { "scrollback" } else { "resized" },
                    "cols": size.cols,
                    "rows": size.rows,
                    "seq": seq,
                    "source": "headless",
                    "displayMode": if is_desktop_mode { "desktop" } else { "auto" },
                    "truncated": false,
                });
                if let Some(request) = request {
                    start["requestId"] = request.into();
                }
                let subscribed = is_first.then(|| {
                    let (cols, rows) = (size.cols, size.rows);
                    json!({ "type": "subscribed", "streamId": number, "cols": cols, "rows": rows, "truncated": false })
                });
                let frame =
                    |opcode, payload: &[u8]| Piece::Frame(encode(opcode, number, 0, payload));
                let mut pieces = Vec::from_iter(subscribed.map(Piece::Event));
                pieces.push(frame(Opcode::SnapshotStart, start.to_string().as_bytes()));
                pieces.extend(cut(&text).map(|it| frame(Opcode::SnapshotChunk, it.as_bytes())));
                pieces.push(frame(Opcode::SnapshotEnd, &[]));
                pieces
            }
        }
    }
}
