//! The pool of disk workers: one process for each job, and a deadline for all.
//!
//! Each class of job has its own slots and its own count of stuck workers, so none waits for
//! another. Jobs on a repository take their turns in its own lane (`worktrees::lane`).

mod preflight;

use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use berth_shared::ipc::Role;
use berth_shared::ipc::disk::{AnyJob, Class, Job, Pooled, Sweep};
use berth_shared::{Code, Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::preflight::Preflights;
use super::link::{self, Link, Process, Spawned};
use super::slots::Slots;

/// Jobs of one class at once. They wait for disks more than for cores.
const SLOTS: usize = 8;
/// A sweep gives up its slot after this long, since by then it waits for a process that cannot die.
/// The slots only keep a thousand sweeps from starting in the same moment.
const SWEEP_SLOT_TIME: Duration = Duration::from_millis(100);
/// Stuck workers of one class. At this many, starting more would only add to them.
const STUCK_WORKERS: usize = 64;
/// A worker that is still there this long after it was hung up on is stuck.
const DYING: Duration = Duration::from_secs(1);
/// The git of a killed worker gets this long to finish, and as long again to remove its locks.
const ORPHAN_GRACE: Duration = Duration::from_millis(300);

/// How many workers are stuck.
pub type Stuck = Arc<AtomicUsize>;

#[derive(Default)]
struct Queue {
    slots: Slots<SLOTS>,
    stuck: Stuck,
}

/// Runs disk jobs in worker processes, with a queue for each class.
#[derive(Default)]
pub struct DiskPool {
    sweeps: Slots<SLOTS>,
    samples: Queue,
    job_searches: Queue,
    listener_searches: Queue,
    removals: Queue,
    uploads: Queue,
    /// Started at its first use, which is on the work plane.
    preflights: OnceLock<Preflights>,
    /// Each job that runs or waits for a slot holds a copy.
    jobs: Arc<()>,
    all_stuck: Stuck,
}

/// A job under way. Dropping it hangs up, at which the worker kills its children and exits.
pub struct Worker<J> {
    link: Link,
    gone: CancellationToken,
    _wanted: oneshot::Sender<()>,
    job: PhantomData<fn(J)>,
}

/// Whether the obstacle to a job goes away by itself, so that it says nothing of the job.
pub fn is_transient(error: &Error) -> bool {
    // Only a quick job's timeout names a path. One that has had half an hour is not tried again.
    let was_slow = error.code == Code::Timeout && error.details.contains_key("path");
    was_slow || matches!(error.code, Code::Busy | Code::StorageStalled)
}

/// For an error of the link. A worker hangs up only by ending.
fn failed(cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
            Error::new(Code::WorkerUnreachable, "a disk worker was killed, or crashed, in its job")
                .hint("the call is safe to repeat")
        }
        _ => Error::internal(format!("a disk worker failed: {cause}")),
    }
}

impl<J: Job> Worker<J> {
    /// Waits for the worker's next answer. The caller sets the deadline.
    pub async fn answer(&mut self) -> Result<J::Output> {
        self.link.receive::<Result<J::Output>>().await.map_err(failed)?
    }

    /// Gives another job to a worker that serves several.
    pub async fn send(&mut self, job: J) -> Result<()> {
        self.link.send(&job.into()).await.map_err(failed)
    }

    /// Lets a job that has paused after an answer go on.
    pub async fn proceed(&mut self) -> Result<()> {
        self.link.send(&()).await.map_err(failed)
    }

    /// Hangs up. The token is cancelled once the worker, and so every process of the job, is gone.
    pub fn end(self) -> CancellationToken {
        self.gone
    }
}

/// Collects a worker. One that was killed could not end its git, which would write on unwatched.
async fn collect(process: &Process, pid: u32) {
    // The worker leads a group, whose number cannot be reused until the worker is collected.
    if process.was_killed().await
        && let Some(group) = i32::try_from(pid).ok().and_then(Pid::from_raw)
    {
        for signal in [Signal::TERM, Signal::KILL] {
            sleep(ORPHAN_GRACE).await;
            let _ = kill_process_group(group, signal);
        }
    }
    process.exited().await;
}

fn overdue(deadline: Duration) -> Error {
    let message = format!("the disk did not answer within {} s", deadline.as_secs());
    Error::new(Code::StorageStalled, message)
}

impl DiskPool {
    /// The workers that wait for a disk after they were given up on.
    pub fn stuck(&self) -> usize {
        self.all_stuck.load(Ordering::Relaxed) + usize::from(!self.stalled_folders().is_empty())
    }

    /// Whether a worker of this class is stuck.
    pub fn is_stuck(&self, class: Class) -> bool {
        self.queue(class).stuck.load(Ordering::Relaxed) > 0
    }

    /// The folders for which the start of a terminal has waited in vain, until they answer.
    pub fn stalled_folders(&self) -> Vec<PathBuf> {
        self.preflights.get().map(Preflights::stalled).unwrap_or_default()
    }

