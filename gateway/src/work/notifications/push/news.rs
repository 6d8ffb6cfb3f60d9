//! The events that devices may be told of, on this server and on the hosts that it relays to.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::Subscription;
use berth_shared::status::StatusState;
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use sha2::{Digest, Sha256};

use crate::work::hosts::HostService;
use crate::work::notifications::{NEWS, event_of};
use crate::work::terminals::registry::Registry;

/// One status of one terminal.
#[derive(Clone)]
pub struct News {
    /// `None` for this server's own terminals.
    pub host: Option<String>,
    pub id: TerminalId,
    state: StatusState,
    /// When it began, by its own host's clock.
    pub since: Timestamp,
    /// When it became known, by this server's clock.
    pub heard_at: Timestamp,
}

/// What a subscription remembers a terminal by. A host whose disk was cloned has another's ids.
pub fn told_as(host: Option<&str>, id: &TerminalId) -> TerminalId {
    let Some(host) = host else { return id.clone() };
    let digest = Sha256::digest(format!("{host}/{id}"));
    format!("h_{digest:.16x}").parse().expect("it is a valid id")
}

/// The events of this server's terminals.
pub fn own_news(registry: &Registry) -> Vec<News> {
    let now = Timestamp::now();
    let news = registry.entries().filter(|entry| !entry.record.is_page()).filter_map(|entry| {
        let (state, since) = event_of(entry, now)?;
        Some(News { host: None, id: entry.record.id.clone(), state, since, heard_at: since })
    });
    news.collect()
}

/// The events of the hosts that are connected.
pub fn relayed_news(hosts: &HostService) -> Vec<News> {
    let now = Timestamp::now();
    hosts.events(|events| {
        let recent = events.filter(|(_, event)| now.since(event.terminal.status.since) < NEWS);
        let news = recent.map(|(host, event)| News {
            host: Some(host.to_owned()),
            id: event.terminal.id.clone(),
            state: event.terminal.status.state,
            since: event.terminal.status.since,
            heard_at: event.heard_at,
        });
        news.collect()
    })
}

impl News {
    /// Whether a subscription wants it, may know of it, and does not yet.
    pub fn is_owed(&self, token: &Token, to: &Subscription, now: Timestamp) -> bool {
        let is_wanted = match self.state {
            StatusState::NeedsInput => to.device.questions,
            StatusState::Idle | StatusState::Ended => to.device.finished,
            StatusState::Working | StatusState::Unknown => false,
        };
        let may_know = token.terminal.as_ref().is_none_or(|only| *only == self.id)
            && token.expires_at.is_none_or(|at| now < at)
            && (self.host.is_none() || token.is_full());
        let is_new = self.since >= to.created_at
            && to.told.get(&told_as(self.host.as_deref(), &self.id)) != Some(&self.since);
        is_wanted && may_know && is_new
    }
}
