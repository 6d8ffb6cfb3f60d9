//! Findings about this machine: its kernel and limits, linger, the runtime directory and git.

use std::process::Stdio;
use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use berth_shared::kernel;
use berth_shared::methods::Setup;
use berth_shared::paths::{RUNTIME_DIR_VAR, RuntimeDir};
use berth_shared::process::sysctl;
use rustix::process::{Resource, getrlimit};

use super::finding::{Check, Finding};
use crate::commands::service::systemd;
use crate::output::bytes;

/// A quarter of them serve workers, at two or more to a terminal.
const ENOUGH_FILES: u64 = 8192;
/// Room for dozens of agents, each with its tools.
const ENOUGH_PROCESSES: u64 = 4096;
const ENOUGH_FREE_PTYS: u64 = 64;
/// A repository takes up to 8,192 by default, and editors and dev servers want their own.
const ENOUGH_WATCHES: u64 = 32_768;
/// Holds the checkpoints of a few terminals with full histories.
const ENOUGH_RUNTIME_BYTES: u64 = 16 << 20;
const TMPFS_MAGIC: u64 = 0x0102_1994;
const OLDEST_GIT: (u32, u32) = (2, 31);
/// Only a git on a stalled disk takes this long to name its version.
const GIT_DEADLINE: Duration = Duration::from_secs(20);

/// Whether the kernel has what Berth needs.
pub fn kernel() -> Finding {
    let check = Check("kernel");
    match kernel::check() {
        Ok(()) => check.ok(format!("Linux {}", kernel::release())),
        Err(error) => check.failure(error, "upgrade the kernel"),
    }
}

/// Whether logind lets this user's terminals outlive a logout.
pub async fn linger() -> Finding {
    let check = Check("linger");
    match systemd::lingers().await {
        Some(true) => check.ok("on, so terminals outlive a logout"),
        Some(false) => {
            check.warning("off, so terminals may end when you log out", systemd::linger_fix())
        }
        None => check.ok("does not apply: logind does not manage this user"),
    }
}

/// Makes the directory if need be, as a server would.
pub fn runtime_dir(dir: &RuntimeDir) -> Finding {
    let (check, path) = (Check("runtime directory"), &dir.0);
    let elsewhere = format!("set {RUNTIME_DIR_VAR} to a short private path on tmpfs");
    if let Err(error) = dir.prepare() {
        return check.failure(error, &elsewhere);
    }
    let found = match rustix::fs::statfs(path) {
        Ok(found) => found,
        Err(cause) => return check.problem(format!("cannot read {path:?}: {cause}"), elsewhere),
    };
    let free = found.f_bavail.saturating_mul(found.f_bsize as u64);
    if found.f_type as u64 != TMPFS_MAGIC {
        let message = format!("{path:?} is not on tmpfs, so its disk can hold up every create");
        check.warning(message, elsewhere)
    } else if free < ENOUGH_RUNTIME_BYTES && found.f_blocks > 0 {
        let fix = "free space there, or raise RuntimeDirectorySize in logind.conf";
        check.warning(format!("{path:?} has only {} free", bytes(free)), fix)
    } else {
        check.ok(format!("{path:?} is private, and on tmpfs"))
    }
}

/// Whether the server may open enough files.
pub fn open_files(setup: &Setup) -> Finding {
    let fix = "raise LimitNOFILE in the unit, or nofile in /etc/security/limits.conf, to 65536";
    enough(Check("open files"), setup.open_files, ENOUGH_FILES, "allowed", fix)
}

/// Whether the host allows enough ptys, processes and inotify watches.
pub fn limits() -> Vec<Finding> {
    let free_ptys = sysctl("kernel/pty/max").zip(sysctl("kernel/pty/nr")).map(|(most, used)| {
        let fix = format!("run `sudo sysctl kernel.pty.max={}`", most.saturating_mul(2));
        enough(Check("ptys"), most.saturating_sub(used), ENOUGH_FREE_PTYS, "free", &fix)
    });
    let own = Cgroup::of(std::process::id());
    let enclosing = own.iter().flat_map(Cgroup::ancestry).filter_map(|it| it.number("pids.max"));
    let bounds = [
        (enclosing.min(), "raise the container's limit on processes, or TasksMax in systemd"),
        (getrlimit(Resource::Nproc).current, "raise nproc in /etc/security/limits.conf"),
        (sysctl("kernel/pid_max"), "run `sudo sysctl kernel.pid_max=4194304`"),
    ];
    let tightest = bounds.into_iter().filter_map(|(most, fix)| Some((most?, fix))).min();
    let processes = tightest
        .map(|(most, fix)| enough(Check("processes"), most, ENOUGH_PROCESSES, "allowed", fix));
    let watches = sysctl("fs/inotify/max_user_watches").map(|most| {
        let fix = "run `sudo sysctl fs.inotify.max_user_watches=524288`";
        enough(Check("file watches"), most, ENOUGH_WATCHES, "allowed", fix)
    });
    [free_ptys, processes, watches].into_iter().flatten().collect()
}

fn enough(check: Check, found: u64, wanted: u64, are: &str, fix: &str) -> Finding {
    match found >= wanted {
        true => check.ok(format!("{found} {are}")),
        false => check.warning(format!("only {found} {are}; a busy host needs {wanted}"), fix),
    }
}

/// `path` is the server's, which under a service need not be this shell's.
pub async fn git(path: Option<&str>) -> Finding {
    let (check, (major, minor)) = (Check("git"), OLDEST_GIT);
    let fix = format!("install git {major}.{minor} or later on the server's PATH");
    let mut command = tokio::process::Command::new("git");
    command.arg("--version").envs(path.map(|path| ("PATH", path))).current_dir("/");
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let said = match tokio::time::timeout(GIT_DEADLINE, running).await {
        Ok(Ok(output)) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Ok(Err(cause)) => return check.warning(format!("worktrees need it: {cause}"), fix),
        Err(_) => return check.problem("it does not answer", "check the disks on the PATH"),
    };
    let mut numbers = said.trim_start_matches("git version ").split('.').map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= OLDEST_GIT => check.ok(said),
        _ => check.warning(format!("{said:?} will not do for worktrees"), fix),
    }
}
