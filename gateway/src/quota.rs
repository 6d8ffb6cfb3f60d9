//! Shares out what the server has a fixed number of, so that no token can take it all.
//!
//! A limited token is one that is read-only or for one terminal. Of every quota:
//!
//! | Holder | May take |
//! |---|---|
//! | One limited token | 1/4 |
//! | All limited tokens together | 1/2 |
//! | One full token | 3/4 |
//! | All tokens together | 7/8 |
//! | The owner, on the unix socket | All that is left |

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use berth_shared::ids::{TerminalId, TokenId};
use berth_shared::{Code, Error, Result, limits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::auth::Grant;
use crate::descriptors;
use crate::in_use::InUse;

/// Large replies that one limited token may have in progress or unread, on all its sockets.
const LARGE_REPLIES_PER_TOKEN: usize = 16;
/// Short calls that one limited token may have with workers at once. Each holds a descriptor.
const WORKER_CALLS_PER_TOKEN: usize = 16;
/// The least time between two of a limited token's calls to workers, each of which takes a worker
/// from its program for some tens of microseconds.
const WORKER_CALL_INTERVAL: Duration = Duration::from_millis(1);

/// Whose share of a quota something counts against.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Owner,
    Full(TokenId),
    Limited(TokenId),
    /// All who are redeeming a login code. Together they have the share of one full token.
    Anonymous,
}

impl From<&Grant> for Holder {
    fn from(grant: &Grant) -> Self {
        let token = &grant.token;
        if token.id.as_str() == "owner" {
            Self::Owner
        } else if token.read_only || token.terminal.is_some() {
            Self::Limited(token.id.clone())
        } else {
            Self::Full(token.id.clone())
        }
    }
}

/// All of the server's quotas. Their locks are held only to count, so neither plane waits for one.
pub struct Quotas {
    /// Calls that have not been answered.
    pub calls: Arc<Quota>,
    /// Logged-in sockets, streams and waits on a worker, each of which holds a descriptor.
    pub handles: Arc<Quota>,
    viewers: InUse<TerminalId, Quota>,
    large_replies: InUse<TokenId, Semaphore>,
    worker_calls: InUse<TokenId, Semaphore>,
    worker_call_rates: InUse<TokenId, Semaphore>,
    compilations: InUse<Holder, Semaphore>,
}

impl Default for Quotas {
    fn default() -> Self {
        let handles = limits::HANDLES.min(descriptors::limit() / 4 * 3);
        Self {
            calls: Quota::new("unanswered calls", limits::CALLS),
            handles: Quota::new("sockets, streams and waits", handles),
            viewers: InUse::default(),
            large_replies: InUse::default(),
            worker_calls: InUse::default(),
            worker_call_rates: InUse::default(),
            compilations: InUse::default(),
        }
    }
}

impl Quotas {
    /// Makes room for a stream or a wait, which keeps a connection to a terminal's worker open.
    pub async fn add_viewer(&self, holder: &Holder, terminal: &TerminalId) -> Result<[Permit; 2]> {
        let viewers = self.viewers.get(terminal, || {
            Quota::new("viewers and waits of this terminal", limits::PEERS_PER_TERMINAL)
        });
        let permits = [viewers.take(holder)?, self.handles.take(holder)?];
        self.space_out(holder).await;
        Ok(permits)
    }

    /// Waits until a limited token may have one more large reply or saved screen in memory. Others
    /// need no turn.
    pub async fn large_reply_turn(&self, holder: &Holder) -> Option<OwnedSemaphorePermit> {
        let Holder::Limited(token) = holder else { return None };
        let turns =
            self.large_replies.get(token, || Semaphore::new(LARGE_REPLIES_PER_TOKEN).into());
        turns.acquire_owned().await.ok()
    }

    /// Waits until a limited token may make one more short call to a worker. Others need no turn.
    pub async fn worker_call_turn(&self, holder: &Holder) -> Option<OwnedSemaphorePermit> {
        let Holder::Limited(token) = holder else { return None };
        let turns = self.worker_calls.get(token, || Semaphore::new(WORKER_CALLS_PER_TOKEN).into());
        let turn = turns.acquire_owned().await.ok();
        self.space_out(holder).await;
        turn
    }

    /// Waits until a limited token's last call to a worker is [`WORKER_CALL_INTERVAL`] old.
    async fn space_out(&self, holder: &Holder) {
        let Holder::Limited(token) = holder else { return };
        let turns = self.worker_call_rates.get(token, || Semaphore::new(1).into());
        let turn = turns.acquire_owned().await;
        tokio::spawn(async move {
            tokio::time::sleep(WORKER_CALL_INTERVAL).await;
            drop(turn);
        });
    }

    /// Waits until the holder has no other pattern being compiled, so that it keeps at most one
    /// thread busy with them.
    pub async fn compilation_turn(&self, holder: &Holder) -> Option<OwnedSemaphorePermit> {
        self.compilations.get(holder, || Semaphore::new(1).into()).acquire_owned().await.ok()
    }
}

