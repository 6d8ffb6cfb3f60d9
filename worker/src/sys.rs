//! The calls that rustix does not offer safely.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::Signal;

/// Makes a child that is a copy of this process, which must have one thread. Returns the child's
/// pid here, and `None` in the child.
pub fn fork() -> io::Result<Option<u32>> {
    // SAFETY: there is no other thread that could hold a lock, or be half way through a change.
    forked(unsafe { libc::fork() }.into())
}

/// As [`fork`], but the copy is a child of this process's parent, which can then collect it.
pub fn fork_sibling() -> io::Result<Option<u32>> {
    let own_id = rustix::thread::gettid().as_raw_nonzero().get();
    let mut cached_id = std::ptr::null_mut::<i32>();
    // SAFETY: as for `fork`. glibc has no call for this, and its `fork` adds one thing that a process
    // with one thread needs: the kernel writes the copy's thread id where glibc keeps it. That place
    // is passed only if it holds this thread's id, and twice, since architectures differ in which
    // argument it is.
    forked(unsafe {
        libc::prctl(libc::PR_GET_TID_ADDRESS, &raw mut cached_id);
        let mut flags = libc::CLONE_PARENT | libc::SIGCHLD;
        if cached_id.as_ref() == Some(&own_id) {
            flags |= libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID;
        }
        let flags = libc::c_long::from(flags);
        libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, cached_id, cached_id)
    })
}

fn forked(result: libc::c_long) -> io::Result<Option<u32>> {
    let pid = u32::try_from(result).map_err(|_| io::Error::last_os_error())?;
    Ok((pid != 0).then_some(pid))
}

/// Ends a child of [`fork`] at once, so that nothing of its parent's is dropped or flushed.
pub fn exit_child() -> ! {
    // SAFETY: the call takes an integer and does not return.
    unsafe { libc::_exit(1) }
}

/// Closes every descriptor above standard error. Call it before this process opens any, or in a child
/// of [`fork`] that will neither use nor drop what it has inherited.
pub fn close_inherited() {
    // SAFETY: nothing that owns one of these descriptors is used again.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) } == 0 {
        return;
    }
    // Kernels before 5.9, and some container filters, lack the call.
    let names = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        names.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: as above; the listing's own descriptor is closed already, which is harmless.
        unsafe { libc::close(fd) };
    }
}

/// Undoes what `nohup`, a shell's `&` or a signalfd left behind: ignored and blocked signals pass
/// through exec. SIGPIPE stays ignored, and `std` resets that one for the programs it starts.
pub fn reset_signals_but_sigpipe() {
    const LAST_SIGNAL: i32 = 64;
    let default_action = [0u64; 4];
    let empty_set = 0u64;
    let (no_result, set_bytes) = (std::ptr::null_mut::<u8>(), size_of_val(&empty_set));
    // The raw calls also reach the two signals that libc reserves and its `posix_spawn` ignores.
    for signal in (1..=LAST_SIGNAL).filter(|signal| *signal != libc::SIGPIPE) {
        // SAFETY: all zeroes is the kernel's `sigaction` for SIG_DFL, and it is only read.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, no_result, set_bytes)
        };
    }
    // SAFETY: the set is as long as the call is told, and is only read.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &empty_set, no_result, set_bytes)
    };
}

/// Signals as something to poll.
pub struct Signals(OwnedFd);

impl Signals {
    /// Blocks these signals, and opens a descriptor from which they are read instead.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        // SAFETY: the set is initialised by `sigemptyset` before any other use, and a descriptor
        // that `signalfd` returns has no other owner.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in signals {
                libc::sigaddset(&mut set, signal.as_raw());
            }
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Self(OwnedFd::from_raw_fd(fd))),
            }
        }
    }

    /// The next pending signal, if there is one. It never blocks.
    pub fn take(&self) -> Option<Signal> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut info).ok()?;
        Signal::from_named_raw(i32::from_ne_bytes(*info.first_chunk()?))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Hands freed heap back to the kernel, so that a worker's peak is not its price for good.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that the allocator holds free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Gives this thread, and what it starts, a best-effort I/O priority from 0 down to 7. The idle
/// class is not used: a busy disk would starve it for good.
pub fn set_io_priority(level: i32) {
    const ONE_THREAD: i32 = 1;
    const BEST_EFFORT: i32 = 2 << 13;
    // SAFETY: the call takes three integers and touches no memory.
    unsafe { libc::syscall(libc::SYS_ioprio_set, ONE_THREAD, 0, BEST_EFFORT | level) };
}

/// Whether two processes run in one address space. False also where the kernel does not say.
pub fn share_memory(one: i32, other: i32) -> bool {
    const KCMP_VM: i32 = 1;
    // SAFETY: the call takes five integers and touches no memory.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0usize, 0usize) == 0 }
}
