//! NaCl's `box`, with one key for both directions. A message is the nonce, the tag and the data.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::random;
use crypto_box::aead::Aead;
use crypto_box::{PublicKey, SalsaBox, SecretKey};

const NONCE_BYTES: usize = 24;

pub struct Cipher(SalsaBox);

impl Cipher {
    pub fn new(own_secret: [u8; 32], their_public: [u8; 32]) -> Self {
        Self(SalsaBox::new(&PublicKey::from(their_public), &SecretKey::from(own_secret)))
    }

    pub fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let nonce = random::<NONCE_BYTES>();
        let sealed = self.0.encrypt(&nonce.into(), plain).expect("a vector has room for the tag");
        [&nonce[..], &sealed].concat()
    }

    /// For a text frame.
    pub fn seal_text(&self, plain: &str) -> String {
        BASE64_STANDARD.encode(self.seal(plain.as_bytes()))
    }

    pub fn open(&self, message: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = message.split_first_chunk::<NONCE_BYTES>()?;
        self.0.decrypt(nonce.into(), sealed).ok()
    }

    pub fn open_text(&self, message: &[u8]) -> Option<Vec<u8>> {
        self.open(&BASE64_STANDARD.decode(message).ok()?)
    }
}
