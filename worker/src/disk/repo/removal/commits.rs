//! Finds the commits that would go with a git directory.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::Path;

use berth_shared::Result;

use crate::disk::repo::git::{self, Git};
use crate::disk::repo::layout;

/// What outlives the git directory.
#[derive(Clone, Copy)]
pub enum Keeper<'a> {
    /// It is a worktree's, and the refs in this shared directory stay.
    Repository(&'a Path),
    /// It is a whole repository, and only what its remotes have stays.
    Remotes,
}

#[derive(Clone)]
pub struct Commits {
    /// Every lost commit is an ancestor of one of these.
    pub tips: Vec<String>,
    count: usize,
    newest: String,
}

impl fmt::Display for Commits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "1 commit held nowhere else: {}", self.newest),
            count => write!(f, "{count} commits held nowhere else, the newest: {}", self.newest),
        }
    }
}

/// Refs that each worktree has for itself.
const PRIVATE_REFS: [&str; 3] = ["refs/worktree", "refs/bisect", "refs/rewritten"];
/// Files in which an unfinished rebase or merge has parked commits, or the user's changes.
const PARKED: [&str; 6] = [
    "rebase-merge/autostash",
    "rebase-merge/orig-head",
    "rebase-apply/autostash",
    "rebase-apply/orig-head",
    "MERGE_AUTOSTASH",
    "MERGE_HEAD",
];

pub fn unkept(git_dir: &Path, keeper: Keeper) -> Result<Option<Commits>> {
    let git = Git::refs(git_dir);
    let head = git.commit("HEAD")?;
    let moves = if head.is_some() { reflog(&git, "HEAD")? } else { Vec::new() };
    let mut tips: BTreeSet<_> = head.into_iter().chain(left_behind(&moves)).collect();
    for name in PARKED {
        let text = git::line(&layout::read_line(&git_dir.join(name)).unwrap_or_default());
        tips.extend(text.lines().filter(|id| git::is_object_id(id)).map(str::to_owned));
    }
    let all = refs(&git)?;
    let kept: Vec<_> = match keeper {
        Keeper::Repository(common) => {
            let private =
                |name: &str| PRIVATE_REFS.iter().any(|dir| Path::new(name).starts_with(dir));
            tips.extend(all.into_iter().filter(|(_, name)| private(name)).map(|(id, _)| id));
            let shared = refs(&Git::refs(common))?.into_iter().filter(|(_, name)| !private(name));
            shared.map(|(id, _)| id).collect()
        }
        Keeper::Remotes => {
            if all.iter().any(|(_, name)| name == "refs/stash") {
                tips.extend(reflog(&git, "refs/stash")?.into_iter().map(|(id, _)| id));
            }
            let made: HashSet<_> =
                moves.iter().filter(|(_, how)| makes(how)).map(|m| &m.0).collect();
            let remote = all.iter().any(|(_, name)| name.starts_with("refs/remotes/"));
            let mut kept = Vec::new();
            for (id, name) in all {
                // Git does not note where a tag came from. A clone packs the remote's tags, so a
                // packed one on a commit that was not made here is taken for the remote's.
                let cloned_tag = name.starts_with("refs/tags/")
                    && (remote || git_dir.join("shallow").exists())
                    && git_dir.join("packed-refs").exists()
                    && !git_dir.join(&name).exists()
                    && moves.last().is_some_and(|(_, how)| how.starts_with("clone:"))
                    && !made.contains(&id);
                if name.starts_with("refs/remotes/") || cloned_tag {
                    kept.push(id);
                } else {
                    tips.insert(id);
                }
            }
            kept
        }
    };
    let wanted = tips.iter().map(|id| format!("{id}\n"));
    let range: String = wanted.chain(kept.iter().map(|id| format!("^{id}\n"))).collect();
    let lost = git::line(&git.feed(["rev-list", "--ignore-missing", "--stdin"], range.as_bytes())?);
    let Some(first) = lost.lines().next() else { return Ok(None) };
    let newest =
        git.line(["log", "--no-show-signature", "-1", "--format=%h %<(100,trunc)%s", first, "--"])?;
    let lost: HashSet<_> = lost.lines().collect();
    let tips = tips.into_iter().filter(|id| lost.contains(id.as_str())).collect();
    Ok(Some(Commits { tips, count: lost.len(), newest: newest.trim_end().to_owned() }))
}

/// Each ref's commit and full name.
fn refs(git: &Git) -> Result<Vec<(String, String)>> {
    let format =
        "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)";
    Ok(pairs(&git.line(["for-each-ref", format])?))
}

/// Each entry's commit and message, the newest first.
fn reflog(git: &Git, name: &str) -> Result<Vec<(String, String)>> {
    Ok(pairs(&git.line(["log", "--no-show-signature", "-g", "--format=%H %gs", name, "--"])?))
}

fn pairs(text: &str) -> Vec<(String, String)> {
    let split = text.lines().filter_map(|line| line.split_once(' '));
    split.map(|(id, rest)| (id.to_owned(), rest.to_owned())).collect()
}

fn makes(reflog_message: &str) -> bool {
    let verbs = ["commit", "cherry-pick", "revert", "merge", "rebase", "am", "pull"];
    verbs.iter().any(|verb| reflog_message.starts_with(verb))
}

/// Commits that were made on a detached HEAD and then walked away from: only the reflog, which
/// goes with the worktree, still knows them. What an amend or a rebase replaced does not count.
fn left_behind(moves: &[(String, String)]) -> Vec<String> {
    let made: HashSet<_> = moves.iter().filter(|(_, how)| makes(how)).map(|(id, _)| id).collect();
    let left = moves.iter().filter_map(|(_, how)| {
        let from = how.strip_prefix("checkout: moving from ")?.split(' ').next()?.to_owned();
        made.contains(&from).then_some(from)
    });
    left.collect()
}
