//! The rules of the tracker of plain programs, in virtual time.

use std::time::{Duration, Instant};

use berth_screen::Cue;
use berth_shared::status::Source;
use berth_shared::status::StatusState::{self, Idle, NeedsInput, Unknown, Working};
use berth_shared::time::Span;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::Step::*;
use super::monitor::read_title;
use super::tracker::Tracker;
use crate::terminal::foreground::Activity;

#[derive(Debug, Clone)]
enum Step {
    Output,
    Key,
    Enter,
    Nudge,
    /// What the processes do from here on.
    Does(Activity),
    Doubt,
    Cued(Cue),
    Title(&'static str),
    Report(StatusState),
    ReportFor(StatusState, u64),
    /// Milliseconds of silence.
    Pause(u64),
    /// Seconds of steady output.
    Prints(u64),
}

struct Bench {
    tracker: Tracker,
    now: Instant,
    title: &'static str,
    reads_keys: bool,
    activity: Activity,
    looks: u32,
}

impl Bench {
    fn after(steps: &[Step], reads_keys: bool) -> Self {
        let now = Instant::now();
        let tracker = Tracker::new(Duration::from_secs(300), now);
        let mut bench =
            Self { tracker, now, title: "", reads_keys, activity: Activity::Reading, looks: 0 };
        steps.iter().for_each(|step| bench.take(step.clone()));
        bench
    }

    fn take(&mut self, step: Step) {
        let (tracker, now) = (&mut self.tracker, self.now);
        match step {
            Output => {
                tracker.handle_output(now);
                tracker.handle_title(read_title(self.title), now);
            }
            Key | Enter => tracker.handle_input(matches!(step, Enter), now),
            Nudge => tracker.handle_nudge(now),
            Does(activity) => self.activity = activity,
            Doubt => tracker.doubt(now),
            Cued(cue) => {
                self.take(Output);
                self.tracker.handle_cue(cue, now);
            }
            Title(title) => {
                self.title = title;
                self.take(Output);
            }
            Report(state) => tracker.handle_report(state, None, None, now),
            ReportFor(state, seconds) => {
                tracker.handle_report(state, None, Some(Span(Duration::from_secs(seconds))), now);
            }
            Pause(millis) => {
                let end = now + Duration::from_millis(millis);
                while let Some(wake) = self.poll().filter(|wake| *wake <= end) {
                    assert!(wake > self.now, "the worker would spin");
                    self.now = wake;
                }
                self.now = end;
            }
            Prints(seconds) => {
                (0..seconds).flat_map(|_| [Pause(1000), Output]).for_each(|one| self.take(one))
            }
        }
    }

    fn poll(&mut self) -> Option<Instant> {
        self.tracker.poll(self.now, || {
            self.looks += 1;
            (self.activity, self.reads_keys)
        })
    }

