//! Printing characters: wrapping, wide characters, combining marks, emoji and repetition.

use super::{Forward, Terminal};
use crate::cell::{self, Cell};
use crate::history::Exit;
use crate::modes::{AUTOWRAP, SEPARATE_EMOJI};
use crate::scanner::printable_prefix;
use crate::style::Style;
use crate::{Size, emoji, put, put_utf8, width};

/// The most that one cell holds. A kiss with two skin tones, the longest emoji, takes 35 bytes.
const MAX_CLUSTER_BYTES: usize = 48;

/// What REP would repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    Nothing,
    /// The character before the cursor, which every viewer has just been sent.
    Sent,
    /// The same, but a viewer may have got a snapshot since.
    SentEarlier,
}

impl Terminal {
    /// Prints a run of printable ASCII at the cursor, and passes it on to viewers.
    #[inline]
    pub(super) fn print_ascii(&mut self, mut run: &[u8], viewers: &mut Vec<u8>) {
        match *run {
            [byte] => viewers.push(byte),
            _ => viewers.extend_from_slice(run),
        }
        self.repeat = Repeat::Sent;
        if self.margins.is_some() {
            return run.iter().for_each(|&byte| _ = self.print_character(self.charsets.map(byte)));
        }
        if !self.charsets.is_ascii() || self.modes.insert || !self.modes.is_on(AUTOWRAP) {
            return run.iter().for_each(|&byte| self.put_character(self.charsets.map(byte), 1));
        }
        let (pen, blank) = (self.pen, Cell::blank(self.pen));
        while !run.is_empty() {
            if self.x == self.cols {
                self.wrap();
            }
            let piece;
            (piece, run) = run.split_at(run.len().min(self.cols - self.x));
            let (start, end) = (self.x, self.x + piece.len());
            let cells = self.buffer.row_start_mut(self.y, end + 1);
            cell::split_at(cells, start, blank);
            cell::split_at(cells, end, blank);
            for (cell, &byte) in cells[start..end].iter_mut().zip(piece) {
                *cell = Cell::new(byte.into(), pen);
            }
            self.x = end;
        }
    }

    /// Prints a character outside ASCII. Viewers get it unless it is a mark that found no room.
    pub(super) fn print_other(&mut self, character: char, viewers: &mut Vec<u8>) {
        if self.print_character(character) {
            put_utf8(character, viewers);
        }
    }

    /// Tells whether there was room to keep the character.
    #[inline]
    fn print_character(&mut self, character: char) -> bool {
        match self.margins {
            Some(margins) => self.print_between_margins(margins, character),
            None => self.print_at_cursor(character),
        }
    }

    /// Prints without regard to side margins. Tells whether there was room to keep the character.
    #[inline]
    pub(super) fn print_at_cursor(&mut self, character: char) -> bool {
        if emoji::may_join(character) && self.joins_emoji(character) {
            return self.extend_emoji(character);
        }
        let cells = width(character);
        if cells == 0 {
            return self.put_mark(character);
        }
        self.repeat = Repeat::Sent;
        self.put_character(character, cells);
        true
    }

    #[inline]
    fn put_character(&mut self, character: char, cells: usize) {
        let blank = Cell::blank(self.pen);
        if self.x + cells > self.cols {
            // Between side margins, all but an emoji that grows wide has been wrapped already.
            let wraps = self.modes.is_on(AUTOWRAP) && self.margins.is_none();
            if !wraps {
                self.x = self.cols - 1;
            }
            let row = self.buffer.row_mut(self.y);
            cell::split_at(row, self.x, blank);
            if wraps {
                row[self.x..].fill(blank);
                self.wrap();
            } else if cells == 2 {
                self.repeat = Repeat::Nothing;
                return;
            }
        }
        let (start, end) = (self.x, self.x + cells);
        if self.modes.insert {
            cell::insert(self.buffer.row_mut(self.y), start, cells, blank);
        }
        let row = self.buffer.row_start_mut(self.y, end + 1);
        cell::split_at(row, start, blank);
        cell::split_at(row, end, blank);
        match cells {
            1 => row[start] = Cell::new(character, self.pen),
            _ => row[start..end].copy_from_slice(&Cell::wide(character, self.pen)),
        }
        self.x = end;
    }

    /// Whether `character` continues an emoji in the cell before the cursor.
    fn joins_emoji(&self, character: char) -> bool {
        let row = self.buffer.row(self.y);
        if self.x == 0
            || self.modes.is_on(SEPARATE_EMOJI)
            || row.get(self.x).is_some_and(Cell::is_tail)
        {
            return false;
        }
        let before = row[self.column_before_cursor()];
        emoji::joins(before.text(&self.tables.clusters, &mut [0; 4]), character)
    }

    /// Adds `character` to the emoji before the cursor. A narrow one is printed again as a wide
    /// character, so it may wrap. Tells whether there was room to keep the character.
    fn extend_emoji(&mut self, character: char) -> bool {
        let x = self.column_before_cursor();
        let before = self.buffer.row(self.y)[x];
        let Some(id) = self.intern_cluster(before, character) else { return false };
        self.repeat = Repeat::Sent;
        if !before.is_head() {
            self.x = x;
            if self.modes.insert {
                cell::delete(self.buffer.row_mut(self.y), x, 1, Cell::blank(self.pen));
            }
            self.put_character(' ', 2);
        }
        // Without autowrap, a wide character that does not fit is dropped.
        if self.repeat == Repeat::Sent {
            self.buffer.row_start_mut(self.y, self.x)[self.x - 2].set_cluster(id);
        }
        true
    }

