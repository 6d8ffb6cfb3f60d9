//! Cuts a program's output into whole characters and sequences, holding back an incomplete tail.

const ESC: u8 = 0x1b;

/// The longest control sequence. The 32 parameters that count fit several times over.
const MAX_SEQUENCE_BYTES: usize = 512;
/// The longest OSC or DCS string: enough for a clipboard write of almost 192 KiB of text.
const MAX_STRING_BYTES: usize = 256 * 1024;

/// A whole unit of output. The bytes of a sequence are in their 7-bit form, from the ESC on.
#[derive(Clone, Copy)]
pub enum Token<'a> {
    /// A run of printable ASCII.
    Ascii(&'a [u8]),
    /// A printable character outside ASCII.
    Character(char),
    Control(u8),
    Escape(&'a [u8]),
    Csi(&'a [u8]),
    /// What lies between `ESC ]` and `end`.
    Osc {
        body: &'a [u8],
        end: &'static str,
    },
    /// What lies between `ESC P` and the string terminator.
    Dcs(&'a [u8]),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Escape,
    Csi,
    Osc,
    Dcs,
    /// An APC, PM or SOS string.
    Skipped,
}

/// The tokenizer's state between reads. It holds at most one unfinished sequence or character.
#[derive(Default)]
pub struct Scanner {
    state: State,
    /// The sequence so far. Past its limit it stops growing, and is dropped when it ends.
    held: Vec<u8>,
    /// The ESC that ended a string also begins the next sequence.
    escape_pending: bool,
    utf8: Utf8,
}

impl Scanner {
    /// Takes the next token off `input`, or all of `input` if that ends first.
    #[inline]
    pub fn next<'a, 'input: 'a>(&'a mut self, input: &mut &'input [u8]) -> Option<Token<'a>> {
        if self.escape_pending {
            self.escape_pending = false;
            self.begin(State::Escape, &[ESC]);
        }
        loop {
            let byte = *input.first()?;
            if byte < 0x80 {
                self.utf8.missing = 0;
            }
            if self.state == State::Ground && is_printable(byte) {
                return input.split_off(..printable_prefix(input)).map(Token::Ascii);
            }
            if self.state == State::Ground
                && let Some(length) = csi_prefix(input)
            {
                return input.split_off(..length).map(Token::Csi);
            }
            if self.state == State::Ground
                && self.utf8.missing == 0
                && let Some((character, length)) = character_prefix(input)
            {
                *input = &input[length..];
                return Some(Token::Character(character));
            }
            *input = &input[1..];
            let in_string = matches!(self.state, State::Osc | State::Dcs | State::Skipped);
            let character = if byte < 0x80 { Some(byte.into()) } else { self.utf8.push(byte) };
            match character {
                None | Some('\x7f') => {}
                Some('\x1b' | '\u{9c}') if in_string => {
                    self.escape_pending = byte == ESC;
                    if self.finish(MAX_STRING_BYTES) == State::Osc {
                        return Some(Token::Osc { body: &self.held, end: "\x1b\\" });
                    }
                    return Some(Token::Dcs(&self.held));
                }
                Some('\x07') if self.state == State::Osc => {
                    self.finish(MAX_STRING_BYTES);
                    return Some(Token::Osc { body: &self.held, end: "\x07" });
                }
                Some('\x1b') => self.begin(State::Escape, &[ESC]),
                Some('\x18' | '\x1a') => {
                    self.state = State::Ground;
                    return Some(Token::Control(byte));
                }
                Some('\0'..='\x1f') if in_string => {}
                Some('\0'..='\x1f') => return Some(Token::Control(byte)),
                Some('\u{80}'..='\u{9f}') => {
                    // The last byte of a C1 control in UTF-8 is the control itself.
                    self.state = State::Ground;
                    if !self.introduce(byte - 0x40) && b"DEHZ".contains(&(byte - 0x40)) {
                        self.begin(State::Ground, &[ESC, byte - 0x40]);
                        return Some(Token::Escape(&self.held));
                    }
                }
                Some(character) if self.state == State::Ground => {
                    return Some(Token::Character(character));
                }
                Some(_) if self.state == State::Skipped => {}
                Some(character) if in_string => {
                    self.hold(character.encode_utf8(&mut [0; 4]).as_bytes(), MAX_STRING_BYTES);
                }
                Some('\u{a0}'..) => self.state = State::Ground,
                Some(_) if self.state == State::Csi => {
                    self.hold(&[byte], MAX_SEQUENCE_BYTES);
                    if byte >= 0x40 {
                        self.finish(MAX_SEQUENCE_BYTES);
                        return Some(Token::Csi(&self.held));
                    }
                }
                Some(_) if self.held.len() == 1 && self.introduce(byte) => {}
                Some(_) => {
                    self.hold(&[byte], MAX_SEQUENCE_BYTES);
                    if byte >= 0x30 {
                        self.finish(MAX_SEQUENCE_BYTES);
                        return Some(Token::Escape(&self.held));
                    }
                }
            }
        }
    }

    /// Whether nothing is held back.
    pub fn is_idle(&self) -> bool {
        self.state == State::Ground && !self.escape_pending && self.utf8.missing == 0
    }

    /// Gives back the memory of a long string that has ended.
    pub fn shrink(&mut self) {
        if self.state == State::Ground && self.held.capacity() > 2 * MAX_SEQUENCE_BYTES {
            self.held = Vec::new();
        }
    }

    /// Enters the sequence that `ESC byte` introduces, if there is one.
    fn introduce(&mut self, byte: u8) -> bool {
        match byte {
            b'[' => self.begin(State::Csi, b"\x1b["),
            b']' => self.begin(State::Osc, b""),
            b'P' => self.begin(State::Dcs, b""),
            b'X' | b'^' | b'_' => self.begin(State::Skipped, b""),
            _ => return false,
        }
        true
    }

    fn begin(&mut self, state: State, bytes: &[u8]) {
        self.state = state;
        self.held.clear();
        self.held.extend_from_slice(bytes);
    }

    #[inline]
    fn hold(&mut self, bytes: &[u8], limit: usize) {
        if self.held.len() <= limit {
            self.held.extend_from_slice(bytes);
        }
    }

    /// Ends a sequence, emptying it if it is too long, and tells which kind it was.
    fn finish(&mut self, limit: usize) -> State {
        if self.held.len() > limit {
            self.held.clear();
        }
        std::mem::take(&mut self.state)
    }
}

fn is_printable(byte: u8) -> bool {
    (0x20..0x7f).contains(&byte)
}

/// The length of the printable ASCII that `bytes` starts with.
#[inline]
pub fn printable_prefix(bytes: &[u8]) -> usize {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        // The top bit is set in a byte below 0x20 or above 0x7e. Carries only disturb later bytes.
        let word = u64::from_le_bytes(*word);
        let others = (word.wrapping_sub(0x20 * EACH) | word.wrapping_add(EACH)) & (0x80 * EACH);
        if others != 0 {
            return index * 8 + others.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|&&byte| is_printable(byte)).count()
}

/// The length of the control sequence that `bytes` starts with, if it is whole and unbroken.
#[inline]
fn csi_prefix(bytes: &[u8]) -> Option<usize> {
    let body = bytes.strip_prefix(b"\x1b[")?;
    let end = body.iter().take(MAX_SEQUENCE_BYTES - 2).position(|b| !(0x20..0x40).contains(b))?;
    is_printable(body[end]).then_some(end + 3)
}

/// The printable character of two or three bytes that `bytes` starts with, and its length, if it is
/// whole and well-formed. [`Utf8`] decodes the rest a byte at a time.
#[inline]
fn character_prefix(bytes: &[u8]) -> Option<(char, usize)> {
    let bits = |byte: u8| u32::from(byte & 0x3f);
    let (value, least, length) = match *bytes {
        // Below U+00A0 are the C1 controls.
        [first @ 0xc0..0xe0, last @ 0x80..0xc0, ..] => (bits(first) << 6 | bits(last), 0xa0, 2),
        [first @ 0xe0..0xf0, second @ 0x80..0xc0, last @ 0x80..0xc0, ..] => {
            (bits(first & 0x0f) << 12 | bits(second) << 6 | bits(last), 0x800, 3)
        }
        _ => return None,
    };
    let character = char::from_u32(value).filter(|_| value >= least && value != 0xfeff)?;
    Some((character, length))
}

/// A UTF-8 decoder that drops what is malformed, and the byte order mark, as xterm.js does.
#[derive(Default)]
struct Utf8 {
    value: u32,
    missing: u8,
    /// A smaller value has a shorter encoding.
    minimum: u32,
}

impl Utf8 {
    fn push(&mut self, byte: u8) -> Option<char> {
        let bits = u32::from(byte);
        (self.value, self.missing, self.minimum) = match byte {
            0x80..0xc0 if self.missing > 0 => {
                (self.value << 6 | bits & 0x3f, self.missing - 1, self.minimum)
            }
            0xc0..0xe0 => (bits & 0x1f, 1, 0x80),
            0xe0..0xf0 => (bits & 0x0f, 2, 0x800),
            0xf0..0xf8 => (bits & 0x07, 3, 0x1_0000),
            _ => (0, 0, 1),
        };
        let complete = self.missing == 0 && self.value >= self.minimum && self.value != 0xfeff;
        char::from_u32(self.value).filter(|_| complete)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_is_the_same_whole_and_in_pieces() {
        fn characters<'a>(reads: impl Iterator<Item = &'a [u8]>) -> String {
            let (mut scanner, mut found) = (Scanner::default(), String::new());
            for mut read in reads {
                while let Some(token) = scanner.next(&mut read) {
                    if let Token::Character(character) = token {
                        found.push(character);
                    }
                }
            }
            found
        }
        for (first, second) in (0x80..=0xff).flat_map(|first| (0..=0xff).map(move |n| (first, n))) {
            let bytes = [first, second, 0xbf, 0x80];
            assert_eq!(characters(bytes.chunks(4)), characters(bytes.chunks(1)), "{bytes:x?}");
        }
    }

    #[test]
    fn a_printable_run_ends_at_any_other_byte_in_any_place() {
        for (at, byte) in (0..20).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = *b" ~ ~~  ~abcdefg ~ ~ ";
            bytes[at] = byte;
            assert_eq!(printable_prefix(&bytes), if is_printable(byte) { 20 } else { at });
        }
    }
}
