//! Orca's methods that have one answer, each made of native calls.

pub(super) mod agents;
mod changes;
pub(super) mod checkout;
mod diagnostics;
mod editing;
mod files;
mod history;
mod launch;
mod operations;
mod paste;
mod ports;
mod repos;
pub(super) mod screen;
mod setup;
mod tabs;
mod terminals;
mod worktrees;

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::methods::WorktreeShow;
use berth_shared::workspace::Workspace;
use berth_shared::worktree::Worktree;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

pub(super) use self::diagnostics::LastUsage;
pub(super) use self::paste::Pastes;
use super::native::NativeClient;
use super::params::Params;
use super::wire::envelope::Failure;
use super::{Result, notifications, orchestration, views};

/// The methods with many answers, which only the WebSocket has.
pub(super) const STREAMING: &[&str] = &[
    "files.watch",
    "notifications.subscribe",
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

/// The work of one call, which begins when it is awaited.
pub(super) type Handler<'a> = BoxFuture<'a, Result<Value>>;

/// Passes a request to the handler of its method, and returns the result.
pub(super) async fn answer(native: &NativeClient, method: &str, params: &Params) -> Result<Value> {
    if let Some(handler) = for_any_client(native, method, params) {
        return handler.await;
    }
    match for_computers(native, method, params) {
        Some(handler) => {
            refuse_phone(native, method)?;
            handler.await
        }
        None if STREAMING.contains(&method) => {
            Err(Failure::new("method_not_supported", format!("{method} needs the WebSocket")))
        }
        None => Err(unknown(method)),
    }
}

/// The methods that are also on Orca's list for phones.
fn for_any_client<'a>(
    native: &'a NativeClient,
    method: &str,
    params: &'a Params,
) -> Option<Handler<'a>> {
    Some(match method {
        "diagnostics.memory" => diagnostics::memory(native).boxed(),
        "host.platform" => fixed(json!({ "platform": "linux" })).boxed(),
        "host.wsl.isAvailable" | "host.pwsh.isAvailable" | "host.gitBash.isAvailable" => {
            fixed(json!(false)).boxed()
        }
        "host.wsl.listDistros" => fixed(json!([])).boxed(),
        "preflight.check" => setup::check(native).boxed(),
        "preflight.detectAgents" => setup::detect_agents(native).boxed(),
        "settings.get" => setup::settings(native).boxed(),
        "settings.update" => setup::update_settings(native, params).boxed(),
        "ui.get" => setup::interface(native).boxed(),
        "ui.set" => setup::update_interface(native, params).boxed(),
        "ui.recordFeatureInteraction" => setup::record_feature(native, params).boxed(),
        "notifications.getMissedSince" => notifications::missed(native, params).boxed(),

        "projectGroup.list" => fixed(json!({ "groups": [] })).boxed(),
        "folderWorkspace.list" => fixed(json!({ "folderWorkspaces": [] })).boxed(),
        "ssh.listTargets" | "ssh.listTargetSummaries" => fixed(json!({ "targets": [] })).boxed(),
        "ssh.listRemovedTargetLabels" => fixed(json!({ "labels": {} })).boxed(),
        // With these, clients offer no pull request.
        "hostedReview.forBranch" => fixed(Value::Null).boxed(),
        "hostedReview.getCreationEligibility" => fixed(json!({
            "provider": "unsupported",
            "review": null,
            "canCreate": false,
            "blockedReason": "unsupported_provider",
            "nextAction": null,
            "reviewLookupOutcome": "unavailable",
        }))
        .boxed(),
        "repo.sparsePresets" => fixed(json!({ "presets": [] })).boxed(),

        "repo.list" => repos::list(native).boxed(),
        "repo.update" => repos::update(native, params, &params.0["updates"]).boxed(),
        "repo.baseRefDefault" => repos::default_base(native, params).boxed(),
        "repo.searchRefs" => repos::search_refs(native, params).boxed(),
        "repo.hooks" => repos::hooks(native, params).boxed(),

        "worktree.ps" => worktrees::summarize(native, params).boxed(),
        "worktree.show" => worktrees::show(native, params).boxed(),
        "worktree.activate" => worktrees::activate(native, params).boxed(),
        "worktree.set" => worktrees::set(native, params).boxed(),
        "worktree.create" => checkout::create(native, params).boxed(),
        "worktree.rm" => checkout::remove(native, params).boxed(),

        "terminal.list" => terminals::list(native, params).boxed(),
        "terminal.focus" => terminals::focus(native, params).boxed(),
        "terminal.rename" => terminals::rename(native, params).boxed(),
        "terminal.close" => terminals::close(native, params, false).boxed(),
        "terminal.closeTab" => terminals::close(native, params, true).boxed(),
        "terminal.create" => launch::create(native, params).boxed(),
        "terminal.read" => screen::read(native, params).boxed(),
        "terminal.send" => screen::send(native, params).boxed(),
        "terminal.wait" => screen::wait(native, params).boxed(),
        "terminal.updateViewport" => screen::resize(native, params).boxed(),
        "terminal.setDisplayMode" => screen::set_display_mode(native, params).boxed(),
        "terminal.agentStatus" | "terminal.isRunningAgent" => {
            agents::status(native, params).boxed()
        }

        "session.tabs.list" | "session.tabs.activate" => tabs::list(native, params).boxed(),
        "session.tabs.listAll" => tabs::list_all(native).boxed(),
        "session.tabs.createTerminal" => launch::create_tab(native, params).boxed(),
        "session.tabs.close" => tabs::close(native, params).boxed(),
        "session.tabs.closeLifecycle" => tabs::retire(native, params).boxed(),
        "session.tabs.move" => tabs::reorder(native, params).boxed(),

        "clipboard.saveImageAsTempFile" => paste::save(native, params).boxed(),
        "clipboard.startImageUpload" => paste::start(native, params).boxed(),
        "clipboard.appendImageUploadChunk" => paste::append(native, params).boxed(),
        "clipboard.commitImageUpload" => paste::commit(native, params).boxed(),
        "clipboard.abortImageUpload" => paste::abort(native, params).boxed(),

        "files.browseServerDir" => files::browse(native, params).boxed(),
        "files.readDir" => files::read_folder(native, params).boxed(),
        "files.list" => files::list(native, params).boxed(),
        "files.searchPaths" => files::search_paths(native, params).boxed(),
        "files.read" => files::read(native, params).boxed(),
        "files.readPreview" => files::preview(native, params).boxed(),
        "files.readChunk" => files::read_chunk(native, params).boxed(),
        "files.resolveTerminalPath" => files::resolve_path(native, params).boxed(),
        "files.open" => tabs::open_file(native, params, false).boxed(),
        "files.openDiff" => tabs::open_file(native, params, true).boxed(),
        "files.createFile" => editing::create_file(native, params).boxed(),

        "git.status" => changes::status(native, params).boxed(),
        "git.upstreamStatus" => changes::upstream(native, params).boxed(),
        "git.diff" => changes::diff(native, params).boxed(),
        "git.branchCompare" => history::compare_branch(native, params).boxed(),
        "git.commitCompare" => history::compare_commit(native, params).boxed(),
        "git.branchDiff" => history::branch_diff(native, params).boxed(),
        "git.commitDiff" => history::commit_diff(native, params).boxed(),
        "git.history" => history::list(native, params).boxed(),
        "git.stage" | "git.bulkStage" => operations::stage(native, params, false).boxed(),
        "git.unstage" | "git.bulkUnstage" => operations::stage(native, params, true).boxed(),
        "git.discard" => operations::discard(native, params).boxed(),
        "git.commit" => operations::commit(native, params).boxed(),
        "git.fetch" => operations::fetch(native, params).boxed(),
        "git.pull" => operations::pull(native, params).boxed(),
        "git.fastForward" => operations::fast_forward(native, params).boxed(),
        "git.push" => operations::push(native, params).boxed(),
        "git.rebaseFromBase" => operations::rebase(native, params).boxed(),
        "git.abortMerge" | "git.abortRebase" => operations::abort(native, params).boxed(),
        _ => return None,
    })
}

