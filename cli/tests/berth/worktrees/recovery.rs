//! Removals that meet a crash, a file that will not go, or a worker that does not answer.

use berth_loadtest::fault::{Kind, isolated};
use berth_shared::terminal::Liveness;
use berth_shared::workspace::Change;
use berth_shared::worktree::Step;

use super::*;

fn at(step: Step) -> impl Fn(&Worktree) -> bool {
    move |worktree| worktree.removal.as_ref().is_some_and(|progress| progress.step == step)
}

#[tokio::test]
async fn a_removal_goes_on_after_a_crash_at_every_step() {
    let mut project = Project::with_slow_git().await;
    let (runs, go, stop) = (project.file("runs"), project.file("go"), project.file("stop"));
    project
        .trust(&format!(
            "[hooks]\narchive = 'echo run >> {runs:?}; until [ -e {go:?} ]; do sleep 0.05; done'"
        ))
        .await;
    let made = project.create("x").await;
    let stubborn = format!(
        "echo work > new; trap '' INT HUP TERM; echo up; until [ -e {stop:?} ]; do sleep 0.05; done"
    );
    let terminal = project.terminal(&made, &stubborn).await.unwrap();
    wait_for_text(&project.client, &terminal.id, "up").await;
    let _removal = project.begin_removal(WorktreeRm { delete_branch: Some(true), ..forced(&made) });

    eventually("the hook to run", async || exists(&runs)).await;
    project.crash().await;
    assert!(at(Step::Hook)(&project.show(&made).await));
    assert_eq!(project.terminal(&made, "true").await.unwrap_err().code, Code::WorktreeUnavailable);
    project.hold_git("commit-tree");
    std::fs::write(&go, "").unwrap();

    project.until("x", "the terminals to be stopped", |x| !at(Step::Hook)(x)).await;
    project.crash().await;
    std::fs::write(&stop, "").unwrap();

    eventually("the work to be half saved", async || !project.held_gits().is_empty()).await;
    project.crash().await;
    assert!(at(Step::Checking)(&project.show(&made).await) && exists(format!("{}/new", made.path)));
    project.hold_git("branch --quiet -D");

    project.until("x", "the last step", at(Step::Forgetting)).await;
    project.crash().await;
    project.release_git();
    project.until_gone(&made).await;
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\n");
    assert_eq!(
        project.in_main(
            "git branch; git show $(git for-each-ref --format='%(refname)' refs/berth):new"
        ),
        "* main\nwork"
    );
    assert_eq!(project.in_main("ls -A .git/berth/rescue | wc -l"), "1");
    assert!(project.remove(&made).await.unwrap().removed);
    project.finish().await;
}

#[tokio::test]
async fn a_crash_in_mid_deletion_resumes_but_spares_what_was_written_since() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let mut project = Project::start().await;
        for late_work in [false, true] {
            let path = Some(disk.path().join(late_work.to_string()).display().to_string());
            let made = project
                .client
                .call(WorktreeCreate { path, ..project.named(&late_work.to_string()) })
                .await
                .unwrap();
            let stall = disk.stall().unwrap();
            let _removal = project.begin_removal(rm(&made));
            let record =
                project.server.runtime_dir().mirror().join(format!("{}.worktree", made.id));
            eventually("the deletion to be on record", async || {
                std::fs::read_to_string(&record).is_ok_and(|text| text.contains(r#""deleting""#))
            })
            .await;
            // Stopped first, so that it starts no worker that the list would miss.
            project.server.signal(Signal::STOP).unwrap();
            let workers = project.server.processes();
            project.server.kill(Signal::KILL).await.unwrap();
            workers.iter().for_each(|worker| _ = signal(worker, Signal::KILL));
            drop(stall);
            project.server.none_left().await.unwrap();
            if late_work {
                run(&made.path, "echo late > late");
            }
            project.server.start().await.unwrap();
            project.client = loaded(&project.server).await;
            if late_work {
                project
                    .until("true", "it to stop", |one| one.state == WorktreeState::RemovalFailed)
                    .await;
                assert_eq!(
                    project.remove(&made).await.unwrap_err().details["losses"][0]["path"],
                    "late"
                );
                assert_eq!(project.client.call(forced(&made)).await.unwrap().rescues.len(), 1);
            }
            project.until_gone(&made).await;
        }
        project.finish().await;
    })
    .await;
}

/// `block` makes the deletion fail, and `unblock` fixes that. Both run as root if they can.
async fn a_retry_finishes(
    mut project: Project,
    shelf: &Path,
    block: &str,
    unblock: &str,
    cause: &str,
) {
    let path = Some(shelf.join("x").display().to_string());
    let made = project.client.call(WorktreeCreate { path, ..project.named("x") }).await.unwrap();
    as_root(|| run(shelf, block));
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::RemovalFailed);
    project.crash().await;
    let failed = project.show(&made).await;
    assert!(
        failed.state == WorktreeState::RemovalFailed
            && failed.problem.as_ref().unwrap().contains(cause),
        "{failed:?}"
    );
    as_root(|| run(shelf, unblock));
    assert!(project.remove(&made).await.unwrap().removed);
    project.until_gone(&made).await;
    project.finish().await;
}

