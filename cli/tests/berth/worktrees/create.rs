//! Adding repositories and making worktrees.

mod excludes;
mod git_crypt;
mod remotes;
mod roll_back;

use std::io::{Read, Write};

use berth_shared::process::Identity;
use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_worktree_is_made_beside_its_repository_on_a_branch_of_its_own() {
    let project = Project::start().await;
    let first =
        project.in_main("git rev-parse HEAD; git tag v1; git commit -q --allow-empty -m second");
    let made = cli(
        &project.server,
        &["worktree", "create", "--repo", "app", "--name", "fix/login", "--base", "v1"],
    )
    .await;
    let path = format!("{}.worktrees/fix-login", project.repo.path);
    assert_eq!(
        (&made["path"], &made["branch"], &made["state"]),
        (&path.clone().into(), &"fix/login".into(), &"ready".into())
    );
    assert_eq!(
        run(&path, "git rev-parse HEAD; git status --short --branch"),
        format!("{first}\n## fix/login")
    );
    assert_eq!(made["head"], first);
    assert_eq!(std::fs::metadata(format!("{path}/a")).unwrap().permissions().mode() & 0o777, 0o644);
    assert!(!project.in_main("git worktree list").contains("locked"));
    project.finish().await;
}

#[tokio::test]
async fn a_repeated_create_or_add_gives_the_first_result() {
    let mut project = Project::start().await;
    let keyed = WorktreeCreate { key: Some("k".into()), ..project.named("once") };
    let (a, b) =
        tokio::join!(project.client.call(keyed.clone()), project.client.call(keyed.clone()));
    let made = a.unwrap();
    assert_eq!((b.unwrap().id, made.state), (made.id.clone(), WorktreeState::Ready));
    project.crash().await;
    assert_eq!(project.client.call(keyed).await.unwrap().id, made.id);
    assert_eq!(add(&project.client, &Path::new(&made.path).join("src")).await.id, project.repo.id);
    assert_eq!(project.list().await.len(), 2);
    project.finish().await;
}

#[tokio::test]
async fn what_is_no_usable_repository_is_refused_with_the_reason() {
    let project = Project::start().await;
    run(
        project.server.root(),
        r#"mkdir plain; git init -q empty
        git clone -q app "$(printf 'odd\377')"; ln -s odd* link"#,
    );
    for (path, code, reason) in [
        ("plain", Code::NotARepository, "not in a git repository"),
        ("absent", Code::NotARepository, "No such file"),
        ("app/a", Code::NotARepository, "not a folder"),
        ("link", Code::InvalidParams, "not UTF-8"),
    ] {
        let error = cli_error(&project.server, &["repo", "add", path]).await;
        assert!(error.code == code && error.message.contains(reason), "{path}: {error:?}");
    }
    assert_eq!(project.client.call(RepoList {}).await.unwrap().repos.len(), 1);
    cli(&project.server, &["repo", "add", "empty"]).await;
    let error =
        cli_error(&project.server, &["worktree", "create", "--repo", "empty", "--name", "x"]).await;
    assert!(
        error.message.contains("no commit yet") && !exists(project.file("empty.worktrees")),
        "{error}"
    );
    project.finish().await;
}

#[tokio::test]
async fn a_bad_name_base_or_path_is_refused_and_leaves_nothing() {
    let project = Project::start().await;
    project.in_main("git branch taken; mkdir -p ../app.worktrees/occupied");
    let before = project.in_main(TRACES);
    let long = "x".repeat(300);
    let names = [
        "",
        "..",
        "../out",
        "/abs",
        "a/../../b",
        "-b",
        "--force",
        "a b",
        "a\nb",
        "a\0b",
        "x.lock",
        "HEAD",
        "@{-1}",
        &long,
    ];
    let mut refusals: Vec<_> =
        names.iter().map(|name| (project.named(name), Code::InvalidParams)).collect();
    let new = || project.named("new");
    refusals.extend([
        (project.named("taken"), Code::AlreadyExists),
        (project.named("occupied"), Code::AlreadyExists),
        (project.named("taken/below"), Code::GitFailed),
        (WorktreeCreate { base: Some("nowhere".into()), ..new() }, Code::NotFound),
        (WorktreeCreate { base: Some("--all".into()), ..new() }, Code::NotFound),
        (WorktreeCreate { existing: Some(true), ..new() }, Code::NotFound),
        (WorktreeCreate { existing: Some(true), ..project.named("main") }, Code::GitFailed),
        (WorktreeCreate { path: Some("relative".into()), ..new() }, Code::InvalidParams),
        (
            WorktreeCreate { path: Some(format!("{}/a/b", project.repo.path)), ..new() },
            Code::StorageFailed,
        ),
    ]);
    for (params, code) in refusals {
        let error = project.client.call(params.clone()).await.unwrap_err();
        assert_eq!(error.code, code, "{params:?}: {error}");
        assert_eq!(
            (project.in_main(TRACES), project.list().await.len()),
            (before.clone(), 1),
            "{params:?}"
        );
    }
    let existing = WorktreeCreate { existing: Some(true), ..project.named("taken") };
    assert_eq!(project.client.call(existing).await.unwrap().branch.unwrap(), "taken");
    project.finish().await;
}

