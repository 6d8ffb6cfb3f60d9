//! The bytes that rebuild a terminal.

use super::margins::PENDING_WRAP;
use super::{Output, Terminal};
use crate::buffer::{Buffer, SavedCursor};
use crate::cell::Cell;
use crate::charset::Charsets;
use crate::history::{Exit, History, Line};
use crate::modes::{ORIGIN, SEPARATE_EMOJI};
use crate::row::{self, Row};
use crate::scanner::Scanner;
use crate::style::{Color, Style};
use crate::{HistoryLimit, Size, Theme, put};

/// Opens a snapshot that leaves out cleared lines, with their number, so that a model made from it
/// numbers its lines as before. Terminals ignore an OSC that they do not know.
const OMITTED_LINES: &str = "\x1b]23784;";

impl Terminal {
    /// Rebuilds a terminal from a snapshot of this `size`, whose oldest line was `first_line`.
    pub fn from_snapshot(bytes: &[u8], size: Size, limit: HistoryLimit, first_line: u64) -> Self {
        let omitted = bytes.strip_prefix(OMITTED_LINES.as_bytes()).and_then(|rest| {
            let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
            str::from_utf8(digits).ok()?.parse::<u32>().ok()
        });
        let mut terminal = Terminal::new(size, limit, first_line + u64::from(omitted.unwrap_or(0)));
        terminal.expect_snapshot();
        let (viewers, replies) = (&mut Vec::new(), &mut Vec::new());
        let mut output = Output { viewers, replies, theme: &Theme::default() };
        terminal.feed(&mut Scanner::default(), bytes, &mut output);
        terminal
    }

    /// Takes on the first release's widths for emoji, until a snapshot says otherwise.
    pub fn expect_snapshot(&mut self) {
        self.modes.set(SEPARATE_EMOJI, true);
    }

    /// Bytes that give a freshly reset terminal of the same size this one's contents and state.
    pub fn snapshot(&self, with_history: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(if with_history { self.history.size() } else { 0 });
        let normal = self.normal.as_ref().unwrap_or(&self.buffer);
        self.draw_normal(normal, with_history, &mut out);
        self.kitty[0].write(&mut out);
        self.write_tabs(normal, &mut out);
        if self.is_alternate() {
            self.write_region(normal, &mut out);
            self.draw_alternate(normal, &mut out);
            self.kitty[1].write(&mut out);
            self.write_tabs(&self.buffer, &mut out);
        } else if self.alternate_saved != SavedCursor::default() {
            out.extend(b"\x1b[?1047h");
            write_saved(&self.alternate_saved, "\x1b7", &mut out);
            out.extend(b"\x1b[?1047l");
        }
        if self.buffer.saved != SavedCursor::default() {
            write_saved(&self.buffer.saved, "\x1b7", &mut out);
        }
        self.write_region(&self.buffer, &mut out);
        self.write_margins(&mut out);
        self.write_cursor(&mut out);
        self.modes.write(&mut out);
        self.charsets.write_change(&Charsets::default(), &mut out);
        self.tables.write_style(&Style::default(), &self.pen, &mut out);
        self.titles.write(&mut out);
        self.palette.write(&mut out);
        out
    }

    /// The rows of `buffer`, encoded as the history's are, with lines numbered from 0.
    pub(super) fn encode(&self, buffer: &Buffer) -> History {
        let mut rows = History::new(HistoryLimit { lines: usize::MAX, bytes: usize::MAX }, 0);
        for y in 0..self.rows {
            let written = buffer.written(y).len();
            rows.push(buffer.row(y), written, buffer.wrapped[y], Exit::Scrolled, &self.tables);
        }
        rows
    }

