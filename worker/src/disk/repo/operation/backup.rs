//! Keeps what an operation is about to rewrite or delete, under `refs/berth/backup/WORKTREE/`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use berth_shared::Result;

use super::checkout::Checkout;
use crate::disk::repo::git;

/// The folder of all backups among a repository's refs.
pub const BACKUP_REFS: &str = "refs/berth/backup";
/// As long as git's own reflog keeps a commit that no branch has.
const KEPT: Duration = Duration::from_secs(30 * 86_400);

/// Makes a ref that holds `commit`, and returns its name. It also deletes those that have expired.
pub fn keep(tree: &Checkout, reason: &str, commit: &str) -> Result<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let name = format!("{BACKUP_REFS}/{}/{}-{reason}", tree.owner, now.as_millis());
    tree.git.clone().durable().run(["update-ref", &name, commit, ""])?;
    let listed = tree.git.line(["for-each-ref", "--format=%(refname)", BACKUP_REFS])?;
    let has_expired = |name: &&str| {
        let millis = name.rsplit('/').next().and_then(|it| it.split('-').next()?.parse().ok());
        millis.is_some_and(|millis| Duration::from_millis(millis) + KEPT < now)
    };
    let deletions: String =
        listed.lines().filter(has_expired).map(|it| format!("delete {it}\n")).collect();
    if !deletions.is_empty() {
        // The next backup tries again.
        let _ = tree.git.feed(["update-ref", "--stdin"], deletions.as_bytes());
    }
    Ok(name)
}

/// Saves these files, and what is staged of them, as a commit that `git stash apply` takes.
/// Returns its ref.
pub fn keep_files(tree: &Checkout, reason: &str, paths: &[PathBuf]) -> Result<String> {
    let head = tree.head()?;
    let index = tree.admin.join("berth-index");
    for left_over in [index.clone(), index.with_extension("lock")] {
        let _ = std::fs::remove_file(left_over);
    }
    let git = tree.git.clone().for_saving(&index);
    let commit = |parents: &[&str]| {
        let content = git.line(["write-tree"])?;
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.line(
            ["commit-tree", "--no-gpg-sign", "-m", reason, &content].into_iter().chain(parents),
        )
    };
    let save = || {
        git.run(["read-tree", &head])?;
        git.feed(["update-index", "-z", "--index-info"], &staged(tree, paths)?)?;
        let staged = commit(&[&head])?;
        let names = git::nul_terminated(paths);
        git.feed(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], &names)?;
        commit(&[&head, &staged])
    };
    let saved = save();
    let _ = std::fs::remove_file(&index);
    keep(tree, reason, &saved?)
}

/// The entries of the real index for `paths`, as `update-index --index-info` reads them. A file in
/// conflict has none.
fn staged(tree: &Checkout, paths: &[PathBuf]) -> Result<Vec<u8>> {
    let wanted: std::collections::HashSet<_> = paths.iter().map(PathBuf::as_path).collect();
    let listed = tree.git.run(["ls-files", "-z", "--stage"])?;
    let entries = git::fields(&listed).filter(|entry| {
        let mut parts = entry.splitn(2, |byte| *byte == b'\t');
        parts.next().is_some_and(|info| info.ends_with(b" 0"))
            && parts.next().is_some_and(|path| wanted.contains(git::path(path)))
    });
    Ok(entries.flat_map(|entry| [entry, b"\0"].concat()).collect())
}
