//! Web Push: tells each subscribed device of each event once.
//!
//! As for the webhook, there is no queue: what is owed is read from the statuses, so an event that
//! is over is never sent. A subscription is part of its token's record, and so ends with the token.

mod address;
mod message;
mod news;
mod sender;

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_shared::ipc::disk::Posted;
use berth_shared::ipc::record::{Subscription, TokenRecord};
use berth_shared::methods::{Done, PushAnswer, PushPublicKey, PushSeen, PushSubscribe};
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result};
use tokio::sync::Semaphore;

use self::message::Notification;
use self::sender::Sender;
use crate::config::Config;
use crate::health::Health;
use crate::work::hosts::HostService;
use crate::work::storage::journal::Journal;
use crate::work::terminals::fleet::Fleet;
use crate::work::tokens::Tokens;
use crate::work::workers::disk::DiskPool;

/// A token is usually one browser's, but may be pasted into several. With more, the oldest goes.
const SUBSCRIPTIONS_PER_TOKEN: usize = 8;
/// Each test is a process, for as long as its service takes.
const TESTS_AT_ONCE: usize = 4;

/// The methods about subscriptions, and the task that sends to them.
pub struct Push {
    sender: Arc<Sender>,
    tests: Semaphore,
}

impl Push {
    /// Sends nothing until [`Self::run`] is called.
    pub fn new(
        config: Arc<Config>,
        health: Arc<Health>,
        journal: Arc<Journal>,
        disk: Arc<DiskPool>,
        fleet: Arc<Fleet>,
        tokens: Arc<Tokens>,
        hosts: Arc<HostService>,
    ) -> Self {
        let stuck = Default::default();
        let unseen = Default::default();
        let sender =
            Arc::new(Sender { config, health, journal, disk, fleet, tokens, hosts, stuck, unseen });
        Self { sender, tests: Semaphore::new(TESTS_AT_ONCE) }
    }

    /// Sends what is owed, until the server stops.
    pub async fn run(self: Arc<Self>) {
        self.sender.clone().run().await;
    }

    /// Whether a device of a full token is subscribed, which hears of other hosts too.
    pub fn has_owner_device(&self) -> bool {
        let has_one =
            |record: &TokenRecord| record.access.is_full() && !record.subscriptions.is_empty();
        self.sender.tokens.read(|records| records.values().any(has_one))
    }

    /// A key that a reboot could take away is not handed out.
    pub async fn public_key(&self) -> Result<PushPublicKey> {
        let key = message::signing_key(self.sender.tokens.server_key()?)?;
        self.sender.journal.committed().await?;
        Ok(PushPublicKey { key: message::public_key(&key) })
    }

    /// Adds or changes a subscription. It leaves any other token that the browser has had.
    pub async fn subscribe(&self, token: &Token, device: PushSubscribe) -> Result<Done> {
        let Sender { config, tokens, journal, .. } = &*self.sender;
        message::check(&device, &config.push)?;
        if !tokens.read(|records| records.contains_key(&token.id)) {
            return Err(Error::invalid(
                "a subscription belongs to a token, and this socket has none",
            ));
        }
        tokens.update(|record| {
            let held = &mut record.subscriptions;
            let old = held.iter().position(|it| it.device.endpoint == device.endpoint);
            if record.access.id != token.id {
                return old.map(|index| held.remove(index)).is_some();
            }
            if old.is_some_and(|index| held[index].device == device) {
                return false;
            }
            let told = old.map_or_else(BTreeMap::new, |index| held.remove(index).told);
            held.drain(..held.len().saturating_sub(SUBSCRIPTIONS_PER_TOKEN - 1));
            held.push(Subscription { device: device.clone(), created_at: Timestamp::now(), told });
            true
        });
        journal.durable().await.map(|()| Done {})
    }

    /// Removes one of the token's subscriptions, if it has it.
    pub async fn unsubscribe(&self, token: &Token, endpoint: &str) -> Result<Done> {
        if self.device(token, endpoint).is_ok() {
            self.sender.remove(endpoint);
        }
        self.sender.journal.durable().await.map(|()| Done {})
    }

    /// Sends a notification now, and says what the push service has answered.
    pub async fn test(&self, token: &Token, endpoint: &str) -> Result<PushAnswer> {
        let device = self.device(token, endpoint)?;
        let busy = |_| Error::new(Code::Busy, "other tests are under way").hint("try again");
        let _permit = self.tests.try_acquire().map_err(busy)?;
        Ok(match self.sender.send(&device, Notification::test(), async { Ok(()) }).await? {
            Posted::Answered { status, .. } => PushAnswer { status: Some(status) },
            Posted::Connected | Posted::Unanswered => PushAnswer { status: None },
        })
    }

    /// All full tokens are the owner's, so what one has seen is news to none. A guest speaks only
    /// for itself.
    pub fn seen(&self, token: &Token, PushSeen { id, since, host }: &PushSeen) -> Result<Done> {
        let is_current = match host {
            // The client may have heard of it before this server has.
            Some(host) if token.is_full() => {
                self.sender.terminal(Some(host), id).is_none_or(|it| it.status.since <= *since)
            }
            _ => self.sender.fleet.terminal(id)?.status.since == *since,
        };
        if is_current {
            self.sender.set_told(&news::told_as(host.as_deref(), id), Some(*since), |owner, _| {
                owner.id == token.id || (owner.is_full() && token.is_full())
            });
        }
        Ok(Done {})
    }

    fn device(&self, token: &Token, endpoint: &str) -> Result<PushSubscribe> {
        let found = self.sender.tokens.read(|records| {
            let mut held = records.get(&token.id)?.subscriptions.iter();
            held.find(|it| it.device.endpoint == endpoint).map(|it| it.device.clone())
        });
        found.ok_or_else(|| Error::new(Code::NotFound, "this device is not subscribed"))
    }
}
