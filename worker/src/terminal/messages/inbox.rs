//! The queue of messages for a terminal's program: a state machine that is given the time.
//!
//! A message is pasted when nothing holds it back, and counts as delivered once the program has
//! taken its Enter. It is pasted again only if the program is seen not to have taken it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use berth_shared::ids::MessageId;
use berth_shared::limits::{LISTED_MESSAGES, QUEUED_MESSAGES};
use berth_shared::message::{Message, MessageState};
use berth_shared::status::{Source, StatusState};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};

use crate::terminal::status::Reading;

/// Delivered and failed messages that are remembered, so that a repeated one is not queued again.
const REMEMBERED: usize = 256;
/// How often an agent that has dropped a paste is given it, and how often it is given Enter.
const ATTEMPTS: u8 = 3;
/// How long an agent may be slow to show a paste, or to take an Enter, before it counts as lost.
const LOST_AFTER: Duration = Duration::from_secs(3);
/// A program with a first message counts as working for this long while it gives no sign.
const STARTING: Duration = Duration::from_secs(15);

/// Why a message cannot be delivered now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Working,
    Asking,
    Draft,
    /// Keys or output have just passed, and the screen may not be up to date.
    Unsettled,
    NoInputBox,
    Resuming,
    NotReading,
}

impl Hold {
    fn reason(self) -> Option<&'static str> {
        Some(match self {
            Self::Working => "the program is working",
            Self::Asking => "a question has to be answered first",
            Self::Draft => "a draft has to be sent or cleared first",
            Self::NoInputBox => "the agent shows no input box",
            Self::Resuming => "the agent is loading its conversation",
            Self::NotReading => "the program is not reading its terminal",
            Self::Unsettled => return None,
        })
    }
}

/// What the terminal looks like to the queue.
#[derive(Debug, Clone, Copy)]
pub struct Scene {
    pub hold: Option<Hold>,
    /// Set for an agent whose screen can be read: the count of its signs of work.
    pub work_signs: Option<u64>,
    /// The agent's input box shows, and holds text or is empty.
    pub has_draft: Option<bool>,
    /// The screen shows the text that was last pasted.
    pub shows_paste: bool,
    /// When someone last typed into the draft.
    pub typed_at: Option<Instant>,
    /// The program has read all that was written to it.
    pub has_read_input: bool,
}

/// What the queue wants done.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// Paste this, press Enter if it is taken, and call [`Inbox::handle_submitted`].
    Submit(String),
    Enter,
}

/// How far the first queued message has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Waiting,
    Pasting,
    /// The agent did not show the paste in time. It may yet, or may hold it behind a dialog.
    Stranded {
        empty_since: Option<Instant>,
    },
    Entered {
        at: Instant,
        presses: u8,
        work_signs: Option<u64>,
    },
}

/// The messages of one terminal.
#[derive(Debug, Default)]
pub struct Inbox {
    /// Oldest first, so the queued ones are at the end.
    messages: VecDeque<Message>,
    /// The texts of the queued ones, with when each came.
    texts: VecDeque<(String, Instant)>,
    phase: Phase,
    /// The lines of the first that follow the one which is being delivered.
    rest: Option<String>,
    /// Some of the first's lines have been delivered.
    is_partly_delivered: bool,
    /// How often the first has been pasted, and when that was first done.
    pastes: Option<(u8, Instant)>,
    /// The status that a waiting message gives the terminal.
    reading: Option<Reading>,
    is_changed: bool,
}

impl Inbox {
    /// `earlier` are the messages of the terminal's earlier runs, none of which is queued.
    pub fn new(earlier: Vec<Message>) -> Self {
        Self { messages: earlier.into(), ..Self::default() }
    }

    pub fn get(&self, id: &MessageId) -> Option<&Message> {
        self.messages.iter().find(|message| message.id == *id)
    }

    pub fn has_queued(&self) -> bool {
        !self.texts.is_empty()
    }