    fn status(&self) -> (StatusState, Source) {
        (self.tracker.reading().state, self.tracker.reading().source)
    }
}

const HOUR: Step = Pause(3_600_000);

#[track_caller]
fn check(steps: &[Step], state: StatusState, source: Source) {
    assert_eq!(Bench::after(steps, false).status(), (state, source));
}

#[test]
fn output_is_work_unless_it_is_an_echo() {
    check(&[HOUR], Unknown, Source::Process);
    check(&[Output, Pause(1999)], Working, Source::Output);
    check(&[Output, Pause(2000)], Idle, Source::Output);
    check(&[Output, HOUR, Key, Output], Idle, Source::Output);
    check(&[Output, HOUR, Nudge, Output], Idle, Source::Output);
    check(&[Output, HOUR, Key, Enter], Working, Source::Input);
}

#[test]
fn silence_is_idle_only_if_the_program_reads_its_terminal() {
    let (computes, waits) = (Does(Activity::Computing), Does(Activity::Unclear));
    check(&[computes.clone(), Output, HOUR], Working, Source::Process);
    check(&[waits.clone(), Output, HOUR], Unknown, Source::Output);
    check(
        &[computes.clone(), Output, HOUR, Does(Activity::Reading), Pause(1000)],
        Idle,
        Source::Output,
    );
    check(
        &[waits.clone(), Output, HOUR, Does(Activity::Reading), Pause(300_000)],
        Idle,
        Source::Output,
    );
    check(&[Output, HOUR, computes, Doubt, Pause(0)], Working, Source::Process);
    assert!(Bench::after(&[waits, Output, HOUR], false).looks < 25);
}

#[test]
fn a_call_for_input_lasts_until_it_is_answered_or_outlasted() {
    let asks = Cued(Cue::Notification("May I?".into()));
    for (ask, source) in [
        (Cued(Cue::Bell), Source::Bell),
        (asks, Source::Notification),
        (Report(NeedsInput), Source::Report),
    ] {
        check(&[Prints(9), ask.clone(), Prints(4), HOUR, Nudge, Output], NeedsInput, source);
        check(&[ask.clone(), Key, HOUR], Idle, Source::Output);
        check(&[ask, Prints(6)], Working, Source::Output);
    }
    check(&[Output, HOUR, Key, Cued(Cue::Bell)], Idle, Source::Output);
    check(&[Report(Idle), Cued(Cue::Bell)], Idle, Source::Report);
}

#[test]
fn a_failed_turn_is_marked_until_the_next_one() {
    let mut bench = Bench::after(&[Report(Working)], false);
    bench.tracker.handle_failure(Some("429"), bench.now);
    assert!(bench.tracker.reading().failed && bench.status().0 == NeedsInput);
    bench.take(Enter);
    assert!(!bench.tracker.reading().failed);
}

#[test]
fn a_stale_report_does_not_stick() {
    check(&[Report(Working), Prints(600), Pause(59_000)], Working, Source::Report);
    check(&[Report(Working), Pause(60_000)], Unknown, Source::Report);
    check(&[Report(Working), Key, HOUR], Idle, Source::Output);
    check(&[Report(Idle), Key, Output, HOUR], Idle, Source::Report);
    check(&[Report(Idle), Enter], Working, Source::Input);
    check(&[Report(NeedsInput), Cued(Cue::Prompt)], Idle, Source::Shell);
    check(&[ReportFor(Working, 600), Pause(599_000)], Working, Source::Report);
    check(&[ReportFor(NeedsInput, 20), Prints(19)], NeedsInput, Source::Report);
    check(&[ReportFor(NeedsInput, 20), HOUR], Idle, Source::Output);
}

#[test]
fn a_silent_command_works_unless_it_reads_keys() {
    let running = [Cued(Cue::Prompt), Enter, Cued(Cue::Command), HOUR];
    check(&running, Working, Source::Shell);
    assert_eq!(Bench::after(&running, true).status(), (Idle, Source::Output));
    check(&[Cued(Cue::Command), Cued(Cue::Bell), Cued(Cue::Prompt)], NeedsInput, Source::Bell);
}

#[test]
fn titles_and_progress_say_what_hooks_have_not() {
    check(&[Title("⠂ Fix it"), Pause(30_000)], Working, Source::Title);
    check(&[Title("⠂ Fix it"), Title("✳ Fix it")], Idle, Source::Title);
    check(&[Title("⠂ Fix it"), Title("app"), HOUR], Idle, Source::Output);
    check(
        &[Title("⠂ a"), Report(NeedsInput), Title("⠐ a"), Title("✳ a")],
        NeedsInput,
        Source::Report,
    );
    check(&[Title("[ ! ] Action Required | app"), Prints(60)], NeedsInput, Source::Title);
    check(&[Cued(Cue::Progress(true)), Cued(Cue::Progress(false))], Idle, Source::Progress);
}

fn step() -> impl Strategy<Value = Step> {
    let state = || prop::sample::select(&[Working, NeedsInput, Idle][..]);
    let cues = [Cue::Bell, Cue::Prompt, Cue::Command, Cue::Progress(true), Cue::Progress(false)];
    prop_oneof![
        prop::sample::select(vec![Output, Key, Enter, Nudge]),
        prop::sample::select(cues.to_vec()).prop_map(Cued),
        prop::sample::select(&["", "⠂", "✳", "✋"][..]).prop_map(Title),
        state().prop_map(Report),
        (state(), 0..90_u64).prop_map(|(state, seconds)| ReportFor(state, seconds)),
        (0..4000_u64).prop_map(Pause),
        (0..8_u64).prop_map(Prints),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn whatever_came_before_silence_ends_work_and_needs_no_timer(steps in prop::collection::vec(step(), 0..12)) {
        let mut bench = Bench::after(&steps, true);
        bench.take(HOUR);
        prop_assert_ne!(bench.status().0, Working);
        prop_assert_eq!(bench.poll(), None);
        bench.take(Enter);
        prop_assert_eq!(bench.status().0, Working);
    }
}
