//! The FUSE operations. Locks are not among them, so the kernel keeps those itself.

use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{
    FileAttr, Filesystem, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory, ReplyEmpty,
    ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, TimeOrNow,
};
use rustix::fs::{self, AtFlags, CWD, Mode, Timespec, Timestamps};

use super::nodes::Nodes;

/// The kernel caches no name or attribute, so that a stall holds every call.
const TTL: Duration = Duration::ZERO;

/// Answers each FUSE request by doing the same in the backing directory.
pub(super) struct Passthrough(pub(super) Nodes);

/// Runs a block that may use `?`, and answers with its value or its errno.
macro_rules! answer {
    ($reply:ident, $work:expr, $value:pat => $success:expr) => {{
        match (|| -> io::Result<_> { Ok($work) })() {
            Ok($value) => $success,
            Err(error) => $reply.error(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }};
}

impl Passthrough {
    /// Lets `make` create an entry, and answers with it.
    fn entry<E: Into<io::Error>>(
        &mut self,
        parent: u64,
        name: &OsStr,
        reply: ReplyEntry,
        make: impl FnOnce(&Path) -> Result<(), E>,
    ) {
        let made = || -> io::Result<FileAttr> {
            let path = self.0.child(parent, name)?;
            make(&path).map_err(Into::into)?;
            self.0.look_up(&path)
        };
        answer!(reply, made()?, attributes => reply.entry(&TTL, &attributes, 0));
    }
}

fn timespec(time: Option<TimeOrNow>) -> Timespec {
    match time {
        None => Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
        Some(TimeOrNow::Now) => Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW },
        Some(TimeOrNow::SpecificTime(time)) => {
            time.duration_since(UNIX_EPOCH).unwrap_or_default().try_into().unwrap_or_default()
        }
    }
}

impl Filesystem for Passthrough {
    fn lookup(&mut self, _: &Request, parent: u64, name: &OsStr, reply: ReplyEntry) {
        self.entry(parent, name, reply, |_| io::Result::Ok(()));
    }

    fn forget(&mut self, _: &Request, node: u64, lookups: u64) {
        self.0.forget(node, lookups);
    }

    fn getattr(&mut self, _: &Request, node: u64, _: Option<u64>, reply: ReplyAttr) {
        answer!(reply, self.0.attributes(node)?, attributes => reply.attr(&TTL, &attributes));
    }

    fn setattr(
        &mut self,
        _: &Request,
        node: u64,
        mode: Option<u32>,
        uid: Option<u32>,
        gid: Option<u32>,
        size: Option<u64>,
        atime: Option<TimeOrNow>,
        mtime: Option<TimeOrNow>,
        _: Option<SystemTime>,
        _: Option<u64>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<u32>,
        reply: ReplyAttr,
    ) {
        let change = || -> io::Result<FileAttr> {
            let path = self.0.path(node)?;
            if let Some(mode) = mode {
                fs::chmod(&path, Mode::from_raw_mode(mode))?;
            }
            if uid.is_some() || gid.is_some() {
                std::os::unix::fs::chown(&path, uid, gid)?;
            }
            if let Some(size) = size {
                std::fs::File::options().write(true).open(&path)?.set_len(size)?;
            }
            let times =
                Timestamps { last_access: timespec(atime), last_modification: timespec(mtime) };
            fs::utimensat(CWD, &path, &times, AtFlags::empty())?;
            self.0.attributes(node)
        };
        answer!(reply, change()?, attributes => reply.attr(&TTL, &attributes));
    }

    fn access(&mut self, _: &Request, node: u64, mask: i32, reply: ReplyEmpty) {
        let access = fs::Access::from_bits_truncate(mask as _);
        answer!(reply, fs::access(self.0.path(node)?, access)?, () => reply.ok());
    }

    fn readlink(&mut self, _: &Request, node: u64, reply: ReplyData) {
        answer!(reply, fs::readlinkat(self.0.node(node)?, "", [])?, to => reply.data(to.as_bytes()));
    }

    fn mknod(
        &mut self,
        _: &Request,
        parent: u64,
        name: &OsStr,
        mode: u32,
        _: u32,
        _: u32,
        reply: ReplyEntry,
    ) {
        let (kind, mode) = (fs::FileType::from_raw_mode(mode), Mode::from_raw_mode(mode));
        self.entry(parent, name, reply, |path| fs::mknodat(CWD, path, kind, mode, 0));
    }

    fn mkdir(
        &mut self,
        _: &Request,
        parent: u64,
        name: &OsStr,
        mode: u32,
        _: u32,
        reply: ReplyEntry,
    ) {
        self.entry(parent, name, reply, |path| fs::mkdir(path, Mode::from_raw_mode(mode)));
    }

    fn symlink(&mut self, _: &Request, parent: u64, name: &OsStr, to: &Path, reply: ReplyEntry) {
        self.entry(parent, name, reply, |path| fs::symlink(to, path));
    }

    fn link(&mut self, _: &Request, node: u64, parent: u64, name: &OsStr, reply: ReplyEntry) {
        let from = self.0.path(node);
        self.entry(parent, name, reply, |path| {
            io::Result::Ok(fs::linkat(CWD, from?, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
        });
    }

    fn unlink(&mut self, _: &Request, parent: u64, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, fs::unlink(self.0.child(parent, name)?)?, () => reply.ok());
    }

    fn rmdir(&mut self, _: &Request, parent: u64, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, fs::rmdir(self.0.child(parent, name)?)?, () => reply.ok());
    }

    fn rename(
        &mut self,
        _: &Request,
        parent: u64,
        name: &OsStr,
        new_parent: u64,
        new_name: &OsStr,
        flags: u32,
        reply: ReplyEmpty,
    ) {
        let (from, to) = (self.0.child(parent, name), self.0.child(new_parent, new_name));
        // As NFS does, which has none of them.
        if flags != 0 {
            return reply.error(libc::EINVAL);
        }
        answer!(reply, fs::rename(from?, to?)?, () => reply.ok());
    }

    fn open(&mut self, _: &Request, node: u64, flags: i32, reply: ReplyOpen) {
        answer!(reply, self.0.open(&self.0.path(node)?, flags, 0)?, handle => reply.opened(handle, 0));
    }

    fn create(
        &mut self,
        _: &Request,
        parent: u64,
        name: &OsStr,
        mode: u32,
        _: u32,
        flags: i32,
        reply: ReplyCreate,
    ) {
        let mut create = || -> io::Result<_> {
            let path = self.0.child(parent, name)?;
            Ok((self.0.open(&path, flags, mode)?, self.0.look_up(&path)?))
        };
        answer!(reply, create()?, (handle, made) => reply.created(&TTL, &made, 0, handle, 0));
    }

    fn read(
        &mut self,
        _: &Request,
        _: u64,
        handle: u64,
        offset: i64,
        size: u32,
        _: i32,
        _: Option<u64>,
        reply: ReplyData,
    ) {
        let mut data = vec![0; size as usize];
        answer!(reply, self.0.file(handle)?.read_at(&mut data, offset as u64)?, length => {
            reply.data(&data[..length]);
        });
    }

    fn write(
        &mut self,
        _: &Request,
        _: u64,
        handle: u64,
        offset: i64,
        data: &[u8],
        _: u32,
        _: i32,
        _: Option<u64>,
        reply: ReplyWrite,
    ) {
        answer!(reply, self.0.file(handle)?.write_all_at(data, offset as u64)?, () => {
            reply.written(data.len() as u32);
        });
    }

    fn flush(&mut self, _: &Request, _: u64, handle: u64, _: u64, reply: ReplyEmpty) {
        answer!(reply, self.0.file(handle).map(drop)?, () => reply.ok());
    }

    fn fsync(&mut self, _: &Request, _: u64, handle: u64, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.0.file(handle)?.sync_all()?, () => reply.ok());
    }

    fn release(
        &mut self,
        _: &Request,
        _: u64,
        handle: u64,
        _: i32,
        _: Option<u64>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.0.release(handle);
        reply.ok();
    }

    fn opendir(&mut self, _: &Request, node: u64, _: i32, reply: ReplyOpen) {
        answer!(reply, self.0.open_listing(node)?, handle => reply.opened(handle, 0));
    }

    fn readdir(
        &mut self,
        _: &Request,
        _: u64,
        handle: u64,
        offset: i64,
        mut reply: ReplyDirectory,
    ) {
        let listing = self.0.listing(handle);
        answer!(reply, listing?, listing => {
            for (next, (node, kind, name)) in (1..).zip(listing).skip(offset as usize) {
                let full = reply.add(*node, next, *kind, name);
                if full {
                    break;
                }
            }
            reply.ok();
        });
    }

    fn fsyncdir(&mut self, _: &Request, _: u64, handle: u64, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.0.listing(handle).map(drop)?, () => reply.ok());
    }

    fn releasedir(&mut self, _: &Request, _: u64, handle: u64, _: i32, reply: ReplyEmpty) {
        self.0.release(handle);
        reply.ok();
    }

    fn statfs(&mut self, _: &Request, node: u64, reply: ReplyStatfs) {
        answer!(reply, fs::fstatvfs(self.0.node(node)?)?, of => {
            let (block, name) = (of.f_bsize as u32, of.f_namemax as u32);
            reply.statfs(of.f_blocks, of.f_bfree, of.f_bavail, of.f_files, of.f_ffree, block, name, block);
        });
    }
}
