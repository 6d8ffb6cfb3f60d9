//! The account that the server under test runs as: an ordinary one, whoever started the run.
//!
//! A run that root starts becomes `nobody` before it does anything else, and keeps root only as its
//! saved user id. Its files and sockets then have the server's owner, and since `exec` discards the
//! saved id, no child has any privilege. Code that makes a fault takes root back with [`as_root`].

mod passage;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use rustix::process::{Gid, Resource, Uid, geteuid, getrlimit, setrlimit};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::sys;

/// The user and group `nobody`, which every host has.
const NOBODY: u32 = 65534;

/// The limits that systemd gives a login.
const LOCKED_BYTES: u64 = 8 << 20;
const SOFT_DESCRIPTORS: u64 = 1024;
pub(crate) const HARD_DESCRIPTORS: u64 = 512 * 1024;

/// Makes a process of root an ordinary one, and leaves any other as it is. The files and folders
/// in `needed` stay within reach, even below a folder that only root may enter.
///
/// It must run before the process has a second thread.
pub fn leave_root(needed: &[&Path]) -> Result<()> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let threads = procfs::process::Process::myself()?.stat()?.num_threads;
    ensure!(threads == 1, "the process has {threads} threads, and only one would leave root");
    let needed: Vec<_> = needed.iter().filter_map(|path| path.canonicalize().ok()).collect();
    passage::open(&needed)?;

    let (uid, gid) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    set_thread_groups(&[])
        .and_then(|()| set_thread_res_gid(gid, gid, gid))
        .and_then(|()| set_thread_res_uid(uid, uid, Uid::ROOT))
        .context("cannot become the user nobody")?;
    for path in &needed {
        let path_text = path.display();
        ensure!(may(Access::READ_OK, path), "the user nobody cannot read {path_text}: chmod o+rX");
    }
    forget_roots_environment()
}

/// Removes the variables that lead into root's own folders.
fn forget_roots_environment() -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let open: Vec<PathBuf> =
        std::env::split_paths(&path).filter(|folder| may(Access::EXEC_OK, folder)).collect();
    sys::set_variable("PATH", Some(&std::env::join_paths(open)?));
    sys::set_variable("HOME", Some("/nonexistent".as_ref()));
    for name in ["USER", "LOGNAME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"] {
        sys::set_variable(name, None);
    }
    if !may(Access::WRITE_OK, &std::env::temp_dir()) {
        sys::set_variable("TMPDIR", None);
    }
    Ok(())
}

fn may(access: Access, path: &Path) -> bool {
    rustix::fs::access(path, access).is_ok()
}

/// Runs `action` as root if root started this process, and otherwise as the user who did.
///
/// Only the calling thread changes, so tests that run beside it stay ordinary. A process or thread
/// that `action` starts is root's for good.
pub fn as_root<T>(action: impl FnOnce() -> T) -> T {
    /// Gives root up again, also when `action` panics.
    struct Restore(Uid);

    impl Drop for Restore {
        fn drop(&mut self) {
            set_thread_res_uid(self.0, self.0, Uid::ROOT).expect("root may take any user id");
        }
    }

    let user = geteuid();
    let raised = set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT).is_ok();
    let _restore = raised.then(|| Restore(user));
    action()
}

/// Gives a file that root made to the account of this thread.
pub fn take_over(path: &Path) -> io::Result<()> {
    let (uid, gid) = (geteuid().as_raw(), rustix::process::getegid().as_raw());
    as_root(|| std::os::unix::fs::chown(path, Some(uid), Some(gid)))
}

/// Lowers this process's limits to those of a stock login, with this hard limit on descriptors. It
/// only makes system calls, so it may run between `fork` and `exec`.
pub(crate) fn lower_limits(descriptors: u64) -> io::Result<()> {
    for (resource, soft, hard) in [
        (Resource::Memlock, LOCKED_BYTES, LOCKED_BYTES),
        (Resource::Nofile, SOFT_DESCRIPTORS.min(descriptors), descriptors),
    ] {
        let mut limit = getrlimit(resource);
        limit.current = Some(limit.current.map_or(soft, |current| current.min(soft)));
        limit.maximum = Some(limit.maximum.map_or(hard, |maximum| maximum.min(hard)));
        setrlimit(resource, limit)?;
    }
    Ok(())
}