/// The methods that a phone's token may not call.
fn for_computers<'a>(
    native: &'a NativeClient,
    method: &str,
    params: &'a Params,
) -> Option<Handler<'a>> {
    Some(match method {
        "preflight.refreshAgents" => setup::refresh_agents(native).boxed(),
        "workspacePorts.scan" => ports::scan(native, params).boxed(),

        "repo.add" => repos::add(native, params).boxed(),
        "repo.show" => repos::show(native, params).boxed(),
        "repo.rm" => repos::remove(native, params).boxed(),
        "repo.setBaseRef" => repos::set_base(native, params).boxed(),
        // Berth reads no other tool's setup files, so it has none to offer.
        "repo.setupScriptImports" => fixed(json!([])).boxed(),
        "repo.hooksCheck" => repos::hooks(native, params).boxed(),

        "worktree.list" => worktrees::list(native, params).boxed(),
        "worktree.detectedList" => worktrees::detected(native, params).boxed(),
        "worktree.lineageList" => fixed(json!({ "lineage": {}, "workspaceLineage": {} })).boxed(),

        "terminal.show" => terminals::show(native, params).boxed(),
        "terminal.resolveActive" => terminals::resolve_active(native, params).boxed(),
        "terminal.resolvePane" => terminals::resolve_pane(native, params).boxed(),
        "terminal.stop" => terminals::stop(native, params).boxed(),
        "terminal.split" => launch::split(native, params).boxed(),
        "terminal.inspectProcess" => agents::inspect(native, params).boxed(),
        "session.tabs.updatePaneLayout" => tabs::resize(native, params).boxed(),

        "files.listAll" => files::paths(native, params).boxed(),
        "files.stat" => files::stat(native, params).boxed(),
        "files.search" => editing::search(native, params).boxed(),
        "files.write" | "files.writeBase64" | "files.writeBase64Chunk" => {
            editing::write(native, params).boxed()
        }
        "files.createDir" | "files.createDirNoClobber" => {
            editing::create_folder(native, params).boxed()
        }
        "files.rename" => {
            editing::rename(native, params, ["oldRelativePath", "newRelativePath"]).boxed()
        }
        "files.commitUpload" => {
            editing::rename(native, params, ["tempRelativePath", "finalRelativePath"]).boxed()
        }
        "files.copy" => editing::copy(native, params).boxed(),
        "files.delete" => editing::delete(native, params).boxed(),

        "git.conflictOperation" => changes::unfinished(native, params).boxed(),
        "git.bulkDiscard" => operations::discard(native, params).boxed(),
        _ => return orchestration::handler(native, method, params),
    })
}

/// Fails if the caller has a phone's token.
pub(super) fn refuse_phone(native: &NativeClient, method: &str) -> Result<()> {
    match native.session.grant.token.mobile {
        true => {
            Err(Failure::new("forbidden", format!("{method} is not available to mobile clients")))
        }
        false => Ok(()),
    }
}

/// An answer that is true of every Berth, such as that it has no groups of projects.
async fn fixed(answer: Value) -> Result<Value> {
    Ok(answer)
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

/// The worktree that the parameters name, as a selector of Berth's.
fn worktree(params: &Params) -> Result<String> {
    Ok(selector(&params.text("worktree")?))
}

/// The answer of a call that has nothing to say.
fn done<T>(outcome: berth_shared::Result<T>) -> Result<Value> {
    outcome?;
    Ok(json!({ "ok": true }))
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
