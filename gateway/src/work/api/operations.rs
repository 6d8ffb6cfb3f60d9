//! The methods that run git operations: their parameters are checked, and become actions.

use berth_shared::ipc::operation::Action;
use berth_shared::methods::{Call, Operated, WorktreeSync};
use berth_shared::{Error, Result, limits};

use super::{Context, label};
use crate::bounds::check_length;

impl Context {
    /// Runs a commit, a sync, a push, a landing or the like.
    pub(super) async fn operate(&self, call: Call) -> Result<Operated> {
        let worktrees = &self.services.worktrees;
        // The user's hooks, signing and credentials need the variables of their login.
        self.services.terminals.environment.login.check().await;
        let is_set = |flag: Option<bool>| flag == Some(true);
        let (worktree, key, action) = match call {
            Call::GitStage(it) => (
                it.worktree,
                it.key,
                Action::Stage { paths: it.paths, unstage: is_set(it.unstage) },
            ),
            Call::GitDiscard(it) => (
                it.worktree,
                it.key,
                Action::Discard { paths: it.paths, unstaged: is_set(it.unstaged) },
            ),
            Call::GitFetch(it) => (it.worktree, it.key, Action::Fetch),
            Call::FilesRm(it) => (it.worktree, None, Action::DeletePath { path: it.path }),
            Call::WorktreeCommit(it) => {
                check_text("message", &it.message)?;
                let key = label("key", it.key)?;
                (
                    it.worktree,
                    key.clone(),
                    Action::Commit {
                        message: it.message,
                        all: is_set(it.all),
                        staged: is_set(it.staged),
                        key,
                    },
                )
            }
            Call::WorktreeSync(WorktreeSync { worktree, merge, onto, proceed, abort, key }) => {
                onto.iter().try_for_each(|branch| check_text("branch", branch))?;
                let action = match (is_set(merge), is_set(proceed), is_set(abort)) {
                    (merge, false, false) => Action::Sync { merge, onto },
                    (false, true, false) => Action::Continue,
                    (false, false, true) => Action::Abort,
                    _ => return Err(Error::invalid("give only one of merge, continue and abort")),
                };
                (worktree, key, action)
            }
            Call::WorktreePush(it) => {
                (it.worktree, it.key, Action::Push { force: is_set(it.force) })
            }
            Call::WorktreePr(it) => {
                it.title.iter().try_for_each(|title| check_text("title", title))?;
                let body = it.body.filter(|body| !body.trim().is_empty());
                body.iter().try_for_each(|body| check_text("body", body))?;
                (
                    it.worktree,
                    it.key,
                    Action::OpenPullRequest { title: it.title, body, draft: is_set(it.draft) },
                )
            }
            Call::WorktreeLand(it) => {
                it.message.iter().try_for_each(|message| check_text("message", message))?;
                it.into.iter().try_for_each(|branch| check_text("branch", branch))?;
                label("key", it.key.clone())?;
                return worktrees.land(it).await;
            }
            call => return Err(Error::internal(format!("{call:?} is no operation"))),
        };
        worktrees.operate(&worktree, action, label("key", key)?).await
    }
}

/// Checks a text that becomes one argument of a program.
fn check_text(what: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() || text.contains('\0') {
        return Err(Error::invalid(format!("the {what} is empty, or holds a NUL")));
    }
    check_length(what, text, limits::COMMIT_MESSAGE_BYTES)
}
