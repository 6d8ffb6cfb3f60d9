//! The Orca adapter's formats: the handshake, requests and terminal frames.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_gateway::orca::wire::channel::{Channel, Heard, Message, Secret};
use berth_gateway::orca::wire::envelope::{self, Request};
use berth_gateway::orca::wire::frame::{self, Command};
use berth_shared::terminal::Size;
use serde_json::json;

use crate::assert_is_json;

const SECRET: [u8; 32] = [7; 32];
const HELLO: &[u8] =
    br#"{"type":"e2ee_hello","publicKeyB64":"V9tLNZ8jrl4Ubk4lEgVnBHIlBjSMFQwUdT0Mkz0E1CE="}"#;

pub fn check(bytes: &[u8]) {
    assert_is_json(&match Request::parse(bytes) {
        Ok(request) => envelope::event("runtime", &request.id, &json!(request.method)),
        Err((id, failure)) => envelope::reply("runtime", &id, Err(failure)),
    });
    match frame::decode(bytes) {
        Some((_, Command::Resize(size) | Command::Claim(size))) => {
            assert_eq!(Size::new(size.cols.into(), size.rows.into()), Ok(size));
        }
        Some((stream, Command::Subscribe { .. })) => assert_ne!(stream, 0),
        Some((_, Command::Input(input))) => assert!(bytes.ends_with(&input)),
        _ => {}
    }
    shake_hands(bytes);
}

/// The first line is the hello. The others come as they are and, since no mutation would get past
/// the cipher, sealed too: once, again, and as the server's own.
fn shake_hands(bytes: &[u8]) {
    let (mut lines, mut channel) = (bytes.split(|byte| *byte == b'\n'), Channel::default());
    let hello = channel.hear(SECRET, Message::Text(lines.next().unwrap_or_default()));
    let cipher = match channel.secret().cloned() {
        Some(Secret::Shared(cipher)) => cipher,
        // Its keys have the server's nonce in them, so nothing that was written beforehand opens.
        Some(Secret::Counted(_)) => {
            return lines
                .for_each(|line| assert!(channel.hear(SECRET, Message::Text(line)).is_err()));
        }
        None => return assert!(hello.is_err()),
    };
    let mut has_token = false;
    for (number, line) in lines.enumerate() {
        let mut nonce = [0; 24];
        nonce[..8].copy_from_slice(&(number as u64).to_le_bytes());
        let sealed = cipher.seal_with(nonce, line);
        match channel.hear(SECRET, Message::Text(BASE64_STANDARD.encode(&sealed).as_bytes())) {
            Ok(Heard::Token(_)) if !has_token => has_token = true,
            Ok(Heard::Text(plain)) if has_token => assert_eq!(plain, line),
            Err(_) if !has_token => return,
            heard => panic!("a sealed message gave {heard:?}"),
        }
        let reflected = cipher.seal(line);
        let binary = [line, &sealed, &reflected].map(Message::Binary);
        for ignored in binary.into_iter().chain([Message::Text(line)]) {
            assert_eq!(channel.hear(SECRET, ignored), Ok(Heard::Noise));
        }
    }
}

pub fn samples() -> Vec<Vec<u8>> {
    let framed = |opcode, payload: &str| {
        [&[b't', 1, opcode, 0, 5], &[0; 11][..], payload.as_bytes()].concat()
    };
    let request = br#"{"id":"1","method":"status.get","params":{"a":[1]},"authToken":"t"}"#;
    let size = r#"{"cols":80,"rows":24}"#;
    let subscribe = format!(
        r#"{{"streamId":1,"terminal":"t_1","viewport":{size},"capabilities":{{"ackOutput":1}}}}"#
    );
    vec![
        request.to_vec(),
        [HELLO, br#"{"type":"e2ee_auth","deviceToken":"t"}"#, request].join(&b'\n'),
        framed(7, "ls\r"),
        framed(8, size),
        framed(9, &subscribe),
        framed(10, ""),
        framed(11, r#"{"requestId":3}"#),
        framed(13, r#"{"bytes":4096}"#),
        framed(14, size),
    ]
}
