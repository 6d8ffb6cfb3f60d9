//! When to try again, and how soon.

use std::time::Duration;

use berth_shared::{Code, Error, ids};

/// Whether the same request may succeed later, with nothing changed on our side.
pub fn is_transient(error: &Error) -> bool {
    use Code::{Busy, Disconnected, Timeout, Unreachable, WorkerUnreachable};
    matches!(error.code, Unreachable | Disconnected | Busy | Timeout | WorkerUnreachable)
}

/// Pauses that double, with jitter so that a fleet of clients does not return all at once.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(50))
    }
}

impl Backoff {
    /// Someone may be watching, so a server that is back is found within this long.
    const LONGEST: Duration = Duration::from_secs(2);

    /// Waits, and longer the next time.
    pub async fn pause(&mut self) {
        let [random] = ids::random();
        let pause = self.0.mul_f64(0.5 + f64::from(random) / 512.0);
        self.0 = (self.0 * 2).min(Self::LONGEST);
        tokio::time::sleep(pause).await;
    }
}
