//! The ids and keys of closed terminals that have left the mirror, as digests.
//!
//! Until the store has been read, these tell a repeated create from a new one, and a terminal that
//! is closed from one whose worker has not been found yet.

use std::collections::HashSet;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::paths::RuntimeDir;
use sha2::{Digest as _, Sha256};

use crate::runtime_dir;

/// Two texts with one digest only make a call wait for the store.
pub type Digest = [u8; 8];

fn digest(kind: &str, text: &str) -> Digest {
    let whole = Sha256::new().chain_update(kind).chain_update(text).finalize();
    *whole.first_chunk().expect("SHA-256 is longer")
}

/// The digests of a terminal's id and, if it has one, its key.
pub fn digests(record: &TerminalRecord) -> impl Iterator<Item = Digest> {
    let key = record.spec.key.as_ref().map(|key| digest("key", key));
    key.into_iter().chain([digest("id", record.id.as_str())])
}

/// Those of earlier gateways. This one's terminals stay in its registry.
pub struct Tombstones(HashSet<Digest>);

impl Tombstones {
    /// Loads the digests from the runtime directory; none if the file cannot be read.
    pub fn read(dir: &RuntimeDir) -> Self {
        Self(runtime_dir::read_tombstones(dir).as_chunks().0.iter().copied().collect())
    }

    /// Whether a closed terminal may have had this key.
    pub fn has_key(&self, key: &str) -> bool {
        self.0.contains(&digest("key", key))
    }

    /// Whether a closed terminal may have had this id.
    pub fn has_id(&self, id: &TerminalId) -> bool {
        self.0.contains(&digest("id", id.as_str()))
    }
}
