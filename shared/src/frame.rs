//! Binary frames: the bytes of terminal streams, the same on a WebSocket and on a worker's socket.
//!
//! A frame is a 17-byte header and a payload. The header holds, big-endian, the kind (u8), the
//! stream (u32), the incarnation (u32) and a position (u64) whose meaning depends on the kind.

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Code, Error, Result};
use crate::rpc::to_json;
use crate::terminal::Size;

pub const HEADER_BYTES: usize = 17;

const OUTPUT: u8 = 1;
const SNAPSHOT_BEGIN: u8 = 2;
const SNAPSHOT_DATA: u8 = 3;
const SNAPSHOT_END: u8 = 4;
const RESIZED: u8 = 5;
const INPUT_ACK: u8 = 6;
const END: u8 = 7;
const ECHO_ACK: u8 = 8;
const INPUT: u8 = 16;
const CREDIT: u8 = 17;
const VIEW: u8 = 18;
const DETACH: u8 = 19;

/// One binary message of a stream, with the incarnation of the terminal that it is about.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub stream: u32,
    pub incarnation: u32,
    pub body: Body,
}

/// What a frame says. It is from the server unless its variant says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    /// Output whose first byte has this offset. It holds whole sequences only when taken together
    /// with the frames around it.
    Output {
        offset: u64,
        data: Bytes,
    },
    /// A snapshot of the terminal at `offset` follows. It replaces an unfinished one. Without
    /// `history` it holds the screen alone, and a whole one follows once output has calmed.
    SnapshotBegin {
        offset: u64,
        size: Size,
        history: bool,
    },
    SnapshotData(Bytes),
    /// Reset the terminal, give it the snapshot's size and write the snapshot's data.
    SnapshotEnd,
    /// Lossless viewers get this in place of the snapshot that follows a resize.
    Resized {
        offset: u64,
        size: Size,
    },
    /// The program's terminal has taken this client's input up to `seq`.
    InputAck {
        seq: u64,
    },
    /// For a viewer that predicts: the program has had [`crate::limits::ECHO_ACK_DELAY`] to answer
    /// the input up to `seq`, and what it drew in that time came before this frame.
    EchoAck {
        seq: u64,
        /// The program's terminal is in line mode with echo off.
        password_prompt: bool,
    },
    /// The last frame of a stream.
    End(End),
    /// From a client: input whose first byte is number `seq` of all that this client has typed.
    Input {
        seq: u64,
        data: Bytes,
    },
    /// From a client: how many bytes of `Output` and `SnapshotData` it has consumed in all.
    Credit {
        consumed: u64,
    },
    /// From a client: how it shows the terminal.
    View(View),
    /// From a client: it wants no more of this stream.
    Detach,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[ts(rename = "StreamEnd")]
pub enum End {
    /// The terminal has ended, and the viewer has its last screen.
    Ended,
    /// The stream broke. Attaching again goes on from where it stopped.
    Interrupted,
    /// The client sent a frame that it may not.
    Refused { error: Error },
}

/// A viewer's size and colours. They take effect when it types, or at once with `claim`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct View {
    pub cols: u32,
    pub rows: u32,
    #[serde(default)]
    pub claim: bool,
    #[serde(default)]
    pub theme: Option<Theme>,
    /// The viewer predicts its echo, and wants `EchoAck` frames.
    #[serde(default)]
    #[ts(as = "Option<bool>", optional)]
    pub predicts: bool,
}

/// The colours with which a program's colour queries are answered, as red, green and blue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Theme {
    pub foreground: [u8; 3],
    pub background: [u8; 3],
    pub cursor: [u8; 3],
    #[serde(default)]
    #[ts(type = "[number, number, number][] | null")]
    pub palette: Option<[[u8; 3]; 16]>,
}

