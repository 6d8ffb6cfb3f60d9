//! Pushes a branch to the remote's branch of the same name.

use berth_shared::{Code, Error, Result};

use super::checkout::Checkout;
use super::{Operation, backup, rewrites};
use crate::disk::repo::config;
use crate::disk::repo::create::remote;
use crate::disk::repo::git;

/// Pushes. It replaces the remote's commits only under a lease: if Berth's own sync or squash has
/// rewritten them, or if `force` is set and the branch has once had them.
pub fn push(operation: &mut Operation, force: bool) -> Result<()> {
    let tree = &operation.tree;
    let (branch, head) = (tree.branch()?, tree.head()?);
    let name = git::short(&branch);
    let remote = push_remote(tree, name)?;
    let tracking = remote::tracking_ref(&remote, name);
    let known = tree.git.commit(&tracking)?;

    let mut args = ["push", "--progress", "--set-upstream"].map(str::to_owned).to_vec();
    let mut saved = None;
    if let Some(theirs) = &known
        && !tree.is_ancestor(theirs, &head)?
    {
        // A lease alone is void once a background fetch has seen someone else's commit.
        let mut own = rewrites::replaced_by(tree, &head)?;
        if force {
            let reflog = tree.git.line(["rev-list", "--walk-reflogs", &branch, "--"])?;
            own.extend(reflog.lines().map(str::to_owned));
        }
        let range: String = own.iter().map(|id| format!("^{id}\n")).collect();
        let foreign = tree
            .git
            .feed(["rev-list", "-1", "--ignore-missing", "--stdin", theirs], range.as_bytes())?;
        if foreign.is_empty() {
            args.push(format!("--force-with-lease={branch}:{theirs}"));
            saved = Some(backup::keep(tree, "push", theirs)?);
        }
    }
    args.extend(["--".to_owned(), remote.clone(), format!("{branch}:{branch}")]);

    operation.step(format!("pushing to {remote}"));
    operation.show(&tree.user, &args).map_err(|error| {
        if error.message.contains("[remote rejected]") {
            Error { code: Code::PushRejected, ..error }
        } else if error.message.contains("[rejected]") {
            let message = format!("{remote} has commits on {name} that this branch lacks, so nothing was pushed");
            Error::new(Code::PushRejected, message).hint(if force {
                "they were never on this branch, so --force keeps them: take them in with `git pull --rebase`"
            } else {
                "take them in with `git pull --rebase`, or pass --force if you have rewritten them"
            })
        } else {
            error
        }
    })?;
    // A shallow or a bare clone does not note what it has pushed, and the next lease needs that.
    if tree.git.commit(&tracking)? == known && known.as_ref() != Some(&head) {
        tree.git.run(["update-ref", &tracking, &head])?;
    }
    let is_new = known.as_ref() != Some(&head);
    operation.done.changed |= is_new;
    operation.say(match &saved {
        Some(_) => format!("Pushed {name} to {remote}, replacing its earlier commits."),
        None if is_new => format!("Pushed {name} to {remote}."),
        None => format!("{remote} has all of {name} already."),
    });
    operation.done.backup = saved;
    Ok(())
}

/// The remote that `git push` would choose for a branch.
pub fn push_remote(tree: &Checkout, branch: &str) -> Result<String> {
    let remotes = remote::names(&tree.git)?;
    let mut preferred = Vec::new();
    for setting in [
        &format!("branch.{branch}.pushRemote"),
        "remote.pushDefault",
        &format!("branch.{branch}.remote"),
    ] {
        preferred.extend(config::values(&tree.git, setting)?.pop());
    }
    preferred.push("origin".to_owned());
    preferred.extend(remotes.first().filter(|_| remotes.len() == 1).cloned());
    preferred.into_iter().find(|name| remotes.contains(name)).ok_or_else(|| {
        Error::new(Code::NotFound, "the repository has no remote to push to")
            .hint("add one with `git remote add origin URL`, or choose one with `git config remote.pushDefault NAME`")
    })
}
