//! The methods that need no more than the catalog and one disk job.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::RepoRecord;
use berth_shared::ipc::repo::{ListFolder, Locate, Patch, ReadFile, Resolve, Site};
use berth_shared::methods::{
    Changes, Diff, FileContent, FilesList, FilesRead, GitDiff, GitStatus, HookReview, Listing,
    RepoAdd, RepoRemoved, RepoRm, RepoTrust, Worktrees,
};
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Repo, Worktree};
use berth_shared::{Code, Error, Result, limits, methods};

use super::catalog::{Catalog, Selector};
use super::lane::Class;
use super::{Repos, absolute};

impl Repos {
    /// Reads a selector. A path that is not spelt as the catalog has it goes to the disk.
    pub(super) async fn resolve(&self, text: &str) -> Result<Selector> {
        let mut selector = Selector::parse(text)?;
        self.loaded().await?;
        if let Some(path) = selector.path_mut()
            && !self.read(|catalog| catalog.trees().any(|tree| tree.record.path == *path))
        {
            match self.run_at(&path.clone(), Resolve { path: path.clone() }).await {
                Ok(resolved) => *path = resolved,
                // On a stalled disk its spelling has to do, so that the lists stay within reach.
                Err(_) if self.repo_holding(path).is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(selector)
    }

    pub(super) fn repo_holding(&self, path: &Path) -> Option<RepoId> {
        self.read(|catalog| catalog.holding(path).map(|tree| tree.record.repo.clone()))
    }

    pub async fn select_repo(&self, text: &str) -> Result<RepoId> {
        let selector = self.resolve(text).await?;
        self.read(|catalog| catalog.select_repo(&selector))
    }

    pub async fn select_tree(&self, text: &str) -> Result<WorktreeId> {
        let selector = self.resolve(text).await?;
        self.read(|catalog| catalog.select_tree(&selector))
    }

    pub(super) async fn select_site(&self, text: &str) -> Result<(RepoId, Site)> {
        let id = self.select_tree(text).await?;
        self.read(|catalog| catalog.site(&id))
    }

    pub async fn add(self: Arc<Self>, RepoAdd { path }: RepoAdd) -> Result<Repo> {
        let path = absolute(&path)?;
        self.loaded().await?;
        let location = self.run_at(&path.clone(), Locate { path }).await?;
        let (id, new) = self.edit(|catalog| {
            let known = catalog.repos().find(|repo| repo.record.location.main == location.main);
            if let Some(id) = known.map(|known| known.record.id.clone()) {
                // The folder may hold another clone by now.
                return catalog
                    .edit_repo(&id, |repo| repo.record.location = location)
                    .map(|()| (id, false));
            }
            if catalog.repos().count() >= limits::REPOS {
                let message = format!("there are {} repositories already", limits::REPOS);
                return Err(
                    Error::new(Code::LimitReached, message).hint("forget one with `berth repo rm`")
                );
            }
            let id = RepoId::generate();
            let record = RepoRecord {
                id: id.clone(),
                location,
                trusted: None,
                added_at: Timestamp::now(),
                notes: Default::default(),
            };
            catalog.add_repo(record, Instant::now());
            Ok((id, true))
        })?;
        self.open_lane(&id);
        let (stored, surveyed) = tokio::join!(self.committed(), self.survey(&id, Class::Quick));
        if let Err(error) = stored.and(surveyed) {
            if new {
                self.forget(&id);
            }
            return Err(error);
        }
        self.read(|catalog| catalog.repo(&id).map(|repo| repo.view()))
    }

    pub fn list_repos(&self) -> methods::Repos {
        let loading = !self.is_loaded();
        methods::Repos { repos: self.read(Catalog::repo_views), loading }
    }

    pub async fn remove_repo(self: Arc<Self>, RepoRm { id }: RepoRm) -> Result<RepoRemoved> {
        let selector = self.resolve(&id).await?;
        let found = self.read(|catalog| match catalog.select_repo(&selector) {
            Err(error) if error.code == Code::NotFound && catalog.repo_is_gone(&selector) => {
                Ok(None)
            }
            found => found.map(Some),
        })?;
        if let Some(id) = &found {
            self.server().journal.check_store()?;
            let panes = self.idle_panes(id)?;
            self.forget(id);
            for terminal in &panes {
                self.close(terminal).await?;
            }
        }
        // The mirror outlives a crash, so its copy must not say otherwise.
        let _ = self.mirrored().await;
        self.committed().await?;
        Ok(RepoRemoved { id: found, removed: true })
    }

    /// The ended terminals of a repository in which nothing is under way.
    fn idle_panes(&self, repo: &RepoId) -> Result<Vec<berth_shared::ids::TerminalId>> {
        let trees: Vec<_> = self.read(|catalog| {
            let records = catalog.trees_of(repo).map(|tree| &tree.record);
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

    pub async fn review(&self, selector: &str) -> Result<HookReview> {
        let repo = self.select_repo(selector).await?;
        self.survey(&repo, Class::Quick).await?;
        self.read(|catalog| {
            let entry = catalog.repo(&repo)?;
            let hooks = entry.hooks.clone()?;
            Ok(HookReview {
                trusted: hooks.as_ref().is_some_and(|hooks| entry.trusts(hooks)),
                hooks,
                repo,
            })
        })
    }

    pub async fn trust(self: Arc<Self>, asked: RepoTrust) -> Result<HookReview> {
        if asked.revoke == Some(true) {
            let repo = self.select_repo(&asked.id).await?;
            let hooks = self.edit(|catalog| {
                catalog.edit_repo(&repo, |entry| {
                    entry.record.trusted = None;
                    entry.hooks.clone().unwrap_or_default()
                })
            })?;
            return self.committed().await.map(|()| HookReview { repo, hooks, trusted: false });
        }
        let review = self.review(&asked.id).await?;
        let Some(hooks) = &review.hooks else { return Ok(review) };
        if asked.hash.is_some_and(|read| read != hooks.hash) {
            return Err(hooks.untrusted(&review.repo));
        }
        let pin = |hash| {
            self.edit(|catalog| {
                catalog.edit_repo(&review.repo, |entry| {
                    std::mem::replace(&mut entry.record.trusted, hash)
                })
            })
        };
        let before = pin(Some(hooks.hash.clone()))?;
        if let Err(error) = self.committed().await {
            return pin(before).and(Err(error));
        }
        Ok(HookReview { trusted: true, ..review })
    }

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

    pub async fn show(&self, selector: &str) -> Result<Worktree> {
        let id = self.select_tree(selector).await?;
        self.read(|catalog| catalog.view(&id))
    }

    pub async fn changes(&self, asked: GitStatus) -> Result<Changes> {
        self.status(&self.select_tree(&asked.worktree).await?, Class::Quick).await
    }

    pub async fn diff(&self, GitDiff { worktree, path, staged, base }: GitDiff) -> Result<Diff> {
        if base.as_ref().is_some_and(|base| base.contains('\0') || base.len() > limits::PATH_BYTES)
        {
            return Err(Error::invalid("the base is not the name of a commit"));
        }
        let (repo, site) = self.select_site(&worktree).await?;
        self.run(&repo, Class::Quick, Patch { site, path, staged: staged == Some(true), base })
            .await
    }

    pub async fn list_files(&self, FilesList { worktree, path }: FilesList) -> Result<Listing> {
        let (repo, site) = self.select_site(&worktree).await?;
        self.run(
            &repo,
            Class::Quick,
            ListFolder { root: site.path, path: path.unwrap_or_default() },
        )
        .await
    }

    pub async fn read_file(
        &self,
        FilesRead { worktree, path, offset }: FilesRead,
    ) -> Result<FileContent> {
        let (repo, site) = self.select_site(&worktree).await?;
        self.run(
            &repo,
            Class::Quick,
            ReadFile { root: site.path, path, offset: offset.unwrap_or(0) },
        )
        .await
    }
}
