//! Feeds the [`Monitor`] of a terminal's status, and tells the gateway what it finds.

mod agent;
#[cfg(test)]
mod agent_tests;
mod explain;
mod monitor;
mod observer;
mod questions;
mod reading;
#[cfg(test)]
mod tests;
mod tracker;

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::{Hook, Notice};
use berth_shared::status::{Source, Status, StatusState};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};

pub use self::monitor::Monitor;
pub use self::reading::Reading;
use super::Worker;
use super::keystrokes::Keystrokes;

/// The least time between two changes of status that clients are told of unasked.
const PAUSE: Duration = Duration::from_millis(250);
/// The private mode in which a program is told when it gains and loses the focus.
const FOCUS_EVENTS: u32 = 1004;

/// What the gateway has been told, and what the conversation has.
#[derive(Default)]
pub struct Told {
    /// The reading that the report holds, and when it was put there.
    reading: Option<(Reading, Instant)>,
    /// The agent's count of signs of work, when it was last at rest.
    work_signs: u64,
}

impl Worker {
    /// Passes new output, with its title and cues, on to the monitor.
    pub(super) fn note_output(&mut self, now: Instant) {
        let cues = self.output.take_cues();
        self.status.handle_output(self.output.screen().title(), cues, now);
    }

    /// Notes input that someone has typed or sent.
    pub(super) fn note_keys(&mut self, keys: Keystrokes, now: Instant) {
        self.active_at = now;
        self.status.handle_keys(keys, now);
        if keys.suspends {
            self.suspension.handle_ctrl_z(now);
        }
    }

    /// Takes in an event of an agent's conversation, unless it is about another one.
    pub(super) fn note_hook(&mut self, hook: Hook, now: Instant) {
        let group = self.program.foreground().and_then(|it| it.group());
        if self.conversation.handle_hook(&hook, group) {
            self.schedule.handle_change(now);
            self.status.handle_hook(hook, now);
        }
    }

    /// Looks at the screen now, for a decision that must not rest on an old look.
    pub(super) fn look(&mut self, now: Instant) {
        if let Some(foreground) = self.program.foreground() {
            self.status.look(self.output.screen(), foreground, now);
        }
    }

    /// An agent that has lost the focus may take the cursor out of its input box, as Gemini CLI
    /// does, and the box is found by the cursor. So it gets the focus back at once. That is no key:
    /// it answers no dialog and changes no draft.
    pub(super) fn keep_agent_focused(&mut self) {
        if self.status.agent.is_some() && self.output.screen().has_mode(FOCUS_EVENTS) {
            self.input.give_focus_back();
        }
    }

    /// Runs the monitor's timers, and tells of a change at most once a [`PAUSE`]. Says when to call
    /// again.
    pub(super) fn advance_status(&mut self, now: Instant) -> Option<Instant> {
        let wake = self.poll_monitor(now);
        match &self.told.reading {
            Some((told, _)) if told == self.reading() && !self.is_profile_new() => {}
            Some((_, at)) if now < *at + PAUSE => {
                return wake.into_iter().chain([*at + PAUSE]).min();
            }
            _ => self.tell_status(now),
        }
        wake
    }

    /// Brings the status and the conversation up to date, and says when to call again.
    pub(super) fn poll_monitor(&mut self, now: Instant) -> Option<Instant> {
        let foreground =
            self.program.foreground().filter(|_| self.lifecycle.state() == State::Running)?;
        let wake = self.status.poll(self.output.screen(), foreground, now);
        // It may have lost the focus before it was known as an agent.
        self.keep_agent_focused();
        let work_signs = self.status.agent.as_ref().map_or(0, |agent| agent.work_signs);
        let has_worked = work_signs != self.told.work_signs && work_signs > 0;
        if has_worked {
            self.conversation.handle_work();
        }
        if self.status.reading().is_at_rest() {
            self.told.work_signs = work_signs;
            self.conversation.handle_rest();
            if let Some(rules) = self.status.observer.rules().filter(|_| has_worked) {
                self.conversation.handle_turn_end(|| rules.last_answer(self.output.screen()));
                self.schedule.handle_change(now);
            }
        }
        if self.conversation.resumable() != self.report.record.session.as_deref() {
            self.report.record.session = self.conversation.resumable().map(str::to_owned);
            self.publish();
        }
        wake
    }

    /// The status that clients get. A program that has a message waiting has not finished.
    pub(super) fn reading(&self) -> &Reading {
        self.inbox.reading().unwrap_or(self.status.reading())
    }

    fn is_profile_new(&self) -> bool {
        self.report.profile.as_deref() != self.status.observer.profile()
    }

    /// Sends the gateway the report at once, if the status has changed.
    pub(super) fn tell_status(&mut self, now: Instant) {
        if self.refresh_status(now) {
            self.notify(&Notice::Report(Box::new(self.report.clone())));
        }
    }

    /// Brings the report up to date, and says whether it was not.
    pub(super) fn refresh_status(&mut self, now: Instant) -> bool {
        let (reading, told) = (self.reading(), self.told.reading.as_ref().map(|(told, _)| told));
        // The gateway reads a report with no status as `unknown`, so that first state is never
        // sent, which saves most terminals a change.
        let is_first = (reading.state, reading.source) == (StatusState::Unknown, Source::Process);
        if (told == Some(reading) || (told.is_none() && is_first)) && !self.is_profile_new() {
            return false;
        }
        let is_same =
            told.is_some_and(|told| (told.state, told.since) == (reading.state, reading.since));
        let reading = reading.clone();
        let (number, earlier) = self.report.status.take().unwrap_or_default();
        // Never the same as the last, so that it tells two calls for input apart.
        let later = || Timestamp::now().max(earlier.since + Duration::from_millis(1));
        let since = if is_same { earlier.since } else { later() };
        let Reading { state, source, message, question, failed, .. } = reading.clone();
        self.report.status =
            Some((number + 1, Status { state, source, since, message, question, failed }));
        self.report.profile = self.status.observer.profile().map(str::to_owned);
        self.told.reading = Some((reading, now));
        true
    }

    /// Fails unless the terminal could be ended without cutting anything short.
    pub(super) fn check_idle(&mut self, now: Instant) -> Result<()> {
        self.look(now);
        self.status.doubt(now);
        self.poll_monitor(now);
        let is_unseen = self.status.agent.is_some() && self.status.observer.sight().input.is_none();
        // An agent at its usage limit has nothing to do but wait, and may as well sleep.
        let state = if self.reading().failed { StatusState::Idle } else { self.reading().state };
        let why = match state {
            _ if self.status.is_asking() => "is asking a question",
            _ if self.inbox.has_queued() => "has a message waiting",
            StatusState::Working => "is working",
            StatusState::NeedsInput => "needs input",
            StatusState::Idle if self.status.has_draft() => "has a draft",
            StatusState::Idle if !is_unseen => return Ok(()),
            _ => "is not known to be idle",
        };
        Err(Error::new(Code::NotIdle, format!("terminal {} {why}", self.report.header.id)))
    }
}
