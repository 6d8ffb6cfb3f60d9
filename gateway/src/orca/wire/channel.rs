//! The handshake of a WebSocket, and the opening of the messages that follow it.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::random;
use berth_shared::limits::LOGIN_MESSAGE_BYTES;
use serde_json::{Value, json};

use super::cipher::{Cipher, Nonce};
use super::counted::{self, Direction, Keys, Kind};

pub const BAD_HANDSHAKE: u16 = 4001;
pub const SLOW_HANDSHAKE: u16 = 4002;
pub const UNREADABLE: u16 = 4003;

/// The answer to a hello of the first handshake.
pub const READY: &str = r#"{"type":"e2ee_ready"}"#;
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
    /// To be answered with this, in plain text.
    Hello(String),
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

/// The secret of a connection, by the handshake that its client chose.
#[derive(Clone)]
pub enum Secret {
    /// The first: one key, and a random nonce for each message.
    Shared(Arc<Cipher>),
    /// The second: a key and a count for each direction.
    Counted(Arc<Keys>),
}

impl Secret {
    /// The message that tells the client that its token is good.
    pub fn authenticated(&self) -> String {
        let mut message = json!({ "type": "e2ee_authenticated" });
        if let Self::Counted(keys) = self {
            message["v"] = 2.into();
            message["transcriptHashB64"] = keys.transcript.as_str().into();
        }
        message.to_string()
    }

    /// Seals the server's only message to a client that it turns away.
    pub fn seal_refusal(&self, text: &str) -> String {
        match self {
            Self::Shared(cipher) => cipher.seal_text(text),
            Self::Counted(keys) => BASE64_STANDARD.encode(keys.seal(
                Direction::ToClient,
                Kind::Text,
                0,
                text.as_bytes(),
            )),
        }
    }
}

/// One connection's secret, its progress through the handshake, and the messages it has seen.
#[derive(Default)]
pub struct Channel {
    secret: Option<Secret>,
    has_token: bool,
    failures: u8,
    /// With the second handshake: the number of the next message.
    count: u64,
    /// With the first: hashes of the nonces that have come. A tree never pauses to grow, as a hash
    /// table does.
    pub(super) nonces: BTreeSet<u64>,
    hasher: RandomState,
}

/// What has become of a sealed message.
enum Opened {
    New(Vec<u8>),
    Repeated,
    Unreadable,
}

impl Channel {
    /// There is one from the hello on.
    pub fn secret(&self) -> Option<&Secret> {
        self.secret.as_ref()
    }

    /// Takes the next message, as a step of the handshake or to decrypt. A replay is noise.
    pub fn hear(&mut self, key: [u8; 32], message: Message<'_>) -> Result<Heard, Refusal> {
        match (self.secret.clone(), message) {
            (Some(secret), _) if self.has_token => match self.open(&secret, message)? {
                Opened::New(plain) => {
                    self.failures = 0;
                    Ok(match message {
                        Message::Text(_) => Heard::Text(plain),
                        Message::Binary(_) => Heard::Binary(plain),
                    })
                }
                Opened::Repeated => Ok(Heard::Noise),
                Opened::Unreadable => {
                    self.failures = self.failures.saturating_add(1);
                    (self.failures < FAILURES).then_some(Heard::Noise).ok_or(Refusal::Unreadable)
                }
            },
            (None, Message::Text(text)) if text.len() <= LOGIN_MESSAGE_BYTES => {
                let (secret, ready) = greet(key, text).ok_or(Refusal::BadHandshake)?;
                self.secret = Some(secret);
                Ok(Heard::Hello(ready))
            }
            (Some(secret), Message::Text(text)) if text.len() <= LOGIN_MESSAGE_BYTES => {
                let Opened::New(plain) = self.open(&secret, message)? else {
                    return Err(Refusal::BadHandshake);
                };
                let token = token(&secret, &plain).ok_or(Refusal::BadAuth)?;
                self.has_token = true;
                Ok(Heard::Token(token))
            }
            _ => Err(Refusal::BadHandshake),
        }
    }

    fn open(&mut self, secret: &Secret, message: Message<'_>) -> Result<Opened, Refusal> {
        let decoded;
        let (kind, sealed) = match message {
            Message::Binary(bytes) => (Kind::Binary, bytes),
            Message::Text(text) => {
                decoded = BASE64_STANDARD.decode(text).unwrap_or_default();
                (Kind::Text, &decoded[..])
            }
        };
        Ok(match secret {
            Secret::Shared(cipher) => match cipher.open(sealed) {
                Some((nonce, plain)) if self.remember(nonce)? => Opened::New(plain),
                Some(_) => Opened::Repeated,
                None => Opened::Unreadable,
            },
            Secret::Counted(keys) => {
                let plain = keys.open(Direction::ToServer, kind, self.count, sealed);
                self.count += u64::from(plain.is_some());
                plain.map_or(Opened::Unreadable, Opened::New)
            }
        })
    }

    /// Says whether the nonce is new.
    fn remember(&mut self, nonce: Nonce) -> Result<bool, Refusal> {
        if self.nonces.len() >= MESSAGES {
            return Err(Refusal::Exhausted);
        }
        Ok(self.nonces.insert(self.hasher.hash_one(nonce)))
    }
}

/// The secret that a hello leads to, and the answer to it.
fn greet(key: [u8; 32], text: &[u8]) -> Option<(Secret, String)> {
    let hello = of_type(text, "e2ee_hello")?;
    if hello["v"] == 2 {
        let (keys, ready) = counted::accept(key, &hello, random())?;
        return Some((Secret::Counted(keys.into()), ready));
    }
    let theirs = BASE64_STANDARD.decode(hello["publicKeyB64"].as_str()?).ok()?.try_into().ok()?;
    Some((Secret::Shared(Cipher::new(key, theirs).into()), READY.to_owned()))
}

fn token(secret: &Secret, text: &[u8]) -> Option<String> {
    let auth = of_type(text, "e2ee_auth")?;
    if let Secret::Counted(keys) = secret
        && (auth["v"] != 2 || auth["transcriptHashB64"] != keys.transcript)
    {
        return None;
    }
    auth["deviceToken"].as_str().filter(|token| !token.is_empty()).map(str::to_owned)
}

fn of_type(text: &[u8], kind: &str) -> Option<Value> {
    serde_json::from_slice(text).ok().filter(|message: &Value| message["type"] == kind)
}
