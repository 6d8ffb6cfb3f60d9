//! Repositories whose disk, or whose git, does not answer.

use std::collections::BTreeMap;

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::process::Identity;
use berth_shared::worktree::RepoState;
use futures_util::future::join_all;

use super::*;

async fn state(project: &Project, repo: &Repo) -> RepoState {
    let repos = project.client.call(RepoList {}).await.unwrap().repos;
    repos.into_iter().find(|one| one.id == repo.id).unwrap().state
}

#[tokio::test]
async fn a_stalled_repository_fails_its_own_calls_by_name_and_no_others() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Fuse).unwrap();
        let project = Project::with_slow_git().await;
        let slow = add(&project.client, &init(&disk.path().join("slow"))).await;
        let in_slow = |name| WorktreeCreate { repo: "slow".into(), ..project.named(name) };
        let made = project.client.call(in_slow("x")).await.unwrap();
        project.until("x", "a scan", |x| x.scan.is_some()).await;
        project.hold_git("status");
        run(&made.path, "echo edit >> a");
        // A repository's scans take turns, so no earlier one can still bring a result.
        let scans_it = |pid: &u32| {
            std::fs::read_link(format!("/proc/{pid}/cwd"))
                .is_ok_and(|cwd| cwd.starts_with(disk.path()))
        };
        eventually("a scan to be under way", async || project.held_gits().iter().any(scans_it))
            .await;
        let good = project.show(&made).await.scan.unwrap();
        let stall = disk.stall().unwrap();
        project.release_git();

        let status = || project.client.call(GitStatus { worktree: "x".into() });
        let healthy = async {
            let other = project.create("healthy").await;
            project.terminal(&other, "sleep 600").await.unwrap();
            assert!(project.remove(&other).await.unwrap().removed);
        };
        let (statuses, terminal, created, removed, ()) = tokio::join!(
            join_all((0..40).map(|_| status())),
            project.terminal(&made, "true"),
            project.client.call(in_slow("y")),
            project.remove(&made),
            healthy,
        );
        let errors = statuses.into_iter().map(Result::unwrap_err);
        for error in
            errors.chain([terminal.unwrap_err(), created.unwrap_err(), removed.unwrap_err()])
        {
            assert!(error.message.contains(&slow.path), "{error:?}");
        }
        assert_eq!(status().await.unwrap_err().code, Code::StorageStalled);
        assert_eq!(
            (state(&project, &slow).await, state(&project, &project.repo).await),
            (RepoState::Stalled, RepoState::Ready)
        );
        let listed = project.show(&made).await;
        assert_eq!((listed.stale, listed.scan.unwrap().changed_files), (true, good.changed_files));
        assert!(project.disk_workers() < 12, "stuck workers pile up");
        project.create("still-healthy").await;
        let stuck = async || project.client.call(ServerStats {}).await.unwrap().stuck_disk_workers;
        eventually("a stuck worker to be counted", async || stuck().await > 0).await;

        drop(stall);
        project
            .until("x", "the mark to clear", |x| {
                !x.stale && x.scan.as_ref().unwrap().changed_files == 1
            })
            .await;
        assert_eq!(status().await.unwrap().total, 1);
        eventually("the stuck workers to end", async || stuck().await == 0).await;
        assert_eq!(project.select("y").await.unwrap_err().code, Code::NotFound);
        project.finish().await;
    })
    .await;
}

#[tokio::test]
async fn a_probe_that_keeps_timing_out_runs_alone_and_the_last_result_is_served_as_stale() {
    let project = Project::with_slow_git().await;
    let made = project.create("x").await;
    project.until("x", "a scan", |x| x.scan.is_some()).await;
    project.hold_git("for-each-ref");
    let (mut changes, mut probes) = (0, BTreeMap::<u32, Option<Identity>>::new());
    eventually("41 changes and a third probe", async || {
        changes += 1;
        run(&made.path, &format!("git branch -f b{}", changes % 41));
        // Identified at first sight: a busy host gives a pid out again within this test.
        for pid in project.held_gits() {
            probes.entry(pid).or_insert_with(|| Identity::of(pid).ok());
        }
        let running = probes.values().flatten().filter(|probe| is_alive(probe));
        assert!(running.count() <= 1, "{probes:?} run at once");
        changes >= 41 && probes.len() >= 3
    })
    .await;
    let listed = project.show(&made).await;
    assert!(listed.stale && listed.scan.is_some() && probes.len() < changes / 4, "{listed:?}");
    project.release_git();
    project.until("x", "the mark to clear", |x| !x.stale).await;
    project.finish().await;
}

#[tokio::test]
async fn scans_run_at_the_lowest_priority_and_edits_during_one_cost_one_more() {
    let project = Project::with_slow_git().await;
    let made = project.create("x").await;
    project.hold_git("status");
    run(&made.path, "echo x > 0");
    let git = until("a scan", async || project.held_gits().pop()).await;
    assert_eq!(berth_shared::process::stat(git).unwrap().nice, 19);
    assert_eq!(run("/", &format!("ionice -p {git}")), "best-effort: prio 7");
    run(&made.path, ": > ../../git.log; for n in $(seq 40); do echo x > $n; sleep 0.02; done");
    assert_eq!(project.held_gits(), [git]);
    project.release_git();
    project
        .until("x", "the edits", |x| x.scan.as_ref().is_some_and(|scan| scan.changed_files == 41))
        .await;
    let scans: usize = run(project.server.root(), "grep -c ^status git.log || :").parse().unwrap();
    assert!(scans <= 4, "{scans} scans");
    project.finish().await;
}

#[tokio::test]
async fn with_the_store_stalled_a_create_is_refused_and_a_removal_still_finishes() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let mut project = Project::with(builder().state_dir(disk.path().join("state"))).await;
        let made = project.create("x").await;
        let stall = disk.stall().unwrap();
        assert_eq!(
            project.client.call(project.named("y")).await.unwrap_err().code,
            Code::StorageStalled
        );
        project.terminal(&made, "sleep 600").await.unwrap();
        assert!(project.remove(&made).await.unwrap().removed);
        // The log is written behind, and a kill loses what is still queued.
        eventually("the log", async || project.server.log().contains("removed a worktree")).await;
        project.server.kill(Signal::KILL).await.unwrap();
        drop(stall);
        project.server.start().await.unwrap();
        project.client = loaded(&project.server).await;
        assert_eq!((project.list().await.len(), exists(project.file("app.worktrees"))), (1, false));
        assert_eq!(project.server.log().matches("removed a worktree").count(), 1);
        project.finish().await;
    })
    .await;
}
