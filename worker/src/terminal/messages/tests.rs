//! The queue against an agent that drops, delays and swallows input at random, in virtual time.

use std::time::{Duration, Instant};

use berth_shared::ids::MessageId;
use berth_shared::limits::QUEUED_MESSAGES;
use berth_shared::message::MessageState;
use berth_shared::{Code, Error};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::as_typed;
use super::inbox::{Action, Hold, Inbox, Scene};

/// What the agent does in one second.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Mood {
    Ready,
    Working,
    Asking,
    DropsPaste,
    ShowsPasteLate,
    /// A dialog covers the input box just after the paste.
    AsksAfterPaste,
    DropsEnter,
    UserTypes,
    /// The agent puts an earlier prompt back into an empty box, as after an interrupt.
    Recalls,
}

#[derive(Default)]
struct Agent {
    draft: String,
    unshown: String,
    received: Vec<String>,
    typed_at: Option<Instant>,
}

impl Agent {
    fn scene(&self, mood: Mood) -> Scene {
        let hold = match mood {
            Mood::Asking => Some(Hold::Asking),
            Mood::Working => Some(Hold::Working),
            _ => (!self.draft.is_empty()).then_some(Hold::Draft),
        };
        Scene {
            hold,
            work_signs: Some(self.received.len() as u64),
            has_draft: (mood != Mood::Asking).then_some(!self.draft.is_empty()),
            shows_paste: self.draft != "recalled",
            typed_at: self.typed_at,
            has_read_input: true,
        }
    }

    fn enter(&mut self, mood: Mood) {
        assert_ne!(mood, Mood::Asking, "Enter answered a dialog");
        if mood != Mood::DropsEnter {
            self.received.push(std::mem::take(&mut self.draft));
        }
    }

    fn live(&mut self, inbox: &mut Inbox, mood: Mood, now: Instant) {
        self.draft += &std::mem::take(&mut self.unshown);
        if mood == Mood::UserTypes {
            self.draft += "draft";
            self.typed_at = Some(now);
        }
        if mood == Mood::Recalls && self.draft.is_empty() {
            self.draft += "recalled";
        }
        let scene = self.scene(mood);
        match inbox.poll(&scene, now) {
            Some(Action::Enter) => self.enter(mood),
            Some(Action::Submit(text)) => {
                assert_eq!(scene.hold, None);
                match mood {
                    Mood::DropsPaste => {}
                    Mood::ShowsPasteLate | Mood::AsksAfterPaste => self.unshown = text,
                    _ => self.draft = text,
                }
                let is_taken = !self.draft.is_empty();
                is_taken.then(|| self.enter(mood));
                let outcome = is_taken.then_some(()).ok_or(Error::new(Code::NotTaken, "not shown"));
                inbox.handle_submitted(outcome, &scene, now);
            }
            None => {}
        }
    }
}

#[test]
fn a_repeated_message_is_queued_once_and_the_queue_has_a_limit() {
    let (mut inbox, now) = (Inbox::default(), Instant::now());
    let mut push = |key: usize| inbox.push(MessageId::of_key(&key.to_string()), "text".into(), now);
    (0..QUEUED_MESSAGES).chain([0]).for_each(|key| push(key).unwrap());
    assert_eq!(push(QUEUED_MESSAGES).unwrap_err().code, Code::LimitReached);
    assert_eq!(inbox.listed().len(), QUEUED_MESSAGES);
}

#[test]
fn a_message_presses_no_key() {
    assert_eq!(as_typed("a\r\n\x03\x1b[201~\u{9b}\tb\n\n", false), "a\n␃␛[201~\u{fffd}\tb");
    for (text, typed) in
        [("see @src", "see @src "), ("/compact", "/compact "), ("a\\", "a\\ "), ("a@b", "a@b")]
    {
        assert_eq!(as_typed(text, true), typed);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_message_arrives_once_alone_and_in_order_or_is_marked_as_failed(
        moods in prop::collection::vec(prop::sample::select({
            use Mood::*;
            &[Ready, Ready, Working, Asking, DropsPaste, ShowsPasteLate, AsksAfterPaste, DropsEnter, UserTypes, Recalls][..]
        }), 0..40),
    ) {
        let (mut inbox, mut agent, mut now) = (Inbox::default(), Agent::default(), Instant::now());
        for text in ["one", "two", "three"] {
            inbox.push(MessageId::generate(), text.into(), now).unwrap();
        }
        for mood in moods.into_iter().chain([Mood::Ready; 30]) {
            now += Duration::from_secs(1);
            agent.live(&mut inbox, mood, now);
        }
        let listed = inbox.listed();
        let delivered = listed.iter().filter(|message| message.state == MessageState::Delivered);
        prop_assert_eq!(agent.received, delivered.map(|it| it.preview.clone()).collect::<Vec<_>>());
        prop_assert!(!inbox.has_queued() || !agent.draft.is_empty());
    }
}

#[test]
fn a_message_can_be_withdrawn_until_its_first_line_is_pasted() {
    let (mut inbox, now) = (Inbox::default(), Instant::now());
    let scene = Scene { work_signs: None, ..Agent::default().scene(Mood::Ready) };
    let [begun, dropped, kept] = ["one\ntwo", "dropped", "kept"].map(|text| {
        let id = MessageId::generate();
        inbox.push(id.clone(), text.to_owned(), now).unwrap();
        id
    });
    let submit = |text: &str| Some(Action::Submit(text.to_owned()));
    assert_eq!(inbox.poll(&scene, now), submit("one\ntwo"));
    inbox.keep_rest("two");
    for next in ["two", "kept"] {
        assert_eq!(inbox.withdraw(&dropped).unwrap().state, MessageState::Failed);
        inbox.handle_submitted(Ok(()), &scene, now);
        assert_eq!(inbox.poll(&scene, now), None);
        assert_ne!(inbox.withdraw(&begun).unwrap().state, MessageState::Failed);
        assert_eq!(inbox.poll(&scene, now), submit(next));
    }
    assert_eq!(inbox.get(&begun).unwrap().state, MessageState::Delivered);
    assert!(inbox.withdraw(&kept).unwrap().is_queued());
}
