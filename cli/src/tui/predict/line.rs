//! A copy of the row that is being typed in, on which keys are tried out.

use berth_screen::{Pen, Screen};
use compact_str::ToCompactString;

use super::key::Edit;
use crate::tui::draw::canvas::{self, Cell};

/// Programs wrap their input a little before a border or the edge, each in its own way.
const RIGHT_MARGIN: usize = 2;
/// A screen with more lone inverse cells than this uses them for something other than a cursor.
const DRAWN_CURSORS: usize = 8;

/// One row of the screen, with the place at which the next character would appear.
///
/// The input lies in `start..end`, and holds the caret. Text that follows it directly is a hint,
/// such as a placeholder or a shell's suggestion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub y: u16,
    pub caret: usize,
    /// Without the inversion of a drawn cursor.
    cells: Vec<Cell>,
    /// Whether the program shows the caret as an inverse cell.
    draws_cursor: bool,
    /// The row of the terminal's own cursor, which moves when something else prints a prompt.
    cursor_y: u16,
    start: usize,
    end: usize,
    /// The style of the last character that was echoed.
    pen: Pen,
}

impl Line {
    /// Every place where input may be going: the cursor, and if that is hidden, each cell that
    /// looks like a cursor of the program's own.
    pub fn candidates(screen: &Screen) -> Vec<Self> {
        let cursor = screen.cursor();
        let at_cursor = (usize::from(cursor.x.min(screen.size().cols - 1)), cursor.y);
        let drawn = if cursor.is_visible { Vec::new() } else { lone_inverse_cells(screen) };
        let plain = Some(at_cursor).filter(|at| !drawn.contains(at));
        let drawn = drawn.iter().take(DRAWN_CURSORS).map(|at| Self::read(screen, *at, true));
        drawn.chain(plain.map(|at| Self::read(screen, at, false))).collect()
    }

    fn read(screen: &Screen, (caret, y): (usize, u16), draws_cursor: bool) -> Self {
        let mut cells = vec![Cell::default(); screen.size().cols.into()];
        canvas::copy_row(screen, y, 0, &mut cells);
        if draws_cursor {
            invert_character(&mut cells[caret..]);
        }
        let end = text_end(&cells, caret);
        let pen = cells[caret.saturating_sub(1)].pen;
        Self { y, caret, cells, draws_cursor, cursor_y: screen.cursor().y, start: caret, end, pen }
    }

    /// Does what a line editor would. Returns false, and changes nothing, if that is not known.
    pub fn apply(&mut self, edit: Edit, underlines: bool) -> bool {
        match edit {
            Edit::Insert(character) => return self.insert(character, underlines),
            Edit::Left if self.caret > self.start => self.caret -= self.width_before_caret(),
            Edit::Right if self.caret < self.end => {
                self.caret += usize::from(self.cells[self.caret].width.max(1));
            }
            Edit::Backspace if self.caret > self.start => {
                let width = self.width_before_caret();
                self.erase_hint();
                let blank = blank(self.cells[self.end.min(self.cells.len() - 1)].pen);
                self.caret -= width;
                self.cells[self.caret..self.end].rotate_left(width);
                self.end -= width;
                self.cells[self.end..][..width].fill(blank);
            }
            _ => return false,
        }
        true
    }

    fn insert(&mut self, character: char, underlines: bool) -> bool {
        let width = berth_screen::width(character);
        let room = self.cells.get(self.end..self.end + width + RIGHT_MARGIN);
        // Some boxes have no border, and end where their background does.
        let is_outside =
            |cell: &Cell| is_border(cell) || !cell.pen.fills_like(self.cells[self.end].pen);
        if room.is_none_or(|cells| cells.iter().any(is_outside)) {
            return false;
        }
        let text = character.to_compact_string();
        if self.cells[self.end].text != text || self.caret < self.end {
            self.erase_hint();
        }
        let pen = if underlines { self.pen.with_sgr("4") } else { self.pen };
        self.end += width;
        self.cells[self.caret..self.end].rotate_right(width);
        self.cells[self.caret] = Cell { text, width: width as u8, pen, link: None };
        if width == 2 {
            self.cells[self.caret + 1] = Cell { text: "".into(), width: 0, pen, link: None };
        }
        self.caret += width;
        true
    }

