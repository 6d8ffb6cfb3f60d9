//! One push message: its text, its encryption (RFC 8291) and its signature (RFC 8292).

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use berth_shared::ipc::disk::Post;
use berth_shared::methods::PushSubscribe;
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use berth_shared::{Error, Result, paths};
use serde_json::json;
use sha2::{Digest, Sha256};
use web_push_native::Auth;
use web_push_native::p256::PublicKey;
use web_push_native::p256::ecdsa::signature::Signer;
use web_push_native::p256::ecdsa::{Signature, SigningKey};

use super::address::Address;
use crate::config::PushConfig;
use crate::work::notifications::{NEWS, headline};

/// What fits, with its encryption, in the 4,096 bytes that every push service takes.
const MESSAGE_BYTES: usize = 3900;
/// More than a lock screen shows.
const BODY_BYTES: usize = 1000;
/// Leaves room in a message for the title.
const PAGE_BYTES: usize = 512;
/// Services refuse a signature that is good for over a day.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// For a page whose address Apple would refuse as a contact.
const PLACEHOLDER_CONTACT: &str = "mailto:berth@example.com";

/// What a notification shows, and where a tap on it leads.
pub struct Notification {
    title: String,
    body: String,
    /// Follows the page's address. A later notification with the same one replaces this one.
    fragment: String,
}

impl Notification {
    /// About a terminal's status, with the whole text of its question. `host` is the relayed one
    /// that the terminal is on.
    pub fn of(terminal: &Terminal, host: Option<&str>) -> Self {
        let question = terminal.status.question.as_ref().map(|question| &question.text);
        let body = question.or(terminal.status.message.as_ref()).cloned().unwrap_or_default();
        let (id, headline) = (&terminal.id, headline(terminal));
        let (title, fragment) = match host {
            Some(host) => (format!("{host}: {headline}"), format!("#host={host}&terminal={id}")),
            None => (headline, format!("#terminal={id}")),
        };
        Self { title, body, fragment }
    }

    /// What `push.test` sends.
    pub fn test() -> Self {
        let body = "This device gets notifications, also while Berth is closed.".to_owned();
        Self { title: "Berth".to_owned(), body, fragment: String::new() }
    }

    /// In the form of declarative Web Push, which Safari shows without running the service worker.
    fn encode(&self, page: &str) -> Vec<u8> {
        let Self { title, body, fragment } = self;
        let with_up_to = |bytes: usize| {
            let notification = json!({
                "title": cut(title, bytes),
                "body": cut(body, bytes),
                "navigate": format!("{page}{fragment}"),
                "tag": format!("berth{fragment}"),
            });
            json!({ "web_push": 8030, "notification": notification }).to_string().into_bytes()
        };
        // Escapes can make a text six times as long.
        let whole = Some(with_up_to(BODY_BYTES)).filter(|whole| whole.len() <= MESSAGE_BYTES);
        whole.unwrap_or_else(|| with_up_to(BODY_BYTES / 6))
    }
}

/// The key by which push services know this server. It follows from the server's own.
pub fn signing_key(server_key: [u8; 32]) -> Result<SigningKey> {
    let secret = Sha256::new().chain_update("web push").chain_update(server_key).finalize();
    SigningKey::from_slice(&secret).map_err(Error::internal)
}

/// The public half, as browsers and push services take it.
pub fn public_key(key: &SigningKey) -> String {
    BASE64.encode(key.verifying_key().to_encoded_point(false))
}

/// Fails unless a message could be made for this subscription.
pub fn check(device: &PushSubscribe, config: &PushConfig) -> Result<()> {
    Address::of_endpoint(&device.endpoint, &config.services)?;
    Address::parse("page", &device.page)?;
    if device.page.len() > PAGE_BYTES {
        return Err(Error::invalid(format!("page is longer than {PAGE_BYTES} bytes")));
    }
    keys_of(device).map(drop)
}

/// The request that brings a notification to a device.
pub fn request(
    device: &PushSubscribe,
    notification: &Notification,
    key: &SigningKey,
    config: &PushConfig,
) -> Result<Post> {
    // The setting may have changed since the device subscribed.
    let service = Address::of_endpoint(&device.endpoint, &config.services)?;
    let (public, auth) = keys_of(device)?;
    let body = web_push_native::encrypt(notification.encode(&device.page), &public, &auth);
    let claims = json!({
        "aud": service.origin,
        "exp": (Timestamp::now() + SIGNATURE_LIFETIME).millis() / 1000,
        "sub": contact(&Address::parse("page", &device.page)?),
    });
    let signed =
        [r#"{"typ":"JWT","alg":"ES256"}"#, &claims.to_string()].map(|it| BASE64.encode(it));
    let signed = signed.join(".");
    let signature: Signature = key.sign(signed.as_bytes());
    let signature = BASE64.encode(signature.to_bytes());
    let headers = [
        ("Authorization", format!("vapid t={signed}.{signature}, k={}", public_key(key))),
        ("Content-Encoding", "aes128gcm".to_owned()),
        ("Content-Type", "application/octet-stream".to_owned()),
        ("TTL", NEWS.as_secs().to_string()),
        // A phone that saves power holds back anything less.
        ("Urgency", "high".to_owned()),
    ];
    Ok(Post {
        url: device.endpoint.clone(),
        headers: headers.map(|(name, value)| (name.to_owned(), value)).into(),
        body: body.map_err(Error::internal)?,
        roots: paths::variable("SSL_CERT_FILE").map(Into::into),
    })
}

/// Whom a push service may turn to about our messages. Apple answers 403 to a local address.
fn contact(Address { origin, host }: &Address) -> &str {
    let last_label = host.rsplit_once('.').map(|(_, label)| label);
    let is_public = last_label.is_some_and(|label| {
        label.starts_with(char::is_alphabetic)
            && !["local", "localhost", "invalid"].contains(&label)
    });
    if is_public && origin.starts_with("https:") { origin } else { PLACEHOLDER_CONTACT }
}

fn keys_of(device: &PushSubscribe) -> Result<(PublicKey, Auth)> {
    let decode = |text: &str| BASE64.decode(text.trim_end_matches('=')).ok();
    let public = decode(&device.p256dh).and_then(|bytes| PublicKey::from_sec1_bytes(&bytes).ok());
    let auth = decode(&device.auth).and_then(|bytes| <[u8; 16]>::try_from(bytes).ok());
    let public = public.ok_or_else(|| Error::invalid("p256dh is not a P-256 key in base64"))?;
    Ok((public, auth.ok_or_else(|| Error::invalid("auth is not 16 bytes in base64"))?.into()))
}

fn cut(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() < text.len() { format!("{start}…") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_fits_a_message() {
        for letter in ["a", "漢", "\"", "\u{1}"] {
            let text = letter.repeat(5000);
            let fragment = "#terminal=t_0123456789".to_owned();
            let message = Notification { title: text.clone(), body: text, fragment };
            assert!(message.encode(&"\"".repeat(PAGE_BYTES)).len() <= MESSAGE_BYTES, "{letter:?}");
        }
    }

    #[test]
    fn a_local_page_is_no_contact() {
        let contact = |page| contact(&Address::parse("page", page).unwrap()).to_owned();
        assert_eq!(contact("https://box.tail1.ts.net/berth/"), "https://box.tail1.ts.net");
        for page in
            ["http://localhost:6770/", "https://box.local/", "https://10.0.0.1/", "https://box/"]
        {
            assert_eq!(contact(page), PLACEHOLDER_CONTACT);
        }
    }
}
