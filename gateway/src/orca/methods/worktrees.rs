//! Lists of worktrees, and what clients note about them.

use berth_shared::methods::WorktreeAnnotate;
use berth_shared::status::StatusState;
use berth_shared::terminal::{State, Terminal};
use berth_shared::worktree::Worktree;
use serde_json::{Map, Value, json};

use super::{
    LISTED, NativeClient, Params, Result, located, page, refuse_unkept, repos, screen, views,
    wrong_field,
};
use crate::orca::preferences::Document;

/// The fields that outgrow a worktree's own notes.
const REVIEW_FIELDS: &[&str] = &["diffComments", "mobileDiffReview"];

/// One page of worktrees, of the repository `repo` if that is given.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, only) = match params.get::<String>("repo")? {
        Some(_) => repos::located(native, params)
            .await
            .map(|(workspace, repo)| (workspace, Some(repo.id)))?,
        None => (native.catalog().await?, None),
    };
    let view = with_reviews(native).await;
    let listed =
        workspace.worktrees.iter().filter(|it| only.as_ref().is_none_or(|repo| it.repo == *repo));
    page("worktrees", listed.map(&view), params)
}

/// The page's list. It forgets the tabs of a worktree that an authoritative one lacks.
pub async fn detected(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, repo) = repos::located(native, params).await?;
    let view = with_reviews(native).await;
    let shown = json!({ "ownership": "orca-managed", "visible": true });
    let worktrees = workspace.worktrees.iter().filter(|it| it.repo == repo.id).map(|worktree| {
        let view = views::with(view(worktree), shown.clone());
        views::with(view, json!({ "selectedCheckout": worktree.main }))
    });
    Ok(json!({
        "repoId": repo.id,
        "authoritative": !workspace.loading,
        "source": "git",
        "worktrees": worktrees.collect::<Value>(),
    }))
}

/// A row for each worktree, with its agents and a preview of the terminal that matters most.
pub async fn summarize(native: &NativeClient, params: &Params) -> Result<Value> {
    let workspace = native.catalog().await?;
    let live_in = |worktree: &Worktree| -> Vec<&Terminal> {
        let own =
            workspace.terminals.iter().filter(|it| it.worktree.as_ref() == Some(&worktree.id));
        own.filter(|it| it.state != State::Ended).collect()
    };
    let foremost = |worktree: &Worktree| {
        let rank = |it: &&Terminal| (it.status.state == StatusState::NeedsInput, it.status.since);
        live_in(worktree).into_iter().max_by_key(rank)
    };
    let shown = workspace.worktrees.iter().take(params.limit(LISTED)?).filter_map(foremost);
    let previews = screen::previews(native, &shown.collect::<Vec<_>>()).await;
    let rows = workspace.worktrees.iter().map(|worktree| {
        let repo = workspace.repos.iter().find(|repo| repo.id == worktree.repo);
        let (live, view) = (live_in(worktree), views::worktree(worktree));
        let agents: Vec<_> = live.iter().filter_map(|it| views::agent(&workspace, it)).collect();
        let has = |state: &str| agents.iter().any(|agent| agent["state"] == state);
        let status = match () {
            () if has("waiting") => "permission",
            () if has("working") => "working",
            () if has("done") => "done",
            () if live.is_empty() => "inactive",
            () => "active",
        };
        let preview = foremost(worktree).and_then(|terminal| previews.get(&terminal.id));
        let summary = json!({
            "worktreeId": view["id"],
            "repo": repo.map(|repo| views::repo(repo)["displayName"].take()),
            "unread": view["isUnread"],
            "linkedPR": null,
            "liveTerminalCount": live.len(),
            "hasAttachedPty": !live.is_empty(),
            "hasHostSidebarActivity": !live.is_empty(),
            "status": status,
            "lastOutputAt": null,
            "preview": preview.map_or("", String::as_str),
            "agents": agents,
        });
        views::with(view, summary)
    });
    page("worktrees", rows, params)
}

/// What gives a worktree's view, with the comments that clients have made on its diff.
async fn with_reviews(native: &NativeClient) -> impl Fn(&Worktree) -> Value + use<> {
    let reviews = Document::Reviews.read(native).await.unwrap_or_default();
    move |worktree| {
        let review = reviews.get(worktree.id.as_str()).cloned().unwrap_or_default();
        views::with(views::worktree(worktree), review)
    }
}

/// The one worktree that the parameters name.
pub async fn show(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    Ok(json!({ "worktree": with_reviews(native).await(&worktree) }))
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
    let others = [&["worktree", "noParent"], REVIEW_FIELDS].concat();
    refuse_unkept(&params.0, views::WORKTREE_FIELDS, &others)?;
    let notes = views::notes(views::WORKTREE_FIELDS, &params.0).map_err(wrong_field)?;
    let (workspace, Worktree { id, .. }) = located(native, params).await?;
    let review = REVIEW_FIELDS.iter().filter_map(|name| Some((*name, params.0.get(name)?.clone())));
    let review: Value = review.collect();
    if review != json!({}) {
        let change = |all: &mut Map<String, Value>| {
            all.retain(|id, _| {
                workspace.loading || workspace.worktrees.iter().any(|it| it.id.as_str() == id)
            });
            let old = all.remove(id.as_str()).unwrap_or(json!({}));
            all.insert(id.to_string(), views::with(old, review));
        };
        Document::Reviews.edit(native, change).await?;
    }
    let worktree = native.call(WorktreeAnnotate { id: id.to_string(), notes }).await?;
    Ok(json!({ "worktree": with_reviews(native).await(&worktree) }))
}
