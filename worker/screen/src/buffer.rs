//! The normal or the alternate buffer: a grid, and the state that xterm.js keeps with each.

use std::collections::VecDeque;
use std::ops::Range;

use crate::cell::{self, Cell};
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

/// One row of the grid.
#[derive(Default)]
struct GridRow {
    /// Empty while the row has only ever held default cells, so that it takes no memory.
    cells: Box<[Cell]>,
    /// The cells from this column on are blank, and all alike.
    written: u16,
    /// Whether it was written to after the last [`Buffer::forget_changes`], and not cleared since.
    is_changed: bool,
}

impl GridRow {
    /// Makes every cell from column `start` on `blank`, and touches only those that may differ.
    #[inline]
    fn erase_from(&mut self, start: usize, cols: usize, blank: Cell) {
        let written = usize::from(self.written);
        let end = if self.cells.get(written).copied().unwrap_or_default() == blank {
            written
        } else {
            self.allocate(cols);
            cols
        };
        if start < end {
            self.cells[start..end].fill(blank);
            self.written = start as u16;
        }
    }

    #[inline]
    fn allocate(&mut self, cols: usize) {
        if self.cells.is_empty() {
            self.cells = vec![Cell::default(); cols].into();
        }
    }

    #[inline]
    fn clear(&mut self, cols: usize, blank: Cell) {
        self.erase_from(0, cols, blank);
        self.is_changed = false;
    }
}

/// A grid of cells, with its scroll region, tab stops and saved cursor.
///
/// `wrapped` has one entry for each row, and scrolls with the grid.
pub struct Buffer {
    /// Has no scrollback of its own: rows are encoded into the history as they leave.
    grid: VecDeque<GridRow>,
    /// What is read in place of a row that has no cells of its own.
    blank_row: Box<[Cell]>,
    /// For each row, whether it continues the row above.
    pub wrapped: VecDeque<bool>,
    /// The rows that scroll.
    pub region: Range<usize>,
    pub tabs: Vec<bool>,
    pub saved: SavedCursor,
}

impl Buffer {
    pub fn new(cols: usize, rows: usize) -> Buffer {
        Buffer {
            grid: (0..rows).map(|_| GridRow::default()).collect(),
            blank_row: vec![Cell::default(); cols].into(),
            wrapped: vec![false; rows].into(),
            region: 0..rows,
            tabs: (0..cols).map(is_default_tab).collect(),
            saved: SavedCursor::default(),
        }
    }

    /// All cells of row `y`, counted from the top of the screen.
    #[inline]
    pub fn row(&self, y: usize) -> &[Cell] {
        let cells = &self.grid[y].cells;
        if cells.is_empty() { &self.blank_row } else { cells }
    }

    /// All cells of row `y`, which from then on counts as changed.
    pub fn row_mut(&mut self, y: usize) -> &mut [Cell] {
        self.row_start_mut(y, usize::MAX)
    }

    /// The cells before column `end`. The grid later resets only as much as was borrowed.
    #[inline]
    pub fn row_start_mut(&mut self, y: usize, end: usize) -> &mut [Cell] {
        let (cols, row) = (self.blank_row.len(), &mut self.grid[y]);
        let end = end.min(cols);
        row.allocate(cols);
        row.written = row.written.max(end as u16);
        row.is_changed = true;
        &mut row.cells[..end]
    }

    /// Makes the cells of row `y` from column `x` on `blank`, with a wide character that `x` cuts.
    pub fn erase_from(&mut self, y: usize, x: usize, blank: Cell) {
        cell::split_at(self.row_start_mut(y, x + 1), x, blank);
        self.grid[y].erase_from(x, self.blank_row.len(), blank);
    }

    /// The start of a row, after which all its cells are blank.
    pub fn written(&self, y: usize) -> &[Cell] {
        &self.row(y)[..self.grid[y].written.into()]
    }

    /// Whether a row has been written to since [`Buffer::forget_changes`].
    pub fn is_changed(&self, y: usize) -> bool {
        self.grid[y].is_changed
    }

    /// Marks every row as unchanged, for [`Buffer::is_changed`].
    pub fn forget_changes(&mut self) {
        self.grid.iter_mut().for_each(|row| row.is_changed = false);
    }

    /// Every cell that has been written to, row by row.
    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        (0..self.wrapped.len()).flat_map(|y| self.written(y))
    }

    /// The number of rows down to the last that has anything printed on it.
    pub fn used_rows(&self) -> usize {
        let is_used = |&y: &usize| self.written(y).iter().any(|cell| !cell.is_blank());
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
        self.grid[y].clear(self.blank_row.len(), blank);
        self.wrapped[y] = false;
    }

    /// Drops the first `count` of `rows`, and adds as many rows of `blank` at their bottom.
    #[inline]
    pub fn scroll_up(&mut self, rows: Range<usize>, count: usize, blank: Cell) {
        (0..count.min(rows.len())).for_each(|_| self.recycle(rows.start, rows.end - 1, blank));
    }

    /// Drops the last `count` of `rows`, and adds as many rows of `blank` at their top.
    pub fn scroll_down(&mut self, rows: Range<usize>, count: usize, blank: Cell) {
        (0..count.min(rows.len())).for_each(|_| self.recycle(rows.end - 1, rows.start, blank));
    }

    /// Takes row `from` out, and puts it back as a row of `blank` that becomes row `to`.
    #[inline]
    fn recycle(&mut self, from: usize, to: usize, blank: Cell) {
        let mut row = self.grid.remove(from).unwrap_or_default();
        row.clear(self.blank_row.len(), blank);
        self.grid.insert(to, row);
        self.wrapped.remove(from);
        self.wrapped.insert(to, false);
    }
}

fn is_default_tab(x: usize) -> bool {
    x.is_multiple_of(TAB_WIDTH)
}
