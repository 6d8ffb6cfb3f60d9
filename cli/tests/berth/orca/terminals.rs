//! The CLI's terminal commands, and the page's tabs.

use berth_shared::methods::WorkspaceGet;
use berth_shared::workspace::{Direction, Pane};

use super::*;

#[tokio::test]
async fn a_script_drives_a_terminal_on_the_unix_socket() {
    let setup = Setup::start().await;
    let (server, here) = (&setup.server, json!({ "worktree": setup.main }));
    let call = async |method, params| local(server, method, params).await.unwrap();
    assert_eq!(
        code(local(server, "terminal.resolveActive", here.clone()).await),
        "no_active_terminal"
    );

    let command = "echo \"$ORCA_WORKTREE_ID\" >> ../ran; seq 3";
    let create = json!({ "worktree": setup.main, "command": command, "clientMutationId": "once" });
    let terminal = call("terminal.create", create.clone()).await["terminal"]["handle"].take();
    assert_eq!(call("terminal.create", create).await["terminal"]["handle"], terminal);
    assert_eq!(call("terminal.resolveActive", here.clone()).await["handle"], terminal);
    // Typed any sooner, the next line could be echoed between the numbers.
    wait_for_text(&setup.owner, &id(&terminal), r"^3\n").await;
    assert_responds(&setup.owner, &id(&terminal)).await;
    assert_eq!(format!("id:{}", run(&setup.path, "cat ../ran")), setup.main);

    let read = async |more| call("terminal.read", more).await["terminal"].take();
    let (mut cursor, mut paged) = (0, Vec::new());
    loop {
        let page = read(json!({ "terminal": terminal, "cursor": cursor, "limit": 2 })).await;
        paged.extend(page["tail"].as_array().unwrap().iter().cloned());
        cursor = page["nextCursor"].as_str().unwrap().parse().unwrap();
        if page["limited"] == false {
            break;
        }
    }
    assert!(
        paged.len() == cursor && paged.windows(3).any(|lines| lines == ["1", "2", "3"]),
        "{paged:?}"
    );
    assert_eq!(read(json!({ "terminal": terminal, "screen": true })).await["source"], "screen");
    assert_eq!(
        call("terminal.rename", json!({ "terminal": terminal, "title": "é" })).await["rename"]["title"],
        "é"
    );
    let busy = "until [ -e ../sampled ]; do :; done\r";
    send(&setup.owner, &id(&terminal), busy).await;
    eventually("a sample of its memory and processor time", async || {
        let used = call("diagnostics.memory", Value::Null).await;
        let session = &used["worktrees"][0]["sessions"][0];
        let figures = [&session["cpu"], &used["worktrees"][0]["cpu"], &used["totalCpu"]];
        session["sessionId"] == terminal && figures.iter().all(|cpu| cpu.as_f64() > Some(0.0))
    })
    .await;
    run(&setup.path, "touch ../sampled");
    assert_eq!(each(&call("worktree.ps", json!({})).await["worktrees"], "liveTerminalCount"), [1]);
    eventually("the counts", async || call("status.get", Value::Null).await["liveLeafCount"] == 1)
        .await;

    let exit = json!({ "terminal": terminal, "for": "exit" });
    let brief = json!({ "terminal": terminal, "for": "exit", "timeoutMs": 1 });
    assert_eq!(code(local(server, "terminal.wait", brief).await), "timeout");
    let send =
        json!({ "terminal": terminal, "text": "exit 7", "enter": true, "agentPrompt": true });
    assert_eq!(call("terminal.send", send.clone()).await["send"]["bytesWritten"], 7);
    assert_eq!(call("terminal.wait", exit).await["wait"]["exitCode"], 7);
    assert_eq!(code(local(server, "terminal.send", send).await), "terminal_exited");
    for handle in [&terminal, &terminal, &json!("t_never")] {
        assert_eq!(
            call("terminal.close", json!({ "terminal": handle })).await["close"]["handle"],
            *handle
        );
    }
    assert_eq!(call("terminal.list", here).await["terminals"], json!([]));
    setup.finish().await;
}

