//! The branches of remotes, as far as the repository has heard of them.

use berth_shared::error::quote;
use berth_shared::{Code, Error, Result};

use crate::disk::repo::config;
use crate::disk::repo::git::{self, Git};

/// The ref that mirrors a remote's branch.
pub fn tracking_ref(remote: &str, branch: &str) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

/// The refspec that fetches every branch whose name begins with `prefix`. Unlike one that names a
/// branch exactly, it does not fail a fetch when the remote has no such branch.
pub fn refspec(remote: &str, prefix: &str) -> String {
    format!("+refs/heads/{prefix}*:{}*", tracking_ref(remote, prefix))
}

/// The names of all remotes.
pub fn names(git: &Git) -> Result<Vec<String>> {
    Ok(git.line(["remote"])?.lines().map(str::to_owned).collect())
}

/// The remotes that have a branch of this name.
pub fn holders(git: &Git, branch: &str) -> Result<Vec<String>> {
    let mut remotes = names(git)?;
    if remotes.is_empty() {
        return Ok(remotes);
    }
    let mut args = vec!["for-each-ref".to_owned(), "--format=%(refname)".to_owned()];
    args.extend(remotes.iter().map(|remote| tracking_ref(remote, branch)));
    let listed = git.line(args)?;
    remotes.retain(|remote| listed.lines().any(|name| name == tracking_ref(remote, branch)));
    Ok(remotes)
}

/// The remote to take a branch from: the only one that has it, or else `checkout.defaultRemote`.
pub fn choose(git: &Git, branch: &str) -> Result<Option<String>> {
    let mut holders = holders(git, branch)?;
    if holders.len() <= 1 {
        return Ok(holders.pop());
    }
    let preferred = config::values(git, "checkout.defaultRemote")?.pop();
    if preferred.as_ref().is_some_and(|remote| holders.contains(remote)) {
        return Ok(preferred);
    }
    let candidates: Vec<_> = holders.iter().map(|remote| format!("{remote}/{branch}")).collect();
    let message = format!("a branch {} is on {}", quote(branch), holders.join(" and "));
    let hint = format!(
        "pass --base {} without --existing, or set git's checkout.defaultRemote",
        candidates[0]
    );
    Err(Error::new(Code::Ambiguous, message).hint(hint).with("candidates", candidates))
}

/// The full name of the ref that a local branch follows. A bare clone sets none, so there the
/// branch of the same name on the only remote that has one, or on `origin`, stands in.
pub fn upstream(git: &Git, branch: &str) -> Result<Option<String>> {
    let configured = configured_upstream(git, branch)?;
    // In a mirror, a branch is its own upstream.
    if !configured.is_empty() && git::short(&configured) != branch {
        return Ok(Some(configured));
    }
    let holders = holders(git, branch)?;
    let remote = holders.iter().find(|remote| holders.len() == 1 || *remote == "origin");
    Ok(remote.map(|remote| tracking_ref(remote, branch)))
}

/// The upstream that git's settings give a branch. Empty if there is none, or if no refspec says
/// which ref mirrors it.
fn configured_upstream(git: &Git, branch: &str) -> Result<String> {
    git.line(["for-each-ref", "--format=%(upstream)", &format!("refs/heads/{branch}")])
}

/// Makes a remote's branch of the same name the upstream of a local one.
pub fn track(git: &Git, branch: &str, remote: &str) -> Result<()> {
    config::edit(git, &["--", &format!("branch.{branch}.remote"), remote])?;
    config::edit(git, &[&format!("branch.{branch}.merge"), &format!("refs/heads/{branch}")])?;
    if configured_upstream(git, branch)?.is_empty() {
        // A bare clone has no refspec, and a clone of one branch has one for that branch alone.
        let setting = format!("remote.{remote}.fetch");
        let prefix = if config::values(git, &setting)?.is_empty() { "" } else { branch };
        config::edit(git, &["--add", &setting, &refspec(remote, prefix)])?;
    }
    Ok(())
}

/// Drops the upstream of a branch that has been deleted.
pub fn untrack(git: &Git, branch: &str) -> Result<()> {
    if config::values(git, &format!("branch.{branch}.remote"))?.is_empty() {
        return Ok(());
    }
    config::edit(git, &["--remove-section", &format!("branch.{branch}")])
}
