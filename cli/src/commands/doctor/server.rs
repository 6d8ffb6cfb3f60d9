//! Findings about the server's own state.

use berth_shared::methods::{Executable, Setup};
use berth_shared::stats::{PlaneState, Stats};
use berth_shared::{Error, RELEASE};

use super::finding::{Check, Finding};
use crate::output::{count, name};

const SERVER: Check = Check("server");
const RESTART: &str = "restart the server, as with `systemctl --user restart berth`";

/// The warning that no server is running.
pub fn absent() -> Finding {
    SERVER.warning("none is running", "run `berth service install`, or `berth serve`")
}

/// The problem of a server that listens, but gives `error` in place of an answer.
pub fn silent(error: &Error) -> Finding {
    let fix = format!("read its log (`journalctl --user -u berth`), then {RESTART}");
    SERVER.problem(format!("it listens, but: {}", error.message), fix)
}

/// Judges a running server's store and disk workers by its statistics.
pub fn health(stats: &Stats) -> Vec<Finding> {
    let Stats { release, pid, .. } = stats;
    let running = count(stats.terminals.running, "terminal");
    let mut findings = vec![SERVER.ok(format!("release {release}, pid {pid}, {running} running"))];
    let (store, state) = (Check("store"), stats.planes.store.state);
    let message = format!("it is {}; new tokens and ended terminals wait for it", name(&state));
    findings.push(match state {
        PlaneState::Ok | PlaneState::Starting => store.ok("it answers"),
        PlaneState::Full => store.problem(message, "free space on the state directory's disk"),
        _ => store.problem(message, "check the state directory's disk; the log names the cause"),
    });
    if stats.stuck_disk_workers > 0 {
        let message = format!("{} stuck", count(stats.stuck_disk_workers, "disk worker"));
        let fix = "bring back the disk of the repository that `berth repo list` shows as stalled";
        findings.push(Check("disks").warning(message, fix));
    }
    findings
}

/// Whether an upgrade still waits for its restart.
pub fn binary(stats: &Stats, setup: &Setup) -> Option<Finding> {
    let is_replaced = match &setup.executable {
        Some(Executable { path, stamp, .. }) => {
            !std::fs::metadata(path).is_ok_and(|file| Executable::stamp_of(&file) == *stamp)
        }
        // This program would have said which file it was started from.
        None => true,
    };
    let message = if stats.release != RELEASE {
        format!("the server is of release {}, and this program of {RELEASE}", stats.release)
    } else if is_replaced {
        "the server's binary has been replaced since it started".to_owned()
    } else {
        return None;
    };
    Some(Check("upgrade").warning(message, RESTART))
}

/// Whether the server can run on while the disk that it was started from stalls.
pub fn code_in_memory(setup: &Setup) -> Option<Finding> {
    let check = Check("code");
    Some(match &setup.executable.as_ref()?.on_disk {
        None => check.ok("all of it is in memory"),
        Some(reason) => check.warning(
            format!("a stalled disk could stop the server: {reason}"),
            "raise LimitMEMLOCK in the unit, or memlock in /etc/security/limits.conf, to 64 MiB",
        ),
    })
}

/// Whether the parent of the process `pid` is a Berth too, which only `berth init` stays.
fn is_under_init(pid: u32) -> bool {
    let stat = berth_shared::process::stat;
    stat(pid).and_then(|own| stat(own.ppid.cast_unsigned())).is_ok_and(|it| it.comm == "berth")
}

/// Whether something watches the server, whose process is `pid`, and holds its socket.
pub fn supervision(setup: &Setup, pid: u32) -> Finding {
    let check = Check("service");
    let lacking = match (setup.watchdog, setup.socket_activated) {
        (true, true) => return check.ok("systemd watches the server, and holds its socket"),
        (true, false) if is_under_init(pid) => {
            return check.ok("`berth init` watches the server, and restarts it");
        }
        (true, false) => "connections are refused while the server restarts",
        (false, true) => "nothing restarts the server if it hangs",
        (false, false) => "no systemd service watches the server, or restarts it after a crash",
    };
    check.warning(lacking, "run `berth stop`, which ends no terminal, then `berth service install`")
}
