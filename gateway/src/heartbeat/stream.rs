//! Copies frames between a client's socket and terminal workers. Flow control is end to end, between
//! the client and the worker, so there is nothing here to fall behind.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berth_shared::frame::{Body, End, Frame};
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::pacing::Lane;
use berth_shared::{Error, ipc, limits};
use bytes::{Buf, Bytes, BytesMut};
use tokio::net::UnixStream;
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::bridge::{Outbox, Source, Upstream};

/// Frames held for a worker that is not reading. Beyond that the stream is interrupted, and its
/// client's next attach sends again what was not acknowledged.
const BACKLOG_BYTES: usize = 4 * limits::INPUT_WINDOW;
/// How long a saved screen is held in memory for a viewer that gives no credit.
const SAVED_TIMEOUT: Duration = Duration::from_secs(30);

/// The streams of one socket. Only the heartbeat plane takes these locks, and never across a wait.
pub struct Streams {
    open: Mutex<HashMap<u32, Handle>>,
    outbox: Arc<Outbox>,
    closed: CancellationToken,
}

struct Handle {
    target: Target,
    /// Ends the stream with a reason. Dropped, it ends the stream without a word.
    end: oneshot::Sender<End>,
}

enum Target {
    Worker(Arc<WorkerSocket>),
    Saved { consumed: watch::Sender<u64> },
}

struct WorkerSocket {
    socket: UnixStream,
    backlog: Mutex<Vec<u8>>,
    backlogged: Notify,
}

impl Streams {
    /// An empty set whose streams write to `outbox`, and all end when `closed` is cancelled.
    pub fn new(outbox: Arc<Outbox>, closed: CancellationToken) -> Arc<Self> {
        Arc::new(Self { open: Mutex::default(), outbox, closed })
    }

    /// Spawns the task that serves one stream. Frames start to flow once `announced` says that the
    /// client has had the reply to its attach.
    pub fn open(self: &Arc<Self>, upstream: Upstream, announced: oneshot::Receiver<()>) {
        let Upstream { stream, incarnation, source, permit } = upstream;
        let frame = move |body| Bytes::from(Frame { stream, incarnation, body }.encode());
        let outbox = self.outbox.clone();
        let (target, flow): (_, futures_util::future::BoxFuture<'_, _>) = match source {
            Source::Worker(socket) => match UnixStream::from_std(socket) {
                Ok(socket) => {
                    let worker = Arc::new(WorkerSocket {
                        socket,
                        backlog: Mutex::default(),
                        backlogged: Notify::new(),
                    });
                    (
                        Some(Target::Worker(worker.clone())),
                        Box::pin(async move { worker.copy(stream, &outbox).await }),
                    )
                }
                Err(_) => (None, Box::pin(async { Some(End::Interrupted) })),
            },
            Source::Saved { screen, window } => {
                let (consumed, credit) = watch::channel(0);
                let send = move |body| {
                    let outbox = outbox.clone();
                    async move { outbox.stream_frame(stream, frame(body)).await }
                };
                let flow = async move { replay(screen, window, credit, send).await };
                (Some(Target::Saved { consumed }), Box::pin(flow))
            }
        };
        let (end, ended) = oneshot::channel();
        self.lock().extend(target.map(|target| (stream, Handle { target, end })));
        let streams = self.clone();
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let _ = announced.await;
            let end = tokio::select! {
                biased;
                end = ended => end.ok(),
                end = flow => end,
            };
            streams.lock().remove(&stream);
            drop(permit);
            if let Some(end) = end {
                streams.outbox.stream_frame(stream, frame(Body::End(end))).await;
            }
        }));
    }

    /// Takes a client's frame. One for a stream that has just ended is dropped.
    pub fn pass(&self, frame: &Frame) {
        let mut open = self.lock();
        let Some(handle) = open.get(&frame.stream) else { return };
        // What the terminal sends next is the echo.
        if let (Some(pacer), Body::Input { .. }) = (self.outbox.pacer(), &frame.body) {
            pacer.prioritize(Lane::Stream(frame.stream));
        }
        match (&handle.target, &frame.body) {
            (target, Body::Detach) => {
                // It tells the worker that this viewer is not about to come back. One of an earlier
                // release refuses the frame, and so ends the stream too.
                if let Target::Worker(worker) = target {
                    worker.send(frame);
                }
                open.remove(&frame.stream);
            }
            (Target::Worker(worker), _) if !worker.send(frame) => {
                open.remove(&frame.stream).map(|handle| handle.end.send(End::Interrupted));
            }
            (Target::Saved { consumed }, Body::Credit { consumed: total }) => {
                consumed.send_replace(*total);
            }
            _ => {}
        }
    }

    /// Ends a stream with `error`, if it is still open.
    pub fn refuse(&self, stream: u32, error: Error) {
        if let Some(handle) = self.lock().remove(&stream) {
            let _ = handle.end.send(End::Refused { error });
        }
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<u32, Handle>> {
        self.open.lock().expect("no holder panics")
    }
}

