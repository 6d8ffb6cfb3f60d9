//! `terminal.multiplex` and `terminal.subscribe`.

use berth_shared::methods::TerminalRestart;

use super::*;

const TEXT: &str = "é日本😀";

#[tokio::test]
async fn text_is_numbered_in_utf16_units_through_a_reload_and_a_restart() {
    let mut setup = Setup::start().await;
    let terminal = setup.terminal("").await;
    let mut last_seq = 0;
    for round in 0..3 {
        let remote = &mut setup.remote;
        let multiplex = remote.ask("terminal.multiplex", json!({})).await;
        assert_eq!(remote.answer(&multiplex).await, Ok(json!({ "type": "ready" })));
        let mut pane = Pane::open(remote, 5, &terminal, 90).await;
        assert_eq!(remote.answer(&multiplex).await.unwrap()["type"], "subscribed");
        assert!(pane.start["cols"] == 90 && pane.seq >= last_seq, "{}", pane.start);
        assert_eq!(pane.text.contains(&format!("{TEXT}-42")), round > 0, "{:?}", pane.text);
        // The program writes one character in two halves.
        let line = format!(
            "echo {TEXT}-$((42 + {round})); printf '\\342\\202'; sleep 0.05; printf '\\254%s\\n' {round}\r"
        );
        remote.frame(7, 5, line).await;
        pane.shows(remote, &format!("€{round}")).await;
        assert!(pane.text.contains(&format!("{TEXT}-{}", 42 + round)));
        last_seq = pane.seq;
        if round == 1 {
            setup.owner = restart(&mut setup.server, Signal::KILL).await;
        }
        setup.remote = Remote::connect(&setup.server, &setup.offer).await;
    }
    setup.finish().await;
}

#[tokio::test]
async fn a_long_paste_arrives_once_though_snapshots_are_asked_for_and_the_client_leaves() {
    let mut setup = Setup::start().await;
    let file = setup.server.root().join("pasted");
    let script = format!("stty raw -echo; echo ready; head -c 300000 > {}", file.display());
    let terminal = json!(sh(&setup.owner, &script).await.id);
    let remote = &mut setup.remote;
    remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(remote, 1, &terminal, 90).await;
    pane.shows(remote, "ready").await;
    let pieces = ["0123456789", TEXT, "abcdefgh"].map(|piece| piece.repeat(10_000));
    for (request, piece) in (1..).zip(&pieces[..2]) {
        remote.frame(7, 1, piece).await;
        remote.frame(11, 1, json!({ "requestId": request })).await;
        pane.until(remote, |pane| pane.start["requestId"] == request).await;
    }
    remote.frame(7, 1, &pieces[2]).await;
    remote.frame(10, 1, "").await;
    wait_for_exit(&setup.owner, &id(&terminal)).await;
    assert!(std::fs::read_to_string(file).unwrap() == pieces.concat());
    setup.finish().await;
}

#[tokio::test]
async fn a_client_that_falls_behind_holds_up_no_program_and_ends_with_its_screen() {
    let mut setup = Setup::start().await;
    let terminal = json!(sh(&setup.owner, "read go; seq 200000; echo finished; cat").await.id);
    setup.remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(&mut setup.remote, 1, &terminal, 90).await;
    setup.remote.frame(7, 1, "\r").await;
    wait_for_text(&setup.owner, &id(&terminal), "finished").await;
    pane.shows(&mut setup.remote, "finished").await;
    assert!(pane.text.contains("200000") && pane.start["seq"] != 0);
    setup.finish().await;
}

#[tokio::test]
async fn the_viewer_that_claims_the_size_holds_the_other() {
    let mut setup = Setup::start().await;
    let (terminal, remote) = (json!(create(&setup.owner, &["cat"]).await.id), &mut setup.remote);
    let multiplex = remote.ask("terminal.multiplex", json!({})).await;
    Pane::open(remote, 1, &terminal, 100).await;
    let mut second = Pane::open(remote, 2, &terminal, 60).await;
    let is = |stream: u32, mode: &'static str, cols: u32| {
        move |event: &Value| {
            event["streamId"] == stream && event["mode"] == mode && event["cols"] == cols
        }
    };
    remote.event(&multiplex, is(1, "remote-desktop-fit", 60)).await;
    remote.frame(7, 2, "settled").await;
    second.shows(remote, "settled").await;
    remote.frame(14, 1, json!({ "cols": 100, "rows": 24 })).await;
    remote.event(&multiplex, is(1, "desktop-fit", 100)).await;
    second.until(remote, |pane| pane.start["cols"] == 100).await;
    setup.finish().await;
}

