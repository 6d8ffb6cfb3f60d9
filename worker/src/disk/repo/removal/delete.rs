//! Deletes a worktree's folder, and then git's registration of it, without git's help.
//!
//! Every step is relative to an open folder, so a link that appears meanwhile leads nowhere.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use berth_shared::ipc::repo::{Cleared, Delete, Deleted, Forget, Site};
use berth_shared::{Code, Error, Result, filename, ids};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::{protect, written_after};
use crate::disk::repo::{cannot, excludes, layout};

/// One job's share of a long deletion, which sets how often progress is shown.
const SLICE: Duration = Duration::from_secs(1);
/// How often a folder is emptied before whoever keeps refilling it is left to win.
const PASSES: usize = 5;

pub fn delete(job: &Delete) -> Result<Deleted> {
    folder(&job.site, &job.cleared, Some(Instant::now() + SLICE))
}

pub fn all(site: &Site, cleared: &Cleared) -> Result<()> {
    folder(site, cleared, None).map(drop)
}

fn folder(site: &Site, cleared: &Cleared, until: Option<Instant>) -> Result<Deleted> {
    protect(site)?;
    let disposable = cleared.disposable.iter().map(|dir| site.path.join(filename::decode(dir)));
    let mut deletion = Deletion { disposable: disposable.collect(), until, files: 0 };
    let done = deletion.root(&site.path, Some(cleared.at))?;
    Ok(Deleted { files: deletion.files, done })
}

pub fn forget(Forget { site }: &Forget) -> Result<()> {
    protect(site)?;
    // Someone has made a worktree here again, while no gateway ran.
    if layout::git_dir_of(&site.path).is_some() {
        return Ok(());
    }
    registration(site)?;
    empty_shelf(site);
    Ok(())
}

/// Unlike `git worktree prune`, leaves alone the other worktrees whose folders are away.
pub fn registration(site: &Site) -> Result<()> {
    // Moved aside first, so that no git ever meets half of it.
    let trash = site.repo.common.join("berth/trash");
    if let Some(admin) = layout::admin(site)? {
        let aside = trash.join(format!("{:x}", u64::from_le_bytes(ids::random())));
        let moved = fs::create_dir_all(&trash).and_then(|()| fs::rename(&admin, aside));
        if moved.is_err() {
            // A full disk has no room for the trash, and is when people remove worktrees.
            Deletion::default().root(&admin, None)?;
        }
    }
    // What a failure leaves here goes with the next removal.
    let _ = Deletion::default().root(&trash, None);
    let _ = fs::remove_dir(site.repo.common.join("berth"));
    excludes::forget(site);
    Ok(())
}

/// Removes the folder that Berth made to hold a repository's worktrees, if that is empty now.
pub fn empty_shelf(site: &Site) {
    if let Some(shelf) = site.path.parent()
        && *shelf == site.repo.main.with_added_extension("worktrees")
    {
        let _ = fs::remove_dir(shelf);
    }
}

#[derive(Default)]
struct Deletion {
    disposable: HashSet<PathBuf>,
    until: Option<Instant>,
    files: u64,
}

impl Deletion {
    /// False if the time ran out. A file that was written after `checked` stops the deletion.
    fn root(&mut self, path: &Path, checked: Option<SystemTime>) -> Result<bool> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Error::internal(format!("{path:?} is no folder to delete")));
        };
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let parent = match rustix::fs::open(parent, flags, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(true),
            opened => opened.map_err(cannot("open", parent))?,
        };
        match path.symlink_metadata() {
            Ok(meta) if meta.is_file() => Err(failed(path, "a file has taken the folder's place")),
            Ok(meta) if meta.is_symlink() => self.entry(parent.as_fd(), name, path, None),
            _ => self.entry(parent.as_fd(), name, path, checked),
        }
    }

    fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &Path,
        checked: Option<SystemTime>,
    ) -> Result<bool> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let held =
            match rustix::fs::openat2(parent, name, flags, Mode::empty(), ResolveFlags::NO_XDEV) {
                Err(Errno::NOENT) => return Ok(true),
                Err(Errno::XDEV) => {
                    return Err(failed(path, "it is a mount point").hint("unmount it"));
                }
                held => File::from(held.map_err(|cause| failed(path, cause))?),
            };
        let meta = held.metadata().map_err(|cause| failed(path, cause))?;
        if !meta.is_dir() {
            let has_content = meta.is_file() || meta.is_symlink();
            if has_content && checked.is_some_and(|at| written_after(&meta, at)) {
                return Err(failed(path, "it was written after the check for unsaved work"));
            }
            // On NFS an open file is renamed instead of deleted.
            drop(held);
            return match rustix::fs::unlinkat(parent, name, AtFlags::empty()) {
                Ok(()) | Err(Errno::NOENT) => {
                    self.files += 1;
                    Ok(self.until.is_none_or(|until| Instant::now() < until))
                }
                Err(cause) => Err(failed(path, cause)),
            };
        }
        // Some tools, such as Go, make their caches read-only.
        let mode = std::os::unix::fs::MetadataExt::mode(&meta);
        if mode & 0o700 != 0o700 {
            let itself = format!("/proc/self/fd/{}", held.as_raw_fd());
            let _ = rustix::fs::chmod(itself, Mode::from_raw_mode(mode | 0o700));
        }
        let checked = checked.filter(|_| !self.disposable.contains(path));
        for _ in 0..PASSES {
            for child in names(held.as_fd()).map_err(|cause| failed(path, cause))? {
                if !self.entry(held.as_fd(), &child, &path.join(&child), checked)? {
                    return Ok(false);
                }
            }
            match rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT) => return Ok(true),
                Err(Errno::NOTEMPTY) => {}
                Err(cause) => return Err(failed(path, cause)),
            }
        }
        Err(failed(path, "another process keeps writing into it"))
    }
}

/// With `.git` last, so that git still works in a folder whose deletion has failed.
fn names(folder: BorrowedFd) -> io::Result<Vec<OsString>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let opened: OwnedFd = match rustix::fs::openat(folder, ".", flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(Vec::new()),
        opened => opened?,
    };
    let mut names = Vec::new();
    for entry in Dir::new(opened)? {
        names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
    }
    names.retain(|name| name != "." && name != "..");
    names.sort_by_key(|name| name == ".git");
    Ok(names)
}

fn failed(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(Code::RemovalFailed, format!("cannot delete {path:?}: {why}"))
}
