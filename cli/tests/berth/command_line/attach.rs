//! `berth attach` in a real PTY.

use berth_client::Client;
use berth_shared::ids::TerminalId;

use super::proxy::Proxy;
use super::pty::Window;
use super::*;

const DETACH: &str = "\x1d";
/// Sets everything that a full-screen program may, on both screens.
pub const EVERY_MODE: &str = concat!(
    r"\033[>1u\033[?1049h\033[>5u\033[?1;5;1002;1004;1006;2004h\033[?7;25l\033=\033[>4;2m",
    r"\033[4h\033[3g\033[5 q\033[2;9r\033[?6h\033]4;1;#123456\007\033]11;#654321\007",
    r"\033]2;theirs\007\033[1;41mFULL SCREEN\033(0"
);

/// An 80x24 window that has attached, and whose size the terminal has taken.
async fn attached(server: &Server, client: &Client, id: &TerminalId, flags: &[&str]) -> Window {
    let mut window = Window::open(80, 24);
    window.run(server, &[&["attach", id.as_str()], flags].concat());
    takes_size(client, id, 80, 24).await;
    window
}

pub async fn takes_size(client: &Client, id: &TerminalId, cols: u16, rows: u16) {
    eventually("the terminal's size", async || {
        let terminal = show(client, id).await;
        (terminal.cols, terminal.rows) == (cols, rows)
    })
    .await;
}

/// A terminal that copies its raw input to `typed` in the server's root.
pub async fn recorder(server: &Server, client: &Client, first: &str) -> TerminalId {
    let file = server.root().join("typed");
    let script = format!("stty raw -echo; echo recording; {first} cat > '{}'", file.display());
    let id = sh(client, &script).await.id;
    wait_for_text(client, &id, "recording").await;
    id
}

pub async fn assert_recorded(server: &Server, expected: &[u8]) {
    let typed = || std::fs::read(server.root().join("typed")).unwrap_or_default();
    eventually("the input to arrive", async || typed().len() >= expected.len()).await;
    let typed = typed();
    assert!(typed == expected, "got {:?}", String::from_utf8_lossy(&typed[..typed.len().min(200)]));
}

#[tokio::test]
async fn typing_resizing_and_detaching_leave_the_shell_running() {
    let (server, client) = start().await;
    let id = shell(&client).await.id;
    let mut window = attached(&server, &client, &id, &[]).await;
    window.press("stty size\r");
    window.shows("24 80").await;
    window.resize(100, 30);
    takes_size(&client, &id, 100, 30).await;
    window.press("stty size\r");
    window.shows("30 100").await;

    window.press(format!("echo last-$((6 * 7))\r{DETACH}never"));
    assert!(window.exited().await.success());
    assert!(window.lines()[0].contains("ctrl-]"), "{:?}", window.lines());
    wait_for_text(&client, &id, "last-42").await;
    assert_responds(&client, &id).await;
    assert!(!read(&client, &id).await.concat().contains("never"));
    finish(server).await;
}

#[tokio::test]
async fn the_users_scrollback_is_kept_and_nothing_enters_it_twice() {
    let (mut server, client) = start().await;
    let id = sh(&client, "stty -echo; seq -f old%g 99; read x; seq -f new%g 60; read x").await.id;
    cli(&server, &["terminal", "resize", id.as_str(), "--cols", "80", "--rows", "24"]).await;
    wait_for_text(&client, &id, r"old99\n").await;
    let mut window = Window::open(80, 24);
    (1..=30).for_each(|n| window.print(&format!("mine{n}\n")));
    window.run(&server, &["attach", id.as_str()]);
    window.shows("old99").await;

    server.kill(Signal::KILL).await.unwrap();
    window.shows("Reconnecting").await;
    window.press("\r");
    server.start().await.unwrap();
    window.shows("new60").await;
    window.press(DETACH);
    window.exited().await;

    let numbered =
        |name, range: std::ops::RangeInclusive<u32>| range.map(move |n| format!("{name}{n}"));
    let greeting = format!("Attached to {id}; press ctrl-] to detach.");
    let expected = numbered("mine", 1..=30).chain([greeting]).chain(numbered("old", 77..=99));
    let expected: Vec<_> = expected.chain(numbered("new", 1..=60)).collect();
    assert_eq!(window.lines()[..expected.len()], expected);
    finish(server).await;
}

