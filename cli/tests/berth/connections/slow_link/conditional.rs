//! Results and snapshots that a client holds already.

use berth_loadtest::websocket::{self, WebSocket};
use berth_shared::methods::{TerminalRename, TokenCreate, WorkspaceGet};
use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::worktrees::Project;

async fn next(socket: &mut WebSocket) -> Value {
    websocket::next_json(socket).await.unwrap().expect("the socket stays open")
}

#[tokio::test]
async fn a_result_is_sent_again_only_when_it_has_changed() {
    let project = Project::start().await;
    project.in_main("echo one > file");
    let token = project.server.token().await.unwrap();
    let mut socket = project.server.websocket(Some(&token)).await.unwrap();
    let mut diff = async |digest: &Value| {
        let params = json!({ "worktree": project.repo.path });
        let request = json!({
            "jsonrpc": "2.0", "id": 1, "method": "git.diff", "params": params, "digest": digest,
        });
        socket.send(Message::text(request.to_string())).await.unwrap();
        next(&mut socket).await
    };

    let first = diff(&json!("")).await;
    assert!(first["result"]["patch"].as_str().unwrap().contains("+one"));
    let digest = &first["digest"];
    let unchanged = json!({ "jsonrpc": "2.0", "id": 1, "digest": digest, "result": null });
    assert_eq!(diff(digest).await, unchanged);

    project.in_main("echo two > file");
    let second = diff(digest).await;
    assert!(second["result"]["patch"].as_str().unwrap().contains("+two"));
    assert_ne!(&second["digest"], digest);
    assert_eq!(diff(&json!(7)).await["error"]["data"]["code"], "invalid_request");
    finish(project.server).await;
}

/// Returns whether the server resumed, and the socket.
async fn subscribe(server: &Server, token: &str, since: &Value) -> (bool, WebSocket) {
    let mut socket = server.websocket(Some(token)).await.unwrap();
    let reply = websocket::call(&mut socket, "events.subscribe", json!({ "since": since })).await;
    (reply.unwrap()["result"]["resumed"].as_bool().unwrap(), socket)
}

#[tokio::test]
async fn a_subscriber_that_returns_gets_what_it_missed_in_place_of_a_snapshot() {
    let (server, client) = start().await;
    let token = server.token().await.unwrap();
    let id = create(&client, &["cat"]).await.id;
    let held = client.call(WorkspaceGet {}).await.unwrap();
    let since = json!({ "epoch": held.epoch, "revision": held.revision });
    let rename = async |title: String| {
        client.call(TerminalRename { id: id.clone(), title }).await.unwrap();
    };

    rename("missed".to_owned()).await;
    let (resumed, mut socket) = subscribe(&server, &token, &since).await;
    assert!(resumed);
    rename("live".to_owned()).await;
    let mut titles = Vec::new();
    for revision in held.revision + 1.. {
        let event = next(&mut socket).await["params"].take();
        assert_eq!((&event["type"], &event["revision"]), (&json!("changes"), &json!(revision)));
        titles.push(event["changes"][0]["terminal"]["title"].clone());
        if titles.contains(&json!("live")) {
            break;
        }
    }
    assert!(titles.contains(&json!("missed")));

    let assert_snapshot = async |token: &str, since: &Value| {
        let (resumed, mut socket) = subscribe(&server, token, since).await;
        assert!(!resumed, "{since}");
        assert_eq!(next(&mut socket).await["params"]["type"], "snapshot");
    };
    let guest = TokenCreate { terminal: Some(id.clone()), ..Default::default() };
    assert_snapshot(&client.call(guest).await.unwrap().token, &since).await;
    let other_epoch = berth_shared::ids::Epoch::generate();
    assert_snapshot(&token, &json!({ "epoch": other_epoch, "revision": held.revision })).await;
    assert_snapshot(&token, &json!({ "epoch": held.epoch, "revision": u64::MAX })).await;
    for round in 0..6 {
        let renames = (0..100).map(|index| rename(format!("{round} {index}")));
        futures_util::future::join_all(renames).await;
    }
    assert_snapshot(&token, &since).await;
    finish(server).await;
}
