//! Recordings.

use berth_screen::{HistoryLimit, Screen, Size};

use super::*;

#[tokio::test]
async fn a_recording_plays_to_the_terminals_screen_through_a_resize_and_a_crash() {
    let (mut server, client) = start().await;
    // The character is written in two parts.
    let script = r"stty -echo; echo before; read a; printf '\346\274'; read a; printf '\242\n'; read a; printf '%70s\n' after";
    let id = sh(&client, script).await.id;
    wait_for_text(&client, &id, "before").await;
    let mut recorder = Background::start(&server, &["terminal", "record", id.as_str()]);
    let header = recorder.object().await;
    assert_eq!([&header["version"], &header["width"], &header["height"]], [2, 120, 40]);
    let mut player = Screen::new(Size { cols: 120, rows: 40 }, HistoryLimit::default());
    let mut times = Vec::new();
    let mut play_until = async |player: &mut Screen, text: &str| {
        loop {
            let (time, kind, data): (f64, String, String) =
                serde_json::from_value(recorder.object().await).unwrap();
            times.push(time);
            match data.split_once('x').filter(|_| kind == "r") {
                Some((cols, rows)) => {
                    player.resize(Size { cols: cols.parse().unwrap(), rows: rows.parse().unwrap() })
                }
                None => player.feed(data.as_bytes(), &mut Vec::new(), &mut Vec::new()),
            }
            if data.contains(text) {
                return;
            }
        }
    };
    play_until(&mut player, "before").await;
    send(&client, &id, "\r").await;
    send(&client, &id, "\r").await;
    play_until(&mut player, "漢").await;

    server.restart(rustix::process::Signal::KILL).await.unwrap();
    cli(&server, &["terminal", "resize", id.as_str(), "--cols", "50", "--rows", "10"]).await;
    play_until(&mut player, "before").await;
    cli(&server, &["terminal", "send", id.as_str(), "--enter"]).await;
    play_until(&mut player, "after").await;
    assert_eq!(player.screen_lines()[..4], ["before", "漢", "", &format!("{:>20}", "after")]);
    assert!(times.is_sorted() && times[0] < times[times.len() - 1]);
    while recorder.line().await.is_some() {}
    assert!(recorder.finish().await.0.success());
    finish(server).await;
}
