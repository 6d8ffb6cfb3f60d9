//! Starting a server, reaching other hosts, and every way out.

use super::*;
use crate::command_line::attach::EVERY_MODE;
use crate::command_line::proxy::Proxy;

#[tokio::test]
async fn it_starts_a_server_and_a_shell_that_outlive_its_terminal() {
    let server = builder().env("BERTH_LISTEN", "127.0.0.1:0").prepare().unwrap();
    let mut window = open(&server, 80, 24, &[]).await;
    let gateway = berth_loadtest::process::trees(&[window.process()]);
    gateway.iter().for_each(|process| server.track(process.clone()));
    window.press("echo in-$((6 * 7))-$(basename $PWD)\r");
    let folder = server.root().file_name().unwrap().to_str().unwrap();
    window.shows(&format!("in-42-{folder}")).await;
    let client = server.client().await.unwrap();
    let pid = cli(&server, &["stats"]).await["pid"].as_u64().unwrap() as u32;
    let stat = berth_shared::process::stat(pid).unwrap();
    assert_eq!((stat.session, stat.tty_nr), (pid as i32, 0));

    let group = rustix::process::Pid::from_raw(window.process().pid as i32).unwrap();
    rustix::process::kill_process_group(group, Signal::HUP).unwrap();
    assert_eq!(window.exited().await.code(), Some(129));
    let window = open(&server, 80, 24, &[]).await;
    window.shows("in-42").await;
    assert_eq!(list(&client).await.len(), 1);
    detach(window).await;
    let log = std::fs::read_to_string(server.state_dir().join("server.log")).unwrap();
    assert!(log.contains("INFO") && !log.contains("#code="), "{log}");
    cli(&server, &["stop", "--all"]).await;
    server.none_left().await.unwrap();
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let server = builder().env("BERTH_LISTEN", &address).prepare().unwrap();
    let mut window = Window::open(200, 24);
    window.run(&server, &[]);
    assert_eq!(window.exited().await.code(), Some(1));
    assert!(window.rows()[0].contains(&address), "{:?}", window.rows());
}

#[tokio::test]
async fn without_a_terminal_it_prints_the_help_and_starts_nothing() {
    let server = builder().prepare().unwrap();
    let printed = server.run(&[], b"").await.unwrap();
    assert_eq!(printed.status.code(), Some(2));
    assert!(printed.stderr.contains("Commands:"), "{printed:?}");
    assert_eq!(cli_error(&server, &[]).await.code, berth_shared::Code::InvalidParams);
    assert!(!server.state_dir().exists());
}

#[tokio::test]
async fn every_way_out_restores_the_users_terminal() {
    let (mut server, client) = start().await;
    let id = sh(&client, &format!("printf '{EVERY_MODE}'; cat")).await.id;
    wait_for_text(&client, &id, "FULL SCREEN").await;
    let signals = [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT];
    let signals = signals.map(|signal| ("signal", Some(signal), 128 + signal.as_raw()));
    let others = [("key", None, 0), ("kitty", None, 0), ("revoked", None, 1), ("offline", None, 0)];
    for (way, by, code) in signals.into_iter().chain(others) {
        let token = cli(&server, &["token", "create"]).await;
        add_host(&server, "far", &server.ready().url, token["token"].as_str().unwrap()).await;
        let mut window = Window::open(120, 40);
        window.print("\x1b]2;mine\x07before\n");
        window.shows("before").await;
        let before = (window.modes(), window.line_settings());
        window.run(&server, &["--host", "far"]);
        window.shows("FULL SCREEN").await;
        window.shows("on far").await;
        assert_ne!(window.modes(), before.0);
        match (way, by) {
            (_, Some(by)) => assert!(signal(&window.process(), by)),
            ("key", _) => command(&window, "d"),
            ("kitty", _) => window.press("\x1b[98;5u\x1b[100u"),
            ("revoked", _) => {
                _ = cli(&server, &["token", "revoke", token["id"].as_str().unwrap()]).await
            }
            _ => {
                server.kill(Signal::KILL).await.unwrap();
                window.shows("Reconnecting").await;
                window.press(format!("abc{PREFIX}c"));
                window.shows("Not connected").await;
                command(&window, "d");
                window.shows("3 bytes typed may not have arrived").await;
            }
        }
        assert_eq!(window.exited().await.code(), Some(code), "{way}: {:?}", window.lines());
        assert_eq!((window.modes(), window.line_settings()), before, "{way}");
        assert_eq!(window.lines()[0], "before");
    }
    finish(server).await;
}

#[tokio::test]
async fn on_another_host_each_key_arrives_once_across_lost_replies_and_a_cut() {
    let (server, client) = start().await;
    let id = recorder(&server, &client, "").await;
    let proxy = Proxy::plain(server.address()).await;
    add_host(&server, "far", &proxy.url, &server.token().await.unwrap()).await;
    let window = open(&server, 80, 24, &["--host", "far"]).await;
    mirrors(&window, &client, &id, "recording").await;
    proxy.lose_replies();
    window.press("unacknowledged ");
    assert_recorded(&server, b"unacknowledged ").await;
    proxy.cut();
    window.press("redialled");
    assert_recorded(&server, b"unacknowledged redialled").await;
    named(&client, "later").await;
    window.shows("later").await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_guest_watches_one_terminal_and_changes_nothing() {
    let (server, client) = start().await;
    let shared = named(&client, "shared").await;
    named(&client, "secret").await;
    let token =
        cli(&server, &["token", "create", "--read-only", "--terminal", shared.as_str()]).await;
    add_host(&server, "far", &server.ready().url, token["token"].as_str().unwrap()).await;
    let window = open(&server, 80, 24, &["--host", "far"]).await;
    window.shows("shared>").await;
    window.press(format!("echo intruder\r{PREFIX}c"));
    window.shows("This token may only watch").await;
    assert!(!window.rows().concat().contains("secret"));
    detach(window).await;
    assert!(!read(&client, &shared).await.concat().contains("intruder"));
    assert_eq!(show(&client, &shared).await.cols, 120);
    finish(server).await;
}

#[tokio::test]
async fn inside_a_terminal_of_its_server_it_shows_another_and_never_itself() {
    let (server, client) = start().await;
    named(&client, "other").await;
    let own = named(&client, "own").await;
    send(&client, &own, &format!("'{}'\r", binary())).await;
    wait_for_text(&client, &own, "│other>").await;
    send(&client, &own, &format!("{PREFIX}n")).await;
    wait_for_text(&client, &own, "This client runs in this terminal").await;
    send(&client, &own, &format!("{PREFIX}d")).await;
    wait_for_text(&client, &own, "Detached").await;
    assert_eq!(show(&client, &own).await.cols, 120);
    finish(server).await;
}
