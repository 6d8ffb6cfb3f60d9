//! Starting, reusing, stopping and releasing workers.

use super::*;

#[tokio::test]
async fn a_worker_gets_its_task_reports_and_is_released_for_good() {
    let mut team = Team::start().await;
    let start =
        json!({ "task": team.task("Mend the cart").await, "agent": "acme", "model": "big" });
    let worker = Worker::of(team.keyed("workerStart", start.clone(), Some("once")).await.unwrap());
    assert_eq!(
        Worker::of(team.keyed("workerStart", start, Some("once")).await.unwrap()).terminal,
        worker.terminal
    );
    eventually("the task", async || team.setup.agent_log().contains("Mend the cart")).await;
    let log = team.setup.agent_log();
    assert!(
        log.starts_with("run --no-update --model big\n") && log.contains(&worker.address()),
        "{log}"
    );
    let shown = team.ok("workerShow", worker.named()).await;
    assert!(
        shown["observation"]["status"] == "live" && shown["terminal"]["title"] == "Mend the cart",
        "{shown}"
    );
    assert_eq!(team.ok("workerRelease", worker.named()).await["state"], "retained");

    let mut forged = worker.report("succeeded");
    forged["from"] = team.coordinator.clone();
    assert_eq!(code(team.call("send", forged).await), "sender_not_assignee");
    for is_repeat in [false, true] {
        assert_eq!(
            team.ok("send", worker.report("succeeded")).await["lifecycle"]["duplicate"],
            is_repeat
        );
    }
    assert_eq!(code(team.call("send", worker.report("failed")).await), "inactive_dispatch");
    assert_eq!(each(&team.ok("check", json!({})).await["messages"], "type"), ["worker_done"]);
    assert_eq!(
        team.ok("dispatchShow", json!({ "task": worker.task })).await["dispatch"]["status"],
        "completed"
    );
    assert_eq!(team.ok("workerRetain", worker.named()).await["reason"], "user_requested");
    assert_eq!(team.ok("workerList", json!({})).await["counts"], json!({ "retained": 1 }));

    let process = team.process_of(&worker).await;
    // As a full-screen agent does, it clears its screen when it is told to end.
    run(team.setup.server.home(), "touch clears");
    assert_eq!(team.ok("workerRelease", worker.named()).await["state"], "released");
    assert_gone(&[process]);
    team.setup.crash().await;
    assert_eq!(team.ok("workerRelease", worker.named()).await["state"], "already_released");
    assert_eq!(panes(&team.setup.owner).await, [[id(&team.coordinator)]]);
    let read = team.ok("workerRead", worker.named()).await;
    assert!(read["terminal"]["tail"].to_string().contains("[Pasted text]"), "{read}");
    team.finish().await;
}

#[tokio::test]
async fn a_worker_that_ends_or_is_closed_wakes_its_coordinator() {
    let team = Team::start().await;
    let (exits, closed) = (team.worker("Exits").await, team.worker("Is closed").await);
    let wait = json!({ "wait": true, "types": "worker_done,escalation" });
    let terminal = id(&exits.terminal);
    let (woken, ()) =
        tokio::join!(team.ok("check", wait), send(&team.setup.owner, &terminal, "\x04"));
    assert_eq!(each(&woken["messages"], "from_handle"), [exits.address()]);
    close(&team.setup.owner, &id(&closed.terminal)).await;
    assert_eq!(team.statuses().await, ["ready", "ready"]);
    for worker in [exits, closed] {
        assert!(
            team.ok("workerRelease", worker.named()).await["state"]
                .as_str()
                .unwrap()
                .ends_with("released")
        );
    }
    assert_eq!(list(&team.setup.owner).await.len(), 1);
    assert_eq!(cli(&team.setup.server, &["agent", "list"]).await["agents"], json!([]));
    team.finish().await;
}

#[tokio::test]
async fn a_stopped_worker_leaves_its_worktree_and_its_task_can_be_retried() {
    let team = Team::start().await;
    let task = team.task("Try").await;
    let lost = team
        .ok("workerStart", json!({ "task": task, "agent": "acme", "worktree": "name:none" }))
        .await;
    assert!(
        lost["state"] == "failed" && lost["lastError"].as_str().unwrap().contains("none"),
        "{lost}"
    );
    let start = json!({ "task": task, "agent": "acme", "worktree": "new-child", "name": "try" });
    let worker = Worker::of(team.ok("workerStart", start).await);
    let (process, folder) =
        (team.process_of(&worker).await, show(&team.setup.owner, &id(&worker.terminal)).await.cwd);
    assert_eq!(team.ok("workerStop", worker.named()).await["state"], "stopped");
    assert_gone(&[process]);
    assert_eq!(run(folder, "git branch --show-current"), "try");
    assert_eq!(team.statuses().await, ["blocked"]);

    let retry = Worker::of(
        team.ok(
            "workerStart",
            json!({ "task": task, "agent": "acme", "retryOf": worker.dispatch }),
        )
        .await,
    );
    assert_eq!(code(team.call("send", worker.report("succeeded")).await), "inactive_dispatch");
    assert_eq!(team.ok("workerAbandon", retry.named()).await["state"], "abandoned");
    assert_eq!(team.ok("workerShow", retry.named()).await["observation"]["status"], "live");
    team.finish().await;
}

