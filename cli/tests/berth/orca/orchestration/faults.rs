//! Orchestration through crashes and a stalled disk.

use std::time::Duration;

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::stats::Status;
use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn workers_start_report_and_go_while_the_store_is_stalled_and_through_a_crash() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let mut team = Team::with(with_orca().state_dir(disk.path().join("state"))).await;
        let mut workers = join_all((0..4).map(|_| team.worker("Before"))).await;
        let stall = disk.stall().unwrap();
        wait_for_status(&team.setup.server, 200, Status::Degraded).await;
        team.ok("send", workers[0].report("succeeded")).await;
        team.setup.server.restart(Signal::KILL).await.unwrap();
        team.setup.owner = team.setup.server.client().await.unwrap();
        workers.extend(join_all((0..4).map(|_| team.worker("During"))).await);

        let processes = join_all(workers.iter().map(|worker| team.process_of(worker))).await;
        join_all(workers.iter().map(|worker| team.ok("send", worker.report("succeeded")))).await;
        assert_eq!(team.ok("check", json!({})).await["count"], 8);
        for released in
            join_all(workers.iter().map(|worker| team.ok("workerRelease", worker.named()))).await
        {
            assert_eq!(released["state"], "released", "{released}");
        }
        assert_gone(&processes);

        drop(stall);
        wait_for_status(&team.setup.server, 200, Status::Ok).await;
        team.setup.crash().await;
        assert_eq!(team.ok("workerList", json!({})).await["counts"], json!({ "released": 8 }));
        assert_eq!(panes(&team.setup.owner).await, [[id(&team.coordinator)]]);
        team.finish().await;
    })
    .await;
}

#[tokio::test]
async fn a_start_that_a_crash_cuts_short_makes_one_worker_when_it_is_repeated() {
    let mut team = Team::start().await;
    for millis in [1, 4, 8, 15, 30, 60] {
        let spec = format!("task-after-{millis}-ms");
        let start = json!({ "task": team.task(&spec).await, "agent": "acme" });
        let _ = tokio::time::timeout(
            Duration::from_millis(millis),
            team.keyed("workerStart", start.clone(), Some(&spec)),
        )
        .await;
        team.setup.crash().await;
        let worker = Worker::of(team.keyed("workerStart", start, Some(&spec)).await.unwrap());
        eventually("the task", async || team.setup.agent_log().contains(&spec)).await;
        assert_eq!(list(&team.setup.owner).await.len(), 2);
        team.ok("workerStop", worker.named()).await;
        assert_eq!(team.setup.agent_log().matches(&spec).count(), 1);
    }
    assert_eq!(list(&team.setup.owner).await.len(), 1);
    team.finish().await;
}