    /// The id of the text of `cell` with `character` after it, if there is room for that.
    fn intern_cluster(&mut self, cell: Cell, character: char) -> Option<u16> {
        self.sweep_tables();
        let (mut buffer, mut bytes) = ([0; 4], [0; MAX_CLUSTER_BYTES]);
        let text = cell.text(&self.tables.clusters, &mut buffer);
        let cluster = bytes.get_mut(..text.len() + character.len_utf8())?;
        cluster[..text.len()].copy_from_slice(text.as_bytes());
        character.encode_utf8(&mut cluster[text.len()..]);
        self.tables.clusters.intern(str::from_utf8(cluster).ok()?)
    }

    /// Adds a mark to the cell before the cursor. In the first column it sits on a new space.
    fn put_mark(&mut self, mark: char) -> bool {
        let row = self.buffer.row(self.y);
        let has_base = self.x > 0 && !row.get(self.x).is_some_and(Cell::is_tail);
        let base = if has_base { row[self.column_before_cursor()] } else { Cell::default() };
        let Some(id) = self.intern_cluster(base, mark) else { return false };
        if self.x == 0 {
            self.put_character(' ', 1);
        }
        cell::split_at(
            self.buffer.row_start_mut(self.y, self.x + 1),
            self.x,
            Cell::blank(self.pen),
        );
        let x = self.column_before_cursor();
        self.buffer.row_start_mut(self.y, self.x)[x].set_cluster(id);
        true
    }

    /// Where the character before the cursor starts. The cursor is not in the first column.
    pub(super) fn column_before_cursor(&self) -> usize {
        self.x - 1 - usize::from(self.buffer.row(self.y)[self.x - 1].is_tail())
    }

    fn wrap(&mut self) {
        self.x = 0;
        let stuck = self.y + 1 == self.rows && self.y + 1 != self.buffer.region.end;
        if !stuck {
            self.step_down();
        }
        self.buffer.wrapped[self.y] = true;
    }

    /// REP: prints the last character again. Programs repeat within a row, so the count is cut to
    /// the widest row there can be.
    pub(super) fn repeat_last(&mut self, asked: usize, viewers: &mut Vec<u8>) -> Forward {
        if self.repeat == Repeat::Nothing || self.x == 0 {
            return Forward::Withhold;
        }
        let row = self.buffer.row(self.y);
        let last = match self.margins {
            Some(margins) if margins.is_wrap_pending => {
                row[self.x - usize::from(row[self.x].is_tail())]
            }
            _ => row[self.column_before_cursor()],
        };
        if last.is_blank() {
            return Forward::Withhold;
        }
        let mut bytes = Vec::new();
        last.write_text(&self.tables.clusters, &mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        // Copies that join each other could not be sent as one copy and a count.
        if text.chars().next().is_some_and(|first| emoji::joins(&text, first)) {
            return Forward::Withhold;
        }
        let count = asked.min(Size::MAX.cols.into());
        let as_asked = self.repeat == Repeat::Sent && count == asked;
        for _ in 0..count {
            text.chars().for_each(|character| _ = self.print_character(character));
        }
        if as_asked {
            return Forward::Pass;
        }
        viewers.extend(&bytes);
        if count > 1 {
            put!(viewers, "\x1b[{}b", count - 1);
        }
        Forward::Withhold
    }

    /// When more lines of plain text follow than the scroll region shows, takes the first ones off
    /// `input` without drawing them. Returns how much of the remaining input it has looked at.
    #[inline]
    pub(super) fn skip_plain_lines(&mut self, input: &mut &[u8], viewers: &mut Vec<u8>) -> usize {
        let region = self.buffer.region.clone();
        let is_plain = self.x == 0
            && self.y + 1 == region.end
            && self.margins.is_none()
            && self.pen == Style::default()
            && self.charsets.is_ascii()
            && self.modes.is_on(AUTOWRAP);
        if !is_plain {
            return 0;
        }
        // `ahead` runs a region's worth of lines in front of `input`.
        let mut ahead = *input;
        let mut has_line = || take_plain_line(&mut ahead).is_some();
        if region.clone().all(|_| has_line())
            && !self.buffer.wrapped[self.y]
            && self.buffer.row(self.y).iter().all(|cell| *cell == Cell::default())
        {
            let has_history = region.start == 0 && !self.is_alternate();
            for y in region.start..self.y {
                if has_history {
                    self.retire_row(y, Exit::Scrolled);
                }
                self.buffer.clear_row(y, Cell::default());
            }
            self.y = region.start;
            let start = *input;
            while let Some(line) = take_plain_line(input) {
                if has_history {
                    self.history.push_plain(line, self.cols);
                }
                if !has_line() {
                    break;
                }
            }
            viewers.extend_from_slice(&start[..start.len() - input.len()]);
        }
        input.len() - ahead.len()
    }
}

/// Takes printable ASCII and the CR LF after it off `input`.
#[inline]
fn take_plain_line<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (line, rest) = input.split_at(printable_prefix(input));
    *input = rest.strip_prefix(b"\r\n")?;
    Some(line)
}
