//! Naming terminals as people do, and choosing several.

use super::pty::Window;
use super::*;
use crate::worktrees::run;

async fn titled(server: &Server, title: &str, script: &str) -> String {
    let made =
        cli(server, &["terminal", "create", "--title", title, "--", "sh", "-c", script]).await;
    made["id"].as_str().unwrap().to_owned()
}

async fn failure(server: &Server, args: &[&str]) -> Value {
    let printed = server.run(&[args, &["--json"]].concat(), b"").await.unwrap();
    assert_eq!(printed.status.code(), Some(1), "{printed:?}");
    serde_json::from_str::<Value>(&printed.stdout).unwrap()["error"].take()
}

async fn open_ids(server: &Server, flags: &[&str]) -> Vec<Value> {
    let listed = cli(server, &[&["terminal", "list"], flags].concat()).await;
    listed["terminals"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
}

#[tokio::test]
async fn a_title_or_the_start_of_an_id_names_a_terminal() {
    let (server, _client) = start().await;
    let (dev, other) =
        (titled(&server, "dev 漢", "cat").await, titled(&server, "x y", "cat").await);
    for name in ["dev 漢", &dev[..9], &dev[2..9]] {
        assert_eq!(cli(&server, &["terminal", "show", name]).await["id"], dev, "{name}");
    }
    cli(&server, &["terminal", "send", "dev 漢", "--text", "hello", "--enter"]).await;
    cli(&server, &["terminal", "wait", "dev 漢", "--for", "text:hello"]).await;
    assert!(plain(&server, &["terminal", "read", "dev 漢"]).await.contains("hello"));
    let mut window = Window::open(80, 24);
    window.run(&server, &["attach", "dev 漢"]);
    window.shows("hello").await;

    // A title counts before the start of another terminal's id.
    cli(&server, &["terminal", "rename", "x y", &dev[..9]]).await;
    assert_eq!(cli(&server, &["terminal", "show", &dev[..9]]).await["id"], other);
    assert_eq!(failure(&server, &["terminal", "close", &dev[..9]]).await["code"], "ambiguous");
    for guess in ["DEV 漢", "../x", &dev[2..5]] {
        assert_eq!(failure(&server, &["terminal", "show", guess]).await["code"], "not_found");
    }
    cli(&server, &["terminal", "close", "dev 漢"]).await;
    window.exited().await;
    finish(server).await;
}

#[tokio::test]
async fn a_close_takes_several_terminals_and_none_unless_each_is_clear() {
    let (server, _client) = start().await;
    let mut ids = Vec::new();
    for title in ["twin", "twin", "single"] {
        ids.push(titled(&server, title, "cat").await);
    }
    let error = failure(&server, &["terminal", "close", "single", "twin"]).await;
    let message = error["message"].as_str().unwrap();
    assert!(message.contains(&ids[0]) && message.contains(&ids[1]), "{error}");
    for guess in ["sing", "t_nope", &ids[0][2..9]] {
        assert_eq!(
            failure(&server, &["terminal", "close", "single", guess]).await["code"],
            "not_found"
        );
    }
    assert_eq!(open_ids(&server, &[]).await.len(), 3);
    let closed = cli(&server, &["terminal", "close", "single", &ids[0][..9], &ids[2]]).await;
    assert_eq!(closed["terminals"].as_array().unwrap().len(), 2);
    assert_eq!(open_ids(&server, &[]).await, [ids[1].clone()]);
    finish(server).await;
}

#[tokio::test]
async fn a_wait_passes_the_exit_code_on_if_asked() {
    let (server, _client) = start().await;
    for (script, status) in [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143)] {
        let id = titled(&server, "job", script).await;
        let wait = ["terminal", "wait", &id, "--for", "exit", "--exit-code"];
        assert_eq!(server.run(&wait, b"").await.unwrap().status.code(), Some(status));
        assert!(server.run(&wait[..5], b"").await.unwrap().status.success());
    }
    let idle = ["terminal", "wait", "job", "--for", "idle", "--exit-code"];
    assert_eq!(failure(&server, &idle).await["code"], "invalid_params");
    finish(server).await;
}

#[tokio::test]
async fn a_list_can_be_of_one_worktree_and_fits_the_window() {
    let (server, _client) = start().await;
    let app = server.root().join("app");
    run(server.root(), "git init -q -b main app; git -C app commit -q --allow-empty -m first");
    let app = app.to_str().unwrap();
    cli(&server, &["repo", "add", app]).await;
    let inside = cli(&server, &["terminal", "create", "--worktree", app, "--", "cat"]).await;
    let title = "漢字 ".repeat(30) + "end";
    let outside = titled(&server, &title, "cat").await;
    assert_eq!(open_ids(&server, &["--worktree", app]).await, [inside["id"].clone()]);

    assert!(plain(&server, &["terminal", "list"]).await.contains(&title));
    let mut window = Window::open(80, 24);
    window.run(&server, &["terminal", "list"]);
    assert!(window.exited().await.success());
    let rows = window.rows();
    assert!(rows[0].ends_with("DIRECTORY") && rows[1].starts_with("t_"), "{rows:?}");
    assert!(rows[2].starts_with(&outside) && rows[2].contains("…  "), "{rows:?}");
    finish(server).await;
}

#[tokio::test]
async fn a_flag_takes_a_title_or_the_start_of_an_id() {
    let (server, _client) = start().await;
    let dev = titled(&server, "dev", "cat").await;
    let token = cli(&server, &["token", "create", "--read-only", "--terminal", "dev"]).await;
    assert_eq!(token["terminal"], dev);
    let offer = ["link", "offer", "https://example.test/", "--terminal", &dev[2..8]];
    assert_eq!(cli(&server, &offer).await["terminal"], dev);
    let reported = cli(&server, &["agent", "report", "needs_input", "--terminal", "dev"]).await;
    assert_eq!(reported["id"], dev);

    titled(&server, "dev", "cat").await;
    for command in [
        &["token", "create", "--terminal"][..],
        &["preview", "open", "3000", "--terminal"],
        &["link", "deliver", "http://localhost:3000/", "--terminal"],
        &["worktree", "resolve", "any", "--agent"],
    ] {
        let error = failure(&server, &[command, &["dev"]].concat()).await;
        assert_eq!(error["candidates"][0]["id"], dev, "{command:?}: {error}");
    }
    // A hook never fails.
    plain(&server, &["agent", "report", "idle", "--hook", "--terminal", "dev"]).await;
    finish(server).await;
}

#[tokio::test]
async fn a_title_or_the_start_of_an_id_names_a_tab() {
    let (server, _client) = start().await;
    for title in ["one", "two"] {
        titled(&server, title, "cat").await;
    }
    let listed = cli(&server, &["tab", "list"]).await;
    let [first, second] = [0, 1].map(|index| listed["tabs"][index]["id"].as_str().unwrap());
    assert_eq!(cli(&server, &["tab", "rename", &first[..10], "build"]).await["id"], first);
    assert_eq!(cli(&server, &["tab", "move", "build", "1"]).await["id"], first);
    assert_eq!(cli(&server, &["tab", "rename", &second[4..10], "build"]).await["id"], second);
    let error = failure(&server, &["tab", "move", "build", "0"]).await;
    let message = error["message"].as_str().unwrap();
    assert!(message.contains(first) && message.contains(second), "{error}");
    assert_eq!(failure(&server, &["tab", "move", "bui", "0"]).await["code"], "not_found");
    finish(server).await;
}
