//! Pushes a branch to the remote's branch of the same name.

use berth_shared::{Code, Error, Result};

use super::checkout::Checkout;
use super::{Operation, backup};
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
    if let Some(theirs) = known.as_ref().filter(|it| !tree.is_ancestor(it, &head).unwrap_or(true)) {
        let rewrites =
            ["sync", "squash"].map(|reason| format!("{}/*-{reason}", backup::folder(tree)));
        let holders =
            ["for-each-ref", "--count=1", "--contains", theirs, &rewrites[0], &rewrites[1]];
        let was_rewritten = !tree.git.line(holders)?.is_empty();
        if was_rewritten {
            args.push(format!("--force-with-lease={branch}:{theirs}"));
        } else if force {
            // The lease alone is void once a background fetch has seen someone else's commit.
            args.extend([format!("--force-with-lease={branch}"), "--force-if-includes".to_owned()]);
        }
        if was_rewritten || force {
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
