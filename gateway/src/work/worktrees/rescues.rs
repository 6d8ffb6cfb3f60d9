//! Lists, restores and drops rescues. They live with their repositories, and on no record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::repo::Site;
use berth_shared::ipc::rescue::{
    DropRescue, ListRescues, RescueStore, RescueSummary, RestoreRescue, Restored,
};
use berth_shared::methods::{
    Dropped, RescueDrop, RescueEntry, RescueList, RescueProblem, RescueRestore, Rescues,
};
use berth_shared::time::Timestamp;
use berth_shared::worktree::Worktree;
use berth_shared::{Code, Error, Result, filename, limits};
use futures_util::{StreamExt, stream};

use super::WorktreeService;
use super::create::{check_key, check_room};
use super::lane::Class;

/// Repositories that one call reads at once. Each takes a process.
const READS: usize = 8;

/// The rescues of several repositories, the newest first.
struct Found {
    rescues: Vec<(RepoId, RescueSummary)>,
    problems: Vec<RescueProblem>,
    truncated: bool,
}

impl Found {
    /// The one rescue with this id.
    fn one(&self, id: &str) -> Result<&(RepoId, RescueSummary)> {
        let mut fitting = self.rescues.iter().filter(|(_, rescue)| rescue.id == id);
        match (fitting.next(), fitting.next(), self.problems.first()) {
            (Some(only), None, _) => Ok(only),
            (Some(_), Some(_), _) => {
                let message = format!("several repositories have a rescue {}", quote(id));
                Err(Error::new(Code::Ambiguous, message).hint("name one with --repo"))
            }
            // It may be in the repository that did not answer.
            (None, _, Some(problem)) => Err(problem.error.clone()),
            (None, _, None) => {
                Err(Error::new(Code::NotFound, format!("there is no rescue {}", quote(id)))
                    .hint("`berth rescue list` shows them"))
            }
        }
    }
}

impl WorktreeService {
    /// The rescues of one repository, or of all that answer.
    pub async fn list_rescues(&self, asked: RescueList) -> Result<Rescues> {
        let loading = !self.is_loaded();
        let Found { rescues, problems, truncated } =
            self.find_rescues(asked.repo, None, None).await?;
        let entry = |(repo, rescue): (RepoId, RescueSummary)| RescueEntry {
            id: rescue.id,
            path: rescue.folder,
            bytes: rescue.bytes,
            repo,
            worktree_name: rescue.origin.name,
            worktree_path: rescue.worktree_path,
            branch: rescue.branch,
            created_at: rescue.created_at,
        };
        let rescues = rescues.into_iter().map(entry).collect();
        Ok(Rescues { rescues, problems, truncated, loading })
    }

    /// Makes a removed worktree again, or returns the one that was made for the same key.
    pub async fn restore_rescue(self: Arc<Self>, asked: RescueRestore) -> Result<Worktree> {
        check_key(asked.key.as_ref())?;
        let path = asked.path.as_deref().map(|path| self.absolute(path)).transpose()?;
        self.loaded().await?;
        let found = self.find_rescues(asked.repo, Some(vec![asked.id.clone()]), None).await?;
        let (repo, rescue) = found.one(&asked.id)?;
        let path = path.unwrap_or_else(|| filename::decode(&rescue.worktree_path));
        let lane = self.lane(repo)?;
        let _turn = lane.rescues.lock().await;
        if let Some(id) = self.keyed(asked.key.as_ref()) {
            return self.read(|catalog| catalog.view(&id));
        }
        self.read(|catalog| check_room(catalog, &path))?;
        let store = self.rescue_store(repo)?;
        let site = Site { repo: store.repo.clone(), path: path.clone() };
        let restored =
            self.run_long(repo, &site, RestoreRescue { store, id: asked.id, path }).await?;
        let id = self.take_in_restored(repo, rescue, restored, asked.key)?;
        // The worktree is whole whatever these say; they fill in its branch and make its name last.
        let _ = tokio::join!(self.survey(repo, Class::Step), self.journal.mirrored());
        self.read(|catalog| catalog.view(&id))
    }

    /// Lists a restored worktree under its old name, unless another has that by now.
    fn take_in_restored(
        &self,
        repo: &RepoId,
        rescue: &RescueSummary,
        restored: Restored,
        key: Option<String>,
    ) -> Result<WorktreeId> {
        self.edit(|catalog| {
            catalog.repo(repo)?;
            // A survey may have come across it already.
            let listed = catalog.worktrees_of(repo).find(|tree| tree.record.path == restored.path);
            let id = listed.map(|tree| tree.record.id.clone()).unwrap_or_else(|| {
                let record = catalog.new_record(repo, restored.path.clone(), self);
                let id = record.id.clone();
                catalog.add_worktree(record);
                id
            });
            let name = &rescue.origin.name;
            let is_free = catalog.worktrees_of(repo).all(|tree| tree.record.name != *name);
            catalog.altered(&id, Instant::now());
            catalog.edit_worktree(&id, |tree| {
                if is_free {
                    tree.record.name.clone_from(name);
                }
                tree.record.base.clone_from(&rescue.origin.base);
                tree.record.key = key;
                tree.record.copies = restored.copies;
                tree.record.warnings = restored.warnings;
            })?;
            Ok(id)
        })
    }

