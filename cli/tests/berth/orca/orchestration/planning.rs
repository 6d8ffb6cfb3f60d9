//! Runs, tasks and gates.

use super::*;

#[tokio::test]
async fn a_run_has_one_coordinator_and_a_coordinator_one_run() {
    let mut team = Team::start().await;
    let other = team.setup.terminal("").await;
    assert_eq!(
        code(team.call("taskCreate", json!({ "from": other, "spec": "x" })).await),
        "run_required"
    );
    let second = team.ok("runCreate", json!({ "objective": "Second" })).await["run"]["id"].take();
    assert_eq!(
        team.ok("runShow", json!({ "id": team.run })).await["run"]["coordinator_handle"],
        Value::Null
    );
    let page = team.ok("runList", json!({ "limit": 1 })).await;
    assert_eq!(each(&page["runs"], "objective"), ["Second"]);
    assert_eq!(
        each(
            &team.ok("runList", json!({ "cursor": page["nextCursor"] })).await["runs"],
            "objective"
        ),
        ["Ship"]
    );

    team.ok("runUse", json!({ "from": other, "id": second })).await;
    assert_eq!(team.ok("runCurrent", json!({})).await["run"], Value::Null);
    assert_eq!(
        team.ok("runCurrent", json!({ "from": other })).await["run"]["consumer_generation"],
        2
    );
    assert_eq!(code(team.call("check", json!({ "run": second })).await), "consumer_fenced");
    assert_eq!(code(team.call("runUse", json!({ "id": "run_none" })).await), "run_not_found");
    let mut guest =
        Remote::connect(&team.setup.server, &pair(&team.setup.server, &["--read-only"]).await)
            .await;
    assert_eq!(code(guest.call("orchestration.runList", json!({})).await), "forbidden");

    team.ok("reset", json!({ "all": true })).await;
    team.setup.crash().await;
    assert_eq!(team.ok("runList", json!({})).await["runs"], json!([]));
    team.finish().await;
}

#[tokio::test]
async fn dependencies_and_gates_hold_a_task_back() {
    let team = Team::start().await;
    let first = team.task("First").await;
    let after = json!({ "spec": "Second", "deps": json!([first]).to_string() });
    let second = team.keyed("taskCreate", after.clone(), Some("once")).await.unwrap();
    assert_eq!(team.keyed("taskCreate", after, Some("once")).await.unwrap(), second);
    let second = &second["task"]["id"];
    assert_eq!(team.statuses().await, ["ready", "pending"]);
    assert_eq!(
        code(team.call("workerStart", json!({ "task": second, "agent": "acme" })).await),
        "task_not_startable"
    );
    assert_eq!(
        code(team.call("taskCreate", json!({ "spec": "x", "deps": r#"["none"]"# })).await),
        "task_not_found"
    );
    assert_eq!(
        code(team.call("taskCreate", json!({ "spec": "x".repeat(70_000) })).await),
        "invalid_argument"
    );

    let gate = team
        .ok("gateCreate", json!({ "task": second, "question": "Now?", "options": r#"["yes"]"# }))
        .await;
    team.ok("taskUpdate", json!({ "id": first, "status": "completed", "result": "{}" })).await;
    assert_eq!(team.statuses().await, ["completed", "blocked"]);
    assert_eq!(
        team.ok("gateList", json!({ "status": "pending" })).await["gates"],
        json!([gate["gate"]])
    );
    team.ok("gateResolve", json!({ "id": gate["gate"]["id"], "resolution": "yes" })).await;
    assert_eq!(team.ok("gateList", json!({ "status": "pending" })).await["count"], 0);
    assert_eq!(
        each(&team.ok("taskList", json!({ "ready": true })).await["tasks"], "spec"),
        ["Second"]
    );
    team.ok("reset", json!({ "tasks": true })).await;
    assert!(team.statuses().await.is_empty());
    team.finish().await;
}
