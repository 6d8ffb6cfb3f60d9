//! A git that takes long on a disk that answers.

use berth_shared::worktree::RepoState;
use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_slow_git_is_a_timeout_that_stalls_nothing_and_holds_up_no_other_worktree() {
    let project = Project::with_slow_git().await;
    let slow = project.create("slow").await;
    let other = project.create("other").await;
    // From here on, `git status` waits in that one worktree.
    let script = format!(
        "sed 's|^ *exec |case \"$PWD $*\" in \"{} \"*status*) : > {}; exec sleep 600;; esac; &|' \
         bin/git > bin/next; chmod +x bin/next; mv bin/next bin/git",
        slow.path,
        project.file("waits").display(),
    );
    run(project.server.root(), &script);
    run(&slow.path, "echo edit >> a");
    eventually("its scan to wait", async || exists(project.file("waits"))).await;

    let status = |name: &str| project.client.call(GitStatus { worktree: name.into() });
    let elsewhere = async {
        // Its own socket, since one socket has only a few reads under way.
        let client = project.server.client().await.unwrap();
        run(&other.path, "echo edit >> a");
        let is_scanned = |it: &Worktree| it.scan.as_ref().is_some_and(|it| it.changed_files == 1);
        until("the other's scan", async || {
            let shown = client.call(WorktreeShow { id: "other".into() }).await.unwrap();
            is_scanned(&shown).then_some(())
        })
        .await;
        client.call(GitStatus { worktree: "other".into() }).await
    };
    let (statuses, changes) = tokio::join!(join_all((0..4).map(|_| status("slow"))), elsewhere);
    for error in statuses.into_iter().map(Result::unwrap_err) {
        assert_eq!(error.code, Code::Timeout, "{error:?}");
        assert!(error.message.contains(&slow.path), "{error:?}");
    }
    assert_eq!(changes.unwrap().total, 1);
    let repos = project.client.call(RepoList {}).await.unwrap().repos;
    assert_eq!(repos[0].state, RepoState::Ready);
    assert!(!project.server.log().contains("does not answer"), "{}", project.server.log());
    assert_eq!(project.client.call(ServerStats {}).await.unwrap().stalled_paths, [""; 0]);
    project.terminal(&slow, "true").await.unwrap();
    assert!(!project.show(&other).await.stale);
    project.finish().await;
}

#[tokio::test]
async fn a_slow_survey_makes_the_lists_stale_and_refuses_no_call() {
    let project = Project::with_slow_git().await;
    let made = project.create("x").await;
    project.hold_git("for-each-ref");
    run(&made.path, "git branch other");
    project.until("x", "the survey to time out", |x| x.stale).await;
    project.terminal(&made, "true").await.unwrap();
    assert_eq!(project.client.call(RepoList {}).await.unwrap().repos[0].state, RepoState::Ready);
    project.release_git();
    project.until("x", "the next survey", |x| !x.stale).await;
    project.finish().await;
}

#[tokio::test]
async fn a_slow_checkout_holds_up_only_the_repeats_of_its_own_create() {
    let project = Project::with_slow_git().await;
    project.hold_git("slow*read-tree");
    run(
        project.server.root(),
        r#"sed 's|case "$\*" in \*"$pattern"\*|case "$PWD $*" in *$pattern*|' bin/git > next; chmod +x next; mv next bin/git"#,
    );
    let keyed = |name| WorktreeCreate { key: Some("once".into()), ..project.named(name) };
    let others = async {
        eventually("the checkout to wait", async || !project.held_gits().is_empty()).await;
        let repeats = join_all(["slow", "renamed"].map(|name| project.client.call(keyed(name))));
        let other = async {
            let other = patiently("the other create", project.create("other")).await;
            assert_eq!(other.state, WorktreeState::Ready);
            assert_eq!(project.select("slow").await.unwrap().state, WorktreeState::Creating);
            project.release_git();
        };
        tokio::join!(repeats, other).0
    };
    let (slow, repeats) = tokio::join!(project.client.call(keyed("slow")), others);
    let slow = slow.unwrap();
    assert!(repeats.into_iter().all(|repeat| repeat.unwrap().id == slow.id));
    project.finish().await;
}
