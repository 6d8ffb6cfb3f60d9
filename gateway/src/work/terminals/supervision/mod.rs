//! Gives each terminal worker a task that listens while it lives, and clears up after it.
//!
//! A terminal ends in one place, its supervisor, on one of two proofs: its worker's identity is
//! dead, or the worker has filed that it only keeps daemons now, which `custody` then follows.

mod cleanup;
mod custody;
mod driver;
pub mod machine;

use std::sync::Arc;
use std::time::Duration;

use berth_shared::Error;
use berth_shared::ipc::record::TerminalRecord;
use tokio::sync::{mpsc, oneshot};

pub(super) use self::custody::Custody;
pub use self::custody::daemons_of;
use self::driver::Driver;
use super::calls::WorkerCalls;
use super::fleet::Fleet;
use crate::config::Config;
use crate::work::storage::journal::Journal;
use crate::work::workers::disk::DiskPool;
use crate::work::workers::link::{Link, Process};

const RETRY_PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(2);

/// Owns the supervisors, of which a terminal has at most one, and the workers that keep daemons.
pub struct Supervision {
    pub(super) config: Arc<Config>,
    pub(super) journal: Arc<Journal>,
    pub(super) disk: Arc<DiskPool>,
    pub(super) fleet: Arc<Fleet>,
    pub(super) calls: WorkerCalls,
    pub(super) custody: Custody,
}

impl Supervision {
    /// Supervises each worker that the registry finds and this gateway did not start.
    pub(super) async fn adopt_workers(
        self: Arc<Self>,
        mut found: mpsc::UnboundedReceiver<TerminalRecord>,
    ) {
        while let Some(record) = found.recv().await {
            let driver = Driver::new(self.clone(), record, None);
            tokio::spawn(async move {
                let process = driver.find_worker().await;
                driver.run(process, None).await;
            });
        }
    }

    /// Supervises a new worker. The receiver gets an error if its program does not start.
    pub(super) fn supervise(
        self: &Arc<Self>,
        record: TerminalRecord,
        process: Process,
        link: Option<Link>,
    ) -> oneshot::Receiver<Error> {
        let (failure, failed) = oneshot::channel();
        tokio::spawn(Driver::new(self.clone(), record, Some(failure)).run(Some(process), link));
        failed
    }
}
