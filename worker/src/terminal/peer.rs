//! One connection from a gateway, buffered both ways so that the worker never waits for it.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use berth_shared::{Result, ipc, limits};
use bytes::Bytes;
use serde::Serialize;

use super::calls::Waiting;
use super::share::Access;
use super::streams::Stream;

/// A request is a client's message and a little more, but JSON may spell it up to six times longer.
const INBOX_BYTES: usize = 8 * limits::MESSAGE_BYTES;
/// Buffers that have grown past this are freed once they are empty.
const KEPT_BYTES: usize = 128 * 1024;

/// What a connection is used for, which its first request decides.
pub enum Role {
    /// Its request has not come yet.
    Opening,
    Watch,
    Waiting(Waiting),
    Stream(Box<Stream>),
    /// It has had its last message, and goes once that is written.
    Answered,
}

/// A gateway's connection: its non-blocking socket, its role, and its unread and unsent bytes.
pub struct Peer {
    pub socket: UnixStream,
    pub role: Role,
    /// Of the client on whose behalf the gateway asks.
    pub access: Access,
    pub outbox: Outbox,
    inbox: Vec<u8>,
    pub hung_up: bool,
}

/// Framed messages that wait to be written to a peer.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    written: usize,
}

impl Outbox {
    /// The number of bytes that are not written yet.
    pub fn len(&self) -> usize {
        self.bytes.len() - self.written
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Queues one message, whose bytes `fill` appends.
    pub fn push(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        ipc::append(&mut self.bytes, fill);
    }

    /// Queues one message as JSON.
    pub fn push_json(&mut self, message: &impl Serialize) {
        ipc::append_json(&mut self.bytes, message);
    }
}

impl Peer {
    /// Makes `socket` non-blocking. The peer has full access until a request says otherwise.
    pub fn new(socket: UnixStream, role: Role) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            role,
            access: Access::Full,
            outbox: Outbox::default(),
            inbox: Vec::new(),
            hung_up: false,
        })
    }

    /// Queues the last message, after which the connection closes.
    pub fn answer(&mut self, result: Result<impl Serialize>) {
        self.outbox.push_json(&result);
        self.role = Role::Answered;
    }

    /// Whether it can be dropped: it has hung up, or its answer is written.
    pub fn is_done(&self) -> bool {
        self.hung_up || (matches!(self.role, Role::Answered) && self.outbox.is_empty())
    }

    /// Reads once, and returns the messages that are now whole.
    pub fn receive(&mut self, scratch: &mut [u8]) -> Vec<Bytes> {
        match self.socket.read(scratch) {
            Ok(length @ 1..) => self.inbox.extend(&scratch[..length]),
            Err(error) if is_transient(&error) => {}
            _ => self.hung_up = true,
        }
        self.hung_up |= self.inbox.len() > INBOX_BYTES;
        let (mut rest, mut messages) = (self.inbox.as_slice(), Vec::new());
        while let Some((message, after)) = ipc::split(rest) {
            messages.push(Bytes::copy_from_slice(message));
            rest = after;
        }
        if !messages.is_empty() {
            self.inbox = rest.to_vec();
        }
        messages
    }

    /// Writes once, as much of the outbox as the socket takes.
    pub fn flush(&mut self) {
        let outbox = &mut self.outbox;
        if outbox.is_empty() {
            return;
        }
        match self.socket.write(&outbox.bytes[outbox.written..]) {
            Ok(length) => outbox.written += length,
            Err(error) if is_transient(&error) => {}
            // What it sent before it went is still to be read, and that ends in the hang-up.
            Err(_) => outbox.written = outbox.bytes.len(),
        }
        if outbox.is_empty() {
            outbox.written = 0;
            outbox.bytes.clear();
            if outbox.bytes.capacity() > KEPT_BYTES {
                outbox.bytes = Vec::new();
            }
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}
