//! The rules for agents and for questions, in virtual time.

use std::time::{Duration, Instant};

use berth_shared::ipc::terminal::HookEvent;
use berth_shared::status::StatusState::{self, Idle, NeedsInput, Unknown, Working};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::Step::*;
use super::agent::AgentTracker;
use super::questions::Questions;
use crate::terminal::sight::{Control, Dialog, InputBox, Sight};

#[derive(Debug, Clone, Copy)]
enum Step {
    /// Looks at a screen that shows this.
    InputBoxAlone,
    Spinner,
    Menu,
    Error,
    Nothing,
    Hook(HookEvent),
    Message,
    Pause(u64),
}

fn menu(text: &str, selected: usize) -> Dialog {
    let control = Control::Arrows { selected, is_side_by_side: false };
    Dialog { text: text.into(), choices: vec!["Yes".into(), "No".into()], control }
}

/// The tracker after `steps`, and every state that it has had on the way.
fn after(steps: &[Step]) -> (AgentTracker, Vec<StatusState>) {
    let mut now = Instant::now();
    let (mut tracker, mut states) = (AgentTracker::new(true, now), Vec::new());
    let ready = Sight { input: Some(InputBox::Empty), ..Sight::default() };
    for step in steps {
        now += Duration::from_millis(1);
        let end = now + Duration::from_millis(if let Pause(millis) = step { *millis } else { 0 });
        match *step {
            InputBoxAlone => tracker.handle_sight(&ready, now),
            Spinner => tracker.handle_sight(&Sight { is_working: true, ..ready.clone() }, now),
            Menu => {
                tracker.handle_sight(&Sight { dialog: Some(menu("?", 0)), ..Sight::default() }, now)
            }
            Error => {
                tracker.handle_sight(&Sight { error: Some("429".into()), ..ready.clone() }, now)
            }
            Nothing => tracker.handle_sight(&Sight::default(), now),
            Hook(event) => tracker.handle_hook(event, None, now),
            Message => tracker.handle_enter(true, now),
            Pause(_) => {}
        }
        loop {
            let wake = tracker.poll(now);
            states.push(tracker.reading().state);
            assert!(wake.is_none_or(|wake| wake > now), "the worker would spin");
            let Some(wake) = wake.filter(|wake| *wake <= end) else { break };
            now = wake;
        }
        now = end;
    }
    states.dedup();
    (tracker, states)
}

#[track_caller]
fn check(turn: &[Step], states: &[StatusState]) {
    assert_eq!(after(&[&[InputBoxAlone, Pause(2000)], turn].concat()).1[2..], *states);
}

const BEGINS: Step = Hook(HookEvent::Working);
const ENDS: Step = Hook(HookEvent::Idle);

#[test]
fn a_turn_ends_with_its_hook_or_when_the_spinner_has_stayed_away() {
    check(&[Message, BEGINS, Spinner, ENDS, InputBoxAlone], &[Working, Idle]);
    check(&[Message, BEGINS, Spinner, InputBoxAlone, Pause(1100)], &[Working]);
    check(&[Message, BEGINS, Spinner, InputBoxAlone, Pause(1300)], &[Working, Idle]);
    check(&[Message, BEGINS, Menu, Pause(9000), InputBoxAlone, Pause(900), Spinner], &[Working]);
}

#[test]
fn a_message_is_work_until_its_hook_has_come_or_is_found_missing() {
    let slow_start = [Message, Spinner, InputBoxAlone, Pause(9000)];
    check(&slow_start, &[Working]);
    let missing = [&slow_start[..], &[Pause(1100)], &slow_start[..3], &[Pause(1300)]].concat();
    check(&missing, &[Working, Idle, Working, Idle]);
}

#[test]
fn an_error_needs_input_and_does_not_outlast_the_next_turn() {
    check(&[BEGINS, Hook(HookEvent::Failed), InputBoxAlone], &[Working, NeedsInput]);
    let next = [Spinner, Error, Pause(1300), Message, BEGINS, ENDS, Pause(100), InputBoxAlone];
    check(&next, &[Working, NeedsInput, Working, Idle]);
}

#[test]
fn a_screen_that_is_not_known_is_not_idle() {
    check(&[Nothing, Pause(900), InputBoxAlone], &[]);
    check(&[Nothing, Pause(1100)], &[Unknown]);
    check(&[BEGINS, ENDS, InputBoxAlone, Nothing, Pause(1100)], &[Working, Idle, Unknown]);
    check(&[BEGINS, Nothing, Pause(61_000)], &[Working, Unknown]);
}

#[test]
fn a_question_keeps_its_id_until_it_changes_or_may_have_been_answered() {
    let (mut questions, mut now) = (Questions::default(), Instant::now());
    let mut look = |questions: &mut Questions, dialog: Option<Dialog>| {
        now += Duration::from_millis(200);
        questions.handle_look(dialog.as_ref(), now);
        questions.reading().map(|reading| reading.question.clone().unwrap().id)
    };
    assert_eq!(look(&mut questions, Some(menu("Run it?", 0))), None);
    let first = look(&mut questions, Some(menu("Run it?", 0))).unwrap();
    for same in [Some(menu("Run it?", 1)), None, Some(menu("Run\nit?", 0))] {
        assert_eq!(look(&mut questions, same).as_ref(), Some(&first));
    }
    assert!(!questions.is_asked(&first, &menu("Run that?", 0)));
    questions.handle_key();
    assert!(!questions.is_asked(&first, &menu("Run it?", 0)));
    assert!(look(&mut questions, None).is_some());
    assert_eq!(look(&mut questions, None), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_came_before_the_screen_decides(
        steps in prop::collection::vec(prop_oneof![
            prop::sample::select(&[InputBoxAlone, Spinner, Menu, Error, Nothing, Message, BEGINS, ENDS][..]),
            (0..3000_u64).prop_map(Pause),
        ], 0..12),
    ) {
        let state = |last: &[Step]| after(&[&steps[..], last].concat()).0.reading().state;
        prop_assert_eq!(state(&[Spinner]), Working);
        prop_assert_eq!(state(&[Menu, Pause(100_000)]), Working);
        prop_assert_eq!(state(&[Pause(10_000), InputBoxAlone, Pause(1300)]), Idle);
    }
}
