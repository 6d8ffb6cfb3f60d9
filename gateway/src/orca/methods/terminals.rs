//! Finding, naming and closing terminals.

use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalClose, TerminalRename, TerminalShow};
use berth_shared::terminal::{State, Terminal};
use berth_shared::workspace::Workspace;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Failure, LISTED, NativeClient, Params, Result, located, page, screen, views};

/// Closes in progress for one request, which leaves room among the server's calls for others.
const CLOSES_AT_ONCE: usize = 64;

/// The workspace, with only the terminals of the worktree if the parameters name one.
async fn narrowed(native: &NativeClient, params: &Params) -> Result<Workspace> {
    if params.get::<String>("worktree")?.is_none() {
        return Ok(native.workspace().await?);
    }
    let (mut workspace, worktree) = located(native, params).await?;
    let tabs = views::tabs_of(&workspace, &worktree);
    let in_tabs: Vec<_> = tabs.iter().flat_map(|tab| tab.root.terminals()).cloned().collect();
    workspace.terminals.retain(|terminal| in_tabs.contains(&terminal.id));
    Ok(workspace)
}

/// One page of terminals, narrowed to `handles` if those are given.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (workspace, only) =
        (narrowed(native, params).await?, params.get::<Vec<String>>("handles")?);
    let is_asked = |it: &&Terminal| {
        only.as_ref().is_none_or(|only| only.iter().any(|id| id == it.id.as_str()))
    };
    let terminals: Vec<_> = workspace.terminals.iter().filter(is_asked).collect();
    let previews =
        screen::previews(native, &terminals[..terminals.len().min(params.limit(LISTED)?)]).await;
    let listed = terminals.iter().map(|it| {
        let preview = previews.get(&it.id).map_or("", String::as_str);
        views::with(views::terminal(&workspace, it), json!({ "preview": preview }))
    });
    let scope = json!({ "hostScope": { "hostIds": [views::HOST], "omittedHostIds": [] } });
    Ok(views::with(page("terminals", listed, params)?, scope))
}

async fn view(native: &NativeClient, id: TerminalId) -> Result<Value> {
    let terminal = native.call(TerminalShow { id }).await.map_err(Failure::of_terminal)?;
    Ok(views::terminal(&native.workspace().await?, &terminal))
}

/// One terminal, with its preview.
pub async fn show(native: &NativeClient, params: &Params) -> Result<Value> {
    let terminal =
        native.call(TerminalShow { id: params.terminal()? }).await.map_err(Failure::of_terminal)?;
    let preview =
        screen::previews(native, &[&terminal]).await.remove(&terminal.id).unwrap_or_default();
    let view = views::terminal(&native.workspace().await?, &terminal);
    Ok(json!({ "terminal": views::with(view, json!({ "preview": preview })) }))
}

/// No terminal has the focus on the server, and a guess could type into the wrong one, or close it.
pub async fn resolve_active(native: &NativeClient, params: &Params) -> Result<Value> {
    let mut running = narrowed(native, params).await?.terminals;
    running.retain(|terminal| terminal.state != State::Ended);
    match &running[..] {
        [only] => Ok(json!({ "handle": only.id })),
        [] => Err(Failure::named("no_active_terminal", "no terminal runs here")),
        several => Err(Failure {
            hint: Some("name one with --terminal; `orca terminal list` shows them".to_owned()),
            ..Failure::named("selector_ambiguous", format!("{} terminals run here", several.len()))
        }),
    }
}

/// The terminal whose leaf id is the last part of `paneKey`.
pub async fn resolve_pane(native: &NativeClient, params: &Params) -> Result<Value> {
    let (key, workspace) = (params.text("paneKey")?, native.workspace().await?);
    let leaf = key.rsplit(':').next().unwrap_or_default();
    match workspace.terminals.iter().find(|terminal| views::leaf_id(&terminal.id) == leaf) {
        Some(terminal) => Ok(json!({ "terminal": views::terminal(&workspace, terminal) })),
        None => Err(Failure::new("terminal_not_found", "terminal_not_found")),
    }
}

/// Each client keeps its own focus, which the answer says.
pub async fn focus(native: &NativeClient, params: &Params) -> Result<Value> {
    let view = view(native, params.terminal()?).await?;
    Ok(json!({ "focus": views::with(view, json!({ "navigated": false })) }))
}

/// Sets a terminal's title, or clears it if none is given.
pub async fn rename(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, title) = (params.terminal()?, params.get("title")?.unwrap_or_default());
    let terminal = native.call(TerminalRename { id, title }).await.map_err(Failure::of_terminal)?;
    Ok(json!({ "rename": views::terminal(&native.workspace().await?, &terminal) }))
}

/// Closes a terminal, or with `whole_tab` every terminal in its tab.
pub async fn close(native: &NativeClient, params: &Params, whole_tab: bool) -> Result<Value> {
    let (id, workspace) = (params.terminal()?, native.workspace().await.ok());
    let tab = workspace.as_ref().and_then(|workspace| views::tab_of(workspace, &id));
    close_all(native, tab.filter(|_| whole_tab).map_or(vec![&id], |tab| tab.root.terminals()))
        .await?;
    let tab = tab.map_or("", |tab| tab.id.as_str());
    let mut close = json!({ "handle": id, "tabId": tab, "ptyKilled": true });
    if whole_tab {
        close["closeMode"] = "tab".into();
    }
    Ok(json!({ "close": close }))
}

/// Closes every terminal of the named worktree, and says how many there were.
pub async fn stop(native: &NativeClient, params: &Params) -> Result<Value> {
    params.text("worktree")?;
    let terminals = narrowed(native, params).await?.terminals;
    close_all(native, terminals.iter().map(|terminal| &terminal.id).collect()).await?;
    Ok(json!({ "stopped": terminals.len() }))
}

/// Tries every one, and then fails if any has.
pub async fn close_all(native: &NativeClient, ids: Vec<&TerminalId>) -> Result<()> {
    let mut outcomes = Vec::new();
    for some in ids.chunks(CLOSES_AT_ONCE) {
        let closes: Vec<_> =
            some.iter().map(|&id| native.call(TerminalClose { id: id.clone() })).collect();
        outcomes.extend(join_all(closes).await);
    }
    Ok(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?)
}
