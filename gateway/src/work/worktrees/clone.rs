//! Clones a repository in a disk worker, and sees to it that an unfinished clone leaves nothing.
//!
//! A clone's draft is on record before git starts, so the next gateway can delete what even a power
//! cut has left. It takes no turn of any repository, so it delays no other job.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::git_url::GitUrl;
use berth_shared::ids::RepoId;
use berth_shared::ipc::clone::{CloneRepo, DiscardDraft, Draft};
use berth_shared::ipc::record::{Key, Record};
use berth_shared::methods::{
    CloneProgress, CloneStep, Done, RepoClone, RepoCloneCancel, RepoCloneProgress,
};
use berth_shared::worktree::Repo;
use berth_shared::{Code, Error, Result};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::lane::LONG_DEADLINE;
use super::{WorktreeService, lock};
use crate::in_use::InUse;
use crate::work::storage::journal::Write;
use crate::work::workers::disk::{Stuck, Worker};
use crate::work::workers::slots::Slots;

/// Where a clone goes unless its caller names a folder.
const DEFAULT_PARENT: &str = "~/src";
/// Clones at once. More would only share the same link and disk.
const CLONES: usize = 4;
/// How long a remote may take to start sending. Later, git may be silent for [`LONG_DEADLINE`].
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a failed clone holds its error back for its files to go.
const DISCARD_WAIT: Duration = Duration::from_secs(10);

/// The clones that are under way.
#[derive(Default)]
pub struct Clones {
    /// By folder and address.
    running: InUse<(PathBuf, String), Running>,
    /// The drafts that a task of this gateway is filling or deleting.
    drafts: Mutex<HashSet<RepoId>>,
    slots: Slots<CLONES>,
    stuck: Stuck,
}

/// What the calls about one clone share.
#[derive(Default)]
struct Running {
    /// Held throughout, so that a repeat waits for the outcome of the first.
    turn: tokio::sync::Mutex<()>,
    step: Mutex<Option<CloneStep>>,
    /// Stops the calls that have come so far. A cancel puts a new one in its place.
    cancelled: Mutex<CancellationToken>,
}

/// A checked request.
struct Target {
    url: GitUrl,
    path: PathBuf,
    running: Arc<Running>,
}

impl WorktreeService {
    /// Clones a repository and adds it.
    pub async fn clone_repo(self: Arc<Self>, asked: RepoClone) -> Result<Repo> {
        let target = self.target(&asked.url, asked.path.as_deref())?;
        let cancelled = lock(&target.running.cancelled).clone();
        let _turn = target.running.turn.lock().await;
        self.loaded().await?;
        self.read(|catalog| catalog.check_room_for(&target.path))?;
        let slot = self.clones.slots.try_acquire().map_err(|_| {
            Error::new(Code::Busy, format!("{CLONES} clones are under way already"))
                .hint("try again when one has ended")
        })?;
        let draft = Draft { id: RepoId::generate(), path: target.path.clone() };
        lock(&self.clones.drafts).insert(draft.id.clone());
        self.journal.write(vec![Write::Put(Record::Draft(draft.clone()))]);
        let mut worker = None;
        let cloned = cancelled.run_until_cancelled(self.fill(&target, &draft, &mut worker)).await;
        let cloned = cloned.unwrap_or_else(|| {
            Err(Error::new(Code::GitFailed, format!("the clone of {} was cancelled", target.url)))
        });
        let discarded = tokio::spawn(self.clone().discard(draft, worker.map(Worker::end)));
        let _ = timeout(DISCARD_WAIT, discarded).await;
        *lock(&target.running.step) = None;
        drop(slot);
        cloned?;
        self.add_folder(target.path.clone()).await
    }

    /// How far the clone of `url` into `path` has come.
    pub fn clone_progress(&self, asked: &RepoCloneProgress) -> Result<CloneProgress> {
        let target = self.target(&asked.url, asked.path.as_deref())?;
        let step = lock(&target.running.step).clone();
        Ok(CloneProgress { path: target.path.display().to_string(), step })
    }

    /// Stops the clone of `url` into `path`, if there is one, and waits for its end.
    pub async fn cancel_clone(&self, asked: &RepoCloneCancel) -> Result<Done> {
        let Target { running, .. } = self.target(&asked.url, asked.path.as_deref())?;
        std::mem::take(&mut *lock(&running.cancelled)).cancel();
        drop(running.turn.lock().await);
        Ok(Done {})
    }

    /// Deletes a draft that is on record, unless this gateway is seeing to it.
    pub(super) fn discard_left_over(self: &Arc<Self>, draft: &Draft) {
        if lock(&self.clones.drafts).insert(draft.id.clone()) {
            tokio::spawn(self.clone().discard(draft.clone(), None));
        }
    }

    fn target(&self, url: &str, path: Option<&str>) -> Result<Target> {
        let url = GitUrl::parse(url)?;
        let path = match (path, url.folder_name()) {
            (Some(path), _) => self.absolute(path)?,
            (None, Some(name)) => self.absolute(DEFAULT_PARENT)?.join(name),
            (None, None) => {
                return Err(Error::invalid(format!("{url} does not end in a name"))
                    .hint("name the folder to clone it into"));
            }
        };
        let running = self.clones.running.get(&(path.clone(), url.address()), Arc::default);
        Ok(Target { url, path, running })
    }

    /// Runs the clone. Its worker is left in `worker`, also if this future is dropped.
    async fn fill(
        &self,
        Target { url, running, .. }: &Target,
        draft: &Draft,
        worker: &mut Option<Worker<CloneRepo>>,
    ) -> Result<()> {
        self.journal.committed().await?;
        *lock(&running.step) = Some(CloneStep { phase: "Connecting".to_owned(), percent: None });
        let job = CloneRepo { url: url.expose().to_owned(), draft: draft.clone() };
        let worker = worker.insert(self.disk.start(job, &self.clones.stuck).await?);
        let mut silence = CONNECT_TIMEOUT;
        loop {
            let answer = timeout(silence, worker.answer()).await.map_err(|_| {
                Error::new(Code::Timeout, format!("the clone of {url} stood still for {silence:?}"))
                    .hint("check that the server reaches the remote, and that its disk answers")
            })?;
            let Some(step) = answer? else { return Ok(()) };
            *lock(&running.step) = Some(step);
            silence = LONG_DEADLINE;
        }
    }

    /// Deletes what is left of a draft once its worker is `gone`, and then its record. If that
    /// fails the record stays, for the next gateway.
    async fn discard(self: Arc<Self>, draft: Draft, gone: Option<CancellationToken>) {
        if let Some(gone) = gone {
            gone.cancelled().await;
        }
        let job = DiscardDraft { draft: draft.clone() };
        let discarded = async { self.disk.start(job, &self.clones.stuck).await?.answer().await };
        match discarded.await {
            Ok(()) => self.journal.write(vec![Write::Delete(Key::Draft(draft.id.clone()))]),
            Err(error) => tracing::warn!(cause = ?error.message, "an unfinished clone is left"),
        }
        lock(&self.clones.drafts).remove(&draft.id);
    }
}
