//! The handshake of a WebSocket, and the opening of the messages that follow it.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::limits::LOGIN_MESSAGE_BYTES;
use serde_json::Value;

use super::cipher::{Cipher, Nonce};

pub const BAD_HANDSHAKE: u16 = 4001;
pub const SLOW_HANDSHAKE: u16 = 4002;
pub const UNREADABLE: u16 = 4003;

/// The answer to a hello, and the only one in plain text.
pub const READY: &str = r#"{"type":"e2ee_ready"}"#;
pub const AUTHENTICATED: &str = r#"{"type":"e2ee_authenticated"}"#;
pub const BAD_AUTH: &str = r#"{"type":"e2ee_error","error":{"code":"bad_auth"}}"#;
pub const UNAUTHORIZED: &str = r#"{"type":"e2ee_error","error":{"code":"unauthorized"}}"#;

/// Messages in a row that may fail to open, as Orca's own server allows.
const FAILURES: u8 = 5;
/// Messages of one connection, whose nonces then take some 15 MB. Clients send one for each key and
/// acknowledge output up to 250 times a second, so this is over an hour of the worst flood.
pub(super) const MESSAGES: usize = 1_000_000;

/// A WebSocket message as it arrives, before any decryption.
#[derive(Debug, Clone, Copy)]
pub enum Message<'a> {
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

/// What a message turned out to be, and so what the socket does next.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    /// To be answered with [`READY`].
    Hello,
    /// The socket has to be closed unless this token is good.
    Token(String),
    Text(Vec<u8>),
    Binary(Vec<u8>),
    /// To be ignored: it did not open, or it has come before.
    Noise,
}

/// Why a connection cannot go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    BadHandshake,
    /// The second message opened, and holds no token.
    BadAuth,
    Unreadable,
    /// No more messages can be remembered. A new connection has a new key, and starts afresh.
    Exhausted,
}

/// One connection's cipher, its progress through the handshake, and the nonces it has seen.
#[derive(Default)]
pub struct Channel {
    cipher: Option<Arc<Cipher>>,
    has_token: bool,
    failures: u8,
    /// Hashes of the nonces that have come. A tree never pauses to grow, as a hash table does.
    pub(super) nonces: BTreeSet<u64>,
    hasher: RandomState,
}

impl Channel {
    /// There is one from the hello on.
    pub fn cipher(&self) -> Option<&Arc<Cipher>> {
        self.cipher.as_ref()
    }

    /// Takes the next message, as a step of the handshake or to decrypt. A replay is noise.
    pub fn hear(&mut self, secret: [u8; 32], message: Message<'_>) -> Result<Heard, Refusal> {
        match (&self.cipher, message) {
            (Some(cipher), _) if self.has_token => {
                let opened = match message {
                    Message::Text(text) => cipher.open_text(text),
                    Message::Binary(bytes) => cipher.open(bytes),
                };
                let Some((nonce, plain)) = opened else {
                    self.failures = self.failures.saturating_add(1);
                    let may_go_on = self.failures < FAILURES;
                    return may_go_on.then_some(Heard::Noise).ok_or(Refusal::Unreadable);
                };
                if !self.remember(nonce)? {
                    return Ok(Heard::Noise);
                }
                self.failures = 0;
                Ok(match message {
                    Message::Text(_) => Heard::Text(plain),
                    Message::Binary(_) => Heard::Binary(plain),
                })
            }
            (None, Message::Text(text)) if text.len() <= LOGIN_MESSAGE_BYTES => {
                let key = hello(text).ok_or(Refusal::BadHandshake)?;
                self.cipher = Some(Arc::new(Cipher::new(secret, key)));
                Ok(Heard::Hello)
            }
            (Some(cipher), Message::Text(text)) if text.len() <= LOGIN_MESSAGE_BYTES => {
                let (nonce, plain) = cipher.open_text(text).ok_or(Refusal::BadHandshake)?;
                let token = field(&plain, "e2ee_auth", "deviceToken").ok_or(Refusal::BadAuth)?;
                self.remember(nonce)?;
                self.has_token = true;
                Ok(Heard::Token(token))
            }
            _ => Err(Refusal::BadHandshake),
        }
    }

    /// Says whether the nonce is new.
    fn remember(&mut self, nonce: Nonce) -> Result<bool, Refusal> {
        if self.nonces.len() >= MESSAGES {
            return Err(Refusal::Exhausted);
        }
        Ok(self.nonces.insert(self.hasher.hash_one(nonce)))
    }
}

/// The client's key. The hello of Orca's cloud relay names its key otherwise, and is refused.
fn hello(text: &[u8]) -> Option<[u8; 32]> {
    BASE64_STANDARD.decode(field(text, "e2ee_hello", "publicKeyB64")?).ok()?.try_into().ok()
}

fn field(text: &[u8], kind: &str, name: &str) -> Option<String> {
    let message: Value = serde_json::from_slice(text).ok()?;
    let text = message[name].as_str().filter(|text| message["type"] == kind && !text.is_empty());
    text.map(str::to_owned)
}
