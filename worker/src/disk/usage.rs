//! Samples the memory, the CPU time and the listening ports of terminals' processes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::{
    Listeners, Measured, ProcessTree, SampleUsage, Sampled, Weighed, Weight,
};
use berth_shared::stats::Sockets;
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process};

use super::weigh;
use crate::contain::memory;
use crate::tree::{self, Member};

/// More than a list has room for. A program that opens thousands must not swell every answer.
const PORTS: usize = 32;
/// No further tree is weighed after this long, so that a sample meets its deadline on any host. Those
/// that are left come first in the next one.
const WEIGHING_TIME: Duration = Duration::from_secs(1);

/// Measures each tree of processes and the server's sockets. If the fleet is over its memory limit,
/// it also names the terminal that holds most.
pub fn sample(job: SampleUsage) -> Result<Sampled> {
    // Sockets come first, so that the owner of each is among the processes.
    let sockets = procfs::net::tcp().map(|mut sockets| {
        sockets.extend(procfs::net::tcp6().unwrap_or_default());
        sockets
    });
    // One pass over all processes costs less than a walk down from each worker.
    let workers: BTreeSet<u32> = job.trees.iter().map(|tree| tree.worker.0).collect();
    let everyone = tree::all_but(|pid| workers.contains(&pid));
    let mut children = BTreeMap::<u32, Vec<&Member>>::new();
    everyone.iter().for_each(|one| children.entry(one.parent).or_default().push(one));

    let mut trees = Vec::new();
    for tree in job.trees {
        // The gateway drops the figures of a worker that has ended meanwhile.
        let Some(mut members) = children.remove(&tree.worker.0) else { continue };
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        let ticks: u64 = members.iter().map(|one| one.ticks).sum();
        let living = members.into_iter().filter(|one| !one.zombie).copied().collect();
        trees.push(Found { tree, living, ticks });
    }
    update_weights(&mut trees, job.fleet_max);

    let mut sampled = Sampled::default();
    let mut pids = BTreeMap::new();
    for found in trees {
        sampled.trees.insert(found.tree.id.clone(), found.measured());
        pids.insert(found.tree.id, found.living.iter().map(|one| one.pid).collect());
    }

    if let Ok(mut sockets) = sockets {
        sampled.sockets = Some(connections(&sockets, job.port));
        sockets.retain(|socket| socket.state == TcpState::Listen);
        sockets.sort_by_key(|socket| socket.local_address.port());
        sampled.listeners = owners(&sockets, &job.listeners, &pids);
        for socket in &sockets {
            let owner = sampled.listeners.get(&socket.inode).and_then(Option::as_ref);
            let Some(tree) = owner.and_then(|id| sampled.trees.get_mut(id)) else { continue };
            let port = socket.local_address.port();
            if tree.ports.len() < PORTS && tree.ports.last() != Some(&port) {
                tree.ports.push(port);
            }
        }
    }
    sampled.hog = job.fleet_max.and_then(|most| hog(&sampled.trees, most));
    Ok(sampled)
}

/// A tree with the processes that it has now.
struct Found {
    tree: ProcessTree,
    living: Vec<Member>,
    /// The CPU time of all its processes, the ended ones too.
    ticks: u64,
}

impl Found {
    fn measured(&self) -> Measured {
        let ProcessTree { worker: (_, run), cgroup, weighed, .. } = &self.tree;
        let mut weight = weighed.map(|weighed| weighed.weight).unwrap_or_else(|| {
            // The largest process alone, since a guess must not count shared pages twice.
            let bytes = self.living.iter().map(|one| memory::resident(one.pid)).max().unwrap_or(0);
            Weight { pss_bytes: bytes, held_bytes: bytes }
        });
        let counted = cgroup.as_ref().and_then(|cgroup| cgroup.payload().held_bytes());
        weight.held_bytes = counted.unwrap_or(weight.held_bytes);
        Measured {
            run: *run,
            weight,
            weighed: *weighed,
            processes: self.living.len() as u32,
            cpu_millis: self.ticks * 1000 / procfs::ticks_per_second(),
            ports: Vec::new(),
        }
    }
}

