//! What the loops of a soak share: the server, the clock, and the record of what has happened.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use fastrand::Rng;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::link::Link;
use crate::Server;
use crate::wait::PATIENCE;

/// After a client has waited this long, no new fault begins until it is served. So a wait that
/// fails has had all of [`PATIENCE`] in peace.
const STRUGGLE: Duration = Duration::from_secs(15);
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
const DIARY_LINES: usize = 50;

/// The state of one soak. All its loops run on one thread, so most of it is in cells.
pub struct World {
    pub server: Mutex<Server>,
    pub link: Link,
    pub token: String,
    /// For the clients' own files, on a disk that never fails.
    pub scratch: PathBuf,
    /// `None` from just before a gateway is killed until the next one is ready.
    pub address: Cell<Option<SocketAddr>>,
    pub gateways_ended: Cell<u64>,
    pub heartbeats: Cell<u64>,
    pub slowest_heartbeat: Cell<Duration>,
    /// Whether guests have come to the present gateway. What they free stays with its allocator,
    /// where a leak could hide, so the gateway that is weighed must be one that they have not met.
    pub has_met_guests: Cell<bool>,
    /// Whether the last gateway's memory has been sampled to the end.
    pub is_weighed: Cell<bool>,
    /// Tells the killer of gateways that a client is at a delicate point.
    pub opening: Notify,
    /// The id of all that was acknowledged as closed or removed, and when.
    pub gone: RefCell<HashMap<String, Instant>>,
    pub began: Instant,
    pub duration: Duration,
    rng: RefCell<Rng>,
    names: Cell<u64>,
    strugglers: Cell<usize>,
    counts: RefCell<BTreeMap<String, u64>>,
    diary: RefCell<VecDeque<String>>,
}

impl World {
    /// Makes a token and a scratch folder for a running server, and starts the clock.
    pub async fn new(server: Server, link: Link, seed: u64, duration: Duration) -> Result<Self> {
        let scratch = server.root().join("soak");
        std::fs::create_dir(&scratch)?;
        Ok(Self {
            link,
            token: server.token().await?,
            scratch,
            address: Cell::new(Some(server.address())),
            server: Mutex::new(server),
            gateways_ended: Cell::default(),
            heartbeats: Cell::default(),
            slowest_heartbeat: Cell::default(),
            has_met_guests: Cell::default(),
            is_weighed: Cell::default(),
            opening: Notify::new(),
            gone: RefCell::default(),
            began: Instant::now(),
            duration,
            rng: RefCell::new(Rng::with_seed(seed)),
            names: Cell::default(),
            strugglers: Cell::default(),
            counts: RefCell::default(),
            diary: RefCell::default(),
        })
    }

    /// Random numbers for one loop, which must ask before its first wait.
    pub fn rng(&self) -> Rng {
        self.rng.borrow_mut().fork()
    }

    /// A name that nothing else in this run has, or ends with.
    pub fn name(&self, kind: &str) -> String {
        self.names.update(|count| count + 1);
        format!("{kind}-{}", self.names.get())
    }

    /// Whether the soak's duration has passed. Jobs that have begun still finish.
    pub fn is_over(&self) -> bool {
        self.began.elapsed() >= self.duration
    }

    /// When the last third of the run begins. From then on the gateway is spared, so that a leak in
    /// it has the time to show.
    pub fn last_third(&self) -> Instant {
        self.began + self.duration * 2 / 3
    }

    /// Sleeps for some milliseconds, but not past the end.
    pub async fn pause(&self, rng: &mut Rng, millis: Range<u64>) {
        let wake = Instant::now() + Duration::from_millis(rng.u64(millis));
        sleep_until(wake.min(self.began + self.duration)).await;
    }

    /// Waits until no client has been waiting for longer than [`STRUGGLE`].
    pub async fn all_served(&self) {
        while self.strugglers.get() > 0 {
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Awaits something that faults may delay. `what` completes "waiting for ...".
    pub async fn patiently<T>(
        &self,
        what: impl Display,
        future: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut future = Box::pin(future);
        if let Ok(outcome) = timeout(STRUGGLE, &mut future).await {
            return outcome;
        }
        self.note(format!("faults pause for {what}"));
        self.count("faults paused for a client");
        self.strugglers.update(|count| count + 1);
        let outcome = timeout(PATIENCE, future).await;
        self.strugglers.update(|count| count - 1);
        outcome
            .map_err(|_| anyhow!("gave up waiting for {what}, {PATIENCE:?} after faults paused"))?
    }

    /// Asks `probe` again and again until it has an answer or fails.
    pub async fn until<T>(
        &self,
        what: impl Display,
        mut probe: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        self.patiently(what, async {
            loop {
                match probe().await? {
                    Some(answer) => return Ok(answer),
                    None => sleep(POLL_INTERVAL).await,
                }
            }
        })
        .await
    }

    /// Records that `id` was closed or removed. The audit fails if it is listed after this.
    pub fn bury(&self, id: impl Display) {
        self.gone.borrow_mut().insert(id.to_string(), Instant::now());
    }

    /// Adds one to the count of `what` in the soak's outcome.
    pub fn count(&self, what: impl Into<String>) {
        *self.counts.borrow_mut().entry(what.into()).or_default() += 1;
    }

    /// Counts a fault, and notes it in the diary.
    pub fn fault(&self, what: impl Display) {
        self.note(&what);
        self.count(format!("fault: {what}"));
    }

    /// Adds a timed line to the diary, unless one of the last few says the same.
    pub fn note(&self, what: impl Display) {
        let (mut diary, what) = (self.diary.borrow_mut(), what.to_string());
        if diary.iter().rev().take(DIARY_LINES / 5).any(|line| line.ends_with(&what)) {
            return;
        }
        if diary.len() == DIARY_LINES {
            diary.pop_front();
        }
        diary.push_back(format!("{} {what}", berth_shared::time::Timestamp::now()));
    }

    /// How often each thing has been counted so far.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        self.counts.borrow().clone()
    }

    /// The latest faults and errors, a line each.
    pub fn diary(&self) -> String {
        self.diary.borrow().iter().map(|line| format!("{line}\n")).collect()
    }
}
