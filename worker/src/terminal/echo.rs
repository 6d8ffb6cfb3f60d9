//! Tells a viewer that predicts its echo when the program has had the time to answer its keys.

use std::collections::VecDeque;
use std::time::Instant;

use berth_shared::frame::Body;
use berth_shared::limits::ECHO_ACK_DELAY;

/// Picks the `EchoAck` frames of one stream. It does no I/O, and is given the time.
///
/// An input number first waits for [`ECHO_ACK_DELAY`], and then until the stream has carried all
/// the output that had been read by the end of that time.
#[derive(Debug, Default)]
pub struct EchoAcks {
    /// The highest input number that the PTY is known to have taken.
    written: u64,
    /// Input numbers, each with the end of its delay. Oldest first.
    delayed: VecDeque<(u64, Instant)>,
    /// An input number whose delay is over, and the output offset that the stream has to reach.
    due: Option<(u64, u64)>,
    /// The input number of the last frame.
    acknowledged: u64,
    /// The flag of the last frame; `None` before the first.
    password_prompt: Option<bool>,
}

impl EchoAcks {
    /// Notes how much of the client's input the PTY has taken, and where the output ends.
    pub fn advance(&mut self, written: u64, output_end: u64, now: Instant) {
        if written > self.written {
            self.written = written;
            self.delayed.push_back((written, now + ECHO_ACK_DELAY));
        }
        // One number stands for all before it, which bounds the queue of a stalled stream.
        while self.delayed.get(1).is_some_and(|(_, until)| *until <= now) {
            self.delayed.pop_front();
        }
        // One that is due is not replaced, or a viewer that lags would never reach its offset.
        if self.due.is_none() {
            let over = self.delayed.pop_front_if(|(_, until)| *until <= now);
            self.due = over.map(|(seq, _)| (seq, output_end));
        }
    }

    /// The frame to send now, if any. The stream has carried the output before `sent_offset`.
    pub fn poll(&mut self, sent_offset: Option<u64>, password_prompt: bool) -> Option<Body> {
        let reached = self.due.take_if(|(_, offset)| sent_offset >= Some(*offset));
        let has_changed = self.password_prompt.replace(password_prompt) != Some(password_prompt);
        self.acknowledged = reached.map_or(self.acknowledged, |(seq, _)| seq);
        (reached.is_some() || has_changed)
            .then_some(Body::EchoAck { seq: self.acknowledged, password_prompt })
    }

    /// When to call [`Self::advance`] again. A number that is due waits for the stream instead.
    pub fn timeout(&self) -> Option<Instant> {
        self.delayed.front().filter(|_| self.due.is_none()).map(|(_, until)| *until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ack(seq: u64, password_prompt: bool) -> Option<Body> {
        Some(Body::EchoAck { seq, password_prompt })
    }

    #[test]
    fn an_echo_ack_waits_for_its_delay_and_its_output_but_a_password_prompt_does_not() {
        let start = Instant::now();
        let mut acks = EchoAcks::default();
        acks.advance(3, 100, start);
        assert_eq!(acks.poll(Some(100), false), ack(0, false));
        assert_eq!(acks.poll(Some(100), false), None);
        assert_eq!(acks.timeout(), Some(start + ECHO_ACK_DELAY));

        acks.advance(4, 120, start + ECHO_ACK_DELAY);
        acks.advance(4, 500, start + 2 * ECHO_ACK_DELAY);
        assert_eq!(acks.poll(None, false), None);
        assert_eq!(acks.poll(Some(119), true), ack(0, true));
        assert_eq!(acks.poll(Some(120), true), ack(3, true));

        acks.advance(4, 500, start + 2 * ECHO_ACK_DELAY);
        assert_eq!(acks.poll(Some(500), true), ack(4, true));
        assert_eq!(acks.timeout(), None);
    }
}
