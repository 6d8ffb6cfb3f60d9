//! What the server notices, and what it shows of it.

use berth_shared::workspace::Change;

use super::*;

fn changed(worktree: &Worktree) -> Option<u32> {
    worktree.scan.as_ref().map(|scan| scan.changed_files)
}

#[tokio::test]
async fn worktrees_that_are_made_moved_and_deleted_outside_are_noticed() {
    let project = Project::start().await;
    let (before, mut events) = project.subscribe().await;
    assert_eq!((before.repos.len(), before.worktrees.len()), (1, 1));
    project.in_main("git worktree add -q ../outside");
    let found = project.until("outside", "it to be listed", |_| true).await;
    project.in_main("git worktree move ../outside ../moved; git -C ../moved checkout -qb other");
    let moved = project.until("other", "the move", |one| one.path.ends_with("/moved")).await;
    assert_eq!((&moved.id, moved.ports), (&found.id, found.ports));
    project.in_main("git worktree remove ../moved");
    project.until_gone(&moved).await;

    let mut told = Vec::new();
    while !told.contains(&Change::WorktreeRemoved { id: found.id.clone() }) {
        match patiently("an event", events.recv()).await.unwrap() {
            Event::Snapshot(_) => panic!("the client fell behind"),
            Event::Changes { changes, .. } => told.extend(changes),
        }
    }
    assert!(
        told.iter().any(
            |change| matches!(change, Change::Worktree { worktree } if worktree.id == found.id)
        )
    );

    project.in_main(r#"git worktree add -q -b odd "$(printf '../odd\377')""#);
    let problem = async || project.client.call(RepoList {}).await.unwrap().repos.remove(0).problem;
    assert!(until("the odd path to be reported", problem).await.contains("not UTF-8"));
    project.finish().await;
}

#[tokio::test]
async fn scans_follow_edits_and_commits_with_any_number_of_watches() {
    for watches in ["8192", "5", "0"] {
        let project = Project::with(builder().env("BERTH_WORKTREES_WATCHES", watches)).await;
        let made = project.create("x").await;
        let scanned = |x: &Worktree| x.scan.as_ref().is_some_and(|scan| scan.disk_bytes > Some(0));
        assert_eq!(changed(&project.until("x", "the first scan", scanned).await), Some(0));
        run(&made.path, "echo edit >> src/b; mkdir -p src/new/deep");
        project.until("x", "an edit", |x| changed(x) == Some(1)).await;
        run(&made.path, "echo new > src/new/deep/file");
        project.until("x", "a file in a new folder", |x| changed(x) == Some(2)).await;
        run(&made.path, "git add -A; git commit -qm work");
        let distance = |x: &Worktree| {
            x.scan.as_ref().map(|scan| (scan.ahead, scan.behind, scan.changed_files))
        };
        project.until("x", "a commit", |x| distance(x) == Some((Some(1), Some(0), 0))).await;
        project.in_main("git commit -q --allow-empty -m meanwhile");
        project
            .until("x", "the base to move", |x| distance(x) == Some((Some(1), Some(1), 0)))
            .await;
        assert!(project.client.call(WorktreeList::default()).await.unwrap().age_ms.is_some());
        project.finish().await;
    }
}

#[tokio::test]
async fn looking_takes_no_lock_and_runs_nothing_that_the_repository_configures() {
    let mut project = Project::start().await;
    let made = project.create("x").await;
    project.stop_scans().await;
    let ran = project.file("ran");
    run(
        &made.path,
        &format!(
            r#"git clone -q ../../app ../../lib; git submodule -q add "$PWD/../../lib" sub; git commit -qm sub
        printf '#!/bin/sh\necho "$0 $*" >> {ran:?}; exit 1\n' > ../../trap; chmod +x ../../trap; trap=$PWD/../../trap
        for dir in . sub; do (cd $dir
            for key in core.fsmonitor core.pager diff.external diff.t.textconv diff.t.command filter.a=b.clean filter.p.process
            do git config $key $trap; done
            git config filter.p.required true
            ln -s $trap $(git rev-parse --git-common-dir)/hooks/post-index-change
            printf 'a diff=t filter=a=b\nb filter=p\n' > $(git rev-parse --git-common-dir)/info/attributes
            echo eno > a; touch -d 2001-01-01 src/b
        ); done"#
        ),
    );
    let main = project.repo.path.clone();
    let index = || run(&main, "stat -c '%i %y' .git/index .git/worktrees/x/index");
    let before = index();
    project.client = start_gateway(&mut project.server).await;
    project.until("x", "a scan", |x| changed(x) == Some(1)).await;
    let status = cli(&project.server, &["worktree", "status", "x"]).await;
    assert_eq!(status["files"][0]["path"], "a");
    let diff = cli(&project.server, &["worktree", "diff", "x"]).await;
    assert!(diff["patch"].as_str().unwrap().contains("-one\n+eno\n"), "{diff}");
    assert_eq!(cli(&project.server, &["worktree", "rm", "x", "--dry-run"]).await["lossCount"], 2);
    assert_eq!((std::fs::read_to_string(&ran).ok(), index()), (None, before));

    run(&made.path, "git status > /dev/null 2>&1 || :");
    assert!(exists(ran), "the trap works");
    project.finish().await;
}

#[tokio::test]
async fn files_and_diffs_are_for_full_tokens_and_lists_are_hidden_from_one_terminal_tokens() {
    let project = Project::start().await;
    let made = project.create("x").await;
    let terminal = project.terminal(&made, "sleep 600").await.unwrap();
    let path = |path: &str| FilesRead { worktree: "x".into(), path: path.into(), offset: None };
    assert_eq!(project.client.call(path("src/b")).await.unwrap().text.unwrap(), "two\n");
    assert_eq!(
        project.client.call(path("../../app/a")).await.unwrap_err().code,
        Code::OutsideWorktree
    );
    let listing =
        project.client.call(FilesList { worktree: "x".into(), path: None }).await.unwrap();
    assert_eq!(
        listing.entries.iter().map(|entry| &*entry.name).collect::<Vec<_>>(),
        ["src", ".gitignore", "a"]
    );

    let connect = async |token| {
        project
            .server
            .remote(&project.client.call::<TokenCreate>(token).await.unwrap().token)
            .await
            .unwrap()
    };
    let viewer = connect(TokenCreate { read_only: Some(true), ..Default::default() }).await;
    let guest = connect(TokenCreate { terminal: Some(terminal.id), ..Default::default() }).await;
    let (one, tree) =
        (serde_json::json!({ "id": "x" }), serde_json::json!({ "worktree": "x", "path": "a" }));
    let calls = ["git.status", "worktree.rm", "repo.hooks", "repo.trust", "repo.rm"]
        .map(|method| (method, &one));
    for (method, params) in calls
        .into_iter()
        .chain(["git.diff", "files.list", "files.read"].map(|method| (method, &tree)))
    {
        for client in [&viewer, &guest] {
            assert_eq!(
                client.call_json(method, params.clone()).await.unwrap_err().code,
                Code::Forbidden,
                "{method}"
            );
        }
    }
    assert_eq!(viewer.call(project.named("y")).await.unwrap_err().code, Code::Forbidden);
    assert_eq!(viewer.call(WorktreeList::default()).await.unwrap().worktrees.len(), 2);
    assert_eq!(guest.call(WorktreeList::default()).await.unwrap_err().code, Code::Forbidden);

    let mut events = guest.subscribe().await.unwrap();
    let Some(Event::Snapshot(seen)) = events.recv().await else { panic!("no snapshot") };
    assert!(seen.repos.is_empty() && seen.worktrees.is_empty());
    project.create("y").await;
    project
        .client
        .call(TerminalRename { id: seen.terminals[0].id.clone(), title: "last".into() })
        .await
        .unwrap();
    let next = patiently("the rename", events.recv()).await.unwrap();
    assert!(
        matches!(&next, Event::Changes { changes, .. } if matches!(changes[..], [Change::Terminal { .. }])),
        "{next:?}"
    );
    project.finish().await;
}

#[tokio::test]
async fn forgetting_a_repository_deletes_nothing_and_waits_for_its_terminals() {
    let mut project = Project::start().await;
    let made = project.create("x").await;
    let terminal = project.terminal(&made, "sleep 600").await.unwrap();
    assert_eq!(cli_error(&project.server, &["repo", "rm", "app"]).await.code, Code::StillRunning);
    close(&project.client, &terminal.id).await;
    eventually("its watcher", async || project.disk_workers() > 0).await;
    for _ in 0..2 {
        assert_eq!(cli(&project.server, &["repo", "rm", "app"]).await["removed"], true);
    }
    eventually("its watcher to end", async || project.disk_workers() == 0).await;
    project.crash().await;
    assert_eq!((project.list().await, run(&made.path, "cat a")), (vec![], "one".to_owned()));
    project.finish().await;
}
