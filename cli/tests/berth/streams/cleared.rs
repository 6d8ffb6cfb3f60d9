//! What `clear` or a full reset has dropped is gone for every reader.

use std::time::Duration;

use berth_shared::Code;
use berth_shared::ipc::screen::{SavedScreen, Text};
use berth_shared::methods::{
    Resume, TerminalAttach, TerminalRead, TerminalRestart, TerminalSend, TerminalWait,
};
use berth_shared::terminal::Condition;
use berth_shared::time::Span;

use super::viewer::Viewer;
use super::*;
use crate::remains::worker_of;

/// Short enough to hold no repeat, so that compression leaves it as it is.
const SECRET: &str = "Zq7xK2pWm9";
/// The real program, the order in which its older versions send, and a full reset.
const CLEARS: [&str; 3] = ["clear", r"printf '\e[3J\e[H\e[2J'", r"printf '\ec'"];

fn holds_secret(bytes: &[u8]) -> bool {
    bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes())
}

/// A script's line that prints the secret, which the terminal's record then does not hold.
fn print_secret() -> String {
    format!("echo {}''{}", &SECRET[..5], &SECRET[5..])
}

/// Whether any file of the state directory, or any checkpoint on tmpfs, holds the secret.
fn is_saved(server: &Server) -> bool {
    let folders = [server.runtime_dir().workers(), server.state_dir().to_owned()];
    let files = folders.into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    files.flatten().any(|file| std::fs::read(file.path()).is_ok_and(|bytes| holds_secret(&bytes)))
}

