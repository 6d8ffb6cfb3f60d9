//! The methods that look at workers, stop them and release them.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_shared::Code;
use berth_shared::ids::MessageId;
use berth_shared::methods::{AgentRelease, AgentWithdraw, TerminalRead, TerminalShow};
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::model::{Custody, Dispatch, Outcome};
use super::{Failure, NativeClient, Params, Result, ledger, rows};
use crate::orca::methods::screen;
use crate::orca::views;

/// What is kept of a worker's output at its close: a read's usual length, in what a run has room for.
const KEPT_LINES: u32 = 120;
const KEPT_BYTES: usize = 8 << 10;
/// A stuck worker does not hold up its close for longer.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Changes the dispatch with this id, and returns it as it is then.
async fn edit(
    native: &NativeClient,
    id: &str,
    change: impl FnOnce(&mut Dispatch),
) -> Result<Dispatch> {
    ledger::edit(native, |runs| {
        let dispatch = runs.edit_run_of(id)?.dispatch_mut(id)?;
        change(dispatch);
        Ok(dispatch.clone())
    })
    .await
}

/// A dispatch, and what its terminal is doing now.
pub async fn show(native: &NativeClient, params: &Params) -> Result<Value> {
    let (runs, workspace) = (ledger::read(native).await?, native.workspace().await?);
    let (run, dispatch) = runs.dispatch(&params.text("dispatch")?)?;
    let terminal = workspace.terminals.iter().find(|it| Some(&it.id) == dispatch.terminal.as_ref());
    let status = match terminal.map(views::status) {
        None if dispatch.terminal.is_none() => "unattached",
        None | Some("exited") => "exited",
        Some("running") => "live",
        Some(_) => "unverifiable",
    };
    let worktree = terminal.and_then(|it| views::worktree_of(&workspace, it));
    Ok(json!({
        "dispatch": rows::dispatch(run, dispatch),
        "worker": {
            "dispatch_id": dispatch.id,
            "state": rows::worker_state(dispatch),
            "stage": rows::terminal_state(dispatch).unwrap_or("no_terminal"),
            "worktree_id": worktree.map(views::worktree_id),
            "agent_terminal_handle": dispatch.terminal,
            "last_error": dispatch.error,
        },
        "terminal": terminal.map(|it| views::terminal(&workspace, it)),
        "observation": { "status": status, "exactWorker": terminal.is_some(), "agentWait": terminal.map(views::human_wait) },
    }))
}

/// The workers of one run or of all, and how many of their terminals are in each state.
pub async fn list(native: &NativeClient, params: &Params) -> Result<Value> {
    let (runs, only) = (ledger::read(native).await?, params.get::<String>("run")?);
    only.iter().try_for_each(|id| runs.get(id).map(drop))?;
    let wanted = params.get::<String>("terminalState")?;
    let (mut workers, mut counts) = (Vec::new(), BTreeMap::<_, usize>::new());
    for (run, dispatch) in
        runs.dispatches().filter(|(run, _)| only.as_ref().is_none_or(|id| *id == run.id))
    {
        let state = rows::terminal_state(dispatch);
        state.into_iter().for_each(|state| *counts.entry(state).or_default() += 1);
        if wanted.is_none() || wanted.as_deref() == state {
            workers.push(json!({
                "dispatchId": dispatch.id,
                "taskId": dispatch.task,
                "runId": run.id,
                "workerState": rows::worker_state(dispatch),
                "dispatchStatus": rows::dispatch(run, dispatch)["status"],
                "agentTerminalHandle": dispatch.terminal,
                "terminalState": state,
            }));
        }
    }
    Ok(json!({ "workers": workers, "counts": counts }))
}

/// What a worker has printed. After its close that is its last lines, or from a cursor its saved screen.
pub async fn read(native: &NativeClient, params: &Params) -> Result<Value> {
    if params.0["source"] == "transcript" {
        return Err(Failure::new(
            "transcript_required",
            "Berth reads a worker's terminal, and no transcript",
        ));
    }
    let runs = ledger::read(native).await?;
    let (_, dispatch) = runs.dispatch(&params.text("dispatch")?)?;
    let id = dispatch
        .terminal
        .as_ref()
        .ok_or_else(|| Failure::named("terminal_not_found", "the worker has no terminal"))?;
    let asked = json!({ "terminal": id, "cursor": params.0["cursor"], "limit": params.0["limit"] });
    let lines = match &dispatch.output[..] {
        kept @ [_, ..] if params.0["cursor"].is_null() => {
            let tail = &kept[kept.len().saturating_sub(params.limit(kept.len())?)..];
            json!({ "handle": id, "status": "exited", "tail": tail, "truncated": false, "nextCursor": null })
        }
        _ => screen::read(native, &Params(asked)).await?["terminal"].take(),
    };
    Ok(json!({
        "dispatchId": dispatch.id,
        "source": "terminal",
        "sourceIdentity": id,
        "cursor": lines["nextCursor"],
        "status": { "worker": rows::worker_state(dispatch), "terminal": lines["status"] },
        "fallbackReason": null,
        "warnings": [],
        "archived": dispatch.custody == Custody::Released,
        "terminal": lines,
    }))
}

