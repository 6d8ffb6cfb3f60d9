//! Works out the status of an agent whose screen can be read: a state machine that is given the time.
//!
//! The screen comes first, since no hook tells of an interrupt or of an answered dialog. Hooks make
//! the start and the end of a turn known sooner, and stand in when the screen shows nothing known.

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::HookEvent;
use berth_shared::status::{Source, StatusState};
use berth_shared::time::Span;

use super::reading::Reading;
use crate::terminal::sight::Sight;

/// How long the input box must show without a spinner before the agent is idle, unless a hook has
/// ended the turn. Between two steps of a turn, the spinner may be missing for a moment.
const REST: Duration = Duration::from_millis(1200);
/// How long a message may take to show as work, on a busy host.
const TURN_START: Duration = Duration::from_secs(10);
/// How long a screen that shows nothing known leaves the status as it was. It may be half drawn.
const BLIND: Duration = Duration::from_secs(1);
/// A hook's `working` is not believed for longer than this, against a screen that never changes.
const STALE: Duration = Duration::from_secs(60);

/// What the latest look showed, and since when.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shown {
    Work,
    InputBox,
    Dialog,
    Nothing,
}

/// The state machine behind one agent's status. Questions are laid over it by its owner.
#[derive(Debug)]
pub struct AgentTracker {
    reading: Reading,
    shown: (Shown, Instant),
    looked_at: Instant,
    screen_error: Option<String>,
    /// The latest hook that the screen has not overtaken, with its text and its time.
    hook: Option<(HookEvent, Option<String>, Instant)>,
    /// The latest sign of work.
    worked_at: Option<Instant>,
    /// The agent's hooks have been set up, and have not been found missing.
    has_hooks: bool,
    /// Input has been given, and the agent counts as working until then unless it shows otherwise.
    expects_work_until: Option<Instant>,
    /// That input was a message, and only a hook can tell that its turn has begun: the spinner also
    /// shows, and goes again, while a conversation is set up.
    expects_hook: bool,
    /// A report by hand that outranks the screen: until its time is up, or else until Enter.
    claim: Option<(StatusState, Option<String>, Option<Instant>)>,
    /// Raised by each sign that a turn has begun or goes on.
    pub work_signs: u64,
}

