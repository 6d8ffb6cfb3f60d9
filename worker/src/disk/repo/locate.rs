//! Finds a repository, whatever its layout, and finds it again after it has moved.

use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::{Locate, Location, RepoKind};
use berth_shared::{Code, Error, Result};

use super::git::{self, Git};
use super::layout;

/// Finds the repository that holds a path. The main checkout of a bare one is left to a survey.
pub fn locate(Locate { path }: &Locate) -> Result<Location> {
    let refuse = |why: &str| Error::new(Code::NotARepository, format!("{path:?} {why}"));
    let dir = path.canonicalize().map_err(|cause| refuse(&format!("cannot be opened: {cause}")))?;
    if !dir.is_dir() {
        return Err(refuse("is not a folder"));
    }
    // The folder around a `.bare` usually has a `.git` file that leads there, but need not.
    let inner = dir.join(".bare");
    let has_only_store = !dir.join(".git").exists() && layout::is_git_dir(&inner);
    let git_dir = ask(if has_only_store { &inner } else { &dir }, "--absolute-git-dir");
    let git_dir = git_dir.map_err(|error| {
        if !error.message.contains("not a git repository") {
            return error;
        }
        refuse("is not in a git repository").hint("run `git init` there, or name a clone")
    })?;
    let common = layout::common_dir_of(&git_dir);
    let bare = Git::discover(&common).line(["config", "--bool", "--default=false", "core.bare"])?;
    let location = if bare == "true" {
        let folder = folder_of_store(&common);
        Location { main: folder.clone(), common, kind: RepoKind::Bare { folder } }
    } else {
        // Seen from a linked worktree, the main checkout is above the git directory, or named in it.
        let starts = [Some(dir.as_path()), common.parent(), Some(&common)].into_iter().flatten();
        let main = starts
            .filter_map(|start| ask(start, "--show-toplevel").ok())
            .find(|top| layout::git_dir_of(top).as_ref() == Some(&common))
            .ok_or_else(|| {
                refuse("belongs to a repository whose main checkout cannot be found")
                    .hint("name the main checkout")
                    .with("gitDir", &common)
            })?;
        with_superproject(Location::new(main, common))
    };
    let paths = [&location.main, &location.common];
    if let Some(odd) = paths.into_iter().find(|path| path.to_str().is_none()) {
        return Err(Error::invalid(format!("the path {odd:?} is not UTF-8")).hint("rename it"));
    }
    Ok(location)
}

/// Where a known repository is now; `None` if it is gone. After a `mv` and `git worktree repair`,
/// those of its `worktrees` that have stayed lead to it.
pub fn follow<'a>(
    before: &Location,
    worktrees: impl Iterator<Item = &'a PathBuf>,
) -> Option<Location> {
    let at = |path: &Path| locate(&Locate { path: path.to_owned() }).ok();
    if !layout::is_git_dir(&before.common) {
        // Not the main checkout, nor one that holds a clone of its own by now.
        let is_linked = |path: &&PathBuf| {
            layout::git_dir_of(path).and_then(|admin| layout::folder_of(&admin)).as_ref()
                == Some(*path)
        };
        return worktrees.filter(is_linked).find_map(|path| at(path));
    }
    if before.is_bare() {
        return Some(before.clone());
    }
    // `git mv` moves the checkout of a submodule, and notes the new place in its git directory.
    let moved = if layout::is_folder(&before.main) { None } else { at(&before.common) };
    Some(moved.unwrap_or_else(|| with_superproject(before.clone())))
}

fn ask(dir: &Path, what: &str) -> Result<PathBuf> {
    let bytes = Git::discover(dir).run(["rev-parse", what])?;
    Ok(layout::resolve(git::path(bytes.strip_suffix(b"\n").unwrap_or(&bytes))))
}

/// The folder that a bare git directory shares with its worktrees, or else that directory itself.
fn folder_of_store(common: &Path) -> PathBuf {
    let is_around = |parent: &&Path| {
        common.ends_with(".bare") || layout::git_dir_of(parent).as_deref() == Some(common)
    };
    common.parent().filter(is_around).unwrap_or(common).to_owned()
}

/// Marks a repository as a submodule if a checkout above it keeps its git directory.
fn with_superproject(location: Location) -> Location {
    if location.common.starts_with(&location.main) {
        return location;
    }
    let keeps_it = |top: &&Path| {
        layout::git_dir_of(top).is_some_and(|dir| location.common.starts_with(dir.join("modules")))
    };
    let kind = match location.main.ancestors().skip(1).filter(keeps_it).last() {
        Some(top) => RepoKind::Submodule { superproject: top.to_owned() },
        None => RepoKind::Ordinary,
    };
    Location { kind, ..location }
}
