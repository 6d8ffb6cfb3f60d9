//! One terminal in the window: its screen, the part of it that is shown, and what is typed into it.

use std::time::Duration;

use berth_screen::{Cue, Cursor, Screen, Size};
use berth_shared::frame::Body;
use berth_shared::ids::TerminalId;
use berth_shared::methods::Attached;
use ratatui::layout::Position;
use tokio::time::Instant;

use super::draw::canvas::{self, Cell};
use super::predict::{Overlay, Predict, Predictor};
use super::scrollback::Scrollback;
use crate::viewer::{Update, Viewer};

/// The private mode in which a program asks not to be shown half-drawn.
const SYNCHRONIZED_OUTPUT: u32 = 2026;
/// How long a program may stay in that mode before it is shown all the same.
const SYNCHRONIZED_TIMEOUT: Duration = Duration::from_millis(200);
/// The OSCs that are for the user's own terminal: the clipboard, and three kinds of notification.
const PASSED_ON: [&[u8]; 4] = [b"52;", b"9;", b"99;", b"777;"];
/// It begins like a notification, but would stay on the user's terminal after its pane has gone.
const PROGRESS_BAR: &[u8] = b"9;4;";

/// The model of a terminal that is shown, or that has input still on its way.
pub struct Pane {
    pub viewer: Viewer,
    /// Why there is no stream.
    pub problem: Option<String>,
    /// `None` until the first snapshot.
    screen: Option<Screen>,
    has_history: bool,
    /// While there is one, it is shown in place of the screen.
    scrollback: Option<Scrollback>,
    /// The scrollback's rows in view, as last drawn.
    page: Option<Screen>,
    /// What the window has room for.
    room: Size,
    /// This viewer has asked for `room`, and the terminal has yet to take it.
    is_resizing: bool,
    /// The screen's cell at the top left, which is not the first if the screen is too large.
    origin: Position,
    /// The cursor as of the last rows that were drawn.
    cursor: Option<Cursor>,
    has_output: bool,
    /// Whether every row has to be drawn again.
    is_stale: bool,
    /// Since when drawing waits for the program to finish a synchronized update.
    held_since: Option<Instant>,
    predictor: Predictor,
    /// The predicted row that is drawn over the screen.
    overlay: Option<Overlay>,
}

impl Pane {
    /// A pane with no screen yet.
    pub fn new(id: TerminalId, writes: bool, predict: Predict, room: Size) -> Self {
        Self {
            viewer: Viewer::new(id, writes, true),
            problem: None,
            screen: None,
            has_history: false,
            scrollback: None,
            page: None,
            room,
            is_resizing: writes,
            origin: Position::ORIGIN,
            cursor: None,
            has_output: false,
            is_stale: true,
            held_since: None,
            predictor: Predictor::new(if writes { predict } else { Predict::Never }),
            overlay: None,
        }
    }

    /// The live screen, once it has come.
    pub fn screen(&self) -> Option<&Screen> {
        self.screen.as_ref()
    }

    /// The size that this viewer wants.
    pub fn room(&self) -> Size {
        self.room
    }

    /// The terminal's size, if it is not the pane's and is not about to be.
    pub fn foreign_size(&self) -> Option<Size> {
        self.screen().map(Screen::size).filter(|size| *size != self.room && !self.is_resizing)
    }

    /// Gives the pane another size. The terminal follows, unless another viewer has taken its size.
    pub fn set_room(&mut self, room: Size) {
        if room == self.room {
            return;
        }
        if self.foreign_size().is_none() && self.viewer.writes() {
            self.viewer.claim_size();
            self.is_resizing = true;
        }
        self.room = room;
        self.is_resizing &= self.screen().map(Screen::size) != Some(room);
        self.is_stale = true;
        self.scrollback.iter_mut().for_each(|scrollback| scrollback.set_height(room.rows));
    }

    /// Goes on with a new stream, whose attach `took` so long. Returns a warning if typed bytes had
    /// to be dropped.
    pub fn handle_attached(&mut self, attached: &Attached, took: Duration) -> Option<String> {
        let warning = self.viewer.handle_attached(attached);
        self.predictor.handle_attached(took);
        self.viewer.set_predicts(self.predictor.is_on());
        warning
    }

