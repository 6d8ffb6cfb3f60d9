//! The cipher of Orca's first handshake: NaCl's `box`, with one key for both directions. A message
//! is the nonce, the tag and the data.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::random;
use crypto_box::aead::Aead;
use crypto_box::{PublicKey, SalsaBox, SecretKey};
use sha2::{Digest, Sha256};

const NONCE_BYTES: usize = 24;
/// Begins each of the server's nonces. Both directions have one key, so without it a message of the
/// server's that is sent back would pass for the client's. The other 16 bytes are random.
const SERVER_MARK: &[u8; 8] = b"berth-tx";

/// What makes each message differ. It cannot be changed without the key.
pub type Nonce = [u8; NONCE_BYTES];

/// The shared secret of one connection.
pub struct Cipher(SalsaBox);

impl Cipher {
    /// Derives the secret from one side's secret key and the other's public key.
    pub fn new(own_secret: [u8; 32], their_public: [u8; 32]) -> Self {
        Self(SalsaBox::new(&PublicKey::from(their_public), &SecretKey::from(own_secret)))
    }

    /// Names the shared secret, however the client spelled its public key. The server's key goes
    /// into the hash so that no client can choose the result. These are stored: never change this.
    pub fn fingerprint(&self, server_secret: [u8; 32]) -> [u8; 8] {
        let probe = self.seal_with([0; NONCE_BYTES], &[]);
        let hash = Sha256::new().chain_update(server_secret).chain_update(probe).finalize();
        *hash.first_chunk().expect("SHA-256 is longer")
    }

    /// Seals a message of the server's, for a binary frame.
    pub fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let mut nonce = random::<NONCE_BYTES>();
        nonce[..SERVER_MARK.len()].copy_from_slice(SERVER_MARK);
        self.seal_with(nonce, plain)
    }

    /// Seals a message of the server's, for a text frame.
    pub fn seal_text(&self, plain: &str) -> String {
        BASE64_STANDARD.encode(self.seal(plain.as_bytes()))
    }

    /// Seals with a nonce that the caller never uses twice.
    pub fn seal_with(&self, nonce: Nonce, plain: &[u8]) -> Vec<u8> {
        let sealed = self.0.encrypt(&nonce.into(), plain).expect("a vector has room for the tag");
        [&nonce[..], &sealed].concat()
    }

    /// Opens a message, if the client sealed it.
    pub fn open(&self, message: &[u8]) -> Option<(Nonce, Vec<u8>)> {
        let (nonce, sealed) = message.split_first_chunk::<NONCE_BYTES>()?;
        if nonce.starts_with(SERVER_MARK) {
            return None;
        }
        Some((*nonce, self.0.decrypt(nonce.into(), sealed).ok()?))
    }
}
