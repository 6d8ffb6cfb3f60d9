//! Orca's second handshake, and the numbered messages that follow it.
//!
//! Each side adds a nonce, so a recording gives other keys and is of no use. Each direction has its
//! own key and its own count, so no message can be dropped, repeated, moved or sent back unnoticed.

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};
use crypto_secretbox::consts::U10;
use curve25519_dalek::MontgomeryPoint;
use ring::hkdf;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const VERSION: u8 = 2;
const PROTOCOL: &str = "orca-mobile-e2ee";
const NONCE_BYTES: usize = 24;

/// The kind of WebSocket message, which is sealed with its content.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text = 0,
    Binary = 1,
}

/// Also the place of its key in [`Keys`].
#[derive(Debug, Clone, Copy)]
pub enum Direction {
    ToServer = 0,
    ToClient = 1,
}

/// What both sides know once the hello is answered.
pub struct Keys {
    ciphers: [XSalsa20Poly1305; 2],
    session: [u8; 32],
    /// The hash of both greetings, in base64. Each side proves with it that it saw the same ones.
    pub transcript: String,
}

/// The length of both keys and the session's id.
struct KeyBytes;

impl hkdf::KeyType for KeyBytes {
    fn len(&self) -> usize {
        96
    }
}

/// Answers a hello, and derives the keys. `None` unless it is the hello of a direct connection.
pub fn accept(secret: [u8; 32], hello: &Value, own_nonce: [u8; 32]) -> Option<(Keys, String)> {
    let bytes =
        |name| <[u8; 32]>::try_from(BASE64_STANDARD.decode(hello[name].as_str()?).ok()?).ok();
    let (their_key, their_nonce) = (bytes("clientPublicKeyB64")?, bytes("clientNonceB64")?);
    let kinds = ["text", "binary"];
    let context = json!({ "protocol": PROTOCOL, "initiator": "mobile", "responder": "desktop", "transport": "direct" });
    if hello["context"] != context
        || hello["capabilities"] != json!({ "framing": [VERSION], "payloadKinds": kinds })
    {
        return None;
    }
    let own_key = MontgomeryPoint::mul_base_clamped(secret).0;
    let ready = json!({
        "type": "e2ee_ready",
        "v": VERSION,
        "desktopPublicKeyB64": BASE64_STANDARD.encode(own_key),
        "clientNonceB64": hello["clientNonceB64"],
        "desktopNonceB64": BASE64_STANDARD.encode(own_nonce),
        "selection": { "framing": VERSION, "payloadKinds": kinds },
        "context": context,
    });

    let transcript = Sha256::digest(transcript([their_key, their_nonce], [own_key, own_nonce]));
    // The key of NaCl's `box`.
    let point = MontgomeryPoint(their_key).mul_clamped(secret).0;
    let shared = salsa20::hsalsa::<U10>(&point.into(), &Default::default());
    let label = |purpose| format!("{PROTOCOL}/v2/{purpose}\0").into_bytes();
    let salt = Sha256::digest([&label("salt")[..], &their_nonce, &own_nonce].concat());
    let mut derived = [[0; 32]; 3];
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, &salt).extract(&shared);
    let info = [&label("session")[..], &transcript];
    extracted.expand(&info, KeyBytes).ok()?.fill(derived.as_flattened_mut()).ok()?;
    let [to_server, to_client, session] = derived;
    let ciphers = [to_server, to_client].map(|key| XSalsa20Poly1305::new(&key.into()));
    let keys = Keys { ciphers, session, transcript: BASE64_STANDARD.encode(transcript) };
    Some((keys, ready.to_string()))
}

/// Every field of both greetings as a name and a value, each after its length.
fn transcript([client_key, client_nonce]: [[u8; 32]; 2], [key, nonce]: [[u8; 32]; 2]) -> Vec<u8> {
    let number = |number: usize| (number as u32).to_be_bytes().to_vec();
    let sized = |bytes: &[u8]| [&number(bytes.len()), bytes].concat();
    let version = number(VERSION.into());
    let kinds = [number(2), sized(b"text"), sized(b"binary")].concat();
    let hello: [(&str, &[u8]); 6] = [
        ("type", b"e2ee_hello"),
        ("version", &version),
        ("client-public-key", &client_key),
        ("client-nonce", &client_nonce),
        ("capabilities.framing", &[number(1), version.clone()].concat()),
        ("capabilities.payload-kinds", &kinds),
    ];
    let ready: [(&str, &[u8]); 7] = [
        ("type", b"e2ee_ready"),
        ("version", &version),
        ("desktop-public-key", &key),
        ("client-nonce-echo", &client_nonce),
        ("desktop-nonce", &nonce),
        ("selection.framing", &version),
        ("selection.payload-kinds", &kinds),
    ];
    let context: [(&str, &[u8]); 5] = [
        ("context.protocol", PROTOCOL.as_bytes()),
        ("context.initiator", b"mobile"),
        ("context.responder", b"desktop"),
        ("context.transport", b"direct"),
        ("context.relay-host-id", b""),
    ];
    let mut all =
        [sized(b"domain"), sized(format!("{PROTOCOL}/v2/transcript").as_bytes())].concat();
    for (way, fields) in [("mobile-to-desktop", &hello[..]), ("desktop-to-mobile", &ready)] {
        for (name, value) in fields.iter().chain(&context) {
            all.extend(sized(format!("{way}.{name}").as_bytes()));
            all.extend(sized(value));
        }
    }
    all
}

impl Keys {
    /// Seals message number `count` of its direction. No number may be sealed twice.
    pub fn seal(&self, way: Direction, kind: Kind, count: u64, plain: &[u8]) -> Vec<u8> {
        let (nonce, header) = self.labels(way, kind, count);
        let sealed =
            self.ciphers[way as usize].encrypt(&nonce.into(), &[&header, plain].concat()[..]);
        [&nonce[..], &sealed.expect("a vector has room for the tag")].concat()
    }

    /// Opens a message, if it is number `count` of its direction.
    pub fn open(&self, way: Direction, kind: Kind, count: u64, message: &[u8]) -> Option<Vec<u8>> {
        let (nonce, header) = self.labels(way, kind, count);
        let sealed = message.strip_prefix(&nonce)?;
        let plain = self.ciphers[way as usize].decrypt(&nonce.into(), sealed).ok()?;
        plain.strip_prefix(&header[..]).map(<[u8]>::to_vec)
    }

    /// A message's nonce, and what goes before its content.
    fn labels(&self, way: Direction, kind: Kind, count: u64) -> ([u8; NONCE_BYTES], Vec<u8>) {
        let (way, kind, count) = (way as u8, kind as u8, count.to_be_bytes());
        let nonce = [&self.session[..12], &[VERSION, way, kind, 0], &count].concat();
        let header = [&self.session[..], &[way, kind], &count].concat();
        (nonce.try_into().expect("the parts add up"), header)
    }
}
