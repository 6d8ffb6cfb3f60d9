//! Removals that go as planned, and those that are refused.

use berth_shared::worktree::Step;

use super::*;

const ESBUILD: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../web-client/node_modules/.bin/esbuild");

#[tokio::test]
async fn a_dev_server_and_its_cache_writer_are_stopped_before_any_file_goes() {
    assert!(exists(ESBUILD), "run `npm ci` in web-client, for esbuild's dev server");
    let project = Project::start().await;
    let go = project.file("go");
    project
        .trust(&format!(
            "[hooks]\narchive = 'until [ -e {go:?} ]; do sleep 0.05; done; cat a > ../../archived'"
        ))
        .await;
    project.in_main("echo 'console.log(42)' > app.js; git add app.js; git commit -qm app");
    let made = project.create("x").await;
    let cache = format!("{}/node_modules/.cache", made.path);
    let writer = format!(
        "trap '' INT HUP TERM; while :; do mkdir -p {cache}; date > {cache}/$$; sleep 0.005; done"
    );
    let script = format!(
        r#"(setsid sh -c '{}' &); {ESBUILD} app.js --bundle --outdir={cache} --watch=forever --serve=127.0.0.1:$BERTH_PORT"#,
        writer.replace('\'', "\"")
    );
    let dev = project.terminal(&made, &script).await.unwrap();
    let address = ([127, 0, 0, 1], made.ports.unwrap().first).into();
    let served = async || {
        berth_loadtest::http::get(address, "/app.js", &[])
            .await
            .is_ok_and(|page| page.status == 200)
    };
    eventually("the dev server to serve", served).await;
    let pid = async || {
        run(&made.path, &format!("ls {cache} || :")).lines().find_map(|name| name.parse().ok())
    };
    let writer = identity(until("the cache writer", pid).await);

    let removal = project.begin_removal(rm(&made));
    project
        .until("x", "the hook", |x| x.removal.as_ref().is_some_and(|at| at.step == Step::Hook))
        .await;
    assert_eq!(project.terminal(&made, "true").await.unwrap_err().code, Code::WorktreeUnavailable);
    let by_folder =
        TerminalCreate { cwd: Some(format!("{}/src", made.path)), ..running(&["true"]) };
    assert_eq!(project.client.call(by_folder).await.unwrap_err().code, Code::WorktreeUnavailable);
    let split =
        project.client.call_json("terminal.split", serde_json::json!({ "id": dev.id })).await;
    assert_eq!(split.unwrap_err().code, Code::WorktreeUnavailable);
    assert!(served().await && is_alive(&writer), "the hook comes first");
    std::fs::write(go, "").unwrap();

    let removed = removal.await.unwrap().unwrap();
    assert!(removed.removed && !exists(&made.path) && !is_alive(&writer) && !served().await);
    assert!(removed.terminals.contains(&dev.id) && removed.processes.is_empty(), "{removed:?}");
    assert_eq!(run(project.server.root(), "cat archived"), "one");
    assert_eq!((project.list().await.len(), list(&project.client).await), (1, vec![]));
    assert_eq!(project.in_main("git branch --list x; git worktree list | wc -l"), "  x\n1");
    project.finish().await;
}

#[tokio::test]
async fn a_dev_server_is_interrupted_first_and_has_time_to_clean_up() {
    let project = Project::with(builder().env("BERTH_TERMINAL_GRACE", "20s")).await;
    let (made, route) = (project.create("x").await, project.file("route"));
    let server = format!(
        "const fs = require('fs'); require('http').createServer().listen(0, '127.0.0.1', () => {{
           process.on('SIGINT', () => setTimeout(() => {{ fs.readFileSync('a'); fs.unlinkSync({route:?}); process.exit() }}, 500));
           fs.writeFileSync({route:?}, ''); console.log('listening') }})"
    );
    std::fs::write(project.file("dev.js"), server).unwrap();
    let shell = project.terminal(&made, "exec bash --norc").await.unwrap();
    send(&project.client, &shell.id, "node ../../dev.js\r").await;
    wait_for_text(&project.client, &shell.id, "listening").await;
    assert!(project.remove(&made).await.unwrap().removed);
    assert!(!exists(route));
    project.finish().await;
}

