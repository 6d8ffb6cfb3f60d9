//! Dispatches: each is one attempt at a task, by one terminal.

use berth_shared::ids::TerminalId;
use berth_shared::time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Failure, Mail, MailKind, Result, Run, TaskStatus, not_found};

/// A task fails with this many attempts that ended without a report.
const LOSSES: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dispatch {
    /// Also the name of the agent that is started for it, by which that is found after a crash.
    pub id: String,
    pub task: String,
    /// Once it is known.
    pub terminal: Option<TerminalId>,
    /// The terminal has been given the task, or has it in its queue.
    pub is_started: bool,
    /// `None` while the attempt goes on.
    pub outcome: Option<Outcome>,
    pub error: Option<String>,
    pub custody: Custody,
    /// Its last lines before its close. A full-screen agent takes them off its screen as it exits.
    pub output: Vec<String>,
    pub created_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub heartbeat_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    /// As its worker has reported.
    Failed,
    /// It did not start, or its terminal ended without a report.
    Lost,
    /// The gateway ended before its agent was made. A repeat of the start takes it up again.
    Interrupted,
    Stopped,
    Abandoned,
}

/// Whether a release may close the terminal. Those that it leaves are named as Orca names the reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Custody {
    Owned,
    /// Owned, and kept until it is released after all.
    UserRequested,
    /// Its close has begun, so no other dispatch may have it.
    Releasing,
    Released,
    UserTakeover,
    OwnershipTransferred,
    /// The coordinator brought it.
    ExternalTerminal,
    /// It was given the task by `dispatch`, and is no worker.
    NoOwnedResource,
}

impl Dispatch {
    pub fn new(
        id: &str,
        task: &str,
        terminal: Option<TerminalId>,
        custody: Custody,
        now: Timestamp,
    ) -> Self {
        Self {
            id: id.to_owned(),
            task: task.to_owned(),
            terminal,
            is_started: false,
            outcome: None,
            error: None,
            custody,
            output: Vec::new(),
            created_at: now,
            completed_at: None,
            heartbeat_at: None,
        }
    }

    /// Where its worker's mail goes.
    pub fn address(&self) -> String {
        format!("dispatch:{}", self.id)
    }

    pub fn is_active(&self) -> bool {
        self.outcome.is_none()
    }

    /// Whether a release or a stop closes its terminal.
    pub fn owns_terminal(&self) -> bool {
        matches!(self.custody, Custody::Owned | Custody::UserRequested | Custody::Releasing)
    }

    /// Whether it is still working, or has a terminal to release.
    pub fn is_open(&self) -> bool {
        self.is_active() || (self.owns_terminal() && self.terminal.is_some())
    }

    /// Whether a sender is its terminal, or its own address.
    pub fn is_worked_on_by(&self, sender: &str) -> bool {
        sender.strip_prefix("dispatch:") == Some(&self.id)
            || self.terminal.as_ref().is_some_and(|id| id.as_str() == sender)
    }
}

impl Run {
    pub fn dispatch_mut(&mut self, id: &str) -> Result<&mut Dispatch> {
        self.dispatches.iter_mut().find(|it| it.id == id).ok_or_else(|| not_found("dispatch", id))
    }

    /// The latest attempt at a task.
    pub fn attempt_at(&self, task: &str) -> Option<&Dispatch> {
        self.dispatches.iter().rfind(|dispatch| dispatch.task == task)
    }

    /// Begins an attempt at a task that is ready, or whose last attempt, `retry_of`, did not succeed.
    pub fn begin(&mut self, dispatch: Dispatch, retry_of: Option<&str>) -> Result<()> {
        let task = self.task(&dispatch.task)?;
        let last = self.attempt_at(&task.id);
        if retry_of.is_some_and(|id| last.is_none_or(|last| last.id != id)) {
            return Err(Failure::invalid("retry-of has to name the task's latest dispatch"));
        }
        let is_retry =
            retry_of.is_some() && matches!(task.status, TaskStatus::Failed | TaskStatus::Blocked);
        let status = self.status_of(task);
        if status != TaskStatus::Ready && !is_retry {
            let message = format!(
                "task {} is {}, and only a ready one can be dispatched",
                task.id,
                json!(status)
            );
            return Err(Failure::new("task_not_startable", message));
        }
        self.make_room()?;
        self.task_mut(&dispatch.task)?.set_status(TaskStatus::Dispatched, dispatch.created_at);
        self.dispatches.retain(|interrupted| interrupted.id != dispatch.id);
        self.dispatches.push(dispatch);
        Ok(())
    }

    /// Ends an attempt, and gives its task the status that follows. One that has ended stays as it is.
    pub fn settle(
        &mut self,
        id: &str,
        outcome: Outcome,
        error: Option<String>,
        now: Timestamp,
    ) -> Result<()> {
        let dispatch = self.dispatch_mut(id)?;
        if !dispatch.is_active() {
            return Ok(());
        }
        (dispatch.outcome, dispatch.error, dispatch.completed_at) =
            (Some(outcome), error, Some(now));
        let task = dispatch.task.clone();
        let losses = self
            .dispatches
            .iter()
            .filter(|it| it.task == task && it.outcome == Some(Outcome::Lost));
        let status = match outcome {
            Outcome::Succeeded => TaskStatus::Completed,
            Outcome::Failed => TaskStatus::Failed,
            Outcome::Lost if losses.count() >= LOSSES => TaskStatus::Failed,
            Outcome::Lost | Outcome::Interrupted => TaskStatus::Ready,
            Outcome::Stopped | Outcome::Abandoned => TaskStatus::Blocked,
        };
        self.task_mut(&task)?.set_status(status, now);
        Ok(())
    }

    /// Ends an attempt whose terminal has ended, and tells the coordinator, who would wait for ever.
    pub fn lose(&mut self, id: &str, why: &str, now: Timestamp) -> Result<()> {
        let dispatch = self.dispatch_mut(id)?.clone();
        if dispatch.is_active() {
            self.mailbox.post(Mail {
                kind: MailKind::Escalation,
                body: why.to_owned(),
                payload: Some(json!({ "taskId": dispatch.task, "dispatchId": id }).to_string()),
                ..Mail::new(
                    &format!("msg_{id}"),
                    &dispatch.address(),
                    &self.address(),
                    "The worker ended without a report",
                    now,
                )
            });
        }
        self.settle(id, Outcome::Lost, Some(why.to_owned()), now)
    }

    /// Takes a worker's report, and says whether it was the first.
    pub fn report(&mut self, id: &str, outcome: Outcome, report: Mail) -> Result<bool> {
        let dispatch = self.dispatch_mut(id)?;
        match dispatch.outcome {
            Some(earlier) if earlier == outcome => return Ok(false),
            Some(_) => {
                return Err(Failure::new("inactive_dispatch", format!("{id} has ended already")));
            }
            None => dispatch.is_started = true,
        }
        let task = dispatch.task.clone();
        self.settle(id, outcome, None, report.created_at)?;
        let result = json!({
            "provenance": "worker_report",
            "outcome": outcome,
            "messageId": report.id,
            "reportedBy": report.from,
            "subject": report.subject,
        });
        self.task_mut(&task)?.result = Some(result.to_string());
        self.mailbox.post(report);
        Ok(true)
    }
}
