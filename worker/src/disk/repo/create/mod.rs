//! Makes a worktree whole, or takes back what was made of it.
//!
//! Until a create is complete, its branch's reflog and its registration's lock carry its id. That
//! is how an undo, also one after a crash, tells its own leavings from other people's work.

mod edits;
pub mod fetch;
mod prepare;
pub mod remote;
mod undo;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::repo::{Create, Created};
use berth_shared::{Code, Error, Result};

pub use self::prepare::prepare;
pub use self::undo::undo;
use super::git::{self, Git};
use super::{cannot, excludes, git_crypt, layout, seed};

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

/// The error for a folder that is in use.
pub(super) fn taken(path: &Path) -> Error {
    Error::new(Code::AlreadyExists, format!("{path:?} exists, or is a worktree to git"))
        .hint("choose another name, or another folder with --path")
}

/// Makes the branch and the worktree, checks out its files, and adds the copies and links. Calls
/// `registered` before the checkout, which may be slow. A failure leaves its traces for [`undo`],
/// as a kill does.
pub fn create(job: &Create, registered: impl FnOnce()) -> Result<Created> {
    let site = &job.site;
    let mark = mark(&job.id);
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
    if let Some(remote) = &job.track {
        remote::track(&git, &job.branch, remote)?;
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
    let warning = excludes::hide_from_outer_checkout(site)?;
    registered();

    git_crypt::share_keys(&site.repo, &admin)?;
    let checkout = Git::checkout(&admin, &site.path).online();
    // `git reset --hard`, which git would run here, also takes the lock of the branch.
    checkout.run(["read-tree", "-u", "--reset", "HEAD"])?;
    let mut created = seed::seed(site, &admin, &job.copy, &job.link)?;
    created.warnings.extend(warning);
    settle_index(&checkout)?;
    fs::remove_file(&lock).map_err(cannot("remove", &lock))?;
    Ok(created)
}

/// Makes the index vouch for every file, in a repository that has content filters of its own.
///
/// Git trusts the index only for files of an earlier second than the index itself, and compares
/// the others by content. Scans do that without those filters, and would find them changed.
fn settle_index(git: &Git) -> Result<()> {
    /// The kernel stamps files by a clock that ticks every 10 ms at worst.
    const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);
    let filters = r"^filter\..*\.(clean|process)$";
    let listed = git.ask(["config", "--show-scope", "--name-only", "--get-regexp", filters])?;
    let is_users = |line: &str| line.starts_with("global") || line.starts_with("system");
    if git::line(&listed.unwrap_or_default()).lines().all(is_users) {
        return Ok(());
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now + FILE_CLOCK_LAG);
    // The worktree is whole without this, and the user's next `git status` does the same.
    let _ = git.run(["update-index", "-q", "--refresh", "--force-write-index"]);
    Ok(())
}
