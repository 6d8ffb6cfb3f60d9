//! Kills the processes of a terminal whose worker is dead or silent.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use berth_shared::cgroup::Cgroup;
use berth_shared::ipc::disk::Sweep;
use berth_shared::process::Verdict;
use berth_shared::{Code, Error, Result};
use rustix::process::Signal;

use crate::blocking::Calls;
use crate::siblings::{self, is_sibling};
use crate::tree::{self, Member};

/// A process that outlasts SIGKILL for this long is reported, and the gateway asks again later.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Reading an environment waits for a process that is stuck in a page fault, whoever's it is.
const ENVIRON_TIMEOUT: Duration = Duration::from_millis(250);

/// By pid.
static ENVIRONS: Calls<u32> = Calls::new();

/// Kills a terminal's processes and its worker, and returns the pids that outlast [`TIMEOUT`].
pub fn run(job: Sweep) -> Result<Vec<u32>> {
    if !job.worker.is_of_this_boot() {
        return Ok(Vec::new());
    }
    siblings::set_server(&job.runtime_dir);
    let payload = job.cgroup.as_ref().map(Cgroup::payload);
    if let Verdict::Alive(worker) = job.worker.verify().map_err(Error::internal)? {
        // Stopped, it still inherits every orphan, so nothing can slip out of its tree.
        worker.signal(Signal::STOP).map_err(Error::internal)?;
        let survivors = kill_until_gone(|| {
            payload.iter().for_each(Cgroup::kill);
            let members = tree::descendants(job.worker.pid);
            // Only while it lives does its pid name its tree.
            if worker.has_exited() { Vec::new() } else { members }
        });
        if survivors.is_empty() {
            worker.signal(Signal::KILL).map_err(Error::internal)?;
        }
        return Ok(survivors);
    }
    let mut known = Vec::new();
    let mut unread = None;
    let survivors = kill_until_gone(|| {
        known.extend(payload.iter().flat_map(Cgroup::pids).filter_map(Member::of));
        known = orphans(&job, &known, &mut unread);
        payload.iter().for_each(Cgroup::kill);
        known.clone()
    });
    match unread.filter(|_| survivors.is_empty()) {
        Some(pid) => {
            let message = format!("process {pid} is stuck, and may be one of the terminal's");
            Err(Error::new(Code::StorageStalled, message))
        }
        None => Ok(survivors),
    }
}

fn kill_until_gone(mut find: impl FnMut() -> Vec<Member>) -> Vec<u32> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        let members = find();
        members.iter().for_each(|member| member.signal(&[Signal::KILL]));
        if members.is_empty() || Instant::now() >= deadline {
            return members.iter().map(|member| member.pid).collect();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The processes that a dead worker has left. Without the subreaper, a terminal's processes are
/// known by their cgroup, their session, the id in their environment, or descent from one of those.
/// One that has none of these is out of reach. `unread` is set to a process whose environment did
/// not answer, if only that could tell whose it is.
fn orphans(job: &Sweep, known: &[Member], unread: &mut Option<u32>) -> Vec<Member> {
    let mut others = tree::all();
    // The terminal began a session of its own, so none of its processes is in one of these.
    let older = others.iter().filter(|member| member.start_time < job.worker.start_time);
    let older_sessions: HashSet<i32> = older.map(|member| member.session).collect();
    others.retain(|member| !member.zombie && member.start_time >= job.worker.start_time);
    // A session's number cannot be reused while it has members, but can be once it has had none.
    let session = job.child.as_ref().filter(|child| match Member::of(child.pid) {
        Some(leader) => leader.start_time == child.start_time,
        None => job.recent,
    });
    let is_known = |member: &mut Member| {
        session.is_some_and(|leader| i64::from(member.session) == i64::from(leader.pid))
            || known.iter().any(|old| (old.pid, old.start_time) == (member.pid, member.start_time))
    };
    let mut found: Vec<Member> = others.extract_if(.., is_known).collect();
    // Another run of the terminal has the same id, and so have the daemons that one has left.
    let of_other_runs = in_other_custody(&others);
    let has_other_owner = |member: &mut Member| of_other_runs.contains(&member.pid);
    let owned: Vec<_> = others.extract_if(.., has_other_owner).collect();
    let mark = format!("BERTH_TERMINAL_ID={}", job.id);
    let has_mark = move |pid: &u32| {
        std::fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == mark.as_bytes()))
    };
    let pids = others.iter().map(|member| member.pid).collect();
    let marks = ENVIRONS.map(pids, ENVIRON_TIMEOUT, has_mark);
    // One whose parent is among these is the terminal's only if that parent is.
    let may_be_orphan = |member: &&Member| {
        !older_sessions.contains(&member.session)
            && !others.iter().any(|other| other.pid == member.parent)
    };
    let stuck = others.iter().zip(&marks).filter(|(_, mark)| mark.is_none());
    *unread = stuck.map(|(member, _)| member).find(may_be_orphan).map(|member| member.pid);
    let mut marks = marks.into_iter();
    found.extend(others.extract_if(.., |_| marks.next() == Some(Some(true))));
    others.extend(owned);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|member| member.pid) {
        found
            .extend(others.extract_if(.., |member| member.parent == parent && !is_sibling(member)));
        next += 1;
    }
    found.retain(|member| member.pid != std::process::id());
    found
}

/// The pids among `processes` that are below a living terminal worker, which answers for them. A
/// worker that this server itself runs below does not count, since it inherits our orphans.
fn in_other_custody(processes: &[Member]) -> HashSet<u32> {
    /// Bounds a walk up the process tree, which a reused pid could send in a circle.
    const ANCESTORS: usize = 256;
    // By pid: its parent, and whether it is a worker.
    let mut known = HashMap::new();
    let mut workers_above = |pid: u32| {
        let mut next = Some(pid);
        let line = std::iter::from_fn(|| {
            let pid = next?;
            let (parent, is_worker) = (*known.entry(pid).or_insert_with(|| {
                Member::of(pid).map(|process| (process.parent, process.is_named_as_worker))
            }))?;
            next = Some(parent);
            Some(is_worker.then_some(pid))
        });
        line.take(ANCESTORS).flatten().collect::<Vec<_>>()
    };
    let own = workers_above(std::process::id());
    let pids = processes.iter().map(|process| process.pid);
    pids.filter(|pid| workers_above(*pid).iter().any(|worker| !own.contains(worker))).collect()
}
