//! Clients that ask for pacing, as the Rust client does.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use berth_client::{Endpoint, Stream};
use berth_loadtest::websocket;
use berth_shared::frame::Body;
use berth_shared::ids::ClientId;
use berth_shared::limits;
use berth_shared::methods::*;
use berth_shared::pacing::{Content, HEADER, PacingFrame, Piece};
use berth_shared::workspace::Event;
use futures_util::SinkExt;
use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::tungstenite::Message;

use super::proxy::{BYTES_PER_SECOND, SlowProxy};
use super::*;
use crate::worktrees::Project;

/// Types into a terminal that echoes, and takes all its output.
struct Typist {
    stream: Stream,
    typed: u64,
}

impl Typist {
    async fn attach(client: &Client, id: &TerminalId) -> Self {
        let client_id = Some(ClientId::generate());
        let attach = TerminalAttach { client_id, ..TerminalAttach::new(id.clone()) };
        Self { stream: client.attach(attach).await.unwrap(), typed: 0 }
    }

    /// Returns the data of the next frame.
    async fn advance(&mut self) -> Vec<u8> {
        let body = self.stream.next().await.expect("the stream goes on");
        self.stream.credit().await.unwrap();
        match body {
            Body::Output { data, .. } | Body::SnapshotData(data) => data.into(),
            _ => Vec::new(),
        }
    }

    /// Types `keys`, and waits until `answer` has come.
    async fn exchange(&mut self, keys: &str, answer: &str) {
        let input = Body::Input { seq: self.typed, data: keys.to_owned().into() };
        self.stream.send(input).await.unwrap();
        self.typed += keys.len() as u64;
        let mut seen = Vec::new();
        while !String::from_utf8_lossy(&seen).contains(answer) {
            seen.extend(self.advance().await);
        }
    }
}

/// A connection over the slow link, with a terminal to type into.
struct Remote {
    proxy: SlowProxy,
    client: Client,
    typist: Typist,
}

impl Remote {
    async fn connect(server: &Server) -> Self {
        let proxy = SlowProxy::to(server).await;
        let client = proxy.client(server).await;
        let typist = Typist::attach(&client, &create(&client, &["cat"]).await.id).await;
        Self { proxy, client, typist }
    }

    /// Pings and types while `load` fills the link, and then lets it finish at full speed.
    async fn assert_responsive_during<T>(&mut self, load: impl AsyncFnOnce(&Client) -> T) -> T {
        let Self { proxy, client, typist } = self;
        let probes = async {
            for key in ["a", "b", "c"] {
                proxy.carry(BYTES_PER_SECOND / 2).await;
                proxy.assert_quick("a ping", client.call(ServerPing {})).await.unwrap();
                proxy.assert_quick("an echo", typist.exchange(key, key)).await;
            }
            proxy.speed_up();
        };
        patiently("the load to end", async { tokio::join!(load(client), probes).0 }).await
    }
}

#[tokio::test]
async fn a_ping_and_an_echo_pass_a_long_diff_and_a_long_read() {
    let project = Project::start().await;
    project.in_main("seq -f 'é%098.0f' 19000 > long.txt");
    let id = with_history(&project.client, 9000).await;
    let diff = GitDiff { worktree: project.repo.path.clone(), ..Default::default() };

    let mut remote = Remote::connect(&project.server).await;
    let load = async |client: &Client| tokio::join!(client.call(diff.clone()), read(client, &id));
    let (patch, lines) = remote.assert_responsive_during(load).await;
    assert!(patch.as_ref().unwrap().patch.len() > 1_900_000);
    assert!(patch == project.client.call(diff).await);
    assert!(lines == read(&project.client, &id).await);
    finish(project.server).await;
}

