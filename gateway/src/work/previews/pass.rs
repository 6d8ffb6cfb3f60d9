//! The signed text that lets a browser into one preview: its cookie, and the secret of a shared link.
//!
//! Nothing is kept for each pass. It ends with the preview's key, with its token, or at its time.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use berth_shared::ids::{PreviewId, TokenId};
use berth_shared::time::Timestamp;
use ring::hmac;

/// On whose authority a browser sees a preview, and until when.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pass {
    pub token: TokenId,
    /// Set for a shared link.
    pub expires_at: Option<Timestamp>,
}

/// Makes and reads the passes of one preview, as `PREVIEW.TOKEN.EXPIRY.SIGNATURE`.
pub struct Signer {
    preview: PreviewId,
    key: hmac::Key,
}

impl Signer {
    pub fn new(preview: PreviewId, key: &[u8]) -> Self {
        Self { preview, key: hmac::Key::new(hmac::HMAC_SHA256, key) }
    }

    pub fn sign(&self, Pass { token, expires_at }: &Pass) -> String {
        let since_epoch = |at: Timestamp| at.since(Timestamp::from_millis(0)).as_millis();
        let expiry = expires_at.map(|at| since_epoch(at).to_string()).unwrap_or_default();
        let text = format!("{}.{token}.{expiry}", self.preview);
        let signature = URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, text.as_bytes()));
        format!("{text}.{signature}")
    }

    /// The pass in `text`, if this preview has signed it. It may have ended since.
    pub fn read(&self, text: &str) -> Option<Pass> {
        let (text, signature) = text.rsplit_once('.')?;
        hmac::verify(&self.key, text.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let mut fields = text.split('.').skip(1);
        let token = fields.next()?.parse().ok()?;
        Some(Pass { token, expires_at: fields.next()?.parse().ok().map(Timestamp::from_millis) })
    }
}

impl Pass {
    /// The time until it expires by itself.
    pub fn time_left(&self) -> Duration {
        self.expires_at.map_or(Duration::MAX, |at| at.since(Timestamp::now()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(17, 300))]

        #[test]
        fn a_pass_reads_back_for_its_preview_alone_and_not_once_altered(
            expiry in prop::option::of(0..u64::from(u32::MAX)),
            at: prop::sample::Index,
            other in "[0-9a-zA-Z._-]?",
        ) {
            let [own, foreign] = [1, 2].map(|key| Signer::new(PreviewId::generate(), &[key; 32]));
            let expires_at = expiry.map(Timestamp::from_millis);
            let pass = Pass { token: TokenId::generate(), expires_at };
            let text = own.sign(&pass);
            prop_assert_eq!((own.read(&text), foreign.read(&text)), (Some(pass), None));
            let mut altered = text.clone();
            let at = at.index(text.len());
            altered.replace_range(at..=at, &other);
            prop_assert!(altered == text || own.read(&altered).is_none(), "{altered}");
        }
    }
}
