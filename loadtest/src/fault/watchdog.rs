//! Pid 1 of a sandbox: it frees every stalled disk, however the run ends.
//!
//! A frozen filesystem outlives its namespace, and keeps its loop device and its blocked writers
//! for ever. So the thaw falls to a process that never touches a stalled disk itself.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use berth_shared::process::{Identity, stat};
use procfs::process::{MountInfo, Process, StatFlags};
use rustix::mount::{MountFlags, UnmountFlags};
use rustix::process::{Signal, WaitOptions};

use super::sandbox::{INSIDE, ROLE_VAR};
use crate::{process, sys};

/// The sandbox has a tmpfs of its own here. It holds every file of the run, and goes with it.
pub(super) const SCRATCH: &str = "/dev/shm";
const SCRATCH_SOURCE: &str = "berth-sandbox";
/// For processes that were told to end just before the run did.
const STRAGGLER_GRACE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

enum Event {
    Exited(ExitStatus),
    CallerGone,
}

/// Runs `command` for at most `limit`, and exits with its code.
pub(super) fn run(command: &mut Command, limit: Duration) -> ! {
    let code = watch(command, limit).unwrap_or_else(|error| {
        // Not `eprintln!`, which panics if the caller that reads this is gone.
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{error:#}\n"));
        1
    });
    std::process::exit(code)
}

/// Whether the watchdog's tmpfs is mounted, which shows that this process is in a sandbox.
pub(super) fn is_watching() -> Result<bool> {
    Ok(mounts()?.iter().any(|mount| mount.mount_source.as_deref() == Some(SCRATCH_SOURCE)))
}

fn watch(command: &mut Command, limit: Duration) -> Result<i32> {
    ensure!(std::process::id() == 1, "{ROLE_VAR} is set outside a sandbox: unset it");
    rustix::mount::mount(SCRATCH_SOURCE, SCRATCH, "tmpfs", MountFlags::empty(), None)?;
    let pid =
        command.env(ROLE_VAR, INSIDE).env("TMPDIR", SCRATCH).stdin(Stdio::null()).spawn()?.id();
    let run = Identity::of(pid)?;
    let (events, event) = mpsc::channel();
    let exits = events.clone();
    std::thread::spawn(move || reap(pid, &exits));
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = events.send(Event::CallerGone);
    });
    let ending = await_ending(&event, pid, limit);
    // The run may be in the middle of a freeze, so the last thaw comes after its death.
    while process::signal(&run, Signal::KILL) {
        free_disks();
        std::thread::sleep(POLL_INTERVAL);
    }
    free_disks();
    match ending {
        Some(Event::Exited(status)) => match status.code() {
            Some(0) => none_left().map(|()| 0),
            Some(code) => Ok(code),
            None => bail!("the sandboxed run ended with {status}"),
        },
        Some(Event::CallerGone) => bail!("the caller of the sandbox is gone"),
        None => bail!("the sandboxed run took longer than {limit:?}"),
    }
}

/// `None` at the limit. A run that is killed with a stalled disk in use cannot finish dying, so
/// the disks are freed as soon as it begins to.
fn await_ending(events: &Receiver<Event>, run: u32, limit: Duration) -> Option<Event> {
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Ok(event) = events.recv_timeout(POLL_INTERVAL * 10) {
            return Some(event);
        }
        if stat(run).is_ok_and(|stat| stat.flags & StatFlags::PF_EXITING.bits() != 0) {
            free_disks();
        }
    }
    None
}

/// Collects the orphans of the namespace, as any pid 1 must, and reports the run's exit.
fn reap(run: u32, events: &Sender<Event>) {
    let wait = || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()));
    while let Ok(Some((pid, status))) = wait() {
        if pid.as_raw_pid() as u32 == run {
            let _ = events.send(Event::Exited(ExitStatus::from_raw(status.as_raw())));
        }
    }
}

fn mounts() -> Result<Vec<MountInfo>> {
    Ok(Process::myself()?.mountinfo()?.0)
}

fn free_disks() {
    let mounts = mounts().unwrap_or_default();
    let scratch =
        mounts.iter().rfind(|mount| mount.mount_source.as_deref() == Some(SCRATCH_SOURCE));
    for disk in mounts.iter().filter(|mount| Some(mount.pid) == scratch.map(|it| it.mnt_id)) {
        if disk.fs_type == "ext4" {
            let root = std::fs::File::open(&disk.mount_point);
            let _ = root.and_then(|root| sys::set_frozen(root, false));
        } else {
            // Force aborts a FUSE connection, which fails every request that waits on it.
            let flags = UnmountFlags::FORCE | UnmountFlags::DETACH;
            let _ = rustix::mount::unmount(&disk.mount_point, flags);
        }
    }
}

/// Every process of the namespace descends from this one, so this check misses none.
fn none_left() -> Result<()> {
    let deadline = Instant::now() + STRAGGLER_GRACE;
    let me = [Identity::of(1)?];
    loop {
        let all = process::trees(&me);
        let left: Vec<_> = all.iter().filter(|it| it.pid != 1).map(process::describe).collect();
        if left.is_empty() {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "processes are left: {}", left.join(", "));
        std::thread::sleep(POLL_INTERVAL);
    }
}
