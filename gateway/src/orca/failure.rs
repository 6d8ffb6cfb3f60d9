//! Berth's errors under the names, and with the words, that Orca's clients act on.

use berth_shared::{Code, Error};

use super::wire::envelope::Failure;

/// The page offers to force a removal whose error holds these words.
const DIRTY: &str = "Worktree has uncommitted or untracked changes";

impl Failure {
    /// The `invalid_argument` failure, for parameters that cannot be used.
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new("invalid_argument", message)
    }

    /// The `runtime_busy` failure, for a client with too many unanswered requests.
    pub(super) fn busy() -> Self {
        Self::new("runtime_busy", "too many requests are unanswered; try again")
    }

    /// Clients look for the names of these errors in the message.
    pub(super) fn named(code: &str, message: impl std::fmt::Display) -> Self {
        Self::new(code, format!("{code}: {message}"))
    }

    /// Converts the error of a call that names a terminal: `NotFound` means a stale handle.
    pub(super) fn of_terminal(error: Error) -> Self {
        match error.code {
            Code::NotFound => Self::named("terminal_handle_stale", error),
            _ => error.into(),
        }
    }

    /// Converts the error of a call that names a repository: `NotFound` is `repo_not_found`.
    pub(super) fn of_repo(error: Error) -> Self {
        match error.code {
            Code::NotFound => Self::named("repo_not_found", error),
            _ => error.into(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = match error.code {
            Code::NotFound => Self::named("selector_not_found", &error),
            Code::Ambiguous => Self::named("selector_ambiguous", &error),
            Code::TerminalEnded | Code::TerminalClosed => Self::named("terminal_exited", &error),
            Code::InvalidParams => Self::invalid(&error.message),
            Code::Busy => Self::new("runtime_busy", &error.message),
            Code::Internal => Self::new("runtime_error", &error.message),
            Code::WouldLoseWork => Self::new("would_lose_work", format!("{DIRTY}: {error}")),
            // Orca has no name for the rest, and its clients show any.
            code => Self::new(&code.to_string(), &error.message),
        };
        Self { hint: error.hint, ..failure }
    }
}
