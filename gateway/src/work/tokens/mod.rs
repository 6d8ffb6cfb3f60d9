//! Token records and login codes. The keyring gets the part that a login needs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use berth_shared::ids::TokenId;
use berth_shared::ipc::record::{Key, Record, TokenRecord};
use berth_shared::methods::TokenCreate;
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result, limits};

use crate::auth::{self, Keyring};
use crate::work::storage::journal::{Journal, Write};

/// How often a runtime directory that could not be written is looked at again.
const MIRROR_POLL: Duration = Duration::from_millis(500);

/// Owns the tokens' records and the login codes, and keeps the keyring in step with them.
pub struct Tokens {
    keyring: Arc<Keyring>,
    journal: Arc<Journal>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those in force. A revoked one lives on in the journal, until the store has deleted it.
    records: BTreeMap<TokenId, TokenRecord>,
    /// By the hash of the code.
    codes: HashMap<String, LoginCode>,
}

struct LoginCode {
    issued: Instant,
    /// The token that the code stands for. Without one, it is redeemed for a new full token.
    secret: Option<String>,
}

impl Tokens {
    pub fn new(keyring: Arc<Keyring>, journal: Arc<Journal>) -> Self {
        Self { keyring, journal, state: Mutex::default() }
    }

    /// Takes in the tokens among the records of the mirror or the store.
    pub fn restore(&self, records: &[Record]) {
        let mut state = self.state();
        // These come first, or a recording would be let in between.
        for record in records {
            if let Record::Connections(seen) = record {
                self.keyring.connections.restore(seen);
            }
        }
        for record in records {
            if let Record::ServerKey(secret) = record {
                self.keyring.server_key.get_or_init(|| *secret);
            }
            let Record::Token(token) = record else { continue };
            if token.revoked_at.is_some() {
                self.remove(&mut state, token.clone());
            } else if !self.journal.queues().is_deleting(&record.key()) {
                self.keyring.insert(token.hash.clone(), token.access.clone());
                state.records.insert(token.access.id.clone(), token.clone());
            }
        }
    }

    /// Takes in what the store holds, and gives the store and the mirror what each lacks.
    pub fn load(&self, records: &[Record]) {
        self.restore(records);
        self.keyring.set_complete();
        self.write_all();
    }

    /// Writes every token and the server's key again, for a runtime directory that was emptied.
    pub fn write_all(&self) {
        let state = self.state();
        // Connections go first, so that a crash leaves no token in the mirror without them.
        for token in self.keyring.connections.tokens() {
            self.write_connections(&state, &token, 0..=u8::MAX);
        }
        self.journal
            .write(state.records.values().cloned().map(Record::Token).map(Write::Put).collect());
        let key = self.keyring.server_key.get().copied().map(Record::ServerKey);
        self.journal.write(key.map(Write::Put).into_iter().collect());
    }

    /// Saves the connections of Orca's clients as they are made, and never returns. Each waits for
    /// the mirror, and for the store too unless that is known to be failing.
    pub async fn save_connections(&self) {
        loop {
            let (unsaved, ticket) = self.keyring.connections.take_unsaved().await;
            for (token, bucket) in unsaved {
                self.write_connections(&self.state(), &token, [bucket]);
            }
            while self.journal.mirrored().await.is_err() {
                tokio::time::sleep(MIRROR_POLL).await;
            }
            let _ = self.journal.committed().await;
            self.keyring.connections.set_saved(ticket);
        }
    }

    /// Writes buckets of a token's connections, or deletes them all if the token has ended.
    fn write_connections(
        &self,
        state: &State,
        token: &TokenId,
        buckets: impl IntoIterator<Item = u8>,
    ) {
        let seen = &self.keyring.connections;
        self.journal.write(if state.records.contains_key(token) {
            let records = buckets.into_iter().filter_map(|bucket| seen.record(token, bucket));
            records.map(Record::Connections).map(Write::Put).collect()
        } else if self.keyring.is_complete() {
            seen.forget(token).into_iter().map(Write::Delete).collect()
        } else {
            // The token may be one that only the store knows.
            Vec::new()
        });
    }

    /// The server's secret key. It is made on first use, once the store is known to hold none.
    pub fn server_key(&self) -> Result<[u8; 32]> {
        if self.keyring.server_key.get().is_none() && !self.keyring.is_complete() {
            let message = "the server's key is in the store, which has not been read yet";
            return Err(Error::new(Code::StorageStalled, message).hint("try again"));
        }
        let secret = *self.keyring.server_key.get_or_init(berth_shared::ids::random);
        self.journal.write(vec![Write::Put(Record::ServerKey(secret))]);
        Ok(secret)
    }

