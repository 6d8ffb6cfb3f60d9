//! Records: the same JSON in the store and in the runtime directory's mirror.
//!
//! Every later release reads these, so a field is only ever added, with a default.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::clone::Draft;
use super::repo::{Cleared, Copies, Location};
use super::review::AnchoredComment;
use crate::cgroup::Cgroup;
use crate::ids::{CommentId, NoteName, PreviewId, RepoId, TabId, TerminalId, TokenId, WorktreeId};
use crate::message::Message;
use crate::process::Identity;
use crate::resources::{Bytes, Limits, OutOfMemory};
use crate::review::PullRequest;
use crate::terminal::{Agent, Cause, Exit, Size, State};
use crate::time::{Span, Timestamp};
use crate::token::Token;
use crate::workspace::Tab;
use crate::worktree::{HookRun, KeptFolder, Notes, Ports, Rescue, Step};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Record {
    Terminal(Box<TerminalRecord>),
    Tab(Tab),
    Token(TokenRecord),
    Connections(ConnectionsRecord),
    /// The secret half of the X25519 key by which paired clients know the server.
    ServerKey([u8; 32]),
    /// A close that came before the store was read, of a terminal that only the store may know.
    CloseIntent(CloseIntent),
    Repo(RepoRecord),
    Worktree(Box<WorktreeRecord>),
    /// A clone that is under way, or whose files are still to be deleted.
    Draft(Draft),
    Preview(PreviewRecord),
    /// A note of the server's, with its text.
    Note(NoteName, String),
    /// In the mirror, it says that every note is there, so they can be served without the store.
    AllNotes,
    /// Only in the mirror: it stands for a record until the store has committed its deletion.
    Removed(Key),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Key {
    Terminal(TerminalId),
    Tab(TabId),
    /// The mirror is written in this order, so it holds no token without that token's connections.
    Connections(String),
    Token(TokenId),
    ServerKey,
    CloseIntent(TerminalId),
    Repo(RepoId),
    Worktree(WorktreeId),
    Draft(RepoId),
    Preview(PreviewId),
    Note(NoteName),
    /// After `Note`, so that the mirror gets it last.
    AllNotes,
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::Terminal(terminal) => Key::Terminal(terminal.id.clone()),
            Self::Tab(tab) => Key::Tab(tab.id.clone()),
            Self::Token(token) => Key::Token(token.access.id.clone()),
            Self::Connections(seen) => Key::connections(&seen.token, seen.bucket),
            Self::ServerKey(_) => Key::ServerKey,
            Self::CloseIntent(intent) => Key::CloseIntent(intent.id.clone()),
            Self::Repo(repo) => Key::Repo(repo.id.clone()),
            Self::Worktree(worktree) => Key::Worktree(worktree.id.clone()),
            Self::Draft(draft) => Key::Draft(draft.id.clone()),
            Self::Preview(preview) => Key::Preview(preview.id.clone()),
            Self::Note(name, _) => Key::Note(name.clone()),
            Self::AllNotes => Key::AllNotes,
            Self::Removed(key) => key.clone(),
        }
    }
}

impl Key {
    /// The key of a [`ConnectionsRecord`].
    pub fn connections(token: &TokenId, bucket: u8) -> Self {
        Self::Connections(format!("{token}-{bucket}"))
    }

    /// The kind and the id, as they stand in the store's columns and in the mirror's file names.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Terminal(id) => ("terminal", id.as_str()),
            Self::Tab(id) => ("tab", id.as_str()),
            Self::Token(id) => ("token", id.as_str()),
            Self::Connections(id) => ("connections", id),
            Self::ServerKey => ("key", "server"),
            Self::CloseIntent(id) => ("close", id.as_str()),
            Self::Repo(id) => ("repo", id.as_str()),
            Self::Worktree(id) => ("worktree", id.as_str()),
            Self::Draft(id) => ("draft", id.as_str()),
            Self::Preview(id) => ("preview", id.as_str()),
            Self::Note(name) => ("note", name.as_str()),
            Self::AllNotes => ("notes", "all"),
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
    /// During a restart: how and when the terminal had ended, in case the program does not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_end: Option<(Exit, Timestamp)>,
    /// The `since` of the last status that the webhook may have been told of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announced: Option<Timestamp>,
    /// The cgroup of this run, if the host has one to give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<Cgroup>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out_of_memory: Option<OutOfMemory>,
    /// The agent's own id of its conversation, once there is one to continue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// As clients see them. The whole text of a queued one is in the worker alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
}

