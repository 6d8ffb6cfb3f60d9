//! Flow control for one viewer: what to send it next, within its credit.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use berth_shared::frame::{Body, End};
use berth_shared::ipc::terminal::Attach;
use berth_shared::limits::{FRAME_DATA_BYTES, LOSSLESS_TIMEOUT};
use berth_shared::pacing;
use berth_shared::terminal::Size;
use bytes::Bytes;

use super::ring::Ring;

/// A history up to this size costs too little to be worth sending the screen ahead of it.
const SHORT_HISTORY: usize = 16 * 1024;
/// A viewer that has just skipped has nothing to lose by skipping again, from this backlog on.
const LAGGING_BACKLOG: u64 = 16 * 1024;
/// Someone who types wants to see the answer, and not this much of what came before.
const TYPING_BACKLOG: u64 = 64 * 1024;
/// A lagging viewer is served about 30 times a second, which leaves its link nearly empty.
const LAGGING_FRAME: Duration = Duration::from_millis(30);
/// For this long after a key, a lagging viewer gets its next frame as soon as it has taken the last.
const ANSWER_TIME: Duration = Duration::from_millis(100);
/// After this long without a skip, a resize or a key, the history is worth sending.
const CALM: Duration = Duration::from_millis(400);
/// A snapshot is not drawn as it comes, so only the link bounds how much of it may be on its way.
/// Compressed, this much fills 1 MB/s over a round trip of 200 ms.
const PACED_SNAPSHOT_WINDOW: u64 = 1 << 20;
/// Resizes that a lossless viewer has not reached yet. Beyond that, the latest replaces the last.
const PENDING_RESIZES: usize = 64;

/// Where a [`Viewer`] gets the output and the snapshots that it sends.
pub trait Source {
    fn ring(&self) -> &Ring;
    fn size(&self) -> Size;
    fn history_bytes(&self) -> usize;
    fn snapshot(&mut self, with_history: bool) -> Vec<u8>;
    /// False while snapshots have had their share of the worker's time.
    fn can_snapshot(&mut self) -> bool;
}

/// The state machine that picks one viewer's next frame. It does no I/O, and is given the time.
///
/// It sends output only within the viewer's credit. A viewer that falls behind skips to a snapshot.
/// A lossless one instead pins the ring, until it has stalled for [`LOSSLESS_TIMEOUT`].
#[derive(Debug)]
pub struct Viewer {
    window: u64,
    /// Narrows `window` on a slow link, since an echo comes behind all that has been sent.
    link: Option<Box<pacing::Window>>,
    wants_history: bool,
    lossless: bool,
    /// Credit used, and credit returned.
    sent: u64,
    consumed: u64,
    /// The next byte to send. `None` when only a snapshot can bring the viewer up to date.
    offset: Option<u64>,
    /// What is left of the snapshot being sent.
    snapshot: Option<Bytes>,
    /// That snapshot holds a long history, so the screen alone would come much sooner.
    long_snapshot: bool,
    /// Set while the viewer has only the screen: the earliest time to send the history.
    history_due: Option<Instant>,
    /// The viewer has not been level with the output since its last history. If that one is
    /// overtaken, the next waits for the output to stop, or a slow link would carry nothing else.
    history_unsettled: bool,
    skipped_at: Option<Instant>,
    next_frame: Instant,
    typed: bool,
    typed_at: Option<Instant>,
    /// Since when there has been something to send and no credit has come back.
    stalled_since: Option<Instant>,
    resizes: VecDeque<(u64, Size)>,
    finished: bool,
}

impl Viewer {
    /// A viewer that starts with a snapshot, unless it can resume. `resume` is an offset from which
    /// the ring holds all that the viewer lacks.
    pub fn new(attach: &Attach, resume: Option<u64>, now: Instant) -> Self {
        Self {
            window: attach.window.into(),
            link: attach.paced.then(Box::default),
            wants_history: attach.history,
            lossless: attach.lossless,
            sent: 0,
            consumed: 0,
            offset: resume,
            snapshot: None,
            long_snapshot: false,
            history_due: None,
            history_unsettled: false,
            skipped_at: None,
            next_frame: now,
            typed: false,
            typed_at: None,
            stalled_since: None,
            resizes: VecDeque::new(),
            finished: false,
        }
    }