#[tokio::test]
async fn unsaved_work_refuses_a_removal_and_all_of_it_comes_back_after_a_forced_one() {
    const DESCRIBE: &str =
        "find . -name .git -prune -o -name node_modules -prune -o -type f -exec cksum {} + | sort
        for dir in . sub inner; do git -C $dir log --format=%H; git -C $dir diff --cached; done";
    let project = Project::start().await;
    project.in_main("git clone -q . ../lib; git submodule -q add \"$PWD/../lib\" sub; git commit -qm sub; echo key > .env");
    project.trust("[files]\ncopy = ['.env']").await;
    let made = project.create("x").await;
    run(&made.path, "git submodule -q update --init; mkdir node_modules; echo x > node_modules/x");
    let plan = cli(&project.server, &["worktree", "rm", "x", "--dry-run"]).await;
    assert_eq!(
        (&plan["removed"], &plan["lossCount"], &plan["blockers"]),
        (&false.into(), &0.into(), &serde_json::json!([]))
    );

    let before = run(&made.path, &format!(
        "git checkout -q --detach; git commit -q --allow-empty -m detached
        echo staged > a; git add a; echo edited > a; echo new > new; echo mine >> .env
        git -C sub commit -q --allow-empty -m unpushed
        git init -q inner; echo x > inner/x; git -C inner add x; git -C inner commit -qm inner; {DESCRIBE}"
    ));
    let terminal = project.terminal(&made, "sleep 600").await.unwrap();
    let error = cli_error(&project.server, &["worktree", "rm", "x"]).await;
    let losses = error.details["losses"].as_array().unwrap().iter();
    let mut losses: Vec<_> =
        losses.map(|loss| format!("{} {}", loss["kind"], loss["path"]).replace('"', "")).collect();
    losses.sort();
    assert_eq!(error.code, Code::WouldLoseWork);
    assert_eq!(
        losses,
        [
            "changed a",
            "changed sub",
            "commits .",
            "commits inner",
            "commits sub",
            "ignored .env",
            "untracked new"
        ]
    );
    let plan =
        project.client.call(WorktreeRm { dry_run: Some(true), ..forced(&made) }).await.unwrap();
    assert_eq!(
        (plan.removed, plan.loss_count, plan.terminals, plan.rescues),
        (false, 7, vec![terminal.id.clone()], vec![])
    );
    assert_eq!(
        (show(&project.client, &terminal.id).await.exit, run(&made.path, DESCRIBE)),
        (None, before.clone())
    );

    let removed = project.client.call(forced(&made)).await.unwrap();
    assert!(removed.removed && !exists(&made.path) && removed.rescues[0].bundles.len() == 2);
    project.in_main(&format!(
        "git reflog expire --expire=now --all; git gc -q --prune=now; {}",
        removed.rescues[0].restore
    ));
    assert_eq!(run(&made.path, DESCRIBE), before);
    project.finish().await;
}

#[tokio::test]
async fn nothing_is_deleted_if_saving_fails() {
    let project = Project::start().await;
    let made = project.create("x").await;
    run(&made.path, "echo work > new; touch ../../app/.git/berth");
    assert_eq!(project.client.call(forced(&made)).await.unwrap_err().code, Code::RescueFailed);
    assert_eq!(
        (project.show(&made).await.state, run(&made.path, "cat a new")),
        (WorktreeState::Ready, "one\nwork".into())
    );
    project.finish().await;
}

#[tokio::test]
async fn work_that_is_saved_while_terminals_stop_returns_the_worktree_to_ready() {
    let project = Project::start().await;
    let made = project.create("x").await;
    let editor = project
        .terminal(
            &made,
            "trap 'echo draft > notes; exit' INT HUP; echo editing; while :; do sleep 0.05; done",
        )
        .await
        .unwrap();
    wait_for_text(&project.client, &editor.id, "editing").await;
    let error = project.remove(&made).await.unwrap_err();
    assert_eq!(
        (error.code, &error.details["losses"][0]["path"]),
        (Code::WouldLoseWork, &"notes".into())
    );
    assert_eq!(
        (project.show(&made).await.state, run(&made.path, "cat notes")),
        (WorktreeState::Ready, "draft".into())
    );
    project.terminal(&made, "true").await.unwrap();
    project.finish().await;
}

