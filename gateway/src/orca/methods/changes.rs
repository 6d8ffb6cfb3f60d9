//! What has changed in a worktree and is not committed.

use berth_shared::Code;
use berth_shared::methods::{Changes, FileChange, FileContent, FilesRead, GitShow, GitStatus};
use berth_shared::worktree::GitCommand;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, files, views, worktree};

/// Reads the status of the worktree that the parameters name.
pub async fn read(native: &NativeClient, params: &Params) -> Result<Changes> {
    Ok(native.call(GitStatus { worktree: worktree(params)? }).await?)
}

/// A worktree's changed files, with separate entries for staged and unstaged changes.
pub async fn status(native: &NativeClient, params: &Params) -> Result<Value> {
    let changes = read(native, params).await?;
    let mut entries = Vec::new();
    for file in &changes.files {
        for (area, change) in [("staged", file.staged), ("unstaged", file.unstaged)] {
            let entry = match change {
                None => continue,
                Some(FileChange::Untracked) => {
                    json!({ "status": "untracked", "area": "untracked" })
                }
                Some(FileChange::Conflicted) if area == "staged" && file.unstaged.is_some() => {
                    continue;
                }
                Some(FileChange::Conflicted) => json!({
                    "status": "modified",
                    "area": "unstaged",
                    "conflictKind": "both_modified",
                    "conflictStatus": "unresolved",
                }),
                Some(change) => entry(change, file.from.as_ref()),
            };
            entries.push(views::with(json!({ "path": file.path, "area": area }), entry));
        }
    }
    Ok(json!({
        "entries": entries,
        "conflictOperation": operation(&changes),
        "upstreamStatus": distance(&changes),
        "head": changes.head.unwrap_or_default(),
        "branch": views::branch(changes.branch.as_ref()),
        "didHitLimit": changes.truncated,
    }))
}

/// The kind of a file's change, and its old path if it was renamed.
pub fn entry(change: FileChange, from: Option<&String>) -> Value {
    match change {
        FileChange::Renamed => json!({ "status": "renamed", "oldPath": from }),
        FileChange::TypeChanged | FileChange::Conflicted => json!({ "status": "modified" }),
        change => json!({ "status": change }),
    }
}

/// How far the branch is from its upstream.
pub async fn upstream(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(distance(&read(native, params).await?))
}

fn distance(changes: &Changes) -> Value {
    match &changes.upstream {
        Some(it) => {
            json!({ "hasUpstream": true, "upstreamName": it.name, "ahead": it.ahead, "behind": it.behind })
        }
        None => json!({ "hasUpstream": false, "ahead": 0, "behind": 0 }),
    }
}

/// The git command that has stopped half-way. Orca's word for none is `unknown`.
pub async fn unfinished(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(operation(&read(native, params).await?))
}

fn operation(changes: &Changes) -> Value {
    match changes.unfinished.as_ref().and_then(|it| it.command) {
        Some(known @ (GitCommand::Merge | GitCommand::Rebase | GitCommand::CherryPick)) => {
            json!(known)
        }
        _ => json!("unknown"),
    }
}

/// Clients take the two sides whole. A side on which the file is missing is empty.
pub async fn diff(native: &NativeClient, params: &Params) -> Result<Value> {
    let (worktree, path) = (worktree(params)?, params.text("filePath")?);
    let stored = async |staged| {
        let show = GitShow {
            worktree: worktree.clone(),
            path: path.clone(),
            staged: Some(staged),
            commit: None,
        };
        side(native.call(show).await)
    };
    let staged = params.flag("staged")?;
    let from_head = staged || params.flag("compareAgainstHead")?;
    let before = match stored(!from_head).await? {
        // A file in conflict has no one copy in the index.
        None if !from_head => stored(false).await?,
        before => before,
    };
    let read = FilesRead { worktree: worktree.clone(), path: path.clone(), offset: None };
    let after = if staged { stored(true).await? } else { side(native.call(read).await)? };
    both_sides(before, after)
}

/// The diff of a file, from its two sides.
pub fn both_sides(before: Option<FileContent>, after: Option<FileContent>) -> Result<Value> {
    if before.is_none() && after.is_none() {
        return Err(Failure::named("selector_not_found", "there is no such file"));
    }
    let [before, after] =
        [before, after].map(|side| side.map_or(Some(String::new()), |side| side.text));
    Ok(json!({
        "kind": if before.is_some() && after.is_some() { "text" } else { "binary" },
        "originalIsBinary": before.is_none(),
        "modifiedIsBinary": after.is_none(),
        "originalContent": before.unwrap_or_default(),
        "modifiedContent": after.unwrap_or_default(),
    }))
}

/// One side of a diff; `None` if the file is missing there.
pub fn side(read: berth_shared::Result<FileContent>) -> Result<Option<FileContent>> {
    match read {
        Ok(content) if content.truncated && content.text.is_some() => {
            Err(files::too_large(&content))
        }
        Err(error) if error.code == Code::NotFound => Ok(None),
        read => Ok(Some(read?)),
    }
}
