//! The methods for runs, tasks and gates.

use berth_shared::limits::PROMPT_BYTES;
use berth_shared::methods::TerminalShow;
use berth_shared::time::Timestamp;
use serde_json::{Value, json};

use super::model::{Gate, NO_RUN, Run, Runs, Task, TaskStatus, not_found};
use super::{Failure, NativeClient, Params, Result, json_list, ledger, new_id, rows};

/// A task's text, which has to fit one message to an agent together with its preamble.
const TEXT_BYTES: usize = PROMPT_BYTES - 4096;
/// The runs of one page, as with Orca's own server.
const LISTED_RUNS: usize = 100;

/// A text for the records. Fails if it is too long.
pub fn bounded(params: &Params, name: &str) -> Result<Option<String>> {
    match params.get::<String>(name)? {
        Some(text) if text.len() > TEXT_BYTES => Err(Failure {
            hint: Some("put it in a file, and name the file".to_owned()),
            ..Failure::invalid(format!("{name} is longer than {TEXT_BYTES} bytes"))
        }),
        text => Ok(text),
    }
}

/// As [`bounded`], for a text that the request must have.
pub fn required(params: &Params, name: &str) -> Result<String> {
    bounded(params, name)?.map_or_else(|| params.text(name), Ok)
}

/// The id of the run that the caller coordinates.
pub fn own_run(runs: &Runs, params: &Params) -> Result<String> {
    let caller = params.get::<String>("callerTerminalHandle")?.or(params.get("from")?);
    runs.coordinated_by(&caller.unwrap_or_default(), params.get::<String>("run")?.as_deref())
}

/// The run that the caller names, which anyone may read, or else its own.
fn named_run<'a>(runs: &'a Runs, params: &Params) -> Result<&'a Run> {
    runs.get(&params.get("run")?.map_or_else(|| own_run(runs, params), Ok)?)
}

/// Makes the caller's terminal the coordinator of a run, after `prepare`.
async fn bind(
    native: &NativeClient,
    params: &Params,
    id: &str,
    prepare: impl FnOnce(&mut Runs) -> Result<()>,
) -> Result<Value> {
    let from = params.text("from")?;
    native.call(TerminalShow { id: from.parse()? }).await.map_err(Failure::of_terminal)?;
    ledger::edit(native, |runs| {
        prepare(runs)?;
        let run = runs.bind(id, &from)?;
        Ok(json!({ "run": rows::run(run), "binding": { "consumerGeneration": run.generation } }))
    })
    .await
}

/// Makes a run, with the caller as its coordinator.
pub async fn create_run(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, objective) = (new_id("run", params)?, required(params, "objective")?);
    bind(native, params, &id, |runs| runs.create(&id, objective, Timestamp::now())).await
}

/// Makes the caller the coordinator of a run, in place of the one that it had.
pub async fn use_run(native: &NativeClient, params: &Params) -> Result<Value> {
    let id = params.text("id")?;
    bind(native, params, &id, |_| if id == NO_RUN { Err(not_found("run", &id)) } else { Ok(()) })
        .await
}

/// The run that the caller coordinates, or null.
pub async fn current_run(native: &NativeClient, params: &Params) -> Result<Value> {
    let from = params.text("from")?;
    Ok(json!({ "run": ledger::read(native).await?.bound_to(&from).map(rows::run) }))
}

/// One page of runs, the newest first. A cursor is the id of the last run of a page.
pub async fn list_runs(native: &NativeClient, params: &Params) -> Result<Value> {
    let (runs, limit) = (ledger::read(native).await?, params.limit(LISTED_RUNS)?);
    let mut listed: Vec<_> = runs.all().filter(|run| run.id != NO_RUN).collect();
    listed.sort_by_key(|run| std::cmp::Reverse(run.created_at));
    if let Some(cursor) = params.get::<String>("cursor")? {
        listed.drain(
            ..=listed
                .iter()
                .position(|run| run.id == cursor)
                .ok_or_else(|| not_found("run", &cursor))?,
        );
    }
    let next = (listed.len() > limit).then(|| &listed[limit - 1].id);
    Ok(
        json!({ "runs": listed.iter().take(limit).map(|run| rows::run(run)).collect::<Value>(), "nextCursor": next }),
    )
}

/// One run.
pub async fn show_run(native: &NativeClient, params: &Params) -> Result<Value> {
    Ok(json!({ "run": rows::run(ledger::read(native).await?.get(&params.text("id")?)?) }))
}

