//! What the processes of a terminal are doing, as the kernel tells it. It never blocks.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use berth_shared::process;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer};
use rustix::termios::{self, LocalModes};

use super::sight::Reads;
use crate::tree::{self, Member};

/// A program that has used this share of a core, in percent, has been computing. Timers and
/// animations take less.
const BUSY_PERCENT: u128 = 15;
/// An older sample of CPU time says nothing of the present.
const SAMPLE_LIFETIME: Duration = Duration::from_secs(3);
/// CPU time is counted in steps of 10 ms, so a shorter interval is too coarse.
pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(300);

/// What a program that prints nothing is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Computing,
    /// It waits for input from its terminal.
    Reading,
    /// It waits for something, which may be a timer, a child or the network.
    Unclear,
    /// Only a second look, [`SAMPLE_INTERVAL`] later, can tell.
    Sampling,
}

/// The worker's end of a PTY, as a way to the processes at the other end.
#[derive(Clone, Copy)]
pub struct Foreground<'a>(pub BorrowedFd<'a>);

/// The CPU time of a terminal's processes when it was last read.
#[derive(Default)]
pub struct CpuSample(Option<(Instant, u64)>);

/// Whether a process's first thread is on a core, waits for one or waits for a disk.
fn runs(member: &Member) -> bool {
    process::stat(member.pid).is_ok_and(|stat| "RD".contains(stat.state))
}

impl Foreground<'_> {
    /// The process group that gets the keys.
    pub fn group(self) -> Option<i32> {
        Some(termios::tcgetpgrp(self.0).ok()?.as_raw_nonzero().get())
    }

    /// The processes of that group.
    pub fn members(self) -> Vec<Member> {
        let (group, mut members) = (self.group(), tree::descendants(std::process::id()));
        members.retain(|member| Some(member.group) == group);
        members
    }

    /// Whether any of them is in the middle of something at this moment.
    pub fn is_running(self) -> bool {
        self.members().iter().any(runs)
    }

    /// Whether it is a shell with job control, which runs no job. Only such a shell ignores SIGTSTP
    /// and SIGTTOU.
    pub fn is_shell(self) -> bool {
        let leader = self.group().and_then(|group| Member::of(group.cast_unsigned()));
        leader.is_some_and(|it| it.ignores(Signal::TSTP) && it.ignores(Signal::TTOU))
    }

    pub fn reads(self) -> Reads {
        let Ok(modes) = termios::tcgetattr(self.0).map(|modes| modes.local_modes) else {
            return Reads::Nothing;
        };
        match (modes.contains(LocalModes::ICANON), modes.contains(LocalModes::ECHO)) {
            (false, _) => Reads::Keys,
            // `sudo` waits for its password in `poll`, where no reader shows.
            (true, false) => Reads::HiddenLine,
            (true, true) if self.has_reader() => Reads::Line,
            (true, true) => Reads::Nothing,
        }
    }

    /// Whether a process waits in a read of the terminal. Such a reader holds the line discipline's
    /// lock, so a read of no bytes that may not block fails.
    pub fn has_reader(self) -> bool {
        self.open_slave()
            .is_some_and(|it| rustix::io::read(it, &mut [0_u8; 0]) == Err(Errno::AGAIN))
    }

    /// Whether an event loop in the foreground watches the terminal, as that of Node or Go does.
    pub fn is_watched(self) -> bool {
        /// Event loops are made early, so theirs are among the first descriptors.
        const DESCRIPTORS: u32 = 64;
        let Some(slave) = self.open_slave().and_then(|slave| rustix::fs::fstat(slave).ok()) else {
            return false;
        };
        // An epoll set lists each file by its inode, and by the kernel's own form of its device.
        let device = rustix::fs::major(slave.st_dev) << 20 | rustix::fs::minor(slave.st_dev);
        let entry = format!("ino:{:x} sdev:{device:x}\n", slave.st_ino);
        let watches = |pid: u32, fd: u32| {
            let target = std::fs::read_link(format!("/proc/{pid}/fd/{fd}"));
            target.is_ok_and(|target| target.as_os_str() == "anon_inode:[eventpoll]")
                && std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}"))
                    .is_ok_and(|files| files.contains(&entry))
        };
        self.members().iter().any(|member| (0..DESCRIPTORS).any(|fd| watches(member.pid, fd)))
    }

    /// `edits_line` says that the program has asked for bracketed pastes, as line editors do.
    pub fn activity(self, edits_line: bool, sample: &mut CpuSample, now: Instant) -> Activity {
        let reads_keys = self.reads() == Reads::Keys;
        // A shell's background jobs do not keep it from being at its prompt.
        if self.is_shell() && (reads_keys || self.has_reader()) {
            return Activity::Reading;
        }
        let members = tree::descendants(std::process::id());
        let ticks: u64 = members.iter().map(|member| member.ticks).sum();
        let earlier = sample.0.filter(|(at, _)| now < *at + SAMPLE_LIFETIME);
        if earlier.is_none_or(|(at, _)| now >= at + SAMPLE_INTERVAL) {
            sample.0 = Some((now, ticks));
        }
        if members.iter().any(runs) {
            return Activity::Computing;
        }
        let Some((at, before)) = earlier.filter(|(at, _)| now >= *at + SAMPLE_INTERVAL) else {
            return Activity::Sampling;
        };
        let millis = ticks.saturating_sub(before) * 1000 / rustix::param::clock_ticks_per_second();
        if u128::from(millis) * 100 >= (now - at).as_millis() * BUSY_PERCENT {
            Activity::Computing
        } else if self.has_reader() || (reads_keys && edits_line) {
            Activity::Reading
        } else {
            Activity::Unclear
        }
    }

    fn open_slave(self) -> Option<std::os::fd::OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        ioctl_tiocgptpeer(self.0, OpenptFlags::from_bits_retain(flags.bits())).ok()
    }
}
