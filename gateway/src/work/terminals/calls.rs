//! Calls to the worker of a terminal, which may end or fall silent at any moment.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::terminal::{Call, PROTOCOL, Report, Request};
use berth_shared::paths::RuntimeDir;
use berth_shared::process::{Verdict, stat};
use berth_shared::terminal::{State, Terminal};
use berth_shared::token::Token;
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

/// Makes calls to the workers of terminals, and notes in the registry which of them answer.
#[derive(Clone)]
pub struct WorkerCalls {
    pub(super) runtime_dir: RuntimeDir,
    pub(super) fleet: Arc<Fleet>,
    /// The calls are made for a read-only token, which gets a smaller share of a worker's time.
    pub(super) read_only: bool,
}

impl WorkerCalls {
    /// The same calls, made for the holder of `token`.
    pub fn for_token(&self, token: &Token) -> Self {
        Self { read_only: token.read_only, ..self.clone() }
    }

    /// Connects to a terminal's worker and makes a request.
    pub async fn connect(&self, record: &TerminalRecord, call: &Call) -> io::Result<Link> {
        let (path, worker) = (self.runtime_dir.worker_socket(&record.id), record.worker.clone());
        let lasts = call.lasts();
        let socket = blocking(move || {
            // Not blocking, so that a stopped worker's full backlog is an error and no wait.
            let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
            if lasts {
                descriptors::check_unreserved(&socket)?;
            }
            let connected = socket.connect(&SockAddr::unix(path)?);
            if connected.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound)
                && takes_signal(worker.pid, Signal::USR1)
                && let Ok(Verdict::Alive(worker)) = worker.verify()
            {
                // Tells it to put its files back.
                let _ = worker.signal(Signal::USR1);
            }
            connected.map(|()| OwnedFd::from(socket))
        });
        let mut link = Link::new(socket.await?.into())?;
        link.send(&Request { read_only: self.read_only, ..request(record, call.clone()) }).await?;
        Ok(link)
    }

    /// Makes one attempt at a call. The link stays open for what follows the answer.
    pub async fn ask_once<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: &Call,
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

    /// A terminal with its liveness and its status as of now.
    pub async fn probe(&self, record: &TerminalRecord) -> Result<Terminal> {
        let probed = self.ask_within::<Report>(record, &Call::Probe, ANSWER_DEADLINE).await;
        // A report that overtook those on the supervisor's link could be undone by them, so this
        // one only proves that the worker answers, and gives the status, whose changes are
        // numbered.
        if let Ok(Asked::Answered(report, _)) = probed {
            self.fleet.apply(|registry| registry.handle_status(&report));
        }
        self.fleet.terminal(&record.id)
    }

    /// Calls the worker of a terminal, or finds that the terminal has ended.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: &Call,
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
            let end = self.fleet.until(&record.id, |registry| has_ended(registry).map(drop));
            let _ = timeout(RETRY_PAUSE, end).await;
        }
    }

    /// As [`Self::ask`], for a call that a worker answers within `time_limit` unless it is silent.
    pub async fn ask_within<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: &Call,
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

/// Whether a worker has blocked `signal`, in order to read it. One that has only just started has
/// not, and the signal would end it.
fn takes_signal(pid: u32, signal: Signal) -> bool {
    stat(pid).is_ok_and(|stat| stat.blocked & 1 << (signal.as_raw() - 1) != 0)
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
    let message = format!("cannot reach the worker of {id}, pid {pid}: {cause}");
    Error::new(Code::WorkerUnreachable, message)
        .hint("the terminal may still be running; it can always be closed")
}
