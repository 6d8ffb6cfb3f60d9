//! Has one disk worker prepare the starts of terminals.
//!
//! The worker serves one start after another, so that a burst of creates pays for one process. It
//! remembers the folders that do not answer, so only the first start waits for a stalled disk.

use std::path::PathBuf;
use std::time::Duration;

use berth_shared::ipc::disk::{Preflight, Preflighted};
use berth_shared::{Error, Result};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::{Stuck, Worker, spawn};

/// Starts that wait for the worker. Further ones wait to join them.
const QUEUE: usize = 64;
/// The worker ends when it has had nothing to do for this long, unless it still waits for a disk.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// The worker bounds its own waits, so only one that is stopped takes this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

type Request = (Preflight, oneshot::Sender<Preflighted>);

/// A handle to the task that prepares starts, and the folders that it has found stalled.
pub struct Preflights {
    requests: mpsc::Sender<Request>,
    stalled: watch::Receiver<Vec<PathBuf>>,
}

impl Preflights {
    /// Starts the task that owns the worker. A worker that gets stuck counts in `all_stuck`.
    pub fn start(all_stuck: Stuck) -> Self {
        let (requests, received) = mpsc::channel(QUEUE);
        let (report, stalled) = watch::channel(Vec::new());
        tokio::spawn(serve(received, report, all_stuck));
        Self { requests, stalled }
    }

    /// Has the worker start up now, while the terminal's own does.
    pub fn warm_up(&self) {
        let _ = self.requests.try_send((Preflight::default(), oneshot::channel().0));
    }

    /// If no worker can do the job, the answer is that of one which did nothing.
    pub async fn run(&self, job: Preflight) -> Preflighted {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send((job, reply)).await;
        answer.await.unwrap_or_default()
    }

    /// The folders that the worker waits for.
    pub fn stalled(&self) -> Vec<PathBuf> {
        self.stalled.borrow().clone()
    }
}

async fn serve(
    mut requests: mpsc::Receiver<Request>,
    stalled: watch::Sender<Vec<PathBuf>>,
    all_stuck: Stuck,
) {
    let stuck = Stuck::default();
    let mut worker = None;
    loop {
        let request = match worker {
            Some(_) => timeout(IDLE_TIMEOUT, requests.recv()).await,
            None => Ok(requests.recv().await),
        };
        let (job, reply) = match request {
            Ok(Some(request)) => request,
            Ok(None) => return,
            Err(_) if stalled.borrow().is_empty() => {
                worker = None;
                continue;
            }
            // An empty job finds out whether the disk has come back.
            Err(_) => (Preflight::default(), oneshot::channel().0),
        };
        if reply.is_closed() && worker.is_some() && stalled.borrow().is_empty() {
            continue;
        }
        let mut answer = ask(&mut worker, job.clone(), &stuck, &all_stuck).await;
        if answer.is_err() {
            answer = ask(&mut worker, job, &stuck, &all_stuck).await;
        }
        let answer = answer
            .inspect_err(|error| tracing::warn!(%error, "cannot prepare a terminal's start"))
            .unwrap_or_default();
        stalled.send_replace(answer.stalled.clone());
        let _ = reply.send(answer);
    }
}

/// Gives `job` to the worker in `slot`, or to a new one. A worker that fails is dropped.
async fn ask(
    slot: &mut Option<Worker<Preflight>>,
    job: Preflight,
    stuck: &Stuck,
    all_stuck: &Stuck,
) -> Result<Preflighted> {
    let exchange = async {
        let mut worker = match slot.take() {
            Some(mut worker) => worker.send(job).await.map(|()| worker)?,
            None => spawn(job, stuck, all_stuck).await?,
        };
        let answer = worker.answer().await?;
        *slot = Some(worker);
        Ok(answer)
    };
    timeout(ANSWER_TIMEOUT, exchange).await.map_err(Error::internal)?
}
