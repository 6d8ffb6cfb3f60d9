//! What someone does in a worktree during its create survives the rollback of that create.

use super::*;

/// Makes the checkout of `z`, the last file, wait until the file `verdict` holds its exit code.
fn hold_last_file(project: &Project) {
    let root = project.server.root().display();
    project.in_main(&format!(
        "echo last > z; git add z; git commit -qm z; echo 'z filter=slow' > .git/info/attributes
        git config filter.slow.smudge 'touch {root}/reached; until [ -s {root}/verdict ]; do sleep 0.05; done; cat; exit $(cat {root}/verdict)'
        git config filter.slow.clean cat; git config filter.slow.required true"
    ));
}

/// Runs `script` in the worktree once its checkout waits, and returns the worktree's folder.
async fn edit_meanwhile(project: &Project, name: &str, script: &str) -> PathBuf {
    eventually("the checkout to wait", async || exists(project.file("reached"))).await;
    let path = project.file("app.worktrees").join(name);
    run(&path, script);
    path
}

#[tokio::test]
async fn any_edit_during_a_create_that_fails_keeps_the_worktree() {
    let project = Project::start().await;
    project.in_main("echo theirs > .env");
    hold_last_file(&project);
    for (name, edit, check) in [
        ("same-size", "echo ONE > a", "grep -q ONE a"),
        ("shorter", "printf on > a", "test $(cat a) = on"),
        ("mode", "chmod +x a", "test -x a"),
        ("link", "ln -sf src/b a", "test -L a"),
        ("also-in-main", "echo mine > .env", "grep -q mine .env"),
    ] {
        run(project.server.root(), "rm -f reached verdict");
        let meanwhile = async {
            let path = edit_meanwhile(&project, name, edit).await;
            std::fs::write(project.file("verdict"), "1").unwrap();
            path
        };
        let (failed, path) = tokio::join!(project.client.call(project.named(name)), meanwhile);
        let error = failed.unwrap_err();
        assert!(error.message.contains("the worktree stays"), "{name}: {error}");
        run(&path, check);
        let kept = project.select(name).await.unwrap();
        assert!(kept.problem.as_ref().unwrap().contains("half made"), "{kept:?}");
        assert_eq!(project.remove(&kept).await.unwrap_err().code, Code::WouldLoseWork);
        assert_eq!(project.client.call(forced(&kept)).await.unwrap().rescues.len(), 1);
    }
    project.finish().await;
}

#[tokio::test]
async fn a_failed_create_that_nobody_touched_is_still_taken_back() {
    let project = Project::start().await;
    project.in_main(
        "echo 'a eol=crlf' > .gitattributes; ln -s a link; seq 9999 > big; chmod +x big; git add -A",
    );
    hold_last_file(&project);
    let before = project.in_main(TRACES);
    let meanwhile = async {
        // As a write that is cut short leaves it.
        edit_meanwhile(&project, "x", "truncate -s 4096 big").await;
        std::fs::write(project.file("verdict"), "1").unwrap();
    };
    let (failed, ()) = tokio::join!(project.client.call(project.named("x")), meanwhile);
    assert_eq!(failed.unwrap_err().code, Code::GitFailed);
    assert_eq!(project.in_main(TRACES), before);
    project.finish().await;
}

#[tokio::test]
async fn an_edit_during_a_create_survives_a_crash_and_the_repeat_says_so() {
    let mut project = Project::start().await;
    hold_last_file(&project);
    let keyed = WorktreeCreate { key: Some("k".into()), ..project.named("x") };
    let first = tokio::spawn({
        let client = project.client.clone();
        let keyed = keyed.clone();
        async move { client.call(keyed).await }
    });
    let path = edit_meanwhile(&project, "x", "echo work > a").await;
    project.crash().await;
    first.await.unwrap().unwrap_err();
    std::fs::write(project.file("verdict"), "0").unwrap();
    let error = project.client.call(keyed).await.unwrap_err();
    assert!(error.message.contains("half made"), "{error}");
    assert_eq!(run(&path, "cat a; git status --porcelain a src"), "work\n M a");
    project.finish().await;
}

#[tokio::test]
async fn an_agent_that_fails_to_start_leaves_an_edited_worktree_alone() {
    let project = Project::start().await;
    hold_last_file(&project);
    let meanwhile = async {
        let path = edit_meanwhile(&project, "x", "echo work > a").await;
        std::fs::write(project.file("verdict"), "1").unwrap();
        path
    };
    let start = ["agent", "start", "--repo", "app", "--name", "x", "--", "true"];
    let (error, path) = tokio::join!(cli_error(&project.server, &start), meanwhile);
    assert!(error.message.contains("the worktree stays"), "{error}");
    assert_eq!(cli_error(&project.server, &start).await.code, Code::AlreadyExists);
    assert_eq!(run(path, "cat a"), "work");
    project.finish().await;
}

#[tokio::test]
async fn the_repeat_of_a_create_that_died_after_its_checkout_runs_the_setup_hook() {
    let project = Project::with_slow_git().await;
    project.trust("[hooks]\nsetup = 'echo run >> ../runs'").await;
    let finish = "git -C ../app.worktrees/half reset -q --hard; rm .git/worktrees/half/locked";
    kill_creator(&project, "read-tree", finish).await;
    project.release_git();
    for _ in 0..2 {
        let params = WorktreeCreate { key: Some("once".into()), ..project.named("half") };
        assert_eq!(project.client.call(params).await.unwrap().problem, None);
    }
    assert_eq!(project.in_main("cat ../app.worktrees/runs"), "run");
    project.finish().await;
}
