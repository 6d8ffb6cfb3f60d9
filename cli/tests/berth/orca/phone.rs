//! A phone: its token, the second handshake, display modes, open files and notifications.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_gateway::orca::wire::counted::{self, Direction, Kind};
use berth_loadtest::websocket;
use berth_shared::Code;
use berth_shared::ipc::record::Record;
use berth_shared::status::StatusState;
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::*;

async fn phone(setup: &Setup) -> Remote {
    Remote::connect(&setup.server, &pair(&setup.server, &["--mobile"]).await).await
}

#[tokio::test]
async fn a_phones_token_has_the_phones_methods_and_no_other_door() {
    let mut setup = Setup::start().await;
    let offer = pair(&setup.server, &["--mobile"]).await;
    assert_eq!(offer["scope"], "mobile");
    setup.crash().await;
    let mut phone = Remote::connect(&setup.server, &offer).await;
    assert_eq!(phone.call("status.get", Value::Null).await.unwrap()["deviceScope"], "mobile");
    let params =
        json!({ "worktree": setup.main, "relativePath": "a", "content": "x", "repo": "app" });
    phone.call("files.read", params.clone()).await.unwrap();
    for method in [
        "files.write",
        "files.delete",
        "files.watch",
        "repo.rm",
        "terminal.stop",
        "orchestration.runList",
    ] {
        assert_eq!(code(phone.call(method, params.clone()).await), "forbidden", "{method}");
    }
    let token = offer["deviceToken"].as_str().unwrap();
    let request =
        json!({ "id": "1", "authToken": token, "method": "files.write", "params": params });
    assert_eq!(
        exchange(&setup.server, request.to_string().as_bytes()).await["error"]["code"],
        "forbidden"
    );
    assert_eq!(setup.server.remote(token).await.err().unwrap().code, Code::Unauthorized);
    assert_eq!(run(&setup.path, "cat a"), "one");
    setup.finish().await;
}

/// The cryptography is the server's own here. A unit test compares that with Orca's.
#[tokio::test]
async fn after_the_second_handshake_output_and_replies_come_in_the_order_of_their_numbers() {
    const CALLS: usize = 40;
    let mut setup = Setup::start().await;
    run(&setup.path, "seq 60000 > long");
    let terminal = setup.terminal("seq 200000; echo end-$((6 * 7))").await;
    let stored = std::fs::read(setup.server.runtime_dir().mirror().join("server.key")).unwrap();
    let Ok(Record::ServerKey(secret)) = serde_json::from_slice(&stored) else { panic!("no key") };
    let hello = json!({
        "type": "e2ee_hello",
        "v": 2,
        "clientPublicKeyB64": BASE64_STANDARD.encode([9; 32]),
        "clientNonceB64": BASE64_STANDARD.encode([1; 32]),
        "capabilities": { "framing": [2], "payloadKinds": ["text", "binary"] },
        "context": { "protocol": "orca-mobile-e2ee", "initiator": "mobile", "responder": "desktop", "transport": "direct" },
    });
    let mut socket = Remote::dial(&setup.server).await;
    socket.send(Message::text(hello.to_string())).await.unwrap();
    let ready = websocket::next_json(&mut socket).await.unwrap().unwrap();
    assert_eq!(ready["desktopPublicKeyB64"], setup.offer["publicKeyB64"]);
    let nonce = BASE64_STANDARD.decode(ready["desktopNonceB64"].as_str().unwrap()).unwrap();
    let (keys, _) = counted::accept(secret, &hello, nonce.try_into().unwrap()).unwrap();

    let auth = json!({ "type": "e2ee_auth", "v": 2, "deviceToken": setup.offer["deviceToken"], "transcriptHashB64": keys.transcript });
    let subscribe = json!({ "terminal": terminal, "capabilities": { "terminalBinaryStream": 1 } });
    let read = json!({ "worktree": setup.main, "relativePath": "long" });
    let calls = ["files.read", "status.get"].repeat(CALLS / 2).into_iter();
    let requests =
        [auth, json!({ "id": "stream", "method": "terminal.subscribe", "params": subscribe })]
            .into_iter()
            .chain(calls.map(|method| json!({ "id": "call", "method": method, "params": read })));
    for (request, count) in requests.zip(0..) {
        let sealed =
            keys.seal(Direction::ToServer, Kind::Text, count, request.to_string().as_bytes());
        socket.send(Message::text(BASE64_STANDARD.encode(sealed))).await.unwrap();
    }
    let (mut count, mut replies, mut output) = (0, Vec::<Value>::new(), Vec::new());
    while replies.len() <= CALLS || !String::from_utf8_lossy(&output).contains("end-42") {
        let open = |kind, sealed: &[u8]| {
            keys.open(Direction::ToClient, kind, count, sealed).expect("it is next")
        };
        match patiently("a message", socket.next()).await.unwrap().unwrap() {
            Message::Binary(sealed) => {
                output.drain(..output.len().saturating_sub(200));
                output.extend(&open(Kind::Binary, &sealed)[16..]);
            }
            Message::Text(text) => {
                let reply: Value = serde_json::from_slice(&open(
                    Kind::Text,
                    &BASE64_STANDARD.decode(text).unwrap(),
                ))
                .unwrap();
                replies.extend((count == 0 || reply["id"] == "call").then_some(reply));
            }
            _ => continue,
        }
        count += 1;
        if output.windows(6).any(|it| it == b"end-42") {
            output = b"end-42".to_vec();
        }
    }
    assert_eq!(
        replies[0],
        json!({ "type": "e2ee_authenticated", "v": 2, "transcriptHashB64": keys.transcript })
    );
    assert!(replies[1..].iter().all(|reply| reply["ok"] == true));
    setup.finish().await;
}