    /// Queues one key, or other input of the user's.
    pub fn type_in(&mut self, bytes: &[u8], now: Instant) {
        if !bytes.is_empty() {
            self.viewer.type_in(bytes);
            self.predictor.handle_key(bytes, self.viewer.next_seq(), now);
        }
    }

    /// Applies a frame, and appends to `passed_on` what it has for the user's own terminal. Returns
    /// whether it has replaced the screen.
    pub fn handle_frame(&mut self, body: Body, passed_on: &mut Vec<u8>, now: Instant) -> bool {
        match body {
            Body::InputAck { seq } => {
                self.predictor.handle_input_ack(seq, now);
                self.viewer.set_predicts(self.predictor.is_on());
            }
            Body::EchoAck { seq, password_prompt } => {
                self.predictor.handle_echo_ack(seq, password_prompt, now);
            }
            Body::SnapshotEnd => self.predictor.reset(),
            _ => {}
        }
        match (self.viewer.handle_frame(body), &mut self.screen) {
            (Some(Update::Output(data)), Some(screen)) => {
                let mut whole = Vec::with_capacity(data.len());
                screen.feed(&data, &mut whole, &mut Vec::new());
                pass_on(&whole, passed_on);
                passed_on.extend(screen.take_cues().contains(&Cue::Bell).then_some(7));
                self.has_output = true;
                false
            }
            (Some(Update::Screen { screen, has_history }), _) => {
                self.is_resizing &= screen.size() != self.room;
                let has_gained_history = has_history && !self.has_history;
                if let Some(scrollback) = self.scrollback.as_mut().filter(|_| has_gained_history) {
                    scrollback.refill(Scrollback::new(&screen, 0, self.room.rows));
                    scrollback.set_height(self.room.rows);
                }
                self.has_history = has_history || self.scrollback.is_some() && self.has_history;
                self.screen = Some(*screen);
                self.is_stale = true;
                true
            }
            _ => false,
        }
    }

    /// The scrollback, if it is open.
    pub fn scrollback(&self) -> Option<&Scrollback> {
        self.scrollback.as_ref()
    }

    /// Whether the history has yet to come. It waits for a flood to calm.
    pub fn lacks_history(&self) -> bool {
        !self.has_history
    }

    /// The scrollback, to be changed. It is opened if need be; `None` if there is no screen yet.
    pub fn open_scrollback(&mut self) -> Option<&mut Scrollback> {
        let screen = self.screen.as_ref()?;
        self.is_stale = true;
        let freeze = || Scrollback::new(screen, self.origin.y, self.room.rows);
        Some(self.scrollback.get_or_insert_with(freeze))
    }

    /// Returns to the live screen.
    pub fn close_scrollback(&mut self) {
        self.is_stale |= self.scrollback.take().is_some();
        self.page = None;
    }

    /// The cell of the screen that is shown at a cell of the pane.
    pub fn to_screen(&self, at: Position) -> Position {
        let top = if self.scrollback.is_some() { 0 } else { self.origin.y };
        Position::new(at.x + self.origin.x, at.y + top)
    }

    /// When a synchronized update that holds up drawing has had its time, or else a prediction.
    pub fn redraw_at(&self) -> Option<Instant> {
        let held_until = self.held_since.map(|since| since + SYNCHRONIZED_TIMEOUT);
        held_until.or(self.screen.as_ref().and(self.predictor.timeout()))
    }

    /// Whether a key waits for its echo, or a prediction is still drawn.
    pub fn is_predicting(&self) -> bool {
        self.predictor.has_keys() || self.overlay.is_some()
    }

