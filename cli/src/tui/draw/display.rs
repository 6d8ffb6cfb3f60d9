//! Puts the frame that ratatui has drawn and the panes' screens together, and sends what has changed.

use std::io::Write;
use std::rc::Rc;

use berth_screen::{Pen, Size};
use ratatui::buffer::{Buffer, CellDiffOption, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier};

use super::canvas::{Canvas, Cell, blank_cut_characters};
use super::modes::{self, Modes};
use crate::tty::{Picture, RESTORE_TITLE, SAVE_TITLE};

/// A frame of more bytes may reach the terminal in pieces, so it is marked as one update.
const SMALL_FRAME_BYTES: usize = 256;

/// Everything in the window but the panes' screens.
pub struct Chrome {
    pub buffer: Buffer,
    /// Where the cursor is while a text is typed into the client itself.
    pub cursor: Option<Position>,
    /// Cells that are a hyperlink, and its address.
    pub link: Option<(Rect, String)>,
    /// For the window's title bar, with nothing in it that acts on a terminal.
    pub title: String,
}

impl Chrome {
    /// Blank, and covering the whole window.
    pub fn new(window: Rect) -> Self {
        Self { buffer: Buffer::empty(window), cursor: None, link: None, title: "berth".to_owned() }
    }

    /// Lets a pane show in `area`, until something is cleared over it.
    pub fn leave_open(&mut self, area: Rect) {
        area.positions().for_each(|at| _ = self.buffer[at].set_diff_option(CellDiffOption::Skip));
    }
}

/// The user's terminal, as far as it has been told what to show.
pub struct Display {
    size: Size,
    canvas: Canvas,
    /// By row and column. `None` where a pane shows.
    chrome: Vec<Vec<Option<Cell>>>,
    /// For each row, whether it has to be drawn again.
    is_stale: Vec<bool>,
    chrome_cursor: Option<Position>,
    shows_cursor: bool,
    modes: Modes,
    title: String,
    unwritten: Vec<u8>,
}

impl Display {
    /// Switches to a blank alternate screen.
    pub fn new(size: Size) -> Self {
        let mut unwritten = format!("{SAVE_TITLE}{}", modes::ENTER).into_bytes();
        Self {
            size,
            canvas: Canvas::new(size, &mut unwritten),
            chrome: Vec::new(),
            is_stale: Vec::new(),
            chrome_cursor: None,
            shows_cursor: true,
            modes: Modes::default(),
            title: String::new(),
            unwritten,
        }
    }

    /// The window's size, as last told.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Sends sequences that change nothing on the screen, such as a query or a bell.
    pub fn send(&mut self, bytes: &[u8]) {
        self.unwritten.extend(bytes);
    }

    /// Starts from a blank window, since terminals differ in what a resize leaves. The chrome has to
    /// be set again before the next frame.
    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.canvas = Canvas::new(size, &mut self.unwritten);
    }

    /// Replaces the chrome, which must have the window's size.
    pub fn set_chrome(&mut self, chrome: Chrome) {
        let rows = chrome.buffer.content.chunks(self.size.cols.into());
        self.chrome = rows.map(convert_row).collect();
        if let Some((area, url)) = chrome.link {
            let link: Rc<str> = format!(";{url}").into();
            for Position { x, y } in area.positions() {
                if let Some(cell) = &mut self.chrome[usize::from(y)][usize::from(x)] {
                    cell.link = Some(link.clone());
                }
            }
        }
        self.is_stale = vec![true; self.chrome.len()];
        self.chrome_cursor = chrome.cursor;
        if chrome.title != self.title {
            self.title = chrome.title;
            let _ = write!(self.unwritten, "\x1b]2;{}\x1b\\", self.title);
        }
    }

    /// Notes that a pane has changed in row `y` of the window.
    pub fn mark_row(&mut self, y: u16) {
        self.is_stale.get_mut(usize::from(y)).into_iter().for_each(|stale| *stale = true);
    }

    /// Draws the rows that are marked. `fill` puts the panes' cells into a blank row. `cursor` is
    /// where the focused pane has its own, and whether it shows.
    pub fn draw(
        &mut self,
        fill: impl Fn(u16, &mut [Cell]),
        cursor: Option<(Position, bool)>,
        modes: Modes,
    ) {
        let mut frame = Vec::new();
        for ((chrome, is_stale), y) in self.chrome.iter().zip(&mut self.is_stale).zip(0..) {
            if std::mem::take(is_stale) {
                let mut cells = vec![Cell::default(); chrome.len()];
                fill(y, &mut cells);
                for (cell, cover) in cells.iter_mut().zip(chrome) {
                    cover.iter().for_each(|cover| cell.clone_from(cover));
                }
                blank_cut_characters(&mut cells);
                self.canvas.draw_row(y, cells, &mut frame);
            }
        }
        let out = &mut self.unwritten;
        let is_large = frame.len() > SMALL_FRAME_BYTES;
        if is_large {
            out.extend(b"\x1b[?2026h\x1b[?25l");
            self.shows_cursor = false;
        }
        out.extend(frame);
        // A hidden cursor is placed too, since input methods open their window at it.
        let cursor = self.chrome_cursor.map(|at| (at, true)).or(cursor);
        cursor.iter().for_each(|(at, _)| self.canvas.move_to(*at, out));
        let shows_cursor = cursor.is_some_and(|(_, shows)| shows);
        if std::mem::replace(&mut self.shows_cursor, shows_cursor) != shows_cursor {
            out.extend(if shows_cursor { b"\x1b[?25h" } else { b"\x1b[?25l" });
        }
        modes.write_change(std::mem::replace(&mut self.modes, modes), out);
        if is_large {
            out.extend(b"\x1b[?2026l");
        }
    }
}

impl Picture for Display {
    fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unwritten)
    }

    fn leave(&mut self) -> Vec<u8> {
        Modes::default().write_change(self.modes, &mut self.unwritten);
        self.unwritten.extend(format!("{}{RESTORE_TITLE}", modes::LEAVE).bytes());
        self.take()
    }
}

fn convert_row(row: &[ratatui::buffer::Cell]) -> Vec<Option<Cell>> {
    let mut cells: Vec<Option<Cell>> = Vec::with_capacity(row.len());
    let mut last_look = (Color::Reset, Modifier::empty(), Pen::default());
    for source in row {
        if (source.fg, source.modifier) != (last_look.0, last_look.1) {
            last_look = (source.fg, source.modifier, pen_of(source.fg, source.modifier));
        }
        let cell = match cells.last() {
            Some(Some(head)) if head.width == 2 => {
                Cell { text: "".into(), width: 0, ..head.clone() }
            }
            _ => {
                let width = source.cell_width().clamp(1, 2) as u8;
                Cell { text: source.symbol().into(), width, pen: last_look.2, link: None }
            }
        };
        cells.push((source.diff_option != CellDiffOption::Skip).then_some(cell));
    }
    cells
}

/// Knows only what [`super::theme`] uses.
fn pen_of(color: Color, modifier: Modifier) -> Pen {
    let attributes = [(Modifier::BOLD, "1"), (Modifier::DIM, "2"), (Modifier::REVERSED, "7")];
    let set = attributes.into_iter().filter(|(attribute, _)| modifier.contains(*attribute));
    let pen = set.fold(Pen::default(), |pen, (_, code)| pen.with_sgr(code));
    match color {
        Color::Indexed(index @ ..8) => pen.with_sgr(&format!("3{index}")),
        _ => pen,
    }
}
