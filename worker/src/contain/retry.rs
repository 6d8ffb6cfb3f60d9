//! When to ask again for something that the kernel grants to one process at a time.

use std::time::{Duration, Instant};

use berth_shared::ids;

const FIRST_WINDOW: Duration = Duration::from_secs(2);
/// Room for a thousand workers, at ten a second.
const LONGEST_WINDOW: Duration = Duration::from_secs(128);

/// A random time, so that workers which started together take turns. The window that it lies in
/// grows with each refusal, so that a crowd of them does not keep the host busy.
pub struct Retry {
    pub at: Instant,
    window: Duration,
}

impl Retry {
    pub fn new(now: Instant) -> Self {
        Self::within(FIRST_WINDOW, now)
    }

    pub fn next(&self, now: Instant) -> Self {
        Self::within(LONGEST_WINDOW.min(self.window * 4), now)
    }

    fn within(window: Duration, now: Instant) -> Self {
        let share = f64::from(u16::from_le_bytes(ids::random())) / f64::from(u16::MAX);
        Self { at: now + window.mul_f64(share), window }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_workers_that_are_always_refused_ask_a_few_times_a_minute() {
        let start = Instant::now();
        let tries_in_a_minute = |_| {
            std::iter::successors(Some(Retry::new(start)), |it| Some(it.next(it.at)))
                .take_while(|it| it.at < start + Duration::from_secs(60))
                .count()
        };
        let tries: usize = (0..1000).map(tries_in_a_minute).sum();
        assert!((3000..4000).contains(&tries), "{tries}");
    }
}
