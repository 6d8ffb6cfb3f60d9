//! The files that the kernel knows of, and those that are open. Reaching any passes the gate.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirEntryExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fuser::{FUSE_ROOT_ID, FileAttr, FileType};
use rustix::io::Errno;

use super::Gate;

/// A node is an `O_PATH` descriptor, which follows its file through renames, links and removal.
/// Its number is the file's inode number, which the descriptor keeps from being used again.
struct Node {
    file: File,
    lookups: u64,
}

pub(super) type Listing = Vec<(u64, FileType, OsString)>;

/// The mount's nodes by inode number, and its open files and listings by handle.
pub(super) struct Nodes {
    gate: Arc<Gate>,
    nodes: HashMap<u64, Node>,
    files: HashMap<u64, File>,
    /// Taken at the open, so that removing entries during a read skips none.
    listings: HashMap<u64, Listing>,
    last_handle: u64,
}

impl Nodes {
    /// A table that knows only `root`.
    pub(super) fn new(root: &Path, gate: Arc<Gate>) -> io::Result<Self> {
        let nodes = HashMap::from([(FUSE_ROOT_ID, Node { file: locate(root)?, lookups: 1 })]);
        Ok(Self { gate, nodes, files: HashMap::new(), listings: HashMap::new(), last_handle: 0 })
    }

    /// The `O_PATH` descriptor of a node. It blocks while the mount is stalled.
    pub(super) fn node(&self, number: u64) -> io::Result<&File> {
        self.gate.pass();
        Ok(&self.nodes.get(&number).ok_or(Errno::STALE)?.file)
    }

    /// A path that leads to a node wherever it has moved. It blocks while the mount is stalled.
    pub(super) fn path(&self, number: u64) -> io::Result<PathBuf> {
        Ok(format!("/proc/self/fd/{}", self.node(number)?.as_raw_fd()).into())
    }

    /// The path of `name` in the folder `parent`, which need not have such an entry.
    pub(super) fn child(&self, parent: u64, name: &OsStr) -> io::Result<PathBuf> {
        Ok(self.path(parent)?.join(name))
    }

    /// A node's present metadata, as FUSE reports it.
    pub(super) fn attributes(&self, number: u64) -> io::Result<FileAttr> {
        Ok(attributes(number, &self.node(number)?.metadata()?))
    }

    /// Counts one more lookup of the file at `path`, whose node is made if it is new.
    pub(super) fn look_up(&mut self, path: &Path) -> io::Result<FileAttr> {
        let file = locate(path)?;
        let metadata = file.metadata()?;
        self.nodes.entry(metadata.ino()).or_insert(Node { file, lookups: 0 }).lookups += 1;
        Ok(attributes(metadata.ino(), &metadata))
    }

    /// Takes back `lookups` of a node, and drops it when none is left.
    pub(super) fn forget(&mut self, number: u64, lookups: u64) {
        let Some(node) = self.nodes.get_mut(&number) else { return };
        node.lookups = node.lookups.saturating_sub(lookups);
        if node.lookups == 0 {
            self.nodes.remove(&number);
        }
    }

    /// Opens a backing file, and returns its new handle.
    pub(super) fn open(&mut self, path: &Path, flags: i32, mode: u32) -> io::Result<u64> {
        use rustix::fs::{Mode, OFlags};
        // The kernel has resolved links and placed appends already, and a node's path is a link.
        let handled = OFlags::NOFOLLOW | OFlags::APPEND | OFlags::DIRECT;
        let flags = (OFlags::from_bits_truncate(flags as u32) - handled) | OFlags::CLOEXEC;
        let file = rustix::fs::open(path, flags, Mode::from_raw_mode(mode))?;
        self.last_handle += 1;
        self.files.insert(self.last_handle, file.into());
        Ok(self.last_handle)
    }

    /// The open file with this handle. It blocks while the mount is stalled.
    pub(super) fn file(&self, handle: u64) -> io::Result<&File> {
        self.gate.pass();
        Ok(self.files.get(&handle).ok_or(Errno::BADF)?)
    }

    /// Reads all entries of a folder now, and returns the handle of that list.
    pub(super) fn open_listing(&mut self, number: u64) -> io::Result<u64> {
        let mut listing =
            [".", ".."].map(|name| (number, FileType::Directory, name.into())).to_vec();
        for entry in std::fs::read_dir(self.path(number)?)? {
            let entry = entry?;
            listing.push((entry.ino(), kind(&entry.metadata()?), entry.file_name()));
        }
        self.last_handle += 1;
        self.listings.insert(self.last_handle, listing);
        Ok(self.last_handle)
    }

    /// The entries that were read for this handle. It blocks while the mount is stalled.
    pub(super) fn listing(&self, handle: u64) -> io::Result<&Listing> {
        self.gate.pass();
        Ok(self.listings.get(&handle).ok_or(Errno::BADF)?)
    }

    /// Closes the file or the listing with this handle.
    pub(super) fn release(&mut self, handle: u64) {
        self.files.remove(&handle);
        self.listings.remove(&handle);
    }
}

fn locate(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)
}

fn kind(metadata: &Metadata) -> FileType {
    match metadata.mode() & libc::S_IFMT {
        libc::S_IFDIR => FileType::Directory,
        libc::S_IFLNK => FileType::Symlink,
        libc::S_IFSOCK => FileType::Socket,
        libc::S_IFIFO => FileType::NamedPipe,
        _ => FileType::RegularFile,
    }
}

fn attributes(ino: u64, metadata: &Metadata) -> FileAttr {
    let time =
        |seconds: i64, nanos| UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanos as u32);
    FileAttr {
        ino,
        size: metadata.size(),
        blocks: metadata.blocks(),
        atime: time(metadata.atime(), metadata.atime_nsec()),
        mtime: time(metadata.mtime(), metadata.mtime_nsec()),
        ctime: time(metadata.ctime(), metadata.ctime_nsec()),
        crtime: UNIX_EPOCH,
        kind: kind(metadata),
        perm: (metadata.mode() & 0o7777) as u16,
        nlink: metadata.nlink() as u32,
        uid: metadata.uid(),
        gid: metadata.gid(),
        rdev: 0,
        blksize: metadata.blksize() as u32,
        flags: 0,
    }
}
