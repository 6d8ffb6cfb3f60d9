//! A thread that searches for a set of waits, and its queue. It runs only while there are waits.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use berth_screen::Passage;
use berth_shared::ipc::screen::Text;
use berth_shared::{Code, Error};
use rustix::process::Signal;

use super::Wait;
use super::matcher::Matcher;
use crate::terminal::output::Output;
use crate::terminal::share::{Access, Share};

/// Sent to this process to wake its loop, when a wait has an outcome or a thread can take more.
pub const WAKE: Signal = Signal::USR2;
/// Text that may wait to be searched. Beyond it the waits fail, since the only other ways out are
/// to slow the program or to skip lines in silence.
const BACKLOG_BYTES: usize = 32 << 20;
/// What a queued passage takes besides its text.
const PASSAGE_OVERHEAD: usize = 128;
/// The guests' thread works for one part in this many of the time.
const GUEST_DIVISOR: u32 = 4;
/// How soon a thread with nothing to do notices that its waits were cancelled.
const IDLE_CHECK: Duration = Duration::from_secs(5);

enum Job {
    Start(Weak<Wait>),
    /// New output, for every wait.
    Output(Arc<Passage>),
    /// What the terminal held, for these waits that have just begun.
    History(Text, Vec<Weak<Wait>>),
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// The size of the output among `jobs`.
    bytes: usize,
    /// A history is queued or being searched. There is one at a time, since each may be large.
    has_history: bool,
    is_running: bool,
    /// The thread is in the middle of a job.
    is_working: bool,
    /// The thread is held to its share of the time.
    is_metered: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// The loop's end of a searching thread.
pub struct Lane {
    shared: Arc<Shared>,
    waits: Vec<Weak<Wait>>,
    /// Those that get new output already, and have not had the history yet.
    new_waits: Vec<Weak<Wait>>,
}

/// The error of a wait that cannot keep up with the output.
pub fn fell_behind() -> Error {
    Error::new(
        Code::LimitReached,
        "the terminal prints faster than the pattern can be searched for",
    )
    .hint("use a simpler pattern, or fewer waits")
}

fn size(passage: &Passage) -> usize {
    passage.text.len() + passage.prompt.as_ref().map_or(0, String::len) + PASSAGE_OVERHEAD
}

impl Lane {
    /// A lane with no thread yet. That of read-only clients is held to a share of the time.
    pub fn new(access: Access) -> Self {
        let shared = Arc::<Shared>::default();
        shared.lock().is_metered = access == Access::ReadOnly;
        Self { shared, waits: Vec::new(), new_waits: Vec::new() }
    }

    /// Whether the caller of any wait is still there.
    pub fn has_waits(&mut self) -> bool {
        self.waits.retain(|wait| wait.strong_count() > 0);
        !self.waits.is_empty()
    }

    /// Has `wait` search all output from now on.
    pub fn start(&mut self, wait: &Arc<Wait>) {
        self.waits.push(Arc::downgrade(wait));
        self.new_waits.push(Arc::downgrade(wait));
        self.send([Job::Start(Arc::downgrade(wait))]);
    }

    /// Queues new output for all the waits.
    pub fn push(&mut self, passages: &[Arc<Passage>]) {
        if !self.has_waits() {
            return;
        }
        if self.shared.lock().bytes > BACKLOG_BYTES {
            return self.fail(&fell_behind());
        }
        self.send(passages.iter().cloned().map(Job::Output));
    }

    /// Queues the history for the waits that have not had it. If that has to wait for `share`,
    /// says until when.
    pub fn search_history(
        &mut self,
        output: &Output,
        share: &mut Share,
        now: Instant,
    ) -> Option<Instant> {
        self.new_waits.retain(|wait| wait.strong_count() > 0);
        let from = self.new_waits.iter().filter_map(|wait| Some(wait.upgrade()?.from)).min()?;
        if self.shared.lock().has_history {
            return None;
        }
        share.ready_at(now).or_else(|| {
            let text = share.spend(|| output.text(from.min(output.screen().top_line())));
            let waits = std::mem::take(&mut self.new_waits);
            self.send([Job::History(text, waits)]);
            None
        })
    }

