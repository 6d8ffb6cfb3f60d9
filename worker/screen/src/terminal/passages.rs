//! The text that is new since the last look, at a cost in proportion to that text.

use std::ops::Range;

use super::Terminal;
use crate::Passage;
use crate::history::Line;
use crate::transcript::{pad, trim_end};

/// A line longer than this is left out of the changed lines, since a program may add to it a byte
/// at a time. [`Terminal::take_recent`] has it.
const LONG_LINE_CELLS: usize = 16 * 1024;

impl Terminal {
    /// Drops the transcript, and keeps none until the next [`Terminal::take_recent`].
    pub fn stop_transcript(&mut self) {
        self.history.transcript = None;
    }

    /// The size of the text that has left the screen since [`Terminal::take_recent`].
    pub fn transcript_bytes(&self) -> usize {
        self.history.transcript.as_ref().map_or(0, |transcript| transcript.new_bytes())
    }

    /// The lines that have left the screen since the last call, with some overlap, and then the
    /// screen.
    pub fn take_recent(&mut self) -> Passage {
        let top_row = self.top_row();
        let (text, lines) = self.history.start_transcript().take(top_row);
        let first = (self.history.end_line() - lines).min(self.top_line());
        let passage = self.passage(first, text, 0..self.rows);
        self.buffer.forget_changes();
        passage
    }

    /// Each run of lines on the screen that have changed since the last look, or hold the cursor.
    pub fn take_changed(&mut self) -> Vec<Passage> {
        let mut head = match (self.top_row(), &self.history.transcript) {
            (Line::New, _) => Some(Vec::new()),
            (next, Some(transcript)) => transcript.last_line(next, LONG_LINE_CELLS),
            (_, None) => None,
        };
        // The number of the first line and the rows, of each run of changed lines.
        let mut runs: Vec<(u64, Range<usize>)> = Vec::new();
        for (number, rows) in (self.top_line()..).zip(self.lines_in(0..self.rows)) {
            let is_changed =
                rows.contains(&self.y) || rows.clone().any(|y| self.buffer.is_changed(y));
            let is_long =
                rows.len() * self.cols > LONG_LINE_CELLS || (rows.start == 0 && head.is_none());
            match runs.last_mut() {
                _ if !is_changed || is_long => {}
                Some((_, run)) if run.end == rows.start => run.end = rows.end,
                _ => runs.push((number, rows)),
            }
        }
        self.buffer.forget_changes();
        let passages = runs.into_iter().map(|(first, rows)| {
            let head = head.take_if(|_| rows.start == 0).unwrap_or_default();
            self.passage(first, head, rows)
        });
        // Blank lines below the cursor may lie past the end of the text.
        passages.filter(|it| !it.text.is_empty() || it.first <= it.cursor_line).collect()
    }

    /// How the top row follows the last row of the history.
    fn top_row(&self) -> Line {
        match self.straddles() {
            false => Line::New,
            true if self.history.ends_in_gap(&self.buffer.row(0)[0]) => Line::SameAfterGap,
            true => Line::Same,
        }
    }

    /// The rows of each line within `rows`, which begin and end with a line.
    fn lines_in(&self, mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = rows.next()?;
            rows.start = rows.clone().find(|&y| !self.buffer.wrapped[y]).unwrap_or(rows.end);
            Some(start..rows.start)
        })
    }

    /// Appends the lines of `rows` to `text`, whose first line has the number `first`.
    fn passage(&self, first: u64, mut text: Vec<u8>, rows: Range<usize>) -> Passage {
        let mut prompt = None;
        // Where the last line ends that is not both blank and below the cursor.
        let mut end = 0;
        for line in self.lines_in(rows) {
            line.clone().for_each(|y| self.write_row(y, y + 1 < line.end, &mut text));
            trim_end(&mut text);
            if line.contains(&self.y)
                && let padding @ 1.. = self.cursor_padding()
            {
                let last = text.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
                prompt = Some(format!("{}{}", String::from_utf8_lossy(last), " ".repeat(padding)));
            }
            if line.start <= self.y || text.last().is_some_and(|last| *last != b'\n') {
                end = text.len();
            }
            text.push(b'\n');
        }
        text.truncate(end);
        let text = String::from_utf8(text)
            .unwrap_or_else(|broken| String::from_utf8_lossy(broken.as_bytes()).into_owned());
        Passage { first, text, cursor_line: self.cursor_line(), prompt }
    }

    fn write_row(&self, y: usize, continues: bool, text: &mut Vec<u8>) {
        let written = self.buffer.written(y);
        let used = written.iter().rposition(|cell| !cell.is_blank()).map_or(0, |x| x + 1);
        for cell in &written[..used] {
            match cell.ascii() {
                Some(byte) => text.push(byte),
                None => cell.write_text(&self.tables.clusters, text),
            }
        }
        if continues {
            let last = &self.buffer.row(y)[self.cols - 1];
            let next = &self.buffer.row(y + 1)[0];
            let gap = last.is_blank() && next.is_head() && next.style == last.style;
            pad(text, self.cols - used, gap);
        }
    }
}
