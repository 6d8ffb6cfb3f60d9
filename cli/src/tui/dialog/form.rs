//! A few fields that make one request. It stays open until that succeeds, so a failure loses nothing.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use terminput::KeyCode;

use super::TextField;
use crate::tui::draw::theme::{self, ACCENT, BAD, FAINT, PLAIN, SELECTED};
use crate::tui::draw::wrap;
use crate::tui::input::Key;
use crate::tui::layout::{cut_columns, cut_rows};
use crate::tui::request::Request;

const LABEL_COLS: u16 = 12;

/// What a field holds.
pub enum Field {
    Text(TextField),
    /// One of several, each a label and a value, with the index of the chosen one.
    Choice(Vec<(String, String)>, usize),
}

/// Makes the request from the fields' values, in their order.
type Submit = Box<dyn Fn(&[&str]) -> Request>;

/// Labelled fields, and how their request stands.
pub struct Form {
    pub title: String,
    fields: Vec<(&'static str, Field)>,
    current: usize,
    /// Shown below the fields while there is no failure to show.
    note: &'static str,
    submit: Submit,
    is_sent: bool,
    failure: Option<String>,
}

impl Form {
    /// Starts in the first text field.
    pub fn new(
        title: &str,
        fields: Vec<(&'static str, Field)>,
        note: &'static str,
        submit: impl Fn(&[&str]) -> Request + 'static,
    ) -> Self {
        let current = fields.iter().position(|(_, it)| matches!(it, Field::Text(_))).unwrap_or(0);
        let submit = Box::new(submit);
        Self {
            title: title.to_owned(),
            fields,
            current,
            note,
            submit,
            is_sent: false,
            failure: None,
        }
    }

    /// Edits, or moves between the fields. Enter returns the request, and locks the form.
    pub fn handle_key(&mut self, key: Key) -> Option<Request> {
        let count = self.fields.len();
        match (key, &mut self.fields[self.current].1) {
            _ if self.is_sent => {}
            (Key::Named(KeyCode::Enter), _) => {
                self.is_sent = true;
                self.failure = None;
                let values: Vec<_> = self.fields.iter().map(|(_, field)| field.value()).collect();
                return Some((self.submit)(&values));
            }
            (Key::Named(KeyCode::Tab | KeyCode::Down), _) => {
                self.current = (self.current + 1) % count
            }
            (Key::BackTab | Key::Named(KeyCode::Up), _) => {
                self.current = (self.current + count - 1) % count;
            }
            (_, Field::Text(text)) => text.handle_key(key),
            (Key::Named(KeyCode::Right) | Key::Char(' '), Field::Choice(options, chosen)) => {
                *chosen = (*chosen + 1) % options.len();
            }
            (Key::Named(KeyCode::Left), Field::Choice(options, chosen)) => {
                *chosen = (*chosen + options.len() - 1) % options.len();
            }
            _ => {}
        }
        None
    }

    /// Adds to the current field, if it takes text.
    pub fn paste(&mut self, pasted: &str) {
        if let (Field::Text(text), false) = (&mut self.fields[self.current].1, self.is_sent) {
            text.paste(pasted);
        }
    }

    /// Unlocks the form, and shows why its request has failed.
    pub fn fail(&mut self, why: String) {
        self.is_sent = false;
        self.failure = Some(why);
    }

    /// The rows that it would like, at this width.
    pub fn rows(&self, cols: u16) -> usize {
        self.fields.len() + self.footer(cols).len()
    }

    /// The keys that work, for the frame.
    pub fn keys(&self) -> String {
        match self.fields.len() {
            _ if self.is_sent => "Esc hides this, and the work goes on",
            1 => "Enter confirms · Esc leaves",
            _ => "Tab moves · ←→ change a choice · Enter confirms · Esc leaves",
        }
        .to_owned()
    }

    /// Draws the fields, and returns where the cursor is if a text is being edited.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (fields, footer) = cut_rows(area, self.fields.len() as u16);
        let mut cursor = None;
        for ((index, (label, field)), row) in self.fields.iter().enumerate().zip(fields.rows()) {
            let is_current = index == self.current && !self.is_sent;
            let (left, right) = cut_columns(row, LABEL_COLS);
            theme::text(label, if is_current { ACCENT } else { FAINT }).render(left, buffer);
            match field {
                Field::Text(text) => {
                    cursor = cursor.or(Some(text.draw(right, buffer)).filter(|_| is_current))
                }
                Field::Choice(options, chosen) => {
                    let label = &options[*chosen].0;
                    let label = if options.len() > 1 { &format!("‹ {label} ›") } else { label };
                    theme::text(label, if is_current { SELECTED } else { PLAIN })
                        .render(right, buffer);
                }
            }
        }
        for (line, row) in self.footer(area.width).into_iter().zip(footer.rows()) {
            line.render(row, buffer);
        }
        cursor
    }

    fn footer(&self, cols: u16) -> Vec<Line<'static>> {
        let (text, style) = match &self.failure {
            _ if self.is_sent => ("Working…", PLAIN),
            Some(why) => (why.as_str(), BAD),
            None => (self.note, FAINT),
        };
        let lines = wrap(text, cols).into_iter().map(|line| Line::styled(line, style));
        std::iter::once(Line::default()).chain(lines).collect()
    }
}

impl Field {
    fn value(&self) -> &str {
        match self {
            Self::Text(text) => text.value(),
            Self::Choice(options, chosen) => &options[*chosen].1,
        }
    }
}
