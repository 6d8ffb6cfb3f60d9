//! Saves what a worktree's git directory knows: the index with its flags and conflicts, the sparse
//! patterns, and an unfinished merge, rebase, cherry-pick or bisect.
//!
//! Refs are asked of git, since a reftable has no file for them. All else is packed as it is.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use berth_shared::Result;

use super::archive;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::removal::commits;
use crate::disk::repo::replace_file;

/// The refs outside `refs/` that git's commands leave in a worktree, and `update-ref` can write.
const ROOT_REFS: [&str; 7] = [
    "BISECT_EXPECTED_REV",
    "BISECT_HEAD",
    "CHERRY_PICK_HEAD",
    "MERGE_AUTOSTASH",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
];
/// What a new worktree has of its own, what is saved elsewhere, and what may name pruned objects.
const LEFT_OUT: [&str; 10] = [
    "AUTO_MERGE",
    "FETCH_HEAD",
    "HEAD",
    "commondir",
    "gitdir",
    "locked",
    "logs",
    "modules",
    "refs",
    "reftable",
];

/// The branch that HEAD is on.
pub fn branch(git: &Git) -> Result<Option<String>> {
    Ok(git.head_branch()?.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
}

/// Writes the state into the folder `to`, and returns the commits that it names.
pub fn save(admin: &Path, to: &Path) -> Result<BTreeSet<String>> {
    let git = Git::refs(admin);
    let listed =
        git.line(["for-each-ref", "--format=%(refname)"].into_iter().chain(commits::PRIVATE_REFS))?;
    let names: Vec<_> = ROOT_REFS.into_iter().chain(listed.lines()).collect();
    let mut named = BTreeSet::new();
    let mut orders = String::new();
    for (name, commit) in names.iter().zip(resolve(&git, &names)?) {
        orders.extend(commit.iter().map(|commit| format!("update {name} {commit}\n")));
        named.extend(commit);
    }
    replace_file(&to.join("refs"), orders.as_bytes())?;
    let parked = commits::parked(&git, admin)?;
    named.extend(
        resolve(&git, &parked.iter().map(String::as_str).collect::<Vec<_>>())?
            .into_iter()
            .flatten(),
    );

    let is_left_out = |path: &Path| {
        LEFT_OUT.iter().chain(&ROOT_REFS).any(|name| path == Path::new(name))
            || path.as_os_str().as_bytes().ends_with(b".lock")
    };
    archive::pack_folder(admin, is_left_out, &to.join("git-state.tar"))?;
    Ok(named)
}

/// The commit that each name leads to, if it leads to one.
fn resolve(git: &Git, names: &[&str]) -> Result<Vec<Option<String>>> {
    let input: String = names.iter().map(|name| format!("{name}^{{commit}}\n")).collect();
    let answers =
        git::line(&git.feed(["cat-file", "--batch-check=%(objectname)"], input.as_bytes())?);
    Ok(answers.lines().map(|line| git::is_object_id(line).then(|| line.to_owned())).collect())
}
