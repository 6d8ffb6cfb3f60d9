//! The pool of disk workers: one short-lived process for each job, and a deadline for all.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use berth_shared::ipc::Role;
use berth_shared::ipc::disk::Job;
use berth_shared::{Code, Error, Result};
use rustix::process::Signal;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::link::{self, Spawned};

/// Jobs at once. They wait for disks more than for cores.
const SLOTS: usize = 8;
/// Workers that SIGKILL has not ended. At this many, starting more would only add to them.
const STUCK_WORKERS: usize = 64;
/// A killed worker that is still there after this long is stuck.
const DYING: Duration = Duration::from_secs(1);

pub struct DiskPool {
    slots: Semaphore,
    stuck: Arc<AtomicUsize>,
}

impl Default for DiskPool {
    fn default() -> Self {
        Self { slots: Semaphore::new(SLOTS), stuck: Arc::default() }
    }
}

impl DiskPool {
    /// Runs a job, whose `deadline` starts when it has a slot. Dropping the future kills its worker.
    pub async fn run<J: Job>(&self, job: J, deadline: Duration) -> Result<J::Output> {
        let _slot = self.slots.acquire().await.map_err(Error::internal)?;
        if self.stuck.load(Ordering::Relaxed) >= STUCK_WORKERS {
            let message =
                format!("{STUCK_WORKERS} disk workers are stuck on disks that do not answer");
            return Err(Error::new(Code::StorageStalled, message));
        }
        let failed = |cause| Error::internal(format!("a disk worker failed: {cause}"));
        let (job, stuck) = (job.into(), self.stuck.clone());
        let (linked, link) = oneshot::channel();
        let (_wanted, abandoned) = oneshot::channel::<()>();
        // A task of its own, so that the worker is collected whenever the caller gives up.
        tokio::spawn(async move {
            let Spawned { link, process, .. } = match link::spawn(Role::Disk).await {
                Ok(spawned) => spawned,
                Err(cause) => return drop(linked.send(Err(cause))),
            };
            let _ = linked.send(Ok(link));
            let _ = abandoned.await;
            process.signal(Signal::KILL);
            if timeout(DYING, process.exited()).await.is_err() {
                stuck.fetch_add(1, Ordering::Relaxed);
                process.exited().await;
                stuck.fetch_sub(1, Ordering::Relaxed);
            }
        });
        let exchange = async {
            let mut link = link.await.map_err(std::io::Error::other)??;
            link.send(&job).await?;
            link.receive::<Result<J::Output>>().await
        };
        match timeout(deadline, exchange).await {
            Ok(answer) => answer.map_err(failed)?,
            Err(_) => {
                let message = format!("the disk did not answer within {} s", deadline.as_secs());
                Err(Error::new(Code::StorageStalled, message))
            }
        }
    }
}
