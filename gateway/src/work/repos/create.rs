//! Makes a worktree: on record first, then on disk, and taken back whole if that fails.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::WorktreeRecord;
use berth_shared::ipc::repo::{Create, Location, Prepare, Site, Undo};
use berth_shared::methods::WorktreeCreate;
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Hooks, Worktree};
use berth_shared::{Code, Error, Result, limits};
use futures_util::future::{FutureExt, OptionFuture};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::catalog::folder_name;
use super::hook::Kind;
use super::lane::{Class, LONG_DEADLINE};
use super::{Repos, absolute};
use crate::work::disk::is_passing;

/// Between attempts to take back a create on a disk that does not answer. Most fail in memory.
const UNDO_PAUSE: Duration = Duration::from_secs(1);
/// How long a failed create holds its error back for its worker to end.
const ENDING: Duration = Duration::from_secs(5);
/// The kernel stamps files by a clock that ticks every 10 ms at worst.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

impl Repos {
    pub async fn create(self: Arc<Self>, asked: WorktreeCreate) -> Result<Worktree> {
        check(&asked)?;
        let repo = self.select_repo(&asked.repo).await?;
        let lane = self.lane(&repo)?;
        let name_turn = lane.names.get(&asked.name, Arc::default).lock_owned().await;
        let key_turn = asked.key.as_ref().map(|key| lane.keys.get(key, Arc::default).lock_owned());
        let key_turn = OptionFuture::from(key_turn).await;
        let id = match self.keyed(asked.key.as_ref()) {
            Some(id) => id,
            None => self.make(&repo, &asked).await?,
        };
        drop((name_turn, key_turn));
        if asked.no_wait != Some(true) {
            self.hook_result(&id, Kind::Setup).await?;
        }
        self.read(|catalog| catalog.view(&id))
    }

    fn keyed(&self, key: Option<&String>) -> Option<WorktreeId> {
        self.read(|catalog| {
            let mut records =
                catalog.trees().map(|tree| &tree.record).filter(|record| !record.creating);
            records
                .find(|record| key.is_some() && record.key.as_ref() == key)
                .map(|record| record.id.clone())
        })
    }

    async fn make(self: &Arc<Self>, repo: &RepoId, asked: &WorktreeCreate) -> Result<WorktreeId> {
        let lane = self.lane(repo)?;
        let mut turn = Some(lane.creating.lock().await);
        let location =
            self.read(|catalog| catalog.repo(repo).map(|entry| entry.record.location.clone()))?;
        let path = asked
            .path
            .as_deref()
            .map_or_else(|| Ok(self.usual_path(&location, &asked.name)), absolute)?;
        let (branch, existing) = (asked.name.clone(), asked.existing == Some(true));
        let job = Prepare {
            site: Site { repo: location.clone(), path },
            branch: branch.clone(),
            base: asked.base.clone(),
            existing,
        };
        let prepared = self.run(repo, Class::Step, job).await?;
        let needed = |hooks: &Hooks| {
            hooks.setup.is_some() || !hooks.copy.is_empty() || !hooks.link.is_empty()
        };
        let hooks = match asked.no_hooks {
            Some(true) => None,
            _ if asked.trust_once == Some(true) => prepared.hooks?.filter(needed),
            _ => self.allowed(repo, prepared.hooks?.filter(needed))?,
        };

        let around = self.surroundings();
        let id = self.edit(|catalog| {
            catalog.repo(repo)?;
            if let Some(other) = catalog.trees().find(|tree| tree.record.path == prepared.path) {
                let message = format!(
                    "the worktree {} is still listed at {:?}",
                    other.record.id, prepared.path
                );
                return Err(Error::new(Code::AlreadyExists, message).hint("remove it first"));
            }
            if catalog.trees().count() >= limits::WORKTREES {
                let message = format!("there are {} worktrees already", limits::WORKTREES);
                return Err(Error::new(Code::LimitReached, message));
            }
            let record = WorktreeRecord {
                name: asked.name.clone(),
                branch: Some(branch.clone()),
                base: prepared.base,
                key: asked.key.clone(),
                creating: true,
                ..catalog.new_record(repo, prepared.path.clone(), &around)
            };
            let id = record.id.clone();
            catalog.add_tree(record);
            Ok(id)
        })?;
        if let Err(error) = self.committed().await {
            self.edit(|catalog| catalog.forget_tree(&id, Instant::now()));
            return Err(error);
        }

        let (copy, link) = hooks
            .as_ref()
            .map(|hooks| (hooks.copy.clone(), hooks.link.clone()))
            .unwrap_or_default();
        let site = Site { repo: location, path: prepared.path };
        let commit = (!existing).then_some(prepared.commit);
        let job = Create { site, id: id.clone(), branch, commit, copy, link };
        let copies = match self.run_create(repo, job, || turn = None).await {
            Ok(copies) => copies,
            Err((error, gone)) => {
                let _turn = match turn {
                    Some(turn) => turn,
                    None => lane.creating.lock().await,
                };
                self.take_back(id, &error, gone).await;
                return Err(error);
            }
        };
        let hooks = hooks.filter(|hooks| hooks.setup.is_some());
        self.edit(|catalog| {
            catalog.altered(&id, Instant::now());
            catalog.edit_tree(&id, |tree| {
                (tree.record.creating, tree.record.copies) = (false, copies);
                tree.record.setup = hooks.as_ref().map(|hooks| self.hook_run(hooks));
            })
        })?;
        // The worktree is whole whatever these say; they fill in its commit and make it last.
        let _ = tokio::join!(self.survey(repo, Class::Step), self.mirrored());
        if let Some(hooks) = hooks {
            let started = self.start_hook(&id, Kind::Setup, &hooks).await;
            tokio::spawn(self.clone().attend_setup(id.clone()));
            started?;
        }
        Ok(id)
    }

