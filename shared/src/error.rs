//! The one error that crosses every wire.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The name of an error. Programs match on it, so a name never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ErrorCode")]
pub enum Code {
    ParseError,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    InvalidConfig,
    Unauthorized,
    Forbidden,
    OriginRefused,
    NotFound,
    Busy,
    Timeout,
    LimitReached,
    /// There is no room for another terminal; the details have the figures.
    InsufficientMemory,
    /// This host cannot enforce a limit that was asked for.
    LimitUnavailable,
    FailedToStart,
    TerminalEnded,
    TerminalClosed,
    StillRunning,
    /// The program did not take the text, so no Enter was pressed.
    NotTaken,
    /// The question that was to be answered has left the screen, or is another one now.
    QuestionChanged,
    /// The agent is working or asking, or has a draft or a message waiting.
    NotIdle,
    /// No conversation of the agent is known that it could continue.
    NoSession,
    ClosePending,
    WorkerUnreachable,
    WrongHost,
    StorageStalled,
    StorageFull,
    StorageFailed,
    StoreTooNew,
    AlreadyRunning,
    AddressInUse,
    UnsafeDirectory,
    NotARepository,
    /// A selector fits several; they are in `candidates`.
    Ambiguous,
    AlreadyExists,
    GitFailed,
    HooksUntrusted,
    HookFailed,
    /// The worktree is being made or removed, or its folder is gone.
    WorktreeUnavailable,
    WorktreeLocked,
    /// The folder is, or holds, a checkout that this removal must not delete.
    ProtectedCheckout,
    WouldLoseWork,
    RescueFailed,
    RemovalFailed,
    OutsideWorktree,
    /// A rebase or a merge has stopped half-way; its conflicts are in `files`.
    Conflicted,
    /// Uncommitted work is in the way; it is in `files`.
    UncommittedWork,
    /// There is no change to commit, or no comment to send.
    NothingToDo,
    /// The base or the branch got another commit during a landing.
    BranchMoved,
    PushRejected,
    /// `gh` or `glab` is missing, or has failed.
    ForgeFailed,
    Cancelled,
    /// systemd is not there, or refused.
    ServiceFailed,
    /// `berth doctor` found a problem.
    CheckFailed,
    BrowserMissing,
    NavigationFailed,
    ScriptFailed,
    /// The reason is in `cause`.
    PageEnded,
    /// No process of a terminal listens on the port.
    NotListening,
    /// The server is being taken out of use, and takes no new agents or worktrees.
    Draining,
    /// A client could not reach the server.
    Unreachable,
    /// The connection ended before the reply: the call may or may not have taken effect.
    Disconnected,
    /// A fault in Berth, or a name from a later release.
    #[serde(other)]
    Internal,
}

impl Code {
    /// The number in a JSON-RPC error object.
    pub fn number(self) -> i32 {
        match self {
            Self::ParseError => -32700,
            Self::InvalidRequest => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams => -32602,
            Self::Internal => -32603,
            _ => -32000,
        }
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What failed, on what, and what to do next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS, thiserror::Error)]
#[error("{message}")]
#[ts(rename = "Failure")]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub hint: Option<String>,
    /// Facts for programs, such as the `pids` of `close_pending`.
    #[serde(flatten)]
    #[ts(skip)]
    pub details: serde_json::Map<String, serde_json::Value>,
}

impl Error {
    /// An error with no hint and no details.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, details: serde_json::Map::new() }
    }

    /// An `invalid_params` error: the caller asked for something that cannot be right.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidParams, message)
    }

    /// An `internal` error, for a failure that is Berth's own fault.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string())
    }

    /// An I/O failure on stored state, where `doing` completes "cannot ...".
    pub fn storage(doing: impl std::fmt::Display, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let full = matches!(cause.kind(), StorageFull | QuotaExceeded);
        let code = if full { Code::StorageFull } else { Code::StorageFailed };
        Self::new(code, format!("cannot {doing}: {cause}"))
    }

    /// A failure to start something, which names what the host has run out of, if that is why.
    pub fn not_started(doing: &str, cause: &std::io::Error) -> Self {
        use rustix::io::Errno;
        let (lack, hint) = match Errno::from_io_error(cause) {
            Some(Errno::AGAIN) => ("processes", "`ulimit -u`, TasksMax or fleet.pidsMax"),
            Some(Errno::MFILE) => ("file descriptors", "the server's `ulimit -n` or LimitNOFILE"),
            Some(Errno::NFILE) => ("file descriptors", "the sysctl fs.file-max"),
            Some(Errno::NOSPC) => ("PTYs", "the sysctl kernel.pty.max"),
            _ => return Self::new(Code::FailedToStart, format!("cannot {doing}: {cause}")),
        };
        Self::new(Code::LimitReached, format!("cannot {doing}: there are no {lack} left"))
            .hint(format!("close terminals, or raise {hint}"))
    }

    /// Sets what the user should do next, in place of any earlier hint.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Adds a fact for programs to `details`.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

/// Quotes a user's text for a message: escaped, and cut short so that an error stays small.
pub fn quote(text: &str) -> String {
    const SHOWN: usize = 200;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
