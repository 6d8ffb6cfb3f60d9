//! Tells a webhook when a terminal needs input or an agent has finished.
//!
//! There is no queue: what is owed is read from the statuses, so an event that is over is never
//! sent. It is noted on its terminal's record once there is a connection, and the note is cleared
//! only if the request cannot have been accepted. So no crash and no lost answer repeats it.

mod message;

use std::sync::Arc;
use std::time::Duration;

use berth_shared::Result;
use berth_shared::ipc::disk::{Post, Posted};
use berth_shared::status::StatusState;
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use tokio::time::sleep;

use super::{event_of, is_refusal_for_now, post};
use crate::config::Config;
use crate::health::Health;
use crate::work::storage::journal::Journal;
use crate::work::terminals::fleet::Fleet;
use crate::work::terminals::registry::{Entry, Registry};
use crate::work::workers::disk::{DiskPool, Stuck};

/// The pause after a failure, which doubles.
const RETRY_PAUSES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(60);
/// How often events that have not lasted long enough yet are looked at.
const POLL: Duration = Duration::from_millis(200);

/// When the event that a terminal has not been announced for began.
fn owed(entry: &Entry, on: &[StatusState], now: Timestamp) -> Option<Timestamp> {
    let (state, since) = event_of(entry, now)?;
    (on.contains(&state) && entry.record.announced != Some(since)).then_some(since)
}

/// Posts events to the webhook, one at a time.
pub struct Webhook {
    pub config: Arc<Config>,
    pub health: Arc<Health>,
    pub journal: Arc<Journal>,
    pub disk: Arc<DiskPool>,
    pub fleet: Arc<Fleet>,
    /// Begins the link to a terminal.
    pub public_url: String,
}

impl Webhook {
    /// Runs until the server stops. It returns at once if no webhook is set.
    pub async fn run(self) {
        let Some(url) = &self.config.webhook.url else { return };
        let (stuck, mut pause) = (Stuck::default(), *RETRY_PAUSES.start());
        // The terminal whose post failed last. Others go first, in case that one event is what the
        // receiver fails on.
        let mut failed = None;
        loop {
            let terminal = self.next_event(failed.take()).await;
            if self.health.stopping.is_cancelled() {
                return;
            }
            let id = &terminal.id;
            let request = message::request(url, &self.config.webhook, &self.public_url, &terminal);
            let cause = match self.post(request, &terminal, &stuck).await {
                Ok(Posted::Answered { status, .. }) if is_refusal_for_now(status) => {
                    format!("status {status}")
                }
                Err(cause) => cause.message,
                Ok(outcome) => {
                    if !matches!(outcome, Posted::Answered { status: 200..300, .. }) {
                        tracing::warn!(terminal = %id, ?outcome, "the webhook may have missed an event");
                    }
                    pause = *RETRY_PAUSES.start();
                    continue;
                }
            };
            self.fleet.apply(|registry| registry.set_announced(id, None));
            let _ = self.journal.mirrored().await;
            tracing::warn!(terminal = %id, ?cause, "the webhook failed, and is tried again");
            sleep(pause).await;
            (pause, failed) = ((pause * 2).min(*RETRY_PAUSES.end()), Some(terminal));
        }
    }

    /// Waits for an event that has lasted long enough, and takes the oldest.
    async fn next_event(&self, failed: Option<Terminal>) -> Terminal {
        let config = &self.config.webhook;
        let owed = |entry: &Entry| owed(entry, &config.on, Timestamp::now());
        let is_due = |entry: &&Entry| {
            owed(entry).is_some_and(|since| Timestamp::now().since(since) >= config.delay)
        };
        let failed = failed.as_ref().map(|terminal| &terminal.id);
        let first = |registry: &Registry| {
            let due = registry.entries().filter(is_due);
            due.min_by_key(|entry| (Some(&entry.record.id) == failed, owed(entry))).map(Entry::view)
        };
        loop {
            self.fleet
                .until_any(|registry| registry.entries().any(|one| owed(one).is_some()))
                .await;
            match self.fleet.read(first) {
                Some(terminal) => return terminal,
                None => sleep(POLL).await,
            }
        }
    }

    async fn post(&self, request: Post, about: &Terminal, stuck: &Stuck) -> Result<Posted> {
        let note = async {
            self.fleet
                .apply(|registry| registry.set_announced(&about.id, Some(about.status.since)));
            let _ = self.journal.mirrored().await;
            Ok(())
        };
        post(&self.disk, request, stuck, note).await
    }
}
