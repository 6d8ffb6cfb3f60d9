//! Translates one terminal stream in both directions. It has no socket and no clock.
//!
//! Orca numbers output in UTF-16 units and Berth in bytes. Each snapshot sets the number to its
//! byte offset, which is never the smaller, so numbers rise from stream to stream with no record.

use std::collections::VecDeque;

use berth_client::{InputWindow, StreamPosition};
use berth_shared::frame::{Body, View};
use berth_shared::limits::INPUT_QUEUE_BYTES;
use berth_shared::methods::{Attached, Resume};
use berth_shared::terminal::Size;
use berth_shared::text::Decoder;

use super::text::Collector;
use crate::orca::wire::frame::Command;

/// The sizes of a drag whose snapshots may still be on their way.
const ASKED_SIZES: usize = 64;
/// What a pane in a hidden tab gives for its size. Taken at its word, each load of the page would
/// shrink every terminal.
const UNMEASURED: Size = Size { cols: 80, rows: 24 };

/// For the client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Down {
    /// With a `request`, the client does not draw it.
    Snapshot {
        text: String,
        size: Size,
        seq: u64,
        request: Option<u64>,
        /// It holds the lines above the screen too.
        history: bool,
    },
    /// `seq` is where the text ends.
    Output {
        text: String,
        seq: u64,
    },
    /// Whether the client has to draw at this size, which is another viewer's, in place of its own.
    Hold {
        held: bool,
        size: Size,
    },
    Trouble(String),
}

/// The state of one stream. `handle_*` takes input, and `poll_*` yields what to send.
#[derive(Default)]
pub struct Relay {
    down: VecDeque<Down>,
    position: StreamPosition,
    seq: u64,
    decoder: Decoder,
    snapshot: Option<(u64, Size, Collector)>,
    has_history: bool,
    /// The client wants a snapshot; see [`Command::Snapshot`].
    wanted: Option<Option<u64>>,
    /// What the snapshot that is on its way was asked for by.
    answering: Option<u64>,
    /// The next snapshot has to be drawn, even if it also answers a request.
    must_redraw: bool,

    acks: bool,
    /// Of the present attach: the bytes that have come, and those that credit was given for.
    received: u64,
    credited: u64,
    /// Bytes of output that the client has not drawn yet.
    undrawn: u64,

    input: InputWindow,

    viewport: Option<Size>,
    /// The client has given no size but [`UNMEASURED`], which counts once someone types.
    is_unmeasured: bool,
    /// The next snapshot may be from before the client's first size.
    is_settling: bool,
    may_write: bool,
    view_is_due: bool,
    claims: bool,
    asked_sizes: VecDeque<Size>,
    held: bool,
}

impl Relay {
    pub fn new(viewport: Option<Size>, acks: bool, may_write: bool) -> Self {
        let is_unmeasured = viewport == Some(UNMEASURED);
        let viewport = viewport.filter(|_| !is_unmeasured);
        Self { viewport, is_unmeasured, acks, may_write, claims: true, ..Self::default() }
    }

    pub fn viewport(&self) -> Option<Size> {
        self.viewport
    }

    /// Whether only a new attach can go on.
    pub fn wants_snapshot(&self) -> bool {
        self.wanted.is_some()
    }

    /// Whether there is input that the program has not taken.
    pub fn has_input(&self) -> bool {
        self.input.waiting() > 0
    }

    /// Where an attach may go on, if it need not begin with a snapshot.
    pub fn resume(&self) -> Option<Resume> {
        let is_owed = self.wanted.is_some() || self.answering.is_some() || self.must_redraw;
        self.position.resume().filter(|_| self.has_history && !is_owed)
    }

    /// Starts on a new attach. Input that was meant for an earlier run is dropped.
    pub fn handle_attached(&mut self, attached: &Attached) {
        if !attached.resumed {
            self.answering = self.wanted.take().flatten().or(self.answering);
        }
        let restarted = self.position.handle_attached(attached);
        if restarted {
            self.claims = !self.held;
        }
        self.input.resume(attached.input_seq, !restarted);
        (self.received, self.credited) = (0, 0);
        self.view_is_due = true;
    }

    /// Takes a frame from the worker, and queues what it means for the client.
    pub fn handle_frame(&mut self, body: Body) {
        self.received += body.credit_cost();
        let before = self.position.offset();
        self.position.handle_frame(&body);
        match body {
            Body::Output { data, .. } => {
                let text = self.decoder.decode(&data);
                self.seq += text.encode_utf16().count() as u64;
                self.down
                    .extend((!text.is_empty()).then_some(Down::Output { text, seq: self.seq }));
            }
            Body::SnapshotBegin { offset, size, history } => {
                self.snapshot = Some((offset, size, Collector::default()));
                self.has_history = history;
            }
            Body::SnapshotData(data) => {
                self.snapshot.iter_mut().for_each(|(.., it)| it.push(&data))
            }
            Body::SnapshotEnd => {
                if let Some((offset, size, collector)) = self.snapshot.take() {
                    self.finish_snapshot(offset, before == Some(offset), size, collector.finish());
                }
            }
            Body::InputAck { seq } => self.input.acknowledge(seq),
            _ => {}
        }
    }

