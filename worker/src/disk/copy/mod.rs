//! One end of a copy: a disk worker runs it for the server, and the command line for its own machine.

mod draft;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ipc::disk::{AnyJob, CopyFiles};
use berth_shared::methods::{Copied, CopyEntry, CopyStep, FileKind};
use berth_shared::{Code, Error, Result, filename, ipc, limits};
use rustix::fs::{Mode, OFlags, PROC_SUPER_MAGIC};

use self::draft::{Draft, put_in_place, replaceable};

const PERMISSION_BITS: u32 = 0o777;
/// A folder that its owner could not write to could not be filled.
const OWNER_BITS: u32 = 0o700;

/// Takes the steps of one copy. Dropping it drops the file that it was writing.
#[derive(Default)]
pub struct Copier {
    draft: Option<Draft>,
    /// The path and size of the file that was finished last, to know a repeat of its last piece.
    finished: Option<(PathBuf, u64)>,
}

/// Answers `job` and those that follow it on `link`, until the gateway hangs up.
pub(super) fn serve(mut link: UnixStream, mut job: CopyFiles) -> io::Result<()> {
    let mut copier = Copier::default();
    loop {
        let outcome = copier.take_step(&filename::decode(&job.path), job.step);
        ipc::write_json(&mut link, &outcome)?;
        match ipc::read_json(&mut link) {
            Ok(AnyJob::CopyFiles(next)) => job = next,
            _ => return Ok(()),
        }
    }
}

impl Copier {
    /// Does one step to `path`. It blocks for as long as the disk does.
    pub fn take_step(&mut self, path: &Path, step: CopyStep) -> Result<Copied> {
        let done = Copied { path: filename::encode(path), ..Copied::default() };
        match step {
            CopyStep::Stat {} => stat(path).map_err(cannot("find", path)),
            CopyStep::List { after } => list(path, &after, done).map_err(cannot("list", path)),
            CopyStep::Read { length, .. } if length > limits::COPY_PIECE_BYTES => {
                let most = limits::COPY_PIECE_BYTES;
                Err(Error::invalid(format!("a piece has at most {most} bytes")))
            }
            CopyStep::Read { offset, length } => {
                read(path, offset, length, done).map_err(cannot("read", path))
            }
            CopyStep::Write { offset, data, mode, last } => {
                let data = BASE64_STANDARD
                    .decode(data)
                    .map_err(|cause| Error::invalid(format!("data is not base64: {cause}")))?;
                let written = self.write(path, offset, &data, mode & PERMISSION_BITS, last);
                Ok(Copied { bytes: written.map_err(cannot("write", path))?, ..done })
            }
            CopyStep::Mkdir { mode } => {
                make_folder(path, mode).map(|()| done).map_err(cannot("make the folder", path))
            }
            CopyStep::Link { target } => {
                let target = filename::decode(&target);
                let make = |name: &Path| std::os::unix::fs::symlink(&target, name);
                let linked = replaceable(path).and_then(|_| put_in_place(path, make));
                linked.map(|()| done).map_err(cannot("make the link", path))
            }
            CopyStep::End {} => {
                self.draft = None;
                Ok(done)
            }
        }
    }

    /// Returns how many bytes of the file are held now. A failure drops the draft.
    fn write(
        &mut self,
        path: &Path,
        offset: u64,
        data: &[u8],
        mode: u32,
        is_last: bool,
    ) -> io::Result<u64> {
        let end = offset.saturating_add(data.len() as u64);
        let mut draft = match self.draft.take() {
            _ if offset == 0 => Draft::create(path, mode)?,
            Some(draft) if draft.path() == path && offset <= draft.len() => draft,
            None if is_last && self.finished == Some((path.to_owned(), end)) => return Ok(end),
            _ => return Ok(0),
        };
        self.finished = None;
        draft.write(offset, data)?;
        if is_last {
            draft.finish()?;
            self.finished = Some((path.to_owned(), end));
        } else {
            self.draft = Some(draft);
        }
        Ok(end)
    }
}

/// A path at which nothing is yet must at least be in a folder that exists.
fn stat(path: &Path) -> io::Result<Copied> {
    match (fs::metadata(path), path.parent(), path.file_name()) {
        (Ok(metadata), ..) => {
            if !metadata.is_dir() && leads_to_open_file(path)? {
                let message = "it stands for a process's open file, and is no file of its own";
                return Err(io::Error::new(ErrorKind::InvalidInput, message));
            }
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            Ok(Copied {
                path: filename::encode(real_path(path)?),
                entry: Some(describe(path, &metadata)?),
                identity: Some(format!("{}:{}:{}", boot.trim(), metadata.dev(), metadata.ino())),
                ..Copied::default()
            })
        }
        (Err(cause), Some(folder), Some(name)) if cause.kind() == ErrorKind::NotFound => {
            let real = real_path(&Path::new(".").join(folder))?.join(name);
            Ok(Copied { path: filename::encode(real), ..Copied::default() })
        }
        (Err(cause), ..) => Err(cause),
    }
}

