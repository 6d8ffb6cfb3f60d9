//! Samples every terminal's processes, and keeps the fleet's log line and history.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::{Measured, ProcessTree, SampleUsage, Sampled, Weight};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Call;
use berth_shared::methods::{Consumption, Usage};
use berth_shared::resources::Bytes;
use berth_shared::stats::FleetSample;
use berth_shared::time::Timestamp;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Resources, ceiling};
use crate::work::terminals::registry::Registry;
use crate::work::workers::link::ANSWER_DEADLINE;

/// One sample serves every caller for this long, so that many viewers cost no more than one.
const FRESH: Duration = Duration::from_secs(2);
const SAMPLE_DEADLINE: Duration = Duration::from_secs(5);
/// How long a caller who can do with an older sample waits for a new one.
const TIMEOUT: Duration = Duration::from_secs(2);
const LOG_INTERVAL: Duration = Duration::from_secs(60);
/// The trees that the log's line names.
const LOGGED_TREES: usize = 5;
/// A fleet in which no tree has moved by this much is not written down again.
const NOTABLE_BYTES: u64 = 1 << 20;
/// But it is after this long, so that the history tells until when the host was alive.
const HISTORY_INTERVAL: Duration = Duration::from_secs(60);

/// Keeps the latest sample, and lets one task at a time take the next.
#[derive(Default)]
pub struct Sampler {
    latest: Mutex<Option<Arc<Sample>>>,
    /// Held while one is taken. It has the last failure, which serves callers as a sample does.
    turn: tokio::sync::Mutex<Option<(Instant, berth_shared::Error)>>,
}

/// What all terminals' processes were using at one moment.
pub struct Sample {
    taken: Instant,
    at: Timestamp,
    /// How many trees were asked for.
    asked: usize,
    pub sampled: Sampled,
    cpu_percent: HashMap<TerminalId, f64>,
    /// By the worker's pid and start time. Each create looks up the whole fleet, and a search by id
    /// would then take a tenth of its time.
    memory: HashMap<(u32, u64), Weight>,
}

impl Sampler {
    /// The last sample, however old; `None` before the first.
    pub fn latest(&self) -> Option<Arc<Sample>> {
        self.latest.lock().expect("no holder panics").clone()
    }
}

impl Sample {
    /// Zero for a terminal that is newer than the sample.
    pub fn weight_of(&self, TerminalRecord { worker, .. }: &TerminalRecord) -> Weight {
        self.memory.get(&(worker.pid, worker.start_time)).copied().unwrap_or_default()
    }

    /// The measurements of a record's run; `None` if the sample is of another run, or lacks it.
    pub fn of(&self, record: &TerminalRecord) -> Option<&Measured> {
        self.sampled.trees.get(&record.id).filter(|tree| tree.run == record.worker.start_time)
    }
}

impl Resources {
    /// A sample no older than `FRESH`, which is taken now if there is none.
    pub async fn fresh_sample(&self) -> Result<Arc<Sample>> {
        self.sample_within(FRESH).await
    }

    /// The last sample if it is younger than `age`, and else a new one.
    async fn sample_within(&self, age: Duration) -> Result<Arc<Sample>> {
        /// A sample that lacks a new terminal is taken again sooner.
        const OUTDATED: Duration = Duration::from_millis(200);
        let mut failure = self.sampler.turn.lock().await;
        let last = self.sampler.latest();
        let asked = self.fleet.read(|registry| registry.unended().count());
        let serves = |last: &&Arc<Sample>| {
            let fresh = if last.asked < asked { OUTDATED.min(age) } else { age };
            last.taken.elapsed() < fresh.min(self.config.fleet.sample_interval)
        };
        match (last.as_ref().filter(serves), &*failure) {
            (Some(last), _) => return Ok(last.clone()),
            (_, Some((at, error))) if at.elapsed() < FRESH => return Err(error.clone()),
            _ => {}
        }
        let tree = |record: &TerminalRecord| ProcessTree {
            id: record.id.clone(),
            worker: (record.worker.pid, record.worker.start_time),
            cgroup: record.cgroup.clone(),
            weighed: last.as_ref().and_then(|last| last.of(record)?.weighed),
        };
        let trees: Vec<_> = self.fleet.read(|registry| registry.unended().map(tree).collect());
        let workers: Vec<_> = trees.iter().map(|tree| (tree.id.clone(), tree.worker)).collect();
        let containment = self.containment();
        let fleet_max = containment.limits.memory_max.filter(|_| !containment.has("memory"));
        let job = SampleUsage {
            trees,
            listeners: last.as_ref().map(|it| it.sampled.listeners.clone()).unwrap_or_default(),
            port: self.port,
            fleet_max: fleet_max.map(|bytes| bytes.0),
        };
        let sampled = self.disk.run(job, SAMPLE_DEADLINE).await;
        let sampled =
            sampled.inspect_err(|error| *failure = Some((Instant::now(), error.clone())))?;
        let cpu_percent = sampled.trees.iter().filter_map(|(id, now)| {
            let last = last.as_ref()?;
            let before = last.sampled.trees.get(id).filter(|before| before.run == now.run)?;
            let millis = now.cpu_millis.saturating_sub(before.cpu_millis) as f64;
            Some((id.clone(), (millis / last.taken.elapsed().as_secs_f64()).round() / 10.0))
        });
        let (cpu_percent, taken, at) = (cpu_percent.collect(), Instant::now(), Timestamp::now());
        let weigh = |(id, worker)| Some((worker, sampled.trees.get(&id)?.weight));
        let memory = workers.into_iter().filter_map(weigh).collect();
        let sample = Arc::new(Sample { taken, at, asked, sampled, cpu_percent, memory });
        *self.sampler.latest.lock().expect("no holder panics") = Some(sample.clone());
        Ok(sample)
    }