/// Adds a task to the caller's run.
pub async fn create_task(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, deps) = (new_id("task", params)?, json_list(params, "deps")?);
    let task = Task {
        id: id.clone(),
        spec: required(params, "spec")?,
        title: bounded(params, "taskTitle")?,
        display_name: bounded(params, "displayName")?,
        parent: params.get("parent")?,
        status: if deps.is_empty() { TaskStatus::Ready } else { TaskStatus::Pending },
        deps,
        result: None,
        created_at: Timestamp::now(),
        completed_at: None,
    };
    ledger::edit(native, |runs| {
        let run = runs.edit(&own_run(runs, params)?)?;
        run.add_task(task)?;
        Ok(json!({ "task": rows::task(run, run.task(&id)?) }))
    })
    .await
}

/// The tasks of a run, of one status if that is given. Orca's CLI shortens them for `--brief`.
pub async fn list_tasks(native: &NativeClient, params: &Params) -> Result<Value> {
    let only = params.flag("ready")?.then_some(TaskStatus::Ready).or(params.get("status")?);
    let runs = ledger::read(native).await?;
    let run = named_run(&runs, params)?;
    let wanted =
        run.tasks.iter().filter(|task| only.is_none_or(|only| run.status_of(task) == only));
    let tasks: Vec<_> = wanted.map(|task| rows::task(run, task)).collect();
    Ok(json!({ "runId": run.id, "count": tasks.len(), "tasks": tasks }))
}

/// Sets a task's status, and its result if one is given.
pub async fn update_task(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, result) = (params.text("id")?, bounded(params, "result")?);
    let status = params.get("status")?.ok_or_else(|| Failure::invalid("status is missing"))?;
    let updated = ledger::edit(native, |runs| {
        let run = runs.edit(&own_run(runs, params)?)?;
        run.update_task(&id, status, Timestamp::now())?;
        if result.is_some() {
            run.make_room()?;
            run.task_mut(&id)?.result = result;
        }
        Ok((rows::task(run, run.task(&id)?), run.attempt_at(&id).cloned()))
    });
    let (task, attempt) = updated.await?;
    if let Some(attempt) = attempt {
        super::workers::withdraw_task(native, &attempt).await?;
    }
    Ok(json!({ "task": task }))
}

/// Blocks a task until a question is resolved.
pub async fn create_gate(native: &NativeClient, params: &Params) -> Result<Value> {
    bounded(params, "options")?;
    let gate = Gate {
        id: new_id("gate", params)?,
        task: params.text("task")?,
        question: required(params, "question")?,
        options: json_list(params, "options")?,
        resolution: None,
        created_at: Timestamp::now(),
    };
    ledger::edit(native, |runs| {
        let run = runs.edit(&own_run(runs, params)?)?;
        run.task(&gate.task)?;
        if !run.gates.iter().any(|earlier| earlier.id == gate.id) {
            run.make_room()?;
            run.gates.push(gate.clone());
        }
        Ok(json!({ "gate": rows::gate(run, &gate) }))
    })
    .await
}

/// Gives a gate its resolution.
pub async fn resolve_gate(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, resolution) = (params.text("id")?, required(params, "resolution")?);
    ledger::edit(native, |runs| {
        let run = runs.edit(&own_run(runs, params)?)?;
        let index = run
            .gates
            .iter()
            .position(|gate| gate.id == id)
            .ok_or_else(|| not_found("gate", &id))?;
        run.gates[index].resolution = Some(resolution);
        Ok(json!({ "gate": rows::gate(run, &run.gates[index]) }))
    })
    .await
}

/// The gates of a run, of one task and one status if those are given.
pub async fn list_gates(native: &NativeClient, params: &Params) -> Result<Value> {
    let runs = ledger::read(native).await?;
    let run = named_run(&runs, params)?;
    let mut gates: Vec<_> = run.gates.iter().map(|gate| rows::gate(run, gate)).collect();
    for (field, name) in [("task_id", "task"), ("status", "status")] {
        gates.retain(|gate| params.0[name].is_null() || gate[field] == params.0[name]);
    }
    Ok(json!({ "runId": run.id, "count": gates.len(), "gates": gates }))
}

/// Forgets the tasks, the mail or everything. Workers run on, and `berth agent list` shows them.
pub async fn reset(native: &NativeClient, params: &Params) -> Result<Value> {
    let scope = ["all", "tasks", "messages"].into_iter().find(|scope| params.0[scope] == true);
    let scope = scope.ok_or_else(|| Failure::invalid("reset all, tasks or messages"))?;
    ledger::edit(native, |runs| {
        runs.0.retain(|_, _| scope != "all");
        for run in runs.0.values_mut().map(std::sync::Arc::make_mut) {
            match scope {
                "tasks" => (run.tasks, run.gates, run.dispatches) = Default::default(),
                _ => run.mailbox.mail.clear(),
            }
        }
        Ok(json!({ "reset": scope }))
    })
    .await
}