impl TerminalRecord {
    /// A terminal in its first run, whose worker has yet to start the program.
    pub fn starting(id: TerminalId, spec: Spec, worker: Identity, created_at: Timestamp) -> Self {
        Self {
            id,
            incarnation: 1,
            state: State::Starting,
            spec,
            title: None,
            size: Size::DEFAULT,
            worker,
            child: None,
            tmp_dir: None,
            created_at,
            ended_at: None,
            closed_at: None,
            exit: None,
            earlier_end: None,
            announced: None,
            cgroup: None,
            out_of_memory: None,
            session: None,
            messages: Vec::new(),
        }
    }

    /// Brings a record of an earlier release into today's form. The first one stored no kind, and
    /// knew a page's terminal by the prefix of its id.
    pub fn migrated(mut self) -> Self {
        if self.id.as_str().starts_with("p_") {
            self.spec.kind = TerminalKind::Page;
        }
        self
    }

    pub fn is_page(&self) -> bool {
        self.spec.kind == TerminalKind::Page
    }

    /// Whether `agent.sleep` has ended it, or is ending it.
    pub fn is_asleep(&self) -> bool {
        self.closed_at.is_none() && self.exit.as_ref().is_some_and(|it| it.cause == Cause::Asleep)
    }

    /// Whether its release has begun and not ended.
    pub fn is_being_released(&self) -> bool {
        self.spec.agent.as_ref().is_some_and(|agent| agent.release.is_some())
    }
}

/// What a terminal's worker runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TerminalKind {
    /// A shell or a command of the user's.
    #[default]
    Program,
    /// The browser of an offscreen page, which has the same id. Such a terminal has no pane, is in
    /// no list or event, and is hidden from read-only tokens.
    Page,
}

/// What was asked for at the create, and is run again by a restart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[serde(default)]
    pub kind: TerminalKind,
    /// Empty for the user's login shell.
    pub command: Vec<String>,
    pub cwd: String,
    pub env: BTreeMap<String, String>,
    pub key: Option<String>,
    pub worktree: Option<WorktreeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Box<AgentRecord>>,
    /// The profile that its command is started with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The name of the `[run]` script that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    #[serde(default)]
    pub limits: Limits,
    /// The memory that is kept free for it while it grows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Bytes>,
}

impl Spec {
    /// What a terminal is called until someone gives it a title.
    pub fn name(&self) -> &str {
        self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or("shell")
    }
}

/// What makes a terminal an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentRecord {
    #[serde(flatten)]
    pub shown: Agent,
    /// The first message of the first incarnation.
    pub prompt: Option<String>,
    /// Its start made the branch, so its release may delete it.
    pub owns_branch: bool,
    pub release_after: Option<Span>,
    /// A release that is under way: enough for another gateway to go on with it.
    pub release: Option<Release>,
    /// Its children were released with it, so one that was still starting follows them.
    pub takes_children: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub force: bool,
    pub keep_worktree: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenRecord {
    pub access: Token,
    /// SHA-256 of the secret, in base64. The secret has 256 random bits, so it needs no salt.
    pub hash: String,
    /// Never cleared.
    pub revoked_at: Option<Timestamp>,
    /// The codes that can still be redeemed for its secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub codes: Vec<LoginCode>,
    /// Whether a code has been redeemed for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_redeemed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subscriptions: Vec<Subscription>,
}

/// A one-time code. Neither it nor its token's secret can be read from this without guessing it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoginCode {
    pub hash: String,
    /// The token's secret, encrypted with a key that is made from the code.
    pub sealed_secret: [u8; 32],
    pub expires_at: Timestamp,
    /// Of a short code: how many more wrong ones the server takes before this one is void.
    pub tries_left: Option<u32>,
}

/// A device that gets Web Push messages.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub device: crate::methods::PushSubscribe,
    /// What began earlier is no news to it.
    pub created_at: Timestamp,
    /// For each terminal, the `since` of the last status that the device may have been told of, or
    /// that its user has seen.
    pub told: std::collections::BTreeMap<TerminalId, Timestamp>,
}

