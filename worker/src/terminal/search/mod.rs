//! Waits for text. The loop only copies out what is new, once for all waits; a thread searches it.
//!
//! After each read, the lines that it changed on the screen are handed over, since the next read
//! may overwrite them. Less often, so are the lines that have left the screen and the whole screen,
//! in one piece, for patterns that span lines.

mod lane;
mod matcher;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use berth_screen::Passage;
use berth_shared::Result;
use berth_shared::ipc::mark::Mark;

use self::lane::Lane;
pub use self::lane::WAKE;
use super::output::{Fed, Output};
use super::share::{Access, Shares};

/// Under a flood, the lines that have left the screen are handed over in pieces of this size at
/// least, beside which the screen that comes with each piece costs little.
const PIECE_BYTES: usize = 64 * 1024;
/// Otherwise the whole screen is handed over at about this many bytes a second at most.
const SCREEN_RATE: f64 = 512.0 * 1024.0;
const SCREEN_PAUSE: std::ops::RangeInclusive<f64> = 0.01..=1.0;
/// How long an ended terminal's worker stays for searches that are behind, and how long if they are
/// a guest's or someone waits for the close.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);
const SHORT_FINISH_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a thread is looked at while the loop waits for it to catch up.
const LANE_POLL: Duration = Duration::from_millis(2);

/// One wait. Its caller's connection holds the only lasting reference, so hanging up cancels it.
#[derive(Debug)]
pub struct Wait {
    pattern: String,
    /// Lines before this one do not count.
    from: u64,
    /// Of the send that the wait counts from.
    mark: Option<Mark>,
    outcome: OnceLock<Result<()>>,
}

impl Wait {
    fn new(pattern: String, cursor: Option<u64>, output: &Output) -> Self {
        let mark = cursor.and_then(|cursor| output.mark(cursor)).cloned();
        let from = mark.as_ref().map_or(cursor.unwrap_or(0), |mark| mark.top);
        Self {
            pattern,
            from: from.max(output.screen().first_line()),
            mark,
            outcome: OnceLock::new(),
        }
    }

    /// Set once the text has been found, or the search has failed.
    pub fn outcome(&self) -> Option<Result<()>> {
        self.outcome.get().cloned()
    }
}

/// Decides what to copy out of the screen for the waits, and when.
struct Feed {
    /// The size of the last look at the whole screen, less the lines that had left it.
    screen_bytes: usize,
    next_look: Instant,
    /// Whether there has been output since that look.
    is_stale: bool,
    /// Not yet handed over.
    passages: Vec<Arc<Passage>>,
}

impl Feed {
    fn new(output: &mut Output, now: Instant) -> Self {
        output.take_recent();
        Self { screen_bytes: 0, next_look: now, is_stale: false, passages: Vec::new() }
    }

    fn handle_output(&mut self, output: &mut Output, fed: &Fed, now: Instant) {
        if fed.cleared || fed.faulted {
            self.look(output, now);
            // The transcript's last lines would come again, and reach waits that begin later.
            output.stop_transcript();
            output.take_recent();
        } else if output.screen().transcript_bytes() >= PIECE_BYTES.max(self.screen_bytes) {
            self.look(output, now);
        } else {
            self.passages.extend(output.take_changed().into_iter().map(Arc::new));
            self.is_stale = true;
        }
    }

    /// Looks at the whole screen if that is due, and else says when it will be.
    fn poll(&mut self, output: &mut Output, now: Instant) -> Option<Instant> {
        if self.is_stale && now >= self.next_look {
            self.look(output, now);
        }
        self.is_stale.then_some(self.next_look)
    }

    fn look(&mut self, output: &mut Output, now: Instant) {
        let scrolled = output.screen().transcript_bytes();
        let passage = output.take_recent();
        self.screen_bytes = passage.text.len().saturating_sub(scrolled);
        let pause = (self.screen_bytes as f64 / SCREEN_RATE)
            .clamp(*SCREEN_PAUSE.start(), *SCREEN_PAUSE.end());
        self.next_look = now + Duration::from_secs_f64(pause);
        self.is_stale = false;
        self.passages.push(Arc::new(passage));
    }
}

/// All the waits for text of a terminal.
pub struct Searches {
    /// `None` while there is no wait.
    feed: Option<Feed>,
    /// By [`Access`], so that a guest's patterns hold up no one but guests.
    lanes: [Lane; 2],
    /// When the terminal ended, and whether by then or since it was closed.
    ended: Option<(Instant, bool)>,
    is_unfinished: bool,
}

impl Searches {
    pub fn new() -> Self {
        Self { feed: None, lanes: Access::ALL.map(Lane::new), ended: None, is_unfinished: false }
    }

    /// Begins a wait for `pattern`, from the line `cursor` on or else in all that is held.
    pub fn start(
        &mut self,
        pattern: String,
        cursor: Option<u64>,
        access: Access,
        output: &mut Output,
        now: Instant,
    ) -> Arc<Wait> {
        let wait = Arc::new(Wait::new(pattern, cursor, output));
        // After the end, the gateway finds the same text in the last screen.
        if self.ended.is_none() {
            self.feed.get_or_insert_with(|| Feed::new(output, now));
            // What was copied before the wait began may have been cleared since.
            self.hand_over();
            self.lanes[access as usize].start(&wait);
        }
        wait
    }

    /// Whether any search is waiting for output.
    pub fn is_watching(&self) -> bool {
        self.feed.is_some()
    }

    /// Copies out what one read has added to `output`.
    pub fn handle_output(&mut self, output: &mut Output, fed: &Fed, now: Instant) {
        if let Some(feed) = &mut self.feed {
            feed.handle_output(output, fed, now);
        }
    }

    /// No more output will come, so the searches get all that is left, and a deadline.
    pub fn finish(&mut self, closed: bool, output: &mut Output, now: Instant) {
        let since = self.ended.map_or(now, |(since, _)| since);
        self.ended = Some((since, closed));
        if let Some(feed) = self.feed.as_mut().filter(|feed| feed.is_stale) {
            feed.look(output, now);
        }
    }

    /// Whether, at the last [`Searches::poll`] after the end, some output was still to be searched.
    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// Hands the threads what is due, and says when to call again.
    pub fn poll(
        &mut self,
        output: &mut Output,
        shares: &mut Shares,
        now: Instant,
    ) -> Option<Instant> {
        self.is_unfinished = false;
        let mut wake = self.feed.as_mut()?.poll(output, now);
        self.hand_over();
        for (lane, access) in self.lanes.iter_mut().zip(Access::ALL) {
            let again = match self.ended {
                None => lane.search_history(output, &mut shares[access].reads, now),
                Some((since, closed)) => {
                    let is_short = closed || access == Access::ReadOnly;
                    let timeout = if is_short { SHORT_FINISH_TIMEOUT } else { FINISH_TIMEOUT };
                    let is_done = lane.finish(now >= since + timeout);
                    self.is_unfinished |= !is_done;
                    (!is_done).then_some(now + LANE_POLL)
                }
            };
            wake = wake.into_iter().chain(again).min();
        }
        if !self.lanes.iter_mut().any(Lane::has_waits) {
            self.feed = None;
            output.stop_transcript();
        }
        wake
    }

    fn hand_over(&mut self) {
        if let Some(feed) = self.feed.as_mut().filter(|feed| !feed.passages.is_empty()) {
            self.lanes.iter_mut().for_each(|lane| lane.push(&feed.passages));
            feed.passages.clear();
        }
    }
}
