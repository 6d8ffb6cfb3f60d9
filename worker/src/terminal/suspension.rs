//! Continues a program after Ctrl-Z, where no shell is there to do it.
//!
//! A terminal's own program has no `fg`. One that reads keys hands back the terminal at Ctrl-Z and
//! waits for SIGCONT, whether or not the kernel has stopped it.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::foreground::Foreground;

/// When SIGCONT is sent after the key. A program on a busy host may not be waiting for the first.
const DELAYS: [Duration; 3] =
    [Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(4)];

/// When Ctrl-Z was pressed, and how many signals have followed it.
#[derive(Default)]
pub struct Suspension(Option<(Instant, usize)>);

impl Suspension {
    pub fn handle_ctrl_z(&mut self, now: Instant) {
        self.0 = Some((now, 0));
    }

    /// Sends the signal that is due, and says when to call again. `session` is the terminal's.
    pub fn poll(
        &mut self,
        foreground: Foreground<'_>,
        session: i32,
        now: Instant,
    ) -> Option<Instant> {
        let (pressed_at, sent) = self.0.as_mut()?;
        let due = *pressed_at + *DELAYS.get(*sent)?;
        if now < due {
            return Some(due);
        }
        *sent += 1;
        // Under a shell with job control a job has a group of its own, and is the user's to continue.
        if foreground.group() == Some(session) && !foreground.is_shell() {
            foreground.members().iter().for_each(|member| member.signal(&[Signal::CONT]));
        }
        Some(now)
    }
}
