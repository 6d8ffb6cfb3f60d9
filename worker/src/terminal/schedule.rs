//! When a worker does its periodic work: beats, checkpoints and news of the title and the output.

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::{BEAT_INTERVAL, BEATS_PER_NOTICE};

/// Workers beat together in this many groups. A beat by itself runs on cold caches and wakes the
/// gateway for one message, and all at once would hold up an echo. Prime, as pids come in strides.
const BEAT_GROUPS: u32 = 7;
/// A change is saved this long after it, so that a burst is saved once.
const CHECKPOINT_DELAY: Duration = Duration::from_secs(1);
/// A busy terminal's checkpoints are spaced to write about this many bytes a second, to spare the
/// disk of a host with dozens of them.
const CHECKPOINT_RATE: f64 = 32.0 * 1024.0;
const CHECKPOINT_PAUSE: std::ops::RangeInclusive<f64> = 2.0..=60.0;
/// A terminal that falls quiet is saved within this long, whatever its size.
const CHECKPOINT_QUIET: Duration = Duration::from_secs(5);
/// A clear is saved at once, to replace the checkpoint that holds the cleared text. The next waits
/// this long, and as long again for each MiB saved, since some programs clear for every frame.
const CLEAR_PAUSE: Duration = Duration::from_secs(1);
/// Agents animate their titles, and every change goes to every client.
const TITLE_PAUSE: Duration = Duration::from_millis(500);
/// Often enough for a mark of unread output, and no work to speak of under a flood.
const OFFSET_PAUSE: Duration = Duration::from_secs(1);

/// The timers of a worker's periodic work. It is given the time, and only says what is due.
#[derive(Debug)]
pub struct Schedule {
    /// The end of the output as it was last told, and when it may be told again.
    told_offset: (u64, Instant),
    offset_is_stale: bool,
    beat: Instant,
    /// How many beats have been taken.
    beats: u32,
    /// The first and the last change since the last checkpoint.
    unsaved: Option<(Instant, Instant)>,
    checkpoint_allowed: Instant,
    /// Whether there has been a clear since the last checkpoint.
    cleared: bool,
    clear_allowed: Instant,
    title_allowed: Instant,
    title_is_stale: bool,
}

impl Schedule {
    /// A schedule whose beats fall in the group that `pid` picks. `clock` is the host's monotonic
    /// clock at `now`, which all workers share.
    pub fn new(now: Instant, clock: Duration, pid: u32) -> Self {
        let phase = clock + BEAT_INTERVAL / BEAT_GROUPS * (pid % BEAT_GROUPS);
        let beat = now + BEAT_INTERVAL - into_interval(phase);
        Self {
            told_offset: (0, now),
            offset_is_stale: false,
            beat,
            beats: 0,
            unsaved: None,
            checkpoint_allowed: now,
            cleared: false,
            clear_allowed: now,
            title_allowed: now,
            title_is_stale: false,
        }
    }

    /// Notes that the screen differs from the last checkpoint.
    pub fn handle_change(&mut self, now: Instant) {
        self.unsaved = Some((self.unsaved.map_or(now, |(first, _)| first), now));
    }

    /// Notes that text was cleared for good, which the last checkpoint may hold.
    pub fn handle_clear(&mut self, now: Instant) {
        self.handle_change(now);
        self.cleared = true;
    }

    /// Whether the last checkpoint may hold text that has been cleared since.
    pub fn has_unsaved_clear(&self) -> bool {
        self.cleared
    }

    /// Notes a checkpoint of this size. The larger it was, the longer the next one waits.
    pub fn handle_checkpoint(&mut self, bytes: usize, now: Instant) {
        let pause = (bytes as f64 / CHECKPOINT_RATE)
            .clamp(*CHECKPOINT_PAUSE.start(), *CHECKPOINT_PAUSE.end());
        self.checkpoint_allowed = now + Duration::from_secs_f64(pause);
        self.unsaved = None;
        if std::mem::take(&mut self.cleared) {
            self.clear_allowed = now + CLEAR_PAUSE * (1 + (bytes >> 20) as u32);
        }
    }

