//! The three forms in which Orca's clients take a terminal's stream.

use berth_shared::limits::FRAME_DATA_BYTES;
use serde_json::{Value, json};

use super::relay::Down;
use crate::orca::wire::frame::{Opcode, encode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One of the streams of `terminal.multiplex`, whose client may acknowledge what it has drawn.
    Multiplexed { number: u32, acks: bool },
    /// `terminal.subscribe` with binary frames.
    Binary(u32),
    /// `terminal.subscribe` with events alone.
    Json,
}

pub enum Piece {
    Event(Value),
    Frame(Vec<u8>),
}

impl Form {
    fn number(self) -> Option<u32> {
        match self {
            Self::Multiplexed { number, .. } | Self::Binary(number) => Some(number),
            Self::Json => None,
        }
    }

    pub fn error(self, message: &str) -> Value {
        json!({ "type": "error", "streamId": self.number(), "message": message })
    }

    /// `is_first` holds until a snapshot has been rendered.
    pub fn render(self, down: Down, is_first: &mut bool) -> Vec<Piece> {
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
                vec![Piece::Frame(encode(Opcode::Output, number, seq, text.as_bytes()))]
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
                event(json!({ "type": "data", "chunk": text }))
            }
            (Down::Snapshot { text, size, seq, request }, Some(number)) => {
                let is_first = std::mem::take(is_first);
                let mut start = json!({
                    // A phone draws a second snapshot only under the other name.
                    "kind": if is_first || self != Self::Binary(number) { "scrollback" } else { "resized" },
                    "cols": size.cols,
                    "rows": size.rows,
                    "seq": seq,
                    "source": "headless",
                    "displayMode": "auto",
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
                let mut rest = text.as_str();
                while !rest.is_empty() {
                    let chunk;
                    (chunk, rest) = rest.split_at(rest.floor_char_boundary(FRAME_DATA_BYTES));
                    pieces.push(frame(Opcode::SnapshotChunk, chunk.as_bytes()));
                }
                pieces.push(frame(Opcode::SnapshotEnd, &[]));
                pieces
            }
        }
    }
}
