//! What the program has printed: the screen that it makes, and the stream that viewers get.

use berth_screen::{Cue, HistoryLimit, Passage, Screen};
use berth_shared::frame::Theme;
use berth_shared::ipc::mark::Mark;
use berth_shared::ipc::screen::{Hidden, SavedScreen, Text};
use berth_shared::methods::Answer;
use berth_shared::terminal::Size;

use super::ring::Ring;
use super::share::Access;

/// Sends whose screens are remembered. A script waits on its last one.
const MARKS: usize = 8;

/// A terminal's screen, and the ring of its latest output.
///
/// Both are fed together, so a snapshot shows exactly the stream up to the ring's end.
pub struct Output {
    screen: Screen,
    ring: Ring,
    /// The offset at which the screen last changed in a way that the stream does not carry.
    broken_at: Option<u64>,
    /// The offset just after the last clear. The output before it is for no new reader.
    cleared_at: u64,
    /// The offset just after the last output that may have drawn on the alternate buffer. Programs
    /// there, such as tmux, clear by drawing over the text, so guests cannot resume from before it.
    alternate_at: u64,
    /// Scratch space for bytes on their way to the ring.
    filtered: Vec<u8>,
    /// Oldest first, and one for each cursor.
    marks: Vec<Mark>,
}

/// What a piece of output did, apart from drawing.
pub struct Fed {
    /// The model had to be rebuilt, after which every viewer needs a snapshot.
    pub faulted: bool,
    /// It dropped text for good, as `clear` does.
    pub cleared: bool,
}

fn model_size(Size { cols, rows }: Size) -> berth_screen::Size {
    berth_screen::Size { cols, rows }
}

