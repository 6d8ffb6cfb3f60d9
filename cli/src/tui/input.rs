//! Cuts what the user's terminal sends into keys, pastes and mouse reports, and keeps their bytes.

use std::time::Duration;

use terminput::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::mouse::Mouse;

const ESC: u8 = 0x1b;
pub const PASTE_START: &[u8] = b"\x1b[200~";
pub const PASTE_END: &[u8] = b"\x1b[201~";
/// Longer than any report of a key or the mouse.
const SEQUENCE_BYTES: usize = 256;
/// Escape, Alt-[ and Alt-O begin like sequences, and count as keys after this long.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(10);
/// Any other unfinished input is passed on as it is after this long. It also ends a paste whose
/// end has got lost, which would otherwise swallow the prefix for good.
const REST_TIMEOUT: Duration = Duration::from_secs(1);

/// One thing that the user has done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    /// A key, or anything that is not understood.
    Key(Vec<u8>),
    Mouse(Mouse),
    /// Whether the window has the focus now.
    Focus(bool),
    PasteStart,
    PasteText(Vec<u8>),
    PasteEnd,
}

/// Holds back what may be the start of something longer. It has no clock.
#[derive(Default)]
pub struct InputParser {
    held: Vec<u8>,
    is_pasting: bool,
}

impl InputParser {
    /// Returns all that is whole with these bytes.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Input> {
        let bytes = [&std::mem::take(&mut self.held), bytes].concat();
        let mut rest = &bytes[..];
        let mut inputs = Vec::new();
        while !rest.is_empty() {
            let length = if self.is_pasting { pasted_length(rest) } else { key_length(rest) };
            let Some(length) = length else { break };
            inputs.push(self.classify(&rest[..length]));
            rest = &rest[length..];
        }
        self.held = rest.to_vec();
        inputs
    }

    /// The silence after which [`Self::expire`] is due, if it is needed at all.
    pub fn timeout(&self) -> Option<Duration> {
        match self.held[..] {
            _ if self.is_pasting => Some(REST_TIMEOUT),
            [] => None,
            [ESC] | [ESC, _] => Some(ESCAPE_TIMEOUT),
            _ => Some(REST_TIMEOUT),
        }
    }

    /// Gives up waiting for more, and returns what was held.
    pub fn expire(&mut self) -> Option<Input> {
        let held = std::mem::take(&mut self.held);
        let was_pasting = std::mem::take(&mut self.is_pasting);
        let kind = if was_pasting { Input::PasteText } else { Input::Key };
        (!held.is_empty()).then(|| kind(held))
    }

    fn classify(&mut self, bytes: &[u8]) -> Input {
        match bytes {
            PASTE_END => {
                self.is_pasting = false;
                Input::PasteEnd
            }
            _ if self.is_pasting => Input::PasteText(bytes.to_vec()),
            PASTE_START => {
                self.is_pasting = true;
                Input::PasteStart
            }
            b"\x1b[I" => Input::Focus(true),
            b"\x1b[O" => Input::Focus(false),
            _ => Mouse::parse(bytes).map_or_else(|| Input::Key(bytes.to_vec()), Input::Mouse),
        }
    }
}

/// The length of the text, or of the paste's end, that `bytes` begin with. Text ends between
/// characters, and before whatever may turn out to be the end.
fn pasted_length(bytes: &[u8]) -> Option<usize> {
    if bytes.starts_with(PASTE_END) {
        return Some(PASTE_END.len());
    }
    let may_end = |at: &usize| bytes[*at..].iter().zip(PASTE_END).all(|(one, other)| one == other);
    let is_cut = |at: &usize| bytes[*at] != ESC && character_length(&bytes[*at..]).is_none();
    let end = memchr::memchr_iter(ESC, bytes).find(may_end);
    let end = end.or_else(|| (bytes.len().saturating_sub(3)..bytes.len()).find(is_cut));
    Some(end.unwrap_or(bytes.len())).filter(|length| *length > 0)
}

/// The length of the key or report that `bytes` begin with; `None` if its end has not come.
fn key_length(bytes: &[u8]) -> Option<usize> {
    let length = match bytes {
        [ESC] => return None,
        // The first form of a mouse report, whose three bytes may have any value.
        [ESC, b'[', b'M', ..] => 6,
        // The function keys of the Linux console.
        [ESC, b'[', b'[', ..] => 4,
        [ESC, b'[', rest @ ..] => match rest.iter().position(|byte| !matches!(byte, b' '..=b'?')) {
            Some(at) => 2 + at + usize::from(rest[at].is_ascii_graphic()),
            None if bytes.len() < SEQUENCE_BYTES => return None,
            None => bytes.len(),
        },
        [ESC, b'O'] => return None,
        [ESC, b'O', b' '..=b'~', ..] => 3,
        // Escape and then a control key, such as the prefix, is likelier than that key with Alt.
        [ESC, ..=0x1f, ..] if bytes[1] != b'\r' => 1,
        [ESC, rest @ ..] => 1 + character_length(rest)?,
        _ => character_length(bytes)?,
    };
    (length <= bytes.len()).then_some(length)
}

