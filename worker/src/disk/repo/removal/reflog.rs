//! Reads from HEAD's reflog which commits were made in a checkout, and which it walked away from.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use berth_shared::Result;

use crate::disk::repo::git::{self, Git};

/// The moves of HEAD, the oldest first.
#[derive(Default)]
pub struct Reflog(Vec<Move>);

/// One entry of the reflog.
pub struct Move {
    /// The commit that HEAD moved to.
    pub id: String,
    parents: String,
    /// The commit's author time and subject, which a rebase carries over to its copy.
    identity: String,
    /// When HEAD moved, in seconds of Unix time.
    pub at: u64,
    /// Such as "checkout: moving from main to fix".
    message: String,
}

impl Reflog {
    /// Reads HEAD's reflog. HEAD must name a commit: git shows no reflog of a branch that has none
    /// yet.
    pub fn read(git: &Git) -> Result<Self> {
        let format = "--format=%H%x00%P%x00%at %s%x00%gd%x00%gs";
        let text =
            git.line(["log", "--no-show-signature", "-g", "--date=unix", format, "HEAD", "--"])?;
        Ok(Self(text.lines().rev().filter_map(Move::parse).collect()))
    }

    /// The commits that were made here.
    pub fn made(&self) -> HashSet<&str> {
        self.0.iter().filter(|one| one.makes()).map(|one| one.id.as_str()).collect()
    }

    /// The first move, if a clone made it.
    pub fn cloned(&self) -> Option<&Move> {
        self.0.first().filter(|first| first.message.starts_with("clone:"))
    }

    /// The commit that was checked out by its id right after the clone, as a submodule's is.
    pub fn pinned(&self) -> Option<&str> {
        let second = self.cloned().and(self.0.get(1))?;
        second.checkout().filter(|(_, to)| *to == second.id).map(|(_, to)| to)
    }

    /// Commits that were made on a detached HEAD and then walked away from: only this reflog, which
    /// goes with the checkout, still knows them. What an amend, a reset or a rebase replaced does
    /// not count. `branches` has the short name of each branch.
    pub fn left_behind(&self, git: &Git, branches: &HashSet<&str>) -> Result<BTreeSet<String>> {
        let made = self.made();
        let mut left = BTreeSet::new();
        let mut doubtful = Vec::new();
        let mut entered = None;
        for (index, last) in self.0.iter().enumerate() {
            entered = last.enters().or(entered);
            let later = &self.0[index + 1..];
            let Some(next) = later.first() else { break };
            if !made.contains(last.id.as_str()) || next.follows_from(last) {
                continue;
            }
            if next.checkout().is_some_and(|(from, _)| from == last.id) {
                left.insert(last.id.clone());
                continue;
            }
            // No other move says whether HEAD was detached: `rebase BASE OTHER` reads like any
            // rebase, and `checkout --orphan` has no entry at all.
            let is_rebased = next.starts_rebase() && later.iter().any(|copy| copy.is_copy_of(last));
            let branch = later.iter().find_map(Move::leaves);
            let went_with_its_branch = branch.is_some_and(|name| {
                entered.is_none_or(|entered| entered == name)
                    && !git::is_object_id(name)
                    && !branches.contains(name)
            });
            if !is_rebased && !went_with_its_branch {
                doubtful.push(&last.id);
            }
        }
        if !doubtful.is_empty() {
            let on_branches = commits_in(git, "--branches")?;
            left.extend(doubtful.into_iter().filter(|id| !on_branches.contains(*id)).cloned());
        }
        Ok(left)
    }
}

impl Move {
    fn parse(line: &str) -> Option<Self> {
        let [id, parents, identity, selector, message] = line.split('\0').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let at = selector.strip_prefix("HEAD@{").and_then(|rest| rest.strip_suffix('}'));
        Some(Self {
            id: id.to_owned(),
            parents: parents.to_owned(),
            identity: identity.to_owned(),
            at: at.and_then(|at| at.parse().ok()).unwrap_or_default(),
            message: message.to_owned(),
        })
    }

    /// The message up to its colon, such as "commit (amend)".
    fn action(&self) -> &str {
        self.message.split(": ").next().unwrap_or_default()
    }

    fn makes(&self) -> bool {
        let verbs = ["commit", "cherry-pick", "revert", "merge", "rebase", "am", "pull"];
        verbs.iter().any(|verb| self.message.starts_with(verb))
    }

    /// The names that a checkout moved from and to. On a detached HEAD the first is an id.
    fn checkout(&self) -> Option<(&str, &str)> {
        self.message.strip_prefix("checkout: moving from ")?.split_once(" to ")
    }

    /// The branch on which a rebase ended.
    fn returns_to(&self) -> Option<&str> {
        self.message.split_once(": returning to refs/heads/").map(|(_, branch)| branch)
    }

    /// The name by which HEAD was put where it is, which is its branch unless it is detached.
    fn enters(&self) -> Option<&str> {
        let renamed = self.message.strip_prefix("Branch: renamed ");
        let renamed = renamed.and_then(|names| names.split_once(" to refs/heads/"));
        self.checkout().or(renamed).map(|(_, to)| to).or(self.returns_to())
    }

    /// The branch that HEAD seems to have been on before this move, or before this rebase.
    fn leaves(&self) -> Option<&str> {
        self.checkout().map(|(from, _)| from).or(self.returns_to())
    }

    fn starts_rebase(&self) -> bool {
        let (action, rest) = self.message.split_once(": ").unwrap_or_default();
        action.ends_with("(start)")
            || (action.contains("rebase") && !action.ends_with(')') && rest.starts_with("checkout"))
    }

    fn is_copy_of(&self, original: &Self) -> bool {
        self.identity == original.identity && self.id != original.id
    }

    /// Whether this move builds on the commit before it, or replaces that on purpose.
    fn follows_from(&self, last: &Self) -> bool {
        if self.checkout().is_some() || self.starts_rebase() {
            return self.id == last.id;
        }
        let action = self.action();
        // The steps of a rebase have their kind in brackets, as an amend has.
        let replaces = (action.ends_with(')') && action != "commit (initial)")
            || ["reset", "rebase", "am --abort"].iter().any(|verb| action.starts_with(verb));
        replaces
            || self.id == last.id
            || self.parents.contains(&last.id)
            || self.message.contains(": Fast-forward")
    }
}

/// The commits in the reflog of a ref, or of the refs that an option such as `--branches` selects.
pub fn commits_in(git: &Git, refs: &str) -> Result<HashSet<String>> {
    let ids = git.line(["log", "--no-show-signature", "-g", "--format=%H", refs, "--"])?;
    Ok(ids.lines().map(str::to_owned).collect())
}

/// The commits in every reflog that a git directory sees, apart from those of other worktrees.
pub fn every_commit(git_dir: &Path) -> Result<HashSet<String>> {
    let args = ["rev-list", "--no-walk", "--single-worktree", "--reflog"];
    Ok(Git::refs(git_dir).line(args)?.lines().map(str::to_owned).collect())
}
