//! Identifiers. They name files in the runtime directory, so every one is checked on the way in.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Error, quote};

const MAX_LENGTH: usize = 64;

/// Random bytes from the kernel.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("every supported system has a source of randomness");
    bytes
}

/// A key for a caller that gave none, so that its call can be repeated when the reply is lost.
pub fn random_key() -> String {
    format!("{:032x}", u128::from_ne_bytes(random()))
}

/// Fifty random bits, in letters and digits that are hard to mistake for each other.
fn generate(prefix: &str) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let tail = random::<10>().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
    prefix.chars().chain(tail).collect()
}

fn check(text: &str, what: &str) -> Result<(), Error> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    if (1..=MAX_LENGTH).contains(&text.len()) && text.bytes().all(plain) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not a {what} id: an id has 1 to {MAX_LENGTH} letters, digits, '_' or '-'",
        quote(text)
    )))
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
        #[derive(schemars::JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// A new random id, with this kind's prefix.
            pub fn generate() -> Self {
                Self(generate($prefix))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                check(&text, $what).map(|()| Self(text))
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(TerminalId, "t_", "terminal");
id!(PageId, "p_", "page");
id!(PreviewId, "v_", "preview");
id!(CommentId, "n_", "comment");
id!(OfferId, "l_", "link");
id!(TabId, "tab_", "tab");
id!(SplitId, "s_", "split");
id!(MessageId, "m_", "message");
id!(
    /// Names one appearance of a question, so that an answer cannot reach the next one.
    QuestionId, "q_", "question"
);
id!(
    /// Chosen by the client that keeps the note.
    NoteName, "note_", "note"
);
id!(TokenId, "k_", "token");
id!(RepoId, "r_", "repository");
id!(WorktreeId, "w_", "worktree");
id!(
    /// Chosen by a client, and kept across its reconnects so that its input arrives once.
    ClientId, "c_", "client"
);
id!(
    /// One run of a gateway. Revisions of different epochs cannot be compared.
    Epoch, "e_", "epoch"
);
id!(
    /// Chosen by a client, and the same for every piece of one file.
    UploadKey, "u_", "upload"
);

impl PageId {
    /// The terminal in which the page's worker runs. It has the same id.
    pub fn terminal(&self) -> TerminalId {
        TerminalId(self.0.clone())
    }
}

impl CommentId {
    /// The id that a key always gives, by which a repeated comment is known.
    pub fn of_key(key: &str) -> Self {
        Self(MessageId::of_key(key).0.replacen("m_", "n_", 1))
    }
}

impl MessageId {
    /// The id that a key always gives, by which a repeated message is known.
    pub fn of_key(key: &str) -> Self {
        use sha2::Digest;
        Self(format!("m_{:.16x}", sha2::Sha256::digest(key)))
    }
}
