//! A worktree's diff, as a patch or as a list of files.

use berth_shared::ids::RepoId;
use berth_shared::ipc::repo::{Patch, Since};
use berth_shared::ipc::review::ListChanges;
use berth_shared::methods::{ChangeList, Diff, GitChanges, GitDiff};
use berth_shared::{Error, Result, limits};

use super::WorktreeService;
use crate::bounds::check_range;

/// The diff whose files `asked` lists.
pub fn diff_of(asked: &GitChanges) -> GitDiff {
    let GitChanges { worktree, path, staged, base, branch, committed, commit, .. } = asked.clone();
    GitDiff { worktree, path, staged, base, branch, committed, commit }
}

/// Fails for a text that could not be an argument of git's.
pub fn check_commit_name(name: &str) -> Result<()> {
    match name.contains('\0') || name.len() > limits::PATH_BYTES {
        true => Err(Error::invalid("that is not the name of a commit")),
        false => Ok(()),
    }
}

impl WorktreeService {
    /// A worktree's changes as a patch.
    pub async fn diff(&self, asked: &GitDiff) -> Result<Diff> {
        let (_, patch) = self.patch_job(asked).await?;
        self.read_in(&asked.worktree, |site| Patch { site, ..patch.clone() }).await
    }

    /// The files of that patch.
    pub async fn list_changes(&self, asked: &GitChanges) -> Result<ChangeList> {
        let limit = asked.limit.map_or(limits::LISTED_FILES, |limit| limit as usize);
        check_range(format_args!("a limit of {limit}"), limit, 0..=limits::DIFF_FILES)?;
        let (_, patch) = self.patch_job(&diff_of(asked)).await?;
        self.read_in(&asked.worktree, |site| ListChanges {
            patch: Patch { site, ..patch.clone() },
            limit,
        })
        .await
    }

    /// The job that answers `asked`, and the repository that it reads.
    pub(super) async fn patch_job(&self, asked: &GitDiff) -> Result<(RepoId, Patch)> {
        asked.base.iter().chain(&asked.commit).try_for_each(|name| check_commit_name(name))?;
        let committed = asked.committed == Some(true);
        if committed && asked.staged == Some(true) {
            return Err(Error::invalid("give committed or staged, not both"));
        }
        let id = self.select_worktree(&asked.worktree).await?;
        let staged = asked.staged == Some(true);
        self.read(|catalog| {
            let since = match (asked.base.clone(), asked.branch == Some(true), asked.commit.clone())
            {
                (None, false, None) => Since::Head,
                (Some(base), false, None) => Since::Fork(base),
                (None, true, None) => Since::Base(catalog.bases(&id)?),
                (None, false, Some(commit)) if !staged => Since::Commit(commit),
                _ => {
                    return Err(Error::invalid(
                        "give one of base, branch and commit, and no commit with staged",
                    ));
                }
            };
            let (repo, site) = catalog.site(&id)?;
            Ok((repo, Patch { site, path: asked.path.clone(), staged, committed, since }))
        })
    }
}
