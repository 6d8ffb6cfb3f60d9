//! Reads the screen cell by cell, and the history row by row.

use super::Terminal;
use crate::cell::Cell;
use crate::history::{Exit, Line};
use crate::modes::CURSOR_VISIBLE;
use crate::palette::Palette;
use crate::style::Style;
use crate::{Cursor, Glyph, Pen, StoredRow};

/// The screen as [`Terminal::take_changed_rows`] last saw it.
#[derive(Default)]
pub struct Seen {
    /// The cells that have been written, and the first of the erased ones, which are all alike.
    rows: Vec<Vec<Cell>>,
    palette: Palette,
}

impl Terminal {
    /// Visits the cells of row `y`, from the left.
    pub fn for_each_glyph(&self, y: usize, visit: &mut dyn FnMut(Glyph)) {
        let mut buffer = [0; 4];
        for cell in self.buffer.row(y) {
            let mut style = cell.style.recolored(&self.palette);
            style.protect(false);
            let link = match std::mem::take(&mut style.link) {
                0 => "",
                id => self.tables.links.get(id),
            };
            let text = cell.text(&self.tables.clusters, &mut buffer);
            let width = if cell.is_tail() { 0 } else { 1 + u8::from(cell.is_head()) };
            visit(Glyph { text, width, pen: Pen(style), link });
        }
    }

    /// The rows that may differ from `seen`, which is brought up to date.
    pub fn take_changed_rows(&self, seen: &mut Seen) -> Vec<usize> {
        if seen.palette != self.palette {
            *seen = Seen { rows: Vec::new(), palette: self.palette.clone() };
        }
        seen.rows.resize(self.rows, Vec::new());
        // The id of a link or a cluster is used again for another, so equal cells prove nothing.
        let has_id = |cell: &Cell| cell.style.link != 0 || cell.cluster().is_some();
        let mut changed = Vec::new();
        for (y, old) in seen.rows.iter_mut().enumerate() {
            let row = &self.buffer.row(y)[..self.cols.min(self.buffer.written(y).len() + 1)];
            let is_same = |(new, old): (&Cell, &Cell)| new == old && !has_id(new);
            if old.len() != row.len() || !row.iter().zip(&*old).all(is_same) {
                row.clone_into(old);
                changed.push(y);
            }
        }
        changed
    }

    /// The cursor. While a wrap is pending, it is in the last column.
    pub fn cursor(&self) -> Cursor {
        Cursor {
            x: self.x.min(self.cols - 1) as u16,
            y: self.y as u16,
            is_visible: self.modes.is_on(CURSOR_VISIBLE),
            shape: self.modes.cursor_shape,
        }
    }

    /// The rows that have scrolled off the top, and then those of the active buffer.
    pub fn stored_rows(&self) -> Vec<StoredRow> {
        let screen = self.encode(&self.buffer);
        let screen = screen.entries(0, None).enumerate().map(|(y, mut entry)| {
            if y == 0 {
                entry.line = if self.straddles() { Line::Same } else { Line::New };
            }
            entry
        });
        let next = self.straddles().then(|| &self.buffer.row(0)[0]);
        let history = self.history.entries(0, next).filter(|entry| entry.exit == Exit::Scrolled);
        let mut entries = history.chain(screen).peekable();
        let mut rows = Vec::new();
        while let Some(entry) = entries.next() {
            let next = entries.peek().map_or(Line::New, |next| next.line);
            let padding = match next {
                Line::New => 0,
                Line::Same => entry.row.padding(),
                Line::SameAfterGap => entry.row.padding().saturating_sub(1),
            };
            let mut text = Vec::new();
            entry.row.write_text(&mut text);
            let end = if next == Line::New { text.trim_ascii_end().len() } else { text.len() };
            text.resize(end + padding, b' ');

            let mut drawing = entry.row.bytes.concat();
            let erased = Style::on(entry.row.shape.background);
            erased.write_change(&Style::default(), &mut drawing);
            drawing.resize(drawing.len() + padding, b' ');
            if erased != Style::default() && padding < entry.row.padding() {
                drawing.extend(b"\x1b[K");
            }
            Style::default().write_change(&erased, &mut drawing);
            let text = String::from_utf8_lossy(&text).into_owned();
            rows.push(StoredRow { drawing, text, continues: next != Line::New });
        }
        rows
    }
}
