//! Walks a folder without following a link or entering another mount.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub struct Walker {
    pub top: PathBuf,
    /// Mount points below the top, relative to it.
    pub mounts: BTreeSet<PathBuf>,
}

pub struct Entry {
    /// Relative to the top.
    pub path: PathBuf,
    pub kind: FileType,
}

impl Entry {
    /// Sockets, pipes and devices hold nothing to keep.
    pub fn has_content(&self) -> bool {
        self.kind.is_file() || self.kind.is_symlink()
    }
}

impl Walker {
    pub fn new(top: &Path) -> Self {
        // The table tells a bind mount, which a device number does not, and asks no filesystem.
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        let points = table.split(|byte| *byte == b'\n').filter_map(|line| {
            let point = unescape(line.split(|byte| *byte == b' ').nth(4)?);
            point.strip_prefix(top).ok().filter(|below| *below != Path::new("")).map(Path::to_owned)
        });
        Self { top: top.to_owned(), mounts: points.collect() }
    }

    /// The entries of one folder; none if it has just gone.
    pub fn list(&self, dir: &Path) -> io::Result<Vec<Entry>> {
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

/// The mount table writes white space and the backslash as three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0u8, |sum, digit| sum << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}
