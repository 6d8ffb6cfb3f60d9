//! Works out the status of a program with no profile: a state machine that is given the time.
//!
//! What a program says of itself is a claim, which stands until something contradicts it. With no
//! claim, recent output means `working`, and in silence its processes tell.

use std::time::{Duration, Instant};

use berth_screen::Cue;
use berth_shared::status::{Source, StatusState};
use berth_shared::time::Span;

use super::reading::Reading;
use crate::terminal::foreground::{Activity, SAMPLE_INTERVAL};

/// The silence after which the processes are looked at. A spinner or a clock draws at least once a second.
pub const QUIET: Duration = Duration::from_secs(2);
/// Output this soon after a key, a resize or a change of focus is only the answer to it.
pub const ECHO: Duration = Duration::from_millis(300);
/// A program that prints on for this long after it claimed to wait is not waiting.
pub const OUTLASTED: Duration = Duration::from_secs(5);
/// A program that is silent for this long after it claimed to work may not be.
pub const STALE: Duration = Duration::from_secs(60);
/// How soon a silent program is looked at again. While it only waits, the pause doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Claim {
    at: Instant,
    /// Set by a report that says how long it holds.
    until: Option<Instant>,
}

/// The state machine behind one terminal's status. It does no I/O: `handle_*` takes in what
/// happens, and `poll` the passing of time.
#[derive(Debug)]
pub struct Tracker {
    reading: Reading,
    /// Set while `reading` is a claim.
    claim: Option<Claim>,
    /// The first and the last moment of the latest run of output.
    run: Option<(Instant, Instant)>,
    echo_until: Instant,
    /// What the title last said.
    title: Option<StatusState>,
    /// Between a shell's marks for a command and for its next prompt.
    in_command: bool,
    /// When the processes of a silent program are looked at next, and the pause after that.
    probe: Option<(Instant, Duration)>,
    longest_pause: Duration,
}

impl Tracker {
    /// Starts as `unknown`. A program that waits in silence is looked at once in `longest_pause`.
    pub fn new(longest_pause: Duration, now: Instant) -> Self {
        Self {
            reading: Reading::new(StatusState::Unknown, Source::Process, now),
            claim: None,
            run: None,
            echo_until: now,
            title: None,
            in_command: false,
            probe: None,
            longest_pause,
        }
    }

    /// Forgets all that it knew, for when an agent has come or gone.
    pub fn reset(&mut self, now: Instant) {
        *self = Self::new(self.longest_pause, now);
        self.stir(Source::Output, now);
    }

    /// The present status.
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Counts output as work, unless it is an echo or a claim still stands.
    pub fn handle_output(&mut self, now: Instant) {
        if now < self.echo_until {
            return;
        }
        let first = self.prolong_run(now);
        let gives_way = match &self.claim {
            Some(Claim { until: Some(_), .. }) => false,
            Some(claim) => {
                self.reading.state != StatusState::Working && now >= first.max(claim.at) + OUTLASTED
            }
            None => true,
        };
        if gives_way {
            self.guess(StatusState::Working, Source::Output, now);
        }
    }

    /// Notes typed or sent input. With `enters`, the input hands the program something to do.
    pub fn handle_input(&mut self, enters: bool, now: Instant) {
        if enters {
            self.echo_until = now;
            return self.stir(Source::Input, now);
        }
        self.handle_nudge(now);
        match (self.reading.state, self.reading.source) {
            // One key may be the whole answer, or may interrupt the work; the output will tell.
            (StatusState::NeedsInput, _) | (StatusState::Working, Source::Report) => {
                self.stir(Source::Input, now);
            }
            (StatusState::Unknown, _) => self.probe = Some((now + ECHO, FIRST_PAUSE)),
            _ => {}
        }
    }

    /// Notes something that makes a program draw but gives it no work, such as a resize. Output
    /// within [`ECHO`] of it does not count.
    pub fn handle_nudge(&mut self, now: Instant) {
        self.echo_until = now + ECHO;
    }

    /// Takes a bell, a notification, a progress bar or a shell's mark as evidence of the status.
    pub fn handle_cue(&mut self, cue: Cue, now: Instant) {
        let Reading { state, source, .. } = self.reading;
        // A hook knows better than a notification whether the turn is over or a question is open.
        let is_reported =
            source == Source::Report && self.claim.is_some() && state != StatusState::Working;
        let is_waiting = state == StatusState::NeedsInput;
        match cue {
            Cue::Bell | Cue::Notification(_) if is_reported => {}
            // A shell rings at a key that it cannot complete.
            Cue::Bell if is_waiting || now < self.echo_until => {}
            Cue::Bell => self.claim(StatusState::NeedsInput, Source::Bell, None, now),
            Cue::Notification(text) => {
                self.claim(StatusState::NeedsInput, Source::Notification, Some(&text), now);
            }
            Cue::Progress(true) if !is_waiting && !is_reported => {
                self.claim(StatusState::Working, Source::Progress, None, now);
            }
            Cue::Progress(false) if source == Source::Progress => {
                self.claim(StatusState::Idle, Source::Progress, None, now);
            }
            Cue::Progress(_) => {}
            Cue::Command => {
                self.in_command = true;
                self.stir(Source::Shell, now);
            }
            Cue::Prompt => {
                self.in_command = false;
                // Whoever reported has gone, but the bell of `make; tput bel` is meant to be seen.
                if !matches!(source, Source::Bell | Source::Notification) {
                    self.claim(StatusState::Idle, Source::Shell, None, now);
                }
            }
        }
    }

