//! Tells whether a rebase, a merge or the like has stopped half-way in a worktree.

use std::path::Path;

use berth_shared::limits;
use berth_shared::methods::FileChange;
use berth_shared::worktree::{GitCommand, Unfinished};

use super::git::{self, Git};
use super::layout;
use super::status::Report;

const REBASE_FOLDERS: [&str; 2] = ["rebase-merge", "rebase-apply"];

/// The command that waits to be continued in the worktree whose git directory is `admin`.
pub fn command(admin: &Path) -> Option<GitCommand> {
    let has = |name: &str| admin.join(name).exists();
    // These two are refs, which in a reftable have no file.
    let has_ref = |name| match has("reftable") {
        true => Git::refs(admin).commit(name).is_ok_and(|id| id.is_some()),
        false => has(name),
    };
    if has("rebase-apply/applying") {
        Some(GitCommand::Am)
    } else if REBASE_FOLDERS.into_iter().any(has) {
        Some(GitCommand::Rebase)
    } else if has("MERGE_HEAD") {
        Some(GitCommand::Merge)
    } else if has_ref("CHERRY_PICK_HEAD") {
        Some(GitCommand::CherryPick)
    } else {
        has_ref("REVERT_HEAD").then_some(GitCommand::Revert)
    }
}

/// That command, and the conflicts in `report`; `None` if there is neither.
pub fn find(admin: &Path, report: &Report) -> Option<Unfinished> {
    let files = report.files.iter().map(|(_, file)| file);
    let conflicted = files.filter(|file| file.unstaged == Some(FileChange::Conflicted));
    let conflicts: Vec<_> =
        conflicted.take(limits::NAMED_FILES).map(|it| it.path.clone()).collect();
    let command = command(admin);
    (command.is_some() || !conflicts.is_empty()).then_some(Unfinished { command, conflicts })
}

/// One of the files in which an open rebase keeps its state, such as `head-name` or `orig-head`.
pub fn rebase_state(admin: &Path, file: &str) -> Option<String> {
    let read = |folder| layout::read_line(&admin.join(folder).join(file));
    REBASE_FOLDERS.into_iter().find_map(read).map(|line| git::line(&line))
}
