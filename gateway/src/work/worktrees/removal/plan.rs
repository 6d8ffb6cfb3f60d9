//! Looks at what a removal would do, and at all that stands in its way. It changes nothing.

use berth_shared::error::quote;
use berth_shared::ids::WorktreeId;
use berth_shared::ipc::repo::{DropBranch, Inspect};
use berth_shared::ipc::rescue::Origin;
use berth_shared::methods::{Removal, WorktreeRm};
use berth_shared::terminal::Liveness;
use berth_shared::worktree::Hooks;
use berth_shared::{Code, Error, Result};
use futures_util::future::join_all;

use super::machine;
use crate::work::workers::disk::is_transient;
use crate::work::worktrees::WorktreeService;
use crate::work::worktrees::catalog::Catalog;
use crate::work::worktrees::lane::Class;

/// What a removal would do, and what blocks it.
pub struct Plan {
    pub report: Removal,
    /// Set if the archive hook is to run.
    pub hooks: Option<Hooks>,
    /// The patterns of what may be deleted beyond the well-known caches.
    pub disposable: Vec<String>,
}

impl WorktreeService {
    /// Surveys the repository, and works out what removing a worktree would do.
    pub(super) async fn plan_removal(&self, id: &WorktreeId, asked: &WorktreeRm) -> Result<Plan> {
        let (repo, site) = self.read(|catalog| catalog.site(id))?;
        // A repository that is broken or gone must not make its worktrees impossible to remove.
        let repo_is_gone = match self.survey(&repo, Class::Step).await {
            Err(error) if is_transient(&error) => return Err(error),
            surveyed => surveyed.is_err_and(|error| error.code == Code::NotARepository),
        };
        let (record, found, hooks) = self.read(|catalog| {
            let tree = catalog.worktree(id)?;
            protect(catalog, id)?;
            let hooks = catalog.repo(&repo)?.hooks.clone();
            Ok::<_, Error>((tree.record.clone(), tree.found.clone(), hooks))
        })?;
        let (force, dry_run) = (asked.force == Some(true), asked.dry_run == Some(true));
        let mut report = self.read(|catalog| super::report(catalog, id));

        if let Some(reason) =
            found.as_ref().and_then(|found| found.locked.as_ref()).filter(|_| !force)
        {
            let reason =
                if reason.is_empty() { "no reason was given".to_owned() } else { quote(reason) };
            let locked =
                Error::new(Code::WorktreeLocked, format!("{:?} is locked: {reason}", record.path));
            report.blockers.push(locked.hint("run `git worktree unlock`, or pass --force"));
        }

        let terminals = self.terminals_of(id);
        report.terminals = terminals.iter().map(|terminal| terminal.id.clone()).collect();
        let open = terminals.iter().filter(|terminal| terminal.closed_at.is_none());
        let open = open.filter_map(|terminal| self.terminals.fleet.record(&terminal.id).ok());
        let probes = open.map(async |record| self.terminals.calls.probe(&record).await);
        for terminal in join_all(probes).await.into_iter().flatten() {
            if terminal.liveness == Liveness::Unverifiable {
                let message =
                    format!("the terminal {} in {:?} does not answer", terminal.id, record.path);
                let hint =
                    format!("end it with `berth terminal close {}`, and try again", terminal.id);
                report.blockers.push(Error::new(Code::WorkerUnreachable, message).hint(hint));
            }
        }

        // Only pinned trust widens what is deleted. Without it more is saved, and nothing refused.
        let naming = hooks.clone().ok().flatten().filter(|hooks| !hooks.disposable.is_empty());
        let disposable = match self.allowed(&repo, naming) {
            Ok(trusted) => trusted.map(|hooks| hooks.disposable).unwrap_or_default(),
            Err(_) => {
                let why = "`disposable` in berth.toml does not count until `berth repo trust`";
                report.warnings.push(why.to_owned());
                Vec::new()
            }
        };

        let begun = record.removal.as_ref().is_some_and(|removal| removal.cleared.is_some());
        let present = found.is_none_or(|found| found.present);
        let wanted = asked.no_hooks != Some(true) && present && !begun && !repo_is_gone;
        let hooks = if wanted {
            hooks.map(|hooks| hooks.filter(|hooks| hooks.archive.is_some()))
        } else {
            Ok(None)
        };
        report.hook = hooks.clone().ok().flatten().and_then(|hooks| hooks.archive);
        let hooks = match asked.trust_once {
            Some(true) => hooks,
            _ => hooks.and_then(|hooks| self.allowed(&repo, hooks)),
        };
        report.blockers.extend(hooks.clone().err());

        // A forced removal goes on whatever the first check finds.
        if dry_run || (report.blockers.is_empty() && !force) {
            let found = self.run_long(&repo, &site, self.check_of(id, disposable.clone())?).await?;
            report
                .blockers
                .extend((found.loss_count > 0 && !force).then(|| machine::would_lose_work(&found)));
            report.blockers.extend(machine::mounted(&found).filter(|_| dry_run));
            (report.losses, report.loss_count, report.processes) =
                (found.losses, found.loss_count, found.occupants);
            report.kept_folders = found.kept_folders;
        }
        if let Some(branch) = record.branch.filter(|_| dry_run && asked.delete_branch == Some(true))
        {
            let job = DropBranch { repo: site.repo.clone(), branch, base: record.base, dry_run };
            self.drop_branch(&repo, &site, job, &mut report).await;
        }
        Ok(Plan { report, hooks: hooks.unwrap_or_default(), disposable })
    }

    /// The job that checks a worktree for loss, and saves nothing.
    pub(super) fn check_of(&self, id: &WorktreeId, disposable: Vec<String>) -> Result<Inspect> {
        let workers =
            self.terminals_of(id).iter().filter_map(|terminal| terminal.worker_pid).collect();
        self.read(|catalog| {
            protect(catalog, id)?;
            let record = &catalog.worktree(id)?.record;
            Ok(Inspect {
                site: catalog.site(id)?.1,
                copies: record.copies.clone(),
                cleared: record.removal.as_ref().and_then(|removal| removal.cleared.clone()),
                save_as: None,
                refuse_losses: true,
                disposable,
                origin: origin(catalog, id)?,
                workers,
            })
        })
    }
}

/// What a rescue notes of its worktree.
pub(super) fn origin(catalog: &Catalog, id: &WorktreeId) -> Result<Origin> {
    let record = &catalog.worktree(id)?.record;
    Ok(Origin {
        id: Some(id.clone()),
        name: record.name.clone(),
        branch: record.branch.clone(),
        base: record.base.clone(),
    })
}

/// No flag overrides these.
fn protect(catalog: &Catalog, id: &WorktreeId) -> Result<()> {
    let record = &catalog.worktree(id)?.record;
    let path = &record.path;
    if record.creating {
        return Err(Error::new(Code::WorktreeUnavailable, format!("{path:?} is still being made")));
    }
    if catalog.repos().any(|repo| repo.record.location.main == *path) {
        return Err(Error::new(Code::ProtectedCheckout, format!("{path:?} is a main checkout"))
            .hint("`berth repo rm` forgets a repository, and deletes nothing"));
    }
    let mut others = catalog.worktrees().map(|tree| &tree.record).filter(|other| other.id != *id);
    match others.find(|other| other.path.starts_with(path) && other.path != *path) {
        Some(inner) => {
            let message = format!("{path:?} holds the checkout {:?}", inner.path);
            Err(Error::new(Code::ProtectedCheckout, message)
                .hint(format!("remove or move {} first", inner.id)))
        }
        None => Ok(()),
    }
}
