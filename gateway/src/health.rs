//! How each plane is doing, in atomics, so that a probe is answered whatever is stuck.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use berth_shared::methods::HostFacts;
use berth_shared::stats::{Plane, PlaneState, Planes, Readiness, Status};
use berth_shared::{Code, Error, RELEASE, Result, ids};
use tokio_util::sync::CancellationToken;

use crate::quota::Quotas;

const TICK: Duration = Duration::from_millis(250);
/// A plane that is this late is stalled. A busy host delays by tens of milliseconds, and a sync
/// on a busy disk by up to a second.
pub const STALLED_AFTER: Duration = Duration::from_secs(2);

const STORE_STATES: [PlaneState; 4] =
    [PlaneState::Starting, PlaneState::Ok, PlaneState::Full, PlaneState::Failed];

/// Microseconds since this was first called, and never 0.
fn micros() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    START.get_or_init(Instant::now).elapsed().as_micros() as u64 + 1
}

/// The state of each plane, and whether the server has started or is stopping.
#[derive(Default)]
pub struct Health {
    pub heartbeat: Pulse,
    pub work: Pulse,
    /// Open WebSockets.
    pub connections: AtomicUsize,
    pub quotas: Quotas,
    /// An index into `STORE_STATES`.
    store_state: AtomicU8,
    /// When the store's current request was made; 0 if there is none.
    store_asked: AtomicU64,
    started: AtomicBool,
    draining: AtomicBool,
    id: OnceLock<String>,
    outcome: OnceLock<Result<()>>,
    pub stopping: CancellationToken,
}

/// A timer whose lateness is its plane's lag.
#[derive(Default)]
pub struct Pulse {
    due: AtomicU64,
    late: AtomicU64,
}

impl Pulse {
    /// Runs on the plane that it measures.
    pub async fn beat(&self) {
        loop {
            let due = micros() + TICK.as_micros() as u64;
            self.due.store(due, Relaxed);
            tokio::time::sleep(TICK).await;
            self.late.store(micros().saturating_sub(due), Relaxed);
        }
    }

    fn plane(&self) -> Plane {
        let overdue = micros().saturating_sub(self.due.load(Relaxed));
        plane(PlaneState::Ok, overdue.max(self.late.load(Relaxed)))
    }
}

fn plane(state: PlaneState, lag_micros: u64) -> Plane {
    let stalled = Duration::from_micros(lag_micros) >= STALLED_AFTER;
    Plane {
        state: if stalled { PlaneState::Stalled } else { state },
        lag_ms: lag_micros as f64 / 1e3,
    }
}

impl Health {
    /// The server's overall status, with the state of each plane that it follows from.
    pub fn readiness(&self) -> Readiness {
        let mut planes = Planes {
            heartbeat: self.heartbeat.plane(),
            work: self.work.plane(),
            store: self.store(),
        };
        // The server has given up waiting for it, which is sooner than a request counts as stalled.
        if self.is_started() && planes.store.state == PlaneState::Starting {
            planes.store.state = PlaneState::Stalled;
        }
        let status = match (planes.work.state, planes.store.state) {
            _ if self.stopping.is_cancelled() => Status::Stopping,
            _ if !self.is_started() => Status::Starting,
            (PlaneState::Stalled, _) => Status::Stuck,
            (_, PlaneState::Ok) => Status::Ok,
            _ => Status::Degraded,
        };
        Readiness { status, planes }
    }

    pub fn uptime(&self) -> Duration {
        Duration::from_micros(micros())
    }

    /// The store's last known state, and how long its current request has gone unanswered.
    pub fn store(&self) -> Plane {
        let lag = match self.store_asked.load(Relaxed) {
            0 => 0,
            asked => micros().saturating_sub(asked),
        };
        plane(STORE_STATES[usize::from(self.store_state.load(Relaxed))], lag)
    }

    /// Starts the clock by which an unanswered store request counts as a stall.
    pub fn store_was_asked(&self) {
        self.store_asked.store(micros(), Relaxed);
    }

    /// Records the state that the store's answer showed, and stops the clock of its request.
    pub fn store_answered(&self, state: PlaneState) {
        let index = STORE_STATES.iter().position(|known| *known == state).unwrap_or_default();
        self.store_state.store(index as u8, Relaxed);
        self.store_asked.store(0, Relaxed);
    }

    /// Whether start-up is over and the work plane takes calls.
    pub fn is_started(&self) -> bool {
        self.started.load(Relaxed)
    }

    /// Marks start-up as over, so that readiness no longer says `starting`.
    pub fn set_started(&self) {
        self.started.store(true, Relaxed);
    }

    /// Whether the server takes no new agents or worktrees.
    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn set_draining(&self, draining: bool) {
        self.draining.store(draining, Relaxed);
    }

    /// Fails while the server is draining.
    pub fn check_takes_work(&self) -> Result<()> {
        let message = "this server is being drained, and takes no new agents or worktrees";
        let hint = "use another host, or run `berth host drain --undo`";
        match self.is_draining() {
            true => Err(Error::new(Code::Draining, message).hint(hint)),
            false => Ok(()),
        }
    }

    /// What a relay is told with each pong.
    pub fn facts(&self) -> HostFacts {
        let id = self.id.get_or_init(ids::random_key).clone();
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        HostFacts { id, name, release: RELEASE.to_owned(), draining: self.is_draining() }
    }

    /// Stops the server. The first outcome is the one that it exits with.
    pub fn stop(&self, outcome: Result<()>) {
        let _ = self.outcome.set(outcome);
        self.stopping.cancel();
    }

    /// Waits until the server is told to stop, and returns the error that caused it, if any.
    pub async fn stop_requested(&self) -> Result<()> {
        self.stopping.cancelled().await;
        self.outcome.get().cloned().unwrap_or(Ok(()))
    }
}