    /// The offset from which the ring must keep every byte for this viewer.
    pub fn pinned(&self) -> Option<u64> {
        self.offset.filter(|_| self.lossless)
    }

    /// The offset up to which the frames so far show the output; `None` until a snapshot is whole.
    pub fn sent_offset(&self) -> Option<u64> {
        self.offset.filter(|_| self.snapshot.is_none())
    }

    /// Whether the frame that ends the stream has been yielded.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Takes back credit. `consumed` is the viewer's running total, not an increment.
    pub fn handle_credit(&mut self, consumed: u64, now: Instant) {
        if let Some(link) = &mut self.link {
            link.handle_ack(consumed, now);
        }
        let consumed = consumed.min(self.sent);
        if consumed > self.consumed {
            self.consumed = consumed;
            self.stalled_since = None;
        }
    }

    /// Notes a key, so that a long backlog or snapshot is skipped and the echo comes soon. A
    /// lossless viewer skips nothing.
    pub fn handle_typing(&mut self, now: Instant) {
        if self.lossless {
            return;
        }
        self.typed = true;
        self.typed_at = Some(now);
        self.postpone_history(now);
        let backlog = if self.long_snapshot { self.typing_backlog(now) } else { TYPING_BACKLOG };
        if self.snapshot.as_ref().is_some_and(|rest| rest.len() as u64 > backlog) {
            self.invalidate(now);
        }
    }

    /// Queues a resize at `offset` for a lossless viewer. Any other starts over from a snapshot.
    pub fn handle_resize(&mut self, offset: u64, size: Size, now: Instant) {
        if self.pinned().is_none() {
            return self.invalidate(now);
        }
        self.resizes.truncate(PENDING_RESIZES - 1);
        self.resizes.push_back((offset, size));
    }

    /// Gives up what has not been sent from before the clear that ends at `offset`, be it output or
    /// a snapshot. A lossless viewer keeps its claim to every byte for as long as it is one.
    pub fn drop_cleared(&mut self, offset: u64, now: Instant) {
        if !self.lossless && self.offset.is_some_and(|next| next < offset) {
            self.invalidate(now);
        }
    }

    /// Starts over from a snapshot. A long history waits for calm, since more of this may follow.
    pub fn invalidate(&mut self, now: Instant) {
        (self.offset, self.snapshot) = (None, None);
        self.resizes.clear();
        self.history_due = self.wants_history.then_some(now + CALM);
    }

    /// The next frame, if there is credit for one. With `ended`, no more output will come.
    pub fn poll(&mut self, source: &mut impl Source, ended: bool, now: Instant) -> Option<Body> {
        let body = self.next(source, ended, now).filter(|_| !self.finished)?;
        self.finished = matches!(body, Body::End(_));
        self.sent += body.credit_cost();
        if let Some(link) = &mut self.link {
            link.handle_sent(body.credit_cost() as usize, now);
        }
        self.stalled_since = None;
        Some(body)
    }

    /// Gives up on a viewer that makes no progress, and says when to call `poll` and this again.
    /// Call it after `poll` has yielded what it can.
    pub fn poll_timeout(&mut self, ring: &Ring, now: Instant) -> Option<Instant> {
        let behind = self.snapshot.is_some() || self.offset != Some(ring.end());
        // Only these two cost anything while they wait: the program's time, or a snapshot's memory.
        let costly = behind && (self.lossless || self.snapshot.is_some());
        self.stalled_since = costly.then(|| self.stalled_since.unwrap_or(now));
        let time_limit = self.stalled_since.map(|since| since + LOSSLESS_TIMEOUT);
        if time_limit.is_some_and(|limit| now >= limit) {
            (self.lossless, self.stalled_since) = (false, None);
            if self.snapshot.is_some() || !self.resizes.is_empty() {
                self.invalidate(now);
            }
            return Some(now);
        }
        // A time that has passed means waiting for credit, whose arrival wakes the worker anyway.
        let timers = [time_limit, self.history_due, behind.then_some(self.next_frame)];
        timers.into_iter().flatten().filter(|time| *time > now).min()
    }

