//! Bad input gets an error that names its cause, and no other client notices.

use berth_client::Client;
use berth_loadtest::pulse::Pulse;
use berth_loadtest::websocket::{WebSocket, call, next_json};
use berth_shared::frame::{Body, End, Frame, View};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::{TerminalAttach, TerminalList};
use berth_shared::{Code, limits, rpc};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

/// A server with a client at work in a shell.
struct Scene {
    server: Server,
    token: String,
    bystander: Client,
    id: TerminalId,
    pulse: Pulse,
}

impl Scene {
    async fn new() -> Self {
        let (server, _) = start().await;
        let token = server.token().await.unwrap();
        let bystander = server.remote(&token).await.unwrap();
        let (id, pulse) = (shell(&bystander).await.id, take_pulse(&server, &token).await);
        Self { server, token, bystander, id, pulse }
    }

    async fn socket(&self) -> WebSocket {
        self.server.websocket(Some(&self.token)).await.unwrap()
    }

    async fn assert_unharmed(self) {
        assert_responds(&self.bystander, &self.id).await;
        let all = self.bystander.call(TerminalList { all: Some(true) }).await.unwrap().terminals;
        assert!(matches!(&all[..], [only] if (only.cols, only.rows) == (120, 40)), "{all:#?}");
        assert_steady(self.pulse).await;
        assert!(!self.server.log().contains("panicked"), "{}", self.server.log());
        finish(self.server).await;
    }
}

#[track_caller]
fn assert_error(reply: &Value, code: &str, cause: &str) {
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    let brief = message.len() < 1000;
    assert!(
        reply["error"]["data"]["code"] == code && message.contains(cause) && brief,
        "{cause}: {reply}"
    );
}