impl Output {
    /// A screen with an empty stream. For a restart, the `earlier` screen lies above the cursor.
    pub fn new(size: Size, limit: HistoryLimit, earlier: Option<SavedScreen>) -> Self {
        let size = model_size(size);
        let screen = match earlier {
            Some(old) => {
                Screen::below(&old.snapshot, model_size(old.size), old.text.first, size, limit)
            }
            None => Screen::new(size, limit),
        };
        // Even offset 0 has the earlier screen before it.
        let broken_at = (screen.cursor_line() > 0).then_some(0);
        Self {
            screen,
            ring: Ring::default(),
            broken_at,
            cleared_at: 0,
            alternate_at: 0,
            filtered: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Takes bytes from the PTY, and adds the answers to its queries to `replies`.
    pub fn feed(&mut self, bytes: &[u8], keep_from: Option<u64>, replies: &mut Vec<u8>) -> Fed {
        self.screen.feed(bytes, &mut self.filtered, replies);
        let clear = self.screen.take_clear();
        if let Some(length) = clear {
            self.cleared_at = self.ring.end() + length as u64;
            self.prune_marks();
        }
        self.ring.push(&self.filtered, keep_from);
        if self.screen.take_alternate_use() {
            self.alternate_at = self.ring.end();
        }
        self.filtered.clear();
        self.filtered.shrink_to(2 * bytes.len().max(4096));
        let faulted = self.screen.take_fault();
        if faulted {
            self.broken_at = Some(self.ring.end());
        }
        Fed { faulted, cleared: clear.is_some() }
    }

    fn prune_marks(&mut self) {
        // A wait from a line that is gone sees all that is left, and needs no mark.
        let first = self.screen.first_line();
        self.marks.retain(|mark| mark.cursor >= first);
        if !self.marks.is_empty() {
            let shown = Mark::of(&self.text(self.screen.top_line()));
            self.marks.iter_mut().for_each(|mark| mark.retain_shown(&shown));
        }
    }

    /// The offset just after the last clear, or 0.
    pub fn cleared_at(&self) -> u64 {
        self.cleared_at
    }

    /// Rewraps the screen. No viewer can resume from an offset up to here.
    pub fn resize(&mut self, size: Size) {
        self.screen.resize(model_size(size));
        self.broken_at = Some(self.ring.end());
    }

    /// Sets the colours that the program's queries are answered with.
    pub fn set_theme(&mut self, Theme { foreground, background, cursor, palette }: Theme) {
        self.screen.set_theme(berth_screen::Theme { foreground, background, cursor, palette });
    }

    /// Whether the bytes from `offset` on are all that a viewer lacks, and it may have them.
    pub fn can_resume(&self, offset: u64, access: Access) -> bool {
        let hidden = if access == Access::ReadOnly { self.alternate_at } else { 0 };
        let start = self.ring.start().max(self.cleared_at).max(hidden);
        (start..=self.ring.end()).contains(&offset) && Some(offset) > self.broken_at
    }

    /// The plain lines from number `from` on. See [`Screen::text`].
    pub fn text(&self, from: u64) -> Text {
        let berth_screen::Text { first, lines, cursor_line, cursor_padding } =
            self.screen.text(from);
        Text { first, lines, cursor_line, cursor_padding }
    }

    /// The screen under a full-screen program, while one runs.
    pub fn hidden(&self) -> Option<Hidden> {
        let (first, lines) = self.screen.hidden_lines()?;
        Some(Hidden { first, lines, top: self.screen.top_line() })
    }

    /// See [`Screen::take_recent`].
    pub fn take_recent(&mut self) -> Passage {
        self.screen.take_recent()
    }

    /// See [`Screen::take_changed`].
    pub fn take_changed(&mut self) -> Vec<Passage> {
        self.screen.take_changed()
    }

    /// See [`Screen::stop_transcript`].
    pub fn stop_transcript(&mut self) {
        self.screen.stop_transcript();
    }

    /// Remembers the screen as it is before a send.
    pub fn set_mark(&mut self) {
        let mark = Mark::of(&self.text(self.screen.top_line()));
        self.marks.retain(|earlier| earlier.cursor != mark.cursor);
        self.marks.drain(..self.marks.len().saturating_sub(MARKS - 1));
        self.marks.push(mark);
    }

    /// The screen as it was before the send that returned `cursor`, if that is still remembered.
    pub fn mark(&self, cursor: u64) -> Option<&Mark> {
        self.marks.iter().find(|mark| mark.cursor == cursor)
    }

    /// The latest bells, notifications and shell marks since the last call, oldest first.
    pub fn take_cues(&mut self) -> Vec<Cue> {
        self.screen.take_cues()
    }

    /// The rows on the screen, plain and right-trimmed.
    pub fn rows(&self) -> Vec<String> {
        self.screen.screen_lines()
    }

    /// The title that the program has set, unless that is empty.
    pub fn title(&self) -> Option<&str> {
        Some(self.screen.title()).filter(|title| !title.is_empty())
    }

    /// The screen, its history, the marks and `answer`, encoded as a [`SavedScreen`] for a checkpoint.
    pub fn save(&mut self, answer: Option<Answer>) -> Vec<u8> {
        // Every burst of output is followed by a save.
        self.filtered = Vec::new();
        let (size, offset, snapshot) = (self.size(), self.ring.end(), self.screen.snapshot(true));
        let (text, rows, marks) = (self.text(0), self.rows(), self.marks.clone());
        let hidden = self.hidden().map(Box::new);
        SavedScreen { size, offset, snapshot, text, hidden, rows, marks, answer }.encode()
    }

    /// The screen, to look at. Whatever changes it goes through this type, to keep the ring in step.
    pub fn screen(&self) -> &Screen {
        &self.screen
    }

    /// The latest output, as viewers get it.
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    pub fn size(&self) -> Size {
        let berth_screen::Size { cols, rows } = self.screen.size();
        Size { cols, rows }
    }

    /// Bytes that rebuild the screen as it is at the ring's end. See [`Screen::snapshot`].
    pub fn snapshot(&mut self, with_history: bool) -> Vec<u8> {
        self.screen.snapshot(with_history)
    }
}
