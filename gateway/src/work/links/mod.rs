//! Links that programs in terminals want their user to open. They are kept in memory alone.

pub mod sign_in;

use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use berth_shared::ids::{OfferId, TerminalId};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::methods::{LinkList, LinkOffer, Offer, Offers};
use berth_shared::time::Timestamp;
use berth_shared::{Error, Result, limits};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::bounds::check_length;
use crate::in_use::InUse;
use crate::work::terminals::TerminalService;

/// How long a list waits for a change. It is less than proxies let a socket be quiet.
pub const LONGEST_WAIT: Duration = Duration::from_secs(45);
/// How long a link is offered. A ticket that was made for it at once lasts as long.
const LIFETIME: Duration = limits::LOGIN_CODE_LIFETIME;

/// Owns the offers: one for each terminal at most, oldest first.
pub struct Links {
    terminals: Arc<TerminalService>,
    offers: watch::Sender<Vec<Offer>>,
    /// Locked for each script that is being watched for a port.
    watches: InUse<TerminalId, Mutex<()>>,
}

impl Links {
    pub fn new(terminals: Arc<TerminalService>) -> Self {
        Self { terminals, offers: watch::Sender::default(), watches: InUse::default() }
    }

    /// Offers a link in place of the terminal's earlier one.
    pub fn offer(&self, LinkOffer { terminal, url }: LinkOffer) -> Result<Offer> {
        check_length("link", &url, limits::LINK_BYTES)?;
        let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        // Programs leave spaces and other letters in a query, which a browser encodes.
        let start = url.split(['?', '#']).next().unwrap_or_default().splitn(4, '/').take(3);
        if url.contains(char::is_control)
            || !start.collect::<Vec<_>>().join("/").parse().is_ok_and(is_web)
        {
            return Err(Error::invalid("only an http or https address can be offered"));
        }
        self.terminals.fleet.record(&terminal)?;
        let offer = Offer { id: OfferId::generate(), terminal, url, offered_at: Timestamp::now() };
        self.offers.send_modify(|offers| {
            offers.retain(|earlier| earlier.terminal != offer.terminal);
            offers.drain(..offers.len().saturating_sub(limits::OFFERS - 1));
            offers.push(offer.clone());
        });
        Ok(offer)
    }

    /// The offers; with `after`, once they differ from that or [`LONGEST_WAIT`] has passed.
    pub async fn list(&self, LinkList { terminal, after }: LinkList) -> Offers {
        self.expire();
        let narrow = |offers: &Vec<Offer>| {
            let is_meant = |it: &&Offer| terminal.as_ref().is_none_or(|id| it.terminal == *id);
            let offers: Vec<_> = offers.iter().filter(is_meant).cloned().collect();
            Offers { version: offers.iter().map(|offer| offer.id.as_str()).collect(), offers }
        };
        let mut changes = self.offers.subscribe();
        let differs = changes.wait_for(|offers| Some(narrow(offers).version) != after);
        drop(timeout(LONGEST_WAIT, differs).await);
        narrow(&self.offers.borrow())
    }

    /// Withdraws the offers that `is_over`.
    pub fn withdraw(&self, is_over: impl Fn(&Offer) -> bool) {
        self.offers.send_if_modified(|offers| offers.extract_if(.., |it| is_over(it)).count() > 0);
    }

    /// Withdraws old offers, and those of closed terminals.
    pub fn expire(&self) {
        self.withdraw(|offer| {
            let record = self.terminals.fleet.record(&offer.terminal);
            Timestamp::now().since(offer.offered_at) > LIFETIME
                || !record.is_ok_and(|record| record.closed_at.is_none())
        });
    }

    /// Offers a script's server once that listens: on its `PORT` if it does, else on its lowest port.
    pub fn offer_when_listening(self: &Arc<Self>, terminal: TerminalId) {
        let watch = self.watches.get(&terminal, Arc::default);
        if let Ok(watching) = watch.try_lock_owned() {
            let links = self.clone();
            tokio::spawn(async move { (links.watch_script(terminal).await, watching) });
        }
    }

    async fn watch_script(&self, terminal: TerminalId) {
        const PAUSE: Duration = Duration::from_millis(500);
        let (began, fleet) = (Instant::now(), &self.terminals.fleet);
        let running = || fleet.record(&terminal).ok().filter(|record| record.ended_at.is_none());
        while let Some(record) = running().filter(|_| began.elapsed() < limits::SCRIPT_START) {
            if let Some(port) = self.port_of(&record).await {
                // The script's own link may hold a token, or lead to a sign-in.
                if self.offers.borrow().iter().all(|offer| offer.terminal != terminal) {
                    let url = format!("http://localhost:{port}/");
                    let _ = self.offer(LinkOffer { terminal, url });
                }
                return;
            }
            sleep(PAUSE.max(began.elapsed() / 10)).await;
        }
    }

    async fn port_of(&self, record: &TerminalRecord) -> Option<u16> {
        let sample = self.terminals.resources.fresh_sample().await.ok()?;
        let ports = &sample.of(record)?.ports;
        let given = record.spec.env.get("PORT").and_then(|port| port.parse().ok());
        given.filter(|port| ports.contains(port)).or(ports.first().copied())
    }
}
