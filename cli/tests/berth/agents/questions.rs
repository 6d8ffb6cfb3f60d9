//! The questions of real programs, and what may and may not answer them.

use berth_shared::status::Question;

use super::*;

async fn question(client: &Client, id: &TerminalId) -> Question {
    until("a question", async || show(client, id).await.status.question).await
}

fn choice(id: &TerminalId, question: &Question, choice: u32) -> AgentAnswer {
    AgentAnswer { id: id.to_string(), question: question.id.clone(), choice }
}

fn submit(id: &TerminalId, text: &str) -> TerminalSend {
    TerminalSend { submit: Some(true), ..TerminalSend::text(id.clone(), text) }
}

/// Shows a recording of Claude Code's dialog with its dot blinking, and logs every key.
fn replayed_dialog() -> String {
    let screens = Path::new(env!("CARGO_MANIFEST_DIR")).join("../agent-tests/screens");
    let blink = r"while sleep 0.3; do printf '\0337\033[H●\0338'; sleep 0.3; printf '\0337\033[H \0338'; done";
    format!("stty raw -echo; cat {screens:?}/claude.permission.120x40.raw; {blink} & cat >> ~/keys")
}

#[tokio::test]
async fn prompts_are_answered_by_their_choices_and_each_answer_reaches_one_question() {
    let project = Project::with(hasty()).await;
    let client = &project.client;
    let script = "cd ~/../app; echo one >> a; echo two >> src/b; git add -p; git diff --cached --name-only
        select colour in red green; do echo \"picked $colour\"; break; done
        read -n 1 -p 'Again? (y/n) ' key; echo \" $key\"; read -e -p 'Really? [y/N] ' key; echo \"really $key\"
        ssh-keygen -q -t ed25519 -f ~/key; echo made";
    let id = create(client, &["bash", "-c", script]).await.id;
    let first = question(client, &id).await;
    assert!(first.text.contains("Stage this hunk") && first.choices == ["Yes", "No"], "{first:?}");
    assert_eq!(client.call(choice(&id, &first, 3)).await.unwrap_err().code, Code::InvalidParams);
    client.call(choice(&id, &first, 2)).await.unwrap();
    assert_eq!(client.call(choice(&id, &first, 2)).await.unwrap_err().code, Code::QuestionChanged);
    for (words, number) in [("Stage this hunk", 1), ("#?", 2), ("Again?", 2), ("Really?", 1)] {
        let next = question(client, &id).await;
        assert!(next.text.contains(words), "{words}: {next:?}");
        client.call(choice(&id, &next, number)).await.unwrap();
    }
    wait_for_text(client, &id, "(?s)\nsrc/b\n.*picked green.*n n\n.*really y").await;
    for words in ["Enter passphrase", "same passphrase again"] {
        let secret = question(client, &id).await;
        assert!(secret.text.contains(words) && secret.choices.is_empty(), "{secret:?}");
        client.call(submit(&id, "a secret")).await.unwrap();
    }
    wait_for_text(client, &id, "made").await;
    project.finish().await;
}

#[tokio::test]
async fn a_dialog_stands_through_blinking_and_scrolling_and_gets_no_text_or_enter() {
    let project = Project::with(hasty()).await;
    let client = &project.client;
    let release_after = Some("1s".parse().unwrap());
    let start =
        AgentStart { prompt: Some("1".into()), release_after, ..agent("a", &replayed_dialog()) };
    let id = client.call(start).await.unwrap().id;
    let asked = question(client, &id).await;
    assert_eq!(asked.choices.len(), 4);
    assert_eq!(client.call(submit(&id, "No, do not")).await.unwrap_err().code, Code::NotTaken);
    let moves = "\x1b[B\x1b[<65;5;5M";
    send(client, &id, moves).await;
    // The selection does not follow, so no Enter may.
    assert_eq!(client.call(choice(&id, &asked, 4)).await.unwrap_err().code, Code::NotTaken);
    let states = Some(vec![StatusState::Working, StatusState::Idle, StatusState::Unknown]);
    let other = AgentWait {
        states,
        timeout: Some("7s".parse().unwrap()),
        ..wait_until(&id, StatusState::Idle)
    };
    assert_eq!(client.call(other).await.unwrap_err().code, Code::Timeout);
    assert_eq!(question(client, &id).await, asked);
    assert_eq!(
        std::fs::read_to_string(project.server.home().join("keys")).unwrap(),
        format!("{moves}\x1b[B")
    );
    let explained = cli(&project.server, &["agent", "explain", "a"]).await.to_string();
    assert!(explained.contains("a question shows, with 4 choices"), "{explained}");
    project.finish().await;
}

