//! Sockets to workers: starting one, and exchanging messages with it.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use berth_shared::git_env;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{Call, PROTOCOL, Request};
use berth_shared::ipc::{self, Role};
use berth_shared::process::{Handle, Identity, Verdict};
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result, limits};
use rustix::io::Errno;
use rustix::process::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout};

use super::{Server, blocking};
use crate::descriptors;

/// A worker that is not stopped answers within this, even on a crowded host.
pub const ANSWER_DEADLINE: Duration = Duration::from_secs(2);
/// Between attempts to reach a worker that is starting, ending or putting its socket back.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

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

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut out = Vec::new();
        ipc::append_json(&mut out, message);
        self.socket.write_all(&out).await
    }

    pub async fn send_bytes(&mut self, message: &[u8]) -> io::Result<()> {
        self.socket.write_u32(message.len() as u32).await?;
        self.socket.write_all(message).await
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

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.receive_bytes().await?)?)
    }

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

pub struct Spawned {
    pub link: Link,
    pub identity: Identity,
    /// Someone has to await its exit, or it stays a zombie.
    pub process: Process,
}

/// Starts a worker, which waits for its first message and exits if the link is dropped instead.
pub async fn spawn(role: Role) -> io::Result<Spawned> {
    let (ours, identity, handle) = blocking(move || {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        if role == Role::Terminal {
            descriptors::check_unreserved(&theirs)?;
        }
        let mut command = role.command();
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        if role == Role::Disk {
            command.envs(git_env::variables().map(|variable| (variable.name, variable.value)));
        }
        let mut child = command.spawn()?;
        let found = Identity::of(child.id()).and_then(|identity| {
            let handle = Handle::open(identity.pid, identity.start_time)?;
            Ok((ours, identity, handle.ok_or(io::ErrorKind::NotFound)?))
        });
        found.inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))
    })
    .await?;
    Ok(Spawned { link: Link::new(ours)?, identity, process: Process::new(handle)? })
}

/// The outcome of a call to a terminal that may end at any moment.
pub enum Asked<T> {
    Answered(T, Link),
    Ended(Box<TerminalRecord>),
}

/// A call to a worker, with whether it is made for a read-only token. A plain `&Call` is not.
#[derive(Clone, Copy)]
pub struct WorkerCall<'a> {
    pub call: &'a Call,
    pub read_only: bool,
}

impl<'a> From<&'a Call> for WorkerCall<'a> {
    fn from(call: &'a Call) -> Self {
        Self { call, read_only: false }
    }
}

impl Server {
    /// Connects to a terminal's worker and makes a request.
    pub async fn connect(
        &self,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>>,
    ) -> io::Result<Link> {
        let WorkerCall { call, read_only } = call.into();
        let (path, worker) =
            (self.config.runtime_dir.worker_socket(&record.id), record.worker.clone());
        let lasts = matches!(call, Call::Attach(_) | Call::WaitText { .. } | Call::WaitIdle { .. });
        let socket = blocking(move || {
            // Not blocking, so that a stopped worker's full backlog is an error and no wait.
            let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
            if lasts {
                descriptors::check_unreserved(&socket)?;
            }
            let connected = socket.connect(&SockAddr::unix(path)?);
            if connected.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
                && let Ok(Verdict::Alive(worker)) = worker.verify()
            {
                // Tells it to put its files back.
                let _ = worker.signal(Signal::USR1);
            }
            connected.map(|()| OwnedFd::from(socket))
        });
        let mut link = Link::new(socket.await?.into())?;
        link.send(&Request { read_only, ..request(record, call.clone()) }).await?;
        Ok(link)
    }

    pub async fn ask_once<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>>,
    ) -> Result<(T, Link)> {
        // Running out of descriptors says nothing of the worker.
        let failed = |cause: io::Error| match Errno::from_io_error(&cause) {
            Some(Errno::MFILE) => descriptors::exhausted(&format!("reach terminal {}", record.id)),
            _ => unreachable(record, &cause),
        };
        let mut link = self.connect(record, call).await.map_err(failed)?;
        let answer = link.receive::<Result<T>>().await.map_err(failed)?;
        Ok((answer?, link))
    }

    /// Calls the worker of a terminal, or finds that the terminal has ended.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>> + Copy,
    ) -> Result<Asked<T>> {
        let has_ended = |registry: &super::registry::Registry| match registry.record(&record.id) {
            Ok(now) if now.incarnation > record.incarnation => Some(Err(ended(record))),
            Ok(now) => (now.state == State::Ended).then(|| Ok(Asked::Ended(Box::new(now.clone())))),
            Err(error) => Some(Err(error)),
        };
        let mut failing_since = None;
        loop {
            if let Some(outcome) = self.fleet.read(has_ended) {
                return outcome;
            }
            self.fleet.read(|registry| registry.check_understood(&record.id))?;
            let error = match self.ask_once(record, call).await {
                Ok((answer, link)) => return Ok(Asked::Answered(answer, link)),
                Err(error) if error.code == Code::WorkerUnreachable => error,
                Err(error) => return Err(error),
            };
            // A worker hangs up on a request that it has taken only by exiting, so none is done twice.
            if failing_since.get_or_insert_with(Instant::now).elapsed() > 2 * ANSWER_DEADLINE {
                return Err(error);
            }
            let _ = timeout(
                RETRY_PAUSE,
                self.fleet.until(&record.id, |registry| has_ended(registry).map(drop)),
            )
            .await;
        }
    }

    /// As [`Server::ask`], for a call that a worker answers within `time_limit` unless it is silent.
    pub async fn ask_within<T: DeserializeOwned>(
        self: &std::sync::Arc<Self>,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>> + Copy,
        time_limit: Duration,
    ) -> Result<Asked<T>> {
        let asked = timeout(time_limit, self.ask(record, call)).await;
        let asked = asked.unwrap_or_else(|_| Err(unreachable(record, &"it does not answer")));
        match &asked {
            Err(error) if error.code == Code::WorkerUnreachable => {
                self.apply(|registry| registry.handle_silence(record, error.message.clone()));
            }
            Ok(Asked::Answered(..)) => self.apply(|registry| registry.handle_contact(record)),
            _ => {}
        }
        asked
    }
}

pub fn request(record: &TerminalRecord, call: Call) -> Request {
    Request { protocol: PROTOCOL, incarnation: record.incarnation, read_only: false, call }
}

pub fn ended(record: &TerminalRecord) -> Error {
    Error::new(Code::TerminalEnded, format!("terminal {} has ended", record.id))
}

pub fn unreachable(record: &TerminalRecord, cause: &dyn std::fmt::Display) -> Error {
    let (id, pid) = (&record.id, record.worker.pid);
    Error::new(
        Code::WorkerUnreachable,
        format!("cannot reach the worker of {id}, pid {pid}: {cause}"),
    )
    .hint("the terminal may still be running; it can always be closed")
}
