//! Holds what arrives in a worktree while it is being deleted, until that goes into a rescue.
//!
//! A server that keeps making its data folder again would outrun a rescue, which syncs and may
//! copy. It does not outrun a rename to a folder beside the worktree.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use berth_shared::Result;
use berth_shared::ipc::repo::{Delete, Inspect, Site};
use berth_shared::worktree::Rescue;
use sha2::{Digest, Sha256};

use super::findings::Findings;
use super::{ignored, save};
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{cannot, layout};

/// A folder beside the worktree, laid out like it. It exists only while it holds something.
pub struct Aside<'a> {
    site: &'a Site,
    pub folder: PathBuf,
}

impl<'a> Aside<'a> {
    /// The holding folder of a worktree. It is always the same one, so that a retry finds what a
    /// crash left there.
    pub fn of(site: &'a Site) -> Self {
        let digest = Sha256::digest(site.path.as_os_str().as_bytes());
        Self { site, folder: site.path.with_file_name(format!(".berth-arrivals-{digest:.16x}")) }
    }

    /// Moves `name` out of the open folder `parent`. `path` is its full path. A later arrival
    /// with the same name gets a number, as in `log.~2~`.
    pub fn take(&self, parent: BorrowedFd, name: &OsStr, path: &Path) -> io::Result<()> {
        let inside = path.strip_prefix(&self.site.path).map_err(io::Error::other)?;
        let above = inside.parent().ok_or(io::Error::other("another folder took its place"))?;
        if !layout::is_folder(&self.folder) {
            DirBuilder::new().mode(0o700).create(&self.folder)?;
        }
        let mut dir = self.folder.clone();
        // Step by step, so that no link which was set aside earlier is followed.
        for step in above {
            dir.push(step);
            if !layout::is_folder(&dir) {
                fs::create_dir(&dir)?;
            }
        }
        let plain = dir.join(name);
        let numbered = (2_u32..).map(|number| plain.with_added_extension(format!("~{number}~")));
        let mut names = std::iter::once(plain.clone()).chain(numbered);
        let free = names.find(|to| to.symlink_metadata().is_err()).unwrap_or_default();
        match rustix::fs::renameat(parent, name, rustix::fs::CWD, free) {
            Ok(()) | Err(rustix::io::Errno::NOENT) => Ok(()),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Saves all that it holds, if anything.
    pub fn save(&self, job: &Delete) -> Result<Option<Rescue>> {
        if !layout::folder_exists(&self.folder)? {
            return Ok(None);
        }
        let walker = Walker::new(&self.folder);
        let mut found = Findings::default();
        let mut unreadable = walker.visit(Path::new(""), |entry| {
            if entry.kind.is_dir() {
                found.keep(&entry.path, ignored::size(&walker, &entry.path));
            } else {
                found.unverified(&entry.path, "arrived during the deletion".to_owned());
            }
            false
        });
        if let Some((_, cause)) = unreadable.pop() {
            return Err(cannot("read", &self.folder)(cause));
        }
        if found.files.is_empty() && found.kept_folders.is_empty() {
            return Ok(None);
        }
        let check = Inspect {
            site: job.site.clone(),
            copies: Default::default(),
            cleared: Some(job.cleared.clone()),
            save_as: Some(job.save_as.clone()),
            refuse_losses: false,
            disposable: Vec::new(),
            origin: job.origin.clone(),
            workers: Vec::new(),
        };
        save::save(&check, &walker, &found, &job.save_as).map(Some)
    }
}
