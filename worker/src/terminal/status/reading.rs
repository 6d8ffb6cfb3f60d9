//! A status as the worker's state machines hold it, on the monotonic clock.

use std::time::Instant;

use berth_shared::limits::STATUS_MESSAGE_BYTES;
use berth_shared::status::{Question, Source, StatusState};
use berth_shared::text::one_line;

/// A status, with the evidence for it and the moment at which its state began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub state: StatusState,
    pub source: Source,
    pub message: Option<String>,
    pub question: Option<Question>,
    pub failed: bool,
    pub since: Instant,
}

impl Reading {
    pub fn new(state: StatusState, source: Source, now: Instant) -> Self {
        Self { state, source, message: None, question: None, failed: false, since: now }
    }

    /// Replaces all of it but `since`, which moves only if the state is another.
    pub fn set(&mut self, state: StatusState, source: Source, message: Option<&str>, now: Instant) {
        let since = if state == self.state { self.since } else { now };
        let message = message.map(|text| one_line(text, STATUS_MESSAGE_BYTES));
        *self = Self {
            message: message.filter(|it| !it.is_empty()),
            ..Self::new(state, source, since)
        };
    }

    /// A turn has ended in an error, which a person has to see to.
    pub fn fail(&mut self, source: Source, error: Option<&str>, now: Instant) {
        self.set(StatusState::NeedsInput, source, error, now);
        self.failed = true;
    }

    /// Whether the program waits for its next task.
    pub fn is_at_rest(&self) -> bool {
        self.state == StatusState::Idle || self.failed
    }
}
