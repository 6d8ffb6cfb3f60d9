//! Profiles of the user's own, and what a profile makes possible: hooks, sleep and resume.

use berth_shared::terminal::Cause;

use super::*;
use crate::streams::viewer::Viewer;

const MANUAL: &str = include_str!("../../../../docs/agent-profiles.md");

fn write_profile(server: &Server, name: &str, text: impl AsRef<[u8]>) {
    let folder = server.config_home().join("berth/agents");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(name), text).unwrap();
}

async fn with_acme() -> Project {
    Project::of(prepare_with_acme(hasty())).await
}

/// A server with the manual's example profile, and a program that fits it.
pub fn prepare_with_acme(builder: Builder) -> Server {
    let mut server = builder.prepare().unwrap();
    let example = MANUAL.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    write_profile(&server, "acme.toml", format!("{example}resuming = '\\Aacme>'"));
    let stand_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/berth/agents/stand_in.py");
    let wrapper = format!("#!/bin/sh\nexec python3 {stand_in:?} \"$@\"");
    run(
        server.root(),
        &format!("mkdir bin; cat > bin/acme <<'END'\n{wrapper}\nEND\nchmod +x bin/acme"),
    );
    server.set_env(
        "PATH",
        format!("{}/bin:{}", server.root().display(), std::env::var("PATH").unwrap()),
    );
    server
}

fn log(project: &Project) -> String {
    run(project.server.home(), "cat log")
}

#[tokio::test]
async fn an_agent_sleeps_wakes_and_outlives_a_reboot_in_one_conversation() {
    let mut project = with_acme().await;
    let start = ["agent", "start", "--repo", "app", "--name", "a", "--prompt", "first", "--"];
    let command = ["acme", "--model", "big", "a task"];
    let started = cli(&project.server, &[&start[..], &command].concat()).await;
    let id: TerminalId = started["id"].as_str().unwrap().parse().unwrap();
    assert_eq!(started["profile"], "acme");
    assert_eq!(cli(&project.server, &["agent", "wait", "a"]).await["status"]["state"], "idle");

    send(&project.client, &id, "draft").await;
    wait_for_text(&project.client, &id, "acme> draft").await;
    assert_eq!(cli_error(&project.server, &["agent", "sleep", "a"]).await.code, Code::NotIdle);
    send(&project.client, &id, "\x15").await;
    wait_for_text(&project.client, &id, "acme>$").await;
    let worker = worker_of(&show(&project.client, &id).await);
    for _ in 0..2 {
        let asleep = project.client.call(AgentSleep { id: "a".into() }).await.unwrap();
        assert_eq!(asleep.exit.unwrap().cause, Cause::Asleep);
    }
    wait_until_gone(&[worker]).await;
    assert_eq!(
        cli(&project.server, &["agent", "resume", "--all"]).await["agents"],
        serde_json::json!([])
    );
    assert_eq!(cli(&project.server, &["agent", "result", "a"]).await["text"], "Done: first");

    let wake = AgentTell { key: Some("k".into()), ..told("a", "second") };
    let both = tokio::join!(project.client.call(wake.clone()), project.client.call(wake));
    assert_eq!(both.0.unwrap().id, both.1.unwrap().id);
    project.client.call(wait_until(&id, StatusState::Idle)).await.unwrap();

    wait_for_commit(&project.server).await;
    cut_power(&project.server);
    project.client = start_gateway(&mut project.server).await;
    assert_eq!(project.client.call(told("a", "lost")).await.unwrap_err().code, Code::TerminalEnded);
    assert_eq!(cli(&project.server, &["agent", "resume", "a"]).await["incarnation"], 3);
    assert_eq!(cli(&project.server, &["agent", "resume", "a"]).await["incarnation"], 3);
    project.client.call(told("a", "third")).await.unwrap();
    project.client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    send(&project.client, &id, "\x04").await;
    wait_for_exit(&project.client, &id).await;
    cli(&project.server, &["terminal", "restart", id.as_str()]).await;
    project.client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    assert_eq!(cli(&project.server, &["agent", "result", "a"]).await["text"], "Done: third");

    let again = "run --no-update --continue s1 --model big";
    let first = "run --no-update --model big a task";
    assert_eq!(log(&project), [first, "first", again, "second", again, "third", again].join("\n"));
    project.finish().await;
}

#[tokio::test]
async fn a_message_waits_while_a_resumed_agent_loads_behind_its_input_box() {
    let project = with_acme().await;
    let client = &project.client;
    let acme = AgentStart { command: vec![], profile: Some("acme".into()), ..agent("a", "") };
    let id = client.call(acme).await.unwrap().id;
    client.call(told("a", "first")).await.unwrap();
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    client.call(AgentSleep { id: "a".into() }).await.unwrap();

    run(project.server.home(), "touch loading");
    client.call(AgentTell { wait: None, timeout: None, ..told("a", "second") }).await.unwrap();
    let is_held = async || {
        let reason = show(client, &id).await.messages.pop()?.reason?;
        reason.contains("loading its conversation").then_some(())
    };
    berth_loadtest::wait::until("the message to be held", is_held).await.unwrap();
    run(project.server.home(), "rm loading");
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    assert_eq!(cli(&project.server, &["agent", "result", "a"]).await["text"], "Done: second");
    project.finish().await;
}

