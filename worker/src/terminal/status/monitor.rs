//! Joins the signs of one terminal into its status.
//!
//! A question on the screen outranks all else. Below it, an agent that a profile knows has an
//! [`AgentTracker`], and any other program a [`Tracker`].

use std::time::{Duration, Instant};

use berth_screen::{Cue, Screen};
use berth_shared::ipc::terminal::{Hook, HookEvent};
use berth_shared::profile::Appearance;
use berth_shared::status::StatusState;
use berth_shared::time::Span;

use super::agent::AgentTracker;
use super::observer::{KeyReader, Observer};
use super::questions::Questions;
use super::reading::Reading;
use super::tracker::Tracker;
use crate::terminal::foreground::{Activity, CpuSample, Foreground};
use crate::terminal::keystrokes::Keystrokes;
use crate::terminal::sight::{InputBox, Reads};

/// What the titles of Claude Code, Codex and Gemini CLI say by their first character or words.
/// They pass through ssh and tmux, where no profile applies.
pub fn read_title(title: &str) -> Option<StatusState> {
    match title.chars().next()? {
        '✋' => Some(StatusState::NeedsInput),
        '[' if title.contains("] Action Required") => Some(StatusState::NeedsInput),
        '\u{2801}'..='\u{28ff}' | '◐'..='◓' | '✦' | '⏲' => Some(StatusState::Working),
        '✳' | '◇' => Some(StatusState::Idle),
        _ => None,
    }
}

/// Owns everything that one terminal's status is worked out from.
pub struct Monitor {
    pub observer: Observer,
    pub questions: Questions,
    /// Set while the observer knows the program in the foreground.
    pub agent: Option<AgentTracker>,
    tracker: Tracker,
    cpu: CpuSample,
    /// The characters that have been typed since the last Enter, for a program with no profile.
    draft_length: usize,
    /// Who was reading keys when they were typed. Keys that no one read wait for the next reader.
    draft_reader: Option<KeyReader>,
    /// When input last came from someone, and when any last went into the draft.
    pub touched_at: Option<Instant>,
    pub typed_at: Option<Instant>,
    pub printed_at: Option<Instant>,
}

impl Monitor {
    /// A silent program is looked at ever more rarely, down to once in `longest_pause`.
    pub fn new(
        appearances: Vec<Appearance>,
        profile: Option<&str>,
        has_hooks: bool,
        longest_pause: Duration,
        now: Instant,
    ) -> Self {
        let observer = Observer::new(appearances, profile);
        Self {
            agent: observer.profile().map(|_| AgentTracker::new(has_hooks, now)),
            observer,
            questions: Questions::default(),
            tracker: Tracker::new(longest_pause, now),
            cpu: CpuSample::default(),
            draft_length: 0,
            draft_reader: None,
            touched_at: None,
            typed_at: None,
            printed_at: None,
        }
    }

    /// The present status.
    pub fn reading(&self) -> &Reading {
        let below = self.agent.as_ref().map_or(self.tracker.reading(), AgentTracker::reading);
        self.questions.reading().unwrap_or(below)
    }

    /// Whether a question stands, or the latest look has found one.
    pub fn is_asking(&self) -> bool {
        self.questions.reading().is_some() || self.observer.sight().dialog.is_some()
    }

    /// Whether text has been typed and not sent.
    pub fn has_draft(&self) -> bool {
        match self.agent {
            Some(_) => matches!(self.observer.sight().input, Some(InputBox::Draft(_))),
            None => self.draft_length > 0,
        }
    }

    /// Notes a piece of output, with the title after it and the cues in it.
    pub fn handle_output(&mut self, title: &str, cues: Vec<Cue>, now: Instant) {
        self.printed_at = Some(now);
        self.observer.handle_output(now);
        if let Some((agent, rules)) = self.agent.as_mut().zip(self.observer.rules()) {
            if rules.is_working_title(title) {
                agent.handle_work(now);
            }
            return;
        }
        self.tracker.handle_output(now);
        self.tracker.handle_title(read_title(title), now);
        cues.into_iter().for_each(|cue| self.tracker.handle_cue(cue, now));
    }

    /// Notes input that someone has typed or sent.
    pub fn handle_keys(&mut self, keys: Keystrokes, now: Instant) {
        self.touched_at = Some(now);
        let is_asking = self.is_asking();
        // A key at a question is its answer, but what follows the answer's Enter is a draft again.
        if (!is_asking && (keys.acts || keys.recalls)) || keys.enters {
            self.draft_length = keys.draft_after(self.draft_length);
            self.draft_reader = self.observer.key_reader();
            self.typed_at =
                if is_asking && self.draft_length == 0 { self.typed_at } else { Some(now) };
        }
        if !keys.acts {
            return self.tracker.handle_nudge(now);
        }
        if is_asking {
            self.questions.handle_key();
            self.observer.look_again(now);
        }
        match &mut self.agent {
            Some(agent) if keys.enters => agent.handle_enter(false, now),
            Some(_) => {}
            None => self.tracker.handle_input(keys.enters, now),
        }
    }

