//! Brings a branch up to date with its base, and goes on with or gives up a rebase or a merge.

use std::path::PathBuf;

use berth_shared::error::quote;
use berth_shared::ipc::repo::FetchRemote;
use berth_shared::methods::{ChangedFile, FileChange};
use berth_shared::worktree::GitCommand;
use berth_shared::{Code, Error, Result, filename};

use super::checkout::{Checkout, on_paths};
use super::intent::Intent;
use super::{Operation, backup, count, naming, rewrites, submodules};
use crate::disk::repo::create::{fetch, remote};
use crate::disk::repo::git;
use crate::disk::repo::review::span;
use crate::disk::repo::{base, layout, unfinished};

/// How much of a file is searched for conflict markers.
const SEARCHED_BYTES: usize = 64 << 20;

/// Fetches, and rebases on or merges the newest of the base and its upstream. `onto` takes the
/// place of the base.
pub fn sync(operation: &mut Operation, merge: bool, onto: Option<&str>) -> Result<()> {
    let branch = operation.tree.branch()?;
    let base = match (onto, operation.base(&branch)?) {
        (Some(name), _) => Some(full_name(&operation.tree, name)?),
        (None, Some(base)) => Some(base.name),
        (None, None) => base::upstream(&operation.tree.git, &branch)?,
    };
    let base = base.ok_or_else(|| {
        Error::new(Code::NotFound, format!("{} has no base and no upstream", git::short(&branch)))
    })?;
    fetch_base(operation, &base)?;
    let target = newest(operation, &base)?;
    if !catch_up(operation, &branch, &target, if merge { Way::Merge } else { Way::Usual })? {
        operation.say(format!("It is up to date with {}.", git::short(&target)));
    }
    Ok(())
}

/// The full name of the branch that a user's text names.
fn full_name(tree: &Checkout, name: &str) -> Result<String> {
    let args = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name];
    let found = git::unless_killed(tree.git.line(args))?.filter(|it| it.starts_with("refs/"));
    found.ok_or_else(|| Error::new(Code::NotFound, format!("{} names no branch", quote(name))))
}

/// Fetches from every remote.
pub fn fetch_all(operation: &mut Operation) -> Result<()> {
    operation.step("fetching");
    operation.show(&operation.tree.user, ["fetch", "--all", "--progress"])?;
    operation.say("Fetched.");
    Ok(())
}

/// The remote and the name there of a remote-tracking ref, or of a local branch's upstream.
pub fn on_remote(tree: &Checkout, name: &str) -> Result<Option<(String, String)>> {
    let tracking = base::upstream(&tree.git, name)?.unwrap_or_else(|| name.to_owned());
    let found = remote::names(&tree.git)?.into_iter().filter_map(|remote| {
        let branch = tracking.strip_prefix(&remote::tracking_ref(&remote, ""))?.to_owned();
        Some((remote, branch))
    });
    Ok(found.max_by_key(|(remote, _)| remote.len()))
}

/// Fetches from the remote that `base` follows, if it follows one.
pub fn fetch_base(operation: &Operation, base: &str) -> Result<()> {
    let Some((remote, branch)) = on_remote(&operation.tree, base)? else { return Ok(()) };
    operation.step(format!("fetching from {remote}"));
    fetch::fetch(&FetchRemote { repo: operation.job.site.repo.clone(), remote, branch, base: None })
}

/// The upstream of `base` if that has all of it and more, and else `base`.
pub fn newest(operation: &mut Operation, base: &str) -> Result<String> {
    let tree = &operation.tree;
    let Some(upstream) = base::upstream(&tree.git, base)? else { return Ok(base.to_owned()) };
    if tree.git.commit(&upstream)?.is_none() || tree.is_ancestor(&upstream, base)? {
        return Ok(base.to_owned());
    }
    if tree.is_ancestor(base, &upstream)? {
        return Ok(upstream);
    }
    let (local, remote) = (git::short(base), git::short(&upstream));
    operation
        .done
        .warnings
        .push(format!("{local} and {remote} have diverged, so only {local} was used"));
    Ok(base.to_owned())
}

/// How a branch gets the commits that it lacks.
pub enum Way {
    /// A rebase, unless the branch has merges: a rebase would drop those, and meet their conflicts again.
    Usual,
    Merge,
    /// A rebase of only the commits after this one.
    Transplant(String),
}

