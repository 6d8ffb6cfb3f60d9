//! Makes a worktree: on record first, then on disk, and rolled back whole if that fails.

mod fetch;
mod roll_back;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::{PendingAgent, WorktreeRecord};
use berth_shared::ipc::repo::{Create, Location, Prepare, Site};
use berth_shared::methods::WorktreeCreate;
use berth_shared::worktree::{Hooks, Worktree};
use berth_shared::{Code, Error, Result, limits};
use futures_util::future::OptionFuture;

use super::WorktreeService;
use super::catalog::Catalog;
use super::hook::Kind;
use super::lane::Class;

impl WorktreeService {
    /// Makes a worktree, or returns the one that was made for the same key.
    /// With `agent` it is marked for an agent, and one that bears the same mark and name is
    /// returned.
    pub async fn create(
        self: Arc<Self>,
        asked: WorktreeCreate,
        agent: Option<PendingAgent>,
    ) -> Result<Worktree> {
        check(&asked)?;
        let repo = self.select_repo(&asked.repo).await?;
        let lane = self.lane(&repo)?;
        let name_turn = lane.names.get(&asked.name, Arc::default).lock_owned().await;
        let key_turn = asked.key.as_ref().map(|key| lane.keys.get(key, Arc::default).lock_owned());
        let key_turn = OptionFuture::from(key_turn).await;
        self.await_roll_back(&repo, &asked.name).await?;
        let pending = agent.and_then(|agent| self.pending(&repo, &asked.name, agent));
        let id = match pending.map(|it| it.id).or_else(|| self.keyed(asked.key.as_ref())) {
            Some(id) => self.finish_interrupted(&id, &asked).await.map(|()| id)?,
            None => self.make(&repo, &asked, agent).await?,
        };
        drop((name_turn, key_turn));
        if asked.no_wait != Some(true) {
            self.hook_result(&id, Kind::Setup).await?;
        }
        self.read(|catalog| catalog.view(&id))
    }

    /// The worktree that was made for this key.
    pub fn keyed(&self, key: Option<&String>) -> Option<WorktreeId> {
        let key = key?;
        self.read(|catalog| {
            let mut records = catalog.worktrees().map(|tree| &tree.record);
            Some(records.find(|it| !it.creating && it.key.as_ref() == Some(key))?.id.clone())
        })
    }

    async fn make(
        self: &Arc<Self>,
        repo: &RepoId,
        asked: &WorktreeCreate,
        agent_start: Option<PendingAgent>,
    ) -> Result<WorktreeId> {
        let lane = self.lane(repo)?;
        let mut warnings = Vec::new();
        if asked.fetch == Some(true) {
            warnings = self.fetch_remotes(repo, asked).await?;
        }
        self.refresh_if_bare(repo).await;
        let mut turn = Some(lane.creating.lock().await);
        let location = self.location(repo)?;
        let path = match &asked.path {
            Some(path) => self.absolute(path)?,
            None => self.worktrees_dir(&location).join(asked.name.replace('/', "-")),
        };
        let branch = asked.name.clone();
        let job = Prepare {
            site: Site { repo: location.clone(), path },
            branch: branch.clone(),
            base: asked.base.clone(),
            existing: asked.existing == Some(true),
        };
        let prepared = self.run(repo, Class::Step, job).await?;
        let hooks = self.hooks_for(repo, asked, prepared.hooks)?;
        warnings.extend(prepared.warnings);

        let id = self.edit(|catalog| {
            catalog.repo(repo)?;
            check_room(catalog, &prepared.path)?;
            let record = WorktreeRecord {
                name: asked.name.clone(),
                branch: Some(branch.clone()),
                base: prepared.base,
                key: asked.key.clone(),
                agent_start,
                creating: true,
                warnings,
                ..catalog.new_record(repo, prepared.path.clone(), &**self)
            };
            let id = record.id.clone();
            catalog.add_worktree(record);
            Ok::<_, Error>(id)
        })?;
        if let Err(error) = self.journal.committed().await {
            self.edit(|catalog| catalog.forget_worktree(&id, Instant::now()));
            return Err(error);
        }

        let (copy, link) = hooks
            .as_ref()
            .filter(|_| location.checkout().is_some())
            .map(|hooks| (hooks.copy.clone(), hooks.link.clone()))
            .unwrap_or_default();
        let site = Site { repo: location, path: prepared.path };
        let job = Create {
            site,
            id: id.clone(),
            branch,
            commit: prepared.commit,
            track: prepared.track,
            copy,
            link,
        };
        let created = match self.run_create(repo, job, || turn = None).await {
            Ok(created) => created,
            Err((error, gone)) => {
                let _turn = match turn {
                    Some(turn) => turn,
                    None => lane.creating.lock().await,
                };
                return Err(self.roll_back(id, error, gone).await);
            }
        };
        let complete = |record: &mut WorktreeRecord| {
            record.creating = false;
            record.copies = created.copies;
            record.warnings.extend(created.warnings);
        };
        self.set_up(repo, &id, hooks, complete).await?;
        Ok(id)
    }

