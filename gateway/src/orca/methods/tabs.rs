//! Tabs and their splits. Clients send whole layouts, of which only the intent is taken.

use berth_shared::ids::{SplitId, TerminalId};
use berth_shared::limits;
use berth_shared::methods::{FilesStat, TabMove, TabResize, WorktreeAnnotate};
use berth_shared::workspace::{Pane, Tab, Workspace};
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, located, terminals, views};
use crate::orca::views::FileTab;

/// The files that stay open in one worktree. A further one closes the oldest.
const FILE_TABS: usize = 8;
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

fn tabs_for(native: &NativeClient) -> fn(&Workspace, &Worktree) -> Value {
    views::tabs_for(&native.session.grant.token)
}

fn no_tab() -> Failure {
    Failure::named("tab_not_found", "the tab has been closed")
}

/// A worktree's tabs. With a `tabId`, that one is active in this answer.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, worktree) = located(native, params).await?;
    let (mut tabs, Params(asked)) = (tabs_for(native)(&workspace, &worktree), params);
    if asked["tabId"].is_string() {
        if !FileTab::all(&worktree).iter().any(|tab| asked["tabId"] == tab.id()) {
            named(&workspace, params)?.ok_or_else(no_tab)?;
        }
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
    let snapshot = |worktree| views::published(&workspace, tabs_for(native)(&workspace, worktree));
    Ok(json!({ "snapshots": workspace.worktrees.iter().map(snapshot).collect::<Value>() }))
}

/// Opens a tab for a file or its diff, which phones then see.
pub async fn open_file(native: &NativeClient, params: &Params, is_diff: bool) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    let staged = is_diff.then_some(params.flag("staged")?);
    let tab = FileTab { path: params.text("relativePath")?, staged };
    // A diff may be that of a deleted file.
    if !is_diff {
        native
            .call(FilesStat { worktree: worktree.id.to_string(), path: tab.path.clone() })
            .await?;
    }
    let opened = json!({ "worktree": views::worktree_id(&worktree), "relativePath": tab.path, "kind": "text", "opened": true });
    let mut tabs = FileTab::all(&worktree);
    tabs.retain(|open| *open != tab);
    tabs.push(tab);
    save_file_tabs(native, &worktree, &tabs[tabs.len().saturating_sub(FILE_TABS)..]).await?;
    Ok(opened)
}

async fn save_file_tabs(
    native: &NativeClient,
    worktree: &Worktree,
    tabs: &[FileTab],
) -> Result<()> {
    let note = (!tabs.is_empty()).then(|| json!(tabs).to_string());
    let notes = [(views::FILE_TABS_NOTE.to_owned(), note)].into();
    native.call(WorktreeAnnotate { id: worktree.id.to_string(), notes }).await?;
    Ok(())
}

/// Closes the file or the terminals that the parameters name. It succeeds if there are none.
pub async fn close(native: &NativeClient, params: &Params) -> Result<Value> {
    let id = params.text("tabId")?;
    if id.starts_with("file:") {
        let (_, worktree) = located(native, params).await?;
        let mut tabs = FileTab::all(&worktree);
        tabs.retain(|tab| tab.id() != id);
        save_file_tabs(native, &worktree, &tabs).await?;
    }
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
