//! The lists that `--all-hosts` joins.

use berth_shared::methods::AgentReport;
use berth_shared::status::StatusState;
use serde_json::json;

use super::pty::Window;
use super::*;
use crate::hosts::join;
use crate::worktrees::Project;

/// Two fields of each item of a list.
fn pairs(list: &Value, first: &str, second: &str) -> Value {
    let pair = |item: &Value| json!([item.pointer(first), item.pointer(second)]);
    list.as_array().unwrap().iter().map(pair).collect()
}

#[tokio::test]
async fn agents_are_listed_once_and_those_that_ask_first_also_from_behind_a_relay() {
    let (here, (relay, _), there) = tokio::join!(Project::start(), start(), Project::start());
    let start = async |project: &Project, name| {
        cli(&project.server, &["agent", "start", "--repo", "app", "--name", name, "--", "cat"])
            .await
    };
    let (_, asking) = tokio::join!(start(&here, "busy"), start(&there, "asking"));
    let id = asking["id"].as_str().unwrap().parse().unwrap();
    let state = StatusState::NeedsInput;
    let report = AgentReport { id, state, message: None, ttl: None, session: None };
    there.client.call(report).await.unwrap();
    let (here, there) = (here.server, there.server);
    join(&here, "hub", &relay).await;
    join(&here, "itself", &here).await;
    add_host(&here, "locked", &there.ready().url, "wrong").await;
    join(&relay, "pod", &there).await;

    let list = ["agent", "list", "--all-hosts", "--host", "hub"];
    let all = cli(&here, &list).await;
    assert_eq!(
        pairs(&all["agents"], "/host", "/agent/name"),
        json!([["local", "busy"], ["hub/pod", "asking"]])
    );
    assert_eq!(
        pairs(&all["hosts"], "/name", "/error/code"),
        json!([
            ["local", null],
            ["hub", null],
            ["itself", null],
            ["locked", "unauthorized"],
            ["hub/pod", null]
        ])
    );
    let table = plain(&here, &list).await;
    let hosts: Vec<_> = table.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(hosts, ["HOST", "hub/pod", "local"]);

    let misspelt = cli(&here, &["agent", "list", "--all-hosts", "--host", "hb"]).await;
    assert_eq!(pairs(&misspelt["hosts"], "/name", "/error/code")[4], json!(["hb/*", "not_found"]));
    tokio::join!(finish(here), finish(relay), finish(there));
}

#[tokio::test]
async fn top_follows_every_host_while_one_is_silent() {
    let ((here, near), (there, far)) = tokio::join!(start(), start());
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    add_host(&here, "asleep", &format!("http://{}", silent.local_addr().unwrap()), "x").await;
    join(&here, "box", &there).await;
    join(&here, "itself", &here).await;
    let local = create(&near, &["cat"]).await.id;
    let mut window = Window::open(120, 30);
    window.run(&here, &["top", "--all-hosts"]);
    let row = |window: &Window, host: &str, text: &str| {
        window.rows().iter().any(|row| row.starts_with(host) && row.contains(text))
    };
    let is_ahead = |it: &Window| row(it, "box", "iB") && row(it, "asleep", "no answer yet");
    window.until("box ahead of the silent host", is_ahead).await;
    let remote = create(&far, &["cat"]).await.id;
    window.until("the new terminal", |it| row(it, "box", remote.as_str())).await;
    window.until("the silent host's error", |it| row(it, "asleep", "did not answer")).await;
    window.until("the local terminal", |it| row(it, "local", local.as_str())).await;
    assert_eq!(window.rows().concat().matches(local.as_str()).count(), 1);
    window.press("q");
    assert!(window.exited().await.success());

    drop(silent);
    let all = cli(&here, &["top", "--all-hosts"]).await;
    let mut terminals = pairs(&all["terminals"], "/host", "/id");
    terminals.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(terminals, json!([["box", remote], ["local", local]]));
    assert_eq!(all["hosts"][1]["error"]["code"], "unreachable");
    assert_eq!(all["hosts"][2]["stats"]["pid"], there.ready().pid);
    tokio::join!(finish(here), finish(there));
}