    /// `is_level` says that the snapshot stands where the output had come to.
    fn finish_snapshot(&mut self, offset: u64, is_level: bool, size: Size, text: String) {
        // A client takes a higher number than its own for output that it has lost.
        if !is_level {
            (self.seq, self.decoder) = (self.seq.max(offset), Decoder::default());
        }
        self.note_size(size);
        let (seq, request) = (self.seq, self.answering.take());
        let history = self.has_history;
        if request.is_some() {
            self.down.push_back(Down::Snapshot { text: text.clone(), size, seq, request, history });
        }
        if std::mem::take(&mut self.must_redraw) || request.is_none() || !is_level {
            self.down.push_back(Down::Snapshot { text, size, seq, request: None, history });
        }
    }

    fn note_size(&mut self, size: Size) {
        let is_own = self.viewport.is_none_or(|viewport| viewport == size);
        let is_settling = std::mem::take(&mut self.is_settling);
        if !is_own && (is_settling || self.asked_sizes.contains(&size)) {
            return;
        }
        self.asked_sizes.clear();
        if self.held || !is_own {
            self.held = !is_own;
            self.down.push_back(Down::Hold { held: self.held, size });
        }
    }

    /// Takes a command from the client. Input that is refused or dropped is reported to it.
    pub fn handle_command(&mut self, command: Command) {
        match command {
            Command::Input(_) if !self.may_write => self.report("this token is read-only"),
            Command::Input(bytes) if self.input.waiting() + bytes.len() > INPUT_QUEUE_BYTES => {
                self.report("input was dropped, since the program is not reading it");
            }
            Command::Input(bytes) => {
                if self.is_unmeasured {
                    self.show_at(UNMEASURED, true);
                }
                self.input.push(&bytes);
            }
            Command::Resize(UNMEASURED) if self.is_unmeasured => {}
            // A client that is held goes on telling its own size, which counts once it types.
            Command::Resize(size) => self.show_at(size, !self.held),
            Command::Claim(size) => self.show_at(size, true),
            Command::Snapshot(None) => self.redraw(),
            Command::Snapshot(request) => self.wanted = Some(request),
            Command::Ack(bytes) => self.undrawn = self.undrawn.saturating_sub(bytes),
            Command::Subscribe { .. } | Command::Unsubscribe => {}
        }
    }

    /// Whether a long snapshot that only redraws may be given up. The client must be waiting for no
    /// other, and have nothing else queued that a new snapshot would not replace.
    pub fn may_abandon_snapshot(&self) -> bool {
        let is_replaceable = |down: &Down| {
            matches!(down, Down::Output { .. } | Down::Snapshot { request: None, .. })
        };
        self.answering.is_none() && self.down.iter().all(is_replaceable)
    }

    /// Drops the output that follows a snapshot which the client will not get, and asks for
    /// another.
    pub fn abandon_snapshot(&mut self) {
        self.down.clear();
        self.redraw();
    }

    /// Asks for a snapshot to draw. Leaves a numbered request standing, whose client waits for its
    /// answer.
    pub fn redraw(&mut self) {
        self.wanted.get_or_insert(None);
        self.must_redraw = true;
    }

    /// Gives up the client's own size, and draws the terminal again at the one that it has.
    pub fn follow_size(&mut self) {
        (self.viewport, self.is_unmeasured) = (None, false);
        self.redraw();
    }

    fn show_at(&mut self, size: Size, claims: bool) {
        (self.view_is_due, self.claims, self.is_unmeasured) = (true, self.claims || claims, false);
        let Some(before) = self.viewport.replace(size) else {
            // What it has drawn so far may have been meant for another size.
            if self.position.offset().is_some() {
                self.redraw();
            }
            self.is_settling = self.may_write;
            return;
        };
        if self.may_write && !self.held {
            self.asked_sizes.truncate(ASKED_SIZES);
            self.asked_sizes.push_front(before);
        }
    }

    /// Tells the user. While one report waits, others are left out.
    pub fn report(&mut self, trouble: &str) {
        if !self.down.iter().any(|down| matches!(down, Down::Trouble(_))) {
            self.down.push_back(Down::Trouble(trouble.to_owned()));
        }
    }

    /// The next frame for the worker.
    pub fn poll_up(&mut self) -> Option<Body> {
        if let Some(Size { cols, rows }) =
            self.viewport.filter(|_| self.view_is_due && self.may_write)
        {
            let claim = std::mem::take(&mut self.claims);
            self.view_is_due = false;
            let view =
                View { cols: cols.into(), rows: rows.into(), claim, theme: None, predicts: false };
            return Some(Body::View(view));
        }
        if let Some(input) = self.input.next_frame() {
            return Some(input);
        }
        // Credit waits for the queue to empty, which is what bounds it.
        let consumed = self.received.saturating_sub(self.undrawn);
        (self.down.is_empty() && consumed > self.credited).then(|| {
            self.credited = consumed;
            Body::Credit { consumed }
        })
    }

    /// The next thing to send to the client. With acks on, output counts as undrawn from here.
    pub fn poll_down(&mut self) -> Option<Down> {
        let down = self.down.pop_front()?;
        if let (Down::Output { text, .. }, true) = (&down, self.acks) {
            self.undrawn += text.len() as u64;
        }
        Some(down)
    }
}
