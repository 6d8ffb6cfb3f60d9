//! Reads git's complaints, and turns them into errors with hints.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use berth_shared::ipc::repo::FetchFor;
use berth_shared::{Code, Error, Result, git_env};

use super::Git;
use super::child::Refusal;

impl Git {
    /// Turns a failure into an error, with git's exit code if it has one.
    pub(super) fn judge<T>(
        &self,
        command: &Command,
        outcome: io::Result<Result<T, Refusal>>,
    ) -> Result<T, (Option<i32>, Error)> {
        let verb = command.get_args().next().unwrap_or_default().display().to_string();
        match outcome {
            Ok(Ok(output)) => Ok(output),
            // As when the host runs out of memory. That says nothing of the repository.
            Ok(Err((status, complaint))) if was_killed(status, &complaint) => {
                let message = format!("git {verb} was killed in {:?}", self.dir);
                let error = Error::new(Code::WorkerUnreachable, message);
                Err((None, error.hint("the call is safe to repeat")))
            }
            Ok(Err((status, complaint))) => Err((status.code(), self.failure(&verb, &complaint))),
            Err(cause) => {
                let message = format!("cannot run git in {:?}: {cause}", self.dir);
                let error = Error::new(Code::GitFailed, message);
                let hint = "the server needs git 2.31 or later on its PATH";
                Err((None, if self.dir.is_dir() { error.hint(hint) } else { error }))
            }
        }
    }

    fn failure(&self, verb: &str, complaint: &str) -> Error {
        let said = summarize(complaint);
        let code = if is_full(&said) { Code::StorageFull } else { Code::GitFailed };
        let error = Error::new(code, format!("git {verb} failed in {:?}: {said}", self.dir));
        let is_offline = self.variables.get("GIT_ALLOW_PROTOCOL").is_some_and(|it| it == "none");
        if is_offline && said.contains("fatal: transport '") {
            return error.with(FetchFor::NEEDED, true);
        }
        if said.contains(".lock': File exists") || said.contains("Another git process") {
            return error.hint(
                "another git is at work there: try again, or delete the lock file if none is running",
            );
        }
        if said.contains("Host key verification failed") {
            return error.hint("as the server's user, connect once with ssh and accept the key");
        }
        let asked = [
            "prompts disabled",
            "unable to get password",
            "Authentication failed",
            "Permission denied (publickey",
        ];
        if asked.iter().any(|words| said.contains(words)) {
            return error.hint(
                "git needs credentials and Berth never prompts: set up a credential helper or an \
                 SSH agent for the server's user",
            );
        }
        error
    }
}

/// A complaint on one line, without its hints and credentials.
pub fn summarize(complaint: &str) -> String {
    let lines = complaint.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    git_env::redact(&lines.map(str::trim).collect::<Vec<_>>().join("; "))
}

/// Whether a signal ended git, or a git that it had started. Either may have left its locks.
fn was_killed(status: ExitStatus, complaint: &str) -> bool {
    matches!(status.signal(), Some(libc::SIGKILL | libc::SIGTERM))
        || complaint.contains(" died of signal 9")
}

/// `None` for a failure that is git's answer. One that only says that git was killed stays an error.
pub fn unless_killed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code == Code::WorkerUnreachable => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

/// Whether a message, of git or of the system, says that a disk has no room.
pub fn is_full(message: &str) -> bool {
    let message = message.to_lowercase();
    message.contains("no space left") || message.contains("quota exceeded")
}

/// Whether git gave up because of something that another git does for a moment.
pub fn met_another_git(complaint: &str) -> bool {
    // Commands such as `branch` and `worktree add` read every worktree's registration before they
    // change anything. They take no lock for that, and die of one that is being made or removed.
    let deaths = ["fatal: Invalid path ", "fatal: failed to read "];
    let met_changing_worktree =
        complaint.contains("/worktrees") && deaths.iter().any(|words| complaint.contains(words));
    // Git waits for the lock of a ref, but not for this one, which any `git status` may take.
    met_changing_worktree || complaint.contains("/index.lock': File exists")
}
