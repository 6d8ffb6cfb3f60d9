//! A frozen copy of a terminal's history and screen, to scroll through, search and copy from.

use std::ops::Range;
use std::sync::LazyLock;

use berth_screen::{Screen, Size, StoredRow};
use ratatui::layout::Position;
use regex::{Regex, RegexBuilder};
use terminput::KeyCode;

use super::dialog::TextField;
use super::input::Key;
use crate::viewer::NO_HISTORY;

/// A cell of the copy. Points are ordered as one reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    row: usize,
    column: usize,
}

/// What a key has led to.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Stay,
    Leave,
    /// Copy this text, and leave.
    Copy(String),
    NotFound(String),
}

/// The copy, the part of it that is in view, and a cursor that is always in that part.
pub struct Scrollback {
    rows: Vec<StoredRow>,
    cols: u16,
    height: usize,
    /// The first row in view.
    top: usize,
    /// The `top` at which the view shows what the live screen showed.
    last_top: usize,
    cursor: Point,
    /// The other end of the selection, and whether it takes whole lines.
    anchor: Option<(Point, bool)>,
    /// The first and last cell of the match that the cursor was moved to.
    found: Option<(Point, Point)>,
    /// The search text while it is being typed.
    pub typing: Option<TextField>,
    query: String,
}

impl Scrollback {
    /// Freezes `screen`, of which `height` rows from row `first_shown` are in view.
    pub fn new(screen: &Screen, first_shown: u16, height: u16) -> Self {
        let rows = screen.stored_rows();
        let screen_top = rows.len() - usize::from(screen.size().rows);
        let top = screen_top + usize::from(first_shown);
        let cursor = screen.cursor();
        Self {
            cols: screen.size().cols,
            height: height.max(1).into(),
            top,
            last_top: top,
            cursor: Point { row: screen_top + usize::from(cursor.y), column: cursor.x.into() },
            rows,
            anchor: None,
            found: None,
            typing: None,
            query: String::new(),
        }
    }

    /// Takes a longer history in place of the one that it has, at the same distance from the end.
    pub fn refill(&mut self, mut whole: Self) {
        whole.scroll(-(self.distance().0 as isize));
        *self = Self { typing: self.typing.take(), query: self.query.clone(), ..whole };
    }

    /// How many rows the view is above the live screen, and how many it can be.
    pub fn distance(&self) -> (usize, usize) {
        (self.last_top - self.top, self.last_top)
    }

    /// Where the cursor is in the view.
    pub fn cursor(&self) -> Position {
        Position::new(self.cursor.column as u16, (self.cursor.row - self.top) as u16)
    }

    /// Gives the view another height.
    pub fn set_height(&mut self, height: u16) {
        self.height = height.max(1).into();
        self.last_top = self.last_top.max(self.last_row().saturating_sub(self.height - 1));
        self.move_to(self.cursor);
    }

    /// The rows in view, as a screen.
    pub fn page(&self) -> Screen {
        let mut page = Screen::new(Size { cols: self.cols, rows: self.height as u16 }, NO_HISTORY);
        let mut drawing = b"\x1b[?7l".to_vec();
        for (row, number) in self.rows[self.top..].iter().zip(1..=self.height) {
            drawing.extend(format!("\x1b[{number}H").bytes().chain(row.drawing.iter().copied()));
        }
        page.feed(&drawing, &mut Vec::new(), &mut Vec::new());
        page
    }

    /// The columns of row `y` of the view that are selected, or that hold the match.
    pub fn highlight(&self, y: usize) -> Range<usize> {
        let row = self.top + y;
        match self.selection().or(self.found) {
            Some((first, last)) if (first.row..=last.row).contains(&row) => {
                let end = if row == last.row { last.column + 1 } else { self.cols.into() };
                (if row == first.row { first.column } else { 0 })..end
            }
            _ => 0..0,
        }
    }

