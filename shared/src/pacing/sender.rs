//! The sending half: which queued bytes go next.
//!
//! This is fair queueing. A lane's `position` rises by the bytes that it sends, and the lane that
//! would be lowest after its next message or piece goes first. A lane that has been quiet starts
//! [`HEAD_START`] below the busy ones, so an echo or a short reply goes ahead of all of them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use tokio_tungstenite::tungstenite::Message;

use super::frame::{Content, PacingFrame, Piece};
use super::window::Window;
use super::{MIN_PIECE_BYTES, Progress};
use crate::frame::{Body, Frame, HEADER_BYTES};
use crate::limits;

/// Enough for a program to redraw its input box after a key.
const HEAD_START: u64 = 4096;
/// A message of up to this length need not wait for an acknowledgement to open the window.
const SHORT_BYTES: usize = 512;
/// How far short messages may overfill the window: one piece, and as much again for themselves.
const SHORT_HEADROOM: u64 = 2 * MIN_PIECE_BYTES as u64;
/// Empty lanes whose position is remembered. Forgetting one only gives it a head start.
const IDLE_LANES: usize = 2 * limits::STREAMS_PER_SOCKET;

/// Messages that stay in order among themselves.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    /// The frames of one stream.
    Stream(u32),
    /// Whatever the caller queues under one name.
    Named(String),
    /// One message that keeps no order, by its number.
    Single(u64),
}

/// Owns the messages that wait for one socket, and picks the next that its window has room for.
///
/// Messages of one lane leave in order. It does no I/O, and is given the time.
pub struct Sender<T> {
    pub window: Window,
    /// The lanes that have something to send.
    busy: HashMap<Lane, Queue<T>>,
    /// The same lanes by [`Queue::rank`].
    turns: BTreeSet<(Rank, Lane)>,
    /// The positions of lanes that have run empty.
    idle: HashMap<Lane, u64>,
    /// The highest position at which a lane has sent.
    front: u64,
    last_number: u64,
    queued_bytes: usize,
    partial_texts: usize,
    max_partial_texts: usize,
}

/// Where a lane's next turn would leave it, and then the age of its message.
type Rank = (u64, u64);

/// Never empty while it is in `busy`.
struct Queue<T> {
    position: u64,
    items: VecDeque<Item<T>>,
}

struct Item<T> {
    number: u64,
    /// A frame is replaced by its rest as it is cut. A text stays whole, and `sent` moves.
    message: Message,
    /// If set, it goes in pieces of this kind whatever its length, and stays whole as a text does.
    content: Option<Content>,
    sent: usize,
    receipt: T,
}

impl<T> Sender<T> {
    /// The peer takes up to `max_partial_texts` texts in pieces at a time.
    pub fn new(max_partial_texts: usize) -> Self {
        Self {
            window: Window::default(),
            busy: HashMap::new(),
            turns: BTreeSet::new(),
            idle: HashMap::new(),
            front: HEAD_START,
            last_number: 0,
            queued_bytes: 0,
            partial_texts: 0,
            max_partial_texts,
        }
    }

    /// Queues a message at the end of its lane. With no lane it keeps no order.
    pub fn push(&mut self, lane: Option<Lane>, message: Message, receipt: T) {
        self.push_as(lane, message, None, receipt);
    }

    /// As [`Self::push`]. With a `content`, the message goes in pieces of that kind.
    pub fn push_as(
        &mut self,
        lane: Option<Lane>,
        message: Message,
        content: Option<Content>,
        receipt: T,
    ) {
        self.last_number += 1;
        self.queued_bytes += message.len();
        let item = Item { number: self.last_number, message, content, sent: 0, receipt };
        let lane = lane.unwrap_or(Lane::Single(item.number));
        match self.busy.get_mut(&lane) {
            Some(queue) => queue.items.push_back(item),
            None => {
                let position = self.idle.remove(&lane).unwrap_or(0).max(self.front - HEAD_START);
                self.schedule(lane, Queue { position, items: VecDeque::from([item]) });
            }
        }
    }

    /// Gives a lane the head start of a quiet one, whatever it has sent lately.
    pub fn prioritize(&mut self, lane: Lane) {
        self.idle.remove(&lane);
        if let Some(mut queue) = self.unschedule(&lane) {
            queue.position = queue.position.min(self.front - HEAD_START);
            self.schedule(lane, queue);
        }
    }

