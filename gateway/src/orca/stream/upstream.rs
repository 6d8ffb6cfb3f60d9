//! A stream's attach to its terminal.

use std::collections::VecDeque;

use berth_shared::frame::{Body, End, Frame};
use berth_shared::ids::TerminalId;
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::methods::{Attached, TerminalAttach};
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result, ipc, limits};
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::bridge::{Source, StreamPermits};
use crate::orca::feed::Feed;
use crate::orca::native::NativeClient;
use crate::orca::views;

/// The source of a stream's frames: a worker's socket, or an ended terminal's saved screen.
pub struct Upstream {
    pub attached: Attached,
    /// None for a terminal that has ended, whose frames are all in `saved`.
    socket: Option<UnixStream>,
    saved: VecDeque<Body>,
    inbound: BytesMut,
    outbound: Vec<u8>,
    _permit: StreamPermits,
}

impl Upstream {
    /// Calls `terminal.attach`, and takes over the socket or the saved screen that it returns.
    pub async fn attach(native: &NativeClient, attach: TerminalAttach) -> Result<Self> {
        let outcome = native.submit(attach).await?;
        let attached = serde_json::from_str(&outcome.result).map_err(Error::internal)?;
        let stream = outcome.stream.ok_or_else(|| Error::internal("an attach gave no stream"))?;
        let (mut socket, mut saved) = (None, VecDeque::new());
        match stream.source {
            Source::Worker(worker) => socket = Some(worker.try_into().map_err(Error::internal)?),
            Source::Saved { screen: Some(SavedScreen { size, offset, snapshot, .. }), .. } => {
                let begin = Body::SnapshotBegin { offset, size, history: true };
                saved.extend([begin, Body::SnapshotData(snapshot.into()), Body::SnapshotEnd]);
            }
            Source::Saved { .. } => {}
        }
        let (inbound, outbound) = Default::default();
        Ok(Self { attached, socket, saved, inbound, outbound, _permit: stream.permit })
    }

    /// Whether all that was sent has been written.
    pub fn is_flushed(&self) -> bool {
        self.outbound.is_empty()
    }

    /// Queues a frame for the worker. Nothing is written yet.
    pub fn send(&mut self, body: Body) {
        let frame =
            Frame { stream: self.attached.stream, incarnation: self.attached.incarnation, body };
        ipc::append(&mut self.outbound, |out| frame.encode_into(out));
    }

    /// Reads a frame, or writes some of what was sent and returns nothing. Safe to cancel.
    pub async fn turn(&mut self) -> Option<Body> {
        const BROKEN: Option<Body> = Some(Body::End(End::Interrupted));
        let Some(socket) = &mut self.socket else {
            return self.saved.pop_front().or(Some(Body::End(End::Ended)));
        };
        let (mut reader, mut writer) = socket.split();
        loop {
            if let Some(length) = ipc::split(&self.inbound).map(|(frame, _)| frame.len()) {
                self.inbound.advance(ipc::LENGTH_BYTES);
                let frame = Frame::decode(self.inbound.split_to(length).freeze());
                return frame.map_or(BROKEN, |frame| Some(frame.body));
            }
            if !self.inbound.is_empty() {
                self.inbound.reserve(limits::FRAME_DATA_BYTES);
            }
            tokio::select! {
                biased;
                written = writer.write(&self.outbound), if !self.outbound.is_empty() => {
                    // A worker that has gone is found out by reading, after its last frames.
                    self.outbound.drain(..written.unwrap_or(self.outbound.len()));
                    return None;
                }
                read = reader.read_buf(&mut self.inbound) => if !matches!(read, Ok(1..)) {
                    return BROKEN;
                },
            }
        }
    }
}

/// Waits until an ended terminal runs again. Fails once it has no pane.
pub async fn restarted(native: &NativeClient, id: &TerminalId, ended: u32) -> Result<()> {
    let mut feed = Feed::open(native).await?;
    while let Some(terminal) = feed.workspace.terminals.iter().find(|it| it.id == *id)
        && views::tab_of(&feed.workspace, id).is_some()
    {
        if terminal.incarnation > ended && terminal.state != State::Starting {
            return Ok(());
        }
        feed.next().await.ok_or_else(|| Error::internal("the events have ended"))?;
    }
    Err(Error::new(Code::TerminalClosed, format!("terminal {id} has been closed")))
}
