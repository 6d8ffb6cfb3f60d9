//! Partial clones, which lack the contents or the trees of old commits.

use super::http_remote::HttpRemote;
use super::*;

/// Adds `partial`, a clone of `app` with this filter, whose `old` is three commits back.
async fn add_partial(project: &Project, filter: &str, url: &str) -> Repo {
    project.in_main(&format!(
        "git config uploadpack.allowFilter true; seq 50 > src/b; git commit -qam long; git tag old
        git mv src/b src/c; for n in 1 2 3; do echo $n >> src/c; git commit -qam $n; done
        git clone -q --filter={filter} {url} ../partial"
    ));
    add(&project.client, &project.file("partial")).await
}

#[tokio::test]
async fn a_diff_a_status_and_a_file_fetch_what_they_lack() {
    for filter in ["blob:none", "tree:0"] {
        let project = Project::start().await;
        let repo = add_partial(&project, filter, "file://$PWD").await;
        let diff = cli(&project.server, &["worktree", "diff", "partial", "--base", "old"]).await;
        assert!(diff["patch"].as_str().unwrap().contains(" 50\n+1\n+2\n+3\n"), "{filter}: {diff}");
        run(&repo.path, "git update-ref HEAD HEAD~1");
        let asked = GitShow {
            worktree: "partial".into(),
            path: "src/c".into(),
            staged: None,
            commit: None,
        };
        assert!(project.client.call(asked).await.unwrap().text.unwrap().ends_with("50\n1\n2\n"));
        run(&repo.path, "git update-ref HEAD HEAD~1; git mv src/c src/d");
        let status = cli(&project.server, &["worktree", "status", "partial"]).await;
        assert_eq!(status["files"][0]["from"], "src/c", "{filter}");
        project.finish().await;
    }
}

#[tokio::test]
async fn a_scan_never_fetches_and_a_fetch_that_fails_or_hangs_holds_up_nothing() {
    let project = Project::start().await;
    let remote = HttpRemote::serve(project.server.root());
    let repo = add_partial(&project, "blob:none", &remote.url("app")).await;
    let requests = remote.requests();
    run(&repo.path, "git update-ref HEAD old");
    let counted = |it: &Worktree| it.scan.as_ref().is_some_and(|scan| scan.changed_files == 2);
    assert_eq!(project.until("partial", "a scan", counted).await.problem, None);
    assert_eq!(remote.requests(), requests);

    run(&repo.path, &format!("git remote set-url origin {}", remote.url("private/app")));
    let error = cli_error(&project.server, &["worktree", "diff", "partial"]).await;
    assert!(error.message.contains("is a partial clone"), "{error:?}");
    assert!(error.hint.as_ref().unwrap().contains("credentials"), "{error:?}");

    run(&repo.path, &format!("git remote set-url origin {}", remote.url("app")));
    remote.hold(true);
    let requests = remote.requests();
    let diff = project.client.call(GitDiff { worktree: "partial".into(), ..Default::default() });
    let others = async {
        eventually("the fetch", async || remote.requests() > requests).await;
        project.client.call(FilesList { worktree: "partial".into(), path: None }).await.unwrap();
        remote.hold(false);
    };
    assert!(tokio::join!(diff, others).0.unwrap().patch.contains("rename to src/c"));
    project.finish().await;
}
