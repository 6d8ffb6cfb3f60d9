//! `host drain`.

use serde_json::json;

use super::*;
use crate::worktrees::{Project, run};

#[tokio::test]
async fn a_drained_host_takes_no_new_work_and_is_empty_only_when_all_of_its_own_is_safe() {
    let ((relay, near), mut host) = tokio::join!(start(), Project::with(hasty()));
    join(&relay, "box", &host.server).await;
    host.in_main(
        "git init -q --bare ../origin; git remote add origin $PWD/../origin; git push -q origin main",
    );
    let start =
        |name| ["agent", "start", "--host", "box", "--repo", "app", "--name", name, "--", "cat"];
    let agent = cli(&relay, &start("task")).await;
    let checkout = agent["cwd"].as_str().unwrap();
    run(checkout, "echo a > a; git add a; git commit -qm a; echo b > b");
    run(checkout, "git stash -qu; echo c > c");

    let held = cli(&relay, &["host", "drain", "box"]).await;
    assert_eq!((&held["empty"], &held["terminals"][0]["id"]), (&json!(false), &agent["id"]));
    assert_eq!(
        (&held["worktrees"][0]["name"], &held["worktrees"][0]["changedFiles"]),
        (&json!("task"), &json!(1))
    );
    assert_eq!(held["repos"][0]["unpushed"], json!(["refs/stash", "task"]));
    until_host(&near, "box", |host| host.draining).await;

    host.crash().await;
    assert_eq!(cli_error(&relay, &start("new")).await.code, Code::Draining);
    let create = ["worktree", "create", "--host", "box", "--repo", "app", "--name", "new"];
    assert_eq!(cli_error(&relay, &create).await.code, Code::Draining);
    assert_eq!(cli(&relay, &start("task")).await["id"], agent["id"]);
    // A shell is how one finishes the work.
    close(&host.client, &shell(&host.client).await.id).await;

    let wait = ["host", "drain", "box", "--wait", "--timeout", "0s"];
    run(checkout, "git stash drop -q; git push -q origin task");
    cli(&host.server, &["agent", "release", "task", "--force"]).await;
    let left = cli_error(&relay, &wait).await;
    assert_eq!((left.code, &left.details["held"]["rescues"]), (Code::Timeout, &json!(1)));
    let rescue = cli(&host.server, &["rescue", "list"]).await["rescues"][0]["id"].take();
    cli(&host.server, &["rescue", "drop", rescue.as_str().unwrap()]).await;
    assert_eq!(cli(&relay, &wait).await["empty"], true);

    cli(&relay, &["host", "drain", "box", "--undo"]).await;
    host.crash().await;
    cli(&relay, &start("new")).await;
    tokio::join!(finish(relay), host.finish());
}

#[tokio::test]
async fn work_inside_a_submodule_is_held_too() {
    let host = Project::start().await;
    host.in_main(
        "git init -q --bare ../origin; git remote add origin ../origin; git clone -q . ../library
         git -c protocol.file.allow=always submodule add -q \"$PWD/../library\"
         git commit -qm library; git push -q origin main",
    );
    let changed = async || {
        let held = host.client.call(HostDrain::default()).await.unwrap();
        assert_eq!(held.empty, held.worktrees.is_empty(), "{held:?}");
        held.worktrees.first().map(|it| it.changed_files)
    };
    assert_eq!(changed().await, None);
    host.in_main("echo a > library/a; echo b > library/b");
    assert_eq!(changed().await, Some(2));
    host.in_main("git -C library add .; git -C library commit -qm a; git commit -qam a; git push -q origin main");
    assert_eq!(changed().await, Some(1));
    host.finish().await;
}
