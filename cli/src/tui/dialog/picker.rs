//! A list that is narrowed by typing.

use std::cmp::Reverse;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use terminput::KeyCode;

use super::{TextField, fuzzy};
use crate::tui::action::Action;
use crate::tui::draw::theme::{ACCENT, FAINT, SELECTED};
use crate::tui::input::Key;
use crate::tui::layout::{cut_columns, cut_rows};

/// Room for every line of the help.
const MOST_ROWS: usize = 29;

/// One line of a picker.
pub struct Entry {
    pub line: Line<'static>,
    /// What the query is looked for in.
    pub text: String,
    pub action: Action,
}

/// The entries, and those of them that fit the query.
pub struct Picker {
    pub title: String,
    entries: Vec<Entry>,
    query: TextField,
    /// Indexes into `entries`, the best first.
    fitting: Vec<usize>,
    /// An index into `fitting`.
    selected: usize,
}

impl Picker {
    /// With no query, the entries keep their order.
    pub fn new(title: String, entries: Vec<Entry>) -> Self {
        let fitting = (0..entries.len()).collect();
        Self { title, entries, query: TextField::default(), fitting, selected: 0 }
    }

    /// Edits the query or moves the selection. Enter returns the selected entry's action.
    pub fn handle_key(&mut self, key: Key) -> Option<Action> {
        match key {
            Key::Named(KeyCode::Enter) => return self.action(self.selected),
            Key::Named(KeyCode::Up) | Key::Ctrl('p') | Key::BackTab => self.step(-1),
            Key::Named(KeyCode::Down | KeyCode::Tab) | Key::Ctrl('n') => self.step(1),
            Key::Named(KeyCode::PageUp) => self.step(-10),
            Key::Named(KeyCode::PageDown) => self.step(10),
            _ => {
                self.query.handle_key(key);
                self.filter();
            }
        }
        None
    }

    /// Adds to the query.
    pub fn paste(&mut self, text: &str) {
        self.query.paste(text);
        self.filter();
    }

    /// Moves the selection down by so many entries, or up.
    pub fn step(&mut self, by: isize) {
        let last = self.fitting.len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(by).min(last);
    }

    /// The action of the entry in `row`, when the picker has `height` rows.
    pub fn action_at(&self, row: u16, height: u16) -> Option<Action> {
        self.action(self.first_shown(height - 1) + usize::from(row.checked_sub(1)?))
    }

    /// The rows that it would like. They do not change as the query does.
    pub fn rows(&self) -> usize {
        1 + self.entries.len().clamp(1, MOST_ROWS)
    }

    /// The keys that work, for the frame.
    pub fn keys(&self) -> String {
        let number = (self.selected + 1).min(self.fitting.len());
        format!("{number} of {} · ↑↓ · Enter chooses · Esc leaves", self.fitting.len())
    }

    /// Draws the query and the entries, and returns where the cursor is.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Position {
        let (top, list) = cut_rows(area, 1);
        if self.fitting.is_empty() {
            Span::styled("Nothing fits.", FAINT).render(cut_rows(list, 1).0, buffer);
        }
        let shown = self.fitting.iter().enumerate().skip(self.first_shown(list.height));
        for ((number, &index), row) in shown.zip(list.rows()) {
            let line = &self.entries[index].line;
            if number == self.selected {
                Line::styled(line.to_string(), SELECTED).render(row, buffer);
            } else {
                line.render(row, buffer);
            }
        }
        let (prompt, field) = cut_columns(top, 2);
        Span::styled("> ", ACCENT).render(prompt, buffer);
        self.query.draw(field, buffer)
    }

    fn first_shown(&self, rows: u16) -> usize {
        (self.selected + 1).saturating_sub(rows.into())
    }

    fn action(&self, number: usize) -> Option<Action> {
        self.fitting.get(number).map(|&index| self.entries[index].action.clone())
    }

    fn filter(&mut self) {
        let scores = self.entries.iter().map(|entry| fuzzy::score(self.query.value(), &entry.text));
        let mut scored: Vec<_> =
            scores.zip(0..).filter_map(|(score, index)| Some((Reverse(score?), index))).collect();
        scored.sort_unstable();
        self.fitting = scored.into_iter().map(|(_, index)| index).collect();
        self.selected = 0;
    }
}
