//! Tells what a check for loss has seen from what came after it.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use berth_shared::ipc::repo::Cleared;
use rustix::time::{ClockId, clock_gettime};

use crate::disk::repo::walk::Walker;

/// The moment of a check, and the folders that were there.
pub struct Checked {
    at: SystemTime,
    folders: Option<HashSet<u64>>,
}

impl Checked {
    /// The check that gave this clearance.
    pub fn new(cleared: &Cleared) -> Self {
        let folders = cleared.folders.as_ref().map(|inodes| inodes.iter().copied().collect());
        Self { at: cleared.at, folders }
    }

    /// Whether a file was made or written since.
    ///
    /// Neither time is enough alone: `chmod`, as when someone clears the way for a retry, moves the
    /// change time, and an unpacked file can have a modification time in the future.
    pub fn is_written(&self, meta: &Metadata) -> bool {
        self.is_touched(meta) && (self.is_later(meta.modified()) || self.is_later(meta.created()))
    }

    /// Whether its change time has moved, which is all that a rename leaves on a file.
    pub fn is_touched(&self, meta: &Metadata) -> bool {
        UNIX_EPOCH + Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32) > self.at
    }

    /// Whether a folder was made or moved in since. The files in a moved one show no sign of it.
    pub fn is_new_folder(&self, meta: &Metadata) -> bool {
        let is_unknown = match &self.folders {
            Some(inodes) => !inodes.contains(&meta.ino()),
            // A rename leaves the modification time alone, which the deletion's own work does not.
            None => !self.is_later(meta.modified()),
        };
        // A folder that was just made may have the inode of one that was just deleted.
        self.is_touched(meta) && (is_unknown || self.is_later(meta.created()))
    }

    fn is_later(&self, time: std::io::Result<SystemTime>) -> bool {
        time.is_ok_and(|time| time > self.at)
    }
}

/// Every folder of the worktree, the top included, with its inode.
pub fn folders(walker: &Walker) -> Vec<(PathBuf, u64)> {
    let mut all = Vec::new();
    let mut note = |dir: &Path| {
        if let Ok(meta) = walker.top.join(dir).symlink_metadata() {
            all.push((dir.to_owned(), meta.ino()));
        }
    };
    note(Path::new(""));
    walker.visit(Path::new(""), |entry| {
        if entry.kind.is_dir() {
            note(&entry.path);
        }
        true
    });
    all
}

/// A moment after all that has been written, and before all that will be. The kernel stamps files
/// by a clock that moves in ticks of up to 10 ms, so this waits for its next one.
pub fn file_moment() -> SystemTime {
    /// Ends the wait if the clock is set back.
    const LOOKS: usize = 200;
    let moment = SystemTime::now();
    for _ in 0..LOOKS {
        let stamp = Duration::try_from(clock_gettime(ClockId::RealtimeCoarse));
        if stamp.is_ok_and(|stamp| UNIX_EPOCH + stamp > moment) {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    moment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_parts_the_files_written_just_before_it_from_those_just_after() {
        let folder = tempfile::tempdir().unwrap();
        for round in 0..20 {
            let [early, late] =
                ["early", "late"].map(|it| folder.path().join(format!("{it}{round}")));
            std::fs::write(&early, "").unwrap();
            let checked = Checked::new(&Cleared::at(file_moment()));
            std::fs::write(&late, "").unwrap();
            let is_after = |file: PathBuf| checked.is_written(&file.metadata().unwrap());
            assert_eq!([early, late].map(is_after), [false, true]);
        }
    }
}
