//! Gives a task to a terminal: a new agent, or one that the coordinator names.

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{AgentStart, AgentTell, TerminalRename, TerminalShow};
use berth_shared::terminal::Terminal;
use berth_shared::text::one_line;
use berth_shared::time::{Span, Timestamp};
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::model::{Custody, Dispatch, Outcome, Runs, Task, not_found};
use super::planning::own_run;
use super::preamble::preamble;
use super::{Failure, NativeClient, Params, Result, ledger, new_id, rows};
use crate::orca::methods::agents::{self, Launch};
use crate::orca::methods::{checkout, select};
use crate::orca::views;

/// How long a start waits for its agent to take the task, as with Orca's own server.
const START_WAIT: Duration = Duration::from_secs(60);
/// How often it looks meanwhile.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const TITLE_BYTES: usize = 60;

/// Who is to do a task.
enum Worker {
    New(Launch),
    Running(TerminalId),
}

/// Starts a worker on a task. A start that fails is a result, with the state `failed`.
pub async fn start_worker(native: &NativeClient, params: &Params) -> Result<Value> {
    if !params.0["on"].is_null() {
        return Err(Failure::invalid("Berth starts workers only on its own host"));
    }
    let worker = match (params.get::<String>("agent")?, params.0["terminal"].is_null()) {
        (Some(agent), true) => Worker::New(launch(native, params, &agent).await?),
        (None, false) if params.0["model"].is_null() && params.0["effort"].is_null() => {
            Worker::Running(running_agent(native, params.terminal()?).await?)
        }
        _ => return Err(Failure::invalid("give --agent, or --terminal without a model")),
    };
    let id = new_id("ctx", params)?;
    let starting = native.adapter.ledger.begin(&id);
    let terminal = if let Worker::Running(id) = &worker { Some(id.clone()) } else { None };
    let (task, dispatch) = ledger::edit(native, |runs| {
        let taken = terminal.as_ref().filter(|_| !has_begun(runs, &id));
        let custody = taken.map_or(Ok(Custody::Owned), |it| take_custody(runs, it, &id))?;
        begin(runs, params, &id, terminal.clone(), custody)
    })
    .await?;

    let mut effects = Vec::new();
    let mut warning = None;
    if dispatch.is_active() && !dispatch.is_started {
        let started = match worker {
            Worker::New(launch) => {
                start_agent(native, params, &id, &task, launch, &mut effects).await
            }
            Worker::Running(terminal) => tell(native, terminal, &id, &task).await,
        };
        if let Some(terminal) = conclude(native, &id, started).await? {
            warning = until_taken(native, params, &terminal).await?;
        }
    }
    drop(starting);
    ledger::observe(native).await?;

    let runs = ledger::read(native).await?;
    let (run, dispatch) = runs.dispatch(&id)?;
    let action = if terminal.is_some() { "reused" } else { "created" };
    effects.extend(
        dispatch
            .terminal
            .iter()
            .map(|id| json!({ "kind": "terminal", "role": "agent", "action": action, "id": id })),
    );
    // A quick worker may have reported already, and its start has succeeded all the same.
    let has_failed =
        matches!(dispatch.outcome, Some(Outcome::Lost | Outcome::Stopped | Outcome::Abandoned));
    let launch = json!({ "agent": params.0["agent"], "model": params.0["model"], "effort": params.0["effort"] });
    Ok(json!({
        "runId": run.id,
        "taskId": task.id,
        "dispatchId": id,
        "state": if has_failed { rows::worker_state(dispatch) } else { "ready" },
        "lastError": dispatch.error,
        "warning": warning,
        "launch": { "requested": launch, "effective": launch },
        "residualResources": effects.iter().filter(|it| has_failed && it["action"] == "created").collect::<Vec<_>>(),
        "effects": effects,
    }))
}

/// The agent's command, with the model and the effort that are asked for.
async fn launch(native: &NativeClient, params: &Params, agent: &str) -> Result<Launch> {
    let mut launch = agents::launch(native, agent).await?;
    launch.command.extend(
        params.get::<String>("model")?.into_iter().flat_map(|it| ["--model".to_owned(), it]),
    );
    launch.command.extend(match (params.get::<String>("effort")?, agent) {
        (None, _) => Vec::new(),
        (Some(effort), "claude") => vec!["--effort".to_owned(), effort],
        (Some(effort), "codex") => {
            vec!["-c".to_owned(), format!("model_reasoning_effort={}", json!(effort))]
        }
        _ => {
            return Err(Failure::invalid(format!(
                "Berth cannot set the effort of {}",
                quote(agent)
            )));
        }
    });
    Ok(launch)
}

/// Fails unless an agent runs in the terminal. A shell would take the task for commands.
async fn running_agent(native: &NativeClient, id: TerminalId) -> Result<TerminalId> {
    let terminal = native.call(TerminalShow { id }).await.map_err(Failure::of_terminal)?;
    match views::runs_agent(&terminal) {
        true => Ok(terminal.id),
        false => {
            Err(Failure::new("agent_unconfigured", format!("no agent runs in {}", terminal.id)))
        }
    }
}

