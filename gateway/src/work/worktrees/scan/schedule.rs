//! Decides what to read of one repository, and when. It has no clock and touches no disk.
//!
//! One task runs at a time, apart from slow ones that were set aside. Any number of hints that
//! arrive meanwhile amount to one more task.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use berth_shared::ids::WorktreeId;

/// The least time between two surveys, or between two scans of one worktree.
const REST: Duration = Duration::from_millis(500);
/// A task rests for this many times as long as it took, so a huge repository gets fewer scans.
const REST_FACTOR: u32 = 9;
/// Disk use changes slowly and is dear to measure.
const MEASURE_REST: Duration = Duration::from_secs(120);
/// A scan without a hint, for what no watch can see, such as another host's edits on NFS.
const UNPROMPTED: Duration = Duration::from_secs(1800);
const UNPROMPTED_SURVEY: Duration = Duration::from_secs(300);
/// The first unprompted scan of a worktree that has no watches. The wait doubles while it is quiet.
const UNWATCHED: Duration = Duration::from_secs(5);
/// The wait after a failure, which doubles with each further one.
const BACK_OFF: Duration = Duration::from_secs(1);
/// A repository that has come back is noticed within this long.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// One read of a repository's disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Task {
    /// The list of worktrees, their branches and the hooks.
    Survey,
    Scan(WorktreeId),
    Measure(WorktreeId),
}

/// Whether a task found a change, found none, or failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Same,
    Different,
    Failed,
}

/// What the scanning task does next.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Run(Task),
    /// Until then, or until something is handled.
    Wait(Option<Instant>),
}

/// When one task is wanted, and when it is allowed.
#[derive(Debug)]
struct Timer {
    wanted: Option<Instant>,
    allowed: Instant,
    failures: u32,
}

impl Timer {
    fn new(now: Instant) -> Self {
        Self { wanted: Some(now), allowed: now, failures: 0 }
    }

    fn want(&mut self, at: Instant) {
        self.wanted = Some(self.wanted.map_or(at, |wanted| wanted.min(at)));
    }

    fn due(&self) -> Option<Instant> {
        self.wanted.map(|wanted| wanted.max(self.allowed))
    }

    fn finish(&mut self, now: Instant, rest: Duration, outcome: Outcome, longest: Duration) {
        self.allowed = now + rest;
        if outcome == Outcome::Failed {
            self.allowed = now + rest.max(BACK_OFF * (1 << self.failures.min(16))).min(longest);
            self.failures = self.failures.saturating_add(1);
            self.want(now);
        } else {
            self.failures = 0;
        }
    }
}

#[derive(Debug)]
struct ScanState {
    scan: Timer,
    measure: Timer,
    watched: bool,
    /// How long it goes without a scan if it has no watches.
    time_limit: Duration,
}

