//! A host on a slow link: long replies, and what a reconnect need not fetch again.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::pty::Window;
use super::*;
use crate::connections::slow_link::proxy::{BYTES_PER_SECOND, SlowProxy};

#[tokio::test]
async fn a_long_read_shows_its_progress_on_a_terminal_and_erases_it() {
    let (server, client) = start().await;
    let id = sh(
        &client,
        "echo first; head -c 675000 /dev/urandom | base64 -w 100; echo full.; exec cat",
    )
    .await
    .id;
    wait_for_text(&client, &id, "full\\.\n").await;
    let proxy = SlowProxy::to(&server).await;
    add_host(&server, "far", &proxy.ws_url(), &server.token().await.unwrap()).await;

    let mut window = Window::open(120, 10);
    window.run(&server, &["terminal", "read", id.as_str(), "--host", "far"]);
    window.shows("% of 6").await;
    proxy.speed_up();
    assert!(window.exited().await.success());
    let lines = window.lines();
    assert_eq!(lines[0], "first");
    finish(server).await;
}

#[tokio::test]
async fn a_host_whose_list_is_still_arriving_is_not_given_up() {
    let (server, client) = start().await;
    for _ in 0..3 {
        // Random, so that it stays long when it is compressed.
        let long = BASE64_STANDARD.encode(berth_shared::ids::random::<90_000>());
        create(&client, &["sh", "-c", "exec cat", &long]).await;
    }
    let proxy = SlowProxy::to(&server).await;
    add_host(&server, "far", &proxy.ws_url(), &server.token().await.unwrap()).await;

    let listed = cli(&server, &["terminal", "list", "--all-hosts"]).await;
    assert_eq!(listed["hosts"][1], json!({ "name": "far", "loading": false, "error": null }));
    assert!(proxy.down() > 4 * BYTES_PER_SECOND, "the list came before the deadline");
    finish(server).await;
}

#[tokio::test]
async fn events_go_on_after_a_lost_connection_without_a_second_snapshot() {
    let (server, client) = start().await;
    let proxy = super::proxy::Proxy::plain(server.address()).await;
    add_host(&server, "far", &proxy.url, &server.token().await.unwrap()).await;
    let mut events = Background::start(&server, &["events", "--json", "--host", "far"]);
    let snapshot = events.object().await;

    proxy.lose_replies();
    create(&client, &["cat"]).await;
    eventually("an event to be lost", async || proxy.has_lost_a_reply()).await;
    proxy.cut();
    let next = events.object().await;
    assert_eq!(next["type"], "changes");
    assert_eq!(next["revision"], snapshot["revision"].as_u64().unwrap() + 1);
    drop(events);
    finish(server).await;
}
