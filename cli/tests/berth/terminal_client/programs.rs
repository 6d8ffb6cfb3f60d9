//! What passes between the user's terminal and a program in a pane.

use super::*;

/// A window on a recorder that has set `modes`.
async fn recording(server: &Server, client: &Client, modes: &str) -> (Window, (usize, usize)) {
    let id = recorder(server, client, &format!("printf '{modes}'; echo set;")).await;
    let window = open(server, 80, 24, &[]).await;
    let (_, corner) = mirrors(&window, client, &id, "set").await;
    (window, corner)
}

#[tokio::test]
async fn keys_arrive_as_they_were_spelt_and_the_users_terminal_spells_them_as_the_program_asks() {
    let (server, client) = start().await;
    let (window, _) =
        recording(&server, &client, r"\033[?1h\033=\033[>11u\033[>4;2m\033[5 q").await;
    let modes = |window: &Window| {
        window.with_screen(|screen| {
            let keys = screen.input_modes();
            let cursor_and_keypad = keys.application_cursor && screen.has_mode(66);
            (cursor_and_keypad, keys.kitty_flags, keys.modify_other_keys, screen.cursor().shape)
        })
    };
    window.until("the program's modes", |window| modes(window) == (true, 1, 2, 5)).await;
    let keys = "a漢\x00\x03\x1a\x1d\x7f\x1bOA\x1b[1;5C\x1bx\x1b\x1b[A\x1b[13;2u\x1b[97;1:3u\x1b[27;5;9~\x1b[15~";
    window.press([keys.as_bytes(), b"\xff"].concat());
    window.press("\x1b[98;5u");
    window.until("plain keys for the client's own", |window| modes(window).1 == 0).await;
    // Its release and a lone Shift are no command; the prefix again is for the program.
    window.press("\x1b[98;5:3u\x1b[57441;2u\x02\x1b");
    assert_recorded(&server, &[keys.as_bytes(), b"\xff\x1b[98;5u\x1b"].concat()).await;
    window.until("the program's modes again", |window| modes(window).1 == 1).await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_paste_is_text_and_is_marked_only_for_a_program_that_asks() {
    let text: Vec<_> =
        (0..1 << 20).map(|n: u32| (n % 251) as u8).chain(*b"\x02d\x1b[<0;1;1M").collect();
    let marked = [b"\x1b[200~", &text[..], b"\x1b[201~"].concat();
    for (modes, expected) in [(r"\033[?2004h", &marked), ("", &text)] {
        let (server, client) = start().await;
        let (window, _) = recording(&server, &client, modes).await;
        window.press(&marked);
        assert_recorded(&server, expected).await;
        detach(window).await;
        finish(server).await;
    }
}

#[tokio::test]
async fn the_mouse_and_the_focus_reach_a_program_in_its_own_coordinates() {
    let (server, client) = start().await;
    named(&client, "other").await;
    let (window, (x, y)) = recording(&server, &client, r"\033[?1003;1006;1004h").await;
    window.until("all motion", |window| window.with_screen(|it| it.has_mode(1003))).await;
    window.press(mouse(35, (x + 1, y + 1), 'M') + &mouse(64, (x + 4, y + 2), 'M'));
    // The drag leaves the pane, and the release must still reach the program.
    drag(&window, (x + 5, y + 6), (2, y + 7));
    window.press("\x1b[O\x1b[I");
    click(&window, place_of(&window, "other").await);
    window.shows("other>").await;
    assert!(window.with_screen(|screen| screen.has_mode(1002)));
    command(&window, "l");
    window.until("all motion again", |window| window.with_screen(|it| it.has_mode(1003))).await;
    detach(window).await;
    let reports = "\x1b[<35;2;2M\x1b[<64;5;3M\x1b[<0;6;7M\x1b[<32;1;8M\x1b[<0;1;8m";
    let focus = "\x1b[O\x1b[I\x1b[O\x1b[I\x1b[O";
    assert_recorded(&server, format!("\x1b[I{reports}{focus}").as_bytes()).await;
    finish(server).await;
}

#[tokio::test]
async fn colours_links_copies_and_bells_reach_the_users_terminal_and_its_background_the_program() {
    let (server, client) = start().await;
    let styled = r"\033[4:3;38;2;1;2;3;48;5;200;58:2::9:8:7mtrue\033[m \033]8;id=a;http://a.test/\033\\link\033]8;;\033\\";
    let said = r"\033]52;c;aGk=\007\033]9;done\007\033]2;title\007\033]11;?\007";
    let script = format!("printf '{styled}'; head -c1 >/dev/null; printf '{said}';");
    recorder(&server, &client, &script).await;
    let mut window = Window::open(80, 24);
    window.set_theme(berth_screen::Theme { background: [0xfd, 0xf6, 0xe3], ..Default::default() });
    window.run(&server, &[]);
    window.shows("true link").await;
    let drawing = window.drawing();
    assert!(
        drawing.contains("\x1b[0;4:3;38;2;1;2;3;48;5;200;58:2::9:8:7mtrue\x1b[0m"),
        "{drawing:?}"
    );
    assert!(drawing.contains("\x1b]8;id=a;http://a.test/\x1b\\link\x1b]8;;"), "{drawing:?}");
    window.press("x");
    window.is_sent("\x1b]52;c;aGk=\x1b\\\x1b]9;done\x1b\\").await;
    assert_recorded(&server, b"\x1b]11;rgb:fdfd/f6f6/e3e3\x07").await;
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn a_link_that_the_program_opens_is_offered_in_the_status_line() {
    let (server, client) = start().await;
    named(&client, "sh").await;
    let window = open(&server, 80, 24, &[]).await;
    window.press("$BROWSER https://a.test/sign-in\r");
    window.shows("Click to open https://a.test/sign-in").await;
    assert!(window.drawing().contains("\x1b]8;;https://a.test/sign-in\x1b\\"));
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn ctrl_c_and_the_prefix_get_through_a_flood() {
    let (server, client) = start().await;
    let flooded = named(&client, "loud").await;
    let window = open(&server, 100, 30, &[]).await;
    window.press("timeout 60 seq 1000000000000; echo status $?\r");
    wait_for_text(&client, &flooded, r"\d{6}").await;
    command(&window, "%echo calm-$((6 * 7))\r");
    window.shows("calm-42").await;
    command(&window, "o\x03");
    window.press("echo after-$((6 * 7))\r");
    mirrors(&window, &client, &flooded, "after-42").await;
    assert!(!read(&client, &flooded).await.concat().contains("status 124"));
    detach(window).await;
    finish(server).await;
}
