//! Notices the kernel's kills for memory, and makes its own where no controller enforces the limit.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use berth_shared::cgroup::{self, Cgroup};
use berth_shared::process;
use berth_shared::resources::{Bytes, Shortage};
use rustix::process::Signal;

use super::memory;
use crate::tree::{self, Member};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
const WEIGHING_POLL: Duration = Duration::from_millis(5);
/// How long after a kill an exit is put down to it. Freeing many gigabytes takes seconds.
const DYING: Duration = Duration::from_secs(10);

/// One or more processes that were killed for lack of memory, with a message for the user.
pub struct Kill {
    pub count: u64,
    pub shortage: Shortage,
    pub message: String,
}

/// Watches the memory of one terminal's processes.
///
/// With a memory controller the kernel enforces the terminal's limit, and this reads its events.
/// Without one, it samples the processes and kills the largest when together they are over the
/// limit.
pub struct Guard {
    limit: Option<Bytes>,
    payload: Option<Cgroup>,
    /// The payload's `memory.events`, if it has the memory controller.
    events: Option<File>,
    /// Its `oom` and `oom_kill` counts when they were last read.
    counted: (u64, u64),
    next_sample: Option<Instant>,
    /// What each process holds, taken on a thread because that is slow for a large tree.
    weighing: Option<JoinHandle<Vec<(u64, Member)>>>,
    /// The fleet's limit, from when the gateway finds it exceeded until a process has been killed.
    exceeded: Option<Bytes>,
    /// The pid and start time of the last victim, which may take a while to die.
    victim: Option<(u32, u64)>,
    killed_at: Option<Instant>,
}

impl Guard {
    /// A guard for the cgroup `payload`. It samples only if no controller enforces `limit`.
    pub fn new(payload: Option<Cgroup>, limit: Option<Bytes>, now: Instant) -> Self {
        let events = payload.as_ref().and_then(|it| File::open(it.0.join("memory.events")).ok());
        Self {
            next_sample: (limit.is_some() && events.is_none()).then_some(now + SAMPLE_INTERVAL),
            limit,
            payload,
            events,
            counted: (0, 0),
            weighing: None,
            exceeded: None,
            victim: None,
            killed_at: None,
        }
    }

