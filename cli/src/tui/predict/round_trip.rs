//! Measures the link's round trip, and decides whether predictions are worth showing.

use std::collections::VecDeque;
use std::time::Duration;

use berth_shared::limits::INPUT_ACK_DELAY;
use tokio::time::Instant;

/// People begin to notice a late echo at about the upper figure. Between the two nothing changes,
/// so that a link near the limit does not flicker.
const SLOW: [Duration; 2] = [Duration::from_millis(40), Duration::from_millis(60)];
/// From here on, a wrong prediction stays long enough to mislead, so predictions are underlined.
const VERY_SLOW: [Duration; 2] = [Duration::from_millis(120), Duration::from_millis(160)];
/// The least of so many samples counts, so that a busy moment does not pass for a slow link.
const SAMPLES: usize = 8;

/// The round trip of one stream, from the acknowledgements of its input.
#[derive(Default)]
pub struct RoundTrip {
    samples: VecDeque<Duration>,
    /// The key that is being timed: the input number after it, and when it was typed.
    timed: Option<(u64, Instant)>,
    is_slow: bool,
    is_very_slow: bool,
}

impl RoundTrip {
    /// Starts on a new stream, whose attach took so long.
    pub fn handle_attached(&mut self, took: Duration) {
        self.timed = None;
        self.add_sample(took);
    }

    /// Times the key that ends at `seq`, unless another is being timed.
    pub fn handle_key(&mut self, seq: u64, now: Instant) {
        self.timed.get_or_insert((seq, now));
    }

    /// Follows an `InputAck`, which the worker has held back for a known time.
    pub fn handle_input_ack(&mut self, seq: u64, now: Instant) {
        if let Some((_, typed_at)) = self.timed.take_if(|(timed, _)| *timed <= seq) {
            self.add_sample((now - typed_at).saturating_sub(INPUT_ACK_DELAY));
        }
    }

    /// Whether predictions are worth showing.
    pub fn is_slow(&self) -> bool {
        self.is_slow
    }

    /// Whether predictions are to be underlined.
    pub fn is_very_slow(&self) -> bool {
        self.is_very_slow
    }

    fn add_sample(&mut self, sample: Duration) {
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        let least = self.samples.iter().copied().fold(sample, Duration::min);
        let exceeds = |[off, on]: [Duration; 2], was_on| least >= if was_on { off } else { on };
        self.is_slow = exceeds(SLOW, self.is_slow);
        self.is_very_slow = exceeds(VERY_SLOW, self.is_very_slow);
    }
}
