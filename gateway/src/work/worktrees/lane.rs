//! Runs each repository's jobs apart from all others, and marks it stalled when its disk is.
//!
//! A job that overruns proves nothing about the disk, since git may just be slow. So while a job
//! takes long another worker touches its folders, and only a touch that hangs marks the repository.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use berth_shared::ids::RepoId;
use berth_shared::ipc::disk::{Job, Repeat};
use berth_shared::ipc::repo::{Create, Created, Location, Site, Touch};
use berth_shared::worktree::RepoState;
use berth_shared::{Code, Error, Result};
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::WorktreeService;
use super::folders::RepoJob;
use crate::in_use::InUse;
use crate::work::workers::disk::{Stuck, Worker};
use crate::work::workers::slots::Slots;

/// Within the deadline of a call, so that the error can name the path.
const QUICK_DEADLINE: Duration = Duration::from_secs(8);
/// A quick job that takes this long has its disks touched. If they answer, it gives up its turn.
const SLOW: Duration = Duration::from_secs(1);
/// At the lowest priority, a scan can wait long for a busy host.
const SCAN_DEADLINE: Duration = Duration::from_secs(120);
/// A checkout of a huge repository with its downloads, or a rescue of gigabytes.
pub const LONG_DEADLINE: Duration = Duration::from_secs(1800);
/// How often a long job's disks are asked whether they still answer.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3);
/// The long job itself may be keeping the disk very busy.
const TOUCH_DEADLINE: Duration = Duration::from_secs(20);
/// Quick jobs of one repository at once, and as many long ones.
const TURNS: usize = 3;
/// Quick jobs in one worktree at once. Fewer than [`TURNS`], so that it cannot take them all.
const FOLDER_TURNS: usize = 2;
/// Slow scans of one repository that go on beside its other scans.
const SLOW_SCANS: usize = 3;
/// Commits, pushes and the like of one repository at once.
const OPERATIONS: usize = 8;
/// With this many stuck workers a repository counts as stalled, whatever else still answers.
const STUCK_WORKERS: usize = 8;

/// The kind of a disk job, which decides how it waits for a turn and what its deadline is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Someone waits for it, so its deadline includes the wait for a turn.
    Quick,
    /// A quick part of a create or a removal, which may wait for its turn behind many others.
    Step,
    /// The scheduled survey: the only job that is tried on a stalled repository.
    Probe,
    Scan,
}

/// The locks and semaphores by which one repository's disk jobs take turns.
#[derive(Default)]
pub struct Lane {
    quick: Slots<TURNS>,
    long: Slots<TURNS>,
    /// The turns of each folder that has a quick job.
    folders: InUse<PathBuf, Semaphore>,
    /// Held during a touch for a slow job. It has the folder of the last one, and when that began.
    touched: Mutex<Option<(PathBuf, Instant)>>,
    pub slow_scans: Slots<SLOW_SCANS>,
    /// The turns of a partial clone's fetches.
    pub object_fetches: Slots<TURNS>,
    /// Held during a survey that a call has asked for. It has the start of the last one.
    pub refreshed: Mutex<Option<std::time::Instant>>,
    /// The turns of the user's operations, whose hooks must not keep a create or a removal waiting.
    pub operations: Slots<OPERATIONS>,
    /// Held throughout a landing.
    pub landing: Mutex<()>,
    pub stuck: Stuck,
    /// Held while a worktree is registered or rolled back, since git can trip over a registration
    /// that another git is half-way through.
    pub creating: Arc<Mutex<()>>,
    /// Held throughout a create, so that a repeat waits for the outcome of the first.
    pub names: InUse<String, Mutex<()>>,
    pub keys: InUse<String, Mutex<()>>,
    /// Held while a rescue is restored or dropped.
    pub rescues: Mutex<()>,
    /// Held during a fetch from a remote, since two at once would fight over its refs.
    pub fetches: InUse<String, Mutex<()>>,
    /// The schedule has changed.
    pub wake: Notify,
    /// A scan under way should give way to a probe.
    pub doubted: Notify,
    /// The repository has been forgotten.
    pub closed: CancellationToken,
}

fn too_slow(folder: &Path) -> Error {
    Error::new(Code::Timeout, format!("reading {folder:?} took over {QUICK_DEADLINE:?}"))
        .hint("its disk answers, so git is slow there or the host is busy; try again")
        .with("path", folder)
}

fn stalled(path: &Path) -> Error {
    Error::new(Code::StorageStalled, format!("{path:?} does not answer in time"))
        .hint(
            "its disk may be stalled; Berth keeps trying, and other repositories are not affected",
        )
        .with("path", path)
}

