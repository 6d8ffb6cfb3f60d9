//! What has been changed in the user's terminal, and the sequences that change it back.
//!
//! A full reset would also wipe the scrollback, and colours that the user set. So only what costs
//! nothing to reset is reset always, and the rest only if a program touched it.

use std::collections::BTreeSet;
use std::fmt::Write;

/// The private modes that a terminal starts with: wrapping, key repeat and the visible cursor.
const ON_AT_FIRST: [u16; 3] = [7, 8, 25];
/// Deeper than any terminal's stack of titles or keyboard flags.
const STACK_DEPTH: usize = 4096;
/// No margins, replace mode, plain line feeds, the numeric keypad, ASCII, and a plain pen.
const ALWAYS: &str = "\x1b[r\x1b[4l\x1b[20l\x1b>\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b[m";

/// Follows what is written to the user's terminal, so that its effects can be undone.
#[derive(Default)]
pub struct Changes {
    parser: vte::Parser,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    modes: BTreeSet<u16>,
    alternate: bool,
    /// Of the normal and the alternate screen, which have a stack each.
    kitty: [KittyFlags; 2],
    pushed_titles: usize,
    tabs: bool,
    /// Undoings that need no more than to be sent.
    plain: BTreeSet<&'static str>,
}

#[derive(Default)]
struct KittyFlags {
    pushed: usize,
    /// Whether the flags below all that were pushed have been changed.
    base: bool,
}

impl Changes {
    /// Notes what `output` changes. A sequence may be split across calls.
    pub fn watch(&mut self, output: &[u8]) {
        self.parser.advance(&mut self.seen, output);
    }

    /// Forgets the changes, and returns what undoes them. It leaves the cursor anywhere.
    pub fn undo(&mut self, cols: u16) -> String {
        let seen = std::mem::take(&mut self.seen);
        let mut out = String::new();
        if seen.alternate || seen.kitty[1].is_changed() {
            out += if seen.alternate { "" } else { "\x1b[?1049h" };
            seen.kitty[1].undo(&mut out);
            out += "\x1b[?1049l";
        }
        seen.kitty[0].undo(&mut out);
        for mode in seen.modes {
            _ = write!(out, "\x1b[?{mode}{}", if ON_AT_FIRST.contains(&mode) { 'h' } else { 'l' });
        }
        out += ALWAYS;
        out.extend(seen.plain);
        out += &"\x1b[23;0t".repeat(seen.pushed_titles);
        if seen.tabs {
            out += "\x1b[3g";
            (9..=cols).step_by(8).for_each(|column| _ = write!(out, "\x1b[{column}G\x1bH"));
        }
        out
    }
}

impl KittyFlags {
    fn is_changed(&self) -> bool {
        self.pushed > 0 || self.base
    }

    fn undo(&self, out: &mut String) {
        if self.pushed > 0 {
            _ = write!(out, "\x1b[<{}u", self.pushed);
        }
        *out += if self.base { "\x1b[=0;1u" } else { "" };
    }
}

impl vte::Perform for Seen {
    fn csi_dispatch(&mut self, params: &vte::Params, marks: &[u8], _: bool, action: char) {
        let mut numbers = params.iter().map(|param| param[0]).peekable();
        let first = numbers.peek().copied().unwrap_or(0);
        let kitty = &mut self.kitty[usize::from(self.alternate)];
        match (marks, action) {
            (b"?", 'h' | 'l') => numbers.for_each(|mode| match mode {
                47 | 1047 | 1049 => self.alternate = action == 'h',
                // This one saves and restores the cursor, and is no state.
                1048 => {}
                _ => _ = self.modes.insert(mode),
            }),
            (b">", 'u') => kitty.pushed = STACK_DEPTH.min(kitty.pushed + 1),
            (b"<", 'u') => kitty.pushed = kitty.pushed.saturating_sub(first.max(1).into()),
            (b"=", 'u') => kitty.base |= kitty.pushed == 0,
            (b"", 't') if first == 22 => {
                self.pushed_titles = STACK_DEPTH.min(self.pushed_titles + 1)
            }
            (b"", 't') if first == 23 => self.pushed_titles = self.pushed_titles.saturating_sub(1),
            (b"", 'g') => self.tabs = true,
            (b">", 'm' | 'n') => _ = self.plain.insert("\x1b[>4m"),
            (b" ", 'q') => _ = self.plain.insert("\x1b[0 q"),
            (b"\"", 'q') => _ = self.plain.insert("\x1b[0\"q"),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, marks: &[u8], _: bool, byte: u8) {
        match (marks, byte) {
            (b"", b'H') => self.tabs = true,
            (b"", b'c') => (self.alternate, self.kitty) = Default::default(),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], _: bool) {
        const SPECIAL: [&str; 3] = ["\x1b]110\x1b\\", "\x1b]111\x1b\\", "\x1b]112\x1b\\"];
        let Some((&number, values)) = params.split_first() else { return };
        let undoings: &[&str] = match number {
            b"4" => &["\x1b]104\x1b\\"],
            b"8" => &["\x1b]8;;\x1b\\"],
            // Each further value sets the next of foreground, background and cursor.
            [b'1', first @ b'0'..=b'2'] => {
                let first = usize::from(first - b'0');
                &SPECIAL[first..SPECIAL.len().min(first + values.len())]
            }
            b"22" => &["\x1b]22;\x1b\\"],
            b"9" if values.first().is_some_and(|kind| kind == b"4") => &["\x1b]9;4;0\x1b\\"],
            _ => &[],
        };
        self.plain.extend(undoings);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undo(output: &str) -> String {
        let mut changes = Changes::default();
        changes.watch(output.as_bytes());
        changes.undo(80).replace(ALWAYS, "|")
    }

    #[test]
    fn what_no_program_touched_is_left_alone() {
        assert_eq!(undo("\x1b[31mred\x1b[?1049h\x1b[>1u\x1b[<u\x1b[?1049l"), "|");
        assert_eq!(undo("\x1b]11;#000\x07"), "|\x1b]111\x1b\\");
    }

    #[test]
    fn keyboard_flags_are_popped_on_the_screen_that_pushed_them() {
        let output = "\x1b[>1u\x1b[?1049h\x1b[>3u\x1b[>5u";
        assert_eq!(undo(output), "\x1b[<2u\x1b[?1049l\x1b[<1u|");
    }
}
