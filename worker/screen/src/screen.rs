//! The public face of the model, and its recovery from faults.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::scanner::Scanner;
use crate::terminal::{Output, Seen, Terminal};
use crate::{Cue, Cursor, Glyph, HistoryLimit, InputModes, StoredRow, Theme, View};

/// The size of a screen in cells, from 2x1 to 1000x500.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    /// A wide character needs two columns.
    pub const MIN: Size = Size { cols: 2, rows: 1 };
    /// More than an 8K display shows. Each buffer of this size takes up to 12 MB.
    pub const MAX: Size = Size { cols: 1000, rows: 500 };

    fn clamped(self) -> Size {
        Size {
            cols: self.cols.clamp(Size::MIN.cols, Size::MAX.cols),
            rows: self.rows.clamp(Size::MIN.rows, Size::MAX.rows),
        }
    }
}

/// Plain lines, with soft wraps joined and trailing blanks trimmed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    /// The number of `lines[0]`.
    pub first: u64,
    pub lines: Vec<String>,
    /// The number of the line that holds the cursor.
    pub cursor_line: u64,
    /// The blanks between the trimmed end of that line and the cursor.
    pub cursor_padding: usize,
}

/// Consecutive lines of a [`Text`] in one string, ready to be searched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// The number of the first line.
    pub first: u64,
    /// The lines, with a newline between them.
    pub text: String,
    /// The number of the line that holds the cursor, which need not be among them.
    pub cursor_line: u64,
    /// That line with the blanks up to the cursor, if it is among them and there are any.
    pub prompt: Option<String>,
}

/// What a terminal shows and remembers, kept up to date from a program's output.
///
/// It owns the buffers and the history, and does no I/O. A panic while it applies output, resizes
/// or takes a snapshot is caught: the model is rebuilt, and [`Screen::take_fault`] says so.
pub struct Screen {
    scanner: Scanner,
    terminal: Terminal,
    limit: HistoryLimit,
    theme: Theme,
    fault: bool,
    seen: Seen,
}

impl Screen {
    /// A blank screen. `size` is clamped between [`Size::MIN`] and [`Size::MAX`].
    pub fn new(size: Size, limit: HistoryLimit) -> Screen {
        Screen {
            scanner: Scanner::default(),
            terminal: Terminal::new(size.clamped(), limit, 0),
            limit,
            theme: Theme::default(),
            fault: false,
            seen: Seen::default(),
        }
    }

    /// A blank screen for a viewer, which is fed a snapshot first. It lays emoji out as the worker
    /// that made the snapshot does, whatever its release.
    pub fn for_snapshot(size: Size, limit: HistoryLimit) -> Screen {
        let mut screen = Screen::new(size, limit);
        screen.terminal.expect_snapshot();
        screen
    }

    /// A screen for a restarted terminal. What `snapshot(true)` of an earlier screen of size `was`
    /// showed lies above a fresh cursor, with every mode reset and the alternate buffer left. Line
    /// numbers continue from that screen's `first_line()`.
    pub fn below(
        old_snapshot: &[u8],
        was: Size,
        first_line: u64,
        size: Size,
        limit: HistoryLimit,
    ) -> Screen {
        let mut screen = Screen::new(was, limit);
        screen.guarded(|terminal, _| {
            *terminal = Terminal::from_snapshot(old_snapshot, was.clamped(), limit, first_line);
            terminal.start_below();
        });
        screen.resize(size);
        screen
    }

    /// Applies a program's output, and appends to `viewers` what they get of it: whole sequences
    /// and characters only, and no query. The answers to queries are appended to `replies`.
    ///
    /// After any call, a snapshot followed by all later `viewers` bytes is exact.
    pub fn feed(&mut self, input: &[u8], viewers: &mut Vec<u8>, replies: &mut Vec<u8>) {
        let (theme, whole) = (self.theme, (viewers.len(), replies.len()));
        let mut output = Output { viewers, replies, theme: &theme };
        if self.guarded(|terminal, scanner| terminal.feed(scanner, input, &mut output)).is_none() {
            viewers.truncate(whole.0);
            replies.truncate(whole.1);
        }
    }

