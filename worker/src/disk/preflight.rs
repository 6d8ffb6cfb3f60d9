//! Does the disk work that a terminal can start without: its TMPDIR, the search of its PATH, and a
//! look at the login shell's files.
//!
//! A call that waits for a stalled disk may survive SIGKILL. Made by the terminal's own processes,
//! it would hold up both the start and the close.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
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
/// By the home directory.
static STAMPS: Calls<PathBuf> = Calls::new();

/// Answers `job`, and each further one, until the gateway hangs up.
pub fn serve(mut link: UnixStream, mut job: Preflight) -> io::Result<()> {
    // It lasts as long as the gateway, and should not look like a job that has hung.
    rustix::thread::set_name(c"berth-preflight")?;
    loop {
        let tmp_dir = job.tmp_dir.and_then(make_tmp_dir);
        let (found, skipped) = search(job.program, job.path);
        let answer = Preflighted {
            has_tmp_dir: tmp_dir.is_some(),
            skipped,
            found,
            login_stamp: stamp(job.login_files),
            stalled: [MKDIRS.pending(), LOOKUPS.pending(), STAMPS.pending()].concat(),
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

/// A digest that changes when one of `files` does; `None` if their disk does not answer.
fn stamp(files: Vec<PathBuf>) -> Option<u64> {
    let home = files.first()?.parent()?.to_owned();
    let digest = move |_: &PathBuf| {
        let mut hasher = DefaultHasher::new();
        for file in &files {
            let found = file.metadata().ok();
            found.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())).hash(&mut hasher);
        }
        hasher.finish()
    };
    STAMPS.map(vec![home], DISK_TIMEOUT, digest).pop()?
}

/// Where `program` is, and the folders before that one that do not answer. None is skipped if the
/// program is not found, since it may then be in one of them.
fn search(program: String, folders: Vec<PathBuf>) -> (Option<PathBuf>, Vec<PathBuf>) {
    let name = program.clone();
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
    let first = answers.iter().position(|answer| *answer == Some(true));
    let file = first.map(|index| folders[index].join(name));
    let before = folders.into_iter().zip(answers).take(first.unwrap_or(0));
    (file, before.filter(|(_, answer)| answer.is_none()).map(|(folder, _)| folder).collect())
}
