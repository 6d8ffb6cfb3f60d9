//! Messages to programs that have no profile: each arrives once, whole, and only when it can be taken.

use berth_shared::message::MessageState::{self, Delivered, Failed, Queued};

use super::*;

async fn fates(client: &Client, id: &TerminalId) -> Vec<MessageState> {
    show(client, id).await.messages.iter().map(|message| message.state).collect()
}

#[tokio::test]
async fn messages_wait_for_a_reader_outlive_the_gateway_and_arrive_once_in_order() {
    let (mut server, client) = start_with(hasty()).await;
    let script = "until [ -e ~/go ]; do sleep 0.05; done; while read -r line; do echo \"got ${#line}\"; done";
    let id = sh(&client, script).await.id;
    let long = AgentTell { key: Some("long".into()), wait: None, ..told(&id, &"x".repeat(6000)) };
    let first = client.call(long.clone()).await.unwrap();
    client.call(AgentTell { wait: None, ..told(&id, "a\x03b") }).await.unwrap();
    let brief =
        AgentTell { wait: Some(true), timeout: Some("1s".parse().unwrap()), ..long.clone() };
    assert_eq!(client.call(brief).await.unwrap_err().code, Code::Timeout);
    assert_eq!(fates(&client, &id).await, [Queued, Queued]);

    server.kill(Signal::KILL).await.unwrap();
    std::fs::write(server.home().join("go"), "").unwrap();
    let client = start_gateway(&mut server).await;
    assert_eq!(client.call(long).await.unwrap().id, first.id);
    client.call(told(&id, "last")).await.unwrap();
    wait_for_text(&client, &id, "got 4").await;
    let mut lines = read(&client, &id).await;
    lines.retain(|line| line.starts_with("got"));
    // The Ctrl-C has become its picture, of three bytes.
    assert_eq!(lines, ["got 6000", "got 5", "got 4"]);
    assert_eq!(fates(&client, &id).await, [Delivered; 3]);
    finish(server).await;
}

#[tokio::test]
async fn a_message_never_answers_a_question_or_joins_a_draft_and_fails_with_its_terminal() {
    let (server, client) = start_with(hasty()).await;
    let script =
        "printf 'Trust it? [y/N] '; read a; echo \"said $a\"; read b; echo \"then $b\"; sleep 600";
    let id = sh(&client, script).await.id;
    let reason = async |words: &str| {
        let reason = async || {
            show(&client, &id).await.messages.pop()?.reason.filter(|it| it.contains(words))
        };
        until(words, reason).await
    };
    client.call(AgentTell { wait: None, ..told(&id, "yes") }).await.unwrap();
    reason("question").await;
    send(&client, &id, "n\rmy dra").await;
    reason("draft").await;
    send(&client, &id, "ft\r").await;
    wait_for_text(&client, &id, "(?s)said n\n.*then my draft").await;
    reason("not reading").await;
    let waiting = client.call(told(&id, "another"));
    let (settled, _) = tokio::join!(waiting, async {
        eventually("the second message", async || fates(&client, &id).await.len() == 2).await;
        send(&client, &id, "\x03").await;
    });
    assert_eq!(settled.unwrap().state, Failed);
    wait_for_exit(&client, &id).await;
    assert_eq!(fates(&client, &id).await, [Failed, Failed]);
    finish(server).await;
}

#[tokio::test]
async fn a_prompt_reaches_each_kind_of_reader_and_is_not_given_again_by_a_restart() {
    let project = Project::with(hasty()).await;
    let client = &project.client;
    let node = "process.stdin.on('data', (line) => { console.log('got ' + line); process.exit() })";
    let readers = [
        ("lines", vec!["sh", "-c", "read line; echo got $line"]),
        ("events", vec!["node", "-e", node]),
        ("editor", vec!["bash", "-c", "sleep 1; read -e -p '> ' line; echo got $line"]),
    ];
    let checks = readers.map(async |(name, command)| {
        let command = command.into_iter().map(Into::into).collect();
        let start = AgentStart { command, prompt: Some("task".into()), ..agent(name, "") };
        let id = client.call(start).await.unwrap().id;
        wait_for_text(client, &id, "got task").await;
        wait_for_exit(client, &id).await;
        client.call(TerminalRestart { id: id.clone(), incarnation: None }).await.unwrap();
        client.call(told(&id, "next")).await.unwrap();
        wait_for_text(client, &id, "got next").await;
        wait_for_exit(client, &id).await;
        assert_eq!(fates(client, &id).await, [Delivered, Delivered], "{name}");
    });
    futures_util::future::join_all(checks).await;
    project.finish().await;
}