    /// True once after the model was rebuilt from a panic. Viewers then need a new snapshot.
    pub fn take_fault(&mut self) -> bool {
        mem::take(&mut self.fault)
    }

    /// If a `CSI 3 J` or a full reset has dropped text for good since the last call, returns the
    /// length that `viewers` had just after the last of them. Call it after each `feed`.
    pub fn take_clear(&mut self) -> Option<usize> {
        self.terminal.cleared_at.take()
    }

    /// Whether the alternate buffer has been active at any time since the last call.
    pub fn take_alternate_use(&mut self) -> bool {
        self.terminal.take_alternate_use()
    }

    /// The lines that have left the screen since the last call, whether or not the history still
    /// holds them, with 16 earlier lines before them and the whole screen after them.
    ///
    /// The first call starts a transcript of such lines. It grows until the next call, or until
    /// [`Screen::stop_transcript`].
    pub fn take_recent(&mut self) -> Passage {
        self.guarded(|terminal, _| terminal.take_recent()).unwrap_or_default()
    }

    /// The cursor's line, and the lines on the screen that were written to since the last call of
    /// this or [`Screen::take_recent`]. Very long lines are left out.
    pub fn take_changed(&mut self) -> Vec<Passage> {
        self.guarded(|terminal, _| terminal.take_changed()).unwrap_or_default()
    }

    /// The size of the lines that have left the screen since [`Screen::take_recent`].
    pub fn transcript_bytes(&self) -> usize {
        self.terminal.transcript_bytes()
    }

    /// Drops the transcript, and keeps none until the next [`Screen::take_recent`].
    pub fn stop_transcript(&mut self) {
        self.terminal.stop_transcript();
    }

    /// The latest cues since the last call, oldest first.
    pub fn take_cues(&mut self) -> Vec<Cue> {
        self.terminal.cues.take()
    }

    /// Rewraps the screen. Viewers then need a new snapshot.
    pub fn resize(&mut self, size: Size) {
        let size = size.clamped();
        if self.guarded(|terminal, _| terminal.resize(size)).is_none() {
            self.terminal = Terminal::new(size, self.limit, self.terminal.unused_line());
        }
    }

    /// The size in use, which is the one asked for after clamping.
    pub fn size(&self) -> Size {
        self.terminal.size()
    }

    /// Sets the colours that queries are answered with, unless the program has set its own.
    pub fn set_theme(&mut self, theme: Theme) {
        self.theme = theme;
    }

    /// Bytes that rebuild everything in a freshly reset terminal of `size()`. They hold no reset,
    /// bell, clipboard write, notification or query.
    pub fn snapshot(&mut self, with_history: bool) -> Vec<u8> {
        self.guarded(|terminal, _| terminal.snapshot(with_history))
            .or_else(|| self.guarded(|terminal, _| terminal.snapshot(with_history)))
            .unwrap_or_default()
    }

    /// The size of the history, as `HistoryLimit::bytes` counts it.
    pub fn history_bytes(&self) -> usize {
        self.terminal.history_bytes()
    }

    /// The rows of the active buffer, plain and right-trimmed.
    pub fn screen_lines(&self) -> Vec<String> {
        self.terminal.screen_lines()
    }

    /// The last `most_rows` rows in use, with the cursor and as much style as tells what is selected.
    pub fn view(&self, most_rows: usize) -> View {
        self.terminal.view(most_rows)
    }

    /// The lines of the history and the active buffer from number `from`, which is clamped to what
    /// is held. Blank lines at the end, after the cursor, are left out.
    ///
    /// A line keeps its number as it scrolls and through resizes, and clearing the screen starts
    /// new numbers. So reading from N up to `cursor_line`, and then from there, gives each
    /// completed line once.
    pub fn text(&self, from: u64) -> Text {
        self.terminal.text(from)
    }

