//! Drives a removal through its steps, whether or not anyone still waits for the answer.

mod machine;
mod plan;

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::RemovalRecord;
use berth_shared::ipc::repo::{Delete, DropBranch, Forget, Inspect, Inspected, Site};
use berth_shared::ipc::rescue::slug;
use berth_shared::methods::{Removal, WorktreeRm};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Hooks, Rescue, Step};
use berth_shared::{Code, Error, Result};
use futures_util::future::join_all;

use self::machine::Next;
use super::WorktreeService;
use super::catalog::Catalog;
use super::hook::Kind;
use super::lane::LONG_DEADLINE;

/// How long the record of a deletion waits for the store. It goes on without: that disk may be
/// full, and if a power cut loses the record, the next check only finds files missing.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// The right to remove one worktree.
pub(super) struct Claim(Arc<WorktreeService>, WorktreeId);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.edit(|catalog| catalog.release(&self.1));
    }
}

fn report(catalog: &Catalog, id: &WorktreeId) -> Removal {
    let record = catalog.worktree(id).ok().map(|tree| &tree.record);
    Removal {
        id: Some(id.clone()),
        path: record.map(|record| record.path.display().to_string()),
        branch: record.and_then(|record| record.branch.clone()),
        ..Removal::default()
    }
}

impl WorktreeService {
    /// Removes a worktree, or only plans to in a dry run. A repeat returns the earlier result.
    pub async fn remove(self: Arc<Self>, asked: WorktreeRm) -> Result<Removal> {
        let selector = self.resolve(&asked.id).await?;
        let removed = async {
            let id = self.read(|catalog| catalog.select_worktree(&selector))?;
            if asked.dry_run == Some(true) {
                return Ok(self.plan_removal(&id, &asked).await?.report);
            }
            let _claim = loop {
                match self.claim(&id) {
                    Some(claim) => break claim,
                    None => self.until(|catalog| (!catalog.is_claimed(&id)).then_some(())).await,
                }
            };
            let plan::Plan { mut report, hooks, disposable } =
                self.plan_removal(&id, &asked).await?;
            if !report.blockers.is_empty() {
                return Err(report.blockers.remove(0));
            }
            let record = self.edit_worktree(&id, |tree| {
                if let Some(hooks) = &hooks {
                    tree.record.archive = Some(self.hook_run(hooks));
                }
                machine::begin(tree.record.removal.clone(), &asked, hooks.is_some(), disposable)
            })?;
            self.drive(&id, record, hooks, report).await
        };
        removed.await.or_else(|error: Error| {
            let earlier = self.read(|catalog| catalog.earlier_removal(&selector));
            earlier.filter(|_| error.code == Code::NotFound).ok_or(error)
        })
    }

    /// Takes the right to remove a worktree; `None` if another task has it.
    pub(super) fn claim(self: &Arc<Self>, id: &WorktreeId) -> Option<Claim> {
        self.edit(|catalog| catalog.claim(id)).then(|| Claim(self.clone(), id.clone()))
    }

    /// Goes on with a removal that an earlier gateway began.
    pub(super) async fn resume_removal(self: Arc<Self>, claim: Claim, record: RemovalRecord) {
        let report = self.read(|catalog| report(catalog, &claim.1));
        let _ = self.drive(&claim.1, machine::resume(record), None, report).await;
    }

    async fn drive(
        &self,
        id: &WorktreeId,
        mut record: RemovalRecord,
        hooks: Option<Hooks>,
        mut report: Removal,
    ) -> Result<Removal> {
        let (left, error) = loop {
            self.edit_worktree(id, |tree| {
                (tree.record.removal, tree.record.problem) = (Some(record.clone()), None)
            })?;
            let outcome = match self.journal.mirrored().await {
                Ok(()) => self.perform(id, &mut record, hooks.as_ref(), &mut report).await,
                Err(error) => Err(error),
            };
            match machine::advance(record, outcome) {
                Next::Go(next) => record = next,
                Next::Back(error) => break (None, error),
                Next::Failed(record, error) => break (Some(record), error),
                Next::Gone(last) => {
                    report.removed = true;
                    report.rescues = last.rescues;
                    report.kept_folders = last.kept_folders;
                    tracing::info!(worktree = %id, path = ?report.path, "removed a worktree");
                    self.edit(|catalog| catalog.removed(id, report.clone(), Instant::now()));
                    let _ = self.journal.mirrored().await;
                    return Ok(report);
                }
            }
        };
        let error = explain(error, &report, left.as_ref());
        tracing::warn!(worktree = %id, cause = ?error.message, "a removal stopped");
        self.edit(|catalog| {
            catalog.altered(id, Instant::now());
            catalog.edit_worktree(id, |tree| {
                (tree.record.removal, tree.record.problem) = (left, Some(error.message.clone()))
            })
        })?;
        let _ = self.journal.mirrored().await;
        Err(error)
    }

