//! Picks a choice of a question, for someone who has asked for that choice.
//!
//! The selection is moved one key at a time, and the screen is read after each. Enter is pressed
//! only when the same question shows with the wanted choice selected.

use std::time::{Duration, Instant};

use berth_shared::ids::QuestionId;
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};

use super::foreground::Foreground;
use super::keystrokes::Keystrokes;
use super::sight::{Control, Dialog, Page, Reads};
use super::{Worker, keys};

/// How long a program has to show the effect of one key.
const STEP_TIMEOUT: Duration = Duration::from_secs(3);
/// How long all steps may take, with the wait for the answered question to leave the screen. It is
/// less than the gateway waits for the reply.
const TIMEOUT: Duration = Duration::from_secs(7);
/// How long a program takes at most to echo a key, or to act on it.
pub const LEAVING: Duration = Duration::from_millis(1500);
/// A program that is still redrawing may drop a key. So each key waits until the program has rested
/// for the first of these times, or for the second if it never does.
const STEP_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(1500)];
/// How long a key of someone else's may take to show.
const ECHO: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_millis(25);

/// One answer on its way.
pub struct Choosing {
    question: QuestionId,
    index: usize,
    began: Instant,
    step: Step,
    stepped_at: Instant,
    /// When the program was last seen to print or to run.
    busy_at: Instant,
}

enum Step {
    Begin,
    /// An arrow key was pressed while this choice was selected.
    Moved(usize),
    /// The answer was typed to a program that reads keys. If the cursor's row comes to read like
    /// this, the program waits for Enter as well.
    Typed(String),
    Done,
}

fn changed(why: &str) -> Error {
    Error::new(Code::QuestionChanged, format!("nothing was answered: {why}"))
        .hint("`berth agent explain` shows what is asked now")
}

impl Worker {
    /// Checks that the question stands and has this choice, counted from 1.
    pub(super) fn begin_choosing(
        &mut self,
        question: QuestionId,
        choice: u32,
        now: Instant,
    ) -> Result<Choosing> {
        self.look(now);
        let count = self.asked_dialog(&question)?.choices.len();
        if count == 0 {
            return Err(Error::invalid("the question has no choices that Berth can pick")
                .hint("answer it with `berth terminal send`, or in the terminal"));
        }
        if !(1..=count).contains(&(choice as usize)) {
            return Err(Error::invalid(format!("the choices are 1 to {count}, and not {choice}")));
        }
        Ok(Choosing {
            question,
            index: choice as usize - 1,
            began: now,
            step: Step::Begin,
            stepped_at: now,
            busy_at: now,
        })
    }

    fn asked_dialog(&self, question: &QuestionId) -> Result<&Dialog> {
        match &self.status.observer.sight().dialog {
            Some(dialog) if self.status.questions.is_asked(question, dialog) => Ok(dialog),
            Some(_) => Err(changed("the question has changed")),
            None => Err(changed("no question is on the screen")),
        }
    }

