//! Keeps one repository's part of the catalog current: a task that scans, and one that listens.

mod schedule;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::WorktreeRecord;
use berth_shared::ipc::repo::{Hints, Measure, PROBE_INTERVAL, Status, Watch};
use berth_shared::ipc::review::Scanned;
use berth_shared::methods::Changes;
use berth_shared::time::Timestamp;
use berth_shared::worktree::{RepoState, Scan, WorktreeState};
use berth_shared::{Code, Error, Result, filename};

pub use self::schedule::{Next, Schedule};
use self::schedule::{Outcome, Task};
use super::WorktreeService;
use super::catalog::Catalog;
use super::lane::{Class, Lane};
use crate::work::workers::disk::is_transient;

/// A watcher that has missed three reports is taken for stuck.
const SILENCE: Duration = PROBE_INTERVAL.saturating_mul(3);
/// After this long a scan no longer holds up those of other worktrees.
const SLOW_SCAN: Duration = Duration::from_secs(5);

impl WorktreeService {
    /// Runs the surveys and scans that the schedule names, until the repository is gone.
    pub(super) async fn keep_scanning(self: Arc<Self>, repo: RepoId, lane: Arc<Lane>) {
        loop {
            let task = match self.edit(|catalog| catalog.next_task(&repo, Instant::now())) {
                None => return,
                Some(Next::Run(task)) => task,
                Some(Next::Wait(until)) => {
                    let until = until.unwrap_or_else(|| Instant::now() + SILENCE);
                    let _ = tokio::time::timeout_at(until.into(), lane.wake.notified()).await;
                    continue;
                }
            };
            if let Task::Scan(id) | Task::Measure(id) = &task {
                self.scan_in_turn(&repo, &lane, id.clone(), task.clone()).await;
                continue;
            }
            let began = Instant::now();
            let surveyed = self.survey(&repo, Class::Probe).await;
            let outcome = surveyed.map_or(Outcome::Failed, |()| Outcome::Same);
            self.plan(&repo, |schedule, now| schedule.finished(outcome, now - began, now));
        }
    }

    /// Returns when a scan or a measurement has finished, or has been set aside as slow.
    async fn scan_in_turn(
        self: &Arc<Self>,
        repo: &RepoId,
        lane: &Arc<Lane>,
        id: WorktreeId,
        task: Task,
    ) {
        let _turn = self.scans.acquire().await;
        let began = Instant::now();
        let mut scan = Box::pin({
            let repos = self.clone();
            let lane = lane.clone();
            let id = id.clone();
            let task = task.clone();
            async move {
                tokio::select! {
                    outcome = repos.look_into(&id, &task) => outcome,
                    () = lane.doubted.notified() => Outcome::Failed,
                }
            }
        });
        let only_slow = async {
            tokio::time::sleep(SLOW_SCAN).await;
            let permit = lane.slow_scans.clone().acquire_owned().await.ok()?;
            let (_, site) = self.read(|catalog| catalog.site(&id)).ok()?;
            // On a stalled disk the next scan would only get stuck too.
            self.touch(lane, site, Vec::new(), || Ok(())).await.ok().map(|()| permit)
        };
        let permit = tokio::select! {
            outcome = &mut scan => {
                return self.plan(repo, |schedule, now| schedule.finished(outcome, now - began, now));
            }
            Some(permit) = only_slow => permit,
        };
        self.plan(repo, |schedule, _| schedule.set_aside());
        let repos = self.clone();
        let repo = repo.clone();
        tokio::spawn(lane.closed.clone().run_until_cancelled_owned(async move {
            let _permit = permit;
            let outcome = scan.await;
            repos.plan(&repo, |it, now| it.finished_aside(task, outcome, now - began, now));
        }));
    }

    /// Changes a repository's schedule, if it still has one, and wakes its scanning task.
    pub(super) fn plan(&self, repo: &RepoId, change: impl FnOnce(&mut Schedule, Instant)) {
        self.edit(|catalog| {
            catalog.schedule(repo).map(|schedule| change(schedule, Instant::now()))
        });
    }

    /// Reads a repository's worktrees and hooks afresh.
    pub(super) async fn survey(&self, repo: &RepoId, class: Class) -> Result<()> {
        let started = Instant::now();
        let job = self.read(|catalog| catalog.survey(repo))?;
        match self.run(repo, class, job).await {
            Ok(surveyed) => self
                .edit(|catalog| catalog.reconcile(repo, surveyed, (started, Instant::now()), self)),
            Err(error) if error.code == Code::Timeout => {
                self.edit_repo(repo, |entry| {
                    // The deadline would have given `storage_stalled` had a disk not answered.
                    if entry.state == RepoState::Stalled {
                        entry.state = RepoState::Ready;
                    }
                    entry.is_slow = true;
                    entry.problem = Some(error.message.clone());
                })?;
                Err(error)
            }
            Err(error) if is_transient(&error) => Err(error),
            Err(error) => {
                self.mark(repo, RepoState::Unreadable, &error);
                Err(error)
            }
        }
    }

