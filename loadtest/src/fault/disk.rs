//! A mounted disk that can be stalled or filled.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use rustix::mount::UnmountFlags;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::ext4::Ext4;
use super::fuse::Fuse;
use super::watchdog::SCRATCH;
use crate::account::as_root;
use crate::wait::patiently;

/// Beside the mount point: what holds the disk's content.
const BACKING: &str = "backing";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// A frozen ext4 image. Writers block, and survive SIGKILL; readers go on.
    Ext4,
    /// A FUSE mount that stops answering. Every call blocks: the first survives SIGKILL, because
    /// its request has been read, and the others can be killed unless they have a file open.
    Fuse,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Ext4, Self::Fuse];
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ext4 => "ext4",
            Self::Fuse => "fuse",
        })
    }
}

enum Device {
    Ext4(Ext4),
    Fuse(Fuse),
}

/// A mounted disk, which is thawed and unmounted when this is dropped. Hold no file open on it
/// during a stall: on FUSE, that would block every spawn of this process.
pub struct Disk {
    path: PathBuf,
    device: Device,
    _home: TempDir,
}

impl Disk {
    /// Mounts a new, empty disk. An ext4 disk has a size of `bytes`. A FUSE disk is as large as the
    /// sandbox's tmpfs.
    pub(super) fn mount(kind: Kind, bytes: u64) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("disk-").tempdir_in(SCRATCH)?;
        let (path, backing) = (home.path().join("mount"), home.path().join(BACKING));
        std::fs::create_dir(&path)?;
        let device = match kind {
            Kind::Ext4 => Device::Ext4(Ext4::mount(&backing, &path, bytes)?),
            Kind::Fuse => Device::Fuse(Fuse::mount(&backing, &path)?),
        };
        Ok(Self { path, device, _home: home })
    }

    /// Where it is mounted.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file behind an ext4 disk. A copy of it is what a power cut would leave.
    pub fn image(&self) -> PathBuf {
        self.path.with_file_name(BACKING)
    }

    /// Whether it is an ext4 image or a FUSE mount.
    pub fn kind(&self) -> Kind {
        match self.device {
            Device::Ext4(_) => Kind::Ext4,
            Device::Fuse(_) => Kind::Fuse,
        }
    }

    /// Stalls the disk until the result is dropped.
    pub fn stall(&self) -> Result<Stall<'_>> {
        self.set_stalled(true).with_context(|| format!("cannot stall {}", self.path.display()))?;
        Ok(Stall(self))
    }

    fn set_stalled(&self, stalled: bool) -> Result<()> {
        match &self.device {
            Device::Ext4(ext4) => ext4.set_frozen(stalled)?,
            Device::Fuse(fuse) => fuse.set_stalled(stalled),
        }
        Ok(())
    }

    /// Takes every free block of an ext4 disk, until [`Disk::make_room`].
    pub fn fill(&self) -> Result<()> {
        ensure!(matches!(self.device, Device::Ext4(_)), "only an ext4 disk has a size to fill");
        let mut ballast = File::options().create(true).append(true).open(self.ballast())?;
        // Writing back releases blocks that ext4 had reserved, so smaller pieces follow each sync.
        for piece in [1 << 20, 4096, 1] {
            let piece = vec![0; piece];
            let refusal =
                std::iter::repeat_with(|| ballast.write_all(&piece)).find_map(Result::err);
            if let Some(error) = refusal.filter(|error| error.kind() != ErrorKind::StorageFull) {
                return Err(error.into());
            }
            rustix::fs::syncfs(&ballast)?;
        }
        Ok(())
    }

    /// Frees the blocks that [`Disk::fill`] took.
    pub fn make_room(&self) -> Result<()> {
        std::fs::remove_file(self.ballast())?;
        // The blocks are free only once the journal has committed.
        Ok(rustix::fs::syncfs(File::open(&self.path)?)?)
    }

    fn ballast(&self) -> PathBuf {
        self.path.join("ballast")
    }

    /// Starts a process that writes one file to the disk: the control that shows a stall is real.
    pub async fn witness(&self) -> Result<Witness> {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo; echo written > "$0/witness""#]).arg(&self.path);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let started = child.stdout.as_mut().context("no stdout")?.read_u8();
        patiently("the witness to start", started).await??;
        Ok(Witness(child))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Without a thaw, an unmounted ext4 would stay frozen where no watchdog can find it.
        let _ = self.set_stalled(false);
        let flags = UnmountFlags::FORCE | UnmountFlags::DETACH;
        let _ = as_root(|| rustix::mount::unmount(&self.path, flags));
    }
}

/// Keeps a disk stalled until it is dropped.
#[must_use = "the stall ends when this is dropped"]
pub struct Stall<'a>(&'a Disk);

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.set_stalled(false) {
            eprintln!("cannot end the stall of {}: {error}", self.0.path.display());
        }
    }
}

/// A process that tries to write one file to a disk.
pub struct Witness(Child);

impl Witness {
    /// Whether it has yet to finish its write.
    pub fn is_blocked(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Waits for its write to succeed.
    pub async fn finished(mut self) -> Result<()> {
        let status = patiently("the witness to write", self.0.wait()).await??;
        ensure!(status.success(), "the witness could not write: {status}");
        Ok(())
    }
}
