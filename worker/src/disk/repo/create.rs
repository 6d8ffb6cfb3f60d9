//! Makes a worktree whole, or takes back what was made of it.
//!
//! Until a create is complete, its branch's reflog and its registration's lock carry its id. That
//! is how an undo, also one after a crash, tells its own leavings from other people's work.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ids::WorktreeId;
use berth_shared::ipc::repo::{Cleared, Copies, Create, Prepare, Prepared, Site, Touch, Undo};
use berth_shared::{Code, Error, Result};

use super::git::{self, Git};
use super::removal::delete;
use super::walk::Walker;
use super::{cannot, hooks, layout, seed, survey};

const MARK: &str = "berth: creating ";

fn mark(id: &WorktreeId) -> String {
    format!("{MARK}{id}")
}

/// What the reflog says of the last change to a branch.
fn last_change(git: &Git, full: &str) -> Result<String> {
    let last = git.run(["log", "--no-show-signature", "-g", "-1", "--format=%gs", full, "--"])?;
    Ok(git::line(&last))
}

/// Whether a create made this branch, nobody has moved it since, and it is checked out nowhere.
/// A rollback that meets a second fault leaves such a branch, which must not block its name.
fn is_left_over(git: &Git, full: &str) -> Result<bool> {
    Ok(last_change(git, full)?.starts_with(MARK)
        && git.line(["for-each-ref", "--format=%(worktreepath)", full])?.is_empty())
}

pub fn prepare(job: &Prepare) -> Result<Prepared> {
    let (repo, name) = (&job.site.repo, quote(&job.branch));
    let git = Git::refs(&repo.common);
    let full = format!("refs/heads/{}", job.branch);
    let reserved = job.branch.starts_with('-') || matches!(&*job.branch, "HEAD" | "@");
    if reserved || git.ask(["check-ref-format", &full])?.is_none() {
        return Err(Error::invalid(format!("{name} is not a valid branch name"))
            .hint("use letters, digits, '-', '_', '.' and '/', as in fix/login"));
    }
    let (commit, base) = match (git.commit(&full)?, job.existing) {
        (Some(commit), true) => (commit, None),
        (None, false) => start(&git, &repo.main, job.base.as_deref())?,
        (Some(commit), false) => match start(&git, &repo.main, job.base.as_deref()) {
            Ok(start) if start.0 == commit && is_left_over(&git, &full)? => start,
            _ => {
                let message = format!("{:?} already has a branch {name}", repo.main);
                return Err(Error::new(Code::AlreadyExists, message)
                    .hint("choose another name, or pass --existing to check that branch out"));
            }
        },
        (None, true) => {
            return Err(Error::new(
                Code::NotFound,
                format!("{:?} has no branch {name}", repo.main),
            ));
        }
    };
    let path = layout::resolve(&job.site.path);
    if path.to_str().is_none() || path.starts_with(&repo.common) {
        return Err(Error::invalid(format!("a worktree cannot be at {path:?}")));
    }
    let site = Site { repo: repo.clone(), path };
    if site.path.symlink_metadata().is_ok() || layout::admin(&site)?.is_some() {
        return Err(taken(&site.path));
    }
    // A disk that takes no writes fails the create here, before there is anything to take back.
    survey::touch(&Touch { site: site.clone(), others: Vec::new() })?;
    Ok(Prepared { path: site.path, commit, base, hooks: hooks::read(&repo.main) })
}

fn taken(path: &Path) -> Error {
    Error::new(Code::AlreadyExists, format!("{path:?} exists, or is a worktree to git"))
        .hint("choose another name, or another folder with --path")
}