    /// A fresh sample if that comes soon, and else the last.
    pub async fn prompt_sample(&self) -> Option<Arc<Sample>> {
        let _ = timeout(TIMEOUT, self.fresh_sample()).await;
        self.sampler.latest()
    }

    /// The trees of the `wanted` terminals that still run.
    pub fn usage_in(&self, sample: &Sample, wanted: impl Fn(&TerminalRecord) -> bool) -> Usage {
        let terminals = self.fleet.read(|registry| {
            let consumption = |record: &TerminalRecord| {
                let tree = sample.of(record)?;
                Some(Consumption {
                    id: record.id.clone(),
                    title: record.title.as_deref().unwrap_or(record.spec.name()).to_owned(),
                    memory_bytes: tree.weight.pss_bytes,
                    memory_max: record.spec.limits.memory_max.map(|bytes| bytes.0),
                    processes: tree.processes,
                    cpu_percent: sample.cpu_percent.get(&record.id).copied(),
                    ports: tree.ports.clone(),
                })
            };
            registry.unended().filter(|record| wanted(record)).filter_map(consumption).collect()
        });
        Usage { sampled_at: Some(sample.at), terminals }
    }

    /// Samples the fleet at the configured interval, for the log and the history. Never returns.
    pub async fn watch_fleet(self: Arc<Self>) {
        let (mut written, mut logged_at) = (None::<FleetSample>, None::<Instant>);
        let mut pause = self.config.fleet.sample_interval;
        loop {
            let due =
                Instant::now() + std::mem::replace(&mut pause, self.config.fleet.sample_interval);
            while timeout_at(due, self.nearing_ceiling()).await.is_ok() {
                self.shed().await;
            }
            let is_empty = self.fleet.read(|registry| registry.supervised().is_empty());
            if is_empty && written.as_ref().is_none_or(|written| written.terminals == 0) {
                continue;
            }
            let Ok(sample) = self.fresh_sample().await else { continue };
            let fleet = self.summary(&sample).await;
            let resized = written.as_ref().is_none_or(|last| last.terminals != fleet.terminals);
            if resized || logged_at.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
                log(&fleet);
                logged_at = Some(Instant::now());
            }
            if written.as_ref().is_none_or(|written| is_news(written, &fleet)) {
                self.journal.save_sample(written.insert(fleet).clone());
            }
            if sample.sampled.hog.is_some() && self.shed().await {
                // Long enough that no sample from before the kill passes for fresh.
                pause = 2 * FRESH;
            }
        }
    }

    async fn summary(&self, sample: &Sample) -> FleetSample {
        let mut trees = self.usage_in(sample, |_| true).terminals;
        trees.sort_by_key(|tree| std::cmp::Reverse(tree.memory_bytes));
        FleetSample {
            at: sample.at,
            boot: self.identity.boot.clone(),
            terminals: trees.len(),
            processes: trees.iter().map(|tree| u64::from(tree.processes)).sum(),
            memory_bytes: trees.iter().map(|tree| tree.memory_bytes).sum(),
            host_available_bytes: self.supply().await.host.usable(),
            queued: self.admission.queued().len(),
            trees,
        }
    }

    /// Returns when the fleet may be on its way to the limit of a cgroup above it, and only
    /// sampling can stop it.
    async fn nearing_ceiling(&self) {
        self.fleet.until_any(|registry| registry.unended().next().is_some()).await;
        let containment = self.containment();
        match containment.limits.memory_max.filter(|_| !containment.has("memory")) {
            Some(limit) => ceiling::growth_past(&containment.enclosing, limit.0).await,
            None => std::future::pending().await,
        }
    }

    /// Does the kernel's job where it has no memory controller. Says whether there was one to do.
    async fn shed(&self) -> bool {
        // The last sample may be seconds old, and a hog that has ended since would cost its shell.
        let Ok(sample) = self.sample_within(Duration::ZERO).await else { return false };
        let hog = sample.sampled.hog.as_ref();
        let record = hog.and_then(|id| self.fleet.record(id).ok());
        let Some((record, limit)) = record.zip(self.containment().limits.memory_max) else {
            return false;
        };
        // The worker answers before it kills, and a second request could cost the hog's shell too.
        let has_killed = |registry: &Registry| {
            let now = registry.record(&record.id);
            (!now.is_ok_and(|now| now.out_of_memory == record.out_of_memory)).then_some(())
        };
        let kill = async {
            if self.calls.ask_once::<()>(&record, &Call::Shed(limit)).await.is_ok() {
                self.fleet.until(&record.id, has_killed).await;
            }
        };
        let _ = timeout(ANSWER_DEADLINE, kill).await;
        true
    }
}

fn is_news(last: &FleetSample, now: &FleetSample) -> bool {
    let moved = |(last, now): (&Consumption, &Consumption)| {
        last.id != now.id || last.memory_bytes.abs_diff(now.memory_bytes) >= NOTABLE_BYTES
    };
    (last.terminals, last.queued) != (now.terminals, now.queued)
        || now.at.since(last.at) >= HISTORY_INTERVAL
        || last.trees.iter().zip(&now.trees).any(moved)
}

fn log(fleet: &FleetSample) {
    let largest = fleet.trees.iter().take(LOGGED_TREES);
    let largest = largest.map(|tree| format!("{} {}", tree.id, Bytes(tree.memory_bytes)));
    tracing::info!(
        terminals = fleet.terminals,
        processes = fleet.processes,
        memory_bytes = fleet.memory_bytes,
        host_available_bytes = fleet.host_available_bytes,
        queued = fleet.queued,
        largest = largest.collect::<Vec<_>>().join(", "),
        "fleet"
    );
}
