//! Compresses single messages. Each stands alone, so no terminal's text helps to guess another's, and
//! an idle socket holds no state.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::frame::malformed;
use crate::{Code, Error, Result};

/// The message as raw DEFLATE (RFC 1951), unless that saves less than an eighth.
pub fn deflate(message: &[u8]) -> Option<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(message).and_then(|()| encoder.finish()).ok()?;
    (packed.len() <= message.len() - message.len() / 8).then_some(packed)
}

/// Undoes [`deflate`], for a message of up to `limit` bytes.
pub(super) fn inflate(packed: &[u8], limit: usize) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    DeflateDecoder::new(packed)
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut message)
        .map_err(malformed)?;
    if message.len() > limit {
        let text = format!("a message is too large: the limit is {limit} bytes");
        return Err(Error::new(Code::LimitReached, text));
    }
    Ok(message)
}