impl AgentTracker {
    pub fn new(has_hooks: bool, now: Instant) -> Self {
        Self {
            reading: Reading::new(StatusState::Unknown, Source::Screen, now),
            shown: (Shown::Nothing, now),
            looked_at: now,
            screen_error: None,
            hook: None,
            worked_at: None,
            has_hooks,
            expects_work_until: None,
            expects_hook: false,
            claim: None,
            work_signs: 0,
        }
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// The latest hook that still counts.
    pub fn hook(&self) -> Option<HookEvent> {
        self.hook.as_ref().map(|(event, ..)| *event)
    }

    /// Whether the input box has not been looked at since the latest sign of work, so that it may
    /// be of the turn before.
    pub fn needs_look(&self) -> bool {
        self.shown.0 == Shown::InputBox && self.worked_at >= Some(self.looked_at)
    }

    /// Takes in a look at the screen.
    pub fn handle_sight(&mut self, sight: &Sight, now: Instant) {
        let shown = match sight {
            Sight { dialog: Some(_), .. } => Shown::Dialog,
            Sight { is_working: true, .. } => Shown::Work,
            Sight { input: Some(_), .. } => Shown::InputBox,
            _ => Shown::Nothing,
        };
        if shown == Shown::Work {
            self.handle_work(now);
        }
        if shown == Shown::Dialog {
            (self.expects_work_until, self.expects_hook) = (None, false);
        }
        if shown != self.shown.0 {
            self.shown = (shown, now);
        }
        self.looked_at = now;
        self.screen_error.clone_from(&sight.error);
    }

    /// Notes a sign of work, which may be over before the next look at the screen.
    pub fn handle_work(&mut self, now: Instant) {
        self.work_signs += 1;
        self.worked_at = Some(now);
        self.expects_work_until.take_if(|_| !self.expects_hook);
    }

    /// Notes an Enter. If it sent a message, a turn is certain to follow.
    pub fn handle_enter(&mut self, begins_turn: bool, now: Instant) {
        self.claim.take_if(|(.., until)| until.is_none());
        let until = now + if begins_turn { TURN_START } else { REST };
        self.expects_work_until = self.expects_work_until.max(Some(until));
        if begins_turn {
            self.expects_hook = self.has_hooks && self.shown.0 != Shown::Work;
            self.hook = None;
        }
    }

    pub fn handle_hook(&mut self, event: HookEvent, text: Option<String>, now: Instant) {
        self.expects_hook = false;
        self.handle_work(now);
        self.hook = Some((event, text, now));
    }

    /// Takes a report that names no session, such as an agent's own call for attention.
    pub fn handle_report(
        &mut self,
        state: StatusState,
        message: Option<String>,
        ttl: Option<Span>,
        now: Instant,
    ) {
        let until = ttl.map(|ttl| now + ttl.0);
        self.claim = None;
        match state {
            StatusState::Working if until.is_none() => {
                self.handle_hook(HookEvent::Working, None, now)
            }
            StatusState::Idle if until.is_none() => self.handle_hook(HookEvent::Idle, message, now),
            state => self.claim = Some((state, message, until)),
        }
    }

    /// Brings the status up to date, and says when to call again. A status at rest needs no timer.
    pub fn poll(&mut self, now: Instant) -> Option<Instant> {
        self.claim.take_if(|(.., until)| until.is_some_and(|until| now >= until));
        if self.expects_work_until.take_if(|until| now >= *until).is_some() {
            self.has_hooks &= !std::mem::take(&mut self.expects_hook);
        }
        if let Some((state, message, until)) = &self.claim {
            self.reading.set(*state, Source::Report, message.as_deref(), now);
            return *until;
        }
        match self.shown.0 {
            Shown::Work => self.reading.set(StatusState::Working, Source::Screen, None, now),
            _ if self.expects_work_until.is_some() => {
                self.reading.set(StatusState::Working, Source::Input, None, now);
                return self.expects_work_until;
            }
            Shown::InputBox if self.needs_look() => {
                self.reading.set(StatusState::Working, Source::Screen, None, now);
            }
            Shown::InputBox => return self.settle(now),
            // What follows a dialog is not known yet, and must not pass for idle.
            Shown::Dialog => self.reading.set(StatusState::Working, Source::Screen, None, now),
            Shown::Nothing => return self.go_by_hooks(now),
        }
        None
    }

    /// The input box shows and no spinner does: the agent is idle once that has lasted.
    fn settle(&mut self, now: Instant) -> Option<Instant> {
        let since = self.worked_at.map_or(self.shown.1, |at| at.max(self.shown.1));
        let due = match &self.hook {
            Some((HookEvent::Idle | HookEvent::Failed, _, at)) if *at + REST >= since => since,
            _ if self.reading.is_at_rest() && self.worked_at < Some(self.reading.since) => since,
            _ => since + REST,
        };
        if now < due {
            return Some(due);
        }
        self.hook
            .take_if(|(event, ..)| matches!(event, HookEvent::Working | HookEvent::NeedsInput));
        match (&self.hook, &self.screen_error) {
            (Some((HookEvent::Failed, text, _)), _) => {
                self.reading.fail(Source::Report, text.as_deref(), now)
            }
            (_, Some(error)) => self.reading.fail(Source::Screen, Some(error), now),
            (Some((_, text, _)), _) => {
                self.reading.set(StatusState::Idle, Source::Report, text.as_deref(), now)
            }
            (None, None) => self.reading.set(StatusState::Idle, Source::Screen, None, now),
        }
        None
    }

    /// The screen shows nothing that the profile knows.
    fn go_by_hooks(&mut self, now: Instant) -> Option<Instant> {
        let since = self.shown.1;
        if now < since + BLIND {
            return Some(since + BLIND);
        }
        match &self.hook {
            Some((HookEvent::Working, _, at)) if now < self.looked_at.max(*at) + STALE => {
                self.reading.set(StatusState::Working, Source::Report, None, now);
                return Some(self.looked_at.max(*at) + STALE);
            }
            Some((HookEvent::NeedsInput, text, _)) => {
                self.reading.set(StatusState::NeedsInput, Source::Report, text.as_deref(), now);
            }
            Some((HookEvent::Failed, text, _)) => {
                self.reading.fail(Source::Report, text.as_deref(), now)
            }
            // A screen that has changed since the turn ended may be a dialog that is not known.
            Some((HookEvent::Idle, text, at)) if *at >= since => {
                self.reading.set(StatusState::Idle, Source::Report, text.as_deref(), now);
            }
            _ => self.reading.set(StatusState::Unknown, Source::Screen, None, now),
        }
        None
    }
}