    /// Lets the thread run at full speed, and says whether it is done. If it is not and that
    /// `is_overdue`, its waits fail.
    pub fn finish(&mut self, is_overdue: bool) -> bool {
        let mut queue = self.shared.lock();
        queue.is_metered = false;
        let is_idle = queue.jobs.is_empty() && !queue.is_working;
        drop(queue);
        self.shared.changed.notify_one();
        if !is_idle && is_overdue {
            self.fail(&fell_behind());
        }
        is_idle || !self.has_waits()
    }

    fn fail(&mut self, error: &Error) {
        for wait in self.waits.drain(..).filter_map(|wait| wait.upgrade()) {
            let _ = wait.outcome.set(Err(error.clone()));
        }
        self.new_waits.clear();
        let mut queue = self.shared.lock();
        let had_history = queue.jobs.drain(..).any(|job| matches!(job, Job::History(..)));
        queue.has_history &= !had_history;
        queue.bytes = 0;
    }

    fn send(&mut self, jobs: impl IntoIterator<Item = Job>) {
        let mut queue = self.shared.lock();
        for job in jobs {
            match &job {
                Job::Start(_) => {}
                Job::Output(passage) => queue.bytes += size(passage),
                Job::History(..) => queue.has_history = true,
            }
            queue.jobs.push_back(job);
        }
        let was_running = std::mem::replace(&mut queue.is_running, true);
        drop(queue);
        if was_running {
            return self.shared.changed.notify_one();
        }
        let shared = self.shared.clone();
        if let Err(cause) = std::thread::Builder::new().spawn(move || shared.work()) {
            self.shared.lock().is_running = false;
            self.fail(&Error::new(Code::Busy, format!("cannot start a thread to search: {cause}")));
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no holder panics")
    }

    /// The thread: it does each job in turn, and ends when it has no job and no wait.
    fn work(&self) {
        let mut matcher = Matcher::default();
        let mut share = Share::new(GUEST_DIVISOR, Instant::now());
        while let Some((job, backlog)) = self.next_job(&mut matcher, &share) {
            let is_history = matches!(job, Job::History(..));
            share.spend(|| match job {
                Job::Start(wait) => matcher.add(wait),
                Job::Output(passage) => matcher.search(&passage),
                Job::History(text, waits) => matcher.search_history(text, &waits),
            });
            if backlog > BACKLOG_BYTES / 2 {
                matcher.fail_costliest(fell_behind);
            }
            if is_history {
                self.lock().has_history = false;
            }
            if matcher.take_news() || is_history {
                let _ = rustix::process::kill_process(rustix::process::getpid(), WAKE);
            }
        }
    }

    /// Waits for a job, and gives it with the size of the output behind it.
    fn next_job(&self, matcher: &mut Matcher, share: &Share) -> Option<(Job, usize)> {
        loop {
            // Outside the lock, since dropping a compiled pattern takes time.
            let has_waits = matcher.has_waits();
            let mut queue = self.lock();
            let now = Instant::now();
            let ready_at = share.ready_at(now).filter(|_| queue.is_metered);
            if ready_at.is_none()
                && let Some(job) = queue.jobs.pop_front()
            {
                if let Job::Output(passage) = &job {
                    queue.bytes -= size(passage);
                }
                queue.is_working = true;
                return Some((job, queue.bytes));
            }
            queue.is_working = false;
            if ready_at.is_none() && !has_waits {
                queue.is_running = false;
                queue.jobs.shrink_to_fit();
                return None;
            }
            drop(self.changed.wait_timeout(queue, ready_at.map_or(IDLE_CHECK, |at| at - now)));
        }
    }
}
