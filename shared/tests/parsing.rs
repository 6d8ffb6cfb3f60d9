//! Whatever a client sends is read as it was meant, or refused with a short error.

use berth_shared::frame::{Body, End, Frame, HEADER_BYTES, View};
use berth_shared::methods::Call;
use berth_shared::rpc::{self, Request};
use berth_shared::terminal::Size;
use berth_shared::{Code, Error, limits};
use bytes::Bytes;
use proptest::prelude::*;
use serde_json::{Value, json};

fn body() -> impl Strategy<Value = Body> {
    let parts = (0..12, 0..u64::MAX / 2, any::<Vec<u8>>(), any::<(u16, u16, bool)>(), ".*");
    parts.prop_map(|(kind, position, data, (cols, rows, flag), text)| {
        let (data, size) = (Bytes::from(data), Size { cols, rows });
        match kind {
            0 => Body::Output { offset: position, data },
            1 => Body::SnapshotBegin { offset: position, size, history: flag },
            2 => Body::SnapshotData(data),
            3 => Body::SnapshotEnd,
            4 => Body::Resized { offset: position, size },
            5 => Body::InputAck { seq: position },
            6 => Body::End(End::Refused { error: Error::invalid(text) }),
            7 => Body::Input { seq: position, data },
            8 => Body::Credit { consumed: position },
            9 => Body::View(View {
                cols: cols.into(),
                rows: rows.into(),
                claim: flag,
                theme: None,
                predicts: flag,
            }),
            10 => Body::EchoAck { seq: position, password_prompt: flag },
            _ => Body::Detach,
        }
    })
}

/// Objects whose strings are full of what the nesting check must not count.
fn params() -> impl Strategy<Value = Value> {
    let text = r#"[\[\]{}"\\aé\n]{0,80}"#.prop_map(Value::from);
    let value = prop_oneof![text, any::<i64>().prop_map(Value::from), Just(Value::Null)];
    let value = value
        .prop_recursive(3, 12, 3, |inner| prop::collection::vec(inner, 0..3).prop_map(Value::from));
    let pairs = prop::collection::vec(("id|cols|command|for|timeout|expires|text", value), 0..4);
    pairs.prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 512,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_frame_comes_back_as_it_was_sent(stream: u32, incarnation: u32, body in body()) {
        let frame = Frame { stream, incarnation, body };
        let encoded = frame.encode();
        prop_assert_eq!(Frame::is_end(&encoded), matches!(frame.body, Body::End(_)));
        prop_assert_eq!(Frame::decode(encoded.into()), Ok(frame));
    }

    #[test]
    fn any_bytes_are_a_frame_or_an_error(kind in 0..21u8, rest: Vec<u8>) {
        let bytes = Bytes::from([vec![kind], rest].concat());
        match Frame::decode(bytes.clone()) {
            Ok(frame) => {
                prop_assert!(bytes.len() >= HEADER_BYTES);
                prop_assert_eq!(&frame.encode()[..9], &bytes[..9]);
            }
            Err(error) => prop_assert_eq!(error.code, Code::InvalidRequest),
        }
    }

    #[test]
    fn a_request_comes_back_as_it_was_sent(
        id: u64,
        method in prop::sample::select(Call::NAMES),
        params in params(),
    ) {
        let request = Request::parse(&rpc::request(id, method, &params)).unwrap();
        prop_assert_eq!((request.id, request.method.as_str()), (Some(json!(id)), method));
        let read: Value = serde_json::from_str(request.params.unwrap().get()).unwrap();
        prop_assert_eq!(&read, &params);
        prop_assert!(Call::read(method, read).is_some());
    }

    #[test]
    fn a_damaged_request_is_read_only_if_it_is_still_json(
        params in params(),
        at: prop::sample::Index,
        damage in r#"[\[\]{}",:\\0 ]{0,2}"#,
    ) {
        let mut text: Vec<char> = rpc::request(1, "terminal.send", &params).chars().collect();
        let at = at.index(text.len());
        text.splice(at..=at, damage.chars());
        let text = String::from_iter(text);
        match Request::parse(&text) {
            Ok(_) => prop_assert!(serde_json::from_str::<Value>(&text).is_ok()),
            Err((id, error)) => {
                let reply = rpc::failure(&id, &error);
                prop_assert!(reply.len() < 400 && serde_json::from_str::<Value>(&reply).is_ok());
            }
        }
    }

    #[test]
    fn nesting_is_refused_exactly_beyond_its_limit(depth in 1..2 * limits::JSON_DEPTH) {
        let params = (1..depth).fold(json!("[[{\""), |inner, _| json!([inner]));
        let parsed = Request::parse(&rpc::request(1, "server.ping", &params));
        prop_assert_eq!(parsed.is_err(), depth > limits::JSON_DEPTH);
    }
}
