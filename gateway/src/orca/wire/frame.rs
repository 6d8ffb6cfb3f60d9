//! Binary terminal frames, as they are inside the encryption.
//!
//! The 16-byte header holds `t`, the version, the opcode, a zero, the stream (u32) and the sequence
//! number. That is two u32, the high half first. All three are little-endian.

use berth_shared::limits::LOGIN_MESSAGE_BYTES;
use berth_shared::terminal::Size;
use bytes::{Buf, BufMut};
use serde_json::Value;

const MAGIC: [u8; 2] = [b't', 1];
const HEADER_BYTES: usize = 16;
/// The largest real payload in JSON is a subscription of some 300 bytes.
const JSON_BYTES: usize = LOGIN_MESSAGE_BYTES;

/// The opcodes that a server sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Output = 1,
    SnapshotStart = 2,
    SnapshotChunk = 3,
    SnapshotEnd = 4,
}

/// What a client's frame asks of a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Subscribe {
        terminal: String,
        viewport: Option<Size>,
        acks: bool,
    },
    Unsubscribe,
    Input(Vec<u8>),
    Resize(Size),
    /// The client wants the terminal to take its size.
    Claim(Size),
    /// With a number, the client wants a snapshot for its own use. Without, it has lost its place.
    Snapshot(Option<u64>),
    /// It has drawn this many more bytes of output.
    Ack(u64),
}

/// Builds a frame: the header with its stream and sequence number, then `payload`.
pub fn encode(opcode: Opcode, stream: u32, seq: u64, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(HEADER_BYTES + payload.len());
    out.put_slice(&MAGIC);
    out.put_slice(&[opcode as u8, 0]);
    [stream, (seq >> 32) as u32, seq as u32].into_iter().for_each(|word| out.put_u32_le(word));
    out.put_slice(payload);
    out
}

/// The stream and the command. A frame that is malformed or unknown is none, and is to be ignored.
pub fn decode(bytes: &[u8]) -> Option<(u32, Command)> {
    let (mut header, payload) = bytes.split_at_checked(HEADER_BYTES)?;
    header = header.strip_prefix(&MAGIC)?;
    let (opcode, _, stream) = (header.get_u8(), header.get_u8(), header.get_u32_le());
    let json =
        || serde_json::from_slice::<Value>(Some(payload).filter(|it| it.len() <= JSON_BYTES)?).ok();
    let command = match opcode {
        7 => Command::Input(payload.to_vec()),
        8 => Command::Resize(size(&json()?)?),
        9 => {
            let asked = json()?;
            let stream = u32::try_from(asked["streamId"].as_u64()?).ok().filter(|id| *id > 0)?;
            let terminal = asked["terminal"].as_str()?.to_owned();
            let (viewport, acks) =
                (size(&asked["viewport"]), asked["capabilities"]["ackOutput"] == 1);
            return Some((stream, Command::Subscribe { terminal, viewport, acks }));
        }
        10 => Command::Unsubscribe,
        11 => Command::Snapshot(json().and_then(|asked| asked["requestId"].as_u64())),
        13 => Command::Ack(json()?["bytes"].as_u64()?),
        14 => Command::Claim(size(&json()?)?),
        _ => return None,
    };
    Some((stream, command))
}

/// Reads `{cols, rows}`, if a terminal can have that size.
pub fn size(viewport: &Value) -> Option<Size> {
    let side = |name| u32::try_from(viewport[name].as_u64()?).ok();
    Size::new(side("cols")?, side("rows")?).ok()
}
