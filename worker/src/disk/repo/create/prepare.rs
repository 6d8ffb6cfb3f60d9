//! Checks a create and works out where its branch starts, without changing anything.

use berth_shared::error::quote;
use berth_shared::ipc::repo::{Prepare, Prepared, Site, Touch};
use berth_shared::{Code, Error, Result};

use super::{is_left_over, remote, taken};
use crate::disk::repo::git::{self, Git};
use crate::disk::repo::{bare, layout, survey};

/// Where a branch that has to be made starts.
#[derive(Default)]
struct Start {
    commit: String,
    /// The full name of the ref that names the commit, if one does.
    base: Option<String>,
    /// The remote whose branch of the same name it continues.
    track: Option<String>,
    /// What the caller may not expect.
    warning: Option<String>,
}

/// Refuses a create that cannot succeed, and says how any other is to be done.
pub fn prepare(job: &Prepare) -> Result<Prepared> {
    let repo = &job.site.repo;
    let git = Git::refs(&repo.common);
    check_name(&git, &job.branch)?;
    let full = format!("refs/heads/{}", job.branch);
    let start = match (git.commit(&full)?, job.existing) {
        (Some(_), true) => None,
        (None, _) => Some(start(&git, job)?),
        (Some(commit), false) => match start(&git, job) {
            Ok(start) if start.commit == commit && is_left_over(&git, &full)? => Some(start),
            _ => {
                let name = quote(&job.branch);
                let message = format!("{:?} already has a branch {name}", repo.main);
                return Err(Error::new(Code::AlreadyExists, message)
                    .hint("choose another name, or pass --existing to check that branch out"));
            }
        },
    };
    let path = layout::resolve(&job.site.path);
    if path.to_str().is_none() || path.starts_with(&repo.common) {
        return Err(Error::invalid(format!("a worktree cannot be at {path:?}")));
    }
    let site = Site { repo: repo.clone(), path };
    if site.path.symlink_metadata().is_ok() || layout::admin(&site)?.is_some() {
        return Err(taken(&site.path));
    }
    // A disk that takes no writes fails the create here, before there is anything to take back.
    survey::touch(&Touch { site: site.clone(), others: Vec::new() })?;

    let origin = start.as_ref().map_or(Some(&full), |start| start.base.as_ref());
    let lag = origin.and_then(|origin| lag_warning(&git, origin, start.is_some()));
    let commit = start.as_ref().map(|start| start.commit.clone());
    let Start { base, track, warning, .. } = start.unwrap_or_default();
    let warnings = warning.into_iter().chain(lag).collect();
    Ok(Prepared { path: site.path, commit, base, track, warnings, hooks: bare::hooks(repo) })
}

/// Fails unless git allows a branch of this name.
pub(super) fn check_name(git: &Git, branch: &str) -> Result<()> {
    let reserved = branch.starts_with('-') || matches!(branch, "HEAD" | "@");
    if reserved || git.ask(["check-ref-format", &format!("refs/heads/{branch}")])?.is_none() {
        return Err(Error::invalid(format!("{} is not a valid branch name", quote(branch)))
            .hint("use letters, digits, '-', '_', '.' and '/', as in fix/login"));
    }
    Ok(())
}

/// As with `git switch`, a remote's branch of the same name is continued unless a base is given.
fn start(git: &Git, job: &Prepare) -> Result<Start> {
    let main = &job.site.repo.main;
    let name = quote(&job.branch);
    if let Some(base) = &job.base {
        return from_base(git, job, base);
    }
    if let Some(remote) = remote::choose(git, &job.branch)?
        && let Some(start) = resolve(git, &remote::tracking_ref(&remote, &job.branch))?
    {
        let warning = format!(
            "the branch {name} was only on {remote}, so it starts from {remote}/{} and tracks it",
            job.branch
        );
        return Ok(Start { track: Some(remote), warning: Some(warning), ..start });
    }
    if job.existing {
        return Err(Error::new(Code::NotFound, format!("{main:?} has no branch {name}"))
            .hint("check the name, or pass --fetch if the branch is new on a remote"));
    }
    let default = bare::default_branch(&job.site.repo)?;
    resolve(git, default.as_deref().unwrap_or("HEAD"))?.ok_or_else(|| {
        Error::new(Code::GitFailed, format!("{main:?} has no commit yet"))
            .hint("make a first commit, or name one with --base")
    })
}

fn from_base(git: &Git, job: &Prepare, base: &str) -> Result<Start> {
    let mut found = resolve(git, base)?;
    if found.is_none()
        && let Some(remote) = remote::choose(git, base)?
    {
        found = resolve(git, &remote::tracking_ref(&remote, base))?;
    }
    let mut start = found.ok_or_else(|| {
        let message = format!("{:?} has no commit {}", job.site.repo.main, quote(base));
        Error::new(Code::NotFound, message)
            .hint("name a branch, a tag or a commit, and pass --fetch if it is new on a remote")
    })?;
    let holders = remote::holders(git, &job.branch)?;
    let is_base = |remote: &&String| start.base == Some(remote::tracking_ref(remote, &job.branch));
    start.track = holders.iter().find(is_base).cloned();
    if start.track.is_none() && !holders.is_empty() {
        start.warning = Some(format!(
            "a branch {} is also on {}; this one starts from {} and does not track it",
            quote(&job.branch),
            holders.join(" and "),
            quote(base)
        ));
    }
    Ok(start)
}

/// The commit that a text names, if it names one.
fn resolve(git: &Git, name: &str) -> Result<Option<Start>> {
    let Some(commit) = git.commit(name)? else { return Ok(None) };
    let full =
        git.line(["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name]);
    let base = full.ok().filter(|name| name.starts_with("refs/"));
    Ok(Some(Start { commit, base, ..Start::default() }))
}

/// Says so if `origin` is a local branch whose upstream has commits that it lacks.
fn lag_warning(git: &Git, origin: &str, is_base: bool) -> Option<String> {
    let branch = origin.strip_prefix("refs/heads/")?;
    let upstream = remote::upstream(git, branch).ok()??;
    let range = format!("{origin}..{upstream}");
    let commits = match git.line(["rev-list", "--count", &range, "--"]).ok()?.as_str() {
        "0" => return None,
        "1" => "1 commit".to_owned(),
        count => format!("{count} commits"),
    };
    let role = if is_base { "base" } else { "branch" };
    Some(format!("the {role} {} is {commits} behind {}", quote(branch), git::short(&upstream)))
}
