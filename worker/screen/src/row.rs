//! Rows as bytes that are ready to send, and the joining of such rows into a flow of lines.

use crate::cell::Cell;
use crate::interned::Interned;
use crate::modes::SEPARATE_EMOJI;
use crate::style::{Color, Style};
use crate::{emoji, put};

/// Links are left out of the rest of a row this long. A link is written again after every
/// interruption, so a few bytes of output could otherwise make megabytes of every row.
const MAX_LINKED_ROW_BYTES: usize = 16 * 1024;

/// The strings that cells refer to.
#[derive(Default)]
pub struct Tables {
    pub clusters: Interned,
    /// Each is what an OSC 8 holds after the `8;`.
    pub links: Interned,
}

impl Tables {
    /// Appends the sequences that turn style `from` into `to`.
    pub fn write_style(&self, from: &Style, to: &Style, out: &mut Vec<u8>) {
        to.write_change(from, out);
        if to.link != from.link {
            let link = if to.link == 0 { ";" } else { self.links.get(to.link) };
            put!(out, "\x1b]8;{link}\x1b\\");
        }
    }

    /// Appends `cells`, starting and ending in the default style. Tells whether that took any
    /// sequence. `follows_text` says that they may be printed straight after other cells.
    pub fn write_cells(&self, cells: &[Cell], follows_text: bool, out: &mut Vec<u8>) -> bool {
        let (mut style, mut styled) = (Style::default(), false);
        let start = out.len();
        out.reserve(cells.len());
        for (x, cell) in cells.iter().enumerate() {
            if cell.style != style {
                let mut next = cell.style;
                if out.len() - start > MAX_LINKED_ROW_BYTES {
                    next.link = 0;
                }
                self.write_style(&style, &next, out);
                (style, styled) = (next, true);
            }
            match cell.ascii() {
                Some(byte) => out.push(byte),
                None if cell.is_tail() => {}
                None if cell.may_join() => styled |= self.write_emoji(cells, x, follows_text, out),
                None => cell.write_text(&self.clusters, out),
            }
        }
        self.write_style(&style, &Style::default(), out);
        styled
    }

    /// Appends the text of cell `x` so that it neither joins the cell before nor changes its
    /// width. Tells whether that took any sequence.
    fn write_emoji(&self, cells: &[Cell], x: usize, follows_text: bool, out: &mut Vec<u8>) -> bool {
        let (mut buffer, mut buffer_before) = ([0; 4], [0; 4]);
        let text = cells[x].text(&self.clusters, &mut buffer);
        let before = match cells[..x].iter().rfind(|cell| !cell.is_tail()) {
            Some(cell) => Some(cell.text(&self.clusters, &mut buffer_before)),
            None => (!follows_text).then_some(""),
        };
        let (prefix, rest) =
            text.split_at(emoji::separate_prefix(before, text, cells[x].is_head()));
        if !prefix.is_empty() {
            put!(out, "\x1b[?{SEPARATE_EMOJI}h{prefix}\x1b[?{SEPARATE_EMOJI}l");
        }
        out.extend_from_slice(rest.as_bytes());
        !prefix.is_empty()
    }
}

/// What a row's bytes leave out. They draw its first `used` cells, and the rest are erased.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub used: u16,
    pub width: u16,
    /// The background of the erased cells.
    pub background: Color,
    /// Whether the bytes hold any sequence.
    pub styled: bool,
    /// Whether the row is drawn as a soft wrap of the one before.
    pub wrapped: bool,
}

/// A blank in a row's last column, which may be there only because a wide character did not fit.
/// If so it is no part of the text, and drawing that character makes it again.
#[derive(Clone, Copy)]
pub struct Gap {
    style: Style,
    /// The length of its encoding, which ends the row's. It has none if it is an erased cell.
    pub bytes: usize,
}

