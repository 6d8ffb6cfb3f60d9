//! An agent's prompt, which is typed once the program can take it.
//!
//! A program that is still starting may discard what was typed ahead, or read the Enter as part of
//! the text. The worker does the typing, so that no crash of the gateway loses or repeats it.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use berth_shared::methods::TerminalSend;
use berth_shared::terminal::State;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pty::OpenptFlags;

use super::Worker;

/// Nothing wakes the worker when a program changes its terminal's modes or reads, so it looks.
const POLL: Duration = Duration::from_millis(40);
/// A program that reads keys has drawn its first screen when it has been quiet for this long.
const DRAWN: Duration = Duration::from_millis(500);
/// One that draws nothing, or never stops, gets the prompt this long after it began to read keys.
const DRAW_TIMEOUT: Duration = Duration::from_secs(3);
/// One that is never seen to read gets it after this long: a slow start on a busy host.
const TIMEOUT: Duration = Duration::from_secs(15);

/// A prompt that waits to be typed, with what has been seen of the program's start.
pub struct Prompt {
    text: String,
    began: Instant,
    reads_keys_since: Option<Instant>,
    printed_at: Option<Instant>,
}

impl Prompt {
    pub fn new(text: String, now: Instant) -> Self {
        Self { text, began: now, reads_keys_since: None, printed_at: None }
    }

    /// Notes that the program has printed, so its first screen may not be drawn yet.
    pub fn handle_output(&mut self, now: Instant) {
        self.printed_at = Some(now);
    }

    fn is_due(
        &mut self,
        reads_keys: bool,
        is_reading: impl FnOnce() -> bool,
        now: Instant,
    ) -> bool {
        self.reads_keys_since = reads_keys.then(|| self.reads_keys_since.unwrap_or(now));
        match self.reads_keys_since {
            Some(since) => {
                self.printed_at.is_some_and(|at| now >= at.max(since) + DRAWN)
                    || now >= since + DRAW_TIMEOUT
            }
            None => now >= self.began + TIMEOUT || is_reading(),
        }
    }
}

/// Whether a process waits in a read of the terminal. Such a reader holds the line discipline's
/// lock, so a read of no bytes that may not block fails.
fn has_reader(master: BorrowedFd<'_>) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let slave = rustix::pty::ioctl_tiocgptpeer(master, OpenptFlags::from_bits_retain(flags.bits()));
    slave.is_ok_and(|slave| rustix::io::read(slave, &mut [0_u8; 0]) == Err(Errno::AGAIN))
}

impl Worker {
    /// Types the prompt if the program is ready for it, and else says when to look again.
    pub(super) fn advance_prompt(&mut self, now: Instant) -> Option<Instant> {
        let prompt = self.prompt.as_mut().filter(|_| self.lifecycle.state() == State::Running)?;
        let is_reading = || self.program.master().is_some_and(has_reader);
        if !prompt.is_due(!self.program.reads_lines(), is_reading, now) {
            return Some(now + POLL);
        }
        self.type_prompt(now);
        None
    }

    /// Submits the prompt now, if one waits. A send calls this first, so as not to overtake it.
    pub(super) fn type_prompt(&mut self, now: Instant) {
        if let Some(Prompt { text, .. }) = self.prompt.take() {
            let typed = TerminalSend::text(self.report.header.id.clone(), text);
            // It is the first send and fits the queue, so only a terminal that has ended refuses.
            let _ = self.send(TerminalSend { submit: Some(true), ..typed }, now);
        }
    }
}
