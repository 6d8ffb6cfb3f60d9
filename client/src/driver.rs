//! The task that owns a client's socket: it matches replies to calls and frames to streams.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use berth_shared::error::{Code, Error, Result};
use berth_shared::frame::{Body, Frame};
use berth_shared::metered::Meter;
use berth_shared::methods::{Attached, Method, TerminalSend};
use berth_shared::pacing::{Lane, Pacer, Received};
use berth_shared::workspace::Event;
use berth_shared::{limits, rpc};
use futures_util::future::OptionFuture;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;

use crate::connect::Opened;

/// How often an otherwise quiet client pings, to notice a link that died without a word.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// Two missed pings, and time for the second to come back.
const SILENCE: Duration = Duration::from_secs(25);
/// What may wait for a slow link before callers have to: room for a key beside a few uploads.
const QUEUED_BYTES: usize = 16 * limits::MESSAGE_BYTES;

type Reply = oneshot::Sender<Result<Box<RawValue>>>;

/// What a client asks the socket's task to send.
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
pub(super) async fn run(
    opened: Opened,
    commands: mpsc::Receiver<Command>,
    pacer: Option<&Pacer<()>>,
) -> Error {
    let (sink, source) = opened.socket.split();
    let pending = Pending::default();
    let mut reading = std::pin::pin!(read(source, &pending, &opened.meter, pacer));
    tokio::select! {
        error = &mut reading => error,
        // A write fails when the server has closed, and its reason is then still to be read.
        result = write(sink, commands, &pending, pacer) => match result {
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
    pacer: Option<&Pacer<()>>,
) -> Result<(), S::Error> {
    let mut last_id = 0;
    let start = tokio::time::Instant::now() + PING_INTERVAL;
    let mut pings = tokio::time::interval_at(start, PING_INTERVAL);
    let mut dropped = false;
    loop {
        let queued = pacer.map_or(0, Pacer::queued);
        if dropped && queued == 0 {
            return sink.close().await;
        }
        let paced = OptionFuture::from(pacer.map(Pacer::next));
        let command = tokio::select! {
            biased;
            _ = pings.tick() => {
                sink.send(Message::Ping(Default::default())).await?;
                continue;
            }
            command = commands.recv(), if !dropped && queued < QUEUED_BYTES => command,
            Some((message, _)) = paced => {
                sink.send(message).await?;
                continue;
            }
        };
        let (lane, message) = match command {
            None => {
                dropped = true;
                continue;
            }
            Some(Command::Frame(frame)) => (lane_of_frame(&frame), Message::binary(frame.encode())),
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
                (lane_of_call(&method, &params), Message::text(text))
            }
        };
        match pacer {
            Some(pacer) if pacer.is_agreed() => pacer.push(lane, message, ()),
            Some(pacer) => {
                pacer.count_sent(message.len());
                sink.send(message).await?;
            }
            None => sink.send(message).await?,
        }
    }
}

/// Credit is a running total, so it may overtake a paste, which would otherwise stop the output.
fn lane_of_frame(frame: &Frame) -> Option<Lane> {
    Some(match frame.body {
        Body::Credit { .. } => Lane::Named(format!("credit {}", frame.stream)),
        _ => Lane::Stream(frame.stream),
    })
}

/// The only calls that keep their order are the sends to one terminal.
fn lane_of_call(method: &str, params: &Value) -> Option<Lane> {
    (method == TerminalSend::NAME).then(|| Lane::Named(format!("send {}", params["id"])))
}

/// The next message, with pieces joined. Fails when the server has sent no byte for too long.
async fn receive<E: std::fmt::Display>(
    source: &mut (impl StreamExt<Item = Result<Message, E>> + Unpin),
    meter: &Meter,
    pacer: Option<&Pacer<()>>,
) -> Result<Message> {
    loop {
        let before = meter.received();
        let message = match tokio::time::timeout(SILENCE, source.next()).await {
            Ok(Some(Ok(Message::Close(_))) | None) => Err(disconnected("the server closed it")),
            Ok(Some(message)) => message.map_err(disconnected),
            Err(_) if meter.received() > before => continue,
            Err(_) => Err(disconnected("the server stopped answering")),
        }?;
        match (pacer, message) {
            (Some(pacer), Message::Binary(bytes)) => match pacer.receive(bytes)? {
                Received::Nothing => {}
                Received::Text(text) => return Ok(Message::text(text)),
                Received::Frame(frame) => return Ok(Message::Binary(frame)),
            },
            (Some(pacer), Message::Text(text)) => {
                pacer.count_received(text.len());
                return Ok(Message::Text(text));
            }
            (_, message) => return Ok(message),
        }
    }
}

async fn read<E: std::fmt::Display>(
    mut source: impl StreamExt<Item = Result<Message, E>> + Unpin,
    pending: &Pending,
    meter: &Meter,
    pacer: Option<&Pacer<()>>,
) -> Error {
    let mut streams: HashMap<u32, mpsc::UnboundedSender<Body>> = HashMap::new();
    let mut events = Route::Nothing;
    // An error without an id is the server's reason for the close that follows.
    let mut close_reason = None;
    loop {
        let message = match receive(&mut source, meter, pacer).await {
            Ok(message) => message,
            Err(error) => return close_reason.unwrap_or(error),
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
                    (None, Some(error), _) => close_reason = Some(error.into()),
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