/// Ends every process of a dispatch's terminal, and leaves its worktree. A terminal that is gone
/// already counts as closed.
pub async fn close(native: &NativeClient, id: &str) -> Result<()> {
    let before = ledger::read(native).await?.dispatch(id)?.1.clone();
    let output = last_lines(native, &before).await.unwrap_or(before.output);
    let mark = |dispatch: &mut Dispatch| {
        (dispatch.custody, dispatch.output) = (Custody::Releasing, output)
    };
    let dispatch = edit(native, id, mark).await?;
    // An agent whose terminal was never noted has the dispatch's name. A start that goes on closes its own.
    let name = (!native.adapter.ledger.is_busy_with(id)).then(|| id.to_owned());
    if let Some(agent) = dispatch.terminal.map(|terminal| terminal.to_string()).or(name) {
        let release = AgentRelease { id: agent, keep_worktree: Some(true), ..Default::default() };
        match native.call(release).await {
            Err(error) if error.code != Code::NotFound => return Err(error.into()),
            _ => _ = edit(native, id, |dispatch| dispatch.custody = Custody::Released).await?,
        }
    }
    Ok(())
}

/// The end of what a worker has printed, if it still runs and that has not been kept yet.
async fn last_lines(native: &NativeClient, dispatch: &Dispatch) -> Option<Vec<String>> {
    let id = dispatch.terminal.clone().filter(|_| dispatch.output.is_empty())?;
    let read = native.call(TerminalRead { lines: Some(KEPT_LINES), ..TerminalRead::all(id) });
    let mut lines =
        tokio::time::timeout(READ_TIMEOUT, read).await.ok()?.ok().filter(|it| !it.ended)?.lines;
    while lines.iter().map(String::len).sum::<usize>() > KEPT_BYTES {
        lines.remove(0);
    }
    Some(lines)
}

/// Takes the task of an attempt that has ended out of its terminal's queue, if it still waits there.
pub async fn withdraw_task(native: &NativeClient, dispatch: &Dispatch) -> Result<()> {
    let Some(id) = dispatch.terminal.clone().filter(|_| !dispatch.is_active()) else {
        return Ok(());
    };
    let withdraw = async {
        let terminal = native.call(TerminalShow { id: id.clone() }).await?;
        // The task is the first message of an agent that was started for it.
        let task = match terminal.agent.is_some_and(|agent| agent.name == dispatch.id) {
            true => terminal.messages.first().filter(|it| it.is_queued()).map(|it| it.id.clone()),
            false => dispatch.is_started.then(|| MessageId::of_key(&dispatch.id)),
        };
        let Some(message) = task else { return Ok(()) };
        native.call(AgentWithdraw { id: id.to_string(), message }).await.map(drop)
    };
    match withdraw.await {
        Err(error) if !matches!(error.code, Code::NotFound | Code::TerminalEnded) => {
            Err(error.into())
        }
        _ => Ok(()),
    }
}

async fn settle(native: &NativeClient, id: &str, outcome: Outcome) -> Result<Dispatch> {
    ledger::edit(native, |runs| {
        let run = runs.edit_run_of(id)?;
        let was_active = run.dispatch_mut(id)?.is_active();
        run.settle(id, outcome, None, Timestamp::now())?;
        let dispatch = run.dispatch_mut(id)?;
        // Someone's typing keeps a terminal from a release, which is tidying, but not from a stop.
        if was_active && outcome == Outcome::Stopped && dispatch.custody == Custody::UserTakeover {
            dispatch.custody = Custody::Owned;
        }
        Ok(dispatch.clone())
    })
    .await
}

/// Ends an attempt, and closes its terminal if that was started for it.
pub async fn stop(native: &NativeClient, params: &Params) -> Result<Value> {
    let dispatch = settle(native, &params.text("dispatch")?, Outcome::Stopped).await?;
    let closes = dispatch.outcome == Some(Outcome::Stopped) && dispatch.owns_terminal();
    match closes {
        true => close(native, &dispatch.id).await?,
        false => withdraw_task(native, &dispatch).await?,
    }
    Ok(json!({
        "dispatchId": dispatch.id,
        "state": rows::worker_state(&dispatch),
        "processAction": if closes { "closed_agent_terminal" } else { "none" },
    }))
}

