//! The relay against a model of a worker and one of a client.

use berth_shared::frame::Body;
use berth_shared::limits::INPUT_WINDOW;
use berth_shared::methods::Attached;
use berth_shared::terminal::Size;
use proptest::prelude::*;

use super::form::{Form, Piece};
use super::relay::{Down, Relay};
use super::text::Collector;
use crate::orca::line::PIECE_BYTES;
use crate::orca::wire::frame::Command;

const OWN: Size = Size { cols: 90, rows: 24 };
const OTHER: Size = Size { cols: 50, rows: 10 };

fn attach(relay: &mut Relay, resumed: bool, input_seq: u64) {
    relay.handle_attached(&Attached { stream: 1, incarnation: 1, resumed, input_seq });
}

fn snapshot(relay: &mut Relay, offset: u64, size: Size) -> Vec<Down> {
    relay.handle_frame(Body::SnapshotBegin { offset, size, history: true });
    relay.handle_frame(Body::SnapshotEnd);
    std::iter::from_fn(|| relay.poll_down()).collect()
}

fn started(offset: u64) -> Relay {
    let mut relay = Relay::new(Some(OWN), true, true);
    attach(&mut relay, false, 0);
    snapshot(&mut relay, offset, OWN);
    while relay.poll_up().is_some() {}
    relay
}

fn output(relay: &mut Relay, offset: u64, data: &[u8]) {
    relay.handle_frame(Body::Output { offset, data: data.to_vec().into() });
}

/// The `seq` and `request` of each snapshot.
fn marks(downs: Vec<Down>) -> Vec<(u64, Option<u64>)> {
    let marks = downs.into_iter().filter_map(|down| match down {
        Down::Snapshot { seq, request, .. } => Some((seq, request)),
        _ => None,
    });
    marks.collect()
}

#[test]
fn a_requested_snapshot_shows_a_gap_only_if_there_is_one() {
    let mut relay = started(100);
    output(&mut relay, 100, "日本".as_bytes());
    for (offset, expected) in
        [(106, vec![(102, Some(7))]), (110, vec![(110, Some(7)), (110, None)])]
    {
        relay.handle_command(Command::Snapshot(Some(7)));
        assert!(relay.wants_snapshot() && relay.resume().is_none());
        attach(&mut relay, false, 0);
        assert_eq!(marks(snapshot(&mut relay, offset, OWN)), expected);
        assert_eq!(relay.resume().map(|resume| resume.offset), Some(offset));
    }
}

#[test]
fn a_request_and_a_redraw_that_meet_are_both_answered() {
    for requests in [[Some(7), None], [None, Some(7)]] {
        for attaches_between in [false, true] {
            let mut relay = started(100);
            relay.handle_command(Command::Snapshot(requests[0]));
            if attaches_between {
                attach(&mut relay, false, 0);
            }
            relay.handle_command(Command::Snapshot(requests[1]));
            attach(&mut relay, false, 0);
            assert_eq!(marks(snapshot(&mut relay, 100, OWN)), [(100, Some(7)), (100, None)]);
            assert!(!relay.wants_snapshot() && relay.resume().is_some());
        }
    }
}

#[test]
fn credit_waits_for_the_client_to_draw() {
    let mut relay = started(0);
    output(&mut relay, 0, b"12345");
    assert_eq!(relay.poll_up(), None);
    relay.poll_down();
    assert_eq!(relay.poll_up(), None);
    relay.handle_command(Command::Ack(u64::MAX));
    assert_eq!(relay.poll_up(), Some(Body::Credit { consumed: 5 }));
}

#[test]
fn a_client_is_held_at_the_size_of_another_and_never_at_one_of_its_own() {
    let holds = |downs: Vec<Down>| downs.into_iter().find(|down| matches!(down, Down::Hold { .. }));
    let (mut relay, passing) = (started(0), Size { cols: 70, rows: 20 });
    relay.handle_command(Command::Resize(passing));
    relay.handle_command(Command::Resize(OWN));
    assert_eq!(holds(snapshot(&mut relay, 0, passing)), None);
    assert_eq!(holds(snapshot(&mut relay, 0, OTHER)), Some(Down::Hold { held: true, size: OTHER }));
    assert_eq!(holds(snapshot(&mut relay, 0, OWN)), Some(Down::Hold { held: false, size: OWN }));
}

