//! The ids and keys of closed terminals that have left the mirror, as digests.
//!
//! Until the store has been read, these tell a repeated create from a new one, and a terminal that
//! is closed from one whose worker has not been found yet.

use std::collections::HashSet;
use std::time::Duration;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::BEAT_INTERVAL;
use berth_shared::paths::RuntimeDir;
use sha2::{Digest as _, Sha256};

use super::registry::Registry;
use super::{ROUND, Server};
use crate::runtime_dir;

/// A worker puts its report back at its next beat, and the round after that adopts it.
const ALL_FOUND_AFTER: Duration = BEAT_INTERVAL.saturating_add(ROUND).saturating_add(ROUND);

/// Two texts with one digest only make a call wait for the store.
pub type Digest = [u8; 8];

fn digest(kind: &str, text: &str) -> Digest {
    let whole = Sha256::new().chain_update(kind).chain_update(text).finalize();
    *whole.first_chunk().expect("SHA-256 is longer")
}

pub fn digests(record: &TerminalRecord) -> impl Iterator<Item = Digest> {
    let key = record.spec.key.as_ref().map(|key| digest("key", key));
    key.into_iter().chain([digest("id", record.id.as_str())])
}

/// Those of earlier gateways. This one's terminals stay in its registry.
pub struct Tombstones(HashSet<Digest>);

impl Tombstones {
    pub fn read(dir: &RuntimeDir) -> Self {
        Self(runtime_dir::read_tombstones(dir).as_chunks().0.iter().copied().collect())
    }
}

impl Server {
    /// Waits for the store if it alone has the terminal of this key.
    pub async fn recall_key(&self, key: Option<&str>) -> Result<()> {
        if key.is_none_or(|key| !self.tombstones.0.contains(&digest("key", key))) {
            return Ok(());
        }
        let knows = |registry: &Registry| registry.is_loaded() || registry.with_key(key).is_some();
        tokio::select! {
            biased;
            () = self.fleet.until_any(knows) => Ok(()),
            error = self.journal.store_trouble() => {
                Err(error.hint("the key is that of a closed terminal; try again, or use another"))
            }
        }
    }

    /// Waits until a terminal that is not on record cannot be running either. It can be for a few
    /// seconds, if the runtime directory was emptied and the store has not been read.
    pub async fn look_for(&self, id: &TerminalId) {
        if !self.tombstones.0.contains(&digest("id", id.as_str())) {
            let knows = |registry: &Registry| registry.is_loaded() || registry.entry(id).is_ok();
            let left = ALL_FOUND_AFTER.saturating_sub(self.health.uptime());
            let _ = tokio::time::timeout(left, self.fleet.until_any(knows)).await;
        }
    }
}
