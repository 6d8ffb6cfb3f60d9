//! Syncing with the base, and the conflicts that it meets.

use super::*;

#[tokio::test]
async fn a_sync_rebases_on_what_it_fetched_and_the_diff_stays_the_branchs_own() {
    let desk = Desk::start().await;
    desk.in_main(&format!(
        "git clone -q --bare . ../remote; git remote add origin $PWD/../remote; git fetch -q
        git branch -qu origin/main; git clone -q ../remote ../peer; cd ../peer; {} git push -q",
        commit("theirs", "1")
    ));
    let before = desk.in_task(&(commit("ours", "2") + "git rev-parse HEAD"));
    let synced = desk.ok("sync task").await;
    assert_eq!(desk.in_task("git log --format=%s"), "2\n1\nfirst");
    assert_eq!(desk.in_main("git log --format=%s"), "first");
    assert_eq!(synced["scan"]["ahead"], 1);
    assert_eq!(desk.ok("diff task --branch --stat").await["total"], 1);
    assert_eq!(desk.ok("sync task").await["done"]["changed"], false);
    run("/", synced["done"]["undo"].as_str().unwrap());
    assert_eq!(desk.in_task("git rev-parse HEAD"), before);
    desk.ok("sync task --merge").await;
    assert_eq!(
        desk.in_task("git log -1 --format=%s; git rev-parse HEAD^"),
        format!("Merge origin/main into task\n{before}")
    );
    desk.finish().await;
}

#[tokio::test]
async fn a_conflict_is_shown_and_can_be_aborted_or_resolved() {
    for (flag, command) in [("", "rebase"), (" --merge", "merge")] {
        let desk = Desk::start().await;
        desk.in_main("git config rerere.enabled true; git config rerere.autoUpdate true");
        desk.in_main(&commit("a", "theirs"));
        desk.in_task(&commit("a", "ours"));
        let (sync, before) = (format!("sync task{flag}"), desk.state());
        assert_eq!(files_of(&desk.refused(&sync, Code::Conflicted).await), ["a"]);
        assert!(desk.printed("list").await.contains(&format!("conflicted {command}")));
        for blocked in [
            "commit task --message m",
            "land task",
            "sync task --continue",
            "stage --worktree task .",
        ] {
            desk.refused(blocked, Code::Conflicted).await;
        }
        desk.in_task("echo half-resolved > a");
        let backup = desk.ok("sync task --abort").await["done"]["backup"].take();
        assert_eq!(
            desk.in_task(&format!("git show {}:a", backup.as_str().unwrap())),
            "half-resolved"
        );
        assert_eq!(desk.state(), before);

        desk.refused(&sync, Code::Conflicted).await;
        desk.in_task("echo both > a");
        assert!(desk.ok("sync task --continue").await["scan"]["unfinished"].is_null());
        // Git remembers the resolution.
        desk.in_task("git reset -q --hard task@{1}");
        desk.refused(&sync, Code::Conflicted).await;
        desk.ok("sync task --continue").await;
        desk.ok("land task").await;
        assert_eq!(desk.in_main("cat a"), "both");
        desk.finish().await;
    }
}

#[tokio::test]
async fn a_conflict_without_markers_is_not_passed_over() {
    let desk = Desk::start().await;
    desk.in_main("git rm -q a; git commit -qm gone");
    desk.in_task(&commit("a", "ours"));
    desk.refused("sync task", Code::Conflicted).await;
    desk.refused("sync task --continue", Code::Conflicted).await;
    desk.ok("stage --worktree task a").await;
    desk.ok("sync task --continue").await;
    desk.finish().await;
}

#[tokio::test]
async fn a_sync_overwrites_no_edit_and_no_ignored_file_and_a_failing_hook_leaves_nothing_open() {
    let desk = Desk::start().await;
    desk.in_main(&commit(".env", "shared"));
    desk.in_task(&(commit("x", "1") + "echo secret > .env; echo edit > a"));
    assert_eq!(files_of(&desk.refused("sync task", Code::UncommittedWork).await), ["a"]);
    desk.in_task("git checkout -q a");
    assert_eq!(files_of(&desk.refused("sync task", Code::UncommittedWork).await), [".env"]);
    desk.in_main(&format!("mkdir -p node_modules/x; {}", commit("node_modules/x/y", "inner")));
    desk.in_task("rm .env; mkdir node_modules; echo mine > node_modules/x");
    assert_eq!(
        files_of(&desk.refused("sync task", Code::UncommittedWork).await),
        ["node_modules/x"]
    );
    desk.in_task("rm -r node_modules");
    let before = desk.state();
    desk.hook("prepare-commit-msg", "echo refused; exit 1");
    for sync in ["sync task", "sync task --merge"] {
        assert!(desk.refused(sync, Code::GitFailed).await.message.contains("refused"));
        assert_eq!(desk.state(), before, "{sync}");
        assert!(desk.ok("status task").await["unfinished"].is_null(), "{sync}");
    }
    desk.finish().await;
}

#[tokio::test]
async fn a_submodule_that_the_base_has_moved_on_is_not_taken_back() {
    let desk = Desk::start().await;
    init(&desk.project.file("lib"));
    desk.in_main(&format!(
        "git config --file {:?} protocol.file.allow always",
        desk.project.server.home().join(".gitconfig")
    ));
    desk.in_main("git submodule -q add ../lib lib; git commit -qm lib");
    desk.in_task(&format!(
        "git merge -q main; git submodule -q update --init; {}",
        commit("x", "1")
    ));
    let bump = "git -C ../lib commit -q --allow-empty -m next; git -C lib pull -q; git commit -qam bump; git rev-parse HEAD:lib";
    let bumped = desk.in_main(bump);
    desk.ok("sync task").await;
    assert_eq!(desk.in_task("git status -s; git -C lib rev-parse HEAD"), bumped);
    // The same after a rebase that was not Berth's.
    let bumped = desk.in_main(bump);
    desk.in_task("git rebase -q main; echo 2 > x");
    desk.ok("commit task --message more").await;
    assert_eq!(desk.in_task("git rev-parse HEAD:lib"), bumped);
    desk.finish().await;
}
