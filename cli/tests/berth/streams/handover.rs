//! Whose size a terminal gets when the viewer that set it leaves.

use std::time::{Duration, Instant};

use berth_shared::methods::{TerminalAttach, TerminalResize};

use super::viewer::Viewer;
use super::*;
use crate::command_line::pty::Window;

/// The worker's wait for a viewer whose stream alone has broken.
const GRACE: Duration = Duration::from_secs(3);
/// A terminal reports gaining the focus by itself, so this is not typing.
const FOCUS: &str = "\x1b[I";

async fn until_cols(client: &Client, id: &TerminalId, cols: u16) {
    eventually(&format!("{cols} columns"), async || show(client, id).await.cols == cols).await;
}

/// A viewer that has told its size, and has claimed the terminal's if `claims`.
async fn viewer(client: &Client, id: &TerminalId, cols: u32, claims: bool) -> Viewer {
    let mut viewer = Viewer::join(client, id).await;
    viewer.view((cols, 20), claims, None).await;
    viewer.type_through(FOCUS).await;
    viewer
}

#[tokio::test]
async fn a_detach_gives_the_size_at_once_to_whoever_typed_before() {
    let (server, client) = start().await;
    let id = scripted(&client, "").await;
    let guest = guest(&server, &client).await;
    let _watching = Viewer::join(&guest, &id).await;
    let _recording = Viewer::join_with(&client, TerminalAttach::new(id.clone())).await;
    // As the page does, it tells no size while it only looks.
    let _silent = Viewer::join(&client, &id).await;
    let mut typist = viewer(&client, &id, 101, false).await;
    let claimant = viewer(&client, &id, 102, true).await;
    let looking = viewer(&client, &id, 103, false).await;
    typist.type_through("k").await;
    let last = viewer(&client, &id, 104, true).await;

    let started = Instant::now();
    drop(last);
    until_cols(&client, &id, 101).await;
    // The terminal follows the heir from then on.
    typist.view((111, 20), false, None).await;
    until_cols(&client, &id, 111).await;
    for (leaving, cols) in [(typist, 102), (claimant, 103), (looking, 80)] {
        drop(leaving);
        until_cols(&client, &id, cols).await;
    }
    assert!(started.elapsed() < GRACE, "{:?}", started.elapsed());
    finish(server).await;
}

#[tokio::test]
async fn a_size_that_a_call_has_set_stays() {
    let (server, client) = start().await;
    let id = scripted(&client, "").await;
    let mut staying = viewer(&client, &id, 101, true).await;
    let leaving = viewer(&client, &id, 102, true).await;
    client.call(TerminalResize { id: id.clone(), cols: 60, rows: 20 }).await.unwrap();
    drop(leaving);
    staying.type_through(FOCUS).await;
    assert_eq!(show(&client, &id).await.cols, 60);
    finish(server).await;
}

#[tokio::test]
async fn viewers_that_return_one_by_one_after_a_gateway_kill_flip_no_size() {
    let (mut server, client) = start().await;
    let id = scripted(&client, "").await;
    let mut desk = viewer(&client, &id, 200, true).await;
    let mut phone = viewer(&client, &id, 45, true).await;
    until_cols(&client, &id, 45).await;
    let client = restart(&mut server, Signal::KILL).await;
    desk.reattach(&client).await;
    // What is tested is that time passes and nothing happens.
    tokio::time::sleep(GRACE + Duration::from_secs(1)).await;
    phone.reattach(&client).await;
    assert_eq!(show(&client, &id).await.cols, 45);

    // The desk has not told its size on its new stream.
    drop(phone);
    until_cols(&client, &id, 200).await;
    finish(server).await;
}

#[tokio::test]
async fn the_size_returns_when_an_attach_detaches_or_is_killed() {
    let (server, client) = start().await;
    let id = scripted(&client, "").await;
    let mut desk = Window::open(150, 40);
    desk.run(&server, &["attach", id.as_str()]);
    until_cols(&client, &id, 150).await;
    for is_killed in [false, true] {
        let mut small = Window::open(60, 20);
        small.run(&server, &["attach", id.as_str()]);
        until_cols(&client, &id, 60).await;
        desk.shows("60x20").await;
        match is_killed {
            true => assert!(signal(&small.process(), Signal::KILL)),
            false => small.press("\x1d"),
        }
        small.exited().await;
        until_cols(&client, &id, 150).await;
        desk.until("no notice", |desk| !desk.rows().concat().contains("60x20")).await;
    }
    close(&client, &id).await;
    desk.exited().await;
    finish(server).await;
}