    fn next(&mut self, source: &mut impl Source, ended: bool, now: Instant) -> Option<Body> {
        let room = self.usable_window(now).saturating_sub(self.sent - self.consumed);
        let credit = room.min(FRAME_DATA_BYTES as u64) as usize;
        if let Some(rest) = &mut self.snapshot {
            if rest.is_empty() {
                self.snapshot = None;
                return Some(Body::SnapshotEnd);
            }
            return (credit > 0).then(|| Body::SnapshotData(rest.split_to(credit.min(rest.len()))));
        }
        let awaits_answer =
            self.sent == self.consumed && self.typed_at.is_some_and(|at| now < at + ANSWER_TIME);
        if credit == 0 || (now < self.next_frame && !ended && !awaits_answer) {
            return None;
        }
        let Some(offset) = self.offset else { return self.begin_with_screen(source, now) };
        if let Some((offset, size)) = self.resizes.pop_front_if(|(at, _)| *at == offset) {
            return Some(Body::Resized { offset, size });
        }

        let ring = source.ring();
        let backlog = ring.end() - offset;
        let lagging = self.skipped_at.is_some_and(|at| now < at + CALM);
        let hurried = (lagging && backlog > LAGGING_BACKLOG)
            || (std::mem::take(&mut self.typed) && backlog > self.typing_backlog(now));
        if offset < ring.start() || hurried {
            self.skipped_at = Some(now);
            self.next_frame = now + LAGGING_FRAME;
            self.invalidate(now);
            return self.begin_with_screen(source, now);
        }
        if backlog > 0 {
            let until_resize = self.resizes.front().map_or(backlog, |(at, _)| at - offset);
            let data =
                Bytes::copy_from_slice(ring.slice(offset, credit.min(until_resize as usize)));
            self.offset = Some(offset + data.len() as u64);
            if lagging && self.offset == Some(ring.end()) {
                self.next_frame = now + LAGGING_FRAME;
            }
            if self.history_unsettled {
                self.postpone_history(now);
            }
            return Some(Body::Output { offset, data });
        }
        match self.history_due {
            Some(due) => {
                let is_due = now >= due || ended;
                (is_due && source.can_snapshot()).then(|| self.begin(source, true))
            }
            None => {
                self.history_unsettled = false;
                ended.then_some(Body::End(End::Ended))
            }
        }
    }

    fn usable_window(&mut self, now: Instant) -> u64 {
        let most = if self.snapshot.is_some() { PACED_SNAPSHOT_WINDOW } else { self.window };
        self.link.as_mut().map_or(self.window, |link| link.size(now).min(most))
    }

    /// What may come between a key and its answer, besides what is on its way already.
    fn typing_backlog(&mut self, now: Instant) -> u64 {
        let carried = self.link.as_mut().map_or(TYPING_BACKLOG, |link| link.size(now));
        carried.clamp(LAGGING_BACKLOG, TYPING_BACKLOG)
    }

    /// Begins the snapshot that shows the screen soonest.
    fn begin_with_screen(&mut self, source: &mut impl Source, now: Instant) -> Option<Body> {
        if !source.can_snapshot() {
            return None;
        }
        let whole =
            self.wants_history && (self.lossless || source.history_bytes() <= SHORT_HISTORY);
        if self.wants_history {
            self.history_due.get_or_insert(now);
        }
        Some(self.begin(source, whole))
    }

    fn begin(&mut self, source: &mut impl Source, history: bool) -> Body {
        let offset = source.ring().end();
        self.offset = Some(offset);
        self.long_snapshot = history && source.history_bytes() > SHORT_HISTORY;
        self.snapshot = Some(source.snapshot(history).into());
        if history {
            self.history_due = None;
            self.history_unsettled = true;
        }
        Body::SnapshotBegin { offset, size: source.size(), history }
    }

    fn postpone_history(&mut self, now: Instant) {
        self.history_due = self.history_due.map(|_| now + CALM);
    }
}
