//! Changing the size: the normal buffer is wrapped anew, and the alternate one is cut or padded.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Flags;

use super::Terminal;
use crate::Size;
use crate::buffer::Buffer;
use crate::cell::Cell;
use crate::history::Exit;

/// Marks the cursor's cell while rows are rewrapped. Cells make no other use of this flag.
const CURSOR: Flags = Flags::INVERSE;

/// A column and a row.
type Place = (usize, usize);

impl Terminal {
    /// Rewraps the normal buffer to `size`, and crops or pads the alternate one.
    pub fn resize(&mut self, size: Size) {
        if size == self.size() {
            return;
        }
        let (cols, rows) = (size.cols.into(), size.rows.into());
        let cursor = (self.x, self.y);
        let old = std::mem::replace(&mut self.buffer, Buffer::new(2, 1));
        if let Some(normal) = self.normal.take() {
            // Leaving the alternate buffer puts the cursor back where it was saved.
            let saved = (normal.saved.x, normal.saved.y);
            let (mut normal, (x, y)) = self.rewrap(&normal, saved, cols, rows);
            (normal.saved.x, normal.saved.y) = (x.min(cols - 1), y);
            self.normal = Some(normal);
            (self.buffer, (self.x, self.y)) = crop(&old, cursor, cols, rows);
        } else {
            (self.buffer, (self.x, self.y)) = self.rewrap(&old, cursor, cols, rows);
        }
        (self.cols, self.rows) = (cols, rows);
        self.margins = None;
        for saved in [&mut self.buffer.saved, &mut self.alternate_saved] {
            (saved.x, saved.y) = (saved.x.min(cols - 1), saved.y.min(rows - 1));
        }
    }

    /// Lays `old` out at a new size, and returns that buffer with the cursor's place in it. Rows
    /// that no longer fit go to the history, as far as the cursor stays on the screen.
    fn rewrap(&mut self, old: &Buffer, cursor: Place, cols: usize, rows: usize) -> (Buffer, Place) {
        let was_pending = cursor.0 == self.cols;
        let mut grid = to_grid(old, (cursor.0.min(self.cols - 1), cursor.1), self.cols);
        if cols != self.cols {
            grid.resize::<Cell>(true, grid.screen_lines(), cols);
            self.history.rewrap();
        }
        let (mut laid_out, (x, y)) = from_grid(&grid, old.wrapped[0]);
        let is_spare =
            |(cells, wrapped): &(Vec<Cell>, bool)| !wrapped && cells.iter().all(Cell::is_blank);
        while laid_out.len() > y + 1 && laid_out.pop_if(|row| is_spare(row)).is_some() {}
        let leaving = laid_out.len().saturating_sub(rows).min(y);
        for (cells, wrapped) in &laid_out[..leaving] {
            self.history.push(cells, cols, *wrapped, Exit::Scrolled, &self.tables);
        }
        let mut new = successor(old, cols, rows);
        for (y, (cells, wrapped)) in laid_out[leaving..].iter().take(rows).enumerate() {
            new.row_mut(y).copy_from_slice(cells);
            new.wrapped[y] = *wrapped;
        }
        new.saved.y = (new.saved.y + y).saturating_sub(cursor.1 + leaving);
        self.reached = y - leaving;
        (new, (x + usize::from(was_pending), y - leaving))
    }

    /// Resets everything but the text, and puts the cursor on a new line below that.
    pub fn start_below(&mut self) {
        self.reset_state();
        self.modes = Default::default();
        self.titles = Default::default();
        self.palette = Default::default();
        let used = self.buffer.used_rows();
        (self.x, self.y) = (0, used.saturating_sub(1));
        if used > 0 {
            self.line_feed();
        }
        (self.y..self.rows).for_each(|y| self.buffer.clear_row(y, Cell::default()));
    }
}

/// An empty buffer with the tab stops and the saved cursor of `old`.
fn successor(old: &Buffer, cols: usize, rows: usize) -> Buffer {
    let mut new = Buffer::new(cols, rows);
    new.tabs.iter_mut().zip(&old.tabs).for_each(|(stop, &was)| *stop = was);
    new.saved = old.saved;
    new
}

fn crop(old: &Buffer, (x, y): Place, cols: usize, rows: usize) -> (Buffer, Place) {
    let mut new = successor(old, cols, rows);
    let leaving = (y + 1).saturating_sub(rows);
    for (to, from) in (0..rows).zip(leaving..old.wrapped.len()) {
        let cells = new.row_mut(to);
        cells.iter_mut().zip(old.row(from)).for_each(|(cell, was)| *cell = *was);
        if cells[cols - 1].is_head() {
            cells[cols - 1] = Cell::default();
        }
    }
    (new, (x.min(cols - 1), y - leaving))
}

/// Copies the rows in use to a grid that can rewrap them, with wraps marked as the grid expects.
fn to_grid(buffer: &Buffer, (x, y): Place, cols: usize) -> Grid<Cell> {
    let rows = buffer.used_rows().max(y + 1);
    // The grid's own cursor rests on one more, empty row, where it affects no other.
    let mut grid = Grid::<Cell>::new(rows + 1, cols, rows * cols);
    grid.cursor.point.line = Line(rows as i32);
    for row in 0..rows {
        let cells = &mut grid[Line(row as i32)][..];
        cells.copy_from_slice(buffer.row(row));
        if row + 1 < rows && buffer.wrapped[row + 1] {
            let last = &mut cells[cols - 1];
            if last.is_blank() && buffer.row(row + 1)[0].is_head() && (x, y) != (cols - 1, row) {
                last.flags.insert(Flags::LEADING_WIDE_CHAR_SPACER);
            }
            last.flags.insert(Flags::WRAPLINE);
        }
        if row == y {
            cells[x].flags.insert(CURSOR);
        }
    }
    grid
}

/// The cells of each row, whether it continues the one above, and the place of the cursor.
fn from_grid(grid: &Grid<Cell>, mut wrapped: bool) -> (Vec<(Vec<Cell>, bool)>, Place) {
    let (mut rows, mut cursor) = (Vec::<(Vec<Cell>, bool)>::new(), (0, 0));
    for line in grid.topmost_line().0..=grid.bottommost_line().0 {
        let mut cells = grid[Line(line)][..].to_vec();
        let continues = cells.last().is_some_and(|last| last.flags.contains(Flags::WRAPLINE));
        cells.resize(grid.columns(), Cell::default());
        for (x, cell) in cells.iter_mut().enumerate() {
            if cell.flags.contains(CURSOR) {
                cursor = (x, rows.len());
            }
            cell.flags &= Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER;
        }
        // The gap before a wide character has that character's style, as when it is printed.
        if let Some(last) = rows.last_mut().and_then(|(above, _)| above.last_mut())
            && wrapped
            && cells[0].is_head()
            && last.is_blank()
        {
            last.style = cells[0].style;
        }
        rows.push((cells, wrapped));
        wrapped = continues;
    }
    (rows, cursor)
}
