//! Keeps a submodule's checkout from undoing a commit of the base that has moved the submodule on.

use std::ffi::OsString;
use std::path::PathBuf;

use berth_shared::Result;

use super::Operation;
use super::checkout::Checkout;
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::layout;

/// The submodules that are at another commit than the index has, each with the index's commit.
fn moved(tree: &Checkout) -> Result<Vec<(PathBuf, String)>> {
    let listed = tree.git.run(["diff-files", "-z", "--no-abbrev", "--ignore-submodules=dirty"])?;
    let fields: Vec<_> = git::fields(&listed).collect();
    let moved = fields.as_chunks().0.iter().filter_map(|[info, path]| {
        let recorded =
            git::line(info).strip_prefix(":160000 160000 ")?.split(' ').next()?.to_owned();
        Some((git::path(path).to_owned(), recorded))
    });
    Ok(moved.collect())
}

/// The submodules whose checkout is behind the commit that the index has, or has not fetched it.
/// Nobody has changed those, though git lists them as changed.
pub fn outdated(tree: &Checkout) -> Result<Vec<PathBuf>> {
    let mut outdated = Vec::new();
    for (path, recorded) in moved(tree)? {
        let Some(git) = layout::git_dir_of(&tree.top.join(&path)).map(|dir| Git::refs(&dir)) else {
            continue;
        };
        if git.commit(&recorded)?.is_none()
            || git.ask(["merge-base", "--is-ancestor", "HEAD", &recorded])?.is_some()
        {
            outdated.push(path);
        }
    }
    Ok(outdated)
}

/// Checks out the submodules that a rebase or a merge has just moved. A failure is a warning.
pub fn update(operation: &mut Operation) -> Result<()> {
    let moved = moved(&operation.tree)?;
    if moved.is_empty() {
        return Ok(());
    }
    operation.step("updating submodules");
    let args = ["submodule", "update", "--checkout", "--recursive", "--"].map(OsString::from);
    let paths = moved.iter().map(|(path, _)| git::pathspec("", path));
    if let Err(error) = operation.show(&operation.tree.user, args.into_iter().chain(paths)) {
        operation.done.warnings.push(format!("run `git submodule update`, since {error}"));
    }
    Ok(())
}