#[tokio::test]
async fn each_key_arrives_once_across_lost_replies_and_a_killed_gateway() {
    let (mut server, client) = start().await;
    let id = recorder(&server, &client, "").await;
    let proxy = Proxy::plain(server.address()).await;
    add_host(&server, "far", &proxy.url, &server.token().await.unwrap()).await;
    let mut window = attached(&server, &client, &id, &["--host", "far"]).await;

    proxy.lose_replies();
    window.press("unacknowledged ");
    assert_recorded(&server, b"unacknowledged ").await;
    proxy.cut();
    window.press("redialled ");
    assert_recorded(&server, b"unacknowledged redialled ").await;

    server.kill(Signal::KILL).await.unwrap();
    window.shows("Reconnecting").await;
    window.press("offline ");
    server.start().await.unwrap();
    window.until("the notice to go", |window| !window.rows().concat().contains("Reconn")).await;
    window.press("end");
    assert_recorded(&server, b"unacknowledged redialled offline end").await;
    window.press(DETACH);
    assert!(window.exited().await.success());
    finish(server).await;
}

#[tokio::test]
async fn a_long_paste_waits_for_a_program_that_reads_late() {
    let (server, client) = start().await;
    let go = server.root().join("go");
    let late = format!("until [ -e '{}' ]; do sleep 0.05; done;", go.display());
    let id = recorder(&server, &client, &late).await;
    let mut window = attached(&server, &client, &id, &[]).await;
    let text = (0..1 << 20).map(|n: u32| (n % 251) as u8);
    let paste: Vec<_> = b"\x1b[200~".iter().copied().chain(text).chain(*b"\x1b[201~").collect();
    window.press(&paste);
    std::fs::write(go, "").unwrap();
    assert_recorded(&server, &paste).await;
    window.press(DETACH);
    assert!(window.exited().await.success());
    finish(server).await;
}

