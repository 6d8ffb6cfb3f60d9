//! The connections that Orca's clients have made, so that a recording of one is refused.
//!
//! Orca's handshake takes nothing fresh from the server, and says nothing of when it was made. Only
//! memory tells a recording from a new connection, so none is forgotten while its token is in force.
//! The heartbeat plane checks and adds them here, and the work plane saves them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::TokenId;
use berth_shared::ipc::record::{ConnectionsRecord, Key};
use berth_shared::token::Token;
use tokio::sync::{Notify, watch};

/// A connection every ten seconds for almost four months, in 8 MB.
const CONNECTIONS_PER_TOKEN: usize = 1_000_000;
/// Of all tokens. Their records fill under half of the one message in which the store is read.
const CONNECTIONS: usize = 4_000_000;
/// Read-only tokens are refused from this total on, so that guests cannot lock the owner out.
const CONNECTIONS_FOR_READ_ONLY: usize = CONNECTIONS / 2;

/// Stands for one connection's shared secret. The first byte is the number of its bucket.
pub type Fingerprint = [u8; 8];

/// Why a connection may not go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    /// It has been made before.
    Replayed,
    /// There is no room to remember it.
    Full,
}

/// Stands for all connections that were added up to some point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// The fingerprints of each token's connections. Its lock is held for the work of one bucket.
#[derive(Default)]
pub struct SeenConnections {
    state: Mutex<State>,
    added: Notify,
    saved: watch::Sender<Ticket>,
}

#[derive(Default)]
struct State {
    /// Each bucket is sorted, and is one record, so a connection rewrites 1/256 of its token's.
    tokens: HashMap<TokenId, BTreeMap<u8, Vec<Fingerprint>>>,
    /// The number of fingerprints in `tokens`.
    total: usize,
    unsaved: BTreeSet<(TokenId, u8)>,
    last: Ticket,
}

impl SeenConnections {
    /// Remembers a connection that has shown a good token. The connection must not be allowed to
    /// change anything until [`Self::saved`] has returned for its ticket.
    pub fn add(&self, token: &Token, fingerprint: Fingerprint) -> Result<Ticket, Rejection> {
        let state = &mut *self.state();
        let buckets = state.tokens.entry(token.id.clone()).or_default();
        let count: usize = buckets.values().map(Vec::len).sum();
        let found =
            buckets.get(&fingerprint[0]).map_or(Err(0), |it| it.binary_search(&fingerprint));
        let Err(index) = found else { return Err(Rejection::Replayed) };
        let total_limit = if token.read_only { CONNECTIONS_FOR_READ_ONLY } else { CONNECTIONS };
        if count >= CONNECTIONS_PER_TOKEN || state.total >= total_limit {
            return Err(Rejection::Full);
        }
        buckets.entry(fingerprint[0]).or_default().insert(index, fingerprint);
        state.total += 1;
        state.unsaved.insert((token.id.clone(), fingerprint[0]));
        state.last.0 += 1;
        self.added.notify_one();
        Ok(state.last)
    }

    /// Waits until a connection would be known after a restart.
    pub async fn saved(&self, ticket: Ticket) {
        let _ = self.saved.subscribe().wait_for(|saved| *saved >= ticket).await;
    }

    /// Waits for a new connection, and returns the buckets that have changed since the last call.
    pub async fn take_unsaved(&self) -> (BTreeSet<(TokenId, u8)>, Ticket) {
        self.added.notified().await;
        let mut state = self.state();
        (std::mem::take(&mut state.unsaved), state.last)
    }

    /// Says that the buckets which came with `ticket`, and all before them, have been saved.
    pub fn set_saved(&self, ticket: Ticket) {
        self.saved.send_replace(ticket);
    }

    /// Adds the fingerprints of a saved bucket to those that are known.
    pub fn restore(&self, record: &ConnectionsRecord) {
        let Ok(bytes) = BASE64_STANDARD.decode(&record.fingerprints) else {
            return tracing::warn!(token = %record.token, "skipped a damaged record of connections");
        };
        let state = &mut *self.state();
        let buckets = state.tokens.entry(record.token.clone()).or_default();
        let bucket = buckets.entry(record.bucket).or_default();
        let before = bucket.len();
        bucket.extend(bytes.as_chunks().0);
        bucket.sort();
        bucket.dedup();
        bucket.shrink_to_fit();
        state.total += bucket.len() - before;
    }

    /// One bucket as it is to be saved, unless it is empty.
    pub fn record(&self, token: &TokenId, bucket: u8) -> Option<ConnectionsRecord> {
        let fingerprints = self.state().tokens.get(token)?.get(&bucket)?.clone();
        let fingerprints = BASE64_STANDARD.encode(fingerprints.as_flattened());
        Some(ConnectionsRecord { token: token.clone(), bucket, fingerprints })
    }

    /// The tokens whose connections are remembered.
    pub fn tokens(&self) -> Vec<TokenId> {
        self.state().tokens.keys().cloned().collect()
    }

    /// Forgets the connections of a token that has ended, and returns the keys of their records.
    pub fn forget(&self, token: &TokenId) -> Vec<Key> {
        let mut state = self.state();
        let buckets = state.tokens.remove(token).unwrap_or_default();
        state.total -= buckets.values().map(Vec::len).sum::<usize>();
        drop(state);
        buckets.into_keys().map(|bucket| Key::connections(token, bucket)).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::auth::Grant;

    fn token(read_only: bool) -> Token {
        Token { id: TokenId::generate(), read_only, ..Grant::owner().token.clone() }
    }

    #[test]
    fn guests_leave_room_for_full_access_and_a_full_memory_forgets_nothing() {
        let seen = SeenConnections::default();
        let (guest, owner) = (token(true), token(false));
        seen.state().total = CONNECTIONS_FOR_READ_ONLY - 1;
        assert!(seen.add(&guest, [1; 8]).is_ok());
        assert_eq!(seen.add(&guest, [2; 8]), Err(Rejection::Full));
        seen.state().total = CONNECTIONS - 1;
        assert!(seen.add(&owner, [3; 8]).is_ok());
        assert_eq!(seen.add(&owner, [4; 8]), Err(Rejection::Full));
        seen.forget(&guest.id);
        assert_eq!(seen.add(&owner, [3; 8]), Err(Rejection::Replayed));
        assert!(seen.add(&owner, [4; 8]).is_ok());
    }

    proptest! {
        #![proptest_config(crate::seeded(1, 64))]

        #[test]
        fn a_connection_is_new_once_through_any_restarts(
            steps in prop::collection::vec((0..3u8, 0..8u8, any::<bool>()), 0..40),
        ) {
            let token = token(false);
            let mut seen = SeenConnections::default();
            let mut made = BTreeSet::new();
            let mut saved = Vec::new();
            for (bucket, rest, restarts) in steps {
                let fingerprint = [bucket, 0, 0, rest, 0, 0, 0, 0];
                prop_assert_eq!(seen.add(&token, fingerprint).is_ok(), made.insert(fingerprint));
                saved.extend(seen.record(&token.id, bucket));
                if restarts {
                    // Newest first, as when the mirror is ahead of the store.
                    seen = SeenConnections::default();
                    saved.iter().rev().for_each(|record| seen.restore(record));
                }
                prop_assert_eq!(seen.state().total, made.len());
            }
        }
    }
}
