//! Named keys and pastes, as the bytes that a terminal in the program's modes would send.

use berth_screen::InputModes;
use berth_shared::error::quote;
use berth_shared::{Error, Result};

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;

enum Key {
    Char(char),
    /// `CSI 1 ; modifiers letter`, or `SS3 letter` where `ss3` and there are no modifiers.
    Letter {
        letter: char,
        ss3: bool,
    },
    /// `CSI number ; modifiers ~`
    Tilde(u8),
}

/// `text` as a paste. In bracketed paste mode it is bracketed, and any end marker in it is removed.
pub fn paste(text: &[u8], modes: InputModes) -> Vec<u8> {
    const END: &[u8] = b"\x1b[201~";
    if !modes.bracketed_paste {
        return text.to_vec();
    }
    let mut out = b"\x1b[200~".to_vec();
    for byte in text {
        out.push(*byte);
        // Inside the text, this would end the paste and have the rest run as typed.
        if out.ends_with(END) {
            out.truncate(out.len() - END.len());
        }
    }
    out.extend(END);
    out
}

/// What a key such as `enter` or `ctrl-c` sends. Fails for an unknown name.
pub fn encode(name: &str, modes: InputModes) -> Result<String> {
    let (modifiers, key) = parse(name, modes).ok_or_else(|| {
        Error::invalid(format!("there is no key named {}", quote(name)))
            .hint("use names such as enter, escape, up, f5, ctrl-c or shift-tab")
    })?;
    let parameter = modifiers + 1;
    // The kitty keyboard protocol has no SS3 forms, and no F3 that reads like a cursor report.
    let is_kitty = modes.kitty_flags & 1 == 1;
    let key = match key {
        Key::Letter { letter: 'R', .. } if is_kitty => Key::Tilde(13),
        key => key,
    };
    Ok(match key {
        Key::Letter { letter, ss3: true } if modifiers == 0 && !is_kitty => {
            format!("\x1bO{letter}")
        }
        Key::Letter { letter, .. } if modifiers == 0 => format!("\x1b[{letter}"),
        Key::Letter { letter, .. } => format!("\x1b[1;{parameter}{letter}"),
        Key::Tilde(number) if modifiers == 0 => format!("\x1b[{number}~"),
        Key::Tilde(number) => format!("\x1b[{number};{parameter}~"),
        // The kitty keyboard protocol, for the keys that the old encoding leaves ambiguous.
        Key::Char('\x1b') if is_kitty && modifiers == 0 => "\x1b[27u".to_owned(),
        Key::Char(key)
            if is_kitty && (modifiers > SHIFT || (modifiers == SHIFT && key.is_control())) =>
        {
            format!("\x1b[{};{parameter}u", u32::from(key.to_ascii_lowercase()))
        }
        Key::Char('\t') if modifiers == SHIFT => "\x1b[Z".to_owned(),
        Key::Char(key) => {
            let key = match key.to_ascii_uppercase() {
                upper @ ('@'..='_' | ' ') if modifiers & CTRL != 0 => {
                    char::from(upper as u8 & 0x1f)
                }
                upper if modifiers & SHIFT != 0 => upper,
                _ => key,
            };
            if modifiers & ALT == 0 { key.to_string() } else { format!("\x1b{key}") }
        }
    })
}

fn parse(mut name: &str, modes: InputModes) -> Option<(u8, Key)> {
    let mut modifiers = 0;
    while let Some((prefix, rest)) =
        name.split_once(['-', '+']).filter(|(_, rest)| !rest.is_empty())
    {
        modifiers |= match prefix.to_ascii_lowercase().as_str() {
            "shift" | "s" => SHIFT,
            "alt" | "meta" | "m" => ALT,
            "ctrl" | "control" | "c" => CTRL,
            _ => return None,
        };
        name = rest;
    }
    let cursor = |letter| Key::Letter { letter, ss3: modes.application_cursor };
    let key = match name.to_ascii_lowercase().as_str() {
        "enter" | "return" => Key::Char('\r'),
        "tab" => Key::Char('\t'),
        "escape" | "esc" => Key::Char('\x1b'),
        "backspace" => Key::Char('\x7f'),
        "space" => Key::Char(' '),
        "up" => cursor('A'),
        "down" => cursor('B'),
        "right" => cursor('C'),
        "left" => cursor('D'),
        "home" => cursor('H'),
        "end" => cursor('F'),
        "insert" => Key::Tilde(2),
        "delete" => Key::Tilde(3),
        "pageup" => Key::Tilde(5),
        "pagedown" => Key::Tilde(6),
        _ if name.chars().count() == 1 => Key::Char(name.chars().next()?),
        other => match other.strip_prefix('f')?.parse::<u8>().ok()? {
            n @ 1..=4 => Key::Letter { letter: char::from(b'O' + n), ss3: true },
            n => Key::Tilde(*[15, 17, 18, 19, 20, 21, 23, 24].get(usize::from(n).checked_sub(5)?)?),
        },
    };
    Some((modifiers, key))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: InputModes = InputModes {
        bracketed_paste: false,
        application_cursor: false,
        kitty_flags: 0,
        modify_other_keys: 0,
    };
    const FANCY: InputModes =
        InputModes { bracketed_paste: true, application_cursor: true, kitty_flags: 1, ..PLAIN };

    #[test]
    fn keys_follow_the_programs_modes() {
        for (name, plain, fancy) in [
            ("Enter", "\r", "\r"),
            ("ctrl-c", "\x03", "\x1b[99;5u"),
            ("C-c", "\x03", "\x1b[99;5u"),
            ("alt+x", "\x1bx", "\x1b[120;3u"),
            ("shift-tab", "\x1b[Z", "\x1b[9;2u"),
            ("escape", "\x1b", "\x1b[27u"),
            ("up", "\x1b[A", "\x1b[A"),
            ("ctrl-shift-left", "\x1b[1;6D", "\x1b[1;6D"),
            ("f1", "\x1bOP", "\x1b[P"),
            ("shift-f3", "\x1b[1;2R", "\x1b[13;2~"),
            ("f12", "\x1b[24~", "\x1b[24~"),
            ("-", "-", "-"),
            ("é", "é", "é"),
        ] {
            assert_eq!(encode(name, PLAIN).unwrap(), plain, "{name}");
            assert_eq!(encode(name, FANCY).unwrap(), fancy, "{name}");
        }
        assert_eq!(encode("up", InputModes { kitty_flags: 0, ..FANCY }).unwrap(), "\x1bOA");
        for name in ["", "f0", "f13", "ctrl-", "hyper-a", "entre"] {
            assert!(encode(name, PLAIN).is_err(), "{name}");
        }
    }

    #[test]
    fn a_paste_cannot_end_itself() {
        assert_eq!(paste(b"a\x1b[20\x1b[201~1~b", FANCY), b"\x1b[200~ab\x1b[201~");
        assert_eq!(paste(b"a", PLAIN), b"a");
    }
}
