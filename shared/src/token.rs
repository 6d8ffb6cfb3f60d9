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
}
