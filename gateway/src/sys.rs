//! The gateway's own process, and the calls that rustix does not offer safely.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};

use berth_shared::process::Handle;
use rustix::fs::Mode;
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::process::{Resource, Signal, getrlimit, setrlimit};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Room for a whole fleet of clients to reconnect at once. The kernel caps it at `somaxconn`.
pub const LISTEN_BACKLOG: i32 = 4096;

/// Lets go of the directory that the server was started in, and takes as many descriptors as it
/// may.
///
/// It also sets the umask that workers, terminals and git inherit: the user's own, but at least the
/// 022 of a login. Berth's private files are given their modes as they are made.
pub fn prepare_process() -> std::io::Result<()> {
    std::env::set_current_dir("/")?;
    let users = rustix::process::umask(Mode::empty());
    rustix::process::umask((users | Mode::WGRP | Mode::WOTH) - Mode::RWXU);
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = setrlimit(Resource::Nofile, files);
    Ok(())
}

/// Reads one of this process's mappings into memory, and keeps it there.
pub fn lock_mapping(addresses: Range<u64>) -> std::io::Result<()> {
    let length = (addresses.end - addresses.start) as usize;
    // SAFETY: locking reads and changes nothing in the range, and fails if it is not mapped.
    Ok(unsafe { rustix::mm::mlock(addresses.start as *mut c_void, length) }?)
}

/// Maps a file for the rest of this process's life, so that it can be locked.
pub fn map_for_good(file: impl AsFd) -> std::io::Result<()> {
    let length = rustix::fs::fstat(&file)?.st_size as usize;
    // SAFETY: the kernel chooses an address that is not in use, and nothing reads through it.
    unsafe { mmap(std::ptr::null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, file, 0) }?;
    Ok(())
}

/// Puts back what a failed `Command::exec` has undone: a write to a closed pipe is only an error.
pub fn ignore_broken_pipes() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Hands freed heap back to the kernel. Other threads may wait for it, so it is for rare use.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that the allocator holds free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Call it while this process has one thread.
pub fn remove_variables(names: &[&str]) {
    for name in names {
        // SAFETY: there is no other thread to be reading the environment.
        unsafe { std::env::remove_var(name) };
    }
}

/// The descriptors after standard error that a service manager passed, closed on exec from now
/// on. Call it once, before this process opens any.
pub fn take_passed(count: u64) -> std::io::Result<Vec<OwnedFd>> {
    // SAFETY: `fcntl` shows that the descriptor is open, and nothing in this process owns it yet.
    let take = |fd| unsafe {
        match libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(OwnedFd::from_raw_fd(fd)),
        }
    };
    (3..).take(count as usize).map(take).collect()
}

/// Has the runtime tell when a process exits.
pub fn watch_exit(handle: Handle) -> std::io::Result<AsyncFd<Handle>> {
    // SAFETY: a `Handle` owns its descriptor, and neither closes nor replaces it before it drops.
    Ok(unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }?)
}

/// Whether this process ignores `signal`; false if /proc cannot tell.
pub fn ignores(signal: Signal) -> bool {
    let stat = berth_shared::process::stat(std::process::id());
    stat.is_ok_and(|stat| stat.sigignore >> (signal.as_raw() - 1) & 1 == 1)
}

/// This user's entry in the password database.
#[derive(Debug, Default)]
pub struct Account {
    pub name: Option<String>,
    pub home: Option<String>,
    pub shell: Option<String>,
}

/// May ask a directory service, so it belongs to start-up.
pub fn account() -> Account {
    let mut strings = vec![0 as c_char; 64 * 1024];
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let mut found = std::ptr::null_mut();
    let uid = rustix::process::getuid().as_raw();
    // SAFETY: the buffers are as large as the call is told. It sets `found` only after filling
    // `entry`, whose strings are NUL-terminated and lie in `strings`, which outlives their copying.
    unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        let Some(entry) = found.as_ref() else { return Account::default() };
        let text = |field: *const c_char| {
            let field = (!field.is_null()).then(|| CStr::from_ptr(field))?;
            field.to_str().ok().filter(|text| !text.is_empty()).map(str::to_owned)
        };
        Account { name: text(entry.pw_name), home: text(entry.pw_dir), shell: text(entry.pw_shell) }
    }
}
