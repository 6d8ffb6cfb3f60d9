//! How many bytes may be on their way.
//!
//! The window is what the peer acknowledged during the last round trip and [`QUEUE_TIME`]. On a
//! full link that is the link's own content and `QUEUE_TIME` of queue, whatever its speed. On a
//! link with room it grows by more than half each round trip, and on an idle one it falls back.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::ACK_BYTES;

/// What a ping may wait in each direction, on top of the round trip.
const QUEUE_TIME: Duration = Duration::from_millis(200);
/// A quarter of a second at 50 KB/s.
const MIN_BYTES: u64 = 12 * 1024;
/// 40 MB/s over a round trip of 100 ms.
const MAX_BYTES: u64 = 4 << 20;
/// A longer round trip is a peer that was busy. This and `ACK_GRAIN` bound the history of acks.
const MAX_ROUND_TRIP: Duration = Duration::from_secs(1);
/// Acknowledgements that come closer together are recorded as one.
const ACK_GRAIN: Duration = Duration::from_millis(5);

/// The sender's count of what it has sent, and of what the peer has acknowledged when.
#[derive(Debug, Default)]
pub struct Window {
    sent: u64,
    acknowledged: u64,
    /// Recent acknowledgements, oldest first: when each came, and `acknowledged` before it.
    history: VecDeque<(Instant, u64)>,
    /// The message that is being timed: `sent` after it, and when it was sent.
    timed: Option<(u64, Instant)>,
    /// The shortest so far, which is the one that waited in no queue.
    round_trip: Option<Duration>,
}

impl Window {
    /// The bytes that may be unacknowledged now.
    pub fn size(&mut self, now: Instant) -> u64 {
        let span = self.round_trip.unwrap_or_default() + QUEUE_TIME;
        while self.history.pop_front_if(|(at, _)| *at + span < now).is_some() {}
        let delivered = self.history.front().map_or(0, |(_, before)| self.acknowledged - before);
        delivered.clamp(MIN_BYTES, MAX_BYTES)
    }

    /// The shortest round trip so far.
    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip
    }

    /// The bytes that are unacknowledged.
    pub fn in_flight(&self) -> u64 {
        self.sent - self.acknowledged
    }

    /// Counts a message as it is written.
    pub fn handle_sent(&mut self, bytes: usize, now: Instant) {
        let before = self.sent;
        self.sent += bytes as u64;
        // Only such a message is acknowledged as soon as it arrives.
        if self.sent / ACK_BYTES > before / ACK_BYTES {
            self.timed.get_or_insert((self.sent, now));
        }
    }

    /// Takes the peer's count of all that it has received.
    pub fn handle_ack(&mut self, received: u64, now: Instant) {
        let received = received.min(self.sent);
        if received <= self.acknowledged {
            return;
        }
        if let Some((_, sent_at)) = self.timed.take_if(|(end, _)| *end <= received) {
            self.round_trip = Some((now - sent_at).min(self.round_trip.unwrap_or(MAX_ROUND_TRIP)));
        }
        if self.history.back().is_none_or(|(at, _)| *at + ACK_GRAIN <= now) {
            self.history.push_back((now, self.acknowledged));
        }
        self.acknowledged = received;
        // Forgets the acknowledgements that are too old to count.
        self.size(now);
    }
}
