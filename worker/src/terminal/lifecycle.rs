//! `starting -> running -> closing -> ended`. Close and exit take the same road.

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::START_DEADLINE;
use berth_shared::terminal::{Cause, Exit, State};

/// How often the foreground job is looked at: its members need not be our children.
const JOB_POLL: Duration = Duration::from_millis(10);
/// SIGKILL is repeated quickly at first, to win against a forking loop, and then ever more slowly.
const KILL_PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(1);
/// Processes that outlast SIGKILL for this long are stuck on a disk, or are not ours to kill.
const STUCK_AFTER: Duration = Duration::from_secs(1);

/// The processes of a terminal, as the lifecycle needs them.
pub trait Processes {
    /// Sends SIGINT to the foreground job.
    fn interrupt(&mut self);
    /// Whether the job that was interrupted still runs.
    fn job_runs(&self) -> bool;
    /// Sends SIGHUP, SIGTERM and SIGCONT to all but the daemons that others are using, which are
    /// spared from here on.
    fn hang_up(&mut self);
    fn kill(&mut self);
    /// Whether none is left but those that are spared.
    fn are_gone(&self) -> bool;
}

/// How the terminal's first process ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Code(i32),
    Signal(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting {
        deadline: Instant,
    },
    Running,
    /// An end was asked for, and no signal has been sent yet.
    Due,
    Interrupting {
        since: Instant,
    },
    HangingUp {
        deadline: Instant,
    },
    Killing {
        since: Instant,
        next: Instant,
    },
    Ended,
}

/// The state machine of a terminal's start and end. It is given the time, and acts through
/// [`Processes`].
///
/// An end interrupts the foreground job, then hangs up, then kills until no process is left but the
/// spared daemons. Only then is the state `ended`.
#[derive(Debug)]
pub struct Lifecycle {
    phase: Phase,
    grace: Duration,
    /// Whatever came first; a later close never overwrites it.
    cause: Option<Cause>,
    status: Option<Status>,
}

impl Lifecycle {
    /// A terminal that is starting. Once it is to end, its processes have `grace` before SIGKILL.
    pub fn new(grace: Duration, now: Instant) -> Self {
        let phase = Phase::Starting { deadline: now + START_DEADLINE };
        Self { phase, grace, cause: None, status: None }
    }

    /// The state that clients see, in which every step of an end is `closing`.
    pub fn state(&self) -> State {
        match self.phase {
            Phase::Starting { .. } => State::Starting,
            Phase::Running => State::Running,
            Phase::Ended => State::Ended,
            _ => State::Closing,
        }
    }

    /// Known once the first process has ended, which may be before its descendants have.
    pub fn exit(&self) -> Option<Exit> {
        let cause = self.cause?;
        Some(match self.status.clone()? {
            Status::Code(code) => Exit { cause, code: Some(code), signal: None },
            Status::Signal(signal) => Exit { cause, code: None, signal: Some(signal) },
        })
    }

    /// Whether the program has still not started, [`START_DEADLINE`] after the launch.
    pub fn start_is_overdue(&self, now: Instant) -> bool {
        matches!(self.phase, Phase::Starting { deadline } if now >= deadline)
    }

    /// Whether processes have outlasted SIGKILL for [`STUCK_AFTER`].
    pub fn is_stuck(&self, now: Instant) -> bool {
        matches!(self.phase, Phase::Killing { since, .. } if now >= since + STUCK_AFTER)
    }

    /// Notes that the program runs. It changes nothing if an end has begun.
    pub fn handle_started(&mut self) {
        if let Phase::Starting { .. } = self.phase {
            self.phase = Phase::Running;
        }
    }

    /// Records how the first process ended, and begins the end of the others.
    pub fn handle_exit(&mut self, status: Status) {
        self.end(if matches!(status, Status::Code(_)) { Cause::Exited } else { Cause::Signaled });
        self.status = Some(status);
    }

    /// Asks for the end, which the next [`Lifecycle::poll`] begins. Only the first cause counts.
    pub fn end(&mut self, cause: Cause) {
        if self.cause.is_none() {
            self.cause = Some(cause);
            self.phase = Phase::Due;
        }
    }

