//! The subscriptions to tabs, to files, and to the lists of repositories and worktrees.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use berth_shared::ids::WorktreeId;
use berth_shared::methods::FilesWatch;
use berth_shared::workspace::Workspace;
use serde_json::{Value, json};

use super::feed::{Feed, worktree_ids};
use super::line::Line;
use super::native::NativeClient;
use super::{Result, methods, views};

/// A client reads its tree and its open files again after each change, so a build must not cause many.
const CHANGE_PAUSE: Duration = Duration::from_secs(1);

/// What a subscriber has been told of each worktree.
struct Told {
    views: HashMap<WorktreeId, Value>,
    view: fn(&Workspace, &berth_shared::worktree::Worktree) -> Value,
}

impl Told {
    /// The views that differ now, each with whether its worktree is still there.
    fn update(
        &mut self,
        workspace: &Workspace,
        touched: BTreeSet<WorktreeId>,
    ) -> Vec<(Value, bool)> {
        let changed = touched.into_iter().filter_map(|id| {
            let Some(worktree) = workspace.worktrees.iter().find(|it| it.id == id) else {
                return Some((self.views.remove(&id)?, false));
            };
            let view = (self.view)(workspace, worktree);
            (self.views.insert(id, view.clone()).as_ref() != Some(&view)).then_some((view, true))
        });
        changed.collect()
    }
}

/// Sends all the tabs of a worktree whenever one changes. `only` is a selector.
pub(super) async fn tabs(
    native: NativeClient,
    line: Line,
    id: String,
    only: Option<String>,
) -> Result<()> {
    let mut feed = Feed::open(&native).await?;
    let only = match only {
        Some(selector) => Some(methods::select(&native, &feed.workspace, &selector).await?.id),
        None => None,
    };
    let mut told =
        Told { views: HashMap::new(), view: views::tabs_for(&native.session.grant.token) };
    let mut news = |workspace: &Workspace, mut touched: BTreeSet<_>| {
        touched.retain(|id| only.as_ref().is_none_or(|only| only == id));
        let snapshots = told.update(workspace, touched).into_iter().map(|(view, is_there)| {
            views::published(workspace, if is_there { view } else { views::removed_tabs(&view) })
        });
        snapshots.collect::<Vec<_>>()
    };
    let mut first = news(&feed.workspace, worktree_ids(&feed.workspace));
    let first = match first.pop_if(|_| only.is_some()) {
        Some(snapshot) => views::with(snapshot, json!({ "type": "snapshot" })),
        None => json!({ "type": "snapshots", "snapshots": first }),
    };
    line.event(&id, &first).await;
    while let Some(touched) = feed.next().await {
        for snapshot in news(&feed.workspace, touched) {
            line.event(&id, &views::with(snapshot, json!({ "type": "updated" }))).await;
        }
    }
    Ok(())
}

/// Tells which list to read again.
pub(super) async fn catalog(native: NativeClient, line: Line, id: String) -> Result<()> {
    let mut feed = Feed::open(&native).await?;
    let mut repos = feed.workspace.repos.clone();
    let mut told = Told { views: HashMap::new(), view: |_, worktree| views::worktree(worktree) };
    told.update(&feed.workspace, worktree_ids(&feed.workspace));
    line.event(&id, &json!({ "type": "ready", "subscriptionId": id })).await;
    while let Some(touched) = feed.next().await {
        if repos != feed.workspace.repos {
            repos.clone_from(&feed.workspace.repos);
            line.event(&id, &json!({ "type": "reposChanged" })).await;
        }
        let mut changed = told.update(&feed.workspace, touched);
        changed.dedup_by_key(|(view, _)| view["repoId"].clone());
        for (view, _) in changed {
            line.event(&id, &json!({ "type": "worktreesChanged", "repoId": view["repoId"] })).await;
        }
    }
    Ok(())
}

/// Tells when files of a worktree have changed. Berth does not know which, and `overflow` has the
/// client read all that it shows again.
pub(super) async fn files(
    native: NativeClient,
    line: Line,
    id: String,
    selector: String,
) -> Result<()> {
    let worktree = methods::select(&native, &native.workspace().await?, &selector).await?;
    let watch = |after| native.call(FilesWatch { worktree: worktree.id.to_string(), after });
    let mut seen = watch(None).await?.version;
    line.event(&id, &json!({ "type": "ready", "subscriptionId": id })).await;
    let events = [json!({ "kind": "overflow", "absolutePath": worktree.path })];
    loop {
        match watch(Some(seen)).await {
            Ok(now) if now.version == seen => continue,
            Ok(now) => {
                seen = now.version;
                line.event(
                    &id,
                    &json!({ "type": "changed", "worktree": selector, "events": events }),
                )
                .await;
            }
            Err(error) if error.code == berth_shared::Code::NotFound => return Ok(()),
            Err(_) => {}
        }
        tokio::time::sleep(CHANGE_PAUSE).await;
    }
}