    fn usual_path(&self, repo: &Location, name: &str) -> PathBuf {
        let shelf = match &self.config.dir {
            Some(dir) => dir.join(folder_name(&repo.main)),
            None => repo.main.with_added_extension("worktrees"),
        };
        shelf.join(name.replace('/', "-"))
    }

    /// Undoes a create that has failed: at once if it can, and never before its worker has gone.
    async fn take_back(
        self: &Arc<Self>,
        id: WorktreeId,
        error: &Error,
        gone: Option<CancellationToken>,
    ) {
        let ended =
            move || OptionFuture::from(gone.clone().map(CancellationToken::cancelled_owned));
        let unanswered = matches!(error.code, Code::WorkerUnreachable | Code::Timeout);
        let has_ended = !is_passing(error) && timeout(ENDING, ended()).await.is_ok();
        if !has_ended || !self.undo(&id, unanswered).await {
            let repos = self.clone();
            tokio::spawn(ended().then(move |_| repos.keep_undoing(id)));
        }
    }

    /// For a create that an earlier gateway left unfinished, or whose disk has stalled.
    pub(super) async fn keep_undoing(self: Arc<Self>, id: WorktreeId) {
        while !self.undo(&id, true).await {
            tokio::time::sleep(UNDO_PAUSE).await;
        }
    }

    /// False if it has to be tried again.
    pub(super) async fn undo(&self, id: &WorktreeId, may_have_finished: bool) -> bool {
        let found = self
            .read(|catalog| Some((catalog.site(id).ok()?, catalog.tree(id).ok()?.record.clone())));
        let Some(((repo, site), record)) = found else { return true };
        let began = UNIX_EPOCH + record.created_at.since(Timestamp::from_millis(0));
        let job = Undo {
            site: site.clone(),
            id: id.clone(),
            branch: record.name,
            began: began - FILE_CLOCK_LAG,
            ended_by: began + LONG_DEADLINE,
        };
        let problem = match self.run_long(&repo, &site, job).await {
            Err(error) if is_passing(&error) => return false,
            Err(error) => format!("it is half made, and could not be taken back: {error}"),
            Ok(false) if may_have_finished => {
                "its create was interrupted, so no setup hook has run".to_owned()
            }
            Ok(_) => {
                self.edit(|catalog| catalog.forget_tree(id, Instant::now()));
                return true;
            }
        };
        self.edit(|catalog| {
            catalog.altered(id, Instant::now());
            let _ = catalog.edit_tree(id, |tree| {
                (tree.record.creating, tree.record.problem) = (false, Some(problem))
            });
        });
        true
    }
}

/// What can be told without git, which then judges the name as a branch.
fn check(asked: &WorktreeCreate) -> Result<()> {
    let texts = [
        ("name", Some(&asked.name), limits::NAME_BYTES),
        ("base", asked.base.as_ref(), limits::PATH_BYTES),
        ("key", asked.key.as_ref(), limits::LABEL_BYTES),
    ];
    for (what, text, limit) in texts {
        if let Some(text) =
            text.filter(|text| text.is_empty() || text.len() > limit || text.contains('\0'))
        {
            return Err(Error::invalid(format!(
                "the {what} {} must have 1 to {limit} bytes, and no NUL",
                quote(text)
            )));
        }
    }
    if asked.existing == Some(true) && asked.base.is_some() {
        return Err(Error::invalid("an existing branch takes no base"));
    }
    Ok(())
}
