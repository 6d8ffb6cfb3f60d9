//! The character sets G0 to G3, which programs use to draw lines.

/// What DEC special graphics shows for the characters from the backquote to the tilde.
const GRAPHICS: [char; 31] = [
    '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─', '⎼',
    '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

/// Which character set each of G0 to G3 holds, and which of them is in use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Charsets {
    /// The final byte that designated each set: `B` (ASCII), `A` (British) or `0` (graphics).
    pub sets: [u8; 4],
    /// The index of the set in use.
    pub active: usize,
}

impl Default for Charsets {
    fn default() -> Charsets {
        Charsets { sets: [b'B'; 4], active: 0 }
    }
}

impl Charsets {
    /// Whether the set in use shows every byte as itself.
    pub fn is_ascii(&self) -> bool {
        self.sets[self.active] == b'B'
    }

    /// The character that the set in use shows for `byte`.
    pub fn map(&self, byte: u8) -> char {
        match (self.sets[self.active], byte) {
            (b'0', b'`'..=b'~') => GRAPHICS[usize::from(byte - b'`')],
            (b'A', b'#') => '£',
            _ => byte.into(),
        }
    }

    /// Appends the sequences that turn `from` into these sets.
    pub fn write_change(&self, from: &Charsets, out: &mut Vec<u8>) {
        for (index, slot) in b"()*+".iter().enumerate() {
            if self.sets[index] != from.sets[index] {
                out.extend([0x1b, *slot, self.sets[index]]);
            }
        }
        if self.active != from.active {
            out.extend(["\x0f", "\x0e", "\x1bn", "\x1bo"][self.active].as_bytes());
        }
    }
}
