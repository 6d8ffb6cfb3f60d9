//! `server.stats`.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use berth_shared::ids::TerminalId;
use berth_shared::stats::{
    Containment, ContainmentLevel, Memory, Stats, TerminalCounts, WorkerCount,
};
use berth_shared::terminal::State;
use procfs::process::Process;
use procfs::{Current, Meminfo};

use super::Context;
use crate::work::blocking;

impl Context {
    pub async fn stats(&self) -> Stats {
        let (server, grant) = (&self.server, &self.session.grant);
        let (mut terminals, mut versions, mut pids) =
            (TerminalCounts::default(), BTreeMap::new(), Vec::new());
        let is_counted = |id: &TerminalId| grant.sees(id) && id.page().is_none();
        server.fleet.read(|registry| {
            for entry in registry.entries().filter(|entry| is_counted(&entry.record.id)) {
                let count = match entry.record.state {
                    State::Starting => &mut terminals.starting,
                    State::Running => &mut terminals.running,
                    State::Closing => &mut terminals.closing,
                    State::Ended => {
                        terminals.ended += usize::from(entry.record.closed_at.is_none());
                        continue;
                    }
                };
                *count += 1;
                pids.push(entry.record.worker.pid);
                if let Some(badge) = &entry.badge {
                    *versions.entry((badge.release.clone(), badge.protocol)).or_default() += 1;
                }
            }
        });
        let (memory, containment) = blocking(move || (memory(&pids), containment())).await;
        let workers = versions.into_iter().map(|((release, protocol), count)| WorkerCount {
            release,
            protocol,
            count,
        });
        Stats {
            release: berth_shared::RELEASE.to_owned(),
            pid: std::process::id(),
            uptime_seconds: server.health.uptime().as_secs(),
            containment,
            connections: server.health.connections.load(Ordering::Relaxed),
            terminals,
            workers: workers.collect(),
            memory,
            planes: server.health.readiness().planes,
            stuck_disk_workers: server.disk.stuck(),
            dropped_log_lines: crate::log::dropped_lines(),
        }
    }
}

/// Reads only `statm` and `meminfo`, which never wait for another process.
fn memory(workers: &[u32]) -> Memory {
    let statm = |pid: u32| Process::new(pid.cast_signed()).and_then(|process| process.statm()).ok();
    let anonymous = workers
        .iter()
        .filter_map(|pid| statm(*pid))
        .map(|pages| pages.resident.saturating_sub(pages.shared));
    let host = Meminfo::current().ok();
    Memory {
        gateway_bytes: statm(std::process::id()).map(|pages| pages.resident * procfs::page_size()),
        workers_bytes: Some(anonymous.sum::<u64>() * procfs::page_size()),
        host_total_bytes: host.as_ref().map(|host| host.mem_total),
        host_available_bytes: host.and_then(|host| host.mem_available),
    }
}

fn containment() -> Containment {
    // Stopping a service kills everything in its cgroup, and that is where the workers are.
    let groups = Process::myself().and_then(|me| me.cgroups());
    let in_service = groups
        .is_ok_and(|groups| groups.0.iter().any(|group| group.pathname.ends_with(".service")));
    Containment { level: ContainmentLevel::Subreaper, survives_restart: !in_service }
}
