//! Staging, committing, and exchanging commits with a remote.

use berth_shared::methods::{
    GitDiscard, GitFetch, GitStage, WorktreeCommit, WorktreePush, WorktreeSync,
};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, changes, done, worktree};

fn paths(params: &Params) -> Result<Vec<String>> {
    params.get("filePaths")?.map_or_else(|| Ok(vec![params.text("filePath")?]), Ok)
}

/// Puts files into the index, or takes them out.
pub async fn stage(native: &NativeClient, params: &Params, unstage: bool) -> Result<Value> {
    let asked = GitStage {
        worktree: worktree(params)?,
        paths: paths(params)?,
        unstage: Some(unstage),
        key: None,
    };
    done(native.call(asked).await)
}

/// Discards what is not staged of some files, which is what Orca's clients offer.
pub async fn discard(native: &NativeClient, params: &Params) -> Result<Value> {
    let asked = GitDiscard {
        worktree: worktree(params)?,
        paths: paths(params)?,
        unstaged: Some(true),
        key: None,
    };
    done(native.call(asked).await)
}

/// Commits what is staged. Clients show why it failed, hooks' output included, beside the message.
pub async fn commit(native: &NativeClient, params: &Params) -> Result<Value> {
    let message = params.text("message")?;
    let asked = WorktreeCommit {
        worktree: worktree(params)?,
        message,
        staged: Some(true),
        ..Default::default()
    };
    Ok(match native.call(asked).await {
        Ok(_) => json!({ "success": true }),
        Err(error) => json!({ "success": false, "error": error.message }),
    })
}

/// Fetches from all remotes.
pub async fn fetch(native: &NativeClient, params: &Params) -> Result<Value> {
    done(native.call(GitFetch { worktree: worktree(params)?, key: None }).await)
}

/// Merges the branch's upstream.
pub async fn pull(native: &NativeClient, params: &Params) -> Result<Value> {
    refuse_target(params)?;
    let onto = Some("@{upstream}".to_owned());
    let sync =
        WorktreeSync { worktree: worktree(params)?, onto, merge: Some(true), ..Default::default() };
    done(native.call(sync).await)
}

/// As [`pull`], unless the branch has commits of its own.
pub async fn fast_forward(native: &NativeClient, params: &Params) -> Result<Value> {
    match changes::read(native, params).await?.upstream {
        Some(upstream) if upstream.ahead > 0 => {
            Err(Failure::invalid(format!("the branch has commits that {} lacks", upstream.name)))
        }
        _ => pull(native, params).await,
    }
}

/// Pushes the branch to the remote's branch of the same name.
pub async fn push(native: &NativeClient, params: &Params) -> Result<Value> {
    refuse_target(params)?;
    let force = params.get("forceWithLease")?;
    done(native.call(WorktreePush { worktree: worktree(params)?, force, key: None }).await)
}

/// Rebases the branch on `baseRef`.
pub async fn rebase(native: &NativeClient, params: &Params) -> Result<Value> {
    let onto = Some(params.text("baseRef")?);
    done(
        native.call(WorktreeSync { worktree: worktree(params)?, onto, ..Default::default() }).await,
    )
}

/// Gives up the open merge or rebase.
pub async fn abort(native: &NativeClient, params: &Params) -> Result<Value> {
    let sync =
        WorktreeSync { worktree: worktree(params)?, abort: Some(true), ..Default::default() };
    done(native.call(sync).await)
}

/// To go on would exchange commits with another branch than the one that was asked for.
fn refuse_target(params: &Params) -> Result<()> {
    match params.0["pushTarget"].is_null() {
        true => Ok(()),
        false => Err(Failure::invalid("Berth pushes and pulls only where git's own settings say")),
    }
}
