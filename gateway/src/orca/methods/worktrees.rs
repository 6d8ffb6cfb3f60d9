//! Lists of worktrees, and what clients note about them.

use berth_shared::methods::WorktreeAnnotate;
use berth_shared::terminal::State;
use serde_json::{Value, json};

use super::{
    NativeClient, Params, Result, located, page, refuse_unkept, repos, views, wrong_field,
};

/// One page of worktrees, of the repository `repo` if that is given.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, only) = match params.get::<String>("repo")? {
        Some(_) => repos::located(native, params)
            .await
            .map(|(workspace, repo)| (workspace, Some(repo.id)))?,
        None => (native.catalog().await?, None),
    };
    let listed =
        workspace.worktrees.iter().filter(|it| only.as_ref().is_none_or(|repo| it.repo == *repo));
    page("worktrees", listed.map(views::worktree), params)
}

/// The page's list. It forgets the tabs of a worktree that an authoritative one lacks.
pub async fn detected(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, repo) = repos::located(native, params).await?;
    let shown = json!({ "ownership": "orca-managed", "visible": true });
    let worktrees = workspace.worktrees.iter().filter(|it| it.repo == repo.id).map(|worktree| {
        let view = views::with(views::worktree(worktree), shown.clone());
        views::with(view, json!({ "selectedCheckout": worktree.main }))
    });
    Ok(json!({
        "repoId": repo.id,
        "authoritative": !workspace.loading,
        "source": "git",
        "worktrees": worktrees.collect::<Value>(),
    }))
}

/// A row for each worktree, with the number of its terminals that have not ended.
pub async fn summarize(native: &NativeClient, params: &Params) -> Result<Value> {
    let workspace = native.catalog().await?;
    let rows = workspace.worktrees.iter().map(|worktree| {
        let repo = workspace.repos.iter().find(|repo| repo.id == worktree.repo);
        let own =
            workspace.terminals.iter().filter(|it| it.worktree.as_ref() == Some(&worktree.id));
        let (live, view) =
            (own.filter(|it| it.state != State::Ended).count(), views::worktree(worktree));
        let summary = json!({
            "worktreeId": view["id"],
            "repo": repo.map(|repo| views::repo(repo)["displayName"].take()),
            "unread": view["isUnread"],
            "linkedPR": null,
            "liveTerminalCount": live,
            "hasAttachedPty": live > 0,
            "status": if live > 0 { "active" } else { "inactive" },
            "lastOutputAt": null,
            "preview": "",
            "agents": [],
        });
        views::with(view, summary)
    });
    page("worktrees", rows, params)
}

/// The one worktree that the parameters name.
pub async fn show(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(json!({ "worktree": views::worktree(&located(native, params).await?.1) }))
}

/// Each client keeps its own focus, so there is nothing to do but to find the worktree.
pub async fn activate(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    Ok(
        json!({ "repoId": worktree.repo, "worktreeId": views::worktree_id(&worktree), "activated": true }),
    )
}

/// Stores Orca's fields in a worktree's notes. Refuses fields that Berth does not keep.
pub async fn set(native: &NativeClient, params: &Params) -> Result<Value> {
    refuse_unkept(&params.0, views::WORKTREE_FIELDS, &["worktree", "noParent"])?;
    let notes = views::notes(views::WORKTREE_FIELDS, &params.0).map_err(wrong_field)?;
    let id = located(native, params).await?.1.id.to_string();
    Ok(json!({ "worktree": views::worktree(&native.call(WorktreeAnnotate { id, notes }).await?) }))
}