#[tokio::test]
async fn sends_on_one_socket_keep_their_order() {
    let mut setup = Setup::start().await;
    let terminal = create(&setup.owner, &["cat"]).await.id;
    let letters: String = ('a'..='z').chain('A'..='Z').collect();
    for letter in letters.chars().chain(['.']) {
        setup.remote.ask("terminal.send", json!({ "terminal": terminal, "text": letter })).await;
    }
    wait_for_text(&setup.owner, &terminal, "^.{53}").await;
    assert_eq!(read(&setup.owner, &terminal).await[0], letters + ".");
    setup.finish().await;
}

#[tokio::test]
async fn tabs_are_opened_split_moved_and_closed() {
    let mut setup = Setup::start().await;
    let (main, here) = (setup.main.clone(), json!({ "worktree": setup.main }));
    let events = setup.remote.ask("session.tabs.subscribe", here.clone()).await;
    let empty = setup.remote.answer(&events).await.unwrap();
    assert!(empty["type"] == "snapshot" && empty["tabs"] == json!([]), "{empty}");
    let first = setup.call("session.tabs.createTerminal", here.clone()).await["tab"].take();
    let second = setup.call("session.tabs.createTerminal", here.clone()).await["tab"].take();
    let tab = &first["parentTabId"];
    assert_eq!(
        code(setup.remote.call("terminal.resolveActive", here.clone()).await),
        "selector_ambiguous"
    );

    let split = json!({ "terminal": first["terminal"], "direction": "horizontal" });
    let beside = setup.call("terminal.split", split).await["split"]["handle"].take();
    let order = [first["terminal"].clone(), beside, second["terminal"].clone()];
    let update =
        setup.remote.event(&events, |event| each(&event["tabs"], "terminal") == order).await;
    assert!(update["snapshotVersion"].as_u64() > empty["snapshotVersion"].as_u64());
    let key = format!("{}:{}", tab.as_str().unwrap(), first["leafId"].as_str().unwrap());
    assert_eq!(
        setup.call("terminal.resolvePane", json!({ "paneKey": key })).await["terminal"]["handle"],
        order[0]
    );

    let mut root = update["tabs"][0]["parentLayout"]["root"].clone();
    root["ratio"] = json!(0.3);
    setup
        .call(
            "session.tabs.updatePaneLayout",
            json!({ "worktree": main, "tabId": tab, "root": root }),
        )
        .await;
    // A layout from before the split changes nothing.
    let stale = json!({ "worktree": main, "tabId": tab, "root": first["parentLayout"]["root"] });
    setup.call("session.tabs.updatePaneLayout", stale).await;
    let own = setup
        .owner
        .call(WorkspaceGet {})
        .await
        .unwrap()
        .tabs
        .into_iter()
        .find(|it| it.id.as_str() == tab);
    assert!(matches!(
        own.unwrap().root,
        Pane::Split { direction: Direction::Down, ratio: 0.3, .. }
    ));

    let tab_order = [&second["parentTabId"], tab];
    setup
        .call("session.tabs.move", json!({ "worktree": main, "tabId": tab, "tabOrder": tab_order }))
        .await;
    let tidy = json!({ "worktree": main, "tabId": tab, "reason": "cleanup" });
    assert_eq!(setup.call("session.tabs.closeLifecycle", tidy.clone()).await["refused"], true);
    let active = setup.call("session.tabs.activate", tidy.clone()).await;
    assert_eq!((&active["activeTabId"], &active["tabs"][0]["id"]), (&first["id"], &second["id"]));

    let program = identity(show(&setup.owner, &id(&order[1])).await.pid.unwrap());
    for method in ["session.tabs.close", "session.tabs.close", "session.tabs.closeLifecycle"] {
        assert_eq!(setup.call(method, tidy.clone()).await, json!({ "closed": true }));
    }
    assert!(!is_alive(&program));
    setup.remote.event(&events, |event| each(&event["tabs"], "terminal") == order[2..]).await;
    assert_eq!(setup.call("terminal.stop", here.clone()).await["stopped"], 1);
    setup.call("session.tabs.unsubscribe", here).await;
    setup.remote.event(&events, |event| event["type"] == "end").await;
    setup.finish().await;
}