#[tokio::test]
async fn a_ping_and_an_echo_pass_a_long_snapshot_and_later_events_do_not() {
    let (server, local) = start().await;
    let long = "x".repeat(100_000);
    for _ in 0..6 {
        create(&local, &["sh", "-c", "exec cat", &long]).await;
    }
    let id = create(&local, &["cat"]).await.id;

    let mut remote = Remote::connect(&server).await;
    let load = async |client: &Client| {
        let mut events = client.subscribe().await.unwrap();
        eventually("the snapshot to begin", async || client.progress().total > 600_000).await;
        local.call(TerminalRename { id, title: "later".to_owned() }).await.unwrap();
        [events.recv().await.unwrap(), events.recv().await.unwrap()]
    };
    match remote.assert_responsive_during(load).await {
        [Event::Snapshot(first), Event::Changes { revision, .. }] => {
            assert_eq!((first.terminals.len(), revision), (8, first.revision + 1));
        }
        _ => panic!("the events are out of order"),
    }
    finish(server).await;
}

#[tokio::test]
async fn a_ping_and_an_echo_pass_the_histories_of_many_terminals() {
    let (server, local) = start().await;
    let ids = join_all((0..12).map(|_| with_history(&local, 2000))).await;

    let mut remote = Remote::connect(&server).await;
    let load = async |client: &Client| {
        let view = async |id| {
            let mut viewer = Typist::attach(client, id).await;
            let mut received = 0;
            while received < 200_000 {
                received += viewer.advance().await.len();
            }
        };
        join_all(ids.iter().map(view)).await
    };
    remote.assert_responsive_during(load).await;
    finish(server).await;
}

#[tokio::test]
async fn an_echo_does_not_wait_for_the_history_or_the_flood_of_its_own_terminal() {
    let (server, local) = start().await;
    let proxy = SlowProxy::to(&server).await;
    let client = proxy.client(&server).await;
    let flood = "trap 'echo stopped' INT; seq 1000000000; exec cat";
    let cases = [
        (with_history(&local, 1000).await, "key", "key"),
        (sh(&local, flood).await.id, "\x03", "stopped"),
    ];
    for (id, keys, answer) in cases {
        let mut typist = Typist::attach(&client, &id).await;
        let mut received = 0;
        while received < 20_000 {
            received += patiently("output", typist.advance()).await.len();
        }
        proxy.assert_quick("the echo", typist.exchange(keys, answer)).await;
        close(&local, &id).await;
    }
    finish(server).await;
}

#[tokio::test]
async fn a_ping_and_an_echo_pass_an_upload_and_a_paste() {
    let (server, local) = start().await;
    let id = sh(&local, "stty raw -echo; echo ready; exec cat > pasted").await.id;
    wait_for_text(&local, &id, "ready").await;
    let file: Vec<_> = (0..700_000u32).map(|index| (index % 251) as u8).collect();
    let paste: Vec<_> = (0..limits::INPUT_WINDOW).map(|index| b'a' + (index % 23) as u8).collect();

    let mut remote = Remote::connect(&server).await;
    let load = async |client: &Client| {
        let paster = Typist::attach(client, &id).await;
        for (index, data) in paste.chunks(limits::FRAME_DATA_BYTES).enumerate() {
            let seq = (index * limits::FRAME_DATA_BYTES) as u64;
            paster.stream.send(Body::Input { seq, data: data.to_vec().into() }).await.unwrap();
        }
        let upload = serde_json::json!({
            "id": id, "key": "k", "name": "file", "size": file.len(), "offset": 0,
            "data": BASE64_STANDARD.encode(&file),
        });
        (client.call_json(TerminalUpload::NAME, upload).await.unwrap(), paster)
    };
    let (uploaded, _paster) = remote.assert_responsive_during(load).await;
    assert!(std::fs::read(uploaded["path"].as_str().unwrap()).unwrap() == file);
    let pasted = || std::fs::read(server.home().join("pasted")).unwrap();
    eventually("the paste to arrive", async || pasted() == paste).await;
    finish(server).await;
}

#[tokio::test]
async fn a_short_send_stays_behind_a_long_one_to_the_same_terminal() {
    let (server, local) = start().await;
    let id = sh(&local, "stty raw -echo; echo ready; exec cat > sent").await.id;
    wait_for_text(&local, &id, "ready").await;
    let proxy = SlowProxy::to(&server).await;
    let client = proxy.client(&server).await;

    let texts = ["a".repeat(40_000), "b".to_owned()];
    join_all(texts.iter().map(|text| send(&client, &id, text))).await;
    let sent = || std::fs::read_to_string(server.home().join("sent")).unwrap_or_default();
    eventually("both to arrive", async || sent().len() == 40_001).await;
    assert!(sent() == texts.concat());
    finish(server).await;
}