    /// Deletes rescues for good.
    pub async fn drop_rescues(self: Arc<Self>, asked: RescueDrop) -> Result<Dropped> {
        match (&asked.ids, asked.older_than) {
            (None, None) => return Err(Error::invalid("name the rescues to drop, or an age")),
            (Some(ids), _) if ids.len() > limits::LISTED_RESCUES => {
                let message = format!("a drop takes at most {} ids", limits::LISTED_RESCUES);
                return Err(Error::invalid(message));
            }
            _ => {}
        }
        self.loaded().await?;
        let now = Timestamp::now().since(Timestamp::from_millis(0));
        let limit = asked
            .older_than
            .map(|age| Timestamp::from(std::time::UNIX_EPOCH + now.saturating_sub(age.0)));
        let ids: Option<BTreeSet<_>> = asked.ids.map(BTreeSet::from_iter);
        let wanted = ids.clone().map(Vec::from_iter);
        let found = self.find_rescues(asked.repo, wanted, limit.filter(|_| ids.is_none())).await?;
        ids.iter().flatten().try_for_each(|id| found.one(id).map(drop))?;

        let unread = found.problems.iter().filter(|_| ids.is_none());
        let mut warnings: Vec<_> = unread.map(|problem| problem.error.message.clone()).collect();
        warnings.extend(found.truncated.then(|| "there are more; drop again".to_owned()));
        let mut dropped = Vec::new();
        let mut failures = Vec::new();
        for (repo, rescue) in &found.rescues {
            if limit.is_some_and(|limit| rescue.created_at >= limit) {
                warnings.push(format!("{} is not that old, and stays", rescue.id));
                continue;
            }
            match self.drop_rescue(repo, rescue).await {
                Ok(()) => dropped.push(rescue.id.clone()),
                Err(error) => failures.push(error),
            }
        }
        if let Some(mut error) = failures.first().cloned() {
            error.message +=
                &format!(" (rescues dropped: {}; not dropped: {})", dropped.len(), failures.len());
            error
                .hint
                .get_or_insert_with(|| "fix that, as its owner if need be, and drop again".into());
            return Err(error.with("dropped", &dropped));
        }
        Ok(Dropped { dropped, warnings })
    }

    async fn drop_rescue(&self, repo: &RepoId, rescue: &RescueSummary) -> Result<()> {
        // A removal that is under way may be adding to it.
        if let Some(worktree) = &rescue.origin.id
            && self.read(|catalog| catalog.is_claimed(worktree))
        {
            let message = format!("the removal that made the rescue {} is under way", rescue.id);
            return Err(
                Error::new(Code::WorktreeUnavailable, message).hint("try again when it is done")
            );
        }
        let lane = self.lane(repo)?;
        let _turn = lane.rescues.lock().await;
        let store = self.rescue_store(repo)?;
        let site = Site { repo: store.repo.clone(), path: store.repo.common.clone() };
        self.run_long(repo, &site, DropRescue { store, id: rescue.id.clone() }).await?;
        tracing::info!(%repo, rescue = ?rescue.id, "dropped a rescue");
        Ok(())
    }

    fn rescue_store(&self, repo: &RepoId) -> Result<RescueStore> {
        let repo = self.location(repo)?;
        Ok(RescueStore { worktrees_dir: self.worktrees_dir(&repo), repo })
    }

    async fn find_rescues(
        &self,
        selector: Option<String>,
        ids: Option<Vec<String>>,
        saved_before: Option<Timestamp>,
    ) -> Result<Found> {
        let repos: Vec<_> = match selector {
            Some(selector) => vec![self.select_repo(&selector).await?],
            None => self.read(|catalog| catalog.repos().map(|it| it.record.id.clone()).collect()),
        };
        let read = |repo: RepoId| {
            let ids = ids.clone();
            async move {
                let job =
                    self.rescue_store(&repo).map(|store| ListRescues { store, ids, saved_before });
                let listed = async { self.run(&repo, Class::Quick, job?).await }.await;
                (repo, listed)
            }
        };
        let mut answers = stream::iter(repos).map(read).buffer_unordered(READS);
        let mut found = Found { rescues: Vec::new(), problems: Vec::new(), truncated: false };
        while let Some((repo, listed)) = answers.next().await {
            match listed {
                Ok(rescues) => {
                    found.rescues.extend(rescues.into_iter().map(|it| (repo.clone(), it)))
                }
                Err(error) => found.problems.push(RescueProblem { repo, error }),
            }
            found.rescues.sort_by_key(|(_, rescue)| std::cmp::Reverse(rescue.created_at));
            found.truncated |= found.rescues.len() > limits::LISTED_RESCUES;
            found.rescues.truncate(limits::LISTED_RESCUES);
        }
        Ok(found)
    }
}
