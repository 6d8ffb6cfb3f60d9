//! `diagnostics.memory`: the memory and processor time of each terminal, and the server's memory.

use berth_shared::methods::{ServerStats, TerminalUsage};
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::{NativeClient, Result, views};

/// The usage of terminals, grouped by worktree, and the server's memory.
pub async fn memory(native: &NativeClient) -> Result<Value> {
    let (stats, usage, workspace) = tokio::try_join!(
        native.call(ServerStats {}),
        native.call(TerminalUsage {}),
        native.workspace()
    )?;
    let used = |cpu: f64, bytes: u64| json!({ "cpu": cpu, "memory": bytes, "history": [] });
    let worktrees = workspace.worktrees.iter().filter_map(|worktree| {
        let own =
            workspace.terminals.iter().filter(|it| it.worktree.as_ref() == Some(&worktree.id));
        let sampled = own.filter_map(|terminal| {
            Some((terminal, usage.terminals.iter().find(|it| it.id == terminal.id)?))
        });
        let sessions = sampled.clone().map(|(terminal, sample)| {
            let identity =
                json!({ "sessionId": terminal.id, "paneKey": null, "pid": terminal.pid });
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
    // The server's own processor time is not sampled, and clients need a number.
    let held = |bytes| used(0.0, bytes);
    let parts = json!({ "main": held(gateway), "renderer": held(0), "other": held(workers) });
    let taken = total.saturating_sub(available);
    Ok(json!({
        "app": views::with(held(gateway + workers), parts),
        "worktrees": worktrees.collect::<Value>(),
        "host": {
            "totalMemory": total,
            "freeMemory": available,
            "availableMemory": available,
            "availableMemorySource": "proc-meminfo",
            "usedMemory": taken,
            "memoryUsagePercent": taken as f64 * 100.0 / total.max(1) as f64,
        },
        "processMemoryMetric": "rss",
        "totalCpu": usage.terminals.iter().filter_map(|it| it.cpu_percent).sum::<f64>(),
        "totalMemory": gateway + workers + usage.terminals.iter().map(|it| it.memory_bytes).sum::<u64>(),
        "collectedAt": views::millis(Timestamp::now()),
    }))
}
