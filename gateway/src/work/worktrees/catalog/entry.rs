//! What the catalog holds of one repository or one worktree, and how clients see it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use berth_shared::Result;
use berth_shared::footprint::Footprint;
use berth_shared::ids::WorktreeId;
use berth_shared::ipc::record::{RemovalRecord, RepoRecord, WorktreeRecord};
use berth_shared::ipc::repo::Found;
use berth_shared::worktree::{
    ConflictWarning, Hooks, Progress, Repo, RepoState, Scan, Trust, Worktree, WorktreeState,
};

use crate::work::worktrees::scan::Schedule;

/// A repository's record, and what this gateway has read from its disk.
pub struct RepoEntry {
    pub record: RepoRecord,
    pub state: RepoState,
    pub problem: Option<String>,
    pub hooks: Result<Option<Hooks>>,
    /// When its disk last showed that the lists are current.
    pub probed: Option<Instant>,
    /// Its last survey ran out of time, on a disk that answers.
    pub is_slow: bool,
    pub schedule: Schedule,
    /// The start of the newest survey that has been taken in.
    pub(super) surveyed: Option<Instant>,
    /// Folders that were made or deleted lately, of which an earlier survey knows nothing.
    pub(super) altered: Vec<(PathBuf, Instant)>,
}

/// A worktree's record, and the results of its last survey and scan.
pub struct WorktreeEntry {
    pub record: WorktreeRecord,
    /// `None` until this gateway has surveyed it.
    pub found: Option<Found>,
    pub scan: Option<Scan>,
    pub scan_problem: Option<String>,
    /// From its last scan: that git would commit something that Berth put there.
    pub exposure: Option<String>,
    pub deleted_files: u64,
    /// Rises whenever its files may have changed.
    pub files_version: u64,
    /// From its last scan; empty if that could not read it.
    pub(super) footprint: Footprint,
    pub(super) footprint_read: Option<Instant>,
    /// The worktrees whose footprints conflict with that.
    pub(super) rivals: BTreeSet<WorktreeId>,
}

impl RepoEntry {
    /// A repository that has not been surveyed yet.
    pub(super) fn new(record: RepoRecord, now: Instant) -> Self {
        Self {
            record,
            state: RepoState::Ready,
            problem: None,
            hooks: Ok(None),
            probed: None,
            is_slow: false,
            schedule: Schedule::new(now),
            surveyed: None,
            altered: Vec::new(),
        }
    }

    /// The repository as clients see it.
    pub fn view(&self) -> Repo {
        Repo {
            notes: self.record.notes.clone(),
            id: self.record.id.clone(),
            name: self.record.location.name(),
            path: self.record.location.folder().display().to_string(),
            state: self.state,
            problem: self.problem.clone(),
            hooks: match &self.hooks {
                Ok(None) => Trust::None,
                Ok(Some(hooks)) if self.trusts(hooks) => Trust::Trusted,
                Ok(Some(_)) => Trust::Untrusted,
                Err(_) => Trust::Invalid,
            },
            scripts: self.hooks.iter().flatten().flat_map(|it| it.run.keys().cloned()).collect(),
            added_at: self.record.added_at,
        }
    }

    /// Whether these hooks have the hash that the user has trusted.
    pub fn trusts(&self, hooks: &Hooks) -> bool {
        self.record.trusted.as_ref() == Some(&hooks.hash)
    }
}

impl WorktreeEntry {
    /// A worktree that has not been surveyed or scanned yet.
    pub(super) fn new(record: WorktreeRecord) -> Self {
        Self {
            record,
            found: None,
            scan: None,
            scan_problem: None,
            exposure: None,
            deleted_files: 0,
            files_version: 0,
            footprint: Footprint::default(),
            footprint_read: None,
            rivals: BTreeSet::new(),
        }
    }

    /// The state that follows from the record and the last survey. A removal outranks the rest.
    pub fn state(&self) -> WorktreeState {
        match &self.record.removal {
            Some(removal) if removal.failed => WorktreeState::RemovalFailed,
            Some(_) => WorktreeState::Removing,
            None if self.record.creating => WorktreeState::Creating,
            None if self.found.as_ref().is_some_and(|found| !found.present) => {
                WorktreeState::Missing
            }
            None => WorktreeState::Ready,
        }
    }

    /// The worktree as clients see it.
    pub(super) fn view(&self, repo: &RepoEntry) -> Worktree {
        let (record, found) = (&self.record, self.found.as_ref());
        let progress =
            |it: &RemovalRecord| Progress { step: it.step, deleted_files: self.deleted_files };
        let problem = record.problem.as_ref().or(self.scan_problem.as_ref());
        Worktree {
            notes: self.record.notes.clone(),
            id: record.id.clone(),
            repo: record.repo.clone(),
            name: record.name.clone(),
            path: record.path.display().to_string(),
            branch: record.branch.clone(),
            head: found.and_then(|found| found.head.clone()),
            main: record.path == repo.record.location.main,
            state: self.state(),
            locked: found.and_then(|found| found.locked.clone()),
            ports: record.ports,
            created_at: record.created_at,
            scan: self.scan.clone(),
            stale: repo.state != RepoState::Ready || repo.is_slow || self.scan_problem.is_some(),
            would_conflict: ConflictWarning {
                with_base: !self.footprint.base_conflicts.is_empty(),
                with_others: !self.rivals.is_empty(),
            },
            pull_request: record.pull_request.clone(),
            setup: record.setup.clone(),
            archive: record.archive.clone(),
            removal: record.removal.as_ref().map(progress),
            problem: problem.or(self.exposure.as_ref()).cloned(),
            warnings: record.warnings.clone(),
        }
    }
}
