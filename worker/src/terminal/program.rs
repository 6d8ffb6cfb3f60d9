//! The PTY, and the processes that run on it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use berth_shared::cgroup::Cgroup;
use berth_shared::error::quote;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::Launch;
use berth_shared::process::{Handle, Identity, signal_name};
use berth_shared::terminal::Size;
use berth_shared::{Code, Error, Result, ipc};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, WaitOptions};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Winsize};

use super::daemons::{self, Used};
use super::foreground::Foreground;
use super::lifecycle::{Processes, Status};
use super::long_lines::LongLines;
use crate::contain::{self, Retry};
use crate::launch::{self, Progress};
use crate::tree::{self, Member};

/// Both ends of a pseudo-terminal.
pub struct Pty {
    master: OwnedFd,
    /// Kept open so that the master never polls as hung up while processes live on without it.
    slave: OwnedFd,
}

/// Owns a terminal's PTY, and reaps and signals the processes below this worker.
///
/// The worker is their subreaper, so an orphan stays among its descendants.
pub struct Program {
    /// `None` once hung up.
    pty: Option<Pty>,
    long_lines: LongLines,
    pub payload: Option<Cgroup>,
    child: u32,
    /// The launcher's socket and what it has said, until the program starts.
    starting: Option<(UnixStream, Vec<u8>)>,
    /// The locked TMPDIR. Unlike a file, a folder on a stalled FUSE mount closes without waiting.
    tmp_dir_lock: Option<OwnedFd>,
    interrupted_group: Option<i32>,
    childless: bool,
    /// The session that the first process leads.
    pub session: i32,
    /// The daemons that others were using when the rest was told to end.
    spared: Vec<Used>,
    may_spare: bool,
    /// When to see to it that the session is demoted, unless that is done.
    demotion: Option<Retry>,
}

impl Program {
    /// Spawns the launcher on `pty`. [`Program::poll_start`] tells whether the program ran.
    pub fn start(launch: &Launch, pty: Pty) -> Result<Self> {
        let TerminalRecord { spec, size, cgroup, .. } = &launch.record;
        let _ = termios::tcsetwinsize(&pty.master, winsize(*size));
        if let Some(cgroup) = cgroup {
            contain::enclose(cgroup, &spec.limits).map_err(|cause| {
                Error::new(Code::FailedToStart, format!("cannot set up {:?}: {cause}", cgroup.0))
            })?;
        }
        let (child, progress) = launch::start(launch, pty.slave.as_fd())
            .map_err(|cause| Error::not_started("start a process", &cause))?;
        let starting = Some((progress, Vec::new()));
        let payload = cgroup.as_ref().map(Cgroup::payload);
        Ok(Self {
            pty: Some(pty),
            long_lines: LongLines::default(),
            demotion: (!contain::is_weighed(payload.as_ref())).then(|| Retry::new(Instant::now())),
            payload,
            child,
            starting,
            tmp_dir_lock: None,
            interrupted_group: None,
            childless: false,
            session: child.cast_signed(),
            spared: Vec::new(),
            may_spare: true,
        })
    }

    /// The identity of the first process, until that is reaped.
    pub fn identity(&self) -> Option<Identity> {
        Identity::of(self.child).ok()
    }

