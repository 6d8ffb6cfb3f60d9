//! Who may pass through a relay, and how far.

use berth_loadtest::websocket::{self, WebSocket};
use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Error as WsError, Message};

use super::*;
use crate::command_line::proxy::Proxy;

/// Opens a relayed socket as a browser does, and returns it with the relay's greeting.
async fn log_in(relay: &Server, host: &str, first: Message) -> (WebSocket, Value) {
    let mut socket =
        websocket::open(relay.address(), &format!("/hosts/{host}/ws"), &[]).await.unwrap();
    socket.send(first).await.unwrap();
    let greeting = websocket::next_json(&mut socket).await.unwrap().unwrap();
    (socket, greeting)
}

fn login(token: &str) -> Message {
    Message::text(json!({ "token": token }).to_string())
}

#[tokio::test]
async fn only_a_full_token_of_the_relay_passes_and_only_while_it_is_in_force() {
    let ((relay, near), (host, far)) = tokio::join!(start(), start());
    let hosts_token = host.token().await.unwrap();
    add_host(&relay, "box", &host.ready().url, &hosts_token).await;
    let (own, remote) = (create(&near, &["cat"]).await.id, create(&far, &["cat"]).await.id);

    let limited = [
        TokenCreate { read_only: Some(true), ..Default::default() },
        TokenCreate { terminal: Some(own), ..Default::default() },
    ];
    for asked in limited {
        let token = near.call(asked).await.unwrap().token;
        assert_eq!(log_in(&relay, "box", login(&token)).await.1["error"]["code"], "forbidden");
        let endpoint = Endpoint::Remote { url: relay.ws_url(), token };
        assert_eq!(
            Client::connect(&endpoint.relayed("box")).await.err().unwrap().code,
            Code::Forbidden
        );
        let list = Client::connect(&endpoint).await.unwrap().call(HostList::default()).await;
        assert_eq!(list.unwrap_err().code, Code::Forbidden);
    }
    // A stranger is not even told which hosts there are.
    let bad = [
        login(&hosts_token),
        Message::text("{"),
        Message::binary(vec![0; 9]),
        login(&"x".repeat(5000)),
    ];
    for (name, first) in ["box", "none"].into_iter().cycle().zip(bad) {
        let (mut socket, greeting) = log_in(&relay, name, first).await;
        assert_eq!(greeting["error"]["code"], "unauthorized");
        assert_eq!(websocket::next_json(&mut socket).await.unwrap(), None);
    }
    let foreign =
        websocket::open(relay.address(), "/hosts/box/ws", &[("Origin", "http://other.test")]).await;
    assert!(matches!(foreign, Err(WsError::Http(response)) if response.status() == 403));

    let full = near.call(TokenCreate::default()).await.unwrap();
    assert_eq!(log_in(&relay, "none", login(&full.token)).await.1["error"]["code"], "not_found");
    let (mut socket, greeting) = log_in(&relay, "box", login(&full.token)).await;
    assert_eq!(greeting, json!({ "paced": false }));
    let listed = websocket::call(&mut socket, "terminal.list", json!({})).await.unwrap();
    assert_eq!(listed["result"]["terminals"][0]["id"], remote.as_str());
    for method in ["token.create", "token.invite", "auth.logout", "host.list"] {
        let reply = websocket::call(&mut socket, method, json!({})).await.unwrap();
        assert_eq!(reply["error"]["data"]["code"], "forbidden", "{method}");
    }
    let shown = near.call_json("host.list", json!({})).await.unwrap().to_string() + &relay.log();
    assert!(shown.contains("box") && !shown.contains(&hosts_token));

    near.call(TokenRevoke { id: full.access.id }).await.unwrap();
    assert_eq!(websocket::next_json(&mut socket).await.unwrap(), None);
    tokio::join!(finish(relay), finish(host));
}

#[tokio::test]
async fn a_relay_follows_no_chain_and_no_loop() {
    let ((a, at_a), (mut b, at_b), (c, _)) = tokio::join!(start(), start(), start());
    tokio::join!(join(&b, "a", &a), join(&b, "c", &c), join(&a, "b", &b));
    join(&a, "b-again", &b).await;
    join(&a, "itself", &a).await;
    add_host(&a, "c", &format!("{}/hosts/c", b.ready().url), &b.token().await.unwrap()).await;

    until_state(&at_a, "c", HostState::Refused).await;
    eventually("each server to be listed once", async || hosts(&at_a).await.names == ["b", "c"])
        .await;
    assert_eq!(through(&a, "c").await.err().unwrap().code, Code::Unreachable);
    assert_eq!(through(&a, "itself").await.err().unwrap().code, Code::NotFound);
    create(&at_b, &["cat"]).await;
    until_host(&at_a, "b", |host| host.terminals == Some(1)).await;
    b.kill(Signal::KILL).await.unwrap();
    until_state(&at_a, "b", HostState::Gone).await;
    assert_eq!(hosts(&at_a).await.names, ["b", "c"]);
    b.start().await.unwrap();
    assert_eq!(list(&through(&a, "b-again").await.unwrap()).await.len(), 1);
    until_state(&at_a, "b", HostState::Ok).await;
    assert_eq!(hosts(&at_a).await.names, ["b", "c"]);

    // One relay is a step that works.
    assert_eq!(cli(&a, &["stats", "--host", "b/c"]).await["pid"], c.ready().pid);
    assert_eq!(cli_error(&a, &["stats", "--host", "local/b/c"]).await.code, Code::InvalidParams);
    assert_eq!(cli(&a, &["host", "rm", "b/c"]).await["removed"], true);
    assert_eq!(cli(&a, &["host", "list", "b"]).await["hosts"].as_array().unwrap().len(), 1);
    tokio::join!(finish(a), finish(b), finish(c));
}

#[tokio::test]
async fn a_host_behind_tls_is_reached_only_with_a_trusted_certificate() {
    let (host, _) = start_with(builder().args(["--base-path", "/tools/term"])).await;
    let ((trusted, certificate), (untrusted, _)) =
        tokio::join!(Proxy::tls(host.address()), Proxy::tls(host.address()));
    let file = host.root().join("trusted.pem");
    std::fs::write(&file, certificate).unwrap();
    let (relay, near) = start_with(builder().env("SSL_CERT_FILE", file)).await;
    let token = host.token().await.unwrap();
    add_host(&relay, "good", &format!("{}/tools/term", trusted.url), &token).await;
    add_host(&relay, "bad", &untrusted.url, &token).await;

    let stats = through(&relay, "good").await.unwrap().call(ServerStats {}).await.unwrap();
    assert_eq!(stats.pid, host.ready().pid);
    assert!(
        until_state(&near, "bad", HostState::Gone).await.problem.unwrap().contains("certificate")
    );
    assert_eq!(untrusted.requests(), 0);
    tokio::join!(finish(relay), finish(host));
}
