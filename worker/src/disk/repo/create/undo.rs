//! Takes back what an unfinished create made, unless someone has worked in it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use berth_shared::ipc::repo::{Cleared, Site, Undo};
use berth_shared::{Code, Result};

use super::{edits, last_change, mark, remote};
use crate::disk::repo::git::Git;
use crate::disk::repo::removal::{self, delete};
use crate::disk::repo::{cannot, layout};

/// Removes the folder, the registration and the branch that an unfinished create made. Returns
/// false if the worktree there is a finished one, which is left as it is.
pub fn undo(job: &Undo) -> Result<bool> {
    let site = &job.site;
    let mark = mark(&job.id);
    let git = Git::refs(&site.repo.common);
    let full = format!("refs/heads/{}", job.branch);
    if let Some(admin) = layout::admin(site)? {
        let lock = layout::read_line(&admin.join("locked"));
        // A git that was killed as it cleaned up may have deleted the lock and no more.
        let unfilled = !has_index(&admin) && (lock.is_some() || holds_no_work(&site.path));
        // Git cannot read half a registration. One that was killed has said nothing of it.
        let head = || match Git::refs(&admin).commit("HEAD") {
            Err(error) if error.code != Code::WorkerUnreachable => Ok(None),
            head => head,
        };
        let is_ours = lock.as_deref() == Some(mark.as_bytes())
            || unfilled && [None, git.commit(&full)?].contains(&head()?);
        if !is_ours {
            return Ok(false);
        }
        // A file that is written from now on stops the deletion.
        let cleared = Cleared::at(removal::file_moment());
        edits::refuse_work(site, &admin, &full)
            .and_then(|()| delete::all(site, &cleared))
            .inspect_err(|error| {
                if error.code == Code::WouldLoseWork {
                    hand_over(job, &admin);
                }
            })?;
        delete::registration(site)?;
    } else {
        remove_unregistered(job)?;
    }
    delete::remove_empty_parent(site);
    remove_new_parents(job);
    // A git that was killed on a stalled disk leaves the branch locked, and its name unusable.
    let lock = site.repo.common.join(format!("{full}.lock"));
    if is_stale(&lock, job) && git.commit(&full)?.is_none() {
        let _ = fs::remove_file(&lock);
    }
    if let Some(commit) = git.commit(&full)?
        && last_change(&git, &full)? == mark
    {
        remote::untrack(&git, &job.branch)?;
        git.run(["update-ref", "-d", &full, &commit])?;
    }
    Ok(true)
}

/// Makes an ordinary worktree of a half-made one that stays, so that git shows what was edited and
/// what is missing. No file in it is touched.
fn hand_over(job: &Undo, admin: &Path) {
    if !has_index(admin) {
        let lock = admin.join("index.lock");
        if is_during(job, modified(&lock)) {
            let _ = fs::remove_file(lock);
        }
        let _ = Git::refs(admin).run(["read-tree", "HEAD"]);
    }
    let _ = fs::remove_file(admin.join("locked"));
}

/// Whether a file's time lies between the start of the create and its deadline.
fn is_during(job: &Undo, time: io::Result<SystemTime>) -> bool {
    time.is_ok_and(|time| (job.began..=job.ended_by).contains(&time))
}

fn modified(path: &Path) -> io::Result<SystemTime> {
    path.symlink_metadata()?.modified()
}

fn has_index(admin: &Path) -> bool {
    admin.join("index").exists()
}

/// Whether a folder is gone, or has nothing in it but the file `.git`.
fn holds_no_work(folder: &Path) -> bool {
    let is_link = |entry: fs::DirEntry| {
        entry.file_name() == ".git" && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    match fs::read_dir(folder) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(is_link)),
        Err(cause) => cause.kind() == ErrorKind::NotFound,
    }
}

/// Removes what a git leaves that is killed before its registration names the folder, or while it
/// deletes that registration again. Anything else in the folder is someone else's.
fn remove_unregistered(job: &Undo) -> Result<()> {
    let Site { repo, path } = &job.site;
    let admins = repo.common.join("worktrees");
    let named = path.file_name().map(|name| admins.join(name));
    for admin in [layout::git_dir_of(path), named].into_iter().flatten() {
        let is_stump = layout::folder_of(&admin).is_none() && !has_index(&admin);
        if admin.parent() == Some(&admins) && is_stump && is_during(job, modified(&admin)) {
            fs::remove_dir_all(&admin).map_err(cannot("remove", &admin))?;
        }
    }
    let link = path.join(".git");
    let is_stump =
        |admin: PathBuf| admin.starts_with(&admins) && layout::folder_of(&admin).is_none();
    let leads_nowhere = layout::read_line(&link).is_some_and(|line| line.is_empty())
        || layout::named_git_dir(path).map(|admin| layout::resolve(&admin)).is_some_and(is_stump);
    if holds_no_work(path) && leads_nowhere {
        fs::remove_file(&link).map_err(cannot("remove", &link))?;
    }
    let harmless = [ErrorKind::NotFound, ErrorKind::DirectoryNotEmpty, ErrorKind::NotADirectory];
    match fs::remove_dir(path) {
        Err(cause) if !harmless.contains(&cause.kind()) && layout::is_folder(path) => {
            Err(cannot("remove", path)(cause))
        }
        _ => Ok(()),
    }
}

/// Removes the empty folders above the worktree that were born during its create. On a filesystem
/// that keeps no birth times they cannot be told from the user's own, and stay.
fn remove_new_parents(job: &Undo) {
    for dir in job.site.path.ancestors().skip(1) {
        let Ok(meta) = dir.symlink_metadata() else { continue };
        if !is_during(job, meta.created()) || fs::remove_dir(dir).is_err() {
            return;
        }
    }
}

/// Whether a branch's lock is this create's own, or that of a git which was killed as it made it.
/// That git may outlive the undo of its own create, so a later one has to see to its lock.
fn is_stale(lock: &Path, job: &Undo) -> bool {
    /// Git writes to a new branch's lock at once.
    const ABANDONED_AFTER: Duration = Duration::from_secs(5);
    let is_empty = lock.symlink_metadata().is_ok_and(|meta| meta.len() == 0);
    let is_old =
        modified(lock).is_ok_and(|at| at.elapsed().is_ok_and(|age| age >= ABANDONED_AFTER));
    (is_empty && is_old) || is_during(job, modified(lock))
}
