//! One client of the WebSocket, off the heartbeat plane: its calls, subscriptions and streams.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use berth_shared::limits;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::{Value, json};
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::line::Line;
use super::native::NativeClient;
use super::params::Params;
use super::stream::{Commands, Form, Stream};
use super::wire::envelope::{Failure, Request};
use super::wire::frame::{self, Command};
use super::{Result, methods, notifications, subscriptions};
use crate::auth::replay::Ticket;

/// Messages that have been read and not yet dealt with: a few of the largest.
const INBOX_BYTES: usize = 8 * limits::MESSAGE_BYTES;
/// What a queued message costs besides its bytes, so that tiny ones are bounded too.
const MESSAGE_OVERHEAD: usize = 256;
/// Each follows the whole workspace. A client has a few, and one for each worktree that it shows.
const SUBSCRIPTIONS: usize = 64;
/// On this message a client tries the stream again later.
const TOO_MANY_STREAMS: &str = "terminal_stream_limit_exceeded";
const NOT_SAVED: &str = "the server could not record this connection in its runtime directory";

/// A decrypted message that the heartbeat plane has queued: a request or a binary frame.
pub(super) enum Work {
    Request(Request),
    Frame(Vec<u8>),
}

/// The heartbeat plane's end of a peer, which ends once this is dropped.
pub(super) struct Inbox {
    work: mpsc::UnboundedSender<(Work, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

impl Inbox {
    /// Starts the peer. It deals with nothing until the connection of `ticket` has been saved,
    /// since a crash before that would let a recording do it all again.
    pub fn open(native: NativeClient, line: Line, ticket: Option<Ticket>) -> Self {
        let (work, mut queue) = mpsc::unbounded_channel();
        let translator = native.adapter.translator.clone();
        let calls = Arc::new(Semaphore::new(limits::CALLS_PER_SOCKET));
        let (sends, subscriptions, multiplex, streams) = Default::default();
        let mut peer = Peer { native, line, calls, sends, subscriptions, multiplex, streams };
        translator.spawn(async move {
            let heartbeat_state = peer.native.adapter.heartbeat_state.clone();
            let seen = &heartbeat_state.keyring.connections;
            while let Some(ticket) = ticket
                && tokio::time::timeout(limits::CALL_DEADLINE, seen.saved(ticket)).await.is_err()
            {
                // Frames go unanswered: they belong to streams, whose requests fail here. A request
                // that comes in reply to one of these failures has not had its wait yet.
                for _ in 0..queue.len() {
                    if let Ok((Work::Request(request), _room)) = queue.try_recv() {
                        peer.line.reply_now(&request.id, Err(Failure::new("timeout", NOT_SAVED)));
                    }
                }
                if queue.is_closed() {
                    return;
                }
            }
            while let Some((work, room)) = queue.recv().await {
                match work {
                    Work::Request(request) => peer.handle_request(request, room),
                    Work::Frame(bytes) => peer.handle_frame(&bytes, room),
                }
            }
        });
        Self { work, room: Arc::new(Semaphore::new(INBOX_BYTES)) }
    }

    /// Queues a message of `bytes` bytes. False if there is no room, or the peer has gone.
    pub fn push(&self, bytes: usize, work: Work) -> bool {
        let room = self.room.clone().try_acquire_many_owned((bytes + MESSAGE_OVERHEAD) as u32);
        room.is_ok_and(|room| self.work.send((work, room)).is_ok())
    }
}

struct Peer {
    native: NativeClient,
    line: Line,
    calls: Arc<Semaphore>,
    /// For each terminal, what ends when the latest `terminal.send` to it does.
    sends: HashMap<String, oneshot::Receiver<()>>,
    subscriptions: Vec<Subscription>,
    /// The id of the request that the events of multiplexed streams answer.
    multiplex: Option<String>,
    streams: HashMap<u32, Commands>,
}

struct Subscription {
    request: String,
    method: String,
    /// The worktree or terminal, as the client named it.
    subject: Value,
    ended: CancellationToken,
    _end: DropGuard,
}

impl Peer {
    fn handle_request(&mut self, request: Request, room: OwnedSemaphorePermit) {
        let taken = Params::of(&request).and_then(|params| match request.method.as_str() {
            method if method.contains(".unsubscribe") || method == "files.unwatch" => {
                self.unsubscribe(&request, &params)
            }
            method if methods::STREAMING.contains(&method) => self.subscribe(&request, params),
            _ => self.call(&request, params, room),
        });
        if let Err(failure) = taken {
            self.line.reply_now(&request.id, Err(failure));
        }
    }

    fn call(
        &mut self,
        request: &Request,
        params: Params,
        room: OwnedSemaphorePermit,
    ) -> Result<()> {
        let permit = self.calls.clone().try_acquire_owned().map_err(|_| Failure::busy())?;
        // Taken here, where calls are still in the order in which they came.
        let (done, finished) = oneshot::channel::<()>();
        let mut before = None;
        if request.method == "terminal.send" {
            self.sends.retain(|_, earlier| earlier.try_recv() == Err(TryRecvError::Empty));
            before = self.sends.insert(params.text("terminal")?, finished);
        }
        let (native, line) = (self.native.clone(), self.line.clone());
        let (id, method) = (request.id.clone(), request.method.clone());
        tokio::spawn(async move {
            let mut answer = pin!(async {
                OptionFuture::from(before).await;
                methods::answer(&native, &method, &params).await
            });
            let outcome = loop {
                match tokio::time::timeout(methods::KEEPALIVE_INTERVAL, &mut answer).await {
                    Ok(outcome) => break outcome,
                    Err(_) => line.keep_alive(),
                }
            };
            line.reply(&id, outcome).await;
            drop((permit, room, done));
        });
        Ok(())
    }

    fn subscribe(&mut self, request: &Request, params: Params) -> Result<()> {
        if request.method == "files.watch" {
            methods::refuse_phone(&self.native, &request.method)?;
        }
        self.subscriptions.retain(|subscription| !subscription.ended.is_cancelled());
        if self.subscriptions.len() >= SUBSCRIPTIONS {
            return Err(Failure::busy());
        }
        let (native, line, id) = (self.native.clone(), self.line.clone(), request.id.clone());
        let (events, subject): (BoxFuture<'_, _>, _) = match request.method.as_str() {
            "terminal.multiplex" => {
                line.event_now(&id, &json!({ "type": "ready" }));
                self.multiplex = Some(id);
                return Ok(());
            }
            "terminal.subscribe" => (self.single_stream(&id, &params)?.run().boxed(), "terminal"),
            "session.tabs.subscribe" => {
                let only = Some(params.text("worktree")?);
                (subscriptions::tabs(native, line, id, only).boxed(), "worktree")
            }
            "session.tabs.subscribeAll" => {
                (subscriptions::tabs(native, line, id, None).boxed(), "")
            }
            "files.watch" => (
                subscriptions::files(native, line, id, params.text("worktree")?).boxed(),
                "worktree",
            ),
            "notifications.subscribe" => (notifications::follow(native, line, id).boxed(), ""),
            _ => (subscriptions::catalog(native, line, id).boxed(), ""),
        };
        let ended = self.native.session.closed.child_token();
        self.subscriptions.push(Subscription {
            request: request.id.clone(),
            method: request.method.clone(),
            subject: params.0[subject].clone(),
            ended: ended.clone(),
            _end: ended.clone().drop_guard(),
        });
        let (line, id) = (self.line.clone(), request.id.clone());
        tokio::spawn(async move {
            match ended.run_until_cancelled(events).await {
                Some(Err(failure)) => line.reply_now(&id, Err(failure)),
                _ => line.event_now(&id, &json!({ "type": "end" })),
            }
            ended.cancel();
        });
        Ok(())
    }

    fn unsubscribe(&mut self, request: &Request, params: &Params) -> Result<()> {
        let method =
            request.method.replacen(".unsubscribe", ".subscribe", 1).replace(".unwatch", ".watch");
        if !methods::STREAMING.contains(&method.as_str()) {
            return Err(methods::unknown(&request.method));
        }
        let named = params.get::<String>("subscriptionId")?;
        self.subscriptions.retain(|it| {
            let is_meant = match &named {
                // That of a terminal is `HANDLE` or `HANDLE:CLIENT`.
                Some(id) => it.request == *id || id.split(':').next() == it.subject.as_str(),
                None => it.subject == params.0["worktree"],
            };
            it.method != method || !is_meant
        });
        self.line.reply_now(&request.id, Ok(json!({ "unsubscribed": true })));
        Ok(())
    }

    fn single_stream(&mut self, request: &str, params: &Params) -> Result<Stream> {
        // Counted down, away from the numbers that a multiplexing client chooses.
        let last = &self.native.session.last_stream;
        let number = u32::MAX - last.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let form = match params.0["capabilities"]["terminalBinaryStream"] == 1 {
            true => Form::Binary(number),
            false => Form::Json,
        };
        let viewport = frame::size(&params.0["viewport"]);
        let stream =
            Stream::new(&self.native, &self.line, request, form, params.terminal()?, viewport);
        self.register(number, stream)
    }

    fn register(&mut self, number: u32, (stream, commands): (Stream, Commands)) -> Result<Stream> {
        self.streams.retain(|_, commands| !commands.is_closed());
        if self.streams.len() >= limits::STREAMS_PER_SOCKET {
            return Err(Failure::new("runtime_busy", TOO_MANY_STREAMS));
        }
        self.streams.insert(number, commands);
        Ok(stream)
    }

    fn handle_frame(&mut self, bytes: &[u8], room: OwnedSemaphorePermit) {
        match (frame::decode(bytes), self.multiplex.clone()) {
            (Some((number, Command::Subscribe { terminal, viewport, acks })), Some(request)) => {
                let (line, form) = (self.line.clone(), Form::Multiplexed { number, acks });
                let stream = Params(json!({ "terminal": terminal })).terminal().and_then(|id| {
                    let stream = Stream::new(&self.native, &line, &request, form, id, viewport);
                    self.register(number, stream)
                });
                tokio::spawn(async move {
                    if let Err(Failure { message, .. }) = async { stream?.run().await }.await {
                        line.event(&request, &form.error(&message)).await;
                        line.event(&request, &json!({ "type": "end", "streamId": number })).await;
                    }
                    drop(room);
                });
            }
            (Some((number, Command::Unsubscribe)), _) => drop(self.streams.remove(&number)),
            (Some((number, command)), _) => {
                self.streams.get(&number).map(|stream| stream.send((command, room)));
            }
            (None, _) => {}
        }
    }
}
