//! Orca's methods that have one answer, each made of native calls.

mod checkout;
mod diagnostics;
mod files;
mod launch;
mod repos;
mod screen;
mod tabs;
mod terminals;
mod worktrees;

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::methods::WorktreeShow;
use berth_shared::workspace::Workspace;
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::native::NativeClient;
use super::params::Params;
use super::wire::envelope::Failure;
use super::{Result, views};

/// The methods with many answers, which only the WebSocket has.
pub(super) const STREAMING: &[&str] = &[
    "runtime.clientEvents.subscribe",
    "session.tabs.subscribe",
    "session.tabs.subscribeAll",
    "terminal.multiplex",
    "terminal.subscribe",
];
/// Well within the 30 s that clients wait for a sign of life.
pub(super) const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// The length of a list whose client names no limit, as with Orca's own server.
const LISTED: usize = 200;

/// Passes a request to the handler of its method, and returns the result.
pub(super) async fn answer(native: &NativeClient, method: &str, params: &Params) -> Result<Value> {
    match method {
        "diagnostics.memory" => diagnostics::memory(native).await,

        "repo.list" => repos::list(native).await,
        "repo.add" => repos::add(native, params).await,
        "repo.show" => repos::show(native, params).await,
        "repo.rm" => repos::remove(native, params).await,
        "repo.update" => repos::update(native, params, &params.0["updates"]).await,
        "repo.setBaseRef" => {
            repos::update(native, params, &json!({ views::BASE_REF: params.text("ref")? })).await
        }
        "repo.baseRefDefault" => repos::default_base(native, params).await,
        "repo.searchRefs" => repos::search_refs(native, params).await,
        "repo.hooks" | "repo.hooksCheck" => repos::hooks(native, params).await,

        "worktree.list" => worktrees::list(native, params).await,
        "worktree.detectedList" => worktrees::detected(native, params).await,
        "worktree.ps" => worktrees::summarize(native, params).await,
        "worktree.show" => worktrees::show(native, params).await,
        "worktree.activate" => worktrees::activate(native, params).await,
        "worktree.set" => worktrees::set(native, params).await,
        "worktree.create" => checkout::create(native, params).await,
        "worktree.rm" => checkout::remove(native, params).await,

        "terminal.list" => terminals::list(native, params).await,
        "terminal.show" => terminals::show(native, params).await,
        "terminal.resolveActive" => terminals::resolve_active(native, params).await,
        "terminal.resolvePane" => terminals::resolve_pane(native, params).await,
        "terminal.focus" => terminals::focus(native, params).await,
        "terminal.rename" => terminals::rename(native, params).await,
        "terminal.close" => terminals::close(native, params, false).await,
        "terminal.closeTab" => terminals::close(native, params, true).await,
        "terminal.stop" => terminals::stop(native, params).await,
        "terminal.create" => launch::create(native, params).await,
        "terminal.split" => launch::split(native, params).await,
        "terminal.read" => screen::read(native, params).await,
        "terminal.send" => screen::send(native, params).await,
        "terminal.wait" => screen::wait(native, params).await,
        "terminal.updateViewport" => screen::resize(native, params).await,

        "session.tabs.list" | "session.tabs.activate" => tabs::list(native, params).await,
        "session.tabs.listAll" => tabs::list_all(native).await,
        "session.tabs.createTerminal" => launch::create_tab(native, params).await,
        "session.tabs.close" => tabs::close(native, params).await,
        "session.tabs.closeLifecycle" => tabs::retire(native, params).await,
        "session.tabs.move" => tabs::reorder(native, params).await,
        "session.tabs.updatePaneLayout" => tabs::resize(native, params).await,

        "files.browseServerDir" => files::browse(native, params).await,
        "files.readDir" => files::read_folder(native, params).await,
        "files.list" => files::list(native, params).await,
        "files.listAll" => files::paths(native, params).await,
        "files.read" => files::read(native, params).await,
        "files.readPreview" => files::preview(native, params).await,
        "files.readChunk" => files::read_chunk(native, params).await,
        "git.status" => files::status(native, params).await,
        "git.diff" => files::diff(native, params).await,

        _ if STREAMING.contains(&method) => {
            Err(Failure::new("method_not_supported", format!("{method} needs the WebSocket")))
        }
        _ => Err(unknown(method)),
    }
}

/// The `method_not_found` failure, naming the method.
pub(super) fn unknown(method: &str) -> Failure {
    Failure::new("method_not_found", format!("Berth has no method {}", quote(method)))
}

/// Orca's selector of a worktree as Berth's. They differ in the id, which is `REPO::PATH` there.
fn selector(text: &str) -> String {
    match text.strip_prefix("id:").unwrap_or(text).split_once("::") {
        Some((repo, path)) if path.starts_with('/') && !repo.contains(['/', ':']) => {
            format!("path:{path}")
        }
        _ => text.to_owned(),
    }
}

/// An id is looked up in `workspace`, so that it needs neither the store nor a disk.
pub(super) async fn select(
    native: &NativeClient,
    workspace: &Workspace,
    text: &str,
) -> Result<Worktree> {
    let is_it = |worktree: &&Worktree| match text.strip_prefix("issue:") {
        Some(issue) => issue
            .parse::<u64>()
            .is_ok_and(|issue| views::worktree(worktree)["linkedIssue"] == issue),
        None => views::worktree_id(worktree) == text.strip_prefix("id:").unwrap_or(text),
    };
    match workspace.worktrees.iter().filter(is_it).collect::<Vec<_>>()[..] {
        [worktree] => Ok(worktree.clone()),
        [] => Ok(native.call(WorktreeShow { id: selector(text) }).await?),
        _ => Err(Failure::named("selector_ambiguous", format!("{} fits several", quote(text)))),
    }
}

/// The workspace, and the worktree that the parameters name.
async fn located(native: &NativeClient, params: &Params) -> Result<(Workspace, Worktree)> {
    let (text, workspace) = (params.text("worktree")?, native.workspace().await?);
    let worktree = select(native, &workspace, &text).await?;
    Ok((workspace, worktree))
}

/// The first items of a list under `name`, with its whole length.
fn page(name: &str, items: impl Iterator<Item = Value>, params: &Params) -> Result<Value> {
    let (mut items, limit) = (Vec::from_iter(items), params.limit(LISTED)?);
    let total = items.len();
    items.truncate(limit);
    Ok(json!({ name: items, "totalCount": total, "truncated": total > limit }))
}

fn wrong_field(name: &str) -> Failure {
    Failure::invalid(format!("{name} has the wrong type"))
}

/// Fails if `changes` gives a value to anything but `fields` and `others`, rather than drop it.
fn refuse_unkept(changes: &Value, fields: &[views::Field], others: &[&str]) -> Result<()> {
    let is_kept =
        |name: &str| others.contains(&name) || fields.iter().any(|(kept, _)| *kept == name);
    let mut changes = changes.as_object().into_iter().flatten();
    match changes.find(|(name, value)| !is_kept(name) && !value.is_null() && **value != false) {
        Some((name, _)) => Err(Failure::invalid(format!("Berth does not keep {}", quote(name)))),
        None => Ok(()),
    }
}
