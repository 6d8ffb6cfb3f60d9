//! Deletes the branch of a removed worktree, if another branch holds all its commits.

use berth_shared::error::quote;
use berth_shared::ipc::repo::DropBranch;
use berth_shared::{Code, Result};

use crate::disk::repo::git::{self, Git};

pub fn drop_branch(job: &DropBranch) -> Result<Option<String>> {
    let git = Git::refs(&job.repo.common);
    let full = format!("refs/heads/{}", job.branch);
    let Some(tip) = git.commit(&full)? else { return Ok(None) };
    let main = git.ask(["symbolic-ref", "--quiet", "HEAD"])?.map(|name| git::line(&name));
    let mut targets: Vec<_> = job.base.iter().chain(&main).filter(|name| **name != full).collect();
    targets.dedup();
    if !is_merged(&git, &tip, &targets)? {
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
        let deleted = git.run(["branch", "--quiet", "-D", "--", &job.branch]);
        // The git of a gateway that has just died may have deleted it first.
        if deleted.is_err() && git.commit(&full)?.is_some() {
            deleted?;
        }
    }
    Ok(None)
}

fn is_merged(git: &Git, tip: &str, targets: &[&String]) -> Result<bool> {
    for target in targets {
        match git.run(["merge-base", "--is-ancestor", tip, target]) {
            Ok(_) => return Ok(true),
            Err(killed) if killed.code == Code::WorkerUnreachable => return Err(killed),
            // A target that no longer exists holds nothing either.
            Err(_) => {}
        }
    }
    Ok(false)
}
