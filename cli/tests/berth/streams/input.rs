//! Input arrives whole, in order and once.

use berth_shared::Code;
use berth_shared::frame::End;
use berth_shared::limits::{FRAME_DATA_BYTES, INPUT_WINDOW};
use berth_shared::methods::TerminalSend;

use super::viewer::Viewer;
use super::*;

/// A terminal whose program copies its input, unaltered, to the file `typed`.
async fn recorder(client: &Client, modes: &str) -> TerminalId {
    let id = scripted(client, &format!("stty raw; printf '{modes}raw'; cat >typed")).await;
    wait_for_text(client, &id, "raw").await;
    id
}

#[tokio::test]
async fn a_large_paste_waits_for_a_program_that_reads_late_while_output_moves() {
    let (server, client) = start().await;
    let script = r"stty raw; until [ -e go ]; do printf 'tick %d\r\n' $((++n)); sleep 0.02; done
        cat >typed";
    let id = scripted(&client, script).await;
    let mut viewer = Viewer::join(&client, &id).await;
    viewer.until_shown("tick").await;
    let paste: Vec<u8> = (0..1u32 << 18).flat_map(u32::to_le_bytes).collect();
    let mut released = false;
    for frame in paste.chunks(FRAME_DATA_BYTES) {
        let fits = |viewer: &Viewer| {
            (viewer.typed - viewer.acknowledged) as usize + frame.len() <= INPUT_WINDOW
        };
        if !released && !fits(&viewer) {
            let ticks = viewer.output.len() + 200;
            viewer.until("more ticks", |viewer| viewer.output.len() > ticks).await;
            if !fits(&viewer) {
                std::fs::write(server.home().join("go"), "").unwrap();
                released = true;
            }
        }
        viewer.until("room for input", fits).await;
        viewer.type_in(frame).await;
    }
    assert!(released, "the paste was never held back");
    assert!(written(&server, "typed", paste.len()).await == paste);
    finish(server).await;
}

#[tokio::test]
async fn keys_arrive_once_whether_the_link_drops_before_or_after_them() {
    let (mut server, client) = start().await;
    let id = recorder(&client, "").await;
    let mut viewer = Viewer::join(&server.client().await.unwrap(), &id).await;

    // They arrive, and the acknowledgement is lost.
    viewer.type_in("one ").await;
    written(&server, "typed", 4).await;
    viewer.reattach(&client).await;
    assert_eq!(viewer.acknowledged, 4);
    viewer.typed = 0;
    viewer.type_through("one two ").await;

    // They are lost with the gateway.
    server.signal(Signal::STOP).unwrap();
    let gateway = procfs::process::Process::new(server.gateway().pid.cast_signed()).unwrap();
    eventually("the gateway to stop", async || {
        gateway.tasks().unwrap().flatten().flat_map(|task| task.stat()).all(|it| it.state == 'T')
    })
    .await;
    viewer.type_in("three ").await;
    let client = restart(&mut server, Signal::KILL).await;
    viewer.reattach(&client).await;
    assert_eq!(viewer.acknowledged, 8);
    viewer.type_through("three ").await;

    viewer.typed += 1;
    viewer.type_in("after a gap").await;
    let End::Refused { error } = viewer.until_end().await else { panic!("{:?}", viewer.end) };
    assert_eq!(error.message, "input skips from byte 14 to byte 15");
    send(&client, &id, ".").await;
    assert_eq!(written(&server, "typed", 15).await, b"one two three .");
    finish(server).await;
}

#[tokio::test]
async fn input_beyond_the_window_is_visibly_refused() {
    let (server, client) = start().await;
    let id = scripted(&client, "stty raw; echo raw; exec sleep 600").await;
    wait_for_text(&client, &id, "raw").await;
    let mut viewer = Viewer::join(&client, &id).await;
    // More than the window and the PTY hold together.
    for _ in 0..6 {
        viewer.type_in([b'x'; FRAME_DATA_BYTES]).await;
    }
    let End::Refused { error } = viewer.until_end().await else { panic!("{:?}", viewer.end) };
    assert_eq!(error.code, Code::LimitReached);
    finish(server).await;
}

#[tokio::test]
async fn sends_that_do_not_wait_for_their_replies_stay_in_order() {
    let (server, client) = start().await;
    let id = recorder(&client, "").await;
    // A long one takes longer on its way than the short one behind it.
    let padding = |n| if n % 10 == 0 { 20_000 } else { 0 };
    let texts: Vec<_> = (0..200).map(|n| format!("{n}{},", " ".repeat(padding(n)))).collect();
    let mut socket = server.websocket(Some(&server.token().await.unwrap())).await.unwrap();
    for (text, number) in texts.iter().zip(1..) {
        let params = serde_json::json!({ "id": id, "text": text });
        let request = berth_shared::rpc::request(number, "terminal.send", &params);
        futures_util::SinkExt::send(&mut socket, request.into()).await.unwrap();
    }
    let all = texts.concat();
    assert!(written(&server, "typed", all.len()).await == all.as_bytes());
    finish(server).await;
}

