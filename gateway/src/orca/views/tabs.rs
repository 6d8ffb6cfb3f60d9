//! The tabs of a worktree. Orca lists each pane, with the layout of its tab beside it.

use berth_shared::token::Token;
use berth_shared::workspace::{Direction, Pane, Tab, Workspace};
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::{FileTab, agent, leaf_id, title, with, worktree_id};

/// A worktree's tabs, in their order.
pub fn tabs_of<'a>(workspace: &'a Workspace, worktree: &Worktree) -> Vec<&'a Tab> {
    let mut tabs: Vec<_> =
        workspace.tabs.iter().filter(|tab| tab.worktree.as_ref() == Some(&worktree.id)).collect();
    tabs.sort_by_key(|tab| (tab.position, &tab.id));
    tabs
}

/// Each client keeps its own focus, so the active pane is only where a new one starts.
pub fn tabs(workspace: &Workspace, worktree: &Worktree) -> Value {
    let panes: Vec<_> =
        tabs_of(workspace, worktree).into_iter().flat_map(|tab| panes(workspace, tab)).collect();
    let view = json!({ "worktree": worktree_id(worktree), "activeGroupId": null, "tabs": panes });
    focused(view, |_| true)
}

/// What lists a worktree's tabs for the client with this token. Only phones get those of files.
pub fn tabs_for(token: &Token) -> fn(&Workspace, &Worktree) -> Value {
    if token.mobile { tabs_with_files } else { tabs }
}

fn tabs_with_files(workspace: &Workspace, worktree: &Worktree) -> Value {
    let mut view = tabs(workspace, worktree);
    if let Some(tabs) = view["tabs"].as_array_mut() {
        tabs.extend(FileTab::all(worktree).iter().map(|tab| tab.view(worktree)));
    }
    view
}

/// Makes the first pane that `is_meant` the active one.
pub fn focused(mut tabs: Value, is_meant: impl Fn(&Value) -> bool) -> Value {
    let (mut active, mut kind) = (Value::Null, Value::Null);
    for pane in tabs["tabs"].as_array_mut().into_iter().flatten() {
        let is_active = active.is_null() && is_meant(pane);
        pane["isActive"] = is_active.into();
        if is_active {
            (active, kind) = (pane["id"].clone(), pane["type"].clone());
        }
    }
    with(tabs, json!({ "activeTabId": active, "activeTabType": kind }))
}

/// What follows `last` when its worktree has gone.
pub fn removed_tabs(last: &Value) -> Value {
    focused(with(last.clone(), json!({ "removed": true, "tabs": [] })), |_| false)
}

/// Adds the version, by which clients tell which of two views is the later.
pub fn published(workspace: &Workspace, view: Value) -> Value {
    with(
        view,
        json!({ "publicationEpoch": workspace.epoch, "snapshotVersion": workspace.revision }),
    )
}

fn panes(workspace: &Workspace, tab: &Tab) -> Vec<Value> {
    let ids = tab.root.terminals();
    let layout = json!({
        "root": layout(&tab.root),
        "activeLeafId": ids.first().map(|id| leaf_id(id)),
        "expandedLeafId": null,
    });
    let terminals = ids.iter().filter_map(|id| workspace.terminals.iter().find(|it| it.id == **id));
    let panes = terminals.map(|terminal| {
        let leaf = leaf_id(&terminal.id);
        json!({
            "type": "terminal",
            "id": format!("{}::{leaf}", tab.id),
            "parentTabId": tab.id,
            "leafId": leaf,
            "parentLayout": layout,
            "title": tab.title.clone().unwrap_or_else(|| title(terminal)),
            "status": "ready",
            "terminal": terminal.id,
            "ptyId": terminal.id,
            "agentStatus": agent(workspace, terminal),
        })
    });
    panes.collect()
}

/// Orca names a split after its dividing line.
pub fn direction(direction: Direction) -> &'static str {
    match direction {
        Direction::Right => "vertical",
        Direction::Down => "horizontal",
    }
}

fn layout(pane: &Pane) -> Value {
    match pane {
        Pane::Terminal { id } => json!({ "type": "leaf", "leafId": leaf_id(id) }),
        Pane::Split { direction: way, ratio, first, second, .. } => json!({
            "type": "split",
            "direction": direction(*way),
            "ratio": ratio,
            "first": layout(first),
            "second": layout(second),
        }),
    }
}