    /// How long the first queued message has been in the queue.
    pub fn waited(&self, now: Instant) -> Option<Duration> {
        self.texts.front().map(|(_, at)| now - *at)
    }

    /// The status in place of the program's own, if a message makes a difference to it.
    pub fn reading(&self) -> Option<&Reading> {
        self.reading.as_ref()
    }

    /// The queued messages, and the last few others.
    pub fn listed(&self) -> Vec<Message> {
        let unlisted = self.messages.len().saturating_sub(self.texts.len() + LISTED_MESSAGES);
        self.messages.iter().skip(unlisted).cloned().collect()
    }

    /// Whether [`Inbox::listed`] has changed since the last call.
    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.is_changed)
    }

    /// Queues a message, unless its id is known.
    pub fn push(&mut self, id: MessageId, text: String, now: Instant) -> Result<()> {
        if self.get(&id).is_some() {
            return Ok(());
        }
        if self.texts.len() >= QUEUED_MESSAGES {
            let message = format!("{QUEUED_MESSAGES} messages are waiting for this agent already");
            return Err(
                Error::new(Code::LimitReached, message).hint("`berth agent explain` says why")
            );
        }
        self.messages.drain(..self.messages.len().saturating_sub(self.texts.len() + REMEMBERED));
        self.messages.push_back(Message::queued(id, &text, Timestamp::now()));
        self.texts.push_back((text, now));
        self.is_changed = true;
        Ok(())
    }

    /// Fails a queued message that has not been pasted, and returns the message in any case.
    pub fn withdraw(&mut self, id: &MessageId) -> Result<&Message> {
        let unknown = || Error::new(Code::NotFound, format!("there is no message {id}"));
        let index = self.messages.iter().position(|it| it.id == *id).ok_or_else(unknown)?;
        let first_queued = self.messages.len() - self.texts.len();
        if index < first_queued + usize::from(self.pastes.is_some() || self.is_partly_delivered) {
            return Ok(&self.messages[index]);
        }
        self.texts.remove(index - first_queued);
        self.messages.make_contiguous()[first_queued..=index].rotate_right(1);
        self.messages[first_queued].fail("it was withdrawn");
        self.is_changed = true;
        Ok(&self.messages[first_queued])
    }

    /// Gives up on every queued message, but one whose Enter has been pressed.
    pub fn fail_all(&mut self, reason: &str) {
        if let Phase::Entered { .. } = self.phase {
            self.finish(Ok(()));
        }
        while self.has_queued() {
            self.finish(Err(reason));
        }
        self.reading = None;
    }

    /// Notes that only a first line of an [`Action::Submit`] was pasted. The `rest` has its own turn.
    pub fn keep_rest(&mut self, rest: &str) {
        self.rest = Some(rest.to_owned());
    }

    /// Takes the outcome of an [`Action::Submit`].
    pub fn handle_submitted(&mut self, outcome: Result<()>, scene: &Scene, now: Instant) {
        match outcome {
            _ if self.phase != Phase::Pasting => {}
            Ok(()) => {
                self.phase = Phase::Entered { at: now, presses: 1, work_signs: scene.work_signs }
            }
            Err(_) if scene.work_signs.is_some() => {
                self.phase = Phase::Stranded { empty_since: None }
            }
            // There is no telling where the text has gone, so it is not given a second time.
            Err(error) => self.finish(Err(&error.message)),
        }
    }

    /// Moves the first message along.
    pub fn poll(&mut self, scene: &Scene, now: Instant) -> Option<Action> {
        let is_touched = self.pastes.is_some_and(|(_, at)| scene.typed_at > Some(at));
        match self.phase {
            _ if !self.has_queued() => {}
            Phase::Pasting => {}
            Phase::Waiting => match scene.hold {
                Some(hold) => self.set_reason(hold),
                None => return self.paste(now),
            },
            Phase::Stranded { .. } if is_touched => {
                self.finish(Err("someone typed into the input box before it was sent"));
            }
            Phase::Stranded { .. } if scene.hold == Some(Hold::Draft) && scene.shows_paste => {
                self.phase = Phase::Entered { at: now, presses: 1, work_signs: scene.work_signs };
                return Some(Action::Enter);
            }
            Phase::Stranded { empty_since } => {
                let is_ready = scene.hold.is_none() && scene.has_read_input;
                let empty_since = is_ready.then(|| empty_since.unwrap_or(now));
                self.phase = Phase::Stranded { empty_since };
                scene.hold.into_iter().for_each(|hold| self.set_reason(hold));
                if empty_since.is_some_and(|since| now >= since + LOST_AFTER) {
                    return self.paste(now);
                }
            }
            Phase::Entered { .. } if !scene.has_read_input => {}
            Phase::Entered { work_signs, .. }
                if work_signs.is_none()
                    || work_signs != scene.work_signs
                    || scene.has_draft == Some(false) =>
            {
                self.finish(Ok(()));
            }
            // A dialog hides the input box, in which the text may still be.
            Phase::Entered { .. } if scene.has_draft.is_none() => {}
            Phase::Entered { at, .. } if now < at + LOST_AFTER => {}
            // The text is still in the box: the Enter may have closed a list of completions.
            Phase::Entered { presses, work_signs, .. } if presses < ATTEMPTS && !is_touched => {
                self.phase = Phase::Entered { at: now, presses: presses + 1, work_signs };
                return Some(Action::Enter);
            }
            Phase::Entered { .. } => {
                self.finish(Err("the agent did not send it; it is in its input box"))
            }
        }
        None
    }

    /// Works out [`Inbox::reading`] from the program's `own` status.
    pub fn update_reading(&mut self, own: &Reading, hold: Option<Hold>, now: Instant) {
        let is_starting = own.state == StatusState::Unknown && self.waited(now) < Some(STARTING);
        let (state, message) = match hold {
            _ if !self.has_queued() || !(own.is_at_rest() || is_starting) => {
                return self.reading = None;
            }
            Some(Hold::Draft) if self.phase == Phase::Waiting => {
                (StatusState::NeedsInput, Some("A message waits behind the draft in the input box"))
            }
            Some(Hold::Unsettled) if self.reading.is_some() => return,
            _ => (StatusState::Working, None),
        };
        let reading = self.reading.get_or_insert_with(|| Reading::new(state, Source::Prompt, now));
        reading.set(state, Source::Prompt, message, now);
    }

    fn paste(&mut self, now: Instant) -> Option<Action> {
        let (count, _) = self.pastes.get_or_insert((0, now));
        if *count == ATTEMPTS {
            self.finish(Err("the agent does not show the text"));
            return None;
        }
        *count += 1;
        self.phase = Phase::Pasting;
        self.texts.front().map(|(text, _)| Action::Submit(text.clone()))
    }

    fn first_queued(&mut self) -> Option<&mut Message> {
        self.messages.get_mut(self.messages.len() - self.texts.len())
    }

    fn set_reason(&mut self, hold: Hold) {
        if let Some((message, reason)) = self.first_queued().zip(hold.reason())
            && message.reason.as_deref() != Some(reason)
        {
            message.reason = Some(reason.to_owned());
            self.is_changed = true;
        }
    }

    fn finish(&mut self, outcome: Result<(), &str>) {
        (self.phase, self.pastes) = (Phase::Waiting, None);
        let rest = self.rest.take().filter(|_| outcome.is_ok());
        self.is_partly_delivered = rest.is_some();
        if let Some((rest, (text, _))) = rest.zip(self.texts.front_mut()) {
            return *text = rest;
        }
        if let Some(message) = self.first_queued() {
            match outcome {
                Ok(()) => (message.state, message.reason) = (MessageState::Delivered, None),
                Err(reason) => message.fail(reason),
            }
        }
        self.texts.pop_front();
        self.is_changed = true;
    }
}
