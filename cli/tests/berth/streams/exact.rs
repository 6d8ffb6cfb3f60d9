//! A viewer that joins at any moment has what one that never left has.

use berth_shared::frame::End;
use berth_shared::methods::TerminalAttach;

use super::viewer::{Viewer, attaching};
use super::*;

/// A snapshot without its count of cleared lines, which only the server's line numbers depend on.
fn visible(snapshot: &[u8]) -> &str {
    let text = str::from_utf8(snapshot).unwrap();
    text.strip_prefix("\x1b]23784;").map_or(text, |rest| rest.split_once("\x1b\\").unwrap().1)
}

#[tokio::test]
async fn a_viewer_that_joins_midway_ends_like_one_that_stayed() {
    // Each piece is cut where a snapshot has to carry more than the cells, and names its end.
    let pieces = [
        r"\e[H\e[2Jone\r\n0123456789\e[2;10H",
        r"X\r\ntwo\e[1;4r\e[4;1H",
        r"a\r\nb\r\nc\r\nd\r\ne\r\nthree\e[r\e[38;2;10;",
        r"20;30m\e[6;1Hfour\e[3;3H\e7\e[H",
        r"\e8X\e[5;1Hfive \e(0",
        r"qqq\e(B\r\n漢字e\xcc\x81🙂\e[?1049h\e[?1002;1006;2004;1004;1h\e=\e[>1u\e[Hsix",
        r"\e[?1049l\r\nseven",
    ];
    let names = ["one", "two", "three", "four", "five", "six", "seven"];
    let (server, client) = start().await;
    let script: String = pieces.iter().map(|piece| format!("step; printf '{piece}'\n")).collect();
    let id = scripted_at(&client, (10, 6), &script).await;
    let mut viewers = vec![Viewer::join(&client, &id).await];
    for name in names {
        step(&client, &id, name).await;
        viewers.push(Viewer::join(&client, &id).await);
        let latest = viewers.last().unwrap();
        let (offset, expected) = (latest.position().offset, latest.snapshot.clone());
        for (index, viewer) in viewers.iter_mut().enumerate() {
            viewer.until("the output", |viewer| viewer.position().offset >= offset).await;
            let shown = viewer.screen.snapshot(true);
            assert_eq!(visible(&shown), visible(&expected), "viewer {index} at {name}");
            assert_eq!(viewer.snapshots, 1);
        }
    }
    let last = &viewers.last().unwrap().screen;
    let lines = last.text(0).lines;
    for line in ["012345678X", "a", "five ───"] {
        assert!(lines.iter().any(|other| other == line), "{line:?} is not in {lines:#?}");
    }
    assert!(last.input_modes().bracketed_paste);
    finish(server).await;
}

#[tokio::test]
async fn a_bell_a_clipboard_write_and_a_notification_fire_only_live() {
    let (server, client) = start().await;
    let script = r"step; printf 'ring\a\e]52;c;c2VjcmV0\e\\\e]9;built\e\\\e]777;notify;a;b\e\\over\n'
        step; exit";
    let id = scripted(&client, script).await;
    let mut live = Viewer::join(&client, &id).await;
    step(&client, &id, "over").await;
    live.until_shown("ringover").await;
    let later = Viewer::join(&client, &id).await;
    send(&client, &id, "\n").await;
    wait_for_exit(&client, &id).await;
    let after_the_end = Viewer::join(&client, &id).await;

    let count = |bytes: &[u8], effect| String::from_utf8_lossy(bytes).matches(effect).count();
    for effect in ["\x07", "]52;", "]9;", "]777;"] {
        assert_eq!(count(&live.output, effect), 1, "{effect:?}");
        for viewer in [&later, &after_the_end] {
            assert!(viewer.shows("ringover"));
            assert_eq!(count(&viewer.snapshot, effect), 0, "{effect:?}");
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn an_ended_terminal_gives_its_history_and_last_screen_and_then_the_end() {
    let (mut server, client) = start().await;
    let id = scripted(&client, "step; seq 5000; echo last words; exit").await;
    let mut present = Viewer::join(&client, &id).await;
    step(&client, &id, "last words").await;
    while present.until_end().await == End::Interrupted {
        present.reattach(&client).await;
    }
    assert_eq!(present.end, Some(End::Ended));
    present.converge(&client).await;
    wait_for_exit(&client, &id).await;

    let client = restart(&mut server, Signal::KILL).await;
    let narrow = TerminalAttach { window: Some(4096), ..attaching(&id) };
    let mut late = Viewer::join_with(&client, narrow).await;
    assert_eq!(late.until_end().await, End::Ended);
    assert_eq!(late.screen.text(0), present.screen.text(0));
    assert_eq!(late.screen.text(0).lines[5001], "last words");

    assert!(present.reattach(&client).await, "a viewer that has it all is sent nothing again");
    let received = present.received;
    assert_eq!((present.until_end().await, present.received), (End::Ended, received));
    finish(server).await;
}

#[tokio::test]
async fn a_long_history_follows_the_screen_unless_it_is_declined() {
    let (server, client) = start().await;
    let id = scripted(&client, "step; seq -f 'line %g of the log' 9000; echo over").await;
    step(&client, &id, "over").await;
    let declining = TerminalAttach { history: Some(false), ..attaching(&id) };
    let mut declining = Viewer::join_with(&client, declining).await;
    let mut viewer = Viewer::join(&client, &id).await;
    assert!(viewer.shows("over") && viewer.screen.text(0).lines.len() <= 24);
    viewer.converge(&client).await;
    assert_eq!(viewer.screen.text(0).lines[1], "line 1 of the log");

    declining.type_in("typed\n").await;
    declining.until_shown("typed").await;
    assert_eq!(declining.snapshots, 1);
    finish(server).await;
}
