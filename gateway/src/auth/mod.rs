//! Who a socket is: token hashes in memory, and the grant that each one stands for.

mod access;
pub mod replay;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use berth_shared::ids::{self, TerminalId, TokenId};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result};
use dashmap::DashMap;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

/// A new secret of 256 random bits: too many to guess, so wrong tokens need no throttle across
/// sockets.
pub fn new_secret() -> String {
    URL_SAFE_NO_PAD.encode(ids::random::<32>())
}

/// The SHA-256 of a secret. Secrets are looked up by hash, so the time that a lookup takes tells
/// nothing about them.
pub fn hash(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

/// The rights of one token, shared by all its sockets, so that revoking it reaches each of them.
#[derive(Debug)]
pub struct Grant {
    pub token: Token,
    /// What is queued for all sockets of a limited token.
    pub unread_bytes: Arc<AtomicUsize>,
    revoked: CancellationToken,
    sessions: AtomicUsize,
    /// When a session last ended, in milliseconds; 0 if none has.
    left_at: AtomicU64,
}

impl Grant {
    fn new(token: Token) -> Arc<Self> {
        Arc::new(Self {
            token,
            unread_bytes: Arc::default(),
            revoked: CancellationToken::new(),
            sessions: AtomicUsize::new(0),
            left_at: AtomicU64::new(0),
        })
    }

    /// Counts a session that has begun.
    pub fn enter(&self) {
        self.sessions.fetch_add(1, Ordering::Relaxed);
    }

    /// Counts a session that has ended.
    pub fn leave(&self) {
        self.left_at.store(Timestamp::now().millis(), Ordering::Relaxed);
        self.sessions.fetch_sub(1, Ordering::Relaxed);
    }

    /// Whether it has a session.
    pub fn is_connected(&self) -> bool {
        self.sessions.load(Ordering::Relaxed) > 0
    }

    /// When it last had a session with this gateway.
    pub fn seen_at(&self, now: Timestamp) -> Option<Timestamp> {
        let left_at = Some(self.left_at.load(Ordering::Relaxed)).filter(|millis| *millis > 0);
        self.is_connected().then_some(now).or(left_at.map(Timestamp::from_millis))
    }

    /// The grant of the unix socket, which only the server's own user can open.
    pub fn owner() -> Arc<Self> {
        Self::new(Token::full("owner".parse().expect("it is a valid id"), Timestamp::now()))
    }

    /// False if this token is for another terminal alone.
    pub fn covers(&self, id: &TerminalId) -> bool {
        self.token.terminal.as_ref().is_none_or(|only| only == id)
    }

    /// Whether this token covers a terminal and may see it. A read-only one sees no page's.
    pub fn sees(&self, record: &TerminalRecord) -> bool {
        self.covers(&record.id) && !(self.token.read_only && record.is_page())
    }

    /// Fails once the token is revoked or has expired.
    pub fn check(&self) -> Result<()> {
        // Expiry comes first, since an expired token is taken off the keyring by revoking it.
        match self.token.expires_at {
            Some(at) if at <= Timestamp::now() => {
                Err(Error::new(Code::Unauthorized, format!("the token expired at {at}")))
            }
            _ if self.revoked.is_cancelled() => {
                Err(Error::new(Code::Unauthorized, "the token has been revoked"))
            }
            _ => Ok(()),
        }
    }

    /// Waits until [`Grant::check`] fails.
    pub async fn lapsed(&self) -> Error {
        // The wall clock can jump, as after a suspend, so it is looked at again this often.
        const CLOCK_CHECK: std::time::Duration = std::time::Duration::from_secs(60);
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            match self.token.expires_at.map(|at| at.since(Timestamp::now()).min(CLOCK_CHECK)) {
                Some(left) => drop(tokio::time::timeout(left, self.revoked.cancelled()).await),
                None => self.revoked.cancelled().await,
            }
        }
    }
}

/// The grants of the tokens in force, by the hash of their secrets. The work plane writes it, and
/// the heartbeat plane reads it.
#[derive(Default)]
pub struct Keyring {
    grants: DashMap<String, Arc<Grant>>,
    complete: AtomicBool,
    /// The secret half of the key by which paired clients know the server.
    pub server_key: std::sync::OnceLock<[u8; 32]>,
    /// A token's saved connections are here before the token is.
    pub connections: replay::SeenConnections,
}

impl Keyring {
    /// Lets the secret with this hash log in. A hash that is here already keeps its grant.
    pub fn insert(&self, hash: String, token: Token) {
        self.grants.entry(hash).or_insert_with(|| Grant::new(token));
    }

    /// Takes a token off the keyring, which also ends its open sockets.
    pub fn revoke(&self, hash: &str) {
        if let Some((_, grant)) = self.grants.remove(hash) {
            grant.revoked.cancel();
        }
    }

    /// Notes that the store has been read, so a token that is not here does not exist.
    pub fn set_complete(&self) {
        self.complete.store(true, Ordering::Release);
    }

    /// Whether every token in the store is here.
    pub fn is_complete(&self) -> bool {
        self.complete.load(Ordering::Acquire)
    }

    /// The grant of the secret with this hash, even if its token has expired.
    pub fn by_hash(&self, hash: &str) -> Option<Arc<Grant>> {
        self.grants.get(hash).map(|grant| grant.clone())
    }

    /// The grant of the token with this id, if that is in force.
    pub fn grant_of(&self, id: &TokenId) -> Option<Arc<Grant>> {
        let owner = Some(Grant::owner()).filter(|owner| owner.token.id == *id);
        let find = || self.grants.iter().find(|it| it.token.id == *id).map(|it| it.clone());
        owner.or_else(find).filter(|grant| grant.check().is_ok())
    }

    /// As [`Self::find_for_orca`], but it refuses the token of a phone, which would otherwise have
    /// more than its list of methods.
    pub fn find(&self, secret: &str) -> Result<Arc<Grant>> {
        match self.find_for_orca(secret)? {
            grant if grant.token.mobile => {
                Err(Error::new(Code::Unauthorized, "this token is for Orca's phone app alone"))
            }
            grant => Ok(grant),
        }
    }

    /// The grant of a secret that is in force. An unknown one is `unauthorized`, or
    /// `storage_stalled` while the store has not been read.
    pub fn find_for_orca(&self, secret: &str) -> Result<Arc<Grant>> {
        let complete = self.is_complete();
        match self.by_hash(&hash(secret)) {
            Some(grant) => grant.check().map(|()| grant),
            None if complete => {
                Err(Error::new(Code::Unauthorized, "the token is wrong, revoked or expired")
                    .hint("`berth token create` on the server makes a new one"))
            }
            None => {
                let message = "the token is unknown, and the store has not been read yet";
                Err(Error::new(Code::StorageStalled, message).hint("try again"))
            }
        }
    }
}
