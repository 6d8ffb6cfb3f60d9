//! One line of text that is being edited.

use berth_shared::limits;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::{Paragraph, Widget};
use terminput::KeyCode;
use tui_input::{Input, InputRequest};

use crate::tui::input::Key;

/// A text and a cursor in it, with the keys of a shell's prompt.
#[derive(Default)]
pub struct TextField(Input);

impl TextField {
    /// Starts with the cursor behind `text`.
    pub fn new(text: &str) -> Self {
        Self(Input::new(text.to_owned()))
    }

    /// The text so far.
    pub fn value(&self) -> &str {
        self.0.value()
    }

    /// Applies an editing key, and ignores any other.
    pub fn handle_key(&mut self, key: Key) {
        self.0.handle(match key {
            Key::Char(character) => InputRequest::InsertChar(character),
            Key::Named(KeyCode::Backspace) => InputRequest::DeletePrevChar,
            Key::Named(KeyCode::Delete) | Key::Ctrl('d') => InputRequest::DeleteNextChar,
            Key::Named(KeyCode::Left) => InputRequest::GoToPrevChar,
            Key::Named(KeyCode::Right) => InputRequest::GoToNextChar,
            Key::Named(KeyCode::Home) | Key::Ctrl('a') => InputRequest::GoToStart,
            Key::Named(KeyCode::End) | Key::Ctrl('e') => InputRequest::GoToEnd,
            Key::Ctrl('w') => InputRequest::DeletePrevWord,
            Key::Ctrl('u') => InputRequest::DeleteFromStart,
            Key::Ctrl('k') => InputRequest::DeleteTillEnd,
            _ => return,
        });
    }

    /// Inserts text at the cursor. Once the field holds more than a request may, which the server
    /// will refuse, it takes no more.
    pub fn paste(&mut self, text: &str) {
        if self.value().len() > limits::MESSAGE_BYTES {
            return;
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut value = self.value().to_owned();
        let at = value.char_indices().nth(self.0.cursor()).map_or(value.len(), |(at, _)| at);
        value.insert_str(at, &text);
        self.0 = Input::new(value).with_cursor(self.0.cursor() + text.chars().count());
    }

    /// Draws the part around the cursor, and returns where the cursor is.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Position {
        let shown = self.value().chars().map(|character| match character {
            '\n' => '↵',
            _ if character.is_control() => ' ',
            _ => character,
        });
        let shown: Vec<char> = shown.collect();
        let mut before = 0;
        let fitting = shown[..self.0.cursor()].iter().rev().take_while(|character| {
            let with = before + berth_screen::width(**character) as u16;
            before = if with < area.width { with } else { before };
            with < area.width
        });
        let first = self.0.cursor() - fitting.count();
        let text: String = shown[first..].iter().take(2 * usize::from(area.width)).collect();
        Paragraph::new(text).render(area, buffer);
        Position::new(area.x + before, area.y)
    }
}
