//! Repositories.

use berth_shared::error::quote;
use berth_shared::methods::{GitRefs, RepoAdd, RepoAnnotate, RepoHooks, RepoRm, WorktreeList};
use berth_shared::workspace::Workspace;
use berth_shared::worktree::Repo;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, refuse_unkept, views, wrong_field};

/// The refs in an answer whose client names no limit: a menu's worth.
const REFS: usize = 25;

/// The workspace, and the repository that the parameters name.
pub async fn located(native: &NativeClient, params: &Params) -> Result<(Workspace, Repo)> {
    let (text, workspace) = (params.text("repo")?, native.catalog().await?);
    let bare = text.strip_prefix("id:").unwrap_or(&text);
    let id = match workspace.repos.iter().find(|repo| repo.id.as_str() == bare) {
        Some(repo) => Some(repo.id.clone()),
        None => {
            let listed = native.call(WorktreeList { repo: Some(text.clone()) }).await;
            listed.map_err(Failure::of_repo)?.worktrees.pop().map(|worktree| worktree.repo)
        }
    };
    match workspace.repos.iter().find(|repo| Some(&repo.id) == id.as_ref()).cloned() {
        Some(repo) => Ok((workspace, repo)),
        None => Err(Failure::named("repo_not_found", quote(&text))),
    }
}

/// All repositories, in Orca's shape.
pub async fn list(native: &NativeClient) -> Result<Value> {
    let repos: Value = native.catalog().await?.repos.iter().map(views::repo).collect();
    Ok(json!({ "repos": repos }))
}

/// Adds the repository at `path`, and returns it in Orca's shape.
pub async fn add(native: &NativeClient, params: &Params) -> Result<Value> {
    let repo = native.call(RepoAdd { path: params.text("path")? }).await?;
    Ok(json!({ "repo": views::repo(&repo) }))
}

/// The one repository that the parameters name.
pub async fn show(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(json!({ "repo": views::repo(&located(native, params).await?.1) }))
}

/// Makes the server forget a repository. Its files stay.
pub async fn remove(native: &NativeClient, params: &Params) -> Result<Value> {
    let removal =
        native.call(RepoRm { id: params.text("repo")? }).await.map_err(Failure::of_repo)?;
    Ok(json!({ "removed": removal.removed }))
}

/// Stores `changes` in a repository's notes. Refuses fields that Berth does not keep.
pub async fn update(native: &NativeClient, params: &Params, changes: &Value) -> Result<Value> {
    refuse_unkept(changes, views::REPO_FIELDS, &[])?;
    let notes = views::notes(views::REPO_FIELDS, changes).map_err(wrong_field)?;
    let repo = native.call(RepoAnnotate { id: params.text("repo")?, notes }).await;
    Ok(json!({ "repo": views::repo(&repo.map_err(Failure::of_repo)?) }))
}

/// Sets where the repository's new worktrees start.
pub async fn set_base(native: &NativeClient, params: &Params) -> Result<Value> {
    update(native, params, &json!({ views::BASE_REF: params.text("ref")? })).await
}

/// Where a new worktree starts unless it is told otherwise.
pub async fn default_base(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, repo) = located(native, params).await?;
    let main =
        workspace.worktrees.iter().find(|worktree| worktree.repo == repo.id && worktree.main);
    Ok(json!({ "defaultBaseRef": main.and_then(|main| main.branch.as_ref()), "remoteCount": 0 }))
}

/// Up to `limit` refs that fit `query`, and whether there are more.
pub async fn search_refs(native: &NativeClient, params: &Params) -> Result<Value> {
    let (asked, limit) =
        (GitRefs { repo: params.text("repo")?, query: params.get("query")? }, params.limit(REFS)?);
    let found = native.call(asked).await.map_err(Failure::of_repo)?;
    let refs = &found.names[..found.names.len().min(limit)];
    Ok(json!({ "refs": refs, "truncated": found.truncated || refs.len() < found.names.len() }))
}

/// The answer to two methods, whose fields do not clash.
pub async fn hooks(native: &NativeClient, params: &Params) -> Result<Value> {
    let review =
        native.call(RepoHooks { id: params.text("repo")? }).await.map_err(Failure::of_repo)?;
    let hooks = review.hooks.as_ref();
    Ok(json!({
        "status": "ok",
        "hooks": hooks.map(views::hooks),
        "hasHooks": hooks.is_some(),
        "hasHooksFile": hooks.is_some(),
        "source": hooks.map(|_| "orca.yaml"),
        "setupRunPolicy": "run-by-default",
        "mayNeedUpdate": false,
    }))
}
