//! The modes of the user's terminal. They follow those of the focused program, so that its keys
//! are already spelt as it has asked, and can be passed on as they come.

use std::io::Write;

use berth_screen::{InputModes, Screen};

use crate::tui::mouse::ALL_MOTION;

const APPLICATION_KEYPAD: u32 = 66;
/// The alternate screen with no wrapping, and reports of clicks, drags, focus and pastes.
pub const ENTER: &str =
    "\x1b[?1049h\x1b[?7l\x1b[?1000h\x1b[?1002h\x1b[?1006h\x1b[?1004h\x1b[?2004h";
/// Undoes [`ENTER`], and whatever a frame has left of its cursor, style and link.
pub const LEAVE: &str = "\x1b[?2026l\x1b]8;;\x1b\\\x1b[m\x1b[?25h\
    \x1b[?2004l\x1b[?1004l\x1b[?1006l\x1b[?1002l\x1b[?1000l\x1b[?7h\x1b[?1049l";

/// The modes that differ between programs. The default is what a terminal starts with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    keys: InputModes,
    application_keypad: bool,
    all_motion: bool,
    cursor_shape: u32,
}

impl Modes {
    /// Those that the program on `screen` has set.
    pub fn of(screen: &Screen) -> Self {
        Self {
            keys: screen.input_modes(),
            application_keypad: screen.has_mode(APPLICATION_KEYPAD),
            all_motion: screen.has_mode(ALL_MOTION),
            cursor_shape: screen.cursor().shape,
        }
    }

    /// Appends what turns the modes `from` into these.
    pub fn write_change(self, from: Self, out: &mut Vec<u8>) {
        if self.keys.application_cursor != from.keys.application_cursor {
            out.extend(if self.keys.application_cursor { b"\x1b[?1h" } else { b"\x1b[?1l" });
        }
        if self.application_keypad != from.application_keypad {
            out.extend(if self.application_keypad { b"\x1b=" } else { b"\x1b>" });
        }
        if self.all_motion != from.all_motion {
            // Turning any kind of mouse report off turns them all off.
            let drags = "\x1b[?1003l\x1b[?1000h\x1b[?1002h";
            out.extend(if self.all_motion { "\x1b[?1003h" } else { drags }.bytes());
        }
        if self.keys.kitty_flags != from.keys.kitty_flags {
            let _ = write!(out, "\x1b[={};1u", self.keys.kitty_flags);
        }
        match self.keys.modify_other_keys {
            level if level == from.keys.modify_other_keys => {}
            0 => out.extend(b"\x1b[>4m"),
            level => _ = write!(out, "\x1b[>4;{level}m"),
        }
        if self.cursor_shape != from.cursor_shape {
            let _ = write!(out, "\x1b[{} q", self.cursor_shape);
        }
    }
}
