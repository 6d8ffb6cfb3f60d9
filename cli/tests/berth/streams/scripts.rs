//! Reading and waiting, as scripts do.

use std::time::Duration;

use berth_shared::methods::{Lines, TerminalRead, TerminalSend, TerminalWait};
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use berth_shared::{Code, Result};

use super::*;

async fn follow(client: &Client, id: &TerminalId, cursor: u64) -> Lines {
    let (cursor, follow) = (Some(cursor), Some(true));
    client.call(TerminalRead { cursor, follow, ..TerminalRead::all(id.clone()) }).await.unwrap()
}

async fn wait_from(
    client: &Client,
    id: &TerminalId,
    cursor: Option<u64>,
    pattern: &str,
    timeout: Duration,
) -> Result<()> {
    let wait = TerminalWait::new(id.clone(), Condition::Text(pattern.to_owned()));
    client.call(TerminalWait { cursor, timeout: Some(Span(timeout)), ..wait }).await.map(drop)
}

#[tokio::test]
async fn following_gives_each_line_once_until_the_end() {
    let (server, client) = start().await;
    let script = "printf 'half a'; step; echo ' line'
        for n in $(seq 0 29); do seq $((n * 100 + 1)) $((n * 100 + 100)); sleep 0.01; done
        printf unfinished; exit";
    let id = scripted(&client, script).await;
    wait_for_text(&client, &id, "half a").await;
    let mut last = follow(&client, &id, 0).await;
    assert_eq!((&last.lines[..], last.partial.as_deref()), (&["ready".into()][..], Some("half a")));

    send(&client, &id, "\n").await;
    let mut lines = Vec::new();
    while !last.ended {
        last = follow(&client, &id, last.cursor).await;
        assert_eq!(last.skipped, 0);
        lines.append(&mut last.lines);
    }
    let numbers = (1..=3000).map(|number| number.to_string());
    let expected = ["half a line".to_owned()].into_iter().chain(numbers);
    assert_eq!(lines, expected.chain(["unfinished".to_owned()]).collect::<Vec<_>>());
    finish(server).await;
}

#[tokio::test]
async fn a_wait_finds_text_that_came_before_it_even_after_the_end() {
    let (server, client) = start().await;
    let id = scripted(&client, "echo early; seq 500; echo over; step; exit").await;
    wait_for_text(&client, &id, "over").await;
    wait_from(&client, &id, None, "^early$", PATIENCE).await.unwrap();
    let missing = wait_from(&client, &id, Some(2), "^early$", Duration::ZERO).await;
    assert_eq!(missing.unwrap_err().code, Code::Timeout);

    send(&client, &id, "\n").await;
    wait_for_exit(&client, &id).await;
    wait_from(&client, &id, None, "^early$", PATIENCE).await.unwrap();
    let missing = wait_from(&client, &id, None, "never", PATIENCE).await;
    assert_eq!(missing.unwrap_err().code, Code::TerminalEnded);
    finish(server).await;
}

#[tokio::test]
async fn a_wait_finds_text_inside_and_at_the_end_of_a_line_longer_than_the_history() {
    let (server, client) = start().await;
    let script = r"fill() { head -c 2M /dev/zero | tr '\0' x; }
        step; fill; printf filled; step; printf inside; fill; printf last";
    let id = scripted(&client, script).await;
    step(&client, &id, "filled").await;
    // Both waits are with the worker long before a third has seen a second of quiet.
    tokio::join!(
        wait_for_text(&client, &id, "inside"),
        wait_for_text(&client, &id, "last"),
        async {
            send(&client, &id, "k").await;
            let idle = TerminalWait::new(id.clone(), Condition::Idle);
            client.call(idle).await.unwrap();
            send(&client, &id, "\n").await;
        }
    );
    finish(server).await;
}

#[tokio::test]
async fn a_wait_from_the_cursor_of_a_send_finds_the_answer_after_a_clear_too() {
    let (server, client) = start().await;
    for (name, before) in [
        ("below", ""),
        ("on a cleared screen", r"\e[H\e[2J"),
        ("on a screen cleared with its history", r"\e[H\e[2J\e[3J"),
        ("after a reset", r"\ec"),
    ] {
        let id = scripted(&client, &format!("seq 50; step; printf '{before}answer\\n'")).await;
        wait_for_text(&client, &id, r"^50\n").await;
        let sent = client.call(TerminalSend::text(id.clone(), "\n")).await.unwrap();
        wait_for_text(&client, &id, "answer").await;
        let found = wait_from(&client, &id, Some(sent.cursor), "answer", PATIENCE).await;
        assert_eq!(found, Ok(()), "{name}");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_wait_from_the_cursor_of_a_send_finds_what_is_drawn_above_it_and_nothing_older() {
    let (server, client) = start().await;
    // A transcript that scrolls above an input line which stays where it is.
    let script = r#"printf '\e[1;5r\e[5;1Hanswer 1\nstale\e[9;1H> '
        for text in other 'answer 1' last; do step; printf '\e[5;1H\n%s\e[9;3H' "$text"; done; exit"#;
    let id = scripted(&client, script).await;
    wait_for_text(&client, &id, ">").await;
    let step =
        async || Some(client.call(TerminalSend::text(id.clone(), "\n")).await.unwrap().cursor);

    let cursor = step().await;
    assert_eq!(wait_from(&client, &id, cursor, "other", PATIENCE).await, Ok(()));
    let moved = wait_from(&client, &id, cursor, "answer 1", Duration::ZERO).await;
    assert_eq!(moved.unwrap_err().code, Code::Timeout);
    let cursor = step().await;
    assert_eq!(wait_from(&client, &id, cursor, "answer 1", PATIENCE).await, Ok(()));

    let cursor = step().await;
    wait_for_exit(&client, &id).await;
    assert_eq!(wait_from(&client, &id, cursor, "last", PATIENCE).await, Ok(()));
    let older = wait_from(&client, &id, cursor, "stale", PATIENCE).await;
    assert_eq!(older.unwrap_err().code, Code::TerminalEnded);
    finish(server).await;
}
