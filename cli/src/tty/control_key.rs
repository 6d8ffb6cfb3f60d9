//! A key pressed with Control, however the terminal has been told to spell it.

/// The character that is pressed with Control.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ControlKey(u8);

impl std::str::FromStr for ControlKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let key = ["ctrl-", "ctrl+", "c-", "^"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match key.map(str::as_bytes) {
            Some([b'h' | b'i' | b'j' | b'm' | b'[']) => {
                Err("terminals send that for Backspace, Tab, Enter or Escape")
            }
            Some(&[key @ (b'a'..=b'z' | b']' | b'\\')]) => Ok(Self(key)),
            Some(b"space") => Ok(Self(b' ')),
            _ => Err("write ctrl- and a letter, ], \\ or space"),
        }
    }
}

impl std::fmt::Display for ControlKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            b' ' => write!(f, "ctrl-space"),
            key => write!(f, "ctrl-{}", char::from(key)),
        }
    }
}

impl ControlKey {
    /// The prefix of the terminal client, as in tmux.
    pub const DEFAULT_PREFIX: Self = Self(b'b');

    /// Whether `bytes` are one press of this key: a control character, or a whole sequence.
    pub fn is_spelt(self, bytes: &[u8]) -> bool {
        match bytes {
            [byte] => *byte == self.0 & 0x1f,
            [0x1b, b'[', fields @ .., last] => {
                str::from_utf8(fields).is_ok_and(|fields| reports(fields, *last, self.0))
            }
            _ => false,
        }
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
