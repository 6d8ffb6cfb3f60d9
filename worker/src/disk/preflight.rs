//! Does the disk work that a terminal can start without: its TMPDIR, and the search of its PATH.
//!
//! A call that waits for a stalled disk may survive SIGKILL. Made by the terminal's own processes,
//! it would hold up both the start and the close.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use berth_shared::ipc::disk::{AnyJob, Preflight, Preflighted};
use berth_shared::{Result, ipc};
use rustix::fs::Access;

use crate::blocking::Calls;

/// Many times what a busy disk needs, and short enough that a terminal still opens at once.
const DISK_TIMEOUT: Duration = Duration::from_millis(500);
/// Longer, since skipping a folder that was only slow to wake could run another version of a program.
const PATH_TIMEOUT: Duration = Duration::from_millis(1500);
const EXIT_POLL: Duration = Duration::from_millis(50);

/// By the folder in which the TMPDIR is made.
static MKDIRS: Calls<PathBuf> = Calls::new();
/// By the folder of the PATH.
static LOOKUPS: Calls<PathBuf> = Calls::new();

/// Answers `job`, and each further one, until the gateway hangs up.
pub fn serve(mut link: UnixStream, mut job: Preflight) -> io::Result<()> {
    loop {
        let tmp_dir = job.tmp_dir.and_then(make_tmp_dir);
        let answer = Preflighted {
            has_tmp_dir: tmp_dir.is_some(),
            skipped: skipped_folders(job.program, job.path),
            stalled: [MKDIRS.pending(), LOOKUPS.pending()].concat(),
        };
        if ipc::write_json(&mut link, &Result::<_>::Ok(answer)).is_err() {
            break;
        }
        tmp_dir.into_iter().for_each(TmpDir::keep);
        match ipc::read_json(&mut link) {
            Ok(AnyJob::Preflight(next)) => job = next,
            _ => break,
        }
    }
    // A folder that is made after its terminal has gone has no one else to remove it.
    while !MKDIRS.pending().is_empty() {
        std::thread::sleep(EXIT_POLL);
    }
    Ok(())
}

/// A folder that is removed again when this is dropped, unless it is kept or was there before.
struct TmpDir {
    created: Option<PathBuf>,
}

impl TmpDir {
    fn keep(mut self) {
        self.created = None;
    }
}

impl Drop for TmpDir {
    fn drop(&mut self) {
        let _ = self.created.as_ref().map(fs::remove_dir);
    }
}

fn make_tmp_dir(path: PathBuf) -> Option<TmpDir> {
    let parent = path.parent()?.to_owned();
    let make = move |_: &PathBuf| match DirBuilder::new().mode(0o700).create(&path) {
        Ok(()) => Some(TmpDir { created: Some(path.clone()) }),
        // As when the worker that made it was killed before it could say so.
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && is_private(&path) => {
            Some(TmpDir { created: None })
        }
        Err(_) => None,
    };
    MKDIRS.map(vec![parent], DISK_TIMEOUT, make).pop()??
}

fn is_private(path: &Path) -> bool {
    let owner = rustix::process::getuid().as_raw();
    path.symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.uid() == owner && found.mode() & 0o077 == 0)
}

/// The folders that do not answer, of those before the first that has `program`. Empty if none has
/// it, since the program may then be in one of them.
fn skipped_folders(program: String, folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let found = AtomicBool::new(false);
    // Those after the first that has it are not asked. They count as not having it, so a folder
    // that has the only copy and answers late is not skipped.
    let is_found = move |folder: &PathBuf| {
        let file = folder.join(&program);
        let is_found = !found.load(Ordering::Relaxed)
            && file.is_file()
            && rustix::fs::access(&file, Access::EXEC_OK).is_ok();
        found.fetch_or(is_found, Ordering::Relaxed);
        is_found
    };
    let answers = LOOKUPS.map(folders.clone(), PATH_TIMEOUT, is_found);
    let first = answers.iter().position(|answer| *answer == Some(true)).unwrap_or(0);
    let before = folders.into_iter().zip(answers).take(first);
    before.filter(|(_, answer)| answer.is_none()).map(|(folder, _)| folder).collect()
}
