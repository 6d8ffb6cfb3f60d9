//! Presses Enter after a paste only once the program shows that it has taken the text.
//!
//! A dialog ignores a paste, and would take the Enter for its selected choice.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use berth_screen::Screen;
use berth_shared::{Code, Error, Result};

use super::foreground::Foreground;
use super::sight::{Control, InputBox, Page, Reads, Sight, digest};
use super::{Worker, keys};

/// How long the pasted text must have stood unchanged. That also outlasts the 120 ms in which some
/// agents take Enter for a part of the paste.
const STEADY: Duration = Duration::from_millis(250);
/// How long a program has to show a paste that it has read.
const DRAW_TIMEOUT: Duration = Duration::from_secs(3);
/// How long it has for everything, which is less than the gateway waits for the reply.
pub const TIMEOUT: Duration = Duration::from_secs(7);
/// Nothing wakes the worker when a program reads, so it looks.
const POLL: Duration = Duration::from_millis(25);
/// How many characters from each end of the text are looked for on the screen.
const SAMPLE_CHARS: usize = 12;
/// Outcomes that are kept, for callers that repeat a send whose reply was lost.
const OUTCOMES: usize = 64;

/// What a screen shows of one text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Traces {
    /// How often its start, its end and the word of a placeholder occur.
    counts: [usize; 3],
    ends_at_cursor: bool,
    before_cursor: String,
}

/// A pasted text, as far as it is needed to know it on the screen.
pub struct Paste {
    /// Its first and its last visible characters.
    samples: [String; 2],
    before: Traces,
}

/// One paste that waits for its Enter.
struct Submit {
    /// Of its gate in the input queue.
    number: u64,
    paste: Paste,
    input_before: Option<InputBox>,
    was_asking: bool,
    begins_turn: bool,
    deadline: Instant,
    /// A digest of the evidence that the text was taken, and since when that has stood.
    evidence: Option<(u64, Instant)>,
}

/// The pastes that wait for their Enter, oldest first, and what became of the last few.
#[derive(Default)]
pub struct Submits {
    waiting: VecDeque<Submit>,
    outcomes: VecDeque<(u64, Result<()>)>,
}

/// The characters that survive wrapping and framing.
fn visible(text: &str) -> impl DoubleEndedIterator<Item = char> {
    let is_lost = |c: &char| c.is_whitespace() || c.is_control() || "│┃\u{fffd}".contains(*c);
    text.chars().filter(move |c| !is_lost(c))
}

impl Traces {
    fn of(screen: &Screen, [start, end]: &[String; 2]) -> Self {
        let page = Page::of(screen);
        let join = |rows: std::ops::Range<usize>| -> String {
            page.rows[rows].iter().flat_map(|row| visible(row.text())).collect()
        };
        let all = join(0..page.rows.len());
        let mut up_to_cursor = join(0..page.cursor_row);
        up_to_cursor.extend(visible(&page.before_cursor));
        let counts = [start, end, "Paste"].map(|sample| all.matches(sample).count());
        Self {
            counts,
            ends_at_cursor: up_to_cursor.ends_with(end),
            before_cursor: page.before_cursor,
        }
    }

    /// Whether the text has appeared since `before`, or stars or a placeholder in its place.
    fn show_text_since(&self, before: &Self) -> bool {
        let added = self.before_cursor.strip_prefix(&before.before_cursor);
        self.counts.iter().zip(before.counts).any(|(now, before)| *now > before)
            || (self.ends_at_cursor && !before.ends_at_cursor)
            || added.is_some_and(|it| !it.is_empty() && it.chars().all(|c| "*• ".contains(c)))
    }
}

impl Paste {
    /// Call it before the text is written.
    pub fn new(text: &str, screen: &Screen) -> Self {
        let end: Vec<char> = visible(text).rev().take(SAMPLE_CHARS).collect();
        let samples = [visible(text).take(SAMPLE_CHARS).collect(), end.into_iter().rev().collect()];
        Self { before: Traces::of(screen, &samples), samples }
    }

    /// A digest of what `screen` shows of the text; `None` if it shows nothing.
    pub fn traces(&self, screen: &Screen) -> Option<u64> {
        let traces = Traces::of(screen, &self.samples);
        traces.show_text_since(&self.before).then(|| digest(&traces))
    }
}

impl Submit {
    /// A digest of what shows that the text was taken; `None` if nothing does.
    fn evidence(&self, screen: &Screen, sight: &Sight, is_agent: bool) -> Option<u64> {
        match (&sight.dialog, sight.input) {
            (Some(dialog), _) if dialog.ignores_text() || !self.was_asking => None,
            (Some(dialog), _) if dialog.control == Control::Secret => Some(0),
            (_, Some(InputBox::Draft(draft))) => {
                (sight.input != self.input_before).then_some(draft)
            }
            _ if is_agent => None,
            _ => self.paste.traces(screen),
        }
    }
}

impl Submits {
    /// What became of the paste with this number; `None` while it waits.
    pub fn outcome(&self, number: u64) -> Option<Result<()>> {
        let known = self.outcomes.iter().find(|(known, _)| *known == number);
        let waits = self.waiting.iter().any(|submit| submit.number == number);
        (!waits).then(|| known.map_or(Ok(()), |(_, outcome)| outcome.clone()))
    }

