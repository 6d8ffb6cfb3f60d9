//! Has one disk worker prepare the starts of terminals.
//!
//! The worker serves one start after another, so that no terminal waits for a process to start. It
//! remembers the folders that do not answer, so only the first start waits for a stalled disk.

use std::path::PathBuf;
use std::time::Duration;

use berth_shared::ipc::disk::{Preflight, Preflighted};
use berth_shared::{Error, Result};
use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::{Stuck, Worker, spawn};

/// Starts that wait for the worker. Further ones wait to join them.
const QUEUE: usize = 64;
/// How often an idle worker that waits for a disk is asked whether that has come back.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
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

    /// Starts the worker ahead of the first terminal.
    pub async fn warm_up(&self) {
        self.run(Preflight::default()).await;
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
    let mut worker: Option<Worker<Preflight>> = None;
    loop {
        let is_stalled = !stalled.borrow().is_empty();
        let (job, reply) = tokio::select! {
            request = requests.recv() => match request {
                Some(request) => request,
                None => return,
            },
            // An empty job finds out whether the disk has come back.
            () = sleep(RECHECK_INTERVAL), if is_stalled => {
                (Preflight::default(), oneshot::channel().0)
            }
            // An idle worker answers only by dying. Dropping it has it collected.
            Some(_) = OptionFuture::from(worker.as_mut().map(Worker::answer)) => {
                worker = None;
                continue;
            }
        };
        if reply.is_closed() && !is_stalled {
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
