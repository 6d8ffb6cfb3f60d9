//! Stops some threads of a child, as a blocking call would, and lets the others run.

use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_shared::process::Identity;

use crate::account::as_root;
use crate::sys::{self, Trace};
use crate::wait::PATIENCE;

/// The threads go on when this is dropped, or when this process dies.
pub struct StoppedThreads {
    pub count: usize,
    release: mpsc::Sender<()>,
    tracer: Option<JoinHandle<()>>,
}

impl StoppedThreads {
    /// Stops the threads of `process` whose names begin with `prefix`.
    pub fn stop(process: &Identity, prefix: &str) -> Result<Self> {
        let tasks = procfs::process::Process::new(process.pid as i32)?.tasks()?;
        let named = tasks.filter_map(|task| task.ok()?.stat().ok());
        let threads: Vec<_> =
            named.filter(|it| it.comm.starts_with(prefix)).map(|it| it.pid).collect();
        ensure!(crate::process::is_alive(process), "process {} is gone", process.pid);
        ensure!(!threads.is_empty(), "process {} has no thread named {prefix}*", process.pid);
        let count = threads.len();
        let (release, released) = mpsc::channel();
        let (report, outcome) = mpsc::channel();
        // A tracer is a thread, not a process, so every request comes from this one.
        let tracer = std::thread::spawn(move || {
            let stopped = as_root(|| threads.iter().try_for_each(|&thread| stop_at_rest(thread)));
            let _ = report.send(stopped);
            let _ = released.recv();
            threads.iter().for_each(|&thread| drop(sys::trace(Trace::Detach, thread)));
        });
        let stopped = Self { count, release, tracer: Some(tracer) };
        outcome.recv()?.map(|()| stopped)
    }
}

/// Stops a thread at a moment when it waits for work. A blocking call does not strike in the middle
/// of the allocator, with its lock held. So a thread that is caught at work runs on, until it is
/// caught waiting for some.
fn stop_at_rest(thread: i32) -> Result<()> {
    let is_gone = || std::fs::metadata(format!("/proc/{thread}")).is_err();
    // A thread for blocking work ends by itself when it has been idle for a while.
    seize(thread).or_else(|error| if is_gone() { Ok(()) } else { Err(error) })
}

fn seize(thread: i32) -> Result<()> {
    sys::trace(Trace::Seize, thread).with_context(|| format!("cannot trace thread {thread}"))?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        sys::trace(Trace::Interrupt, thread)?;
        sys::await_stop(thread)?;
        let call = std::fs::read_to_string(format!("/proc/{thread}/syscall"))?;
        let number = call.split(' ').next().and_then(|number| number.parse().ok());
        if number.is_some_and(|number| WAITS.contains(&number)) {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "thread {thread} never rests");
        sys::trace(Trace::Continue, thread)?;
        std::thread::sleep(Duration::from_millis(1));
    }
}

const WAITS: &[libc::c_long] = &[
    libc::SYS_futex,
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];

impl Drop for StoppedThreads {
    fn drop(&mut self) {
        let _ = self.release.send(());
        let _ = self.tracer.take().map(JoinHandle::join);
    }
}
