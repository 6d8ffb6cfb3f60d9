//! The status of a terminal, from what real programs print.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use berth_shared::workspace::{Change, Event};

use super::*;

async fn until_status(
    client: &Client,
    id: &TerminalId,
    state: StatusState,
    source: Source,
) -> Status {
    // From the list, which asks no worker: so the worker has told of it by itself.
    until(&format!("{state} by {source:?}"), async || {
        let status = list(client).await.into_iter().find(|one| one.id == *id)?.status;
        ((status.state, status.source) == (state, source)).then_some(status)
    })
    .await
}

#[tokio::test]
async fn each_sign_gives_its_status_with_its_source() {
    let (server, client) = start_with(with_berth()).await;
    let printed = |text: &str| format!("printf '{text}'; cat");
    let cases = [
        ("cat".to_owned(), StatusState::Unknown, Source::Process, None),
        ("true".to_owned(), StatusState::Ended, Source::Process, None),
        ("while sleep 0.2; do echo; done".to_owned(), StatusState::Working, Source::Output, None),
        (printed("text"), StatusState::Idle, Source::Output, None),
        (printed(r"\a"), StatusState::NeedsInput, Source::Bell, None),
        (
            printed(r"\033]9;May I?\a"),
            StatusState::NeedsInput,
            Source::Notification,
            Some("May I?"),
        ),
        (
            printed(r"\033]777;notify;A;B\a"),
            StatusState::NeedsInput,
            Source::Notification,
            Some("A: B"),
        ),
        (printed(r"\033]133;C\a"), StatusState::Working, Source::Shell, None),
        (printed(r"\033]133;C\a\033]133;A\a"), StatusState::Idle, Source::Shell, None),
        (printed(r"\033]0;✳ Fix it\a"), StatusState::Idle, Source::Title, None),
        (
            "berth agent report needs-input -m \"$(printf 'one\\n\\033two')\"; cat".to_owned(),
            StatusState::NeedsInput,
            Source::Report,
            Some("one two"),
        ),
        (
            "berth agent report working --ttl 10ms; cat".into(),
            StatusState::Unknown,
            Source::Report,
            None,
        ),
    ];
    let checks = cases.iter().map(async |(script, state, source, message)| {
        let terminal = sh(&client, script).await;
        let status = until_status(&client, &terminal.id, *state, *source).await;
        assert_eq!(status.message.as_deref(), *message, "{script}");
        assert!(status.since >= terminal.created_at, "{script}");
    });
    futures_util::future::join_all(checks).await;
    finish(server).await;
}

#[tokio::test]
async fn a_status_outlasts_the_gateway_and_ends_with_its_answer() {
    let (mut server, client) = start_with(with_berth()).await;
    let script = "read a; berth agent report needs_input; echo asked
        read a; berth agent report idle; read a";
    let id = sh(&client, script).await.id;
    send(&client, &id, "\r").await;
    let asked =
        client.call(wait_until(&id, StatusState::NeedsInput)).await.unwrap().terminal.status;
    // A report whose reply is lost is made again, and that could be after the answer.
    wait_for_text(&client, &id, "asked").await;
    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(until_status(&client, &id, StatusState::NeedsInput, Source::Report).await, asked);

    // A wait straight after the answer must not see the question that it answers.
    send(&client, &id, "\r").await;
    let next = AgentWait {
        states: None,
        idle: Some(Span(PATIENCE)),
        ..wait_until(&id, StatusState::Idle)
    };
    let done = client.call(next).await.unwrap().terminal.status;
    assert_eq!((done.state, done.source), (StatusState::Idle, Source::Report));
    let brief =
        AgentWait { timeout: Some(Span(Duration::ZERO)), ..wait_until(&id, StatusState::Working) };
    assert_eq!(client.call(brief).await.unwrap_err().code, Code::Timeout);
    send(&client, &id, "\r").await;
    let never = client.call(wait_until(&id, StatusState::NeedsInput)).await;
    assert_eq!(never.unwrap_err().code, Code::TerminalEnded);
    finish(server).await;
}

