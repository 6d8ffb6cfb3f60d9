//! Logging in, and the ways in which a token ends.

use std::time::Duration;

use berth_loadtest::websocket::{WebSocket, call, next_json};
use berth_shared::methods::{
    AuthLogin, ServerPing, TerminalAttach, TokenCreate, TokenList, TokenRevoke,
};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, limits};
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::*;
use crate::support::*;

async fn assert_turned_out(mut socket: WebSocket, reason: &str) {
    let farewell = next_json(&mut socket).await.unwrap().unwrap();
    assert!(farewell["id"].is_null() && farewell["error"]["data"]["code"] == "unauthorized");
    assert!(farewell["error"]["message"].as_str().unwrap().contains(reason), "{farewell}");
    let close = patiently("the close", socket.next()).await.unwrap().unwrap();
    assert!(matches!(&close, Message::Close(Some(it)) if u16::from(it.code) == 4401), "{close:?}");
}

async fn assert_refused(server: &Server, token: &str) {
    assert_eq!(server.remote(token).await.err().unwrap().code, Code::Unauthorized);
}

#[tokio::test]
async fn nothing_works_before_a_login() {
    let (server, _) = start().await;
    let methods = berth_shared::methods::Call::NAMES.iter();
    for method in methods.filter(|method| **method != "auth.login") {
        let mut socket = server.websocket(None).await.unwrap();
        let reply = call(&mut socket, method, json!({})).await.unwrap();
        assert_eq!(reply["error"]["data"]["code"], "unauthorized", "{method}");
        socket.send(Message::binary(vec![17; 17])).await.unwrap();
        assert_turned_out(socket, "has not logged in").await;
    }
    finish(server).await;
}

#[tokio::test]
async fn a_socket_that_talks_on_without_a_login_is_closed() {
    let (server, _) = start().await;
    let mut socket = server.websocket(None).await.unwrap();
    for _ in 0..limits::MESSAGES_BEFORE_LOGIN {
        socket.send(Message::text("{")).await.unwrap();
        let reply = next_json(&mut socket).await.unwrap().unwrap();
        assert_eq!(reply["error"]["data"]["code"], "parse_error");
    }
    socket.send(Message::text("{")).await.unwrap();
    assert_turned_out(socket, "has not logged in").await;
    finish(server).await;
}

#[tokio::test]
async fn a_revoked_token_loses_its_open_sockets_and_stays_revoked() {
    let (mut server, owner) = start().await;
    let id = shell(&owner).await.id;
    let (revoked, kept) = (issue(&owner, false, None).await, issue(&owner, false, None).await);
    let mut by_login = server.websocket(None).await.unwrap();
    call(&mut by_login, "auth.login", json!({ "token": revoked.token })).await.unwrap();
    let by_header = server.websocket(Some(&revoked.token)).await.unwrap();
    let viewer = server.remote(&revoked.token).await.unwrap();
    let _stream = viewer.attach(TerminalAttach::new(id.clone())).await.unwrap();
    let bystander = server.remote(&kept.token).await.unwrap();

    let revoke = TokenRevoke { id: revoked.access.id };
    assert!(owner.call(revoke.clone()).await.unwrap().revoked);
    assert_turned_out(by_login, "revoked").await;
    assert_turned_out(by_header, "revoked").await;
    assert_eq!(patiently("the viewer to go", viewer.ended()).await.code, Code::Unauthorized);
    assert_responds(&bystander, &id).await;
    let code = Some(code_in(&revoked.login_url).to_owned());
    let by_link = server.remote("").await.unwrap().call(AuthLogin { code, token: None }).await;
    assert_eq!(by_link.unwrap_err().code, Code::Unauthorized);

    for signal in [Signal::KILL, Signal::TERM] {
        let owner = restart(&mut server, signal).await;
        assert_refused(&server, &revoked.token).await;
        assert_responds(&server.remote(&kept.token).await.unwrap(), &id).await;
        assert!(!owner.call(revoke.clone()).await.unwrap().revoked);
        let mut listed = owner.call(TokenList {}).await.unwrap().tokens;
        assert!(listed[0].last_seen_at.take().is_some());
        listed[0].connected = false;
        assert_eq!(listed, std::slice::from_ref(&kept.access));
    }
    finish(server).await;
}

#[tokio::test]
async fn an_expiring_token_loses_its_socket_when_its_time_comes() {
    let (mut server, owner) = start().await;
    let expires = Some(Span(Duration::from_secs(4)));
    let token = owner.call(TokenCreate { expires, ..Default::default() }).await.unwrap();
    let socket = server.websocket(Some(&token.token)).await.unwrap();
    assert_turned_out(socket, "expired").await;
    assert!(Some(Timestamp::now()) >= token.access.expires_at);
    assert_refused(&server, &token.token).await;
    let owner = restart(&mut server, Signal::KILL).await;
    assert_refused(&server, &token.token).await;
    assert_eq!(owner.call(TokenList {}).await.unwrap().tokens, []);
    finish(server).await;
}

#[tokio::test]
async fn a_login_code_works_once_and_gives_a_token_that_lasts() {
    let (mut server, owner) = start().await;
    let guest = issue(&owner, true, None).await;
    let mut tokens = Vec::new();
    for (url, read_only) in [(&server.ready().login_url, false), (&guest.login_url, true)] {
        assert_refused(&server, code_in(url)).await;
        let redeem = async || {
            let login = AuthLogin { code: Some(code_in(url).to_owned()), token: None };
            server.remote("").await.unwrap().call(login).await
        };
        let (session, error) = match tokio::join!(redeem(), redeem()) {
            (Ok(session), Err(error)) | (Err(error), Ok(session)) => (session, error),
            both => panic!("{both:?}"),
        };
        assert_eq!((session.access.read_only, error.code), (read_only, Code::Unauthorized));
        tokens.push(session.token.unwrap());
    }
    restart(&mut server, Signal::KILL).await;
    for token in tokens {
        server.remote(&token).await.unwrap().call(ServerPing {}).await.unwrap();
    }
    finish(server).await;
}

#[tokio::test]
async fn bad_tokens_close_their_own_socket_and_never_block_a_good_one() {
    let (server, owner) = start().await;
    let (id, good) = (shell(&owner).await.id, server.token().await.unwrap());
    for round in 0..30 {
        assert_refused(&server, &format!("wrong{round}")).await;
        let mut socket = server.websocket(None).await.unwrap();
        for _ in 0..limits::LOGIN_ATTEMPTS {
            let reply = call(&mut socket, "auth.login", json!({ "token": "wrong" })).await.unwrap();
            assert_eq!(reply["error"]["message"], "the token is wrong, revoked or expired");
        }
        assert_turned_out(socket, "5 logins have failed").await;
        assert_responds(&server.remote(&good).await.unwrap(), &id).await;
    }
    finish(server).await;
}
