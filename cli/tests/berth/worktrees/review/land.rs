//! Landing.

use super::*;

#[tokio::test]
async fn a_landing_goes_round_uncommitted_work_in_the_base_or_names_what_is_in_its_way() {
    let desk = Desk::start().await;
    desk.in_task(
        &[commit("a", "1"), commit("new", "2"), commit(".env", "3"), commit("src/c", "4")].concat(),
    );
    desk.in_main("echo mine > a; echo mine > new; echo mine > .env; echo staged > src/b; git add src/b; echo mine > own");
    let before = desk.state();
    let error = desk.refused("land task --squash", Code::UncommittedWork).await;
    assert_eq!(files_of(&error), [".env", "a", "new"]);
    assert_eq!(desk.state(), before);

    desk.in_main("git checkout -q a; rm new .env");
    let landed = desk.ok("land task").await;
    assert_eq!(
        desk.in_main("git status -s; cat a src/b; git log --format=%s -1"),
        "M  src/b\n?? own\n1\nstaged\n4"
    );
    assert_eq!(desk.ok("land task").await["done"]["changed"], false);
    run("/", landed["done"]["undo"].as_str().unwrap());
    assert_eq!(desk.in_main("git log --format=%s; cat src/b own"), "first\nstaged\nmine");
    desk.finish().await;
}

#[tokio::test]
async fn a_squash_lands_one_commit_and_the_worktree_can_then_go_with_its_branch() {
    let desk = Desk::start().await;
    desk.in_main(&commit("theirs", "0"));
    desk.in_task(&[commit("x", "1"), commit("y", "2"), "echo 3 > z".into()].concat());
    assert_eq!(files_of(&desk.refused("land task --squash", Code::UncommittedWork).await), ["z"]);
    desk.ok("land task --squash --message feature").await;
    assert_eq!(
        desk.in_main("git log --format=%s; cat x y z; git status -s"),
        "feature\n0\nfirst\n1\n2\n3"
    );
    assert_eq!(desk.ok("rm task --delete-branch").await["branchDeleted"], true);
    desk.finish().await;
}

#[tokio::test]
async fn a_landing_moves_a_branch_that_is_not_checked_out_and_refuses_one_that_is_none() {
    let desk = Desk::start().await;
    desk.in_main(&format!("git branch release; {}", commit("y", "unreleased")));
    desk.in_task(&format!("git merge -q main; {}", commit("x", "1")));
    desk.refused("land task --into nowhere", Code::NotFound).await;
    desk.refused("land task --into main~1", Code::NotFound).await;
    desk.refused("land task --into task", Code::InvalidParams).await;
    desk.refused("land app", Code::NotFound).await;
    desk.ok("land task --into release").await;
    assert_eq!(
        desk.in_main("git log --format=%s release; git log --format=%s"),
        "1\nfirst\nunreleased\nfirst"
    );
    desk.finish().await;
}

#[tokio::test]
async fn nothing_lands_if_the_check_is_untrusted_or_fails_or_a_branch_moves_under_it() {
    let desk = Desk::start().await;
    desk.in_task(&[commit("x", "1"), commit("y", "2")].concat());
    let failing = "[hooks]\ncheck = 'echo 2 tests failed; exit 3'\n";
    std::fs::write(desk.project.file("app/berth.toml"), failing).unwrap();
    desk.refused("land task", Code::HooksUntrusted).await;
    desk.project.trust(failing).await;
    let before = desk.state();
    let error = desk.refused("land task --squash", Code::HookFailed).await;
    assert!(
        error.message.contains("code 3")
            && error.details["output"].to_string().contains("2 tests failed")
    );
    desk.project.trust("[hooks]\ncheck = 'true'\n").await;
    desk.hook("commit-msg", "exit 1");
    desk.refused("land task --squash", Code::GitFailed).await;
    assert_eq!(desk.state(), before);
    desk.hook("commit-msg", "true");

    desk.project.trust("[hooks]\ncheck = 'echo fixed > x'\n").await;
    assert_eq!(files_of(&desk.refused("land task", Code::UncommittedWork).await), ["x"]);
    desk.in_task("git checkout -q x");

    for folder in ["$BERTH_WORKTREE_PATH", "$BERTH_REPO_PATH"] {
        desk.project
            .trust(&format!("[hooks]\ncheck = 'git -C {folder} commit --allow-empty -m late'\n"))
            .await;
        desk.refused("land task --squash", Code::BranchMoved).await;
        assert!(!exists(desk.project.file("app/x")));
    }
    desk.ok("land task --no-hooks").await;
    assert_eq!(desk.in_main("cat x y"), "1\n2");
    assert!(list(&desk.project.client).await.is_empty(), "a check's terminal is left");
    desk.finish().await;
}

#[tokio::test]
async fn landings_that_are_asked_for_at_once_are_checked_one_on_top_of_the_other() {
    let desk = Desk::start().await;
    desk.project.trust("[hooks]\ncheck = 'ls f* | wc -l >> $BERTH_REPO_PATH/../checked'\n").await;
    for name in ["f1", "f2", "f3"] {
        run(&desk.project.create(name).await.path, &commit(name, name));
    }
    tokio::join!(desk.ok("land f1"), desk.ok("land f2"), desk.ok("land f3"));
    assert_eq!(
        desk.in_main("cat ../checked f1 f2 f3; git rev-list --count HEAD"),
        "1\n2\n3\nf1\nf2\nf3\n4"
    );
    desk.finish().await;
}