    /// The payload's `memory.events`, which polls as urgent when [`Guard::read_events`] has news.
    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        self.events.as_ref().map(File::as_fd)
    }

    /// When to call [`Guard::sample`] next; `None` if no sample is planned.
    pub fn next_sample(&self) -> Option<Instant> {
        self.next_sample
    }

    /// Whether the last kill is recent enough to explain an exit at `now`.
    pub fn killed_lately(&self, now: Instant) -> bool {
        self.killed_at.is_some_and(|at| now < at + DYING)
    }

    /// The kills that the kernel has made in the payload since the last call, if there are any.
    pub fn read_events(&mut self, now: Instant) -> Option<Kill> {
        let mut text = [0; 512];
        let Ok(length) = self.events.as_ref()?.read_at(&mut text, 0) else {
            self.events = None;
            return None;
        };
        let text = String::from_utf8_lossy(&text[..length]);
        let (at_limit, kills) = (cgroup::field(&text, "oom")?, cgroup::field(&text, "oom_kill")?);
        let count = kills.checked_sub(self.counted.1).filter(|count| *count > 0)?;
        let own = self.limit.filter(|_| at_limit > self.counted.0);
        (self.counted, self.killed_at) = ((at_limit, kills), Some(now));
        let (shortage, why) = match own {
            Some(limit) => (Shortage::Terminal, over_own(limit)),
            None => (Shortage::Shared, "the fleet or the host ran out of memory".to_owned()),
        };
        Some(Kill { count, shortage, message: format!("the kernel killed a process: {why}") })
    }

    /// Reports a kill if systemd-oomd has marked the payload's cgroup. It kills a whole leaf, and
    /// leaves no trace but that mark.
    pub fn read_oomd_mark(&mut self, now: Instant) -> Option<Kill> {
        rustix::fs::getxattr(&self.payload.as_ref()?.0, "user.oomd_ooms", &mut [0; 32]).ok()?;
        self.killed_at = Some(now);
        let message = "systemd-oomd killed this terminal's processes: memory was short".to_owned();
        Some(Kill { count: 1, shortage: Shortage::Shared, message })
    }

    /// Takes the sample that is due, if one is.
    pub fn sample(&mut self, now: Instant) -> Option<Kill> {
        self.next_sample.filter(|due| now >= *due)?;
        let is_limited = self.limit.is_some() && self.events.is_none();
        self.next_sample = is_limited.then_some(now + SAMPLE_INTERVAL);
        let may_be_over =
            || self.exceeded.is_some() || self.limit.is_some_and(|limit| upper_bound() > limit.0);
        let sized = match self.weighing.take() {
            Some(thread) if thread.is_finished() => thread.join().ok()?,
            None if !may_be_over() => return None,
            started => match started.map_or_else(|| Builder::new().spawn(weigh_members), Ok) {
                Ok(thread) => {
                    self.weighing = Some(thread);
                    self.next_sample = Some(now + WEIGHING_POLL);
                    return None;
                }
                // With no thread to be had, it takes the figures that never wait.
                Err(_) => weigh_members(),
            },
        };
        if let Some(limit) = self.exceeded.take() {
            let why = format!("all terminals together went over their memory limit of {limit}");
            return self.kill_largest(sized, 0, Shortage::Shared, &why, now);
        }
        let limit = self.limit?;
        self.kill_largest(sized, limit.0, Shortage::Terminal, &over_own(limit), now)
    }

    /// Has a later [`Guard::sample`] kill the largest process. The gateway asks for this when it
    /// finds all terminals together over `limit`.
    pub fn shed(&mut self, limit: Bytes, now: Instant) {
        self.exceeded = Some(limit);
        self.next_sample = Some(now);
    }

    fn kill_largest(
        &mut self,
        mut sized: Vec<(u64, Member)>,
        allowed: u64,
        shortage: Shortage,
        why: &str,
        now: Instant,
    ) -> Option<Kill> {
        // One that has gone since it was weighed holds nothing.
        sized.retain(|(_, member)| memory::resident(member.pid) > 0);
        let (bytes, victim) = largest_if_over(allowed, sized)?;
        let (pid, name) = (victim.pid, process::stat(victim.pid).ok()?.comm);
        victim.signal(&[Signal::KILL]);
        if self.victim.replace((pid, victim.start_time)) == self.victim {
            return None;
        }
        self.killed_at = Some(now);
        let message = format!("killed {name:?} (pid {pid}, {}): {why}", Bytes(bytes));
        Some(Kill { count: 1, shortage, message })
    }
}

/// The largest of `sized`, if together they exceed `allowed`. The sum is checked again because a
/// large process may have gone since it was weighed, and its shell must not be killed in its place.
fn largest_if_over<T>(allowed: u64, sized: Vec<(u64, T)>) -> Option<(u64, T)> {
    let over = sized.iter().map(|(bytes, _)| *bytes).sum::<u64>() > allowed;
    sized.into_iter().max_by_key(|(bytes, _)| *bytes).filter(|_| over)
}

fn over_own(limit: Bytes) -> String {
    format!("this terminal went over its memory limit of {limit}")
}

fn members() -> Vec<Member> {
    tree::descendants(std::process::id())
}

/// At least what the tree holds, since it counts a shared page for each process that maps it.
fn upper_bound() -> u64 {
    members().iter().map(|member| memory::resident(member.pid)).sum()
}

fn weigh_members() -> Vec<(u64, Member)> {
    let members = members();
    memory::weigh(&members).into_iter().map(|weight| weight.held_bytes).zip(members).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_that_fits_again_loses_nothing() {
        assert_eq!(largest_if_over(100, vec![(2, "shell"), (99, "hog")]), Some((99, "hog")));
        assert_eq!(largest_if_over(100, vec![(2, "shell"), (0, "hog")]), None);
    }
}