    /// The hooks that this create is to use, if they ask anything of a create.
    fn hooks_for(
        &self,
        repo: &RepoId,
        asked: &WorktreeCreate,
        found: Result<Option<Hooks>>,
    ) -> Result<Option<Hooks>> {
        let needed = |hooks: &Hooks| {
            hooks.setup.is_some() || !hooks.copy.is_empty() || !hooks.link.is_empty()
        };
        match asked.no_hooks {
            Some(true) => Ok(None),
            _ if asked.trust_once == Some(true) => Ok(found?.filter(needed)),
            _ => self.allowed(repo, found?.filter(needed)),
        }
    }

    /// Puts a finished checkout on record, by `complete`, and starts its setup hook.
    async fn set_up(
        self: &Arc<Self>,
        repo: &RepoId,
        id: &WorktreeId,
        hooks: Option<Hooks>,
        complete: impl FnOnce(&mut WorktreeRecord),
    ) -> Result<()> {
        let hooks = hooks.filter(|hooks| hooks.setup.is_some());
        self.edit(|catalog| {
            catalog.altered(id, Instant::now());
            catalog.edit_worktree(id, |tree| {
                complete(&mut tree.record);
                tree.record.setup = hooks.as_ref().map(|hooks| self.hook_run(hooks));
            })
        })?;
        // The worktree is whole whatever these say; they fill in its commit and make it last.
        let _ = tokio::join!(self.survey(repo, Class::Step), self.journal.mirrored());
        if let Some(hooks) = hooks {
            let started = self.start_hook(id, Kind::Setup, &hooks).await;
            tokio::spawn(self.clone().follow_setup(id.clone()));
            started?;
        }
        Ok(())
    }

    /// Runs the setup hook that a crash kept from the create which this one repeats.
    async fn finish_interrupted(
        self: &Arc<Self>,
        id: &WorktreeId,
        asked: &WorktreeCreate,
    ) -> Result<()> {
        let Worktree { repo, problem, .. } = self.read(|catalog| catalog.view(id))?;
        if problem.as_deref() != Some(roll_back::INTERRUPTED) {
            return Ok(());
        }
        self.survey(&repo, Class::Step).await?;
        let found = self.read(|catalog| catalog.repo(&repo)?.hooks.clone());
        let hooks = self.hooks_for(&repo, asked, found)?;
        self.set_up(&repo, id, hooks, |record| record.problem = None).await
    }

    /// The folder that a repository's new worktrees go in.
    pub(super) fn worktrees_dir(&self, repo: &Location) -> PathBuf {
        self.config.dir.as_ref().map_or_else(|| repo.worktrees_dir(), |dir| dir.join(repo.name()))
    }
}

/// Fails unless the catalog can take a new worktree at `path`.
pub(super) fn check_room(catalog: &Catalog, path: &Path) -> Result<()> {
    if let Some(other) = catalog.worktrees().find(|tree| tree.record.path == path) {
        let message = format!("the worktree {} is listed at {path:?}", other.record.id);
        return Err(Error::new(Code::AlreadyExists, message)
            .hint("name another folder with --path, or remove it first"));
    }
    if catalog.worktrees().count() >= limits::WORKTREES {
        let message = format!("there are {} worktrees already", limits::WORKTREES);
        return Err(Error::new(Code::LimitReached, message));
    }
    Ok(())
}

/// Fails for a key that a worktree cannot have.
pub(super) fn check_key(key: Option<&String>) -> Result<()> {
    const RESERVED: &str = WorktreeRecord::RESERVED_KEY_PREFIX;
    check_text("key", key, limits::LABEL_BYTES)?;
    if key.is_some_and(|key| key.starts_with(RESERVED)) {
        return Err(Error::invalid(format!("a key cannot begin with {RESERVED:?}")));
    }
    Ok(())
}

/// Fails for a text that is given, and is empty, too long or holds a NUL.
fn check_text(what: &str, text: Option<&String>, limit: usize) -> Result<()> {
    let is_unfit = |text: &&String| text.is_empty() || text.len() > limit || text.contains('\0');
    let Some(text) = text.filter(is_unfit).map(|text| quote(text)) else { return Ok(()) };
    Err(Error::invalid(format!("the {what} {text} must have 1 to {limit} bytes, and no NUL")))
}

/// What can be told without git, which then judges the name as a branch.
fn check(asked: &WorktreeCreate) -> Result<()> {
    check_text("name", Some(&asked.name), limits::NAME_BYTES)?;
    check_text("base", asked.base.as_ref(), limits::PATH_BYTES)?;
    check_key(asked.key.as_ref())?;
    if asked.existing == Some(true) && asked.base.is_some() {
        return Err(Error::invalid("an existing branch takes no base"));
    }
    Ok(())
}
