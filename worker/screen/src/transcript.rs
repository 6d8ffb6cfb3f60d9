//! The plain text of the rows that leave the screen, collected for whoever searches new output.
//!
//! It is apart from the history so that no limit and no clear drops a line before it was searched.

use crate::history::Line;
use crate::row::Row;

/// Lines that are handed out again with the next ones, for a pattern that spans lines.
pub const OVERLAP_LINES: u64 = 16;
/// The overlap is cut to this, so that a line that never ends is not handed out whole each time.
const OVERLAP_BYTES: usize = 64 * 1024;

/// The text that has left the screen since it was last taken, after a few lines of overlap.
#[derive(Default)]
pub struct Transcript {
    /// Lines with a newline between them. The last may go on, so it is not trimmed yet.
    text: Vec<u8>,
    /// The number of lines in `text`. The last one is the history's last.
    lines: u64,
    /// The erased cells at the end of the last row. They are text only if its line goes on.
    padding: usize,
    /// How much of `text` has been handed out before.
    overlap: usize,
}

impl Transcript {
    /// Adds a row, which starts a line or continues the last as `line` says.
    pub fn push(&mut self, row: Row, line: Line) {
        match line {
            _ if self.lines == 0 => self.lines = 1,
            Line::New => {
                trim_end(&mut self.text);
                self.text.push(b'\n');
                self.lines += 1;
            }
            Line::Same | Line::SameAfterGap => {
                pad(&mut self.text, self.padding, line == Line::SameAfterGap);
            }
        }
        row.write_text(&mut self.text);
        self.padding = row.padding();
    }

    /// The bytes that [`Transcript::take`] has not handed out yet.
    pub fn new_bytes(&self) -> usize {
        self.text.len().saturating_sub(self.overlap)
    }

    /// The last line, made ready to be continued as `next` says. `None` if it exceeds `limit`.
    pub fn last_line(&self, next: Line, limit: usize) -> Option<Vec<u8>> {
        let tail = &self.text[self.text.len().saturating_sub(limit)..];
        let start = match tail.iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => newline + 1,
            None if tail.len() == self.text.len() => 0,
            None => return None,
        };
        let mut line = tail[start..].to_vec();
        pad(&mut line, self.padding, next == Line::SameAfterGap);
        Some(line)
    }

    /// Hands out the text, made ready for a row that follows as `next` says, with the number of
    /// its lines. Only the overlap is kept.
    pub fn take(&mut self, next: Line) -> (Vec<u8>, u64) {
        let mut earliest = self.text.len().saturating_sub(OVERLAP_BYTES);
        while self.text.get(earliest).is_some_and(|byte| byte & 0xc0 == 0x80) {
            earliest += 1;
        }
        let starts = (earliest..=self.text.len()).rev();
        let starts = starts.filter(|at| *at == 0 || self.text[at - 1] == b'\n');
        // One line more, since the last may be the one that continues on the screen.
        let kept = starts.zip(1..=OVERLAP_LINES + 1).last();
        let (start, kept_lines) = kept.unwrap_or((earliest, 1));
        let overlap = self.text[start..].to_vec();
        self.overlap = overlap.len();
        let mut text = std::mem::replace(&mut self.text, overlap);
        let lines = self.lines;
        self.lines = lines.min(kept_lines);
        match next {
            _ if lines == 0 => {}
            Line::New => {
                trim_end(&mut text);
                text.push(b'\n');
            }
            _ => pad(&mut text, self.padding, next == Line::SameAfterGap),
        }
        (text, lines)
    }
}

/// Drops the blanks at the end of the last line.
pub fn trim_end(text: &mut Vec<u8>) {
    text.truncate(text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1));
}

/// Fills a row up to its width, less the `gap` that a wide character left in its last column.
pub fn pad(text: &mut Vec<u8>, padding: usize, gap: bool) {
    text.resize(text.len() + padding, b' ');
    text.pop_if(|last| gap && *last == b' ');
}
