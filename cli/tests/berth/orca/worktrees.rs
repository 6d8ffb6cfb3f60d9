//! Worktrees, their hooks, and reading their files.

use std::path::Path;

use berth_shared::methods::WorktreeShow;
use berth_shared::worktree::HookState;

use super::*;

impl Setup {
    /// The reply to a create, and the selector of its worktree.
    pub async fn worktree(&mut self, name: &str, mut params: Value) -> (Value, Value) {
        (params["repo"], params["name"]) = (json!("name:app"), json!(name));
        let created = self.call("worktree.create", params).await;
        let selector = json!(format!("id:{}", created["worktree"]["id"].as_str().unwrap()));
        (created, selector)
    }
}

#[tokio::test]
async fn a_worktree_is_made_noted_and_removed_without_losing_work() {
    let mut setup = Setup::start().await;
    let catalog = setup.remote.ask("runtime.clientEvents.subscribe", Value::Null).await;
    setup.remote.event(&catalog, |event| event["type"] == "ready").await;
    run(
        &setup.path,
        "git checkout -qb release; git commit -qm second --allow-empty; git checkout -q main",
    );
    assert_eq!(
        setup.call("repo.searchRefs", json!({ "repo": "app", "query": "REL" })).await["refs"],
        json!(["release"])
    );
    setup.call("repo.setBaseRef", json!({ "repo": "app", "ref": "release" })).await;
    setup.remote.event(&catalog, |event| event["type"] == "reposChanged").await;

    let asked = json!({ "clientMutationId": "once", "comment": "first", "linkedIssue": 12 });
    let (created, worktree) = setup.worktree("Fix the login!", asked.clone()).await;
    assert_eq!(setup.worktree("Fix the login!", asked).await.1, worktree);
    let path = created["worktree"]["path"].as_str().unwrap();
    assert_eq!(
        run(path, "git log -1 --format=%s; git branch --show-current"),
        "second\nFix-the-login"
    );
    setup.remote.event(&catalog, |event| event["repoId"] == created["worktree"]["repoId"]).await;

    setup
        .call(
            "worktree.set",
            json!({ "worktree": "issue:12", "comment": "testé", "isPinned": true }),
        )
        .await;
    for (wrong, expected) in [
        (json!({ "worktree": worktree, "isPinned": "yes" }), "invalid_argument"),
        (json!({ "worktree": worktree, "pushTarget": {} }), "invalid_argument"),
        (json!({ "worktree": worktree, "comment": "x".repeat(5000) }), "limit_reached"),
    ] {
        assert_eq!(code(setup.remote.call("worktree.set", wrong).await), expected);
    }
    setup.owner = restart(&mut setup.server, Signal::KILL).await;
    setup.remote = Remote::connect(&setup.server, &setup.offer).await;
    let listed = setup.call("worktree.detectedList", json!({ "repo": "app" })).await;
    assert_eq!(each(&listed["worktrees"], "comment"), ["", "testé"]);

    let tabs = setup.remote.ask("session.tabs.subscribeAll", Value::Null).await;
    setup.remote.event(&tabs, |event| event["type"] == "snapshots").await;
    run(path, "echo precious > draft");
    let refusal =
        setup.remote.call("worktree.rm", json!({ "worktree": worktree })).await.unwrap_err();
    let message = refusal["message"].as_str().unwrap();
    assert!(
        message.starts_with("Worktree has uncommitted or untracked changes")
            && message.contains("draft")
    );
    let forced = json!({ "worktree": worktree, "force": true });
    for _ in 0..2 {
        let removal = setup.call("worktree.rm", forced.clone()).await;
        assert!(
            removal["removed"] == true
                && removal["warning"].as_str().unwrap().contains("restore.sh")
        );
    }
    assert!(!Path::new(path).exists());
    assert_eq!(run(&setup.path, "tar xOf .git/berth/rescue/*/files.tar"), "precious");
    let gone = setup.remote.event(&tabs, |event| event["removed"] == true).await;
    assert_eq!(gone["worktree"], created["worktree"]["id"]);
    setup.finish().await;
}

