//! Fetches before a create. Only remote-tracking refs move, and new tags arrive.

use berth_shared::Result;
use berth_shared::ipc::repo::{FetchRemote, ListRemotes};

use super::prepare::check_name;
use super::remote;
use crate::disk::repo::config;
use crate::disk::repo::git::{self, Git};

/// The remotes that `git fetch --all` would ask, with the one that the create depends on first.
pub fn list_remotes(job: &ListRemotes) -> Result<Vec<String>> {
    let git = Git::refs(&job.repo.common);
    check_name(&git, &job.branch)?;
    let mut remotes = remote::names(&git)?;
    let head = git.head_branch()?;
    let base = job.base.as_deref().or(head.as_deref()).map(git::short).unwrap_or_default();

    let mut preferred: Vec<_> =
        remotes.iter().filter(|remote| base.starts_with(&format!("{remote}/"))).cloned().collect();
    for branch in [&job.branch, base] {
        // A base such as `main~2` makes no valid name of a setting.
        let followed = config::values(&git, &format!("branch.{branch}.remote"));
        preferred.extend(followed.unwrap_or_default());
    }
    preferred.extend(config::values(&git, "checkout.defaultRemote")?);
    preferred.push("origin".to_owned());
    let needed = preferred.into_iter().find(|remote| remotes.contains(remote));

    remotes.retain(|remote| Some(remote) != needed.as_ref() && !is_skipped(&git, remote));
    Ok(needed.into_iter().chain(remotes).collect())
}

fn is_skipped(git: &Git, remote: &str) -> bool {
    let setting = format!("remote.{remote}.skipFetchAll");
    git.line(["config", "--bool", "--default=false", &setting]).is_ok_and(|value| value == "true")
}

/// Fetches from one remote. The gateway keeps the deadline.
pub fn fetch(job: &FetchRemote) -> Result<()> {
    // A remote may be a relative path, which starts at the repository's folder.
    let git = Git::checkout(&job.repo.common, job.repo.folder()).online();
    // Without `--refmap=` git would also apply the configured refspecs that were left out.
    let options = ["fetch", "--quiet", "--refmap=", "--no-prune", "--no-write-fetch-head"];
    let mut args = options.map(str::to_owned).to_vec();
    args.extend(["--no-recurse-submodules", "--", &job.remote].map(str::to_owned));
    args.extend(refspecs(&git, job)?);
    match git.run(&args) {
        // Another fetch, such as an editor's, has moved the same ref meanwhile.
        Err(error) if error.message.contains("cannot lock ref") => git.run(&args).map(drop),
        fetched => fetched.map(drop),
    }
}

/// The remote's own refspecs, and what it takes besides to bring in the branch and the base.
fn refspecs(git: &Git, job: &FetchRemote) -> Result<Vec<String>> {
    let mut refspecs = config::values(git, &format!("remote.{}.fetch", job.remote))?;
    // Those of a mirror would overwrite local branches.
    refspecs.retain(|refspec| refspec.contains(":refs/remotes/") || refspec.starts_with('^'));
    let every_branch = remote::refspec(&job.remote, "");
    if refspecs.iter().all(|refspec| refspec.starts_with('^')) {
        refspecs.push(every_branch);
    } else if !refspecs.contains(&every_branch) {
        let prefix = format!("{}/", job.remote);
        let base = job.base.as_deref().map(git::short);
        let base = base.map(|base| base.strip_prefix(&prefix).unwrap_or(base));
        let branches = base.into_iter().filter(|base| check_name(git, base).is_ok());
        let branches = branches.chain([job.branch.as_str()]);
        refspecs.extend(branches.map(|branch| remote::refspec(&job.remote, branch)));
    }
    Ok(refspecs)
}
