//! Whether there is memory for one more terminal. The number of cores has no say.

use std::time::Duration;

use berth_shared::resources::Bytes;
use berth_shared::{Code, Error, Result};

/// Up to this a terminal is a plain shell, which is how people free memory: it only has to fit.
pub const SHELL: u64 = 16 << 20;
/// A larger one leaves a twentieth of the host's memory free, but no more than this.
const MARGIN: u64 = 512 << 20;
/// The pressure at which larger ones wait. systemd-oomd starts killing at 50.
const PRESSURE: f64 = 20.0;

/// The host's memory in bytes, and its memory pressure.
#[derive(Debug, Clone, Copy, Default)]
pub struct Host {
    /// The machine's memory, or the lowest limit of a cgroup above the fleet, such as a pod's.
    pub total: Option<u64>,
    pub available: Option<u64>,
    /// What the tightest cgroup above the fleet still allows.
    pub enclosing: Option<u64>,
    /// That cgroup's if there is one, and else the machine's.
    pub pressure: Option<f64>,
}

impl Host {
    /// What the machine has available and the cgroups allow.
    pub fn usable(&self) -> Option<u64> {
        self.available.into_iter().chain(self.enclosing).min()
    }
}

/// A terminal that runs, or is about to.
#[derive(Debug, Clone, Copy)]
pub struct Tenant {
    pub reserve: u64,
    /// As last sampled; 0 before that.
    pub used: u64,
    pub age: Duration,
}

/// The figures that admission goes by: the host's memory, and the fleet's limit and use.
#[derive(Debug, Clone, Copy)]
pub struct Supply {
    pub host: Host,
    pub fleet_max: Option<u64>,
    pub used: u64,
    /// What young terminals have still to grow by.
    pub reserved: u64,
}

impl Supply {
    pub fn new(
        host: Host,
        fleet_max: Option<u64>,
        reserve_for: Duration,
        tenants: impl IntoIterator<Item = Tenant>,
    ) -> Self {
        let (mut used, mut reserved) = (0, 0);
        for tenant in tenants {
            used += tenant.used;
            if tenant.age < reserve_for {
                reserved += tenant.reserve.saturating_sub(tenant.used);
            }
        }
        Self { host, fleet_max, used, reserved }
    }

    /// The most that a terminal larger than a shell may reserve.
    pub fn room(&self) -> Option<u64> {
        self.tightest(true).map(|(room, _)| room)
    }

    /// Whether `need` could be met if every other terminal ended.
    pub fn could_fit(&self, need: u64) -> bool {
        self.fleet_max.into_iter().chain(self.host.total).all(|most| need <= most)
    }

    /// Fails, with the reason, unless a terminal that needs `need` bytes can start now.
    pub fn judge(&self, need: u64) -> Result<()> {
        let large = need > SHELL;
        let (used, reserved) = (Bytes(self.used), Bytes(self.reserved));
        let why = match (self.tightest(large), self.host.pressure) {
            (Some((room, bound)), _) if need > room => format!(
                "{bound} leaves {}; terminals use {used}, and {reserved} is reserved for new ones",
                Bytes(room)
            ),
            (_, Some(pressure)) if large && pressure >= PRESSURE => {
                format!("the host spent {pressure:.0}% of the last 10 s waiting for memory")
            }
            _ => return Ok(()),
        };
        let message = format!("there is no room for a terminal of {}: {why}", Bytes(need));
        let hint = match self.could_fit(need) {
            true => "close terminals, or wait for room with --queue 10m",
            false => "it can never fit: reserve less, or raise fleet.memoryMax",
        };
        Err(Error::new(Code::InsufficientMemory, message)
            .hint(hint)
            .with("neededBytes", need)
            .with("roomBytes", self.tightest(large).map(|(room, _)| room))
            .with("fleetBytes", self.used)
            .with("reservedBytes", self.reserved)
            .with("fleetMaxBytes", self.fleet_max)
            .with("hostAvailableBytes", self.host.usable())
            .with("pressure", self.host.pressure))
    }

    fn tightest(&self, with_margin: bool) -> Option<(u64, &'static str)> {
        let total = self.host.total.filter(|_| with_margin);
        let margin = total.map_or(0, |total| MARGIN.min(total / 20));
        let bounds = [
            (self.fleet_max, self.used, "the fleet's memory limit"),
            (self.host.available, margin, "the host's available memory"),
            (self.host.enclosing, 0, "the limit of the server's cgroup"),
        ];
        let room = |(most, taken, name): (Option<u64>, u64, _)| {
            Some((most?.saturating_sub(taken + self.reserved), name))
        };
        bounds.into_iter().filter_map(room).min()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MIB: u64 = 1 << 20;
    const MINUTE: Duration = Duration::from_secs(60);

    fn host(available: u64) -> Host {
        Host { total: Some(32_768 * MIB), available: Some(available * MIB), ..Host::default() }
    }

    #[test]
    fn a_reservation_shrinks_as_its_terminal_grows_and_lapses_with_age() {
        let tenant = |used, age| Tenant { reserve: 1000, used, age: Duration::from_secs(age) };
        let tenants = [tenant(0, 0), tenant(400, 59), tenant(1500, 1), tenant(10, 60)];
        let supply = Supply::new(Host::default(), Some(5000), MINUTE, tenants);
        assert_eq!((supply.used, supply.reserved, supply.room()), (1910, 1600, Some(1490)));
    }

    #[test]
    fn each_bound_refuses_by_name_and_a_shell_gets_in_where_an_agent_does_not() {
        let cases = [
            (host(600), "available memory leaves 88.0 MiB"),
            (Host { enclosing: Some(50 * MIB), ..host(9000) }, "cgroup leaves 50.0 MiB"),
            (Host { pressure: Some(35.0), ..host(9000) }, "35% of the last 10 s"),
        ];
        for (host, words) in cases {
            let supply = Supply::new(host, None, MINUTE, []);
            let error = supply.judge(100 * MIB).unwrap_err();
            assert!(error.message.contains(words), "{error}");
            assert_eq!(supply.judge(4 * MIB), Ok(()));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(6, 256))]

        #[test]
        fn what_is_admitted_fits_once_it_has_all_grown(
            fleet_max in 0..8000u64,
            available in 0..8000u64,
            arrivals in prop::collection::vec((1..2000u64, 0..=100u64), 0..40),
        ) {
            let mut tenants: Vec<Tenant> = Vec::new();
            for (need, grown) in arrivals {
                let used: u64 = tenants.iter().map(|tenant| tenant.used).sum();
                let promised: u64 = tenants.iter().map(|tenant| tenant.reserve).sum();
                let host = Host { available: Some(available * MIB - used), ..Host::default() };
                let supply = Supply::new(host, Some(fleet_max * MIB), MINUTE, tenants.clone());
                let (reserve, most) = (need * MIB, fleet_max.min(available) * MIB);
                prop_assert_eq!(supply.judge(reserve).is_ok(), promised + reserve <= most);
                if promised + reserve <= most {
                    tenants.push(Tenant { reserve, used: reserve / 100 * grown, age: Duration::ZERO });
                }
            }
        }
    }
}
