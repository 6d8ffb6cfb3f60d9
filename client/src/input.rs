//! Typed bytes, kept until the terminal has taken them, so that each arrives once.

use std::collections::VecDeque;

use berth_shared::frame::Body;
use berth_shared::limits;

/// The input of one viewer, across all its attaches. It sends no more than the server's window.
#[derive(Debug, Default)]
pub struct InputWindow {
    queue: VecDeque<u8>,
    /// The number of the first byte of `queue`.
    acknowledged: u64,
    /// How many bytes of `queue` the current stream has been given.
    sent: usize,
}

impl InputWindow {
    /// Queues typed bytes. The caller bounds the queue, by [`Self::waiting`].
    pub fn push(&mut self, bytes: &[u8]) {
        self.queue.extend(bytes);
    }

    /// How many bytes the terminal is not known to have taken.
    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    /// The number that the next byte to be queued will have.
    pub fn next_seq(&self) -> u64 {
        self.acknowledged + self.queue.len() as u64
    }

    /// The next frame that the window has room for.
    pub fn next_frame(&mut self) -> Option<Body> {
        let end = self.queue.len().min(limits::INPUT_WINDOW);
        let range = self.sent..end.min(self.sent + limits::FRAME_DATA_BYTES);
        if range.is_empty() {
            return None;
        }
        let seq = self.acknowledged + self.sent as u64;
        self.sent = range.end;
        Some(Body::Input { seq, data: self.queue.range(range).copied().collect() })
    }

    /// The terminal has taken every byte before `seq`.
    pub fn acknowledge(&mut self, seq: u64) {
        let taken = seq.saturating_sub(self.acknowledged).min(self.queue.len() as u64) as usize;
        self.queue.drain(..taken);
        self.acknowledged += taken as u64;
        self.sent = self.sent.saturating_sub(taken);
    }

    /// Goes on from a new stream's `seq`. Returns how many bytes are dropped because they were
    /// meant for another program, or because the terminal no longer knows which of them it has.
    pub fn resume(&mut self, seq: u64, same_incarnation: bool) -> usize {
        self.sent = 0;
        let known = self.acknowledged..=self.acknowledged + self.queue.len() as u64;
        if same_incarnation && known.contains(&seq) {
            self.acknowledge(seq);
            return 0;
        }
        self.acknowledged = seq;
        std::mem::take(&mut self.queue).len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn input_for_an_earlier_program_is_dropped_and_counted() {
        let mut input = InputWindow::default();
        input.push(b"rm *\r");
        assert_eq!(input.resume(0, false), 5);
        assert_eq!(input.next_frame(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 32, ..Default::default()
        })]

        #[test]
        fn every_byte_arrives_once_whatever_is_lost(
            steps in prop::collection::vec((0..4, 0..50_000usize), 0..24),
        ) {
            let (mut input, mut typed, mut taken) = (InputWindow::default(), Vec::new(), Vec::new());
            let (mut wire, mut acknowledged) = (VecDeque::new(), 0);
            let settle = [(1, usize::MAX), (2, 0)].repeat(20);
            for (step, amount) in steps.into_iter().chain(settle) {
                match step {
                    0 => {
                        let keys: Vec<_> = (0..amount).map(|n| (n % 251) as u8).collect();
                        input.push(&keys);
                        typed.extend(keys);
                    }
                    1 => taken.extend(wire.drain(..amount.min(wire.len()))),
                    2 => input.acknowledge(taken.len() as u64),
                    _ => {
                        wire.clear();
                        prop_assert_eq!(input.resume(taken.len() as u64, true), 0);
                    }
                }
                acknowledged = if step >= 2 { taken.len() } else { acknowledged };
                while let Some(Body::Input { seq, data }) = input.next_frame() {
                    prop_assert_eq!(seq as usize, taken.len() + wire.len());
                    prop_assert!(data.len() <= limits::FRAME_DATA_BYTES);
                    wire.extend(data);
                    prop_assert!(taken.len() + wire.len() - acknowledged <= limits::INPUT_WINDOW);
                }
            }
            prop_assert!(taken == typed);
        }
    }
}
