//! What a check for loss has found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use berth_shared::ipc::repo::Cleared;
use berth_shared::worktree::{KeptFolder, Loss, LossKind};
use berth_shared::{Code, Error, filename, limits};

use super::commits::Commits;

/// Keeps a worktree's record small. A path beyond these is only treated with more care.
const CLEARED_PATHS: usize = 2000;
/// The same for inodes, which are shorter.
const CLEARED_INODES: usize = 20_000;

/// All that exists only in a worktree, and what there may be deleted unsaved. Paths are relative to
/// the top of the worktree.
#[derive(Default)]
pub struct Findings {
    pub files: BTreeMap<PathBuf, (LossKind, Option<String>)>,
    /// Links, copies of the main checkout's files, untracked folders as such, and tracked files with
    /// a mode of their own. They are no work, but a rescue that is made for other reasons holds them
    /// too, so that the worktree comes back as it was.
    pub replaceable: BTreeSet<PathBuf>,
    /// Ignored folders and files that a tool can rebuild.
    pub disposable: BTreeSet<PathBuf>,
    /// All other wholly ignored folders: the kept ones, and those that hold nothing to keep.
    pub ignored_folders: BTreeSet<PathBuf>,
    /// What goes into the rescue whole and refuses no removal, each with its size: ignored folders,
    /// clean clones, and single files that may be the last of their kind. None is inside another.
    pub kept_folders: BTreeMap<PathBuf, u64>,
    /// The worktree's git directory, if git can read it.
    pub admin: Option<PathBuf>,
    pub commits: Option<Commits>,
    pub nested: Vec<Nested>,
    /// A git was killed, so another search may well find less.
    pub interruption: Option<Error>,
}

/// A submodule, or a repository that someone put inside the worktree.
pub struct Nested {
    pub path: PathBuf,
    pub git_dir: PathBuf,
    /// Its history goes with the worktree.
    pub doomed: bool,
    pub commits: Option<Commits>,
}

impl Findings {
    /// Whether `path` is a kept folder, or lies in one.
    pub fn is_kept(&self, path: &Path) -> bool {
        path.ancestors().any(|dir| self.kept_folders.contains_key(dir))
    }

    /// Has a folder or a file go into the rescue, unless it goes there inside another.
    pub fn keep(&mut self, dir: &Path, bytes: u64) {
        self.ignored_folders.insert(dir.to_owned());
        if !self.is_kept(dir) {
            let from_here = self.kept_folders.range(dir.to_owned()..).map(|(path, _)| path);
            let inner: Vec<_> =
                from_here.take_while(|path| path.starts_with(dir)).cloned().collect();
            for path in inner {
                self.kept_folders.remove(&path);
            }
            self.kept_folders.insert(dir.to_owned(), bytes);
        }
    }

    /// The kept folders for a reply, with those that are `moved` already, the largest first.
    pub fn listed_folders(&self, moved: BTreeMap<PathBuf, u64>) -> Vec<KeptFolder> {
        let mut folders = self.kept_folders.clone();
        folders.extend(moved);
        let mut listed: Vec<_> = folders
            .iter()
            .map(|(path, bytes)| KeptFolder { path: filename::encode(path), bytes: *bytes })
            .collect();
        listed.sort_by_key(|folder| std::cmp::Reverse(folder.bytes));
        listed.truncate(limits::LISTED_LOSSES);
        listed
    }

    /// What a deletion may take once all this is saved. The check began `at`, and saw `folders`.
    pub fn clearance(&self, at: SystemTime, folders: Option<Vec<(PathBuf, u64)>>) -> Cleared {
        let disposable = outermost(&self.disposable);
        let inodes = folders.map(|folders| {
            let checked = folders.into_iter().filter(|(dir, _)| !is_within(dir, &disposable));
            checked.map(|(_, inode)| inode).collect::<Vec<_>>()
        });
        Cleared {
            disposable: disposable.iter().map(filename::encode).collect(),
            kept: outermost(&self.ignored_folders).iter().map(filename::encode).collect(),
            folders: inodes.filter(|inodes| inodes.len() <= CLEARED_INODES),
            ..Cleared::at(at)
        }
    }

    /// The lost commits and files as a reply lists them, the gravest first.
    pub fn losses(&self) -> Vec<Loss> {
        let loss = |kind, path: &Path, detail| {
            let path = if path == Path::new("") { ".".to_owned() } else { filename::encode(path) };
            Loss { kind, path, detail }
        };
        let nested = self.nested.iter().map(|nested| (nested.path.as_path(), &nested.commits));
        let commits = [(Path::new(""), &self.commits)].into_iter().chain(nested).filter_map(
            |(path, commits)| {
                Some(loss(LossKind::Commits, path, Some(commits.as_ref()?.to_string())))
            },
        );
        let files = self.files.iter().map(|(path, (kind, why))| loss(*kind, path, why.clone()));
        let mut losses: Vec<_> = commits.chain(files).collect();
        losses.sort_by_key(|loss| loss.kind);
        losses
    }

    /// Records that `dir` could not be checked, so that all of it counts as work.
    pub fn failed(&mut self, dir: &Path, error: Error) {
        self.unverified(dir, error.message.clone());
        if error.code == Code::WorkerUnreachable {
            self.interruption = Some(error);
        }
    }

    /// Counts a file or a folder as work, since nothing vouches for it.
    pub fn unverified(&mut self, dir: &Path, why: String) {
        self.files.insert(dir.to_owned(), (LossKind::Unverified, Some(why)));
    }
}

/// Whether `path` is one of `folders`, or lies in one.
pub fn is_within(path: &Path, folders: &BTreeSet<PathBuf>) -> bool {
    path.ancestors().any(|dir| folders.contains(dir))
}

/// As many paths as a record holds, of those nearest to the top.
fn outermost(paths: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let mut paths: Vec<_> = paths.iter().collect();
    paths.sort_by_key(|path| path.components().count());
    paths.into_iter().take(CLEARED_PATHS).cloned().collect()
}