#[tokio::test]
async fn hooks_run_only_when_trusted_or_asked_for() {
    let mut setup = Setup::start().await;
    let hook =
        |name| format!("  {name}: echo {name} $ORCA_WORKSPACE_NAME >> $ORCA_ROOT_PATH/../ran\n");
    std::fs::write(
        setup.path.join("orca.yaml"),
        format!("scripts:\n{}{}", hook("setup"), hook("archive")),
    )
    .unwrap();
    let check = setup.call("repo.hooksCheck", json!({ "repo": "app" })).await;
    assert!(
        check["hooks"]["scripts"]["archive"].as_str().unwrap().starts_with("echo archive"),
        "{check}"
    );

    let wanted = json!({ "repo": "app", "name": "untrusted", "setupDecision": "run" });
    assert_eq!(code(setup.remote.call("worktree.create", wanted).await), "hooks_untrusted");
    for (name, params, warned) in [
        ("untrusted", json!({}), true),
        ("asked", json!({ "runHooks": true }), false),
        ("untrusted-still", json!({ "runHooks": false }), true),
        ("trusted", json!({}), false),
        ("declined", json!({ "setupDecision": "skip", "runHooks": false }), false),
    ] {
        if name == "trusted" {
            cli(&setup.server, &["repo", "trust", "app"]).await;
        }
        let (created, worktree) = setup.worktree(name, params.clone()).await;
        assert_eq!(created["warning"].is_string(), warned, "{created}");
        eventually("the setup hook to end", async || {
            let shown = setup.owner.call(WorktreeShow { id: name.to_owned() }).await.unwrap();
            shown.setup.is_none_or(|run| run.state == HookState::Succeeded)
        })
        .await;
        let removal = setup
            .call("worktree.rm", json!({ "worktree": worktree, "runHooks": params["runHooks"] }))
            .await;
        assert_eq!(removal["warning"].is_string(), warned || name == "declined", "{removal}");
    }
    assert_eq!(
        run(&setup.path, "cat ../ran"),
        "setup asked\narchive asked\nsetup trusted\narchive trusted"
    );

    std::fs::write(setup.path.join("orca.yaml"), "scripts:\n  archive: exit 1\n").unwrap();
    let (created, worktree) = setup.worktree("blocked", json!({})).await;
    let remove = json!({ "worktree": worktree, "runHooks": true, "force": true });
    assert_eq!(
        code(setup.remote.call("worktree.rm", remove).await),
        "worktree_archive_hook_failed"
    );
    assert!(Path::new(created["worktree"]["path"].as_str().unwrap()).exists());
    setup.finish().await;
}

#[tokio::test]
async fn a_forced_removal_names_the_ref_that_holds_the_work() {
    let mut setup = Setup::start().await;
    let (created, worktree) = setup.worktree("task", json!({})).await;
    run(created["worktree"]["path"].as_str().unwrap(), "echo unsaved > a");
    let removed = setup.call("worktree.rm", json!({ "worktree": worktree, "force": true })).await;
    let saved = removed["preservedBranch"]["branchName"].as_str().unwrap();
    assert_eq!(run(&setup.path, &format!("git show {saved}:a")), "unsaved");
    setup.finish().await;
}

#[tokio::test]
async fn files_and_changes_can_be_read_inside_the_worktree() {
    let mut setup = Setup::start().await;
    run(
        &setup.path,
        "echo staged > a; git add a; echo édité > a; rm src/b; printf '\\0png' > i.png; ln -s / out",
    );
    let (main, root) = (setup.main.clone(), setup.server.root().to_owned());
    let at = |path: &str| json!({ "worktree": main, "relativePath": path, "filePath": path });
    assert_eq!(
        each(&setup.call("files.readDir", at("")).await, "name"),
        ["src", ".gitignore", "a", "i.png", "out"]
    );
    assert_eq!(
        setup.call("files.listAll", at("")).await,
        json!([".gitignore", "a", "i.png", "out", "src/b"])
    );
    assert_eq!(setup.call("files.read", at("a")).await["content"], "édité\n");
    assert_eq!(
        setup.remote.call("files.read", at("i.png")).await.unwrap_err()["message"],
        "binary_file"
    );
    assert_eq!(setup.call("files.readPreview", at("i.png")).await["content"], "AHBuZw==");
    let chunk = json!({ "worktree": main, "relativePath": "i.png", "offset": 1, "length": 2 });
    assert_eq!(
        setup.call("files.readChunk", chunk).await,
        json!({ "contentBase64": "cG4=", "bytesRead": 2, "eof": false })
    );
    let folder = setup.call("files.browseServerDir", json!({ "path": "~/.." })).await;
    assert!(
        folder["resolvedPath"] == json!(root)
            && each(&folder["entries"], "name").contains(&json!("app"))
    );
    for (method, path) in
        [("files.read", "../state/lock"), ("files.readDir", "out"), ("git.diff", "../x")]
    {
        assert_eq!(code(setup.remote.call(method, at(path)).await), "outside_worktree", "{method}");
    }

    let entries = &setup.call("git.status", at("")).await["entries"];
    assert_eq!(each(entries, "area"), ["staged", "unstaged", "unstaged", "untracked", "untracked"]);
    for (path, staged, sides) in [
        ("a", true, ["one\n", "staged\n"]),
        ("a", false, ["staged\n", "édité\n"]),
        ("src/b", false, ["two\n", ""]),
    ] {
        let diff = setup
            .call("git.diff", json!({ "worktree": main, "filePath": path, "staged": staged }))
            .await;
        assert_eq!([&diff["originalContent"], &diff["modifiedContent"]], sides);
    }
    assert_eq!(setup.call("git.diff", at("i.png")).await["kind"], "binary");
    setup.finish().await;
}