/// Whether `path` ends at a link like `/proc/self/fd/1`, as `/dev/stdout` does. A file that took
/// the place of what that names would not reach the process, and would destroy what it has written.
fn leads_to_open_file(path: &Path) -> io::Result<bool> {
    /// As many as the kernel follows.
    const MOST_LINKS: usize = 40;
    let mut path = Path::new(".").join(path);
    for _ in 0..MOST_LINKS {
        let (Ok(target), Some(folder)) = (fs::read_link(&path), path.parent()) else { break };
        // The links at the top of /proc, such as `mounts`, are ordinary ones.
        if rustix::fs::statfs(folder)?.f_type == PROC_SUPER_MAGIC
            && fs::canonicalize(folder)? != Path::new("/proc")
        {
            return Ok(true);
        }
        path = folder.join(target);
    }
    Ok(false)
}

/// `path` without links. Below `/proc/PID/root`, their text can name another file than they reach.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(path)?;
    let inode = |path| fs::metadata(path).map(|it| (it.dev(), it.ino()));
    if path.starts_with("/proc") && inode(path)? != inode(&real)? {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is in another mount namespace"));
    }
    Ok(real)
}

fn list(folder: &Path, after: &str, done: Copied) -> io::Result<Copied> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(filename::encode(entry?.file_name())));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| name.as_str() > after);
    names.sort_unstable();
    let mut entries = Vec::new();
    for name in names {
        if entries.len() == limits::LISTED_FILES {
            return Ok(Copied { entries, truncated: true, ..done });
        }
        let path = folder.join(filename::decode(&name));
        match fs::symlink_metadata(&path).and_then(|metadata| describe(&path, &metadata)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            entry => entries.push(entry?),
        }
    }
    Ok(Copied { entries, ..done })
}

fn read(path: &Path, offset: u64, length: u32, done: Copied) -> io::Result<Copied> {
    // Opening a FIFO would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(not_regular());
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut data = Vec::with_capacity(length as usize);
    (&file).take(length.into()).read_to_end(&mut data)?;
    let [before, after] = [&metadata, &file.metadata()?]
        .map(|it| format!("{}-{}.{}", it.len(), it.ctime(), it.ctime_nsec()));
    // The number of an inode alone is soon used again.
    let birth =
        metadata.created().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
    Ok(Copied {
        bytes: data.len() as u64,
        entry: Some(describe(path, &metadata)?),
        data: Some(BASE64_STANDARD.encode(data)),
        identity: Some(format!("{}-{}", metadata.ino(), birth.unwrap_or_default().as_nanos())),
        version: (before == after).then_some(after),
        ..done
    })
}

/// A link to a folder does not count as one, so that nothing is written outside the copied tree.
fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    match DirBuilder::new().mode(mode & PERMISSION_BITS | OWNER_BITS).create(path) {
        Err(_) if fs::symlink_metadata(path).is_ok_and(|there| there.is_dir()) => Ok(()),
        made => made,
    }
}

fn describe(path: &Path, metadata: &Metadata) -> io::Result<CopyEntry> {
    let kind = match metadata.file_type() {
        kind if kind.is_dir() => FileKind::Directory,
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    };
    let target = (kind == FileKind::Link).then(|| fs::read_link(path)).transpose()?;
    Ok(CopyEntry {
        name: filename::encode(path.file_name().unwrap_or_default()),
        kind,
        size: metadata.len(),
        mode: metadata.mode() & PERMISSION_BITS,
        target: target.map(filename::encode),
    })
}

fn not_regular() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")
}

/// `doing` completes "cannot ... the path".
fn cannot(doing: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let error = Error::storage(format_args!("{doing} {path:?}"), &cause);
        let code = match cause.kind() {
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::AlreadyExists => Code::AlreadyExists,
            ErrorKind::InvalidInput
            | ErrorKind::InvalidFilename
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory => Code::InvalidParams,
            _ => error.code,
        };
        Error { code, ..error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_piece_changes_nothing_and_a_gap_has_the_file_sent_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let mut copier = Copier::default();
        let mut write = |offset, data: &str, is_last| {
            copier.write(&path, offset, data.as_bytes(), 0o644, is_last).unwrap()
        };
        assert_eq!([write(0, "ab", false), write(3, "d", true)], [2, 0]);
        assert!(!path.exists());
        assert_eq!([write(0, "ab", false), write(2, "c", false), write(2, "c", false)], [2, 3, 3]);
        assert_eq!([write(3, "d", true), write(3, "d", true)], [4, 4]);
        assert_eq!(fs::read_to_string(&path).unwrap(), "abcd");
    }
}
