//! `diagnostics.memory`. Processor time is not passed on, and clients need a number: it is 0.

use berth_shared::methods::{ServerStats, TerminalUsage};
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::{Door, Result, views};

pub async fn memory(door: &Door) -> Result<Value> {
    let (stats, usage, workspace) =
        tokio::try_join!(door.call(ServerStats {}), door.call(TerminalUsage {}), door.workspace())?;
    let used = |bytes: u64| json!({ "cpu": 0, "memory": bytes, "history": [] });
    let worktrees = workspace.worktrees.iter().filter_map(|worktree| {
        let own = workspace.terminals.iter().filter(|it| it.worktree.as_ref() == Some(&worktree.id));
        let sampled = own.filter_map(|terminal| {
            Some((terminal, usage.terminals.iter().find(|it| it.id == terminal.id)?.memory_bytes))
        });
        let sessions = sampled.clone().map(|(terminal, bytes)| {
            json!({ "sessionId": terminal.id, "paneKey": null, "pid": terminal.pid, "cpu": 0, "memory": bytes })
        });
        let repo = workspace.repos.iter().find(|repo| repo.id == worktree.repo)?;
        let row = json!({
            "worktreeId": views::worktree_id(worktree),
            "worktreeName": worktree.name,
            "repoId": repo.id,
            "repoName": repo.name,
            "sessions": sessions.collect::<Value>(),
        });
        Some(views::with(row, used(sampled.map(|(_, bytes)| bytes).reduce(u64::saturating_add)?)))
    });
    let memory = stats.memory;
    let [gateway, workers, total, available] = [
        memory.gateway_bytes,
        memory.workers_bytes,
        memory.host_total_bytes,
        memory.host_available_bytes,
    ]
    .map(Option::unwrap_or_default);
    let parts = json!({ "main": used(gateway), "renderer": used(0), "other": used(workers) });
    let taken = total.saturating_sub(available);
    Ok(json!({
        "app": views::with(used(gateway + workers), parts),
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
        "totalCpu": 0,
        "totalMemory": gateway + workers + usage.terminals.iter().map(|it| it.memory_bytes).sum::<u64>(),
        "collectedAt": views::millis(Timestamp::now()),
    }))
}
