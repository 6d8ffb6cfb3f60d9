//! Calls to the worker of a terminal, which may end or fall silent at any moment.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{Call, PROTOCOL, Request};
use berth_shared::paths::RuntimeDir;
use berth_shared::process::Verdict;
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};
use rustix::io::Errno;
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::time::{Instant, timeout};

use super::fleet::Fleet;
use crate::descriptors;
use crate::work::workers::blocking;
use crate::work::workers::link::{ANSWER_DEADLINE, Link};

/// Between attempts to reach a worker that is starting, ending or putting its socket back.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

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

/// Makes calls to the workers of terminals, and notes in the registry which of them answer.
pub struct WorkerCalls {
    pub(super) runtime_dir: RuntimeDir,
    pub(super) fleet: Arc<Fleet>,
}

impl WorkerCalls {
    /// Connects to a terminal's worker and makes a request.
    pub async fn connect(
        &self,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>>,
    ) -> io::Result<Link> {
        let WorkerCall { call, read_only } = call.into();
        let (path, worker) = (self.runtime_dir.worker_socket(&record.id), record.worker.clone());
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

    /// Makes one attempt at a call. The link stays open for what follows the answer.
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
            // A worker hangs up on a request that it has taken only by exiting, so none is done
            // twice.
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

    /// As [`Self::ask`], for a call that a worker answers within `time_limit` unless it is silent.
    pub async fn ask_within<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: impl Into<WorkerCall<'_>> + Copy,
        time_limit: Duration,
    ) -> Result<Asked<T>> {
        let asked = timeout(time_limit, self.ask(record, call)).await;
        let asked = asked.unwrap_or_else(|_| Err(unreachable(record, &"it does not answer")));
        match &asked {
            Err(error) if error.code == Code::WorkerUnreachable => {
                self.fleet.apply(|registry| registry.handle_silence(record, error.message.clone()));
            }
            Ok(Asked::Answered(..)) => self.fleet.apply(|registry| registry.handle_contact(record)),
            _ => {}
        }
        asked
    }
}

/// A call, addressed to the run of `record`.
pub fn request(record: &TerminalRecord, call: Call) -> Request {
    Request { protocol: PROTOCOL, incarnation: record.incarnation, read_only: false, call }
}

/// The error for a call that needs a running terminal.
pub fn ended(record: &TerminalRecord) -> Error {
    Error::new(Code::TerminalEnded, format!("terminal {} has ended", record.id))
}

/// The error for a worker that may be alive, and does not answer.
pub fn unreachable(record: &TerminalRecord, cause: &dyn std::fmt::Display) -> Error {
    let (id, pid) = (&record.id, record.worker.pid);
    Error::new(
        Code::WorkerUnreachable,
        format!("cannot reach the worker of {id}, pid {pid}: {cause}"),
    )
    .hint("the terminal may still be running; it can always be closed")
}
