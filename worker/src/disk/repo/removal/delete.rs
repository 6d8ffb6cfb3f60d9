//! Deletes a worktree's folder, and then git's registration of it, without git's help.
//!
//! Every step is relative to an open folder, so a link that appears meanwhile leads nowhere.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use berth_shared::ipc::repo::{Cleared, Delete, Deleted, Forget, Site};
use berth_shared::{Code, Error, Result, filename, ids};
use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::aside::Aside;
use super::late::Checked;
use super::protect;
use crate::disk::repo::{cannot, excludes, layout};

/// One job's share of a long deletion, which sets how often progress is shown.
const SLICE: Duration = Duration::from_secs(1);
/// How often a folder is emptied before whoever keeps refilling it is left to win.
const PASSES: usize = 20;

/// Deletes for about one [`SLICE`], and says whether the folder is gone. What has arrived since the
/// check, and does not stop the deletion, goes into a rescue.
pub fn delete(job: &Delete) -> Result<Deleted> {
    protect(&job.site)?;
    let aside = Aside::of(&job.site);
    let mut deletion = Deletion {
        aside: Some(&aside),
        until: Some(Instant::now() + SLICE),
        ..Deletion::within(&job.site, &job.cleared)
    };
    let outcome = deletion.root(&job.site.path);
    if outcome == Ok(false) {
        return Ok(Deleted { files: deletion.files, done: false, rescue: None });
    }
    // Also after a failure: nothing may be left where nobody would look for it.
    let rescue = aside.save(job).map_err(|error| {
        error.hint(format!(
            "it waits in {:?}; fix that, and remove the worktree again",
            aside.folder
        ))
    })?;
    folder(&aside.folder)?;
    outcome.map(|done| Deleted { files: deletion.files, done, rescue })
}

/// Deletes the whole folder, and stops at anything that has arrived since the check.
pub fn all(site: &Site, cleared: &Cleared) -> Result<()> {
    protect(site)?;
    Deletion::within(site, cleared).root(&site.path).map(drop)
}

/// Deletes a folder of Berth's own, if it exists. It follows no link and enters no mount.
pub fn folder(path: &Path) -> Result<()> {
    Deletion::default().root(path).map(drop)
}

/// Drops git's registration of a worktree whose folder is gone.
pub fn forget(Forget { site }: &Forget) -> Result<()> {
    protect(site)?;
    // Someone has made a worktree here again, while no gateway ran.
    if layout::git_dir_of(&site.path).is_some() {
        return Ok(());
    }
    registration(site)?;
    remove_empty_parent(site);
    Ok(())
}

/// Deletes the git directory of this one worktree. Unlike `git worktree prune`, leaves alone the
/// other worktrees whose folders are away.
pub fn registration(site: &Site) -> Result<()> {
    // Moved aside first, so that no git ever meets half of it.
    let trash = site.repo.common.join("berth/trash");
    if let Some(admin) = layout::admin(site)? {
        let aside = trash.join(format!("{:x}", u64::from_le_bytes(ids::random())));
        let moved = fs::create_dir_all(&trash).and_then(|()| fs::rename(&admin, aside));
        if moved.is_err() {
            // A full disk has no room for the trash, and is when people remove worktrees.
            folder(&admin)?;
        }
    }
    // What a failure leaves here goes with the next removal.
    let _ = folder(&trash);
    let _ = fs::remove_dir(site.repo.common.join("berth"));
    excludes::forget(site);
    Ok(())
}

/// Removes the folder that Berth made to hold a repository's worktrees, if that is empty now.
pub fn remove_empty_parent(site: &Site) {
    if let Some(worktrees_dir) = site.path.parent()
        && *worktrees_dir == site.repo.worktrees_dir()
    {
        let _ = fs::remove_dir(worktrees_dir);
    }
}

/// One pass of a deletion, with the rules for what it may take. The default deletes everything.
#[derive(Default)]
struct Deletion<'a> {
    checked: Option<Checked>,
    /// The rule for each of these paths, and for what is below it.
    rules: HashMap<PathBuf, Rule>,
    /// The folders above a path that is spared.
    staying: HashSet<PathBuf>,
    aside: Option<&'a Aside<'a>>,
    /// Files of which one name has been deleted, which moves the change time as a rename does.
    unlinked: HashSet<u64>,
    until: Option<Instant>,
    files: u64,
}

/// What becomes of a file. Outside a cache, one that was moved in after the check is set aside.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// It is deleted, but stops the deletion if it was written after the check.
    Checked,
    /// It is in a kept folder: deleted, but set aside if it was written after the check.
    Kept,
    /// It is deleted whenever it was written.
    Disposable,
    /// It stays, for a later round.
    Spared,
}