/// Ends an attempt, and leaves its terminal as it is.
pub async fn abandon(native: &NativeClient, params: &Params) -> Result<Value> {
    let dispatch = settle(native, &params.text("dispatch")?, Outcome::Abandoned).await?;
    withdraw_task(native, &dispatch).await?;
    let warning =
        "its terminal was left as it is; worker-release closes one that was started for it";
    Ok(
        json!({ "dispatchId": dispatch.id, "state": rows::worker_state(&dispatch), "processAction": "none", "warning": warning }),
    )
}

/// Closes the terminal of a worker that has finished. It may be repeated at any time.
pub async fn release(native: &NativeClient, params: &Params) -> Result<Value> {
    let id = params.text("dispatch")?;
    // Marked in the same step, so that no new dispatch takes the terminal in between.
    let mark = |dispatch: &mut Dispatch| {
        if !dispatch.is_active() && dispatch.owns_terminal() {
            dispatch.custody = Custody::Releasing;
        }
    };
    let dispatch = edit(native, &id, mark).await?;
    Ok(match dispatch.custody {
        _ if dispatch.is_active() => {
            receipt(&dispatch, "retained", json!({ "reason": "worker_active" }))
        }
        Custody::Releasing | Custody::Released => match close(native, &id).await {
            Ok(()) if dispatch.custody == Custody::Released => {
                receipt(&dispatch, "already_released", json!({}))
            }
            Ok(()) => {
                receipt(&dispatch, "released", json!({ "processAction": "closed_agent_terminal" }))
            }
            Err(failure) => {
                let recovery =
                    format!("run `orca orchestration worker-release --dispatch {id}` again");
                receipt(
                    &dispatch,
                    "release_pending",
                    json!({ "lastError": failure.message, "recovery": recovery }),
                )
            }
        },
        _ if is_gone(native, &dispatch).await => receipt(&dispatch, "released", json!({})),
        reason => receipt(&dispatch, "retained", json!({ "reason": reason })),
    })
}

async fn is_gone(native: &NativeClient, dispatch: &Dispatch) -> bool {
    let Some(id) = dispatch.terminal.clone() else { return true };
    match native.call(TerminalShow { id }).await {
        Ok(terminal) => terminal.closed_at.is_some(),
        Err(error) => error.code == Code::NotFound,
    }
}

/// Notes that the user wants to keep a worker's terminal. A later release closes it after all.
pub async fn retain(native: &NativeClient, params: &Params) -> Result<Value> {
    let keep = |dispatch: &mut Dispatch| {
        if dispatch.custody == Custody::Owned {
            dispatch.custody = Custody::UserRequested;
        }
    };
    let dispatch = edit(native, &params.text("dispatch")?, keep).await?;
    Ok(match dispatch.custody {
        Custody::Released => receipt(&dispatch, "already_released", json!({})),
        Custody::Releasing => receipt(&dispatch, "release_pending", json!({})),
        reason => receipt(&dispatch, "retained", json!({ "reason": reason })),
    })
}

fn receipt(dispatch: &Dispatch, state: &str, details: Value) -> Value {
    let is_saved = state.ends_with("released") && dispatch.terminal.is_some();
    let archive = is_saved.then(|| json!({ "source": "terminal", "status": "captured" }));
    views::with(
        json!({ "dispatchId": dispatch.id, "state": state, "processAction": "none", "archive": archive }),
        details,
    )
}

/// Notes that a person has typed into a worker's terminal, which a release then leaves to them.
pub async fn take_over(native: &NativeClient, params: &Params) -> Result<Value> {
    let pane = params.text("paneKey")?;
    let is_it = |dispatch: &&Dispatch| {
        matches!(dispatch.custody, Custody::Owned | Custody::UserRequested)
            && dispatch.terminal.as_ref().is_some_and(|id| pane.ends_with(&views::leaf_id(id)))
    };
    ledger::edit(native, |runs| {
        let found = runs.dispatches().map(|(_, it)| it).find(is_it).map(|it| it.id.clone());
        if let Some(id) = &found {
            runs.edit_run_of(id)?.dispatch_mut(id)?.custody = Custody::UserTakeover;
        }
        Ok(json!({ "changed": usize::from(found.is_some()) }))
    })
    .await
}
