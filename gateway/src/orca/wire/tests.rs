//! Whatever bytes come, the parsers answer; and what is well formed is read as it was meant.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::ids::random;
use berth_shared::terminal::Size;
use crypto_box::SecretKey;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::channel::{Channel, Heard, MESSAGES, Message, READY, Refusal, Secret};
use super::cipher::Cipher;
use super::counted::{self, Direction, Keys, Kind};
use super::envelope::{self, Request};
use super::frame::{self, Command, Opcode};

const SERVER: [u8; 32] = [7; 32];
const CLIENT: [u8; 32] = [9; 32];
const HELLO: &[u8] =
    br#"{"type":"e2ee_hello","publicKeyB64":"V9tLNZ8jrl4Ubk4lEgVnBHIlBjSMFQwUdT0Mkz0E1CE="}"#;
/// Sealed by tweetnacl, which Orca's clients use. Its token is `secret`.
const AUTH: &[u8] = b"AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBIXJ7zcEizejquCjClOWK1sxZyjEROh2S2QsxDOHjlXg8AFj09F7kAUOXI3otJiqjUcbJQDGJQHoLA24=";

fn client() -> Cipher {
    Cipher::new(CLIENT, SecretKey::from(SERVER).public_key().to_bytes())
}

fn from_client(plain: &[u8]) -> Vec<u8> {
    client().seal_with(random(), plain)
}

/// A channel that has heard so many steps of the handshake.
fn after(steps: usize) -> Channel {
    let mut channel = Channel::default();
    for (message, heard) in
        [(HELLO, Heard::Hello(READY.to_owned())), (AUTH, Heard::Token("secret".to_owned()))]
            .into_iter()
            .take(steps)
    {
        assert_eq!(channel.hear(SERVER, Message::Text(message)), Ok(heard));
    }
    channel
}

fn client_frame(opcode: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&[b't', 1, opcode, 0], &stream.to_le_bytes()[..], &[0; 8], payload].concat()
}

/// JSON whose names are the ones that the parsers look for.
fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        (0..1200).prop_map(Value::from),
        "e2ee_hello|e2ee_auth|\\PC{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 5, |inner| {
        let names = "id|method|params|authToken|type|publicKeyB64|deviceToken|streamId|terminal|viewport|cols|rows|bytes";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((names, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![any::<Vec<u8>>(), json().prop_map(|value| value.to_string().into_bytes())]
}

fn second_hello() -> Value {
    json!({
        "type": "e2ee_hello",
        "v": 2,
        "clientPublicKeyB64": "V9tLNZ8jrl4Ubk4lEgVnBHIlBjSMFQwUdT0Mkz0E1CE=",
        "clientNonceB64": "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=",
        "capabilities": {
            "framing": [
                2
            ],
            "payloadKinds": [
                "text",
                "binary"
            ]
        },
        "context": {
            "protocol": "orca-mobile-e2ee",
            "initiator": "mobile",
            "responder": "desktop",
            "transport": "direct"
        }
    })
}

/// The expected values are what Orca's own implementation makes of the same keys and nonces.
#[test]
fn the_second_handshake_gives_the_keys_that_orca_derives() {
    let (keys, ready) = counted::accept(SERVER, &second_hello(), [2; 32]).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&ready).unwrap(),
        json!({
            "type": "e2ee_ready",
            "v": 2,
            "desktopPublicKeyB64": "E75P6uryBMf9M1j8nAByGIHRdCeBKCJ+xnTzf3/pe20=",
            "clientNonceB64": "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=",
            "desktopNonceB64": "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI=",
            "selection": {
                "framing": 2,
                "payloadKinds": [
                    "text",
                    "binary"
                ]
            },
            "context": {
                "protocol": "orca-mobile-e2ee",
                "initiator": "mobile",
                "responder": "desktop",
                "transport": "direct"
            }
        })
    );
    assert_eq!(keys.transcript, "XSBdsYGiTK8aDpwdbsVanYanWNXdD3g9RwchiJ3Nc7w=");
    let up = BASE64_STANDARD.decode("OOSiXZ1A64nkstk5AgAAAAAAAAAAAAAAC/5d2ZhTecl1Mz2U0F7vmUJlPMZrFe67tw2qv3w+d2ww+/MxFryV6XNkL2dENR0xTbCxMMKNVqpEOU2+");
    assert_eq!(keys.open(Direction::ToServer, Kind::Text, 0, &up.unwrap()).unwrap(), b"up");
    let down = BASE64_STANDARD.encode(keys.seal(Direction::ToClient, Kind::Binary, 1, &[1, 2]));
    assert_eq!(
        down,
        "OOSiXZ1A64nkstk5AgEBAAAAAAAAAAAB+IiNMr43GZZPmWuj7OE158MNopCz8dqHa+Cy3gshaeKSbNKSNGNvTBBx+LtkeASrFelfr95jocVko9HM"
    );
}