#[tokio::test]
async fn a_hidden_pane_leaves_the_size_alone_and_one_whose_shell_exits_ends() {
    let mut setup = Setup::start().await;
    let (terminal, remote) = (setup.terminal("").await, &mut setup.remote);
    let multiplex = remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(remote, 1, &terminal, 80).await;
    assert_eq!(pane.start["cols"], 120);
    remote.frame(8, 1, json!({ "cols": 100, "rows": 30 })).await;
    pane.until(remote, |pane| pane.start["cols"] == 100).await;
    remote.frame(7, 1, "exit 0\r").await;
    remote.event(&multiplex, |event| event["type"] == "end").await;
    setup.finish().await;
}

#[tokio::test]
async fn a_stream_follows_a_restart_and_ends_with_the_close() {
    let mut setup = Setup::start().await;
    let terminal = sh(&setup.owner, "echo run-$$; exit 3").await;
    wait_for_exit(&setup.owner, &terminal.id).await;
    let remote = &mut setup.remote;
    let multiplex = remote.ask("terminal.multiplex", json!({})).await;
    let mut pane = Pane::open(remote, 1, &json!(terminal.id), 80).await;
    pane.shows(remote, "run-").await;
    setup.owner.call(TerminalRestart { id: terminal.id.clone(), incarnation: None }).await.unwrap();
    pane.until(remote, |pane| pane.text.matches("run-").count() == 2).await;
    close(&setup.owner, &terminal.id).await;
    remote.event(&multiplex, |event| *event == json!({ "type": "end", "streamId": 1 })).await;

    remote.frame(9, 0, json!({ "streamId": 2, "terminal": "t_none" })).await;
    let error = remote.answer(&multiplex).await.unwrap();
    assert!(error["message"].as_str().unwrap().starts_with("terminal_handle_stale"), "{error}");
    assert_eq!(remote.answer(&multiplex).await, Ok(json!({ "type": "end", "streamId": 2 })));
    setup.finish().await;
}

#[tokio::test]
async fn one_terminal_can_be_followed_in_frames_or_in_events() {
    let mut setup = Setup::start().await;
    let terminal = sh(&setup.owner, "echo before; read line; echo got-$line; read line").await.id;
    wait_for_text(&setup.owner, &terminal, "before").await;
    let remote = &mut setup.remote;
    let events = remote.ask("terminal.subscribe", json!({ "terminal": terminal })).await;
    let first = remote.answer(&events).await.unwrap();
    assert!(
        first["type"] == "scrollback" && first["serialized"].as_str().unwrap().contains("before")
    );
    let asked = json!({ "terminal": terminal, "capabilities": { "terminalBinaryStream": 1 } });
    let frames = remote.ask("terminal.subscribe", asked).await;
    let mut pane =
        Pane::of(remote.answer(&frames).await.unwrap()["streamId"].as_u64().unwrap() as u32);

    remote
        .call("terminal.send", json!({ "terminal": terminal, "text": TEXT, "enter": true }))
        .await
        .unwrap();
    let (expected, mut seen) = (format!("got-{TEXT}"), String::new());
    pane.shows(remote, &expected).await;
    while !seen.contains(&expected) {
        seen += remote.answer(&events).await.unwrap()["chunk"].as_str().unwrap();
    }
    remote.call("terminal.unsubscribe", json!({ "subscriptionId": events })).await.unwrap();
    remote.event(&events, |event| event["type"] == "end").await;
    remote.frame(7, pane.stream, "\r").await;
    remote.event(&frames, |event| event["type"] == "end").await;
    setup.finish().await;
}
