//! The system calls that rustix has no safe form of.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// FIFREEZE or FITHAW, on whichever filesystem holds `file`.
pub fn set_frozen(file: impl AsFd, frozen: bool) -> io::Result<()> {
    let number = if frozen { 119 } else { 120 };
    let request = rustix::ioctl::opcode::read_write::<libc::c_int>(b'X', number);
    // SAFETY: both requests ignore their argument, and the descriptor is open.
    check(unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request as _, 0) })
}

/// The `ptrace` requests that it takes to stop a thread and let it go.
#[derive(Clone, Copy)]
pub enum Trace {
    Seize,
    Interrupt,
    Continue,
    Detach,
}

/// Makes one `ptrace` request of `thread`. All for one thread must come from the same tracer
/// thread.
pub fn trace(request: Trace, thread: i32) -> io::Result<()> {
    let request = match request {
        Trace::Seize => libc::PTRACE_SEIZE,
        Trace::Interrupt => libc::PTRACE_INTERRUPT,
        Trace::Continue => libc::PTRACE_CONT,
        Trace::Detach => libc::PTRACE_DETACH,
    };
    let none = null_mut::<libc::c_void>();
    // SAFETY: none of these requests reads or writes through its address or data.
    check(unsafe { libc::ptrace(request, thread, none, none) })
}

/// Waits until a thread that this one traces has stopped.
pub fn await_stop(thread: i32) -> io::Result<()> {
    // SAFETY: a null status is allowed.
    check(unsafe { libc::waitpid(thread, null_mut(), libc::__WALL) })
}

/// Gives this process a mount namespace of its own.
pub fn unshare_mounts() -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors could invalidate anything that Rust holds.
    Ok(unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWNS) }?)
}

/// Sets or removes a variable of the environment. The process must have one thread.
pub fn set_variable(name: &str, value: Option<&OsStr>) {
    // SAFETY: no other thread reads the environment, as `account::leave_root` has checked.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Makes `command` start with no higher limits than a stock login has, and at most `descriptors`.
pub fn start_with_stock_limits(command: &mut Command, descriptors: u64) {
    // SAFETY: the function makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(move || crate::account::lower_limits(descriptors)) };
}
