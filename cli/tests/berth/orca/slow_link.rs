//! On a slow link, what is short overtakes what is long.
//!
//! A delay is counted in the bytes that the link carries meanwhile.

use berth_loadtest::slow_link::SlowLink;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::*;

/// One second at 50 KB/s.
const LONGEST_DELAY_BYTES: u64 = 50_000;
/// Slower than that, so that a busy machine's pauses add few bytes.
const BYTES_PER_SECOND: f64 = 20_000.0;
const ECHO: &str = "stty -echo; echo ready; cat";

/// Puts the setup's client behind a slow link.
async fn slow_down(setup: &mut Setup) -> SlowLink {
    let link = SlowLink::to(setup.server.address(), BYTES_PER_SECOND).await.unwrap();
    setup.remote = Remote::connect_at(link.address, &setup.offer).await;
    link
}

/// Reads on, and keeps what comes, until the link has carried this much more.
async fn receive_bytes(remote: &mut Remote, link: &SlowLink, bytes: u64) {
    let end = link.carried_bytes() + bytes;
    tokio::select! {
        _ = remote.find(|_| false) => {}
        () = eventually("bytes to come", async || link.carried_bytes() >= end) => {}
    }
}

#[track_caller]
fn assert_prompt(what: &str, delay: u64) {
    println!("{what} waited behind {delay} bytes");
    assert!(delay <= LONGEST_DELAY_BYTES, "{what} waited for too long");
}

/// Writes a file into the main checkout, and returns the parameters that read it.
fn file_of(setup: &Setup, bytes: usize) -> Value {
    std::fs::write(setup.path.join("long"), "x".repeat(bytes)).unwrap();
    json!({ "worktree": setup.main, "relativePath": "long" })
}

#[tokio::test]
async fn pings_and_pongs_pass_inside_a_long_reply() {
    let mut setup = Setup::with(with_orca().env("BERTH_PING_INTERVAL", "1s")).await;
    let file = file_of(&setup, 150_000);
    let link = slow_down(&mut setup).await;
    let remote = &mut setup.remote;
    let read = remote.ask("files.read", file).await;
    receive_bytes(remote, &link, 20_000).await;
    let before = link.carried_bytes();
    remote.socket.send(Message::Ping("are you there".into())).await.unwrap();
    while !patiently("a pong", remote.socket.next()).await.unwrap().unwrap().is_pong() {}
    assert_prompt("a pong", link.carried_bytes() - before);
    // The rest takes many of the server's ping intervals.
    assert_eq!(remote.answer(&read).await.unwrap()["byteLength"], 150_000);
    remote.call("status.get", Value::Null).await.unwrap();
    setup.finish().await;
}

#[tokio::test]
async fn an_echo_and_a_short_reply_overtake_long_replies_that_wait() {
    let mut setup = Setup::start().await;
    let file = file_of(&setup, 9_000);
    let terminal = json!(sh(&setup.owner, ECHO).await.id);
    let link = slow_down(&mut setup).await;
    let remote = &mut setup.remote;
    remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(remote, 1, &terminal, 90).await;
    pane.shows(remote, "ready").await;
    for _ in 0..30 {
        remote.ask("files.read", file.clone()).await;
    }
    receive_bytes(remote, &link, 40_000).await;

    let before = link.carried_bytes();
    remote.frame(7, 1, "typed\r").await;
    pane.shows(remote, "typed").await;
    assert_prompt("an echo", link.carried_bytes() - before);
    for method in ["status.get", "terminal.show"] {
        let before = link.carried_bytes();
        remote.call(method, json!({ "terminal": terminal })).await.unwrap();
        assert_prompt(method, link.carried_bytes() - before);
    }
    setup.finish().await;
}

#[tokio::test]
async fn an_echo_overtakes_every_history_and_its_own_comes_afterwards() {
    let mut setup = Setup::start().await;
    let mut terminals = Vec::new();
    for _ in 0..8 {
        let terminal = sh(&setup.owner, &format!("seq -f line-%070g 1500; {ECHO}")).await.id;
        wait_for_text(&setup.owner, &terminal, "ready").await;
        terminals.push(terminal);
    }
    let link = slow_down(&mut setup).await;
    let remote = &mut setup.remote;
    remote.ask("terminal.multiplex", json!({})).await;
    for (stream, terminal) in (1..).zip(&terminals) {
        remote.frame(9, 0, json!({ "streamId": stream, "terminal": terminal })).await;
    }
    let mut pane = Pane::of(1);
    pane.shows(remote, "ready").await;
    receive_bytes(remote, &link, 60_000).await;

    let before = link.carried_bytes();
    remote.frame(7, 1, "typed\r").await;
    pane.shows(remote, "typed").await;
    assert_prompt("an echo", link.carried_bytes() - before);
    for stream in 2..=8 {
        remote.frame(10, stream, "").await;
    }
    pane.shows(remote, &format!("line-{:070}", 1)).await;
    assert_eq!((pane.text.matches("line-").count(), pane.text.matches("typed").count()), (1500, 1));
    setup.finish().await;
}

#[tokio::test]
async fn the_answer_to_a_key_overtakes_its_terminals_flood() {
    let mut setup = Setup::start().await;
    let script = "read go; seq 300000; echo flooded; read key; echo answered; cat";
    let terminal = sh(&setup.owner, script).await.id;
    let link = slow_down(&mut setup).await;
    let remote = &mut setup.remote;
    remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(remote, 1, &json!(terminal), 90).await;
    remote.frame(7, 1, "\r").await;
    wait_for_text(&setup.owner, &terminal, "flooded").await;

    let before = link.carried_bytes();
    remote.frame(7, 1, "\r").await;
    pane.shows(remote, "answered").await;
    assert_prompt("the answer", link.carried_bytes() - before);
    setup.finish().await;
}