#[tokio::test]
async fn a_lock_gives_its_reason_and_a_missing_folder_can_be_removed() {
    let project = Project::start().await;
    let (locked, missing) = (project.create("locked").await, project.create("missing").await);
    project.in_main(&format!(
        "git worktree lock --reason 'on a USB disk' {}; rm -r {}",
        locked.path, missing.path
    ));
    let error = project.remove(&locked).await.unwrap_err();
    assert!(
        error.code == Code::WorktreeLocked && error.message.contains("on a USB disk"),
        "{error}"
    );
    assert!(project.client.call(forced(&locked)).await.unwrap().rescues.is_empty());
    project
        .until("missing", "the folder to be missed", |one| one.state == WorktreeState::Missing)
        .await;
    assert_eq!(
        project.terminal(&missing, "true").await.unwrap_err().code,
        Code::WorktreeUnavailable
    );
    for selector in ["missing", "missing", missing.id.as_str()] {
        assert_eq!(cli(&project.server, &["worktree", "rm", selector]).await["removed"], true);
    }
    project.until_gone(&locked).await;
    project.until_gone(&missing).await;
    project.finish().await;
}

#[tokio::test]
async fn nothing_outside_the_worktree_and_no_other_checkout_is_touched() {
    let project = Project::start().await;
    let outer = project.create("outer").await;
    run(
        &outer.path,
        "mkdir ../../app/node_modules; echo shared > ../../app/node_modules/x; ln -s ../../app/node_modules .",
    );
    let path = Some(format!("{}/inner", outer.path));
    let inner =
        project.client.call(WorktreeCreate { path, ..project.named("inner") }).await.unwrap();
    for protected in [project.select("app").await.unwrap(), outer.clone()] {
        assert_eq!(
            project.client.call(forced(&protected)).await.unwrap_err().code,
            Code::ProtectedCheckout
        );
    }
    project.remove(&inner).await.unwrap();
    project.remove(&outer).await.unwrap();
    assert_eq!(project.in_main("cat a node_modules/x"), "one\nshared");
    project.finish().await;
}

#[tokio::test]
async fn other_processes_inside_are_reported_and_left_running() {
    let project = Project::start().await;
    let made = project.create("x").await;
    project.terminal(&made, "sleep 600").await.unwrap();
    let mut stranger = tokio::process::Command::new("sleep")
        .arg("600")
        .current_dir(&made.path)
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    for dry_run in [true, false] {
        let removal =
            project.client.call(WorktreeRm { dry_run: Some(dry_run), ..rm(&made) }).await.unwrap();
        let inside: Vec<_> =
            removal.processes.iter().map(|process| (Some(process.pid), &*process.name)).collect();
        assert_eq!((inside, removal.removed), (vec![(stranger.id(), "sleep")], !dry_run));
    }
    assert!(stranger.try_wait().unwrap().is_none());
    stranger.kill().await.unwrap();
    project.finish().await;
}

#[tokio::test]
async fn a_branch_goes_only_if_that_is_asked_for_and_it_is_merged() {
    let project = Project::start().await;
    for (name, asked, merged) in
        [("kept", false, true), ("unmerged", true, false), ("done", true, true)]
    {
        let made = project.create(name).await;
        run(&made.path, &format!("git commit -q --allow-empty -m {name}"));
        if merged {
            project.in_main(&format!("git merge -q {name}"));
        }
        let removed = project
            .client
            .call(WorktreeRm { delete_branch: Some(asked), ..rm(&made) })
            .await
            .unwrap();
        assert_eq!(
            (removed.branch_deleted, removed.warnings.len()),
            (asked && merged, usize::from(!merged))
        );
    }
    assert_eq!(project.in_main("git branch"), "  kept\n* main\n  unmerged");
    project.finish().await;
}

#[tokio::test]
async fn a_removal_finishes_although_it_ends_its_own_caller() {
    let project = Project::start().await;
    let made = project.create("x").await;
    project.terminal(&made, &format!("cd src; {} worktree rm; sleep 600", binary())).await.unwrap();
    project.until_gone(&made).await;
    assert_eq!(list(&project.client).await, []);
    project.finish().await;
}
