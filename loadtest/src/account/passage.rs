//! A way to the checkout and the binary, when they lie below a closed folder such as `/root`.
//!
//! In a mount namespace of this process's own, an empty tmpfs covers the closed folder, and the
//! needed paths are mounted back at their old names. No mode changes, the rest of the folder stays
//! out of reach, and no other process sees any of it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Mode;
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change};

use crate::sys;

/// Lets other users get to each of these canonical paths. It needs root.
pub(super) fn open(paths: &[PathBuf]) -> Result<()> {
    // Sorted, so that a folder is mounted before anything in it.
    let hidden: BTreeSet<_> = paths.iter().filter(|path| closed_ancestor(path).is_some()).collect();
    let Some(first) = hidden.first() else { return Ok(()) };
    let umask = rustix::process::umask(Mode::from_raw_mode(0o022));
    let outcome = mount_back(&hidden);
    rustix::process::umask(umask);
    outcome.with_context(|| {
        format!("only root can reach {}: move it to where others can", first.display())
    })
}

/// The highest folder above `path` that other users may not enter.
fn closed_ancestor(path: &Path) -> Option<&Path> {
    let is_closed = |folder: &&Path| folder.metadata().is_ok_and(|it| it.mode() & 0o001 == 0);
    path.ancestors().skip(1).filter(is_closed).last()
}

fn mount_back(paths: &BTreeSet<&PathBuf>) -> Result<()> {
    let working_directory = std::env::current_dir()?;
    sys::unshare_mounts()?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // Opened first, since their names lead nowhere once a folder above them is covered.
    let sources = paths.iter().map(File::open).collect::<Result<Vec<_>, _>>()?;
    for (path, source) in paths.iter().zip(sources) {
        if let Some(closed) = closed_ancestor(path) {
            mount("berth-passage", closed, "tmpfs", MountFlags::empty(), c"mode=755")?;
        }
        if path.exists() {
            continue;
        }
        if source.metadata()?.is_dir() {
            fs::create_dir_all(path)?;
        } else {
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            File::create_new(path)?;
        }
        mount_bind_recursive(format!("/proc/self/fd/{}", source.as_raw_fd()), *path)?;
    }
    // A working directory that is now covered still works, for root and by relative paths.
    let _ = std::env::set_current_dir(working_directory);
    Ok(())
}