/// A fixed number of permits, of which each holder gets a share.
pub struct Quota {
    /// What the permits are for, in the plural, for the error.
    what: &'static str,
    capacity: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_tokens: usize,
    by_limited_tokens: usize,
    by_holder: HashMap<Holder, usize>,
}

/// One permit of a quota, which gets it back when this is dropped.
pub struct Permit {
    quota: Arc<Quota>,
    holder: Holder,
}

impl Quota {
    /// `what` names the permits, in the plural.
    pub fn new(what: &'static str, capacity: usize) -> Arc<Self> {
        Arc::new(Self { what, capacity, taken: Mutex::default() })
    }

    /// How many permits are out.
    pub fn taken(&self) -> usize {
        self.lock().all
    }

    /// Takes a permit at once, or fails with `busy` and says whose share is used up.
    pub fn take(self: &Arc<Self>, holder: &Holder) -> Result<Permit> {
        let mut taken = self.lock();
        let own = taken.by_holder.get(holder).copied().unwrap_or(0);
        let is_token = *holder != Holder::Owner;
        let is_limited = matches!(holder, Holder::Limited(_));
        let shares = [
            (is_limited, own, 2, "this token has"),
            (is_token, own, 6, "this token has"),
            (is_limited, taken.by_limited_tokens, 4, "read-only and one-terminal tokens have"),
            (is_token, taken.by_tokens, 7, "clients with tokens have"),
            (true, taken.all, 8, "the server has"),
        ];
        for (applies, count, eighths, who) in shares {
            if applies && count >= self.capacity * eighths / 8 {
                let message = format!("{who} {count} {}, which is the limit", self.what);
                return Err(Error::new(Code::Busy, message).hint("try again when some have ended"));
            }
        }
        taken.change(holder, 1);
        Ok(Permit { quota: self.clone(), holder: holder.clone() })
    }

    fn lock(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().expect("no holder panics")
    }
}

impl Taken {
    fn change(&mut self, holder: &Holder, by: isize) {
        let add = |count: &mut usize| *count = count.strict_add_signed(by);
        add(&mut self.all);
        if *holder != Holder::Owner {
            add(&mut self.by_tokens);
        }
        if matches!(holder, Holder::Limited(_)) {
            add(&mut self.by_limited_tokens);
        }
        let own = self.by_holder.entry(holder.clone()).or_default();
        add(own);
        if *own == 0 {
            self.by_holder.remove(holder);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.quota.lock().change(&self.holder, -1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CAPACITY: usize = 32;

    fn holder(number: usize) -> Holder {
        let id = format!("k_{number}").parse().unwrap();
        match number {
            0..4 => Holder::Limited(id),
            4..6 => Holder::Full(id),
            _ => Holder::Anonymous,
        }
    }

    fn take_all(quota: &Arc<Quota>, holder: &Holder) -> Vec<Permit> {
        std::iter::from_fn(|| quota.take(holder).ok()).collect()
    }

    #[test]
    fn each_kind_of_holder_gets_its_share() {
        let quota = Quota::new("things", CAPACITY);
        let greedy = [holder(0), holder(1), holder(2), holder(4), holder(5), Holder::Owner];
        let taken = greedy.map(|holder| take_all(&quota, &holder));
        assert_eq!(taken.each_ref().map(Vec::len), [8, 8, 0, 12, 0, 4]);
        drop(taken);
        assert_eq!(take_all(&quota, &holder(4)).len(), 24);
        assert_eq!(take_all(&quota, &Holder::Owner).len(), CAPACITY);
    }

    proptest! {
        #![proptest_config(crate::seeded(13, 200))]

        #[test]
        fn whatever_tokens_do_the_owner_has_room_and_nothing_is_left_counted(
            steps in prop::collection::vec((0..7usize, prop::option::weighted(0.2, 0..64usize)), 0..200),
        ) {
            let quota = Quota::new("things", CAPACITY);
            let mut held = Vec::new();
            for (number, given_back) in steps {
                held.extend(quota.take(&holder(number)).ok());
                if let Some(index) = given_back.filter(|index| *index < held.len()) {
                    held.swap_remove(index);
                }
                let limited = held.iter().filter(|it| matches!(it.holder, Holder::Limited(_)));
                prop_assert!(limited.count() <= CAPACITY / 2);
                prop_assert!(take_all(&quota, &Holder::Owner).len() >= CAPACITY / 8);
                prop_assert_eq!(quota.taken(), held.len());
            }
            drop(held);
            let taken = quota.lock();
            prop_assert_eq!((taken.all, taken.by_tokens, taken.by_limited_tokens), (0, 0, 0));
            prop_assert!(taken.by_holder.is_empty());
        }
    }
}