impl Deletion<'_> {
    /// Takes only what `cleared` allows.
    fn within(site: &Site, cleared: &Cleared) -> Self {
        let full = |path: &String| site.path.join(filename::decode(path));
        let mut spared: Vec<_> = cleared.unsaved.iter().map(full).collect();
        if !spared.is_empty() {
            spared.push(site.path.join(".git"));
        }
        let staying = spared.iter().flat_map(|path| path.ancestors()).map(Path::to_owned).collect();
        let mut rules = HashMap::new();
        rules.extend(cleared.disposable.iter().map(|path| (full(path), Rule::Disposable)));
        rules.extend(cleared.kept.iter().map(|path| (full(path), Rule::Kept)));
        rules.extend(spared.into_iter().map(|path| (path, Rule::Spared)));
        Self { checked: Some(Checked::new(cleared)), rules, staying, ..Self::default() }
    }

    /// Deletes the folder `path`. Returns false if the time ran out first.
    fn root(&mut self, path: &Path) -> Result<bool> {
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
            Ok(meta) if meta.is_symlink() => {
                self.entry(parent.as_fd(), name, path, Rule::Disposable)
            }
            _ => self.entry(parent.as_fd(), name, path, Rule::Checked),
        }
    }

    fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &Path,
        inherited: Rule,
    ) -> Result<bool> {
        let rule = self.rules.get(path).copied().unwrap_or(inherited);
        if rule == Rule::Spared {
            return Ok(true);
        }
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
            // On NFS an open file is renamed instead of deleted.
            drop(held);
            self.file(parent, name, path, &meta, rule)?;
            return Ok(self.until.is_none_or(|until| Instant::now() < until));
        }
        // Some tools, such as Go, make their caches read-only.
        if meta.mode() & 0o700 != 0o700 {
            let itself = format!("/proc/self/fd/{}", held.as_raw_fd());
            let _ = rustix::fs::chmod(itself, Mode::from_raw_mode(meta.mode() | 0o700));
        }
        let stays = self.staying.contains(path);
        if !stays && self.check(rule).is_some_and(|checked| checked.is_new_folder(&meta)) {
            if rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR).is_err() {
                self.set_aside(parent, name, path)?;
            }
            return Ok(true);
        }
        for _ in 0..PASSES {
            for child in names(held.as_fd()).map_err(|cause| failed(path, cause))? {
                if !self.entry(held.as_fd(), &child, &path.join(&child), rule)? {
                    return Ok(false);
                }
            }
            if stays {
                return Ok(true);
            }
            match rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT) => return Ok(true),
                Err(Errno::NOTEMPTY) => {}
                Err(cause) => return Err(failed(path, cause)),
            }
        }
        Err(failed(path, "another process keeps writing into it"))
    }

    fn file(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &Path,
        meta: &Metadata,
        rule: Rule,
    ) -> Result<()> {
        if let Some(checked) = self.check(rule).filter(|_| meta.is_file() || meta.is_symlink()) {
            let is_written = checked.is_written(meta);
            if is_written && rule == Rule::Checked {
                return Err(failed(path, "it was written after the check for unsaved work"));
            }
            if is_written || (checked.is_touched(meta) && !self.unlinked.contains(&meta.ino())) {
                return self.set_aside(parent, name, path);
            }
        }
        match rustix::fs::unlinkat(parent, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => self.files += 1,
            Err(cause) => return Err(failed(path, cause)),
        }
        self.unlinked.extend((meta.nlink() > 1).then(|| meta.ino()));
        Ok(())
    }

    /// The check that a path under this rule is held against.
    fn check(&self, rule: Rule) -> Option<&Checked> {
        self.checked.as_ref().filter(|_| rule != Rule::Disposable)
    }

    fn set_aside(&self, parent: BorrowedFd, name: &OsStr, path: &Path) -> Result<()> {
        const LATE: &str = "it arrived after the check for unsaved work";
        let aside = self.aside.ok_or_else(|| failed(path, LATE))?;
        let taken = aside.take(parent, name, path);
        taken.map_err(|cause| failed(path, format_args!("{LATE}, and cannot be saved: {cause}")))
    }
}

/// The names in a folder, with `.gitignore` and `.git` last, so that git still works in a folder
/// whose deletion has failed.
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
    names.sort_by_key(|name| (name == ".git", name == ".gitignore"));
    Ok(names)
}

fn failed(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(Code::RemovalFailed, format!("cannot delete {path:?}: {why}"))
}
