//! Sockets to workers: starting one, and exchanging messages with it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::process::Stdio;
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use berth_shared::git_env;
use berth_shared::ipc::{self, Role, descriptor};
use berth_shared::limits;
use berth_shared::paths;
use berth_shared::process::{Handle, Identity, MACHINE_ID_VAR};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use super::blocking;

/// A worker that is not stopped answers within this, even on a crowded host.
pub const ANSWER_DEADLINE: Duration = Duration::from_secs(2);

/// What disk workers, and so git, get on top of the server's own variables.
static LOGIN_VARIABLES: RwLock<BTreeMap<String, String>> = RwLock::new(BTreeMap::new());

/// Gives later disk workers those of the login shell's variables that git may have.
pub fn set_login_variables(mut variables: BTreeMap<String, String>) {
    variables.retain(|name, _| git_env::is_passed_from_login(name));
    *LOGIN_VARIABLES.write().unwrap_or_else(PoisonError::into_inner) = variables;
}

/// A socket to one worker, which carries messages that each begin with their length.
pub struct Link {
    socket: UnixStream,
    /// The part of a message that has come.
    partial: Vec<u8>,
}

impl Link {
    pub fn new(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket: UnixStream::from_std(socket)?, partial: Vec::new() })
    }

    /// Writes one message as JSON. Cancelling it can leave half a message on the socket.
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut out = Vec::new();
        ipc::append_json(&mut out, message);
        self.socket.write_all(&out).await
    }

    /// Writes one message of raw bytes, after its length.
    pub async fn send_bytes(&mut self, message: &[u8]) -> io::Result<()> {
        self.socket.write_u32(message.len() as u32).await?;
        self.socket.write_all(message).await
    }

    /// Writes one byte, with a copy of `passed`.
    pub async fn send_descriptor(&self, passed: BorrowedFd<'_>) -> io::Result<()> {
        let send = || descriptor::send(&self.socket, &[0], passed);
        self.socket.async_io(Interest::WRITABLE, send).await
    }

    /// Safe to cancel. It reads nothing past the message, so the socket can be handed on after it.
    pub async fn receive_bytes(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let length =
                self.partial.first_chunk().map(|length| u32::from_be_bytes(*length) as usize);
            let missing = ipc::LENGTH_BYTES + length.unwrap_or(0) - self.partial.len();
            if missing == 0 {
                return Ok(std::mem::take(&mut self.partial).split_off(ipc::LENGTH_BYTES));
            }
            if missing > limits::REPLY_BYTES {
                return Err(io::Error::other("the worker's message is too long"));
            }
            self.partial.reserve(missing);
            if (&mut self.socket).take(missing as u64).read_buf(&mut self.partial).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Reads the next message, and parses it as JSON.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.receive_bytes().await?)?)
    }

    /// Gives up the socket, so that another runtime can use it.
    pub fn into_socket(self) -> io::Result<std::os::unix::net::UnixStream> {
        self.socket.into_std()
    }
}

/// A worker's process.
pub struct Process(AsyncFd<Handle>);

impl Process {
    pub fn new(handle: Handle) -> io::Result<Self> {
        crate::sys::watch_exit(handle).map(Self)
    }

    /// Sends the process a signal. A failure is ignored.
    pub fn signal(&self, signal: Signal) {
        let _ = self.0.get_ref().signal(signal);
    }

    /// Waits for the process to end, and says whether it was our child and a signal ended it.
    pub async fn was_killed(&self) -> bool {
        let _ = self.0.readable().await;
        self.0.get_ref().was_killed()
    }

    /// Waits for the process to end, and collects it if it is our child.
    pub async fn exited(&self) {
        let _ = self.0.readable().await;
        self.0.get_ref().reap();
    }
}

/// A worker that has just started: its socket, its identity and its process.
pub struct Spawned {
    pub link: Link,
    pub identity: Identity,
    /// Someone has to await its exit, or it stays a zombie.
    pub process: Process,
}

impl Spawned {
    /// Takes hold of a child that has not been collected. If that fails, the child is ended.
    pub(super) fn of_child(link: Link, pid: u32) -> io::Result<Self> {
        let found = Identity::of(pid).and_then(|identity| {
            let handle = Handle::open(pid, identity.start_time)?.ok_or(io::ErrorKind::NotFound)?;
            Ok(Self { link, identity, process: Process::new(handle)? })
        });
        found.inspect_err(|_| discard(pid))
    }
}

/// Kills and collects a child for which there is no descriptor left.
fn discard(child: u32) {
    let Some(child) = Pid::from_raw(child.cast_signed()) else { return };
    let _ = kill_process(child, Signal::KILL);
    tokio::task::spawn_blocking(move || waitpid(Some(child), WaitOptions::empty()));
}

/// Starts the executable as a worker, which waits for its first message and exits if the link is
/// dropped instead.
pub async fn spawn(role: Role) -> io::Result<Spawned> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let link = Link::new(ours)?;
    let child = blocking(move || {
        let mut command = role.command();
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // A worker names its own process too, and must name the same host.
        command.envs(paths::variable(MACHINE_ID_VAR).map(|id| (MACHINE_ID_VAR, id)));
        if role == Role::Disk {
            command.envs(git_env::variables().map(|variable| (variable.name, variable.value)));
            command.envs(&*LOGIN_VARIABLES.read().unwrap_or_else(PoisonError::into_inner));
        }
        command.spawn().map(|child| child.id())
    });
    Spawned::of_child(link, child.await?)
}
