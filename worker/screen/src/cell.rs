//! One cell of the grid.

use alacritty_terminal::grid::GridCell;
use alacritty_terminal::term::cell::Flags;

use crate::interned::Interned;
use crate::style::{Color, Style};
use crate::{emoji, put_utf8};

/// Contents above this are ids in the table of clusters.
const LAST_CHARACTER: u32 = char::MAX as u32;

/// A wide character takes a head cell and a tail cell. Neither is ever found without the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// A character, a cluster (a character with its combining marks), or 0 for nothing.
    content: u32,
    pub style: Style,
    pub flags: Flags,
}

impl Cell {
    pub fn new(character: char, style: Style) -> Cell {
        Cell { content: character.into(), style, flags: Flags::empty() }
    }

    /// A cell with nothing printed in it.
    pub fn blank(style: Style) -> Cell {
        Cell::new('\0', style)
    }

    /// A blank cell with no style but `background`, as erasing leaves it.
    pub fn erased(background: Color) -> Cell {
        Cell::blank(Style::on(background))
    }

    /// The head and the tail cell of a wide character.
    pub fn wide(character: char, style: Style) -> [Cell; 2] {
        [
            Cell { flags: Flags::WIDE_CHAR, ..Cell::new(character, style) },
            Cell { flags: Flags::WIDE_CHAR_SPACER, ..Cell::blank(style) },
        ]
    }

    /// Whether this is the left half of a wide character.
    pub fn is_head(&self) -> bool {
        self.flags.contains(Flags::WIDE_CHAR)
    }

    /// Whether this is the right half of a wide character.
    pub fn is_tail(&self) -> bool {
        self.flags.contains(Flags::WIDE_CHAR_SPACER)
    }

    /// Whether nothing is printed here, not even a space.
    pub fn is_blank(&self) -> bool {
        self.content == 0 && !self.is_tail()
    }

    /// The content, if it is one printed ASCII character.
    pub fn ascii(&self) -> Option<u8> {
        (1..0x80).contains(&self.content).then_some(self.content as u8)
    }

    /// The cell's id in the table of clusters, if it holds a character with combining marks.
    pub fn cluster(&self) -> Option<u16> {
        (self.content > LAST_CHARACTER).then(|| (self.content - LAST_CHARACTER) as u16)
    }

    /// A quick test for a cell that the rules for emoji may apply to.
    #[inline]
    pub fn may_join(&self) -> bool {
        char::from_u32(self.content).is_none_or(emoji::may_join)
    }

    /// Replaces the content with the cluster `id`, and keeps the style and the flags.
    pub fn set_cluster(&mut self, id: u16) {
        self.content = LAST_CHARACTER + u32::from(id);
    }

    /// The cell's text: a space for a blank, and nothing for a tail.
    #[inline]
    pub fn text<'a>(&self, clusters: &'a Interned, buffer: &'a mut [u8; 4]) -> &'a str {
        match char::from_u32(self.content) {
            Some('\0') if self.is_tail() => "",
            Some('\0') => " ",
            Some(character) => character.encode_utf8(buffer),
            None => clusters.get(self.cluster().unwrap_or(0)),
        }
    }

    /// Appends the cell's text.
    #[inline]
    pub fn write_text(&self, clusters: &Interned, out: &mut Vec<u8>) {
        match char::from_u32(self.content) {
            Some(character @ '\u{1}'..) => put_utf8(character, out),
            _ => out.extend_from_slice(self.text(clusters, &mut [0; 4]).as_bytes()),
        }
    }
}

impl Default for Cell {
    fn default() -> Cell {
        Cell::blank(Style::default())
    }
}

impl GridCell for Cell {
    fn is_empty(&self) -> bool {
        self.content == 0 && self.flags.is_empty()
    }

    fn reset(&mut self, template: &Cell) {
        *self = *template;
    }

    fn flags(&self) -> &Flags {
        &self.flags
    }

    fn flags_mut(&mut self) -> &mut Flags {
        &mut self.flags
    }
}

/// Blanks both halves of a wide character if column `x` falls between them.
#[inline]
pub fn split_at(cells: &mut [Cell], x: usize, blank: Cell) {
    if cells.get(x).is_some_and(Cell::is_tail) {
        cells[x - 1..=x].fill(blank);
    }
}

/// Moves the cells from `x` on right by `count`.
pub fn insert(cells: &mut [Cell], x: usize, count: usize, blank: Cell) {
    let count = count.min(cells.len() - x);
    let kept_end = cells.len() - count;
    split_at(cells, x, blank);
    split_at(cells, kept_end, blank);
    cells.copy_within(x..kept_end, x + count);
    cells[x..x + count].fill(blank);
}

/// Removes `count` cells at `x`, and fills the row up from the right.
pub fn delete(cells: &mut [Cell], x: usize, count: usize, blank: Cell) {
    let count = count.min(cells.len() - x);
    let kept_end = cells.len() - count;
    split_at(cells, x, blank);
    split_at(cells, x + count, blank);
    cells.copy_within(x + count.., x);
    cells[kept_end..].fill(blank);
}
