//! Lands a branch: the two halves before and after the check hook.

use std::path::{Path, PathBuf};

use berth_shared::error::quote;
use berth_shared::ipc::operation::Landing;
use berth_shared::methods::Performed;
use berth_shared::{Code, Error, Result};

use super::checkout::Checkout;
use super::intent::Intent;
use super::rewrites;
use super::sync::Way;
use super::{Operation, abbreviated, backup, commit, count, naming, shell_word, sync};
use crate::disk::repo::base;
use crate::disk::repo::git;
use crate::disk::repo::review::span;
use crate::disk::repo::{layout, unfinished};

/// Commits what is left if there is a message, and syncs. `None` if the target has everything already.
pub fn prepare(
    operation: &mut Operation,
    into: Option<&str>,
    message: Option<&str>,
) -> Result<Option<Landing>> {
    let branch = operation.tree.branch()?;
    let is_asked_for = into.is_some();
    let into = target(operation, &branch, into)?;
    let left: Vec<_> =
        operation.tree.status()?.files.into_iter().map(|(_, file)| file.path).collect();
    match message {
        _ if left.is_empty() => {}
        Some(message) => commit::commit(operation, message, true, false, None)?,
        None => {
            let text = format!("{:?} has uncommitted work", operation.tree.top);
            return Err(naming(Code::UncommittedWork, &text, &left)
                .hint("commit or discard it, or pass --message to land it too"));
        }
    }
    match sync::fetch_base(operation, &into) {
        Err(error) if error.code == Code::GitFailed => {
            operation.done.warnings.push(format!("nothing was fetched: {error}"));
        }
        fetched => fetched?,
    }
    let tip = operation.tree.git.commit(&into)?.unwrap_or_default();
    let is_landed = |operation: &Operation| operation.tree.is_ancestor("HEAD", &tip);
    if !is_landed(operation)? {
        let newest = sync::newest(operation, &into)?;
        let way = if is_asked_for { way_onto(operation, &branch, &newest)? } else { Way::Usual };
        sync::catch_up(operation, &branch, &newest, way)?;
        // Not `newest` itself, which may have moved since.
        let onto = operation.tree.git.line(["merge-base", "HEAD", &newest])?;
        let landing =
            Landing { into: into.clone(), tip: tip.clone(), onto, head: operation.tree.head()? };
        if !is_landed(operation)? {
            // Now, so that a landing which must be refused does not wait for its check first.
            in_checkout(operation, &landing, |_, _| Ok(()))?;
            return Ok(Some(landing));
        }
    }
    operation.say(format!("{} has all of {} already.", git::short(&into), git::short(&branch)));
    Ok(None)
}

/// Into another branch than its base go only the branch's own commits, which are those of its review.
fn way_onto(operation: &Operation, branch: &str, target: &str) -> Result<Way> {
    let Operation { tree, job, .. } = operation;
    let own = base::for_comparing(&tree.git, &job.site.repo, &job.bases, Some(git::short(branch)))?;
    let Some(own) = own.filter(|own| own.ahead > 0) else { return Ok(Way::Usual) };
    let fork = span::fork(&tree.git, &own.name)?;
    Ok(if tree.is_ancestor(&fork, target)? { Way::Usual } else { Way::Transplant(fork) })
}

/// The full name of the local branch to land in.
fn target(operation: &Operation, branch: &str, asked: Option<&str>) -> Result<String> {
    let tree = &operation.tree;
    let name = match asked {
        Some(name) => name.strip_prefix("refs/heads/").unwrap_or(name).to_owned(),
        None => {
            let base = operation.base(branch)?.ok_or_else(|| {
                Error::new(Code::NotFound, format!("{} has no base to land in", git::short(branch)))
                    .hint("name a branch with --into")
            })?;
            match base.name.strip_prefix("refs/heads/") {
                Some(local) => local.to_owned(),
                None => match sync::on_remote(tree, &base.name)? {
                    Some((_, name)) => name,
                    None => {
                        let message =
                            format!("its base {} is not a branch", git::short(&base.name));
                        return Err(
                            Error::new(Code::NotFound, message).hint("name one with --into")
                        );
                    }
                },
            }
        }
    };
    let full = format!("refs/heads/{name}");
    if tree.git.ask(["show-ref", "--verify", "--quiet", &full])?.is_none() {
        return Err(Error::new(
            Code::NotFound,
            format!("there is no local branch {}", quote(&name)),
        )
        .hint("name one with --into, or open a pull request with `berth worktree pr`"));
    }
    if full == branch {
        return Err(Error::invalid(format!("{name} cannot land in itself")));
    }
    Ok(full)
}

