//! Keeps the server's code in memory, so that no stalled disk can stop it at a page fault.
//!
//! The executable is larger than an ordinary account may lock. So `berth serve` copies it to an
//! anonymous file in memory and starts again from there, and its workers start from that copy too.
//! The system's libraries are small, and are locked.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "it runs at start-up")]

use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use berth_shared::methods::Executable;
use berth_shared::paths;
use procfs::process::{MMPermissions, MMapPath, Process};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, memfd_create};
use rustix::process::{Resource, getrlimit};

use crate::sys;

const OWN_EXECUTABLE: &str = "/proc/self/exe";
/// Tells the copy which file it was made from.
const ORIGIN_VAR: &str = "BERTH_COPIED_FROM";
/// How the kernel shows a copy in `/proc/PID/exe`: the stamp of its origin is between these.
const COPY_LINK: (&str, &str) = ("/memfd:berth-", " (deleted)");
const READ_ONLY: SealFlags = SealFlags::WRITE.union(SealFlags::GROW).union(SealFlags::SHRINK);
/// What every new worker reads besides the libraries.
const WORKER_FILES: [&str; 2] = ["/etc/ld.so.cache", "/etc/machine-id"];

/// Starts this program again from a copy in memory, with the same pid, arguments and descriptors.
/// It returns in that copy, or where the host allows none. Call it on the process's only thread.
pub fn run_from_memory() -> io::Result<Executable> {
    let origin = paths::variable(ORIGIN_VAR);
    sys::remove_variables(&[ORIGIN_VAR]);
    let path = fs::read_link(OWN_EXECUTABLE)?;
    if let Some(stamp) = stamp_of_copy(&path) {
        // The kernel has named the process after the descriptor that it was started from.
        rustix::thread::set_name(c"berth")?;
        let path = origin.unwrap_or_default().to_string_lossy().into_owned();
        return Ok(Executable { path, stamp: stamp.to_owned(), on_disk: None });
    }
    let stamp = Executable::stamp_of(&fs::metadata(OWN_EXECUTABLE)?);
    let Err(cause) = exec_copy(&path, &stamp);
    sys::ignore_broken_pipes();
    let on_disk = Some(format!("the executable cannot run from a copy in memory: {cause}"));
    Ok(Executable { path: path.to_string_lossy().into_owned(), stamp, on_disk })
}

fn stamp_of_copy(link: &Path) -> Option<&str> {
    link.to_str()?.strip_prefix(COPY_LINK.0)?.strip_suffix(COPY_LINK.1)
}

fn exec_copy(origin: &Path, stamp: &str) -> io::Result<Infallible> {
    let copy = find_copy(stamp).map_or_else(|| make_copy(stamp), Ok)?;
    let mut arguments = std::env::args_os();
    let mut command = std::process::Command::new(format!("/proc/self/fd/{}", copy.as_raw_fd()));
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(ORIGIN_VAR, origin);
    Err(command.exec())
}

/// The copy that a worker of an earlier gateway still runs from. Sharing it keeps each restart from
/// adding another for as long as one of its terminals lives.
fn find_copy(stamp: &str) -> Option<File> {
    let is_copy =
        |link: &PathBuf| link.read_link().is_ok_and(|to| stamp_of_copy(&to) == Some(stamp));
    let is_ours = |file: &File| {
        file.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw())
            && fcntl_get_seals(file).is_ok_and(|seals| seals.contains(READ_ONLY))
    };
    let executables = fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path().join("exe"));
    // The name is checked again once it is open, since a process can exec at any moment.
    executables.filter(is_copy).filter_map(|link| File::open(link).ok()).find(|file| {
        is_copy(&format!("/proc/self/fd/{}", file.as_raw_fd()).into()) && is_ours(file)
    })
}

fn make_copy(stamp: &str) -> io::Result<File> {
    let mut original = File::open(OWN_EXECUTABLE)?;
    // A write past this limit would kill the process.
    let largest = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    if original.metadata()?.len() > largest {
        return Err(io::Error::other("it is larger than `ulimit -f` allows"));
    }
    let name = format!("berth-{stamp}");
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Linux 6.3 added the flag, and some hosts need it. Earlier kernels refuse it.
    let copy =
        memfd_create(&name, flags | MemfdFlags::EXEC).or_else(|_| memfd_create(&name, flags));
    let mut copy = File::from(copy?);
    io::copy(&mut original, &mut copy)?;
    fcntl_add_seals(&copy, READ_ONLY | SealFlags::SEAL)?;
    Ok(copy)
}

/// Locks every file on a disk that this process has mapped or that a new worker reads, and says
/// which one it could not. `mlockall` would lock the heap too, and abort the process at the limit.
pub fn lock_files() -> Result<(), String> {
    for path in WORKER_FILES {
        // A container may have neither.
        let _ = File::open(path).and_then(|file| sys::map_for_good(&file));
    }
    let maps = Process::myself().and_then(|me| me.maps()).map_err(|cause| cause.to_string())?;
    let mut files: Vec<_> = maps
        .into_iter()
        .filter(|map| map.perms.contains(MMPermissions::READ))
        .filter_map(|map| match map.pathname {
            MMapPath::Path(path) => Some((path, map.address)),
            _ => None,
        })
        .collect();
    // The executable gets what the limit leaves. A lock keeps a copy in memory out of swap as well.
    let executable = fs::read_link(OWN_EXECUTABLE).unwrap_or_default();
    files.sort_by_key(|(path, _)| *path == executable);
    let mut outcome = Ok(());
    for (path, (start, end)) in files {
        if sys::lock_mapping(start..end).is_err() && stamp_of_copy(&path).is_none() {
            let problem = format!("the limit on locked memory is too low to hold {path:?}");
            outcome = outcome.and(Err(problem));
        }
    }
    outcome
}