impl Frame {
    /// The header and the payload, as one binary message.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode_into(&mut out);
        out
    }

    /// Appends the header and the payload to `out`.
    pub fn encode_into(&self, out: &mut Vec<u8>) {
        let mut put = |kind, position, payload: &[&[u8]]| {
            out.put_u8(kind);
            out.put_u32(self.stream);
            out.put_u32(self.incarnation);
            out.put_u64(position);
            payload.iter().for_each(|part| out.put_slice(part));
        };
        let sized = |size: &Size| [size.cols.to_be_bytes(), size.rows.to_be_bytes()].concat();
        match &self.body {
            Body::Output { offset, data } => put(OUTPUT, *offset, &[data]),
            Body::SnapshotBegin { offset, size, history } => {
                put(SNAPSHOT_BEGIN, *offset, &[&sized(size), &[u8::from(*history)]]);
            }
            Body::SnapshotData(data) => put(SNAPSHOT_DATA, 0, &[data]),
            Body::SnapshotEnd => put(SNAPSHOT_END, 0, &[]),
            Body::Resized { offset, size } => put(RESIZED, *offset, &[&sized(size)]),
            Body::InputAck { seq } => put(INPUT_ACK, *seq, &[]),
            Body::EchoAck { seq, password_prompt } => {
                put(ECHO_ACK, *seq, &[&[u8::from(*password_prompt)]]);
            }
            Body::End(end) => put(END, 0, &[to_json(end).as_bytes()]),
            Body::Input { seq, data } => put(INPUT, *seq, &[data]),
            Body::Credit { consumed } => put(CREDIT, *consumed, &[]),
            Body::View(view) => put(VIEW, 0, &[to_json(view).as_bytes()]),
            Body::Detach => put(DETACH, 0, &[]),
        }
    }

    /// Whether an encoded frame is the last of its stream.
    pub fn is_end(encoded: &[u8]) -> bool {
        encoded.first() == Some(&END)
    }

    /// Parses one whole frame without copying its data. A malformed one is an `invalid_request`.
    pub fn decode(mut bytes: Bytes) -> Result<Self> {
        if bytes.len() < HEADER_BYTES {
            let length = bytes.len();
            return Err(bad(format!(
                "{length} bytes are fewer than its {HEADER_BYTES}-byte header"
            )));
        }
        let (kind, stream, incarnation) = (bytes.get_u8(), bytes.get_u32(), bytes.get_u32());
        let position = bytes.get_u64();
        if position.checked_add(bytes.len() as u64).is_none() {
            return Err(bad("its position overflows"));
        }
        let body = match kind {
            OUTPUT => Body::Output { offset: position, data: bytes },
            SNAPSHOT_BEGIN => {
                let size = size(&mut bytes)?;
                let history = bytes.try_get_u8().map_err(bad)? & 1 == 1;
                Body::SnapshotBegin { offset: position, size, history }
            }
            SNAPSHOT_DATA => Body::SnapshotData(bytes),
            SNAPSHOT_END => Body::SnapshotEnd,
            RESIZED => Body::Resized { offset: position, size: size(&mut bytes)? },
            INPUT_ACK => Body::InputAck { seq: position },
            ECHO_ACK => {
                let password_prompt = bytes.try_get_u8().map_err(bad)? & 1 == 1;
                Body::EchoAck { seq: position, password_prompt }
            }
            END => Body::End(json(&bytes)?),
            INPUT => Body::Input { seq: position, data: bytes },
            CREDIT => Body::Credit { consumed: position },
            VIEW => Body::View(json(&bytes)?),
            DETACH => Body::Detach,
            _ => return Err(bad(format!("there is no kind {kind}"))),
        };
        Ok(Self { stream, incarnation, body })
    }
}

impl Body {
    /// What this frame counts for in the viewer's window.
    pub fn credit_cost(&self) -> u64 {
        match self {
            Self::Output { data, .. } | Self::SnapshotData(data) => data.len() as u64,
            _ => 0,
        }
    }
}

fn size(bytes: &mut Bytes) -> Result<Size> {
    Ok(Size { cols: bytes.try_get_u16().map_err(bad)?, rows: bytes.try_get_u16().map_err(bad)? })
}

fn json<T: serde::de::DeserializeOwned>(payload: &[u8]) -> Result<T> {
    const JSON_BYTES: usize = 4096;
    if payload.len() > JSON_BYTES {
        return Err(bad(format!("its JSON is longer than {JSON_BYTES} bytes")));
    }
    serde_json::from_slice(payload).map_err(bad)
}

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidRequest, format!("malformed binary frame: {cause}"))
}
