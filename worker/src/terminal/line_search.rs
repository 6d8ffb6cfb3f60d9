//! Answers `terminal.search`. The loop only copies the text out; a thread matches it, so that no
//! pattern can hold up the program.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use berth_shared::ipc::search::{FoundLine, Query, find_lines};
use berth_shared::terminal::Condition;
use berth_shared::{Code, Error, Result};

use super::output::Output;
use super::search::WAKE;
use super::share::{Access, Share};

/// How often a search that waits for the thread looks whether that is free.
const THREAD_POLL: Duration = Duration::from_millis(5);

/// One search. Its caller's connection holds the only lasting reference, so hanging up cancels it.
pub struct LineSearch {
    query: Query,
    /// Whether a thread has been given the text.
    is_started: AtomicBool,
    outcome: OnceLock<Result<Vec<FoundLine>>>,
}

impl LineSearch {
    /// A search that [`LineSearches::poll`] has yet to start.
    pub fn new(query: Query) -> Arc<Self> {
        Arc::new(Self { query, is_started: AtomicBool::new(false), outcome: OnceLock::new() })
    }

    /// Set once the lines have been searched, or the search has failed.
    pub fn outcome(&self) -> Option<Result<Vec<FoundLine>>> {
        self.outcome.get().cloned()
    }
}

/// Runs one search at a time for each kind of [`Access`], since each holds a copy of the history.
#[derive(Default)]
pub struct LineSearches {
    /// The latest thread of each kind, which returns when it began and when it was done.
    threads: [Option<JoinHandle<(Instant, Instant)>>; 2],
}

impl LineSearches {
    /// Starts `search` unless it has been started. If it has to wait for another search or for
    /// `share`, says when to call again.
    pub fn poll(
        &mut self,
        search: &Arc<LineSearch>,
        access: Access,
        output: &Output,
        share: &mut Share,
        now: Instant,
    ) -> Option<Instant> {
        if search.is_started.load(Ordering::Relaxed) {
            return None;
        }
        let thread = &mut self.threads[access as usize];
        if thread.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Some(now + THREAD_POLL);
        }
        if let Some(Ok((began, ended))) = thread.take().map(JoinHandle::join) {
            share.charge(began, ended);
        }
        if let Some(ready_at) = share.ready_at(now) {
            return Some(ready_at);
        }
        search.is_started.store(true, Ordering::Relaxed);
        let (text, hidden) = share.spend(|| (output.text(0), output.hidden()));
        let Query { pattern, limit } = search.query.clone();
        let wanted = Arc::downgrade(search);
        let spawned = std::thread::Builder::new().spawn(move || {
            let began = Instant::now();
            let found = Condition::compile(&pattern).map(|pattern| {
                find_lines(&text, hidden.as_ref(), &pattern, limit, || wanted.strong_count() > 0)
            });
            drop((text, hidden));
            if let Some(search) = wanted.upgrade() {
                let _ = search.outcome.set(found);
                let _ = rustix::process::kill_process(rustix::process::getpid(), WAKE);
            }
            // A thousand idle terminals must not each keep the room that the copy took.
            crate::sys::release_memory();
            (began, Instant::now())
        });
        match spawned {
            Ok(spawned) => *thread = Some(spawned),
            Err(cause) => {
                let message = format!("cannot start a thread to search: {cause}");
                let _ = search.outcome.set(Err(Error::new(Code::Busy, message)));
            }
        }
        None
    }
}
