//! Deletes the branch of a removed worktree, if another branch holds all its work.

use berth_shared::Result;
use berth_shared::error::quote;
use berth_shared::ipc::repo::DropBranch;

use super::merged::is_merged;
use crate::disk::repo::base;
use crate::disk::repo::git::{self, Git};

/// Deletes the branch if it is merged into its base or the main checkout's branch. Returns why it
/// was kept, if it was.
pub fn drop_branch(job: &DropBranch) -> Result<Option<String>> {
    let git = Git::refs(&job.repo.common);
    let full = format!("refs/heads/{}", job.branch);
    let Some(tip) = git.commit(&full)? else { return Ok(None) };
    let main = git.head_branch()?;
    let mut targets: Vec<_> = job.base.iter().chain(&main).filter(|name| **name != full).collect();
    targets.dedup();
    if !is_in_any(&git, &full, &tip, &targets)? {
        let names: Vec<_> = targets.iter().map(|name| git::short(name)).collect();
        let into =
            if names.is_empty() { "the main checkout".to_owned() } else { names.join(" or ") };
        return Ok(Some(format!(
            "the branch {} is kept: it is not merged into {into}",
            quote(&job.branch)
        )));
    }
    if !job.dry_run {
        if git.commit(&full)?.is_some_and(|now| now != tip) {
            return Ok(Some(format!(
                "the branch {} is kept: it has just moved",
                quote(&job.branch)
            )));
        }
        // Git still refuses a branch that is checked out in another worktree.
        let deleted = git.run(["branch", "--quiet", "-D", "--", &job.branch]);
        // The git of a gateway that has just died may have deleted it first.
        if deleted.is_err() && git.commit(&full)?.is_some() {
            deleted?;
        }
    }
    Ok(None)
}

/// Whether `tip` is merged into any target, or into a target's upstream, which alone has a merge
/// that was fetched but not pulled.
fn is_in_any(git: &Git, branch: &str, tip: &str, targets: &[&String]) -> Result<bool> {
    let mut asked = Vec::new();
    for target in targets {
        let upstream = base::upstream(git, target)?.filter(|name| name != branch);
        for name in [target.as_str()].into_iter().chain(upstream.as_deref()) {
            // A target that no longer exists holds nothing.
            let Some(commit) = git.commit(name)?.filter(|id| !asked.contains(id)) else { continue };
            if is_merged(git, tip, &commit)? {
                return Ok(true);
            }
            asked.push(commit);
        }
    }
    Ok(false)
}