/// A byte that begins no valid character counts as one. `None` if the character is cut short.
fn character_length(bytes: &[u8]) -> Option<usize> {
    let start = &bytes[..bytes.len().min(4)];
    match start.utf8_chunks().next()?.valid().chars().next() {
        Some(character) => Some(character.len_utf8()),
        None => str::from_utf8(start).err()?.error_len().map(|_| 1),
    }
}

/// What a key means to the client's own commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    /// One that types no character, such as Enter or an arrow.
    Named(KeyCode),
    BackTab,
    /// Any other press.
    Other,
}

impl Key {
    /// Reads one key. `None` for a release, and for a modifier on its own.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let Ok(Some(Event::Key(event))) = Event::parse_from(bytes) else {
            return Some(Self::Other);
        };
        let KeyEvent { code, modifiers, kind, .. } = event.normalize_case();
        Some(match (code, modifiers - KeyModifiers::SHIFT) {
            _ if kind == KeyEventKind::Release => return None,
            (KeyCode::Modifier(..), _) => return None,
            (KeyCode::Tab, _) if modifiers == KeyModifiers::SHIFT => Self::BackTab,
            (KeyCode::Char(character), KeyModifiers::NONE) => Self::Char(character),
            (KeyCode::Char('h'), KeyModifiers::CTRL) => Self::Named(KeyCode::Backspace),
            (KeyCode::Char(character), KeyModifiers::CTRL) => Self::Ctrl(character),
            (KeyCode::Char(_), _) => Self::Other,
            (code, _) => Self::Named(code),
        })
    }

    /// Whether it is Escape or Ctrl-C, with which users back out of anything.
    pub fn cancels(self) -> bool {
        matches!(self, Self::Named(KeyCode::Esc) | Self::Ctrl('c'))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The inputs of `reads`, with neighbouring pieces of a paste joined.
    fn parse(reads: &[&[u8]]) -> Vec<Input> {
        let mut parser = InputParser::default();
        let mut inputs: Vec<_> = reads.iter().flat_map(|read| parser.feed(read)).collect();
        inputs.extend(parser.expire());
        inputs.dedup_by(|next, last| match (last, next) {
            (Input::PasteText(text), Input::PasteText(more)) => {
                text.append(more);
                true
            }
            _ => false,
        });
        inputs
    }

    #[test]
    fn a_read_may_end_anywhere() {
        let key = |bytes: &str| Input::Key(bytes.into());
        let typed =
            "漢\x1b[97;5u\x1bOA\x1b\x02\x1bé\x1b[I\x1b[200~a\x02\x1b[20é\x1b[201~\x1b".as_bytes();
        let expected = [
            key("漢"),
            key("\x1b[97;5u"),
            key("\x1bOA"),
            key("\x1b"),
            key("\x02"),
            key("\x1bé"),
            Input::Focus(true),
            Input::PasteStart,
            Input::PasteText("a\x02\x1b[20é".into()),
            Input::PasteEnd,
            key("\x1b"),
        ];
        for cut in 0..=typed.len() {
            assert_eq!(parse(&[&typed[..cut], &typed[cut..]]), expected, "cut at {cut}");
        }
    }

    #[test]
    fn a_paste_is_handed_over_in_whole_characters() {
        let mut parser = InputParser::default();
        let inputs = parser.feed(b"\x1b[200~a\xe6\xbc");
        assert_eq!(inputs, [Input::PasteStart, Input::PasteText(b"a".into())]);
        assert_eq!(parser.feed(b"\xa2"), [Input::PasteText("漢".into())]);
    }

    #[test]
    fn keys_mean_the_same_under_the_kitty_protocol() {
        assert_eq!(Key::of(b"\x1b[97;2u"), Key::of(b"A"));
        assert_eq!(Key::of(b"\x1b[47:63;2u"), Some(Key::Char('?')));
        assert_eq!(Key::of(b"\x1b[99;5u"), Some(Key::Ctrl('c')));
        assert_eq!(Key::of(b"\x1b[98;5:3u"), None);
        assert_eq!(Key::of(b"\x1b[57441;2u"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_byte_is_lost_or_changed(
            reads in prop::collection::vec(prop::collection::vec(prop::sample::select(vec![
                &b"\x1b"[..], b"[", b"O", b"I", b"2", b"0", b"1", b";", b"~", b"u", b"\x02", b"\xe6",
                b"\xbc", b"\xff", PASTE_START, PASTE_END,
            ]), 0..8), 0..8),
        ) {
            let reads: Vec<_> = reads.iter().map(|pieces| pieces.concat()).collect();
            let inputs = parse(&reads.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let bytes = inputs.into_iter().flat_map(|input| match input {
                Input::Key(bytes) | Input::PasteText(bytes) => {
                    Key::of(&bytes);
                    bytes
                }
                Input::Focus(gained) => if gained { b"\x1b[I" } else { b"\x1b[O" }.to_vec(),
                Input::PasteStart => PASTE_START.to_vec(),
                Input::PasteEnd => PASTE_END.to_vec(),
                Input::Mouse(mouse) => panic!("{mouse:?} was not typed"),
            });
            prop_assert_eq!(bytes.collect::<Vec<_>>(), reads.concat());
        }
    }
}
