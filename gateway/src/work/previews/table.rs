//! The open previews: their records, their tickets and their listeners' lifetimes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::ids::{PreviewId, TokenId, WorktreeId};
use berth_shared::ipc::record::{Key, PreviewRecord, Record, TicketRecord};
use berth_shared::limits;
use berth_shared::time::Timestamp;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::pass::Signer;
use super::proxy;
use crate::auth;
use crate::work::storage::journal::{Journal, Write};

/// What the proxy needs of one preview. None of it changes.
pub struct Site {
    pub id: PreviewId,
    pub port: u16,
    /// The relayed host that has the port.
    pub host: Option<String>,
    pub worktree: Option<WorktreeId>,
    pub slot: String,
    pub signer: Signer,
    /// One permit for each connection that has been let in.
    pub connections: Arc<Semaphore>,
    /// Cancelled when the preview ends, which closes its listeners and its connections.
    pub closed: CancellationToken,
}

/// One open preview.
pub struct Entry {
    pub record: PreviewRecord,
    pub site: Arc<Site>,
    /// Why nothing listens for it yet.
    pub problem: Option<String>,
}

/// The previews by their slots. Every change is written to the journal under the lock.
pub struct Table {
    entries: Mutex<BTreeMap<String, Entry>>,
    pub journal: Arc<Journal>,
}

impl Entry {
    pub fn new(record: PreviewRecord) -> Self {
        let PreviewRecord { id, port, host, worktree, slot, key, .. } = record.clone();
        let signer = Signer::new(id.clone(), &key);
        let connections = Arc::new(Semaphore::new(proxy::most_connections() / 4));
        let closed = CancellationToken::new();
        let site = Arc::new(Site { id, port, host, worktree, slot, signer, connections, closed });
        Self { record, site, problem: None }
    }

    /// The journal write that saves it.
    pub fn put(&self) -> Write {
        Write::Put(Record::Preview(self.record.clone()))
    }

    /// Whether nobody has a way into it, or has ever had a cookie.
    pub fn is_forgotten(&self) -> bool {
        let PreviewRecord { is_used, tickets, .. } = &self.record;
        !is_used && tickets.iter().all(|ticket| ticket.expires_at <= Timestamp::now())
    }

    /// Makes a ticket for the holder of `token`, and returns its secret. Only the hash is kept.
    pub fn issue_ticket(&mut self, token: TokenId, expires_at: Timestamp) -> String {
        let (secret, tickets) = (auth::new_secret(), &mut self.record.tickets);
        tickets.retain(|ticket| ticket.expires_at > Timestamp::now());
        tickets.drain(..tickets.len().saturating_sub(limits::PREVIEW_TICKETS - 1));
        tickets.push(TicketRecord { hash: auth::hash(&secret), token, expires_at });
        secret
    }
}

impl Table {
    pub fn new(journal: Arc<Journal>) -> Self {
        Self { entries: Mutex::default(), journal }
    }

    pub fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.entries.lock().expect("no holder panics")
    }

    /// The preview that has this slot.
    pub fn site(&self, slot: &str) -> Option<Arc<Site>> {
        self.entries().get(slot).map(|entry| entry.site.clone())
    }

    /// Whether a preview with this id is open.
    pub fn has(&self, id: &str) -> bool {
        self.entries().values().any(|entry| entry.record.id.as_str() == id)
    }

    /// Uses a ticket up, and returns the token that asked for it.
    pub async fn redeem(&self, site: &Site, secret: &str) -> Option<TokenId> {
        let ticket = {
            let mut entries = self.entries();
            let entry = entries.get_mut(&site.slot).filter(|entry| entry.record.id == site.id)?;
            let (hash, tickets) = (auth::hash(secret), &mut entry.record.tickets);
            let ticket = tickets.remove(tickets.iter().position(|it| it.hash == hash)?);
            entry.record.is_used = true;
            self.journal.write(vec![entry.put()]);
            ticket
        };
        // So that no restart brings the ticket back.
        let _ = self.journal.durable().await;
        (Timestamp::now() < ticket.expires_at).then_some(ticket.token)
    }

    /// Ends the previews that `has_ended`, and says whether there was one.
    pub fn close(&self, has_ended: impl Fn(&Entry) -> bool) -> bool {
        let mut entries = self.entries();
        let ended = entries.extract_if(.., |_, entry| has_ended(entry));
        let deletes = ended.map(|(_, entry)| {
            entry.site.closed.cancel();
            Write::Delete(Key::Preview(entry.record.id))
        });
        let deletes: Vec<_> = deletes.collect();
        let found = !deletes.is_empty();
        self.journal.write(deletes);
        found
    }
}
