//! A token as clients see it: everything but the secret.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::{TerminalId, TokenId};
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: TokenId,
    pub name: Option<String>,
    pub read_only: bool,
    /// The only terminal that it can see.
    pub terminal: Option<TerminalId>,
    /// It is for Orca's phone app. Left out if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub mobile: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// Of an invitation that nobody has used yet: when it goes, with its codes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub waiting_until: Option<Timestamp>,
    /// In `token.list`: a socket is open with it. Left out if none is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub connected: bool,
    /// In `token.list`: when a socket was last open with it. Left out if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub last_seen_at: Option<Timestamp>,
}

impl Token {
    /// A token that may do everything, for good, and has no name.
    pub fn full(id: TokenId, created_at: Timestamp) -> Self {
        Self {
            id,
            name: None,
            read_only: false,
            terminal: None,
            mobile: false,
            created_at,
            expires_at: None,
            waiting_until: None,
            connected: false,
            last_seen_at: None,
        }
    }

    /// Whether it may do everything.
    pub fn is_full(&self) -> bool {
        !self.read_only && self.terminal.is_none()
    }
}
