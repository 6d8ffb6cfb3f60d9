//! `diagnostics.memory`: the memory and processor time of each terminal, and of the server.

use std::ops::RangeInclusive;
use std::time::Duration;

use berth_shared::methods::{ServerStats, TerminalUsage};
use berth_shared::stats::{Processor, Stats};
use berth_shared::time::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{NativeClient, Result, views};

/// Processor time is a difference between two readings. Terminals are sampled every 2 s at most, so
/// two readings are further apart than that, and no further than a client's pause between calls.
const READING_GAP: RangeInclusive<Duration> = Duration::from_millis(2100)..=Duration::from_secs(30);

/// The server's processor time as of an earlier call.
#[derive(Default)]
pub struct LastUsage(Mutex<Option<(Instant, Processor)>>);

/// The server's figures, and the percentages of a core that the gateway and the workers are using.
async fn measure(native: &NativeClient) -> Result<(Stats, [f64; 2])> {
    let last = &native.adapter.last_usage.0;
    let earlier = last.lock().await.clone().filter(|(at, _)| at.elapsed() < *READING_GAP.end());
    let (since, before) = match earlier {
        Some(earlier) => earlier,
        None => {
            let first = native.call(ServerStats {}).await?.processor;
            (Instant::now(), first)
        }
    };
    tokio::time::sleep_until(since + *READING_GAP.start()).await;
    let stats = native.call(ServerStats {}).await?;
    let now = &stats.processor;
    *last.lock().await = Some((Instant::now(), now.clone()));
    let percent = |now: Option<u64>, before: Option<u64>| {
        let millis = now.zip(before).map_or(0, |(now, before)| now.saturating_sub(before));
        millis as f64 / since.elapsed().as_secs_f64() / 10.0
    };
    let shares = [
        percent(now.gateway_millis, before.gateway_millis),
        percent(now.workers_millis, before.workers_millis),
    ];
    Ok((stats, shares))
}

/// The usage of terminals, grouped by worktree, and of the server and its host.
pub async fn memory(native: &NativeClient) -> Result<Value> {
    let (stats, [gateway_cpu, workers_cpu]) = measure(native).await?;
    let (usage, workspace) = tokio::try_join!(native.call(TerminalUsage {}), native.workspace())?;
    let used = |cpu: f64, bytes: u64| json!({ "cpu": cpu, "memory": bytes, "history": [] });
    let worktrees = workspace.worktrees.iter().filter_map(|worktree| {
        let own =
            workspace.terminals.iter().filter(|it| it.worktree.as_ref() == Some(&worktree.id));
        let sampled = own.filter_map(|terminal| {
            Some((terminal, usage.terminals.iter().find(|it| it.id == terminal.id)?))
        });
        let sessions = sampled.clone().map(|(terminal, sample)| {
            let identity =
                json!({ "sessionId": terminal.id, "paneKey": views::pane_key(&workspace, terminal), "pid": terminal.pid });
            let cpu = sample.cpu_percent.unwrap_or_default();
            views::with(identity, json!({ "cpu": cpu, "memory": sample.memory_bytes }))
        });
        let repo = workspace.repos.iter().find(|repo| repo.id == worktree.repo)?;
        let row = json!({
            "worktreeId": views::worktree_id(worktree),
            "worktreeName": worktree.name,
            "repoId": repo.id,
            "repoName": repo.name,
            "sessions": sessions.collect::<Value>(),
        });
        let cpu = sampled.clone().filter_map(|(_, sample)| sample.cpu_percent).sum();
        let bytes = sampled.map(|(_, sample)| sample.memory_bytes).reduce(u64::saturating_add)?;
        Some(views::with(row, used(cpu, bytes)))
    });
    let memory = stats.memory;
    let [gateway, workers, total, available] = [
        memory.gateway_bytes,
        memory.workers_bytes,
        memory.host_total_bytes,
        memory.host_available_bytes,
    ]
    .map(Option::unwrap_or_default);
    let parts = json!({ "main": used(gateway_cpu, gateway), "renderer": used(0.0, 0), "other": used(workers_cpu, workers) });
    let taken = total.saturating_sub(available);
    Ok(json!({
        "app": views::with(used(gateway_cpu + workers_cpu, gateway + workers), parts),
        "worktrees": worktrees.collect::<Value>(),
        "host": {
            "totalMemory": total,
            "freeMemory": available,
            "availableMemory": available,
            "availableMemorySource": "proc-meminfo",
            "usedMemory": taken,
            "memoryUsagePercent": taken as f64 * 100.0 / total.max(1) as f64,
            "cpuCoreCount": stats.processor.host_cores,
            "loadAverage1m": stats.processor.host_load,
        },
        "processMemoryMetric": "rss",
        "totalCpu": gateway_cpu + workers_cpu + usage.terminals.iter().filter_map(|it| it.cpu_percent).sum::<f64>(),
        "totalMemory": gateway + workers + usage.terminals.iter().map(|it| it.memory_bytes).sum::<u64>(),
        "collectedAt": views::millis(Timestamp::now()),
    }))
}
