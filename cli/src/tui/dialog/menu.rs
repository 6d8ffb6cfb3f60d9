//! A text, and a few choices that each have a key.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use terminput::KeyCode;

use super::Choice;
use crate::tui::draw::theme::{FAINT, PLAIN, SELECTED};
use crate::tui::draw::wrap;
use crate::tui::input::Key;
use crate::tui::request::Request;

/// One choice of a menu.
pub struct Item {
    pub key: Option<char>,
    pub label: String,
    /// `None` only closes the menu.
    pub request: Option<Request>,
}

/// Nothing is selected at first, so an Enter that was meant for something else chooses nothing.
pub struct Menu {
    pub title: String,
    text: String,
    items: Vec<Item>,
    selected: Option<usize>,
}

impl Menu {
    /// `items` must not be empty.
    pub fn new(title: String, text: String, items: Vec<Item>) -> Self {
        Self { title, text, items, selected: None }
    }

    /// Chooses by an item's key, or by the arrows and Enter.
    pub fn handle_key(&mut self, key: Key) -> Option<Choice> {
        let count = self.items.len();
        match key {
            Key::Char(key) => {
                return self.choose(self.items.iter().position(|it| it.key == Some(key))?);
            }
            Key::Named(KeyCode::Enter) => return self.choose(self.selected?),
            Key::Named(KeyCode::Up) | Key::BackTab => {
                self.selected = Some((self.selected.unwrap_or(0) + count - 1) % count);
            }
            Key::Named(KeyCode::Down | KeyCode::Tab) => {
                self.selected = Some(self.selected.map_or(0, |index| (index + 1) % count));
            }
            _ => {}
        }
        None
    }

    /// The choice that is drawn in `row` of `area`.
    pub fn choice_at(&self, row: u16, area: Rect) -> Option<Choice> {
        self.choose(self.fitted_lines(area).get(usize::from(row))?.1?)
    }

    /// The rows that it would like, at this width.
    pub fn rows(&self, cols: u16) -> usize {
        wrap(&self.text, cols).len() + 1 + self.item_lines(cols).len()
    }

    /// The keys that work, for the frame.
    pub fn keys(&self) -> String {
        "Press a choice's key, or ↑↓ and Enter · Esc leaves".to_owned()
    }

    /// Draws the text above the choices.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) {
        for ((line, _), row) in self.fitted_lines(area).into_iter().zip(area.rows()) {
            line.render(row, buffer);
        }
    }

    /// The lines that `area` has room for, each with its item. The choices come before the text.
    fn fitted_lines(&self, area: Rect) -> Vec<(Line<'static>, Option<usize>)> {
        let height = usize::from(area.height);
        let mut items = self.item_lines(area.width);
        let selected_end = items.iter().rposition(|(_, item)| *item == self.selected);
        items.drain(..selected_end.map_or(0, |last| (last + 1).saturating_sub(height)));
        let mut text: Vec<_> = wrap(&self.text, area.width).into_iter().map(Line::from).collect();
        text.push(Line::default());
        let room = height.saturating_sub(items.len());
        if text.len() > room {
            text.truncate(room.saturating_sub(1));
            text.extend((room > 0).then(|| Line::styled("… the rest is on its screen", FAINT)));
        }
        text.into_iter().map(|line| (line, None)).chain(items).collect()
    }

    fn item_lines(&self, cols: u16) -> Vec<(Line<'static>, Option<usize>)> {
        let mut lines = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            let style = if self.selected == Some(index) { SELECTED } else { PLAIN };
            let mut key = item.key;
            for text in wrap(&item.label, cols.saturating_sub(3)) {
                let line = format!("{}  {text}", key.take().unwrap_or(' '));
                lines.push((Line::styled(line, style), Some(index)));
            }
        }
        lines
    }

    fn choose(&self, index: usize) -> Option<Choice> {
        let request = self.items.get(index)?.request.clone();
        Some(request.map_or(Choice::Cancel, |request| Choice::Send(request.into())))
    }
}
