//! Feeds the tracker of a terminal's status, and tells the gateway what it finds.

#[cfg(test)]
mod tests;
mod tracker;

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::Notice;
use berth_shared::status::{Source, Status, StatusState};
use berth_shared::time::Timestamp;

use self::tracker::Reading;
pub use self::tracker::Tracker;
use super::Worker;

/// Every change goes to every client, and a program can make thousands a second.
const PAUSE: Duration = Duration::from_millis(250);

/// The reading that the report holds, and when it was put there.
pub type Told = Option<(Reading, Instant)>;

/// Whether typed bytes hold an Enter, plain or in the kitty keyboard protocol.
pub fn enters(input: &[u8]) -> bool {
    input.iter().any(|byte| matches!(byte, b'\r' | b'\n')) || input.ends_with(b"\x1b[13u")
}

/// What the titles of Claude Code, Codex and Gemini CLI say by their first character or words.
fn read_title(title: &str) -> Option<StatusState> {
    match title.chars().next()? {
        '✋' => Some(StatusState::NeedsInput),
        '[' if title.contains("] Action Required") => Some(StatusState::NeedsInput),
        '\u{2801}'..='\u{28ff}' | '◐'..='◓' | '✦' => Some(StatusState::Working),
        '✳' | '◇' => Some(StatusState::Idle),
        _ => None,
    }
}

impl Worker {
    /// Passes new output, with its title and cues, on to the tracker and to a waiting prompt.
    pub(super) fn note_output(&mut self, now: Instant) {
        self.status.handle_output(now);
        self.status.handle_title(self.output.title().and_then(read_title), now);
        self.output.take_cues().into_iter().for_each(|cue| self.status.handle_cue(cue, now));
        self.prompt.iter_mut().for_each(|prompt| prompt.handle_output(now));
    }

    /// Writes queued input, and says when to call again. To the tracker, a submit counts as input
    /// from the paste until its Enter has been written.
    pub(super) fn flush_input(&mut self, now: Instant) -> Option<Instant> {
        let was_settling = self.input.is_settling();
        let wake = self.input.flush(&mut self.program, now);
        match (was_settling, self.input.is_settling()) {
            (_, true) => self.status.handle_pending_input(now),
            (true, false) => self.status.handle_input(true, now),
            (false, false) => {}
        }
        wake
    }

    /// Runs the tracker's timers, and tells of a change at most once a [`PAUSE`]. Says when to call
    /// again.
    pub(super) fn advance_status(&mut self, now: Instant) -> Option<Instant> {
        let wake = self.status.poll(now, || !self.program.reads_lines());
        match &self.told_status {
            Some((told, _)) if told == self.status.reading() => {}
            Some((_, at)) if now < *at + PAUSE => return Some(*at + PAUSE),
            _ => self.tell_status(now),
        }
        wake
    }

    /// Sends the gateway the report at once, if the status has changed.
    pub(super) fn tell_status(&mut self, now: Instant) {
        if self.refresh_status(now) {
            self.notify(&Notice::Report(Box::new(self.report.clone())));
        }
    }

    /// Brings the report up to date, and says whether it was not.
    pub(super) fn refresh_status(&mut self, now: Instant) -> bool {
        let (reading, told) = (self.status.reading(), self.told_status.as_ref());
        let told = told.map(|(told, _)| told);
        // The gateway reads a report with no status as `unknown`, so that first state is never
        // sent, which saves most terminals a change.
        if told == Some(reading) || reading.source == Source::Process {
            return false;
        }
        let (number, earlier) = self.report.status.take().unwrap_or_default();
        let since = match told.is_some_and(|told| told.since == reading.since) {
            true => earlier.since,
            // Never the same as the last, so that it tells two calls for input apart.
            false => Timestamp::now().max(earlier.since + Duration::from_millis(1)),
        };
        let Reading { state, source, message, .. } = reading.clone();
        self.report.status = Some((number + 1, Status { state, source, since, message }));
        self.told_status = Some((reading.clone(), now));
        true
    }
}