impl WorktreeService {
    /// Runs a job that reads, or changes little, within the deadline of its class.
    pub(super) async fn run<J: RepoJob>(
        &self,
        repo: &RepoId,
        class: Class,
        job: J,
    ) -> Result<J::Output> {
        let lane = self.lane(repo)?;
        self.check_lane(repo, &lane, class)?;
        if class == Class::Scan {
            // Boxed here and below, or every caller's future would hold these large ones.
            let scan = Box::pin(self.exchange(&lane, job));
            return timeout(SCAN_DEADLINE, scan).await.unwrap_or_else(|_| {
                self.doubt(repo, &lane);
                Err(Error::new(Code::Timeout, format!("its scan took over {SCAN_DEADLINE:?}")))
            });
        }
        let location = self.location(repo)?;
        let check = || self.check_lane(repo, &lane, class);
        Box::pin(self.run_quick(&lane, location, class, job, check, || self.stall(repo, &lane)))
            .await
    }

    /// `check` fails if the job should no longer start, and `stall` is called if a disk does not
    /// answer by the deadline.
    async fn run_quick<J: RepoJob>(
        &self,
        lane: &Lane,
        repo: Location,
        class: Class,
        job: J,
        check: impl Fn() -> Result<()>,
        stall: impl FnOnce() -> Error,
    ) -> Result<J::Output> {
        let folder = job.folder().to_owned();
        let site = Site { repo, path: folder.clone() };
        let others = job.other_folders();
        let started = CancellationToken::new();
        let disks_answer = CancellationToken::new();
        // Both futures keep their turns until `stall` has been called, so the next in line sees it.
        let work = pin!(async {
            let turns = lane.folders.get(&folder, || Semaphore::new(FOLDER_TURNS).into());
            let mut held = None;
            if class != Class::Probe {
                held = Some((turns.acquire().await, lane.quick.acquire().await));
            }
            let (_folder_turn, repo_turn) = held.unzip();
            check()?;
            started.cancel();
            let mut exchange = pin!(self.exchange(lane, job));
            tokio::select! {
                answer = &mut exchange => return answer,
                _ = async { tokio::join!(sleep(SLOW), disks_answer.cancelled()) } => drop(repo_turn),
            }
            exchange.await
        });
        let deadline = async {
            if class == Class::Step {
                started.cancelled().await;
            }
            let overdue = Instant::now() + QUICK_DEADLINE;
            let mut touch = pin!(async {
                sleep(SLOW).await;
                self.touch(lane, site, others, &check).await
            });
            match timeout_at(overdue, &mut touch).await {
                Ok(Ok(())) => disks_answer.cancel(),
                Ok(Err(error)) => return error,
                Err(_) => return stall(),
            }
            sleep_until(overdue).await;
            too_slow(&folder)
        };
        tokio::select! {
            biased;
            answer = work => answer,
            error = deadline => Err(error),
        }
    }

    /// Returns once the disks of `site`, of `others` and of the user's git settings have answered.
    pub(super) async fn touch(
        &self,
        lane: &Lane,
        site: Site,
        mut others: Vec<PathBuf>,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let asked = Instant::now();
        let mut last = lane.touched.lock().await;
        check()?;
        let serves =
            |(folder, at): &(PathBuf, Instant)| *folder == site.path && *at + SLOW >= asked;
        if others.is_empty() && last.as_ref().is_some_and(serves) {
            return Ok(());
        }
        let touched = (site.path.clone(), Instant::now());
        others.push(self.terminals.environment.expand("~").into());
        // Any other failure says nothing against the disk.
        match self.exchange(lane, Touch { site, others }).await {
            Err(error) if error.code == Code::StorageStalled => return Err(error),
            _ => *last = Some(touched),
        }
        Ok(())
    }

    /// Runs a job that may take minutes. It fails sooner if its disks stop answering.
    pub(super) async fn run_long<J: Job + Clone>(
        &self,
        repo: &RepoId,
        site: &Site,
        job: J,
    ) -> Result<J::Output> {
        let lane = self.lane(repo)?;
        let _turn = lane.long.acquire().await;
        Box::pin(self.watch_over(repo, &lane, site, self.exchange(&lane, job))).await
    }

