//! The most recent output, by offset.

use std::collections::VecDeque;

/// Covers a gateway restart or a tunnel for all but a flood, which a snapshot serves better.
pub const CAPACITY: usize = 256 * 1024;

/// Holds the bytes from `start` to `end()` of the stream. It grows only as output comes.
#[derive(Debug, Default)]
pub struct Ring {
    start: u64,
    bytes: VecDeque<u8>,
}

impl Ring {
    /// The offset of the oldest byte held.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The offset that the next byte of output gets.
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Appends, and forgets what exceeds the capacity unless it lies at or after `keep_from`.
    pub fn push(&mut self, data: &[u8], keep_from: Option<u64>) {
        let fitting = (self.end() + data.len() as u64).saturating_sub(CAPACITY as u64);
        let start = fitting.min(keep_from.unwrap_or(u64::MAX)).max(self.start);
        let surplus = (start - self.start) as usize;
        let held = surplus.min(self.bytes.len());
        self.bytes.drain(..held);
        self.start = start;
        let data = &data[surplus - held..];
        // Doubling as a `VecDeque` does would overshoot the capacity by up to as much again.
        let needed = self.bytes.len() + data.len();
        if needed > self.bytes.capacity() {
            self.bytes.reserve_exact((2 * needed).min(CAPACITY).max(needed) - self.bytes.len());
        }
        self.bytes.extend(data);
    }

    /// Up to `limit` bytes from `offset`, which lies between `start()` and `end()`.
    pub fn slice(&self, offset: u64, limit: usize) -> &[u8] {
        let index = (offset - self.start) as usize;
        let (front, back) = self.bytes.as_slices();
        let rest = if index < front.len() { &front[index..] } else { &back[index - front.len()..] };
        &rest[..rest.len().min(limit)]
    }
}
