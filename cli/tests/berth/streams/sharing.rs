//! Several viewers of one terminal: who answers its queries, and whose size and colours it has.

use berth_shared::frame::{End, Theme};

use super::viewer::Viewer;
use super::*;

/// For each key, asks three questions and appends what comes before the next `.` to `answers`.
const ASKING: &str = r"stty raw; echo raw; while read -rn 1; do
    printf '\e[3;7H\e[6n\e[c\e]11;?\a\e[Hasked %d' $((++n))
    read -rd . answers; printf '%s\n' $answers >answers$n; done";

/// The answers to the questions of one round, without their escape characters.
async fn answers(server: &Server, client: &Client, id: &TerminalId, round: u32) -> Vec<String> {
    wait_for_text(client, id, &format!("asked {round}")).await;
    send(client, id, ".").await;
    let answers = String::from_utf8(written(server, &format!("answers{round}"), 1).await).unwrap();
    answers.trim_end_matches(['\n', '\x07']).split('\x1b').skip(1).map(str::to_owned).collect()
}

#[tokio::test]
async fn a_query_is_answered_once_by_the_worker_and_no_viewer_sees_it() {
    let (server, client) = start().await;
    let id = scripted(&client, ASKING).await;
    wait_for_text(&client, &id, "raw").await;
    let mut viewers = Vec::new();
    for (count, round) in [0, 1, 3].into_iter().zip(1..) {
        while viewers.len() < count {
            viewers.push(Viewer::join(&client, &id).await);
        }
        send(&client, &id, "k").await;
        let answers = answers(&server, &client, &id, round).await;
        let [position, attributes, colour] = &answers[..] else { panic!("{answers:?}") };
        assert_eq!(position, "[3;7R");
        assert!(attributes.starts_with("[?") && attributes.ends_with('c'), "{attributes}");
        assert!(colour.starts_with("]11;rgb:"), "{colour}");
        for viewer in &mut viewers {
            viewer.until_shown(&format!("asked {round}")).await;
            let seen = String::from_utf8_lossy(&viewer.output);
            assert!(["[6n", "[c", "]11"].iter().all(|query| !seen.contains(query)), "{seen:?}");
        }
    }
    finish(server).await;
}

#[tokio::test]
async fn colours_are_those_of_whoever_typed_last() {
    let (server, client) = start().await;
    let id = scripted(&client, ASKING).await;
    wait_for_text(&client, &id, "raw").await;
    let mut viewers = Vec::new();
    for background in [[0x11; 3], [0xee; 3]] {
        let viewer = Viewer::join(&client, &id).await;
        let theme = Theme { foreground: [0; 3], background, cursor: [0; 3], palette: None };
        viewer.view((80, 24), false, Some(theme)).await;
        viewers.push(viewer);
    }
    for (round, typist, colour) in [(1, 0, "1111"), (2, 1, "eeee"), (3, 0, "1111")] {
        viewers[typist].type_in("k").await;
        let answers = answers(&server, &client, &id, round).await;
        assert_eq!(answers[2], format!("]11;rgb:{colour}/{colour}/{colour}"));
    }
    finish(server).await;
}

#[tokio::test]
async fn the_size_follows_whoever_types_or_claims_it_and_never_a_viewer_that_looks() {
    const DESK: (u32, u32) = (200, 50);
    const PHONE: (u32, u32) = (45, 30);
    let (server, client) = start().await;
    let id =
        scripted_at(&client, DESK, "while step; do echo size $((++n)): $(stty size); done").await;
    let mut asked = 0;
    let mut assert_size = async |(cols, rows): (u32, u32)| {
        asked += 1;
        step(&client, &id, &format!(r"size {asked}: \d+ \d+\n")).await;
        let lines = read(&client, &id).await;
        assert!(lines.contains(&format!("size {asked}: {rows} {cols}")), "{lines:#?}");
    };
    let (mut desk, mut phone) =
        (Viewer::join(&client, &id).await, Viewer::join(&client, &id).await);
    desk.view(DESK, false, None).await;
    phone.view(PHONE, false, None).await;
    // A terminal reports gaining the focus by itself.
    phone.type_through("\x1b[I").await;
    assert_size(DESK).await;

    phone.type_through("k").await;
    assert_size(PHONE).await;
    phone.view((30, 45), false, None).await;
    desk.until("the turned phone's size", |desk| desk.screen.size().cols == 30).await;
    assert_size((30, 45)).await;

    desk.view(DESK, true, None).await;
    desk.until("the claimed size", |desk| desk.screen.size().cols == 200).await;
    phone.view(PHONE, false, None).await;
    phone.type_through("\x1b[O").await;
    assert_size(DESK).await;

    let guest = guest(&server, &client).await;
    let mut guest = Viewer::join(&guest, &id).await;
    guest.view(PHONE, true, None).await;
    assert!(matches!(guest.until_end().await, End::Refused { .. }));
    assert_size(DESK).await;
    finish(server).await;
}
