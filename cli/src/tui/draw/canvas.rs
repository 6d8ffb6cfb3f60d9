//! What the user's terminal shows, cell by cell, and the bytes that change it.
//!
//! ratatui's own cells hold neither links nor every style, so its buffer is drawn through here too.

use std::io::Write;
use std::rc::Rc;

use berth_screen::{Pen, Screen, Size};
use compact_str::CompactString;
use ratatui::layout::Position;

/// One cell of the window.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cell {
    pub text: CompactString,
    /// 2 in the left half of a wide character, and 0 in its right half.
    pub width: u8,
    pub pen: Pen,
    /// What an OSC 8 holds after the `8;`.
    pub link: Option<Rc<str>>,
}

impl Default for Cell {
    fn default() -> Self {
        Self { text: CompactString::const_new(" "), width: 1, pen: Pen::default(), link: None }
    }
}

/// Fills `cells` with row `y` of a screen, from column `left` on.
pub fn copy_row(screen: &Screen, y: u16, left: u16, cells: &mut [Cell]) {
    let mut link: Option<Rc<str>> = None;
    let mut to_skip = left;
    let mut targets = cells.iter_mut();
    screen.for_each_glyph(y.into(), &mut |glyph| {
        if to_skip > 0 {
            to_skip -= 1;
        } else if let Some(cell) = targets.next() {
            if link.as_deref().unwrap_or("") != glyph.link {
                link = (!glyph.link.is_empty()).then(|| glyph.link.into());
            }
            let text = CompactString::new(glyph.text);
            *cell = Cell { text, width: glyph.width, pen: glyph.pen, link: link.clone() };
        }
    });
}

/// Blanks each half of a wide character whose other half has been cut off or covered.
pub fn blank_cut_characters(cells: &mut [Cell]) {
    for x in 0..cells.len() {
        let is_cut = match cells[x].width {
            0 => x == 0 || cells[x - 1].width != 2,
            2 => cells.get(x + 1).is_none_or(|next| next.width != 0),
            _ => false,
        };
        if is_cut {
            cells[x] = Cell { pen: cells[x].pen, ..Cell::default() };
        }
    }
}

/// The window as it has been drawn. It needs wrapping to be off.
pub struct Canvas {
    rows: Vec<Vec<Cell>>,
    /// `None` if it is not known.
    cursor: Option<Position>,
    pen: Pen,
    link: Option<Rc<str>>,
}

impl Canvas {
    /// Erases the window.
    pub fn new(size: Size, out: &mut Vec<u8>) -> Self {
        out.extend(b"\x1b[m\x1b[2J");
        let rows = vec![vec![Cell::default(); size.cols.into()]; size.rows.into()];
        Self { rows, cursor: None, pen: Pen::default(), link: None }
    }

    /// Appends what turns row `y` into `cells`, which must have its length and no cut character.
    pub fn draw_row(&mut self, y: u16, cells: Vec<Cell>, out: &mut Vec<u8>) {
        let old = std::mem::take(&mut self.rows[usize::from(y)]);
        let blank = Cell::default();
        let used = cells.iter().rposition(|cell| *cell != blank).map_or(0, |x| x + 1);
        // A terminal that draws an emoji sequence in parts overwrites the cells after it.
        let mut may_spill = false;
        for ((cell, old), x) in cells[..used].iter().zip(&old).zip(0..) {
            if (cell != old || may_spill) && cell.width > 0 {
                self.move_to(Position::new(x, y), out);
                self.set_style(cell, out);
                let next = Position::new(x + u16::from(cell.width), y);
                if cell.width == 2 && cell.text.chars().count() > 1 {
                    // One that draws it narrow would leave the second cell as it was.
                    out.extend(b"\x1b[2X");
                    may_spill = true;
                }
                // With wrapping off, tmux puts a mark in the last column on the character before.
                // With it on, a terminal that draws an emoji in parts would scroll.
                let mut marks = cell.text.chars().skip(1).peekable();
                let has_marks =
                    marks.peek().is_some() && marks.all(|it| berth_screen::width(it) == 0);
                if usize::from(next.x) == cells.len() && has_marks {
                    let _ = write!(out, "\x1b[?7h{}\x1b[?7l", cell.text);
                } else {
                    out.extend(cell.text.as_bytes());
                }
                self.cursor = (has_agreed_width(&cell.text) && usize::from(next.x) < cells.len())
                    .then_some(next);
            }
        }
        if old[used..] != cells[used..] || (may_spill && used < cells.len()) {
            self.move_to(Position::new(used as u16, y), out);
            self.set_style(&blank, out);
            out.extend(b"\x1b[K");
        }
        self.set_style(&blank, out);
        self.rows[usize::from(y)] = cells;
    }

