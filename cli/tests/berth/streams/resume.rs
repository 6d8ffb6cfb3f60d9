//! Going on from an offset after a lost connection.

use berth_shared::methods::{Resume, TerminalAttach, TerminalResize, TerminalRestart};

use super::viewer::{Viewer, attaching};
use super::*;

/// Resumes, and checks that exactly `missed` comes, which ends in the line `last`.
async fn assert_resumes(viewer: &mut Viewer, client: &Client, missed: &str, last: &str) {
    viewer.output.clear();
    assert!(viewer.reattach(client).await);
    viewer.until(last, |viewer| viewer.output.ends_with(format!("{last}\r\n").as_bytes())).await;
    assert_eq!(String::from_utf8_lossy(&viewer.output), missed);
    assert_eq!(viewer.snapshots, 1);
}

#[tokio::test]
async fn a_short_drop_gets_just_the_missed_bytes_even_across_a_killed_gateway() {
    let (mut server, client) = start().await;
    let script =
        "step; seq 1 500; until [ -e go ]; do sleep 0.05; done; seq 501 900; echo >printed";
    let id = scripted(&client, script).await;
    wait_for_text(&client, &id, r"ready\n").await;
    let mut viewer = Viewer::join(&server.client().await.unwrap(), &id).await;
    step(&client, &id, "^500$").await;
    assert_resumes(&mut viewer, &client, &numbered_lines(1..=500), "500").await;

    server.kill(Signal::KILL).await.unwrap();
    std::fs::write(server.home().join("go"), "").unwrap();
    written(&server, "printed", 1).await;
    server.start().await.unwrap();
    let client = loaded(&server).await;
    assert_resumes(&mut viewer, &client, &numbered_lines(501..=900), "900").await;
    viewer.converge(&client).await;
    finish(server).await;
}

#[tokio::test]
async fn a_long_drop_or_a_missed_resize_gets_a_snapshot() {
    let (server, client) = start().await;
    let id = scripted(&client, "step; seq 100000; echo over").await;
    let mut viewer = Viewer::join(&client, &id).await;
    step(&client, &id, r"over\n").await;
    assert!(!viewer.reattach(&client).await);
    viewer.converge(&client).await;

    client.call(TerminalResize { id: id.clone(), cols: 50, rows: 10 }).await.unwrap();
    assert!(!viewer.reattach(&client).await);
    viewer.until("the new size", |viewer| viewer.screen.size().cols == 50).await;
    viewer.converge(&client).await;
    finish(server).await;
}

#[tokio::test]
async fn an_offset_from_the_future_or_from_an_earlier_run_gets_a_snapshot() {
    let (server, client) = start().await;
    let id = scripted(&client, "step; exit").await;
    let mut viewer = Viewer::join(&client, &id).await;
    let resume = Some(Resume { offset: u64::MAX, ..viewer.position() });
    let ahead = Viewer::join_with(&client, TerminalAttach { resume, ..attaching(&id) }).await;
    assert!(!ahead.stream.attached.resumed && ahead.shows("ready"));

    viewer.type_through("\n").await;
    wait_for_exit(&client, &id).await;
    client.call(TerminalRestart { id: id.clone(), incarnation: None }).await.unwrap();
    wait_for_text(&client, &id, r"ready\s+ready").await;
    let earlier = viewer.position().incarnation;
    assert!(!viewer.reattach(&client).await);
    assert_eq!((viewer.position().incarnation, viewer.acknowledged), (earlier + 1, 0));
    viewer.converge(&client).await;
    finish(server).await;
}
