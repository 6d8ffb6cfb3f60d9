//! The jobs that touch a repository.

mod bare;
pub mod browse;
pub mod clone;
mod config;
pub mod create;
pub mod diff;
mod excludes;
pub mod fetch;
pub mod files;
pub mod git;
mod git_crypt;
mod hooks;
mod layout;
pub mod locate;
pub mod removal;
mod seed;
pub mod status;
pub mod survey;
mod walk;
pub mod watch;

#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use berth_shared::Error;

/// Turns an I/O failure into an error that names the file; `doing` completes "cannot ... FILE".
fn cannot<E: Into<io::Error>>(doing: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::storage(format_args!("{doing} {path:?}"), &cause.into())
}

/// Lets everything else on the host go first, for this thread and the processes that it starts.
fn yield_to_others() {
    const LOWEST: i32 = 19;
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), LOWEST);
    crate::sys::set_io_priority(7);
}