    /// Takes the next step. Returns when to call again, or `None` once the answer has been given.
    pub(super) fn advance_choosing(
        &mut self,
        choosing: &mut Choosing,
        now: Instant,
    ) -> Result<Option<Instant>> {
        let waited = now - choosing.stepped_at;
        let runs = self.program.foreground().is_some_and(|it| it.is_running());
        let busy_at = if runs { Some(now) } else { self.status.printed_at };
        choosing.busy_at = busy_at.map_or(choosing.busy_at, |at| at.max(choosing.busy_at));
        let next = match &choosing.step {
            Step::Done | Step::Typed(_) if self.lifecycle.state() > State::Running => {
                return Ok(None);
            }
            Step::Done => {
                // A question that shows the typed answer counts as another, and has to leave too.
                let asked_before = self
                    .status
                    .questions
                    .reading()
                    .is_some_and(|it| it.since <= choosing.stepped_at);
                let is_over = now >= choosing.began + TIMEOUT;
                if asked_before && is_over && self.status.printed_at < Some(choosing.stepped_at) {
                    let message = "the choice was made, and the program has not acted on it";
                    return Err(Error::new(Code::NotTaken, message).hint("look at the terminal"));
                }
                return Ok((asked_before && !is_over).then_some(now + POLL));
            }
            Step::Typed(row)
                if waited >= LEAVING / 2 && self.waits_for_enter(row, choosing, now) =>
            {
                self.press_enter(now)?
            }
            Step::Typed(_) if waited >= LEAVING => return Ok(None),
            Step::Typed(_) => return Ok(Some(now + POLL)),
            _ if now < choosing.busy_at + STEP_PAUSES[0] && waited < STEP_PAUSES[1] => {
                return Ok(Some(now + POLL));
            }
            Step::Begin | Step::Moved(_) => match self.next_key(choosing, now)? {
                Some(step) => step,
                // A program that is busy, as on a crowded host, may still come to the key.
                None if waited < STEP_TIMEOUT || runs => return Ok(Some(now + POLL)),
                None => {
                    return Err(Error::new(
                        Code::NotTaken,
                        "nothing was answered: the selection does not move",
                    ));
                }
            },
        };
        (choosing.step, choosing.stepped_at, choosing.busy_at) = (next, now, now);
        Ok(Some(now))
    }

    /// Whether a program that reads keys has echoed the answer, and has rested there waiting for
    /// more. One that takes a single key echoes it too, and an Enter would reach its next question.
    fn waits_for_enter(&self, row: &str, choosing: &Choosing, now: Instant) -> bool {
        let screen = self.output.screen();
        let reads = |it: Foreground<'_>| {
            it.reads() == Reads::Keys
                && (it.has_reader() || it.is_watched() || screen.input_modes().bracketed_paste)
        };
        now >= choosing.busy_at + LEAVING / 3
            && self.status.touched_at <= Some(choosing.stepped_at)
            && Page::of(screen).before_cursor == row
            && self.program.foreground().is_some_and(reads)
            && !self.program.has_unread_output()
    }

    /// Presses the next key, unless the last one has yet to show.
    fn next_key(&mut self, choosing: &Choosing, now: Instant) -> Result<Option<Step>> {
        if self.status.touched_at > Some(choosing.began) {
            return Err(changed("someone has pressed a key meanwhile"));
        }
        if now >= choosing.began + TIMEOUT {
            return Err(Error::new(
                Code::Timeout,
                "nothing was answered: the choice was not reached in time",
            ));
        }
        // A key of someone else's that has not shown yet would move the selection after this look.
        let is_unsettled = self.status.touched_at.is_some_and(|at| now < at + ECHO);
        if is_unsettled
            || self.program.has_unread_output()
            || !self.input.is_empty()
            || !self.program.has_read_input()
        {
            return Ok(None);
        }
        self.look(now);
        let dialog = match self.asked_dialog(&choosing.question) {
            // The look may have come in the middle of a redraw.
            Err(_) if self.status.questions.is_in_doubt() => return Ok(None),
            dialog => dialog?,
        };
        Ok(Some(match dialog.control.clone() {
            Control::Arrows { selected, .. } if matches!(choosing.step, Step::Moved(from) if from == selected) =>
            {
                return Ok(None);
            }
            Control::Arrows { selected, is_side_by_side } if selected != choosing.index => {
                let names = if is_side_by_side { ["left", "right"] } else { ["up", "down"] };
                let name = names[usize::from(selected < choosing.index)];
                self.input.send(keys::encode(name, self.output.screen().input_modes())?.into())?;
                Step::Moved(selected)
            }
            Control::Typed(answers) => {
                let answer = &answers[choosing.index];
                let row = Page::of(self.output.screen()).before_cursor + answer;
                self.input.send(answer.clone().into())?;
                self.note_keys(Keystrokes::of(answer.as_bytes()), now);
                if self.program.reads_lines() { self.press_enter(now)? } else { Step::Typed(row) }
            }
            _ => self.press_enter(now)?,
        }))
    }

    fn press_enter(&mut self, now: Instant) -> Result<Step> {
        self.input.send(b"\r".into())?;
        self.note_keys(Keystrokes::ENTER, now);
        Ok(Step::Done)
    }
}
