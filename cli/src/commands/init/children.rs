//! The children of `berth init`: the gateway, and every process that has lost its parent.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use tokio::signal::unix::{self, SignalKind};

/// Collects children as they exit, so that none stays a zombie.
///
/// Nothing else in this process waits for a child. So the pid of a child is that child's until
/// [`Children::next_exit`] returns it, and is safe to signal.
pub struct Children {
    exits: unix::Signal,
}

impl Children {
    /// Has this process inherit the orphans below it, as PID 1 does in any case.
    pub fn adopt_orphans() -> io::Result<Self> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(Self { exits: unix::signal(SignalKind::child())? })
    }

    /// Waits until a child has exited, and collects it. Cancelling it loses no exit.
    pub async fn next_exit(&mut self) -> (Pid, ExitStatus) {
        loop {
            if let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                return (pid, ExitStatus::from_raw(status.as_raw()));
            }
            self.exits.recv().await;
        }
    }

    /// Whether no child is left, running or yet to be collected.
    pub fn is_empty(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        rustix::process::waitid(WaitId::All, peek).is_err()
    }

    /// Asks every child to end. A terminal's worker then ends its programs as a close does, but
    /// does not record the terminal as closed.
    pub fn terminate(&self) {
        let me = rustix::process::getpid().as_raw_pid();
        let processes = procfs::process::all_processes().into_iter().flatten().flatten();
        let stats = processes.filter_map(|process| process.stat().ok());
        for pid in stats.filter(|stat| stat.ppid == me).filter_map(|stat| Pid::from_raw(stat.pid)) {
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = rustix::process::kill_process(pid, signal);
            }
        }
    }
}
