//! A connection or a message that comes a second time does nothing.

use std::os::unix::fs::DirBuilderExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_loadtest::fault::{Kind, StoppedThreads, isolated};
use berth_shared::ids::TerminalId;
use berth_shared::stats::Status;
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::remains::{database, delete_runtime_dir, names_in, start_gateway, stop_gateway};

/// How a recording ends that is known: the close code and its reason.
const REFUSED: Option<(u16, &str)> = Some((1013, "already_exists"));

/// Plays a recording on a new socket. Returns its close, or `None` if the server lets it in.
async fn play(server: &Server, recording: &[Message]) -> Option<(u16, String)> {
    let mut socket = Remote::dial(server).await;
    for message in recording {
        // The server may have hung up already.
        let _ = socket.send(message.clone()).await;
    }
    let mut texts = 0;
    while texts < 2 {
        match patiently("an answer", socket.next()).await.unwrap().unwrap() {
            Message::Close(Some(frame)) => {
                return Some((frame.code.into(), frame.reason.to_string()));
            }
            message => texts += usize::from(message.is_text()),
        }
    }
    None
}

async fn assert_refused(server: &Server, recording: &[Message], when: &str) {
    let close = play(server, recording).await;
    assert_eq!(close.as_ref().map(|(code, reason)| (*code, reason.as_str())), REFUSED, "{when}");
}

/// A terminal that shows each line that is typed into it, once.
async fn listener(owner: &Client) -> TerminalId {
    let terminal = sh(owner, "stty -echo; echo ready; cat").await.id;
    wait_for_text(owner, &terminal, "ready").await;
    terminal
}

/// Types a line on a connection of its own, as Orca's CLI does, and returns the recording.
async fn type_line(server: &Server, offer: &Value, id: &TerminalId, text: &str) -> Vec<Message> {
    let mut remote = Remote::connect(server, offer).await;
    let params = json!({ "terminal": id, "text": text, "enter": true });
    remote.call("terminal.send", params).await.unwrap();
    remote.recording
}

async fn assert_typed(owner: &Client, terminal: &TerminalId, lines: &[&str]) {
    wait_for_text(owner, terminal, lines.last().unwrap()).await;
    let mut shown = read(owner, terminal).await;
    shown.retain(|line| !line.is_empty() && line != "ready");
    assert_eq!(shown, lines);
}

fn mirrored_connections(server: &Server) -> usize {
    let names = names_in(&server.runtime_dir().mirror());
    names.iter().filter(|name| name.ends_with(".connections")).count()
}

