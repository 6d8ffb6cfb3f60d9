//! `status.get` is these clients' heartbeat, and goes on whatever is stuck.

use berth_loadtest::fault::{Kind, StoppedThreads, isolated};
use berth_shared::limits;
use berth_shared::stats::Status;

use super::*;

#[tokio::test]
async fn status_is_answered_while_all_but_the_heartbeat_plane_is_stopped() {
    let mut setup = Setup::start().await;
    let stopped =
        ["work", "orca"].map(|plane| StoppedThreads::stop(setup.server.gateway(), plane).unwrap());
    let mut waiting = Vec::new();
    for _ in 0..2 * limits::CALLS_PER_SOCKET {
        waiting.push(setup.remote.ask("repo.list", Value::Null).await);
    }
    assert_eq!(setup.call("status.get", Value::Null).await["graphStatus"], "ready");
    Remote::connect(&setup.server, &setup.offer)
        .await
        .call("status.get", Value::Null)
        .await
        .unwrap();
    local(&setup.server, "status.get", Value::Null).await.unwrap();

    drop(stopped);
    for request in waiting {
        let answer = setup.remote.answer(&request).await;
        assert!(
            answer
                .as_ref()
                .err()
                .is_none_or(|it| it["code"] == "runtime_busy" || it["code"] == "timeout"),
            "{answer:?}"
        );
    }
    setup.finish().await;
}

#[tokio::test]
async fn clients_work_on_through_a_stalled_store_and_a_crash() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let mut setup = Setup::with(with_orca().state_dir(disk.path().join("state"))).await;
        let old = setup.terminal("").await;

        let stall = disk.stall().unwrap();
        wait_for_status(&setup.server, 200, Status::Degraded).await;
        let create = json!({ "repo": "app", "name": "refused" });
        assert_eq!(code(setup.remote.call("worktree.create", create).await), "storage_stalled");
        let new = setup.terminal("").await;
        setup.server.restart(Signal::KILL).await.unwrap();
        setup.remote = Remote::connect(&setup.server, &setup.offer).await;
        let tabs = setup.call("session.tabs.list", json!({ "worktree": setup.main })).await;
        assert_eq!(each(&tabs["tabs"], "terminal"), [old.clone(), new.clone()]);
        setup.call("terminal.close", json!({ "terminal": new })).await;
        setup.remote.ask("terminal.multiplex", json!({})).await;
        let mut pane = Pane::open(&mut setup.remote, 1, &old, 80).await;
        setup.remote.frame(7, 1, "echo typed-$((6 * 7))\r").await;
        pane.shows(&mut setup.remote, "typed-42").await;

        drop(stall);
        wait_for_status(&setup.server, 200, Status::Ok).await;
        setup.finish().await;
    })
    .await;
}
