//! The ports on which programs in the terminals of worktrees listen.

use berth_shared::methods::TerminalUsage;
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::{NativeClient, Params, Result, views};

/// Each port with its worktree, of the repository `repoId` if that is given.
pub async fn scan(native: &NativeClient, params: &Params) -> Result<Value> {
    let only = params.get::<String>("repoId")?;
    let (usage, workspace) = tokio::try_join!(native.call(TerminalUsage {}), native.workspace())?;
    let mut ports = Vec::new();
    for sample in &usage.terminals {
        let terminal = workspace.terminals.iter().find(|terminal| terminal.id == sample.id);
        let worktree = terminal.and_then(|terminal| views::worktree_of(&workspace, terminal));
        let Some(worktree) =
            worktree.filter(|it| only.as_ref().is_none_or(|id| id == it.repo.as_str()))
        else {
            continue;
        };
        let owner = json!({
            "worktreeId": views::worktree_id(worktree),
            "repoId": worktree.repo,
            "displayName": views::worktree(worktree)["displayName"],
            "path": worktree.path,
            "confidence": "cwd",
        });
        // Without a pid, clients do not offer to kill the process.
        ports.extend(sample.ports.iter().map(|port| {
            json!({
                "id": format!("{}:{port}", sample.id),
                "kind": "workspace",
                "bindHost": "localhost",
                "connectHost": "localhost",
                "port": port,
                "processName": sample.title,
                "protocol": "unknown",
                "owner": owner,
            })
        }));
    }
    let scanned_at = views::millis(usage.sampled_at.unwrap_or_else(Timestamp::now));
    Ok(json!({ "platform": "linux", "scannedAt": scanned_at, "ports": ports }))
}
