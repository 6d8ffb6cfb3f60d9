//! The rows that have left the screen, as encoded bytes, and the numbering of their lines.

use std::collections::VecDeque;

use crate::cell::Cell;
use crate::row::{self, Gap, Row, Shape, Tables};
use crate::style::Color;
use crate::transcript::{OVERLAP_LINES, Transcript};

/// How much history is kept. The oldest rows go when either limit is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryLimit {
    /// Rows, as in a terminal's scrollback: a line that wraps counts once for each.
    pub lines: usize,
    pub bytes: usize,
}

impl Default for HistoryLimit {
    fn default() -> HistoryLimit {
        HistoryLimit { lines: 10_000, bytes: 4 << 20 }
    }
}

/// Why a row left the screen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Scrolled,
    /// Terminals forget such a row, so snapshots leave it out. Scripts can still read it.
    Cleared,
}

/// Whether a row has the line number of the one before. After a resize or a clear, this can differ
/// from how it is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    New,
    Same,
    /// The row before ends in a gap that is still drawn, but is no part of the text.
    SameAfterGap,
}

#[derive(Clone, Copy)]
struct Record {
    bytes: u32,
    used: u16,
    width: u16,
    background: Color,
    styled: bool,
    wrapped: bool,
    line: Line,
    exit: Exit,
}

/// A row of the history.
pub struct Entry<'a> {
    pub row: Row<'a>,
    pub line: Line,
    pub exit: Exit,
}

/// The encoded rows that have left the screen, oldest first and within a [`HistoryLimit`].
///
/// It also numbers the lines. Dropping rows never changes the numbers of those that stay.
pub struct History {
    limit: HistoryLimit,
    /// The bytes of every row, oldest first. `records` says where each ends.
    bytes: VecDeque<u8>,
    records: VecDeque<Record>,
    /// The number of lines that `records` holds all or the end of.
    lines: u64,
    /// The number of `records` that scrolled off. Cleared rows count only against the bytes.
    scrolled: usize,
    /// The number that the next new line gets.
    end: u64,
    /// How the newest row left, even if it is no longer held.
    last_exit: Option<Exit>,
    /// Whether the last line to scroll off was laid out at the screen's present width. If not, it
    /// ends in mid-row, and what continues it is drawn as a new line.
    aligned: bool,
    gap: Option<Gap>,
    scratch: Vec<u8>,
    /// Kept only while someone searches new output.
    pub transcript: Option<Transcript>,
}

impl History {
    /// An empty history whose first line gets the number `first_line`.
    pub fn new(limit: HistoryLimit, first_line: u64) -> History {
        History {
            limit,
            bytes: VecDeque::new(),
            records: VecDeque::new(),
            lines: 0,
            scrolled: 0,
            end: first_line,
            last_exit: None,
            aligned: true,
            gap: None,
            scratch: Vec::new(),
            transcript: None,
        }
    }

