//! What terminals may use and do use: containment, admission and sampling.

pub mod admission;
mod ceiling;
pub mod containment;
pub mod sampler;

use std::sync::{Arc, OnceLock};

use berth_shared::Result;
use berth_shared::process::Identity;

use self::admission::Admission;
use self::containment::Containment;
use self::sampler::Sampler;
use super::calls::WorkerCalls;
use super::fleet::Fleet;
use crate::config::Config;
use crate::work::storage::journal::Journal;
use crate::work::workers::disk::DiskPool;

/// Owns the cgroups, the reservations of memory and the last sample. It never changes a record.
pub struct Resources {
    pub(super) config: Arc<Config>,
    pub(super) journal: Arc<Journal>,
    pub(super) disk: Arc<DiskPool>,
    pub(super) fleet: Arc<Fleet>,
    pub(super) calls: WorkerCalls,
    /// Of the gateway, whose boot each sample names.
    pub(super) identity: Identity,
    /// The TCP port whose sockets are sampled.
    pub(super) port: u16,
    pub(super) containment: OnceLock<Containment>,
    pub admission: Admission,
    pub(super) sampler: Sampler,
}

impl Resources {
    /// Finds out how terminals can be contained. It comes before any record is read or call is
    /// taken.
    pub async fn probe(&self) -> Result<()> {
        drop(self.containment.set(Containment::probe(&self.config).await?));
        Ok(())
    }

    /// What [`Self::probe`] has found.
    pub fn containment(&self) -> &Containment {
        self.containment.get().expect("probed first")
    }

    /// Gives up what the gateway holds of the cgroup tree.
    pub fn leave(&self) {
        self.containment.get().into_iter().for_each(Containment::leave);
    }
}