    /// Takes every step that is due, and says when to call again. The interrupt gets half of the
    /// grace period at most, and the hang-up the rest.
    pub fn poll(&mut self, now: Instant, processes: &mut impl Processes) -> Option<Instant> {
        loop {
            self.phase = match self.phase {
                Phase::Starting { deadline } => return Some(deadline),
                Phase::Running | Phase::Ended => return None,
                _ if processes.are_gone() => Phase::Ended,
                Phase::Due => {
                    processes.interrupt();
                    Phase::Interrupting { since: now }
                }
                Phase::Interrupting { since } => {
                    let deadline = since + self.grace / 2;
                    if now < deadline && processes.job_runs() {
                        return Some(deadline.min(now + JOB_POLL));
                    }
                    processes.hang_up();
                    Phase::HangingUp { deadline: since + self.grace }
                }
                Phase::HangingUp { deadline } if now < deadline => return Some(deadline),
                Phase::HangingUp { .. } => Phase::Killing { since: now, next: now },
                Phase::Killing { next, .. } if now < next => return Some(next),
                Phase::Killing { since, .. } => {
                    processes.kill();
                    let pause = ((now - since) / 8).clamp(*KILL_PAUSES.start(), *KILL_PAUSES.end());
                    Phase::Killing { since, next: now + pause }
                }
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Processes that give way to the signal named by `dies_of`.
    struct Script {
        job: bool,
        dies_of: &'static str,
        sent: Vec<&'static str>,
    }

    impl Processes for Script {
        fn interrupt(&mut self) {
            self.sent.push("interrupt");
        }
        fn job_runs(&self) -> bool {
            self.job
        }
        fn hang_up(&mut self) {
            self.sent.push("hang up");
        }
        fn kill(&mut self) {
            self.sent.push("kill");
        }
        fn are_gone(&self) -> bool {
            self.sent.contains(&self.dies_of)
        }
    }

    /// Closes in virtual time, for a minute at most.
    fn close(job: bool, dies_of: &'static str) -> (Lifecycle, Vec<&'static str>, Duration) {
        let start = Instant::now();
        let mut lifecycle = Lifecycle::new(Duration::from_secs(5), start);
        let mut script = Script { job, dies_of, sent: Vec::new() };
        lifecycle.handle_started();
        lifecycle.end(Cause::Closed);
        let mut now = start;
        while let Some(next) =
            lifecycle.poll(now, &mut script).filter(|_| (now - start).as_secs() < 60)
        {
            now = next;
        }
        (lifecycle, script.sent, now - start)
    }

    #[test]
    fn each_step_ends_as_soon_as_the_processes_are_gone() {
        for (job, dies_of, steps, millis) in [
            (true, "interrupt", 1, 0),
            (false, "hang up", 2, 0),
            (true, "hang up", 2, 2500),
            (true, "kill", 3, 5000),
        ] {
            let (lifecycle, sent, took) = close(job, dies_of);
            assert_eq!(lifecycle.state(), State::Ended);
            assert_eq!(sent, ["interrupt", "hang up", "kill"][..steps]);
            assert_eq!(took.as_millis(), millis);
        }
    }

    #[test]
    fn a_process_that_cannot_die_keeps_the_terminal_closing_at_little_cost() {
        let (lifecycle, sent, took) = close(false, "nothing");
        assert_eq!(lifecycle.state(), State::Closing);
        assert!(lifecycle.is_stuck(Instant::now() + took));
        assert!((60..200).contains(&sent.len()), "{} signals", sent.len());
    }

    #[test]
    fn closing_never_overwrites_a_cause() {
        let mut lifecycle = Lifecycle::new(Duration::ZERO, Instant::now());
        lifecycle.handle_exit(Status::Code(7));
        lifecycle.end(Cause::Closed);
        assert_eq!(
            lifecycle.exit(),
            Some(Exit { cause: Cause::Exited, code: Some(7), signal: None })
        );
    }
}
