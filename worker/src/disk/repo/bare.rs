//! What stands in for the main checkout in a bare repository: its default branch.

use berth_shared::ipc::repo::Location;
use berth_shared::worktree::Hooks;
use berth_shared::{Code, Error, Result, limits};

use super::git::Git;
use super::hooks;

/// The full name of a bare repository's default branch; `None` for any other repository.
///
/// That is the branch that its HEAD names. After `git init --bare` and a fetch or a push there may
/// be no such branch, and then the usual names are tried.
pub fn default_branch(repo: &Location) -> Result<Option<String>> {
    if !repo.is_bare() {
        return Ok(None);
    }
    let git = Git::refs(&repo.common);
    let head = git.head_branch()?;
    let usual = ["refs/heads/main", "refs/heads/master"].map(str::to_owned);
    for name in head.iter().chain(&usual) {
        if git.commit(name)?.is_some() {
            return Ok(Some(name.clone()));
        }
    }
    Ok(head)
}

/// A repository's hooks: those in its main checkout, or without one as its default branch has them.
pub fn hooks(repo: &Location) -> Result<Option<Hooks>> {
    if let Some(main) = repo.checkout() {
        return hooks::read(main);
    }
    let Some(branch) = default_branch(repo)? else { return Ok(None) };
    let git = Git::refs(&repo.common);
    for name in hooks::FILES {
        let object = format!("{branch}:{name}");
        let unusable = |why: String| {
            let message = format!("cannot use {object} of {:?}: {why}", repo.folder());
            Error::new(Code::InvalidConfig, message)
                .hint("check that branch out with --existing --no-hooks, and correct the file")
        };
        let found = git.ask(["rev-parse", "--quiet", "--verify", &object]);
        if found.map_err(|error| unusable(error.message))?.is_some() {
            let read = git.head(["cat-file", "blob", &object], limits::HOOK_FILE_BYTES + 1);
            let bytes = read.map_err(|error| unusable(error.message))?.bytes;
            return hooks::from_bytes(name, &bytes).map_err(unusable);
        }
    }
    Ok(None)
}
