//! The jobs that touch a repository.

mod bare;
mod base;
pub mod browse;
pub mod clone;
mod config;
pub mod create;
pub mod diff;
pub mod editing;
mod excludes;
pub mod fetch;
pub mod files;
pub mod git;
mod git_crypt;
mod hooks;
pub mod layout;
pub mod locate;
pub mod operation;
pub mod removal;
pub mod rescue;
pub mod review;
pub mod search;
mod seed;
pub mod status;
pub mod survey;
mod unfinished;
pub mod unsaved;
mod walk;
pub mod watch;

#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use berth_shared::{Error, Result};
use rustix::fs::{CWD, RenameFlags};

/// Turns an I/O failure into an error that names the file; `doing` completes "cannot ... FILE".
fn cannot<E: Into<io::Error>>(doing: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::storage(format_args!("{doing} {path:?}"), &cause.into())
}

/// Gives a file this content in one step, so that nobody reads half. False if it had it already.
fn replace_file(file: &Path, content: &[u8]) -> Result<bool> {
    if layout::read_start(file, content.len() + 1).is_ok_and(|old| old == content) {
        return Ok(false);
    }
    let draft = file.with_extension("new");
    let write = || {
        let mut written = File::create(&draft)?;
        written.write_all(content)?;
        written.sync_data()?;
        fs::rename(&draft, file)
    };
    write().map(|()| true).map_err(cannot("write", file))
}

/// Renames a file or a folder, and fails if the new name is taken.
fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS, and many a FUSE filesystem, lack the flag.
        Err(rustix::io::Errno::INVAL) if to.symlink_metadata().is_err() => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}

/// Lets everything else on the host go first, for this thread and the processes that it starts.
fn yield_to_others() {
    const LOWEST: i32 = 19;
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), LOWEST);
    crate::sys::set_io_priority(7);
}