#[tokio::test]
async fn every_way_out_restores_the_users_terminal() {
    let (mut server, mut client) = start().await;
    let signals = [("term", 143), ("hup", 129), ("int", 130), ("quit", 131)];
    let keys = [("key", 0), ("kitty key", 0), ("xterm key", 0), ("offline", 0)];
    let ends = [("exit", 7), ("killed", 137), ("profiled", 155), ("revoked", 1)];
    for (way, code) in signals.into_iter().chain(keys).chain(ends) {
        let terminal = sh(&client, &format!("printf '{EVERY_MODE}'; read x; exit 7")).await;
        let id = terminal.id;
        wait_for_text(&client, &id, "FULL SCREEN").await;
        let token = cli(&server, &["token", "create"]).await;
        add_host(&server, "far", &server.ready().url, token["token"].as_str().unwrap()).await;

        let mut window = Window::open(120, 40);
        window.print("\x1b]2;mine\x07\x1b]10;#abcdef\x07before\n");
        window.shows("before").await;
        let before = (window.modes(), window.line_settings());
        window.run(&server, &["attach", id.as_str(), "--host", "far"]);
        window.shows("FULL SCREEN").await;
        window.until("the program's modes", |window| window.modes().contains("theirs")).await;
        assert_ne!(window.line_settings(), before.1);
        match way {
            "term" => assert!(signal(&window.process(), Signal::TERM)),
            "hup" => assert!(signal(&window.process(), Signal::HUP)),
            "int" => assert!(signal(&window.process(), Signal::INT)),
            "quit" => assert!(signal(&window.process(), Signal::QUIT)),
            "key" => window.press(DETACH),
            "kitty key" => window.press("\x1b[93;5u"),
            "xterm key" => window.press("\x1b[27;5;93~"),
            "exit" => window.press("\r"),
            "killed" => assert!(signal(&identity(terminal.pid.unwrap()), Signal::KILL)),
            "profiled" => assert!(signal(&identity(terminal.pid.unwrap()), Signal::PROF)),
            "revoked" => {
                drop(cli(&server, &["token", "revoke", token["id"].as_str().unwrap()]).await)
            }
            _ => {
                server.kill(Signal::KILL).await.unwrap();
                window.shows("Reconnecting").await;
                window.press(format!("abc{DETACH}"));
                window.shows("3 bytes typed may not have arrived").await;
                server.start().await.unwrap();
                client = loaded(&server).await;
            }
        }
        assert_eq!(window.exited().await.code(), Some(code), "{way}: {:?}", window.lines());
        assert_eq!((window.modes(), window.line_settings()), before, "{way}");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_read_only_token_watches_without_typing_or_resizing() {
    let (server, client) = start().await;
    let id = shell(&client).await.id;
    let token = cli(&server, &["token", "create", "--read-only"]).await;
    add_host(&server, "far", &server.ready().url, token["token"].as_str().unwrap()).await;
    let mut window = Window::open(60, 10);
    window.run(&server, &["attach", id.as_str(), "--host", "far", "--detach-key", "ctrl-g"]);
    window.shows("120x40").await;
    window.press("echo intruder\r");
    window.resize(50, 10);
    send(&client, &id, "seq 100; printf '%070d\\n' 0\r").await;
    let expected = ["100".to_owned(), "0".repeat(50), "ready>".to_owned()];
    window
        .until("the end of the screen, cut to fit", |window| window.rows()[6..9] == expected)
        .await;
    window.press("\x07");
    assert!(window.exited().await.success(), "{:?}", window.lines());
    assert_responds(&client, &id).await;
    assert!(!read(&client, &id).await.concat().contains("intruder"));
    assert_eq!(show(&client, &id).await.cols, 120);
    finish(server).await;
}

#[tokio::test]
async fn an_ended_terminal_shows_its_last_screen_and_gives_its_code() {
    let (server, client) = start().await;
    let id = sh(&client, "echo farewell; exit 9").await.id;
    wait_for_exit(&client, &id).await;
    let mut window = Window::open(80, 24);
    window.run(&server, &["attach", id.as_str()]);
    assert_eq!(window.exited().await.code(), Some(9));
    assert_eq!(window.rows()[..2], ["farewell".to_owned(), format!("{id} has ended: exited 9.")]);
    finish(server).await;
}

#[tokio::test]
async fn an_attach_that_ends_at_once_leaves_no_answer_of_the_users_terminal_to_the_shell() {
    let (server, client) = start().await;
    let id = sh(&client, "exit 9").await.id;
    wait_for_exit(&client, &id).await;
    let mut window = Window::distant(80, 24, std::time::Duration::from_millis(200));
    window.run(&server, &["attach", id.as_str()]);
    window.exited().await;
    window.press("next");
    window.shows("next").await;
    assert!(!window.rows().concat().contains("rgb:"), "{:?}", window.rows());
    finish(server).await;
}

#[tokio::test]
async fn attach_refuses_a_pipe_and_its_own_terminal() {
    let (server, client) = start().await;
    let id = shell(&client).await.id;
    let error = cli_error(&server, &["attach", id.as_str()]).await;
    assert!(error.message.contains("needs a terminal"), "{error:?}");
    send(&client, &id, &format!("'{}' attach $BERTH_TERMINAL_ID\r", binary())).await;
    wait_for_text(&client, &id, "cannot be shown in itself").await;
    finish(server).await;
}

#[tokio::test]
async fn a_program_that_asks_for_the_background_is_told_that_of_the_users_terminal() {
    let (server, client) = start().await;
    let id = recorder(&server, &client, r"head -c1 >/dev/null; printf '\033]11;?\007';").await;
    let mut window = Window::open(80, 24);
    let cream = berth_screen::Theme { background: [0xfd, 0xf6, 0xe3], ..Default::default() };
    window.set_theme(cream);
    window.run(&server, &["attach", id.as_str()]);
    window.shows("recording").await;
    window.press("x");
    assert_recorded(&server, b"\x1b]11;rgb:fdfd/f6f6/e3e3\x07").await;
    finish(server).await;
}

#[tokio::test]
async fn history_is_replayed_once_whether_it_comes_with_the_screen_or_after_it() {
    let (server, client) = start().await;
    for count in [500, 5000] {
        let script = format!(
            r"stty -echo; printf '\033[31m%0200d\033[m\n' 7; seq -f old%g {count}; read x; seq -f new%g 60; read x"
        );
        let id = sh(&client, &script).await.id;
        wait_for_text(&client, &id, &format!(r"old{count}\n")).await;
        let mut window = Window::open(80, 24);
        window.print("mine\n");
        window.run(&server, &["attach", id.as_str(), "--history"]);
        takes_size(&client, &id, 80, 24).await;
        window.until("the history", |window| window.lines().contains(&"old1".to_owned())).await;
        window.until("the new size", |window| !window.rows().concat().contains("unlike")).await;
        window.press("\r");
        window.shows("new60").await;
        window.press(DETACH);
        window.exited().await;
        let greeting = format!("Attached to {id}; press ctrl-] to detach.");
        let mut expected = vec!["mine".to_owned(), greeting, format!("{:0200}", 7)];
        expected.extend((1..=count).map(|number| format!("old{number}")));
        expected.extend((1..=60).map(|number| format!("new{number}")));
        let lines = window.lines();
        let wrong = lines.iter().zip(&expected).position(|(line, expected)| line != expected);
        assert_eq!(wrong.map(|at| &lines[at.saturating_sub(2)..at + 2]), None, "of {count}");
        assert!(lines.len() >= expected.len());
        window.is_sent("\x1b[0;31m0000").await;
    }
    finish(server).await;
}

#[tokio::test]
async fn without_a_name_it_lets_the_user_pick() {
    let (server, client) = start().await;
    let mut window = Window::open(80, 24);
    window.run(&server, &["attach"]);
    assert_eq!(window.exited().await.code(), Some(1));
    assert!(window.rows()[0].contains("no terminal to attach to"), "{:?}", window.rows());

    for title in ["dev server", "logs"] {
        let script = format!("echo this is {title}; cat");
        cli(&server, &["terminal", "create", "--title", title, "--", "sh", "-c", &script]).await;
    }
    let before = (window.modes(), window.line_settings());
    window.run(&server, &["attach"]);
    window.shows("1 of 2").await;
    window.press("\x1b");
    assert!(window.exited().await.success());
    assert_eq!((window.modes(), window.line_settings()), before);

    window.run(&server, &["attach"]);
    window.shows("1 of 2").await;
    window.press("serv\r");
    window.shows("this is dev server").await;
    takes_size(&client, &list(&client).await[0].id, 80, 24).await;
    window.press(DETACH);
    assert!(window.exited().await.success());
    finish(server).await;
}

#[tokio::test]
async fn the_size_returns_to_the_window_that_stays() {
    let (server, client) = start().await;
    let id = shell(&client).await.id;
    let staying = attached(&server, &client, &id, &[]).await;
    for (args, leave) in [(&["attach", id.as_str()][..], DETACH), (&[], "\x02d")] {
        let mut passing = Window::open(70, 20);
        passing.run(&server, args);
        staying.shows("unlike this window").await;
        passing.press(leave);
        passing.exited().await;
        takes_size(&client, &id, 80, 24).await;
        staying.until("its own size", |window| !window.rows().concat().contains("unlike")).await;
    }
    finish(server).await;
}
