//! The one table of character widths. The web client's copy is generated from it.

use unicode_width::UnicodeWidthChar;

/// The number of cells that `character` takes: 0, 1 or 2.
pub fn width(character: char) -> usize {
    match character {
        // The C library gives a soft hyphen a cell, and programs lay out text by the C library.
        '\u{ad}' => 1,
        _ => character.width().unwrap_or(0).min(2),
    }
}
