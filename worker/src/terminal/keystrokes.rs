//! Tells what bytes of input mean to whoever reads them: moving about, typing, or Enter.

const ESCAPE: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
const CTRL_P: u8 = 0x10;
const CTRL_R: u8 = 0x12;
const CTRL_U: u8 = 0x15;
const CTRL_Y: u8 = 0x19;
const CTRL_Z: u8 = 0x1a;
/// The length that a recalled line is taken to have: more than anyone erases key by key.
const RECALLED_LENGTH: isize = 1 << 16;

/// What one piece of input holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Keystrokes {
    /// It holds more than arrows, page keys, the wheel and reports of the pointer or the focus. So
    /// it may answer a question.
    pub acts: bool,
    /// It holds an Enter outside a paste.
    pub enters: bool,
    /// It holds Ctrl-Z.
    pub suspends: bool,
    /// It holds a key that brings an earlier line back into a line editor.
    pub recalls: bool,
    /// It sends or discards the line that was being typed.
    ends_line: bool,
    /// The characters typed after that, less those erased.
    typed: isize,
}

impl Keystrokes {
    pub const ENTER: Self = Self {
        acts: true,
        enters: true,
        suspends: false,
        recalls: false,
        ends_line: true,
        typed: 0,
    };

    /// Reads plain keys, and those of the kitty and xterm keyboard protocols.
    pub fn of(mut input: &[u8]) -> Self {
        let (mut keys, mut is_pasting) = (Self::default(), false);
        while let Some((&byte, rest)) = input.split_first() {
            input = rest;
            let sequence =
                rest.split_first().filter(|(kind, _)| byte == ESCAPE && b"[O".contains(kind));
            let Some((_, body)) = sequence else {
                keys.add(if is_pasting && byte.is_ascii() { b' ' } else { byte });
                continue;
            };
            let length = body.iter().take_while(|byte| (0x20..0x40).contains(*byte)).count();
            let parameters = str::from_utf8(&body[..length]).unwrap_or_default();
            input = body.get(length + 1..).unwrap_or_default();
            match (parameters, body.get(length).copied().unwrap_or_default()) {
                ("200" | "201", b'~') => is_pasting = parameters == "200",
                (parameters, last) => keys.add_sequence(parameters, last),
            }
        }
        keys
    }

    /// The length of a draft of `length` characters after this input.
    pub fn draft_after(&self, length: usize) -> usize {
        if self.ends_line { 0 } else { length }.saturating_add_signed(self.typed)
    }

    fn add(&mut self, byte: u8) {
        self.acts = true;
        self.enters |= matches!(byte, b'\r' | b'\n');
        self.suspends |= byte == CTRL_Z;
        match byte {
            b'\r' | b'\n' | CTRL_C | CTRL_U => (self.ends_line, self.typed) = (true, 0),
            CTRL_P | CTRL_R | CTRL_Y => self.recall(),
            0x08 | 0x7f => self.typed -= 1,
            // The first byte of each character.
            b' '..=b'~' | 0xc0.. => self.typed += 1,
            _ => {}
        }
    }

    fn recall(&mut self) {
        self.recalls = true;
        self.typed = RECALLED_LENGTH;
    }

    fn add_sequence(&mut self, parameters: &str, last: u8) {
        /// In a mouse report, the bits for a movement and for the wheel.
        const NO_CLICK: u32 = 32 | 64;
        const CTRL: u32 = 4;
        /// The codes of the kitty keyboard protocol.
        const KEYPAD_ENTER: u32 = 57414;
        const KEYPAD_UP: u32 = 57419;
        /// From Left to End.
        const KEYPAD_MOVES: std::ops::RangeInclusive<u32> = 57417..=57424;
        let mut numbers = parameters.trim_start_matches('<').split(';');
        let mut next = || numbers.next().and_then(|it| it.split(':').next()?.parse::<u32>().ok());
        let (first, second, third) = (next().unwrap_or(0), next().unwrap_or(1), next());
        let is_release = parameters.split(';').nth(1).is_some_and(|it| it.ends_with(":3"));
        let key = match last {
            _ if is_release => return,
            b'A' => return self.recall(),
            b'B'..=b'D' | b'H' | b'F' | b'I' | b'O' => return,
            b'~' if matches!(first, 1 | 4..=8) => return,
            b'M' | b'm' if first & NO_CLICK != 0 => return,
            b'u' if first == KEYPAD_ENTER => Some(b'\r'.into()),
            b'u' if first == KEYPAD_UP => return self.recall(),
            b'u' if KEYPAD_MOVES.contains(&first) => return,
            b'u' => Some(first),
            b'~' if first == 27 => third,
            _ => None,
        };
        let modifiers = second.saturating_sub(1);
        self.add(match key.and_then(|key| u8::try_from(key).ok()) {
            Some(key) if modifiers & CTRL != 0 && key.is_ascii_alphabetic() => key & 0x1f,
            // Shift+Enter and its like begin a new line of the draft.
            Some(b'\r') if modifiers & 7 != 0 => b' ',
            key => key.unwrap_or(ESCAPE),
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MOVES: [&str; 10] = [
        "\x1b[57420u",
        "\x1b[B",
        "\x1bOB",
        "\x1b[1;5C",
        "\x1b[6~",
        "\x1b[I",
        "\x1b[<64;10;5M",
        "\x1b[<35;1;1M",
        "\x1b[13;1:3u",
        "\x1b[H",
    ];

    #[test]
    fn each_encoding_of_a_key_means_the_same() {
        for enter in ["\r", "\x1b[13u", "\x1b[13;1:1u", "x\n"] {
            assert!(Keystrokes::of(enter.as_bytes()).enters, "{enter:?}");
        }
        for suspend in ["\x1a", "\x1b[122;5u", "\x1b[27;5;122~"] {
            assert!(Keystrokes::of(suspend.as_bytes()).suspends, "{suspend:?}");
        }
        for other in ["\x1b[200~a\nb\x1a\x1b[201~", "\x1b[13;2u", "\x1b[<0;3;4M", "\x1b", "\x1b["] {
            let keys = Keystrokes::of(other.as_bytes());
            assert!(keys.acts && !keys.enters && !keys.suspends, "{other:?}");
        }
    }

    #[test]
    fn a_draft_grows_shrinks_and_ends() {
        let after = |input: &str| Keystrokes::of(input.as_bytes()).draft_after(2);
        let inputs = ["é!", "\x7f", "\x7f\x7f\x7f", "a\rb", "\x15", "\x1b[99;5u", "\x1b[D"];
        assert_eq!(inputs.map(after), [4, 1, 0, 1, 0, 0, 2]);
        assert_eq!(after("\x1b[57419u"), after("\x1b[A"));
        assert!(after("\x1b[A\x7f\x7f\x7f") > 0 && after("\x1b[A\r") == 0);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(16),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn moving_about_changes_nothing_that_other_input_means(
            moves in prop::collection::vec(prop::sample::select(&MOVES[..]), 0..8),
            other in prop::collection::vec(any::<u8>(), 0..12),
        ) {
            let all = [moves.concat().as_bytes(), &other].concat();
            prop_assert_eq!(Keystrokes::of(&all), Keystrokes::of(&other));
        }
    }
}
