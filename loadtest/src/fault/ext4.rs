//! An ext4 image on a loop device.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::account::{as_root, take_over};
use crate::sys;

/// Room for a store or a small repository, and quick to fill.
pub(super) const IMAGE_BYTES: u64 = 64 << 20;

/// A mounted image. [`Disk`](super::Disk) unmounts it.
pub(super) struct Ext4 {
    image: PathBuf,
    mount_point: PathBuf,
}

impl Ext4 {
    /// Makes an image of `bytes`, formats and mounts it, and gives its root to this account.
    pub(super) fn mount(image: &Path, mount_point: &Path, bytes: u64) -> Result<Self> {
        File::create_new(image)?.set_len(bytes)?;
        // No blocks are reserved for root, so the disk is full for every user at once.
        run(Command::new("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096"]).arg(image))?;
        // A loop device that `mount` sets up detaches itself with the last use of the filesystem.
        let mut mount = Command::new("mount");
        mount.args(["-n", "-t", "ext4", "-o", "loop"]).args([image, mount_point]);
        as_root(|| run(&mut mount))?;
        take_over(mount_point)?;
        Ok(Self { image: image.to_owned(), mount_point: mount_point.to_owned() })
    }

    /// Freezes or thaws the filesystem. Fails if the mount point is not of this image.
    pub(super) fn set_frozen(&self, frozen: bool) -> Result<()> {
        let root = self.open_root()?;
        Ok(as_root(|| sys::set_frozen(root, frozen))?)
    }

    /// Opens the mount point, and checks that our image is mounted there. A freeze acts on
    /// whichever filesystem holds a file, so without the check it could freeze another.
    fn open_root(&self) -> Result<File> {
        let root = File::open(&self.mount_point)?;
        let device = rustix::fs::fstat(&root)?.st_dev;
        let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
        let backing = format!("/sys/dev/block/{major}:{minor}/loop/backing_file");
        let backing = std::fs::read_to_string(backing).unwrap_or_default();
        ensure!(
            Path::new(backing.trim_end()) == self.image,
            "{} is not a mount of {}",
            self.mount_point.display(),
            self.image.display()
        );
        Ok(root)
    }
}

/// Runs a command to its end. An error holds what it printed.
pub(super) fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(())
}
