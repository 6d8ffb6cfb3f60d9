//! The task that owns a client's socket: it matches replies to calls and frames to streams.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;

use super::connect::Socket;
use crate::error::{Code, Error, Result};
use crate::frame::{Body, Frame};
use crate::methods::Attached;
use crate::workspace::Event;
use crate::{limits, rpc};

/// How often an otherwise quiet client pings, to notice a link that died without a word.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// Two missed pings, and time for the second to come back.
const SILENCE: Duration = Duration::from_secs(25);

type Reply = oneshot::Sender<Result<Box<RawValue>>>;

pub(super) enum Command {
    Call { method: String, params: Value, route: Route, reply: Reply },
    Frame(Frame),
}

/// Where what follows a reply goes. It is set as the reply is read, so that nothing slips past.
pub(super) enum Route {
    Nothing,
    Frames(mpsc::UnboundedSender<Body>),
    Events(mpsc::Sender<Event>),
    JsonEvents(mpsc::Sender<Value>),
}

type Pending = Mutex<HashMap<u64, (Reply, Route)>>;

/// Runs until the connection ends, and returns why.
pub(super) async fn run(socket: Box<dyn Socket>, commands: mpsc::Receiver<Command>) -> Error {
    let (sink, source) = socket.split();
    let pending = Pending::default();
    let mut reading = std::pin::pin!(read(source, &pending));
    tokio::select! {
        error = &mut reading => error,
        // A write fails when the server has closed, and its reason is then still to be read.
        result = write(sink, commands, &pending) => match result {
            Ok(()) => disconnected("the client closed it"),
            Err(_) => reading.await,
        },
    }
}

fn disconnected(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Disconnected, format!("the connection to the server ended: {cause}"))
}

async fn deliver<T: serde::de::DeserializeOwned>(to: &mpsc::Sender<T>, event: &RawValue) {
    if let Ok(event) = serde_json::from_str(event.get()) {
        let _ = to.send(event).await;
    }
}

async fn write<S: SinkExt<Message> + Unpin>(
    mut sink: S,
    mut commands: mpsc::Receiver<Command>,
    pending: &Pending,
) -> Result<(), S::Error> {
    let mut last_id = 0;
    let start = tokio::time::Instant::now() + PING_INTERVAL;
    let mut pings = tokio::time::interval_at(start, PING_INTERVAL);
    loop {
        let command = tokio::select! {
            command = commands.recv() => command,
            _ = pings.tick() => {
                sink.send(Message::Ping(Default::default())).await?;
                continue;
            }
        };
        match command {
            None => return sink.close().await,
            Some(Command::Frame(frame)) => sink.send(Message::binary(frame.encode())).await?,
            Some(Command::Call { method, params, route, reply }) => {
                last_id += 1;
                let text = rpc::request(last_id, &method, &params);
                if text.len() > limits::MESSAGE_BYTES {
                    let limit = limits::MESSAGE_BYTES;
                    let message = format!("the request is longer than {limit} bytes");
                    let _ = reply.send(Err(Error::new(Code::LimitReached, message)));
                    continue;
                }
                pending.lock().expect("no holder panics").insert(last_id, (reply, route));
                sink.send(Message::text(text)).await?;
            }
        }
    }
}

async fn read<E: std::fmt::Display>(
    mut source: impl StreamExt<Item = Result<Message, E>> + Unpin,
    pending: &Pending,
) -> Error {
    let mut streams: HashMap<u32, mpsc::UnboundedSender<Body>> = HashMap::new();
    let mut events = Route::Nothing;
    // An error without an id is the server's reason for the close that follows.
    let mut farewell = None;
    loop {
        let message = match tokio::time::timeout(SILENCE, source.next()).await {
            Ok(Some(Ok(Message::Close(_))) | None) => {
                return farewell.unwrap_or_else(|| disconnected("the server closed it"));
            }
            Ok(Some(Ok(message))) => message,
            Ok(Some(Err(cause))) => return farewell.unwrap_or_else(|| disconnected(cause)),
            Err(_) => return disconnected("the server stopped answering"),
        };
        match message {
            Message::Binary(bytes) => {
                // A kind from a later release is skipped.
                let Ok(Frame { stream, body, .. }) = Frame::decode(bytes) else { continue };
                let last = matches!(body, Body::End(_));
                if streams.get(&stream).is_some_and(|to| to.send(body).is_err() || last) {
                    streams.remove(&stream);
                }
            }
            Message::Text(text) => {
                let Ok(incoming) = serde_json::from_str::<rpc::Incoming>(&text) else { continue };
                let call = incoming.id.and_then(|id| pending.lock().ok()?.remove(&id));
                match (call, incoming.error, incoming.result) {
                    (Some((reply, _)), Some(error), _) => drop(reply.send(Err(error.into()))),
                    (Some((reply, route)), None, Some(result)) => {
                        match route {
                            Route::Frames(to) => {
                                let attached = serde_json::from_str::<Attached>(result.get());
                                streams.extend(attached.map(|attached| (attached.stream, to)));
                            }
                            Route::Events(_) | Route::JsonEvents(_) => events = route,
                            Route::Nothing => {}
                        }
                        let _ = reply.send(Ok(result));
                    }
                    (None, Some(error), _) => farewell = Some(error.into()),
                    _ if incoming.method.as_deref() == Some(rpc::EVENT) => {
                        match (&events, incoming.params) {
                            (Route::Events(to), Some(event)) => deliver(to, &event).await,
                            (Route::JsonEvents(to), Some(event)) => deliver(to, &event).await,
                            _ => {}
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