#[tokio::test]
async fn an_agent_takes_messages_and_keeps_its_draft_after_a_viewer_has_lost_the_focus() {
    let project = with_acme().await;
    let client = &project.client;
    let acme = AgentStart { command: vec![], profile: Some("acme".into()), ..agent("a", "") };
    let id = client.call(acme).await.unwrap().id;
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    let mut viewer = Viewer::join(client, &id).await;
    viewer.type_through("\x1b[O").await;
    client.call(told("a", "first")).await.unwrap();
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();

    viewer.type_through("draft\x1b[O").await;
    drop(viewer);
    client.call(AgentTell { wait: None, timeout: None, ..told("a", "second") }).await.unwrap();
    let reason = async || show(client, &id).await.messages.pop()?.reason;
    until("the draft to hold it", async || reason().await.filter(|it| it.contains("draft"))).await;
    wait_for_text(client, &id, "acme> draft$").await;
    send(client, &id, "\x15\x1b[O").await;
    client.call(told("a", "third")).await.unwrap();
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    assert_eq!(log(&project), "run --no-update\nfirst\nsecond\nthird");
    project.finish().await;
}

#[tokio::test]
async fn a_resume_waits_for_memory_and_needs_a_conversation() {
    let project = with_acme().await;
    let client = &project.client;
    let acme = AgentStart { command: vec![], profile: Some("acme".into()), ..agent("a", "") };
    let id = client.call(acme).await.unwrap().id;
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    assert_eq!(client.call(AgentSleep { id: "a".into() }).await.unwrap_err().code, Code::NoSession);
    send(client, &id, "\x04").await;
    wait_for_exit(client, &id).await;
    let all = cli(&project.server, &["agent", "resume", "--all"]).await;
    assert_eq!(all["failures"][0]["error"]["code"], "no_session", "{all}");

    cli(&project.server, &["terminal", "restart", id.as_str()]).await;
    client.call(told("a", "first")).await.unwrap();
    client.call(wait_until(&id, StatusState::Idle)).await.unwrap();
    client.call(AgentSleep { id: "a".into() }).await.unwrap();
    let Project { mut server, .. } = project;
    server.set_env("BERTH_FLEET_MEMORY_MAX", "64M");
    let client = restart(&mut server, Signal::TERM).await;
    let reserve = Some("62M".parse().unwrap());
    client.call(TerminalCreate { reserve, ..running(&["cat"]) }).await.unwrap();
    let error = cli_error(&server, &["agent", "resume", "a", "--queue", "100ms"]).await;
    assert_eq!(error.code, Code::InsufficientMemory);
    finish(server).await;
}

#[tokio::test]
async fn a_file_changes_only_the_keys_that_it_has_and_a_bad_one_is_named() {
    let mut server = builder().prepare().unwrap();
    for (text, words) in [
        ("[screen]\nworking = '('", "screen.working"),
        ("[screen]\nworkign = 'x'", "workign"),
        ("programs = 'claude'", "programs"),
        ("title = \"x\"\ntitle = “y”", "claude.toml:2"),
        ("[launch.files]\n'../x' = ''", "launch.files"),
    ] {
        write_profile(&server, "claude.toml", text);
        let error = cli_error(&server, &["serve", "--listen", "127.0.0.1:0"]).await;
        assert!(
            error.message.contains(words) && error.message.contains("claude.toml"),
            "{error:?}"
        );
    }
    write_profile(
        &server,
        "claude.toml",
        "\u{feff}programs = [\"echo\"]\r\n[launch]\r\nargs = [\"--mine\"]\r\n",
    );
    write_profile(&server, "._claude.toml", [0, 5, 22, 7]);
    write_profile(&server, "absent.toml", "");
    let client = start_gateway(&mut server).await;
    let listed = client.call(AgentProfiles {}).await.unwrap().profiles;
    let facts: Vec<_> = listed.iter().map(|it| (it.title.as_str(), it.installed)).take(2).collect();
    assert_eq!((facts, listed.len()), (vec![("absent", false), ("Claude Code", true)], 5));
    for (command, printed) in [(["echo", "task"], "--mine task"), (["echo", "--print"], "--print")]
    {
        let id = create(&client, &command).await.id;
        wait_for_exit(&client, &id).await;
        assert_eq!(read(&client, &id).await, [printed]);
    }
    finish(server).await;
}

#[tokio::test]
async fn policy_spares_an_agent_that_sleeps_has_a_draft_or_has_left_a_build_running() {
    let project = with_acme().await;
    let client = &project.client;
    let start = async |name, command: &[&str]| {
        let command = command.iter().map(|it| (*it).to_owned()).collect();
        let (profile, release_after) = (Some("acme".into()), Some("6s".parse().unwrap()));
        let profile = profile.filter(|_| name != "draft");
        client
            .call(AgentStart { command, profile, release_after, ..agent(name, "") })
            .await
            .unwrap()
            .id
    };
    let draft = start("draft", &["sh", "-c", "echo ready; cat"]).await;
    send(client, &draft, "half a line").await;
    let build = "#!/bin/sh\nnice timeout --foreground 60 sh -c 'while :; do :; done' & exec acme";
    run(
        project.server.root(),
        &format!("cat > bin/builds <<'END'\n{build}\nEND\nchmod +x bin/builds"),
    );
    start("builds", &["builds"]).await;
    let sleeper = start("sleeps", &["acme"]).await;
    client.call(told(&sleeper, "first")).await.unwrap();
    client.call(wait_until(&sleeper, StatusState::Idle)).await.unwrap();
    client.call(AgentSleep { id: "sleeps".into() }).await.unwrap();
    start("rests", &["acme"]).await;
    eventually("the idle one to go", async || !names(client).await.contains(&"rests".into())).await;
    assert_eq!(names(client).await, ["draft", "builds", "sleeps"]);
    project.finish().await;
}
