//! Reads a screen as a person would: is something being asked, and can text be typed?
//!
//! Menus and prompts are found in any program. The input box, the spinner and the errors of a
//! coding agent are found by the [`Rules`] of its profile. Nothing here does I/O.

mod menu;
mod page;
mod prompt;
mod rules;
#[cfg(test)]
mod tests;

use std::hash::{DefaultHasher, Hash, Hasher};

use berth_screen::Screen;

pub use self::page::Page;
pub use self::rules::Rules;

/// What one look at a screen has found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sight {
    pub dialog: Option<Dialog>,
    /// An agent's input box, if the cursor is in it.
    pub input: Option<InputBox>,
    /// An agent's spinner shows, on the screen or in the title.
    pub is_working: bool,
    /// The error that an agent's conversation ends with.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputBox {
    Empty,
    /// With a digest of what it holds.
    Draft(u64),
}

/// Something on the screen that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialog {
    pub text: String,
    /// Empty unless [`Dialog::control`] can pick one.
    pub choices: Vec<String>,
    pub control: Control,
}

/// How a dialog is answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Control {
    /// Arrow keys move the selection, and Enter takes it.
    Arrows {
        selected: usize,
        is_side_by_side: bool,
    },
    /// The answer is typed. These are the texts for its choices, if it has any.
    Typed(Vec<String>),
    /// A password is typed, and does not show.
    Secret,
    Unknown,
}

/// How the program reads its terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    Keys,
    /// It waits for a line, which the kernel echoes.
    Line,
    HiddenLine,
    /// The kernel gathers lines, and no process is seen to wait for one.
    Nothing,
}

impl Sight {
    /// Looks at `screen`. `rules` are those of the agent in the foreground, if there is one.
    pub fn of(screen: &Screen, reads: Reads, rules: Option<&Rules>) -> Self {
        let page = Page::of(screen);
        match rules {
            Some(rules) if reads == Reads::Keys => rules.read(&page, screen.title()),
            _ => {
                let menu = || menu::find(&page, None).filter(|_| reads == Reads::Keys);
                Self { dialog: prompt::find(&page, reads).or_else(menu), ..Self::default() }
            }
        }
    }
}

impl Dialog {
    /// Stays the same when the selection moves or the text is wrapped anew.
    pub fn digest(&self) -> u64 {
        let texts = self.choices.iter().chain([&self.text]).flat_map(|text| text.chars());
        digest(texts.filter(|c| !c.is_whitespace() && *c != menu::DASH).collect::<String>())
    }

    /// Whether it has choices, and `text` is none of them. A program that reads keys would take the
    /// first `y` or `n` in such a text for its answer.
    pub fn is_misread(&self, text: &[u8]) -> bool {
        let is_it = |answer: &String| answer.as_bytes().eq_ignore_ascii_case(text);
        matches!(&self.control, Control::Typed(answers) if !answers.is_empty() && !answers.iter().any(is_it))
    }

    /// Whether text would be lost in it, and Enter would pick a choice.
    pub fn ignores_text(&self) -> bool {
        matches!(self.control, Control::Arrows { .. } | Control::Unknown)
    }
}

/// A hash that is only compared within this process.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
