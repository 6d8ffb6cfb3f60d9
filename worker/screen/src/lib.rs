//! A model of a terminal screen: exact snapshots, compact history and the answers to queries.
//!
//! The `scanner` cuts a program's output into whole tokens. The `terminal` applies each token to
//! its buffers, as xterm.js does, and decides what viewers get in its place. Rows that scroll off
//! the top are encoded (`row`) and kept as bytes (`history`). See `docs/screen.md`.

mod buffer;
mod cell;
mod charset;
mod csi;
mod cue;
mod emoji;
mod glyph;
mod history;
mod interned;
mod modes;
mod palette;
mod row;
mod scanner;
mod screen;
mod style;
mod terminal;
mod transcript;
mod view;
mod width;

pub use cue::Cue;
pub use emoji::glyphs;
pub use glyph::{Cursor, Glyph, Pen, StoredRow};
pub use history::HistoryLimit;
pub use modes::InputModes;
pub use palette::{Theme, parse_color};
pub use screen::{Passage, Screen, Size, Text};
pub use view::{Look, View, ViewRow};
pub use width::width;

/// `write!` to a `Vec<u8>`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::io::Write;
        let _ = write!($out, $($format)*);
    }};
}
use put;

/// Appends `character`. It copies a fixed length and cuts that back, which spares a call to `memcpy`.
#[inline]
fn put_utf8(character: char, out: &mut Vec<u8>) {
    let (mut bytes, end) = ([0; 4], out.len() + character.len_utf8());
    character.encode_utf8(&mut bytes);
    out.extend_from_slice(&bytes);
    out.truncate(end);
}