#[tokio::test]
async fn named_keys_follow_the_modes_of_the_program() {
    let (server, client) = start().await;
    let names = ["up", "ctrl-c", "shift-tab", "alt-x", "f5", "ctrl-left", "escape", "enter"];
    for (modes, expected) in [
        ("", "text\x1b[A\x03\x1b[Z\x1bx\x1b[15~\x1b[1;5D\x1b\r"),
        (r"\e[?1h", "text\x1bOA\x03\x1b[Z\x1bx\x1b[15~\x1b[1;5D\x1b\r"),
        (r"\e[>1u", "text\x1b[A\x1b[99;5u\x1b[9;2u\x1b[120;3u\x1b[15~\x1b[1;5D\x1b[27u\r"),
    ] {
        let id = recorder(&client, modes).await;
        let press = |names: &[&str]| TerminalSend {
            keys: Some(names.iter().map(|&name| name.to_owned()).collect()),
            ..TerminalSend::text(id.clone(), "text")
        };
        let error = client.call(press(&["up", "hyper-q"])).await.unwrap_err();
        assert!(error.code == Code::InvalidParams && error.message.contains("hyper-q"), "{error}");
        client.call(press(&names)).await.unwrap();
        assert_eq!(
            String::from_utf8(written(&server, "typed", expected.len()).await).unwrap(),
            expected
        );
        std::fs::remove_file(server.home().join("typed")).unwrap();
    }
    finish(server).await;
}

fn submitting(id: &TerminalId, text: &str) -> TerminalSend {
    TerminalSend { submit: Some(true), ..TerminalSend::text(id.clone(), text) }
}

#[tokio::test]
async fn a_submitted_prompt_gets_its_enter_only_once_it_is_drawn() {
    let (server, client) = start().await;
    let prompt = "a long prompt\n".repeat(200);
    let paste = format!("\x1b[200~{prompt}\x1b[201~");
    // Like a coding agent, it is busy at first, and throws away the keys that come before it has
    // drawn the paste.
    let script = format!(
        r"stty raw; printf '\e[?2004hraw'; sleep 0.3; printf thinking; sleep 0.5
        dd bs={} count=1 iflag=fullblock of=pasted status=none
        sleep 0.4; stty min 0; cat >ignored; stty min 1; printf 'drawn: [Pasted text]'; head -c 1 >key",
        paste.len()
    );
    let id = scripted(&client, &script).await;
    wait_for_text(&client, &id, "raw").await;
    client.call(submitting(&id, &prompt)).await.unwrap();
    wait_for_text(&client, &id, "drawn").await;
    assert_eq!(written(&server, "ignored", 0).await, b"");
    assert_eq!(written(&server, "key", 1).await, b"\r");
    assert!(written(&server, "pasted", 0).await == paste.as_bytes());
    finish(server).await;
}

#[tokio::test]
async fn a_prompt_that_is_never_read_does_not_hold_back_an_interrupt() {
    let (server, client) = start().await;
    for typed in [true, false] {
        let id = scripted(&client, "stty -icanon echo; echo hung; exec sleep 600").await;
        wait_for_text(&client, &id, "hung").await;
        let mut viewer = Viewer::join(&client, &id).await;
        // The echo shows that the prompt is in the terminal, and so that its Enter is waiting.
        let submit = tokio::spawn({
            let (client, id) = (server.client().await.unwrap(), id.clone());
            async move { client.call(submitting(&id, "prompt")).await }
        });
        viewer.until_shown("prompt").await;
        match typed {
            true => viewer.type_in("\x03").await,
            false => send(&client, &id, "\x03").await,
        }
        let exit = wait_for_exit(&client, &id).await.exit.unwrap();
        assert_eq!(exit.signal.as_deref(), Some("SIGINT"));
        assert_eq!(submit.await.unwrap().unwrap_err().code, Code::NotTaken);
    }
    finish(server).await;
}

#[tokio::test]
async fn a_line_longer_than_the_kernel_holds_reaches_a_program_that_reads_lines() {
    let (server, client) = start().await;
    let id = scripted(&client, r#"while read -r line; do echo "$line"; done >typed"#).await;
    let line = |length: usize| format!("{}{}\n", "é".repeat(length / 2), "x".repeat(length % 2));
    let mut expected = [4079, 4080, 4081, 4095, 4096, 6000, 60_000].map(line).concat();
    send(&client, &id, &expected).await;
    send(&client, &id, "sent\n").await;
    expected.push_str("sent\n");
    eventually("the last line", async || {
        std::fs::read(server.home().join("typed")).is_ok_and(|typed| typed.ends_with(b"sent\n"))
    })
    .await;
    assert!(written(&server, "typed", 0).await == expected.as_bytes());

    let pasted = line(9000);
    Viewer::join(&client, &id).await.type_through(&pasted).await;
    expected.push_str(&pasted);
    assert!(written(&server, "typed", expected.len()).await == expected.as_bytes());
    finish(server).await;
}