/// Rebases `branch` on `target`, or merges that in. False if it had all of it already.
pub fn catch_up(operation: &mut Operation, branch: &str, target: &str, way: Way) -> Result<bool> {
    let tree = &operation.tree;
    let name = git::short(target);
    let fork = span::fork(&tree.git, target)?;
    let (head, onto) = (tree.head()?, tree.git.commit(target)?.unwrap_or_default());
    let has_merges = || tree.git.line(["rev-list", "--merges", "-1", &head, "--not", &onto]);
    let (merge, since) = match way {
        Way::Transplant(since) => (false, since),
        _ if fork == onto => return Ok(false),
        Way::Merge => (true, onto.clone()),
        Way::Usual => (!has_merges()?.is_empty(), onto.clone()),
    };
    let mut in_the_way = Checkout::tracked_changes(&tree.status()?);
    if in_the_way.is_empty() {
        // Git overwrites ignored files without a word.
        let written = if merge {
            tree.paths_between(&fork, &onto)?
        } else {
            rebase_paths(tree, &head, &onto)?
        };
        in_the_way = tree.in_the_way(&written)?;
    }
    if !in_the_way.is_empty() {
        let message = format!("{:?} has uncommitted work in the way of {name}", tree.top);
        return Err(
            naming(Code::UncommittedWork, &message, &in_the_way).hint("commit, discard or move it")
        );
    }
    if fork != head {
        tree.check_identity()?;
    }
    let saved = backup::keep(tree, "sync", &head)?;
    let outcome = if merge {
        operation.step(format!("merging {name}"));
        let message = format!("Merge {name} into {}", git::short(branch));
        let git =
            tree.user.clone().setting(&format!("branch.{}.mergeOptions", git::short(branch)), "");
        // Conflicts that rerere has resolved must stay conflicts, or the stop would pass for a failure.
        let options =
            ["--ff", "--no-edit", "--no-stat", "--no-autostash", "--no-rerere-autoupdate"];
        let args = ["merge", "-m", &message].into_iter().chain(options).chain([onto.as_str()]);
        tree.with_intent(Intent::Merging { head: head.clone(), target: onto.clone() }, || {
            operation.show(&git, args)
        })
    } else {
        operation.step(format!("rebasing on {name}"));
        // Other branches are not this operation's to move.
        let git = tree.user.clone().setting("rebase.updateRefs", "false");
        let options =
            ["--no-autostash", "--no-autosquash", "--no-fork-point", "--no-rerere-autoupdate"];
        let args = ["rebase", "--merge", "--onto", &onto]
            .into_iter()
            .chain(options)
            .chain([since.as_str()]);
        let intent =
            Intent::Rebasing { branch: branch.to_owned(), head: head.clone(), onto: onto.clone() };
        tree.with_intent(intent, || operation.show(&git, args))
    };
    explain_stop(tree, outcome)?;
    if !merge {
        rewrites::record(tree, &head)?;
    }
    submodules::update(operation)?;
    operation.changed(&operation.job.site.path, &format!("reset --keep {saved}"));
    operation.done.backup = Some(saved);
    operation.say(if merge { format!("Merged {name}.") } else { format!("Rebased on {name}.") });
    Ok(true)
}

/// Every path that a rebase may write: it checks `onto` out, and then makes each commit again.
pub fn rebase_paths(
    tree: &Checkout,
    head: &str,
    onto: &str,
) -> Result<std::collections::BTreeSet<PathBuf>> {
    let commits = tree.git.run(["rev-list", head, "--not", onto])?;
    let listed = tree
        .git
        .feed(["diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--name-only"], &commits)?;
    let mut paths = tree.paths_between(head, onto)?;
    paths.extend(git::fields(&listed).map(|path| git::path(path).to_owned()));
    Ok(paths)
}

/// Replaces git's complaint with the conflicts at which it has stopped, if there are any.
fn explain_stop(tree: &Checkout, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error)
            if error.code == Code::GitFailed
                && tree.unfinished()?.is_some_and(|it| !it.conflicts.is_empty()) =>
        {
            tree.check_finished()
        }
        outcome => outcome,
    }
}