#[tokio::test]
async fn git_that_needs_credentials_fails_at_once_and_leaves_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = socket.read(&mut [0; 4096]);
            let refusal = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\nContent-Length: 0\r\n\r\n";
            let _ = socket.write_all(refusal.as_bytes());
        }
    });
    let project = Project::start().await;
    project.in_main(&format!(
        "git config uploadpack.allowFilter true; git clone -q --no-checkout --filter=blob:none file://$PWD ../partial
        git -C ../partial remote set-url origin http://{address}/app"
    ));
    let repo = add(&project.client, &project.file("partial")).await;
    let before = run(&repo.path, TRACES);
    let error = project
        .client
        .call(WorktreeCreate { repo: "partial".into(), ..project.named("x") })
        .await
        .unwrap_err();
    assert!(error.hint.as_ref().is_some_and(|hint| hint.contains("credentials")), "{error:?}");
    assert_eq!(run(&repo.path, TRACES), before);
    assert!(!exists(project.file("partial.worktrees")));
    project.finish().await;
}

#[tokio::test]
async fn six_creates_at_once_all_succeed_while_agents_stage_files() {
    let project = Project::start().await;
    let mut agents = Vec::new();
    for worktree in [project.select("app").await.unwrap(), project.create("busy").await] {
        let stop = project.file("stop");
        let script = format!(
            "n=0; until [ -e {stop:?} ]; do echo $((n += 1)) > a; git add a || exit 1; sleep 0.01; done"
        );
        agents.push(project.terminal(&worktree, &script).await.unwrap());
    }
    let names = ["1", "2", "3", "4", "5", "6", "6"];
    let mut made = join_all(names.map(|name| project.client.call(project.named(name)))).await;
    let refused: Vec<_> = made
        .extract_if(.., |result| result.is_err())
        .map(|result| result.unwrap_err().code)
        .collect();
    assert_eq!(refused, [Code::AlreadyExists]);
    for worktree in made.into_iter().flatten() {
        assert_eq!(
            run(&worktree.path, "git status --short --branch; cat a"),
            format!("## {}\none", worktree.name)
        );
        project.client.call(GitStatus { worktree: "busy".into() }).await.unwrap();
    }
    std::fs::write(project.file("stop"), "").unwrap();
    for agent in agents {
        assert_eq!(wait_for_exit(&project.client, &agent.id).await.exit.unwrap().code, Some(0));
    }
    assert_eq!(project.list().await.len(), 8);
    project.finish().await;
}

#[tokio::test]
async fn a_create_that_a_crash_interrupts_is_taken_back() {
    for step in ["worktree add", "read-tree"] {
        let mut project = Project::with_slow_git().await;
        let before = project.in_main(TRACES);
        project.hold_git(step);
        let (client, params) = (project.client.clone(), project.named("half"));
        let call = tokio::spawn(async move { client.call(params).await });
        let git = identity(until("git to wait", async || project.held_gits().pop()).await);
        assert_eq!(project.select("half").await.unwrap().state, WorktreeState::Creating);
        project.crash().await;
        call.await.unwrap().unwrap_err();
        eventually("the old gateway's git to end", async || !is_alive(&git)).await;
        eventually("the create to be rolled back", async || project.list().await.len() == 1).await;
        assert_eq!(project.in_main(TRACES), before, "{step}");
        project.release_git();
        project.create("half").await;
        project.finish().await;
    }
}

