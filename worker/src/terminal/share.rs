//! Bounds the part of the worker's time that readers can take from the program.

use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};

/// Work of this length can be done at once after a pause: a few snapshots of a full history.
const BURST: Duration = Duration::from_millis(50);
/// No work is paid for longer than this. A worker that was stopped in the middle of some would
/// otherwise refuse all of that kind for many times as long.
const LONGEST_DEBT: Duration = Duration::from_secs(3);
/// A terminal with no output or input for this long has no program that reading could slow.
const QUIET: Duration = Duration::from_millis(250);

/// What the client behind a call may do. Guests have shares of their own, so that they take
/// nothing from those who can type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Full,
    ReadOnly,
}

impl Access {
    pub const ALL: [Self; 2] = [Self::Full, Self::ReadOnly];
}

/// A fraction of the time, for one kind of work.
#[derive(Debug)]
pub struct Share {
    /// The work gets one part in this many.
    divisor: u32,
    /// When the work done so far will have been no more than its share.
    paid_at: Instant,
    /// From then on, the next turn of the loop forgives the debt.
    forgiven_at: Option<Instant>,
}

impl Share {
    /// One part in `divisor` of the time from `now` on.
    pub fn new(divisor: u32, now: Instant) -> Self {
        Self { divisor, paid_at: now, forgiven_at: None }
    }

    /// `None` if more work may be done now, and else when it may.
    pub fn ready_at(&self, now: Instant) -> Option<Instant> {
        let debt = self.paid_at.saturating_duration_since(now);
        let ready_at = now + debt.checked_sub(BURST * self.divisor).filter(|it| !it.is_zero())?;
        Some(self.forgiven_at.map_or(ready_at, |at| at.clamp(now, ready_at)))
    }

    /// Counts work that took from `started` to `ended`.
    pub fn charge(&mut self, started: Instant, ended: Instant) {
        let paid_at = self.paid_at.max(started) + (ended - started) * self.divisor;
        self.paid_at = paid_at.min(ended + LONGEST_DEBT);
    }

    /// Does `work`, and counts the time that it took.
    pub fn spend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.charge(started, Instant::now());
        result
    }
}

/// The shares of the clients that have one kind of [`Access`].
#[derive(Debug)]
pub struct ClientShares {
    /// For reads, and for the history that a new wait searches.
    pub reads: Share,
    pub snapshots: Share,
    /// For sending frames. Only guests are held to it.
    pub frames: Share,
    /// The index of the peer whose turn as a viewer comes first.
    pub next_viewer: usize,
}

/// All the shares of a terminal, by [`Access`].
#[derive(Debug)]
pub struct Shares([ClientShares; 2]);

impl Shares {
    /// Clients with full access get a quarter of the time in all, and guests less than a fifth.
    pub fn new(now: Instant) -> Self {
        Self([8, 16].map(|divisor| ClientShares {
            reads: Share::new(divisor, now),
            snapshots: Share::new(divisor, now),
            frames: Share::new(divisor, now),
            next_viewer: 0,
        }))
    }

    /// While the terminal is quiet, clients with full access get a burst in every turn of the loop.
    pub fn start_turn(&mut self, active_at: Instant, now: Instant) {
        let full = &mut self[Access::Full];
        for share in [&mut full.reads, &mut full.snapshots] {
            share.forgiven_at = Some(active_at + QUIET);
            if now >= active_at + QUIET {
                share.paid_at = now;
            }
        }
    }
}

impl Index<Access> for Shares {
    type Output = ClientShares;

    fn index(&self, access: Access) -> &ClientShares {
        &self.0[access as usize]
    }
}

impl IndexMut<Access> for Shares {
    fn index_mut(&mut self, access: Access) -> &mut ClientShares {
        &mut self.0[access as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_stops_gets_its_fraction_of_the_time_whatever_its_pieces() {
        for micros in [20, 3_000, 150_000] {
            let piece = Duration::from_micros(micros);
            let start = Instant::now();
            let mut share = Share::new(16, start);
            let mut now = start;
            let mut worked = Duration::ZERO;
            while now < start + Duration::from_secs(64) {
                share.charge(now, now + piece);
                worked += piece;
                now = share.ready_at(now + piece).unwrap_or(now + piece);
            }
            assert!(
                (4.0..4.3).contains(&worked.as_secs_f64()),
                "{worked:?} in pieces of {piece:?}"
            );
        }
    }
}
