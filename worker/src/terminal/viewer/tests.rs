//! What a viewer is sent, against a model of a terminal.

use proptest::prelude::*;

use super::*;

/// A terminal whose "screen" is the last 100 bytes of its output, and whose history is the rest.
#[derive(Default)]
struct Log {
    ring: Ring,
    all: Vec<u8>,
    is_overspent: bool,
}

impl Source for Log {
    fn ring(&self) -> &Ring {
        &self.ring
    }
    fn size(&self) -> Size {
        Size::DEFAULT
    }
    fn history_bytes(&self) -> usize {
        self.all.len().saturating_sub(100)
    }
    fn snapshot(&mut self, with_history: bool) -> Vec<u8> {
        self.all[if with_history { 0 } else { self.history_bytes() }..].to_vec()
    }
    fn can_snapshot(&mut self) -> bool {
        !self.is_overspent
    }
}

/// A worker, a link that holds frames in flight, and a client, in virtual time.
struct Link {
    log: Log,
    viewer: Viewer,
    now: Instant,
    wake: Option<Instant>,
    flight: VecDeque<Body>,
    consumed: u64,
    shown: Vec<u8>,
    pending: Vec<u8>,
    snapshots: usize,
}

const WINDOW: u32 = 64 * 1024;

impl Link {
    fn new(lossless: bool) -> Self {
        let attach = Attach {
            stream: 1,
            client_id: None,
            resume: None,
            window: WINDOW,
            lossless,
            history: true,
            paced: false,
        };
        let now = Instant::now();
        let viewer = Viewer::new(&attach, None, now);
        let (log, flight, shown, pending) = Default::default();
        let mut link = Self {
            log,
            viewer,
            now,
            wake: None,
            flight,
            consumed: 0,
            shown,
            pending,
            snapshots: 0,
        };
        link.pump();
        link
    }

    fn pump(&mut self) {
        while let Some(body) = self.viewer.poll(&mut self.log, false, self.now) {
            self.flight.push_back(body);
        }
        self.wake = self.viewer.poll_timeout(&self.log.ring, self.now);
        assert!(self.flight.iter().map(Body::credit_cost).sum::<u64>() <= WINDOW.into());
    }

    fn print(&mut self, length: usize) {
        let from = self.log.all.len();
        self.log.all.extend((from..from + length).map(|n| (n % 251) as u8));
        self.log.ring.push(&self.log.all[from..], self.viewer.pinned());
        self.pump();
    }

    fn deliver(&mut self) -> bool {
        let Some(body) = self.flight.pop_front() else { return false };
        self.consumed += body.credit_cost();
        match body {
            Body::Output { data, .. } => self.shown.extend(data),
            Body::SnapshotBegin { .. } => self.pending.clear(),
            Body::SnapshotData(data) => self.pending.extend(data),
            Body::SnapshotEnd => {
                self.snapshots += 1;
                self.shown = std::mem::take(&mut self.pending);
            }
            _ => {}
        }
        self.viewer.handle_credit(self.consumed, self.now);
        self.pump();
        true
    }

    /// Runs until nothing is in flight and no timer is set.
    fn settle(&mut self) {
        loop {
            while self.deliver() {}
            let Some(wake) = self.wake else { return };
            self.now = self.now.max(wake);
            self.pump();
        }
    }
}

#[test]
fn a_flood_is_skipped_and_the_screen_comes_before_the_history() {
    let mut link = Link::new(false);
    (0..100).for_each(|_| link.print(50_000));
    while link.deliver() {}
    assert_eq!(link.shown, link.log.snapshot(false));
    assert!(link.consumed < 2 * u64::from(WINDOW));
    link.settle();
    assert!(link.shown == link.log.all);
}

#[test]
fn a_lossless_viewer_holds_its_bytes_until_it_makes_no_progress_for_five_seconds() {
    let mut link = Link::new(true);
    link.print(1_000_000);
    link.now += LOSSLESS_TIMEOUT - Duration::from_millis(1);
    link.settle();
    assert!(link.shown == link.log.all);
    assert_eq!(link.snapshots, 1);

    link.print(1_000_000);
    assert_eq!(link.wake, Some(link.now + LOSSLESS_TIMEOUT));
    link.now += LOSSLESS_TIMEOUT;
    link.pump();
    assert_eq!(link.viewer.pinned(), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_viewer_converges_within_its_window(
        lossless: bool,
        steps in prop::collection::vec((0..8u8, 0..1000usize), 0..60),
    ) {
        let mut link = Link::new(lossless);
        for (step, amount) in steps {
            match step {
                0 => link.print(amount),
                1 => link.print(amount * 150),
                2 => (0..amount % 8).for_each(|_| _ = link.deliver()),
                3 => link.now += Duration::from_millis(amount as u64 * 6),
                4 => link.viewer.handle_typing(link.now),
                5 => link.viewer.drop_cleared(link.log.ring.end(), link.now),
                6 => link.log.is_overspent = amount % 2 == 0,
                _ => link.viewer.handle_resize(link.log.ring.end(), Size::DEFAULT, link.now),
            }
            link.pump();
        }
        link.log.is_overspent = false;
        link.pump();
        link.settle();
        prop_assert!(link.shown == link.log.all);
        prop_assert_eq!(link.viewer.poll(&mut link.log, true, link.now), Some(Body::End(End::Ended)));
    }
}
