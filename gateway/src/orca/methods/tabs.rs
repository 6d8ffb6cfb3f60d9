//! Tabs and their splits. Clients send whole layouts, of which only the intent is taken.

use berth_shared::ids::{SplitId, TerminalId};
use berth_shared::limits;
use berth_shared::methods::{TabMove, TabResize};
use berth_shared::workspace::{Pane, Tab, Workspace};
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, located, terminals, views};

/// Clients measure their panes in pixels, so a ratio comes back a little different.
const SAME_RATIO: f64 = 0.005;

/// The tab that `tabId` names, and the terminals that it means: one, if it is `TAB::LEAF`.
fn named<'a>(
    workspace: &'a Workspace,
    params: &Params,
) -> Result<Option<(&'a Tab, Vec<&'a TerminalId>)>> {
    let id = params.text("tabId")?;
    let (tab, leaf) =
        id.split_once("::").map_or((id.as_str(), None), |(tab, leaf)| (tab, Some(leaf)));
    Ok(workspace.tabs.iter().find(|it| it.id.as_str() == tab).map(|tab| {
        let mut terminals = tab.root.terminals();
        terminals.retain(|id| leaf.is_none_or(|leaf| views::leaf_id(id) == leaf));
        (tab, terminals)
    }))
}

fn no_tab() -> Failure {
    Failure::named("tab_not_found", "the tab has been closed")
}

/// A worktree's tabs. With a `tabId`, that one is active in this answer.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, worktree) = located(native, params).await?;
    let (mut tabs, Params(asked)) = (views::tabs(&workspace, &worktree), params);
    if asked["tabId"].is_string() {
        named(&workspace, params)?.ok_or_else(no_tab)?;
        tabs = views::focused(tabs, |pane| {
            let is_leaf = asked["leafId"].is_null() || pane["leafId"] == asked["leafId"];
            pane["id"] == asked["tabId"] || (pane["parentTabId"] == asked["tabId"] && is_leaf)
        });
    }
    Ok(views::published(&workspace, tabs))
}

/// A snapshot of the tabs of every worktree.
pub async fn list_all(native: &NativeClient) -> Result<Value> {
    let workspace = native.catalog().await?;
    let snapshot = |worktree| views::published(&workspace, views::tabs(&workspace, worktree));
    Ok(json!({ "snapshots": workspace.worktrees.iter().map(snapshot).collect::<Value>() }))
}

/// Closes the terminals that the parameters name. It succeeds if there are none.
pub async fn close(native: &NativeClient, params: &Params) -> Result<Value> {
    let workspace = native.workspace().await?;
    let ids = named(&workspace, params)?.map(|(_, ids)| ids).unwrap_or_default();
    terminals::close_all(native, ids).await?;
    Ok(json!({ "closed": true }))
}

/// A client's own tidying, which no user asked for, closes nothing.
pub async fn retire(native: &NativeClient, params: &Params) -> Result<Value> {
    let workspace = native.workspace().await?;
    Ok(match named(&workspace, params)? {
        Some((_, ids)) if !ids.is_empty() => {
            json!({ "closed": true, "refused": true, "refusalReason": "live-host-pty", "snapshotRepublished": true })
        }
        _ => json!({ "closed": true }),
    })
}

/// Moves the named tab to its place in `tabOrder`. Other changes in that order are ignored.
pub async fn reorder(native: &NativeClient, params: &Params) -> Result<Value> {
    let Some(order) = params.get::<Vec<String>>("tabOrder")? else {
        return Err(Failure::invalid("Berth keeps the order of tabs, and no groups of them"));
    };
    let (workspace, worktree) = located(native, params).await?;
    let (moved, _) = named(&workspace, params)?.ok_or_else(no_tab)?;
    let tabs = views::tabs_of(&workspace, &worktree);
    let place =
        |tab: &Tab| order.iter().position(|id| id.split("::").next() == Some(tab.id.as_str()));
    let goal = place(moved).ok_or_else(|| Failure::invalid("tabOrder lacks the tab"))?;
    let index = tabs.iter().filter(|tab| place(tab).is_some_and(|place| place < goal)).count();
    native.call(TabMove { id: moved.id.clone(), index: index as u32 }).await?;
    Ok(json!({ "moved": true }))
}

/// Sets the ratios of a tab's splits from the layout in `root`.
pub async fn resize(native: &NativeClient, params: &Params) -> Result<Value> {
    let workspace = native.workspace().await?;
    let (tab, _) = named(&workspace, params)?.ok_or_else(no_tab)?;
    for (split, ratio) in ratios(&tab.root, &params.0["root"]).unwrap_or_default() {
        native.call(TabResize { id: tab.id.clone(), split, ratio }).await?;
    }
    Ok(json!({ "updated": true }))
}

/// The ratios that differ in a client's layout; none if that is of other panes, and so out of date.
fn ratios(pane: &Pane, theirs: &Value) -> Option<Vec<(SplitId, f64)>> {
    match pane {
        Pane::Terminal { id } => (theirs["leafId"] == views::leaf_id(id)).then(Vec::new),
        Pane::Split { id, ratio, first, second, .. } => {
            let mut changed =
                [ratios(first, &theirs["first"])?, ratios(second, &theirs["second"])?].concat();
            let (least, most) = limits::RATIO.into_inner();
            let wanted = theirs["ratio"].as_f64().unwrap_or(0.5).clamp(least, most);
            changed.extend(((wanted - ratio).abs() > SAME_RATIO).then(|| (id.clone(), wanted)));
            Some(changed)
        }
    }
}