/// Some of the connections that Orca's clients have made with a token, which are refused if they
/// come again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionsRecord {
    pub token: TokenId,
    /// The first byte of each of its fingerprints.
    pub bucket: u8,
    /// Eight bytes for each connection, all in one base64 text.
    pub fingerprints: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRecord {
    pub id: PreviewId,
    pub port: u16,
    /// The relayed host that has the port and the worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub worktree: Option<WorktreeId>,
    /// What sets its origin apart from the others: a port of the pool, or a subdomain's label.
    pub slot: String,
    /// Signs its cookies and its shared links.
    pub key: [u8; 32],
    /// Those that have not been used, oldest first.
    pub tickets: Vec<TicketRecord>,
    /// Someone has entered or shared it, so it outlasts its tickets.
    pub is_used: bool,
    pub created_at: Timestamp,
}

/// What a link to a preview holds, and a browser exchanges for a cookie.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TicketRecord {
    /// As that of a [`TokenRecord`].
    pub hash: String,
    /// The token that asked for it, with which the cookie ends.
    pub token: TokenId,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloseIntent {
    pub id: TerminalId,
    pub closed_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RepoRecord {
    pub id: RepoId,
    pub location: Location,
    /// The hash of the hooks that may run.
    pub trusted: Option<String>,
    pub added_at: Timestamp,
    #[serde(default, skip_serializing_if = "Notes::is_empty")]
    pub notes: Notes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeRecord {
    pub id: WorktreeId,
    pub repo: RepoId,
    pub name: String,
    pub path: PathBuf,
    /// The name of its directory in git's `worktrees`, by which it is known again after a move.
    pub admin: Option<String>,
    /// When git made that directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registered_at: Option<std::time::SystemTime>,
    /// As last seen, so that it can be named while its repository does not answer.
    pub branch: Option<String>,
    /// The full name of the ref that its branch started from.
    pub base: Option<String>,
    pub key: Option<String>,
    /// Set until the agent that it was made for runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_start: Option<PendingAgent>,
    pub ports: Option<Ports>,
    pub copies: Copies,
    pub created_at: Timestamp,
    /// True until the checkout is complete.
    pub creating: bool,
    pub setup: Option<HookRun>,
    pub archive: Option<HookRun>,
    pub removal: Option<RemovalRecord>,
    /// Why the last create or removal did not finish.
    pub problem: Option<String>,
    /// What its create had to say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Its last word in the mirror, which keeps it until the store has committed the deletion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub comments: BTreeMap<CommentId, AnchoredComment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    #[serde(default, skip_serializing_if = "Notes::is_empty")]
    pub notes: Notes,
}

/// Marks a worktree whose agent has yet to start. A repeat of the start finds it by this, and one
/// that nobody comes back for is removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingAgent {
    /// The start made the branch, which then goes with the worktree.
    pub owns_branch: bool,
}

impl WorktreeRecord {
    /// Records of the first release have a key that begins with this in place of `agent_start`.
    pub const RESERVED_KEY_PREFIX: &str = "starting agent ";

    /// Brings a record of an earlier release into today's form.
    pub fn migrated(mut self) -> Self {
        let words = self.key.as_deref().and_then(|key| key.strip_prefix(Self::RESERVED_KEY_PREFIX));
        if let Some(owns_branch) = words.map(|words| words.starts_with("anew ")) {
            self.agent_start = Some(PendingAgent { owns_branch });
            self.key = None;
        }
        self
    }
}

/// A removal that has begun: enough for another gateway to go on with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovalRecord {
    pub step: Step,
    pub force: bool,
    pub allow_failed_hook: bool,
    pub delete_branch: bool,
    /// Set before the first file is deleted.
    pub cleared: Option<Cleared>,
    #[serde(deserialize_with = "rescues_with_ids")]
    pub rescues: Vec<Rescue>,
    /// As the last check found them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_folders: Vec<KeptFolder>,
    /// The patterns of `disposable` that were trusted when the removal was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disposable: Vec<String>,
    /// It waits for someone to ask again.
    pub failed: bool,
}

/// Records of the first release have no ids. There, a rescue's id is the name of its folder.
fn rescues_with_ids<'de, D: serde::Deserializer<'de>>(stored: D) -> Result<Vec<Rescue>, D::Error> {
    let mut rescues = Vec::<Rescue>::deserialize(stored)?;
    for rescue in rescues.iter_mut().filter(|rescue| rescue.id.is_empty()) {
        let name = rescue.folder.rsplit('/').next().unwrap_or_default();
        rescue.id = name.strip_prefix("rescue-").unwrap_or(name).to_owned();
    }
    Ok(rescues)
}
