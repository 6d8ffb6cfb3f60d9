//! Keeps records: at once in the runtime directory's mirror, and behind that in the store.

pub mod journal;
pub mod store;
pub mod tombstones;

use std::sync::Arc;

/// Both ends of the way from a change to the disk.
pub struct Storage {
    pub journal: Arc<journal::Journal>,
    pub store: Arc<store::Store>,
}
