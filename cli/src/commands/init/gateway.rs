//! One run of `berth serve`, which reports to `berth init` as it would to systemd (sd_notify(3)).

use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{Pid, Signal};

/// The watchdog's time is counted out in this many waits. When a paused container goes on, only
/// one of them has run out, and the gateway has the others in which to speak.
const WATCHDOG_STEPS: u32 = 4;
/// Only the start of a message is looked at.
const MESSAGE_BYTES: usize = 64;

/// How to start a gateway.
pub struct Launch {
    /// The file on disk, so that a restart takes up a binary that has been replaced.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// How long a gateway may be silent.
    pub watchdog: Duration,
}

/// What a gateway has been seen to do.
pub enum Report {
    /// It has adopted the terminals, and serves calls.
    Ready,
    /// It has said nothing for the watchdog's time.
    Silent,
}

/// A child that runs `berth serve`. Drop it when the child has been collected.
pub struct Gateway {
    pub pid: Pid,
    /// Whether it has reported [`Report::Ready`].
    pub is_ready: bool,
    /// Each run has its own, so that no message of an earlier one counts.
    socket: tokio::net::UnixDatagram,
    watchdog_step: Duration,
    /// When the present step of the watchdog runs out.
    step_ends: tokio::time::Instant,
    silent_steps: u32,
}

impl Gateway {
    /// Starts the child. The caller collects it.
    pub fn start(launch: &Launch) -> io::Result<Self> {
        let (socket, address) = notify_socket()?;
        let socket = tokio::net::UnixDatagram::from_std(socket)?;
        let child = Command::new(&launch.program)
            .args(&launch.arguments)
            .env("NOTIFY_SOCKET", address)
            .env("WATCHDOG_USEC", launch.watchdog.as_micros().to_string())
            .env_remove("WATCHDOG_PID")
            .stdin(Stdio::null())
            // Ctrl-C must reach only `berth init`, which stops things in order.
            .process_group(0)
            .spawn()?;
        let watchdog_step = launch.watchdog / WATCHDOG_STEPS;
        Ok(Self {
            pid: Pid::from_child(&child),
            is_ready: false,
            socket,
            watchdog_step,
            step_ends: tokio::time::Instant::now() + watchdog_step,
            silent_steps: 0,
        })
    }

    /// Sends it a signal. One that has exited ignores it.
    pub fn signal(&self, signal: Signal) {
        let _ = rustix::process::kill_process(self.pid, signal);
    }

    /// Waits for the next report. Cancelling it loses none, and does not put the watchdog off.
    pub async fn next_report(&mut self) -> Report {
        let mut message = [0; MESSAGE_BYTES];
        loop {
            let heard = tokio::time::timeout_at(self.step_ends, self.socket.recv(&mut message));
            let heard = heard.await;
            self.step_ends = tokio::time::Instant::now() + self.watchdog_step;
            if let Ok(Ok(length)) = heard {
                self.silent_steps = 0;
                if message[..length].starts_with(b"READY=1") {
                    self.is_ready = true;
                    return Report::Ready;
                }
            } else {
                self.silent_steps += 1;
                if self.silent_steps == WATCHDOG_STEPS {
                    return Report::Silent;
                }
            }
        }
    }
}

/// A socket with an abstract name that the kernel picks, and that name as `NOTIFY_SOCKET` has it.
/// It needs no directory, and the runtime directory is not known until a gateway reads its settings.
fn notify_socket() -> io::Result<(UnixDatagram, OsString)> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, flags, None)?;
    rustix::net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
    let socket = UnixDatagram::from(socket);
    let address = socket.local_addr()?;
    let name = address.as_abstract_name().ok_or(io::ErrorKind::AddrNotAvailable)?;
    Ok((socket, OsString::from_vec([b"@", name].concat())))
}
