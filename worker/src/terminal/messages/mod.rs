//! Delivers the messages of an [`Inbox`]: says when the program can take one, and does the typing.
//!
//! The worker does this, so that no crash of the gateway loses or repeats a message.

mod inbox;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use berth_shared::ids::MessageId;
use berth_shared::status::{Source, StatusState};
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};

pub use self::inbox::Inbox;
use self::inbox::{Action, Hold, Scene};
use super::Worker;
use super::sight::{InputBox, Reads};
use super::submit::{self, Paste};

/// Nothing wakes the worker when a program changes its terminal's modes or reads, so it looks: often
/// at first, and then less so.
const POLLS: [Duration; 2] = [Duration::from_millis(40), Duration::from_millis(400)];
/// Just after a line of a message that has more.
const LINE_POLL: Duration = Duration::from_millis(2);
const SLOW_POLL_AFTER: Duration = Duration::from_secs(20);
/// How long after someone's key a message waits, since they may be about to type on.
const HANDS_OFF: Duration = Duration::from_secs(1);
/// A program with no profile that reads keys has drawn its screen when it is quiet for this long.
const DRAWN: Duration = Duration::from_millis(500);
/// One that draws nothing, or never stops, gets its first message after this long.
const DRAW_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a resumed agent may be taken to be loading its conversation.
const RESUME_TIMEOUT: Duration = Duration::from_secs(120);
const AGENT_LEFT: &str = "the agent has left the terminal, and a shell would run the text";

/// What the delivery remembers besides the queue.
#[derive(Default)]
pub struct Delivery {
    /// The paste that is waited for.
    submit: Option<u64>,
    /// The latest one, which may show late.
    paste: Option<Paste>,
    /// A message is being given line by line.
    is_between_lines: bool,
    has_delivered: bool,
    reads_keys_since: Option<Instant>,
    /// An agent has been in the foreground, so what is told to this terminal is meant for an agent.
    has_had_agent: bool,
    /// The latest message was told while a shell ran a job, and is meant for that job.
    is_for_job: bool,
    /// If this run continues a conversation: the line at which its output begins, and when it began.
    resumed: Option<(u64, Instant)>,
}

impl Delivery {
    pub fn new(resumed: Option<(u64, Instant)>) -> Self {
        Self { resumed, ..Self::default() }
    }
}

