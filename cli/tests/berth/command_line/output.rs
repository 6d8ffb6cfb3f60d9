//! What commands print: for scripts, for people, and when nobody listens.

use berth_shared::Code;

use super::*;

#[tokio::test]
async fn usage_errors_are_json_when_json_is_asked_for() {
    let server = builder().prepare().unwrap();
    let cases: [(&[&str], &str); 6] = [
        (&["terminal", "craete"], "craete"),
        (&["terminal"], "subcommand"),
        (&["terminal", "show"], "<ID>"),
        (&["terminal", "show", ""], "give a title"),
        (&["terminal", "create", "--cols", "wide"], "--cols"),
        (&["terminal", "wait", "t_1", "--for", "ever"], "exit, idle or text:REGEX"),
    ];
    for (args, named) in cases {
        let error = cli_error(&server, args).await;
        assert_eq!(error.code, Code::InvalidParams);
        assert!(error.message.contains(named), "{error:?}");
    }
    let theirs = server.run(&["terminal", "create", "--bad", "--", "--json"], b"").await.unwrap();
    assert_eq!((theirs.status.code(), theirs.stdout.as_str()), (Some(2), ""));
}

#[tokio::test]
async fn without_a_server_the_error_says_how_to_start_one() {
    let server = builder().prepare().unwrap();
    assert_eq!(cli_error(&server, &["terminal", "list"]).await.code, Code::Unreachable);
    let printed = server.run(&["terminal", "list"], b"").await.unwrap();
    assert_eq!((printed.status.code(), printed.stdout.as_str()), (Some(1), ""));
    assert!(printed.stderr.contains("hint: start the server with `berth serve`"), "{printed:?}");
    assert!(!server.state_dir().exists());
}

#[tokio::test]
async fn titles_paths_and_errors_stay_text() {
    const NASTY: &str = "-x\x1b]0;owned\x07\n\u{9b}2J\u{202e}";
    let (server, _) = start().await;
    let folder = server.root().join(NASTY);
    std::fs::create_dir(&folder).unwrap();
    let create = ["terminal", "create", "--title", NASTY, "--cwd", NASTY, "--", "cat", "-"];
    let terminal = cli(&server, &create).await;
    assert_eq!(
        (terminal["title"].as_str(), terminal["cwd"].as_str()),
        (Some(NASTY), folder.to_str())
    );
    let tab = cli(&server, &["tab", "list"]).await["tabs"][0]["id"].take();
    cli(&server, &["tab", "rename", tab.as_str().unwrap(), NASTY]).await;
    cli(&server, &["token", "create", "--name", NASTY]).await;

    let id = terminal["id"].as_str().unwrap();
    let commands: [&[&str]; 9] = [
        &["terminal", "list"],
        &["terminal", "list", "--json"],
        &["terminal", "show", id],
        &["tab", "list"],
        &["token", "list"],
        &["terminal", "create", "--", NASTY],
        &["terminal", "create", "--cols", &NASTY[1..]],
        &["terminal", "show", &format!("-{NASTY}")],
        &["stats", "--runtime-dir", &NASTY[1..]],
    ];
    for args in commands {
        let printed = server.run(args, b"").await.unwrap();
        let text = printed.stdout + &printed.stderr;
        assert!(text.contains(r"\n\u"), "{args:?}: {text:?}");
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{args:?}: {text:?}");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_reader_that_leaves_ends_the_command_quietly() {
    let (server, client) = start().await;
    let id = sh(&client, "seq -f %060g 5000; echo done; cat").await.id;
    wait_for_text(&client, &id, "done").await;
    for args in [&["terminal", "read", id.as_str()][..], &["events"]] {
        let mut command = Background::start(&server, args);
        command.line().await.unwrap();
        let (status, stderr) = command.finish().await;
        assert_eq!((status.code(), stderr.as_str()), (Some(0), ""), "{args:?}");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_terminal_is_managed_by_the_id_that_create_prints() {
    let (server, _) = start().await;
    let script = ["--env", "WORD=a=b", "--", "sh", "-c", "echo $WORD $PWD $0; exit 3", "--json"];
    let id = plain(&server, &[&["terminal", "create"][..], &script].concat()).await;
    let id = id.trim_end();
    let ended = plain(&server, &["terminal", "wait", id, "--for", "exit"]).await;
    assert_eq!(ended, format!("{id} has ended: exited 3.\n"));
    let said = format!("a=b {} --json\n", server.root().display());
    assert_eq!(plain(&server, &["terminal", "read", id]).await, said);
    assert_eq!(cli(&server, &["terminal", "restart", id]).await["incarnation"], 2);
    assert_eq!(cli(&server, &["terminal", "rename", id, "-n"]).await["title"], "-n");
    assert_eq!(cli(&server, &["terminal", "rename", id, "--title", "b"]).await["title"], "b");

    let split =
        plain(&server, &["terminal", "split", id, "--direction", "down", "--", "cat"]).await;
    assert!(plain(&server, &["tab", "list"]).await.contains(&format!("{id} / {split}")));
    assert_eq!(plain(&server, &["terminal", "close", id]).await, format!("Closed {id}.\n"));
    assert!(!plain(&server, &["terminal", "list"]).await.contains(id));
    assert!(plain(&server, &["terminal", "list", "--all"]).await.contains(id));
    assert!(plain(&server, &["terminal", "close", "t_0000000000"]).await.contains("not on record"));
    finish(server).await;
}

#[tokio::test]
async fn a_token_that_can_type_into_one_terminal_comes_with_a_warning() {
    let (server, client) = start().await;
    let id = create(&client, &["cat"]).await.id;
    for (flags, warned) in [(&[][..], true), (&["--json"], true), (&["--read-only"], false)] {
        let args = [&["token", "create", "--terminal", id.as_str()], flags].concat();
        let printed = server.run(&args, b"").await.unwrap();
        assert!(printed.stdout.contains("#code="), "{printed:?}");
        assert_eq!(printed.stderr.contains("full access"), warned, "{printed:?}");
    }
    finish(server).await;
}
