//! Commits, and what a commit or a whole branch has changed.

use berth_shared::Code;
use berth_shared::methods::{ChangeList, GitChanges, GitLog, GitShow, LoggedCommit};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, changes, views, worktree};

/// The commits of a history whose client names no limit.
const COMMITS: usize = 50;
const SHORT_ID: usize = 7;

/// The commit that `name` stands for, or HEAD's; `None` if there is none.
async fn commit(
    native: &NativeClient,
    params: &Params,
    name: Option<&str>,
) -> Result<Option<LoggedCommit>> {
    let log = GitLog { worktree: worktree(params)?, from: name.map(str::to_owned), limit: Some(1) };
    match native.call(log).await {
        Err(error) if error.code == Code::NotFound && name.is_some() => Ok(None),
        log => Ok(log?.commits.pop()),
    }
}

fn comparison(summary: Value, list: &ChangeList) -> Value {
    let entries = list.files.iter().map(|file| {
        let mut entry = views::with(
            json!({ "path": file.path }),
            changes::entry(file.change, file.from.as_ref()),
        );
        if let (Some(added), Some(removed)) = (file.added, file.removed) {
            entry = views::with(entry, json!({ "added": added, "removed": removed }));
        }
        entry
    });
    let summary = views::with(json!({ "changedFiles": list.total, "status": "ready" }), summary);
    json!({ "summary": summary, "entries": entries.collect::<Value>() })
}

/// What the branch has committed since it forked from `baseRef`.
pub async fn compare_branch(native: &NativeClient, params: &Params) -> Result<Value> {
    let name = params.text("baseRef")?;
    let (head, base) =
        tokio::try_join!(commit(native, params, None), commit(native, params, Some(&name)))?;
    let branch = changes::read(native, params).await?.branch;
    let summary = json!({
        "baseRef": name,
        "baseOid": base.as_ref().map(|base| &base.id),
        "compareRef": branch.as_deref().unwrap_or("HEAD"),
        "headOid": head.as_ref().map(|head| &head.id),
        "mergeBase": null,
    });
    let failed = |status: &str, why: String| {
        let summary =
            views::with(summary.clone(), json!({ "status": status, "errorMessage": why }));
        Ok(comparison(summary, &ChangeList::default()))
    };
    let base = match (head, base) {
        (None, _) => return failed("unborn-head", "The branch has no commit yet.".to_owned()),
        (_, None) => return failed("invalid-base", format!("{name} names no commit.")),
        (_, Some(base)) => Some(base.id),
    };
    let asked = GitChanges {
        worktree: worktree(params)?,
        base,
        committed: Some(true),
        ..Default::default()
    };
    let list = match native.call(asked).await {
        Err(error) if error.code == Code::NotFound => {
            return failed("no-merge-base", error.message);
        }
        list => list?,
    };
    let fork = json!({ "mergeBase": list.from, "commitsAhead": list.commits.len() });
    Ok(comparison(views::with(summary, fork), &list))
}

/// What one commit has changed, against its first parent.
pub async fn compare_commit(native: &NativeClient, params: &Params) -> Result<Value> {
    let name = params.text("commitId")?;
    let Some(LoggedCommit { id, parents, .. }) = commit(native, params, Some(&name)).await? else {
        return Err(Failure::invalid("commitId names no commit"));
    };
    let summary = json!({
        "commitOid": id,
        "parentOid": parents.first(),
        "compareRef": id[..SHORT_ID],
        "baseRef": parents.first().map_or("empty tree", |parent| &parent[..SHORT_ID]),
    });
    let asked = GitChanges { worktree: worktree(params)?, commit: Some(id), ..Default::default() };
    Ok(comparison(summary, &native.call(asked).await?))
}

/// One file of [`compare_branch`].
pub async fn branch_diff(native: &NativeClient, params: &Params) -> Result<Value> {
    let ends = Params(params.0["compare"].clone());
    diff(native, params, Some(ends.text("mergeBase")?), ends.text("headOid")?).await
}

/// One file of [`compare_commit`].
pub async fn commit_diff(native: &NativeClient, params: &Params) -> Result<Value> {
    diff(native, params, params.get("parentOid")?, params.text("commitOid")?).await
}

async fn diff(
    native: &NativeClient,
    params: &Params,
    from: Option<String>,
    to: String,
) -> Result<Value> {
    let side = async |commit: Option<String>, path| {
        let Some(commit) = commit else { return Ok(None) };
        let show =
            GitShow { worktree: worktree(params)?, path, staged: None, commit: Some(commit) };
        changes::side(native.call(show).await)
    };
    let path = params.text("filePath")?;
    let before = side(from, params.get("oldPath")?.unwrap_or_else(|| path.clone())).await?;
    changes::both_sides(before, side(Some(to), path).await?)
}

/// The latest commits of the branch, and where its upstream and its base are.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let limit = params.limit(COMMITS)?.min(berth_shared::limits::LISTED_COMMITS);
    let log = native
        .call(GitLog { worktree: worktree(params)?, from: None, limit: Some(limit as u32) })
        .await?;
    let status = changes::read(native, params).await?;
    let upstream = status.upstream.as_ref();
    let mut history = json!({
        "items": log.commits.iter().map(item).collect::<Value>(),
        "hasIncomingChanges": upstream.is_some_and(|it| it.behind > 0),
        "hasOutgoingChanges": upstream.is_some_and(|it| it.ahead > 0),
        "hasMore": log.truncated,
        "limit": limit,
    });
    let ends = [
        ("currentRef", status.branch.clone()),
        ("remoteRef", upstream.map(|it| it.name.clone())),
        ("baseRef", params.get("baseRef")?),
    ];
    for (field, name) in ends.into_iter().filter_map(|(field, name)| Some((field, name?))) {
        if let Some(tip) = commit(native, params, Some(&name)).await?
            && let Some(full) = tip.refs.iter().find(|full| **full == name || short(full) == name)
        {
            history[field] = reference(full, &tip.id);
        }
    }
    Ok(history)
}

fn item(commit: &LoggedCommit) -> Value {
    let shown = commit.refs.iter().filter(|name| !name.ends_with("/HEAD"));
    json!({
        "id": commit.id,
        "displayId": commit.id[..SHORT_ID],
        "parentIds": commit.parents,
        "subject": commit.message.lines().next().unwrap_or_default(),
        "message": commit.message,
        "author": commit.author,
        "authorEmail": commit.email,
        "timestamp": views::millis(commit.at),
        "references": shown.map(|name| reference(name, &commit.id)).collect::<Value>(),
    })
}

/// A ref's name without `refs/KIND/`.
fn short(full: &str) -> &str {
    full.splitn(3, '/').last().unwrap_or(full)
}

fn reference(full: &str, commit: &str) -> Value {
    let category = match full.split('/').nth(1) {
        Some("heads") => "branches",
        Some("remotes") => "remote branches",
        Some("tags") => "tags",
        _ => "commits",
    };
    json!({ "id": full, "name": short(full), "revision": commit, "category": category })
}