#[tokio::test]
async fn a_recorded_connection_is_refused_after_a_crash_a_restart_and_a_reboot() {
    let (mut server, owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    let terminal = listener(&owner).await;
    let first = type_line(&server, &offer, &terminal, "first").await;
    assert_refused(&server, &first, "at once").await;

    // X25519 ignores the top bit of a public key, so this is the same connection.
    let mut hello: Value = serde_json::from_str(first[0].to_text().unwrap()).unwrap();
    let mut key = BASE64_STANDARD.decode(hello["publicKeyB64"].as_str().unwrap()).unwrap();
    key[31] ^= 0x80;
    hello["publicKeyB64"] = BASE64_STANDARD.encode(key).into();
    let respelled = [&[Message::text(hello.to_string())], &first[1..]].concat();
    assert_refused(&server, &respelled, "with another spelling of its key").await;

    let mut recordings = vec![first];
    for (fault, signal) in [("crash", Signal::KILL), ("stop", Signal::TERM), ("boot", Signal::KILL)]
    {
        recordings.push(type_line(&server, &offer, &terminal, fault).await);
        server.kill(signal).await.unwrap();
        if fault == "boot" {
            delete_runtime_dir(&server);
        }
        start_gateway(&mut server).await;
        for recording in &recordings {
            assert_refused(&server, recording, fault).await;
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn of_copies_that_come_at_once_only_one_is_let_in() {
    let (server, _owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    let greeted = Remote::greet(&server, &offer).await;
    let auth = json!({ "type": "e2ee_auth", "deviceToken": offer["deviceToken"] }).to_string();
    let auth = Message::text(BASE64_STANDARD.encode(greeted.seal(auth.as_bytes())));
    let recording = [greeted.recording[0].clone(), auth];
    let closes = join_all((0..8).map(|_| play(&server, &recording))).await;
    assert_eq!(closes.iter().filter(|close| close.is_none()).count(), 1, "{closes:?}");
    finish(server).await;
}

#[tokio::test]
async fn a_message_that_is_repeated_or_reflected_in_its_connection_is_ignored() {
    let (server, owner) = start_with(with_orca()).await;
    let mut remote = Remote::connect(&server, &pair(&server, &[]).await).await;
    let terminal = listener(&owner).await;
    // The server's reply to this has an id and no method: as a request, it would get an error.
    let status = remote.ask("status.get", Value::Null).await;
    let reply = patiently("a reply", remote.socket.next()).await.unwrap().unwrap();
    remote.socket.send(reply).await.unwrap();

    remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(&mut remote, 1, &json!(terminal), 90).await;
    let start = remote.recording.len();
    let line = |text: &str| json!({ "terminal": terminal, "text": text, "enter": true });
    remote.call("terminal.send", line("called")).await.unwrap();
    remote.frame(7, 1, "framed\r").await;
    pane.shows(&mut remote, "framed").await;
    for _ in 0..5 {
        for message in remote.recording[start..].iter().cloned() {
            remote.socket.send(message).await.unwrap();
        }
    }
    // Each of these follows whatever was repeated by the same way.
    remote.call("terminal.send", line("called last")).await.unwrap();
    remote.frame(7, 1, "framed last\r").await;
    assert_typed(&owner, &terminal, &["called", "framed", "called last", "framed last"]).await;

    let last = remote.ask("status.get", Value::Null).await;
    let is_either = |it: &Received| matches!(it, Received::Json(reply) if reply["id"] == status || reply["id"] == last);
    let first = remote.find(is_either).await;
    assert!(matches!(&first, Received::Json(reply) if reply["id"] == last), "{first:?}");
    finish(server).await;
}

#[tokio::test]
async fn a_stalled_store_lets_new_connections_in_and_no_recording() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let (mut server, owner) =
            start_with(with_orca().state_dir(disk.path().join("state"))).await;
        let offer = pair(&server, &[]).await;
        let terminal = listener(&owner).await;
        let before = type_line(&server, &offer, &terminal, "before").await;

        let stall = disk.stall().unwrap();
        let during = type_line(&server, &offer, &terminal, "during").await;
        server.restart(Signal::KILL).await.unwrap();
        for recording in [&before, &during] {
            assert_refused(&server, recording, "while the store is unread").await;
        }
        let unread = type_line(&server, &offer, &terminal, "unread").await;
        drop(stall);
        wait_for_status(&server, 200, Status::Ok).await;
        assert_typed(&loaded(&server).await, &terminal, &["before", "during", "unread"]).await;

        server.kill(Signal::TERM).await.unwrap();
        delete_runtime_dir(&server);
        start_gateway(&mut server).await;
        for recording in [&before, &during, &unread] {
            assert_refused(&server, recording, "after the stall and a reboot").await;
        }
        finish(server).await;
    })
    .await;
}

#[tokio::test]
async fn a_connection_does_nothing_until_it_is_on_record() {
    let (server, owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    let terminal = listener(&owner).await;
    let stopped = StoppedThreads::stop(server.gateway(), "mirror").unwrap();
    let mut remote = Remote::connect(&server, &offer).await;
    remote.call("status.get", Value::Null).await.unwrap();
    let line = |text: &str| json!({ "terminal": terminal, "text": text, "enter": true });
    assert_eq!(code(remote.call("terminal.send", line("early")).await), "timeout");
    drop(stopped);
    remote.call("terminal.send", line("late")).await.unwrap();
    assert_typed(&owner, &terminal, &["late"]).await;
    finish(server).await;
}

#[tokio::test]
async fn only_a_token_in_force_has_its_connections_kept() {
    let (mut server, _owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    let mut stranger = Remote::greet(&server, &offer).await;
    stranger.send(json!({ "type": "e2ee_auth", "deviceToken": "wrong" })).await;
    stranger.find(|received| matches!(received, Received::Closed(_))).await;
    Remote::connect(&server, &offer).await.call("repo.list", Value::Null).await.unwrap();
    assert_eq!(mirrored_connections(&server), 1);

    cli(&server, &["token", "revoke", offer["id"].as_str().unwrap()]).await;
    eventually("its connections to go", async || mirrored_connections(&server) == 0).await;
    stop_gateway(&mut server, Signal::TERM).await;
    let count = "SELECT count(*) FROM records WHERE kind = 'connections'";
    assert_eq!(database(&server).query_row(count, [], |row| row.get(0)), Ok(0));
    finish(server).await;
}

#[tokio::test]
async fn a_token_makes_a_million_connections_and_then_has_to_be_replaced() {
    let (mut server, _owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    stop_gateway(&mut server, Signal::TERM).await;
    let mut store = database(&server);
    let seeding = store.transaction().unwrap();
    for bucket in 0..=u8::MAX {
        let numbers = (u64::from(bucket)..999_999).step_by(256);
        let bytes = numbers.flat_map(|number| (u64::from(bucket) << 56 | number).to_be_bytes());
        let fingerprints = BASE64_STANDARD.encode(bytes.collect::<Vec<_>>());
        let seen = json!({ "token": offer["id"], "bucket": bucket, "fingerprints": fingerprints });
        let id = format!("{}-{bucket}", offer["id"].as_str().unwrap());
        let row = [id, json!({ "connections": seen }).to_string()];
        seeding.execute("INSERT INTO records VALUES ('connections', ?, ?)", row).unwrap();
    }
    seeding.commit().unwrap();
    drop(store);

    start_gateway(&mut server).await;
    let last = Remote::connect(&server, &offer).await;
    let mut beyond = Remote::greet(&server, &offer).await;
    beyond.send(json!({ "type": "e2ee_auth", "deviceToken": offer["deviceToken"] })).await;
    let unauthorized = json!({ "type": "e2ee_error", "error": { "code": "unauthorized" } });
    assert_eq!(beyond.receive().await, Received::Json(unauthorized));
    assert_refused(&server, &last.recording, "at the limit").await;
    eventually("a commit", async || server.token().await.is_ok()).await;
    Remote::connect(&server, &pair(&server, &[]).await).await;
    finish(server).await;
}

#[tokio::test]
async fn a_connection_that_an_earlier_release_stored_is_refused() {
    let mut server = with_orca().prepare().unwrap();
    std::fs::DirBuilder::new().mode(0o700).create(server.state_dir()).unwrap();
    database(&server).execute_batch(include_str!("../../samples/orca-1/berth.sql")).unwrap();
    start_gateway(&mut server).await;
    let recording = include_str!("../../samples/orca-1/recording.txt").lines().map(Message::text);
    assert_refused(&server, &recording.collect::<Vec<_>>(), "from the sample").await;
    finish(server).await;
}
