//! Takes back a step that git did not finish, because it failed or was killed.
//!
//! Someone may have worked in the checkout since. So only what the step can have written is put back,
//! and it is saved first.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use berth_shared::Result;
use berth_shared::worktree::GitCommand;

use super::checkout::Checkout;
use super::discard::reset_files;
use super::intent::Intent;
use super::{backup, sync};
use crate::disk::repo::git;
use crate::disk::repo::review::list;
use crate::disk::repo::review::span::{End, Span};
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{layout, unfinished};

/// A lock that a living program holds on a ref is gone within this.
const LOCK_WAIT: Duration = Duration::from_millis(500);
const LOCK_ROUNDS: usize = 10;

/// Clears up after an operation that died. Returns what the user should know of that.
pub fn recover(tree: &Checkout, intent: &Intent, since: SystemTime) -> Result<Option<String>> {
    remove_dead_locks(tree, since);
    roll_back(tree, intent)
}

/// Puts the checkout back as it was before a step, unless that has stopped at a conflict or finished.
pub fn roll_back(tree: &Checkout, intent: &Intent) -> Result<Option<String>> {
    let is_at = |commit: &String| {
        Ok::<_, berth_shared::Error>(tree.git.commit("HEAD")?.as_ref() == Some(commit))
    };
    let saved = match intent {
        Intent::Locking => return Ok(None),
        _ if tree.unfinished()?.is_some_and(|it| !it.conflicts.is_empty()) => return Ok(None),
        Intent::Squashing { head, onto } if is_at(onto)? => {
            tree.git.run(["update-ref", "-m", "squash taken back", "HEAD", head, onto])?;
            None
        }
        Intent::Rebasing { branch, head, onto } if is_our_rebase(tree, head) => {
            let written = sync::rebase_paths(tree, head, onto)?;
            let saved = put_back(tree, |path| written.contains(path))?;
            let mut leaving = tree.git.clone();
            if git::unless_killed(has_only_copied(tree, head, onto))? == Some(true) {
                // Logged as git logs an abort, so that a removal does not take the copies for work.
                let action = format!("rebase (abort): returning to {branch}");
                leaving = leaving.variable("GIT_REFLOG_ACTION", action);
            }
            // Unlike `--abort`, these work on half-written state, and keep edits of other files.
            leaving.run(["checkout", "--quiet", git::short(branch), "--"])?;
            tree.git.run(["rebase", "--quit"]).map(drop).or_else(|error| {
                std::fs::remove_dir_all(tree.admin.join("rebase-merge")).map_err(|_| error)
            })?;
            tree.git.run(["cherry-pick", "--quit"])?;
            tree.git.run(["update-ref", "-d", "CHERRY_PICK_HEAD"])?;
            saved
        }
        Intent::Merging { head, target } if is_at(head)? => roll_back_merge(tree, head, target)?,
        Intent::Merging { target, .. }
            if tree.git.commit("MERGE_HEAD")?.as_ref() == Some(target) =>
        {
            // It was killed between its commit and its clearing up.
            return tree.git.run(["merge", "--quit"]).map(|_| None);
        }
        _ => return Ok(None),
    };
    let saved = saved.map(|name| format!("; the files that it had written are in {name}"));
    Ok(Some(format!(
        "an interrupted operation in {:?} was taken back{}",
        tree.top,
        saved.unwrap_or_default()
    )))
}

fn is_our_rebase(tree: &Checkout, head: &str) -> bool {
    let began_at = unfinished::rebase_state(&tree.admin, "orig-head").filter(|id| !id.is_empty());
    unfinished::command(&tree.admin) == Some(GitCommand::Rebase)
        && began_at.is_none_or(|id| id == head)
}

/// Whether the open rebase has done nothing since its start but copy commits of `head`.
fn has_only_copied(tree: &Checkout, head: &str, onto: &str) -> Result<bool> {
    let log =
        |args: &[&str]| tree.git.line([&["log", "--no-show-signature"], args, &["--"]].concat());
    // A copy keeps the author time and the subject. Older gits log a hook's commit as a pick too.
    let originals = log(&["--format=%at %s", head, "--not", onto])?;
    let moves = log(&["--walk-reflogs", "--format=%gs%x00%at %s", "HEAD"])?;
    let before_copies =
        moves.lines().filter_map(|line| line.split_once('\0')).find(|(action, commit)| {
            !(action.starts_with("rebase (pick)") && originals.lines().any(|it| it == *commit))
        });
    // A rebase with `--apply` has another folder, and logs a resolved conflict as a pick.
    Ok(tree.admin.join("rebase-merge").is_dir()
        && before_copies.is_some_and(|(action, _)| action.starts_with("rebase (start)")))
}