    /// The worker's end of the PTY; `None` once it is closed.
    pub fn master(&self) -> Option<BorrowedFd<'_>> {
        self.pty.as_ref().map(|pty| pty.master.as_fd())
    }

    /// The way to the processes that get the keys; `None` once the PTY is closed.
    pub fn foreground(&self) -> Option<Foreground<'_>> {
        self.master().map(Foreground)
    }

    /// The socket on which the launcher reports, until the outcome of the start is known.
    pub fn launcher_pipe(&self) -> Option<BorrowedFd<'_>> {
        self.starting.as_ref().map(|(pipe, _)| pipe.as_fd())
    }

    /// Says once whether the program started, as soon as that is known.
    pub fn poll_start(&mut self, overdue: bool) -> Option<Result<()>> {
        let (pipe, said) = self.starting.as_mut()?;
        let finished = launch::receive(pipe, said, &mut self.tmp_dir_lock).is_ok();
        if !finished && !overdue {
            return None;
        }
        let (_, said) = self.starting.take()?;
        let mut rest = said.as_slice();
        let last = std::iter::from_fn(|| ipc::read_json(&mut rest).ok()).last();
        Some(match last {
            Some(Progress::Failed(error)) => Err(error),
            Some(Progress::Using(_)) if finished => Ok(()),
            Some(Progress::Using(path)) => {
                let message = format!("cannot start: the disk of {} does not answer", quote(&path));
                let hint = "a terminal in / whose program is on another disk still opens";
                Err(Error::new(Code::StorageStalled, message).hint(hint).with("path", path))
            }
            None => Err(Error::new(Code::FailedToStart, "the launcher did not run")),
        })
    }

    /// Lowers the session's share of the CPU, if the kernel refused that to the launcher. Returns
    /// when to try again.
    pub fn finish_demoting(&mut self, now: Instant) -> Option<Instant> {
        let retry = self.demotion.as_ref()?;
        if retry.at <= now {
            let is_done =
                self.starting.is_none() && (self.child == 0 || contain::demote_session(self.child));
            self.demotion = (!is_done).then(|| retry.next(now));
        }
        Some(self.demotion.as_ref()?.at)
    }

    /// Collects the dead, and returns the first process's status if it is among them.
    pub fn reap(&mut self) -> Option<Status> {
        let mut status = None;
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, ended)))
                    if pid.as_raw_nonzero().get().cast_unsigned() == self.child =>
                {
                    // Its pid is free from here on, and may come back as an orphan's.
                    self.child = 0;
                    let signal = ended.terminating_signal().map(|n| Status::Signal(signal_name(n)));
                    status = signal.or(ended.exit_status().map(Status::Code));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                // As a subreaper, having no child is proof of having no descendant.
                outcome => {
                    self.childless = matches!(outcome, Err(Errno::CHILD))
                        || (self.child == 0 && tree::has_only_siblings(std::process::id()));
                    return status;
                }
            }
        }
    }

    /// Reads what is there, which may be nothing.
    pub fn read(&mut self, into: &mut [u8]) -> usize {
        match self.master().map(|master| rustix::io::read(master, into)) {
            Some(Ok(length @ 1..)) => return length,
            Some(Err(Errno::AGAIN | Errno::INTR)) | None => {}
            Some(_) => self.drop_line(),
        }
        0
    }

    /// Writes what fits. With no PTY left, input goes nowhere.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        let Some(Pty { master, .. }) = &self.pty else { return bytes.len() };
        let eof_character = || {
            let modes = termios::tcgetattr(master).ok()?;
            // Zero means that the terminal has no such character.
            let eof = modes.special_codes[SpecialCodeIndex::VEOF];
            (modes.local_modes.contains(LocalModes::ICANON) && eof != 0).then_some(eof)
        };
        self.long_lines.write(bytes, eof_character, |part| match rustix::io::write(master, part) {
            Ok(length) => length,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(_) => part.len(),
        })
    }

    /// Sets the PTY's window size, if it is still open.
    pub fn resize(&self, size: Size) {
        let _ = self.master().map(|master| termios::tcsetwinsize(master, winsize(size)));
    }

    /// Whether the program has read all that was written to it.
    pub fn has_read_input(&self) -> bool {
        let Some(Pty { slave, .. }) = &self.pty else { return true };
        // The kernel hands written bytes to the line discipline a moment later, and counts only
        // those that it has. A poll completes the handover.
        let _ = poll(&mut [PollFd::new(slave, PollFlags::IN)], Some(&Timespec::default()));
        rustix::io::ioctl_fionread(slave).unwrap_or(0) == 0
    }

    /// Whether the program has printed something that is not on the screen yet.
    pub fn has_unread_output(&self) -> bool {
        self.master().is_some_and(|master| {
            poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        })
    }

    /// Whether the kernel edits lines for the program, which then sees nothing before Enter.
    pub fn reads_lines(&self) -> bool {
        let modes = self.master().and_then(|master| termios::tcgetattr(master).ok());
        modes.is_some_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Whether the kernel collects a line without echoing it, as it does for a password.
    pub fn reads_password(&self) -> bool {
        let modes = self.master().and_then(|master| termios::tcgetattr(master).ok());
        let both = LocalModes::ICANON | LocalModes::ECHO;
        modes.is_some_and(|modes| modes.local_modes & both == LocalModes::ICANON)
    }

    /// Closes the PTY, which reaches even processes of another user, as after `sudo`.
    pub fn drop_line(&mut self) {
        self.pty = None;
    }

    /// The living descendants of this worker, spared daemons included.
    pub fn members(&self) -> Vec<Member> {
        tree::descendants(std::process::id())
    }

    /// Whether no descendant was left at the last [`Program::reap`].
    pub fn is_childless(&self) -> bool {
        self.childless
    }

    /// The members that have to go: all but the spared daemons and their families.
    pub fn unspared(&self) -> Vec<Member> {
        let mut members = self.members();
        let living = daemons::living(&self.spared, &members);
        let family = daemons::family(living, &members, Some(self.session));
        members.retain(|member| !family.contains(&member.pid));
        members
    }

    /// The daemons that are being spared. There is none once every process has gone.
    pub fn spared(&self) -> &[Used] {
        if self.childless { &[] } else { &self.spared }
    }

    /// Hands over the spared daemons, after which [`Processes::kill`] reaches them too.
    pub fn take_spared(&mut self) -> Vec<Used> {
        std::mem::take(&mut self.spared)
    }

    /// Makes the terminal's end kill every daemon too, for a worker that is itself told to end.
    pub fn spare_nothing(&mut self) {
        self.may_spare = false;
        self.spared.clear();
    }

    /// The members of a process group that SIGINT means something to.
    fn job(&self, group: Option<i32>) -> Vec<Member> {
        // A shell with job control ignores SIGTSTP. At its prompt it is no job, and would sit
        // through the wait.
        let is_job = |member: &Member| {
            !member.stopped && !member.ignores(Signal::INT) && !member.ignores(Signal::TSTP)
        };
        let mut members = group.map(|_| self.members()).unwrap_or_default();
        members.retain(|member| Some(member.group) == group && is_job(member));
        members
    }
}