    /// The rows of the pane that have to be drawn again.
    pub fn take_changed_rows(&mut self, now: Instant) -> Vec<u16> {
        let may_differ =
            self.has_output || self.is_stale || self.is_predicting() || self.held_since.is_some();
        let Some(screen) = self.screen.as_mut().filter(|_| may_differ) else {
            return Vec::new();
        };
        let is_synchronizing = screen.has_mode(SYNCHRONIZED_OUTPUT);
        self.held_since = is_synchronizing.then(|| self.held_since.unwrap_or(now));
        if !self.is_stale && self.held_since.is_some_and(|at| now < at + SYNCHRONIZED_TIMEOUT) {
            return Vec::new();
        }
        self.has_output = false;
        self.held_since = None;
        let overlay = self.predictor.update(screen, now).filter(|_| self.scrollback.is_none());
        let mut cursor = screen.cursor();
        if let Some(overlay) = overlay.as_ref().filter(|overlay| overlay.y == cursor.y) {
            cursor.x = overlay.cursor_x;
        }
        let (origin, mut changed) = match &self.scrollback {
            Some(scrollback) => {
                let x = (scrollback.cursor().x + 1).saturating_sub(self.room.cols);
                self.page = self.is_stale.then(|| scrollback.page()).or(self.page.take());
                (Position { x, ..self.origin }, Vec::new())
            }
            None => (origin_for(screen, self.room), screen.take_changed_rows()),
        };
        if overlay != self.overlay {
            changed.extend(self.overlay.iter().chain(&overlay).map(|it| usize::from(it.y)));
            self.overlay = overlay;
        }
        self.cursor = Some(cursor);
        let has_moved = std::mem::replace(&mut self.origin, origin) != origin;
        if std::mem::take(&mut self.is_stale) || has_moved {
            return (0..self.room.rows).collect();
        }
        let shown = changed.into_iter().filter_map(|y| (y as u16).checked_sub(origin.y));
        shown.filter(|y| *y < self.room.rows).collect()
    }

    /// Fills blank `cells` with row `y` of the pane.
    pub fn fill_row(&self, y: u16, cells: &mut [Cell]) {
        let Position { x: left, y } = self.to_screen(Position::new(0, y));
        let source = self.page.as_ref().or(self.screen());
        let Some(source) = source.filter(|source| y < source.size().rows) else { return };
        canvas::copy_row(source, y, left, cells);
        if let Some(overlay) = self.overlay.as_ref().filter(|overlay| overlay.y == y) {
            let predicted = overlay.cells.iter().skip(left.into());
            cells
                .iter_mut()
                .zip(predicted)
                .for_each(|(cell, predicted)| cell.clone_from(predicted));
        }
        if let Some(scrollback) = &self.scrollback {
            let marked = scrollback.highlight(y.into());
            for (x, cell) in (usize::from(left)..).zip(cells) {
                // The left half of a wide character draws both.
                if marked.contains(&x) || (cell.width == 2 && marked.contains(&(x + 1))) {
                    cell.pen = cell.pen.inverted();
                }
            }
        }
    }

    /// The cursor, counted from the pane's corner; `None` if it is outside.
    pub fn cursor(&self) -> Option<Cursor> {
        let cursor = match &self.scrollback {
            Some(scrollback) => {
                let Position { x, y } = scrollback.cursor();
                Cursor { x, y: y + self.origin.y, is_visible: true, shape: 0 }
            }
            None => self.cursor?,
        };
        let x = cursor.x.checked_sub(self.origin.x).filter(|x| *x < self.room.cols)?;
        let y = cursor.y.checked_sub(self.origin.y).filter(|y| *y < self.room.rows)?;
        Some(Cursor { x, y, ..cursor })
    }
}

/// The corner from which a screen that is too large shows its cursor and the end of its text.
fn origin_for(screen: &Screen, room: Size) -> Position {
    let cursor = screen.cursor();
    let x = if cursor.is_visible { (cursor.x + 1).saturating_sub(room.cols) } else { 0 };
    if screen.size().rows <= room.rows {
        return Position::new(x, 0);
    }
    let last_used = screen.screen_lines().iter().rposition(|line| !line.is_empty());
    let end = cursor.y.max(last_used.unwrap_or(0) as u16) + 1;
    Position::new(x, end.saturating_sub(room.rows).min(cursor.y))
}

/// Copies the OSCs of [`PASSED_ON`] out of output that holds only whole sequences.
fn pass_on(output: &[u8], out: &mut Vec<u8>) {
    for start in memchr::memmem::find_iter(output, b"\x1b]") {
        let body = &output[start + 2..];
        if PASSED_ON.iter().any(|number| body.starts_with(number))
            && !body.starts_with(PROGRESS_BAR)
            && let Some(end) = memchr::memchr2(7, 0x1b, body)
        {
            out.extend([b"\x1b]", &body[..end], b"\x1b\\"].concat());
        }
    }
}