    fn draw_normal(&self, normal: &Buffer, with_history: bool, out: &mut Vec<u8>) {
        let joins = normal.wrapped[0] && self.history.is_aligned();
        let next = (joins && self.history.is_open()).then(|| &normal.row(0)[0]);
        let history = || self.history.entries(if with_history { 0 } else { u64::MAX }, next);
        let omitted =
            history().filter(|row| row.exit == Exit::Cleared && row.line == Line::New).count();
        if omitted > 0 {
            put!(out, "{OMITTED_LINES}{omitted}\x1b\\");
        }
        put!(out, "\x1b[?{SEPARATE_EMOJI}l\x1b[H");
        let screen = self.encode(normal);
        let screen = screen.entries(0, None).enumerate().map(|(y, mut entry)| {
            entry.row.shape.wrapped &= y > 0 || joins;
            entry
        });
        let rows = history().filter(|entry| entry.exit == Exit::Scrolled).chain(screen);
        self.draw(rows.map(|entry| entry.row), normal, out);
    }

    fn draw_alternate(&self, normal: &Buffer, out: &mut Vec<u8>) {
        write_saved(&normal.saved, "\x1b[?1049h", out);
        // Most terminals share the region and the tab stops between the buffers.
        if normal.region.len() < self.rows {
            out.extend(b"\x1b[r");
        }
        if normal.saved.pen.background != Color::DEFAULT {
            out.extend(b"\x1b[2J");
        }
        out.extend(b"\x1b[H");
        let screen = self.encode(&self.buffer);
        self.draw(screen.entries(0, None).map(|entry| entry.row), &self.buffer, out);
    }

    fn draw<'a>(&self, rows: impl Iterator<Item = Row<'a>>, buffer: &Buffer, out: &mut Vec<u8>) {
        row::draw(rows, self.cols, out);
        // Rows that wrap were padded with spaces. A reverse wrap tells a space from a blank.
        for y in (0..self.rows - 1).filter(|y| buffer.wrapped[y + 1]) {
            let last = buffer.row(y)[self.cols - 1];
            if last == Cell::erased(last.style.background) {
                put!(out, "\x1b[{};{}H", y + 1, self.cols);
                last.style.write_change(&Style::default(), out);
                out.extend(b"\x1b[X");
                Style::default().write_change(&last.style, out);
            }
        }
    }

    fn write_tabs(&self, buffer: &Buffer, out: &mut Vec<u8>) {
        if !buffer.has_default_tabs() {
            out.extend(b"\x1b[3g");
            for x in (0..self.cols).filter(|&x| buffer.tabs[x]) {
                put!(out, "\x1b[{}G\x1bH", x + 1);
            }
        }
    }

    fn write_region(&self, buffer: &Buffer, out: &mut Vec<u8>) {
        if buffer.region.len() < self.rows {
            put!(out, "\x1b[{};{}r", buffer.region.start + 1, buffer.region.end);
        }
    }

    fn write_cursor(&self, out: &mut Vec<u8>) {
        // Without side margins, printing the last character again leaves a wrap pending.
        let reprints = self.x == self.cols && self.margins.is_none();
        let x = if reprints { self.column_before_cursor() } else { self.x.min(self.cols - 1) };
        let column = x.saturating_sub(self.origin_column()) + 1;
        let origin_mode = self.modes.is_on(ORIGIN);
        if origin_mode {
            out.extend(b"\x1b[?6h");
        }
        if origin_mode && !self.buffer.region.contains(&self.y) {
            // The cursor got out of the region by a change of buffers, and needs one again.
            put!(out, "\x1b[?1047h\x1b[{};{column}H\x1b[?1047l", self.y + 1);
        } else {
            put!(out, "\x1b[{};{column}H", self.y - self.origin() + 1);
        }
        if reprints {
            self.tables.write_cells(&self.buffer.row(self.y)[x..], true, out);
        } else if self.margins.is_some_and(|it| it.is_wrap_pending || self.x == self.cols) {
            put!(out, "\x1b[?{PENDING_WRAP}h");
        }
    }
}

/// Takes on the saved state, appends `save`, and returns to the default style and character sets.
fn write_saved(saved: &SavedCursor, save: &str, out: &mut Vec<u8>) {
    put!(out, "\x1b[{};{}H", saved.y + 1, saved.x + 1);
    saved.pen.write_change(&Style::default(), out);
    saved.charsets.write_change(&Charsets::default(), out);
    out.extend(save.as_bytes());
    Style::default().write_change(&saved.pen, out);
    Charsets::default().write_change(&saved.charsets, out);
}
