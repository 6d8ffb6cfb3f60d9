//! A program on a disk that stalls, with its code no longer in the page cache.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::Advice;

use super::{Disk, Kind, Sandbox, ext4};

impl Sandbox {
    /// Mounts a new disk with a copy of `program` on it, and gives the path of that copy. Only on
    /// [`Kind::Fuse`] does a stall hold reads, and so the loading of code.
    pub fn disk_with_program(&self, kind: Kind, program: &Path) -> Result<(Disk, PathBuf)> {
        let disk = Disk::mount(kind, ext4::IMAGE_BYTES + program.metadata()?.len())?;
        let copy = disk.path().join(program.file_name().context("the program has no name")?);
        // By another process: a fork of this one could keep the copy open, and so from running.
        ext4::run(Command::new("cp").arg(program).arg(&copy))?;
        Ok((disk, copy))
    }
}

/// Drops one file's pages from the page cache, as memory pressure would. A page that a process has
/// mapped may stay. Call it before the stall.
pub fn evict(path: &Path) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    // Only pages that have been written back can be dropped.
    file.sync_all()?;
    Ok(rustix::fs::fadvise(&file, 0, None, Advice::DontNeed)?)
}
