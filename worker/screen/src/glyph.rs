//! The screen cell by cell, for a client that draws it as part of a larger picture.

use crate::csi::Csi;
use crate::style::Style;

/// The colours and attributes of a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pen(pub(crate) Style);

impl Pen {
    /// This pen after an SGR sequence with these parameters, such as `1;31`.
    pub fn with_sgr(mut self, params: &str) -> Pen {
        if let Some(csi) = Csi::default().parse(format!("\x1b[{params}m").as_bytes()) {
            self.0.apply_sgr(csi);
        }
        self
    }

    /// Whether its foreground and background are swapped.
    pub fn is_inverse(self) -> bool {
        self.0.is_inverse()
    }

    /// Whether both fill a cell with the same colour.
    pub fn fills_like(self, other: Pen) -> bool {
        self.0.look().fill == other.0.look().fill
    }

    /// This pen with its foreground and background swapped.
    pub fn inverted(self) -> Pen {
        Pen(self.0.inverted())
    }

    /// Appends the sequence that turns pen `from` into this one.
    pub fn write_change(self, from: Pen, out: &mut Vec<u8>) {
        self.0.write_change(&from.0, out);
    }
}

/// What one cell shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Glyph<'a> {
    /// A character with its combining marks. Empty in the right half of a wide character.
    pub text: &'a str,
    /// 2 in the left half of a wide character, and 0 in its right half.
    pub width: u8,
    /// With the colours that the program has redefined given by their values.
    pub pen: Pen,
    /// What an OSC 8 holds after the `8;`. Empty if the cell is no link.
    pub link: &'a str,
}

/// Where the cursor is, from 0, and how it looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub x: u16,
    pub y: u16,
    pub is_visible: bool,
    /// The parameter of DECSCUSR.
    pub shape: u32,
}

/// A row of the history or the screen, apart from its terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRow {
    /// Draws the row from its first column, and ends in the default style.
    pub drawing: Vec<u8>,
    /// Right-trimmed, unless the next row continues it.
    pub text: String,
    /// Whether the next row is a soft wrap of this one.
    pub continues: bool,
}