    /// Moves the view down by so many rows, or up. The cursor stays in it.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows).min(self.last_top);
        let last = (self.top + self.height - 1).min(self.rows.len() - 1);
        self.cursor.row = self.cursor.row.clamp(self.top, last);
    }

    /// Moves the view up by its height.
    pub fn page_up(&mut self) {
        self.scroll(-(self.height as isize));
    }

    /// Puts the cursor on a cell of the view.
    pub fn point_at(&mut self, at: Position) {
        self.move_to(Point { row: self.top + usize::from(at.y), column: at.x.into() });
    }

    /// Begins a selection at the cursor.
    pub fn begin_selection(&mut self) {
        self.anchor = Some((self.cursor, false));
    }

    /// Selects the word at the cursor, if there is one.
    pub fn select_word(&mut self) {
        let mut words = self.words(self.cursor.row).into_iter();
        if let Some((first, last)) =
            words.find(|(first, last)| (first..=last).contains(&&self.cursor))
        {
            self.anchor = Some((first, false));
            self.move_to(last);
        }
    }

    /// Ends the selection, and returns its text.
    pub fn take_selection(&mut self) -> Option<String> {
        let text = self.selection().map(|(first, last)| self.text(first, last));
        self.anchor = None;
        text
    }

    /// Asks for a text to search for.
    pub fn begin_search(&mut self) {
        self.typing = Some(TextField::default());
    }

    /// Moves, selects, searches or copies, with the keys of vi and less.
    pub fn handle_key(&mut self, key: Key) -> Outcome {
        if let Some(field) = &mut self.typing {
            if key == Key::Named(KeyCode::Enter) {
                if !field.value().is_empty() {
                    self.query = field.value().to_owned();
                }
                self.typing = None;
                return self.search(true);
            }
            field.handle_key(key);
            self.typing.take_if(|_| key.cancels());
            return Outcome::Stay;
        }
        let Point { row, column } = self.cursor;
        let page = self.height as isize;
        match key {
            Key::Char('q') => return Outcome::Leave,
            _ if key.cancels() && self.anchor.take().is_none() => return Outcome::Leave,
            Key::Char('y') | Key::Named(KeyCode::Enter) => {
                self.anchor.get_or_insert((self.cursor, true));
                return self.take_selection().map_or(Outcome::Leave, Outcome::Copy);
            }
            Key::Char('n') => return self.search(true),
            Key::Char('N') => return self.search(false),
            Key::Char('/' | '?') => self.begin_search(),
            Key::Char(letter @ ('v' | 'V' | ' ')) => {
                self.anchor = self.anchor.is_none().then_some((self.cursor, letter == 'V'));
            }
            Key::Char('k') | Key::Named(KeyCode::Up) => self.move_to_row(row.saturating_sub(1)),
            Key::Char('j') | Key::Named(KeyCode::Down) => self.move_to_row(row + 1),
            Key::Char('h') | Key::Named(KeyCode::Left) => self.move_to_column(column.max(1) - 1),
            Key::Char('l') | Key::Named(KeyCode::Right) => self.move_to_column(column + 1),
            Key::Char('0') | Key::Named(KeyCode::Home) => self.move_to_column(0),
            Key::Char('$') | Key::Named(KeyCode::End) => {
                self.move_to_column(width(&self.rows[row].text).saturating_sub(1));
            }
            Key::Char(letter @ ('w' | 'e' | 'b' | '^')) => self.move_by_word(letter),
            Key::Char('g') => self.move_to(Point { row: 0, column: 0 }),
            Key::Char('G') => self.move_to(Point { row: self.last_row(), column: 0 }),
            Key::Ctrl('u') => self.scroll(-(page + 1) / 2),
            Key::Ctrl('d') => self.scroll((page + 1) / 2),
            Key::Ctrl('b') | Key::Named(KeyCode::PageUp) => self.page_up(),
            Key::Ctrl('f') | Key::Named(KeyCode::PageDown) => self.scroll(page),
            _ => {}
        }
        Outcome::Stay
    }

    fn last_row(&self) -> usize {
        self.rows.iter().rposition(|row| !row.text.is_empty()).unwrap_or(0).max(self.cursor.row)
    }

    fn move_to_row(&mut self, row: usize) {
        self.move_to(Point { row, ..self.cursor });
    }

    fn move_to_column(&mut self, column: usize) {
        self.move_to(Point { column, ..self.cursor });
    }

    fn move_to(&mut self, Point { row, column }: Point) {
        let row = row.min(self.rows.len() - 1);
        self.cursor = Point { row, column: column.min(usize::from(self.cols) - 1) };
        self.top = self.top.clamp(row.saturating_sub(self.height - 1), row);
        self.last_top = self.last_top.max(self.top);
    }

    /// As vi's keys do, with a word being all that lies between blanks.
    fn move_by_word(&mut self, key: char) {
        let here = self.cursor;
        let later = || (here.row..self.rows.len()).flat_map(|row| self.words(row));
        let mut earlier = (0..=here.row).flat_map(|row| self.words(row));
        let to = match key {
            'w' => later().map(|(first, _)| first).find(|first| *first > here),
            'e' => later().map(|(_, last)| last).find(|last| *last > here),
            'b' => earlier.rfind(|(first, _)| *first < here).map(|(first, _)| first),
            _ => self.words(here.row).first().map(|(first, _)| *first),
        };
        self.move_to(to.unwrap_or(here));
    }

    /// The first and last cell of each word in the line that holds `row`.
    fn words(&self, row: usize) -> Vec<(Point, Point)> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\S+").expect("it is valid"));
        self.matches(&WORD, self.line_of(row))
    }

    /// The rows of the line that holds `row`, which soft wraps have cut.
    fn line_of(&self, row: usize) -> Range<usize> {
        let start = self.rows[..row].iter().rposition(|it| !it.continues).map_or(0, |at| at + 1);
        let length = self.rows[row..].iter().take_while(|it| it.continues).count();
        start..row + length + 1
    }

    fn selection(&self) -> Option<(Point, Point)> {
        let (anchor, whole_lines) = self.anchor?;
        let mut first = anchor.min(self.cursor);
        let mut last = anchor.max(self.cursor);
        if whole_lines {
            first = Point { row: self.line_of(first.row).start, column: 0 };
            last = Point { row: self.line_of(last.row).end - 1, column: self.cols.into() };
        }
        Some((first, last))
    }

    /// Every character that has a cell from `first` to `last`, with soft wraps joined.
    fn text(&self, first: Point, last: Point) -> String {
        let mut text = String::new();
        for row in first.row..=last.row {
            let inside = self.characters(row).filter(|it| it.last >= first && it.first <= last);
            text.extend(inside.map(|it| it.character));
            if row < last.row && !self.rows[row].continues {
                text.push('\n');
            }
        }
        text
    }

    fn characters(&self, row: usize) -> impl Iterator<Item = Placed> {
        let mut cells = 0..0;
        berth_screen::glyphs(&self.rows[row].text).flat_map(move |(text, width)| {
            cells = cells.end..cells.end + width;
            let first = Point { row, column: cells.start };
            let last = Point { row, column: cells.end.saturating_sub(1) };
            // Combining marks and the parts of an emoji share their cells.
            text.chars().map(move |character| Placed { character, first, last })
        })
    }

    /// Moves to the nearest match above the cursor or below it, and around at the end. Case counts
    /// only if the text has a capital.
    fn search(&mut self, upwards: bool) -> Outcome {
        let mut pattern = RegexBuilder::new(&regex::escape(&self.query));
        let pattern = pattern.case_insensitive(!self.query.contains(char::is_uppercase)).build();
        let Some(pattern) = pattern.ok().filter(|_| !self.query.is_empty()) else {
            return Outcome::Stay;
        };
        let mut lines = Vec::new();
        while let Some(row) = Some(lines.last().map_or(0, |line: &Range<usize>| line.end))
            && row < self.rows.len()
        {
            lines.push(self.line_of(row));
        }
        let here = lines.partition_point(|line| line.end <= self.cursor.row);
        let matches = |lines: &[Range<usize>], wanted: &dyn Fn(Point) -> bool| {
            let in_line = |line: &Range<usize>| self.matches(&pattern, line.clone());
            let mut all = lines.iter().flat_map(in_line).filter(|(first, _)| wanted(*first));
            if upwards { all.next_back() } else { all.next() }
        };
        let ahead = match upwards {
            true => matches(&lines[..=here], &|first| first < self.cursor),
            false => matches(&lines[here..], &|first| first > self.cursor),
        };
        self.found = ahead.or_else(|| matches(&lines, &|_| true));
        let Some((first, _)) = self.found else { return Outcome::NotFound(self.query.clone()) };
        if !(self.top..self.top + self.height).contains(&first.row) {
            self.top = first.row.saturating_sub(self.height / 2).min(self.last_top);
        }
        self.move_to(first);
        Outcome::Stay
    }

    /// The first and last cell of each match in one line.
    fn matches(&self, pattern: &Regex, line: Range<usize>) -> Vec<(Point, Point)> {
        let text: String = self.rows[line.clone()].iter().map(|row| row.text.as_str()).collect();
        let offsets = text.char_indices().map(|(offset, _)| offset);
        let mut characters = offsets.zip(line.flat_map(|row| self.characters(row))).peekable();
        let cells = |found: regex::Match| {
            let (_, start) = characters.find(|(offset, _)| *offset == found.start())?;
            let rest = std::iter::from_fn(|| characters.next_if(|(at, _)| *at < found.end()));
            Some((start.first, rest.last().map_or(start.last, |(_, end)| end.last)))
        };
        pattern.find_iter(&text).filter_map(cells).collect()
    }
}

/// A character, with its first and last cell.
struct Placed {
    character: char,
    first: Point,
    last: Point,
}

fn width(text: &str) -> usize {
    berth_screen::glyphs(text).map(|(_, cells)| cells).sum()
}

#[cfg(test)]
mod tests;
