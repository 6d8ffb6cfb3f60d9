//! Decides what the user's terminal is sent. It has no socket and no clock.
//!
//! Output normally passes straight through. It also feeds a model of the screen, from which the
//! picture is drawn again after a notice has covered part of it or the window has changed.

use berth_screen::{Screen, Size};

use super::changes::Changes;
use super::cropped;
use crate::offers::Offered;
use crate::output::escape;
use crate::tty::{Picture, RESTORE_TITLE, SAVE_TITLE};

/// Erases in two parts, because many terminals copy a screen that is erased whole to the
/// scrollback.
const ERASE: &str = "\x1b[1;2H\x1b[J\x1b[1K\x1b[H";

/// A model of the remote screen, and the bytes that bring the user's terminal in line with it.
pub struct Display {
    /// `None` if the user's terminal does not know its size, and is taken to have the right one.
    window: Option<Size>,
    /// `None` until the first snapshot.
    screen: Option<Screen>,
    /// The history is to be replayed, and has not come. Nothing may scroll before it does.
    awaits_history: bool,
    /// Whether `screen` came with its history.
    has_history: bool,
    is_resizing: bool,
    greeting: String,
    notice: Option<String>,
    /// What a click on the notice opens.
    link: Option<String>,
    changes: Changes,
    /// Whether the picture must be drawn again.
    stale: bool,
    unwritten: Vec<u8>,
}

impl Display {
    /// Prints the greeting. With `replays`, the first history that comes goes to the scrollback.
    pub fn new(window: Option<Size>, greeting: String, replays: bool) -> Self {
        Self {
            window,
            screen: None,
            awaits_history: replays,
            has_history: false,
            is_resizing: false,
            unwritten: format!("{greeting}\r\n").into_bytes(),
            greeting,
            notice: None,
            link: None,
            changes: Changes::default(),
            stale: false,
        }
    }

    /// Sends the user's terminal a question, which changes nothing on its screen.
    pub fn ask(&mut self, query: &str) {
        self.unwritten.extend(query.bytes());
    }

    pub fn window(&self) -> Option<Size> {
        self.window
    }

    /// Whether the terminal has the size of the window.
    pub fn fits(&self) -> bool {
        self.screen.as_ref().zip(self.window).is_none_or(|(screen, size)| screen.size() == size)
    }

    /// Notes the new size of the user's window, which calls for a redraw.
    pub fn resize(&mut self, window: Option<Size>) {
        self.window = window;
        self.stale = true;
    }

    /// Covers the last row with a message, or uncovers it.
    pub fn set_notice(&mut self, notice: Option<String>) {
        self.stale |= self.notice != notice;
        (self.notice, self.link) = (notice, None);
    }

    /// Covers the last row with a link, or takes a link off it.
    pub fn set_link(&mut self, offered: Option<Offered>) {
        match offered {
            Some(Offered { text, url }) => {
                (self.notice, self.link, self.stale) = (Some(text), Some(url), true);
            }
            None if self.link.is_some() => self.set_notice(None),
            None => {}
        }
    }

    /// Makes a snapshot the screen, which calls for a redraw.
    pub fn show(&mut self, screen: Screen, has_history: bool) {
        let window = self.window.unwrap_or(screen.size());
        if self.screen.is_none() {
            // The greeting scrolls away with what the user had on the screen, so the title repeats it.
            let opening =
                format!("{}{SAVE_TITLE}\x1b]2;{}\x1b\\", scroll_away(window), self.greeting);
            self.unwritten.extend(opening.bytes());
        }
        // A resize moves rows between the screen and the history, so the replay waits for ours.
        let has_final_size = !self.is_resizing || screen.size() == window;
        self.screen = Some(screen);
        self.has_history = has_history;
        self.stale = true;
        if has_final_size {
            self.replay_history();
        }
    }

    /// Notes that the terminal is about to get the window's size.
    pub fn expect_resize(&mut self) {
        self.is_resizing = true;
    }

    /// Feeds output to the model, and passes it on if the window fits and no notice shows.
    pub fn output(&mut self, data: &[u8]) {
        let passes = self.fits() && self.notice.is_none() && !self.awaits_history;
        if passes {
            self.refresh();
        }
        let Some(screen) = &mut self.screen else { return };
        // The model hands on whole sequences only, so ours can go between any two writes.
        let mut whole = Vec::new();
        screen.feed(data, &mut whole, &mut Vec::new());
        self.stale |= screen.take_fault() || !passes;
        if passes {
            self.emit(&whole);
        }
    }

    fn replay_history(&mut self) {
        let Some(screen) = self.screen.as_ref().filter(|_| self.awaits_history && self.has_history)
        else {
            return;
        };
        let window = self.window.unwrap_or(screen.size());
        let mut rows = screen.stored_rows();
        rows.truncate(rows.len() - usize::from(screen.size().rows));
        self.unwritten.extend(format!("{}{ERASE}", self.changes.undo(window.cols)).bytes());
        for (index, row) in rows.iter().enumerate() {
            self.unwritten.extend(&row.drawing);
            if !row.continues || index + 1 == rows.len() {
                self.unwritten.extend(b"\r\n");
            }
        }
        self.unwritten.extend(scroll_away(window).bytes());
        self.awaits_history = false;
        self.stale = true;
    }