/// When one repository's survey, and each of its worktrees' scans, is due.
#[derive(Debug)]
pub struct Schedule {
    survey: Timer,
    trees: BTreeMap<WorktreeId, ScanState>,
    running: Option<Task>,
    /// The worktrees whose task was set aside. They get no other until it has finished.
    aside: BTreeSet<WorktreeId>,
    /// Nothing but a survey runs until one has succeeded.
    in_doubt: bool,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self {
            survey: Timer::new(now),
            trees: BTreeMap::new(),
            running: None,
            aside: BTreeSet::new(),
            in_doubt: true,
        }
    }

    /// Asks for a survey ahead of its usual time.
    pub fn want_survey(&mut self, now: Instant) {
        self.survey.want(now);
    }

    /// A probe or a job has timed out.
    pub fn doubt(&mut self, now: Instant) {
        self.in_doubt = true;
        self.survey.want(now);
    }

    /// A process that was stuck on the disk has ended, so there is no point in backing off.
    pub fn disk_returned(&mut self, now: Instant) {
        self.survey.allowed = now;
    }

    /// Asks for a worktree to be scanned and measured, and starts following it if it is new.
    pub fn changed(&mut self, id: &WorktreeId, now: Instant) {
        let tree = self.trees.entry(id.clone()).or_insert_with(|| ScanState {
            scan: Timer::new(now),
            measure: Timer::new(now),
            watched: true,
            time_limit: UNWATCHED,
        });
        tree.time_limit = UNWATCHED;
        tree.scan.want(now);
        tree.measure.want(now);
    }

    /// Notes whether a worktree's files are watched. Losing the watch brings on a scan.
    pub fn set_watched(&mut self, id: &WorktreeId, watched: bool, now: Instant) {
        if let Some(tree) = self.trees.get_mut(id).filter(|tree| tree.watched != watched) {
            tree.watched = watched;
            if !watched {
                tree.scan.want(now + tree.time_limit);
            }
        }
    }

    /// Stops scheduling scans of a worktree.
    pub fn remove(&mut self, id: &WorktreeId) {
        self.trees.remove(id);
    }

    /// A task that it returns counts as running until [`Schedule::finished`].
    pub fn poll(&mut self, now: Instant) -> Next {
        if self.running.is_some() {
            return Next::Wait(None);
        }
        let trees =
            || self.trees.iter().filter(|(id, _)| !self.in_doubt && !self.aside.contains(id));
        let scan = trees().filter_map(|(id, tree)| Some((tree.scan.due()?, id))).min();
        let measure = trees().filter_map(|(id, tree)| Some((tree.measure.due()?, id))).min();
        let candidates = [
            self.survey.due().map(|due| (due, Task::Survey)),
            scan.map(|(due, id)| (due, Task::Scan(id.clone()))),
            // It lets scans go first, but not for ever.
            measure.map(|(due, id)| (due, Task::Measure(id.clone()))),
        ];
        let mut candidates: Vec<_> = candidates.into_iter().flatten().collect();
        candidates.sort_by_key(|(due, _)| *due + MEASURE_REST > now);
        let Some((_, task)) = candidates.iter().find(|(due, _)| *due <= now) else {
            return Next::Wait(candidates.iter().map(|(due, _)| *due).min());
        };
        // Cleared at the start, so that a hint which arrives during the task asks for another.
        if let Some(timer) = self.timer(task) {
            timer.wanted = None;
        }
        self.running = Some(task.clone());
        Next::Run(task.clone())
    }

    /// `took` leaves out the time that the task waited for its turn.
    pub fn finished(&mut self, outcome: Outcome, took: Duration, now: Instant) {
        let task = self.running.take();
        self.conclude(task, outcome, took, now);
    }

    /// Lets other tasks run beside the scan or measurement that does, until
    /// [`Schedule::finished_aside`].
    pub fn set_aside(&mut self) {
        if let Some(Task::Scan(id) | Task::Measure(id)) = self.running.take() {
            self.aside.insert(id);
        }
    }

    /// As [`Schedule::finished`], for a task that was set aside.
    pub fn finished_aside(&mut self, task: Task, outcome: Outcome, took: Duration, now: Instant) {
        if let Task::Scan(id) | Task::Measure(id) = &task {
            self.aside.remove(id);
        }
        self.conclude(Some(task), outcome, took, now);
    }

    fn conclude(&mut self, task: Option<Task>, outcome: Outcome, took: Duration, now: Instant) {
        let rest = REST.max(took * REST_FACTOR);
        match task {
            Some(Task::Survey) => {
                self.in_doubt = outcome == Outcome::Failed;
                let rest = if self.in_doubt { REST } else { rest.min(LONGEST_BACK_OFF) };
                self.survey.finish(now, rest, outcome, LONGEST_BACK_OFF);
                self.survey.want(now + UNPROMPTED_SURVEY);
            }
            Some(Task::Scan(id)) => {
                let Some(tree) = self.trees.get_mut(&id) else { return };
                let rest = if outcome == Outcome::Failed { REST } else { rest };
                tree.scan.finish(now, rest, outcome, UNPROMPTED_SURVEY);
                tree.time_limit = UNPROMPTED.min(tree.time_limit * 2);
                if outcome == Outcome::Different {
                    tree.time_limit = UNWATCHED;
                    tree.measure.want(now);
                }
                tree.scan.want(now + if tree.watched { UNPROMPTED } else { tree.time_limit });
            }
            Some(Task::Measure(id)) => {
                let Some(tree) = self.trees.get_mut(&id) else { return };
                tree.measure.finish(now, MEASURE_REST.max(rest * REST_FACTOR), outcome, UNPROMPTED);
            }
            None => {}
        }
    }

    fn timer(&mut self, task: &Task) -> Option<&mut Timer> {
        match task {
            Task::Survey => Some(&mut self.survey),
            Task::Scan(id) => self.trees.get_mut(id).map(|tree| &mut tree.scan),
            Task::Measure(id) => self.trees.get_mut(id).map(|tree| &mut tree.measure),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Runs all that falls due within `span`, and lists it with the time of each start.
    fn run(
        schedule: &mut Schedule,
        now: &mut Instant,
        span: Duration,
        mut work: impl FnMut(&mut Schedule, &Task, Instant) -> Outcome,
    ) -> Vec<(Task, Instant)> {
        let (end, mut ran) = (*now + span, Vec::new());
        while *now < end {
            match schedule.poll(*now) {
                Next::Wait(until) => *now = until.unwrap().min(end),
                Next::Run(task) => {
                    let outcome = work(schedule, &task, *now);
                    assert_eq!(schedule.poll(*now), Next::Wait(None), "two tasks at once");
                    schedule.finished(outcome, Duration::from_millis(10), *now);
                    ran.push((task, *now));
                }
            }
        }
        ran
    }

    #[test]
    fn a_scan_that_is_set_aside_holds_up_only_its_own_worktree() {
        let (mut schedule, slow, mut now) = settled();
        now += MEASURE_REST;
        schedule.changed(&slow, now);
        let Next::Run(task) = schedule.poll(now) else { panic!("nothing is due") };
        schedule.set_aside();
        let other = WorktreeId::generate();
        schedule.changed(&other, now);
        schedule.changed(&slow, now);
        let scans = |schedule: &mut Schedule, now: &mut Instant| {
            let ran = run(schedule, now, 5 * SECOND, |_, _, _| Outcome::Same).into_iter();
            ran.map(|(task, _)| task)
                .filter(|task| matches!(task, Task::Scan(_)))
                .collect::<Vec<_>>()
        };
        assert_eq!(scans(&mut schedule, &mut now), [Task::Scan(other)]);
        schedule.finished_aside(task, Outcome::Same, Duration::ZERO, now);
        assert_eq!(scans(&mut schedule, &mut now), [Task::Scan(slow)]);
    }

    fn settled() -> (Schedule, WorktreeId, Instant) {
        let (id, mut now) = (WorktreeId::generate(), Instant::now());
        let mut schedule = Schedule::new(now);
        schedule.changed(&id, now);
        let first = run(&mut schedule, &mut now, SECOND, |_, _, _| Outcome::Same);
        let first: Vec<_> = first.into_iter().map(|(task, _)| task).collect();
        assert_eq!(first, [Task::Survey, Task::Scan(id.clone()), Task::Measure(id.clone())]);
        (schedule, id, now)
    }

    fn gaps(ran: &[(Task, Instant)], wanted: &Task) -> Vec<u64> {
        let starts: Vec<_> =
            ran.iter().filter(|(task, _)| task == wanted).map(|(_, at)| *at).collect();
        starts.windows(2).map(|pair| (pair[1] - pair[0]).as_secs()).collect()
    }

    #[test]
    fn a_thousand_hints_during_a_scan_cost_one_more() {
        let (mut schedule, id, mut now) = settled();
        assert_eq!(run(&mut schedule, &mut now, 60 * SECOND, |_, _, _| Outcome::Same), []);
        schedule.changed(&id, now);
        let mut hints = 0..1000;
        let ran = run(&mut schedule, &mut now, 30 * SECOND, |schedule, _, now| {
            hints.by_ref().for_each(|_| schedule.changed(&id, now));
            Outcome::Same
        });
        assert_eq!(ran.iter().map(|(task, _)| task).collect::<Vec<_>>(), [&Task::Scan(id); 2]);
    }

    #[test]
    fn forty_one_timeouts_in_a_row_back_off_and_start_no_scan() {
        let (mut schedule, id, mut now) = settled();
        schedule.doubt(now);
        let mut timeouts = 0..41;
        let ran = run(&mut schedule, &mut now, 1200 * SECOND, |schedule, _, now| {
            timeouts.next().map_or(Outcome::Same, |_| {
                schedule.doubt(now);
                schedule.changed(&id, now);
                Outcome::Failed
            })
        });
        assert!(ran[..42].iter().all(|(task, _)| *task == Task::Survey));
        assert_eq!(gaps(&ran[..42], &Task::Survey), [&[1, 2, 4, 8, 16][..], &[30; 36]].concat());
        assert_eq!(ran.iter().filter(|(task, _)| *task == Task::Scan(id.clone())).count(), 1);
    }

    #[test]
    fn a_worktree_without_watches_is_polled_less_often_while_it_is_quiet() {
        let (mut schedule, id, mut now) = settled();
        schedule.set_watched(&id, false, now);
        let mut outcomes =
            [Outcome::Different, Outcome::Same, Outcome::Same, Outcome::Different].into_iter();
        let ran = run(&mut schedule, &mut now, 65 * SECOND, |_, _, _| {
            outcomes.next().unwrap_or(Outcome::Same)
        });
        assert_eq!(gaps(&ran, &Task::Scan(id)), [5, 10, 20, 5, 10]);
    }

    #[test]
    fn a_slow_scan_rests_in_proportion() {
        let (mut schedule, id, now) = settled();
        schedule.changed(&id, now);
        assert_eq!(schedule.poll(now), Next::Run(Task::Scan(id.clone())));
        schedule.changed(&id, now);
        schedule.finished(Outcome::Same, 4 * SECOND, now);
        assert_eq!(schedule.poll(now), Next::Wait(Some(now + 36 * SECOND)));
    }
}