#[tokio::test]
async fn a_flood_of_signs_is_thinned_for_clients_and_writes_no_record() {
    let (server, client) = start_with(hasty()).await;
    let flood = r"read a; for i in $(seq 500); do printf '\033]9;%s\a' $i; sleep 0.001; done; cat";
    let id = sh(&client, flood).await.id;
    wait_for_commit(&server).await;
    let record = server.runtime_dir().mirror().join(format!("{id}.terminal"));
    // Held open, so that its inode is not used again.
    let before = std::fs::File::open(&record).unwrap();
    let mut events = client.subscribe().await.unwrap();
    patiently("a snapshot", events.recv()).await;
    let (began, mut count) = (Instant::now(), 0);
    send(&client, &id, "\r").await;
    loop {
        let Some(Event::Changes { changes, .. }) = patiently("a change", events.recv()).await
        else {
            panic!("the client fell behind")
        };
        count += 1;
        if matches!(&changes[0], Change::Terminal { terminal } if terminal.status.message.as_deref() == Some("500"))
        {
            break;
        }
    }
    assert!(count <= 2 + began.elapsed().as_millis() / 250, "{count} in {:?}", began.elapsed());
    wait_for_commit(&server).await;
    assert_eq!(record.metadata().unwrap().ino(), before.metadata().unwrap().ino());
    finish(server).await;
}

#[tokio::test]
async fn a_hook_never_fails_or_prints_and_a_plain_report_says_what_is_wrong() {
    let mut server = builder().prepare().unwrap();
    let hook = ["agent", "report", "idle", "--hook"];
    assert_eq!(cli_error(&server, &hook[..3]).await.code, Code::InvalidParams);
    for terminal in ["", "t_none"] {
        server.set_env("BERTH_TERMINAL_ID", terminal);
        let printed = server.run(&hook, b"not JSON").await.unwrap();
        assert!(printed.status.success() && (printed.stdout + &printed.stderr).is_empty());
    }
    let (server, client) = start().await;
    let id = create(&client, &["cat"]).await.id;
    let own = ["agent", "report", "ended", "--terminal", id.as_str()];
    assert_eq!(cli_error(&server, &own).await.code, Code::InvalidParams);
    // As Codex calls its `notify` program.
    let event = r#"{"type": "agent-turn-complete", "last-assistant-message": "Done"}"#;
    server.run(&[&hook[..], &["--terminal", id.as_str(), event]].concat(), b"").await.unwrap();
    assert_eq!(show(&client, &id).await.status.message.as_deref(), Some("Done"));
    let long = report(&client, &id, StatusState::Idle, &"é".repeat(100_000)).await;
    assert_eq!(long.message.unwrap(), "é".repeat(256));
    finish(server).await;
}

#[tokio::test]
async fn a_report_about_another_session_is_ignored_and_an_arrow_key_answers_nothing() {
    let (server, client) = start().await;
    let id = create(&client, &["cat"]).await.id;
    let hook = async |state: &str, session: &str| {
        let event =
            format!(r#"{{"session_id": "{session}", "last_assistant_message": "of {session}"}}"#);
        let args = ["agent", "report", state, "--hook", "--terminal", id.as_str()];
        server.run(&args, event.as_bytes()).await.unwrap();
        show(&client, &id).await.status.state
    };
    assert_eq!(hook("working", "outer").await, StatusState::Working);
    assert_eq!(hook("idle", "inner").await, StatusState::Working);
    assert_eq!(hook("needs_input", "outer").await, StatusState::NeedsInput);
    send(&client, &id, "\x1b[A\x1b[<64;1;1M").await;
    assert_eq!(show(&client, &id).await.status.state, StatusState::NeedsInput);
    assert_eq!(hook("idle", "outer").await, StatusState::Idle);
    assert_eq!(cli(&server, &["agent", "result", id.as_str()]).await["text"], "of outer");

    // What is cleared is gone for every reader.
    send(&client, &id, "\x1b[3Jcleared\r").await;
    let result = async || client.call(AgentResult { id: id.to_string() }).await.is_err();
    eventually("the answer to go", result).await;
    finish(server).await;
}
