//! A client that follows `docs/protocol.md`, and shows its stream on a screen of its own.

use berth_client::{Client, Stream};
use berth_screen::{HistoryLimit, Screen};
use berth_shared::frame::{Body, End, Theme, View};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::{Resume, TerminalAttach};
use berth_shared::terminal::Size;
use bytes::Bytes;

use crate::support::*;

pub struct Viewer {
    pub stream: Stream,
    pub screen: Screen,
    /// All `Output` so far, and the data of the latest finished snapshot.
    pub output: Vec<u8>,
    pub snapshot: Vec<u8>,
    pub snapshots: usize,
    /// The bytes that have counted against the window.
    pub received: u64,
    /// Input that was sent, and that was acknowledged.
    pub typed: u64,
    pub acknowledged: u64,
    pub end: Option<End>,
    request: TerminalAttach,
    offset: u64,
    has_history: bool,
    unfinished: Option<(Size, bool, Vec<u8>)>,
}

fn blank(Size { cols, rows }: Size) -> Screen {
    Screen::new(berth_screen::Size { cols, rows }, HistoryLimit::default())
}

/// The parameters of a viewer that can type.
pub fn attaching(id: &TerminalId) -> TerminalAttach {
    TerminalAttach { client_id: Some(ClientId::generate()), ..TerminalAttach::new(id.clone()) }
}

impl Viewer {
    /// Attaches, and takes the first snapshot.
    pub async fn join(client: &Client, id: &TerminalId) -> Self {
        Self::join_with(client, attaching(id)).await
    }

    pub async fn join_with(client: &Client, request: TerminalAttach) -> Self {
        let mut viewer = Self::attach(client, request).await;
        viewer.until("the first snapshot", |viewer| viewer.snapshots > 0).await;
        viewer
    }

    pub async fn attach(client: &Client, request: TerminalAttach) -> Self {
        let stream = client.attach(request.clone()).await.unwrap();
        let (output, snapshot, snapshots, received, typed, acknowledged, end) = Default::default();
        let (offset, has_history, unfinished) = Default::default();
        let screen = blank(Size::DEFAULT);
        Self {
            stream,
            screen,
            output,
            snapshot,
            snapshots,
            received,
            typed,
            acknowledged,
            end,
            request,
            offset,
            has_history,
            unfinished,
        }
    }

    pub fn position(&self) -> Resume {
        Resume { incarnation: self.stream.attached.incarnation, offset: self.offset }
    }

    /// Goes on through another connection, and says whether the server resumed.
    pub async fn reattach(&mut self, client: &Client) -> bool {
        let request = TerminalAttach { resume: Some(self.position()), ..self.request.clone() };
        self.stream = client.attach(request).await.unwrap();
        let seq = self.stream.attached.input_seq;
        (self.typed, self.acknowledged, self.end) = (seq, seq, None);
        self.stream.attached.resumed
    }

    /// Takes one frame and gives credit for it.
    pub async fn advance(&mut self) {
        self.take().await;
        self.stream.credit().await.unwrap();
    }

    /// Takes one frame and gives no credit.
    pub async fn take(&mut self) {
        let Some(body) = self.stream.next().await else {
            panic!("the stream is over ({:?}) at {:#?}", self.end, self.screen.screen_lines());
        };
        self.received += body.credit_cost();
        match body {
            Body::Output { offset, data } => {
                assert_eq!(offset, self.offset, "output has a gap or a repeat");
                assert!(self.unfinished.is_none(), "output came inside a snapshot");
                self.offset += data.len() as u64;
                self.output.extend(&data);
                self.screen.feed(&data, &mut Vec::new(), &mut Vec::new());
            }
            Body::SnapshotBegin { offset, size, history } => {
                (self.offset, self.unfinished) = (offset, Some((size, history, Vec::new())));
            }
            Body::SnapshotData(data) => self.unfinished.as_mut().unwrap().2.extend(&data),
            Body::SnapshotEnd => {
                let size;
                (size, self.has_history, self.snapshot) = self.unfinished.take().unwrap();
                self.screen = blank(size);
                self.screen.feed(&self.snapshot, &mut Vec::new(), &mut Vec::new());
                self.snapshots += 1;
            }
            Body::Resized { offset, size: Size { cols, rows } } => {
                assert_eq!(offset, self.offset);
                self.screen.resize(berth_screen::Size { cols, rows });
            }
            Body::InputAck { seq } => self.acknowledged = seq,
            Body::End(end) => self.end = Some(end),
            other => panic!("the server sent {other:?}"),
        }
    }

    pub async fn until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        patiently(what, async {
            while !holds(self) {
                self.advance().await;
            }
        })
        .await;
    }

    pub fn shows(&self, text: &str) -> bool {
        self.screen.screen_lines().iter().any(|line| line.contains(text))
    }

    pub async fn until_shown(&mut self, text: &str) {
        self.until(&format!("a viewer to show {text:?}"), |viewer| viewer.shows(text)).await;
    }

    pub async fn until_end(&mut self) -> End {
        self.until("the stream to end", |viewer| viewer.end.is_some()).await;
        self.end.clone().unwrap()
    }

    /// Reads on until it has the history and screen of the terminal, whose program must be quiet.
    pub async fn converge(&mut self, client: &Client) {
        let truth = read(client, &self.request.id).await;
        self.until("a viewer to converge", |viewer| {
            let mut lines = viewer.screen.text(0).lines;
            while lines.len() > truth.len() && lines.pop_if(|line| line.is_empty()).is_some() {}
            viewer.has_history && viewer.unfinished.is_none() && lines == truth
        })
        .await;
    }

    pub async fn type_in(&mut self, bytes: impl AsRef<[u8]>) {
        let data = Bytes::copy_from_slice(bytes.as_ref());
        let seq = self.typed;
        self.typed += data.len() as u64;
        self.stream.send(Body::Input { seq, data }).await.unwrap();
    }

    /// Types, and waits until the terminal has taken it and so every frame before it.
    pub async fn type_through(&mut self, bytes: impl AsRef<[u8]>) {
        self.type_in(bytes).await;
        self.until("input to be acknowledged", |viewer| viewer.acknowledged == viewer.typed).await;
    }

    pub async fn view(&self, (cols, rows): (u32, u32), claim: bool, theme: Option<Theme>) {
        self.stream
            .send(Body::View(View { cols, rows, claim, theme, predicts: false }))
            .await
            .unwrap();
    }
}