impl Processes for Program {
    fn interrupt(&mut self) {
        let group = self.master().and_then(|master| termios::tcgetpgrp(master).ok());
        self.interrupted_group = group.map(|group| group.as_raw_nonzero().get());
        self.job(self.interrupted_group).iter().for_each(|member| member.signal(&[Signal::INT]));
    }

    fn job_runs(&self) -> bool {
        !self.job(self.interrupted_group).is_empty()
    }

    fn hang_up(&mut self) {
        let signals = [Signal::HUP, Signal::TERM, Signal::CONT];
        if self.may_spare {
            // Where the kernel does not list sockets, no daemon is known to be in use.
            self.spared = daemons::in_use(Some(self.session)).unwrap_or_default();
        }
        self.unspared().iter().for_each(|member| member.signal(&signals));
    }

    fn kill(&mut self) {
        if self.spared.is_empty() {
            self.payload.iter().for_each(Cgroup::kill);
        }
        let unspared = self.unspared();
        unspared.iter().for_each(|member| member.signal(&[Signal::KILL]));
        if let Some(payload) = self.payload.as_ref().filter(|_| !self.spared.is_empty()) {
            kill_by_cgroup(payload, &unspared);
        }
    }

    fn are_gone(&self) -> bool {
        // The list of members is no snapshot, and can lack an orphan on its way to this process.
        let only_spared = || (0..2).all(|_| self.unspared().is_empty());
        self.childless || (!self.spared.is_empty() && only_spared())
    }
}

/// Kills those of `members` that belong to another user, as after `sudo`, and that no signal of
/// ours reaches. A cgroup's kill does, so they are moved to one that holds nothing else.
fn kill_by_cgroup(payload: &Cgroup, members: &[Member]) {
    let group = payload.child("ending");
    for member in members {
        if let Ok(Some(handle)) = Handle::open(member.pid, member.start_time)
            && handle
                .signal(Signal::KILL)
                .is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied)
            && group.create().and_then(|()| group.write("cgroup.procs", member.pid)).is_ok()
        {
            group.kill();
        }
    }
}

impl Pty {
    /// Opens one that has no size yet.
    pub fn open() -> Result<Self> {
        Self::open_ends().map_err(|cause| Error::not_started("open a PTY", &cause.into()))
    }

    fn open_ends() -> rustix::io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        // Like libc, rustix turns the kernel's ENOSPC into EAGAIN, which elsewhere means no pids.
        let no_space = |cause| if cause == Errno::AGAIN { Errno::NOSPC } else { cause };
        let master = pty::openpt(flags).map_err(no_space)?;
        pty::unlockpt(&master)?;
        let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
        let mut modes = termios::tcgetattr(&slave)?;
        // Makes the kernel's line editing erase a whole character.
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self { master, slave })
    }
}

fn winsize(size: Size) -> Winsize {
    Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel: 0, ws_ypixel: 0 }
}
