//! The history and the screen as plain, numbered lines.

use super::Terminal;
use crate::buffer::Buffer;
use crate::cell::Cell;
use crate::history::Line;
use crate::modes::CURSOR_VISIBLE;
use crate::{Text, View, ViewRow};

impl Terminal {
    /// The rows of the active buffer, plain and right-trimmed.
    pub fn screen_lines(&self) -> Vec<String> {
        let line = |y| {
            let mut text = Vec::new();
            for cell in self.buffer.row(y) {
                cell.write_text(&self.tables.clusters, &mut text);
            }
            trimmed(&text)
        };
        (0..self.rows).map(line).collect()
    }

    /// See [`Screen::view`](crate::Screen::view).
    pub fn view(&self, most_rows: usize) -> View {
        let end = self.buffer.used_rows().max(self.y + 1);
        let first = end.saturating_sub(most_rows).min(self.y);
        let mut cursor_byte = 0;
        let mut rows = Vec::new();
        for y in first..end.min(first + most_rows) {
            let cursor = (y == self.y).then_some(self.x.min(self.cols - 1));
            let length = self.buffer.written(y).len().max(cursor.map_or(0, |x| x + 1));
            let (mut text, mut looks) = (Vec::new(), Vec::new());
            for (x, cell) in self.buffer.row(y)[..length].iter().enumerate() {
                if cursor == Some(x) {
                    cursor_byte = text.len();
                }
                let look = cell.style.look();
                if looks.last().map(|(_, last)| *last) != Some(look) {
                    looks.push((text.len(), look));
                }
                cell.write_text(&self.tables.clusters, &mut text);
            }
            rows.push(ViewRow { text: String::from_utf8_lossy(&text).into_owned(), looks });
        }
        // Past the last column, the cursor waits after the character that it stands on.
        if self.x == self.cols {
            cursor_byte = rows[self.y - first].text.len();
        }
        let shows_cursor = self.modes.is_on(CURSOR_VISIBLE);
        View { rows, cols: self.cols, cursor_row: self.y - first, cursor_byte, shows_cursor }
    }

    /// Whether the top row continues the last line of the history.
    pub(super) fn straddles(&self) -> bool {
        !self.is_alternate() && self.buffer.wrapped[0] && self.history.is_open()
    }

    /// The number of the line at the top of the screen.
    pub fn top_line(&self) -> u64 {
        self.history.end_line() - u64::from(self.straddles())
    }

    /// The number of the line that holds the cursor.
    pub fn cursor_line(&self) -> u64 {
        self.top_line() + (1..=self.y).filter(|&y| !self.buffer.wrapped[y]).count() as u64
    }

    /// The number of the oldest line held, in the history or on the screen.
    pub fn first_line(&self) -> u64 {
        self.history.first_line().min(self.top_line())
    }

    /// A number above that of every line. It is safe to ask for after a fault.
    pub fn unused_line(&self) -> u64 {
        self.history.end_line() + self.rows as u64
    }

    /// The lines from number `from` on, as [`Screen::text`](crate::Screen::text) describes them.
    pub fn text(&self, from: u64) -> Text {
        let first = from.clamp(self.first_line(), self.top_line());
        let mut lines = self.lines(first, &self.buffer, self.straddles());
        let cursor_line = self.cursor_line();
        let through_cursor = (cursor_line - first) as usize + 1;
        while lines.len() > through_cursor && lines.pop_if(|line| line.is_empty()).is_some() {}
        let skipped = from.saturating_sub(first).min(lines.len() as u64);
        lines.drain(..skipped as usize);
        Text { first: first + skipped, lines, cursor_line, cursor_padding: self.cursor_padding() }
    }

    /// See [`Screen::hidden_lines`](crate::Screen::hidden_lines).
    pub fn hidden_lines(&self) -> Option<(u64, Vec<String>)> {
        let normal = self.normal.as_ref()?;
        let straddles = normal.wrapped[0] && self.history.is_open() && self.history.size() > 0;
        let first = self.history.end_line() - u64::from(straddles);
        let mut lines = self.lines(first, normal, straddles);
        while lines.pop_if(|line| line.is_empty()).is_some() {}
        Some((first, lines))
    }

    /// The history from line `first` on, and then `buffer`, whose top row may continue it.
    fn lines(&self, first: u64, buffer: &Buffer, straddles: bool) -> Vec<String> {
        let screen = self.encode(buffer);
        let next = straddles.then(|| &buffer.row(0)[0]);
        let screen_rows = screen.entries(0, None).enumerate().map(|(y, mut entry)| {
            if y == 0 && straddles {
                entry.line = Line::Same;
            }
            entry
        });
        let mut rows = self.history.entries(first, next).chain(screen_rows).peekable();
        let (mut lines, mut line) = (Vec::new(), Vec::new());
        while let Some(entry) = rows.next() {
            entry.row.write_text(&mut line);
            match rows.peek().map_or(Line::New, |next| next.line) {
                Line::Same => line.resize(line.len() + entry.row.padding(), b' '),
                Line::SameAfterGap => line.resize(line.len() + entry.row.padding() - 1, b' '),
                Line::New => {
                    lines.push(trimmed(&line));
                    line.clear();
                }
            }
        }
        lines
    }

    /// The number of cells between the last visible character of the cursor's line and the cursor.
    pub(super) fn cursor_padding(&self) -> usize {
        let wrapped = &self.buffer.wrapped;
        let first = (1..=self.y).rfind(|&y| !wrapped[y]).unwrap_or(0);
        let end = (self.y + 1..self.rows).find(|&y| !wrapped[y]).unwrap_or(self.rows);
        let is_visible = |cell: &Cell| !cell.is_blank() && cell.ascii() != Some(b' ');
        let length = (first..end).rev().find_map(|y| {
            let last = self.buffer.written(y).iter().rposition(is_visible)?;
            Some((y - first) * self.cols + last + 1)
        });
        let length = length.unwrap_or(0);
        ((self.y - first) * self.cols + self.x).saturating_sub(length)
    }
}

fn trimmed(text: &[u8]) -> String {
    String::from_utf8_lossy(text.trim_ascii_end()).into_owned()
}
