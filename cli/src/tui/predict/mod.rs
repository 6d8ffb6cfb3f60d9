//! Predictive echo: on a slow link, shows what a key will do before the program's answer comes.
//!
//! Keys wait in a queue until the screen shows their effect. Once a letter has been seen to appear,
//! its row is *confirmed*, and the queued keys are tried out on a copy of that row, which is drawn
//! over the screen. Nothing here changes the screen's model. Any doubt drops the confirmed row, so
//! a program that does not echo, such as a password prompt, never gets a prediction.

mod key;
mod line;
mod round_trip;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use berth_screen::Screen;
use tokio::time::Instant;

use self::key::Edit;
use self::line::Line;
use self::round_trip::RoundTrip;
use super::draw::canvas::Cell;

/// An `EchoAck` allows a program 50 ms, and a busy agent takes several times that to draw. A key
/// that has not shown this long after its `EchoAck` was predicted wrongly.
const DRAW_TIMEOUT: Duration = Duration::from_millis(400);
/// More keys than fit in a row, or than anyone types ahead of a link that still works.
const QUEUED_KEYS: usize = 128;

/// When to predict: the setting `client.predict`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Predict {
    /// On a slow link.
    #[default]
    Auto,
    Always,
    Never,
}

/// A row to show in place of the screen's, and the cursor's column in it.
#[derive(Debug, PartialEq, Eq)]
pub struct Overlay {
    pub y: u16,
    pub cursor_x: u16,
    pub cells: Vec<Cell>,
}

/// A key whose effect the screen does not show yet.
struct QueuedKey {
    edit: Edit,
    /// The input number after its last byte.
    seq: u64,
    /// When the `EchoAck` that covers it came.
    acknowledged_at: Option<Instant>,
}

/// The predictions of one pane. It does no I/O, and is given the time.
#[derive(Default)]
pub struct Predictor {
    setting: Predict,
    round_trip: RoundTrip,
    /// Whether the worker sends `EchoAck`s, and the last one told of no password prompt.
    is_allowed: bool,
    keys: VecDeque<QueuedKey>,
    /// The row in which keys are known to be echoed, as it is before the queued keys.
    confirmed: Option<Line>,
    /// Where input may have been going at the last update, to learn from what has changed since.
    candidates: Vec<Line>,
    /// Whether a key has been queued since the last update.
    has_new_key: bool,
}

impl Predictor {
    /// A predictor that knows nothing of the link or the program.
    pub fn new(setting: Predict) -> Self {
        Self { setting, ..Self::default() }
    }

    /// Whether it predicts on this link, and so needs `EchoAck`s.
    pub fn is_on(&self) -> bool {
        match self.setting {
            Predict::Auto => self.round_trip.is_slow(),
            Predict::Always => true,
            Predict::Never => false,
        }
    }

    /// Starts on a new stream, whose attach took `round_trip`.
    pub fn handle_attached(&mut self, round_trip: Duration) {
        self.round_trip.handle_attached(round_trip);
        self.is_allowed = false;
        // Input may be numbered anew, and then no `EchoAck` would ever cover these.
        self.keys.clear();
        self.reset();
    }

    /// Forgets where the input is, as after a snapshot.
    pub fn reset(&mut self) {
        self.confirmed = None;
        self.candidates.clear();
        // The echo of the forgotten keys may yet come, so the last one stays to stand for them.
        self.keys.drain(..self.keys.len().saturating_sub(1));
        self.keys.iter_mut().for_each(|key| key.edit = Edit::Unknown);
    }

    /// Follows one key, or other input, that ends at input number `seq`.
    pub fn handle_key(&mut self, bytes: &[u8], seq: u64, now: Instant) {
        self.round_trip.handle_key(seq, now);
        let Some(edit) = self.is_on().then(|| Edit::of(bytes)).flatten() else { return };
        self.keys.push_back(QueuedKey { edit, seq, acknowledged_at: None });
        self.has_new_key = true;
        if !self.is_allowed || self.keys.len() > QUEUED_KEYS {
            self.reset();
        }
    }

    /// Follows an `InputAck`, which measures the link.
    pub fn handle_input_ack(&mut self, seq: u64, now: Instant) {
        self.round_trip.handle_input_ack(seq, now);
        if !self.is_on() {
            self.is_allowed = false;
            self.keys.clear();
            self.reset();
        }
    }

