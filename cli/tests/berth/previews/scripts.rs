//! The `[run]` scripts of berth.toml.

use std::path::Path;

use super::*;
use crate::worktrees::Project;

const FILE: &str = r#"
[run]
dev = 'python3 ~/app.py "$BERTH_WORKTREE_NAME" "$PORT"'
"test:ui" = 'python3 ~/app.py ui "$PORT"'
broken = 'exit 3'
login = '"$BROWSER" https://id.example/; python3 ~/app.py login "$PORT"'
"#;

#[tokio::test]
async fn a_trusted_script_starts_once_with_a_port_of_its_worktree_and_is_offered() {
    let project = Project::with(with_pool(4)).await;
    let (server, client) = (&project.server, &project.client);
    std::fs::write(server.home().join("app.py"), APP).unwrap();
    let run = ["worktree", "run", "--worktree", "one"];
    let with = |more: &[&'static str]| [&run, more].concat();
    let one = project.create("one").await;
    assert!(cli_error(server, &run).await.hint.unwrap().contains("[run]"));
    std::fs::write(Path::new(&project.repo.path).join("berth.toml"), FILE).unwrap();
    // The branch has no say, and a file with scripts alone keeps no worktree from being made.
    std::fs::write(Path::new(&one.path).join("berth.toml"), "[run]\ndev = 'touch ran'").unwrap();
    project.create("two").await;
    assert_eq!(cli_error(server, &run).await.code, Code::HooksUntrusted);
    let shown = server.run(&["repo", "hooks", "app"], b"").await.unwrap().stdout;
    assert!(shown.contains("run test:ui:\n  python3 ~/app.py ui"), "{shown}");
    project.trust(FILE).await;

    let (started, again) = tokio::join!(cli(server, &run), cli(server, &run));
    assert_eq!((&started["title"], &started["id"]), (&"dev".into(), &again["id"]));
    let first = one.ports.unwrap().first;
    let offers =
        until("an offer", async || client.call(LinkList::default()).await.unwrap().offers.pop());
    assert_eq!(offers.await.url, format!("http://localhost:{first}/"));
    for (name, port, app) in
        [("dev", first, "one"), ("test:ui", first + 1, "ui"), ("login", first + 2, "login")]
    {
        let opened = cli(server, &with(&[name, "--preview"])).await;
        assert_eq!(opened["port"], port);
        assert_eq!(Visitor::enter(opened["url"].as_str().unwrap()).await.sees().await, app);
    }

    for _ in 0..2 {
        let failed = cli_error(server, &with(&["broken", "--preview"])).await;
        assert!(failed.code == Code::TerminalEnded && failed.message.contains('3'), "{failed:?}");
    }
    assert_eq!(list(client).await.len(), 4, "a run takes the place of the last one's pane");
    let offers = client.call(LinkList::default()).await.unwrap().offers;
    assert_eq!(offers[2].url, "https://id.example/", "a script's own link stays");
    let unknown = cli_error(server, &with(&["prod"])).await;
    assert_eq!(
        unknown.details["candidates"],
        serde_json::json!(["broken", "dev", "login", "test:ui"])
    );
    let file = Path::new(&project.repo.path).join("berth.toml");
    for (text, code) in [
        ("[run]\na = 'true'", Code::HooksUntrusted),
        ("[run]\na = 'true'\nb = 'true'", Code::Ambiguous),
        ("[run]\na = ''", Code::InvalidConfig),
        ("[run]\n'a b' = 'true'", Code::InvalidConfig),
        ("[run]\na = ['true']", Code::InvalidConfig),
    ] {
        std::fs::write(&file, text).unwrap();
        assert_eq!(cli_error(server, &run).await.code, code, "{text}");
    }
    project.finish().await;
}
