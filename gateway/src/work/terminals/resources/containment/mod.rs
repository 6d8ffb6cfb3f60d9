//! Finds the strongest containment that the host offers, and gives each terminal its place in it.

mod directory;
mod foresee;
mod systemd;

use berth_shared::cgroup::Cgroup;
use berth_shared::ids::TerminalId;
use berth_shared::paths::instance_name;
use berth_shared::resources::{Bytes, Limits};
use berth_shared::stats::{self, ContainmentLevel};
use berth_shared::{Code, Error, Result};
use procfs::process::Process;
use procfs::{Current, Meminfo};

pub use self::foresee::foresee_containment;
use self::systemd::Systemd;
use crate::config::Config;
use crate::work::workers::blocking;

/// The fleet's share of a busy CPU or disk, where the gateway and the user's programs have 100.
const FLEET_WEIGHT: u64 = 50;

/// Unless the settings say otherwise: room for any build, and an end to a fork loop.
const TERMINAL_PIDS: u32 = 8192;

const NO_ROOT: &str = "the cgroup level needs cgroupRoot";
const ASKED_FOR_SUBREAPER: &str = "the setting `containment` asks for this level";

enum Level {
    Systemd(Systemd),
    /// With the cgroup that holds all terminals.
    Cgroup(Cgroup),
    Subreaper,
}

impl Level {
    fn name(&self) -> ContainmentLevel {
        match self {
            Self::Systemd(_) => ContainmentLevel::Systemd,
            Self::Cgroup(_) => ContainmentLevel::Cgroup,
            Self::Subreaper => ContainmentLevel::Subreaper,
        }
    }
}

/// The level of containment in use, and the limits that it enforces.
pub struct Containment {
    level: Level,
    pub view: stats::Containment,
    /// The cgroups above the fleet, whose limits it shares with others.
    pub enclosing: Vec<Cgroup>,
    /// On all terminals together, as far as they can be enforced.
    pub limits: Limits,
    /// For a terminal that names none of its own, likewise.
    pub defaults: Limits,
}

impl Containment {
    /// Fails only if a level was asked for by name, or by `cgroupRoot`, and cannot be had.
    pub async fn probe(config: &Config) -> Result<Self> {
        let name = fleet_name(config);
        let wanted = config.fleet.containment;
        let mut reason = None;
        let (level, fleet, controllers) = match (wanted, config.fleet.cgroup_root.clone()) {
            (Some(ContainmentLevel::Cgroup), None) => {
                return Err(refuse(NO_ROOT.to_owned()));
            }
            (None | Some(ContainmentLevel::Cgroup), Some(root)) => {
                let taken = blocking(move || directory::take_over(&Cgroup(root), &name)).await;
                let fleet = taken.map_err(refuse)?;
                (Level::Cgroup(fleet.clone()), Some(fleet.clone()), directory::offered(&fleet))
            }
            (Some(ContainmentLevel::Subreaper), _) => {
                reason = Some(ASKED_FOR_SUBREAPER.to_owned());
                (Level::Subreaper, None, Vec::new())
            }
            _ => match Systemd::probe(&name).await {
                Ok((systemd, slice, controllers)) => {
                    (Level::Systemd(systemd), Some(slice), controllers)
                }
                Err(why) if wanted.is_some() => return Err(refuse(why)),
                Err(why) => {
                    reason = Some(why);
                    (Level::Subreaper, None, Vec::new())
                }
            },
        };
        let enclosing: Vec<_> = match fleet {
            Some(fleet) => fleet.ancestry().skip(1).collect(),
            None => Cgroup::of(std::process::id()).iter().flat_map(Cgroup::ancestry).collect(),
        };
        let view = stats::Containment {
            level: level.name(),
            survives_restart: survives_restart(&level),
            controllers,
            reason,
        };
        let none = Limits::default();
        let mut this = Self { level, view, enclosing, limits: none, defaults: none };
        let against_forks = Limits { pids_max: Some(TERMINAL_PIDS), ..none };
        this.defaults = this.enforceable(config.terminal.limits.or(against_forks));
        this.limits = this.enforceable(config.fleet.limits.or(safe_limits(&this.enclosing)));
        let applied = match &this.level {
            Level::Systemd(systemd) => systemd.limit(&this.limits).await,
            Level::Cgroup(fleet) => directory::limit(fleet, &this.limits),
            Level::Subreaper => Ok(()),
        };
        if let Err(why) = applied {
            tracing::warn!(why, "cannot set the limits on all terminals together");
            this.limits = Limits { memory_max: this.limits.memory_max, ..Limits::default() };
        }
        for error in [config.fleet.limits, config.terminal.limits].map(|it| this.check(it).err()) {
            error.inspect(|error| tracing::warn!("{error}, so that setting has no effect"));
        }
        tracing::info!(level = ?this.view.level, reason = this.view.reason, "containment");
        Ok(this)
    }

