//! The memory limits of the cgroups above the fleet, such as a container's.
//!
//! Kubernetes has the kernel kill every process of a container that reaches its limit. A pod cannot
//! give the fleet a cgroup of its own, so Berth has to notice a hog and kill it before that.

use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use procfs::{FromRead, MemoryPressure};

use crate::work::workers::blocking;

/// About the most that a few cores can take from the kernel in a second. The cgroup is read as
/// often as it takes for this rate not to pass the fleet's limit unseen.
const FILL_BYTES_PER_SECOND: f64 = (4u64 << 30) as f64;
/// A reading takes tens of microseconds, so even this costs little.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
/// Growth by less than this part of the fleet's limit is left to the regular sample. A cgroup can
/// stay over that limit with no terminal to blame, as with files on tmpfs.
const GROWTH_DIVISOR: u64 = 64;

/// One reading of a cgroup that has a memory limit.
pub struct Ceiling {
    cgroup: Cgroup,
    /// Its `memory.max`.
    pub limit: u64,
    /// What it holds that the kernel cannot drop to make room.
    pub held: u64,
}

impl Ceiling {
    /// Reads those of `cgroups` that have a limit.
    pub fn read_all(cgroups: &[Cgroup]) -> impl Iterator<Item = Self> {
        cgroups.iter().filter_map(|cgroup| {
            let limit = cgroup.number("memory.max")?;
            Some(Self { cgroup: cgroup.clone(), limit, held: cgroup.held_bytes()? })
        })
    }

    /// What its limit still allows.
    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(self.held)
    }

    /// The percentage of the last 10 s in which all of its tasks waited for memory.
    pub fn pressure(&self) -> Option<f64> {
        let text = self.cgroup.read("memory.pressure")?;
        Some(MemoryPressure::from_read(text.as_bytes()).ok()?.full.avg10.into())
    }
}

/// Returns when the tightest of `cgroups` holds more than `fleet_max`, and is growing. That is a
/// reason to weigh the terminals at once. Only a cgroup that the kernel would kill whole counts: in
/// any other, such as a user's slice, it kills just the hog. If there is none, this never returns.
pub async fn growth_past(cgroups: &[Cgroup], fleet_max: u64) {
    let mut growth = Growth::new(fleet_max);
    loop {
        let cgroups = cgroups.to_vec();
        let tightest = move || {
            let dies_whole = |it: &Ceiling| it.cgroup.number("memory.oom.group") == Some(1);
            Ceiling::read_all(&cgroups).filter(dies_whole).min_by_key(Ceiling::room)
        };
        let Some(ceiling) = blocking(tightest).await else { return std::future::pending().await };
        let Some(pause) = growth.handle_reading(ceiling.held) else { return };
        tokio::time::sleep(pause).await;
    }
}

/// Follows what a cgroup holds from one reading to the next.
struct Growth {
    fleet_max: u64,
    /// The lowest reading so far.
    least: u64,
}

impl Growth {
    fn new(fleet_max: u64) -> Self {
        Self { fleet_max, least: u64::MAX }
    }

    /// The pause before the next reading; `None` if the cgroup is growing past the fleet's limit.
    fn handle_reading(&mut self, held: u64) -> Option<Duration> {
        self.least = self.least.min(held);
        if held > self.fleet_max && held - self.least > self.fleet_max / GROWTH_DIVISOR {
            return None;
        }
        let to_fill = self.fleet_max.saturating_sub(held) as f64 / FILL_BYTES_PER_SECOND;
        Some(Duration::from_secs_f64(to_fill).max(SHORTEST_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pause after the last of these readings, all in MiB, under a fleet's limit of 6 GiB.
    fn pause_after(readings: &[u64]) -> Option<Duration> {
        let mut growth = Growth::new(6 << 30);
        readings.iter().map(|held| growth.handle_reading(held << 20)).last().flatten()
    }

    #[test]
    fn only_growth_past_the_fleets_limit_asks_for_a_sample() {
        assert_eq!(pause_after(&[100, 6200]), None);
        assert_eq!(pause_after(&[7000, 6200, 6400]), None);
        assert_eq!(pause_after(&[100, 2048]), Some(Duration::from_secs(1)));
        assert_eq!(pause_after(&[7000, 7010]), Some(SHORTEST_PAUSE), "over the limit, but steady");
    }
}
