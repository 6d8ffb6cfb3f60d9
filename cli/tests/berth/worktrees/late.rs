//! What arrives in a worktree while it is being removed, and ignored data across a crash.

use serde_json::{Value, json};

use super::ignored::{DATA, ignore, in_restored, kept};
use super::*;

#[tokio::test]
async fn a_server_that_keeps_making_its_data_folder_again_loses_nothing_and_stops_no_removal() {
    let project = Project::start().await;
    ignore(&project, "data/");
    let made = project.create("x").await;
    run(&made.path, "mkdir node_modules; cd node_modules; seq 3000 | xargs touch");
    // It notes each number that it has stored, and ends once its directory is gone.
    let script = "n=0; while mkdir -p data || [ -e \"$PWD\" ]; do n=$((n + 1))
        echo $n > data/$n && echo $n >> \"$0\"; sleep 0.002; done 2>/dev/null";
    let stored = project.file("stored");
    let mut server = tokio::process::Command::new("sh");
    server.args(["-c", script]).arg(&stored).current_dir(&made.path).kill_on_drop(true);
    let mut server = server.spawn().unwrap();
    eventually("the server to store something", async || exists(&stored)).await;

    let removal = project.remove(&made).await.unwrap();
    patiently("the server to end", server.wait()).await.unwrap();
    assert_eq!(project.in_main("ls -d ../app*"), "../app");
    let restored = in_restored(&project, &removal, "find data* -type f -exec cat {} +").await;
    let stored = std::fs::read_to_string(stored).unwrap();
    let missing: Vec<_> = stored.lines().filter(|n| !restored.lines().any(|it| it == *n)).collect();
    assert_eq!(missing, [""; 0]);
    project.finish().await;
}

#[tokio::test]
async fn files_and_folders_that_are_moved_in_after_the_check_are_saved() {
    let project = Project::with_slow_git().await;
    let made = project.create("x").await;
    project
        .in_main("mkdir -p ../old/deep; echo 1 > ../old/deep/x; echo 2 > ../notes; echo 3 > ../b");
    run(&made.path, "echo work > new");
    project.hold_git("commit-tree");
    let removal = project.begin_removal(forced(&made));
    eventually("the check to be over", async || !project.held_gits().is_empty()).await;
    run(&made.path, "mkdir ../../old/fresh; mv ../../old ../../notes .; mv ../../b src/b");
    project.release_git();
    let removal = removal.await.unwrap().unwrap();
    assert_eq!(project.in_main("ls -d ../app*"), "../app");
    let restored = in_restored(&project, &removal, "cat old/deep/x notes src/b new").await;
    assert_eq!(restored, "1\n2\n3\nwork");
    project.finish().await;
}

/// Leaves `removal` on record as a gateway would that died there, and starts another.
async fn crash_at(project: &mut Project, worktree: &Worktree, removal: Value) {
    project.server.kill(Signal::KILL).await.unwrap();
    let file = project.server.runtime_dir().mirror().join(format!("{}.worktree", worktree.id));
    let mut record: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert!(record["worktree"].get("removal").is_some(), "{record}");
    record["worktree"]["removal"] = removal;
    std::fs::write(file, record.to_string()).unwrap();
    project.client = start_gateway(&mut project.server).await;
}

/// The record of a plain removal, as earlier releases wrote it.
fn record(step: &str, cleared: Value) -> Value {
    json!({
        "step": step, "force": false, "allowFailedHook": false, "deleteBranch": false,
        "cleared": cleared, "rescues": [], "failed": false,
    })
}

#[tokio::test]
async fn a_deletion_that_an_earlier_release_began_keeps_the_data_that_is_left() {
    let mut project = Project::start().await;
    ignore(&project, "data/");
    let made = project.create("x").await;
    run(&made.path, &format!("{DATA}; mkdir node_modules; echo x > node_modules/x; rm -r .git* a"));
    let at = std::time::SystemTime::now();
    let cleared = json!({ "at": at, "disposable": ["data", "node_modules"] });
    crash_at(&mut project, &made, record("deleting", cleared)).await;
    project.until_gone(&made).await;
    let removal = project.remove(&made).await.unwrap();
    assert_eq!(kept(&removal), ["data"]);
    assert_eq!(in_restored(&project, &removal, "cat a data/*").await, "one\n1,2,3");
    project.finish().await;
}

#[tokio::test]
async fn ignored_data_outlives_a_crash_at_each_step_and_the_reply_names_it() {
    let mut project = Project::with_slow_git().await;
    ignore(&project, "data/");
    for (name, git) in [("saving", "commit-tree"), ("forgetting", "branch --quiet -D")] {
        let made = project.create(name).await;
        run(&made.path, &format!("{DATA}; echo work > new"));
        let held = project.held_gits().len();
        project.hold_git(git);
        let _lost =
            project.begin_removal(WorktreeRm { delete_branch: Some(true), ..forced(&made) });
        eventually("git to wait", async || project.held_gits().len() > held).await;
        project.crash().await;
        project.release_git();
        project.until_gone(&made).await;
        let removal = project.remove(&made).await.unwrap();
        assert_eq!(kept(&removal), ["data"], "{name}");
        assert_eq!(in_restored(&project, &removal, "cat new data/*").await, "work\n1,2,3");
    }
    project.finish().await;
}

#[tokio::test]
async fn a_rescue_that_a_crash_kept_off_the_record_is_still_named() {
    let mut project = Project::start().await;
    ignore(&project, "data/");
    let made = project.create("x").await;
    // The deletion fails at its last step, so the worktree stays on record.
    run(&made.path, &format!("{DATA}; chmod 500 .."));
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::RemovalFailed);
    project.in_main(&format!("chmod 700 {0}/..; git --work-tree={0} checkout -q .", made.path));
    project.in_main(&format!("echo \"gitdir: $PWD/.git/worktrees/x\" > {}/.git", made.path));
    crash_at(&mut project, &made, record("checking", Value::Null)).await;
    project.until_gone(&made).await;
    let removal = project.remove(&made).await.unwrap();
    assert_eq!((kept(&removal), removal.rescues.len()), (vec!["data"], 1));
    assert_eq!(in_restored(&project, &removal, "cat data/*").await, "1,2,3");
    project.finish().await;
}
