//! A directory of the cgroup v2 tree. Its files are the kernel's, and wait for no disk.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::resources::Limits;

/// The controllers that Berth has a use for.
const CONTROLLERS: [&str; 4] = ["memory", "cpu", "io", "pids"];
/// The kernel's default, in microseconds.
const CPU_PERIOD: u64 = 100_000;

/// A cgroup, by the path of its directory. It need not exist, and dropping this removes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    /// Where the tree is mounted, alone or beside the older hierarchies.
    pub fn root() -> Option<Self> {
        let places = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
        places.into_iter().map(|place| Self(place.into())).find(Self::exists)
    }

    /// The cgroup v2 that a process is in; `None` if it is gone, or the host has no such tree.
    pub fn of(pid: u32) -> Option<Self> {
        let lines = std::fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let path = lines.lines().find_map(|line| line.strip_prefix("0::/"))?;
        Some(Self(Self::root()?.0.join(path).components().collect()))
    }

    /// The cgroup `name` below this one. It is only named, and not made.
    #[must_use]
    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    /// In a terminal's cgroup, the leaf of its programs. The worker has a leaf of its own, so that
    /// no limit or kill that is meant for them reaches it.
    #[must_use]
    pub fn payload(&self) -> Self {
        self.child("payload")
    }

    /// This one, and those above it.
    pub fn ancestry(&self) -> impl Iterator<Item = Self> {
        self.0.ancestors().map(|path| Self(path.to_owned())).take_while(Self::exists)
    }

    /// The last part of its path; empty if that is not UTF-8.
    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Whether systemd made it, and so removes it.
    pub fn is_scope(&self) -> bool {
        self.name().ends_with(".scope")
    }

    /// Whether the path is there, and lies on a cgroup v2 filesystem.
    pub fn exists(&self) -> bool {
        let kind = rustix::fs::statfs(&self.0).map(|stat| stat.f_type);
        kind.is_ok_and(|kind| kind == libc::CGROUP2_SUPER_MAGIC)
    }

    /// Makes the cgroup, unless it exists. Its parent must exist.
    pub fn create(&self) -> io::Result<()> {
        match std::fs::create_dir(&self.0) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            outcome => outcome,
        }
    }

    /// Removes it with all below, which fails while any holds a process.
    pub fn remove(&self) -> io::Result<()> {
        self.children().try_for_each(|child| child.remove())?;
        match std::fs::remove_dir(&self.0) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// The cgroups directly below it; none if it cannot be read.
    pub fn children(&self) -> impl Iterator<Item = Self> + use<> {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.map(|entry| Self(entry.path()))
    }

    /// The text of one of its control files; `None` if that cannot be read.
    pub fn read(&self, file: &str) -> Option<String> {
        std::fs::read_to_string(self.0.join(file)).ok()
    }

    /// The number in a control file; `None` if it holds none, as when it says `max`.
    pub fn number(&self, file: &str) -> Option<u64> {
        self.read(file)?.trim().parse().ok()
    }

    /// Writes `value` to one of its control files, which must exist.
    pub fn write(&self, file: &str, value: impl ToString) -> io::Result<()> {
        let mut file = std::fs::File::options().write(true).open(self.0.join(file))?;
        io::Write::write_all(&mut file, value.to_string().as_bytes())
    }

    /// Moves this process into it.
    pub fn enter(&self) -> io::Result<()> {
        self.write("cgroup.procs", 0)
    }

    /// The processes in it and below.
    pub fn pids(&self) -> Vec<u32> {
        let own = self.read("cgroup.procs").unwrap_or_default();
        let own = own.lines().filter_map(|pid| pid.parse().ok());
        own.chain(self.children().flat_map(|child| child.pids())).collect()
    }

    /// Kills every process in it and below, even another user's or one that is being forked. It
    /// does nothing before Linux 5.14.
    pub fn kill(&self) {
        let _ = self.write("cgroup.kill", 1);
    }

    /// The controllers that are available in it, of those that Berth uses.
    pub fn controllers(&self) -> Vec<String> {
        let names = self.read("cgroup.controllers").unwrap_or_default();
        let useful = names.split_whitespace().filter(|name| CONTROLLERS.contains(name));
        useful.map(str::to_owned).collect()
    }

    /// Passes on what controllers it can, which takes a cgroup with no process of its own.
    pub fn delegate_controllers(&self) {
        for name in self.controllers() {
            let _ = self.write("cgroup.subtree_control", format!("+{name}"));
        }
    }

    /// Sets the limits whose controllers are there, and lifts those that `limits` lacks.
    pub fn limit(&self, limits: &Limits) -> io::Result<()> {
        let quota = limits.cpu_max.map(|cores| u64::from(cores.percent) * CPU_PERIOD / 100);
        let values = [
            ("memory.max", limits.memory_max.map(|bytes| bytes.0)),
            ("memory.swap.max", limits.swap_max.map(|bytes| bytes.0)),
            ("cpu.max", quota),
            ("pids.max", limits.pids_max.map(u64::from)),
        ];
        values.into_iter().try_for_each(|(file, value)| {
            match self.write(file, value.map_or_else(|| "max".to_owned(), |n| n.to_string())) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
                outcome => outcome,
            }
        })
    }

    /// Sets its share of a busy CPU or disk, where its siblings have 100.
    pub fn weigh(&self, weight: u64) {
        for file in ["cpu.weight", "io.weight"] {
            let _ = self.write(file, weight);
        }
    }

    /// The memory that cannot be dropped to make room. `None` without the memory controller.
    pub fn held_bytes(&self) -> Option<u64> {
        let stat = self.read("memory.stat")?;
        Some(field(&stat, "anon")? + field(&stat, "shmem")?)
    }
}

/// The number after `name` in a file of such lines.
pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}