impl WorkerSocket {
    /// Writes a frame at once if the socket takes it. Returns false if the backlog is full.
    fn send(&self, frame: &Frame) -> bool {
        let mut backlog = self.backlog.lock().expect("no holder panics");
        if backlog.len() > BACKLOG_BYTES {
            return false;
        }
        ipc::append(&mut backlog, |out| frame.encode_into(out));
        if !self.flush(&mut backlog) {
            self.backlogged.notify_one();
        }
        true
    }

    /// Writes as much of the backlog as the socket takes, and returns true once nothing is left.
    fn flush(&self, backlog: &mut Vec<u8>) -> bool {
        match self.socket.try_write(backlog) {
            Ok(written) => *backlog = backlog.split_off(written),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            // The worker has gone, which the reading side finds out after the worker's last frames.
            Err(_) => backlog.clear(),
        }
        backlog.is_empty()
    }

    /// Passes the worker's frames to the client, and writes the backlog, until the stream ends.
    /// Returns the end to tell the client of, unless the worker has told it.
    async fn copy(&self, stream: u32, outbox: &Outbox) -> Option<End> {
        let write = async {
            loop {
                self.backlogged.notified().await;
                while self.socket.writable().await.is_ok()
                    && !self.flush(&mut self.backlog.lock().expect("no holder panics"))
                {
                }
            }
        };
        tokio::select! {
            outcome = self.read(stream, outbox) => outcome.err().map(|_| End::Interrupted),
            never = write => never,
        }
    }

    async fn read(&self, stream: u32, outbox: &Outbox) -> io::Result<()> {
        // An echo needs no more. Under a flood, room is made for each frame as its length is seen.
        const IDLE_BYTES: usize = 1024;
        let mut buffer = BytesMut::new();
        loop {
            while let Some((frame, _)) = ipc::split(&buffer) {
                let (length, last) = (frame.len(), Frame::is_end(frame));
                buffer.advance(ipc::LENGTH_BYTES);
                if !outbox.stream_frame(stream, buffer.split_to(length).freeze()).await || last {
                    return Ok(());
                }
            }
            self.socket.readable().await?;
            buffer.reserve(if buffer.is_empty() {
                IDLE_BYTES
            } else {
                2 * limits::FRAME_DATA_BYTES
            });
            match self.socket.try_read_buf(&mut buffer) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => return Err(cause),
                _ => {}
            }
        }
    }
}

/// Sends the last screen of a terminal that has ended, within the viewer's window.
async fn replay<F: Future>(
    screen: Option<SavedScreen>,
    window: u32,
    mut credit: watch::Receiver<u64>,
    send: impl Fn(Body) -> F,
) -> Option<End> {
    let Some(SavedScreen { size, offset, snapshot, .. }) = screen else { return Some(End::Ended) };
    send(Body::SnapshotBegin { offset, size, history: true }).await;
    let (mut rest, mut sent) = (Bytes::from(snapshot), 0);
    while !rest.is_empty() {
        let limit = |consumed: &u64| sent.min(*consumed) + u64::from(window);
        let granted =
            tokio::time::timeout(SAVED_TIMEOUT, credit.wait_for(|consumed| limit(consumed) > sent));
        let room = match granted.await {
            Ok(Ok(consumed)) => (limit(&consumed) - sent) as usize,
            _ => return Some(End::Interrupted),
        };
        let data = rest.split_to(rest.len().min(room).min(limits::FRAME_DATA_BYTES));
        sent += data.len() as u64;
        send(Body::SnapshotData(data)).await;
    }
    send(Body::SnapshotEnd).await;
    Some(End::Ended)
}
