//! Each pane shows what the server has, through splits, resizes and a kill of the gateway.

use super::*;

const CJK: &str = "漢字かな한글 e\u{301}";

/// Splits, edits in vim, resizes and kills the gateway, in a window that shows the client.
async fn work(server: &mut Server, client: Client, window: &Window, left: &TerminalId) {
    mirrors(window, &client, left, "left>").await;
    window.press(format!("for n in $(seq 60); do echo $n {CJK} {CJK} {CJK} {CJK} {CJK}; done\r"));
    mirrors(window, &client, left, "60 漢字").await;

    // The keys follow the split at once, and belong to the new pane.
    command(window, "%vim -u NONE -N -n ~/note\r");
    let right = newest_of(&client, 2).await.id;
    mirrors(window, &client, &right, "[New]").await;
    window.press(format!("40i{CJK} \x1b"));
    mirrors(window, &client, &right, &format!("{CJK} {CJK}")).await;
    command(window, "\"echo low-$((6 * 7))\r");
    let low = newest_of(&client, 3).await.id;
    let all = [(left, "60 漢字"), (&right, CJK), (&low, "low-42")];

    let mut widths = Vec::new();
    for (cols, rows) in [(120, 40), (81, 25), (200, 50)] {
        window.resize(cols, rows);
        eventually("the panes to follow the window", async || {
            show(&client, left).await.rows == rows - 3
        })
        .await;
        for (id, text) in all {
            widths.push(mirrors(window, &client, id, text).await.0.cols);
        }
    }
    assert!(widths[3] < widths[0] && widths[0] < widths[6], "{widths:?}");

    server.kill(Signal::KILL).await.unwrap();
    window.shows("Reconnecting").await;
    window.press("echo once >> ~/offline\r");
    command(window, "\x1b[AGooffline\x1b");
    server.start().await.unwrap();
    let client = loaded(server).await;
    mirrors(window, &client, &right, "offline").await;
    window.press(":wq\r");
    let read = |name| std::fs::read_to_string(server.home().join(name)).unwrap_or_default();
    eventually("vim to save", async || !read("note").is_empty()).await;
    assert_eq!(read("note"), format!("{}\noffline\n", format!("{CJK} ").repeat(40)));
    for (id, text) in [(left, "60 漢字"), (&right, "vim -u"), (&low, "~/offline")] {
        mirrors(window, &client, id, text).await;
    }
    eventually("the shell's line", async || !read("offline").is_empty()).await;
    assert_eq!(read("offline"), "once\n");
}

#[tokio::test]
async fn in_a_pty_each_pane_is_the_servers_screen() {
    let (mut server, client) = start().await;
    let left = named(&client, "left").await;
    let window = open(&server, 120, 40, &[]).await;
    work(&mut server, client, &window, &left).await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn inside_tmux_each_pane_is_the_servers_screen() {
    let (mut server, client) = start().await;
    let left = named(&client, "left").await;
    let mut window = Window::open(120, 40);
    let settings = "set -g status off\nset -g prefix C-a\nunbind C-b\nset -s escape-time 10\n";
    std::fs::write(server.root().join("tmux.conf"), settings).unwrap();
    window.run_program(&server, &["tmux", "-S", "tmux", "-f", "tmux.conf", "new", binary()]);
    window.shows("Terminals").await;
    let mut ask = with_env_of(&server, "tmux");
    let pid = ask.args(["-S", "tmux", "display", "-p", "#{pid}"]).current_dir(server.root());
    let pid = String::from_utf8(pid.output().unwrap().stdout).unwrap();
    server.track(identity(pid.trim().parse().unwrap()));

    work(&mut server, client, &window, &left).await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_terminal_of_another_size_is_cut_to_its_pane_until_the_next_key() {
    let (server, client) = start().await;
    let id = named(&client, "sh").await;
    let window = open(&server, 80, 24, &[]).await;
    let fitted = mirrors(&window, &client, &id, "sh>").await.0;
    client.call(TerminalResize { id: id.clone(), cols: 150, rows: 50 }).await.unwrap();
    send(&client, &id, "seq 100; printf 'x%0149d\\n' 0\r").await;
    window.shows("Its size is 150x50").await;
    window.shows(&format!("│x{}", "0".repeat(usize::from(fitted.cols) - 1))).await;
    window.until("the prompt, last", |window| window.rows()[22].ends_with("│sh>")).await;

    window.press("\r");
    hides(&window, "Its size").await;
    assert_eq!(mirrors(&window, &client, &id, "sh>").await.0.cols, fitted.cols);
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn dividers_move_by_key_and_mouse_for_every_client_and_zoom_for_this_one() {
    let (server, client) = start().await;
    let left = named(&client, "left").await;
    let window = open(&server, 120, 30, &[]).await;
    let whole = mirrors(&window, &client, &left, "left>").await.0.cols;
    command(&window, "%");
    newest_of(&client, 2).await;
    let has_width = async |cols: u16| {
        eventually("the width", async || show(&client, &left).await.cols == cols).await;
        mirrors(&window, &client, &left, "left>").await.1
    };
    let half = whole / 2;
    has_width(half).await;
    command(&window, "H");
    let (x, y) = has_width(half - 5).await;
    drag(&window, (x + usize::from(half - 5), y + 3), (x + 20, y));
    has_width(20).await;
    eventually("the server to have the ratio", async || {
        let tabs = client.call(WorkspaceGet {}).await.unwrap().tabs;
        let berth_shared::workspace::Pane::Split { ratio, .. } = tabs[0].root else { panic!() };
        (ratio * f64::from(whole - 1)).round() == 20.0
    })
    .await;

    click(&window, (x + 3, y + 3));
    command(&window, "z");
    has_width(whole).await;
    command(&window, "b");
    has_width(120).await;
    command(&window, &format!("b{PREFIX}z"));
    has_width(20).await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_window_of_any_size_works_in_every_view() {
    let (server, client) = start().await;
    let id = named(&client, "sh").await;
    let window = open(&server, 80, 24, &[]).await;
    command(&window, &format!("%{PREFIX}\"{PREFIX}o"));
    newest_of(&client, 3).await;
    for (number, (cols, rows)) in
        [(2, 1), (5, 2), (3, 3), (20, 4), (1000, 3)].into_iter().enumerate()
    {
        window.resize(cols, rows);
        let view = ["w", "?", ",", "x", "R", "/"][number];
        for view in [view, "w", "x", ",", "/"] {
            let file = server.home().join(format!("{number}{}", view.as_bytes()[0]));
            command(&window, &format!("{view}漢字"));
            // A round through the server lets the view be drawn before it is left.
            assert_responds_by(&client, &id).await;
            let leave = if view == "/" { "\x03q" } else { "\x03" };
            window.press(format!("{leave}touch {}\r", file.display()));
            eventually("the key to arrive", async || file.exists()).await;
        }
    }
    window.resize(80, 24);
    window.shows("Terminals").await;
    detach(window).await;
    finish(server).await;
}

async fn assert_responds_by(client: &Client, id: &TerminalId) {
    let word = berth_shared::ids::random_key();
    send(client, id, &format!("echo {word}$((6 * 7))\r")).await;
    wait_for_text(client, id, &format!("{word}42")).await;
}
