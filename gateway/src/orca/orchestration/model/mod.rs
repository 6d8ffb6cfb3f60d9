//! The records of orchestration and their rules. There is no socket and no clock here.
//!
//! A run is stored as the JSON of [`Run`], so a field is only ever added, with a default.

mod dispatch;
mod mail;
mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::time::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::dispatch::*;
pub use self::mail::*;
pub use self::task::*;
use super::{Failure, Result};

/// One run's JSON, which is written whole at each change: some 500 tasks with their mail.
const RUN_BYTES: usize = 2 << 20;
/// Beyond these, a new run takes the place of the oldest that has no worker left, finished ones first.
const RUNS: usize = 100;
const ALL_BYTES: usize = 16 << 20;
/// Holds the mail between terminals that have no part in any run. It is in no list.
pub const NO_RUN: &str = "run_none";

/// A coordinator's tasks, the attempts at them, and their mail.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub objective: String,
    /// The terminal that reads its mail. A terminal is that of one run at most.
    pub coordinator: Option<String>,
    /// Rises whenever it gets another coordinator.
    pub generation: u32,
    pub created_at: Option<Timestamp>,
    pub tasks: Vec<Task>,
    pub gates: Vec<Gate>,
    pub dispatches: Vec<Dispatch>,
    pub mailbox: Mailbox,
}

/// The failure for an id that names nothing, such as `task_not_found`.
pub fn not_found(kind: &str, id: &str) -> Failure {
    Failure::new(&format!("{kind}_not_found"), format!("there is no {kind} {}", quote(id)))
}

impl Run {
    /// Where its coordinator's mail goes.
    pub fn address(&self) -> String {
        format!("run:{}", self.id)
    }

    fn has_work_left(&self) -> bool {
        let is_over =
            |task: &Task| matches!(task.status, TaskStatus::Completed | TaskStatus::Failed);
        self.tasks.is_empty()
            || !self.tasks.iter().all(is_over)
            || self.mailbox.unread(&self.address()).next().is_some()
    }

    fn bytes(&self) -> usize {
        berth_shared::rpc::to_json(self).len()
    }

    /// Forgets old output and mail until the run is within its limit. Call it before adding what can
    /// wait: what ends work must go in even when the run is full.
    pub fn make_room(&mut self) -> Result<()> {
        while self.bytes() > RUN_BYTES {
            let mut outputs = self.dispatches.iter_mut().filter(|it| !it.output.is_empty());
            if let Some(oldest) = outputs.next() {
                oldest.output = Vec::new();
            } else if self.mailbox.forget_old() {
                continue;
            } else if self.id == NO_RUN {
                // Nothing tells that a terminal will never read its mail.
                self.mailbox.mail.drain(..self.mailbox.mail.len().div_ceil(4));
            } else {
                let message =
                    format!("run {} holds {RUN_BYTES} bytes of tasks and unread mail", self.id);
                let hint = Some("check its mail, or go on in a new run".to_owned());
                return Err(Failure { hint, ..Failure::new("limit_reached", message) });
            }
        }
        Ok(())
    }
}

/// All runs, by id. A clone shares the runs that it does not change.
#[derive(Debug, Clone, Default)]
pub struct Runs(pub BTreeMap<String, Arc<Run>>);

impl Runs {
    pub fn all(&self) -> impl Iterator<Item = &Run> {
        self.0.values().map(Arc::as_ref)
    }

    pub fn get(&self, id: &str) -> Result<&Run> {
        self.0.get(id).map(Arc::as_ref).ok_or_else(|| not_found("run", id))
    }

    /// The run, to be changed.
    pub fn edit(&mut self, id: &str) -> Result<&mut Run> {
        if id == NO_RUN {
            self.0
                .entry(id.to_owned())
                .or_insert_with(|| Run { id: id.to_owned(), ..Run::default() }.into());
        }
        self.0.get_mut(id).map(Arc::make_mut).ok_or_else(|| not_found("run", id))
    }

    /// The run that a terminal coordinates.
    pub fn bound_to(&self, terminal: &str) -> Option<&Run> {
        self.all().find(|run| run.coordinator.as_deref() == Some(terminal))
    }

