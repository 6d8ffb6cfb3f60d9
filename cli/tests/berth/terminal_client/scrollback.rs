//! Scrolling back, searching, and copying by OSC 52.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

async fn copies(window: &Window, text: &str) {
    window.is_sent(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text))).await;
}

#[tokio::test]
async fn lines_from_before_the_client_are_found_and_copied_whole() {
    let (server, client) = start().await;
    let long = format!("Needle {}end", "漢字 ".repeat(30));
    let id = sh(&client, &format!("seq 3000; echo '{long}'; seq 5001 9000; cat")).await.id;
    wait_for_text(&client, &id, "9000").await;
    let window = open(&server, 80, 24, &[]).await;
    mirrors(&window, &client, &id, "9000").await;
    command(&window, "[");
    window.shows("Scrollback 0/").await;
    hides(&window, "more to come").await;
    window.press("/nothing\r");
    window.shows("Not found: nothing").await;
    window.press("/needle\r");
    window.shows("│Needle 漢字").await;
    window.shows("│3000").await;

    // The view stands still while the program goes on.
    send(&client, &id, "later\r").await;
    wait_for_text(&client, &id, "later\nlater").await;
    window.press("y");
    copies(&window, &long).await;
    mirrors(&window, &client, &id, "later").await;

    command(&window, "[gjvjjy");
    copies(&window, "2\n3\n4").await;
    assert_eq!(read(&client, &id).await.iter().rfind(|line| !line.is_empty()).unwrap(), "later");
    detach(window).await;
    finish(server).await;
}

#[tokio::test]
async fn the_wheel_scrolls_and_a_drag_copies_from_one_pane_alone() {
    let (server, client) = start().await;
    let id = named(&client, "sh").await;
    let window = open(&server, 100, 24, &[]).await;
    command(&window, &format!("%seq -f right%g 99\r{PREFIX}oseq -f left%g 99\r"));
    window.shows("right99").await;
    mirrors(&window, &client, &id, "left99").await;
    let (x, y) = place_of(&window, "left90").await;
    drag(&window, (x + 2, y), (99, y + 1));
    copies(&window, "ft90\nleft91").await;
    hides(&window, "Scrollback").await;

    let (word_x, word_y) = place_of(&window, "left85").await;
    click(&window, (word_x + 3, word_y));
    click(&window, (word_x + 3, word_y));
    copies(&window, "left85").await;
    command(&window, "]");
    window.shows("sh> left85").await;
    window.press("\x15");

    window.press(mouse(64, (x, y), 'M').repeat(10));
    window.until("older lines", |window| window.rows()[y].contains("│left60")).await;
    assert!(window.rows().concat().contains("right99"));
    window.press(mouse(65, (x, y), 'M').repeat(10));
    window.press("echo live-$((6 * 7))\r");
    mirrors(&window, &client, &id, "live-42").await;
    detach(window).await;
    finish(server).await;
}
