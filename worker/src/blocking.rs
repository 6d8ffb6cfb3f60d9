//! Makes calls that may block for good, and goes on without those that do.
//!
//! A thread that waits for a disk cannot be interrupted, so it is left behind and another takes the
//! rest of the work. A process cannot always exit while it has such a thread.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use berth_shared::process;

/// Threads that may be left behind at once. Past this, no further call is tried.
const BLOCKED_THREADS: usize = 64;
/// Once one call has blocked, others are likely to, so they get this fraction of the timeout.
const LATER_TIMEOUT_DIVISOR: u32 = 5;

thread_local! {
    /// The helper that finished this thread's last calls. Starting one takes longer than most calls.
    static IDLE: Cell<Option<Helper>> = const { Cell::new(None) };
}

/// A thread that does what it is sent, and ends once this is dropped.
struct Helper {
    id: u32,
    work: Sender<Box<dyn FnOnce() + Send>>,
}

impl Helper {
    fn start() -> Option<Self> {
        let (started, id) = mpsc::channel();
        let (work, received) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let serve = move || {
            let _ = started.send(rustix::thread::gettid().as_raw_nonzero().get().cast_unsigned());
            received.into_iter().for_each(|work| work());
        };
        std::thread::Builder::new().spawn(serve).ok()?;
        Some(Self { id: id.recv().ok()?, work })
    }
}

/// The keys whose calls have not returned. Such a key is not tried again until its call does.
pub struct Calls<K>(Mutex<BTreeSet<K>>);

impl<K: Ord + Clone + Send + Sync> Calls<K> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeSet::new()))
    }

    /// The keys whose calls have not returned yet.
    pub fn pending(&self) -> Vec<K> {
        self.keys().iter().cloned().collect()
    }

    /// Calls `call` for each key in turn. The result is `None` for a call that stays asleep in
    /// the kernel for `timeout`; its thread drops the value if that ever comes.
    pub fn map<T: Send + 'static>(
        &'static self,
        keys: Vec<K>,
        mut timeout: Duration,
        call: impl Fn(&K) -> T + Send + Sync + 'static,
    ) -> Vec<Option<T>> {
        let keys: Arc<[K]> = keys.into();
        let call = Arc::new(call);
        let later_timeout = timeout / LATER_TIMEOUT_DIVISOR;
        let mut results = Vec::with_capacity(keys.len());
        while results.len() < keys.len() && self.keys().len() < BLOCKED_THREADS {
            let Some(helper) = IDLE.take().or_else(Helper::start) else { break };
            let answers = self.hand_over(&helper, keys.clone(), results.len(), call.clone());
            loop {
                let Some(result) = receive(&answers, helper.id, timeout) else {
                    results.push(None);
                    timeout = later_timeout;
                    break;
                };
                results.push(result);
                if results.len() == keys.len() {
                    IDLE.set(Some(helper));
                    break;
                }
            }
        }
        results.resize_with(keys.len(), || None);
        results
    }

    /// Sets `helper` to work on the keys from `first` on, and returns its results as they come.
    fn hand_over<T: Send + 'static>(
        &'static self,
        helper: &Helper,
        keys: Arc<[K]>,
        first: usize,
        call: Arc<impl Fn(&K) -> T + Send + Sync + 'static>,
    ) -> Receiver<Option<T>> {
        let (results, answers) = mpsc::channel();
        let work = move || {
            for key in &keys[first..] {
                let is_free = self.keys().insert(key.clone());
                let result = is_free.then(|| call(key));
                // Locked across the send, so that whoever gets the result finds the key free.
                let mut pending = self.keys();
                if let Err(unwanted) = results.send(result) {
                    // Dropping it may block as well.
                    drop(pending);
                    drop(unwanted);
                    self.keys().retain(|other| !is_free || other != key);
                    return;
                }
                if is_free {
                    pending.remove(key);
                }
            }
        };
        let _ = helper.work.send(Box::new(work));
        answers
    }

    fn keys(&self) -> MutexGuard<'_, BTreeSet<K>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The next answer, or `None` once `thread` has been asleep for `timeout`. Time in which it runs or
/// waits for a core does not count, so a busy host does not pass for a stalled disk.
fn receive<T>(answers: &Receiver<T>, thread: u32, timeout: Duration) -> Option<T> {
    /// How many times in a row the thread must be found asleep.
    const CHECKS: u32 = 5;
    let mut asleep = 0;
    while asleep < CHECKS {
        match answers.recv_timeout(timeout / CHECKS) {
            Ok(answer) => return Some(answer),
            Err(RecvTimeoutError::Timeout) if is_runnable(thread) => asleep = 0,
            Err(_) => asleep += 1,
        }
    }
    answers.try_recv().ok()
}

fn is_runnable(thread: u32) -> bool {
    process::stat(thread).is_ok_and(|stat| stat.state == 'R')
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_millis(500);

    #[test]
    fn a_call_that_blocks_is_left_behind_and_not_repeated_until_it_returns() {
        static CALLS: Calls<u32> = Calls::new();
        static GATE: Mutex<()> = Mutex::new(());
        let double = |number: &u32| {
            let _passed = (*number == 2).then(|| GATE.lock());
            number * 2
        };
        let closed = GATE.lock();
        for _ in 0..2 {
            assert_eq!(CALLS.map(vec![1, 2, 3], TIMEOUT, double), [Some(2), None, Some(6)]);
            assert_eq!(CALLS.pending(), [2]);
        }
        drop(closed);
        while !CALLS.pending().is_empty() {
            std::thread::yield_now();
        }
        assert_eq!(CALLS.map(vec![2], TIMEOUT, double), [Some(4)]);
    }

    #[test]
    fn a_short_sleep_after_a_long_run_is_waited_for() {
        static CALLS: Calls<u32> = Calls::new();
        let spin_and_sleep = |_: &u32| {
            let began = std::time::Instant::now();
            while began.elapsed() < TIMEOUT - TIMEOUT / 10 {}
            std::thread::sleep(TIMEOUT / 5);
        };
        assert_eq!(CALLS.map(vec![1], TIMEOUT, spin_and_sleep), [Some(())]);
    }

    #[test]
    fn a_call_that_is_busy_is_waited_for() {
        static CALLS: Calls<u32> = Calls::new();
        let spin = |_: &u32| {
            let began = std::time::Instant::now();
            while began.elapsed() < TIMEOUT + TIMEOUT / 5 {}
        };
        assert_eq!(CALLS.map(vec![1], TIMEOUT, spin), [Some(())]);
    }
}
