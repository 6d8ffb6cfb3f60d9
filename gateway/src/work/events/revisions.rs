//! The latest changes to the workspace, from which a client that reconnects catches up.

use std::collections::VecDeque;

use super::Revision;

/// Minutes of a busy fleet, in about half a megabyte. Whoever missed more gets a snapshot.
const KEPT_CHANGES: usize = 512;

/// Consecutive revisions, oldest first, that end with the current one.
#[derive(Default)]
pub struct RevisionLog {
    revisions: VecDeque<Revision>,
    changes: usize,
}

impl RevisionLog {
    /// Adds the next revision, and forgets the oldest beyond the limit.
    pub fn push(&mut self, revision: Revision) {
        self.changes += revision.1.len();
        self.revisions.push_back(revision);
        while let Some(oldest) = self.revisions.pop_front_if(|_| self.changes > KEPT_CHANGES) {
            self.changes -= oldest.1.len();
        }
    }

    /// The last `count` revisions, if all of them are kept.
    pub fn last(&self, count: u64) -> Option<Vec<Revision>> {
        let first = self.revisions.len().checked_sub(count.try_into().ok()?)?;
        Some(self.revisions.range(first..).cloned().collect())
    }
}
