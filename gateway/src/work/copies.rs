//! The copies that are under way. Each has a disk worker of its own, which holds the file that it
//! is writing, so a client whose connection drops can go on where it was.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::UploadKey;
use berth_shared::ipc::disk::CopyFiles;
use berth_shared::methods::Copied;
use berth_shared::{Code, Error, Result, limits};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::work::workers::disk::{DiskPool, Stuck, Worker};

type Request = (CopyFiles, oneshot::Sender<Result<Copied>>);

/// Passes each step to the worker of its copy.
pub struct Copies {
    disk: Arc<DiskPool>,
    stuck: Stuck,
    /// The task that owns a copy's worker ends when its sender here is dropped.
    running: Mutex<HashMap<UploadKey, mpsc::Sender<Request>>>,
}

impl Copies {
    /// With no copy under way.
    pub fn new(disk: Arc<DiskPool>) -> Self {
        Self { disk, stuck: Stuck::default(), running: Mutex::default() }
    }

    /// Takes a step, after any earlier one of the same copy. The first starts the copy's worker.
    pub async fn take_step(&self, key: UploadKey, job: CopyFiles) -> Result<Copied> {
        let (reply, answer) = oneshot::channel();
        // A request that is not taken drops `reply`.
        let _ = self.queue_of(key)?.send((job, reply)).await;
        answer.await.unwrap_or_else(|_| {
            let error =
                Error::new(Code::WorkerUnreachable, "the copy's disk worker has just ended");
            Err(error.hint("the call is safe to repeat"))
        })
    }

    /// Ends a copy's worker, and with it any file that is not whole.
    pub fn end(&self, key: &UploadKey) {
        self.lock().remove(key);
    }

    fn queue_of(&self, key: UploadKey) -> Result<mpsc::Sender<Request>> {
        let mut running = self.lock();
        running.retain(|_, queue| !queue.is_closed());
        if running.len() >= limits::COPIES && !running.contains_key(&key) {
            let message = format!("{} copies are under way, which is the limit", limits::COPIES);
            return Err(Error::new(Code::Busy, message).hint("try again when some have ended"));
        }
        let queue = running.entry(key).or_insert_with(|| {
            let (queue, requests) = mpsc::channel(1);
            tokio::spawn(serve(self.disk.clone(), self.stuck.clone(), requests));
            queue
        });
        Ok(queue.clone())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<UploadKey, mpsc::Sender<Request>>> {
        self.running.lock().expect("no holder panics")
    }
}

/// Serves one copy until it is ended or abandoned. A worker that has died or is stuck is given up,
/// and the next step starts another.
async fn serve(disk: Arc<DiskPool>, stuck: Stuck, mut requests: mpsc::Receiver<Request>) {
    let mut worker: Option<Worker<CopyFiles>> = None;
    while let Ok(Some((job, reply))) = timeout(limits::COPY_IDLE_TIMEOUT, requests.recv()).await {
        if reply.is_closed() {
            continue;
        }
        let path = job.path.clone();
        let exchange = async {
            let mut running = match worker.take() {
                Some(mut running) => running.send(job).await.map(|()| running)?,
                None => disk.start(job, &stuck).await?,
            };
            let outcome = running.answer().await;
            let has_died = outcome.as_ref().is_err_and(|it| it.code == Code::WorkerUnreachable);
            worker = (!has_died).then_some(running);
            outcome
        };
        let outcome = timeout(limits::COPY_STEP_TIMEOUT, exchange).await.unwrap_or_else(|_| {
            let seconds = limits::COPY_STEP_TIMEOUT.as_secs();
            let message = format!("the disk of {path:?} did not answer within {seconds} s");
            Err(Error::new(Code::StorageStalled, message))
        });
        let _ = reply.send(outcome);
    }
}
