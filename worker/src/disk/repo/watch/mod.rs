//! A repository's watcher: tells the gateway when a scan is worth its cost.
//!
//! One thread takes fingerprints and reports, so its silence means that the disk does not answer.
//! Another follows inotify, where the host has watches to spare.

mod fingerprint;
mod folders;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};

use berth_shared::ipc::repo::{Hints, PROBE_INTERVAL, Watch};

use self::fingerprint::Fingerprint;
use super::yield_to_others;

/// What the inotify thread has seen.
#[derive(Default)]
struct Seen {
    changed: BTreeSet<PathBuf>,
    unwatched: Vec<PathBuf>,
}

/// Reports what may have changed, after each event or probe interval, until `report` returns false.
pub fn watch(job: Watch, mut report: impl FnMut(Hints) -> bool) {
    let mut fingerprint = Fingerprint::take(&job.repo);
    // One at a time: while this thread is busy the other waits, and the kernel queues its events.
    let (sender, news) = mpsc::sync_channel(1);
    let repo = job.repo.clone();
    std::thread::spawn(move || {
        yield_to_others();
        folders::follow(&job.repo, job.watches, &sender);
    });
    // Whatever happened before the first fingerprint has not been seen.
    let mut hints = Hints { survey: true, ..Hints::default() };
    while report(hints.clone()) {
        let mut changed = BTreeSet::new();
        match news.recv_timeout(PROBE_INTERVAL) {
            Ok(seen) => (changed, hints.unwatched) = (seen.changed, seen.unwatched),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                hints.unwatched = fingerprint.worktrees().cloned().collect();
                std::thread::sleep(PROBE_INTERVAL);
            }
        }
        hints.survey = fingerprint.renew(&repo, &mut changed);
        hints.changed = changed.into_iter().collect();
    }
}
