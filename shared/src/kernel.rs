//! Whether this host's kernel has the system calls that Berth is built on.

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, getpid, pidfd_open};

use crate::{Code, Error, Result};

/// The release that added `openat2`, the newest call that Berth cannot do without.
const OLDEST: (u32, u32) = (5, 6);

/// The running kernel's release, such as `6.1.0-18-amd64`.
pub fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

/// Fails if no terminal could run here.
pub fn check_terminals() -> Result<()> {
    check_call("pidfd_open", "no terminal can run", pidfd_open(getpid(), PidfdFlags::empty()))
}

/// Fails if any part of Berth would not work here, and says which.
pub fn check() -> Result<()> {
    const LOST: &str = "worktrees cannot be removed, and their files cannot be read";
    check_terminals()?;
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let opened = rustix::fs::openat2(CWD, "/proc", flags, Mode::empty(), ResolveFlags::empty());
    check_call("openat2", LOST, opened)?;
    match is_too_old(&release()) {
        true => Err(unsupported("is too old")),
        false => Ok(()),
    }
}

/// A container's filter hides a call as an old kernel does, or forbids it.
fn check_call<T>(name: &str, consequence: &str, outcome: rustix::io::Result<T>) -> Result<()> {
    match outcome {
        Err(Errno::NOSYS | Errno::PERM) => {
            Err(unsupported(&format!("lacks {name} or forbids it, so {consequence}")))
        }
        _ => Ok(()),
    }
}

fn is_too_old(release: &str) -> bool {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
    matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < OLDEST)
}

fn unsupported(fault: &str) -> Error {
    let (major, minor) = OLDEST;
    let message = format!("Linux {} {fault}; Berth needs {major}.{minor} or later", release());
    Error::new(Code::CheckFailed, message)
        .hint("upgrade the kernel, or the container runtime whose filter blocks the call")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_compare_as_numbers() {
        let old = ["4.19.0-26-amd64", "5.4.0-150-generic", "5.5", "3.10.0-1160.el7.x86_64"];
        let new = ["5.6.0", "5.10.0-28-arm64", "6.1-rc3", "10.0.0", "5.15.153.1-microsoft", ""];
        assert_eq!(old.map(is_too_old), [true; 4]);
        assert_eq!(new.map(is_too_old), [false; 6]);
    }
}