    /// The id of the run that a terminal coordinates, which has to be `named` if that is given.
    pub fn coordinated_by(&self, terminal: &str, named: Option<&str>) -> Result<String> {
        match (self.bound_to(terminal), named) {
            (Some(run), _) if named.is_none_or(|id| id == run.id) => Ok(run.id.clone()),
            (_, Some(id)) => {
                let message =
                    format!("this terminal is not the coordinator of {}", self.get(id)?.id);
                Err(Failure::new("consumer_fenced", message))
            }
            _ => Err(Failure::new(
                "run_required",
                "no run is bound: use run-create or run-use first",
            )),
        }
    }

    /// Adds a run, unless it is there already.
    pub fn create(&mut self, id: &str, objective: String, now: Timestamp) -> Result<()> {
        if self.0.contains_key(id) {
            return Ok(());
        }
        let mut bytes: usize = self.all().map(Run::bytes).sum();
        while self.0.len() >= RUNS || bytes > ALL_BYTES {
            let finished = self
                .all()
                .filter(|run| run.id != NO_RUN && !run.dispatches.iter().any(Dispatch::is_open));
            let oldest = finished
                .min_by_key(|run| (run.has_work_left(), run.created_at))
                .map(|run| run.id.clone());
            let full = || {
                Failure::new("limit_reached", "too many runs have workers that are not released")
            };
            bytes -= self.0.remove(&oldest.ok_or_else(full)?).map_or(0, |run| run.bytes());
        }
        let run = Run { id: id.to_owned(), objective, created_at: Some(now), ..Run::default() };
        self.0.insert(id.to_owned(), run.into());
        Ok(())
    }

    /// Makes a terminal the coordinator of a run, and of no other.
    pub fn bind(&mut self, id: &str, terminal: &str) -> Result<&Run> {
        let before = self.bound_to(terminal).map(|run| run.id.clone());
        if before.as_deref() != Some(id) {
            let run = self.edit(id)?;
            run.coordinator = Some(terminal.to_owned());
            run.generation += 1;
            if let Some(before) = before {
                self.edit(&before)?.coordinator = None;
            }
            self.forward_mail(terminal)?;
        }
        self.get(id)
    }

    /// Moves what a terminal has not read to where it gets its mail, now that it has a part in a run.
    pub fn forward_mail(&mut self, terminal: &str) -> Result<()> {
        if self.get(NO_RUN).is_ok() {
            let (run, to) = self.mailbox_of(terminal)?;
            let all = &mut self.edit(NO_RUN)?.mailbox.mail;
            let unread: Vec<_> =
                all.extract_if(.., |it| it.to == terminal && !it.is_read).collect();
            for mail in unread {
                self.edit(&run)?.mailbox.post(Mail { to: to.clone(), ..mail });
            }
        }
        Ok(())
    }

    /// Every dispatch, with its run.
    pub fn dispatches(&self) -> impl Iterator<Item = (&Run, &Dispatch)> {
        self.all().flat_map(|run| run.dispatches.iter().map(move |dispatch| (run, dispatch)))
    }

    pub fn dispatch(&self, id: &str) -> Result<(&Run, &Dispatch)> {
        self.dispatches().find(|(_, it)| it.id == id).ok_or_else(|| not_found("dispatch", id))
    }

    /// The run that has a dispatch, to be changed.
    pub fn edit_run_of(&mut self, dispatch: &str) -> Result<&mut Run> {
        let run = self.dispatch(dispatch)?.0.id.clone();
        self.edit(&run)
    }

    /// The dispatch that a sender works on. A sender is a terminal, or a dispatch's own address.
    pub fn worked_on_by(&self, sender: &str) -> Option<(&Run, &Dispatch)> {
        self.dispatches().find(|(_, it)| it.is_active() && it.is_worked_on_by(sender))
    }

    /// The run and the address at which a terminal, a run or a dispatch gets its mail.
    pub fn mailbox_of(&self, name: &str) -> Result<(String, String)> {
        if let Some(id) = name.strip_prefix("run:") {
            return Ok((self.get(id)?.id.clone(), name.to_owned()));
        }
        if let Some(id) = name.strip_prefix("dispatch:") {
            return Ok((self.dispatch(id)?.0.id.clone(), name.to_owned()));
        }
        Ok(match (self.bound_to(name), self.worked_on_by(name)) {
            (Some(run), _) => (run.id.clone(), run.address()),
            (None, Some((run, dispatch))) => (run.id.clone(), dispatch.address()),
            (None, None) => (NO_RUN.to_owned(), name.to_owned()),
        })
    }
}
