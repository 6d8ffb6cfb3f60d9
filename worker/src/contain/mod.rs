//! Keeps a terminal's programs from hurting anything but themselves.

mod guard;
pub mod memory;
mod retry;

use std::io;

use berth_shared::cgroup::Cgroup;
use berth_shared::resources::{Bytes, Limits};

pub use self::guard::{Guard, Kill};
pub use self::retry::Retry;
use crate::sys;

/// Against the worker's 100: a busy program cannot hold up its own Ctrl-C.
const PAYLOAD_WEIGHT: u64 = 20;
/// A third of the usual share, where there is no CPU controller to give a weight.
const PAYLOAD_NICENESS: i32 = 5;
/// Between the usual 4 and the 7 of scans.
const PAYLOAD_IO_LEVEL: i32 = 6;
/// Added to the server's own score. It counts as half of all memory, so a program goes first.
const PAYLOAD_OOM_SCORE: i32 = 500;

/// Moves this worker into its leaf of `cgroup`, and makes the leaf for its programs.
pub fn enclose(cgroup: &Cgroup, limits: &Limits) -> io::Result<()> {
    let (own, payload) = (cgroup.child("worker"), cgroup.payload());
    [cgroup, &own, &payload].into_iter().try_for_each(Cgroup::create)?;
    own.enter()?;
    cgroup.delegate_controllers();
    payload.weigh(PAYLOAD_WEIGHT);
    // With swap to spill into, a program would grind past its limit in place of dying at it.
    let swap_max = limits.swap_max.or(limits.memory_max.map(|_| Bytes(0)));
    payload.limit(&Limits { swap_max, ..*limits })
}

/// Puts this process, and all that it starts, behind the gateway and the workers. Call it in a
/// session of its own.
pub fn demote(payload: Option<&Cgroup>) -> io::Result<()> {
    const OOM_SCORE: &str = "/proc/self/oom_score_adj";
    payload.map(Cgroup::enter).transpose()?;
    let inherited = std::fs::read_to_string(OOM_SCORE).ok().and_then(|n| n.trim().parse().ok());
    let score = (inherited.unwrap_or(0).max(0) + PAYLOAD_OOM_SCORE).min(1000);
    // A sandbox may refuse any of these, and a terminal is still worth having.
    let _ = std::fs::write(OOM_SCORE, score.to_string());
    sys::set_io_priority(PAYLOAD_IO_LEVEL);
    let weighed = is_weighed(payload);
    let _ = rustix::process::setpriority_process(None, if weighed { 0 } else { PAYLOAD_NICENESS });
    if !weighed {
        demote_session(std::process::id());
    }
    Ok(())
}

/// Whether the kernel gives the programs in `payload` a share of the CPU by its weight.
pub fn is_weighed(payload: Option<&Cgroup>) -> bool {
    payload.is_some_and(|payload| payload.read("cpu.weight").is_some())
}

/// Where the kernel groups by session, only a session's niceness counts against other sessions.
/// Returns false if it is to be set later: ordinary accounts get one change in 100 ms among them all.
pub fn demote_session(leader: u32) -> bool {
    let file = format!("/proc/{leader}/autogroup");
    let is_plain = std::fs::read_to_string(&file).is_ok_and(|group| group.ends_with(" nice 0\n"));
    let is_early = |cause: io::Error| cause.kind() == io::ErrorKind::WouldBlock;
    !(is_plain && std::fs::write(file, PAYLOAD_NICENESS.to_string()).is_err_and(is_early))
}
