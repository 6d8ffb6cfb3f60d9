//! Finds what each device is owed, and sends it. A slow or refusing service holds up only its own
//! devices.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::Posted;
use berth_shared::ipc::record::Subscription;
use berth_shared::methods::PushSubscribe;
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::message::{self, Notification};
use super::news::{News, own_news, relayed_news, told_as};
use crate::config::Config;
use crate::health::Health;
use crate::work::hosts::HostService;
use crate::work::notifications::{NEWS, is_refusal_for_now, post};
use crate::work::storage::journal::Journal;
use crate::work::terminals::fleet::Fleet;
use crate::work::tokens::Tokens;
use crate::work::workers::blocking;
use crate::work::workers::disk::{DiskPool, Stuck};

/// How long an event must have lasted: time for a client that shows it to say so, on a slow link.
const DELAY: Duration = Duration::from_secs(3);
/// How often events that are not due yet are looked at.
const POLL: Duration = Duration::from_millis(250);
/// The pause after a refusal, which doubles. A service may ask for a longer one.
const RETRY_PAUSES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(300);
/// Each message on its way is a process.
const SENDS_AT_ONCE: usize = 8;

/// What sending needs of the other services.
pub struct Sender {
    pub config: Arc<Config>,
    pub health: Arc<Health>,
    pub journal: Arc<Journal>,
    pub disk: Arc<DiskPool>,
    pub fleet: Arc<Fleet>,
    pub tokens: Arc<Tokens>,
    pub hosts: Arc<HostService>,
    pub stuck: Stuck,
    /// By endpoint, the terminal of the message on its way, until its user is known to have seen it.
    pub unseen: Mutex<HashMap<String, TerminalId>>,
}

/// A device whose service has refused the last message.
struct Backoff {
    pause: Duration,
    until: Instant,
}

impl Sender {
    /// Runs until the server stops. Each device has one message on its way at most.
    pub async fn run(self: Arc<Self>) {
        let mut sends = JoinSet::new();
        let mut busy = HashSet::new();
        let mut backoffs: HashMap<String, Backoff> = HashMap::new();
        while !self.health.stopping.is_cancelled() {
            if sends.is_empty() {
                self.until_any_is_owed().await;
            }
            let now = Instant::now();
            backoffs.retain(|_, backoff| now < backoff.until + *RETRY_PAUSES.end());
            let mut news = self.fleet.read(own_news);
            news.extend(relayed_news(&self.hosts));
            for (device, news) in self.owed(&news, DELAY) {
                let may_go = backoffs.get(&device.endpoint).is_none_or(|it| it.until <= now);
                if may_go && sends.len() < SENDS_AT_ONCE && busy.insert(device.endpoint.clone()) {
                    let sender = self.clone();
                    sends
                        .spawn(async move { (sender.tell(&device, &news).await, device.endpoint) });
                }
            }
            tokio::select! {
                () = sleep(POLL) => {}
                Some(Ok((retry_after, endpoint))) = sends.join_next() => {
                    busy.remove(&endpoint);
                    let last = backoffs.remove(&endpoint);
                    let Some(asked) = retry_after else { continue };
                    let doubled = last.map_or(*RETRY_PAUSES.start(), |last| last.pause * 2);
                    let pause = doubled.min(*RETRY_PAUSES.end());
                    backoffs.insert(endpoint, Backoff { pause, until: Instant::now() + pause.max(asked) });
                }
            }
        }
    }

    /// Encrypts and posts a notification, after `note`. A subscription that has gone is removed.
    pub async fn send(
        &self,
        device: &PushSubscribe,
        notification: Notification,
        note: impl Future<Output = Result<()>>,
    ) -> Result<Posted> {
        let server_key = self.tokens.server_key()?;
        let config = self.config.clone();
        let to = device.clone();
        let request = blocking(move || {
            message::request(&to, &notification, &message::signing_key(server_key)?, &config.push)
        });
        let posted = post(&self.disk, request.await?, &self.stuck, note).await?;
        if matches!(posted, Posted::Answered { status: 404 | 410, .. }) {
            self.remove(&device.endpoint);
        }
        Ok(posted)
    }

    /// Ends the subscription with this endpoint.
    pub fn remove(&self, endpoint: &str) {
        self.tokens.update(|record| {
            let count = record.subscriptions.len();
            record.subscriptions.retain(|it| it.device.endpoint != endpoint);
            record.subscriptions.len() < count
        });
    }

