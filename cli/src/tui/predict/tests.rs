//! A pane's predictions, against programs that the tests play, in virtual time.

use berth_screen::Size;
use berth_shared::frame::Body;
use berth_shared::ids::TerminalId;
use berth_shared::limits::INPUT_ACK_DELAY;
use berth_shared::methods::Attached;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tui::draw::canvas;
use crate::tui::pane::Pane;
use crate::viewer::NO_HISTORY;

const SIZE: Size = Size { cols: 24, rows: 3 };
const LEFT: &str = "\x1b[D";
const RIGHT: &str = "\x1b[C";
const BACKSPACE: &str = "\x7f";

/// A pane, the server's screen, and a window that gets only the rows which the pane says changed.
struct Link {
    pane: Pane,
    server: Screen,
    window: Vec<Vec<Cell>>,
    now: Instant,
}

impl Link {
    /// A link with a round trip of so many milliseconds, whose program has printed `prompt`.
    fn new(round_trip: u64, prompt: &str) -> Self {
        let mut link = Self {
            pane: Pane::new(TerminalId::generate(), true, Predict::Auto, SIZE),
            server: Screen::new(SIZE, NO_HISTORY),
            window: vec![Vec::new(); SIZE.rows.into()],
            now: Instant::now(),
        };
        let attached = Attached { stream: 1, incarnation: 1, resumed: false, input_seq: 0 };
        link.pane.handle_attached(&attached, Duration::from_millis(round_trip));
        link.send_snapshot();
        link.acknowledge(false);
        link.print(prompt);
        link
    }

    /// A slow link on which `a` has been echoed after `$ `.
    fn confirmed() -> Self {
        let mut link = Self::new(100, "$ ");
        link.press(&["a"]);
        link.print("a");
        link
    }

    fn receive(&mut self, body: Body) {
        self.pane.handle_frame(body, &mut Vec::new(), self.now);
        self.wait(Duration::ZERO);
    }

    fn wait(&mut self, span: Duration) {
        self.now += span;
        for y in self.pane.take_changed_rows(self.now) {
            let row = &mut self.window[usize::from(y)];
            *row = vec![Cell::default(); SIZE.cols.into()];
            self.pane.fill_row(y, row);
        }
    }

    fn send_snapshot(&mut self) {
        let size = berth_shared::terminal::Size { cols: SIZE.cols, rows: SIZE.rows };
        let data = self.server.snapshot(false).into();
        self.receive(Body::SnapshotBegin { offset: 0, size, history: false });
        self.receive(Body::SnapshotData(data));
        self.receive(Body::SnapshotEnd);
    }

    fn print(&mut self, output: &str) {
        self.server.feed(output.as_bytes(), &mut Vec::new(), &mut Vec::new());
        self.receive(Body::Output { offset: 0, data: output.to_owned().into() });
    }

    fn press(&mut self, keys: &[&str]) {
        for key in keys {
            self.pane.type_in(key.as_bytes(), self.now);
            self.wait(Duration::ZERO);
        }
    }

    fn acknowledge(&mut self, password_prompt: bool) {
        self.receive(Body::EchoAck { seq: self.pane.viewer.next_seq(), password_prompt });
    }

    /// The window's text, with `/` between rows, and inverse cells in brackets.
    fn shown(&self) -> String {
        let spell = |cell: &Cell| match cell.pen.is_inverse() {
            true => format!("[{}]", cell.text),
            false => cell.text.to_string(),
        };
        let rows = self.window.iter().map(|row| row.iter().map(spell).collect::<String>());
        let rows: Vec<_> = rows.map(|row| row.trim_end().to_owned()).collect();
        rows.join("/").trim_end_matches('/').to_owned()
    }
}

#[test]
fn edits_show_at_once_after_the_first_echo() {
    let mut link = Link::new(100, "$ ");
    link.press(&["a", "b"]);
    assert_eq!(link.shown(), "$");
    link.print("a");
    assert_eq!(link.shown(), "$ ab");
    // The third is the release of a key, in the kitty keyboard protocol.
    link.press(&["漢", "c", "\x1b[99;1:3u", LEFT, LEFT, "X", RIGHT, BACKSPACE]);
    assert_eq!((link.shown().as_str(), link.pane.cursor().unwrap().x), ("$ abXc", 5));
    link.press(&["\r", "z"]);
    link.print("b");
    assert_eq!(link.shown(), "$ abXc");
    assert_eq!(link.pane.screen().unwrap().screen_lines()[0], "$ ab");
}

#[test]
fn a_wrong_prediction_goes_only_after_its_echo_ack() {
    let mut link = Link::confirmed();
    link.press(&["b"]);
    link.wait(10 * DRAW_TIMEOUT);
    link.acknowledge(false);
    assert_eq!(link.shown(), "$ ab");
    assert_eq!(link.pane.redraw_at(), Some(link.now + DRAW_TIMEOUT));
    link.wait(DRAW_TIMEOUT);
    link.press(&["c"]);
    assert_eq!(link.shown(), "$ a");
}

#[test]
fn a_drawn_cursor_moves_and_a_border_stays() {
    let frame = |text: &str, hint: &str| {
        format!("\x1b[?25l\x1b[H\x1b[K│> {text}\x1b[7m \x1b[m{hint}\x1b[12G│\r\n\n")
    };
    let mut link = Link::new(100, &frame("", "Ask"));
    link.press(&["a"]);
    link.print(&frame("a", ""));
    link.press(&["b", "c", LEFT, "d"]);
    assert_eq!(link.shown(), "│> abd[c]    │");
    link.press(&["e", "f", "g", "h"]);
    assert_eq!(link.shown(), "│> abdef[c]  │");
}