    /// Whether the screen has changed since the last checkpoint.
    pub fn has_unsaved(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Whether there is a change to save, and its delay has passed.
    pub fn checkpoint_is_due(&self, now: Instant) -> bool {
        self.checkpoint().is_some_and(|due| now >= due)
    }

    /// Whether a beat is due. If so, the next one is scheduled.
    pub fn take_beat(&mut self, now: Instant) -> bool {
        let due = now >= self.beat;
        if due {
            self.beat = now + BEAT_INTERVAL - into_interval(now - self.beat);
            self.beats += 1;
        }
        due
    }

    /// Whether the gateway is told of the beat that was taken last.
    pub fn beat_has_notice(&self) -> bool {
        self.beats.is_multiple_of(BEATS_PER_NOTICE)
    }

    /// Whether to tell of the title now, given that it `differs` from what was last told.
    pub fn take_title(&mut self, differs: bool, now: Instant) -> bool {
        let due = differs && now >= self.title_allowed;
        self.title_is_stale = differs && !due;
        if due {
            self.title_allowed = now + TITLE_PAUSE;
        }
        due
    }

    /// Whether to tell now that the output ends at `offset`. The `last` one does not wait.
    pub fn take_offset(&mut self, offset: u64, last: bool, now: Instant) -> bool {
        let (told, allowed) = self.told_offset;
        let due = offset != told && (last || now >= allowed);
        self.offset_is_stale = offset != told && !due;
        if due {
            self.told_offset = (offset, now + OFFSET_PAUSE);
        }
        due
    }

    /// When the next beat, checkpoint or delayed notice is due.
    pub fn next(&self) -> Instant {
        let others = [
            self.checkpoint(),
            self.title_is_stale.then_some(self.title_allowed),
            self.offset_is_stale.then_some(self.told_offset.1),
        ];
        others.into_iter().flatten().fold(self.beat, Instant::min)
    }

    fn checkpoint(&self) -> Option<Instant> {
        let (first, last) = self.unsaved?;
        if self.cleared {
            return Some(self.clear_allowed);
        }
        Some((first + CHECKPOINT_DELAY).max(self.checkpoint_allowed.min(last + CHECKPOINT_QUIET)))
    }
}

fn into_interval(time: Duration) -> Duration {
    Duration::from_nanos((time.as_nanos() % BEAT_INTERVAL.as_nanos()) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_of_one_group_beat_together_however_late_one_is() {
        let (start, millis) = (Instant::now(), Duration::from_millis);
        let mut first = Schedule::new(start, millis(1000), 3);
        let second = Schedule::new(start + millis(10_400), millis(11_400), 3 + BEAT_GROUPS);
        assert!(first.next() <= start + BEAT_INTERVAL);
        assert!(first.take_beat(start + millis(10_400)));
        assert_eq!(first.next(), second.next());
    }

    #[test]
    fn checkpoints_follow_changes_and_slow_down_with_size() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut schedule = Schedule::new(start, Duration::ZERO, 0);
        assert!(!schedule.checkpoint_is_due(at(3600)));
        schedule.handle_change(at(0));
        assert_eq!(schedule.checkpoint(), Some(at(1)));
        schedule.handle_checkpoint(4 << 20, at(1));
        assert_eq!(schedule.checkpoint(), None);
        schedule.handle_change(at(2));
        assert_eq!(schedule.checkpoint(), Some(at(7)));
        (3..60).for_each(|second| schedule.handle_change(at(second)));
        assert_eq!(schedule.checkpoint(), Some(at(61)));
    }

    #[test]
    fn a_clear_is_saved_at_once_but_not_many_times_a_second() {
        let now = Instant::now();
        let mut schedule = Schedule::new(now, Duration::ZERO, 0);
        schedule.handle_checkpoint(4 << 20, now);
        schedule.handle_clear(now);
        assert!(schedule.checkpoint_is_due(now));
        schedule.handle_checkpoint(100, now);
        schedule.handle_clear(now);
        assert_eq!(schedule.checkpoint(), Some(now + CLEAR_PAUSE));
    }
}