    /// Runs a create, which has to be rolled back before it can run again, and calls `registered`
    /// when only its checkout is left. If it fails, it may go on writing until the token is
    /// cancelled.
    pub(super) async fn run_create(
        &self,
        repo: &RepoId,
        job: Create,
        registered: impl FnOnce(),
    ) -> Result<Created, (Error, Option<CancellationToken>)> {
        let lane = self.lane(repo).map_err(|gone| (gone, None))?;
        let site = &job.site.clone();
        let mut worker = None;
        let exchange = async {
            let worker = worker.insert(self.disk.start(job, &lane.stuck).await?);
            worker.answer().await?;
            registered();
            Ok(worker.answer().await?.unwrap_or_default())
        };
        let _turn = lane.long.acquire().await;
        let outcome = Box::pin(self.watch_over(repo, &lane, site, exchange)).await;
        outcome.map_err(|error| (error, worker.map(Worker::end)))
    }

    /// Awaits a long job, unless it overruns or the disks of `site` stop answering.
    pub(super) async fn watch_over<T>(
        &self,
        repo: &RepoId,
        lane: &Arc<Lane>,
        site: &Site,
        exchange: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.check_lane(repo, lane, Class::Quick)?;
        let silence = async {
            loop {
                sleep(TOUCH_INTERVAL).await;
                let touch = self.exchange(lane, Touch { site: site.clone(), others: Vec::new() });
                if timeout(TOUCH_DEADLINE, touch).await.is_err() {
                    return self.stall(repo, lane);
                }
            }
        };
        tokio::select! {
            answer = timeout(LONG_DEADLINE, exchange) => answer.unwrap_or_else(|_| {
                Err(Error::new(Code::Timeout, format!("gave up on {:?} after {LONG_DEADLINE:?}", site.path)))
            }),
            error = silence => Err(error),
        }
    }

    /// Runs a quick job on a path that need not be in any known repository.
    pub(super) async fn run_at<J: RepoJob>(&self, path: &Path, job: J) -> Result<J::Output> {
        if let Some(repo) = self.repo_holding(path) {
            return self.run(&repo, Class::Quick, job).await;
        }
        let location = Location::new(path.to_owned(), path.to_owned());
        let lane = &self.elsewhere;
        Box::pin(self.run_quick(lane, location, Class::Quick, job, || Ok(()), || stalled(path)))
            .await
    }

    /// A job whose worker or git is killed, as when the host is short of memory, is run once more
    /// if that is safe.
    async fn exchange<J: Job + Clone>(&self, lane: &Lane, job: J) -> Result<J::Output> {
        let was_killed = |outcome: &Result<J::Output>| {
            outcome.as_ref().is_err_and(|error| error.code == Code::WorkerUnreachable)
        };
        let once = |job: J| async {
            let mut worker = self.disk.start(job, &lane.stuck).await?;
            let outcome = worker.answer().await;
            // Whatever comes next must not meet what is left of this job.
            if was_killed(&outcome) {
                worker.end().cancelled().await;
            }
            outcome
        };
        let outcome = once(job.clone()).await;
        if !was_killed(&outcome) || J::REPEAT == Repeat::Never {
            return outcome;
        }
        drop(outcome);
        once(job).await
    }

    fn check_lane(&self, repo: &RepoId, lane: &Arc<Lane>, class: Class) -> Result<()> {
        let stuck = lane.stuck.load(Ordering::Relaxed);
        if stuck >= STUCK_WORKERS {
            return Err(self.stall(repo, lane));
        }
        // While a worker is stuck, another could only join it.
        if class == Class::Probe && stuck == 0 {
            Ok(())
        } else {
            self.read(|catalog| check_answers(catalog, repo))
        }
    }

    fn stall(&self, repo: &RepoId, lane: &Lane) -> Error {
        let error = self.location(repo).map_or_else(|gone| gone, |it| stalled(it.folder()));
        self.mark(repo, RepoState::Stalled, &error);
        self.doubt(repo, lane);
        error
    }

    /// Sets a repository's state and problem, and logs a warning if the state is new.
    pub(super) fn mark(&self, repo: &RepoId, state: RepoState, error: &Error) {
        let before = self.edit_repo(repo, |entry| {
            entry.problem = Some(error.message.clone());
            std::mem::replace(&mut entry.state, state)
        });
        if before.is_ok_and(|before| before != state) {
            tracing::warn!(%repo, cause = ?error.message, "a repository has failed");
        }
    }

    /// Has a probe go before any further scan.
    pub(super) fn doubt(&self, repo: &RepoId, lane: &Lane) {
        self.plan(repo, |schedule, now| schedule.doubt(now));
        lane.doubted.notify_waiters();
    }
}

/// Fails at once for a repository that is marked stalled.
pub fn check_answers(catalog: &super::Catalog, repo: &RepoId) -> Result<()> {
    let entry = catalog.repo(repo)?;
    if entry.state == RepoState::Stalled {
        Err(stalled(entry.record.location.folder()))
    } else {
        Ok(())
    }
}
