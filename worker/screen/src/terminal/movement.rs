//! Moving the cursor, and the scrolling that this causes.

use super::Terminal;
use super::margins::Scroll;
use crate::buffer::SavedCursor;
use crate::history::Exit;
use crate::modes::{ORIGIN, REVERSE_WRAP};

impl Terminal {
    /// Ends a pending wrap, and in origin mode brings the cursor into the scroll region.
    pub(super) fn confine(&mut self) {
        self.x = self.x.min(self.cols - 1);
        self.confine_row();
    }

    /// Brings the cursor's row onto the screen, or in origin mode into the scroll region.
    pub(super) fn confine_row(&mut self) {
        let rows = if self.modes.is_on(ORIGIN) { &self.buffer.region } else { &(0..self.rows) };
        self.y = self.y.clamp(rows.start, rows.end - 1);
        self.confine_to_margins();
    }

    /// The row that row numbers count from.
    pub(super) fn origin(&self) -> usize {
        if self.modes.is_on(ORIGIN) { self.buffer.region.start } else { 0 }
    }

    /// Puts the cursor at `x` columns right of the origin and `y` rows below it, as far as it may go.
    pub(super) fn move_to(&mut self, x: usize, y: usize) {
        (self.x, self.y) = (self.origin_column() + x, self.origin() + y);
        self.confine();
    }

    /// CHA and HPA: puts the cursor `x` columns right of the origin.
    pub(super) fn move_to_column(&mut self, x: usize) {
        self.x = self.origin_column() + x;
        self.confine();
    }

    /// VPA: puts the cursor `y` rows below the origin.
    pub(super) fn move_to_row(&mut self, y: usize) {
        self.y = self.origin() + y;
        self.confine();
    }

    /// CR: goes to the left margin, or from left of that to the first column.
    #[inline]
    pub(super) fn carriage_return(&mut self) {
        self.stop_at_margins(|terminal| terminal.x = 0);
    }

    /// Moves the cursor from where it is, as far as it may go.
    pub(super) fn move_by(&mut self, right: isize, down: isize) {
        self.confine();
        self.x = self.x.saturating_add_signed(right);
        self.y = self.y.saturating_add_signed(down);
        self.confine();
    }

    /// CUU: stops at the top margin, unless the cursor is above that already.
    pub(super) fn move_up(&mut self, count: usize) {
        let room = self.y.checked_sub(self.buffer.region.start).unwrap_or(count);
        self.move_by(0, -(count.min(room) as isize));
    }

    /// CUD: stops at the bottom margin, unless the cursor is below that already.
    pub(super) fn move_down(&mut self, count: usize) {
        let room = (self.buffer.region.end - 1).checked_sub(self.y).unwrap_or(count);
        self.move_by(0, count.min(room) as isize);
    }

    /// Goes down a row, or scrolls at the bottom margin. Tells whether the cursor moved.
    #[inline]
    pub(super) fn step_down(&mut self) -> bool {
        let region = self.buffer.region.clone();
        let moves = self.y + 1 != region.end && self.y + 1 < self.rows;
        if moves {
            self.y += 1;
        } else if self.y + 1 == region.end && self.margins.is_some() {
            if self.is_between_margins() {
                self.scroll_between_margins(region, Scroll::Up, 1);
            }
        } else if self.y + 1 == region.end {
            if region.start == 0 && !self.is_alternate() {
                self.retire_row(0, Exit::Scrolled);
            }
            self.buffer.scroll_up(region, 1, self.erased());
        }
        if !self.is_alternate() {
            self.reached = self.reached.max(self.y);
        }
        moves
    }

    /// Copies a row of the active buffer to the history.
    pub(super) fn retire_row(&mut self, y: usize, exit: Exit) {
        let (cells, written) = (self.buffer.row(y), self.buffer.written(y).len());
        self.history.push(cells, written, self.buffer.wrapped[y], exit, &self.tables);
    }

    /// LF: goes down a row or scrolls, and in newline mode also returns to the first column.
    pub(super) fn line_feed(&mut self) {
        let x = if self.modes.newline { 0 } else { self.x.min(self.cols - 1) };
        self.stop_at_margins(|terminal| terminal.x = x);
        if self.step_down() {
            self.buffer.wrapped[self.y] = false;
        }
    }

    /// IND: goes down a row, or scrolls at the bottom margin.
    pub(super) fn index(&mut self) {
        self.confine();
        self.step_down();
    }

    /// RI: goes up a row, or scrolls down at the top margin.
    pub(super) fn reverse_index(&mut self) {
        self.confine();
        if self.y != self.buffer.region.start {
            self.y = self.y.saturating_sub(1);
        } else if self.is_between_margins() {
            self.insert_rows(self.buffer.region.clone(), 1);
        }
    }

    /// BS: goes left a column. In reverse wrap mode it also goes back over a soft wrap.
    pub(super) fn backspace(&mut self) {
        if !self.modes.is_on(REVERSE_WRAP) {
            self.confine();
            self.x = self.x.saturating_sub(1);
            return;
        }
        self.confine_row();
        let below_margin = self.buffer.region.start + 1..self.buffer.region.end;
        if self.x > 0 {
            self.x -= 1;
        } else if below_margin.contains(&self.y) && self.buffer.wrapped[self.y] {
            self.buffer.wrapped[self.y] = false;
            self.y -= 1;
            let last = self.cols - 1;
            self.x = last - usize::from(self.buffer.row(self.y)[last].is_blank());
        }
    }

    /// Goes right by `count` tab stops, or to the last column. `count` is at least 1.
    pub(super) fn tab_forward(&mut self, count: usize) {
        if self.x < self.cols {
            let mut stops = (self.x + 1..self.cols).filter(|&x| self.buffer.tabs[x]);
            self.x = stops.nth(count - 1).unwrap_or(self.cols - 1);
        }
    }

    /// Goes left by `count` tab stops, or to the first column. `count` is at least 1. As in xterm,
    /// the left margin stops it only in origin mode.
    pub(super) fn tab_back(&mut self, count: usize) {
        if self.x < self.cols {
            self.x = (0..self.x).filter(|&x| self.buffer.tabs[x]).nth_back(count - 1).unwrap_or(0);
        }
        self.confine_to_margins();
    }

    /// Sets or clears the tab stop in the cursor's column.
    pub(super) fn set_tab(&mut self, set: bool) {
        if let Some(stop) = self.buffer.tabs.get_mut(self.x) {
            *stop = set;
        }
    }

    /// DECSTBM, with rows counted from 1, and 0 for the last.
    pub(super) fn set_region(&mut self, top: usize, bottom: usize) {
        let bottom = if bottom == 0 { self.rows } else { bottom.min(self.rows) };
        if top < bottom {
            self.buffer.region = top - 1..bottom;
            self.move_to(0, 0);
        }
    }

    /// DECSC: saves the position, the character sets and the style without its link.
    pub(super) fn save_cursor(&mut self) {
        let mut pen = self.pen;
        pen.link = 0;
        let x = self.x.min(self.cols - 1);
        self.buffer.saved = SavedCursor { x, y: self.y, pen, charsets: self.charsets };
    }

    /// DECRC: returns to what the active buffer has saved, and keeps the present link.
    pub(super) fn restore_cursor(&mut self) {
        let SavedCursor { x, y, mut pen, charsets } = self.buffer.saved;
        pen.link = self.pen.link;
        (self.x, self.y, self.pen, self.charsets) = (x, y, pen, charsets);
        self.confine();
    }
}