    /// The jobs that run or wait for a slot.
    pub fn depth(&self) -> usize {
        Arc::strong_count(&self.jobs) - 1
    }

    /// The worker that prepares the starts of terminals.
    pub fn preflights(&self) -> &Preflights {
        self.preflights.get_or_init(|| Preflights::start(self.all_stuck.clone()))
    }

    /// Runs a job, whose `deadline` includes the wait for a slot. Dropping the future ends its
    /// worker.
    pub async fn run<J: Pooled>(&self, job: J, deadline: Duration) -> Result<J::Output> {
        let _counted = self.jobs.clone();
        let queue = self.queue(J::CLASS);
        let exchange = async {
            let _slot = queue.slots.acquire().await;
            self.start(job, &queue.stuck).await?.answer().await
        };
        timeout(deadline, exchange).await.unwrap_or_else(|_| Err(overdue(deadline)))
    }

    /// Runs a sweep, however many others are stuck. One that misses `deadline` returns only when
    /// its worker has gone, so each terminal has one at most.
    pub async fn sweep(&self, job: Sweep, deadline: Duration) -> Result<Vec<u32>> {
        let _counted = self.jobs.clone();
        let mut worker = None;
        let exchange = async {
            let slot = self.sweeps.acquire().await;
            let mut answer =
                pin!(worker.insert(self.start(job, &Stuck::default()).await?).answer());
            if let Ok(survivors) = timeout(SWEEP_SLOT_TIME, &mut answer).await {
                return survivors;
            }
            drop(slot);
            answer.await
        };
        if let Ok(survivors) = timeout(deadline, exchange).await {
            return survivors;
        }
        if let Some(worker) = worker {
            worker.end().cancelled().await;
        }
        Err(overdue(deadline))
    }

    /// Starts a job with no slot and no deadline. For as long as it is stuck it counts in `stuck`.
    pub async fn start<J: Job>(&self, job: J, stuck: &Stuck) -> Result<Worker<J>> {
        spawn(job, stuck, &self.all_stuck).await
    }

    fn queue(&self, class: Class) -> &Queue {
        match class {
            Class::Sample => &self.samples,
            Class::JobSearch => &self.job_searches,
            Class::ListenerSearch => &self.listener_searches,
            Class::Removal => &self.removals,
            Class::Upload => &self.uploads,
        }
    }
}

/// Starts a worker on `job`. For as long as it is stuck it counts in `stuck` and in `all_stuck`.
async fn spawn<J: Job>(job: J, stuck: &Stuck, all_stuck: &Stuck) -> Result<Worker<J>> {
    let Worker { link, gone, _wanted, .. } = spawn_any(&job.into(), stuck, all_stuck).await?;
    Ok(Worker { link, gone, _wanted, job: PhantomData })
}

/// Not generic, or each of the dozens of jobs would get a copy of it and of its task.
async fn spawn_any(job: &AnyJob, stuck: &Stuck, all_stuck: &Stuck) -> Result<Worker<AnyJob>> {
    if stuck.load(Ordering::Relaxed) >= STUCK_WORKERS {
        let message = format!("{STUCK_WORKERS} disk workers are stuck on disks that do not answer");
        return Err(Error::new(Code::StorageStalled, message));
    }
    let counts = [stuck.clone(), all_stuck.clone()];
    let (linked, link) = oneshot::channel();
    let (_wanted, abandoned) = oneshot::channel::<()>();
    let gone = CancellationToken::new();
    let until_gone = gone.clone().drop_guard();
    // A task of its own, so that the worker is collected whenever the caller gives up.
    tokio::spawn(async move {
        let _until_gone = until_gone;
        let Spawned { link, process, identity } = match link::spawn(Role::Disk).await {
            Ok(spawned) => spawned,
            Err(cause) => return drop(linked.send(Err(cause))),
        };
        drop(linked.send(Ok(link)));
        let _ = abandoned.await;
        // Only the worker knows all that its job started. It ends them, unless it is stopped.
        process.signal(Signal::CONT);
        let mut collected = pin!(collect(&process, identity.pid));
        if timeout(DYING, &mut collected).await.is_err() {
            counts.iter().for_each(|count| _ = count.fetch_add(1, Ordering::Relaxed));
            collected.await;
            counts.iter().for_each(|count| _ = count.fetch_sub(1, Ordering::Relaxed));
        }
    });
    let mut link = link.await.map_err(Error::internal)?.map_err(failed)?;
    link.send(job).await.map_err(failed)?;
    Ok(Worker { link, gone, _wanted, job: PhantomData })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_that_has_gone_is_no_fault_in_berth_and_a_garbled_answer_is() {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        let (mut ours, mut theirs) = (Link::new(ours).unwrap(), Link::new(theirs).unwrap());
        theirs.send_bytes(b"?").await.unwrap();
        drop(theirs);
        for expected in [Code::Internal, Code::WorkerUnreachable] {
            assert_eq!(failed(ours.receive::<bool>().await.unwrap_err()).code, expected);
        }
    }
}
