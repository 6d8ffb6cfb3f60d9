//! Finds the work of a repository that exists on this machine alone, for a server that is to go.

use std::collections::BTreeSet;
use std::path::Path;

use berth_shared::ipc::repo::{CountUnsaved, ListUnpushed};
use berth_shared::{Result, limits};

use super::git::{self, Git};
use super::layout;
use super::status::Report;

/// The names by which commits are reached that no remote-tracking branch has. Of several branches with
/// the same such commits, one is named.
pub fn list_unpushed(job: &ListUnpushed) -> Result<Vec<String>> {
    unpushed(&job.repo.common)
}

/// Counts a checkout's uncommitted files, those in its submodules, and the submodules with commits
/// that were not pushed.
pub fn count(CountUnsaved { site }: &CountUnsaved) -> Result<usize> {
    count_in(&layout::existing_admin(site)?, &site.path)
}

fn unpushed(git_dir: &Path) -> Result<Vec<String>> {
    // Tags and notes come from remotes too, and Berth's own refs are rescues and backups.
    let skipped = ["--exclude=refs/tags/*", "--exclude=refs/notes/*", "--exclude=refs/berth/*"];
    let log = ["log", "--no-show-signature", "--format=%S"].into_iter().chain(skipped);
    let log = log.chain(["--all", "--not", "--remotes"]);
    let listed = git::line(&Git::refs(git_dir).head(log, limits::NAMES_BYTES)?.bytes);
    let names: BTreeSet<_> = listed.lines().map(git::short).collect();
    Ok(names.into_iter().map(str::to_owned).collect())
}

fn count_in(git_dir: &Path, top: &Path) -> Result<usize> {
    let git = Git::files(git_dir, top)?;
    let mut count = Report::read(&git, &["--no-renames"])?.files.len();
    // "160000 ID 0\tPATH"
    for entry in git::fields(&git.run(["ls-files", "-z", "--stage"])?) {
        let path = entry
            .strip_prefix(b"160000 ")
            .and_then(|it| it.splitn(2, |byte| *byte == b'\t').nth(1));
        let Some(submodule) = path.map(|path| top.join(git::path(path))) else { continue };
        if let Some(git_dir) = layout::git_dir_of(&submodule).filter(|_| !submodule.is_symlink()) {
            count += count_in(&git_dir, &submodule)? + usize::from(!unpushed(&git_dir)?.is_empty());
        }
    }
    Ok(count)
}
