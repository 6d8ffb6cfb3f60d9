//! Deletes the branch of a removed worktree, if another branch holds all its commits.

use berth_shared::Result;
use berth_shared::error::quote;
use berth_shared::ipc::repo::DropBranch;

use crate::disk::repo::git::{self, Git};

pub fn drop_branch(job: &DropBranch) -> Result<Option<String>> {
    let git = Git::refs(&job.repo.common);
    let full = format!("refs/heads/{}", job.branch);
    let Some(tip) = git.commit(&full)? else { return Ok(None) };
    let main = git.ask(["symbolic-ref", "--quiet", "HEAD"])?.map(|name| git::line(&name));
    let mut targets: Vec<_> = job.base.iter().chain(&main).filter(|name| **name != full).collect();
    targets.dedup();
    let holds = |target: &&String| git.run(["merge-base", "--is-ancestor", &tip, target]).is_ok();
    if !targets.iter().any(holds) {
        let names: Vec<_> = targets.iter().map(|name| git::short(name)).collect();
        let into =
            if names.is_empty() { "the main checkout".to_owned() } else { names.join(" or ") };
        return Ok(Some(format!(
            "the branch {} is kept: it is not merged into {into}",
            quote(&job.branch)
        )));
    }
    if !job.dry_run {
        // Git still refuses a branch that is checked out in another worktree.
        git.run(["branch", "--quiet", "-D", "--", &job.branch])?;
    }
    Ok(None)
}
