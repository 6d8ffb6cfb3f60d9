//! Finds the detach key in what the user types, however the terminal has been told to spell it.

use crate::tty::control_key::ControlKey;

pub const DEFAULT_KEY: &str = "ctrl-]";

const ESC: u8 = 0x1b;
/// Longer than any report of a key.
const SEQUENCE_BYTES: usize = 64;

/// The key that detaches, if any does.
#[derive(Debug, Clone, Copy)]
pub struct DetachKey(Option<ControlKey>);

impl std::str::FromStr for DetachKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(None));
        }
        text.parse().map(|key| Self(Some(key))).map_err(|why| format!("{why}; none turns it off"))
    }
}

impl DetachKey {
    /// The phrase that tells the user which key detaches, or that none does.
    pub fn how_to_leave(self) -> String {
        match self.0 {
            Some(key) => format!("press {key} to detach"),
            None => "no key detaches".to_owned(),
        }
    }

    /// Starts a search for this key in a stream of input.
    pub fn scanner(self) -> Scanner {
        Scanner { key: self.0, sequence: Vec::new(), pasting: false }
    }
}

/// Holds nothing back, since a lone Escape must reach the program at once.
pub struct Scanner {
    key: Option<ControlKey>,
    /// The control sequence under way, which may have begun in an earlier read.
    sequence: Vec<u8>,
    pasting: bool,
}

impl Scanner {
    /// Where the detach key starts in `bytes`. Inside a bracketed paste it is only text.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let key = self.key?;
        for (index, &byte) in bytes.iter().enumerate() {
            if key.is_spelt(&[byte]) && !self.pasting {
                return Some(index);
            }
            match (self.sequence.len(), byte) {
                (_, ESC) => self.sequence = vec![ESC],
                (1, b'[') | (2..SEQUENCE_BYTES, b'0'..=b';') => self.sequence.push(byte),
                (2.., b'u' | b'~') => {
                    self.sequence.push(byte);
                    match &std::mem::take(&mut self.sequence)[..] {
                        b"\x1b[200~" => self.pasting = true,
                        b"\x1b[201~" => self.pasting = false,
                        sequence if !self.pasting && key.is_spelt(sequence) => {
                            return Some((index + 1).saturating_sub(sequence.len()));
                        }
                        _ => {}
                    }
                }
                _ => self.sequence.clear(),
            }
        }
        None
    }

    /// After a pause no paste is under way, even if its end got lost.
    pub fn pause(&mut self) {
        self.pasting = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scanner() -> Scanner {
        DEFAULT_KEY.parse::<DetachKey>().unwrap().scanner()
    }

    #[test]
    fn the_key_is_found_in_every_spelling() {
        let kitty = ["\x1b[93;5u", "\x1b[93;5:1u", "\x1b[93;133u", "\x1b[1098::93;5u"];
        for key in kitty.into_iter().chain(["\x1d", "\x1b[27;5;93~"]) {
            assert_eq!(scanner().find(format!("ab{key}c").as_bytes()), Some(2), "{key:?}");
        }
    }

    #[test]
    fn other_keys_and_releases_pass() {
        for key in ["]", "\x1b[93u", "\x1b[93;7u", "\x1b[93;5:3u", "\x1b[27;3;93~", "\x1b[93;5~"] {
            assert_eq!(scanner().find(key.as_bytes()), None, "{key:?}");
        }
    }

    #[test]
    fn a_paste_cut_anywhere_holds_the_key_as_text() {
        let paste = b"\x1b[200~a\x1d\x1b[93;5ub\x1b[201~";
        for cut in 0..paste.len() {
            let mut scanner = scanner();
            assert_eq!(scanner.find(&paste[..cut]).or(scanner.find(&paste[cut..])), None);
            assert_eq!(scanner.find(b"\x1d"), Some(0));
        }
    }
}
