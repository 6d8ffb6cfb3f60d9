//! Left and right margins (DECSLRM), which the terminfo of `xterm-256color` promises and xterm.js
//! lacks. `web-client/src/terminal/margins.ts` does the same for the page.
//!
//! Between margins, scrolling moves a rectangle of cells and adds nothing to the history, and a
//! wrap is no soft wrap.

use std::ops::Range;

use super::Terminal;
use super::printing::Repeat;
use crate::cell::{self, Cell};
use crate::modes::{AUTOWRAP, ORIGIN, SIDE_MARGINS};
use crate::{put, width};

/// Berth's own private mode, with which a snapshot restores a wrap that is pending between margins.
pub const PENDING_WRAP: u32 = 23786;

/// Margins that leave out part of the screen. They are at least two columns apart.
#[derive(Clone, Copy)]
pub struct Margins {
    pub left: usize,
    /// The first column beyond them.
    pub right: usize,
    /// Whether the last column has just been printed, and the cursor waits there. At the edge of
    /// the screen, the cursor's column says that instead.
    pub is_wrap_pending: bool,
}

/// Which way the rows of a rectangle move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scroll {
    Up,
    Down,
}

impl Terminal {
    /// DECSLRM, with columns counted from 1, and 0 for the last.
    pub(super) fn set_margins(&mut self, left: usize, right: usize) {
        let right = if right == 0 { self.cols } else { right.min(self.cols) };
        if left < right {
            let margins = Margins { left: left - 1, right, is_wrap_pending: false };
            self.margins = (left > 1 || right < self.cols).then_some(margins);
            self.move_to(0, 0);
        }
    }

    /// The columns between the margins, or all of them.
    pub(super) fn columns(&self) -> Range<usize> {
        self.margins.map_or(0..self.cols, |margins| margins.left..margins.right)
    }

    /// The column that column numbers count from.
    pub(super) fn origin_column(&self) -> usize {
        self.margins.filter(|_| self.modes.is_on(ORIGIN)).map_or(0, |margins| margins.left)
    }

    /// Whether the cursor is neither left nor right of the margins. True if there are none.
    pub(super) fn is_between_margins(&self) -> bool {
        self.columns().contains(&self.x.min(self.cols - 1))
    }

    /// Ends a wrap that is pending at the right margin, and in origin mode brings the cursor
    /// between the margins.
    #[inline]
    pub(super) fn confine_to_margins(&mut self) {
        let Some(margins) = &mut self.margins else { return };
        margins.is_wrap_pending = false;
        if self.modes.is_on(ORIGIN) {
            let last = if margins.right == self.cols { self.cols } else { margins.right - 1 };
            self.x = self.x.clamp(margins.left, last);
        }
    }

    /// Makes a move along the row, which stops at a margin that it would cross outwards.
    #[inline]
    pub(super) fn stop_at_margins(&mut self, movement: impl FnOnce(&mut Terminal)) {
        let from = self.x;
        movement(self);
        let Some(margins) = &mut self.margins else { return };
        margins.is_wrap_pending = false;
        if from >= margins.left {
            self.x = self.x.max(margins.left);
        }
        if from < margins.right {
            self.x = self.x.min(margins.right - 1);
        }
    }

    /// Scrolls the part of `rows` that lies between the margins.
    pub(super) fn scroll_between_margins(&mut self, rows: Range<usize>, way: Scroll, count: usize) {
        let (columns, blank) = (self.columns(), self.erased());
        for y in rows.clone() {
            cell::split_at(self.buffer.row_mut(y), columns.start, blank);
            cell::split_at(self.buffer.row_mut(y), columns.end, blank);
            self.buffer.wrapped[y] = false;
        }
        let row_at = |step| if way == Scroll::Up { rows.start + step } else { rows.end - 1 - step };
        let mut moved = Vec::<Cell>::with_capacity(columns.len());
        for step in 0..rows.len() {
            moved.clear();
            if step + count < rows.len() {
                moved.extend(&self.buffer.row(row_at(step + count))[columns.clone()]);
            }
            moved.resize(columns.len(), blank);
            self.buffer.row_mut(row_at(step))[columns.clone()].copy_from_slice(&moved);
        }
    }

    /// Prints a character while there are margins. Tells whether there was room to keep it.
    pub(super) fn print_between_margins(&mut self, margins: Margins, character: char) -> bool {
        let Margins { left, right, is_wrap_pending } = margins;
        let cells = width(character);
        let mut end = if self.x < right { right } else { self.cols };
        self.x += usize::from(is_wrap_pending);
        if cells > 0 && self.x + cells > end {
            if self.modes.is_on(AUTOWRAP) {
                (self.x, end) = (left, right);
                self.step_down();
            } else {
                self.x = end - cells;
            }
        }
        let inserts = std::mem::take(&mut self.modes.insert);
        if inserts && cells > 0 {
            self.shift_cells(cell::insert, self.y, self.x..end, cells);
        }
        let is_kept = self.print_at_cursor(character);
        self.modes.insert = inserts;

        let is_wrap_pending = end < self.cols && self.x >= end;
        if is_wrap_pending {
            if self.x > end {
                // An emoji has grown across the margin, and the cursor cannot stay behind it.
                self.repeat = Repeat::Nothing;
            }
            self.x = end - 1;
        }
        self.x = self.x.max(self.origin_column());
        self.margins = Some(Margins { is_wrap_pending, ..margins });
        is_kept
    }

    /// Sets [`PENDING_WRAP`], if the cursor is in a column where a wrap can be pending.
    pub(super) fn resume_pending_wrap(&mut self) {
        match &mut self.margins {
            Some(_) if self.x + 1 == self.cols => self.x = self.cols,
            Some(margins) if self.x + 1 == margins.right => margins.is_wrap_pending = true,
            _ => {}
        }
    }

    /// Appends the sequences that set the margins, and move the cursor home.
    pub(super) fn write_margins(&self, out: &mut Vec<u8>) {
        if let Some(Margins { left, right, .. }) = self.margins {
            put!(out, "\x1b[?{SIDE_MARGINS}h\x1b[{};{right}s", left + 1);
        }
    }
}
