//! The catalog, with no disk behind it.

use std::path::Path;
use std::time::Duration;

use berth_shared::ipc::record::RemovalRecord;
use berth_shared::ipc::repo::{Found, Location, Surveyed};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Ports, Step};

use super::*;

struct Quiet;

impl Surroundings for Quiet {
    fn has_terminals(&self, _: &WorktreeId) -> bool {
        false
    }

    fn free_ports(&self, _: &Path, _: &[Ports]) -> Option<Ports> {
        None
    }
}

struct Timeline {
    catalog: Catalog,
    repo: RepoId,
    zero: Instant,
}

impl Timeline {
    fn new() -> Self {
        let (mut catalog, repo, zero) = (Catalog::default(), RepoId::generate(), Instant::now());
        let location = Location::new("/r".into(), "/r/.git".into());
        catalog.add_repo(
            RepoRecord {
                id: repo.clone(),
                location,
                trusted: None,
                added_at: Timestamp::now(),
                notes: Default::default(),
            },
            zero,
        );
        Self { catalog, repo, zero }
    }

    fn at(&self, second: u64) -> Instant {
        self.zero + Duration::from_secs(second)
    }

    /// Takes in a survey that began at `second` and saw `/w`, or saw that it was not there.
    fn survey(&mut self, second: u64, there: bool) -> Vec<WorktreeId> {
        let found =
            Found { path: "/w".into(), registered: there, present: there, ..Found::default() };
        let surveyed =
            Surveyed { location: None, worktrees: vec![found], hooks: Ok(None), problem: None };
        let times = (self.at(second), self.at(second + 2));
        self.catalog.reconcile(&self.repo, surveyed, times, &Quiet).unwrap();
        self.catalog.views(None).into_iter().map(|worktree| worktree.id).collect()
    }
}

#[test]
fn a_survey_from_before_a_removal_does_not_bring_the_worktree_back() {
    let mut timeline = Timeline::new();
    let id = timeline.survey(0, true).remove(0);
    let now = timeline.at(11);
    timeline.catalog.forget_worktree(&id, now);
    assert_eq!(timeline.survey(10, true), []);
    assert_eq!(timeline.survey(12, false), []);
    assert_eq!(timeline.survey(10, true), [], "it was overtaken");
    assert_eq!(timeline.survey(20, true).len(), 1, "someone has made it again");
}

#[test]
fn a_survey_from_before_a_create_does_not_drop_the_worktree() {
    let mut timeline = Timeline::new();
    let record = timeline.catalog.new_record(&timeline.repo, "/w".into(), &Quiet);
    let (ids, now) = ([record.id.clone()], timeline.at(11));
    timeline.catalog.add_worktree(record);
    timeline.catalog.altered(&ids[0], now);
    assert_eq!(timeline.survey(10, false), ids);
    assert_eq!(timeline.survey(20, false), []);
}

#[test]
fn a_survey_that_meets_half_a_registration_leaves_a_removal_its_branch() {
    let mut timeline = Timeline::new();
    let removal = RemovalRecord {
        step: Step::Forgetting,
        force: false,
        allow_failed_hook: false,
        delete_branch: true,
        cleared: None,
        rescues: Vec::new(),
        kept_folders: Vec::new(),
        disposable: Vec::new(),
        failed: false,
    };
    let record = WorktreeRecord {
        branch: Some("fix".into()),
        removal: Some(removal),
        ..timeline.catalog.new_record(&timeline.repo, "/w".into(), &Quiet)
    };
    timeline.catalog.add_worktree(record);
    let id = timeline.survey(0, true).remove(0);
    assert_eq!(timeline.catalog.view(&id).unwrap().branch.as_deref(), Some("fix"));
}