/// Takes a terminal over from the dispatch that has owned it, if one has.
fn take_custody(runs: &mut Runs, terminal: &TerminalId, heir: &str) -> Result<Custody> {
    let owner = runs
        .dispatches()
        .map(|(_, it)| it)
        .find(|it| it.owns_terminal() && it.terminal.as_ref() == Some(terminal));
    match owner.map(|owner| (owner.id.clone(), owner.custody)) {
        None => Ok(Custody::ExternalTerminal),
        Some((_, Custody::Releasing)) => {
            Err(Failure::named("terminal_exited", "it is being released"))
        }
        Some((id, _)) if id == heir => Ok(Custody::Owned),
        Some((id, _)) => {
            runs.edit_run_of(&id)?.dispatch_mut(&id)?.custody = Custody::OwnershipTransferred;
            Ok(Custody::Owned)
        }
    }
}

/// Whether a call for this dispatch is a repeat, which has nothing left to record.
fn has_begun(runs: &Runs, id: &str) -> bool {
    runs.dispatch(id).is_ok_and(|(_, earlier)| earlier.outcome != Some(Outcome::Interrupted))
}

/// Records a new attempt, or finds the one that the call has begun before.
fn begin(
    runs: &mut Runs,
    params: &Params,
    id: &str,
    terminal: Option<TerminalId>,
    custody: Custody,
) -> Result<(Task, Dispatch)> {
    if !has_begun(runs, id) {
        if let Some((_, other)) = terminal.as_ref().and_then(|it| runs.worked_on_by(it.as_str())) {
            return Err(Failure::new(
                "terminal_busy",
                format!("that terminal is working on {}", other.id),
            ));
        }
        let dispatch =
            Dispatch::new(id, &params.text("task")?, terminal.clone(), custody, Timestamp::now());
        let retry_of = params.get::<String>("retryOf")?.filter(|_| runs.dispatch(id).is_err());
        runs.edit(&own_run(runs, params)?)?.begin(dispatch, retry_of.as_deref())?;
        terminal.iter().try_for_each(|it| runs.forward_mail(it.as_str()))?;
    }
    let (run, dispatch) = runs.dispatch(id)?;
    Ok((run.task(&dispatch.task)?.clone(), dispatch.clone()))
}

/// Starts an agent whose first message is the task, so that no crash leaves one without the other.
async fn start_agent(
    native: &NativeClient,
    params: &Params,
    id: &str,
    task: &Task,
    Launch { command, mut env }: Launch,
    effects: &mut Vec<Value>,
) -> Result<TerminalId> {
    let (worktree, action) = place(native, params, id).await?;
    effects
        .push(json!({ "kind": "worktree", "action": action, "id": views::worktree_id(&worktree) }));
    env.insert("ORCA_WORKTREE_ID".to_owned(), views::worktree_id(&worktree));
    let start = AgentStart {
        worktree: Some(worktree.id.to_string()),
        name: id.to_owned(),
        key: Some(format!("orca {id}")),
        command,
        env: Some(env),
        prompt: Some(preamble(id, task)),
        queue: Some(Span(start_wait(params)?)),
        ..Default::default()
    };
    let terminal = native.call(start).await?.id;
    let title = one_line(
        task.display_name.as_ref().or(task.title.as_ref()).unwrap_or(&task.spec),
        TITLE_BYTES,
    );
    // The worker runs, whatever becomes of its title.
    let _ = native.call(TerminalRename { id: terminal.clone(), title }).await;
    Ok(terminal)
}

/// The worktree that a new worker is to run in, and whether it was `created` or is `reused`.
async fn place(
    native: &NativeClient,
    params: &Params,
    id: &str,
) -> Result<(Worktree, &'static str)> {
    let workspace = native.workspace().await?;
    let current = || {
        let coordinator = workspace.terminals.iter().find(|it| params.0["from"] == it.id.as_str());
        let worktree = coordinator.and_then(|it| views::worktree_of(&workspace, it));
        worktree.ok_or_else(|| {
            Failure::invalid("the coordinator is in no worktree: name one, or a repository")
        })
    };
    match params.get::<String>("worktree")?.as_deref().unwrap_or("current") {
        "current" | "active" => Ok((current()?.clone(), "reused")),
        "new-child" | "new-top-level" => {
            let create = json!({
                "repo": params.get("repo")?.map_or_else(|| current().map(|it| it.repo.to_string()), Ok)?,
                "name": params.text("name")?,
                "baseBranch": params.0["baseBranch"],
                "displayName": params.0["displayName"],
                "comment": params.0["comment"],
                "setupDecision": params.get("setup")?.unwrap_or("run".to_owned()),
                "clientMutationId": id,
            });
            let made = Params(checkout::create(native, &Params(create)).await?["worktree"].take());
            Ok((select(native, &native.workspace().await?, &made.text("id")?).await?, "created"))
        }
        selector => Ok((select(native, &workspace, selector).await?, "reused")),
    }
}