impl Gap {
    /// Whether `next`, the first cell of a wrapped row, left this gap.
    pub fn is_left_by(&self, next: &Cell) -> bool {
        next.is_head() && next.style == self.style
    }
}

/// Appends the bytes of a row, whose cells from column `written` on are erased alike.
pub fn encode(
    cells: &[Cell],
    written: usize,
    wrapped: bool,
    tables: &Tables,
    out: &mut Vec<u8>,
) -> (Shape, Option<Gap>) {
    let width = cells.len();
    let last = cells[width - 1];
    let background = last.style.background;
    let mut shape = Shape { width: width as u16, background, wrapped, ..Shape::default() };
    let erased = Cell::erased(background);
    if last.is_blank() && last != erased {
        shape.used = shape.width;
        shape.styled = tables.write_cells(&cells[..width - 1], wrapped, out);
        let start = out.len();
        shape.styled |= tables.write_cells(&[last], false, out);
        return (shape, Some(Gap { style: last.style, bytes: out.len() - start }));
    }
    let used = cells[..written].iter().rposition(|cell| *cell != erased).map_or(0, |x| x + 1);
    // It takes a character to make a terminal wrap.
    let used = used.max(wrapped.into());
    shape.used = used as u16;
    shape.styled = tables.write_cells(&cells[..used], wrapped, out);
    (shape, (last == erased).then_some(Gap { style: last.style, bytes: 0 }))
}

/// An encoded row. Its bytes come in two pieces, because they lie in a ring.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub bytes: [&'a [u8]; 2],
    pub shape: Shape,
}

impl Row<'_> {
    /// Appends the text of the used cells.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        if !self.shape.styled {
            return self.bytes.iter().for_each(|piece| out.extend_from_slice(piece));
        }
        let mut bytes = self.bytes.into_iter().flatten().copied();
        while let Some(byte) = bytes.next() {
            if byte != 0x1b {
                out.push(byte);
            } else if bytes.next() == Some(b'[') {
                bytes.find(u8::is_ascii_alphabetic);
            } else {
                bytes.find(|&byte| byte == 0x1b);
                bytes.next();
            }
        }
    }

    /// The number of erased cells after the used ones.
    pub fn padding(&self) -> usize {
        (self.shape.width - self.shape.used).into()
    }
}

/// Draws `rows` downwards from the top left of a blank screen, which scrolls as they pass its end.
/// Rows that were encoded at another width than `cols` are wrapped anew by the terminal.
pub fn draw<'a>(rows: impl Iterator<Item = Row<'a>>, cols: usize, out: &mut Vec<u8>) {
    let mut rows = rows.peekable();
    if rows.peek().is_some_and(|first| first.shape.wrapped) {
        // Wrap into the second row, and delete the first.
        put!(out, "\x1b[1;{cols}H  \x1b[H\x1b[M");
    }
    // A wrap that scrolls fills the new row with the background of the character that wrapped.
    let mut may_bleed = false;
    while let Some(row) = rows.next() {
        row.bytes.iter().for_each(|piece| out.extend_from_slice(piece));
        let Shape { width, background, styled, wrapped, .. } = row.shape;
        let (erased, colored) = (Style::on(background), background != Color::DEFAULT);
        let continues = rows.peek().is_some_and(|next| next.shape.wrapped);
        let rewrapped = usize::from(width) != cols;
        may_bleed |= (styled || colored) && (wrapped || rewrapped);
        if row.padding() > 0 && (continues || colored || may_bleed) {
            erased.write_change(&Style::default(), out);
            if continues {
                out.resize(out.len() + row.padding(), b' ');
            } else {
                out.extend_from_slice(b"\x1b[K");
            }
            Style::default().write_change(&erased, out);
        } else if may_bleed && rewrapped && !continues {
            out.extend_from_slice(b"\x1b[K");
        }
        if !continues && rows.peek().is_some() {
            out.extend_from_slice(b"\r\n");
            may_bleed = false;
        }
    }
}
