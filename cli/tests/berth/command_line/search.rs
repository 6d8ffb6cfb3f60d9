//! `terminal search`.

use std::time::Instant;

use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalMatches, TerminalSearch, TokenCreate};
use berth_shared::{Code, ipc, limits};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use super::*;
use crate::worktrees::run;

async fn search(server: &Server, args: &[&str]) -> TerminalMatches {
    serde_json::from_value(cli(server, &[&["terminal", "search"], args].concat()).await).unwrap()
}

fn lines(found: &TerminalMatches) -> Vec<&str> {
    found.matches.iter().map(|it| it.line.as_str()).collect()
}

/// A terminal that has run `script`, and stays.
async fn printed(client: &berth_client::Client, script: &str) -> TerminalId {
    let id = sh(client, &format!("{script}; printf ready; exec cat")).await.id;
    wait_for_text(client, &id, "ready").await;
    id
}

#[tokio::test]
async fn history_screens_and_ended_terminals_are_searched_and_a_cursor_leads_to_the_line() {
    let (mut server, client) = start().await;
    let running = printed(&client, "echo error: 漢字; seq 300; echo ERROR on screen").await;
    let ended = sh(&client, "seq 5; echo error: last words").await.id;
    wait_for_exit(&client, &ended).await;
    close(&client, &printed(&client, "echo error: closed").await).await;
    cli(&server, &["terminal", "rename", ended.as_str(), "job\x1b[2J"]).await;
    restart(&mut server, Signal::KILL).await;

    assert_eq!(lines(&search(&server, &["^error"]).await), ["error: 漢字", "error: last words"]);
    let found = search(&server, &["-i", "^error"]).await;
    let terminals: Vec<_> = found.matches.iter().map(|it| &it.terminal).collect();
    assert_eq!(terminals, [&running, &running, &ended]);
    assert_eq!((found.searched, found.truncated, found.failures.len()), (2, false, 0));
    for it in &found.matches {
        let read = ["terminal", "read", it.terminal.as_str(), "--cursor", &it.cursor.to_string()];
        assert_eq!(cli(&server, &read).await["lines"][0], it.line);
    }
    assert_eq!(
        plain(&server, &["terminal", "search", "error", "--terminal", "job\x1b[2J"]).await,
        format!("{ended}:job\\u{{1b}}[2J:5:error: last words\n")
    );
    assert_eq!(plain(&server, &["terminal", "search", "nowhere"]).await, "");
    for bad in [&["("][..], &["x", "--limit", "0"], &[&"x".repeat(5000)]] {
        let error = cli_error(&server, &[&["terminal", "search"], bad].concat()).await;
        assert_eq!(error.code, Code::InvalidParams);
    }
    finish(server).await;
}

#[tokio::test]
async fn terminals_share_the_limit_and_a_long_line_is_cut_around_its_match() {
    let (server, client) = start().await;
    printed(&client, "seq -f 'hit %g' 2000").await;
    printed(&client, "echo hit once; printf '%04000dneedle%04000d\n' 1 2 | sed s/0/é/g").await;
    let found = search(&server, &["^hit", "--limit", "4"]).await;
    assert_eq!(lines(&found), ["hit 1998", "hit 1999", "hit 2000", "hit once"]);
    assert!(found.truncated);
    assert_eq!(search(&server, &["^hit"]).await.matches.len(), limits::MATCHES_DEFAULT);
    assert!(!search(&server, &["^hit", "--limit", "2001"]).await.truncated);
    assert!(search(&server, &[r"^hit \d", "--limit", "1999"]).await.truncated);

    let long = search(&server, &["needle"]).await.matches.remove(0);
    assert!(long.cut && long.line.contains("é1needleé"), "{long:?}");
    assert!(long.line.len() <= limits::MATCH_LINE_BYTES);
    finish(server).await;
}

#[tokio::test]
async fn stopped_workers_are_named_and_hold_up_no_other() {
    let (server, client) = start().await;
    let mut workers = Vec::new();
    // More than are asked at once.
    for _ in 0..17 {
        workers.push(identity(create(&client, &["cat"]).await.worker_pid.unwrap()));
    }
    printed(&client, "echo needle").await;
    assert!(workers.iter().all(|worker| signal(worker, Signal::STOP)));
    let started = Instant::now();
    let found = search(&server, &["needle"]).await;
    assert!(started.elapsed() < 2 * limits::TERMINAL_SEARCH_TIMEOUT, "{:?}", started.elapsed());
    assert_eq!((lines(&found), found.searched, found.failures.len()), (vec!["needle"], 1, 17));
    assert_eq!(found.failures[0].error.code, Code::WorkerUnreachable);
    assert!(workers.iter().all(|worker| signal(worker, Signal::CONT)));
    assert_eq!(search(&server, &["needle"]).await.searched, 18);
    finish(server).await;
}

