//! The records in the shapes that Orca's CLI prints, which are the rows of Orca's own database.

use berth_shared::text::one_line;
use serde_json::{Value, json};

use super::model::{Custody, Dispatch, Gate, Mail, Outcome, Run, Task, TaskStatus};

pub fn run(run: &Run) -> Value {
    json!({
        "id": run.id,
        "objective": run.objective,
        "coordinator_handle": run.coordinator,
        "consumer_generation": run.generation,
        "legacy": 0,
        "created_at": run.created_at,
    })
}

/// While a task is dispatched, its row names the worker.
pub fn task(run: &Run, task: &Task) -> Value {
    let mut row = json!({
        "id": task.id,
        "run_id": run.id,
        "parent_id": task.parent,
        "task_title": task.title,
        "display_name": task.display_name,
        "spec": task.spec,
        "status": run.status_of(task),
        "deps": json!(task.deps).to_string(),
        "result": task.result,
        "created_at": task.created_at,
        "completed_at": task.completed_at,
    });
    if let Some(dispatch) =
        run.attempt_at(&task.id).filter(|_| task.status == TaskStatus::Dispatched)
    {
        row["assignee_handle"] = json!(dispatch.terminal);
        row["dispatch_id"] = json!(dispatch.id);
    }
    row
}

pub fn gate(run: &Run, gate: &Gate) -> Value {
    json!({
        "id": gate.id,
        "run_id": run.id,
        "task_id": gate.task,
        "question": gate.question,
        "options": json!(gate.options).to_string(),
        "status": if gate.resolution.is_some() { "resolved" } else { "pending" },
        "resolution": gate.resolution,
        "created_at": gate.created_at,
    })
}

pub fn dispatch(run: &Run, dispatch: &Dispatch) -> Value {
    let status = match dispatch.outcome {
        None if dispatch.is_started => "dispatched",
        None => "pending",
        Some(Outcome::Succeeded) => "completed",
        Some(_) => "failed",
    };
    json!({
        "id": dispatch.id,
        "run_id": run.id,
        "task_id": dispatch.task,
        "assignee_handle": dispatch.terminal,
        "status": status,
        "last_failure": dispatch.error,
        "created_at": dispatch.created_at,
        "completed_at": dispatch.completed_at,
        "last_heartbeat_at": dispatch.heartbeat_at,
    })
}

/// How far a worker has come.
pub fn worker_state(dispatch: &Dispatch) -> &'static str {
    match dispatch.outcome {
        _ if dispatch.custody == Custody::NoOwnedResource => "unsupervised",
        None if dispatch.is_started => "ready",
        None => "starting",
        Some(Outcome::Succeeded) => "succeeded",
        Some(Outcome::Failed | Outcome::Lost | Outcome::Interrupted) => "failed",
        Some(Outcome::Stopped) => "stopped",
        Some(Outcome::Abandoned) => "abandoned",
    }
}

/// What is to become of a worker's terminal. It is never `release_unknown`.
pub fn terminal_state(dispatch: &Dispatch) -> Option<&'static str> {
    Some(match dispatch.custody {
        _ if dispatch.is_active() => "active",
        _ if dispatch.terminal.is_none() => return None,
        Custody::Owned => "reclaimable",
        Custody::Releasing => "release_pending",
        Custody::Released => "released",
        _ => "retained",
    })
}

pub fn mail(run: &str, mail: &Mail) -> Value {
    json!({
        "id": mail.id,
        "run_id": run,
        "from_handle": mail.from,
        "to_handle": mail.to,
        "subject": mail.subject,
        "body": mail.body,
        "type": mail.kind,
        "priority": mail.priority,
        "thread_id": mail.thread,
        "payload": mail.payload,
        "read": u8::from(mail.is_read),
        "sequence": mail.sequence,
        "created_at": mail.created_at,
    })
}

/// A message as text for a terminal, without the control characters that its sender put in.
pub fn formatted(mail: &Mail) -> String {
    let Mail { id, from, subject, body, .. } = mail;
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, priority) = (word(json!(mail.kind)), word(json!(mail.priority)));
    let payload = mail.payload.as_ref().map(|it| format!("Payload: {it}\n")).unwrap_or_default();
    let text = format!(
        "{id} from {from} ({kind}, {priority})\nSubject: {}\n{body}\n{payload}\
         To answer: orca orchestration reply --id {id} --body \"...\"",
        one_line(subject, subject.len())
    );
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