/// The commit that a new branch starts from, and the ref that names it.
fn start(git: &Git, main: &Path, base: Option<&str>) -> Result<(String, Option<String>)> {
    let name = base.unwrap_or("HEAD");
    let commit = git.commit(name)?.ok_or_else(|| match base {
        Some(base) => Error::new(Code::NotFound, format!("{main:?} has no commit {}", quote(base)))
            .hint("name a branch, a tag or a commit; fetch it first if it is remote"),
        None => Error::new(Code::GitFailed, format!("{main:?} has no commit yet"))
            .hint("make a first commit, or name one with --base"),
    })?;
    let full =
        git.line(["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name]);
    Ok((commit, full.ok().filter(|name| name.starts_with("refs/"))))
}

/// Calls `registered` before the checkout, which may be slow. A failure leaves its traces for
/// [`undo`], as a kill does.
pub fn create(job: &Create, registered: impl FnOnce()) -> Result<Copies> {
    let (site, mark) = (&job.site, mark(&job.id));
    let git = Git::checkout(&site.repo.common, &site.repo.main);
    if site.path.symlink_metadata().is_ok() {
        return Err(taken(&site.path));
    }
    if let Some(commit) = &job.commit {
        let full = format!("refs/heads/{}", job.branch);
        if git.commit(&full)?.as_ref() != Some(commit) || !is_left_over(&git, &full)? {
            git.run(["update-ref", "--create-reflog", "-m", &mark, &full, commit, ""])?;
        }
    }
    fs::create_dir_all(&site.path).map_err(|cause| {
        cannot("create", &site.path)(cause).hint("name another folder with --path")
    })?;
    // Git's own lock reads "initializing" until this one replaces it.
    let add = ["worktree", "add", "--quiet", "--no-checkout", "--lock", "--"].map(OsStr::new);
    git.run(add.into_iter().chain([site.path.as_os_str(), job.branch.as_ref()]))?;
    let admin = layout::admin(site)?.ok_or_else(|| Error::internal("git made no worktree"))?;
    let lock = admin.join("locked");
    fs::write(&lock, &mark).map_err(cannot("write", &lock))?;
    registered();
    // `git reset --hard`, which git would run here, also takes the lock of the branch.
    Git::checkout(&admin, &site.path).online().run(["read-tree", "-u", "--reset", "HEAD"])?;
    let copies = seed::seed(site, &job.copy, &job.link)?;
    fs::remove_file(&lock).map_err(cannot("remove", &lock))?;
    Ok(copies)
}

pub fn undo(job: &Undo) -> Result<bool> {
    let (site, mark) = (&job.site, mark(&job.id));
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
        refuse_additions(site, &admin)?;
        delete::all(site, &Cleared { at: job.ended_by, disposable: Vec::new() })?;
        delete::registration(site)?;
    } else {
        remove_unregistered(job)?;
    }
    delete::empty_shelf(site);
    remove_new_parents(job);
    // A git that was killed on a stalled disk leaves the branch locked, and its name unusable.
    let lock = site.repo.common.join(format!("{full}.lock"));
    if is_stale(&lock, job) && git.commit(&full)?.is_none() {
        let _ = fs::remove_file(&lock);
    }
    if let Some(commit) = git.commit(&full)?
        && last_change(&git, &full)? == mark
    {
        git.run(["update-ref", "-d", &full, &commit])?;
    }
    Ok(true)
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
    let is_new = |path: &Path| {
        let modified = path.symlink_metadata().and_then(|meta| meta.modified());
        modified.is_ok_and(|at| (job.began..=job.ended_by).contains(&at))
    };
    let admins = repo.common.join("worktrees");
    let named = path.file_name().map(|name| admins.join(name));
    for admin in [layout::git_dir_of(path), named].into_iter().flatten() {
        let is_stump = layout::folder_of(&admin).is_none() && !has_index(&admin);
        if admin.parent() == Some(&admins) && is_stump && is_new(&admin) {
            fs::remove_dir_all(&admin).map_err(cannot("remove", &admin))?;
        }
    }
    let link = path.join(".git");
    let leads_nowhere = |line: Vec<u8>| {
        let admin =
            line.strip_prefix(b"gitdir: ").map(|to| layout::resolve(&path.join(git::path(to))));
        let is_stump =
            |admin: PathBuf| admin.starts_with(&admins) && layout::folder_of(&admin).is_none();
        line.is_empty() || admin.is_some_and(is_stump)
    };
    if holds_no_work(path) && layout::read_line(&link).is_some_and(leads_nowhere) {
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
        let is_new = meta.created().is_ok_and(|at| (job.began..=job.ended_by).contains(&at));
        if !is_new || fs::remove_dir(dir).is_err() {
            return;
        }
    }
}

/// Whether a branch's lock is this create's own, or that of a git which was killed as it made it.
/// That git may outlive the undo of its own create, so a later one has to see to its lock.
fn is_stale(lock: &Path, job: &Undo) -> bool {
    /// Git writes to a new branch's lock at once.
    const ABANDONED_AFTER: Duration = Duration::from_secs(5);
    let Ok((bytes, at)) = lock.symlink_metadata().and_then(|it| Ok((it.len(), it.modified()?)))
    else {
        return false;
    };
    let abandoned = bytes == 0 && at.elapsed().is_ok_and(|age| age >= ABANDONED_AFTER);
    abandoned || (job.began..=job.ended_by).contains(&at)
}

/// A create makes only files of the branch or of the main checkout. Any other was put there by
/// someone who found the folder, as after a crash.
fn refuse_additions(site: &Site, admin: &Path) -> Result<()> {
    // A tree that cannot be read was not checked out either.
    let listed =
        Git::refs(admin).run(["ls-tree", "-r", "-z", "--full-tree", "--name-only", "HEAD"]);
    let listed = listed.unwrap_or_default();
    let tracked: HashSet<_> = git::fields(&listed).map(git::path).collect();
    let mut added = None;
    Walker::new(&site.path).visit(Path::new(""), |entry| {
        let seeded = || site.repo.main.join(&entry.path).symlink_metadata().is_ok();
        let made = entry.path == Path::new(".git") || tracked.contains(&*entry.path);
        if entry.has_content() && !made && !seeded() {
            added = Some(site.path.join(&entry.path));
        }
        added.is_none()
    });
    added.map_or(Ok(()), |path| {
        Err(Error::new(Code::WouldLoseWork, format!("someone has added {path:?}")))
    })
}