/// Weighs the trees that are due, and ages the weights of the others. If the fleet then seems to be
/// over `fleet_max` it weighs those too, since no process may be killed for an old figure.
fn update_weights(trees: &mut [Found], fleet_max: Option<u64>) {
    let fleet_pages: u64 =
        trees.iter().flat_map(|found| &found.living).map(|one| one.resident_pages).sum();
    let states: Vec<_> = trees
        .iter()
        .map(|found| (weigh::counters(&found.living, fleet_pages), found.tree.weighed))
        .collect();
    for weighed in trees.iter_mut().filter_map(|found| found.tree.weighed.as_mut()) {
        weighed.age = weighed.age.saturating_add(1);
    }
    weigh_trees(trees, &weigh::due(&states, procfs::page_size()), fleet_pages);

    let held = |found: &Found| found.tree.weighed.map_or(0, |weighed| weighed.weight.held_bytes);
    if fleet_max.is_some_and(|most| trees.iter().map(held).sum::<u64>() > most) {
        let is_old = |at: &usize| trees[*at].tree.weighed.is_some_and(|weighed| weighed.age > 0);
        let mut old: Vec<usize> = (0..trees.len()).filter(is_old).collect();
        old.sort_by_key(|at| std::cmp::Reverse(held(&trees[*at])));
        weigh_trees(trees, &old, fleet_pages);
    }
}

/// Weighs the trees at `indices` in that order, for as long as [`WEIGHING_TIME`] allows.
fn weigh_trees(trees: &mut [Found], indices: &[usize], fleet_pages: u64) {
    /// Trees that share the cost of starting a thread.
    const BATCH: usize = 16;
    let began = Instant::now();
    for batch in indices.chunks(BATCH).take_while(|_| began.elapsed() < WEIGHING_TIME) {
        let members: Vec<_> = batch.iter().flat_map(|at| &trees[*at].living).copied().collect();
        let mut weights = memory::weigh(&members).into_iter();
        for &at in batch {
            let weight = weights.by_ref().take(trees[at].living.len()).sum();
            let counters = weigh::counters(&trees[at].living, fleet_pages);
            trees[at].tree.weighed = Some(Weighed { weight, counters, age: 0 });
        }
    }
}

fn connections(sockets: &[TcpNetEntry], port: u16) -> Sockets {
    let mut sums = Sockets::default();
    for socket in sockets.iter().filter(|socket| socket.local_address.port() == port) {
        if matches!(socket.state, TcpState::Established | TcpState::CloseWait) {
            sums.recv_q_bytes += u64::from(socket.rx_queue);
            sums.send_q_bytes += u64::from(socket.tx_queue);
            sums.close_wait += usize::from(socket.state == TcpState::CloseWait);
        }
    }
    sums
}

fn owners(
    listening: &[TcpNetEntry],
    known: &Listeners,
    pids: &BTreeMap<TerminalId, Vec<u32>>,
) -> Listeners {
    let inodes: BTreeSet<u64> = listening.iter().map(|socket| socket.inode).collect();
    let mut owners: Listeners =
        inodes.iter().map(|inode| (*inode, known.get(inode).cloned().flatten())).collect();
    if inodes.iter().all(|inode| known.contains_key(inode)) {
        return owners;
    }
    for (id, pids) in pids {
        let processes = pids.iter().filter_map(|pid| Process::new(pid.cast_signed()).ok());
        for fd in processes.filter_map(|process| process.fd().ok()).flatten().flatten() {
            if let FDTarget::Socket(inode) = fd.target
                && let Some(owner) = owners.get_mut(&inode)
            {
                *owner = Some(id.clone());
            }
        }
    }
    owners
}

/// The tree that holds most, if all together hold more than `most`.
fn hog(trees: &BTreeMap<TerminalId, Measured>, most: u64) -> Option<TerminalId> {
    let sizes = || trees.iter().map(|(id, tree)| (tree.weight.held_bytes, id));
    let over = sizes().map(|(bytes, _)| bytes).sum::<u64>() > most;
    sizes().max().filter(|_| over).map(|(_, id)| id.clone())
}
