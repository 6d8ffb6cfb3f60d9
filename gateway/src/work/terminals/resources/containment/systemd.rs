//! The `systemd` level: a transient, delegated scope for each terminal, all in one slice.
//!
//! A scope is a unit of its own, so stopping the gateway's service does not touch it.

use std::path::PathBuf;
use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use berth_shared::ipc::Role;
use berth_shared::paths;
use berth_shared::resources::Limits;
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use zbus::zvariant::{DynamicType, Value};

use super::FLEET_WEIGHT;
use crate::work::workers::link::{self, Spawned};

/// For one exchange. A manager takes milliseconds for a scope, and makes them one after another.
pub const DEADLINE: Duration = Duration::from_secs(15);
const MOVE_POLLS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_millis(50);
/// What systemd calls infinity.
const NO_LIMIT: u64 = u64::MAX;

type Outcome<T> = Result<T, String>;
type Properties<'a> = Vec<(&'static str, Value<'a>)>;

/// The connection to systemd, and the slice that holds all terminals.
pub struct Systemd {
    bus: PathBuf,
    slice: String,
    connection: Mutex<Option<zbus::Connection>>,
}

impl Systemd {
    /// Gives a spare worker a scope, since nothing less shows that terminals can have one. Returns
    /// the slice's cgroup and the controllers that the scope got.
    pub async fn probe(name: &str) -> Outcome<(Self, Cgroup, Vec<String>)> {
        let uid = rustix::process::getuid().as_raw();
        let session = || {
            let base = paths::variable("XDG_RUNTIME_DIR");
            base.map_or_else(|| format!("/run/user/{uid}").into(), PathBuf::from).join("bus")
        };
        let bus = if uid == 0 { "/run/dbus/system_bus_socket".into() } else { session() };
        let this = Self { bus, slice: format!("{name}.slice"), connection: Mutex::default() };
        drop(in_time(this.connect()).await?);
        Cgroup::root().ok_or("this host has no cgroup v2 tree")?;

        let spare = link::spawn(Role::Disk).await.map_err(|cause| cause.to_string())?;
        let Spawned { link, identity, process } = spare;
        let scope = this.start_scope(&format!("{name}-probe-{}", identity.pid), identity.pid).await;
        let found = scope.and_then(|scope| {
            let slice = scope.ancestry().nth(1).ok_or("the scope has no slice")?;
            let leaf = scope.payload().create();
            leaf.map_err(|cause| format!("systemd did not delegate {:?}: {cause}", scope.0))?;
            Ok((this, slice, scope.controllers()))
        });
        drop(link);
        tokio::spawn(async move { process.exited().await });
        found
    }

    /// Sets the slice's limits and weights until the next reboot. An absent limit is lifted.
    pub async fn limit(&self, limits: &Limits) -> Outcome<()> {
        let quota = limits.cpu_max.map(|cores| u64::from(cores.percent) * 10_000);
        let numbers = [
            ("MemoryMax", limits.memory_max.map(|bytes| bytes.0)),
            ("MemorySwapMax", limits.swap_max.map(|bytes| bytes.0)),
            ("CPUQuotaPerSecUSec", quota),
            ("TasksMax", limits.pids_max.map(u64::from)),
            ("CPUWeight", Some(FLEET_WEIGHT)),
            ("IOWeight", Some(FLEET_WEIGHT)),
        ];
        let properties: Properties =
            numbers.map(|(name, number)| (name, number.unwrap_or(NO_LIMIT).into())).into();
        let until_reboot = true;
        in_time(self.call("SetUnitProperties", &(&self.slice, until_reboot, properties))).await
    }

    /// Returns once the process is in the scope. It has to be a child that has not been collected.
    pub async fn start_scope(&self, name: &str, pid: u32) -> Outcome<Cgroup> {
        let unit = format!("{name}.scope");
        let properties: Properties = vec![
            ("Description", "Berth terminal".into()),
            ("PIDs", vec![pid].into()),
            ("Slice", self.slice.as_str().into()),
            // This also keeps one process's death for memory from stopping the whole scope.
            ("Delegate", true.into()),
            // The limit is on the payload's leaf, where it cannot hold up the worker.
            ("TasksMax", NO_LIMIT.into()),
            ("CollectMode", "inactive-or-failed".into()),
        ];
        let no_other_units: Vec<(&str, Properties)> = Vec::new();
        in_time(async {
            self.call("StartTransientUnit", &(&unit, "fail", properties, no_other_units)).await?;
            let mut pause = *MOVE_POLLS.start();
            loop {
                match Cgroup::of(pid).ok_or("the worker has gone")? {
                    cgroup if cgroup.name() == unit => return Ok(cgroup),
                    _ => sleep(pause).await,
                }
                pause = (pause * 2).min(*MOVE_POLLS.end());
            }
        })
        .await
    }

    async fn call(
        &self,
        method: &str,
        arguments: &(impl serde::Serialize + DynamicType + Sync),
    ) -> Outcome<()> {
        let (name, path) = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1");
        let manager = "org.freedesktop.systemd1.Manager";
        let mut fresh = false;
        loop {
            let connection = self.connect().await?;
            match connection.call_method(Some(name), path, Some(manager), method, arguments).await {
                Ok(_) => return Ok(()),
                // The bus may have been restarted since the last call.
                Err(zbus::Error::InputOutput(_)) if !fresh => {
                    (*self.connection.lock().await, fresh) = (None, true);
                }
                Err(error) => return Err(format!("systemd refused {method}: {error}")),
            }
        }
    }

    async fn connect(&self) -> Outcome<zbus::Connection> {
        let mut kept = self.connection.lock().await;
        if let Some(connection) = &*kept {
            return Ok(connection.clone());
        }
        let failed = |cause: &dyn std::fmt::Display| {
            format!("no systemd manager answers at {:?}: {cause}", self.bus)
        };
        let socket = UnixStream::connect(&self.bus).await.map_err(|cause| failed(&cause))?;
        // To a manager outside our pid namespace, our pids name strangers.
        if socket.peer_cred().ok().and_then(|peer| peer.pid()).is_none_or(|pid| pid == 0) {
            return Err(failed(&"it is in another pid namespace"));
        }
        let built = zbus::connection::Builder::unix_stream(socket).build().await;
        Ok(kept.insert(built.map_err(|cause| failed(&cause))?).clone())
    }
}

async fn in_time<T>(exchange: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let late = |_| format!("systemd did not answer within {} s", DEADLINE.as_secs());
    timeout(DEADLINE, exchange).await.map_err(late)?
}