    async fn look_into(&self, id: &WorktreeId, task: &Task) -> Outcome {
        let ready = |catalog: &Catalog| {
            let tree = catalog.worktree(id).ok().filter(|it| it.state() == WorktreeState::Ready)?;
            Some((catalog.site(id).ok()?, tree.scan.clone()))
        };
        let Some(((repo, site), before)) = self.read(ready) else { return Outcome::Same };
        if let Task::Measure(_) = task {
            let Ok(bytes) = self.run(&repo, Class::Scan, Measure { path: site.path }).await else {
                return Outcome::Failed;
            };
            let _ = self.edit_worktree(id, |tree| {
                tree.scan.as_mut().map(|scan| scan.disk_bytes = Some(bytes))
            });
            // Without a scan there is nowhere to keep the figure.
            return if before.is_some() { Outcome::Same } else { Outcome::Failed };
        }
        match self.status(id, Class::Scan).await {
            Ok(now) if before.is_some_and(|scan| scan.changed_files == now.total) => Outcome::Same,
            Ok(_) => Outcome::Different,
            Err(error) => {
                let _ = self.edit_worktree(id, |tree| {
                    tree.scan_problem =
                        (tree.state() == WorktreeState::Ready).then_some(error.message);
                });
                Outcome::Failed
            }
        }
    }

    /// Reads what has changed in a worktree, and keeps the figures as its scan.
    pub(super) async fn status(&self, id: &WorktreeId, class: Class) -> Result<Changes> {
        let began = Instant::now();
        let scanned_at = Timestamp::now();
        let (repo, job) = self.read(|catalog| {
            let (repo, site) = catalog.site(id)?;
            let bases = catalog.bases(id)?;
            let placed = placed_in(catalog, &catalog.worktree(id)?.record);
            Ok::<_, Error>((repo, Status { site, bases, background: class == Class::Scan, placed }))
        })?;
        let Scanned { changes, footprint, is_interrupted } = self.run(&repo, class, job).await?;
        if is_interrupted {
            self.recover(id);
        }
        if class == Class::Scan {
            self.edit(|catalog| catalog.set_footprint(id, footprint.unwrap_or_default(), began));
        }
        self.edit_worktree(id, |tree| {
            if tree.scan.as_ref().is_none_or(|newer| newer.scanned_at <= scanned_at) {
                let Changes { ahead, behind, total, .. } = changes;
                let disk_bytes = tree.scan.as_ref().and_then(|scan| scan.disk_bytes);
                let compared_to = changes.compared_to.clone();
                tree.scan = Some(Scan {
                    compared_to,
                    ahead,
                    behind,
                    upstream: changes.upstream.clone(),
                    unfinished: changes.unfinished.clone(),
                    changed_files: total,
                    disk_bytes,
                    scanned_at,
                });
            }
            tree.scan_problem = None;
            tree.exposure.clone_from(&changes.problem);
        })?;
        Ok(changes)
    }

    /// Keeps a worker watching a repository's files, and passes its hints to the catalog.
    pub(super) async fn keep_watching(self: Arc<Self>, repo: RepoId, lane: Arc<Lane>) {
        let mut missed = false;
        loop {
            // Only a repository that answers gets another process that could stick to it.
            let location = self.until(|catalog| {
                let entry = catalog.repo(&repo).ok()?;
                (entry.state == RepoState::Ready && entry.probed.is_some())
                    .then(|| entry.record.location.clone())
            });
            let location = location.await;
            let is_current = |catalog: &Catalog| {
                catalog.repo(&repo).is_ok_and(|entry| entry.record.location == location)
            };
            let job = Watch { repo: location.clone(), watches: self.config.watches };
            if let Ok(mut watcher) = self.disk.start(job, &lane.stuck).await {
                while let Ok(Ok(hints)) = tokio::time::timeout(SILENCE, watcher.answer()).await {
                    self.edit(|catalog| take_hints(catalog, &repo, &hints, missed));
                    missed = false;
                    if !self.read(is_current) {
                        break;
                    }
                }
                let gone = watcher.end();
                self.doubt(&repo, &lane);
                gone.cancelled().await;
                self.plan(&repo, |schedule, now| schedule.disk_returned(now));
            }
            missed = true;
            if self.read(is_current) {
                tokio::time::sleep(PROBE_INTERVAL).await;
            }
        }
    }
}

/// The copies that Berth has made in a worktree, and the worktrees that it has made inside it.
fn placed_in(catalog: &Catalog, outer: &WorktreeRecord) -> Vec<String> {
    // One that was made outside Berth has neither a key nor a base on record.
    let records = catalog.worktrees().map(|tree| &tree.record);
    let made = records.filter(|record| record.key.is_some() || record.base.is_some());
    let inner = made.filter_map(|record| record.path.strip_prefix(&outer.path).ok());
    let inner = inner.filter(|path| !path.as_os_str().is_empty());
    outer.copies.keys().cloned().chain(inner.map(|path| filename::encode(path) + "/")).collect()
}

/// With `missed`, anything may have changed since the last watcher fell silent.
fn take_hints(catalog: &mut Catalog, repo: &RepoId, hints: &Hints, missed: bool) {
    let now = Instant::now();
    let (changed, unwatched): (HashSet<_>, HashSet<_>) =
        (hints.changed.iter().collect(), hints.unwatched.iter().collect());
    let _ = catalog.edit_repo(repo, |entry| {
        if entry.state == RepoState::Ready {
            entry.probed = Some(now);
        }
    });
    // A create asks for the first look itself. An earlier one would find nothing, and then rest.
    let trees = catalog.worktrees_of(repo).map(|tree| &tree.record).filter(|tree| !tree.creating);
    let trees: Vec<_> = trees.map(|tree| (tree.id.clone(), tree.path.clone())).collect();
    for (id, path) in &trees {
        if missed || changed.contains(path) || unwatched.contains(path) {
            catalog.touch_files(id);
        }
    }
    let Some(schedule) = catalog.schedule(repo) else { return };
    if hints.survey {
        schedule.want_survey(now);
    }
    for (id, path) in trees {
        if missed || changed.contains(&path) {
            schedule.changed(&id, now);
        }
        schedule.set_watched(&id, !unwatched.contains(&path), now);
    }
}
