//! Login codes: the long one of a link, and a short one to type.
//!
//! A code is stored with its token, so that it outlasts a restart. The store holds no secret: the
//! token's is encrypted with a key that only the code gives.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use berth_shared::ids;
use berth_shared::ipc::record::LoginCode;
use berth_shared::limits::LOGIN_CODE_LIFETIME;
use berth_shared::time::Timestamp;
use sha2::{Digest, Sha256};

use crate::auth;

/// Crockford's base 32, which has no letter that can be taken for a digit.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/// 40 bits.
const SHORT_LENGTH: usize = 8;
/// Wrong short codes, from all clients together, that void the short codes in force.
const TRIES: u32 = 5;

/// A new token's secret, and two codes for it.
pub struct Secrets {
    pub token: String,
    pub link_code: String,
    /// As it is shown, with a dash in the middle.
    pub short_code: String,
}

/// Makes a token's secrets, and the form in which its codes are stored.
pub fn generate(now: Timestamp) -> (Secrets, Vec<LoginCode>) {
    let secret = ids::random();
    let link_code = auth::new_secret();
    let letter = |byte: u8| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]);
    let mut short_code: String = ids::random::<SHORT_LENGTH>().map(letter).iter().collect();
    let stored =
        [(&link_code, None), (&short_code, Some(TRIES))].map(|(code, tries_left)| LoginCode {
            hash: auth::hash(code),
            sealed_secret: seal(secret, code),
            expires_at: now + LOGIN_CODE_LIFETIME,
            tries_left,
        });
    short_code.insert(SHORT_LENGTH / 2, '-');
    (Secrets { token: spell(secret), link_code, short_code }, stored.into())
}

/// A token's secret that no code leads to.
pub fn new_token() -> String {
    spell(ids::random())
}

/// The secret that `stored` holds, given its code.
pub fn open(stored: &LoginCode, code: &str) -> String {
    spell(seal(stored.sealed_secret, code))
}

/// A short code as it was made, however it has been typed; `None` for a text of another length.
pub fn read_short(typed: &str) -> Option<String> {
    let letters = typed.chars().filter(|letter| *letter != '-' && !letter.is_whitespace());
    let code = letters.collect::<String>().to_ascii_uppercase();
    (code.len() == SHORT_LENGTH).then(|| code.replace('O', "0").replace(['I', 'L'], "1"))
}

fn spell(secret: [u8; 32]) -> String {
    format!("berth_{}", BASE64_URL_SAFE_NO_PAD.encode(secret))
}

/// Encrypts or decrypts. Each code is used for one secret, so its key can serve as a one-time pad.
fn seal(bytes: [u8; 32], code: &str) -> [u8; 32] {
    let key = Sha256::new().chain_update("sealed by ").chain_update(code).finalize();
    std::array::from_fn(|index| bytes[index] ^ key[index])
}