    /// Returns the token and its secret.
    pub fn create(&self, request: TokenCreate, now: Timestamp) -> Result<(Token, String)> {
        let mut state = self.state();
        if state.records.len() >= limits::TOKENS {
            let message = format!("there are {} tokens already", limits::TOKENS);
            return Err(Error::new(Code::LimitReached, message).hint("revoke some"));
        }
        let access = Token {
            id: TokenId::generate(),
            name: request.name,
            read_only: request.read_only == Some(true),
            terminal: request.terminal,
            mobile: request.mobile == Some(true),
            created_at: now,
            expires_at: request.expires.map(|span| now + span.0),
        };
        let secret = format!("berth_{}", auth::new_secret());
        let record =
            TokenRecord { access: access.clone(), hash: auth::hash(&secret), revoked_at: None };
        self.keyring.insert(record.hash.clone(), access.clone());
        self.journal.write(vec![Write::Put(Record::Token(record.clone()))]);
        state.records.insert(access.id.clone(), record);
        Ok((access, secret))
    }

    /// Drops what has expired, and returns the remaining tokens, the oldest first.
    pub fn list(&self, now: Timestamp) -> Vec<Token> {
        self.expire(now);
        let mut tokens: Vec<_> =
            self.state().records.values().map(|record| record.access.clone()).collect();
        tokens.sort_by_key(|token| token.created_at);
        tokens
    }

    /// Says whether the token was in force.
    pub fn revoke(&self, id: &TokenId, now: Timestamp) -> Result<bool> {
        let mut state = self.state();
        match state.records.get(id).cloned() {
            Some(record) => {
                self.remove(&mut state, TokenRecord { revoked_at: Some(now), ..record })
            }
            None if self.keyring.is_complete()
                || self.journal.queues().is_deleting(&Key::Token(id.clone())) =>
            {
                return Ok(false);
            }
            None => {
                let message = format!("token {id} is unknown, and the store has not been read yet");
                return Err(Error::new(Code::StorageStalled, message).hint("try again"));
            }
        }
        Ok(true)
    }

    /// Drops the login codes and the tokens whose time is up.
    pub fn expire(&self, now: Timestamp) {
        let mut state = self.state();
        state.codes.retain(|_, code| code.issued.elapsed() < limits::LOGIN_CODE_LIFETIME);
        let expired = |record: &&TokenRecord| record.access.expires_at.is_some_and(|at| at <= now);
        for record in state.records.values().filter(expired).cloned().collect::<Vec<_>>() {
            self.remove(&mut state, record);
        }
    }

    /// Makes a login code that lasts for `LOGIN_CODE_LIFETIME`. Only its hash is kept.
    pub fn issue_code(&self, secret: Option<String>) -> String {
        let code = auth::new_secret();
        self.state().codes.insert(auth::hash(&code), LoginCode { issued: Instant::now(), secret });
        code
    }

    /// Returns the secret of the token that a code stands for, once.
    pub fn redeem(&self, code: &str, now: Timestamp) -> Result<String> {
        let code = self.state().codes.remove(&auth::hash(code));
        match code.filter(|code| code.issued.elapsed() < limits::LOGIN_CODE_LIFETIME) {
            Some(LoginCode { secret: Some(secret), .. }) => Ok(secret),
            Some(_) => {
                let request =
                    TokenCreate { name: Some("login link".to_owned()), ..TokenCreate::default() };
                Ok(self.create(request, now)?.1)
            }
            None => {
                Err(Error::new(Code::Unauthorized, "the login link has been used, or has expired")
                    .hint("`berth token create` on the server prints a new one"))
            }
        }
    }

    /// The mirror keeps the revoked record until the store's copy is gone, so that no restart in
    /// between can bring the token back.
    fn remove(&self, state: &mut State, record: TokenRecord) {
        self.keyring.revoke(&record.hash);
        state.records.remove(&record.access.id);
        let connections = self.keyring.connections.forget(&record.access.id);
        let record = Record::Token(record);
        let deletes = connections.into_iter().chain([record.key()]).map(Write::Delete);
        self.journal.write(std::iter::once(Write::Put(record)).chain(deletes).collect());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
