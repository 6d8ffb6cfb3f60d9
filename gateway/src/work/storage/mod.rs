//! Keeps records: at once in the runtime directory's mirror, and behind that in the store.

pub mod journal;
pub mod store;
pub mod tombstones;
