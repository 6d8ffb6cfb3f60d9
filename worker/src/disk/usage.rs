//! Samples the memory and the listening ports of terminals' processes.

use std::collections::{BTreeSet, HashMap};

use berth_shared::Result;
use berth_shared::ipc::disk::SampleUsage;
use berth_shared::methods::{Consumption, Usage};
use berth_shared::process::Verdict;
use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};

use crate::tree;

/// More than a list has room for. A program that opens thousands must not swell every answer.
const PORTS: usize = 32;

pub fn sample(SampleUsage { workers }: SampleUsage) -> Result<Usage> {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let listening: HashMap<u64, u16> = sockets
        .filter(|socket| socket.state == TcpState::Listen)
        .map(|socket| (socket.inode, socket.local_address.port()))
        .collect();
    let alive =
        workers.into_iter().filter(|(_, worker)| matches!(worker.verify(), Ok(Verdict::Alive(_))));
    let terminals = alive.map(|(id, worker)| {
        let (mut pages, mut processes, mut ports) = (0, 0, BTreeSet::new());
        let members = tree::descendants(worker.pid).into_iter();
        for process in members.filter_map(|member| Process::new(member.pid.cast_signed()).ok()) {
            processes += 1;
            // Unlike `smaps`, `statm` never waits for a process that is stuck on a disk.
            pages += process.statm().map_or(0, |pages| pages.resident.saturating_sub(pages.shared));
            ports.extend(process.fd().into_iter().flatten().flatten().filter_map(|fd| {
                match fd.target {
                    FDTarget::Socket(inode) => listening.get(&inode).copied(),
                    _ => None,
                }
            }));
        }
        let ports = ports.into_iter().take(PORTS).collect();
        Consumption { id, memory_bytes: pages * procfs::page_size(), processes, ports }
    });
    Ok(Usage { terminals: terminals.collect() })
}
