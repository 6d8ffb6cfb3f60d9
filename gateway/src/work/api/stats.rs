//! `server.stats` and `terminal.usage`.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use berth_shared::Result;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::methods::Usage;
use berth_shared::stats::{
    Fleet, Memory, PlaneState, Processor, Ptys, Queues, Stats, TerminalCounts, WorkerCount,
};
use berth_shared::terminal::State;
use procfs::process::Process;
use procfs::{Current, LoadAverage};

use super::Context;
use crate::work::terminals::TerminalService;
use crate::work::terminals::resources::admission::Host;
use crate::work::terminals::resources::sampler::Sample;
use crate::work::terminals::supervision::daemons_of;
use crate::work::workers::blocking;

impl Context {
    /// The usage of the terminals that the token sees, from a fresh sample.
    pub async fn usage(&self) -> Result<Usage> {
        Ok(self.visible_usage(&*self.services.terminals.resources.fresh_sample().await?))
    }

    /// The part of a sample that is about terminals which the token sees.
    fn visible_usage(&self, sample: &Sample) -> Usage {
        self.services.terminals.resources.usage_in(sample, |record| self.session.grant.sees(record))
    }

    /// The server's counts, memory and health, narrowed to what the token sees.
    pub async fn stats(&self) -> Stats {
        let (services, grant) = (&self.services, &self.session.grant);
        let TerminalService { resources, supervision, .. } = &*services.terminals;
        let sample = resources.prompt_sample().await;
        let mut out_of_memory = 0;
        let (mut terminals, mut versions, mut pids) =
            (TerminalCounts::default(), BTreeMap::new(), Vec::new());
        let is_counted = |record: &TerminalRecord| grant.covers(&record.id) && !record.is_page();
        self.fleet().read(|registry| {
            for entry in registry.entries().filter(|entry| is_counted(&entry.record)) {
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
        let mut keepers = supervision.review_custody().await;
        keepers.retain(|keeper| grant.sees(&keeper.record));
        let daemons = daemons_of(&keepers);
        let supply = resources.supply().await;
        let measure = move || (memory(&pids, supply.host), processor(&pids), ptys(pids.len()));
        let (memory, processor, ptys) = blocking(measure).await;
        // A token for one terminal learns nothing of the others, nor any path.
        let sees_all = grant.token.terminal.is_none();
        let of_all = |bytes: Option<u64>| bytes.filter(|_| sees_all);
        let queued = if sees_all { resources.admission.queued() } else { Vec::new() };
        let planes = services.health.readiness().planes;
        let mut stalled_paths = services.worktrees.stalled_paths();
        if planes.store.state == PlaneState::Stalled {
            stalled_paths.push(services.config.state_dir.display().to_string());
        }
        let mut folders = services.disk.stalled_folders();
        if supervision.tmp_disk_is_stalled() {
            folders.push(services.config.terminal.tmp_dir.clone());
        }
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
            uptime_seconds: services.health.uptime().as_secs(),
            containment: resources.containment().view.clone(),
            connections: services.health.connections.load(Ordering::Relaxed),
            terminals,
            workers: workers.collect(),
            memory,
            processor,
            planes,
            stuck_disk_workers: services.disk.stuck(),
            dropped_log_lines: crate::log::dropped_lines(),
            sockets: sample.as_ref().and_then(|sample| sample.sampled.sockets.clone()),
            ptys,
            fleet: Fleet {
                limits: resources.containment().limits,
                memory_bytes: of_all(sample.as_ref().map(|_| supply.used)),
                reserved_bytes: of_all(Some(supply.reserved)),
                room_bytes: of_all(supply.room()),
                out_of_memory,
            },
            usage: sample.map(|sample| self.visible_usage(&sample)),
            queues: Queues {
                calls: services.health.quotas.calls.taken(),
                store: services.journal.queues().depth(),
                disk: services.disk.depth(),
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
        host_available_bytes: host.usable(),
        pressure: host.pressure,
    }
}

fn processor(workers: &[u32]) -> Processor {
    let millis = |pid: u32| {
        let stat = berth_shared::process::stat(pid).ok()?;
        Some((stat.utime + stat.stime) * 1000 / procfs::ticks_per_second())
    };
    Processor {
        gateway_millis: millis(std::process::id()),
        workers_millis: Some(workers.iter().copied().filter_map(millis).sum()),
        // It follows the affinity and the cgroup's quota, such as a pod's CPU limit.
        host_cores: std::thread::available_parallelism().ok().map(|cores| cores.get() as u32),
        host_load: LoadAverage::current().ok().map(|load| load.one.into()),
    }
}

fn ptys(open: usize) -> Ptys {
    let sysctl = berth_shared::process::sysctl;
    Ptys { open, host_open: sysctl("kernel/pty/nr"), host_max: sysctl("kernel/pty/max") }
}
