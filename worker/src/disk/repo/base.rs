//! Finds the branch that a worktree's work is measured against.

use berth_shared::Result;
use berth_shared::ipc::repo::Location;

use super::bare;
use super::git::{self, Git};

/// A branch, and how far HEAD is from it.
pub struct Base {
    /// Its full name.
    pub name: String,
    pub ahead: u32,
    pub behind: u32,
}

/// The first of `candidates` that exists, else a bare repository's default branch. `branch` is the
/// worktree's own, which is no base, here or on a remote.
pub fn choose(
    git: &Git,
    repo: &Location,
    candidates: &[String],
    branch: Option<&str>,
) -> Result<Option<Base>> {
    let is_own = |name: &str| {
        let remote = name.strip_prefix("refs/remotes/").and_then(|it| Some(it.split_once('/')?.1));
        branch.is_some() && name.strip_prefix("refs/heads/").or(remote) == branch
    };
    let default_branch = bare::default_branch(repo)?;
    let mut others = candidates.iter().chain(&default_branch).filter(|name| !is_own(name));
    others.find_map(|name| distance(git, name).transpose()).transpose()
}

/// As [`choose`], but the base's upstream takes its place if HEAD has commits of that upstream which
/// the base has yet to pull. Those are not the worktree's work.
pub fn for_comparing(
    git: &Git,
    repo: &Location,
    candidates: &[String],
    branch: Option<&str>,
) -> Result<Option<Base>> {
    let Some(base) = choose(git, repo, candidates, branch)? else { return Ok(None) };
    if base.ahead == 0 {
        return Ok(Some(base));
    }
    let upstream = upstream(git, &base.name)?.map_or(Ok(None), |name| distance(git, &name))?;
    Ok(Some(upstream.filter(|upstream| upstream.ahead < base.ahead).unwrap_or(base)))
}

/// The full name of a branch's upstream.
pub fn upstream(git: &Git, branch: &str) -> Result<Option<String>> {
    let listed = git.line(["for-each-ref", "--format=%(refname) %(upstream)", branch])?;
    let found = listed.lines().find_map(|line| line.strip_prefix(branch)?.strip_prefix(' '));
    Ok(found.filter(|name| !name.is_empty()).map(str::to_owned))
}

/// `None` if the ref, or HEAD, names no commit.
fn distance(git: &Git, name: &str) -> Result<Option<Base>> {
    let range = format!("HEAD...{name}");
    let counts =
        git::unless_killed(git.line(["rev-list", "--left-right", "--count", &range, "--"]))?;
    Ok(counts.and_then(|counts| {
        let (ahead, behind) = counts.split_once('\t')?;
        Some(Base {
            name: name.to_owned(),
            ahead: ahead.parse().ok()?,
            behind: behind.parse().ok()?,
        })
    }))
}
