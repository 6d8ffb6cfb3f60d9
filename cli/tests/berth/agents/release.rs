//! Releasing agents: by hand, with their children, across crashes, and by policy.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_release_removes_what_can_go_and_keeps_all_work() {
    let project = Project::with(with_berth()).await;
    let client = &project.client;
    project.in_main("git branch develop");
    let start = async |name, work: &str| {
        let terminal = client.call(agent(name, "cat")).await.unwrap();
        run(&terminal.cwd, work);
        terminal
    };
    let dirty = start("dirty", "echo work > new").await;
    let kept = client.call(release_of("dirty")).await.unwrap();
    assert_eq!((kept.removed, kept.kept.unwrap().code), (false, Code::WouldLoseWork));
    assert!(kept.terminal.exit.is_some() && names(client).await.is_empty());
    run(&dirty.cwd, "git add new; git commit -qm work");
    // One of them does it, and both are told how it went.
    let release = || client.call(release_of(&dirty.id));
    for again in futures_util::future::try_join_all([release(), release()]).await.unwrap() {
        assert!(again.removed && again.warnings.concat().contains("not merged"), "{again:?}");
    }

    start("astray", "git switch -q develop").await;
    assert!(client.call(release_of("astray")).await.unwrap().removed);
    assert_eq!(
        project.in_main("git branch --format='%(refname:short)'"),
        "astray\ndevelop\ndirty\nmain"
    );

    let held = start("held", "").await;
    close(client, &held.id).await;
    assert_eq!(names(client).await, ["held"]);
    let keep = AgentRelease { keep_worktree: Some(true), ..release_of("held") };
    assert!(!client.call(keep).await.unwrap().removed && exists(&held.cwd));
    for id in [held.id.as_str(), "held", "t_expired"] {
        assert!(client.call(release_of(id)).await.unwrap().removed, "{id}");
    }
    assert_eq!(client.call(release_of("hled")).await.unwrap_err().code, Code::NotFound);
    let plain = create(client, &["cat"]).await.id;
    assert_eq!(client.call(release_of(plain)).await.unwrap_err().code, Code::InvalidParams);

    // With its worktree removed by hand, nothing is left to release.
    start("removed", "").await;
    cli(&project.server, &["worktree", "rm", "removed"]).await;
    eventually("it to leave the list", async || names(client).await.is_empty()).await;
    project.finish().await;
}

#[tokio::test]
async fn an_agent_stays_on_record_until_it_is_released() {
    let project = Project::with(with_berth().env("BERTH_RETENTION_AGE", "100ms")).await;
    let client = &project.client;
    let held = client.call(agent("held", "cat")).await.unwrap().id;
    close(client, &held).await;
    let later = create(client, &["cat"]).await.id;
    close(client, &later).await;
    let has_expired = async || list_all(client).await.iter().all(|one| one.id != later);
    eventually("a later terminal to expire", has_expired).await;
    assert_eq!(names(client).await, ["held"]);
    assert!(client.call(release_of("held")).await.unwrap().removed);
    assert_nothing_is_left(&project).await;
    project.finish().await;
}

#[tokio::test]
async fn agents_record_who_started_them_and_a_parent_can_release_itself_with_its_children() {
    let project = Project::with(with_berth()).await;
    let client = &project.client;
    let child =
        "berth agent start --name child -- sh -c 'berth agent start --name grandchild -- cat; cat'";
    let script = format!(
        "{child}; berth agent start --name free --no-parent -- cat; echo all started
        read go; berth agent release $BERTH_TERMINAL_ID --children; cat"
    );
    let parent = client.call(agent("parent", &script)).await.unwrap().id;
    wait_for_text(client, &parent, "all started").await;
    eventually("all four", async || names(client).await.len() == 4).await;
    let of_parent = AgentList { parent: Some(parent.clone()), all: None };
    let [child] = client.call(of_parent).await.unwrap().agents.try_into().unwrap();
    assert_eq!(child.title, "child");
    // Its child is still reached through it.
    assert_eq!(client.call(release_of("child")).await.unwrap().children, []);
    assert_eq!(names(client).await.len(), 3);

    send(client, &parent, "\r").await;
    eventually("the family to go", async || names(client).await == ["free"]).await;
    let late = AgentStart { parent: Some(parent), ..agent("late", "cat") };
    assert_eq!(client.call(late).await.unwrap_err().code, Code::TerminalClosed);
    client.call(release_of("free")).await.unwrap();
    assert_nothing_is_left(&project).await;
    project.finish().await;
}

#[tokio::test]
async fn a_release_goes_on_by_itself_after_a_crash_at_each_step() {
    let mut project = Project::with_slow_git().await;
    let begin = |project: &Project| {
        let client = project.client.clone();
        tokio::spawn(async move { client.call(release_of("one")).await })
    };
    let go = project.file("go").display().to_string();
    let stubborn = format!(
        "trap 'echo closing' INT HUP TERM; echo armed; until [ -e {go} ]; do sleep 0.05; done"
    );
    let id = project.client.call(agent("one", &stubborn)).await.unwrap().id;
    wait_for_text(&project.client, &id, "armed").await;
    begin(&project);
    wait_for_text(&project.client, &id, "closing").await;
    project.crash().await;
    std::fs::write(go, "").unwrap();
    assert_nothing_is_left(&project).await;

    // The check for loss, which comes before the removal is on record, and its last step.
    for step in ["ls-files -z --stage", "merge-base"] {
        project.client.call(agent("one", "cat")).await.unwrap();
        let held = project.held_gits().len();
        project.hold_git(step);
        begin(&project);
        eventually(step, async || project.held_gits().len() > held).await;
        project.crash().await;
        project.release_git();
        assert_nothing_is_left(&project).await;
    }
    project.finish().await;
}

