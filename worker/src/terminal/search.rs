//! A wait for text: where to look next, and when.

use std::time::{Duration, Instant};

use berth_shared::ipc::mark::Mark;
use regex::Regex;

use super::output::Output;

/// A wait looks this many lines above the screen again, for a pattern that spans lines.
const SPANNED_LINES: u64 = 16;
/// Text up to this size, which is more than an ordinary screen, is searched after every read.
const CHEAP_BYTES: usize = 32 * 1024;
/// More text than that, as in a line that never ends, is searched again once this fraction of it
/// has been added. Otherwise the wait would slow the program a hundredfold.
const GROWTH_DIVISOR: usize = 4;
/// Output that stops short of that is searched after this long.
const DELAY: Duration = Duration::from_millis(50);

pub struct Search {
    pattern: Regex,
    /// The lines before this one have been searched.
    from: u64,
    /// Of the send that the wait counts from, until the screen of that send has scrolled away.
    mark: Option<Mark>,
    /// The top line at the last look, and how much more output may come before the next.
    top: u64,
    allowance: usize,
    due: Option<Instant>,
}

impl Search {
    pub fn new(pattern: Regex, cursor: Option<u64>, output: &Output, now: Instant) -> Self {
        let mark = cursor.and_then(|cursor| output.mark(cursor)).cloned();
        Self { pattern, from: cursor.unwrap_or(0), mark, top: 0, allowance: 0, due: Some(now) }
    }

    /// Set while there is output that has not been searched.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Notes `length` bytes of new output, and says whether the text is there.
    pub fn handle_output(&mut self, output: &Output, length: usize, now: Instant) -> bool {
        self.allowance = self.allowance.saturating_sub(length);
        if self.allowance > 0 && self.top == output.top_line() {
            self.due.get_or_insert(now + DELAY);
            return false;
        }
        self.look(output)
    }

    pub fn look(&mut self, output: &Output) -> bool {
        let top = output.top_line();
        let text = output.text(top.min(self.mark.as_ref().map_or(self.from, |mark| mark.top)));
        let found = match &self.mark {
            Some(mark) => mark.is_followed_by(&self.pattern, &text),
            None => text.contains(&self.pattern, self.from),
        };
        let next = top.saturating_sub(SPANNED_LINES).max(self.from);
        self.mark.take_if(|mark| next > mark.cursor);
        let again = self.mark.as_ref().map_or(next, |mark| mark.top);
        let again = text.lines.iter().skip(top.min(again).saturating_sub(text.first) as usize);
        let cost: usize = again.map(String::len).sum();
        self.allowance = if cost > CHEAP_BYTES { cost / GROWTH_DIVISOR } else { 0 };
        (self.from, self.top, self.due) = (next, top, None);
        found
    }
}
