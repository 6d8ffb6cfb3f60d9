//! Asks the user's terminal for its colours, so that programs which query them are told the truth.
//!
//! The answers come mixed with the keys. The server takes programs' own queries out of the stream,
//! so every such answer is to one of these. A terminal that does not know the query says nothing.

use std::time::Duration;

use berth_screen::parse_color;
use berth_shared::frame::Theme;
use tokio::time::Instant;

/// OSC 10, 11 and 12: the foreground, the background and the cursor. Last comes the query for device
/// attributes, which every terminal answers, so that its answer marks the end.
pub const QUERY: &str = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b]12;?\x1b\\\x1b[c";
/// How a colour begins, and how the device attributes do. No key's code begins like either.
const OPENINGS: [&[u8]; 2] = [b"\x1b]1", b"\x1b[?"];
/// More than any answer takes.
const ANSWER_BYTES: usize = 96;
/// For this long after the query, even a lone Escape may be the start of an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// An attach that ends sooner than this after the query stays for the answers.
const STAY: Duration = Duration::from_secs(1);
/// What begins like an answer, and does not go on within this time, is keys after all.
const HOLD_TIMEOUT: Duration = Duration::from_millis(500);

/// Parts the answers to [`QUERY`] from the keys.
pub struct Colours {
    asked_at: Instant,
    /// When the terminal last sent something.
    read_at: Instant,
    /// In the order of [`QUERY`].
    answers: [Option<[u8; 3]>; 3],
    /// The device attributes have come, so no more answers will.
    is_complete: bool,
    /// The start of an answer whose end has not come yet.
    held: Vec<u8>,
}

impl Colours {
    /// Starts waiting for the answers to a query that is sent now.
    pub fn new() -> Self {
        let now = Instant::now();
        let (answers, is_complete, held) = Default::default();
        Self { asked_at: now, read_at: now, answers, is_complete, held }
    }

    /// Waits until what is held back has turned out to be keys, and returns it. Safe to cancel.
    pub async fn overdue_keys(&mut self) -> Vec<u8> {
        if self.held.is_empty() {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep_until(self.read_at + HOLD_TIMEOUT).await;
        std::mem::take(&mut self.held)
    }

    /// Until when it is worth staying for answers, if any is missing.
    pub fn awaited_until(&self) -> Option<Instant> {
        (!self.is_complete).then(|| self.asked_at + STAY)
    }

    /// The terminal's colours, once it has told them.
    pub fn theme(&self) -> Option<Theme> {
        let [foreground, background, cursor] = self.answers;
        let (foreground, background) = foreground.zip(background)?;
        Some(Theme { foreground, background, cursor: cursor.unwrap_or(foreground), palette: None })
    }

    /// Takes the answers out of what the terminal has sent, and returns the keys.
    pub fn extract(&mut self, input: &[u8]) -> Vec<u8> {
        let input = [&std::mem::take(&mut self.held), input].concat();
        let mut keys = Vec::with_capacity(input.len());
        let mut rest = input.as_slice();
        self.read_at = Instant::now();
        let is_expected = self.read_at < self.asked_at + ANSWER_TIMEOUT;
        while let Some(&first) = rest.first() {
            let opens = |it: &&[u8]| rest.starts_with(it) || (is_expected && it.starts_with(rest));
            if !self.is_complete && OPENINGS.iter().any(opens) {
                match answer_at(rest) {
                    Some((text, length)) if self.record(text).is_some() => {
                        rest = &rest[length..];
                        continue;
                    }
                    None if rest.len() < ANSWER_BYTES && !rest.contains(&b'\r') => {
                        self.held = rest.to_vec();
                        break;
                    }
                    _ => {}
                }
            }
            keys.push(first);
            rest = &rest[1..];
        }
        keys
    }

    /// Keeps an answer such as `11;rgb:ffff/ffff/dddd`. Returns `None` for what is no answer.
    fn record(&mut self, text: &[u8]) -> Option<()> {
        if text.starts_with(b"?") {
            self.is_complete = text.ends_with(b"c");
            return self.is_complete.then_some(());
        }
        let (number, colour) = str::from_utf8(text).ok()?.split_once(';')?;
        let slot = ["10", "11", "12"].iter().position(|known| *known == number)?;
        // Some terminals add the opacity, as `rgba:r/g/b/a`.
        let opaque = colour.strip_prefix("rgba:").and_then(|channels| channels.rsplit_once('/'));
        let colour = opaque.map_or(colour.to_owned(), |(channels, _)| format!("rgb:{channels}"));
        self.answers[slot] = Some(parse_color(&colour)?);
        Some(())
    }
}

/// The text of the OSC or CSI at the start of `input`, and the length of the whole sequence, if it
/// has ended.
fn answer_at(input: &[u8]) -> Option<(&[u8], usize)> {
    (2..input.len().min(ANSWER_BYTES)).find_map(|at| match input[at..] {
        [b'@'..=b'~', ..] if input[1] == b'[' => Some((&input[2..=at], at + 1)),
        [7, ..] => Some((&input[2..at], at + 1)),
        [0x1b, b'\\', ..] => Some((&input[2..at], at + 2)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_taken_out_of_the_keys_even_when_a_read_ends_inside_one() {
        let input = b"a\x1b]10;rgb:10/20/30\x07b\x1b]11;rgba:ffff/ffff/dddd/ffff\x1b\\\x1b[?1u\x1b[?62;22c\x1b]c";
        for cut in 0..=input.len() {
            let mut colours = Colours::new();
            let keys = [colours.extract(&input[..cut]), colours.extract(&input[cut..])].concat();
            assert_eq!(keys, b"ab\x1b[?1u\x1b]c", "cut at {cut}");
            assert_eq!(colours.awaited_until(), None, "the cursor's colour will never come");
            let theme = colours.theme().unwrap();
            assert_eq!((theme.cursor, theme.background), ([16, 32, 48], [255, 255, 221]));
        }
    }

    #[tokio::test]
    async fn keys_that_are_held_back_come_after_a_pause() {
        let mut colours = Colours::new();
        assert_eq!(colours.extract(b"\x1b]1abc\x03"), b"");
        assert_eq!(colours.overdue_keys().await, b"\x1b]1abc\x03");
    }

    #[test]
    fn text_that_only_begins_like_an_answer_is_passed_on() {
        let mut colours = Colours::new();
        let keys = [colours.extract(b"\x1b]1"), colours.extract(b"23\r\x1b]1337;x\x07")].concat();
        assert_eq!(keys, b"\x1b]123\r\x1b]1337;x\x07");
    }
}