/// As [`a_retry_finishes`], with git's own record of the worktree gone before the retry.
async fn a_retry_finishes_without_git(
    shelf: Option<&Path>,
    block: &str,
    unblock: &str,
    cause: &str,
) {
    const DROP_REGISTRATION: &str = "rm -rf x/.git \"$(cat repo)/.git/worktrees\"";
    let project = Project::start().await;
    let shelf = shelf.map_or_else(|| project.file("shelf"), Path::to_owned);
    run("/", &format!("mkdir -p {shelf:?}; echo {} > {shelf:?}/repo", project.repo.path));
    a_retry_finishes(project, &shelf, block, &format!("{unblock}; {DROP_REGISTRATION}"), cause)
        .await;
}

#[tokio::test]
async fn a_failed_deletion_stays_listed_and_a_retry_finishes_without_git() {
    a_retry_finishes_without_git(None, "chmod 500 .", "chmod 700 .", "Permission denied").await;
}

#[tokio::test]
async fn an_immutable_file_is_named_and_a_retry_finishes_without_git() {
    isolated(async |sandbox| {
        let disk = sandbox.disk(Kind::Ext4).unwrap();
        let (block, unblock) = ("chattr +i x/src/b", "chattr -i x/src/b");
        a_retry_finishes_without_git(Some(disk.path()), block, unblock, "src/b").await;
    })
    .await;
}

#[tokio::test]
async fn what_is_mounted_inside_a_worktree_is_never_entered() {
    isolated(async |_| {
        let project = Project::start().await;
        let shelf = project.file("shelf");
        let mount =
            "mkdir data x/node_modules; echo precious > data/x; mount --bind data x/node_modules";
        a_retry_finishes(
            project,
            &shelf,
            mount,
            "test -e data/x -a -e x/a; umount x/node_modules",
            "node_modules",
        )
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_removal_shows_each_step_and_leaves_the_list_only_after_its_folder() {
    let project = Project::start().await;
    let made = project.create("x").await;
    run(&made.path, "mkdir node_modules; cd node_modules; seq 3000 | xargs touch");
    let (_, mut events) = project.subscribe().await;
    let (first, second) = (project.begin_removal(rm(&made)), project.begin_removal(rm(&made)));
    let mut shown = Vec::new();
    'events: loop {
        let Event::Changes { changes, .. } = patiently("an event", events.recv()).await.unwrap()
        else {
            continue;
        };
        for change in changes {
            match change {
                Change::Worktree { worktree } => shown.extend(worktree.removal),
                Change::WorktreeRemoved { .. } => break 'events,
                _ => {}
            }
        }
    }
    assert!(!exists(&made.path) && shown.last().unwrap().deleted_files > 3000, "{shown:?}");
    shown.dedup_by_key(|progress| progress.step);
    let steps: Vec<_> = shown.iter().map(|progress| progress.step).collect();
    assert_eq!(steps, [Step::Stopping, Step::Checking, Step::Deleting, Step::Forgetting]);
    assert!(first.await.unwrap().unwrap().removed && second.await.unwrap().unwrap().removed);
    project.finish().await;
}

#[tokio::test]
async fn a_silent_worker_blocks_the_removal_of_its_own_worktree_until_it_is_closed() {
    let project = Project::start().await;
    let (blocked, free) = (project.create("blocked").await, project.create("free").await);
    let silent = project.terminal(&blocked, "sleep 600").await.unwrap();
    project.terminal(&free, "sleep 600").await.unwrap();
    signal(&identity(silent.worker_pid.unwrap()), Signal::STOP);
    let error = project.client.call(forced(&blocked)).await.unwrap_err();
    assert!(
        error.code == Code::WorkerUnreachable && error.message.contains(silent.id.as_str()),
        "{error}"
    );
    assert_eq!(show(&project.client, &silent.id).await.liveness, Liveness::Unverifiable);
    assert_eq!(project.show(&blocked).await.state, WorktreeState::Ready);
    assert!(project.remove(&free).await.unwrap().removed);
    close(&project.client, &silent.id).await;
    assert!(project.remove(&blocked).await.unwrap().removed);
    project.finish().await;
}

#[tokio::test]
async fn a_dead_worker_of_another_release_does_not_block_a_removal() {
    let mut project = Project::start().await;
    let made = project.create("x").await;
    let terminal = project.terminal(&made, "sleep 600").await.unwrap();
    project.server.kill_all().unwrap();
    let (socket, report) = (
        project.server.runtime_dir().worker_socket(&terminal.id),
        project.server.runtime_dir().worker_report(&terminal.id),
    );
    let mut older: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&report).unwrap()).unwrap();
    (older["protocol"], older["release"]) = (0.into(), "0.0.1".into());
    std::fs::write(&report, older.to_string()).unwrap();
    assert!(exists(&socket));
    project.server.start().await.unwrap();
    project.client = loaded(&project.server).await;
    assert!(project.remove(&made).await.unwrap().removed);
    eventually("its socket file to go", async || !exists(&socket)).await;
    project.finish().await;
}
