//! Walks a folder without following a link or entering another mount.

use std::collections::BTreeSet;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::mounts;

/// Visits what is below one folder, and leaves out the mount points there.
pub struct Walker {
    pub top: PathBuf,
    /// Mount points below the top, relative to it.
    pub mounts: BTreeSet<PathBuf>,
}

/// A file, folder or link that a walk has found.
pub struct Entry {
    /// Relative to the top.
    pub path: PathBuf,
    pub kind: FileType,
}

impl Entry {
    /// Whether it is a regular file or a link. Sockets, pipes and devices hold nothing to keep.
    pub fn has_content(&self) -> bool {
        self.kind.is_file() || self.kind.is_symlink()
    }
}

impl Walker {
    /// A walker for `top`, with the mount points as they are now.
    pub fn new(top: &Path) -> Self {
        let points = mounts::within(top).unwrap_or_default();
        let below = points.into_iter().filter(|point| !point.as_os_str().is_empty());
        Self { top: top.to_owned(), mounts: below.collect() }
    }

    /// The entries of one folder; none if it has just gone.
    fn list(&self, dir: &Path) -> io::Result<Vec<Entry>> {
        let entries = match fs::read_dir(self.top.join(dir)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut all = Vec::new();
        for entry in entries {
            let entry = entry?;
            let path = dir.join(entry.file_name());
            if !self.mounts.contains(&path) {
                all.push(Entry { path, kind: entry.file_type()? });
            }
        }
        Ok(all)
    }

    /// Shows `visit` all that is below `start`, but not inside a folder for which it says false.
    /// Returns the folders that could not be read.
    pub fn visit(
        &self,
        start: &Path,
        mut visit: impl FnMut(&Entry) -> bool,
    ) -> Vec<(PathBuf, io::Error)> {
        let (mut ahead, mut unreadable) = (vec![start.to_owned()], Vec::new());
        while let Some(dir) = ahead.pop() {
            match self.list(&dir) {
                Ok(entries) => {
                    let entered = entries.into_iter().filter(|e| visit(e) && e.kind.is_dir());
                    ahead.extend(entered.map(|entry| entry.path));
                }
                Err(cause) => unreadable.push((dir, cause)),
            }
        }
        unreadable
    }
}