#[tokio::test]
async fn a_search_covers_what_its_token_may_read_or_one_worktree() {
    let (server, client) = start().await;
    run(server.root(), "git init -q -b main app; git -C app commit -q --allow-empty -m first");
    let app = server.root().join("app");
    let app = app.to_str().unwrap();
    cli(&server, &["repo", "add", app]).await;
    let script = "echo secret inside; exec cat";
    let create = ["terminal", "create", "--worktree", app, "--", "sh", "-c", script];
    let inside: TerminalId = cli(&server, &create).await["id"].as_str().unwrap().parse().unwrap();
    wait_for_text(&client, &inside, "inside").await;
    let own = printed(&client, "echo secret outside").await;
    assert_eq!(lines(&search(&server, &["secret", "--worktree", app]).await), ["secret inside"]);

    let guest = async |terminal| {
        let token = TokenCreate { read_only: Some(true), terminal, ..Default::default() };
        server.remote(&client.call(token).await.unwrap().token).await.unwrap()
    };
    let all = TerminalSearch { pattern: "secret".into(), ..Default::default() };
    assert_eq!(guest(None).await.call(all.clone()).await.unwrap().matches.len(), 2);
    let limited = guest(Some(own)).await;
    let found = limited.call(all.clone()).await.unwrap();
    assert_eq!((lines(&found), found.searched), (vec!["secret outside"], 1));
    for beyond in [
        TerminalSearch { terminal: Some(inside), ..all.clone() },
        TerminalSearch { worktree: Some(app.into()), ..all },
    ] {
        assert_eq!(limited.call(beyond).await.unwrap_err().code, Code::Forbidden);
    }
    finish(server).await;
}

/// Stands before a worker's socket, and renames the search in each request. The worker then refuses
/// it as one of the first release does.
fn hide_the_search_call(server: &Server, id: &TerminalId) {
    let socket = server.runtime_dir().worker_socket(id);
    let front = server.runtime_dir().workers().with_file_name("front.sock");
    let listener = UnixListener::bind(&front).unwrap();
    let real = front.with_file_name("real.sock");
    std::fs::hard_link(&socket, &real).unwrap();
    std::fs::rename(front, socket).unwrap();
    tokio::spawn(async move {
        while let Ok((mut gateway, _)) = listener.accept().await {
            let Ok(mut worker) = UnixStream::connect(&real).await else { break };
            tokio::spawn(async move {
                let mut bytes = Vec::new();
                while ipc::split(&bytes).is_none() && gateway.read_buf(&mut bytes).await? > 0 {}
                if let Some(at) = bytes.windows(8).position(|word| word == b"\"search\"") {
                    bytes[at + 1] = b'x';
                }
                worker.write_all(&bytes).await?;
                tokio::io::copy_bidirectional(&mut gateway, &mut worker).await
            });
        }
    });
}

#[tokio::test]
async fn a_worker_that_does_not_know_the_call_is_searched_with_the_same_result() {
    let (server, client) = start_with(builder().env("BERTH_TERMINAL_HISTORY_LINES", "100")).await;
    let script = r"seq 500; printf 'mark above\n\n\nmark below\033[2A\rmark here '";
    let id = printed(&client, script).await;
    let found = search(&server, &["^mark|^450$"]).await;
    assert_eq!(lines(&found), ["450", "mark above", "mark here ready", "mark below"]);
    assert_eq!(found.matches[0].cursor, 449);
    hide_the_search_call(&server, &id);
    assert_eq!(search(&server, &["^mark|^450$"]).await, found);
    finish(server).await;
}

#[tokio::test]
async fn the_screen_under_a_full_screen_program_is_searched() {
    let (server, client) = start().await;
    let cover = r"seq 100; echo main ERR; printf '\033[?1049h\033[Hcover ERR\n'";
    let running =
        printed(&client, &format!(r"{cover}; printf ready; read x; printf '\033[?1049lback'"))
            .await;
    wait_for_exit(&client, &sh(&client, cover).await.id).await;
    let found = cli(&server, &["terminal", "search", "ERR"]).await;
    let found = found["matches"].as_array().unwrap();
    let seen = found.iter().map(|it| (it["line"].as_str().unwrap(), it["hidden"] == true));
    assert_eq!(seen.collect::<Vec<_>>(), [("main ERR", true), ("cover ERR", false)].repeat(2));
    assert_eq!(search(&server, &[r"^\d+$"]).await.matches.len(), 200);

    cli(&server, &["terminal", "send", running.as_str(), "--text", "q", "--enter"]).await;
    wait_for_text(&client, &running, "back").await;
    let read = ["terminal", "read", running.as_str(), "--cursor", &found[0]["cursor"].to_string()];
    assert_eq!(cli(&server, &read).await["lines"][0], "main ERR");
    finish(server).await;
}

#[tokio::test]
async fn a_bad_pattern_is_quoted_as_it_was_typed() {
    let (server, _client) = start().await;
    let error = cli_error(&server, &["terminal", "search", "-i", "("]).await;
    assert!(error.message.starts_with(r#""(" is not"#), "{error:?}");
    finish(server).await;
}