#[tokio::test]
async fn malformed_messages_are_answered_and_the_socket_goes_on() {
    let scene = Scene::new().await;
    let mut socket = scene.socket().await;
    let nested = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let around =
        |params| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"server.ping","params":{params}}}"#);
    let frame = |kind| Message::binary([vec![kind], vec![0; 16]].concat());
    for (message, code, cause) in [
        ("".into(), "parse_error", "malformed JSON"),
        (r#"{"jsonrpc": "2.0", "id": 1,"#.into(), "parse_error", "column 27"),
        ("42".into(), "invalid_request", "one JSON object"),
        (format!("[{}]", around("{}")).into(), "invalid_request", "batches"),
        (r#"{"id":1,"method":"server.ping"}"#.into(), "invalid_request", "jsonrpc"),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#.into(), "invalid_request", "method"),
        (r#"{"jsonrpc":"2.0","id":{},"method":"x"}"#.into(), "invalid_request", "id"),
        (around(&nested).into(), "invalid_request", "deeper than 32"),
        (nested.as_str().into(), "invalid_request", "deeper than 32"),
        (Message::binary(vec![16; 5]), "invalid_request", "header"),
        (frame(99), "invalid_request", "no kind 99"),
        (frame(18), "invalid_request", "malformed binary frame"),
    ] {
        socket.send(message).await.unwrap();
        assert_error(&next_json(&mut socket).await.unwrap().unwrap(), code, cause);
    }
    assert_eq!(
        call(&mut socket, "server.ping", json!({})).await.unwrap()["result"]["status"],
        "ok"
    );
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn a_wrong_method_or_parameter_is_named() {
    let scene = Scene::new().await;
    let (mut socket, id) = (scene.socket().await, &scene.id);
    let long = "x".repeat(200_000);
    let reply = call(&mut socket, "terminal.explode", json!({})).await.unwrap();
    assert_error(&reply, "method_not_found", "terminal.explode");
    let reply = call(&mut socket, "terminal.show", json!({ "id": "t_none" })).await.unwrap();
    assert_error(&reply, "not_found", "t_none");
    for (method, params, cause) in [
        ("terminal.create", json!(["sh"]), "must be an object"),
        ("terminal.create", json!({ "command": "sh" }), "command: invalid type"),
        ("terminal.create", json!({ "command": ["sh", 1] }), "command[1]"),
        ("terminal.create", json!({ "command": ["sh", "a\0b"] }), "NUL"),
        ("terminal.create", json!({ "command": ["sh", long] }), "131072"),
        ("terminal.create", json!({ "cols": long }), "cols: invalid type"),
        ("terminal.create", json!({ "cols": -1 }), "cols: invalid value"),
        ("terminal.create", json!({ "colls": 80 }), "unknown field `colls`"),
        ("terminal.create", json!({ "cols": 0, "rows": 0 }), "0x0"),
        ("terminal.create", json!({ "cols": 60000, "rows": 60000 }), "60000x60000"),
        ("terminal.create", json!({ "cwd": "relative" }), "absolute"),
        ("terminal.create", json!({ "env": { "A=B": "c" } }), "A=B"),
        ("terminal.resize", json!({ "id": id, "cols": 0, "rows": 0 }), "0x0"),
        ("terminal.resize", json!({ "id": id, "cols": 60000, "rows": 60000 }), "60000x60000"),
        ("terminal.split", json!({ "id": id, "ratio": 2 }), "ratio"),
        ("terminal.rename", json!({ "id": id, "title": long }), "256"),
        ("terminal.show", json!({}), "missing field `id`"),
        ("terminal.show", json!({ "id": "../lock" }), "../lock"),
        ("terminal.send", json!({ "id": id, "data": "?" }), "base64"),
        ("terminal.read", json!({ "id": id, "follow": true }), "cursor"),
        ("terminal.wait", json!({ "id": id, "for": "text:(" }), "regular expression"),
        ("terminal.wait", json!({ "id": id, "for": "exit", "timeout": -1 }), "timeout"),
        ("terminal.wait", json!({ "id": id, "for": "idle", "idle": 1e19 }), "idle"),
        (
            "terminal.wait",
            json!({ "id": id, "for": "exit", "timeout": "18446744073709551615s 1000ms" }),
            "not a duration",
        ),
        ("terminal.attach", json!({ "id": id, "window": 1 }), "window"),
        ("token.create", json!({ "expires": "soon" }), "soon"),
        ("token.create", json!({ "expires": 1e19 }), "expires"),
    ] {
        assert_error(&call(&mut socket, method, params).await.unwrap(), "invalid_params", cause);
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn an_oversized_message_closes_its_socket_with_the_limit() {
    let scene = Scene::new().await;
    let beyond = |limit: usize| "x".repeat(limit + 1);
    let stranger = scene.server.websocket(None).await.unwrap();
    for (mut socket, message, limit) in [
        (scene.socket().await, Message::text(beyond(limits::MESSAGE_BYTES)), "1048576"),
        (scene.socket().await, Message::binary(beyond(4 * limits::MESSAGE_BYTES)), "1048576"),
        (stranger, Message::text(beyond(limits::LOGIN_MESSAGE_BYTES)), "4096"),
    ] {
        socket.send(message).await.unwrap();
        assert_error(&next_json(&mut socket).await.unwrap().unwrap(), "limit_reached", limit);
        let close = patiently("the close", socket.next()).await.unwrap().unwrap();
        assert!(matches!(close, Message::Close(Some(close)) if u16::from(close.code) == 1009));
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn a_bad_frame_ends_its_own_stream_alone() {
    let scene = Scene::new().await;
    let view = |side| {
        Body::View(View { cols: side, rows: side, claim: true, theme: None, predicts: false })
    };
    let input = |length| Body::Input { seq: 0, data: vec![b'x'; length].into() };
    let mut socket = scene.socket().await;
    for (body, incarnation, cause) in [
        (view(0), 1, "0x0"),
        (view(60000), 1, "60000x60000"),
        (input(limits::FRAME_DATA_BYTES + 1), 1, "32768"),
        (input(1), 7, "incarnation"),
        (Body::SnapshotEnd, 1, "only the server"),
    ] {
        let client_id = Some(ClientId::generate());
        let attach = TerminalAttach { client_id, ..TerminalAttach::new(scene.id.clone()) };
        let params = serde_json::from_str(&rpc::to_json(&attach)).unwrap();
        let reply = call(&mut socket, "terminal.attach", params).await.unwrap();
        let stream = reply["result"]["stream"].as_u64().unwrap() as u32;
        socket.send(Message::binary(Frame { stream, incarnation, body }.encode())).await.unwrap();
        let error = loop {
            let message = patiently(cause, socket.next()).await.unwrap().unwrap();
            if let Ok(Frame { body: Body::End(End::Refused { error }), .. }) =
                Frame::decode(message.into_data())
            {
                break error;
            }
        };
        assert!(error.message.contains(cause), "{error}");
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn a_missing_command_or_directory_is_named_and_leaves_no_terminal() {
    let scene = Scene::new().await;
    let mut socket = scene.socket().await;
    let plain = scene.server.root().join("plain-file");
    std::fs::write(&plain, "").unwrap();
    for (params, cause) in [
        (json!({ "command": ["no-such-program"] }), "no-such-program"),
        (json!({ "command": [plain] }), "plain-file"),
        (json!({ "cwd": scene.server.root().join("no-such-folder") }), "no-such-folder"),
        (json!({ "cwd": plain }), "plain-file"),
    ] {
        let reply = call(&mut socket, "terminal.create", params).await.unwrap();
        assert_error(&reply, "failed_to_start", cause);
    }
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn a_busy_port_is_named() {
    let scene = Scene::new().await;
    let (second, address) = (builder().prepare().unwrap(), scene.server.address().to_string());
    let error = cli_error(&second, &["serve", "--listen", &address]).await;
    assert!(error.code == Code::AddressInUse && error.message.contains(&address), "{error:?}");
    assert!(error.hint.unwrap().contains("--listen"));
    scene.assert_unharmed().await;
}

#[tokio::test]
async fn text_that_is_not_utf8_closes_its_socket_with_1007_and_a_broken_frame_with_1002() {
    let scene = Scene::new().await;
    // Masked with zeroes: text, text that ends inside a character, a close's reason, a reserved bit.
    for (frame, code) in [
        (&b"\x81\x82\0\0\0\0\xff\xfe"[..], 1007),
        (b"\x01\x81\0\0\0\0\xe2\x80\x81\0\0\0\0\x82", 1007),
        (b"\x88\x83\0\0\0\0\x03\xe8\xff", 1007),
        (b"\xc1\x81\0\0\0\0x", 1002),
    ] {
        let mut socket = scene.socket().await;
        socket.get_mut().write_all(frame).await.unwrap();
        assert_eq!(
            next_json(&mut socket).await.unwrap().unwrap()["error"]["data"]["code"],
            "invalid_request"
        );
        let close = patiently("the close", socket.next()).await.unwrap().unwrap();
        assert!(
            matches!(&close, Message::Close(Some(close)) if u16::from(close.code) == code),
            "{close:?}"
        );
    }
    scene.assert_unharmed().await;
}