#[tokio::test]
async fn a_submit_presses_no_enter_for_text_that_does_not_show() {
    let (server, client) = start_with(hasty()).await;
    let ticking = "while sleep 0.1; do printf '\\r%s' $(date +%N); done";
    let id = sh(&client, &format!("stty raw -echo; echo ready; {ticking} & cat > ~/keys")).await.id;
    wait_for_text(&client, &id, "ready").await;
    let (client_id, seq) = (Some("script".parse().unwrap()), Some(1));
    for _ in 0..2 {
        let error = client
            .call(TerminalSend { client_id: client_id.clone(), seq, ..submit(&id, "text") })
            .await
            .unwrap_err();
        assert!(
            error.code == Code::NotTaken && error.message.contains("does not show"),
            "{error:?}"
        );
    }
    send(&client, &id, "!").await;
    let keys = async || {
        std::fs::read_to_string(server.home().join("keys")).ok().filter(|it| it.ends_with('!'))
    };
    assert_eq!(until("the last key", keys).await, "text!");
    finish(server).await;
}

#[tokio::test]
async fn policy_releases_only_what_is_known_to_be_idle() {
    let project = Project::with(hasty()).await;
    let client = &project.client;
    let cases = [
        (
            "computes",
            "echo busy; exec nice timeout --foreground 60 sh -c 'while :; do :; done'",
            StatusState::Working,
        ),
        ("sleeps", "echo waiting; sleep 600", StatusState::Unknown),
        ("asks", "printf 'Delete it? [y/N] '; read a", StatusState::NeedsInput),
    ];
    let start = async |name, script| {
        let release_after = Some("1s".parse().unwrap());
        client.call(AgentStart { release_after, ..agent(name, script) }).await.unwrap()
    };
    for (name, script, _) in cases {
        start(name, script).await;
    }
    start("rests", "echo done; cat").await;
    eventually("the idle one to go", async || names(client).await.len() == cases.len()).await;
    for (name, _, state) in cases {
        let status = client.call(wait_until(name, state)).await.unwrap().terminal.status;
        assert_ne!(status.source, Source::Input, "{name}");
    }
    let both = ["agent", "wait", "computes", "asks", "--timeout", "1s"];
    assert_eq!(cli_error(&project.server, &both).await.code, Code::Timeout);
    let any = cli(&project.server, &[&both[..], &["--any"]].concat()).await;
    assert_eq!((&any["title"], any["agents"].as_array().unwrap().len()), (&"asks".into(), 1));
    assert_eq!(names(client).await, cases.map(|(name, ..)| name));
    project.finish().await;
}

#[tokio::test]
async fn no_answer_message_or_submit_reaches_a_question_that_it_was_not_meant_for() {
    let (server, client) = start_with(hasty()).await;
    let second = "read -p 'Wipe b? [Y/n] ' b; echo \"b=[$b]\"; sleep 600";
    let bash = async |first: &str| {
        create(&client, &["bash", "-c", &format!("{first}; {second}")]).await.id
    };
    let assert_unanswered = async |id: &TerminalId| {
        let wipes =
            async || show(&client, id).await.status.question.filter(|it| it.text.contains("Wipe"));
        let asked = until("the second question", wipes).await;
        client.call(choice(id, &asked, 2)).await.unwrap();
        wait_for_text(&client, id, r"b=\[n\]").await;
    };
    let one_key = async {
        let id = bash("read -n 1 -p 'Delete a? [y/N] ' a; sleep 0.3; echo").await;
        let asked = question(&client, &id).await;
        let error = client.call(submit(&id, "Stop, try another way")).await.unwrap_err();
        assert!(error.message.starts_with("nothing was typed"), "{error:?}");
        client.call(choice(&id, &asked, 1)).await.unwrap();
        assert_unanswered(&id).await;
    };
    let several_lines = async {
        let id = bash("read -p 'task> ' a").await;
        client.call(AgentTell { wait: None, ..told(&id, "clean up\n\nbut keep b") }).await.unwrap();
        assert_unanswered(&id).await;
    };
    let still_starting = async {
        let id = bash("until [ -e ~/go ]; do sleep 0.05; done").await;
        assert_eq!(client.call(submit(&id, "y")).await.unwrap_err().code, Code::NotTaken);
        std::fs::write(server.home().join("go"), "").unwrap();
        assert_unanswered(&id).await;
    };
    tokio::join!(one_key, several_lines, still_starting);
    finish(server).await;
}
