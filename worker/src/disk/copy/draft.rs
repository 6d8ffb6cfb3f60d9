//! A file that is being written, and takes the place of its destination only when it is whole.
//!
//! It has no name until then (`O_TMPFILE`), so the kernel frees it however its process ends. On a
//! filesystem without that, such as NFS, it has a hidden name, which dropping it removes.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use berth_shared::ids;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use super::{PERMISSION_BITS, not_regular};

/// A draft that will replace a file is flushed this often, so that its last flush stays within the
/// deadline of a step.
const FLUSH_BYTES: u64 = 16 << 20;
const GROUP_BITS: u32 = 0o070;
/// A draft is its owner's alone until it has the old file's group.
const PRIVATE_MODE: u32 = 0o600;

/// The new content of the file at one path.
pub struct Draft {
    path: PathBuf,
    file: File,
    /// Only where the filesystem cannot hold a file without one.
    name: Option<PathBuf>,
    length: u64,
    /// There is an old file, which a loss of power must not exchange for an empty one.
    replaces: bool,
}

impl Draft {
    /// Begins a file for `path`. A new one gets `mode`, less the umask. One that is replaced keeps
    /// its mode and group. Fails if the old one may not be written.
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let old = replaceable(path)?;
        let mode = if old.is_some() { PRIVATE_MODE } else { mode };
        let folder = path.parent().ok_or_else(not_regular)?;
        let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
        let mut draft = match rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)) {
            Ok(file) => Self::new(path, file.into(), None),
            Err(Errno::OPNOTSUPP | Errno::ISDIR) => Self::named(path, mode)?,
            Err(cause) => return Err(cause.into()),
        };
        if let Some(old) = old {
            draft.replaces = true;
            draft.take_access_of(&old);
        }
        Ok(draft)
    }

    /// Only root can keep another's ownership, and only a member the group. A different group gets
    /// no more than everyone had.
    fn take_access_of(&self, old: &Metadata) {
        let mut mode = old.mode() & PERMISSION_BITS;
        let _ = fchown(&self.file, None, Some(old.gid()));
        if !self.file.metadata().is_ok_and(|new| new.gid() == old.gid()) {
            mode &= !GROUP_BITS | (mode << 3);
        }
        // Some filesystems have no modes.
        let _ = self.file.set_permissions(Permissions::from_mode(mode));
        let _ = fchown(&self.file, Some(old.uid()), None);
    }

    fn named(path: &Path, mode: u32) -> io::Result<Self> {
        let name = hidden_name(path);
        let file = File::options().write(true).create_new(true).mode(mode).open(&name)?;
        Ok(Self::new(path, file, Some(name)))
    }

    fn new(path: &Path, file: File, name: Option<PathBuf>) -> Self {
        Self { path: path.to_owned(), file, name, length: 0, replaces: false }
    }

    /// The destination.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the last piece ended.
    pub fn len(&self) -> u64 {
        self.length
    }

    /// Writes a piece, which then is the end of the file.
    pub fn write(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.file.write_all_at(data, offset)?;
        self.length = offset + data.len() as u64;
        if self.replaces && self.length / FLUSH_BYTES > offset / FLUSH_BYTES {
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// Puts the file in its place, in one step.
    pub fn finish(mut self) -> io::Result<()> {
        self.file.set_len(self.length)?;
        // A network filesystem reports a failed write only at a flush.
        if self.replaces || self.name.is_some() {
            self.file.sync_data()?;
        }
        match &self.name {
            Some(name) => fs::rename(name, &self.path).map(|()| self.name = None),
            None => put_in_place(&self.path, |name| {
                let file = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                Ok(rustix::fs::linkat(CWD, file, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
            }),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(name);
        }
    }
}

/// The regular file at `path`, if there is one. Fails unless what is there may be replaced: a link,
/// or a file that may be written.
pub fn replaceable(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Ok(old) if old.is_file() => {
            rustix::fs::access(path, Access::WRITE_OK)?;
            Ok(Some(old))
        }
        Ok(old) if old.is_symlink() => Ok(None),
        Ok(_) => Err(not_regular()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause),
    }
}

/// Has `make` create `path`. If that is taken, it creates a name beside it, which then replaces it.
pub fn put_in_place(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match make(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            let name = hidden_name(path);
            make(&name)?;
            fs::rename(&name, path).inspect_err(|_| drop(fs::remove_file(&name)))
        }
        made => made,
    }
}

fn hidden_name(path: &Path) -> PathBuf {
    path.with_file_name(format!(".berth-cp-{}", ids::random_key()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_with_a_name_leaves_only_a_whole_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        for (finishes, expected) in [(false, "old"), (true, "new")] {
            let mut draft = Draft::named(&path, 0o644).unwrap();
            draft.write(0, b"new").unwrap();
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
            if finishes {
                draft.finish().unwrap()
            } else {
                drop(draft)
            }
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
            assert_eq!(fs::read_to_string(&path).unwrap(), expected);
        }
    }
}
