//! The normal or the alternate buffer: a grid, and the state that xterm.js keeps with each.

use std::collections::VecDeque;
use std::ops::Range;

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::{Column, Line};

use crate::cell::Cell;
use crate::charset::Charsets;
use crate::style::Style;

const TAB_WIDTH: usize = 8;

/// What `ESC 7` saves.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SavedCursor {
    pub x: usize,
    pub y: usize,
    /// Never holds a link.
    pub pen: Style,
    pub charsets: Charsets,
}

/// What has been written to a row since it was last cleared.
#[derive(Clone, Copy, Default)]
struct Writes {
    /// Every cell from this column on is blank.
    end: u16,
    /// Whether any came after the last [`Buffer::forget_changes`].
    are_new: bool,
}

/// A grid of cells, with its scroll region, tab stops and saved cursor.
///
/// `wrapped` and `writes` have one entry for each row, and scroll with the grid.
pub struct Buffer {
    /// Has no scrollback of its own: rows are encoded into the history as they leave.
    grid: Grid<Cell>,
    /// For each row, whether it continues the row above.
    pub wrapped: VecDeque<bool>,
    writes: VecDeque<Writes>,
    /// The rows that scroll.
    pub region: Range<usize>,
    pub tabs: Vec<bool>,
    pub saved: SavedCursor,
}

impl Buffer {
    pub fn new(cols: usize, rows: usize) -> Buffer {
        Buffer {
            grid: Grid::new(rows, cols, 0),
            wrapped: vec![false; rows].into(),
            writes: vec![Writes::default(); rows].into(),
            region: 0..rows,
            tabs: (0..cols).map(is_default_tab).collect(),
            saved: SavedCursor::default(),
        }
    }

    /// All cells of row `y`, counted from the top of the screen.
    #[inline]
    pub fn row(&self, y: usize) -> &[Cell] {
        &self.grid[Line(y as i32)][..]
    }

    /// All cells of row `y`, which from then on counts as changed.
    pub fn row_mut(&mut self, y: usize) -> &mut [Cell] {
        self.row_start_mut(y, usize::MAX)
    }

    /// The cells before column `end`. The grid later resets only as much as was borrowed.
    #[inline]
    pub fn row_start_mut(&mut self, y: usize, end: usize) -> &mut [Cell] {
        let end = Column(end.min(self.grid.columns()));
        let writes = &mut self.writes[y];
        *writes = Writes { end: writes.end.max(end.0 as u16), are_new: true };
        &mut self.grid[Line(y as i32)][..end]
    }

    /// The start of a row, after which all its cells are blank.
    pub fn written(&self, y: usize) -> &[Cell] {
        &self.row(y)[..self.writes[y].end.into()]
    }

    /// Whether a row has been written to since [`Buffer::forget_changes`].
    pub fn is_changed(&self, y: usize) -> bool {
        self.writes[y].are_new
    }

    /// Marks every row as unchanged, for [`Buffer::is_changed`].
    pub fn forget_changes(&mut self) {
        self.writes.iter_mut().for_each(|writes| writes.are_new = false);
    }

    /// Every cell, row by row.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        (0..self.wrapped.len()).flat_map(|y| self.row(y))
    }

    /// The number of rows down to the last that has anything printed on it.
    pub fn used_rows(&self) -> usize {
        let is_used = |&y: &usize| self.row(y).iter().any(|cell| !cell.is_blank());
        (0..self.wrapped.len()).rfind(is_used).map_or(0, |y| y + 1)
    }

    /// Whether there is a tab stop at every eighth column, and nowhere else.
    pub fn has_default_tabs(&self) -> bool {
        self.tabs.iter().enumerate().all(|(x, &set)| set == is_default_tab(x))
    }

    /// Puts a tab stop at every eighth column, and removes the others.
    pub fn reset_tabs(&mut self) {
        self.tabs.iter_mut().enumerate().for_each(|(x, set)| *set = is_default_tab(x));
    }

    /// Resets row `y` to `blank`, and marks it as not continuing the row above.
    pub fn clear_row(&mut self, y: usize, blank: Cell) {
        self.grid[Line(y as i32)].reset::<Cell>(&blank);
        self.wrapped[y] = false;
        self.writes[y] = Writes::default();
    }

    /// Drops the first `count` of `rows`, and adds as many rows of `blank` at their bottom.
    #[inline]
    pub fn scroll_up(&mut self, rows: Range<usize>, count: usize, blank: Cell) {
        let count = count.min(rows.len());
        self.grid.cursor.template = blank;
        self.grid.scroll_up::<Cell>(&lines(&rows), count);
        for _ in 0..count {
            self.wrapped.remove(rows.start);
            self.wrapped.insert(rows.end - 1, false);
            self.writes.remove(rows.start);
            self.writes.insert(rows.end - 1, Writes::default());
        }
    }

    /// Drops the last `count` of `rows`, and adds as many rows of `blank` at their top.
    pub fn scroll_down(&mut self, rows: Range<usize>, count: usize, blank: Cell) {
        let count = count.min(rows.len());
        self.grid.cursor.template = blank;
        self.grid.scroll_down::<Cell>(&lines(&rows), count);
        for _ in 0..count {
            self.wrapped.remove(rows.end - 1);
            self.wrapped.insert(rows.start, false);
            self.writes.remove(rows.end - 1);
            self.writes.insert(rows.start, Writes::default());
        }
    }
}

fn is_default_tab(x: usize) -> bool {
    x.is_multiple_of(TAB_WIDTH)
}

fn lines(rows: &Range<usize>) -> Range<Line> {
    Line(rows.start as i32)..Line(rows.end as i32)
}
