//! Finds the detach key in what the user types, however the terminal has been told to spell it.

pub const DEFAULT_KEY: &str = "ctrl-]";

const ESC: u8 = 0x1b;
/// Longer than any report of a key.
const SEQUENCE_BYTES: usize = 64;

/// The character that detaches when pressed with Control, if any does.
#[derive(Debug, Clone, Copy)]
pub struct DetachKey(Option<u8>);

impl std::str::FromStr for DetachKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let key = ["ctrl-", "ctrl+", "c-", "^"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match key.map(str::as_bytes) {
            None if text == "none" => Ok(Self(None)),
            Some([b'h' | b'i' | b'j' | b'm' | b'[']) => {
                Err("terminals send that for Backspace, Tab, Enter or Escape")
            }
            Some(&[key @ (b'a'..=b'z' | b']' | b'\\')]) => Ok(Self(Some(key))),
            _ => Err("write ctrl- and a letter, ] or \\, or else none"),
        }
    }
}

impl DetachKey {
    /// The phrase that tells the user which key detaches, or that none does.
    pub fn how_to_leave(self) -> String {
        match self.0 {
            Some(key) => format!("press ctrl-{} to detach", char::from(key)),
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
    key: Option<u8>,
    /// The control sequence under way, which may have begun in an earlier read.
    sequence: Vec<u8>,
    pasting: bool,
}

impl Scanner {
    /// Where the detach key starts in `bytes`. Inside a bracketed paste it is only text.
    pub fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        let key = self.key?;
        for (index, &byte) in bytes.iter().enumerate() {
            if byte == key & 0x1f && !self.pasting {
                return Some(index);
            }
            match (self.sequence.len(), byte) {
                (_, ESC) => self.sequence = vec![ESC],
                (1, b'[') | (2..SEQUENCE_BYTES, b'0'..=b';') => self.sequence.push(byte),
                (2.., b'u' | b'~') => {
                    let sequence = std::mem::take(&mut self.sequence);
                    match (str::from_utf8(&sequence[2..]).unwrap_or_default(), byte) {
                        ("200", b'~') => self.pasting = true,
                        ("201", b'~') => self.pasting = false,
                        (fields, _) if !self.pasting && reports(fields, byte, key) => {
                            return Some(index.saturating_sub(sequence.len()));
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

/// Reads `CSI code:shifted:base ; modifiers:event u` (kitty) and `CSI 27 ; modifiers ; code ~`
/// (modifyOtherKeys).
fn reports(fields: &str, last: u8, key: u8) -> bool {
    const CONTROL: u32 = 4;
    const LOCKS: u32 = 64 | 128;
    const RELEASE: &str = "3";
    let fields: Vec<_> = fields.split(';').collect();
    let (codes, modifiers) = match (last, &fields[..]) {
        (b'u', [codes, modifiers, ..]) | (b'~', ["27", modifiers, codes]) => (codes, modifiers),
        _ => return false,
    };
    let (modifiers, event) = modifiers.split_once(':').unwrap_or((modifiers, ""));
    let held = modifiers.parse::<u32>().ok().and_then(|modifiers| modifiers.checked_sub(1));
    let is_key = |code: &str| code.parse::<u8>().is_ok_and(|c| c.to_ascii_lowercase() == key);
    held.is_some_and(|held| held & !LOCKS == CONTROL)
        && event != RELEASE
        && codes.split(':').step_by(2).any(is_key)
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
