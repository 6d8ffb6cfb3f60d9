//! Finds and signals the descendants of a process. It reads only parts of `/proc` that never block.

use std::collections::HashSet;

use berth_shared::process::{self, Handle};
use rustix::process::Signal;

use crate::siblings::is_sibling;
use crate::terminal::KEEPER_NAME;

/// A process as it was when it was looked at.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    pub pid: u32,
    pub start_time: u64,
    pub parent: u32,
    pub group: i32,
    pub session: i32,
    pub stopped: bool,
    /// Dead, and waiting to be collected. A process whose first thread alone has gone is not.
    pub zombie: bool,
    /// Its CPU time, with that of the children that it has collected.
    pub ticks: u64,
    /// The page faults that it has taken itself.
    pub faults: u64,
    pub resident_pages: u64,
    /// It calls itself a terminal's worker, which may be of any server.
    pub is_named_as_worker: bool,
    ignored: u64,
}

impl Member {
    /// Reads the process's `stat`; `None` if it is gone or cannot be read.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = process::stat(pid).ok()?;
        Some(Self {
            pid,
            start_time: stat.starttime,
            parent: stat.ppid.try_into().ok()?,
            group: stat.pgrp,
            session: stat.session,
            stopped: stat.state == 'T',
            zombie: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
            ticks: stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs(),
            faults: stat.minflt + stat.majflt,
            resident_pages: stat.rss,
            is_named_as_worker: ["berth-terminal", KEEPER_NAME].contains(&stat.comm.as_str()),
            ignored: stat.sigignore,
        })
    }

    /// Whether the process had set `signal` to be ignored.
    pub fn ignores(&self, signal: Signal) -> bool {
        self.ignored >> (signal.as_raw() - 1) & 1 == 1
    }

    /// Signals this very process, or none if its pid has moved on.
    pub fn signal(&self, signals: &[Signal]) {
        if let Ok(Some(handle)) = Handle::open(self.pid, self.start_time) {
            signals.iter().for_each(|signal| drop(handle.signal(*signal)));
        }
    }
}

/// Every process on the host.
pub fn all() -> Vec<Member> {
    all_but(|_| false)
}

/// Every process on the host but the pids that are left out, which are not read at all.
pub fn all_but(is_left_out: impl Fn(u32) -> bool) -> Vec<Member> {
    numbered("/proc").filter(|pid| !is_left_out(*pid)).filter_map(Member::of).collect()
}

/// The living descendants of `root`, parents first, without [siblings](crate::siblings) and theirs.
///
/// A killed parent that is stuck on a disk keeps its children, so the walk goes all the way down.
pub fn descendants(root: u32) -> Vec<Member> {
    let listed = std::path::Path::new("/proc/thread-self/children").exists();
    let everyone = if listed { Vec::new() } else { all() };
    let mut known = HashSet::from([root]);
    let (mut parents, mut found) = (vec![root], Vec::new());
    while let Some(parent) = parents.pop() {
        let candidates = match listed {
            true => children(parent),
            false => everyone.iter().filter(|member| member.parent == parent).copied().collect(),
        };
        for member in candidates {
            // A pid that was reused since the list was read has a parent outside the tree.
            if known.contains(&member.parent) && !is_sibling(&member) && known.insert(member.pid) {
                parents.push(member.pid);
                found.push(member);
            }
        }
    }
    found.retain(|member| !member.zombie);
    found
}

/// Whether `root` has children, and all are [siblings](crate::siblings).
pub fn has_only_siblings(root: u32) -> bool {
    let children = children(root);
    !children.is_empty()
        && children.iter().all(|child| child.is_named_as_worker)
        && children.iter().all(is_sibling)
}

/// A child is listed under the thread that started it, so every thread's list is read.
fn children(pid: u32) -> Vec<Member> {
    let lists = numbered(&format!("/proc/{pid}/task"))
        .filter_map(|thread| {
            std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok()
        })
        .collect::<Vec<_>>();
    let pids = lists.iter().flat_map(|list| list.split_whitespace());
    pids.filter_map(|pid| Member::of(pid.parse().ok()?)).collect()
}

fn numbered(dir: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
