//! Keeps what Berth puts into a checkout out of its commits: copies, links and other worktrees.
//!
//! A committed link is the worst of these. Merging it replaces the main checkout's real folder,
//! which git deletes without a question if it is ignored.

mod file;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Site;
use berth_shared::{Error, Result, filename};

pub use self::file::Excludes;
use super::git::Git;
use super::layout;

/// Hides a new worktree from the checkout that it lies in, if there is one.
///
/// Where that cannot be done, a checkout of the same repository fails the create. Another
/// repository, such as one of the home directory, only causes the warning that is returned.
pub fn hide_from_outer_checkout(site: &Site) -> Result<Option<String>> {
    let Some(outer) = Excludes::around(&site.path) else { return Ok(None) };
    // The folder of a bare store has a `.git` too, but is no checkout.
    if Git::discover(&outer.top).run(["rev-parse", "--show-toplevel"]).is_err() {
        return Ok(None);
    }
    let Ok(inside) = site.path.strip_prefix(&outer.top) else { return Ok(None) };
    let folder = BTreeSet::from([inside.join("")]);
    let is_exposed =
        || outer.exposed(&BTreeSet::from([inside.to_owned()])).map(|it| !it.is_empty());
    if !is_exposed()? {
        return Ok(None);
    }
    let why = match outer.update(|paths| paths.extend(folder)).and_then(|_| is_exposed()) {
        Ok(false) => return Ok(None),
        Ok(true) => "a `!` rule in .gitignore or info/exclude includes it".to_owned(),
        Err(error) => error.message,
    };
    let message =
        format!("git would commit {:?} in the checkout {:?}: {why}", site.path, outer.top);
    if layout::common_dir_of(&outer.git_dir) != site.repo.common {
        return Ok(Some(message));
    }
    Err(Error::invalid(message).hint("ignore the folder there, or name another with --path"))
}

/// What a scan learns of Berth's own files in a checkout.
#[derive(Default)]
pub struct Upkeep {
    /// Git now ignores other files than it did for the scan.
    pub changed: bool,
    /// Why git may commit some of them all the same.
    pub problem: Option<String>,
}

/// Brings a checkout's rules up to date, given the files that git calls untracked there.
///
/// A worktree of an earlier release has no rules. Its copies and inner worktrees are among
/// `placed`, and its links are known by where they lead.
pub fn maintain(site: &Site, placed: &[String], untracked: &[&Path]) -> Upkeep {
    if let Some(outer) = Excludes::around(&site.path) {
        // It may be of a repository that Berth does not scan. That is no fault of this worktree.
        let _ = outer.update(|_| {});
    }
    let placed: BTreeSet<_> = placed.iter().map(|path| filename::decode(path)).collect();
    let is_link = |path: &Path| {
        site.path.join(path).read_link().is_ok_and(|target| target == site.repo.main.join(path))
    };
    let upkeep = || {
        let Some(admin) = layout::admin(site)? else { return Ok(Upkeep::default()) };
        let excludes = Excludes::new(&site.path, &admin);
        let hidden = excludes.paths()?;
        let is_ours =
            |path: &&Path| hidden.contains(*path) || placed.contains(*path) || is_link(path);
        let ours: BTreeSet<_> =
            untracked.iter().copied().filter(is_ours).map(Path::to_owned).collect();
        let changed = excludes.update(|paths| paths.extend(ours.iter().cloned()))?;
        let exposed = excludes.exposed(&ours)?;
        let problem = (!exposed.is_empty()).then(|| {
            format!(
                "git would commit {}, which Berth put here: delete that, or the `!` rule in \
                 .gitignore or info/exclude that includes it",
                name_some(&exposed)
            )
        });
        Ok(Upkeep { changed, problem })
    };
    upkeep().unwrap_or_else(|error: Error| Upkeep {
        changed: false,
        problem: Some(format!("git may commit what Berth put here: {error}")),
    })
}

/// The files whose change calls for [`maintain`] in a checkout.
pub fn sources(top: &Path, git_dir: &Path) -> Vec<PathBuf> {
    let both = Excludes::around(top).into_iter().chain([Excludes::new(top, git_dir)]);
    both.flat_map(|excludes| excludes.sources()).collect()
}

/// Clears away the rules of a worktree that has been deleted. What a failure leaves is harmless,
/// and goes with a later scan or removal.
pub fn forget(site: &Site) {
    if let Some(outer) = Excludes::around(&site.path) {
        let _ = outer.update(|_| {});
    }
    let _ = file::drop_dead_includes(&site.repo.common);
}

/// The first few paths, for a message.
pub fn name_some(paths: &[PathBuf]) -> String {
    const NAMED: usize = 5;
    let named: Vec<_> = paths.iter().take(NAMED).map(|path| format!("{path:?}")).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
