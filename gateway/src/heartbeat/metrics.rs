//! `/metrics`, in OpenMetrics text. No label holds anything that a user typed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use berth_shared::methods::{Consumption, Method, ServerStats};
use berth_shared::stats::{PlaneState, Planes, Stats};
use berth_shared::{Error, Result, rpc};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use super::HeartbeatState;
use crate::auth::Grant;
use crate::bridge::{Outbox, Session, Task};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// After this a scrape gets the heartbeat plane's own figures alone. Prometheus waits 10 s.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The metrics that `grant` may see. If the work plane does not answer, only the planes and the
/// number of connections are reported.
pub async fn scrape(state: &HeartbeatState, grant: Arc<Grant>) -> Result<String> {
    grant.check()?;
    let planes = state.health.readiness().planes;
    let mut metrics = Metrics(Registry::with_prefix("berth"));
    metrics.of_planes(&planes);
    let connections = state.health.connections.load(Ordering::Relaxed);
    metrics.one("connections", "Open WebSockets", Some(connections as f64));
    if planes.work.state != PlaneState::Stalled
        && let Some(stats) = ask(state, grant).await
    {
        metrics.of_server(&stats);
        metrics.of_trees(stats.usage.as_ref().map_or(&[], |usage| &usage.terminals));
    }
    let mut text = String::new();
    encode(&mut text, &metrics.0).map_err(Error::internal)?;
    Ok(text)
}

/// Calls `server.stats` as a client would, so that a token sees here what it sees there.
async fn ask(state: &HeartbeatState, grant: Arc<Grant>) -> Option<Stats> {
    let session = Session::new(grant, Outbox::new().0, CancellationToken::new());
    let task = Task::Call { session, method: ServerStats::NAME.to_owned(), params: None };
    let outcome = tokio::time::timeout(TIMEOUT, state.calls.submit(task).ok()?).await;
    serde_json::from_str(&outcome.ok()?.ok()?.result).ok()
}

struct Metrics(Registry);

impl Metrics {
    fn of_planes(&mut self, Planes { heartbeat, work, store }: &Planes) {
        let planes = [("heartbeat", heartbeat), ("work", work), ("store", store)];
        let lags = planes.map(|(name, plane)| (name, Some(plane.lag_ms / 1e3)));
        self.by("plane_lag_seconds", "How late a plane runs", "plane", lags);
        let well = planes.map(|(name, plane)| (name, flag(plane.state == PlaneState::Ok)));
        self.by("plane_ok", "Whether a plane is well", "plane", well);
    }

    fn of_server(&mut self, stats: &Stats) {
        let Stats { terminals, memory, fleet, queues, ptys, sockets, containment, .. } = stats;
        let count = |count: usize| Some(count as f64);
        let amount = |amount: Option<u64>| amount.map(|amount| amount as f64);
        let states = [
            ("starting", terminals.starting),
            ("running", terminals.running),
            ("closing", terminals.closing),
            ("ended", terminals.ended),
        ];
        self.by("terminals", "Terminals by state", "state", states.map(|(it, n)| (it, count(n))));
        let queues = [
            ("calls", queues.calls),
            ("store", queues.store),
            ("disk", queues.disk),
            ("admission", queues.admission),
        ];
        let depths = queues.map(|(it, n)| (it, count(n)));
        self.by("queue_depth", "What waits in a queue", "queue", depths);
        let level = rpc::to_json(&containment.level);
        let in_use = [(level.trim_matches('"'), flag(true))];
        self.by("containment", "The level in use", "level", in_use);
        self.by("release", "The gateway's release", "release", [(&*stats.release, flag(true))]);
        let (sockets, fleet_max) = (sockets.as_ref(), fleet.limits.memory_max.map(|it| it.0));
        let survives = flag(containment.survives_restart);
        let unread = amount(sockets.map(|it| it.recv_q_bytes));
        let close_wait = sockets.and_then(|it| count(it.close_wait));
        let available = amount(memory.host_available_bytes);
        let pressure = memory.pressure.map(|it| it / 100.0);
        let killed = count(fleet.out_of_memory);
        for (name, help, value) in [
            ("uptime_seconds", "The gateway's age", amount(Some(stats.uptime_seconds))),
            ("survives_restart", "Whether terminals outlive the service", survives),
            ("recv_q_bytes", "Unread on TCP connections", unread),
            ("send_q_bytes", "Unacknowledged on them", amount(sockets.map(|it| it.send_q_bytes))),
            ("close_wait_sockets", "Closed by the peer alone", close_wait),
            ("host_ptys", "PTYs in use on the host", amount(ptys.host_open)),
            ("host_ptys_max", "The most that it allows", amount(ptys.host_max)),
            ("gateway_memory_bytes", "The gateway's resident set", amount(memory.gateway_bytes)),
            ("workers_memory_bytes", "Terminal workers' own memory", amount(memory.workers_bytes)),
            ("host_memory_bytes", "The host's memory", amount(memory.host_total_bytes)),
            ("host_available_bytes", "What of it is available", available),
            ("host_memory_pressure_ratio", "Time lost waiting for memory", pressure),
            ("fleet_memory_bytes", "All terminals' processes", amount(fleet.memory_bytes)),
            ("fleet_memory_max_bytes", "The limit on that", amount(fleet_max)),
            ("fleet_reserved_bytes", "Kept free for new terminals", amount(fleet.reserved_bytes)),
            ("out_of_memory_terminals", "Open terminals with a kill for memory", killed),
            ("stalled_paths", "Disks that do not answer", count(stats.stalled_paths.len())),
            ("stuck_disk_workers", "Workers that wait for one", count(stats.stuck_disk_workers)),
        ] {
            self.one(name, help, value);
        }
        let dropped = ConstCounter::new(stats.dropped_log_lines);
        self.0.register("dropped_log_lines", "Log lines that nobody read", dropped);
    }

    fn of_trees(&mut self, trees: &[Consumption]) {
        let mut each = |name, help, value: fn(&Consumption) -> Option<f64>| {
            self.by(name, help, "terminal", trees.iter().map(|it| (it.id.as_str(), value(it))));
        };
        each("terminal_memory_bytes", "A terminal's processes", |it| Some(it.memory_bytes as f64));
        each("terminal_memory_max_bytes", "The limit on that", |it| Some(it.memory_max? as f64));
        each("terminal_processes", "How many it has", |it| Some(it.processes.into()));
        each("terminal_cpu_cores", "The cores that it uses", |it| Some(it.cpu_percent? / 100.0));
    }

    /// Registers a gauge with no label, unless it was not measured.
    fn one(&mut self, name: &str, help: &str, value: Option<f64>) {
        if let Some(value) = value {
            let gauge = Gauge::<f64, AtomicU64>::default();
            gauge.set(value);
            self.0.register(name, help, gauge);
        }
    }

    fn by<'a>(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: impl IntoIterator<Item = (&'a str, Option<f64>)>,
    ) {
        let family = Family::<[(&str, String); 1], Gauge<f64, AtomicU64>>::default();
        for (key, value) in values.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            family.get_or_create(&[(label, key.to_owned())]).set(value);
        }
        self.0.register(name, help, family);
    }
}

fn flag(holds: bool) -> Option<f64> {
    Some(u8::from(holds).into())
}