    /// The next message that the window has room for, with the receipt of what it completes.
    pub fn poll(&mut self, now: Instant) -> Option<(Message, Option<T>)> {
        let window = self.window.size(now);
        let piece_bytes = (window as usize / 4).clamp(MIN_PIECE_BYTES, limits::FRAME_DATA_BYTES);
        let may_begin_text = self.partial_texts < self.max_partial_texts;
        let mut heads = self.turns.iter().map(|(_, lane)| (lane, &self.busy[lane].items[0]));
        let (lane, head) =
            heads.find(|(_, head)| may_begin_text || !head.begins_pieces(piece_bytes))?;
        let headroom = if head.rest() <= SHORT_BYTES { SHORT_HEADROOM } else { 0 };
        if self.window.in_flight() >= window + headroom {
            return None;
        }

        let lane = lane.clone();
        let mut queue = self.unschedule(&lane)?;
        let mut item = queue.items.pop_front()?;
        self.queued_bytes -= item.rest();
        self.partial_texts -= usize::from(item.sent > 0);
        let (message, receipt) = match item.cut(piece_bytes) {
            None => (item.message, Some(item.receipt)),
            Some(last) if item.rest() == 0 => (last, Some(item.receipt)),
            Some(part) => {
                self.queued_bytes += item.rest();
                self.partial_texts += usize::from(item.sent > 0);
                queue.items.push_front(item);
                (part, None)
            }
        };
        self.window.handle_sent(message.len(), now);
        self.front = self.front.max(queue.position);
        queue.position += message.len() as u64;
        self.schedule(lane, queue);
        Some((message, receipt))
    }

    /// The bytes that wait to be written, in all lanes.
    pub fn queued(&self) -> usize {
        self.queued_bytes
    }

    /// How far each partly sent text has come.
    pub fn progress(&self) -> impl Iterator<Item = Progress> {
        let partial = self.busy.values().map(|queue| &queue.items[0]).filter(|item| item.sent > 0);
        partial.map(|item| Progress { done: item.sent as u64, total: item.message.len() as u64 })
    }

    fn schedule(&mut self, lane: Lane, queue: Queue<T>) {
        if !queue.items.is_empty() {
            self.turns.insert((queue.rank(), lane.clone()));
            self.busy.insert(lane, queue);
        } else if !matches!(lane, Lane::Single(_)) {
            if self.idle.len() >= IDLE_LANES {
                self.idle.clear();
            }
            self.idle.insert(lane, queue.position);
        }
    }

    fn unschedule(&mut self, lane: &Lane) -> Option<Queue<T>> {
        let (lane, queue) = self.busy.remove_entry(lane)?;
        self.turns.remove(&(queue.rank(), lane));
        Some(queue)
    }
}

impl<T> Queue<T> {
    fn rank(&self) -> Rank {
        let head = &self.items[0];
        (self.position + head.rest().min(MIN_PIECE_BYTES) as u64, head.number)
    }
}

impl<T> Item<T> {
    fn rest(&self) -> usize {
        self.message.len() - self.sent
    }

    fn begins_pieces(&self, piece_bytes: usize) -> bool {
        self.message.is_text() && self.sent == 0 && self.rest() > piece_bytes
    }

    /// Takes up to `length` bytes off the front; `None` if the message goes as it is.
    fn cut(&mut self, length: usize) -> Option<Message> {
        let is_long_text = self.message.is_text() && self.message.len() > length;
        let content = self.content.or((is_long_text || self.sent > 0).then_some(Content::Text));
        let part = match (&mut self.message, content) {
            (message, Some(content)) => {
                let (offset, total) = (self.sent, message.len());
                self.sent = total.min(offset + length);
                let piece = Piece {
                    content,
                    number: self.number as u32,
                    total: total as u32,
                    offset: offset as u64,
                    data: message.clone().into_data().slice(offset..self.sent),
                };
                PacingFrame::Piece(piece).encode()
            }
            (Message::Binary(frame), None) if frame.len() > HEADER_BYTES + length => {
                let (first, rest) = split(Frame::decode(frame.clone()).ok()?, length)?;
                *frame = rest.encode().into();
                first.encode()
            }
            _ => return None,
        };
        Some(Message::binary(part))
    }
}

/// Makes two frames that mean the same as one, the first with `length` bytes of its data.
fn split(mut frame: Frame, length: usize) -> Option<(Frame, Frame)> {
    let advance = |position: &mut u64| std::mem::replace(position, *position + length as u64);
    let body = match &mut frame.body {
        Body::Output { offset, data } => {
            Body::Output { offset: advance(offset), data: data.split_to(length) }
        }
        Body::Input { seq, data } => Body::Input { seq: advance(seq), data: data.split_to(length) },
        Body::SnapshotData(data) => Body::SnapshotData(data.split_to(length)),
        _ => return None,
    };
    Some((Frame { body, ..frame }, frame))
}
