//! A host on a slow link: long replies, and what a reconnect need not fetch again.

use super::pty::Window;
use super::*;
use crate::connections::slow_link::proxy::SlowProxy;
use crate::connections::slow_link::with_history;

#[tokio::test]
async fn a_long_read_shows_its_progress_on_a_terminal_and_erases_it() {
    let (server, client) = start().await;
    let id = with_history(&client, 9000).await;
    let proxy = SlowProxy::to(&server).await;
    add_host(&server, "far", &proxy.ws_url(), &server.token().await.unwrap()).await;

    let mut window = Window::open(120, 10);
    window.run(&server, &["terminal", "read", id.as_str(), "--host", "far"]);
    window.shows("% of 9").await;
    proxy.speed_up();
    assert!(window.exited().await.success());
    let lines = window.lines();
    assert_eq!(lines[0], format!("{:0100}", 1));
    finish(server).await;
}

#[tokio::test]
async fn a_host_whose_list_is_still_arriving_is_not_given_up() {
    let (server, client) = start().await;
    for _ in 0..3 {
        create(&client, &["sh", "-c", "exec cat", &"x".repeat(100_000)]).await;
    }
    let proxy = SlowProxy::to(&server).await;
    add_host(&server, "far", &proxy.ws_url(), &server.token().await.unwrap()).await;

    let listed = cli(&server, &["terminal", "list", "--all-hosts"]).await;
    assert_eq!(listed["terminals"].as_array().unwrap().len(), 6, "{}", listed["hosts"]);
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
