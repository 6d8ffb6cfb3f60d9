//! Runs each repository's jobs apart from all others, and marks it stalled when one overruns.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use berth_shared::ids::RepoId;
use berth_shared::ipc::disk::Job;
use berth_shared::ipc::repo::{Site, Touch};
use berth_shared::worktree::RepoState;
use berth_shared::{Code, Error, Result};
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Repos;
use crate::work::disk::{Stuck, Worker};

/// Within the deadline of a call, so that the error can name the path.
const QUICK_DEADLINE: Duration = Duration::from_secs(8);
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
/// With this many stuck workers a repository counts as stalled, whatever else still answers.
const STUCK_WORKERS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Someone waits for it.
    Quick,
    /// The scheduled survey: the only job that is tried on a stalled repository.
    Probe,
    Scan,
}

pub struct Lane {
    quick: Semaphore,
    long: Semaphore,
    pub stuck: Stuck,
    pub creating: Arc<Mutex<()>>,
    /// The schedule has changed.
    pub wake: Notify,
    /// A scan under way should give way to a probe.
    pub doubted: Notify,
    /// The repository has been forgotten.
    pub closed: CancellationToken,
}

impl Default for Lane {
    fn default() -> Self {
        let (stuck, creating, wake, doubted, closed) = Default::default();
        Self {
            quick: Semaphore::new(TURNS),
            long: Semaphore::new(TURNS),
            stuck,
            creating,
            wake,
            doubted,
            closed,
        }
    }
}

fn stalled(path: &Path) -> Error {
    Error::new(Code::StorageStalled, format!("{path:?} does not answer in time"))
        .hint(
            "its disk may be stalled; Berth keeps trying, and other repositories are not affected",
        )
        .with("path", path)
}

impl Repos {
    pub(super) async fn run<J: Job + Clone>(
        &self,
        repo: &RepoId,
        class: Class,
        job: J,
    ) -> Result<J::Output> {
        let lane = self.lane(repo)?;
        let _turn = if class == Class::Quick { lane.quick.acquire().await.ok() } else { None };
        self.check_lane(repo, &lane, class)?;
        let deadline = if class == Class::Scan { SCAN_DEADLINE } else { QUICK_DEADLINE };
        match timeout(deadline, self.exchange(&lane, job)).await {
            Ok(answer) => answer,
            Err(_) if class == Class::Scan => {
                self.doubt(repo, &lane);
                Err(Error::new(Code::Timeout, format!("its scan took over {deadline:?}")))
            }
            Err(_) => Err(self.stall(repo, &lane)),
        }
    }

    /// For a job that may take minutes. It fails sooner if its disks stop answering.
    pub(super) async fn run_long<J: Job + Clone>(
        &self,
        repo: &RepoId,
        site: &Site,
        job: J,
    ) -> Result<J::Output> {
        let lane = self.lane(repo)?;
        self.watch_over(repo, &lane, site, self.exchange(&lane, job)).await
    }

    /// For a long job whose traces have to be taken back before it can run again. If it fails, it
    /// may go on writing until the token is cancelled.
    pub(super) async fn run_once<J: Job>(
        &self,
        repo: &RepoId,
        site: &Site,
        job: J,
    ) -> Result<J::Output, (Error, Option<CancellationToken>)> {
        let (lane, mut worker) = (self.lane(repo).map_err(|gone| (gone, None))?, None);
        let exchange = async {
            worker.insert(self.server().disk.start(job, &lane.stuck).await?).answer().await
        };
        let outcome = self.watch_over(repo, &lane, site, exchange).await;
        outcome.map_err(|error| (error, worker.map(Worker::end)))
    }

    async fn watch_over<T>(
        &self,
        repo: &RepoId,
        lane: &Arc<Lane>,
        site: &Site,
        exchange: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let _turn = lane.long.acquire().await;
        self.check_lane(repo, lane, Class::Quick)?;
        let silence = async {
            loop {
                sleep(TOUCH_INTERVAL).await;
                let touch = self.exchange(lane, Touch { site: site.clone() });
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

    /// For a path that need not be in any known repository.
    pub(super) async fn run_at<J: Job + Clone>(&self, path: &Path, job: J) -> Result<J::Output> {
        if let Some(repo) = self.repo_holding(path) {
            return self.run(&repo, Class::Quick, job).await;
        }
        let exchange = async {
            let _turn = self.elsewhere.quick.acquire().await;
            self.exchange(&self.elsewhere, job).await
        };
        timeout(QUICK_DEADLINE, exchange).await.unwrap_or_else(|_| Err(stalled(path)))
    }

    /// A job whose worker or git is killed, as when the host is short of memory, is run once more.
    async fn exchange<J: Job + Clone>(&self, lane: &Lane, job: J) -> Result<J::Output> {
        let was_killed = |outcome: &Result<J::Output>| {
            outcome.as_ref().is_err_and(|error| error.code == Code::WorkerUnreachable)
        };
        let once = |job: J| async {
            let mut worker = self.server().disk.start(job, &lane.stuck).await?;
            let outcome = worker.answer().await;
            // Whatever comes next must not meet what is left of this job.
            if was_killed(&outcome) {
                worker.end().cancelled().await;
            }
            outcome
        };
        let outcome = once(job.clone()).await;
        if !was_killed(&outcome) {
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
        let main =
            self.read(|catalog| catalog.repo(repo).map(|entry| entry.record.location.main.clone()));
        let error = main.map_or_else(|gone| gone, |main| stalled(&main));
        self.mark(repo, RepoState::Stalled, &error);
        self.doubt(repo, lane);
        error
    }

    pub(super) fn mark(&self, repo: &RepoId, state: RepoState, error: &Error) {
        let before = self.edit(|catalog| {
            catalog.edit_repo(repo, |entry| {
                entry.problem = Some(error.message.clone());
                std::mem::replace(&mut entry.state, state)
            })
        });
        if before.is_ok_and(|before| before != state) {
            tracing::warn!(%repo, cause = ?error.message, "a repository is unwell");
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
        Err(stalled(&entry.record.location.main))
    } else {
        Ok(())
    }
}
