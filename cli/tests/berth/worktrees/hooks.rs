//! Setup and archive hooks, and the trust that they need.

use berth_shared::worktree::{HookState, Trust};

use super::*;

const HOOKS: &str = "\u{feff}[hooks]\r\nsetup = '''\r\necho \"set up $BERTH_WORKTREE_NAME with $(cat .env)\"\r\n'''\r\n\
                     archive = 'touch \"$BERTH_REPO_PATH/../archived\"'\r\n[files]\r\ncopy = ['.env']\r\n";

#[tokio::test]
async fn hooks_run_only_as_they_were_when_trusted() {
    let mut project = Project::start().await;
    let file = Path::new(&project.repo.path).join("berth.toml");
    std::fs::write(&file, HOOKS).unwrap();
    let before = project.in_main(&format!("echo secret > .env; {TRACES}"));
    assert_eq!(
        project.client.call(project.named("x")).await.unwrap_err().code,
        Code::HooksUntrusted
    );
    assert_eq!(project.in_main(TRACES), before);

    let bare = project
        .client
        .call(WorktreeCreate { no_hooks: Some(true), ..project.named("bare") })
        .await
        .unwrap();
    assert!(bare.setup.is_none() && !exists(format!("{}/.env", bare.path)));
    assert_eq!(project.remove(&bare).await.unwrap_err().code, Code::HooksUntrusted);
    cli(&project.server, &["worktree", "rm", "bare", "--no-hooks"]).await;
    assert!(!exists(project.file("archived")));

    assert_eq!(
        cli_error(&project.server, &["repo", "trust", "app", "--hash", "0"]).await.code,
        Code::HooksUntrusted
    );
    cli(&project.server, &["repo", "trust", "app"]).await;
    project.crash().await;
    let made = project.create("x").await;
    let setup = made.setup.clone().unwrap();
    assert_eq!(setup.state, HookState::Succeeded);
    assert_eq!(read(&project.client, &setup.terminal.unwrap()).await[0], "set up x with secret");
    assert_eq!(list(&project.client).await, []);

    std::fs::write(&file, HOOKS.replace("touch", "rm")).unwrap();
    assert_eq!(project.remove(&made).await.unwrap_err().code, Code::HooksUntrusted);
    assert_eq!(project.client.call(RepoList {}).await.unwrap().repos[0].hooks, Trust::Untrusted);
    std::fs::write(&file, HOOKS).unwrap();
    project.remove(&made).await.unwrap();
    assert!(exists(project.file("archived")));

    cli(&project.server, &["repo", "trust", "app", "--revoke"]).await;
    assert_eq!(
        project.client.call(project.named("y")).await.unwrap_err().code,
        Code::HooksUntrusted
    );
    project.finish().await;
}

#[tokio::test]
async fn hooks_come_from_the_main_checkout_and_never_from_the_branch() {
    let project = Project::start().await;
    project.in_main(
        "git checkout -qb theirs; printf '[hooks]\\nsetup = \"touch ran\"\\narchive = \"false\"' > berth.toml
        git add -f berth.toml; git commit -qm hooks; git checkout -q main",
    );
    let made = project
        .client
        .call(WorktreeCreate { base: Some("theirs".into()), ..project.named("x") })
        .await
        .unwrap();
    assert!(made.setup.is_none() && exists(format!("{}/berth.toml", made.path)));
    project.remove(&made).await.unwrap();
    project.finish().await;
}

#[tokio::test]
async fn orca_yaml_works_with_its_variables_and_shared_folders() {
    let project = Project::start().await;
    let yaml = "scripts:\r\n  setup: |\r\n    echo $ORCA_ROOT_PATH $CONDUCTOR_ROOT_PATH $ORCA_WORKTREE_PATH $ORCA_WORKSPACE_NAME > node_modules/seen\r\n\
                worktree:\r\n  sharedDirectories: [node_modules]\r\n";
    project.in_main(&format!("mkdir node_modules; printf %s '{yaml}' > orca.yaml"));
    cli(&project.server, &["repo", "trust", "app"]).await;
    let made = project.create("x").await;
    project.remove(&made).await.unwrap();
    assert_eq!(
        project.in_main("cat node_modules/seen"),
        format!("{0} {0} {1} x", project.repo.path, made.path)
    );

    project.in_main("echo 'scripts: [' > orca.yaml");
    let error = project.client.call(project.named("y")).await.unwrap_err();
    assert!(error.code == Code::InvalidConfig && error.message.contains("orca.yaml"), "{error}");
    project.finish().await;
}

#[tokio::test]
async fn a_setup_hook_that_overruns_is_stopped_with_all_that_it_started() {
    let project = Project::start().await;
    let pid_file = project.file("pid");
    project.trust(&format!(
        "[hooks]\ntimeout = '8s'\nsetup = '''setsid sh -c 'echo $$ > {pid_file:?}; exec sleep 600' &\necho working; sleep 600'''"
    )).await;
    let pid = async || std::fs::read_to_string(&pid_file).ok()?.trim().parse().ok();
    let daemon = async { identity(until("the hook's daemon", pid).await) };
    let (result, daemon) = tokio::join!(project.client.call(project.named("x")), daemon);
    let error = result.unwrap_err();
    assert_eq!((error.code, &error.details["output"][0]), (Code::HookFailed, &"working".into()));
    assert!(!is_alive(&daemon));
    let kept = project.select("x").await.unwrap();
    assert_eq!(
        (kept.state, kept.setup.unwrap().state),
        (WorktreeState::Ready, HookState::TimedOut)
    );
    project.finish().await;
}

#[tokio::test]
async fn a_setup_hook_outlives_the_gateway_and_runs_once() {
    let mut project = Project::start().await;
    let (runs, go) = (project.file("runs"), project.file("go"));
    project
        .trust(&format!(
            "[hooks]\nsetup = 'echo run >> {runs:?}; until [ -e {go:?} ]; do sleep 0.05; done'"
        ))
        .await;
    let made = project
        .client
        .call(WorktreeCreate { no_wait: Some(true), ..project.named("x") })
        .await
        .unwrap();
    assert_eq!(made.setup.unwrap().state, HookState::Running);
    project.crash().await;
    std::fs::write(go, "").unwrap();
    project
        .until("x", "the hook to end", |x| x.setup.as_ref().unwrap().state == HookState::Succeeded)
        .await;
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\n");
    project.finish().await;
}

#[tokio::test]
async fn a_failed_archive_hook_blocks_even_a_forced_removal_until_overridden() {
    let project = Project::start().await;
    project
        .trust("[hooks]\narchive = '''\necho database is busy\nsh -c 'exit 3'\necho not reached'''")
        .await;
    let made = project.create("x").await;
    let terminal = project.terminal(&made, "sleep 600").await.unwrap();
    let error = project.client.call(forced(&made)).await.unwrap_err();
    assert!(error.code == Code::HookFailed && error.message.contains("code 3"), "{error}");
    assert_eq!(error.details["output"], serde_json::json!(["database is busy"]));
    assert_eq!(project.show(&made).await.state, WorktreeState::Ready);
    assert_eq!(show(&project.client, &terminal.id).await.exit, None);

    let removed = project
        .client
        .call(WorktreeRm { allow_failed_hook: Some(true), ..rm(&made) })
        .await
        .unwrap();
    assert!(removed.removed && removed.warnings[0].contains("code 3"), "{removed:?}");
    project.finish().await;
}
