//! Clients that take compressed messages, as the Rust client does.

use berth_client::{Endpoint, Stream};
use berth_shared::frame::Body;
use berth_shared::methods::*;
use berth_shared::workspace::Event;

use super::proxy::SlowProxy;
use super::*;
use crate::hosts::join;

/// The data of the next snapshot that has the history.
async fn history(stream: &mut Stream) -> Vec<u8> {
    let (mut data, mut is_whole) = (Vec::new(), false);
    loop {
        let body = patiently("a frame", stream.next()).await.expect("the stream goes on");
        stream.credit().await.unwrap();
        match body {
            Body::SnapshotBegin { history, .. } => is_whole = history,
            Body::SnapshotData(part) if is_whole => data.extend(part),
            Body::SnapshotEnd if is_whole => return data,
            _ => {}
        }
    }
}

#[tokio::test]
async fn histories_output_replies_and_events_shrink_on_a_slow_link_also_through_a_relay() {
    let ((relay, _), (host, local)) = tokio::join!(start(), start());
    join(&relay, "box", &host).await;
    let id = with_history(&local, 3000).await;
    let ended = sh(&local, "seq -f '%0100.0f' 3000").await.id;
    wait_for_exit(&local, &ended).await;
    create(&local, &["sh", "-c", "exec cat", &"x".repeat(100_000)]).await;

    for (server, is_relay) in [(&host, false), (&relay, true)] {
        let proxy = SlowProxy::to(server).await;
        let endpoint =
            Endpoint::Remote { url: proxy.ws_url(), token: server.token().await.unwrap() };
        let endpoint = if is_relay { endpoint.relayed("box") } else { endpoint };
        let client = Client::connect(&endpoint).await.unwrap();
        let mut carried = 0;
        let mut assert_shrunk = |what: &str, bytes: usize| {
            let taken = proxy.down() - std::mem::replace(&mut carried, proxy.down());
            assert!(bytes > 20_000 && taken < bytes as u64 / 4, "{what}: {taken} for {bytes}");
        };

        let lines = read(&client, &id).await;
        assert!(lines == read(&local, &id).await);
        assert_shrunk("a reply", lines.concat().len());
        let Some(Event::Snapshot(first)) = client.subscribe().await.unwrap().recv().await else {
            panic!()
        };
        assert_shrunk("an event", first.terminals[2].command.concat().len());
        for id in [&ended, &id] {
            let attach = async |client: &Client| {
                client.attach(TerminalAttach::new(id.clone())).await.unwrap()
            };
            let shown = history(&mut attach(&client).await).await;
            assert!(shown == history(&mut attach(&local).await).await);
            assert_shrunk("a history", shown.len());
        }

        // To a terminal, seq would write a line at a time, and a frame that short is sent as it is.
        let script = "stty -echo -opost; echo ready; read go; seq -f '%099.0f' 600 | cat; exec cat";
        let printer = sh(&local, script).await.id;
        wait_for_text(&local, &printer, "ready").await;
        let every_byte =
            TerminalAttach { lossless: Some(true), ..TerminalAttach::new(printer.clone()) };
        let mut stream = client.attach(every_byte).await.unwrap();
        history(&mut stream).await;
        send(&local, &printer, "\r").await;
        let expected: String = (1..=600).map(|number| format!("{number:099}\n")).collect();
        let mut output = Vec::new();
        while output.len() < expected.len() {
            if let Some(Body::Output { data, .. }) = patiently("output", stream.next()).await {
                output.extend(data);
            }
        }
        assert!(output == expected.as_bytes());
        assert_shrunk("output", output.len());
    }
    tokio::join!(finish(relay), finish(host));
}
