//! Credit: no viewer slows the program or another viewer, unless it has asked for every byte.

use std::time::{Duration, Instant};

use berth_shared::frame::End;
use berth_shared::limits::LOSSLESS_TIMEOUT;
use berth_shared::methods::{TerminalAttach, TerminalResize};

use super::viewer::{Viewer, attaching};
use super::*;

fn lossless(id: &TerminalId) -> TerminalAttach {
    TerminalAttach { lossless: Some(true), ..attaching(id) }
}

/// Takes a frame at the pace of a link of 1 MB/s.
async fn advance_slowly(viewer: &mut Viewer) {
    let before = viewer.received;
    patiently("a frame", viewer.take()).await;
    tokio::time::sleep(Duration::from_micros(viewer.received - before)).await;
    viewer.stream.credit().await.unwrap();
}

#[tokio::test]
async fn under_a_flood_a_slow_viewer_interrupts_at_once_and_all_converge() {
    let (server, client) = start().await;
    let (id, token) = (shell(&client).await.id, server.token().await.unwrap());
    let mut stopped = Viewer::join(&server.remote(&token).await.unwrap(), &id).await;
    let mut slow = Viewer::join(&server.remote(&token).await.unwrap(), &id).await;
    let mut fast = Viewer::join(&client, &id).await;
    // Unlike those of `yes`, these lines tell one history from another.
    slow.type_in("seq 1000000000\r").await;
    let far = |viewer: &Viewer| viewer.position().offset > 4 << 20;
    tokio::join!(fast.until("the flood", far), async {
        while !far(&slow) {
            advance_slowly(&mut slow).await;
        }
    });

    slow.type_in("\x03").await;
    let before = slow.received;
    while !slow.shows("ready>") {
        advance_slowly(&mut slow).await;
    }
    // A window in flight, a backlog too short to skip, and what the PTY held.
    let stale = slow.received - before;
    assert!(stale < 256 * 1024, "{stale} bytes came between Ctrl-C and the prompt");
    for viewer in [&mut slow, &mut fast, &mut stopped] {
        viewer.converge(&client).await;
        assert!(viewer.screen.text(0).lines.len() > 9000);
    }
    assert!(stopped.received < 1 << 20, "{}", stopped.received);
    finish(server).await;
}

#[tokio::test]
async fn no_more_than_the_window_is_in_flight() {
    let (server, client) = start().await;
    for window in [4096, 50_000] {
        let id = scripted(&client, "step; seq 20000; echo over").await;
        let request = TerminalAttach { window: Some(window), ..attaching(&id) };
        let mut viewer = Viewer::attach(&client, request).await;
        step(&client, &id, "over").await;
        // An acknowledgement needs no credit, and comes behind all that was sent before it.
        viewer.type_in("x").await;
        while viewer.acknowledged == 0 {
            patiently("the acknowledgement", viewer.take()).await;
        }
        assert_eq!(viewer.received, u64::from(window));
        viewer.stream.credit().await.unwrap();
        viewer.converge(&client).await;
    }
    finish(server).await;
}

#[tokio::test]
async fn the_terminals_of_one_socket_share_it() {
    let (server, client) = start().await;
    let socket = server.remote(&server.token().await.unwrap()).await.unwrap();
    let mut floods = Vec::new();
    for _ in 0..3 {
        let id = scripted(&client, "step; yes flood").await;
        floods.push(Viewer::join(&socket, &id).await);
        send(&client, &id, "\n").await;
    }
    // The third never gives credit.
    let [first, second, _] = &mut floods[..] else { unreachable!() };
    let mut quiet = Viewer::join(&socket, &shell(&client).await.id).await;
    for round in 1..=10 {
        quiet.type_in(format!("echo {round}-$((6 * 7))\r")).await;
        let (answer, goal) = (format!("{round}-42"), round * 200_000);
        let moved = |viewer: &Viewer| viewer.position().offset > goal && viewer.shows("flood");
        tokio::join!(
            quiet.until_shown(&answer),
            first.until("the first flood", moved),
            second.until("the second flood", moved),
        );
    }
    assert_eq!(quiet.snapshots, 1, "the quiet terminal never had to skip");
    finish(server).await;
}

#[tokio::test]
async fn a_lossless_viewer_gets_every_byte_through_a_resize_and_the_exit() {
    let (server, client) = start().await;
    let id = scripted(&client, "step; seq 200000; exit").await;
    wait_for_text(&client, &id, r"ready\n").await;
    let mut viewer = Viewer::join_with(&client, lossless(&id)).await;
    viewer.type_in("\n").await;
    viewer.until("the first output", |viewer| !viewer.output.is_empty()).await;
    client.call(TerminalResize { id: id.clone(), cols: 50, rows: 10 }).await.unwrap();
    while viewer.end.is_none() {
        advance_slowly(&mut viewer).await;
    }
    assert_eq!((&viewer.end, viewer.snapshots), (&Some(End::Ended), 1));
    assert!(viewer.output == numbered_lines(1..=200_000).as_bytes(), "{}", viewer.output.len());
    assert_eq!(viewer.screen.size().cols, 50);
    finish(server).await;
}

#[tokio::test]
async fn a_lossless_viewer_that_stops_holds_the_program_only_for_a_while() {
    let (server, client) = start().await;
    let id = scripted(&client, "step; seq 200000; echo over").await;
    let mut viewer = Viewer::join_with(&client, lossless(&id)).await;
    let began = Instant::now();
    step(&client, &id, r"over\n").await;
    assert!(began.elapsed() >= LOSSLESS_TIMEOUT, "the program was not held");
    viewer.converge(&client).await;
    assert!(viewer.snapshots > 1);
    finish(server).await;
}