/// Starts a create, and kills its disk worker when its git has come to `step`. Returns that git.
async fn kill_creator(project: &Project, step: &str, first: &str) -> Identity {
    let earlier = project.held_gits();
    project.hold_git(step);
    let kill = async {
        let held = async || project.held_gits().into_iter().find(|pid| !earlier.contains(pid));
        let git = identity(until(step, held).await);
        project.in_main(first);
        let worker = identity(berth_shared::process::stat(git.pid).unwrap().ppid as u32);
        berth_loadtest::process::signal(&worker, rustix::process::Signal::KILL);
        git
    };
    let params = WorktreeCreate { key: Some("once".into()), ..project.named("half") };
    let (outcome, git) = tokio::join!(project.client.call(params), kill);
    assert_eq!(outcome.unwrap_err().code, Code::WorkerUnreachable);
    git
}

#[tokio::test]
async fn a_create_whose_worker_is_killed_leaves_no_git_behind_and_can_be_repeated() {
    let project = Project::with_slow_git().await;
    let before = project.in_main(TRACES);
    for step in ["--create-reflog", "worktree add", "read-tree"] {
        let git = kill_creator(&project, step, "true").await;
        eventually("the dead worker's git to end", async || !is_alive(&git)).await;
        project.release_git();
        assert_eq!(project.in_main(TRACES), before, "{step}");
    }
    // The worker has done all but answer.
    let finish = "git -C ../app.worktrees/half reset -q --hard; rm .git/worktrees/half/locked";
    kill_creator(&project, "read-tree", finish).await;
    project.release_git();
    let params = WorktreeCreate { key: Some("once".into()), ..project.named("half") };
    assert_eq!(project.client.call(params).await.unwrap().name, "half");
    project.finish().await;
}

#[tokio::test]
async fn each_worktree_keeps_its_own_ports_and_its_terminals_are_told() {
    let mut project = Project::start().await;
    let (a, b) = (project.create("a").await, project.create("b").await);
    let (ours, theirs) = (a.ports.unwrap(), b.ports.unwrap());
    assert!(ours.last < theirs.first || theirs.last < ours.first);
    project.crash().await;
    let script = "echo $BERTH_WORKTREE_ID $BERTH_PORT $BERTH_PORT_LAST $(pwd)";
    let by_name =
        cli(&project.server, &["terminal", "create", "--worktree", "a", "--", "sh", "-c", script])
            .await;
    let inside = format!("{}/src", a.path);
    let by_folder =
        cli(&project.server, &["terminal", "create", "--cwd", &inside, "--", "sh", "-c", script])
            .await;
    for (terminal, cwd) in [(by_name, &a.path), (by_folder, &inside)] {
        let terminal: Terminal = serde_json::from_value(terminal).unwrap();
        assert_eq!(
            wait_for_exit(&project.client, &terminal.id).await.worktree.as_ref(),
            Some(&a.id)
        );
        let line = format!("{} {} {} {cwd}", a.id, ours.first, ours.last);
        assert_eq!(read(&project.client, &terminal.id).await[0], line);
    }
    let tabs = project.client.call(WorkspaceGet {}).await.unwrap().tabs;
    assert!(tabs.iter().all(|tab| tab.worktree.as_ref() == Some(&a.id)), "{tabs:?}");
    project.finish().await;
}

#[tokio::test]
async fn a_branch_that_was_left_untouched_does_not_block_its_name_and_any_other_does() {
    let project = Project::start().await;
    for _ in 0..2 {
        let made = project.create("x").await;
        assert!(project.remove(&made).await.unwrap().removed);
    }
    let moved = project.create("moved").await;
    run(&moved.path, "git commit -q --allow-empty -m work; git reset -q --hard HEAD~");
    project.remove(&moved).await.unwrap();
    let refusal = async |name| project.client.call(project.named(name)).await.unwrap_err().code;
    assert_eq!(refusal("moved").await, Code::AlreadyExists);
    project.in_main("git commit -q --allow-empty -m later");
    assert_eq!(refusal("x").await, Code::AlreadyExists);
    project.finish().await;
}
