//! What crosses between the planes: calls one way, and their outcomes back.

mod compression;
mod handover;
mod outbox;
mod pong_window;
mod unread;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::{Code, Error, Result, limits, rpc};
use serde_json::value::RawValue;
use serde_path_to_error::Track;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::compression::Compressors;
pub use self::handover::{ForwardRequest, Handover, RelayRequest};
pub use self::outbox::{Outbox, UntilWritten, Writer};
use crate::auth::Grant;
use crate::quota::{Holder, Permit, Quota};

/// Large replies that one socket may have in progress or unread, which bounds their memory.
const BULKY_REPLIES: usize = 4;

/// A socket that has logged in. The heartbeat plane takes none of its locks.
pub struct Session {
    pub grant: Arc<Grant>,
    pub outbox: Arc<Outbox>,
    pub bulky_replies: Arc<Semaphore>,
    pub streams: Arc<Semaphore>,
    pub last_stream: AtomicU32,
    /// For each terminal, what ends when this socket's latest `terminal.send` to it does.
    pub sends: Mutex<HashMap<TerminalId, oneshot::Receiver<()>>>,
    /// Replacing it ends the earlier subscription.
    pub subscription: Mutex<Option<DropGuard>>,
    pub closed: CancellationToken,
    /// The socket comes from a relay, whose token stands for all of its users.
    pub is_relayed: bool,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.grant.leave();
    }
}

impl Session {
    /// The session of a client that has come by itself.
    pub fn new(grant: Arc<Grant>, outbox: Arc<Outbox>, closed: CancellationToken) -> Arc<Self> {
        Self::open(grant, outbox, closed, false)
    }

    /// The session of a client or of a relay.
    pub fn open(
        grant: Arc<Grant>,
        outbox: Arc<Outbox>,
        closed: CancellationToken,
        is_relayed: bool,
    ) -> Arc<Self> {
        outbox.set_grant(&grant);
        grant.enter();
        Arc::new(Self {
            grant,
            outbox,
            bulky_replies: Arc::new(Semaphore::new(BULKY_REPLIES)),
            streams: Arc::new(Semaphore::new(limits::STREAMS_PER_SOCKET)),
            last_stream: AtomicU32::new(0),
            sends: Mutex::default(),
            subscription: Mutex::default(),
            closed,
            is_relayed,
        })
    }
}

/// What the heartbeat plane asks of the work plane.
pub enum Task {
    Call {
        session: Arc<Session>,
        method: String,
        params: Option<Box<RawValue>>,
    },
    /// Turns the code of a login link into a token, which is the outcome's `result`, bare.
    Redeem {
        code: String,
    },
}

/// A task on its way to the work plane, with its deadline and the channel for its outcome.
pub struct Job {
    pub task: Task,
    pub deadline: Deadline,
    pub reply: oneshot::Sender<Result<Outcome>>,
    /// Its place among the unanswered calls of all sockets.
    pub permit: Permit,
}

/// Kept by the heartbeat plane, so that it holds when the work plane is stuck. A method that takes
/// longer by its nature extends it.
#[derive(Clone)]
pub struct Deadline {
    start: Instant,
    extra_millis: Arc<AtomicU64>,
}

impl Deadline {
    /// Gives the call more time. Extensions add up.
    pub fn extend(&self, by: Duration) {
        self.extra_millis.fetch_add(by.as_millis() as u64, Ordering::Relaxed);
    }

    /// Whether the time is up, counting all extensions so far.
    pub fn has_passed(&self) -> bool {
        Instant::now() >= self.at()
    }

    /// Waits until the time is up, following any extension, and returns the `Timeout` error.
    pub async fn passed(&self) -> Error {
        while !self.has_passed() {
            tokio::time::sleep_until(self.at()).await;
        }
        let seconds = (self.at() - self.start).as_secs();
        Error::new(Code::Timeout, format!("the call got no answer within {seconds} s"))
            .hint("it may still take effect; it is safe to repeat")
    }

    fn at(&self) -> Instant {
        let extra = Duration::from_millis(self.extra_millis.load(Ordering::Relaxed));
        self.start + limits::CALL_DEADLINE + extra
    }
}

