//! A few `stat` calls that show most of what happens in a repository.
//!
//! Git replaces a file by renaming a lock file over it, so the time of a folder stands for all
//! that git keeps in it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Location;

use crate::disk::repo::walk::Walker;
use crate::disk::repo::{excludes, hooks, layout};

/// Branch names with slashes make folders. Beyond this many, the periodic survey finds the change.
const REF_FOLDERS: usize = 256;

/// The inode and the change time; `None` for what is absent.
type Stamp = Option<(u64, i64, i64)>;

#[derive(PartialEq)]
struct Stamps(Vec<(PathBuf, Stamp)>);

impl Stamps {
    fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    fn hold(&self) -> bool {
        self.0.iter().all(|(path, before)| stamp(path) == *before)
    }
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()))
}

/// The inodes and change times of a repository's folders and key files at one moment.
pub struct Fingerprint {
    /// Refs, hooks and the list of worktrees.
    shared: Stamps,
    worktrees: BTreeMap<PathBuf, Stamps>,
}

impl Fingerprint {
    /// Stamps the refs, the hook files and each worktree as they are now.
    pub fn take(repo: &Location) -> Self {
        let mut paths = hooks::FILES.map(|name| repo.main.join(name)).to_vec();
        paths.extend(["", "worktrees", "reftable", "refs"].map(|name| repo.common.join(name)));
        Walker::new(&repo.common).visit(Path::new("refs"), |entry| {
            let taken = entry.kind.is_dir() && paths.len() < REF_FOLDERS;
            paths.extend(taken.then(|| repo.common.join(&entry.path)));
            taken
        });
        // Stamped before the list is read, so that a worktree made in between is not missed.
        let mut shared = Stamps::of(paths);
        let admins =
            std::fs::read_dir(repo.common.join("worktrees")).into_iter().flatten().flatten();
        let half_made = admins.map(|entry| entry.path()).filter(|dir| !dir.join("HEAD").exists());
        shared.0.extend(Stamps::of(half_made).0);
        let worktrees = checkouts(repo).map(|(path, admin)| {
            let mut paths = excludes::sources(&path, &admin);
            paths.extend([path.clone(), admin.join("gitdir"), admin.join("reftable"), admin]);
            (path, Stamps::of(paths))
        });
        Self { shared, worktrees: worktrees.collect() }
    }

    /// The folders of the worktrees that were there when it was taken.
    pub fn worktrees(&self) -> impl Iterator<Item = &PathBuf> {
        self.worktrees.keys()
    }

    /// Adds the worktrees that differ to `changed`, and says whether anything does.
    pub fn renew(&mut self, repo: &Location, changed: &mut BTreeSet<PathBuf>) -> bool {
        if self.shared.hold() && self.worktrees.values().all(Stamps::hold) {
            return false;
        }
        let before = std::mem::replace(self, Self::take(repo));
        let differs = |(path, now): &(&PathBuf, &Stamps)| before.worktrees.get(*path) != Some(now);
        changed.extend(self.worktrees.iter().filter(differs).map(|(path, _)| path.clone()));
        true
    }
}

/// The folder and the git directory of each worktree that can be named to the gateway.
pub fn checkouts(repo: &Location) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let all = layout::checkouts(repo, layout::linked(repo).unwrap_or_default()).into_iter();
    all.filter(|(path, _)| path.to_str().is_some())
}