    fn refresh(&mut self) {
        let fits = self.fits();
        let Some(screen) = self.screen.as_mut().filter(|_| self.stale) else { return };
        let (size, window) = (screen.size(), self.window.unwrap_or(screen.size()));
        let link = self.link.as_deref();
        let picture = if fits {
            let mut picture = [ERASE.as_bytes(), &screen.snapshot(false)].concat();
            picture.extend(
                self.notice.iter().flat_map(|text| last_row(text, link, window).into_bytes()),
            );
            picture
        } else {
            let Size { cols, rows } = size;
            let sized = format!("{cols}x{rows}, unlike this window. {}", self.greeting);
            let rows = usize::from(window.rows).saturating_sub(1).max(1);
            let notice = last_row(self.notice.as_ref().unwrap_or(&sized), link, window);
            (notice + &cropped::draw(screen, window.cols, rows)).into_bytes()
        };
        let undo = self.changes.undo(window.cols);
        // A terminal that knows synchronized output shows only the finished picture.
        self.unwritten.extend(format!("\x1b[?2026h{undo}").bytes());
        self.emit(&picture);
        self.unwritten.extend(b"\x1b[?2026l");
        self.stale = false;
    }

    fn emit(&mut self, bytes: &[u8]) {
        self.changes.watch(bytes);
        self.unwritten.extend(bytes);
    }
}

impl Picture for Display {
    fn take(&mut self) -> Vec<u8> {
        self.refresh();
        std::mem::take(&mut self.unwritten)
    }

    /// Leaves the cursor below the text.
    fn leave(&mut self) -> Vec<u8> {
        // The model may be what panicked, and then the modes matter more than the picture.
        let healthy = !std::thread::panicking();
        if healthy {
            self.replay_history();
            self.set_notice(None);
            self.refresh();
        }
        let fits = self.fits();
        let Some(mut screen) = self.screen.take() else { return self.take() };
        let Size { cols, rows } = self.window.unwrap_or(screen.size());
        let undo = self.changes.undo(cols);
        let mut last = usize::from(rows);
        if healthy && fits {
            screen.feed(format!("\x18{undo}").as_bytes(), &mut Vec::new(), &mut Vec::new());
            last = cropped::used_rows(&screen.screen_lines());
        } else if healthy {
            last = cropped::used_rows(&screen.screen_lines()).min(last.saturating_sub(1));
        }
        let below = if last == 0 { "\x1b[H".to_owned() } else { format!("\x1b[{last}H\r\n") };
        let erase = if fits { "" } else { "\x1b[C\x1b[J\x1b[1K\r" };
        self.unwritten.extend(format!("{undo}{RESTORE_TITLE}{below}{erase}").bytes());
        self.take()
    }
}

/// Moves all that is above the cursor into the scrollback, and nothing more.
fn scroll_away(window: Size) -> String {
    "\n".repeat(usize::from(window.rows) - 1)
}

/// Leaves the modes that shape input as they are, since the user may go on typing.
fn last_row(text: &str, link: Option<&str>, window: Size) -> String {
    let text = format!(" {} ", escape(text));
    let mut text = cropped::cut(&text, window.cols - 1).to_owned();
    if let Some(url) = link {
        text = format!("\x1b]8;;{url}\x1b\\{text}\x1b]8;;\x1b\\");
    }
    format!("\x1b[?6l\x1b(B\x0f\x1b[m\x1b[{}H\x1b[K\x1b[7m{text}\x1b[m", window.rows)
}

#[cfg(test)]
mod tests {
    use berth_screen::HistoryLimit;

    use super::*;

    const SIZE: Size = Size { cols: 20, rows: 4 };

    fn showing(snapshot: &str, size: Size) -> (Display, Screen) {
        let mut display = Display::new(Some(SIZE), "hello".to_owned(), false);
        let mut screen = Screen::new(size, HistoryLimit::default());
        lines(&mut screen, snapshot.as_bytes());
        display.show(screen, false);
        (display, Screen::new(SIZE, HistoryLimit::default()))
    }

    fn lines(window: &mut Screen, written: &[u8]) -> Vec<String> {
        window.feed(written, &mut Vec::new(), &mut Vec::new());
        window.text(0).lines
    }

    #[test]
    fn a_notice_in_the_middle_of_a_sequence_leaves_no_trace() {
        let (mut display, mut window) = showing("a\r\nb\r\nc\r\nd", SIZE);
        display.output(b"\x1b[3");
        display.set_notice(Some("offline".to_owned()));
        assert_eq!(lines(&mut window, &display.take()), ["hello", "a", "b", "c", " offline"]);
        display.set_notice(None);
        display.output(b"1m!\r\ne");
        assert_eq!(lines(&mut window, &display.take()), ["hello", "a", "b", "c", "d!", "e"]);
    }

    #[test]
    fn a_larger_terminal_is_cut_to_fit_around_its_cursor() {
        let wide = format!("1\r\n2\r\n3\r\nx{}\r\n$ ", "漢".repeat(15));
        let (mut display, mut window) = showing(&wide, Size { cols: 40, rows: 9 });
        let cut = format!("x{}", "漢".repeat(9));
        let shown = lines(&mut window, &display.take());
        assert_eq!(shown[1..4], ["3", &cut, "$"]);
        assert!(shown[4].starts_with(" 40x9"), "{shown:?}");
        let left = [display.leave(), b"mine".to_vec()].concat();
        assert_eq!(lines(&mut window, &left)[1..], ["3", &cut, "$", "mine"]);
    }

    #[test]
    fn a_panic_still_undoes_the_modes() {
        struct Leaving<'a>(Display, &'a mut Vec<u8>);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                *self.1 = self.0.leave();
            }
        }
        let (mut display, mut window) = showing("shell\x1b[?1049h\x1b[?2004h\x1b[>1uvim", SIZE);
        lines(&mut window, &display.take());
        assert!(window.input_modes().bracketed_paste);
        let mut last = Vec::new();
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let _leaving = Leaving(display, &mut last);
            panic!("a fault made by the test");
        }));
        assert_eq!(lines(&mut window, &last)[..2], ["hello", "shell"]);
        assert_eq!(window.input_modes(), Default::default());
    }
}
