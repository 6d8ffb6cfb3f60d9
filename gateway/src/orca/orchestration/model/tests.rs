//! Whatever workers and coordinators do, mail arrives once and in order, and a task has one worker.

use proptest::prelude::*;

use super::*;

const NOW: Timestamp = Timestamp::from_millis(0);

fn run_with_tasks(count: usize) -> Run {
    let task = |number| Task {
        id: format!("task_{number}"),
        spec: String::new(),
        title: None,
        display_name: None,
        parent: None,
        deps: Vec::new(),
        status: TaskStatus::Ready,
        result: None,
        created_at: NOW,
        completed_at: None,
    };
    Run { id: "run_1".to_owned(), tasks: (0..count).map(task).collect(), ..Run::default() }
}

fn attempt(id: &str, task: usize) -> Dispatch {
    Dispatch::new(id, &format!("task_{task}"), Some("t_1".parse().unwrap()), Custody::Owned, NOW)
}

#[test]
fn a_task_fails_with_its_third_lost_worker() {
    let mut run = run_with_tasks(1);
    for (id, then) in
        [("a", TaskStatus::Ready), ("b", TaskStatus::Ready), ("c", TaskStatus::Failed)]
    {
        run.begin(attempt(id, 0), None).unwrap();
        run.lose(id, "it exited", NOW).unwrap();
        assert_eq!(run.tasks[0].status, then);
    }
    assert_eq!(run.mailbox.unread("run:run_1").count(), 3);
}

#[test]
fn a_full_run_forgets_read_mail_and_never_unread_mail() {
    let mut run = run_with_tasks(0);
    let post = |run: &mut Run, number: usize| {
        let mail = Mail::new(&format!("msg_{number}"), "a", "b", &"x".repeat(RUN_BYTES / 8), NOW);
        run.make_room().map(|()| run.mailbox.post(mail))
    };
    assert_eq!((0..20).filter(|number| post(&mut run, *number).is_ok()).count(), 8);
    assert_eq!(run.mailbox.take("b", &[], "call").len(), 8);
    post(&mut run, 20).unwrap();
    assert_eq!(run.mailbox.mail.len(), 5);
}

#[test]
fn a_new_run_replaces_the_oldest_that_has_no_worker() {
    let mut runs = Runs::default();
    let mut busy = run_with_tasks(1);
    busy.begin(attempt("a", 0), None).unwrap();
    runs.0.insert(busy.id.clone(), busy.into());
    for number in 2..=RUNS + 1 {
        runs.create(&format!("run_{number}"), String::new(), Timestamp::from_millis(number as u64))
            .unwrap();
    }
    assert_eq!(runs.0.len(), RUNS);
    assert!(runs.get("run_1").is_ok() && runs.get("run_2").is_err());
}

/// What a release stored has to open in every later one.
#[test]
fn the_first_stored_form_is_read() {
    let run: Run = serde_json::from_str(include_str!("first_run.json")).unwrap();
    assert_eq!(run.status_of(&run.tasks[1]), TaskStatus::Blocked);
    assert_eq!(run.dispatches[0].outcome, Some(Outcome::Succeeded));
    assert_eq!(run.mailbox.unread(&run.address()).count(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_coordinator_gets_each_message_once_and_in_order(steps in prop::collection::vec(0..8u8, 0..400)) {
        let mut mailbox = Mailbox::default();
        let (mut sent, mut handled, mut pending) = (Vec::new(), Vec::new(), None::<Batch>);
        let last_steps = [6, 7].repeat(10);
        for step in steps.into_iter().chain(last_steps) {
            match step {
                // The last of these is a sender that repeats itself.
                0..=5 => {
                    if step < 5 {
                        sent.push(format!("msg_{}", sent.len()));
                    }
                    sent.last().map(|id| mailbox.post(Mail::new(id, "a", "run", "", NOW)));
                }
                6 => {
                    let batch = mailbox.batch("run", &[]);
                    if let Some(earlier) = &pending {
                        prop_assert_eq!(Some(&earlier.mail), batch.as_ref().map(|it| &it.mail));
                    }
                    pending = batch;
                }
                _ => if let Some(batch) = pending.take() {
                    mailbox.acknowledge(&batch.id).and(mailbox.acknowledge(&batch.id)).unwrap();
                    handled.extend(batch.mail.into_iter().map(|mail| mail.id));
                },
            }
            mailbox = serde_json::from_value(serde_json::json!(mailbox)).unwrap();
        }
        prop_assert_eq!(handled, sent);
    }

    #[test]
    fn a_task_is_dispatched_exactly_while_one_attempt_is_active(
        steps in prop::collection::vec((0..8u8, 0..3usize, any::<prop::sample::Index>()), 0..60),
    ) {
        let mut run = run_with_tasks(3);
        for (number, (step, task, pick)) in steps.into_iter().enumerate() {
            let some = run.dispatches.get(pick.index(run.dispatches.len().max(1)));
            let some = some.map(|it| it.id.clone()).unwrap_or_default();
            let report = Mail::new(&format!("msg_{number}"), "a", "b", "", NOW);
            let _ = match step {
                0 => run.begin(attempt(&number.to_string(), task), None),
                1 => run.begin(attempt(&number.to_string(), task), Some(&some)),
                2 => run.report(&some, Outcome::Succeeded, report).map(drop),
                3 => run.report(&some, Outcome::Failed, report).map(drop),
                4 => run.lose(&some, "", NOW),
                5 => run.settle(&some, Outcome::Stopped, None, NOW),
                6 => run.update_task(&format!("task_{task}"), TaskStatus::Ready, NOW),
                _ => run.update_task(&format!("task_{task}"), TaskStatus::Completed, NOW),
            };
            for task in &run.tasks {
                let active = run.dispatches.iter().filter(|it| it.task == task.id && it.is_active());
                prop_assert_eq!(active.count(), usize::from(task.status == TaskStatus::Dispatched));
            }
        }
    }
}
