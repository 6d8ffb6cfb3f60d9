//! One user's side of a terminal's stream, over as many attaches as it takes.

use std::ops::Range;

use berth_client::{InputWindow, Stream, StreamPosition};
use berth_screen::{HistoryLimit, Screen, Size};
use berth_shared::frame::{Body, Theme, View};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::limits;
use berth_shared::methods::{Attached, TerminalAttach};

use crate::output::{count, note};

/// Input is read this far ahead of the program, so that our own keys work behind a long paste.
pub const QUEUED_INPUT_BYTES: usize = 16 << 20;
/// How long leaving waits for what was typed just before it to arrive.
pub const FLUSH_DEADLINE: std::time::Duration = std::time::Duration::from_secs(2);
/// For a model whose user keeps what scrolls by, or has no use for it.
pub const NO_HISTORY: HistoryLimit = HistoryLimit { lines: 0, bytes: 0 };
/// Ten times the rows that a server keeps by default.
const HISTORY: HistoryLimit = HistoryLimit { lines: 100_000, bytes: limits::HISTORY_BYTES };

/// What a frame means for the picture.
pub enum Update {
    Output(bytes::Bytes),
    /// A whole snapshot, which takes the place of the screen.
    Screen {
        screen: Box<Screen>,
        has_history: bool,
    },
}

/// Where a viewer is in the output, what it has typed, and what it owes the server.
pub struct Viewer {
    id: TerminalId,
    /// `None` for a viewer that only watches.
    client_id: Option<ClientId>,
    wants_history: bool,
    position: StreamPosition,
    input: InputWindow,
    /// A frame of `input` whose sending was cancelled.
    interrupted: Option<Body>,
    /// How many bytes have been queued in all.
    queued: u64,
    /// Which of the unacknowledged bytes are reports of ours, and nothing that the user typed.
    reports: Vec<Range<u64>>,
    /// A snapshot that has not all arrived, and whether it holds the history.
    incoming: Option<(Box<Screen>, bool)>,
    /// Whether to ask for `EchoAck` frames.
    predicts: bool,
    /// The size, the colours and the `predicts` that the current stream has been sent.
    sent_view: Option<(Size, Option<Theme>, bool)>,
    /// Whether the next size that is sent becomes the terminal's at once.
    claims: bool,
    /// Whether output has come since credit was last given.
    owes_credit: bool,
}

impl Viewer {
    /// A viewer that has not attached yet. One that `writes` claims the terminal's size.
    pub fn new(id: TerminalId, writes: bool, wants_history: bool) -> Self {
        Self {
            id,
            client_id: writes.then(ClientId::generate),
            wants_history,
            position: StreamPosition::default(),
            input: InputWindow::default(),
            interrupted: None,
            queued: 0,
            reports: Vec::new(),
            incoming: None,
            predicts: false,
            sent_view: None,
            claims: true,
            owes_credit: false,
        }
    }

    /// Whether it may type and resize.
    pub fn writes(&self) -> bool {
        self.client_id.is_some()
    }

    /// Whether there has been an attach.
    pub fn has_attached(&self) -> bool {
        self.position.has_attached()
    }

    /// The call that opens the next stream, where the last one stopped.
    pub fn attach_params(&self) -> TerminalAttach {
        TerminalAttach {
            client_id: self.client_id.clone(),
            resume: self.position.resume(),
            history: Some(self.wants_history),
            ..TerminalAttach::new(self.id.clone())
        }
    }

    /// Goes on with a new stream. Returns a warning if typed bytes had to be dropped.
    pub fn handle_attached(&mut self, attached: &Attached) -> Option<String> {
        let is_restarted = self.position.handle_attached(attached);
        self.claims |= is_restarted;
        self.sent_view = None;
        self.interrupted = None;
        let keys = self.unsent_keys();
        let dropped = self.input.resume(attached.input_seq, !is_restarted).min(keys);
        (dropped > 0)
            .then(|| format!("The last {} typed may not have arrived.", count(dropped, "byte")))
    }