/// `text` in a form that presses no key: a control character becomes its picture, such as `␛`. A
/// blank is added where Enter would otherwise complete the last word, or begin a new line.
fn as_typed(text: &str, is_agent: bool) -> String {
    let shown = |c: char| match c {
        '\n' | '\t' => c,
        '\r' => '\n',
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or(' '),
        c if c.is_control() => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    let mut typed: String = text.replace("\r\n", "\n").chars().map(shown).collect();
    typed.truncate(typed.trim_end_matches('\n').len());
    let last_word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
    if is_agent && (last_word.starts_with(['@', '/', '$', '#', ':']) || last_word.ends_with('\\')) {
        typed.push(' ');
    }
    typed
}

impl Worker {
    /// Queues a message, unless one with its id is known.
    pub(super) fn tell(&mut self, id: MessageId, text: String, now: Instant) -> Result<()> {
        if self.inbox.get(&id).is_none() {
            if self.lifecycle.state() > State::Running {
                return Err(self.ended_error());
            }
            let group = self.program.foreground().and_then(|it| it.group());
            self.delivery.is_for_job &= self.inbox.has_queued();
            self.delivery.is_for_job |= group.is_some_and(|it| it != self.program.session);
            if self.has_agent_left() {
                return Err(Error::new(
                    Code::NotTaken,
                    format!("nothing was queued: {AGENT_LEFT}"),
                ));
            }
        }
        self.inbox.push(id, text, now)?;
        self.advance_messages(now);
        self.tell_status(now);
        Ok(())
    }

    /// Moves the first message along, makes any change known, and says when to call again.
    pub(super) fn advance_messages(&mut self, now: Instant) -> Option<Instant> {
        self.delivery.has_had_agent |= self.status.agent.is_some();
        self.inbox.waited(now)?;
        self.poll_monitor(now);
        match self.lifecycle.state() {
            State::Starting => self.inbox.update_reading(self.status.reading(), None, now),
            State::Running if self.has_agent_left() => self.inbox.fail_all(AGENT_LEFT),
            State::Running => self.deliver(now),
            _ => self.inbox.fail_all("the terminal ended first"),
        }
        if self.inbox.take_change() {
            self.report.record.messages = self.inbox.listed();
            self.refresh_status(now);
            self.publish();
        }
        let waited = self.inbox.waited(now)?;
        let sight = self.status.observer.sight();
        match self.delivery {
            // An agent's dialog or spinner goes only with output, which wakes the worker.
            _ if self.status.agent.is_some() && (sight.is_working || sight.dialog.is_some()) => {
                None
            }
            Delivery { is_between_lines: true, .. } if now < self.active_at + POLLS[0] => {
                Some(now + LINE_POLL)
            }
            _ => Some(
                now + POLLS
                    [usize::from(waited >= SLOW_POLL_AFTER && now >= self.active_at + POLLS[1])],
            ),
        }
    }

    fn has_agent_left(&self) -> bool {
        let Delivery { has_had_agent, is_for_job, .. } = self.delivery;
        (has_had_agent || is_for_job)
            && self.status.agent.is_none()
            && self.program.foreground().is_some_and(|it| it.is_shell())
    }

    fn deliver(&mut self, now: Instant) {
        let scene = self.scene(now);
        if let Some(outcome) = self.delivery.submit.and_then(|number| self.submits.outcome(number))
        {
            self.delivery.submit = None;
            self.inbox.handle_submitted(outcome, &scene, now);
        } else if let Some(action) = self.inbox.poll(&scene, now) {
            self.active_at = now;
            self.delivery.has_delivered = true;
            match action {
                Action::Enter if self.input.send(b"\r".into()).is_ok() => {
                    self.status.handle_submit(true, now)
                }
                Action::Enter => {}
                Action::Submit(text) => match self.paste_message(&text, now) {
                    Ok(number) => self.delivery.submit = Some(number),
                    Err(error) => self.inbox.handle_submitted(Err(error), &scene, now),
                },
            }
        }
        self.poll_monitor(now);
        self.inbox.update_reading(self.status.reading(), scene.hold, now);
    }

    /// Without bracketed pastes each line break is an Enter, and the program may ask something after
    /// any of them. So such a program gets one line at a time.
    fn paste_message(&mut self, text: &str, now: Instant) -> Result<u64> {
        let text = as_typed(text, self.status.agent.is_some());
        let takes_paste =
            self.output.screen().input_modes().bracketed_paste && !self.program.reads_lines();
        let (text, rest) = match text.split_once('\n').filter(|_| !takes_paste) {
            Some((line, rest)) => (line, Some(rest)),
            None => (text.as_str(), None),
        };
        rest.into_iter().for_each(|rest| self.inbox.keep_rest(rest));
        self.delivery.is_between_lines = rest.is_some();
        if text.trim().is_empty() {
            self.status.handle_submit(false, now);
            return self.input.send(format!("{text}\r").into()).map(|()| 0);
        }
        self.delivery.paste = Some(Paste::new(text, self.output.screen()));
        self.submit(text.as_bytes(), b"\r".into(), now + submit::TIMEOUT, now)
    }

    fn scene(&mut self, now: Instant) -> Scene {
        let has_read_input = self.input.is_empty() && self.program.has_read_input();
        let mut hold = self.hold(now);
        // What is about to be typed into must be what the screen shows at this moment.
        if matches!(hold, None | Some(Hold::Draft)) {
            let is_settled = has_read_input && !self.program.has_unread_output();
            self.look(now);
            hold = if is_settled { self.hold(now) } else { Some(Hold::Unsettled) };
        }
        let paste = self.delivery.paste.as_ref().filter(|_| hold == Some(Hold::Draft));
        Scene {
            hold,
            work_signs: self.status.agent.as_ref().map(|agent| agent.work_signs),
            has_draft: self.status.observer.sight().input.map(|input| input != InputBox::Empty),
            shows_paste: paste.is_some_and(|paste| paste.traces(self.output.screen()).is_some()),
            typed_at: self.status.typed_at,
            has_read_input,
        }
    }

    /// What keeps the program from taking a message now.
    fn hold(&mut self, now: Instant) -> Option<Hold> {
        let (monitor, reading) = (&self.status, self.status.reading());
        let sight = monitor.observer.sight();
        // Many programs ring when they are done. One that then waits for a line asks nothing.
        let has_only_rung = matches!(reading.source, Source::Bell | Source::Notification)
            && self.program.foreground().is_some_and(|it| it.reads() == Reads::Line);
        let needs_input =
            reading.state == StatusState::NeedsInput && !reading.failed && !has_only_rung;
        if monitor.is_asking() || needs_input {
            return Some(Hold::Asking);
        }
        let own = match monitor.agent {
            None => self.hold_of_plain_program(now),
            Some(_) if sight.is_working => Some(Hold::Working),
            Some(_) if sight.input.is_none() => Some(Hold::NoInputBox),
            Some(_) if self.is_resuming(now) => Some(Hold::Resuming),
            Some(_) => (!reading.is_at_rest()).then_some(Hold::Unsettled),
        };
        let is_touched = self.status.touched_at.is_some_and(|at| now < at + HANDS_OFF);
        own.or(self.status.has_draft().then_some(Hold::Draft))
            .or(is_touched.then_some(Hold::Unsettled))
    }

    /// An agent may take a message before it has loaded its conversation, which then replaces it.
    pub(super) fn is_resuming(&self, now: Instant) -> bool {
        let Some((first, at)) = self.delivery.resumed else { return false };
        let rules = self.status.observer.rules();
        now < at + RESUME_TIMEOUT
            && !self.delivery.has_delivered
            && rules.is_some_and(|rules| rules.is_resuming(self.output.screen(), first))
    }

    fn hold_of_plain_program(&mut self, now: Instant) -> Option<Hold> {
        let Some(foreground) = self.program.foreground() else { return Some(Hold::NotReading) };
        let (reading, reads) = (self.status.reading(), foreground.reads());
        let since = &mut self.delivery.reads_keys_since;
        *since = (reads == Reads::Keys).then(|| since.unwrap_or(now));
        let is_working = reading.state == StatusState::Working;
        // Output is no sign of work in a program that is only drawing its first screen.
        let is_starting = !self.delivery.has_delivered && reading.source == Source::Output;
        let is_ready = match *since {
            None if foreground.has_reader() => return None,
            None if is_working => false,
            None => return (!foreground.is_watched()).then_some(Hold::NotReading),
            Some(since) => {
                let is_drawn =
                    self.status.printed_at.is_some_and(|at| now >= at.max(since) + DRAWN);
                (!is_working || is_starting) && (is_drawn || now >= since + DRAW_TIMEOUT)
            }
        };
        (!is_ready).then_some(Hold::Working)
    }
}
