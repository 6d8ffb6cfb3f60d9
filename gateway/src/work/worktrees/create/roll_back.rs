//! Takes back a create that failed or was interrupted, and says so when its worktree has to stay.

use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::repo::Undo;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use futures_util::future::{FutureExt, OptionFuture};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::work::workers::disk::is_transient;
use crate::work::worktrees::WorktreeService;
use crate::work::worktrees::catalog::{Catalog, WorktreeEntry};
use crate::work::worktrees::lane::{LONG_DEADLINE, check_answers};

/// The problem of a worktree whose checkout was finished, but not yet on record.
pub const INTERRUPTED: &str = "its create was interrupted, so no setup hook has run";
/// Begins the problem of a worktree that could be neither finished nor rolled back.
const HALF_MADE: &str = "it is half made";
/// How long a create waits for an earlier one of the same name to be rolled back.
const ROLL_BACK_WAIT: Duration = Duration::from_secs(60);
/// Between attempts to roll back a create on a disk that does not answer. Most fail in memory.
const UNDO_PAUSE: Duration = Duration::from_secs(1);
/// How long a failed create holds its error back for its worker to end.
const ENDING: Duration = Duration::from_secs(5);
/// The kernel stamps files by a clock that ticks every 10 ms at worst.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

impl WorktreeService {
    /// Waits until an earlier create of this name has been rolled back. Fails if that one had to
    /// stay half made, so that a repeat never passes it off as a success.
    pub(super) async fn await_roll_back(&self, repo: &RepoId, name: &str) -> Result<()> {
        let is_settled = |catalog: &Catalog| {
            let mut records = catalog.worktrees_of(repo).map(|tree| &tree.record);
            let pending = records.any(|record| record.creating && record.name == name);
            (!pending || check_answers(catalog, repo).is_err()).then_some(())
        };
        let _ = timeout(ROLL_BACK_WAIT, self.until(is_settled)).await;
        self.read(|catalog| {
            let mut namesakes = catalog.worktrees_of(repo).filter(|tree| tree.record.name == name);
            namesakes.try_for_each(|tree| {
                let Some(problem) = half_made(tree) else { return Ok(()) };
                let message = format!("the worktree {} exists, and {problem}", quote(name));
                Err(point_to(&tree.record.id, Error::new(Code::AlreadyExists, message)))
            })
        })
    }

    /// Undoes a create that has failed: at once if it can, and never before its worker has gone.
    /// Returns the error for the caller.
    pub(super) async fn roll_back(
        self: &Arc<Self>,
        id: WorktreeId,
        mut error: Error,
        gone: Option<CancellationToken>,
    ) -> Error {
        let ended =
            move || OptionFuture::from(gone.clone().map(CancellationToken::cancelled_owned));
        let unanswered = matches!(error.code, Code::WorkerUnreachable | Code::Timeout);
        let has_ended = !is_transient(&error) && timeout(ENDING, ended()).await.is_ok();
        if !has_ended || !self.undo(&id, unanswered).await {
            let repos = self.clone();
            tokio::spawn(ended().then(move |_| repos.keep_undoing(id)));
            return error;
        }
        let problem =
            self.read(|catalog| half_made(catalog.worktree(&id).ok()?).map(str::to_owned));
        let Some(problem) = problem else { return error };
        error.message += &format!("; the worktree stays, and {problem}");
        point_to(&id, error)
    }

    /// Keeps trying to roll back a create that an earlier gateway or a stall left unfinished.
    pub(in crate::work::worktrees) async fn keep_undoing(self: Arc<Self>, id: WorktreeId) {
        while !self.undo(&id, true).await {
            tokio::time::sleep(UNDO_PAUSE).await;
        }
    }

    /// Makes one attempt to roll back a create. False if it has to be tried again.
    pub(in crate::work::worktrees) async fn undo(
        &self,
        id: &WorktreeId,
        may_have_finished: bool,
    ) -> bool {
        let found = self.read(|catalog| {
            Some((catalog.site(id).ok()?, catalog.worktree(id).ok()?.record.clone()))
        });
        let Some(((repo, site), record)) = found else { return true };
        let began = UNIX_EPOCH + record.created_at.since(Timestamp::from_millis(0));
        let job = Undo {
            site: site.clone(),
            id: id.clone(),
            branch: record.name,
            began: began - FILE_CLOCK_LAG,
            ended_by: began + LONG_DEADLINE,
        };
        let outcome = self.run_long(&repo, &site, job).await;
        let holds_work = outcome.as_ref().is_err_and(|error| error.code == Code::WouldLoseWork);
        let problem = match outcome {
            Err(error) if is_transient(&error) => return false,
            Err(error) => format!("{HALF_MADE}, and could not be rolled back: {error}"),
            Ok(false) if may_have_finished => INTERRUPTED.to_owned(),
            Ok(_) => {
                self.edit(|catalog| catalog.forget_worktree(id, Instant::now()));
                return true;
            }
        };
        self.edit(|catalog| {
            catalog.altered(id, Instant::now());
            let _ = catalog.edit_worktree(id, |tree| {
                tree.record.creating = false;
                tree.record.problem = Some(problem);
                if holds_work {
                    // A repeat must not pass it off as made, nor a failed agent remove it by force.
                    (tree.record.key, tree.record.agent_start) = (None, None);
                }
            });
        });
        true
    }
}

fn half_made(tree: &WorktreeEntry) -> Option<&str> {
    tree.record.problem.as_deref().filter(|problem| problem.starts_with(HALF_MADE))
}

/// Adds the way on to an error about a half-made worktree.
fn point_to(id: &WorktreeId, error: Error) -> Error {
    let hint = format!(
        "see what it holds with `berth worktree status {id}`; `berth worktree rm {id} --force` \
         saves that and frees the name"
    );
    error.hint(hint).with("worktree", id)
}
