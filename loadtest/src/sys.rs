//! The system calls that rustix has no safe form of.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};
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

#[derive(Clone, Copy)]
pub enum Trace {
    Seize,
    Interrupt,
    Continue,
    Detach,
}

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
