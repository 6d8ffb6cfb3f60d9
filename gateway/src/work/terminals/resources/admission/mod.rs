//! Lets a terminal start only when there is memory for it, and keeps the line of those that wait.
//!
//! Reservations follow from the records and the last sample, so a new gateway knows them all.

mod supply;

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::Weight;
use berth_shared::ipc::record::Spec;
use berth_shared::stats::Queued;
use berth_shared::terminal::State;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, limits};
use procfs::{Current, Meminfo, MemoryPressure};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::supply::Tenant;
pub use self::supply::{Host, Supply};
use super::Resources;
use super::ceiling::Ceiling;
use crate::work::terminals::registry::Registry;
use crate::work::workers::blocking;

/// How often the first in line looks for room.
const LOOK: Duration = Duration::from_millis(100);

/// The memory reserved for new terminals, and the line of creates that wait for some.
#[derive(Default)]
pub struct Admission {
    /// Taken before the registry's lock, never after it.
    books: Mutex<Books>,
    line_moved: watch::Sender<()>,
}

#[derive(Default)]
struct Books {
    /// Admitted, and perhaps not yet in the registry, with their reservations.
    admitted: HashMap<TerminalId, u64>,
    line: VecDeque<(TerminalId, Queued)>,
}

/// How long a create waits for room.
pub struct QueueWait {
    pub until: Instant,
    /// Its caller has gone, and with it the reason to wait.
    pub abandoned: CancellationToken,
}

/// A terminal's place in the line and then its reservation, until the registry has it.
pub struct Ticket<'a>(&'a Admission, TerminalId);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut books = self.0.books();
        books.admitted.remove(&self.1);
        self.0.leave_line(&mut books, &self.1);
    }
}

impl Admission {
    /// The creates that wait for memory, in the order of the line.
    pub fn queued(&self) -> Vec<Queued> {
        self.books().line.iter().map(|(_, queued)| queued.clone()).collect()
    }

    fn join_line(&self, id: &TerminalId, queued: Queued) -> Result<()> {
        let line = &mut self.books().line;
        if line.len() >= limits::QUEUED_CREATES {
            let message = format!("{} creates wait for memory already", limits::QUEUED_CREATES);
            return Err(Error::new(Code::Busy, message).hint("try again"));
        }
        line.push_back((id.clone(), queued));
        Ok(())
    }

    fn leave_line(&self, books: &mut Books, id: &TerminalId) {
        if let Some(place) = books.line.iter().position(|(waiting, _)| waiting == id) {
            books.line.remove(place);
            self.line_moved.send_replace(());
        }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("no holder panics")
    }
}

impl Resources {
    /// A spec with no reservation, as a hook's, is always let in: removal must be able to finish.
    /// So is one whose key another create has taken meanwhile, since it starts nothing.
    pub async fn admit(
        &self,
        id: &TerminalId,
        spec: &Spec,
        title: Option<&str>,
        wait: Option<&QueueWait>,
    ) -> Result<Ticket<'_>> {
        let (admission, ticket) = (&self.admission, Ticket(&self.admission, id.clone()));
        let Some(need) = spec.reserve.map(|bytes| bytes.0) else { return Ok(ticket) };
        let is_repeated = || {
            let holder = |registry: &Registry| {
                registry.with_key(spec.key.as_deref()).is_some_and(|holder| holder != id)
            };
            self.fleet.read(holder)
        };
        let fits = || self.supply_with(Host::default(), &Books::default(), false).could_fit(need);
        let Some(wait) = wait.filter(|_| fits()) else {
            let taken = self.take_room(id, need).await;
            return if is_repeated() { Ok(ticket) } else { taken.map(|()| ticket) };
        };
        let queued = Queued {
            title: title.unwrap_or(spec.name()).to_owned(),
            worktree: spec.worktree.clone(),
            reserve_bytes: need,
            since: Timestamp::now(),
        };
        let mut line_moved = admission.line_moved.subscribe();
        admission.join_line(id, queued)?;
        let mut refusal =
            Error::new(Code::InsufficientMemory, "others wait for memory ahead of it");
        while !is_repeated() {
            self.fleet.read(|registry| registry.check_parent_of(spec))?;
            let is_first = admission.books().line.front().is_some_and(|(first, _)| first == id);
            if is_first {
                match self.take_room(id, need).await {
                    Ok(()) => break,
                    Err(error) => refusal = error,
                }
            }
            tokio::select! {
                biased;
                () = wait.abandoned.cancelled() => return Err(refusal),
                () = sleep_until(wait.until) => {
                    return Err(refusal.hint("its time in the queue ran out; `berth top` shows what uses the memory"));
                }
                _ = line_moved.changed() => {}
                () = sleep(LOOK), if is_first => {}
            }
        }
        Ok(ticket)
    }

    /// Reads the host's memory now, and adds what terminals use and have reserved.
    pub async fn supply(&self) -> Supply {
        let host = self.read_host().await;
        self.supply_with(host, &self.admission.books(), false)
    }

    /// It refuses only by a fresh sample, since terminals may have shrunk or grown.
    async fn take_room(&self, id: &TerminalId, need: u64) -> Result<()> {
        let take = async || {
            let host = self.read_host().await;
            let mut books = self.admission.books();
            self.supply_with(host, &books, need <= supply::SHELL).judge(need)?;
            books.admitted.insert(id.clone(), need);
            self.admission.leave_line(&mut books, id);
            Ok(())
        };
        if take().await.is_ok() {
            return Ok(());
        }
        self.prompt_sample().await;
        take().await
    }

    /// Mapped files do not count against a shell, since the kernel can drop them to make room.
    fn supply_with(&self, host: Host, books: &Books, for_shell: bool) -> Supply {
        let (sample, ticks) = (self.sampler.latest(), procfs::ticks_per_second());
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let fleet_max = self.containment().limits.memory_max.map(|bytes| bytes.0);
        self.fleet.read(|registry| {
            let running = registry.unended().map(|record| {
                let started = Duration::from_millis(record.worker.start_time * 1000 / ticks);
                let Weight { pss_bytes, held_bytes } =
                    sample.as_ref().map(|sample| sample.weight_of(record)).unwrap_or_default();
                Tenant {
                    reserve: record.spec.reserve.map_or(0, |bytes| bytes.0),
                    used: if for_shell { held_bytes } else { held_bytes.max(pss_bytes) },
                    age: uptime.saturating_sub(started),
                }
            });
            let is_coming = |id| registry.record(id).map_or(true, |it| it.state == State::Ended);
            let coming = books.admitted.iter().filter(|(id, _)| is_coming(id));
            let coming =
                coming.map(|(_, need)| Tenant { reserve: *need, used: 0, age: Duration::ZERO });
            Supply::new(host, fleet_max, self.config.fleet.reserve_for, running.chain(coming))
        })
    }

    async fn read_host(&self) -> Host {
        let enclosing = self.containment().enclosing.clone();
        blocking(move || {
            let memory = Meminfo::current().ok();
            let ceilings: Vec<_> = Ceiling::read_all(&enclosing).collect();
            let limits = ceilings.iter().map(|ceiling| ceiling.limit);
            let tightest = ceilings.iter().min_by_key(|ceiling| ceiling.room());
            let host_pressure = || MemoryPressure::current().ok().map(|it| it.full.avg10.into());
            Host {
                total: limits.chain(memory.as_ref().map(|memory| memory.mem_total)).min(),
                available: memory.and_then(|memory| memory.mem_available),
                enclosing: tightest.map(Ceiling::room),
                pressure: tightest.and_then(Ceiling::pressure).or_else(host_pressure),
            }
        })
        .await
    }
}