/// The result of a call, and the stream that it has opened, if any.
pub struct Outcome {
    /// JSON.
    pub result: String,
    /// Dropped once the reply has been written.
    pub hold: Option<UntilWritten>,
    pub stream: Option<Upstream>,
}

impl Outcome {
    /// A result as JSON, with no stream and nothing held.
    pub fn of(result: &impl serde::Serialize) -> Self {
        Self { result: rpc::to_json(result), hold: None, stream: None }
    }
}

/// An attached terminal, handed to the heartbeat plane, which copies its frames from then on.
pub struct Upstream {
    pub stream: u32,
    pub incarnation: u32,
    pub source: Source,
    pub permit: StreamPermits,
}

/// What a stream counts against for as long as it is open.
pub struct StreamPermits {
    pub _of_socket: OwnedSemaphorePermit,
    pub _of_token: [Permit; 2],
    /// Held by a limited token's stream while it keeps a saved screen in memory.
    pub _large_reply: Option<OwnedSemaphorePermit>,
}

/// Where a stream's frames come from.
pub enum Source {
    Worker(std::os::unix::net::UnixStream),
    /// A terminal that has ended; with no screen if the viewer has it already.
    Saved {
        screen: Option<SavedScreen>,
        window: u32,
    },
}

/// The heartbeat plane's end of the queue.
pub struct Calls {
    jobs: mpsc::Sender<Job>,
    quota: Arc<Quota>,
}

/// The queue of calls to the work plane. Each takes a permit of `quota` until it is answered.
pub fn queue(quota: Arc<Quota>) -> (Calls, mpsc::Receiver<Job>) {
    let (jobs, receiver) = mpsc::channel(limits::CALLS);
    (Calls { jobs, quota }, receiver)
}

impl Calls {
    /// Queues a task now, or fails now. The future ends by the deadline.
    pub fn submit(&self, task: Task) -> Result<impl Future<Output = Result<Outcome>> + use<>> {
        let permit = self.quota.take(&match &task {
            Task::Call { session, .. } => Holder::from(&*session.grant),
            Task::Redeem { .. } => Holder::Anonymous,
        })?;
        let deadline = Deadline { start: Instant::now(), extra_millis: Arc::default() };
        let (reply, outcome) = oneshot::channel();
        self.jobs
            .try_send(Job { task, deadline: deadline.clone(), reply, permit })
            .map_err(|_| Error::new(Code::Busy, "the server is stopping").hint("try again"))?;
        Ok(async move {
            tokio::select! {
                biased;
                outcome = outcome => outcome.unwrap_or_else(|_| Err(Error::internal("the call was dropped"))),
                error = deadline.passed() => Err(error),
            }
        })
    }
}

/// Reads named parameters with `read`, so that an error names the one at fault.
pub fn read_params_with<T>(
    params: Option<&RawValue>,
    read: impl FnOnce(Tracked<'_, '_, '_>) -> Result<T, serde_json::Error>,
) -> Result<T> {
    let text = match params.map(RawValue::get) {
        None | Some("[]") => "{}",
        Some(text) if text.starts_with('{') => text,
        Some(_) => return Err(Error::invalid("params must be an object")),
    };
    let (mut json, mut track) = (serde_json::Deserializer::from_str(text), Track::new());
    read(serde_path_to_error::Deserializer::new(&mut json, &mut track)).map_err(|cause| {
        // The cause may quote the whole of a wrong value.
        const SHOWN: usize = 400;
        let (path, cause) = (track.path().to_string(), cause.to_string());
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        let message = if path == "." { cause.to_owned() } else { format!("{path}: {cause}") };
        Error::invalid(message.chars().take(SHOWN).collect::<String>())
    })
}

/// Parses a call's parameters as `T`.
pub fn read_params<T: serde::de::DeserializeOwned>(params: Option<&RawValue>) -> Result<T> {
    read_params_with(params, |params| T::deserialize(params))
}

type Tracked<'json, 'text, 'track> = serde_path_to_error::Deserializer<
    'track,
    'track,
    &'json mut serde_json::Deserializer<serde_json::de::StrRead<'text>>,
>;
