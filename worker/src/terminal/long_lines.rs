//! Gets a line of any length to a program that lets the kernel edit its input.
//!
//! The kernel holds 4,095 bytes of an unfinished line and silently drops the rest. The end-of-file
//! character makes it hand over what it holds, with no line break, so one is put in before the line
//! is full. On an empty line that character would end the program's input, so it only ever follows
//! an ordinary byte in the same write.

/// A little under the kernel's limit, to leave room for control bytes before the next ordinary one.
const HANDOVER_BYTES: usize = 4080;
/// What leaves the kernel with no unfinished line: Enter, Ctrl+C, Ctrl+D, Ctrl+U, Ctrl+Z and Ctrl+\.
const LINE_ENDS: &[u8] = b"\n\r\x03\x04\x15\x1a\x1c";

/// Tracks how much of an unfinished line the kernel holds.
#[derive(Debug, Default)]
pub struct LongLines {
    /// Bytes written since the last line break or handover. The kernel holds no more than these.
    unfinished: usize,
}

impl LongLines {
    /// Passes `bytes` to `write` until that takes no more, and returns how many of them it took.
    /// `eof_character` gives the terminal's end-of-file character, or `None` if the program reads
    /// keys, for which there is no limit.
    pub fn write(
        &mut self,
        bytes: &[u8],
        eof_character: impl Fn() -> Option<u8>,
        mut write: impl FnMut(&[u8]) -> usize,
    ) -> usize {
        let mut rest = bytes;
        while let Some(&next) = rest.first() {
            if self.unfinished >= HANDOVER_BYTES && (next == b'\t' || !next.is_ascii_control()) {
                let Some(eof) = eof_character() else {
                    self.unfinished = 0;
                    continue;
                };
                match write(&[next, eof]) {
                    0 => break,
                    1 => self.unfinished += 1,
                    _ => self.unfinished = 0,
                }
                rest = &rest[1..];
                continue;
            }
            let room = HANDOVER_BYTES.saturating_sub(self.unfinished).clamp(1, rest.len());
            let (taken, left) = rest.split_at(write(&rest[..room]));
            let after_break = taken.iter().rev().position(|byte| LINE_ENDS.contains(byte));
            self.unfinished = after_break.unwrap_or(self.unfinished + taken.len());
            rest = left;
            if taken.len() < room {
                break;
            }
        }
        bytes.len() - rest.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const EOF: u8 = 4;

    #[test]
    fn a_line_that_was_discarded_does_not_count_and_tabs_do() {
        let handovers = |typed: String| {
            let mut count = 0;
            LongLines::default().write(
                typed.as_bytes(),
                || Some(EOF),
                |bytes| {
                    count += usize::from(bytes.contains(&EOF));
                    bytes.len()
                },
            );
            count
        };
        assert_eq!(handovers(format!("{}\x03a short line", "a".repeat(4075))), 0);
        assert_eq!(handovers("\t".repeat(6000)), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_line_fills_the_kernels_buffer_and_no_byte_is_lost(
            lengths in prop::collection::vec(0..10_000usize, 1..5),
            room in 2..6000usize,
            reads_lines: bool,
        ) {
            let line = |&length| "a\té".bytes().cycle().take(length).chain([b'\n']);
            let typed: Vec<u8> = lengths.iter().flat_map(line).collect();
            let (mut lines, mut written, mut next) = (LongLines::default(), Vec::new(), 0);
            while next < typed.len() {
                next += lines.write(&typed[next..], || reads_lines.then_some(EOF), |bytes| {
                    written.extend(bytes.iter().take(room));
                    bytes.len().min(room)
                });
            }
            if reads_lines {
                let mut held = written.split(|byte| [b'\n', EOF].contains(byte));
                prop_assert!(held.all(|part| part.len() < 4096));
                prop_assert!(written.windows(2).all(|pair| pair[1] != EOF || pair[0] != b'\n'));
                written.retain(|byte| *byte != EOF);
            }
            prop_assert!(written == typed);
        }
    }
}