/// Squashes if that is asked for, and moves the target to the branch.
pub fn finish(
    operation: &mut Operation,
    landing: &Landing,
    squash: bool,
    message: Option<&str>,
) -> Result<()> {
    let branch = operation.tree.branch()?;
    let name = git::short(&landing.into);
    let range = format!("{}..{}", landing.onto, landing.head);
    let commits = operation.tree.git.line(["rev-list", "--count", &range])?.parse().unwrap_or(0);
    let squash = squash && commits > 0 && (commits > 1 || message.is_some());
    let tree = &operation.tree;
    // A run that was killed may have come as far as the squash, or to the end.
    let head = tree.head()?;
    let is_squashed = squash
        && head != landing.head
        && tree.git.commit("HEAD^")?.as_ref() == Some(&landing.onto)
        && tree.paths_between(&head, &landing.head)?.is_empty();
    if head != landing.head && !is_squashed {
        return Err(moved(&branch));
    }
    let edited = Checkout::tracked_changes(&tree.status()?);
    if !edited.is_empty() {
        let text = "files were edited during the landing, so the check did not see what would land";
        return Err(naming(Code::UncommittedWork, text, &edited)
            .hint("commit or discard that, and land again"));
    }
    if squash && !is_squashed {
        in_checkout(operation, landing, |_, _| Ok(()))?;
        squash_commits(operation, landing, message)?;
    }
    let head = operation.tree.head()?;
    let landing = &Landing { head: head.clone(), ..landing.clone() };
    let saved = backup::keep(&operation.tree, "land", &landing.tip)?;
    operation.step(format!("fast-forwarding {name}"));
    if operation.tree.git.commit(&landing.into)?.as_ref() != Some(&head) {
        in_checkout(operation, landing, |operation, checkout| {
            fast_forward(operation, landing, checkout)
        })?;
    }
    match checkout_of(operation, &landing.into)? {
        Some((top, _)) => operation.changed(&top, &format!("reset --keep {saved}")),
        None => operation.changed(
            &operation.job.site.path,
            &format!("branch --force {} {saved}", shell_word(name)),
        ),
    }
    operation.done.backup.get_or_insert(saved);
    let what = count(commits, "commit") + if squash && commits > 1 { " as one" } else { "" };
    operation.say(format!("Landed {what} in {name}, which is now at {}.", abbreviated(&head)));
    Ok(())
}

fn squash_commits(
    operation: &mut Operation,
    landing: &Landing,
    message: Option<&str>,
) -> Result<()> {
    let tree = &operation.tree;
    let Landing { onto, head, .. } = landing;
    if tree.paths_between(onto, head)?.is_empty() {
        return Err(Error::new(Code::NothingToDo, "the commits together change nothing"));
    }
    tree.check_identity()?;
    let joined = || {
        let all = tree.git.line([
            "log",
            "--reverse",
            "--no-merges",
            "--no-show-signature",
            "--format=%B",
            head,
            "--not",
            onto,
        ]);
        all.map(|text| {
            text[..text.floor_char_boundary(berth_shared::limits::COMMIT_MESSAGE_BYTES)].to_owned()
        })
    };
    let message = message.map_or_else(joined, |text| Ok(text.to_owned()))?;
    let saved = backup::keep(tree, "squash", head)?;
    operation.step("squashing");
    tree.with_intent(Intent::Squashing { head: head.clone(), onto: onto.clone() }, || {
        tree.git.run(["update-ref", "-m", "squash", "HEAD", onto, head])?;
        operation.show(&tree.user, ["commit", "--quiet", "--message", &message])
    })?;
    rewrites::record(tree, head)?;
    if !tree.paths_between(head, "HEAD")?.is_empty() {
        return Err(Error::new(
            Code::BranchMoved,
            "one of git's hooks changed files in the squashed commit",
        )
        .hint(format!("the branch stays squashed, with its commits in {saved}; land again, which checks those files")));
    }
    operation.done.backup = Some(saved);
    Ok(())
}