/// Queues the task for an agent that runs. The key makes a repeat queue nothing.
async fn tell(
    native: &NativeClient,
    terminal: TerminalId,
    id: &str,
    task: &Task,
) -> Result<TerminalId> {
    let (text, key) = (preamble(id, task), Some(id.to_owned()));
    native.call(AgentTell { id: terminal.to_string(), text, key, ..Default::default() }).await?;
    Ok(terminal)
}

/// Records how a start has ended. Returns the terminal if that is to go on with the task.
async fn conclude(
    native: &NativeClient,
    id: &str,
    started: Result<TerminalId>,
) -> Result<Option<TerminalId>> {
    let recorded = ledger::edit(native, |runs| {
        let run = runs.edit_run_of(id)?;
        match started {
            Ok(terminal) => {
                let dispatch = run.dispatch_mut(id)?;
                (dispatch.terminal, dispatch.is_started) = (Some(terminal), true);
            }
            Err(failure) => {
                run.settle(id, Outcome::Lost, Some(failure.message), Timestamp::now())?
            }
        }
        Ok(run.dispatch_mut(id)?.clone())
    });
    let dispatch = recorded.await?;
    // It may have been ended while it started.
    match dispatch.outcome == Some(Outcome::Stopped) && dispatch.owns_terminal() {
        true => super::workers::close(native, id).await?,
        false => super::workers::withdraw_task(native, &dispatch).await?,
    }
    Ok(dispatch.terminal.clone().filter(|_| dispatch.is_active()))
}

fn start_wait(params: &Params) -> Result<Duration> {
    Ok(params
        .get("timeoutMs")?
        .map_or(START_WAIT, Duration::from_millis)
        .min(berth_shared::limits::LONGEST_QUEUE))
}

/// Waits for an agent to take its task, and says why it has not if it has not. The task then stays
/// in its queue.
async fn until_taken(
    native: &NativeClient,
    params: &Params,
    id: &TerminalId,
) -> Result<Option<String>> {
    let (began, time_limit) = (tokio::time::Instant::now(), start_wait(params)?);
    loop {
        let Terminal { messages, status, exit, .. } =
            native.call(TerminalShow { id: id.clone() }).await?;
        let Some(queued) = messages.iter().find(|it| it.is_queued()).filter(|_| exit.is_none())
        else {
            return Ok(None);
        };
        let why = match status.question {
            Some(question) => format!("a person has to answer {}", quote(&question.text)),
            None if began.elapsed() < time_limit && !native.session.closed.is_cancelled() => {
                tokio::time::sleep(LOOK_INTERVAL).await;
                continue;
            }
            None => queued.reason.clone().unwrap_or("the agent is not ready".to_owned()),
        };
        return Ok(Some(format!("the task is queued in {id} until the agent can take it: {why}")));
    }
}

/// Records that a terminal has a task, and with `inject` gives it the task. It stays its user's.
pub async fn dispatch(native: &NativeClient, params: &Params) -> Result<Value> {
    if params.flag("dryRun")? {
        let runs = ledger::read(native).await?;
        let text = preamble(
            "ctx_dryrun",
            runs.get(&own_run(&runs, params)?)?.task(&params.text("task")?)?,
        );
        return Ok(
            json!({ "dispatch": null, "injected": false, "dryRun": true, "preamble": text }),
        );
    }
    let (to, injects) = (params.text("to")?.parse()?, params.flag("inject")?);
    let terminal = match injects {
        true => running_agent(native, to).await?,
        false => native.call(TerminalShow { id: to }).await.map_err(Failure::of_terminal)?.id,
    };
    let id = new_id("ctx", params)?;
    let _starting = native.adapter.ledger.begin(&id);
    let begun = |runs: &mut Runs| {
        begin(runs, params, &id, Some(terminal.clone()), Custody::NoOwnedResource)
    };
    let (task, dispatch) = ledger::edit(native, begun).await?;
    if dispatch.is_active() && !dispatch.is_started {
        let started = if injects { tell(native, terminal, &id, &task).await } else { Ok(terminal) };
        conclude(native, &id, started.clone()).await?;
        started?;
    }
    let runs = ledger::read(native).await?;
    let (run, dispatch) = runs.dispatch(&id)?;
    let text = params.flag("returnPreamble")?.then(|| preamble(&id, &task));
    Ok(json!({ "dispatch": rows::dispatch(run, dispatch), "injected": injects, "preamble": text }))
}

/// The latest attempt at a task, or null.
pub async fn show_dispatch(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, runs) = (params.text("task")?, ledger::read(native).await?);
    let found = runs.all().find_map(|run| Some((run, run.task(&id).ok()?)));
    let (run, task) = found.ok_or_else(|| not_found("task", &id))?;
    let attempt = run.attempt_at(&id);
    let text = params
        .flag("preamble")?
        .then(|| preamble(attempt.map_or("ctx_preview", |it| &it.id), task));
    Ok(json!({ "dispatch": attempt.map(|it| rows::dispatch(run, it)), "preamble": text }))
}