    /// Whether a cgroup controller, such as `memory`, is available for terminals.
    pub fn has(&self, controller: &str) -> bool {
        self.view.controllers.iter().any(|name| name == controller)
    }

    /// A memory limit always is, by sampling if need be.
    pub fn enforceable(&self, limits: Limits) -> Limits {
        Limits {
            memory_max: limits.memory_max,
            swap_max: limits.swap_max.filter(|_| self.has("memory")),
            cpu_max: limits.cpu_max.filter(|_| self.has("cpu")),
            pids_max: limits.pids_max.filter(|_| self.has("pids")),
        }
    }

    /// Refuses a limit that would be taken for granted and have no effect.
    pub fn check(&self, limits: Limits) -> Result<Limits> {
        let kept = self.enforceable(limits.check()?);
        let (what, controller) = match () {
            () if kept.swap_max != limits.swap_max => ("swap", "memory"),
            () if kept.cpu_max != limits.cpu_max => ("CPU time", "cpu"),
            () if kept.pids_max != limits.pids_max => ("processes", "pids"),
            () => return Ok(limits),
        };
        let message = format!("this server cannot limit {what}: it has no {controller} controller");
        Err(Error::new(Code::LimitUnavailable, message).hint("`berth doctor` says how to get one"))
    }

    /// The cgroup for a worker that has not been launched yet, which the worker then divides.
    pub async fn contain(&self, id: &TerminalId, incarnation: u32, worker: u32) -> Option<Cgroup> {
        // The pid keeps apart two attempts at one restart.
        let name = format!("berth-{id}-{incarnation}-{worker}");
        match &self.level {
            Level::Subreaper => None,
            Level::Cgroup(fleet) => Some(fleet.child(name)),
            // A terminal is how people fix a host whose systemd does not answer.
            Level::Systemd(systemd) => systemd
                .start_scope(&name, worker)
                .await
                .inspect_err(|why| {
                    tracing::warn!(terminal = %id, why, "starts with no scope, as under `subreaper`")
                })
                .ok(),
        }
    }

    /// What [`Containment::place`] may add to a call.
    pub fn delay(&self) -> std::time::Duration {
        if matches!(self.level, Level::Systemd(_)) { systemd::DEADLINE } else { Default::default() }
    }

    /// Takes away the fleet's cgroup, if no terminal is left in it.
    pub fn leave(&self) {
        if let Level::Cgroup(fleet) = &self.level
            && fleet.children().next().is_none()
        {
            let _ = fleet.remove();
        }
    }
}

/// A dash in it would make systemd nest the slice in another.
fn fleet_name(config: &Config) -> String {
    format!("berth_{}", instance_name(&config.state_dir))
}

fn refuse(why: String) -> Error {
    Error::new(Code::InvalidConfig, format!("cannot contain terminals as asked: {why}"))
}

/// Leaves a quarter of the memory and half of the swap to everything else.
fn safe_limits(enclosing: &[Cgroup]) -> Limits {
    let host = Meminfo::current().ok();
    let ceilings = enclosing.iter().filter_map(|cgroup| cgroup.number("memory.max"));
    let total = ceilings.chain(host.as_ref().map(|host| host.mem_total)).min();
    Limits {
        memory_max: total.map(|total| Bytes(total / 4 * 3)),
        swap_max: host.map(|host| Bytes(host.swap_total / 2)),
        ..Limits::default()
    }
}

/// Stopping a service kills everything in its cgroup, so the workers have to be outside it.
fn survives_restart(level: &Level) -> bool {
    let groups = Process::myself().and_then(|me| me.cgroups()).map(|groups| groups.0);
    groups.unwrap_or_default().iter().all(|group| {
        let is_unit = |name: &&str| name.ends_with(".service") || name.ends_with(".scope");
        let unit = group.pathname.rsplit('/').find(is_unit);
        let service = unit.filter(|unit| unit.ends_with(".service") && !unit.starts_with("user@"));
        service.is_none_or(|service| match level {
            Level::Systemd(_) => true,
            Level::Cgroup(fleet) => fleet.0.iter().all(|name| name != service),
            Level::Subreaper => false,
        })
    })
}