    /// Appends what moves the cursor, if it is elsewhere.
    pub fn move_to(&mut self, to: Position, out: &mut Vec<u8>) {
        if self.cursor.replace(to) != Some(to) {
            let _ = write!(out, "\x1b[{};{}H", to.y + 1, to.x + 1);
        }
    }

    fn set_style(&mut self, cell: &Cell, out: &mut Vec<u8>) {
        cell.pen.write_change(std::mem::replace(&mut self.pen, cell.pen), out);
        if self.link != cell.link {
            self.link = cell.link.clone();
            let _ = write!(out, "\x1b]8;{}\x1b\\", self.link.as_deref().unwrap_or(";"));
        }
    }
}

/// Whether every terminal moves as far for this text as we do. They differ on emoji and symbols,
/// and one such difference must not shift the rest of the row.
fn has_agreed_width(text: &str) -> bool {
    let mut characters = text.chars();
    let is_plain = matches!(
        characters.next(),
        Some(' '..='~' | '\u{c0}'..='\u{52f}' | '─'..='▟' | '\u{3040}'..='\u{d7a3}')
    );
    is_plain && characters.next().is_none()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::viewer::NO_HISTORY;

    const PIECES: &[&str] = &[
        "a",
        "bc ",
        "漢",
        "e\u{301}",
        "🙂",
        "a👍🏽",
        "❤\u{fe0f}",
        "\r\n",
        "\x1b[H",
        "\x1b[2;3H",
        "\x1b[K",
        "\x1b[P",
        "\x1b[T",
        "\x1b[m",
        "\x1b[1;31m",
        "\x1b[48;2;1;2;3m",
        "\x1b[4:3;58:5:9m",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b]8;;http://a\x07",
        "\x1b]8;id=1;http://b\x07",
        "\x1b]8;;\x07",
        "\x1b]4;1;#102030\x07",
    ];

    fn row(screen: &Screen, y: u16, left: u16, cols: u16) -> Vec<Cell> {
        let mut cells = vec![Cell::default(); cols.into()];
        copy_row(screen, y, left, &mut cells);
        blank_cut_characters(&mut cells);
        cells
    }

    #[test]
    fn a_terminal_that_draws_an_emoji_in_parts_keeps_the_rest_of_the_row() {
        let size = Size { cols: 9, rows: 1 };
        let mut screen = Screen::new(size, NO_HISTORY);
        // With no snapshot, this one gives each part of an emoji its own cells.
        let mut window = Screen::for_snapshot(size, NO_HISTORY);
        let mut out = b"\x1b[?7l".to_vec();
        let mut canvas = Canvas::new(size, &mut out);
        for output in ["abcdefg", "\r👍🏽\x1b[5G❤\u{fe0f}"] {
            screen.feed(output.as_bytes(), &mut Vec::new(), &mut Vec::new());
            canvas.draw_row(0, row(&screen, 0, 0, size.cols), &mut out);
        }
        window.feed(&out, &mut Vec::new(), &mut Vec::new());
        assert_eq!(window.screen_lines(), ["👍cd❤\u{fe0f} g"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn drawing_the_changed_rows_keeps_the_window_equal_to_the_screen(
            frames in prop::collection::vec(
                prop::collection::vec(prop::sample::select(PIECES), 0..12), 1..8,
            ),
            left in 0..3u16,
        ) {
            let size = Size { cols: 6, rows: 3 };
            let mut screen = Screen::new(Size { cols: 9, ..size }, NO_HISTORY);
            let mut window = Screen::new(size, NO_HISTORY);
            let mut out = b"\x1b[?7l".to_vec();
            let mut canvas = Canvas::new(size, &mut out);
            for frame in frames {
                screen.feed(frame.concat().as_bytes(), &mut Vec::new(), &mut Vec::new());
                for y in screen.take_changed_rows() {
                    canvas.draw_row(y as u16, row(&screen, y as u16, left, size.cols), &mut out);
                }
                window.feed(&std::mem::take(&mut out), &mut Vec::new(), &mut Vec::new());
                for y in 0..size.rows {
                    prop_assert_eq!(row(&window, y, 0, size.cols), row(&screen, y, left, size.cols));
                }
            }
        }
    }
}
