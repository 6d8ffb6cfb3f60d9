//! What a client asks for as it opens, and what it keeps on the server.

use super::*;
use crate::remains::{cut_power, start_gateway, stop_gateway, wait_for_commit};

#[tokio::test]
async fn an_opening_client_learns_what_the_host_has_and_lacks() {
    let mut setup = Setup::start().await;
    for (methods, answer) in [
        (&["host.platform"][..], json!({ "platform": "linux" })),
        (
            &["host.wsl.isAvailable", "host.pwsh.isAvailable", "host.gitBash.isAvailable"],
            json!(false),
        ),
        (&["host.wsl.listDistros", "repo.setupScriptImports"], json!([])),
        (&["projectGroup.list"], json!({ "groups": [] })),
        (&["folderWorkspace.list"], json!({ "folderWorkspaces": [] })),
        (&["ssh.listTargets", "ssh.listTargetSummaries"], json!({ "targets": [] })),
        (&["ssh.listRemovedTargetLabels"], json!({ "labels": {} })),
        (&["repo.sparsePresets"], json!({ "presets": [] })),
        (&["worktree.lineageList"], json!({ "lineage": {}, "workspaceLineage": {} })),
        (&["hostedReview.forBranch"], Value::Null),
    ] {
        for method in methods {
            assert_eq!(setup.call(method, Value::Null).await, answer, "{method}");
        }
    }
    assert_eq!(
        setup.call("hostedReview.getCreationEligibility", json!({})).await["canCreate"],
        false
    );
    assert_eq!(setup.call("preflight.check", json!({})).await["git"]["installed"], true);
    let has_acme = |agents: &Value| agents.as_array().unwrap().contains(&json!("acme"));
    assert!(has_acme(&setup.call("preflight.detectAgents", Value::Null).await));
    run(setup.server.root(), "rm bin/acme");
    assert!(!has_acme(&setup.call("preflight.refreshAgents", Value::Null).await["agents"]));
    setup.finish().await;
}

#[tokio::test]
async fn settings_and_comments_outlive_a_crash_and_a_reboot() {
    let mut setup = Setup::start().await;
    setup.call("settings.update", json!({ "defaultTuiAgent": "codex", "compact": true })).await;
    setup.call("settings.update", json!({ "defaultTuiAgent": "acme" })).await;
    setup.call("ui.set", json!({ "sortBy": "name" })).await;
    setup.call("ui.recordFeatureInteraction", json!("tabs")).await;
    let comments = json!([{ "id": "1", "body": "日本".repeat(4000) }]);
    setup.in_main("worktree.set", json!({ "diffComments": comments })).await;
    setup.crash().await;
    setup.call("ui.recordFeatureInteraction", json!("tabs")).await;
    wait_for_commit(&setup.server).await;
    stop_gateway(&mut setup.server, Signal::KILL).await;
    cut_power(&setup.server);
    start_gateway(&mut setup.server).await;
    setup.remote = Remote::connect(&setup.server, &setup.offer).await;

    let settings = setup.call("settings.get", Value::Null).await;
    assert_eq!(settings, json!({ "settings": { "defaultTuiAgent": "acme", "compact": true } }));
    let ui = setup.call("ui.get", Value::Null).await["ui"].take();
    assert!(
        ui["sortBy"] == "name" && ui["featureInteractions"]["tabs"]["interactionCount"] == 2,
        "{ui}"
    );
    assert_eq!(
        setup.in_main("worktree.show", json!({})).await["worktree"]["diffComments"],
        comments
    );

    let large = |name: &str| json!({ name: "x".repeat(600_000) });
    setup.call("ui.set", large("first")).await;
    assert_eq!(code(setup.remote.call("ui.set", large("second")).await), "limit_reached");
    let mut guest =
        Remote::connect(&setup.server, &pair(&setup.server, &["--read-only"]).await).await;
    assert_eq!(guest.call("settings.get", Value::Null).await, Ok(json!({ "settings": {} })));
    assert_eq!(code(guest.call("settings.update", json!({ "a": 1 })).await), "forbidden");
    setup.finish().await;
}

#[tokio::test]
async fn ports_and_processor_time_are_measured() {
    let mut setup = Setup::start().await;
    let listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); print('port', s.getsockname()[1], 'open'); all(range(1, 10**10))";
    let busy = setup.terminal(&format!("timeout 60 python3 -c \"{listen}\"")).await;
    wait_for_text(&setup.owner, &id(&busy), r"port \d+ open").await;
    let ports = until("the port", async || {
        let scan = local(&setup.server, "workspacePorts.scan", json!({})).await.unwrap();
        scan["ports"].get(0).cloned()
    })
    .await;
    assert!(read(&setup.owner, &id(&busy)).await.contains(&format!("port {} open", ports["port"])));
    assert_eq!(ports["owner"]["worktreeId"], setup.main.strip_prefix("id:").unwrap());
    assert_eq!(
        setup.call("workspacePorts.scan", json!({ "repoId": "r_other" })).await["ports"],
        json!([])
    );

    // The gateway is kept busy meanwhile, since an idle one may rightly be at 0.
    let work = async {
        loop {
            list(&setup.owner).await;
        }
    };
    let figures = tokio::select! {
        figures = local(&setup.server, "diagnostics.memory", Value::Null) => figures.unwrap(),
        () = work => unreachable!(),
    };
    for cpu in [
        &figures["app"]["main"]["cpu"],
        &figures["worktrees"][0]["cpu"],
        &figures["host"]["cpuCoreCount"],
    ] {
        assert!(cpu.as_f64().unwrap() > 0.0, "{figures}");
    }
    setup.finish().await;
}

#[tokio::test]
async fn the_page_gets_the_reconnect_script_once_and_before_its_own() {
    let (server, _) = start().await;
    let folder = server.root().to_str().unwrap();
    assert!(cli_error(&server, &["orca", "page", folder]).await.message.contains("web-index.html"));
    run(folder, "echo '<head><script type=module></script>' > web-index.html");
    for _ in 0..2 {
        cli(&server, &["orca", "page", folder]).await;
    }
    assert_eq!(
        run(folder, "test -s berth-reconnect.js; cat web-index.html"),
        r#"<head><script src="./berth-reconnect.js"></script><script type=module></script>"#
    );
    finish(server).await;
}

#[tokio::test]
async fn a_client_finds_its_way_to_a_tab_and_closes_it() {
    let mut setup = Setup::start().await;
    let renamed = json!({ "repo": "app", "updates": { "displayName": "Shop" } });
    assert_eq!(setup.call("repo.update", renamed).await["repo"]["displayName"], "Shop");
    let repo = json!({ "repo": "app" });
    assert_eq!(setup.call("repo.baseRefDefault", repo.clone()).await["defaultBaseRef"], "main");
    assert_eq!(setup.call("repo.hooks", repo).await["hasHooks"], false);
    assert_eq!(setup.in_main("worktree.activate", json!({})).await["activated"], true);
    let files = setup.in_main("files.list", json!({})).await;
    assert_eq!(each(&files["files"], "basename"), [".gitignore", "a", "b"]);

    let terminal = json!({ "terminal": setup.terminal("").await });
    setup.call("terminal.split", terminal.clone()).await;
    let tab = setup.call("terminal.focus", terminal.clone()).await["focus"]["tabId"].take();
    let all = setup.call("session.tabs.listAll", Value::Null).await;
    assert_eq!(each(&all["snapshots"][0]["tabs"], "parentTabId"), [tab.clone(), tab]);
    setup.call("terminal.closeTab", terminal).await;
    assert_eq!(list(&setup.owner).await, []);
    setup.finish().await;
}