    /// `says` is what the present title says. Only a change counts, since a spinner may turn once
    /// more after a report.
    pub fn handle_title(&mut self, says: Option<StatusState>, now: Instant) {
        let Reading { state, source, .. } = self.reading;
        let is_own = source == Source::Title && self.claim.is_some();
        let changed = std::mem::replace(&mut self.title, says) != says;
        match says {
            // A title that asks for attention blinks, which is no sign of work.
            Some(StatusState::NeedsInput) if state == StatusState::NeedsInput => {
                self.claim.iter_mut().for_each(|claim| claim.at = now);
            }
            // A spinner also stops for a question.
            Some(StatusState::Idle) if state == StatusState::NeedsInput && !is_own => {}
            Some(says) if changed && (says != state || self.claim.is_none()) => {
                self.claim(says, Source::Title, None, now);
            }
            None if is_own => self.stir(Source::Output, now),
            _ => {}
        }
    }

    /// Takes an agent's own report as a claim, which holds for its `ttl` if it has one.
    pub fn handle_report(
        &mut self,
        state: StatusState,
        message: Option<&str>,
        ttl: Option<Span>,
        now: Instant,
    ) {
        self.claim(state, Source::Report, message, now);
        self.claim.iter_mut().for_each(|claim| claim.until = ttl.map(|ttl| now + ttl.0));
    }

    /// Takes a hook's word that the turn has ended in an error.
    pub fn handle_failure(&mut self, error: Option<&str>, now: Instant) {
        self.claim(StatusState::NeedsInput, Source::Report, error, now);
        self.reading.failed = true;
    }

    /// Has the processes looked at now, if the status rests on an earlier look at them. A program
    /// can begin to compute, or to read, without a sign.
    pub fn doubt(&mut self, now: Instant) {
        if self.run.is_none() && self.reading.source == Source::Output {
            self.probe = Some((now, self.probe.map_or(FIRST_PAUSE, |(_, pause)| pause)));
        }
    }

    /// Lets time pass, and says when to call again. An idle program needs no timer.
    ///
    /// `look` tells what the processes are doing, and whether the program reads keys.
    pub fn poll(
        &mut self,
        now: Instant,
        look: impl FnOnce() -> (Activity, bool),
    ) -> Option<Instant> {
        if now < self.due()? {
            return self.due();
        }
        let pause = self.probe.take().map_or(FIRST_PAUSE, |(_, pause)| pause);
        self.run.take_if(|(_, last)| now >= *last + QUIET);
        let was_claimed = self.claim.take().is_some();
        let mut again = |after: Duration, next: Duration| self.probe = Some((now + after, next));
        let (state, source) = match self.reading.state {
            _ if self.run.is_some() => (StatusState::Working, Source::Output),
            StatusState::Working if was_claimed => (StatusState::Unknown, self.reading.source),
            _ => match look() {
                // A silent build works; a silent editor or agent waits.
                (_, false) if self.in_command => (StatusState::Working, Source::Shell),
                (Activity::Sampling, _) => {
                    again(SAMPLE_INTERVAL, pause);
                    return self.due();
                }
                (Activity::Computing, _) => {
                    again(FIRST_PAUSE, FIRST_PAUSE);
                    (StatusState::Working, Source::Process)
                }
                (Activity::Unclear, _) => {
                    again(pause, self.longest_pause.min(pause * 2));
                    (StatusState::Unknown, Source::Output)
                }
                (Activity::Reading, _) => (StatusState::Idle, Source::Output),
            },
        };
        self.reading.set(state, source, None, now);
        self.due()
    }

    /// When [`Tracker::poll`] has something to do.
    pub fn due(&self) -> Option<Instant> {
        let last = self.run.map(|(_, last)| last);
        match (&self.claim, self.reading.state, last) {
            (Some(Claim { until: Some(until), .. }), ..) => Some(*until),
            (Some(claim), StatusState::Working, _) => {
                Some(last.unwrap_or(claim.at).max(claim.at) + STALE)
            }
            (Some(_), ..) => None,
            (None, StatusState::Working, Some(last)) => Some(last + QUIET),
            (None, ..) => self.probe.map(|(at, _)| at),
        }
    }

    /// Returns when the run began.
    fn prolong_run(&mut self, now: Instant) -> Instant {
        let going_on = self.run.filter(|(_, last)| now < *last + QUIET);
        let first = going_on.map_or(now, |(first, _)| first);
        (self.run, self.probe) = (Some((first, now)), None);
        first
    }

    /// A sign of work that lasts as one piece of output does.
    fn stir(&mut self, source: Source, now: Instant) {
        self.prolong_run(now);
        self.guess(StatusState::Working, source, now);
    }

    fn guess(&mut self, state: StatusState, source: Source, now: Instant) {
        // The first sign of work stands for the whole run of it, which saves every client a change.
        let is_known = self.reading.state == state;
        if self.claim.take().is_some() || !is_known || source == Source::Shell {
            self.reading.set(state, source, None, now);
        }
    }

    /// Records what the program says of itself.
    fn claim(&mut self, state: StatusState, source: Source, message: Option<&str>, now: Instant) {
        self.claim = Some(Claim { at: now, until: None });
        self.reading.set(state, source, message, now);
    }
}
