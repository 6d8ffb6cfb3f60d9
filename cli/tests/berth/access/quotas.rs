//! A token that takes all that it can leaves room for others, and always for the owner.

use berth_loadtest::websocket::{self, WebSocket};
use berth_shared::methods::{ServerPing, ServerStats, TerminalAttach, TerminalWait, TokenRevoke};
use berth_shared::terminal::Condition;
use berth_shared::{limits, rpc};
use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::support::*;

/// More sockets of unanswered calls than the whole server has room for.
const SOCKETS: usize = limits::CALLS / limits::CALLS_PER_SOCKET + 1;

/// Fills sockets with one call. Returns once the server has taken or refused them all.
async fn fill(server: &Server, token: &str, method: &str, params: &Value) -> Vec<WebSocket> {
    let mut sockets = Vec::new();
    for _ in 0..SOCKETS {
        let mut socket = server.websocket(Some(token)).await.unwrap();
        for id in 1..=limits::CALLS_PER_SOCKET as u64 {
            socket.send(Message::text(rpc::request(id, method, params))).await.unwrap();
        }
        socket.send(Message::text(rpc::request(0, "server.ping", &json!({})))).await.unwrap();
        while websocket::next_json(&mut socket).await.unwrap().unwrap()["id"] != 0 {}
        sockets.push(socket);
    }
    sockets
}

async fn unanswered(owner: &Client) -> usize {
    owner.call(ServerStats {}).await.unwrap().queues.calls - 1
}

#[tokio::test]
async fn tokens_that_wait_on_every_socket_cannot_keep_the_owner_from_revoking_them() {
    let (server, owner) = start().await;
    let terminal = shell(&owner).await.id;
    let wait = json!({ "id": terminal, "for": ["ended"], "timeout": "10m" });
    let mut greedy = Vec::new();
    let mut add_greedy = async |read_only| {
        let issued = issue(&owner, read_only, None).await;
        greedy.push((fill(&server, &issued.token, "agent.wait", &wait).await, issued.access.id));
        unanswered(&owner).await
    };

    assert_eq!(add_greedy(true).await, limits::CALLS / 4);
    let guest = server.remote(&issue(&owner, true, None).await.token).await.unwrap();
    assert_eq!(list(&guest).await.len(), 1, "another guest is served");

    add_greedy(true).await;
    assert_eq!(add_greedy(true).await, limits::CALLS / 2);
    let phone = server.remote(&server.token().await.unwrap()).await.unwrap();
    assert_responds(&phone, &terminal).await;
    let newcomer = server.remote("").await.unwrap();
    newcomer.call_json("auth.login", json!({ "code": server.login_code() })).await.unwrap();

    assert_eq!(add_greedy(false).await, limits::CALLS / 8 * 7);
    assert_responds(&owner, &terminal).await;
    for (_, id) in &greedy {
        assert!(owner.call(TokenRevoke { id: id.clone() }).await.unwrap().revoked);
    }
    eventually("their calls to end", async || unanswered(&owner).await == 0).await;
    finish(server).await;
}

#[tokio::test]
async fn a_wait_keeps_each_status_once_however_often_it_is_named() {
    let (server, owner) = start().await;
    let terminal = shell(&owner).await.id;
    let guest = server.remote(&issue(&owner, true, None).await.token).await.unwrap();
    let states = vec!["ended"; 10_000];
    let wait = json!({ "id": terminal, "for": states, "timeout": "1ms" });
    let error = guest.call_json("agent.wait", wait).await.unwrap_err();
    assert!(error.message.contains("to be ended; it is"), "{} bytes", error.message.len());
    finish(server).await;
}

#[tokio::test]
async fn viewers_of_one_terminal_cannot_take_the_places_of_full_access() {
    let (server, owner) = start().await;
    let terminal = shell(&owner).await.id;
    let attach =
        || TerminalAttach { history: Some(false), ..TerminalAttach::new(terminal.clone()) };
    let (mut viewers, mut given) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let token = issue(&owner, true, Some(&terminal)).await.token;
        let before = viewers.len();
        for _ in 0..=limits::PEERS_PER_TERMINAL / limits::STREAMS_PER_SOCKET {
            let guest = server.remote(&token).await.unwrap();
            while let Ok(stream) = guest.attach(attach()).await {
                viewers.push((stream, guest.clone()));
            }
        }
        given.push(viewers.len() - before);
        let guest = server.remote(&token).await.unwrap();
        let wait = TerminalWait::new(terminal.clone(), Condition::Text("ready>".to_owned()));
        assert_eq!(guest.call(wait).await.unwrap_err().code, berth_shared::Code::Busy);
    }
    assert_eq!(given, [limits::PEERS_PER_TERMINAL / 4, limits::PEERS_PER_TERMINAL / 4, 0]);

    let phone = server.remote(&server.token().await.unwrap()).await.unwrap();
    for client in [&phone, &owner] {
        client.attach(attach()).await.unwrap();
        assert_responds(client, &terminal).await;
    }
    drop(viewers);
    let guest = server.remote(&issue(&owner, true, None).await.token).await.unwrap();
    eventually("the places to be free again", async || guest.attach(attach()).await.is_ok()).await;
    finish(server).await;
}

#[tokio::test]
async fn replies_that_a_guest_leaves_unread_on_many_sockets_share_one_limit() {
    const REPLY_BYTES: usize = 120_000;
    const GREEDY: usize = 6;
    // So that none is closed for its silence.
    let (server, owner) = start_with(builder().env("BERTH_PING_INTERVAL", "10m")).await;
    let terminal = create(&owner, &["sh", "-c", "cat", &"x".repeat(REPLY_BYTES)]).await.id;
    let token = issue(&owner, true, None).await.token;
    let polite = server.remote(&token).await.unwrap();

    let mut sockets = Vec::new();
    for _ in 0..GREEDY {
        sockets.push(server.websocket(Some(&token)).await.unwrap());
    }
    // Each socket stays below the limit of one.
    for id in 0..limits::UNREAD_REPLY_BYTES / REPLY_BYTES * 3 / 4 {
        for socket in &mut sockets {
            let request = rpc::request(id as u64, "terminal.show", &json!({ "id": terminal }));
            let _ = socket.send(Message::text(request)).await;
        }
        // It takes its turn behind them. Calls that piled up would time out, and get short replies.
        show(&polite, &terminal).await;
    }
    let greedy = async || owner.call(ServerStats {}).await.unwrap().connections - 2;
    eventually("a socket to be closed", async || greedy().await < GREEDY).await;
    polite.call(ServerPing {}).await.unwrap();
    finish(server).await;
}