    /// While the alternate buffer is active, the lines of the normal one, and the number that the
    /// first has once that is back. It is below [`Self::top_line`] if it began in the history.
    pub fn hidden_lines(&self) -> Option<(u64, Vec<String>)> {
        self.terminal.hidden_lines()
    }

    /// The number of the oldest line held.
    pub fn first_line(&self) -> u64 {
        self.terminal.first_line()
    }

    /// The number of the line at the top of the screen.
    pub fn top_line(&self) -> u64 {
        self.terminal.top_line()
    }

    /// The number of the line that holds the cursor.
    pub fn cursor_line(&self) -> u64 {
        self.terminal.cursor_line()
    }

    /// The title that the program has set; empty if it has set none.
    pub fn title(&self) -> &str {
        self.terminal.title()
    }

    /// The modes that keys and pastes must be encoded for at present.
    pub fn input_modes(&self) -> InputModes {
        self.terminal.input_modes()
    }

    /// Whether a private mode is set. False for one that the model does not keep.
    pub fn has_mode(&self, mode: u32) -> bool {
        self.terminal.has_mode(mode)
    }

    /// Whether the alternate buffer is the active one.
    pub fn is_alternate(&self) -> bool {
        self.terminal.is_alternate()
    }

    /// Where the cursor is, and how it looks.
    pub fn cursor(&self) -> Cursor {
        self.terminal.cursor()
    }

    /// Visits the cells of row `y` of the active buffer, from the left. The row must exist.
    pub fn for_each_glyph(&self, y: usize, visit: &mut dyn FnMut(Glyph)) {
        self.terminal.for_each_glyph(y, visit);
    }

    /// The rows that may look different since the last call; at the first call, all of them.
    pub fn take_changed_rows(&mut self) -> Vec<usize> {
        self.terminal.take_changed_rows(&mut self.seen)
    }

    /// What a user can scroll through: the rows that have scrolled off the top, and then the screen.
    pub fn stored_rows(&self) -> Vec<StoredRow> {
        self.terminal.stored_rows()
    }

    /// Runs `work`. If it panics, the model is rebuilt from its own snapshot, or else left blank.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Terminal, &mut Scanner) -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut self.terminal, &mut self.scanner)));
        if result.is_err() {
            let (broken, limit) = (&self.terminal, self.limit);
            let rebuilt = catch_unwind(AssertUnwindSafe(|| {
                let snapshot = broken.snapshot(true);
                Terminal::from_snapshot(&snapshot, broken.size(), limit, broken.first_line())
            }));
            self.terminal = rebuilt
                .unwrap_or_else(|_| Terminal::new(broken.size(), limit, broken.unused_line()));
            self.scanner = Scanner::default();
            self.fault = true;
        }
        result.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(screen: &mut Screen, input: &str) -> Vec<u8> {
        let mut viewers = Vec::new();
        screen.feed(input.as_bytes(), &mut viewers, &mut Vec::new());
        viewers
    }

    #[test]
    fn a_fault_keeps_the_text_and_modes() {
        let mut screen = Screen::new(Size { cols: 10, rows: 2 }, HistoryLimit::default());
        feed(&mut screen, "one\r\ntwo\r\nthree\x1b[?2004h");
        assert!(screen.guarded(|_, _| panic!("a fault made by the test")).is_none());
        assert!(screen.take_fault());
        assert!(!screen.take_fault());
        assert_eq!(feed(&mut screen, "!"), b"!");
        assert_eq!(screen.text(0).lines, ["one", "two", "three!"]);
        assert!(screen.input_modes().bracketed_paste);
    }

    #[test]
    fn a_model_too_broken_to_draw_starts_blank_and_works() {
        let mut screen = Screen::new(Size { cols: 10, rows: 2 }, HistoryLimit::default());
        feed(&mut screen, "one\r\ntwo\r\nthree");
        screen.terminal.corrupt();
        assert_eq!(feed(&mut screen, "lost"), b"");
        assert!(screen.take_fault());
        assert_eq!(feed(&mut screen, "alive"), b"alive");
        let text = screen.text(0);
        assert_eq!((text.first, text.lines), (3, vec!["alive".to_owned()]));
    }
}
