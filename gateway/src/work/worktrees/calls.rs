//! The methods that need no more than the catalog and one disk job.

use std::path::Path;
use std::sync::Arc;

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::repo::{ListFolder, ReadFile, Resolve, Site};
use berth_shared::methods::{
    Changes, FileContent, FilesList, FilesRead, GitStatus, HookReview, Listing, RepoRemoved,
    RepoRm, RepoTrust, Worktrees,
};
use berth_shared::terminal::State;
use berth_shared::worktree::Worktree;
use berth_shared::{Code, Error, Result, methods};

use super::WorktreeService;
use super::catalog::{Catalog, Selector};
use super::folders::RepoJob;
use super::lane::Class;

impl WorktreeService {
    /// Reads a selector. A path that is not spelt as the catalog has it goes to the disk, and
    /// so does a selector that fits nothing, since git may have changed a name a moment ago.
    pub(super) async fn resolve(&self, text: &str) -> Result<Selector> {
        let mut selector = Selector::parse(text, |path| self.absolute(path))?;
        self.loaded().await?;
        if let Some(path) = selector.path_mut()
            && !self.read(|catalog| catalog.worktrees().any(|tree| tree.record.path == *path))
        {
            match self.run_at(&path.clone(), Resolve { path: path.clone() }).await {
                Ok(resolved) => *path = resolved,
                // On a stalled disk its spelling has to do, so that the lists stay within reach.
                Err(_) if self.repo_holding(path).is_some() => {}
                Err(error) => return Err(error),
            }
        }
        self.refresh(self.read(|catalog| catalog.worth_surveying_for(&selector))).await;
        Ok(selector)
    }

    /// The repository with a worktree that holds `path`, by the catalog alone.
    pub(super) fn repo_holding(&self, path: &Path) -> Option<RepoId> {
        self.read(|catalog| catalog.holding(path).map(|tree| tree.record.repo.clone()))
    }

    /// The id of the one repository that a selector names. It may read the disk.
    pub async fn select_repo(&self, text: &str) -> Result<RepoId> {
        let selector = self.resolve(text).await?;
        self.read(|catalog| catalog.select_repo(&selector))
    }

    /// The id of the one worktree that a selector names. It may read the disk.
    pub async fn select_worktree(&self, text: &str) -> Result<WorktreeId> {
        let selector = self.resolve(text).await?;
        self.read(|catalog| catalog.select_worktree(&selector))
    }

    /// The repository and the location on disk of the worktree that a selector names.
    pub(super) async fn select_site(&self, text: &str) -> Result<(RepoId, Site)> {
        let id = self.select_worktree(text).await?;
        self.read(|catalog| catalog.site(&id))
    }

    /// All repositories, from memory, and whether the store has yet to be read.
    pub fn list_repos(&self) -> methods::Repos {
        let loading = !self.is_loaded();
        methods::Repos { repos: self.read(Catalog::repo_views), loading }
    }

    /// Forgets a repository and closes its ended terminals. Fails if one still runs.
    pub async fn remove_repo(self: Arc<Self>, RepoRm { id }: RepoRm) -> Result<RepoRemoved> {
        let selector = self.resolve(&id).await?;
        let found = self.read(|catalog| match catalog.select_repo(&selector) {
            Err(error) if error.code == Code::NotFound && catalog.repo_is_gone(&selector) => {
                Ok(None)
            }
            found => found.map(Some),
        })?;
        if let Some(id) = &found {
            self.journal.check_store()?;
            let panes = self.idle_panes(id)?;
            self.forget(id);
            for terminal in &panes {
                self.terminals.close(terminal).await?;
            }
        }
        // The mirror outlives a crash, so its copy must not say otherwise.
        let _ = self.journal.mirrored().await;
        self.journal.committed().await?;
        Ok(RepoRemoved { id: found, removed: true })
    }

    /// The ended terminals of a repository in which nothing is under way.
    fn idle_panes(&self, repo: &RepoId) -> Result<Vec<berth_shared::ids::TerminalId>> {
        let trees: Vec<_> = self.read(|catalog| {
            let records = catalog.worktrees_of(repo).map(|tree| &tree.record);
            records
                .map(|tree| (tree.id.clone(), tree.creating || catalog.is_claimed(&tree.id)))
                .collect()
        });
        let mut panes = Vec::new();
        for (id, busy) in trees {
            if busy {
                let message = format!("its worktree {id} is being made or removed");
                return Err(Error::new(Code::WorktreeUnavailable, message)
                    .hint("try again when that is done"));
            }
            for terminal in self.terminals_of(&id).into_iter().filter(|it| it.worktree.is_some()) {
                if terminal.state != State::Ended {
                    let message =
                        format!("the terminal {} still runs in {:?}", terminal.id, terminal.cwd);
                    return Err(Error::new(Code::StillRunning, message).hint("close it first"));
                }
                panes.push(terminal.id);
            }
        }
        Ok(panes)
    }

