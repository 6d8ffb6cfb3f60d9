//! Tables in a narrow window.

use unicode_width::UnicodeWidthStr;

use super::pty::Window;
use super::*;
use crate::worktrees::Project;

/// What a command prints in a window, in which a row that has wrapped is one line.
async fn shown(server: &Server, cols: u16, args: &[&str]) -> Vec<String> {
    let mut window = Window::open(cols, 24);
    window.run(server, args);
    assert!(window.exited().await.success(), "{:#?}", window.lines());
    window.lines()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[tokio::test]
async fn a_list_of_worktrees_drops_its_least_useful_columns_first() {
    let project = Project::start().await;
    let server = &project.server;
    cli(server, &["worktree", "create", "--repo", "app", "--name", "fix-login"]).await;
    let piped = plain(server, &["worktree", "list"]).await;
    let all = words(piped.lines().next().unwrap());
    assert_eq!(all.len(), 10);
    assert!(!piped.contains('…'), "{piped}");
    assert_eq!(words(&shown(server, 200, &["worktree", "list"]).await[0]), all);

    let lines = shown(server, 80, &["worktree", "list"]).await;
    assert_eq!(words(&lines[0]), ["ID", "NAME", "STATE", "BRANCH", "COMMITS", "CHANGED", "PATH"]);
    assert!(lines.iter().all(|line| line.width() <= 80), "{lines:#?}");
    assert!(lines[2].ends_with("/fix-login"), "{lines:#?}");
    finish(project.server).await;
}

#[tokio::test]
async fn every_table_fits_80_columns_with_its_ids_whole() {
    let project = Project::start().await;
    let server = &project.server;
    let long = "a-name-that-goes-on-".repeat(4) + "end";
    let start = async |name: &str, parent: &[&str]| {
        let start = ["agent", "start", "--repo", "app", "--name", name];
        let agent = cli(server, &[&start[..], parent, &["--", "cat"]].concat()).await;
        agent["id"].as_str().unwrap().to_owned()
    };
    let agent = start(&long, &[]).await;
    start("child", &["--parent", &agent]).await;
    cli(server, &["agent", "report", "needs_input", "--terminal", &agent, "-m", &long]).await;
    for _ in 0..5 {
        cli(server, &["terminal", "split", &agent, "--title", &long, "--", "cat"]).await;
    }
    cli(server, &["token", "create", "--read-only", "--terminal", &agent, "--name", &long]).await;
    crate::worktrees::run(server.root(), &format!("git clone -q app {long}"));
    cli(server, &["repo", "add", server.root().join(&long).to_str().unwrap()]).await;
    eventually("a sample", async || plain(server, &["top"]).await.contains(&agent)).await;

    for command in ["worktree", "agent", "terminal", "tab", "repo", "token", "top"] {
        let args = if command == "top" { ["top", "--once"] } else { [command, "list"] };
        let piped = plain(server, &args).await;
        assert!(piped.lines().any(|line| line.width() > 80), "{piped}");
        let lines = shown(server, 80, &args).await;
        let is_header = |line: &str| words(line).contains(&"ID");
        let table: Vec<_> = lines.iter().skip_while(|line| !is_header(line)).collect();
        assert!(table.iter().all(|line| line.width() <= 80), "{lines:#?}");
        let mut rows = piped.lines().skip_while(|line| !is_header(line));
        let column = words(rows.next().unwrap()).iter().position(|name| *name == "ID").unwrap();
        for id in rows.map(|row| words(row)[column]) {
            assert!(table.iter().any(|line| line.contains(id)), "{id} in {lines:#?}");
        }
    }
    finish(project.server).await;
}
