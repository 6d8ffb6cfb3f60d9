//! Runs the user's git operations in a worktree: one at a time, with progress that can be read.

mod land;
mod pull_requests;
mod run;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::operation::{Action, Finished, Operate, Update};
use berth_shared::methods::{
    Operated, OperationProgress, Performed, WorktreeCancel, WorktreeProgress,
};
use berth_shared::{Code, Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::run::Run;
use super::lane::{Class, Lane};
use super::{WorktreeService, lock};
use crate::in_use::InUse;

/// What the service keeps of operations.
#[derive(Default)]
pub struct Operations {
    turns: InUse<WorktreeId, Mutex<()>>,
    /// The latest of each worktree, which stays to be read when it has ended.
    latest: std::sync::Mutex<HashMap<WorktreeId, Arc<Run>>>,
    /// Those that wait for their turn, and those of `latest`.
    asked: std::sync::Mutex<Vec<(WorktreeId, Weak<Run>)>>,
    polling: std::sync::OnceLock<()>,
}

/// The right to operate in one worktree. Its run ends when this is dropped.
struct Turn {
    id: WorktreeId,
    run: Arc<Run>,
    _held: OwnedMutexGuard<()>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.run.edit(|progress| (progress.running, progress.terminal) = (false, None));
    }
}

impl WorktreeService {
    /// Does one thing in the worktree that a selector names, after what is already under way there.
    pub async fn operate(
        &self,
        selector: &str,
        action: Action,
        key: Option<String>,
    ) -> Result<Operated> {
        let turn = self.take_turn(self.select_worktree(selector).await?, key).await?;
        let outcome = self.run_action(&turn, action).await;
        if let Ok(Finished { pull_request: Some(request), .. }) = &outcome {
            self.edit_worktree(&turn.id, |tree| tree.record.pull_request = Some(request.clone()))?;
            self.follow_pull_requests();
        }
        self.conclude(turn, outcome.map(|finished| finished.done)).await
    }

    /// What an operation has come to.
    pub async fn progress(&self, asked: WorktreeProgress) -> Result<OperationProgress> {
        let runs = self.runs(&asked.worktree, asked.key).await?;
        Ok(runs.first().map(|run| run.edit(|progress| progress.clone())).unwrap_or_default())
    }

    /// Stops an operation, or keeps it from starting.
    pub async fn cancel(&self, asked: WorktreeCancel) -> Result<()> {
        self.runs(&asked.worktree, asked.key).await?.iter().for_each(|run| run.cancelled.cancel());
        Ok(())
    }

    /// The operations with this key, of which a repeated call has two. Without a key, the latest.
    async fn runs(&self, selector: &str, key: Option<String>) -> Result<Vec<Arc<Run>>> {
        let id = self.select_worktree(selector).await?;
        if key.is_none() {
            return Ok(lock(&self.operations.latest).get(&id).cloned().into_iter().collect());
        }
        let asked = lock(&self.operations.asked);
        let own = asked.iter().filter(|(tree, _)| *tree == id).filter_map(|(_, run)| run.upgrade());
        Ok(own.filter(|run| run.key == key).collect())
    }

    /// Has the step of a dead operation taken back, unless another operation is about to do that.
    pub(super) fn recover(&self, id: &WorktreeId) {
        let Ok(held) = self.operations.turns.get(id, Arc::default).try_lock_owned() else { return };
        let turn = Turn { id: id.clone(), run: Arc::new(Run::new(None)), _held: held };
        let service = self.this();
        tokio::spawn(async move {
            let Ok(finished) = service.run_action(&turn, Action::Recover).await else { return };
            for warning in finished.done.warnings {
                tracing::warn!(worktree = %turn.id, what = ?warning, "recovered");
            }
            service.edit(|catalog| catalog.altered(&turn.id, Instant::now()));
        });
    }

    async fn take_turn(&self, id: WorktreeId, key: Option<String>) -> Result<Turn> {
        let run = Arc::new(Run::new(key));
        {
            let mut asked = lock(&self.operations.asked);
            asked.retain(|(_, run)| run.strong_count() > 0);
            asked.push((id.clone(), Arc::downgrade(&run)));
        }
        let held = self.operations.turns.get(&id, Arc::default).lock_owned();
        let held = run.cancelled.run_until_cancelled(held).await.ok_or_else(run::cancelled)?;
        run.set_step("starting");
        self.read(|catalog| {
            let mut latest = lock(&self.operations.latest);
            latest.retain(|id, _| catalog.worktree(id).is_ok());
            latest.insert(id.clone(), run.clone());
        });
        Ok(Turn { id, run, _held: held })
    }

    /// Runs one job. If its git is killed, as when the host is short of memory, it is run once more.
    async fn run_action(&self, turn: &Turn, action: Action) -> Result<Finished> {
        let (repo, job) = self.read(|catalog| {
            let (repo, site) = catalog.usable_site(&turn.id)?;
            Ok::<_, Error>((
                repo,
                Operate { site, id: turn.id.clone(), bases: catalog.bases(&turn.id)?, action },
            ))
        })?;
        let lane = self.lane(&repo)?;
        let attempts = async {
            let _slot = lane.operations.acquire().await;
            let work = async {
                match self.follow(&lane, &turn.run, job.clone()).await {
                    Err(error) if error.code == Code::WorkerUnreachable => {
                        self.follow(&lane, &turn.run, job.clone()).await
                    }
                    outcome => outcome,
                }
            };
            Box::pin(self.watch_over(&repo, &lane, &job.site, work)).await
        };
        let outcome = turn.run.cancelled.run_until_cancelled(attempts).await;
        outcome
            .unwrap_or_else(|| Err(run::cancelled()))
            .map_err(|error| turn.run.with_output(error))
    }

    /// Runs a job to its end, and notes what it reports in `run`.
    async fn follow(&self, lane: &Lane, run: &Run, job: Operate) -> Result<Finished> {
        let mut worker = self.disk.start(job, &lane.stuck).await?;
        let outcome = loop {
            match worker.answer().await {
                Ok(Update::Step(step)) => run.set_step(&step),
                Ok(Update::Line(line)) => run.add_line(&line),
                Ok(Update::Done(finished)) => return Ok(*finished),
                Err(error) => break Err(error),
            }
        };
        // Whatever comes next must not meet what is left of this job.
        worker.end().cancelled().await;
        outcome
    }

    /// Brings the catalog up to date with what an operation has left, whether or not it succeeded.
    async fn conclude(&self, turn: Turn, outcome: Result<Performed>) -> Result<Operated> {
        let id = turn.id.clone();
        let (repo, _) = self.read(|catalog| catalog.site(&id))?;
        if outcome.as_ref().is_err_and(|error| error.code == Code::Cancelled) {
            let mut turn = turn;
            turn.run.edit(|progress| progress.running = false);
            turn.run = Arc::new(Run::new(None));
            let _ = self.run_action(&turn, Action::Recover).await;
        } else {
            drop(turn);
        }
        self.edit(|catalog| catalog.altered(&id, Instant::now()));
        let _ = self.survey(&repo, Class::Step).await;
        let _ = self.status(&id, Class::Step).await;
        Ok(Operated { done: outcome?, worktree: self.read(|catalog| catalog.view(&id))? })
    }
}