fn fast_forward(
    operation: &Operation,
    landing: &Landing,
    checkout: Option<&Checkout>,
) -> Result<()> {
    let Landing { into, tip, head, .. } = landing;
    let outcome = match checkout {
        None => operation.show(&operation.tree.user, ["update-ref", "-m", "land", into, head, tip]),
        Some(checkout) => {
            let git = checkout
                .user
                .clone()
                .setting(&format!("branch.{}.mergeOptions", git::short(into)), "");
            let args =
                ["merge", "--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", head];
            let intent = Intent::Merging { head: tip.clone(), target: head.clone() };
            checkout.with_intent(intent, || operation.show(&git, args))
        }
    };
    match outcome {
        Err(error)
            if error.code == Code::GitFailed
                && operation.tree.git.commit(into)?.as_ref() != Some(tip) =>
        {
            Err(moved(into))
        }
        outcome => outcome,
    }
}

/// Checks that the target can take the landing, and runs `then` with its checkout, if it has one.
fn in_checkout(
    operation: &mut Operation,
    landing: &Landing,
    then: impl FnOnce(&Operation, Option<&Checkout>) -> Result<()>,
) -> Result<()> {
    let mut recovered = Performed::default();
    let found = checkout_of(operation, &landing.into)?;
    let checkout = found
        .map(|(top, admin)| Checkout::lock(operation.job, &top, &admin, &mut recovered))
        .transpose()?;
    operation.done.warnings.extend(recovered.warnings);
    let outcome = check_target(operation, landing, checkout.as_ref())
        .and_then(|()| then(operation, checkout.as_ref()));
    checkout.iter().for_each(|checkout| checkout.unlock(&outcome));
    outcome
}

fn check_target(
    operation: &Operation,
    landing: &Landing,
    checkout: Option<&Checkout>,
) -> Result<()> {
    let Landing { into, tip, head, .. } = landing;
    if operation.tree.git.commit(into)?.as_ref() != Some(tip)
        || !operation.tree.is_ancestor(tip, head)?
    {
        return Err(moved(into));
    }
    let Some(checkout) = checkout else { return Ok(()) };
    checkout
        .check_finished()
        .map_err(|error| error.hint("finish that first; nothing has landed"))?;
    let in_the_way = checkout.in_the_way(&checkout.paths_between(tip, head)?)?;
    if in_the_way.is_empty() {
        return Ok(());
    }
    let message = format!("the landing would overwrite uncommitted work in {:?}", checkout.top);
    Err(naming(Code::UncommittedWork, &message, &in_the_way)
        .hint("commit, stash or move it there; nothing has landed"))
}

/// The folder and the git directory of the worktree that has `branch` checked out, or is rebasing it.
fn checkout_of(operation: &Operation, branch: &str) -> Result<Option<(PathBuf, PathBuf)>> {
    let repo = &operation.job.site.repo;
    let holds = |admin: &Path| match layout::head(admin) {
        layout::Head::Branch(name) => name == branch,
        _ => unfinished::rebase_state(admin, "head-name").as_deref() == Some(branch),
    };
    let all = layout::checkouts(repo, layout::linked(repo)?).into_iter();
    Ok(all
        .filter(|(top, _)| *top != operation.tree.top && layout::is_folder(top))
        .find(|(_, admin)| holds(admin)))
}

fn moved(branch: &str) -> Error {
    Error::new(Code::BranchMoved, format!("{} has moved during the landing", git::short(branch)))
        .hint("nothing has landed; land again, which checks the new commits too")
}
