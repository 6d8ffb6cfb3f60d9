//! Processes by identity. A pid alone may have passed to a stranger, so none is ever signalled.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::LazyLock;

use procfs::FromRead;
use procfs::process::Stat;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, waitid};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Takes the place of `/etc/machine-id`, which in a container belongs to the image or the node, and
/// not to the volume that holds the records.
pub const MACHINE_ID_VAR: &str = "BERTH_MACHINE_ID";

/// Where this process runs.
struct Here {
    host: String,
    boot: String,
    /// The start time of PID 1, or 0 if that is hidden. No process of its namespace is older.
    first_start_time: u64,
}

static HERE: LazyLock<Here> = LazyLock::new(|| {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default().trim().to_owned();
    let given = crate::paths::variable(MACHINE_ID_VAR).map(|id| id.to_string_lossy().into_owned());
    let machine_id = given.unwrap_or_else(|| read("/etc/machine-id"));
    // The machine id is confidential, so only a keyed digest of it is kept. Hosts that have none
    // count as one.
    let digest = Sha256::digest(format!("berth:{machine_id}"));
    Here {
        host: format!("{digest:.16x}"),
        boot: read("/proc/sys/kernel/random/boot_id"),
        first_start_time: stat(1).map_or(0, |first| first.starttime),
    }
});

/// Names one process for good, across reused pids, reboots and hosts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub host: String,
    pub boot: String,
    pub pid: u32,
    /// In clock ticks since boot.
    pub start_time: u64,
}

/// What the operating system says of an identity.
#[derive(Debug)]
pub enum Verdict {
    Alive(Handle),
    Dead,
    /// It was started on another host, so nothing can be said of it here.
    Foreign,
}

impl Identity {
    /// The identity of a process whose pid cannot have been reused: this one, or an unreaped child.
    pub fn of(pid: u32) -> io::Result<Self> {
        let start_time = stat(pid)?.starttime;
        Ok(Self { host: HERE.host.clone(), boot: HERE.boot.clone(), pid, start_time })
    }

    /// The identity of another process of the same host and boot.
    #[must_use]
    pub fn beside(&self, pid: u32, start_time: u64) -> Self {
        Self { pid, start_time, ..self.clone() }
    }

    /// Whether the process was started on another host.
    pub fn is_foreign(&self) -> bool {
        // A boot id is unique, so a match overrules a machine id that has been regenerated.
        self.host != HERE.host && !self.is_of_this_boot()
    }

    /// Whether the process was started on this host since it last booted. For a container, that is
    /// since it was started: an earlier one on the same node had the same boot id, and its pids,
    /// sessions and cgroups mean nothing here.
    pub fn is_of_this_boot(&self) -> bool {
        self.boot == HERE.boot && self.start_time >= HERE.first_start_time
    }

    /// Reads this very process's `/proc/PID/stat`. `None` if that cannot be read, or the pid has
    /// passed to another process. Unlike [`Self::verify`], it counts a zombie as there.
    pub fn stat(&self) -> Option<Stat> {
        let stat = stat(self.pid).ok()?;
        (self.is_of_this_boot() && stat.starttime == self.start_time).then_some(stat)
    }

    /// Asks the kernel whether this very process still runs. An error, such as running out of
    /// descriptors, proves neither life nor death.
    pub fn verify(&self) -> io::Result<Verdict> {
        if self.is_foreign() {
            return Ok(Verdict::Foreign);
        }
        if !self.is_of_this_boot() {
            return Ok(Verdict::Dead);
        }
        let handle = Handle::open(self.pid, self.start_time)?;
        Ok(handle.filter(|handle| !handle.has_exited()).map_or(Verdict::Dead, Verdict::Alive))
    }
}

/// Reads `/proc/PID/stat`, which never waits for a stalled disk.
pub fn stat(pid: u32) -> io::Result<Stat> {
    // The kernel gives the whole line, of 52 fields, at once, and a sample reads thousands.
    let mut line = [0; 2048];
    let length = std::fs::File::open(format!("/proc/{pid}/stat"))?.read(&mut line)?;
    Stat::from_read(&line[..length]).map_err(io::Error::other)
}

/// A number under `/proc/sys`.
pub fn sysctl(path: &str) -> Option<u64> {
    std::fs::read_to_string(format!("/proc/sys/{path}")).ok()?.trim().parse().ok()
}

/// A signal as an exit names it, such as `SIGKILL`.
pub fn signal_name(number: i32) -> String {
    macro_rules! names {
        ($($name:ident)*) => {
            match number {
                $(libc::$name => stringify!($name).to_owned(),)*
                _ if number >= libc::SIGRTMIN() => format!("SIGRTMIN+{}", number - libc::SIGRTMIN()),
                _ => format!("SIG{number}"),
            }
        };
    }
    names!(
        SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
        SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGIO SIGPWR SIGSYS
    )
}

/// The signal that [`signal_name`] gives this name.
pub fn signal_number(name: &str) -> Option<i32> {
    (1..=libc::SIGRTMAX()).find(|number| signal_name(*number) == name)
}

/// A pidfd: readable once its process has exited, and never another process's.
#[derive(Debug)]
pub struct Handle(OwnedFd);

impl Handle {
    /// `None` if the process that started at `start_time` no longer holds `pid`.
    pub fn open(pid: u32, start_time: u64) -> io::Result<Option<Self>> {
        use rustix::io::Errno;
        let Some(raw) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return Ok(None) };
        // The start time is read after the pidfd is taken, so a match vouches for the pidfd.
        let opened = rustix::process::pidfd_open(raw, PidfdFlags::empty()).map_err(io::Error::from);
        match opened.and_then(|fd| Ok((fd, stat(pid)?))) {
            Ok((fd, stat)) => Ok((stat.starttime == start_time).then_some(Self(fd))),
            // EINVAL: the number now belongs to a thread.
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::SRCH | Errno::NOENT | Errno::INVAL) => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// Signals this very process, whoever has its pid by now.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(rustix::process::pidfd_send_signal(&self.0, signal)?)
    }

    /// Whether the process has exited, reaped or not. It never blocks.
    pub fn has_exited(&self) -> bool {
        let mut fds = [PollFd::new(&self.0, PollFlags::IN)];
        rustix::event::poll(&mut fds, Some(&Timespec::default())) == Ok(1)
    }

    /// Whether it is a child of ours that a signal has ended, and that has not been collected.
    pub fn was_killed(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::PidFd(self.0.as_fd()), options)
            .is_ok_and(|status| status.is_some_and(|status| !status.exited()))
    }

    /// Collects the process if it has exited and is a child of ours.
    pub fn reap(&self) {
        let _ =
            waitid(WaitId::PidFd(self.0.as_fd()), WaitIdOptions::EXITED | WaitIdOptions::NOHANG);
    }
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Handle {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// The working directory of a process, unless it is deleted or not named in UTF-8.
pub fn directory(pid: i32) -> Option<String> {
    let link = std::fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
    let path = link.into_os_string().into_string().ok()?;
    (path.starts_with('/') && !path.ends_with(" (deleted)")).then_some(path)
}