    /// Follows one frame, other than the last of its stream.
    pub fn handle_frame(&mut self, body: Body) -> Option<Update> {
        self.position.handle_frame(&body);
        self.owes_credit |= body.credit_cost() > 0;
        match body {
            Body::Output { data, .. } => return Some(Update::Output(data)),
            Body::SnapshotBegin { size, history, .. } => {
                let limit = if self.wants_history { HISTORY } else { NO_HISTORY };
                let screen = Screen::for_snapshot(Size { cols: size.cols, rows: size.rows }, limit);
                self.incoming = Some((Box::new(screen), history));
            }
            Body::SnapshotData(data) => {
                self.incoming.as_mut()?.0.feed(&data, &mut Vec::new(), &mut Vec::new());
            }
            Body::SnapshotEnd => {
                let (screen, has_history) = self.incoming.take()?;
                return Some(Update::Screen { screen, has_history });
            }
            Body::InputAck { seq } => self.input.acknowledge(seq),
            _ => {}
        }
        None
    }

    /// Queues typed bytes, unless it only watches. The caller bounds [`Self::unsent`].
    pub fn type_in(&mut self, bytes: &[u8]) {
        if self.writes() {
            self.input.push(bytes);
            self.queued += bytes.len() as u64;
        }
    }

    /// Queues input that the user has not typed, and so would not miss.
    pub fn report(&mut self, bytes: &[u8]) {
        let acknowledged = self.queued - self.unsent() as u64;
        self.reports.retain(|report| report.end > acknowledged);
        let start = self.queued;
        self.type_in(bytes);
        self.reports.push(start..self.queued);
    }

    /// As [`Self::unsent`], without the reports.
    pub fn unsent_keys(&self) -> usize {
        let acknowledged = self.queued - self.unsent() as u64;
        let reports =
            self.reports.iter().map(|it| it.end.saturating_sub(it.start.max(acknowledged)));
        self.unsent() - reports.sum::<u64>() as usize
    }

    /// The bytes of input that the terminal is not known to have taken.
    pub fn unsent(&self) -> usize {
        self.input.waiting()
    }

    /// The input number after the last byte that has been queued.
    pub fn next_seq(&self) -> u64 {
        self.input.next_seq()
    }

    /// Asks for `EchoAck` frames, or for no more of them.
    pub fn set_predicts(&mut self, predicts: bool) {
        self.predicts = predicts;
    }

    /// Makes the next size that is sent the terminal's, even if another viewer has typed since.
    pub fn claim_size(&mut self) {
        self.claims = true;
    }

    /// Sends the size and the colours if they are new, and then input. A send fails only when the
    /// connection has ended, which the next read finds out. Safe to cancel.
    pub async fn send_due(&mut self, stream: &Stream, size: Option<Size>, theme: Option<Theme>) {
        if let Some(size) = size.filter(|_| self.writes())
            && self.sent_view != Some((size, theme, self.predicts))
        {
            let view = View {
                cols: size.cols.into(),
                rows: size.rows.into(),
                claim: self.claims,
                theme,
                predicts: self.predicts,
            };
            if stream.send(Body::View(view)).await.is_ok() {
                self.sent_view = Some((size, theme, self.predicts));
                self.claims = false;
            }
        }
        while let Some(frame) = self.interrupted.take().or_else(|| self.input.next_frame()) {
            self.interrupted = Some(frame.clone());
            let _ = stream.send(frame).await;
            self.interrupted = None;
        }
    }

    /// Tells the server that the output so far has been consumed, if it does not know. Safe to cancel.
    pub async fn give_credit(&mut self, stream: &Stream) {
        if self.owes_credit {
            let _ = stream.credit().await;
            self.owes_credit = false;
        }
    }

    /// Waits until all input has been taken, or the stream ends. Output is dropped meanwhile.
    pub async fn flush(&mut self, stream: &mut Stream) {
        while self.unsent() > 0 {
            self.send_due(stream, None, None).await;
            match stream.next().await {
                Some(Body::InputAck { seq }) => self.input.acknowledge(seq),
                Some(_) => {}
                None => return,
            }
        }
    }
}

/// Prints that so many typed bytes may be lost, unless that is none.
pub fn warn_of_unsent(bytes: usize) {
    if bytes > 0 {
        note(&format!("warning: the last {} typed may not have arrived", count(bytes, "byte")));
    }
}
