//! What a screen showed at a send, which tells what has been drawn above its cursor since.

use serde::{Deserialize, Serialize};

use super::screen::Text;

/// A hash of each line that was on the screen at a send, and where the cursor was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The line that the terminal's cursor was on.
    pub cursor: u64,
    /// The line at the top of the screen.
    pub top: u64,
    /// Of each line from there on.
    hashes: Vec<u32>,
}

/// FNV-1a. Marks are saved with a screen, so the function never changes.
fn hash(line: &str) -> u32 {
    line.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Mark {
    /// Marks the present screen. `screen` is the text from the top of the screen on.
    pub fn of(screen: &Text) -> Self {
        let hashes = screen.lines.iter().map(|line| hash(line)).collect();
        Self { cursor: screen.cursor_line, top: screen.first, hashes }
    }

    /// Forgets the lines that `screen` no longer shows. A hash would confirm a guess at a line
    /// that has been cleared.
    pub fn retain_shown(&mut self, screen: &Self) {
        self.hashes.retain(|hash| screen.hashes.contains(hash));
    }

    /// Whether `pattern` occurs from the cursor on, or in a line above it that is new. A line that
    /// has only moved is not, but a second copy of it is.
    pub fn is_followed_by(&self, pattern: &regex::Regex, text: &Text) -> bool {
        let (mut old, mut new) = (self.hashes.clone(), Text::default());
        for (number, line) in (text.first..).zip(&text.lines).filter(|(at, _)| *at >= self.top) {
            let above = (number < self.cursor).then(|| hash(line));
            match above.and_then(|hash| old.iter().position(|one| *one == hash)) {
                Some(at) => _ = old.swap_remove(at),
                None => {
                    if number == text.cursor_line {
                        new.cursor_line = new.lines.len() as u64;
                        new.cursor_padding = text.cursor_padding;
                    }
                    new.lines.push(line.clone());
                }
            }
        }
        new.contains(pattern, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(first: u64, lines: &str, cursor_line: u64) -> Text {
        let lines = lines.split('|').map(str::to_owned).collect();
        Text { first, lines, cursor_line, cursor_padding: 0 }
    }

    #[test]
    fn only_what_is_new_above_the_cursor_is_searched() {
        let mark = Mark::of(&text(5, "|done|thinking|>", 8));
        let done = regex::Regex::new("done").unwrap();
        let finds = |first, lines| mark.is_followed_by(&done, &text(first, lines, 8));
        assert!(!finds(5, "|done|thinking|>"));
        assert!(!finds(5, "done|thinking||>"), "it has only moved");
        assert!(!finds(4, "done before||done|thinking|>"), "it was in the history");
        assert!(finds(5, "|done|done|>"), "a second copy");
        assert!(finds(5, "||all done|>"));
        assert!(finds(5, "|||>|done"));
    }
}