#[tokio::test]
async fn bad_messages_are_refused_and_a_guest_cannot_send_one() {
    let (server, client) = start().await;
    let (id, other) = (create(&client, &["cat"]).await.id, create(&client, &["cat"]).await.id);
    for (tell, code) in [
        (told(&id, " \n"), Code::InvalidParams),
        (told(&id, &"x".repeat(70_000)), Code::InvalidParams),
        (told("nobody", "text"), Code::NotFound),
    ] {
        assert_eq!(client.call(tell).await.unwrap_err().code, code);
    }
    let guest = async |asked| {
        server.remote(&client.call::<TokenCreate>(asked).await.unwrap().token).await.unwrap()
    };
    let viewer = guest(TokenCreate { read_only: Some(true), ..Default::default() }).await;
    assert_eq!(viewer.call(told(&id, "text")).await.unwrap_err().code, Code::Forbidden);
    let partner = guest(TokenCreate { terminal: Some(id.clone()), ..Default::default() }).await;
    assert_eq!(partner.call(told(&other, "text")).await.unwrap_err().code, Code::Forbidden);
    assert_eq!(
        partner.call(AgentResult { id: other.to_string() }).await.unwrap_err().code,
        Code::Forbidden
    );
    assert_eq!(partner.call(told(&id, "text")).await.unwrap().state, Delivered);
    let piped =
        server.run(&["agent", "tell", id.as_str(), "-", "--wait"], b"\xff\xfeh\0i\0\r\0\n\0").await;
    assert!(piped.unwrap().status.success());
    wait_for_text(&client, &id, "(?s)text\ntext\nhi\nhi").await;
    finish(server).await;
}

#[tokio::test]
async fn a_shell_runs_a_message_only_on_an_empty_line_and_never_one_that_was_for_its_job() {
    let (server, client) = start_with(hasty()).await;
    let id = shell(&client).await.id;
    let queue =
        async |text| client.call(AgentTell { wait: None, ..told(&id, text) }).await.unwrap();
    send(&client, &id, "sh -c 'echo st$((0))rted; until [ -e ~/go ]; do sleep 0.05; done'\r").await;
    wait_for_text(&client, &id, "st0rted").await;
    queue("echo for the job").await;
    std::fs::write(server.home().join("go"), "").unwrap();
    eventually("it to fail", async || fates(&client, &id).await == [Failed]).await;

    send(&client, &id, "read -sn 1 -p 'Press a key? (y/n) '; echo\r").await;
    client.call(wait_until(&id, StatusState::NeedsInput)).await.unwrap();
    send(&client, &id, "n").await;
    client.call(told(&id, "echo one-$((1))")).await.unwrap();
    wait_for_text(&client, &id, "one-1\nready>").await;
    send(&client, &id, "\x1b[A").await;
    queue("echo two-$((2))").await;
    let status =
        client.call(wait_until(&id, StatusState::NeedsInput)).await.unwrap().terminal.status;
    assert!(status.message.unwrap().contains("draft"));
    send(&client, &id, "\x15").await;
    wait_for_text(&client, &id, "^two-2").await;
    finish(server).await;
}

#[tokio::test]
async fn a_reader_of_lines_gets_every_line_although_it_rings_after_each() {
    let (server, client) = start_with(hasty()).await;
    let id =
        sh(&client, r"while read -r line; do echo [$line] >> ~/got; printf '\a'; done").await.id;
    let lines: Vec<_> =
        (0..100).map(|n| if n % 7 == 3 { String::new() } else { n.to_string() }).collect();
    assert_eq!(client.call(told(&id, &lines.join("\n"))).await.unwrap().state, Delivered);
    let expected = lines.iter().map(|line| format!("[{line}]")).collect::<Vec<_>>().join("\n");
    eventually("the last line", async || run(server.home(), "cat got") == expected).await;
    finish(server).await;
}
