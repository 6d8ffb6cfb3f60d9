//! What a key is expected to do to the line that is being typed.

use terminput::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

/// A key, as far as its echo can be predicted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// A character that takes one cell or two.
    Insert(char),
    Backspace,
    Left,
    Right,
    /// Any other input, after which the program may show anything.
    Unknown,
}

impl Edit {
    /// Reads one key. `None` for a release, and for a modifier on its own.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let mut characters = str::from_utf8(bytes).unwrap_or_default().chars();
        match (characters.next(), characters.next()) {
            (Some('\x7f' | '\x08'), None) => return Some(Self::Backspace),
            (Some(only), None) if berth_screen::width(only) > 0 && !only.is_control() => {
                return Some(Self::Insert(only));
            }
            (Some('\x1b'), Some(_)) => {}
            _ => return Some(Self::Unknown),
        }
        let Ok(Some(Event::Key(KeyEvent { code, modifiers, kind, .. }))) = Event::parse_from(bytes)
        else {
            return Some(Self::Unknown);
        };
        Some(match code {
            _ if kind == KeyEventKind::Release => return None,
            KeyCode::Modifier(..) => return None,
            _ if modifiers != KeyModifiers::NONE => Self::Unknown,
            KeyCode::Backspace => Self::Backspace,
            KeyCode::Left => Self::Left,
            KeyCode::Right => Self::Right,
            _ => Self::Unknown,
        })
    }

    /// Whether its echo proves that the program shows what is typed. That of a sign or an x does
    /// not, since a password prompt may answer every key with one.
    pub fn proves_echo(self) -> bool {
        matches!(self, Self::Insert(character) if character.is_alphanumeric() && !matches!(character, 'x' | 'X'))
    }
}
