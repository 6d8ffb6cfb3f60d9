//! Token records and login codes. The keyring gets the part that a login needs.

mod codes;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use berth_shared::ids::TokenId;
use berth_shared::ipc::record::{Key, Record, TokenRecord};
use berth_shared::time::Timestamp;
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result, limits};

pub use self::codes::Secrets;
use crate::auth::{self, Keyring};
use crate::work::storage::journal::{Journal, Write};

/// How often a runtime directory that could not be written is looked at again.
const MIRROR_POLL: Duration = Duration::from_millis(500);
/// When a token was last seen is stored anew once it is this far out of date.
const SEEN_PRECISION: Duration = Duration::from_secs(300);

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
    /// The hash of the code that `serve` has printed, and when it was made. It stands for a new full
    /// token, and the next start prints another.
    first_code: Option<(String, Instant)>,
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
            } else if !self.journal.queues().is_deleting(&record.key())
                // The mirror comes first, and is never older than the store.
                && !state.records.contains_key(&token.access.id)
            {
                self.admit(token);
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

    /// Puts a token on record, and returns its secrets.
    pub fn create(&self, access: Token) -> Result<Secrets> {
        let mut state = self.state();
        if state.records.len() >= limits::TOKENS {
            let message = format!("there are {} tokens already", limits::TOKENS);
            return Err(Error::new(Code::LimitReached, message).hint("revoke some"));
        }
        let (secrets, codes) = codes::generate(access.created_at);
        let record = TokenRecord {
            access,
            hash: auth::hash(&secrets.token),
            revoked_at: None,
            codes,
            is_redeemed: false,
            subscriptions: Vec::new(),
        };
        self.admit(&record);
        self.save(&record);
        state.records.insert(record.access.id.clone(), record);
        Ok(secrets)
    }

    /// Drops what has expired, and returns the remaining tokens, the oldest first.
    pub fn list(&self, now: Timestamp) -> Vec<Token> {
        self.expire(now);
        let view = |TokenRecord { access, hash, .. }: &TokenRecord| {
            let grant = self.keyring.by_hash(hash);
            Token {
                connected: grant.as_ref().is_some_and(|grant| grant.is_connected()),
                last_seen_at: grant.and_then(|grant| grant.seen_at(now)).or(access.last_seen_at),
                ..access.clone()
            }
        };
        let mut tokens: Vec<_> = self.state().records.values().map(view).collect();
        tokens.sort_by_key(|token| token.created_at);
        tokens
    }

    /// Looks at the records of the tokens in force.
    pub fn read<T>(&self, look: impl FnOnce(&BTreeMap<TokenId, TokenRecord>) -> T) -> T {
        look(&self.state().records)
    }

    /// Lets `change` at every record, and stores those for which it returns true.
    pub fn update(&self, mut change: impl FnMut(&mut TokenRecord) -> bool) {
        for record in self.state().records.values_mut() {
            if change(record) {
                self.save(record);
            }
        }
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

    /// Drops the login codes and the tokens whose time is up, and stores when tokens were last seen.
    pub fn expire(&self, now: Timestamp) {
        let mut state = self.state();
        let expired = |TokenRecord { access, .. }: &&TokenRecord| {
            [access.expires_at, access.waiting_until].into_iter().flatten().any(|at| at <= now)
        };
        for record in state.records.values().filter(expired).cloned().collect::<Vec<_>>() {
            self.remove(&mut state, record);
        }
        drop(state);
        self.update(|record| {
            let codes = record.codes.len();
            record.codes.retain(|code| now < code.expires_at);
            let stored = &mut record.access.last_seen_at;
            let is_news = |at: &Timestamp| stored.is_none_or(|old| at.since(old) > SEEN_PRECISION);
            let grant = self.keyring.by_hash(&record.hash);
            let seen_at = grant.and_then(|grant| grant.seen_at(now)).filter(is_news);
            *stored = seen_at.or(*stored);
            seen_at.is_some() || record.codes.len() < codes
        });
    }

    /// Makes the code that `serve` prints. Only its hash is kept.
    pub fn issue_first_code(&self) -> String {
        let code = auth::new_secret();
        self.state().first_code = Some((auth::hash(&code), Instant::now()));
        code
    }

    /// Returns the secret of the token that a code stands for. The token's other code goes with it.
    pub fn redeem(&self, typed: &str, now: Timestamp) -> Result<String> {
        self.expire(now);
        let short = codes::read_short(typed);
        let mut code = short.clone().unwrap_or_else(|| typed.to_owned());
        let first = self.state().first_code.take_if(|(hash, _)| *hash == auth::hash(&code));
        if first.is_some_and(|(_, issued)| issued.elapsed() < limits::LOGIN_CODE_LIFETIME) {
            let name = Some("login link".to_owned());
            code = self.create(Token { name, ..Token::full(TokenId::generate(), now) })?.link_code;
        }
        let hash = auth::hash(&code);
        let mut secret = None;
        self.update(|record| {
            let Some(stored) = record.codes.iter().find(|it| it.hash == hash) else { return false };
            // A short code can be guessed from a copy of the store, so a secret that nobody has
            // been given yet is replaced.
            let given = match record.access.waiting_until {
                Some(_) => codes::new_token(),
                None => codes::open(stored, &code),
            };
            record.hash = auth::hash(&given);
            secret = Some(given);
            record.codes.clear();
            record.is_redeemed = true;
            record.access.waiting_until = None;
            self.admit(record);
            true
        });
        secret.ok_or_else(|| self.refuse_code(short.is_some()))
    }

    /// A wrong short code costs every short code a try, since it may have been a guess at any.
    fn refuse_code(&self, is_short: bool) -> Error {
        if is_short {
            self.update(|record| {
                let tries = record.codes.iter_mut().filter_map(|code| code.tries_left.as_mut());
                let has_short_code = tries.map(|left| *left = left.saturating_sub(1)).count() > 0;
                record.codes.retain(|code| code.tries_left != Some(0));
                has_short_code
            });
        }
        if !self.keyring.is_complete() {
            let message = "the code is unknown, and the store has not been read yet";
            return Error::new(Code::StorageStalled, message).hint("try again");
        }
        let message = match is_short {
            true => "the code is wrong, used or expired, or too many wrong ones have been tried",
            false => "the login link has been used, or has expired",
        };
        Error::new(Code::Unauthorized, message)
            .hint("`berth token create` on the server prints a new one")
    }

    /// Lets a token's secret log in, unless it is an invitation that waits for its code.
    fn admit(&self, record: &TokenRecord) {
        if record.access.waiting_until.is_none() {
            self.keyring
                .insert(record.hash.clone(), Token { last_seen_at: None, ..record.access.clone() });
        }
    }

    fn save(&self, record: &TokenRecord) {
        self.journal.write(vec![Write::Put(Record::Token(record.clone()))]);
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
