//! The two ends of a diff, and the git command that compares them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use berth_shared::error::quote;
use berth_shared::ipc::repo::{Patch, Since, Site};
use berth_shared::{Code, Error, Result};

use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{base, browse};

/// From one commit to a later state.
pub struct Span {
    /// A commit, or before the first one the empty tree.
    pub from: String,
    pub to: End,
}

pub enum End {
    Files,
    Index,
    Commit(String),
}

impl Span {
    /// The one that `job` asks for.
    pub fn of(git: &Git, job: &Patch) -> Result<Self> {
        let to = if job.committed {
            End::Commit(or_empty_tree(git, "HEAD")?)
        } else if job.staged {
            End::Index
        } else {
            End::Files
        };
        let from = match &job.since {
            Since::Head => or_empty_tree(git, "HEAD")?,
            Since::Fork(name) => fork(git, name)?,
            Since::Base(candidates) => match base_of(git, &job.site, candidates)? {
                Some(name) => fork(git, &name)?,
                None => or_empty_tree(git, "HEAD")?,
            },
            Since::Commit(name) => {
                let commit = browse::named_commit(git, name)?;
                let from = or_empty_tree(git, &format!("{commit}^"))?;
                return Ok(Self { from, to: End::Commit(commit) });
            }
        };
        Ok(Self { from, to })
    }

    /// The arguments of git for this diff, up to its paths.
    pub fn command<'a>(&'a self, options: &[&'a str]) -> Vec<&'a str> {
        // Plumbing, because `git diff` takes the index lock to refresh it.
        let mut args = match &self.to {
            End::Files => vec!["diff-index"],
            End::Index => vec!["diff-index", "--cached"],
            End::Commit(_) => vec!["diff-tree", "-r"],
        };
        args.extend(["--find-renames", "--no-ext-diff", "--no-textconv", "--no-color"]);
        args.extend(["--submodule=short", "--ignore-submodules=dirty"]);
        args.extend(options);
        args.push(&self.from);
        if let End::Commit(commit) = &self.to {
            args.push(commit);
        }
        args.push("--");
        args
    }

    /// The untracked files within `only` that belong to this diff. A nested repository is left out.
    pub fn untracked(&self, git: &Git, only: &Path) -> Result<Vec<PathBuf>> {
        if !matches!(self.to, End::Files) {
            return Ok(Vec::new());
        }
        let args = ["ls-files", "-z", "--others", "--exclude-standard", "--"].map(OsStr::new);
        let listed = git.run(args.into_iter().chain([only.as_os_str()]))?;
        let files = git::fields(&listed).filter(|path| !path.ends_with(b"/"));
        Ok(files.map(|path| git::path(path).to_owned()).collect())
    }

    /// `only`, and the old names of files that were moved into it. Git finds a rename only if it is
    /// given both names.
    pub fn with_old_names(&self, git: &Git, only: &Path) -> Result<Vec<PathBuf>> {
        let only = normal(only);
        if only.as_os_str().is_empty() {
            return Ok(vec![".".into()]);
        }
        let moves = self.renames(git)?.into_iter();
        let moves = moves.filter(|(from, to)| to.starts_with(&only) && !from.starts_with(&only));
        let mut paths: Vec<_> = moves.map(|(from, _)| from).collect();
        paths.push(only);
        Ok(paths)
    }

    /// The old and the new name of each file that was moved.
    pub fn renames(&self, git: &Git) -> Result<Vec<(PathBuf, PathBuf)>> {
        let listed = git.run(self.command(&["-z", "--name-status", "--diff-filter=R"]))?;
        let fields: Vec<_> = git::fields(&listed).map(git::path).collect();
        Ok(fields.as_chunks().0.iter().map(|[_, from, to]| (from.into(), to.into())).collect())
    }
}

/// A path from the top of the worktree as git prints it: without `.`, and empty for the top itself.
pub fn normal(path: &Path) -> PathBuf {
    path.iter().filter(|part| *part != ".").collect()
}

/// The worktree's base or, without one, the upstream of its branch.
fn base_of(git: &Git, site: &Site, candidates: &[String]) -> Result<Option<String>> {
    let branch = git.head_branch()?;
    match (
        base::for_comparing(git, &site.repo, candidates, branch.as_deref().map(git::short))?,
        branch,
    ) {
        (Some(base), _) => Ok(Some(base.name)),
        (None, Some(branch)) => {
            let exists = |name: &String| git.commit(name).is_ok_and(|id| id.is_some());
            Ok(base::upstream(git, &branch)?.filter(exists))
        }
        (None, None) => Ok(None),
    }
}

/// The commit at which HEAD forked from `base`.
pub fn fork(git: &Git, base: &str) -> Result<String> {
    let unusable = |why| Error::new(Code::NotFound, format!("the base {} {why}", quote(base)));
    let commit = git.commit(base)?.ok_or_else(|| unusable("names no commit"))?;
    let fork = git.ask(["merge-base", &commit, "HEAD"])?;
    fork.map(|id| git::line(&id)).ok_or_else(|| unusable("shares no history with HEAD"))
}

/// The commit of this name, or the empty tree if there is none.
pub fn or_empty_tree(git: &Git, name: &str) -> Result<String> {
    git.commit(name)?.map_or_else(|| git.line(["hash-object", "-t", "tree", "--stdin"]), Ok)
}