/// Stages what was edited, unless a conflict's markers are left, and has git go on.
pub fn proceed(operation: &mut Operation) -> Result<()> {
    let tree = &operation.tree;
    let Some(command) = unfinished::command(&tree.admin) else {
        tree.check_finished()?;
        operation.say("No rebase or merge is open.");
        return Ok(());
    };
    let files = tree.status()?.files;
    check_markers(tree, files.iter())?;
    let unmarked = unmarked_conflicts(tree)?;
    if !unmarked.is_empty() {
        let message =
            "these conflicts have no markers, as when one side deleted the file or it is binary";
        return Err(naming(Code::Conflicted, message, &unmarked)
            .hint("leave each as it should be, and stage it with `berth worktree stage`"));
    }
    tree.check_identity()?;
    let outdated = submodules::outdated(tree)?;
    let rewritten = unfinished::rebase_state(&tree.admin, "orig-head");
    let edited =
        files.iter().filter(|(_, it)| it.unstaged.is_some_and(|it| it != FileChange::Untracked));
    on_paths(
        &tree.git,
        &["add", "--all", "--force"],
        &edited
            .filter(|(path, _)| !outdated.contains(path))
            .map(|(path, _)| path.clone())
            .collect::<Vec<_>>(),
    )?;
    operation.step(format!("continuing the {command}"));
    explain_stop(tree, operation.show(&tree.user, [&command.to_string(), "--continue"]))?;
    tree.check_finished()?;
    rewritten.map_or(Ok(()), |old| rewrites::record(tree, &old))?;
    submodules::update(operation)?;
    operation.done.changed = true;
    operation.say(format!("Finished the {command}."));
    Ok(())
}

/// Fails if one of these files is in conflict, and still has git's markers.
pub fn check_markers<'a>(
    tree: &Checkout,
    files: impl Iterator<Item = &'a (PathBuf, ChangedFile)>,
) -> Result<()> {
    let is_marked = |path: &PathBuf| {
        let content = layout::read_start(&tree.top.join(path), SEARCHED_BYTES).unwrap_or_default();
        let mut lines = content.split(|byte| *byte == b'\n');
        lines.any(|line| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>"))
    };
    let marked =
        files.filter(|(path, it)| it.unstaged == Some(FileChange::Conflicted) && is_marked(path));
    let marked: Vec<_> = marked.map(|(_, file)| file.path.clone()).collect();
    if marked.is_empty() {
        return Ok(());
    }
    Err(naming(Code::Conflicted, "these files still have conflict markers", &marked)
        .hint("edit them; if such lines belong there, use `git add`"))
}

/// The files in conflict that git has left as one side has them. Nothing shows that anyone chose that side.
fn unmarked_conflicts(tree: &Checkout) -> Result<Vec<String>> {
    let listed = tree.git.run(["ls-files", "-z", "--unmerged"])?;
    let mut sides = std::collections::BTreeMap::<_, usize>::new();
    for entry in git::fields(&listed) {
        let mut parts = entry.splitn(2, |byte| *byte == b'\t');
        let (info, path) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        *sides.entry(git::path(path)).or_default() += usize::from(!info.ends_with(b" 1"));
    }
    let is_text = |path| {
        layout::read_start(&tree.top.join(path), git::SNIFFED_BYTES)
            .is_ok_and(|it| !it.contains(&0))
    };
    let exists = |path| tree.top.join(path).symlink_metadata().is_ok();
    let unmarked =
        sides.into_iter().filter(|(path, sides)| exists(*path) && (*sides < 2 || !is_text(*path)));
    Ok(unmarked.map(|(path, _)| filename::encode(path)).collect())
}

/// Gives up the open rebase or merge, once what was done in it is saved.
pub fn abort(operation: &mut Operation) -> Result<()> {
    let tree = &operation.tree;
    let Some(command) = unfinished::command(&tree.admin) else {
        operation.say("No rebase or merge is open.");
        return Ok(());
    };
    let files = tree.status()?.files.into_iter().map(|(path, _)| path);
    let paths: Vec<_> = files.filter(|path| !layout::is_folder(&tree.top.join(path))).collect();
    let saved = backup::keep_files(tree, "abort", &paths)?;
    if command != GitCommand::Rebase {
        // These refuse to abort while a file differs from what is staged of it.
        tree.git.run(["add", "--update"])?;
    }
    operation.show(&tree.user, [&command.to_string(), "--abort"])?;
    operation.done.changed = true;
    operation
        .say(format!("Aborted the {command}, and saved {}.", count(paths.len(), "changed file")));
    operation.done.backup = Some(saved);
    Ok(())
}
