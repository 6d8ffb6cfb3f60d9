//! The Rust client: calls, terminal streams and events over one socket.

mod connect;
mod driver;
mod input;
mod position;
mod replica;
mod retry;
pub mod tunnel;

use std::sync::Arc;

use berth_shared::error::{Code, Error, Result};
use berth_shared::frame::{Body, Frame};
use berth_shared::methods::{Attached, EventCursor, EventsSubscribe, Method, TerminalAttach};
use berth_shared::pacing::{Pacer, Progress};
use berth_shared::workspace::Event;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::connect::Endpoint;
use self::connect::Opened;
use self::driver::{Command, Route};
pub use self::input::InputWindow;
pub use self::position::StreamPosition;
pub use self::replica::apply_change;
pub use self::retry::{Backoff, is_transient};

/// Requests and frames on their way to the socket.
const QUEUED_COMMANDS: usize = 64;
/// Events that have been read and not yet received.
const QUEUED_EVENTS: usize = 1024;

/// A connection. It closes when its last clone and its last stream are dropped.
#[derive(Clone)]
pub struct Client {
    commands: mpsc::Sender<Command>,
    ended: watch::Receiver<Option<Error>>,
    pacer: Option<Arc<Pacer<()>>>,
}

impl Client {
    /// Opens a socket, and spawns the task that drives it. It does not reconnect.
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let opened = connect::open(endpoint, connect::NATIVE_ROUTE).await?;
        let is_remote = !matches!(endpoint, Endpoint::Unix(_));
        let pacer = is_remote.then(|| Arc::new(Pacer::client(opened.paced)));
        Ok(Self::drive(opened, pacer))
    }

    /// As [`Client::connect`], over a connection whose upgrade to a WebSocket has been agreed.
    pub async fn upgraded(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        paced: bool,
    ) -> Self {
        Self::drive(Opened::upgraded(stream, paced).await, Some(Arc::new(Pacer::client(paced))))
    }

    fn drive(opened: Opened, pacer: Option<Arc<Pacer<()>>>) -> Self {
        let (commands, inbox) = mpsc::channel(QUEUED_COMMANDS);
        let (end, ended) = watch::channel(None);
        let client = Self { commands, ended, pacer: pacer.clone() };
        tokio::spawn(async move {
            end.send_replace(Some(driver::run(opened, inbox, pacer.as_deref()).await))
        });
        client
    }

    /// How far the long requests, replies and events that are on their way have come.
    pub fn progress(&self) -> Progress {
        self.pacer.as_deref().map(Pacer::progress).unwrap_or_default()
    }

    /// Makes a call once, and waits for its result.
    pub async fn call<M: Method>(&self, params: M) -> Result<M::Output> {
        self.typed(&params, Route::Nothing).await
    }

    /// Calls a method by name, and keeps fields of the result that this release does not know.
    pub async fn call_json(&self, method: &str, params: Value) -> Result<Value> {
        self.request(method, params, Route::Nothing).await
    }

    /// Opens a stream of a terminal's frames.
    pub async fn attach(&self, params: TerminalAttach) -> Result<Stream> {
        // The server sends no more than the stream's window, which bounds this queue.
        let (sender, frames) = mpsc::unbounded_channel();
        let attached = self.typed(&params, Route::Frames(sender)).await?;
        Ok(Stream { attached, client: self.clone(), frames, consumed: 0 })
    }

    /// Events, starting with a snapshot. The connection waits for a receiver that falls behind.
    pub async fn subscribe(&self) -> Result<mpsc::Receiver<Event>> {
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        self.typed(&EventsSubscribe::default(), Route::Events(sender)).await?;
        Ok(events)
    }

    /// The same events, with the fields and changes that this release does not know.
    /// The changes after `since` take the snapshot's place, if the server still has them.
    pub async fn subscribe_json(
        &self,
        since: Option<EventCursor>,
    ) -> Result<mpsc::Receiver<Value>> {
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        self.typed(&EventsSubscribe { since }, Route::JsonEvents(sender)).await?;
        Ok(events)
    }

    /// Waits for the connection to end, and says why it did.
    pub async fn ended(&self) -> Error {
        let mut ended = self.ended.clone();
        let cause = ended.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        cause.unwrap_or_else(|| Error::new(Code::Disconnected, "the connection ended"))
    }

    async fn typed<M: Method>(&self, params: &M, route: Route) -> Result<M::Output> {
        let params = serde_json::to_value(params).map_err(Error::internal)?;
        self.request(M::NAME, params, route).await
    }

    async fn request<T: serde::de::DeserializeOwned>(
        &self,
        method: &str,
        mut params: Value,
        route: Route,
    ) -> Result<T> {
        // An earlier server refuses names that it does not know, even when they are null.
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let (reply, answer) = oneshot::channel();
        self.submit(Command::Call { method: method.to_owned(), params, route, reply }).await?;
        let Ok(result) = answer.await else { return Err(self.ended().await) };
        serde_json::from_str(result?.get())
            .map_err(|cause| Error::internal(format!("cannot read the reply to {method}: {cause}")))
    }

    async fn submit(&self, command: Command) -> Result<()> {
        match self.commands.send(command).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.ended().await),
        }
    }
}

/// One attached terminal. Dropping it detaches.
pub struct Stream {
    pub attached: Attached,
    client: Client,
    frames: mpsc::UnboundedReceiver<Body>,
    consumed: u64,
}

impl Stream {
    /// The next frame; `None` after the stream's or the connection's end. Safe to cancel.
    pub async fn next(&mut self) -> Option<Body> {
        let body = self.frames.recv().await?;
        self.consumed += body.credit_cost();
        Some(body)
    }

    /// Gives credit for all that [`Stream::next`] has returned.
    pub async fn credit(&self) -> Result<()> {
        self.send(Body::Credit { consumed: self.consumed }).await
    }

    /// Queues a frame for the terminal. Success does not mean that it has arrived.
    pub async fn send(&self, body: Body) -> Result<()> {
        self.client.submit(self.command(body)).await
    }

    fn command(&self, body: Body) -> Command {
        let Attached { stream, incarnation, .. } = self.attached;
        Command::Frame(Frame { stream, incarnation, body })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // With a full queue the stream merely runs out of credit, and ends with the connection.
        let _ = self.client.commands.try_send(self.command(Body::Detach));
    }
}