/// A channel that has heard a second hello, and the client's keys.
fn after_second_hello() -> (Channel, std::sync::Arc<Keys>) {
    let mut channel = Channel::default();
    channel.hear(SERVER, Message::Text(second_hello().to_string().as_bytes())).unwrap();
    let Some(Secret::Counted(keys)) = channel.secret().cloned() else { unreachable!() };
    (channel, keys)
}

fn second_auth(keys: &Keys, transcript: &str) -> String {
    let auth =
        json!({ "type": "e2ee_auth", "v": 2, "deviceToken": "t", "transcriptHashB64": transcript });
    BASE64_STANDARD.encode(keys.seal(
        Direction::ToServer,
        Kind::Text,
        0,
        auth.to_string().as_bytes(),
    ))
}

#[test]
fn the_second_handshake_refuses_a_recording_a_relay_and_another_transcript() {
    let (mut channel, keys) = after_second_hello();
    let mut hear = |text: String| channel.hear(SERVER, Message::Text(text.as_bytes()));
    let (_, recorded) = after_second_hello();
    assert_eq!(hear(second_auth(&recorded, &recorded.transcript)), Err(Refusal::BadHandshake));
    assert_eq!(hear(second_auth(&keys, &recorded.transcript)), Err(Refusal::BadAuth));
    let mut relayed = second_hello();
    relayed["context"]["transport"] = "relay".into();
    assert!(counted::accept(SERVER, &relayed, [2; 32]).is_none());
}

#[test]
fn a_numbered_message_opens_only_in_its_place() {
    let (mut channel, keys) = after_second_hello();
    let auth = second_auth(&keys, &keys.transcript);
    assert_eq!(
        channel.hear(SERVER, Message::Text(auth.as_bytes())),
        Ok(Heard::Token("t".to_owned()))
    );
    let mut hear = |way, kind, count| {
        channel.hear(SERVER, Message::Binary(&keys.seal(way, kind, count, b"x")))
    };
    assert_eq!(hear(Direction::ToServer, Kind::Binary, 1), Ok(Heard::Binary(b"x".to_vec())));
    assert_eq!(hear(Direction::ToServer, Kind::Binary, 1), Ok(Heard::Noise));
    assert_eq!(hear(Direction::ToServer, Kind::Binary, 3), Ok(Heard::Noise));
    assert_eq!(hear(Direction::ToClient, Kind::Binary, 2), Ok(Heard::Noise));
    assert_eq!(hear(Direction::ToServer, Kind::Text, 2), Ok(Heard::Noise));
    assert_eq!(hear(Direction::ToServer, Kind::Binary, 2), Ok(Heard::Binary(b"x".to_vec())));
}

#[test]
fn the_sequence_number_has_its_high_half_first() {
    let frame = frame::encode(Opcode::Output, 0x0102_0304, 0x0506_0708_090a_0b0c, b"x");
    assert_eq!(frame, [b't', 1, 1, 0, 4, 3, 2, 1, 8, 7, 6, 5, 12, 11, 10, 9, b'x']);
}

#[test]
fn five_unreadable_messages_in_a_row_end_a_channel() {
    let mut channel = after(2);
    for _ in 0..2 {
        assert_eq!(
            channel.hear(SERVER, Message::Binary(&from_client(b"frame"))),
            Ok(Heard::Binary(b"frame".to_vec()))
        );
        (0..4)
            .for_each(|_| assert_eq!(channel.hear(SERVER, Message::Text(b"?")), Ok(Heard::Noise)));
    }
    assert_eq!(channel.hear(SERVER, Message::Text(b"?")), Err(Refusal::Unreadable));
}

#[test]
fn a_channel_that_can_remember_no_more_ends_and_repeats_nothing() {
    let mut channel = after(2);
    channel.nonces.append(&mut (2..MESSAGES as u64).collect());
    let last = from_client(b"last");
    assert_eq!(channel.hear(SERVER, Message::Binary(&last)), Ok(Heard::Binary(b"last".to_vec())));
    for message in [last, from_client(b"new")] {
        assert_eq!(channel.hear(SERVER, Message::Binary(&message)), Err(Refusal::Exhausted));
    }
}