#[test]
fn a_long_snapshot_loses_whole_lines_from_its_start() {
    let mut collector = Collector::default();
    (0..40_000).for_each(|number| collector.push(format!("é{number:099}\r\n").as_bytes()));
    let text = collector.finish();
    assert!((2_000_000..2 << 20).contains(&text.len()));
    assert!(text.starts_with("\x1bcé0") && text.ends_with("39999\r\n"));
}

proptest! {
    #![proptest_config(crate::seeded(1, 128))]

    #[test]
    fn output_cut_anywhere_is_whole_text_without_a_gap(
        parts in prop::collection::vec(prop_oneof![any::<Vec<u8>>(), "[aé日😀]{1,9}".prop_map(String::into_bytes)], 0..6),
        step in 1..9usize,
        start in 0..u64::MAX / 2,
    ) {
        let (mut relay, bytes) = (started(start), [parts.concat(), b".".to_vec()].concat());
        for (index, chunk) in bytes.chunks(step).enumerate() {
            output(&mut relay, start + (index * step) as u64, chunk);
        }
        let (mut drawn, mut expected) = (String::new(), start);
        while let Some(Down::Output { text, seq }) = relay.poll_down() {
            expected += text.encode_utf16().count() as u64;
            prop_assert_eq!(seq, expected);
            drawn += &text;
        }
        prop_assert_eq!(drawn, String::from_utf8_lossy(&bytes));
        prop_assert!(expected <= start + bytes.len() as u64);
    }

    #[test]
    fn long_output_goes_in_short_frames_that_each_say_where_they_end(
        word in "[aé日😀]{1,9}",
        times in 1..2000usize,
        start in 0..u64::from(u16::MAX),
    ) {
        let text = word.repeat(times);
        let seq = start + text.encode_utf16().count() as u64;
        let mut drawn = String::new();
        for piece in Form::Binary(1).render(Down::Output { text: text.clone(), seq }, &mut false, false) {
            let Piece::Frame(frame) = piece else { panic!("output goes in frames") };
            let (header, payload) = frame.split_at(16);
            drawn += str::from_utf8(payload).unwrap();
            let end = start as u32 + drawn.encode_utf16().count() as u32;
            prop_assert!(payload.len() <= PIECE_BYTES && header[12..] == end.to_le_bytes());
        }
        prop_assert_eq!(drawn, text);
    }

    #[test]
    fn input_arrives_once_however_often_the_worker_is_lost(
        steps in prop::collection::vec((0..50_000usize, 0..4u8), 1..12),
    ) {
        let (mut relay, mut typed, mut taken) = (started(0), Vec::<u8>::new(), Vec::<u8>::new());
        let rest = std::iter::repeat_n((0, 3), 12);
        for (length, fate) in steps.into_iter().chain(rest) {
            let bytes: Vec<_> = (typed.len()..).take(length).map(|index| (index % 251) as u8).collect();
            typed.extend(&bytes);
            relay.handle_command(Command::Input(bytes));
            let mut in_flight = 0;
            while let Some(body) = relay.poll_up() {
                let Body::Input { seq, data } = body else { continue };
                in_flight += data.len();
                if fate > 0 {
                    prop_assert_eq!(seq, taken.len() as u64);
                    taken.extend(data);
                }
            }
            prop_assert!(in_flight <= INPUT_WINDOW);
            match fate {
                0 | 1 => attach(&mut relay, true, taken.len() as u64),
                _ => relay.handle_frame(Body::InputAck { seq: taken.len() as u64 }),
            }
        }
        prop_assert!(taken == typed && !relay.has_input());
    }
}