    /// Follows an `EchoAck`.
    pub fn handle_echo_ack(&mut self, seq: u64, password_prompt: bool, now: Instant) {
        self.is_allowed = !password_prompt && self.is_on();
        if !self.is_allowed {
            self.reset();
        }
        for key in self.keys.iter_mut().take_while(|key| key.seq <= seq) {
            key.acknowledged_at.get_or_insert(now);
        }
    }

    /// Whether a key waits for its echo.
    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// When [`Self::update`] is due even if nothing happens.
    pub fn timeout(&self) -> Option<Instant> {
        Some(self.keys.front()?.acknowledged_at? + DRAW_TIMEOUT)
    }

    /// Judges the queued keys by the screen, and returns what to draw over it.
    pub fn update(&mut self, screen: &Screen, now: Instant) -> Option<Overlay> {
        if self.keys.is_empty() {
            return None;
        }
        let candidates = Line::candidates(screen);
        let is_in_place = self.follow_confirmed(&candidates) || self.learn(&candidates);
        // A half-drawn frame may yet bring the row back. But a key that is typed while the row is
        // gone is meant for whatever has taken its place.
        if std::mem::take(&mut self.has_new_key) && !is_in_place {
            self.confirmed = None;
        }
        while self.timeout().is_some_and(|timeout| timeout <= now) {
            self.keys.pop_front();
            self.confirmed = None;
        }
        self.candidates = if self.keys.is_empty() { Vec::new() } else { candidates };
        self.overlay().filter(|_| is_in_place)
    }

    /// Drops the keys that the confirmed row now shows. Returns false if it is not on the screen.
    fn follow_confirmed(&mut self, candidates: &[Line]) -> bool {
        let Some(mut line) = self.confirmed.clone() else { return false };
        let find = |line: &Line| {
            candidates.iter().find(|it| line.agrees_with(it)).map(|it| line.confirmed_by(it))
        };
        let mut found = find(&line).map(|actual| (0, actual));
        for (count, key) in (1..).zip(&self.keys) {
            if !line.apply(key.edit, false) {
                break;
            }
            // Keys can undo each other, and then only an `EchoAck` tells how far the program is.
            if found.is_none() || key.acknowledged_at.is_some() {
                found = find(&line).map(|actual| (count, actual)).or(found);
            }
        }
        let Some((count, actual)) = found else { return false };
        self.keys.drain(..count);
        self.confirmed = Some(actual);
        true
    }

    /// Confirms a row if queued keys explain how it has changed since the last update.
    fn learn(&mut self, candidates: &[Line]) -> bool {
        // The earliest keys are tried first: the late echo of a command must not be taken for that
        // of the password which is typed after it.
        for first in 0..self.keys.len() {
            let mut before = self.candidates.iter();
            if let Some((end, actual)) = before.find_map(|it| self.find_echo(it, first, candidates))
            {
                self.keys.drain(..end);
                self.confirmed = Some(actual);
                return true;
            }
            let skipped = &self.keys[first];
            if skipped.edit == Edit::Unknown && skipped.acknowledged_at.is_none() {
                break;
            }
        }
        false
    }

    /// The candidate that the keys from index `first` on have made of `before`, and the index after
    /// the last of those keys.
    fn find_echo(&self, before: &Line, first: usize, candidates: &[Line]) -> Option<(usize, Line)> {
        let mut line = before.clone();
        let mut has_proof = false;
        for (end, key) in (1..).zip(&self.keys).skip(first) {
            if !line.apply(key.edit, false) {
                break;
            }
            // A letter that is erased again proves nothing.
            has_proof = key.edit.proves_echo() || has_proof && matches!(key.edit, Edit::Insert(_));
            // In an editor's command mode a letter may only move the cursor over its like.
            let is_echo = |it: &&Line| has_proof && line.agrees_with(it) && !before.looks_like(it);
            if let Some(actual) = candidates.iter().find(is_echo) {
                return Some((end, line.confirmed_by(actual)));
            }
        }
        None
    }

    /// The confirmed row after the queued keys, up to the first whose effect is not known.
    fn overlay(&mut self) -> Option<Overlay> {
        let mut line = self.confirmed.clone().filter(|_| self.has_keys())?;
        let underlines = self.round_trip.is_very_slow();
        if self.keys.iter().take_while(|key| line.apply(key.edit, underlines)).count() == 0 {
            self.confirmed = None;
            return None;
        }
        Some(Overlay { y: line.y, cursor_x: line.caret as u16, cells: line.drawing() })
    }
}
