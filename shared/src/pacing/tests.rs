//! A sender and a receiver in virtual time, on a link whose buffer has no end.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio_tungstenite::tungstenite::Message;

use super::sender::Sender;
use super::*;
use crate::Code;
use crate::frame::{Body, Frame};

const TICK: Duration = Duration::from_millis(1);

struct Link {
    now: Instant,
    bytes_per_second: f64,
    one_way: Duration,
    /// When the link will have sent all that it has been given.
    free_at: Instant,
    sender: Sender<()>,
    receiver: Receiver,
    messages: VecDeque<(Instant, Message)>,
    acks: VecDeque<(Instant, u64)>,
    compresses: bool,
    texts: Vec<String>,
    output: HashMap<u32, Vec<u8>>,
}

impl Link {
    fn new(bytes_per_second: u32, round_trip_ms: u64) -> Self {
        let now = Instant::now();
        Self {
            now,
            bytes_per_second: bytes_per_second.into(),
            one_way: Duration::from_millis(round_trip_ms) / 2,
            free_at: now,
            sender: Sender::new(PARTIAL_REQUESTS),
            receiver: Receiver::new(PARTIAL_REQUESTS, usize::MAX),
            messages: VecDeque::new(),
            acks: VecDeque::new(),
            compresses: false,
            texts: Vec::new(),
            output: HashMap::new(),
        }
    }

    fn push_output(&mut self, stream: u32, offset: usize, data: Vec<u8>) {
        let body = Body::Output { offset: offset as u64, data: data.into() };
        let frame = Frame { stream, incarnation: 1, body }.encode();
        // Odd streams compress what they can, so their frames are of both kinds by turns.
        let packed = deflate(&frame).filter(|_| stream % 2 == 1 && self.compresses);
        let content = packed.is_some().then_some(Content::DeflatedFrame);
        let message = Message::binary(packed.unwrap_or(frame));
        self.sender.push_as(Some(Lane::Stream(stream)), message, content, ());
    }

    fn tick(&mut self) {
        self.now += TICK;
        while let Some((_, received)) = self.acks.pop_front_if(|(at, _)| *at <= self.now) {
            self.sender.window.handle_ack(received, self.now);
        }
        while let Some((message, _)) = self.sender.poll(self.now) {
            let takes = Duration::from_secs_f64(message.len() as f64 / self.bytes_per_second);
            self.free_at = self.free_at.max(self.now) + takes;
            self.messages.push_back((self.free_at + self.one_way, message));
        }
        while let Some((_, message)) = self.messages.pop_front_if(|(at, _)| *at <= self.now) {
            self.receiver.count(message.len());
            if let Some(PacingFrame::Ack { received }) = self.receiver.poll_ack() {
                self.acks.push_back((self.now + self.one_way, received));
            }
            self.receive(message);
        }
    }

    fn receive(&mut self, message: Message) {
        let Message::Binary(bytes) = message else {
            return self.texts.push(message.to_string());
        };
        let bytes = match PacingFrame::decode(&bytes).unwrap() {
            Some(PacingFrame::Piece(piece)) => match self.receiver.handle_piece(&piece).unwrap() {
                Received::Nothing => return,
                Received::Text(text) => return self.texts.push(text),
                Received::Frame(frame) => frame,
            },
            _ => bytes,
        };
        let Frame { stream, body, .. } = Frame::decode(bytes).unwrap();
        let Body::Output { offset, data } = body else { panic!("{body:?}") };
        let output = self.output.entry(stream).or_default();
        assert_eq!(offset, output.len() as u64);
        output.extend_from_slice(&data);
    }

    /// Returns how long it took.
    fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> Duration {
        let start = self.now;
        while !done(self) {
            self.tick();
            assert!(self.now - start < Duration::from_secs(600), "the link is stuck");
        }
        self.now - start
    }
}

#[test]
fn an_echo_waits_under_half_a_second_beside_long_texts_and_many_floods() {
    for (speed, round_trip) in [(50_000, 2), (50_000, 100), (50_000, 600), (100_000, 50)] {
        let mut link = Link::new(speed, round_trip);
        link.sender.push(None, Message::text("x".repeat(2 << 20)), ());
        (1..=200).for_each(|stream| link.push_output(stream, 0, vec![0; 32 * 1024]));
        for key in 0..60 {
            link.sender.prioritize(Lane::Stream(0));
            link.push_output(0, key, vec![b'k']);
            let took = link.run_until(|link| link.output.get(&0).is_some_and(|it| it.len() > key));
            let waited = took - link.one_way;
            assert!(waited < Duration::from_millis(500), "{waited:?} at {speed}, {round_trip}");
        }
    }
}

