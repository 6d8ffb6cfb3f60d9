//! Erasing, inserting and deleting cells and rows.

use std::ops::Range;

use super::Terminal;
use super::margins::Scroll;
use crate::cell::{self, Cell};
use crate::history::Exit;

/// `cell::insert` or `cell::delete`.
type Shift = fn(&mut [Cell], usize, usize, Cell);

impl Terminal {
    /// A `selective` erase spares protected cells.
    fn erase_cells(&mut self, y: usize, columns: Range<usize>, selective: bool) {
        let blank = self.erased();
        if !selective && columns.end >= self.cols {
            return self.buffer.erase_from(y, columns.start, blank);
        }
        let row = self.buffer.row_start_mut(y, columns.end + 1);
        let columns = columns.start..columns.end.min(row.len());
        let is_spared = |cell: &Cell| selective && cell.style.is_protected();
        for edge in [columns.start, columns.end] {
            if !row.get(edge).is_some_and(is_spared) {
                cell::split_at(row, edge, blank);
            }
        }
        if !selective {
            return row[columns].fill(blank);
        }
        row[columns].iter_mut().filter(|cell| !is_spared(cell)).for_each(|cell| *cell = blank);
    }

    fn erase_rows(&mut self, rows: Range<usize>, selective: bool) {
        for y in rows {
            if selective {
                self.erase_cells(y, 0..self.cols, true);
                self.buffer.wrapped[y] = false;
            } else {
                self.buffer.clear_row(y, self.erased());
            }
        }
    }

    /// ECH: blanks `count` cells from the cursor on, and shifts nothing.
    pub(super) fn erase_characters(&mut self, count: usize) {
        self.confine();
        self.erase_cells(self.y, self.x..self.x + count, false);
    }

    /// EL: 0 erases from the cursor, 1 up to it and 2 the whole row.
    pub(super) fn erase_line(&mut self, part: u32, selective: bool) {
        self.confine_row();
        match (part, self.x) {
            (0, 0) | (2, _) => self.erase_rows(self.y..self.y + 1, selective),
            (0, x) => self.erase_cells(self.y, x..self.cols, selective),
            (1, x) => self.erase_cells(self.y, 0..x + 1, selective),
            _ => {}
        }
    }

    /// ED: 0 erases from the cursor, 1 up to it, 2 the whole screen and 3 the history.
    pub(super) fn erase_display(&mut self, part: u32, selective: bool) {
        self.confine_row();
        match (part, self.x, self.y) {
            (0, 0, 0) | (2, ..) => {
                if !self.is_alternate() {
                    // What is drawn next gets new line numbers.
                    let rows = self.buffer.used_rows().max(std::mem::take(&mut self.reached));
                    (0..rows).for_each(|y| self.retire_row(y, Exit::Cleared));
                }
                self.erase_rows(0..self.rows, selective);
                if self.is_clearing {
                    self.clear_history();
                }
            }
            (0, _, y) => {
                self.erase_line(0, selective);
                self.erase_rows(y + 1..self.rows, selective);
            }
            (1, x, y) => {
                self.erase_rows(0..y, selective);
                self.erase_line(1, selective);
                self.buffer.wrapped[y] = false;
                if x + 1 >= self.cols && y + 1 < self.rows {
                    self.buffer.wrapped[y + 1] = false;
                }
            }
            (3, ..) => {
                self.is_clearing = true;
                self.clear_history();
            }
            _ => {}
        }
    }

    /// Drops what has left the active buffer. The alternate one has no history, but what it showed
    /// is still in the output that was sent to viewers.
    pub(super) fn clear_history(&mut self) {
        if !self.is_alternate() {
            self.history.clear();
        }
        self.has_cleared = true;
    }

    /// ICH and DCH: inserts or deletes `count` cells at the cursor.
    pub(super) fn shift_characters(&mut self, shift: Shift, count: usize) {
        self.confine();
        if self.is_between_margins() {
            self.shift_cells(shift, self.y, self.x..self.columns().end, count);
        }
    }

    /// Inserts or deletes `count` cells at the start of `columns`, and moves none beyond their end.
    pub(super) fn shift_cells(
        &mut self,
        shift: Shift,
        y: usize,
        columns: Range<usize>,
        count: usize,
    ) {
        let blank = self.erased();
        let row = self.buffer.row_mut(y);
        cell::split_at(row, columns.end, blank);
        shift(&mut row[..columns.end], columns.start, count, blank);
    }

    /// SL, SR, DECIC and DECDC, which shift every row of the scroll region at column `x`.
    pub(super) fn shift_columns(&mut self, shift: Shift, x: usize, count: usize) {
        if self.buffer.region.contains(&self.y) && self.is_between_margins() {
            // xterm.js takes the column of a pending wrap for the first.
            let start = if x == self.cols { self.columns().start } else { x };
            for y in self.buffer.region.clone() {
                self.shift_cells(shift, y, start..self.columns().end, count);
                self.buffer.wrapped[y] = false;
            }
        }
    }

    /// IL: inserts blank rows at the cursor, if that is in the scroll region.
    pub(super) fn insert_lines(&mut self, count: usize) {
        if let Some(rows) = self.start_line_edit() {
            self.insert_rows(rows, count);
        }
    }

    /// Inserts `count` blank rows at the top of `rows`, and drops as many at their bottom.
    pub(super) fn insert_rows(&mut self, rows: Range<usize>, count: usize) {
        match self.margins {
            Some(_) => self.scroll_between_margins(rows, Scroll::Down, count),
            None => self.buffer.scroll_down(rows, count, self.erased()),
        }
    }

    /// DL: deletes rows from the cursor down, if that is in the scroll region.
    pub(super) fn delete_lines(&mut self, count: usize) {
        if let Some(rows) = self.start_line_edit() {
            self.delete_rows(rows, count);
        }
    }

    /// SU: scrolls the region. Rows that leave the top of the normal buffer go to the history.
    pub(super) fn scroll_up(&mut self, count: usize) {
        let region = self.buffer.region.clone();
        if self.margins.is_some() {
            return self.scroll_between_margins(region, Scroll::Up, count);
        }
        if region.start == 0 && !self.is_alternate() {
            (0..count.min(region.end)).for_each(|y| self.retire_row(y, Exit::Scrolled));
        }
        self.buffer.scroll_up(region, count, self.erased());
    }

    /// Deletes the first `count` of `rows`. Unlike a line feed, this adds nothing to the history.
    fn delete_rows(&mut self, rows: Range<usize>, count: usize) {
        if self.margins.is_some() {
            return self.scroll_between_margins(rows, Scroll::Up, count);
        }
        if rows.start == 0 && !self.is_alternate() {
            self.history.close();
        }
        self.buffer.scroll_up(rows, count, self.erased());
    }

    /// The rows from the cursor to the bottom margin, if the cursor is in the scroll region.
    fn start_line_edit(&mut self) -> Option<Range<usize>> {
        self.confine();
        (self.buffer.region.contains(&self.y) && self.is_between_margins()).then(|| {
            self.x = self.columns().start;
            self.y..self.buffer.region.end
        })
    }

    /// DECALN: removes all margins, moves the cursor home, and fills the screen with `E`.
    pub(super) fn fill_with_test_pattern(&mut self) {
        self.buffer.region = 0..self.rows;
        self.margins = None;
        self.move_to(0, 0);
        let mut cell = Cell::new('E', self.pen);
        cell.style.link = 0;
        (0..self.rows).for_each(|y| self.buffer.clear_row(y, Cell::default()));
        (0..self.rows).for_each(|y| self.buffer.row_mut(y).fill(cell));
    }
}