    fn finish(&mut self, outcome: Result<()>) {
        self.outcomes.drain(..self.outcomes.len().saturating_sub(OUTCOMES - 1));
        self.outcomes.extend(self.waiting.pop_front().map(|submit| (submit.number, outcome)));
    }
}

fn not_taken(why: &str) -> Error {
    Error::new(Code::NotTaken, format!("Enter was not pressed: {why}"))
}

impl Worker {
    /// Whether no one would read a line now. It would wait in the kernel with its Enter, for a
    /// dialog that comes later.
    pub(super) fn is_deaf(&self) -> bool {
        let is_deaf =
            |it: Foreground<'_>| it.reads() != Reads::Keys && !it.has_reader() && !it.is_watched();
        self.status.observer.sight().dialog.is_none()
            && self.program.foreground().is_none_or(is_deaf)
    }

    /// Fails if text that is pasted now could only be lost, or be taken for keys of a menu.
    pub(super) fn check_takes_text(&mut self, text: &[u8], now: Instant) -> Result<()> {
        self.look(now);
        let sight = self.status.observer.sight();
        let id = &self.report.header.id;
        let why = match &sight.dialog {
            Some(dialog) if dialog.ignores_text() => "is asking a question",
            Some(dialog) if dialog.is_misread(text) && !self.program.reads_lines() => {
                "is asking a question"
            }
            None if self.is_deaf() => "is not reading its terminal",
            None if self.is_resuming(now) => "is still loading its conversation",
            None if self.status.agent.is_some() && sight.input.is_none() => "shows no input box",
            _ => return Ok(()),
        };
        Err(Error::new(Code::NotTaken, format!("nothing was typed: terminal {id} {why}"))
            .hint("`berth agent answer` picks a choice, and `berth agent tell` waits until text can be taken"))
    }

    /// Queues `text` as a paste, and `after` for when it has been taken. Returns the number to ask
    /// [`Submits::outcome`] about by `deadline`. A program that reads lines gets both at once.
    pub(super) fn submit(
        &mut self,
        text: &[u8],
        after: Vec<u8>,
        deadline: Instant,
        now: Instant,
    ) -> Result<u64> {
        let screen = self.output.screen();
        let paste = keys::paste(text, screen.input_modes());
        let text = String::from_utf8_lossy(text);
        if self.program.reads_lines() {
            self.input.send([paste, after].concat())?;
            self.status.handle_submit(false, now);
            return Ok(0);
        }
        let number = self.input.send_gated(paste, after)?;
        let sight = self.status.observer.sight();
        self.submits.waiting.push_back(Submit {
            number,
            paste: Paste::new(&text, screen),
            input_before: sight.input,
            was_asking: sight.dialog.is_some(),
            begins_turn: !text.trim_start().starts_with(['/', '!']),
            deadline,
            evidence: None,
        });
        Ok(number)
    }

    /// Writes queued input, lets each Enter through or drops it, and says when to call again.
    pub(super) fn flush_input(&mut self, now: Instant) -> Option<Instant> {
        self.keep_agent_focused();
        loop {
            self.input.flush(&mut self.program);
            let number = self.submits.waiting.front()?.number;
            let Some(outcome) = self.judge_submit(now) else { return Some(now + POLL) };
            self.input.end_gate(number, outcome.is_ok());
            if let Some(submit) = self.submits.waiting.front().filter(|_| outcome.is_ok()) {
                self.status.handle_submit(submit.begins_turn, now);
            }
            self.submits.finish(outcome);
        }
    }

    /// Decides on the oldest paste, if that can be done yet.
    fn judge_submit(&mut self, now: Instant) -> Option<Result<()>> {
        let Submit { number, deadline, .. } = *self.submits.waiting.front()?;
        if !self.input.has_gate(number) {
            return Some(Err(not_taken("Ctrl-C came before the text had been taken")));
        }
        if !self.input.is_at_gate(number) || !self.program.has_read_input() {
            return (now >= deadline).then(|| Err(not_taken("the program has not read the text")));
        }
        if self.program.has_unread_output() && now < deadline {
            return None;
        }
        if !self.status.observer.is_current() {
            self.look(now);
        }
        let (submit, sight) = (self.submits.waiting.front_mut()?, self.status.observer.sight());
        submit.deadline = submit.deadline.min(now + DRAW_TIMEOUT);
        let evidence = submit.evidence(self.output.screen(), sight, self.status.agent.is_some());
        submit.evidence.take_if(|(earlier, _)| Some(*earlier) != evidence);
        let since = evidence.map(|evidence| submit.evidence.get_or_insert((evidence, now)).1);
        match since {
            Some(since) if now >= submit.deadline.min(since + STEADY) => Some(Ok(())),
            None if now >= submit.deadline => Some(Err(not_taken(match sight.dialog {
                Some(_) => "a question has come up",
                None => "the program does not show the text",
            }))),
            _ => None,
        }
    }
}
