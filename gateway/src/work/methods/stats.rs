//! `server.stats`.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use berth_shared::ids::TerminalId;
use berth_shared::stats::{
    Fleet, Memory, PlaneState, Ptys, Queues, Stats, TerminalCounts, WorkerCount,
};
use berth_shared::terminal::State;
use procfs::process::Process;

use super::Context;
use crate::work::admission::Host;
use crate::work::blocking;

impl Context {
    pub async fn stats(&self) -> Stats {
        let (server, grant) = (&self.server, &self.session.grant);
        let sample = server.prompt_sample().await;
        let mut out_of_memory = 0;
        let (mut terminals, mut versions, mut pids) =
            (TerminalCounts::default(), BTreeMap::new(), Vec::new());
        let is_counted = |id: &TerminalId| grant.sees(id) && id.page().is_none();
        server.fleet.read(|registry| {
            for entry in registry.entries().filter(|entry| is_counted(&entry.record.id)) {
                let record = &entry.record;
                out_of_memory +=
                    usize::from(record.closed_at.is_none() && record.out_of_memory.is_some());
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
                if let Some(header) = &entry.header {
                    *versions.entry((header.release.clone(), header.protocol)).or_default() += 1;
                }
            }
        });
        let mut daemons = server.review_custody().await;
        daemons.retain(|daemon| grant.sees(&daemon.terminal));
        let supply = server.supply().await;
        let (memory, ptys) = blocking(move || (memory(&pids, supply.host), ptys(pids.len()))).await;
        // A token for one terminal learns nothing of the others, nor any path.
        let sees_all = grant.token.terminal.is_none();
        let of_all = |bytes: Option<u64>| bytes.filter(|_| sees_all);
        let queued = if sees_all { server.admission.queued() } else { Vec::new() };
        let planes = server.health.readiness().planes;
        let mut stalled_paths = server.repos.stalled_paths();
        if planes.store.state == PlaneState::Stalled {
            stalled_paths.push(server.config.state_dir.display().to_string());
        }
        let mut folders = server.disk.stalled_folders();
        folders
            .extend(server.tmp_disk_is_stalled().then(|| server.config.terminal.tmp_dir.clone()));
        folders.sort();
        folders.dedup();
        stalled_paths.extend(folders.iter().map(|folder| folder.display().to_string()));
        stalled_paths.retain(|_| sees_all);
        let workers = versions.into_iter().map(|((release, protocol), count)| WorkerCount {
            release,
            protocol,
            count,
        });
        Stats {
            release: berth_shared::RELEASE.to_owned(),
            pid: std::process::id(),
            uptime_seconds: server.health.uptime().as_secs(),
            containment: server.containment().view.clone(),
            connections: server.health.connections.load(Ordering::Relaxed),
            terminals,
            workers: workers.collect(),
            memory,
            planes,
            stuck_disk_workers: server.disk.stuck(),
            dropped_log_lines: crate::log::dropped_lines(),
            sockets: sample.as_ref().and_then(|sample| sample.sampled.sockets.clone()),
            ptys,
            fleet: Fleet {
                limits: server.containment().limits,
                memory_bytes: of_all(sample.as_ref().map(|_| supply.used)),
                reserved_bytes: of_all(Some(supply.reserved)),
                room_bytes: of_all(supply.room()),
                out_of_memory,
            },
            usage: sample.map(|sample| self.visible_usage(&sample)),
            queues: Queues {
                calls: server.health.quotas.calls.taken(),
                store: server.journal.queues().depth(),
                disk: server.disk.depth(),
                admission: queued.len(),
            },
            queued,
            stalled_paths,
            daemons,
        }
    }
}

/// Reads only `statm`, which never waits for another process.
fn memory(workers: &[u32], host: Host) -> Memory {
    let statm = |pid: u32| Process::new(pid.cast_signed()).and_then(|process| process.statm()).ok();
    let anonymous = workers
        .iter()
        .filter_map(|pid| statm(*pid))
        .map(|pages| pages.resident.saturating_sub(pages.shared));
    Memory {
        gateway_bytes: statm(std::process::id()).map(|pages| pages.resident * procfs::page_size()),
        workers_bytes: Some(anonymous.sum::<u64>() * procfs::page_size()),
        host_total_bytes: host.total,
        host_available_bytes: host.available,
        pressure: host.pressure,
    }
}

fn ptys(open: usize) -> Ptys {
    let sysctl = berth_shared::process::sysctl;
    Ptys { open, host_open: sysctl("kernel/pty/nr"), host_max: sysctl("kernel/pty/max") }
}