    /// Notes the Enter that sends a pasted text. A command such as `/model` begins no turn.
    pub fn handle_submit(&mut self, begins_turn: bool, now: Instant) {
        self.draft_length = 0;
        self.questions.handle_key();
        match &mut self.agent {
            Some(agent) => agent.handle_enter(begins_turn, now),
            None => self.tracker.handle_input(true, now),
        }
    }

    /// Notes something that makes a program draw but gives it no work, such as a resize.
    pub fn handle_nudge(&mut self, now: Instant) {
        self.tracker.handle_nudge(now);
    }

    /// Takes a report that names no session.
    pub fn handle_report(
        &mut self,
        state: StatusState,
        message: Option<String>,
        ttl: Option<Span>,
        now: Instant,
    ) {
        self.observer.look_again(now);
        match &mut self.agent {
            Some(agent) => agent.handle_report(state, message, ttl, now),
            None => self.tracker.handle_report(state, message.as_deref(), ttl, now),
        }
    }

    /// Takes an event of the terminal's own conversation.
    pub fn handle_hook(&mut self, Hook { event, text, ttl, .. }: Hook, now: Instant) {
        let state = match event {
            HookEvent::Began | HookEvent::Resumed => return,
            HookEvent::Failed if self.agent.is_none() => {
                return self.tracker.handle_failure(text.as_deref(), now);
            }
            HookEvent::Working => StatusState::Working,
            HookEvent::NeedsInput | HookEvent::Failed => StatusState::NeedsInput,
            HookEvent::Idle => StatusState::Idle,
        };
        self.observer.look_again(now);
        match self.agent.as_mut().filter(|_| ttl.is_none()) {
            Some(agent) => agent.handle_hook(event, text, now),
            None => self.handle_report(state, text, ttl, now),
        }
    }

    /// Has a status that is only a guess checked against the processes at the next [`Self::poll`].
    pub fn doubt(&mut self, now: Instant) {
        self.tracker.doubt(now);
    }

    /// Whether the terminal's processes are seen to compute. It takes two calls to be sure.
    pub fn is_computing(&mut self, foreground: Foreground<'_>, now: Instant) -> bool {
        foreground.activity(true, &mut self.cpu, now) == Activity::Computing
    }

    /// Looks at the screen now.
    pub fn look(&mut self, screen: &Screen, foreground: Foreground<'_>, now: Instant) {
        let before = self.observer.profile().map(str::to_owned);
        self.observer.look(screen, foreground, now);
        if self.observer.profile() != before.as_deref() {
            self.agent = self.observer.profile().map(|_| AgentTracker::new(false, now));
            self.draft_length = 0;
            self.tracker.reset(now);
        }
        // Such as the `q` that has ended a pager.
        if self.draft_reader.take_if(|it| Some(*it) != self.observer.key_reader()).is_some() {
            self.draft_length = 0;
        }
        let sight = self.observer.sight();
        self.questions.handle_look(sight.dialog.as_ref(), now);
        self.agent.iter_mut().for_each(|agent| agent.handle_sight(sight, now));
        // A sign of work in the very moment of this look counts as coming after it.
        if self.questions.is_in_doubt() || self.agent.as_ref().is_some_and(AgentTracker::needs_look)
        {
            self.observer.look_again(now);
        }
    }

    /// Takes the look and runs the timers that are due, and says when to call again.
    pub fn poll(
        &mut self,
        screen: &Screen,
        foreground: Foreground<'_>,
        now: Instant,
    ) -> Option<Instant> {
        let is_due = |due: Option<Instant>| due.is_some_and(|due| now >= due);
        if is_due(self.observer.due()) || (self.agent.is_none() && is_due(self.tracker.due())) {
            self.look(screen, foreground, now);
        }
        let wake = match &mut self.agent {
            Some(agent) => agent.poll(now),
            None => self.tracker.poll(now, || {
                let edits_line = screen.input_modes().bracketed_paste;
                (
                    foreground.activity(edits_line, &mut self.cpu, now),
                    foreground.reads() == Reads::Keys,
                )
            }),
        };
        wake.into_iter().chain(self.observer.due()).min()
    }
}