#[tokio::test]
async fn a_read_that_waits_behind_long_replies_outlasts_the_deadline_of_a_call() {
    let (server, local) = start().await;
    let id = with_history(&local, 9000).await;
    let proxy = SlowProxy::to(&server).await;
    let client = proxy.client(&server).await;

    let reads = join_all((0..6).map(|_| read(&client, &id)));
    let slow_for_long = async {
        for _ in 0..limits::CALL_DEADLINE.as_secs() + 1 {
            proxy.carry(BYTES_PER_SECOND).await;
        }
        proxy.speed_up();
    };
    let (reads, ()) = tokio::join!(reads, slow_for_long);
    assert!(reads.iter().all(|lines| lines.len() > 9000));
    finish(server).await;
}

/// Relays one WebSocket, and leaves the pacing header out of the upgrade's response.
async fn relay_without_header(
    listener: TcpListener,
    server: std::net::SocketAddr,
) -> std::io::Result<()> {
    let (mut from_client, mut to_client) = listener.accept().await?.0.into_split();
    let (from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
    let down = async {
        let mut from_server = BufReader::new(from_server);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && from_server.read_line(&mut head).await? > 0 {}
        assert!(head.contains(HEADER), "{head}");
        to_client.write_all(head.replace(HEADER, "other").as_bytes()).await?;
        tokio::io::copy(&mut from_server, &mut to_client).await
    };
    tokio::select! {
        ended = down => ended.map(drop),
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
    }
}

#[tokio::test]
async fn a_long_reply_comes_through_a_proxy_that_drops_the_pacing_header() {
    let (server, local) = start().await;
    let id = with_history(&local, 1000).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}/ws", listener.local_addr().unwrap());
    let relay = tokio::spawn(relay_without_header(listener, server.address()));

    let token = server.token().await.unwrap();
    let client = Client::connect(&Endpoint::Remote { url, token }).await.unwrap();
    assert!(patiently("the reply", read(&client, &id)).await.len() > 1000);
    relay.abort();
    finish(server).await;
}

#[tokio::test]
async fn pieces_beyond_the_limits_close_the_socket_with_the_reason() {
    let (server, _client) = start().await;
    let bearer = format!("Bearer {}", server.token().await.unwrap());
    let logged_in = [("Authorization", bearer.as_str())];
    let piece = |number, total, offset| Piece {
        content: Content::Text,
        number,
        total,
        offset,
        data: "{".into(),
    };
    let cases = [
        (&logged_in[..], vec![piece(1, limits::MESSAGE_BYTES as u32 + 1, 0)], "limit_reached"),
        (&logged_in, (0..5).map(|number| piece(number, 9, 0)).collect(), "limit_reached"),
        (&logged_in, vec![piece(1, 9, 0), piece(1, 9, 2)], "invalid_request"),
        (&logged_in, vec![Piece { data: b"\xff"[..].into(), ..piece(1, 1, 0) }], "parse_error"),
        (
            &logged_in,
            vec![Piece { content: Content::DeflatedText, ..piece(1, 2, 0) }],
            "invalid_request",
        ),
        (&[], vec![piece(1, 9, 0)], "unauthorized"),
    ];
    for (headers, pieces, code) in cases {
        let mut socket = websocket::open(server.address(), "/ws?pacing=1", headers).await.unwrap();
        for piece in pieces {
            socket.send(Message::binary(PacingFrame::Piece(piece).encode())).await.unwrap();
        }
        let reason = websocket::next_json(&mut socket).await.unwrap().unwrap();
        assert_eq!(reason["error"]["data"]["code"], code, "{reason}");
        assert_eq!(websocket::next_json(&mut socket).await.unwrap(), None);
    }
    finish(server).await;
}
