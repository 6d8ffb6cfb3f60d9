//! Samples the memory, the CPU time and the listening ports of terminals' processes.

use std::collections::{BTreeMap, BTreeSet};

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::{Listeners, Measured, SampleUsage, Sampled};
use berth_shared::stats::Sockets;
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process};

use crate::contain::memory;
use crate::tree::{self, Member};

/// More than a list has room for. A program that opens thousands must not swell every answer.
const PORTS: usize = 32;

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

    let (mut sampled, mut pids) = (Sampled::default(), BTreeMap::new());
    for tree in job.trees {
        let (pid, run) = tree.worker;
        // The gateway drops the figures of a worker that has ended meanwhile.
        let Some(mut members) = children.remove(&pid) else { continue };
        let mut next = 0;
        while let Some(parent) = members.get(next) {
            members.extend(children.remove(&parent.pid).unwrap_or_default());
            next += 1;
        }
        let ticks: u64 = members.iter().map(|one| one.ticks).sum();
        let living: Vec<u32> = members.iter().filter(|one| !one.zombie).map(|it| it.pid).collect();
        let held = tree.cgroup.and_then(|cgroup| cgroup.payload().held_bytes());
        let measured = Measured {
            run,
            memory_bytes: held.unwrap_or_else(|| members.iter().copied().map(weight).sum()),
            processes: living.len() as u32,
            cpu_millis: ticks * 1000 / procfs::ticks_per_second(),
            ports: Vec::new(),
        };
        sampled.trees.insert(tree.id.clone(), measured);
        pids.insert(tree.id, living);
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
    sampled.hog = job.fleet_max.and_then(|most| hog(&sampled.trees, &pids, most));
    Ok(sampled)
}

fn weight(process: &Member) -> u64 {
    /// An idle shell maps less, and a large fleet is mostly those.
    const SMALL: u64 = 16 << 20;
    let measure = if process.mapped_bytes < SMALL { memory::anonymous } else { memory::resident };
    measure(process.pid)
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

/// The rough figures count forked pages twice, so the exact ones decide.
fn hog(
    trees: &BTreeMap<TerminalId, Measured>,
    pids: &BTreeMap<TerminalId, Vec<u32>>,
    most: u64,
) -> Option<TerminalId> {
    if trees.values().map(|tree| tree.memory_bytes).sum::<u64>() <= most {
        return None;
    }
    let exact = |pids: &[u32]| pids.iter().copied().map(memory::proportional).sum::<u64>();
    let sizes: Vec<_> = pids.iter().map(|(id, pids)| (exact(pids), id)).collect();
    let over = sizes.iter().map(|(bytes, _)| bytes).sum::<u64>() > most;
    sizes.into_iter().max().filter(|_| over).map(|(_, id)| id.clone())
}
