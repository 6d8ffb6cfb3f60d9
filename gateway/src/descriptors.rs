//! Keeps the last of the gateway's file descriptors for the probes and for the owner's commands.
//!
//! The kernel always hands out the lowest free number, so a new descriptor with number N shows that
//! N others are open. Whatever lasts (a terminal, a stream, a wait, a login over the network) is
//! refused a descriptor whose number is in the reserve, and nothing has to be counted.

use std::os::fd::{AsFd, AsRawFd};

use berth_shared::Error;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// Enough for a dozen commands at once, each with its connection, a call to a worker and a disk
/// job.
const RESERVE: usize = 96;

/// How many descriptors this process may have open.
pub fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Whether `fd` is one of the last descriptors, which nothing may keep for long.
pub fn is_reserved(fd: impl AsFd) -> bool {
    let limit = limit();
    fd.as_fd().as_raw_fd() as usize >= limit - RESERVE.min(limit / 4)
}

/// Fails as if no descriptor were left, if `fd` is one of the reserve.
pub fn check_unreserved(fd: impl AsFd) -> std::io::Result<()> {
    if is_reserved(fd) { Err(Errno::MFILE.into()) } else { Ok(()) }
}

/// Fails if only the reserve is left. `doing` completes "cannot ...".
pub fn check_available(doing: &str) -> berth_shared::Result<()> {
    let next = rustix::stdio::stderr().try_clone_to_owned();
    next.and_then(check_unreserved).map_err(|cause| Error::not_started(doing, &cause))
}

/// The error for something that only the reserve is left for. `doing` completes "cannot ...".
pub fn exhausted(doing: &str) -> Error {
    Error::not_started(doing, &Errno::MFILE.into())
}
