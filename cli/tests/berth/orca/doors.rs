//! Pairing, handshakes, and what each token may do.

use std::os::unix::fs::PermissionsExt;

use berth_loadtest::websocket::WebSocket;
use berth_shared::methods::WorkspaceGet;
use berth_shared::{Code, limits};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::*;

async fn close_code(socket: &mut WebSocket) -> u16 {
    loop {
        if let Message::Close(frame) = patiently("a close", socket.next()).await.unwrap().unwrap() {
            return frame.unwrap().code.into();
        }
    }
}

#[tokio::test]
async fn without_the_flag_there_is_no_door() {
    let (server, _owner) = start().await;
    assert_eq!(server.get("/orca").await.unwrap().status, 404);
    assert!(!server.runtime_dir().orca().exists());
    assert_eq!(cli_error(&server, &["orca", "pair"]).await.code, Code::InvalidConfig);
    assert_eq!(cli(&server, &["token", "list"]).await["tokens"], json!([]));
    finish(server).await;
}

#[tokio::test]
async fn a_bad_handshake_is_closed_with_its_code() {
    let (server, _owner) = start_with(with_orca()).await;
    let offer = pair(&server, &[]).await;
    let mut silent = Remote::dial(&server).await;
    let hello =
        |key: &str| Message::text(json!({ "type": "e2ee_hello", "publicKeyB64": key }).to_string());
    let request = Message::text(r#"{"id":"1","method":"status.get"}"#);
    for first in
        [Message::text("{"), Message::binary(vec![0; 64]), hello("c2hvcnQ="), request.clone()]
    {
        let mut socket = Remote::dial(&server).await;
        socket.send(first).await.unwrap();
        assert_eq!(close_code(&mut socket).await, 4001);
    }
    let mut unsealed = Remote::greet(&server, &offer).await;
    unsealed.socket.send(request.clone()).await.unwrap();
    assert_eq!(unsealed.receive().await, Received::Closed(Some(4001)));
    for (second, code) in [
        (json!({ "type": "e2ee_auth", "deviceToken": "wrong" }), "unauthorized"),
        (
            json!({ "id": "1", "method": "status.get", "deviceToken": offer["deviceToken"] }),
            "bad_auth",
        ),
    ] {
        let mut remote = Remote::greet(&server, &offer).await;
        remote.send(second).await;
        assert_eq!(
            remote.receive().await,
            Received::Json(json!({ "type": "e2ee_error", "error": { "code": code } }))
        );
        assert_eq!(remote.receive().await, Received::Closed(Some(4001)));
    }
    let mut garbled = Remote::connect(&server, &offer).await;
    for _ in 0..5 {
        garbled.socket.send(request.clone()).await.unwrap();
    }
    assert_eq!(garbled.receive().await, Received::Closed(Some(4003)));
    assert_eq!(close_code(&mut silent).await, 4002);
    finish(server).await;
}

#[tokio::test]
async fn a_pairing_outlives_a_reboot_and_ends_with_its_token() {
    let (mut server, _owner) = start_with(with_orca()).await;
    let offer = pair(&server, &["--name", "laptop"]).await;
    assert_eq!(offer["endpoint"], format!("ws://{}/orca", server.address()));
    let before =
        Remote::connect(&server, &offer).await.call("status.get", Value::Null).await.unwrap();
    assert_eq!(
        (&before["graphStatus"], &before["runtimeProtocolVersion"]),
        (&json!("ready"), &json!(3))
    );

    server.kill(Signal::TERM).await.unwrap();
    std::fs::remove_dir_all(&server.runtime_dir().0).unwrap();
    server.start().await.unwrap();
    loaded(&server).await;
    let mut remote = Remote::connect(&server, &offer).await;
    assert_ne!(
        remote.call("status.get", Value::Null).await.unwrap()["runtimeId"],
        before["runtimeId"]
    );

    let tokens = &cli(&server, &["token", "list"]).await["tokens"];
    assert_eq!(
        (each(tokens, "id"), each(tokens, "name")),
        (vec![offer["id"].clone()], vec![json!("laptop")])
    );
    cli(&server, &["token", "revoke", offer["id"].as_str().unwrap()]).await;
    assert_eq!(remote.receive().await, Received::Closed(Some(4001)));

    let printed = server.run(&["orca", "pair"], b"").await.unwrap().stdout;
    assert!(printed.contains("orca://pair?code=") && printed.contains('▄'), "{printed}");
    finish(server).await;
}

#[tokio::test]
async fn the_unix_socket_wants_its_token_and_comes_back_if_removed() {
    let (server, _owner) = start_with(with_orca()).await;
    let folder =
        PathBuf::from(cli(&server, &["orca", "path"]).await["userDataPath"].as_str().unwrap());
    let mode = folder.join("orca-runtime.json").metadata().unwrap().permissions().mode();
    assert_eq!((mode & 0o777, server.config_home().join("orca").exists()), (0o600, false));

    let long = vec![b' '; limits::MESSAGE_BYTES + 1];
    for (line, id, code) in [
        (&br#"{"id":"a","method":"status.get"}"#[..], "a", "unauthorized"),
        (br#"{"id":"a","method":"repo.list","authToken":"wrong"}"#, "a", "unauthorized"),
        (br#"{"id":"a"}"#, "a", "bad_request"),
        (b"\xff", "unknown", "bad_request"),
        (&long, "unknown", "request_too_large"),
    ] {
        let reply = exchange(&server, line).await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(id), &json!(code)));
    }
    for (method, params, expected) in [
        ("linear.status", json!({}), "method_not_found"),
        ("terminal.multiplex", json!({}), "method_not_supported"),
        ("repo.add", json!("text"), "invalid_argument"),
        ("repo.show", json!({ "repo": "none" }), "repo_not_found"),
        ("worktree.list", json!({ "limit": 0 }), "invalid_limit"),
        ("worktree.show", json!({ "worktree": "none" }), "selector_not_found"),
        ("terminal.read", json!({ "terminal": "t_none" }), "terminal_handle_stale"),
    ] {
        assert_eq!(code(local(&server, method, params).await), expected, "{method}");
    }

    std::fs::rename(&folder, folder.with_extension("old")).unwrap();
    until("the file to come back", async || metadata(&server)).await;
    assert_eq!(local(&server, "repo.list", Value::Null).await, Ok(json!({ "repos": [] })));
    finish(server).await;
}

#[tokio::test]
async fn a_read_only_token_watches_and_changes_nothing() {
    let mut setup = Setup::start().await;
    let (terminal, other) =
        (setup.terminal("echo shown-$((6 * 7))").await, setup.terminal("").await);
    let tab =
        setup.call("terminal.show", json!({ "terminal": terminal })).await["terminal"]["tabId"]
            .take();
    let mut guest =
        Remote::connect(&setup.server, &pair(&setup.server, &["--read-only"]).await).await;
    let tabs = setup.owner.call(WorkspaceGet {}).await.unwrap().tabs;

    let params = json!({
        "terminal": terminal, "worktree": setup.main, "repo": "app", "path": setup.path, "tabId": tab,
        "name": "new", "ref": "main", "text": "intruding\r", "relativePath": "a", "filePath": "a",
        "length": 1, "tabOrder": [tab], "viewport": { "cols": 50, "rows": 10 }, "runHooks": true,
    });
    let forbidden = "repo.add repo.rm repo.setBaseRef repo.searchRefs repo.hooksCheck worktree.create \
        worktree.rm terminal.create terminal.split terminal.send terminal.rename terminal.close \
        terminal.closeTab terminal.stop terminal.updateViewport session.tabs.createTerminal \
        session.tabs.close session.tabs.move files.browseServerDir files.readDir files.list \
        files.listAll files.read files.readPreview files.readChunk git.status git.diff";
    for method in forbidden.split_whitespace() {
        assert_eq!(code(guest.call(method, params.clone()).await), "forbidden", "{method}");
    }
    // Its client asks for these as it opens.
    assert_eq!(guest.call("preflight.check", json!({})).await.unwrap()["git"]["installed"], true);
    assert_eq!(guest.call("preflight.detectAgents", json!({})).await.unwrap(), json!([]));
    let comment = json!({ "worktree": setup.main, "comment": "mine" });
    assert_eq!(code(guest.call("worktree.set", comment).await), "forbidden");

    let multiplex = guest.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(&mut guest, 1, &terminal, 50).await;
    pane.shows(&mut guest, "shown-42").await;
    guest.frame(14, 1, json!({ "cols": 50, "rows": 10 })).await;
    guest.frame(7, 1, "intruding\r").await;
    guest.event(&multiplex, |event| event["message"] == "this token is read-only").await;
    assert_responds(&setup.owner, &id(&terminal)).await;
    assert!(!read(&setup.owner, &id(&terminal)).await.concat().contains("intruding"));
    assert_eq!(show(&setup.owner, &id(&terminal)).await.cols, 120);
    assert_eq!(setup.owner.call(WorkspaceGet {}).await.unwrap().tabs, tabs);

    let mut narrow = setup.offer.clone();
    let create = ["token", "create", "--terminal", other.as_str().unwrap()];
    narrow["deviceToken"] = cli(&setup.server, &create).await["token"].take();
    let mut guest = Remote::connect(&setup.server, &narrow).await;
    assert_eq!(
        each(&guest.call("terminal.list", json!({})).await.unwrap()["terminals"], "handle"),
        [other]
    );
    assert_eq!(code(guest.call("terminal.read", params).await), "forbidden");
    setup.finish().await;
}

#[tokio::test]
async fn a_paired_client_does_not_give_way_to_connections_that_never_log_in() {
    let mut server = builder().args(["--orca"]).prepare().unwrap();
    server.start_with(serve_through(&server, "prlimit", &["--nofile=256"])).await.unwrap();
    let offer = pair(&server, &[]).await;
    let mut paired = Remote::connect(&server, &offer).await;
    let mut strangers = Vec::new();
    for _ in 0..300 {
        strangers.push(Remote::dial(&server).await);
    }
    paired.call("status.get", json!({})).await.unwrap();
    Remote::connect(&server, &offer).await.call("status.get", json!({})).await.unwrap();
    finish(server).await;
}