    /// Reads a repository's hooks from disk, and says whether they are trusted.
    pub async fn review(&self, selector: &str) -> Result<HookReview> {
        let repo = self.select_repo(selector).await?;
        self.survey(&repo, Class::Quick).await?;
        self.read(|catalog| {
            let entry = catalog.repo(&repo)?;
            let hooks = entry.hooks.clone()?;
            let trusted = hooks.as_ref().is_some_and(|hooks| entry.trusts(hooks));
            Ok(HookReview { repo, hooks, trusted })
        })
    }

    /// Trusts the hooks as they stand, or revokes trust. Fails if `hash` is not theirs.
    pub async fn trust(self: Arc<Self>, asked: RepoTrust) -> Result<HookReview> {
        if asked.revoke == Some(true) {
            let repo = self.select_repo(&asked.id).await?;
            let hooks = self.edit_repo(&repo, |entry| {
                entry.record.trusted = None;
                entry.hooks.clone().unwrap_or_default()
            })?;
            return self.journal.committed().await.map(|()| HookReview {
                repo,
                hooks,
                trusted: false,
            });
        }
        let review = self.review(&asked.id).await?;
        let Some(hooks) = &review.hooks else { return Ok(review) };
        if asked.hash.is_some_and(|read| read != hooks.hash) {
            return Err(hooks.untrusted(&review.repo));
        }
        let pin = |hash| {
            self.edit_repo(&review.repo, |entry| std::mem::replace(&mut entry.record.trusted, hash))
        };
        let before = pin(Some(hooks.hash.clone()))?;
        if let Err(error) = self.journal.committed().await {
            return pin(before).and(Err(error));
        }
        Ok(HookReview { trusted: true, ..review })
    }

    /// The worktrees of one repository or of all, from the catalog, with the age of that list.
    pub async fn list(&self, repo: Option<&str>) -> Result<Worktrees> {
        let only = match repo {
            Some(selector) => Some(self.select_repo(selector).await?),
            None => None,
        };
        let loading = !self.is_loaded();
        Ok(self.read(|catalog| {
            let repos =
                catalog.repos().filter(|repo| only.as_ref().is_none_or(|id| repo.record.id == *id));
            let oldest = repos.map(|repo| repo.probed).min().flatten();
            let age_ms = oldest.map(|probed| probed.elapsed().as_millis() as u64);
            Worktrees { worktrees: catalog.views(only.as_ref()), loading, age_ms }
        }))
    }

    /// The worktree that a selector names, as the catalog has it.
    pub async fn show(&self, selector: &str) -> Result<Worktree> {
        let id = self.select_worktree(selector).await?;
        self.read(|catalog| catalog.view(&id))
    }

    /// A worktree's changed files, read now.
    pub async fn changes(&self, asked: &GitStatus) -> Result<Changes> {
        let id = self.select_worktree(&asked.worktree).await?;
        self.following_moves(&id, || self.status(&id, Class::Quick)).await
    }

    /// The entries of one folder of a worktree.
    pub async fn list_files(&self, FilesList { worktree, path }: FilesList) -> Result<Listing> {
        let path = path.unwrap_or_default();
        self.read_in(&worktree, |site| ListFolder { root: site.path, path: path.clone() }).await
    }

    /// A piece of one file of a worktree.
    pub async fn read_file(&self, asked: FilesRead) -> Result<FileContent> {
        let FilesRead { worktree, path, offset } = asked;
        let offset = offset.unwrap_or(0);
        self.read_in(&worktree, |site| ReadFile { root: site.path, path: path.clone(), offset })
            .await
    }

    /// Runs a read in the worktree that `selector` names, wherever that is by now.
    pub(super) async fn read_in<J: RepoJob>(
        &self,
        selector: &str,
        job: impl Fn(Site) -> J,
    ) -> Result<J::Output> {
        let id = self.select_worktree(selector).await?;
        let attempt = || async {
            let (repo, site) = self.read(|catalog| catalog.site(&id))?;
            self.run(&repo, Class::Quick, job(site)).await
        };
        self.following_moves(&id, attempt).await
    }
}