#[test]
fn a_long_text_fills_a_slow_link_and_a_fast_one_with_a_long_round_trip() {
    for (speed, round_trip) in [(50_000, 50), (1_000_000, 600), (10_000_000, 150)] {
        let mut link = Link::new(speed, round_trip);
        link.sender.push(None, Message::text("x".repeat(4 * speed as usize)), ());
        let took = link.run_until(|link| !link.texts.is_empty());
        // Opening the window takes a few round trips, as it does for TCP.
        let allowed = Duration::from_millis(4200 + 9 * round_trip);
        assert!(took < allowed, "{took:?} at {speed}, {round_trip}");
    }
}

#[test]
fn an_acknowledgement_of_more_than_was_sent_opens_no_window() {
    let now = Instant::now();
    let mut sender = Sender::new(1);
    sender.window.handle_ack(u64::MAX, now);
    sender.push(None, Message::text("x".repeat(1 << 20)), ());
    let sent: usize = std::iter::from_fn(|| sender.poll(now)).map(|(piece, _)| piece.len()).sum();
    assert!(sent < 16 * 1024, "{sent}");
}

#[test]
fn a_compressed_message_that_is_broken_or_swells_past_the_limit_is_refused() {
    let packed = deflate(&[b'x'; 5000]).unwrap();
    let take = |data: &[u8], limit| {
        let (total, data) = (data.len() as u32, data.to_vec().into());
        let piece = Piece { content: Content::DeflatedText, number: 1, total, offset: 0, data };
        Receiver::new(1, limit).handle_piece(&piece).map_err(|error| error.code)
    };
    assert_eq!(take(&packed, 5000), Ok(Received::Text("x".repeat(5000))));
    assert_eq!(take(&packed, 4999), Err(Code::LimitReached));
    assert_eq!(take(&packed[..packed.len() / 2], 5000), Err(Code::InvalidRequest));
}

#[test]
fn pieces_that_do_not_fit_together_are_refused() {
    let piece = |number, total, offset, data: &'static [u8]| Piece {
        content: Content::Text,
        number,
        total,
        offset,
        data: data.into(),
    };
    let cases = [
        (piece(1, 4, 3, b"c"), Code::InvalidRequest),
        (piece(1, 5, 2, b"c"), Code::InvalidRequest),
        (piece(1, 4, 2, b"cde"), Code::InvalidRequest),
        (piece(1, 4, 2, b"c\xff"), Code::ParseError),
        (piece(2, 4, 0, b"a"), Code::LimitReached),
        (piece(2, 9, 0, b"123456789"), Code::LimitReached),
    ];
    for (second, code) in cases {
        let mut receiver = Receiver::new(1, 8);
        assert_eq!(receiver.handle_piece(&piece(1, 4, 0, b"ab")), Ok(Received::Nothing));
        assert_eq!(receiver.handle_piece(&second).unwrap_err().code, code, "{second:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default()
    })]

    #[test]
    fn everything_arrives_whole_and_each_lane_in_order(
        speed in 200_000..5_000_000u32,
        round_trip in 0..100u64,
        steps in prop::collection::vec((0..5u32, 1..15_000usize, 0..20), 0..40),
    ) {
        let mut link = Link::new(speed, round_trip);
        link.compresses = true;
        let mut texts = Vec::new();
        let mut output = HashMap::<u32, Vec<u8>>::new();
        for (index, (kind, length, pause)) in steps.into_iter().enumerate() {
            if kind < 2 {
                let data: Vec<_> = (index..index + length).map(|byte| byte as u8).collect();
                let all = output.entry(kind).or_default();
                link.push_output(kind, all.len(), data.clone());
                all.extend(data);
            } else {
                let text = format!("{kind} {index} {}", "€".repeat(length));
                let lane = (kind == 2).then(|| Lane::Named("ordered".to_owned()));
                link.sender.push(lane, Message::text(text.clone()), ());
                texts.push(text);
            }
            link.sender.prioritize(Lane::Stream(kind));
            (0..pause).for_each(|_| link.tick());
        }
        link.run_until(|link| link.sender.queued() == 0 && link.messages.is_empty());

        let ordered = |texts: &[String]| -> Vec<_> {
            texts.iter().filter(|text| text.starts_with('2')).cloned().collect()
        };
        prop_assert!(ordered(&link.texts) == ordered(&texts));
        link.texts.sort();
        texts.sort();
        prop_assert!(link.texts == texts && link.output == output);
        prop_assert_eq!(link.sender.progress().chain(link.receiver.progress()).count(), 0);
    }
}
