//! Tasks, and the decisions that hold them back.

use berth_shared::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, Outcome, Result, Run, not_found};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub spec: String,
    pub title: Option<String>,
    pub display_name: Option<String>,
    pub parent: Option<String>,
    /// Earlier tasks of the same run that have to be completed first.
    pub deps: Vec<String>,
    /// As it was last set. [`Run::status_of`] also counts dependencies and gates.
    pub status: TaskStatus,
    pub result: Option<String>,
    pub created_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Pending,
    Ready,
    Dispatched,
    Completed,
    Failed,
    Blocked,
}

/// A question that blocks a task until it has a resolution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub id: String,
    pub task: String,
    pub question: String,
    pub options: Vec<String>,
    pub resolution: Option<String>,
    pub created_at: Timestamp,
}

impl Task {
    pub fn set_status(&mut self, status: TaskStatus, now: Timestamp) {
        self.status = status;
        self.completed_at =
            matches!(status, TaskStatus::Completed | TaskStatus::Failed).then_some(now);
    }
}

impl Run {
    pub fn task(&self, id: &str) -> Result<&Task> {
        self.tasks.iter().find(|task| task.id == id).ok_or_else(|| not_found("task", id))
    }

    pub fn task_mut(&mut self, id: &str) -> Result<&mut Task> {
        self.tasks.iter_mut().find(|task| task.id == id).ok_or_else(|| not_found("task", id))
    }

    /// A pending task is ready once its dependencies are completed, and an open gate blocks it.
    pub fn status_of(&self, task: &Task) -> TaskStatus {
        let is_gated =
            self.gates.iter().any(|gate| gate.task == task.id && gate.resolution.is_none());
        let is_completed =
            |id: &String| self.task(id).is_ok_and(|it| it.status == TaskStatus::Completed);
        match task.status {
            TaskStatus::Pending | TaskStatus::Ready if is_gated => TaskStatus::Blocked,
            TaskStatus::Pending if !task.deps.is_empty() && task.deps.iter().all(is_completed) => {
                TaskStatus::Ready
            }
            status => status,
        }
    }

    /// Adds a task, unless it is there already.
    pub fn add_task(&mut self, task: Task) -> Result<()> {
        if self.task(&task.id).is_err() {
            task.deps.iter().chain(&task.parent).try_for_each(|id| self.task(id).map(drop))?;
            self.make_room()?;
            self.tasks.push(task);
        }
        Ok(())
    }

    /// Sets a task's status by hand. To complete or fail it also ends the attempt that is under way.
    pub fn update_task(&mut self, id: &str, status: TaskStatus, now: Timestamp) -> Result<()> {
        let active = self
            .dispatches
            .iter()
            .find(|it| it.task == id && it.is_active())
            .map(|it| it.id.clone());
        match (active, status) {
            (Some(dispatch), TaskStatus::Completed) => {
                self.settle(&dispatch, Outcome::Succeeded, None, now)?
            }
            (Some(dispatch), TaskStatus::Failed) => {
                self.settle(&dispatch, Outcome::Failed, None, now)?
            }
            (Some(_), TaskStatus::Dispatched) => {}
            (Some(dispatch), _) => {
                return Err(Failure::invalid(format!(
                    "{dispatch} is working on it: stop or abandon that first"
                )));
            }
            (None, TaskStatus::Dispatched) => {
                return Err(Failure::invalid("no worker has this task"));
            }
            (None, status) => self.task_mut(id)?.set_status(status, now),
        }
        Ok(())
    }
}