#[tokio::test]
async fn a_guest_who_comes_after_a_clear_cannot_get_what_was_cleared() {
    let (server, client) = start().await;
    let guest = guest(&server, &client).await;
    for clear in CLEARS {
        let secret = print_secret();
        let script = format!("{secret}; seq 50; {secret}; echo shown; step; {clear}; echo after");
        let id = scripted(&client, &script).await;
        wait_for_text(&client, &id, r"shown\n").await;
        let mut stayed = Viewer::join(&client, &id).await;
        let sent = client.call(TerminalSend::text(id.clone(), "\n")).await.unwrap();
        wait_for_text(&client, &id, r"after\n").await;

        for offset in [0, 7] {
            let resume = Some(Resume { incarnation: 1, offset });
            let attach = TerminalAttach { resume, ..TerminalAttach::new(id.clone()) };
            let mut late = Viewer::attach(&guest, attach).await;
            late.until_shown("after").await;
            assert!(!holds_secret(&late.output) && !holds_secret(&late.snapshot), "{clear}");
        }
        for cursor in [None, Some(0), Some(sent.cursor)] {
            let read = guest.call(TerminalRead { cursor, ..TerminalRead::all(id.clone()) }).await;
            assert_eq!(read.unwrap().lines, ["after"], "{clear}");
            let wait = TerminalWait::new(id.clone(), Condition::Text(SECRET.to_owned()));
            let timeout = Some(Span(Duration::from_millis(200)));
            let found = guest.call(TerminalWait { cursor, timeout, ..wait }).await;
            assert_eq!(found.unwrap_err().code, Code::Timeout, "{clear}");
        }
        stayed.converge(&client).await;
        assert_eq!(stayed.snapshots, 1, "a viewer that keeps up gets the clear itself");
        assert!(stayed.reattach(&client).await, "what follows a clear can be resumed from");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_guest_who_comes_after_a_clear_inside_tmux_cannot_get_what_was_cleared() {
    let (server, client) = start().await;
    let guest = guest(&server, &client).await;
    let job = format!("{}; echo shown; read _; clear; echo after; exec cat", print_secret());
    let script = format!(r#"step; tmux -f /dev/null -S "$TMPDIR/tmux" new "{job}""#);
    let id = scripted(&client, &script).await;
    step(&client, &id, "shown").await;
    client.call(TerminalSend::text(id.clone(), "\r")).await.unwrap();
    wait_for_text(&client, &id, "after").await;

    let resume = Some(Resume { incarnation: 1, offset: 0 });
    let attach = TerminalAttach { resume, ..TerminalAttach::new(id.clone()) };
    let mut late = Viewer::attach(&guest, attach).await;
    late.until_shown("after").await;
    assert!(!holds_secret(&late.output) && !holds_secret(&late.snapshot));
    finish(server).await;
}

#[tokio::test]
async fn a_viewer_that_lags_is_not_sent_what_has_been_cleared_since() {
    let (server, client) = start().await;
    let guest = guest(&server, &client).await;
    let secret = print_secret();
    let script = format!("step; seq 3000; {secret}; echo shown; step; clear; echo after");
    let id = scripted(&client, &script).await;
    let narrow = TerminalAttach { window: Some(4096), ..TerminalAttach::new(id.clone()) };
    let mut behind = Viewer::join_with(&guest, narrow.clone()).await;
    step(&client, &id, "shown").await;
    let mut in_snapshot = Viewer::attach(&guest, narrow).await;
    while in_snapshot.received < 4096 {
        in_snapshot.take().await;
    }
    let had_snapshots = in_snapshot.snapshots;
    step(&client, &id, r"after\n").await;

    behind.converge(&client).await;
    assert!(!holds_secret(&behind.output));
    in_snapshot.stream.credit().await.unwrap();
    in_snapshot.until("the next snapshot", |viewer| viewer.snapshots > had_snapshots).await;
    assert!(!holds_secret(&in_snapshot.snapshot));
    in_snapshot.converge(&client).await;
    finish(server).await;
}

#[tokio::test]
async fn cleared_text_leaves_the_checkpoints_and_the_database_and_no_restart_brings_it_back() {
    let (server, client) = start().await;
    for clear in CLEARS {
        let script = format!(
            "[ -e $BERTH_TERMINAL_ID ] && exec echo again; >$BERTH_TERMINAL_ID
            {}; step; {clear}; echo after",
            print_secret()
        );
        let id = scripted(&client, &script).await;
        eventually("the secret to be saved", async || is_saved(&server)).await;
        step(&client, &id, "after").await;
        eventually("the secret to leave every file", async || !is_saved(&server)).await;

        signal(&worker_of(&show(&client, &id).await), Signal::KILL);
        wait_for_exit(&client, &id).await;
        client.call(TerminalRestart { id: id.clone(), incarnation: None }).await.unwrap();
        wait_for_text(&client, &id, "again").await;
        assert!(!holds_secret(read(&client, &id).await.concat().as_bytes()), "{clear}");
    }
    finish(server).await;
}

#[tokio::test]
async fn the_screen_of_a_send_is_forgotten_with_a_clear() {
    let (mut server, client) = start().await;
    let script =
        format!("{}; step; until [ -e go ]; do sleep 0.05; done; clear; exit", print_secret());
    let id = scripted(&client, &script).await;
    let worker = worker_of(&wait_for_text(&client, &id, SECRET).await);
    send(&client, &id, "\n").await;
    // With no gateway, the last checkpoint stays on tmpfs.
    crate::remains::stop_gateway(&mut server, Signal::TERM).await;
    std::fs::write(server.home().join("go"), "").unwrap();
    eventually("the worker to end", async || !is_alive(&worker)).await;
    let saved = std::fs::read(server.runtime_dir().checkpoint(&id)).unwrap();
    // A mark that still knew the line would take it for an old one, which confirms a guess.
    let guess = Text { lines: vec![SECRET.to_owned()], cursor_line: 2, ..Text::default() };
    let pattern = Condition::compile(SECRET).unwrap();
    let marks = SavedScreen::decode(&saved).unwrap().marks;
    assert!(marks.iter().all(|mark| mark.is_followed_by(&pattern, &guess)), "{marks:?}");
    finish(server).await;
}