    /// The bytes that count against the limit: the rows and their records.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.records.len() * size_of::<Record>()
    }

    /// The number of the oldest line held, or [`History::end_line`] if none is.
    pub fn first_line(&self) -> u64 {
        self.end - self.lines
    }

    /// The number that the next new line gets.
    pub fn end_line(&self) -> u64 {
        self.end
    }

    /// Whether a wrapped row that comes next has the number of the last line.
    pub fn is_open(&self) -> bool {
        self.last_exit == Some(Exit::Scrolled)
    }

    /// Ends the last line, because what continued it is gone from the screen.
    pub fn close(&mut self) {
        self.last_exit = None;
    }

    /// Whether the last line to scroll off was laid out at the screen's present width.
    pub fn is_aligned(&self) -> bool {
        self.aligned
    }

    /// Whether `next`, the first cell of a row that continues the last, left a gap in that one.
    pub fn ends_in_gap(&self, next: &Cell) -> bool {
        self.gap_before(Some(next)).is_some()
    }

    /// The transcript. One that is new begins with the last few lines.
    pub fn start_transcript(&mut self) -> &mut Transcript {
        let transcript = self.transcript.take().unwrap_or_else(|| {
            let mut transcript = Transcript::default();
            let last_lines = self.entries(self.end.saturating_sub(OVERLAP_LINES + 1), None);
            last_lines.for_each(|entry| transcript.push(entry.row, entry.line));
            transcript
        });
        self.transcript.insert(transcript)
    }

    /// Encodes and adds a row that leaves the screen. `wrapped` says that it continues the row
    /// above. The cells from column `written` on are erased alike.
    pub fn push(
        &mut self,
        cells: &[Cell],
        written: usize,
        wrapped: bool,
        exit: Exit,
        tables: &Tables,
    ) {
        let mut line = self.line_of(wrapped, exit);
        let after_gap = line == Line::Same && self.ends_in_gap(&cells[0]);
        if line == Line::Same
            && let Some(gap) = self.gap_before(Some(&cells[0]))
            && let Some(last) = self.records.back_mut()
        {
            if last.exit == exit {
                self.bytes.truncate(self.bytes.len() - gap.bytes);
                last.close(gap);
            } else {
                line = Line::SameAfterGap;
            }
        }
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        let (shape, gap) = row::encode(cells, written, wrapped, tables, &mut bytes);
        self.transcribe(&bytes, shape, if after_gap { Line::SameAfterGap } else { line });
        self.append(&bytes, shape, line, exit);
        (self.gap, self.scratch) = (gap, bytes);
    }

    /// Adds a line of printable ASCII in the default style, as if it had scrolled off.
    #[inline]
    pub fn push_plain(&mut self, line: &[u8], cols: usize) {
        self.gap = None;
        let (mut rest, mut wrapped) = (line, false);
        while !wrapped || !rest.is_empty() {
            let bytes;
            (bytes, rest) = rest.split_at(rest.len().min(cols));
            let (used, width) = (bytes.len() as u16, cols as u16);
            let shape = Shape { used, width, wrapped, ..Shape::default() };
            let line = if wrapped { Line::Same } else { Line::New };
            self.transcribe(bytes, shape, line);
            self.append(bytes, shape, line, Exit::Scrolled);
            wrapped = true;
        }
    }

    #[inline]
    fn transcribe(&mut self, bytes: &[u8], shape: Shape, line: Line) {
        if let Some(transcript) = &mut self.transcript {
            transcript.push(Row { bytes: [bytes, &[]], shape }, line);
        }
    }

    fn line_of(&self, wrapped: bool, exit: Exit) -> Line {
        let continues = wrapped && (self.is_open() || self.last_exit == Some(exit));
        if continues { Line::Same } else { Line::New }
    }

    #[inline]
    fn append(&mut self, bytes: &[u8], shape: Shape, line: Line, exit: Exit) {
        self.end += u64::from(line == Line::New);
        self.lines += u64::from(line == Line::New || self.records.is_empty());
        reserve(&mut self.bytes, bytes.len());
        reserve(&mut self.records, 1);
        self.bytes.extend(bytes);
        self.records.push_back(Record {
            bytes: bytes.len() as u32,
            used: shape.used,
            width: shape.width,
            background: shape.background,
            styled: shape.styled,
            wrapped: shape.wrapped && self.aligned,
            line,
            exit,
        });
        self.last_exit = Some(exit);
        self.aligned |= exit == Exit::Scrolled;
        self.scrolled += usize::from(exit == Exit::Scrolled);
        while self.scrolled > self.limit.lines || self.size() > self.limit.bytes {
            let Some(oldest) = self.records.pop_front() else { break };
            self.scrolled -= usize::from(oldest.exit == Exit::Scrolled);
            self.bytes.drain(..oldest.bytes as usize);
            self.lines -= u64::from(self.records.front().is_none_or(|next| next.line == Line::New));
        }
    }

    /// Drops every row. Their line numbers are not used again.
    pub fn clear(&mut self) {
        let (last_exit, end) = (self.last_exit, self.end);
        let transcript = self.transcript.take();
        *self = History { last_exit, transcript, ..History::new(self.limit, end) };
    }

    /// Notes that the screen's width has changed, after which viewers draw everything anew.
    pub fn rewrap(&mut self) {
        self.records.iter_mut().for_each(|record| record.wrapped |= record.line != Line::New);
        self.aligned = self.records.is_empty();
    }

    /// The rows of the lines from number `from` on, at a cost in proportion to their number.
    /// `next` is the first cell of a row that continues the last one.
    pub fn entries(&self, from: u64, next: Option<&Cell>) -> impl Iterator<Item = Entry<'_>> {
        let (mut start, mut offset, mut line) = (self.records.len(), self.bytes.len(), self.end);
        while start > 0 && line > from {
            start -= 1;
            offset -= self.records[start].bytes as usize;
            line -= u64::from(self.records[start].line == Line::New);
        }
        let gap = self.gap_before(next);
        let (front, back) = self.bytes.as_slices();
        (start..self.records.len()).map(move |index| {
            let mut record = self.records[index];
            if let Some(gap) = gap.filter(|_| index + 1 == self.records.len()) {
                record.close(gap);
            }
            let (begin, end) = (offset, offset + record.bytes as usize);
            offset = end;
            let bytes = [
                &front[begin.min(front.len())..end.min(front.len())],
                &back[begin.saturating_sub(front.len())..end.saturating_sub(front.len())],
            ];
            let Record { used, width, background, styled, wrapped, line, exit, .. } = record;
            let shape = Shape { used, width, background, styled, wrapped };
            Entry { row: Row { bytes, shape }, line, exit }
        })
    }

    fn gap_before(&self, next: Option<&Cell>) -> Option<Gap> {
        self.gap.filter(|gap| next.is_some_and(|next| gap.is_left_by(next)))
    }
}

impl Record {
    fn close(&mut self, gap: Gap) {
        self.bytes -= gap.bytes as u32;
        self.width -= 1;
        self.used = self.used.min(self.width);
    }
}

/// A ring touches all of its capacity in time, so it grows by an eighth rather than doubling.
#[inline]
fn reserve<T>(ring: &mut VecDeque<T>, more: usize) {
    if ring.capacity() - ring.len() < more {
        ring.reserve_exact(more.max(ring.len() / 8).max(64));
    }
}