#[tokio::test]
async fn a_release_closes_only_a_terminal_that_is_its_own() {
    let mut team = Team::start().await;
    let own_agent = team.setup.idle_agent().await;
    let (first, typed_into) = (team.worker("First").await, team.worker("Typed into").await);
    let reuse = async |terminal: &Value| {
        team.call("workerStart", json!({ "task": team.task("Next").await, "terminal": terminal }))
            .await
    };
    assert_eq!(code(reuse(&first.terminal).await), "terminal_busy");
    assert_eq!(code(reuse(&team.coordinator).await), "agent_unconfigured");
    team.ok("send", first.report("succeeded")).await;
    let (heir, borrower) = (
        Worker::of(reuse(&first.terminal).await.unwrap()),
        Worker::of(reuse(&own_agent).await.unwrap()),
    );
    let pane = team.ok("workerShow", typed_into.named()).await["terminal"].take();
    let key = format!("{}:{}", pane["tabId"].as_str().unwrap(), pane["leafId"].as_str().unwrap());
    assert_eq!(team.ok("workerTerminalUserInput", json!({ "paneKey": key })).await["changed"], 1);

    for (worker, reason) in [
        (&first, "ownership_transferred"),
        (&borrower, "external_terminal"),
        (&typed_into, "user_takeover"),
    ] {
        team.ok("send", worker.report("succeeded")).await;
        assert_eq!(team.ok("workerRelease", worker.named()).await["reason"], reason);
    }
    assert_eq!(list(&team.setup.owner).await.len(), 4);
    team.ok("send", heir.report("failed")).await;
    assert_eq!(team.ok("workerRelease", heir.named()).await["state"], "released");
    close(&team.setup.owner, &id(&own_agent)).await;
    assert_eq!(team.ok("workerRelease", borrower.named()).await["state"], "released");
    assert_eq!(list(&team.setup.owner).await.len(), 2);
    team.finish().await;
}

#[tokio::test]
async fn a_plain_dispatch_types_only_into_an_agent_and_owns_nothing() {
    let mut team = Team::start().await;
    let (agent, task) = (team.setup.idle_agent().await, team.task("By hand").await);
    let preview = team.ok("dispatch", json!({ "task": task, "dryRun": true })).await;
    assert!(preview["preamble"].as_str().unwrap().ends_with("By hand"));
    let to = |terminal: &Value| json!({ "task": task, "to": terminal, "inject": true });
    assert_eq!(code(team.call("dispatch", to(&team.coordinator)).await), "agent_unconfigured");
    let dispatch = json!({ "dispatch": team.ok("dispatch", to(&agent)).await["dispatch"]["id"] });
    eventually("the task", async || team.setup.agent_log().contains("By hand")).await;
    assert_eq!(team.ok("workerStop", dispatch.clone()).await["processAction"], "none");
    assert_eq!(team.ok("workerRelease", dispatch).await["reason"], "no_owned_resource");
    assert_eq!(list(&team.setup.owner).await.len(), 2);
    team.finish().await;
}

#[tokio::test]
async fn a_task_that_is_called_off_while_it_waits_never_reaches_the_agent() {
    let mut team = Team::start().await;
    let agent = team.setup.idle_agent().await;
    send(&team.setup.owner, &id(&agent), "draft").await;
    for method in ["workerStop", "workerAbandon", "taskUpdate"] {
        let task = team.task("Called off").await;
        let start = json!({ "task": task, "terminal": agent, "timeoutMs": 1 });
        let dispatch = team.ok("workerStart", start).await["dispatchId"].take();
        team.ok(method, json!({ "dispatch": dispatch, "id": task, "status": "failed" })).await;
    }
    send(&team.setup.owner, &id(&agent), "\r").await;
    team.ok("workerStart", json!({ "task": team.task("Wanted").await, "terminal": agent })).await;
    eventually("the task", async || team.setup.agent_log().contains("Wanted")).await;
    assert!(!team.setup.agent_log().contains("Called off"));
    team.finish().await;
}

#[tokio::test]
async fn a_repeated_start_leaves_a_terminal_to_its_latest_worker() {
    let team = Team::start().await;
    let first = team.worker("First").await;
    team.ok("send", first.report("succeeded")).await;
    let start = json!({ "task": team.task("Second").await, "terminal": first.terminal });
    let second = Worker::of(team.keyed("workerStart", start.clone(), Some("once")).await.unwrap());
    team.ok("send", second.report("succeeded")).await;
    let next = json!({ "task": team.task("Third").await, "terminal": first.terminal });
    let third = Worker::of(team.ok("workerStart", next).await);
    team.keyed("workerStart", start, Some("once")).await.unwrap();
    team.ok("send", third.report("succeeded")).await;
    assert_eq!(team.ok("workerRelease", third.named()).await["state"], "released");
    team.finish().await;
}
