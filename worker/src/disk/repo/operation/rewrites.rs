//! Remembers which commits Berth's own rebases and squashes have replaced, so that a push may replace
//! them on the remote too.
//!
//! The file `berth-rewrites` in the worktree's git directory has the commit that the last rewrite made,
//! and then those that it and the rewrites before it replaced.

use berth_shared::Result;

use super::checkout::Checkout;
use crate::disk::repo::{git, layout, replace_file};

const NAME: &str = "berth-rewrites";
/// They fit one line of 8 KiB.
const REMEMBERED: usize = 100;

/// Notes that HEAD has just taken the place of `old`.
pub fn record(tree: &Checkout, old: &str) -> Result<()> {
    let mut commits = vec![tree.head()?, old.to_owned()];
    commits.extend(replaced_by(tree, old)?.into_iter().take(REMEMBERED));
    replace_file(&tree.admin.join(NAME), commits.join(" ").as_bytes()).map(drop)
}

/// The commits that were rewritten into a part of `head`'s history. None if it has been reset since.
pub fn replaced_by(tree: &Checkout, head: &str) -> Result<Vec<String>> {
    let line = git::line(&layout::read_line(&tree.admin.join(NAME)).unwrap_or_default());
    let mut commits = line.split(' ').filter(|id| git::is_object_id(id)).map(str::to_owned);
    let holds = match commits.next() {
        Some(made) => tree.git.commit(&made)?.is_some() && tree.is_ancestor(&made, head)?,
        None => false,
    };
    Ok(commits.filter(|_| holds).collect())
}