#[tokio::test]
async fn a_release_is_finished_when_a_git_or_its_worker_is_killed() {
    let project = Project::with_slow_git().await;
    let steps = ["ls-files -z --stage", "merge-base", "branch --quiet -D"];
    for (step, kills_worker) in steps.into_iter().flat_map(|step| [(step, false), (step, true)]) {
        project.client.call(agent("one", "cat")).await.unwrap();
        let earlier = project.held_gits();
        project.hold_git(step);
        let kill = async {
            let held = async || project.held_gits().into_iter().find(|pid| !earlier.contains(pid));
            let git = until(step, held).await;
            let worker = berth_shared::process::stat(git).unwrap().ppid as u32;
            let victims = [kills_worker.then_some(worker), Some(git)].into_iter().flatten();
            for victim in victims.map(identity).collect::<Vec<_>>() {
                berth_loadtest::process::signal(&victim, rustix::process::Signal::KILL);
            }
            project.release_git();
        };
        let (released, ()) = tokio::join!(project.client.call(release_of("one")), kill);
        let released = released.unwrap();
        assert!(released.removed && released.warnings.is_empty(), "{step}: {released:?}");
        assert_nothing_is_left(&project).await;
    }
    project.finish().await;
}

#[tokio::test]
async fn a_crash_while_the_branch_is_deleted_leaves_no_lock_in_the_repository() {
    let mut project = Project::with_slow_git().await;
    // Takes the locks that deleting the branch takes, and holds them.
    let (real, root) = (run(project.server.root(), "which git"), project.server.root().display());
    let script = format!(
        r#"#!/bin/sh
        case "$*" in *"branch --quiet -D"*) mkdir {root}/once 2>/dev/null && {{
            mkfifo {root}/orders; exec 3<> {root}/orders
            printf 'start\ndelete refs/heads/one\nprepare\n' >&3
            exec {real} -C {root}/app update-ref --stdin <&3 > {root}/answers
        }};; esac
        exec {real} "$@""#
    );
    run(
        project.server.root(),
        &format!("cat > new <<'END'\n{script}\nEND\nchmod +x new; mv new bin/git"),
    );
    project.client.call(agent("one", "cat")).await.unwrap();
    let client = project.client.clone();
    tokio::spawn(async move { client.call(release_of("one")).await });
    let answers = || std::fs::read_to_string(project.file("answers")).unwrap_or_default();
    eventually("git to hold its locks", async || answers().contains("prepare: ok")).await;
    let (lock, began) = (project.file("app/.git/packed-refs.lock"), std::time::Instant::now());
    assert!(exists(&lock));
    let unlocked = async {
        eventually("the lock to go", async || !exists(&lock)).await;
        began.elapsed()
    };
    // A signal that comes while git makes a lock would leave it, so git first has time to finish.
    assert!(tokio::join!(project.crash(), unlocked).1 >= Duration::from_millis(250));
    assert_nothing_is_left(&project).await;
    assert_eq!(project.in_main("find .git -name '*.lock'"), "");
    project.finish().await;
}

#[tokio::test]
async fn the_policy_releases_only_agents_that_have_finished() {
    let mut project = Project::with(with_berth()).await;
    let client = &project.client;
    let start = async |asked: AgentStart| client.call(asked).await.unwrap();
    let idle = "berth agent report idle; cat";
    let asking = start(agent("asking", "berth agent report needs_input; cat")).await;
    start(agent("working", "berth agent report working --ttl 1h; cat")).await;
    let parent = Some(start(agent("parent", idle)).await.id);
    start(AgentStart { parent, ..agent("silent", "cat") }).await;
    let worktree = start(agent("shared", idle)).await.worktree.map(|id| id.to_string());
    client.call(TerminalCreate { worktree, ..running(&["cat"]) }).await.unwrap();
    start(agent("idle", idle)).await;
    let dirty = start(agent("dirty", "echo work > new")).await;
    for (name, state) in [("idle", StatusState::Idle), ("dirty", StatusState::Ended)] {
        client.call(wait_until(name, state)).await.unwrap();
    }
    // The server has no policy, so only this one goes.
    let release_after = Some(Span(Duration::from_secs(1)));
    start(AgentStart { release_after, ..agent("own", idle) }).await;
    eventually("its own policy", async || !names(client).await.contains(&"own".into())).await;
    assert_eq!(names(client).await.len(), 7);

    project.server.set_env("BERTH_AGENTS_RELEASE_AFTER", "1s");
    project.crash().await;
    let client = &project.client;
    let spared = ["asking", "working", "parent", "silent", "shared"];
    eventually("the finished to go", async || names(client).await == spared).await;
    assert_eq!(run(&dirty.cwd, "cat new"), "work");
    // A whole period later, the others are still there.
    report(client, &asking.id, StatusState::Idle, "").await;
    eventually("the answered to go", async || names(client).await == spared[1..]).await;
    project.finish().await;
}
