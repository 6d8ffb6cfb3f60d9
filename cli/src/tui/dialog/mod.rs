//! The boxes that open over the panes: a list to pick from, a menu, and a form.

pub mod contents;
mod field;
mod form;
mod fuzzy;
mod menu;
mod picker;
pub mod places;

use ratatui::layout::{Position, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};

pub use self::field::TextField;
pub use self::form::Form;
pub use self::menu::Menu;
pub use self::picker::Picker;
use super::action::Action;
use super::draw::display::Chrome;
use super::draw::theme::{self, FAINT, STRONG};
use super::input::{Input, Key};
use super::mouse::MouseAction;
use super::request::Request;

const MOST_COLS: u16 = 76;
/// The borders and the padding.
const FRAME_COLS: u16 = 4;

/// An open dialog. It gets all input.
pub enum Dialog {
    Picker(Picker),
    Menu(Menu),
    Form(Form),
}

/// What the user has decided in a dialog.
pub enum Choice {
    Cancel,
    Do(Action),
    Send(Box<Request>),
}

impl Dialog {
    /// Takes a key, a paste or the mouse. `None` means that the dialog stays open.
    pub fn handle(&mut self, input: &Input, window: Rect) -> Option<Choice> {
        match (input, self) {
            (Input::Key(bytes), dialog) => match (Key::of(bytes)?, dialog) {
                (key, _) if key.cancels() => Some(Choice::Cancel),
                (key, Self::Picker(picker)) => picker.handle_key(key).map(Choice::Do),
                (key, Self::Menu(menu)) => menu.handle_key(key),
                (key, Self::Form(form)) => form.handle_key(key).map(|it| Choice::Send(it.into())),
            },
            (Input::PasteText(text), Self::Picker(picker)) => {
                picker.paste(&String::from_utf8_lossy(text));
                None
            }
            (Input::PasteText(text), Self::Form(form)) => {
                form.paste(&String::from_utf8_lossy(text));
                None
            }
            (Input::Mouse(mouse), dialog) => {
                let inner = inner_area(dialog.area(window));
                let row = inner.contains(mouse.at).then(|| mouse.at.y - inner.y);
                match (mouse.action(), dialog) {
                    (MouseAction::Wheel(step), Self::Picker(picker)) => {
                        picker.step(step);
                        None
                    }
                    (MouseAction::LeftPress, Self::Picker(picker)) => match row {
                        Some(row) => picker.action_at(row, inner.height).map(Choice::Do),
                        None => Some(Choice::Cancel),
                    },
                    (MouseAction::LeftPress, Self::Menu(menu)) => menu.choice_at(row?, inner),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Draws it over what the chrome has.
    pub fn draw(&self, chrome: &mut Chrome) {
        let area = self.area(chrome.buffer.area);
        let (title, keys) = match self {
            Self::Picker(picker) => (&picker.title, picker.keys()),
            Self::Menu(menu) => (&menu.title, menu.keys()),
            Self::Form(form) => (&form.title, form.keys()),
        };
        Clear.render(area, &mut chrome.buffer);
        frame()
            .title(theme::text(&format!(" {title} "), STRONG))
            .title_bottom(theme::text(&format!(" {keys} "), FAINT))
            .render(area, &mut chrome.buffer);
        let inner = inner_area(area);
        let cursor: Option<Position> = match self {
            Self::Picker(picker) => Some(picker.draw(inner, &mut chrome.buffer)),
            Self::Menu(menu) => {
                menu.draw(inner, &mut chrome.buffer);
                None
            }
            Self::Form(form) => form.draw(inner, &mut chrome.buffer),
        };
        chrome.cursor = cursor.filter(|at| inner.contains(*at));
    }

    fn area(&self, window: Rect) -> Rect {
        let width = window.width.min(MOST_COLS);
        let inner_cols = width.saturating_sub(FRAME_COLS);
        let rows = match self {
            Self::Picker(picker) => picker.rows(),
            Self::Menu(menu) => menu.rows(inner_cols),
            Self::Form(form) => form.rows(inner_cols),
        };
        let height = (rows + 2).min(usize::from(window.height.saturating_sub(1))) as u16;
        Rect::new((window.width - width) / 2, (window.height - height) / 3, width, height)
    }
}

fn frame() -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1))
}

fn inner_area(area: Rect) -> Rect {
    frame().inner(area)
}