    async fn perform(
        &self,
        id: &WorktreeId,
        record: &mut RemovalRecord,
        hooks: Option<&Hooks>,
        report: &mut Removal,
    ) -> Result<Option<Inspected>> {
        let (repo, site) = self.read(|catalog| catalog.site(id))?;
        match record.step {
            Step::Hook => {
                let ran = async {
                    if let Some(hooks) = hooks {
                        self.start_hook(id, Kind::Archive, hooks).await?;
                    }
                    self.follow_hook(id, Kind::Archive).await
                };
                ran.await.inspect_err(|error| report.warnings.push(error.message.clone()))?;
            }
            Step::Stopping => {
                self.leases_returned().await;
                report.terminals = self.terminals_of(id).into_iter().map(|it| it.id).collect();
                let closes = report.terminals.iter().map(|id| self.terminals.close(id));
                join_all(closes).await.into_iter().collect::<Result<Vec<_>>>()?;
            }
            Step::Checking => {
                let first = self.check_of(id, record.disposable.clone())?;
                let save_as = Some(rescue_name(&first.origin.name));
                let job = Inspect { save_as, refuse_losses: !record.force, ..first };
                let found = self.run_long(&repo, &site, job).await?;
                if let Some(rescue) = &found.rescue {
                    tracing::info!(worktree = %id, restore = ?rescue.restore, "saved a worktree's work");
                }
                (report.losses, report.loss_count) = (found.losses.clone(), found.loss_count);
                report.processes.clone_from(&found.occupants);
                return Ok(Some(found));
            }
            Step::Deleting => {
                let _ = tokio::time::timeout(STORE_TIMEOUT, self.journal.committed()).await;
                let cleared =
                    record.cleared.clone().ok_or_else(|| Error::internal("nothing was checked"))?;
                let origin = self.read(|catalog| plan::origin(catalog, id))?;
                let job = Delete { site, cleared, save_as: rescue_name(&origin.name), origin };
                if let Some(rescue) = self.delete(id, &repo, job).await? {
                    report
                        .warnings
                        .push("files that arrived during the deletion were saved".into());
                    machine::note_rescue(record, rescue);
                }
            }
            Step::Forgetting => {
                self.run_long(&repo, &site, Forget { site: site.clone() }).await?;
                let base =
                    self.read(|catalog| catalog.worktree(id).map(|tree| tree.record.base.clone()))?;
                if let Some(branch) = report.branch.clone().filter(|_| record.delete_branch) {
                    let job = DropBranch { repo: site.repo.clone(), branch, base, dry_run: false };
                    self.drop_branch(&repo, &site, job, report).await;
                }
            }
        }
        Ok(None)
    }

    /// Returns the rescue of what arrived meanwhile, if anything did.
    async fn delete(&self, id: &WorktreeId, repo: &RepoId, job: Delete) -> Result<Option<Rescue>> {
        let deadline = Instant::now() + LONG_DEADLINE;
        while Instant::now() < deadline {
            let deleted = self.run_long(repo, &job.site, job.clone()).await?;
            self.edit_worktree(id, |tree| tree.deleted_files += deleted.files)?;
            if deleted.done {
                return Ok(deleted.rescue);
            }
        }
        let message =
            format!("{:?} still has files after {LONG_DEADLINE:?} of deleting", job.site.path);
        Err(Error::new(Code::RemovalFailed, message))
    }

    /// A branch that stays is worth a warning, and no reason to fail.
    async fn drop_branch(&self, repo: &RepoId, site: &Site, job: DropBranch, report: &mut Removal) {
        // Looking for a squash of the branch can take as long as the base has moved far.
        let kept = self.run_long(repo, site, job).await;
        let why = kept.unwrap_or_else(|error| {
            tracing::warn!(%repo, cause = ?error.message, "a branch could not be deleted");
            Some(format!("the branch is kept: {error}"))
        });
        report.branch_deleted = why.is_none();
        report.warnings.extend(why);
    }
}

/// Adds what the user needs to go on: who is in the way, and where work was saved.
fn explain(mut error: Error, report: &Removal, left: Option<&RemovalRecord>) -> Error {
    let Some(left) = left else { return error };
    if !report.processes.is_empty() {
        let names: Vec<_> =
            report.processes.iter().map(|one| format!("{} {:?}", one.pid, one.name)).collect();
        error.message += &format!("; still inside the folder: {}", names.join(", "));
    }
    if let Some(rescue) = left.rescues.last() {
        error.message += &format!("; its work is saved in {:?}", rescue.folder);
    }
    error.hint.get_or_insert_with(|| "fix that, and remove the worktree again".to_owned());
    error.with("processes", &report.processes).with("rescues", &left.rescues)
}

/// Fit for a ref and for a folder, and different each time.
fn rescue_name(worktree: &str) -> String {
    let moment = Timestamp::now().to_string().replace(['-', ':', '.'], "");
    format!("{moment}-{}", slug(worktree))
}
