//! Works out a terminal's status from what passes through it: a state machine that is given the time.
//!
//! What a program says of itself is a claim, which stands until something contradicts it. With no
//! claim, recent output means `working` and silence `idle`.

use std::time::{Duration, Instant};

use berth_screen::Cue;
use berth_shared::limits::STATUS_MESSAGE_BYTES;
use berth_shared::methods::AgentReport;
use berth_shared::status::{Source, StatusState};

/// The silence that counts as idle. A spinner or a clock draws at least once a second.
pub const QUIET: Duration = Duration::from_secs(2);
/// Output this soon after a key, a resize or a change of focus is only the answer to it.
pub const ECHO: Duration = Duration::from_millis(300);
/// A program that prints on for this long after it claimed to wait is not waiting.
pub const OUTLASTED: Duration = Duration::from_secs(5);
/// A program that is silent for this long after it claimed to work may not be.
pub const STALE: Duration = Duration::from_secs(60);

/// A status, with the evidence for it and the moment at which its state began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub state: StatusState,
    pub source: Source,
    pub message: Option<String>,
    pub since: Instant,
}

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
}

impl Tracker {
    /// Starts as `working` if a prompt waits to be typed, and else as `unknown`.
    pub fn new(has_prompt: bool, now: Instant) -> Self {
        let (state, source) = match has_prompt {
            true => (StatusState::Working, Source::Prompt),
            false => (StatusState::Unknown, Source::Process),
        };
        let reading = Reading { state, source, message: None, since: now };
        Self { reading, claim: None, run: None, echo_until: now, title: None, in_command: false }
    }

    /// The present status.
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Counts output as work, unless it is an echo, a claim still stands or a prompt is untyped.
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
            None => self.reading.source != Source::Prompt,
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
            (StatusState::Unknown, _) => self.guess(StatusState::Idle, Source::Input, now),
            _ => {}
        }
    }

    /// Notes that input is still on its way to the program, which therefore cannot have finished
    /// with it.
    pub fn handle_pending_input(&mut self, now: Instant) {
        self.prolong_run(now);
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
    pub fn handle_report(&mut self, report: AgentReport, now: Instant) {
        self.claim(report.state, Source::Report, report.message.as_deref(), now);
        self.claim.iter_mut().for_each(|claim| claim.until = report.ttl.map(|ttl| now + ttl.0));
    }

    /// Lets time pass, and says when to call again. A status that is at rest needs no timer.
    pub fn poll(&mut self, now: Instant, reads_keys: impl FnOnce() -> bool) -> Option<Instant> {
        if now < self.due()? {
            return self.due();
        }
        let is_printing = self.run.is_some_and(|(_, last)| now < last + QUIET);
        let (state, source) = match self.reading.state {
            _ if is_printing => (StatusState::Working, Source::Output),
            StatusState::Working if self.claim.is_some() => {
                (StatusState::Unknown, self.reading.source)
            }
            // A silent build works; a silent editor or agent waits.
            _ if self.in_command && !reads_keys() => (StatusState::Working, Source::Shell),
            _ => (StatusState::Idle, Source::Output),
        };
        self.run = self.run.filter(|_| is_printing);
        self.claim = None;
        self.set(state, source, None, now);
        self.due()
    }

    fn due(&self) -> Option<Instant> {
        let last = self.run.map(|(_, last)| last);
        match (&self.claim, self.reading.state) {
            (Some(Claim { until: Some(until), .. }), _) => Some(*until),
            (Some(claim), StatusState::Working) => {
                Some(last.unwrap_or(claim.at).max(claim.at) + STALE)
            }
            (None, StatusState::Working) if self.reading.source != Source::Prompt => {
                Some(last? + QUIET)
            }
            _ => None,
        }
    }

    /// Returns when the run began.
    fn prolong_run(&mut self, now: Instant) -> Instant {
        let going_on = self.run.filter(|(_, last)| now < *last + QUIET);
        let first = going_on.map_or(now, |(first, _)| first);
        self.run = Some((first, now));
        first
    }

    /// A sign of work that lasts as one piece of output does.
    fn stir(&mut self, source: Source, now: Instant) {
        self.prolong_run(now);
        self.guess(StatusState::Working, source, now);
    }

    fn guess(&mut self, state: StatusState, source: Source, now: Instant) {
        // The first sign of work stands for the whole run of it, which saves every client a change.
        let is_known = self.reading.state == state && self.reading.source != Source::Prompt;
        if self.claim.take().is_some() || !is_known || source == Source::Shell {
            self.set(state, source, None, now);
        }
    }

    /// Records what the program says of itself. It is ignored while a prompt is untyped, since an
    /// agent that is idle before it has its prompt has not finished.
    fn claim(&mut self, state: StatusState, source: Source, message: Option<&str>, now: Instant) {
        if self.reading.source != Source::Prompt {
            self.claim = Some(Claim { at: now, until: None });
            self.set(state, source, message.and_then(one_line), now);
        }
    }

    fn set(&mut self, state: StatusState, source: Source, message: Option<String>, now: Instant) {
        let since = if state == self.reading.state { self.reading.since } else { now };
        self.reading = Reading { state, source, message, since };
    }
}

fn one_line(text: &str) -> Option<String> {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.truncate(line.floor_char_boundary(STATUS_MESSAGE_BYTES));
    Some(line).filter(|line| !line.is_empty())
}