    /// Notes the status of a terminal that the chosen subscriptions know of; `None` makes it owed
    /// again. Returns whether that was news to any.
    pub fn set_told(
        &self,
        id: &TerminalId,
        since: Option<Timestamp>,
        is_chosen: impl Fn(&Token, &PushSubscribe) -> bool,
    ) -> bool {
        let now = Timestamp::now();
        let mut was_news = false;
        self.tokens.update(|record| {
            let chosen = record.subscriptions.iter_mut();
            let mut has_changed = false;
            for Subscription { told, device, .. } in
                chosen.filter(|it| is_chosen(&record.access, &it.device))
            {
                self.unseen().retain(|endpoint, sent| (endpoint, &*sent) != (&device.endpoint, id));
                has_changed |= told.remove(id) != since;
                told.retain(|_, since| now.since(*since) < NEWS);
                told.extend(since.map(|since| (id.clone(), since)));
            }
            was_news |= has_changed;
            has_changed
        });
        was_news
    }

    async fn until_any_is_owed(&self) {
        let is_any_owed = |news: Vec<News>| !self.owed(&news, Duration::ZERO).is_empty();
        let on_hosts = async {
            let mut changes = self.hosts.changes();
            while !is_any_owed(relayed_news(&self.hosts)) && changes.changed().await.is_ok() {
                sleep(POLL).await;
            }
        };
        let has_devices =
            || self.tokens.read(|all| all.values().any(|it| !it.subscriptions.is_empty()));
        tokio::select! {
            () = self.fleet.until_any(|registry| has_devices() && is_any_owed(own_news(registry))) => {}
            () = on_hosts => {}
        }
    }

    /// A terminal of this server, or one with an event on a host that is connected.
    pub fn terminal(&self, host: Option<&str>, id: &TerminalId) -> Option<Terminal> {
        let Some(host) = host else { return self.fleet.terminal(id).ok() };
        self.hosts.events(|events| {
            let mut terminals =
                events.filter(|(on, _)| *on == host).map(|(_, event)| &event.terminal);
            terminals.find(|terminal| terminal.id == *id).cloned()
        })
    }

    /// For each device that is owed anything that has lasted so long, the oldest of that.
    fn owed(&self, news: &[News], lasted: Duration) -> Vec<(PushSubscribe, News)> {
        let now = Timestamp::now();
        let oldest = |token: &Token, subscription: &Subscription| {
            let due = news.iter().filter(|news| now.since(news.heard_at) >= lasted);
            let owed = due.filter(|news| news.is_owed(token, subscription, now));
            owed.min_by_key(|news| news.since)
                .map(|news| (subscription.device.clone(), news.clone()))
        };
        self.tokens.read(|records| {
            let all = records
                .values()
                .flat_map(|it| it.subscriptions.iter().map(|one| (&it.access, one)));
            all.filter_map(|(token, subscription)| oldest(token, subscription)).collect()
        })
    }

    /// Tells a device of a terminal's status. If that is to be tried again, returns the least pause.
    async fn tell(&self, device: &PushSubscribe, news: &News) -> Option<Duration> {
        let (host, id) = (news.host.as_deref(), &news.id);
        let terminal = self.terminal(host, id)?;
        let (since, told) = (terminal.status.since, &told_as(host, id));
        let is_it = |_: &Token, other: &PushSubscribe| other.endpoint == device.endpoint;
        // Noted before it is sent, so that neither a crash nor a lost answer repeats it.
        let note = async {
            let is_standing = self.terminal(host, id).is_some_and(|it| it.status.since == since);
            if !is_standing || !self.set_told(told, Some(since), is_it) {
                return Err(Error::new(
                    Code::NothingToDo,
                    "it is over or seen, or the device has gone",
                ));
            }
            self.unseen().insert(device.endpoint.clone(), told.clone());
            let _ = self.journal.mirrored().await;
            Ok(())
        };
        let outcome = self.send(device, Notification::of(&terminal, host), note).await;
        let is_unseen = self.unseen().remove(&device.endpoint).is_some();
        let (cause, asked) = match outcome {
            Ok(Posted::Answered { status: 200..300 | 404 | 410, .. }) => return None,
            Ok(Posted::Answered { status, retry_after }) if is_refusal_for_now(status) => {
                (format!("status {status}"), retry_after.unwrap_or(0))
            }
            Ok(outcome) => {
                tracing::warn!(terminal = %id, ?outcome, "a device may have missed a push message");
                return None;
            }
            Err(error) if error.code == Code::NothingToDo => return None,
            Err(error) => (error.message, 0),
        };
        if is_unseen {
            self.set_told(told, None, is_it);
        }
        tracing::warn!(terminal = %id, ?cause, "a push message failed, and is tried again");
        Some(Duration::from_secs(asked.into()).min(NEWS))
    }

    fn unseen(&self) -> MutexGuard<'_, HashMap<String, TerminalId>> {
        self.unseen.lock().expect("no holder panics")
    }
}