/// A file is the merge's own if it is gone, is empty, or has the content of `target`. Once a merge has
/// written all of its files, so is whatever it has staged.
fn roll_back_merge(tree: &Checkout, head: &str, target: &str) -> Result<Option<String>> {
    let written = tree.paths_between(head, target)?;
    let span = Span { from: target.to_owned(), to: End::Files };
    let differing = list::entries(&tree.git, &tree.top, &span, Path::new("."), false)?;
    // A file that is not in the index yet is listed twice: as deleted, and as untracked.
    let ids = |path: &Path| {
        let own =
            || differing.iter().filter(|it| it.path == path || it.from.as_deref() == Some(path));
        (own().find_map(|it| it.old.clone()), own().find_map(|it| it.new.clone()))
    };
    let is_whole = tree.git.commit("MERGE_HEAD")?.as_deref() == Some(target);
    let report = tree.status()?;
    let is_staged =
        |path: &Path| report.files.iter().any(|(it, file)| it == path && file.unstaged.is_none());
    let saved = put_back(tree, |path| {
        let is_blank = !tree.top.join(path).symlink_metadata().is_ok_and(|meta| meta.len() > 0);
        let (wanted, found) = ids(path);
        written.contains(path) && (is_blank || wanted == found || (is_whole && is_staged(path)))
    })?;
    if is_whole {
        tree.git.run(["merge", "--quit"])?;
    }
    Ok(saved)
}

/// Saves the changed files that `is_ours` picks, and makes them what they are in HEAD.
fn put_back(tree: &Checkout, is_ours: impl Fn(&Path) -> bool) -> Result<Option<String>> {
    let changed = tree.status()?.files.into_iter().map(|(path, _)| path);
    let paths: Vec<_> =
        changed.filter(|it| is_ours(it) && !layout::is_folder(&tree.top.join(it))).collect();
    if paths.is_empty() {
        return Ok(None);
    }
    let saved = backup::keep_files(tree, "interrupted", &paths)?;
    reset_files(tree, &paths).map(|()| Some(saved))
}

/// Deletes the lock files that a killed git has left: those that were made after `since`, and stay
/// as they are while no git runs in the checkout.
fn remove_dead_locks(tree: &Checkout, since: SystemTime) {
    let mut earlier = locks(tree, since);
    for _ in 0..LOCK_ROUNDS {
        if earlier.is_empty() {
            return;
        }
        std::thread::sleep(LOCK_WAIT);
        let is_idle = !has_running_git(&tree.top);
        let now = locks(tree, since);
        earlier.retain(|lock| now.contains(lock));
        if is_idle {
            return earlier.iter().for_each(|(path, _)| drop(std::fs::remove_file(path)));
        }
    }
}

/// The locks of this checkout and of the shared refs, each with its time.
fn locks(tree: &Checkout, since: SystemTime) -> Vec<(PathBuf, SystemTime)> {
    let common = layout::common_dir_of(&tree.admin);
    let own = std::fs::read_dir(&tree.admin).into_iter().flatten().flatten();
    let mut paths: Vec<_> = own.map(|entry| entry.path()).collect();
    let shared = ["packed-refs.lock", "config.lock", "reftable/tables.list.lock"];
    paths.extend(shared.map(|name| common.join(name)));
    paths.push(tree.admin.join("reftable/tables.list.lock"));
    Walker::new(&common).visit(Path::new("refs"), |entry| {
        paths.push(common.join(&entry.path));
        true
    });
    let locks = paths.into_iter().filter(|path| path.extension().is_some_and(|it| it == "lock"));
    let dated = locks.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    dated.filter(|(made, _)| *made >= since).map(|(made, path)| (path, made)).collect()
}

fn has_running_git(top: &Path) -> bool {
    procfs::process::all_processes().into_iter().flatten().flatten().any(|process| {
        process.stat().is_ok_and(|stat| stat.comm.starts_with("git"))
            && process.cwd().is_ok_and(|cwd| cwd.starts_with(top))
    })
}