#[tokio::test]
async fn a_phone_switches_between_its_own_size_and_the_desktops() {
    let mut setup = Setup::start().await;
    let terminal = setup.terminal("").await;
    setup
        .call(
            "terminal.updateViewport",
            json!({ "terminal": terminal, "viewport": { "cols": 150, "rows": 40 } }),
        )
        .await;
    let mut phone = phone(&setup).await;
    let small = json!({
        "terminal": terminal,
        "viewport": { "cols": 45, "rows": 20 },
        "client": { "id": "a", "type": "mobile" },
        "capabilities": { "terminalBinaryStream": 1 },
    });
    let subscribe = async |phone: &mut Remote| {
        let stream = phone.ask("terminal.subscribe", small.clone()).await;
        Pane::of(
            phone.event(&stream, |it| it["type"] == "subscribed").await["streamId"]
                .as_u64()
                .unwrap() as u32,
        )
    };
    let is = |mode: &'static str, cols: u32| {
        move |pane: &Pane| pane.start["displayMode"] == mode && pane.start["cols"] == cols
    };
    let mut pane = subscribe(&mut phone).await;
    pane.until(&mut phone, is("auto", 45)).await;
    phone
        .call("terminal.setDisplayMode", json!({ "terminal": terminal, "mode": "desktop" }))
        .await
        .unwrap();
    pane.until(&mut phone, is("desktop", 150)).await;

    // Neither a turn of the phone nor a new stream takes the size back.
    assert_eq!(
        phone.call("terminal.updateViewport", small.clone()).await.unwrap()["applied"],
        false
    );
    let mut pane = subscribe(&mut phone).await;
    pane.until(&mut phone, is("desktop", 150)).await;
    let auto = json!({ "terminal": terminal, "mode": "auto", "viewport": small["viewport"] });
    phone.call("terminal.setDisplayMode", auto).await.unwrap();
    pane.until(&mut phone, is("auto", 45)).await;
    setup.finish().await;
}

#[tokio::test]
async fn files_and_diffs_open_as_tabs_that_only_phones_see() {
    let mut setup = Setup::start().await;
    let mut phone = phone(&setup).await;
    let worktree = setup.main.clone();
    let file = |path: &str| json!({ "worktree": worktree, "relativePath": path, "staged": true });
    for (method, path) in
        [("files.open", "a"), ("files.openDiff", "src/b"), ("files.openDiff", "src/b")]
    {
        assert_eq!(phone.call(method, file(path)).await.unwrap()["opened"], true);
    }
    assert_eq!(code(phone.call("files.open", file("none")).await), "selector_not_found");
    let tabs = phone.call("session.tabs.list", file("")).await.unwrap()["tabs"].take();
    assert_eq!(each(&tabs, "diffSource"), [Value::Null, json!("staged")]);
    assert_eq!(setup.in_main("session.tabs.list", json!({})).await["tabs"], json!([]));
    let diff = json!({ "worktree": worktree, "tabId": tabs[1]["id"] });
    assert_eq!(
        phone.call("session.tabs.activate", diff.clone()).await.unwrap()["activeTabId"],
        tabs[1]["id"]
    );
    phone.call("session.tabs.close", diff).await.unwrap();
    assert_eq!(
        each(&phone.call("session.tabs.list", file("")).await.unwrap()["tabs"], "relativePath"),
        ["a"]
    );
    setup.finish().await;
}

#[tokio::test]
async fn a_phone_is_told_of_questions_and_finished_agents_and_catches_up() {
    let mut setup = Setup::start().await;
    let (shell, agent) = (setup.terminal("").await, setup.idle_agent().await);
    let mut phone = phone(&setup).await;
    let events = phone.ask("notifications.subscribe", json!({})).await;
    let ready = phone.answer(&events).await.unwrap();
    setup.report(&agent, StatusState::NeedsInput, "May I?").await;
    let asked = phone.event(&events, |it| it["body"] == "May I?").await;
    assert_eq!(asked["worktreeId"], setup.main.strip_prefix("id:").unwrap());
    setup.report(&agent, StatusState::Working, "").await;
    let dismissed = phone.answer(&events).await.unwrap();
    assert!(
        dismissed["type"] == "dismiss" && dismissed["notificationId"] == asked["notificationId"],
        "{dismissed}"
    );
    phone
        .call("notifications.unsubscribe", json!({ "subscriptionId": ready["subscriptionId"] }))
        .await
        .unwrap();

    setup.report(&agent, StatusState::Idle, "All done").await;
    let since = json!({ "lastSeenSeq": dismissed["notificationSeq"], "epoch": ready["epoch"] });
    let missed = until("the event", async || {
        phone.call("notifications.getMissedSince", since.clone()).await.unwrap()["notifications"]
            .get(0)
            .cloned()
    })
    .await;
    assert!(
        missed["body"] == "All done" && missed["title"].as_str().unwrap().ends_with("has finished"),
        "{missed}"
    );

    let guest =
        cli(&setup.server, &["token", "create", "--terminal", shell.as_str().unwrap()]).await;
    let offer =
        json!({ "publicKeyB64": setup.offer["publicKeyB64"], "deviceToken": guest["token"] });
    let mut guest = Remote::connect(&setup.server, &offer).await;
    let all =
        guest.call("notifications.getMissedSince", json!({ "lastSeenSeq": 0 })).await.unwrap();
    assert_eq!(all["notifications"], json!([]));
    setup.finish().await;
}
