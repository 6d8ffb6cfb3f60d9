//! `berth top` in a real terminal.

use super::pty::Window;
use crate::support::*;

#[tokio::test]
async fn top_follows_the_fleet_and_gives_the_terminal_back() {
    let (server, _client) = start().await;
    let mut window = Window::open(100, 30);
    let before = (window.line_settings(), window.modes());
    window.run(&server, &["top"]);
    window.shows("0 running").await;
    cli(&server, &["terminal", "create", "--title", "a\x1b[2Jb", "--", "sleep", "600"]).await;
    window.shows("1 running").await;
    let is_listed = |row: &String| row.starts_with("t_") && row.ends_with("[2Jb");
    window.until("the terminal's row", |window| window.rows().iter().any(is_listed)).await;
    window.press("q");
    assert!(window.exited().await.success());
    window.until("the old screen", |it| (it.line_settings(), it.modes()) == before).await;
    finish(server).await;
}
