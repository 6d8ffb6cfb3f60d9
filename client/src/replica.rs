//! Keeps a copy of the workspace in step with its events.

use berth_shared::ids::WorktreeId;
use berth_shared::workspace::{Change, Workspace};

/// Makes one change to a copy. Returns the worktree that it touched, itself or by a terminal or a
/// tab.
pub fn apply_change(workspace: &mut Workspace, change: Change) -> Option<WorktreeId> {
    let Workspace { terminals, tabs, repos, worktrees, loading, .. } = workspace;
    match change {
        Change::Terminal { terminal } => {
            let (id, worktree) = (terminal.id.clone(), terminal.worktree.clone());
            let open = terminal.closed_at.is_none().then_some(*terminal);
            replace(terminals, |old| old.id == id, open);
            worktree
        }
        Change::TerminalRemoved { id } => replace(terminals, |old| old.id == id, None)?.worktree,
        Change::Tab { tab } => {
            let (id, worktree) = (tab.id.clone(), tab.worktree.clone());
            replace(tabs, |old| old.id == id, Some(tab));
            worktree
        }
        Change::TabRemoved { id } => replace(tabs, |old| old.id == id, None)?.worktree,
        Change::Worktree { worktree } => {
            let id = worktree.id.clone();
            replace(worktrees, |old| old.id == id, Some(*worktree));
            Some(id)
        }
        Change::WorktreeRemoved { id } => Some(replace(worktrees, |old| old.id == id, None)?.id),
        Change::Repo { repo } => {
            let id = repo.id.clone();
            replace(repos, |old| old.id == id, Some(repo)).and(None)
        }
        Change::RepoRemoved { id } => replace(repos, |old| old.id == id, None).and(None),
        change => {
            *loading &= change != Change::Loaded;
            None
        }
    }
}

/// Puts `new` in the place of the item that `is_it`, or at the end, and returns that item.
fn replace<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: Option<T>) -> Option<T> {
    let at = items.iter().position(is_it).map_or(items.len()..items.len(), |at| at..at + 1);
    items.splice(at, new).next()
}
