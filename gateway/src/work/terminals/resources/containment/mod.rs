//! Finds the strongest containment that the host offers, and gives each terminal its place in it.

mod directory;
mod systemd;

use berth_shared::cgroup::Cgroup;
use berth_shared::ids::TerminalId;
use berth_shared::paths::instance_name;
use berth_shared::resources::{Bytes, Limits};
use berth_shared::stats::{self, ContainmentLevel};
use berth_shared::{Code, Error, Result};
use procfs::process::Process;
use procfs::{Current, Meminfo};

use self::systemd::Systemd;
use crate::config::Config;
use crate::work::workers::blocking;

/// The fleet's share of a busy CPU or disk, where the gateway and the user's programs have 100.
const FLEET_WEIGHT: u64 = 50;

/// Unless the settings say otherwise: room for any build, and an end to a fork loop.
const TERMINAL_PIDS: u32 = 8192;

enum Level {
    /// With the cgroup of the slice that holds all terminals.
    Systemd(Systemd, Cgroup),
    /// With the cgroup that holds all terminals.
    Cgroup(Cgroup),
    Subreaper,
}

impl Level {
    fn name(&self) -> ContainmentLevel {
        match self {
            Self::Systemd(..) => ContainmentLevel::Systemd,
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
        let (level, mut view) = choose_level(config).await?;
        if let (Level::Cgroup(fleet), Some(root)) = (&level, config.fleet.cgroup_root.clone()) {
            let fleet = fleet.clone();
            let taken = blocking(move || directory::take_over(&Cgroup(root), &fleet)).await;
            view.controllers = taken.map_err(refuse)?;
        }
        let enclosing: Vec<_> = match &level {
            Level::Systemd(_, fleet) | Level::Cgroup(fleet) => fleet.ancestry().skip(1).collect(),
            Level::Subreaper => {
                Cgroup::of(std::process::id()).iter().flat_map(Cgroup::ancestry).collect()
            }
        };
        let none = Limits::default();
        let mut this = Self { level, view, enclosing, limits: none, defaults: none };
        let against_forks = Limits { pids_max: Some(TERMINAL_PIDS), ..none };
        this.defaults = this.enforceable(config.terminal.limits.or(against_forks));
        this.limits = this.enforceable(config.fleet.limits.or(safe_limits(&this.enclosing)));
        let applied = match &this.level {
            Level::Systemd(systemd, _) => systemd.limit(&this.limits).await,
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
            Level::Systemd(systemd, _) => systemd
                .start_scope(&name, worker)
                .await
                .inspect_err(|why| {
                    tracing::warn!(terminal = %id, why, "starts with no scope, as under `subreaper`")
                })
                .ok(),
        }
    }

    /// What [`Containment::contain`] may add to a call.
    pub fn delay(&self) -> std::time::Duration {
        match self.level {
            Level::Systemd(..) => systemd::DEADLINE,
            _ => std::time::Duration::ZERO,
        }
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

/// The containment that a server started by this process would get, for `berth doctor`. It fails
/// where that server would.
pub async fn foresee_containment(config: &Config) -> Result<stats::Containment> {
    Ok(choose_level(config).await?.1)
}

/// The strongest level that the settings and the host allow. It moves and limits nothing.
async fn choose_level(config: &Config) -> Result<(Level, stats::Containment)> {
    // A dash in it would make systemd nest the slice in another.
    let name = format!("berth_{}", instance_name(&config.state_dir));
    let wanted = config.fleet.containment;
    let (level, controllers, reason) = match (wanted, config.fleet.cgroup_root.clone().map(Cgroup))
    {
        (Some(ContainmentLevel::Cgroup), None) => {
            return Err(refuse("the cgroup level needs cgroupRoot".to_owned()));
        }
        (None | Some(ContainmentLevel::Cgroup), Some(root)) => {
            let fleet = root.child(name);
            let checked = blocking(move || directory::check(&root).map(|()| root.controllers()));
            (Level::Cgroup(fleet), checked.await.map_err(refuse)?, None)
        }
        (Some(ContainmentLevel::Subreaper), _) => {
            let why = "the setting `containment` asks for this level";
            (Level::Subreaper, Vec::new(), Some(why.to_owned()))
        }
        _ => match Systemd::probe(&name).await {
            Ok((systemd, slice, controllers)) => {
                (Level::Systemd(systemd, slice), controllers, None)
            }
            Err(why) if wanted.is_some() => return Err(refuse(why)),
            Err(why) => (Level::Subreaper, Vec::new(), Some(why)),
        },
    };
    let survives_restart = survives_restart(&level);
    let view = stats::Containment { level: level.name(), survives_restart, controllers, reason };
    Ok((level, view))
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
            Level::Systemd(..) => true,
            Level::Cgroup(fleet) => fleet.0.iter().all(|name| name != service),
            Level::Subreaper => false,
        })
    })
}
