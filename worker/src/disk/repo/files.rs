//! Lists and reads files. The kernel keeps every path, and every link in it, inside the worktree.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::error::quote;
use berth_shared::ipc::editing::StatFile;
use berth_shared::ipc::repo::{ListFolder, ReadFile};
use berth_shared::methods::{FileContent, FileEntry, FileKind, FileStatus, Listing};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, filename, limits};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::cannot;

fn outside(path: &str) -> Error {
    Error::new(Code::OutsideWorktree, format!("{} leads out of the worktree", quote(path)))
        .hint("give a path from the top of the worktree, through no link that leaves it")
}

/// Checks a client's path; the top is `.`.
pub fn relative(path: &str) -> Result<PathBuf> {
    if path.contains('\0') || path.len() > limits::PATH_BYTES {
        return Err(Error::invalid(format!("{} is not a path", quote(path))));
    }
    let decoded = filename::decode(if path.is_empty() { "." } else { path });
    let plain =
        decoded.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if plain { Ok(decoded) } else { Err(outside(path)) }
}

/// Opens a file or a folder for reading, if its path stays inside `root`.
pub fn open(root: &Path, path: &str, flags: OFlags) -> Result<OwnedFd> {
    let inner = relative(path)?;
    let top = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let top = rustix::fs::open(root, top, Mode::empty()).map_err(cannot("open", root))?;
    // Without NONBLOCK, opening a pipe waits for a writer.
    let flags = flags | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let confined = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
    rustix::fs::openat2(top, &inner, flags, Mode::empty(), confined).map_err(|cause| match cause {
        Errno::XDEV => outside(path),
        Errno::NOENT => Error::new(Code::NotFound, format!("{root:?} has no {}", quote(path))),
        Errno::NOTDIR | Errno::LOOP | Errno::NXIO | Errno::NAMETOOLONG => {
            Error::invalid(format!("cannot open {}: {cause}", quote(path)))
        }
        cause => cannot("open", &root.join(&inner))(cause),
    })
}

/// A folder's entries without `.git`, folders first, and at most [`limits::LISTED_FILES`] of them.
pub fn list(ListFolder { root, path }: &ListFolder) -> Result<Listing> {
    let folder = open(root, path, OFlags::DIRECTORY)?;
    let (mut entries, mut truncated) = (Vec::new(), false);
    for entry in Dir::read_from(&folder).map_err(cannot("list", root))? {
        let entry = entry.map_err(cannot("list", root))?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." || name == ".git" {
            continue;
        }
        if entries.len() == limits::LISTED_FILES {
            truncated = true;
            break;
        }
        let Ok(stat) = rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) else {
            continue;
        };
        let (kind, size) = kind_and_size(&stat);
        entries.push(FileEntry { name: filename::encode(name), kind, size });
    }
    entries.sort_by_cached_key(|entry| (entry.kind != FileKind::Directory, entry.name.clone()));
    Ok(Listing { entries, truncated })
}

fn kind_and_size(stat: &rustix::fs::Stat) -> (FileKind, u64) {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => (FileKind::Directory, 0),
        FileType::RegularFile => (FileKind::File, stat.st_size as u64),
        FileType::Symlink => (FileKind::Link, 0),
        _ => (FileKind::Other, 0),
    }
}

/// What a path leads to.
pub fn stat(StatFile { root, path }: &StatFile) -> Result<FileStatus> {
    let stat =
        rustix::fs::fstat(open(root, path, OFlags::empty())?).map_err(cannot("read", root))?;
    let (kind, size) = kind_and_size(&stat);
    let millis =
        (stat.st_mtime.max(0) as u64).saturating_mul(1000) + stat.st_mtime_nsec / 1_000_000;
    Ok(FileStatus { kind, size, modified_at: Timestamp::from_millis(millis) })
}

/// Up to [`limits::READ_BYTES`] of a regular file, from `offset` on.
pub fn read(ReadFile { root, path, offset }: &ReadFile) -> Result<FileContent> {
    let mut file = File::from(open(root, path, OFlags::empty())?);
    let full = root.join(path);
    let meta = file.metadata().map_err(cannot("read", &full))?;
    if !meta.is_file() {
        return Err(Error::invalid(format!("{} is not a regular file", quote(path))));
    }
    let (size, mut bytes) = (meta.len(), Vec::new());
    let offset = file.seek(SeekFrom::Start(size.min(*offset))).map_err(cannot("read", &full))?;
    file.take(limits::READ_BYTES as u64).read_to_end(&mut bytes).map_err(cannot("read", &full))?;
    Ok(content(bytes, offset, size))
}

/// The reply for the bytes at `offset` of a file of `size` bytes.
pub(super) fn content(mut bytes: Vec<u8>, offset: u64, size: u64) -> FileContent {
    let truncated = bytes.len() == limits::READ_BYTES && offset + (bytes.len() as u64) < size;
    // A character that the limit has cut in two goes with the next read.
    if let Err(cut) = std::str::from_utf8(&bytes)
        && cut.error_len().is_none()
        && truncated
    {
        bytes.truncate(cut.valid_up_to());
    }
    let text = std::str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    FileContent {
        text: text.map(str::to_owned),
        data: text.is_none().then(|| BASE64_STANDARD.encode(&bytes)),
        size,
        next: truncated.then_some(offset + bytes.len() as u64),
        truncated,
    }
}
