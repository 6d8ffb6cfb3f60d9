//! Process trees, found and ended by verified identity and never by name or bare pid.

use std::time::{Duration, Instant};

use berth_shared::process::{Identity, Verdict, stat};
use rustix::process::{Resource, Rlimit, Signal};

/// SIGKILL takes milliseconds; what outlasts this is blocked on a disk.
const KILL_DEADLINE: Duration = Duration::from_secs(10);

/// Whether this very process runs. False for a zombie, and if that cannot be told.
pub fn is_alive(process: &Identity) -> bool {
    matches!(process.verify(), Ok(Verdict::Alive(_)))
}

/// Signals this very process, and returns whether it was there to be signalled.
pub fn signal(process: &Identity, signal: Signal) -> bool {
    matches!(process.verify(), Ok(Verdict::Alive(handle)) if handle.signal(signal).is_ok())
}

/// The pid, name and state, for a message.
pub fn describe(process: &Identity) -> String {
    match stat(process.pid) {
        Ok(stat) => format!("{} ({}, state {})", process.pid, stat.comm, stat.state),
        Err(_) => process.pid.to_string(),
    }
}

/// The living among `roots` and their descendants, each once.
pub fn trees(roots: &[Identity]) -> Vec<Identity> {
    let mut found = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let mut queue = roots.to_vec();
    while let Some(process) = queue.pop() {
        if !seen.insert((process.pid, process.start_time)) {
            continue;
        }
        let children = children(&process);
        // Checked last: only then were those the children of this process, and not of a stranger
        // that has its pid.
        if is_alive(&process) {
            queue.extend(children);
            found.push(process);
        }
    }
    found
}

fn children(parent: &Identity) -> Vec<Identity> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", parent.pid)).into_iter().flatten();
    let lists: Vec<String> = threads
        .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok())
        .collect();
    let pids = lists.iter().flat_map(|list| list.split_whitespace());
    pids.filter_map(|pid| stat(pid.parse().ok()?).ok())
        .filter(|child| child.ppid as u32 == parent.pid)
        .map(|child| parent.beside(child.pid as u32, child.starttime))
        .collect()
}

/// Kills `roots` and all below them, and returns those that would not die.
pub fn kill_trees(roots: &[Identity]) -> Vec<Identity> {
    let deadline = Instant::now() + KILL_DEADLINE;
    // All are stopped before any is killed: a process that forks and loses its parent meanwhile
    // could not be found again.
    let mut stopped = Vec::new();
    let mut found = trees(roots);
    while found.iter().any(|process| !stopped.contains(process)) && Instant::now() < deadline {
        found.retain(|process| signal(process, Signal::STOP));
        stopped = found;
        found = trees(&stopped);
    }
    loop {
        found.retain(|process| signal(process, Signal::KILL));
        if found.is_empty() || Instant::now() > deadline {
            return found;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Raises the soft limit on descriptors to the hard one. The usual soft limit of 1,024 is too few
/// for a thousand connections.
pub fn raise_descriptor_limit() -> std::io::Result<()> {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    Ok(rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