#[test]
fn predictions_stay_within_a_box_that_is_only_a_background() {
    let mut link = Link::new(100, "\x1b[44m      \r");
    link.press(&["a", "b", "c", "d", "e", "f", "g"]);
    link.print("a");
    assert_eq!(link.shown(), "abcd");
}

#[test]
fn a_suggestion_is_typed_over_or_erased_and_a_right_prompt_stays() {
    let mut link = Link::new(100, "\x1b[20Gmain\r$ ");
    link.press(&["e"]);
    link.print("e\x1b[2mcho hi\x1b[m\x1b[4G");
    link.press(&["c"]);
    assert_eq!(link.shown(), "$ echo hi          main");
    link.press(&["x"]);
    assert_eq!(link.shown(), "$ ecx              main");
}

#[test]
fn no_password_shows() {
    // Only the worker knows of this prompt.
    let mut link = Link::confirmed();
    link.acknowledge(true);
    link.press(&["s"]);
    assert_eq!(link.shown(), "$ a");

    // Raw prompts that come by themselves: below, in place, and gone again.
    for (prompt, after, shown) in
        [("\r\nPIN", "", "$ a/PIN"), ("\rPIN", "", "PIN"), ("\rPIN", "\r$ a", "$ a")]
    {
        let mut link = Link::confirmed();
        link.print(prompt);
        link.press(&["s"]);
        link.print(after);
        assert_eq!(link.shown(), shown);
    }

    for mask in ["*", "x"] {
        let mut link = Link::new(100, "PIN ");
        link.press(&[mask, "s"]);
        link.print(mask);
        assert_eq!(link.shown(), format!("PIN {mask}"));
    }

    // The password is typed ahead, and begins like the command, whose echo is late.
    let mut link = Link::new(100, "$ ");
    link.press(&["s", "\r", "s", "e", "c"]);
    link.acknowledge(false);
    link.print("s");
    assert_eq!(link.shown(), "$ s");
}

#[test]
fn a_cursor_that_moves_over_the_typed_letter_confirms_nothing() {
    let mut link = Link::new(100, "l\r");
    link.press(&["l", "j"]);
    link.print(RIGHT);
    assert_eq!(link.shown(), "l");
}

#[test]
fn the_round_trip_decides_whether_and_how_predictions_show() {
    // The time of the attach and of the first key, in milliseconds; and how the second key shows.
    let plain = Some(berth_screen::Pen::default());
    let underlined = plain.map(|pen| pen.with_sgr("4"));
    for (attach, key, pen) in
        [(50, 50, None), (70, 50, plain), (70, 1, None), (1, 900, None), (200, 130, underlined)]
    {
        let mut link = Link::new(attach, "$ ");
        link.press(&["a"]);
        link.wait(Duration::from_millis(key) + INPUT_ACK_DELAY);
        link.print("a");
        link.receive(Body::InputAck { seq: 1 });
        link.press(&["b"]);
        let cell = &link.window[0][3];
        assert_eq!((cell.text == "b").then_some(cell.pen), pen, "{attach} and {key} ms");
    }
}

/// Keys, each with its echo in a line editor.
const KEYS: &[(&str, &str)] = &[
    ("a", "\x1b[@a"),
    ("b", "\x1b[@b"),
    ("c", "c"),
    (" ", " "),
    ("漢", "\x1b[2@漢"),
    (BACKSPACE, "\x08\x1b[P"),
    (LEFT, "\x08"),
    (RIGHT, RIGHT),
    ("\r", "\r\n"),
];
const OUTPUT: &[&str] = &[
    "text",
    "漢│",
    "\r\n",
    "\x08",
    "\x1b[H",
    "\x1b[22G",
    "\x1b[2K",
    "\x1b[?25l\x1b[7m \x1b[m",
    "\x1b[?25h",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[?2026h",
    "\x1b[?2026l",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn whatever_was_predicted_the_window_ends_equal_to_the_servers_screen(
        steps in prop::collection::vec((0..20, 0..1000usize), 0..60),
    ) {
        let mut link = Link::confirmed();
        let mut echoes = VecDeque::new();
        for (step, choice) in steps {
            match step {
                0..8 => {
                    let (key, echo) = KEYS[choice % KEYS.len()];
                    link.press(&[key]);
                    echoes.push_back(echo);
                }
                8..14 => link.print(echoes.pop_front().unwrap_or_default()),
                14 => drop(echoes.pop_front()),
                15 | 16 => link.print(OUTPUT[choice % OUTPUT.len()]),
                17 => link.acknowledge(choice % 8 == 0),
                18 => link.wait(Duration::from_millis(choice as u64)),
                _ => link.send_snapshot(),
            }
        }
        link.acknowledge(false);
        // From here on it is drawn only when it asks to be, and it has to stop asking.
        for _ in 0..QUEUED_KEYS {
            let Some(due) = link.pane.redraw_at() else { break };
            link.wait(due.saturating_duration_since(link.now));
        }
        prop_assert_eq!(link.pane.redraw_at(), None);
        for (y, shown) in (0..).zip(&link.window) {
            let mut row = vec![Cell::default(); SIZE.cols.into()];
            canvas::copy_row(&link.server, y, 0, &mut row);
            prop_assert_eq!(shown, &row);
        }
        let cursor = Some(link.server.cursor()).filter(|cursor| cursor.x < SIZE.cols);
        prop_assert_eq!(link.pane.cursor(), cursor);
    }
}