proptest! {
    #![proptest_config(crate::seeded(1, 128))]

    #[test]
    fn a_message_counts_once_in_either_kind_of_frame(sent in prop::collection::vec((0..6u8, any::<bool>()), 0..20)) {
        let (mut channel, cipher) = (after(2), client());
        let mut seen = std::collections::BTreeSet::new();
        prop_assert_eq!(channel.hear(SERVER, Message::Text(AUTH)), Ok(Heard::Noise));
        for (number, binary) in sent {
            let mut nonce = [0; 24];
            nonce[23] = number;
            let sealed = cipher.seal_with(nonce, b"the same");
            let text = BASE64_STANDARD.encode(&sealed);
            let message = if binary { Message::Binary(&sealed) } else { Message::Text(text.as_bytes()) };
            prop_assert_eq!(channel.hear(SERVER, message).unwrap() != Heard::Noise, seen.insert(number));
        }
    }

    #[test]
    fn the_servers_own_message_is_not_taken_for_the_clients(plain in bytes()) {
        let mut channel = after(2);
        let Some(Secret::Shared(cipher)) = channel.secret() else { unreachable!() };
        let sealed = cipher.seal(&plain);
        prop_assert_eq!(channel.hear(SERVER, Message::Binary(&sealed)), Ok(Heard::Noise));
    }

    #[test]
    fn nothing_but_a_handshake_opens_a_channel(bytes in bytes(), steps in 0..2usize, binary: bool) {
        let message = if binary { Message::Binary(&bytes) } else { Message::Text(&bytes) };
        prop_assert_eq!(after(steps).hear(SERVER, message), Err(Refusal::BadHandshake));
    }

    #[test]
    fn the_first_sealed_message_is_never_taken_for_a_request(plain in bytes()) {
        let sealed = BASE64_STANDARD.encode(from_client(&plain));
        let heard = after(1).hear(SERVER, Message::Text(sealed.as_bytes()));
        prop_assert!(matches!(heard, Ok(Heard::Token(_)) | Err(Refusal::BadAuth)), "{heard:?}");
    }

    #[test]
    fn a_message_opens_unless_a_bit_is_changed(plain in bytes(), bit: prop::sample::Index) {
        let (mut channel, mut sealed) = (after(2), from_client(&plain));
        prop_assert_eq!(channel.hear(SERVER, Message::Binary(&sealed)), Ok(Heard::Binary(plain)));
        let bit = bit.index(sealed.len() * 8);
        sealed[bit / 8] ^= 1 << (bit % 8);
        prop_assert_eq!(channel.hear(SERVER, Message::Binary(&sealed)), Ok(Heard::Noise));
    }

    #[test]
    fn every_request_can_be_answered(bytes in bytes()) {
        let (id, outcome) = match Request::parse(&bytes) {
            Ok(request) => (request.id, Ok(json!({}))),
            Err((id, failure)) => (id, Err(failure)),
        };
        let reply: Value = serde_json::from_str(&envelope::reply("run", &id, outcome.clone())).unwrap();
        prop_assert!(!id.is_empty() && reply["id"] == id && reply["ok"] == outcome.is_ok());
        prop_assert_eq!(&reply["_meta"]["runtimeId"], "run");
    }

    #[test]
    fn a_request_is_read_whatever_else_it_holds(id in "\\PC{1,20}", params in json(), private in json()) {
        let sent = json!({ "id": id, "method": "a.b", "params": params, "private": private });
        let request = Request::parse(sent.to_string().as_bytes()).unwrap();
        let read = request.params.map_or(Value::Null, |raw| serde_json::from_str(raw.get()).unwrap());
        prop_assert_eq!((&request.id, request.method.as_str(), &read), (&id, "a.b", &params));
        let event: Value = serde_json::from_str(&envelope::event("run", &id, &params)).unwrap();
        prop_assert!(event["id"] == id && event["result"] == params && event["streaming"] == true);
    }

    #[test]
    fn a_frame_is_ignored_or_asks_for_something_possible(opcode in 0..20u8, payload in bytes(), cut in 0..40usize) {
        let whole = client_frame(opcode, 3, &payload);
        prop_assert!(frame::decode(&whole[..cut.min(whole.len())]).is_none() || cut >= 16);
        match frame::decode(&whole) {
            Some((_, Command::Resize(Size { cols, rows }) | Command::Claim(Size { cols, rows }))) => {
                prop_assert!(Size::new(cols.into(), rows.into()).is_ok());
            }
            Some((stream, Command::Subscribe { .. })) => prop_assert!(stream > 0),
            Some((stream, command)) => prop_assert!(stream == 3 && opcode >= 7, "{command:?}"),
            None => prop_assert!(opcode != 7),
        }
    }

    #[test]
    fn input_and_sizes_arrive_as_sent(stream: u32, input: Vec<u8>, cols in 0..1100u32, rows in 0..600u32) {
        let typed = frame::decode(&client_frame(7, stream, &input));
        prop_assert_eq!(typed, Some((stream, Command::Input(input))));
        let size = client_frame(8, stream, json!({ "cols": cols, "rows": rows }).to_string().as_bytes());
        prop_assert_eq!(frame::decode(&size), Size::new(cols, rows).ok().map(|size| (stream, Command::Resize(size))));
    }
}
