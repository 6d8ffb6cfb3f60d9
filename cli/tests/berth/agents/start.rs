//! Starting an agent: once, whole, or not at all.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_start_that_is_repeated_gives_one_agent_and_types_one_prompt() {
    let mut project = Project::with(with_berth()).await;
    project.trust("[hooks]\nsetup = 'mkdir node_modules; echo ready > node_modules/state'").await;
    let script = counted("while read line; do echo \"$(cat node_modules/state): $line\"; done");
    let asked = AgentStart { prompt: Some("fix it".into()), ..agent("one", &script) };
    let started = join_all((0..4).map(|_| project.client.call(asked.clone()))).await;
    let first = started[0].clone().unwrap();
    assert!(started.iter().all(|one| one.as_ref().is_ok_and(|one| one.id == first.id)));
    project.crash().await;
    let client = &project.client;
    assert_eq!(client.call(asked.clone()).await.unwrap().id, first.id);
    send(client, &first.id, "more\r").await;
    wait_for_text(client, &first.id, "ready: more").await;
    let mut answers = read(client, &first.id).await;
    answers.retain(|line| line.starts_with("ready"));
    assert_eq!(answers, ["ready: fix it", "ready: more"]);
    assert_eq!(starts(&project.server), 1);

    let other = AgentStart { prompt: Some("break it".into()), ..asked.clone() };
    for other in [other, agent("one", "cat")] {
        assert_eq!(client.call(other).await.unwrap_err().code, Code::AlreadyExists);
    }
    client.call(release_of("one")).await.unwrap();
    let keyed = AgentStart { key: Some("nightly".into()), ..asked };
    let second = client.call(keyed.clone()).await.unwrap();
    assert_ne!(second.id, first.id);
    client.call(release_of("one")).await.unwrap();
    assert_eq!(client.call(keyed).await.unwrap().id, second.id);
    assert_nothing_is_left(&project).await;
    project.finish().await;
}

#[tokio::test]
async fn a_start_that_fails_leaves_nothing_and_touches_nothing_of_the_users() {
    let project = Project::with(with_berth()).await;
    let client = &project.client;
    project.in_main("git branch theirs");
    let before = project.in_main(TRACES);
    let missing = |name| AgentStart { command: vec!["no-such-program".into()], ..agent(name, "") };
    for (bad, code) in [
        (missing("one"), Code::FailedToStart),
        (AgentStart { existing: Some(true), ..missing("theirs") }, Code::FailedToStart),
        (agent("theirs", "cat"), Code::AlreadyExists),
        (agent("-rf", "cat"), Code::InvalidParams),
        (agent("one", "nul\0"), Code::InvalidParams),
        (AgentStart { command: vec![], ..agent("one", "") }, Code::InvalidParams),
        (
            AgentStart { prompt: Some("x".repeat(70_000)), ..agent("one", "cat") },
            Code::InvalidParams,
        ),
        (
            AgentStart { parent: Some(TerminalId::generate()), ..agent("one", "cat") },
            Code::NotFound,
        ),
    ] {
        assert_eq!(client.call(bad.clone()).await.unwrap_err().code, code, "{}", bad.name);
        assert_eq!(project.in_main(TRACES), before, "{}", bad.name);
    }
    let key = Some("starting agent one".to_owned());
    let marked =
        WorktreeCreate { repo: "app".into(), name: "one".into(), key, ..Default::default() };
    assert_eq!(client.call(marked).await.unwrap_err().code, Code::InvalidParams);
    project.in_main("git branch -d theirs");
    project.trust("[hooks]\nsetup = 'echo half > made; echo no database; exit 3'").await;
    let error = client.call(agent("one", "cat")).await.unwrap_err();
    assert_eq!(
        (error.code, &error.details["output"][0]),
        (Code::HookFailed, &"no database".into())
    );
    assert_nothing_is_left(&project).await;
    project.finish().await;
}

#[tokio::test]
async fn a_start_that_a_crash_cuts_short_goes_on_if_it_is_repeated_and_is_else_taken_back() {
    let mut project = Project::with(with_berth()).await;
    let root = project.server.root().display().to_string();
    let setup =
        format!("touch {root}/$BERTH_WORKTREE_NAME; until [ -e {root}/go ]; do sleep 0.05; done");
    project.trust(&format!("[hooks]\nsetup = '{setup}'")).await;
    for name in ["repeated", "abandoned"] {
        let client = project.client.clone();
        tokio::spawn(async move { client.call(agent(name, "cat")).await });
        eventually("its hook to run", async || exists(project.file(name))).await;
    }
    project.crash().await;
    std::fs::write(project.file("go"), "").unwrap();
    let repeated = project.client.call(agent("repeated", "cat")).await.unwrap();
    eventually("the other to be rolled back", async || project.list().await.len() == 2).await;
    assert!(exists(&repeated.cwd));
    assert_eq!(names(&project.client).await, ["repeated"]);
    project.client.call(release_of("repeated")).await.unwrap();
    assert_nothing_is_left(&project).await;
    project.finish().await;
}

#[tokio::test]
async fn an_agent_in_an_existing_worktree_leaves_it_alone_however_it_ends() {
    let project = Project::with(with_berth()).await;
    let (server, client) = (&project.server, &project.client);
    let owner = client.call(agent("shared", "cat")).await.unwrap();
    let start = ["agent", "start", "--worktree", "shared"];
    let with = |more: &[&'static str]| [&start[..], more].concat();
    assert_eq!(
        cli_error(server, &with(&["--", "sh", "-c", "cat"])).await.code,
        Code::AlreadyExists
    );
    assert_eq!(
        cli_error(server, &with(&["--name", "b", "--", "absent"])).await.code,
        Code::FailedToStart
    );
    let guest = cli(server, &with(&["--name", "guest", "--", "cat"])).await;
    assert_eq!(
        (&guest["cwd"], &guest["agent"]["borrowsWorktree"]),
        (&owner.cwd.clone().into(), &true.into())
    );
    assert_eq!(cli(server, &with(&["--name", "guest", "--", "cat"])).await["id"], guest["id"]);
    assert_eq!(cli(server, &["agent", "release", "guest", "--force"]).await["removed"], false);
    cli(server, &with(&["--name", "brief", "--release-after", "1s", "--", "true"])).await;
    eventually("its release by policy", async || names(client).await == ["shared"]).await;
    assert!(exists(&owner.cwd) && show(client, &owner.id).await.exit.is_none());
    client.call(release_of("shared")).await.unwrap();
    assert_nothing_is_left(&project).await;
    project.finish().await;
}