    fn erase_hint(&mut self) {
        let hint = self.end..text_end(&self.cells, self.end);
        self.cells[hint].iter_mut().for_each(|cell| *cell = blank(cell.pen));
    }

    fn width_before_caret(&self) -> usize {
        let is_wide = self.caret - self.start > 1 && self.cells[self.caret - 1].width == 0;
        1 + usize::from(is_wide)
    }

    /// Whether the screen's line `actual` has the caret here, and the same text before it.
    pub fn agrees_with(&self, actual: &Self) -> bool {
        (self.y, self.cursor_y, self.caret) == (actual.y, actual.cursor_y, actual.caret)
            && has_same_text(&self.cells[..self.caret], &actual.cells[..self.caret])
    }

    /// Whether both show the same cells, wherever their carets are.
    pub fn looks_like(&self, other: &Self) -> bool {
        self.cells == other.cells
    }

    /// `actual`, which agrees with this prediction, with what that has taught about its input.
    pub fn confirmed_by(&self, actual: &Self) -> Self {
        let after = self.caret..self.end;
        let is_input = actual
            .cells
            .get(after.clone())
            .is_some_and(|cells| has_same_text(cells, &self.cells[after]));
        let end = if is_input { self.end } else { self.caret };
        let pen = if self.caret > self.start { actual.pen } else { self.pen };
        Self { start: self.start, end, pen, ..actual.clone() }
    }

    /// The row as it is to be shown.
    pub fn drawing(&self) -> Vec<Cell> {
        let mut cells = self.cells.clone();
        if self.draws_cursor {
            invert_character(&mut cells[self.caret..]);
        }
        cells
    }
}

/// The column and row of each inverse character whose neighbours are not inverse.
fn lone_inverse_cells(screen: &Screen) -> Vec<(usize, u16)> {
    let mut found = Vec::new();
    for y in 0..screen.size().rows {
        let mut x = 0;
        let mut run = 0;
        screen.for_each_glyph(y.into(), &mut |glyph| {
            if glyph.width > 0 {
                run = if glyph.pen.is_inverse() { run + 1 } else { 0 };
                match run {
                    1 => found.push((x, y)),
                    2 => drop(found.pop()),
                    _ => {}
                }
            }
            x += 1;
        });
    }
    found
}

/// Inverts the character that `cells` begin with.
fn invert_character(cells: &mut [Cell]) {
    let width = cells.first().map_or(0, |cell| cell.width.into());
    cells.iter_mut().take(width).for_each(|cell| cell.pen = cell.pen.inverted());
}

/// Where the text from column `from` ends: at a border, or at a gap of more than one blank.
fn text_end(cells: &[Cell], from: usize) -> usize {
    let is_gap = |x: usize| cells.get(x).is_none_or(|cell| is_blank(cell) || is_border(cell));
    let ends = |x: &usize| is_border(&cells[*x]) || (is_gap(*x) && is_gap(x + 1));
    (from..cells.len()).find(ends).unwrap_or(cells.len())
}

fn has_same_text(one: &[Cell], other: &[Cell]) -> bool {
    one.iter().zip(other).all(|(a, b)| a.text == b.text || (is_blank(a) && is_blank(b)))
}

fn blank(pen: Pen) -> Cell {
    Cell { pen, ..Cell::default() }
}

/// Some programs draw a typed space as a no-break space.
fn is_blank(cell: &Cell) -> bool {
    matches!(cell.text.as_str(), " " | "\u{a0}")
}

/// Box-drawing characters and blocks.
fn is_border(cell: &Cell) -> bool {
    cell.text.starts_with(|character| matches!(character, '─'..='▟'))
}
