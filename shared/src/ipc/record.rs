//! Records: the same JSON in the store and in the runtime directory's mirror.
//!
//! Every later release reads these, so a field is only ever added, with a default.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::ids::{TabId, TerminalId, TokenId, WorktreeId};
use crate::process::Identity;
use crate::terminal::{Exit, Size, State};
use crate::time::Timestamp;
use crate::token::Token;
use crate::workspace::Tab;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Record {
    Terminal(Box<TerminalRecord>),
    Tab(Tab),
    Token(TokenRecord),
    /// A close that came before the store was read, of a terminal that only the store may know.
    CloseIntent(CloseIntent),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Key {
    Terminal(TerminalId),
    Tab(TabId),
    Token(TokenId),
    CloseIntent(TerminalId),
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::Terminal(terminal) => Key::Terminal(terminal.id.clone()),
            Self::Tab(tab) => Key::Tab(tab.id.clone()),
            Self::Token(token) => Key::Token(token.access.id.clone()),
            Self::CloseIntent(intent) => Key::CloseIntent(intent.id.clone()),
        }
    }
}

impl Key {
    /// The kind and the id, as they stand in the store's columns and in the mirror's file names.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Terminal(id) => ("terminal", id.as_str()),
            Self::Tab(id) => ("tab", id.as_str()),
            Self::Token(id) => ("token", id.as_str()),
            Self::CloseIntent(id) => ("close", id.as_str()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminalRecord {
    pub id: TerminalId,
    pub incarnation: u32,
    pub state: State,
    pub spec: Spec,
    pub title: Option<String>,
    pub size: Size,
    /// Kept after the end, to tell on which host the terminal ran.
    pub worker: Identity,
    pub child: Option<Identity>,
    /// Its private TMPDIR. Cleared last, once that and the worker's files have been removed.
    pub tmp_dir: Option<PathBuf>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub closed_at: Option<Timestamp>,
    pub exit: Option<Exit>,
}

/// What was asked for at the create, and is run again by a restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Empty for the user's login shell.
    pub command: Vec<String>,
    pub cwd: String,
    pub env: BTreeMap<String, String>,
    pub key: Option<String>,
    pub worktree: Option<WorktreeId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenRecord {
    pub access: Token,
    /// SHA-256 of the secret, in base64. The secret has 256 random bits, so it needs no salt.
    pub hash: String,
    /// Never cleared.
    pub revoked_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloseIntent {
    pub id: TerminalId,
    pub closed_at: Timestamp,
}
