//! The screen that `top` keeps up to date, whatever it shows.

use berth_screen::{Screen, Size};
use berth_shared::Result;

use super::Order;
use crate::attach::display::Display;
use crate::tty::{self, CTRL_C, DEFAULT_WINDOW, Tty, TtyEvent};
use crate::viewer::NO_HISTORY;

/// The other screen, with no cursor and no wrapping.
const SET_UP: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const KEYS: &str = "m: by memory   c: by CPU   q: leave";

/// Figures that change.
pub trait Figures {
    /// The escaped text for a window of so many rows.
    fn page(&self, order: Order, rows: u16) -> String;

    /// An escaped line that takes the place of the list of keys.
    fn warning(&self) -> Option<&str> {
        None
    }

    /// Waits for the next change, and applies it. An error ends the command. Safe to cancel.
    async fn update(&mut self) -> Result<()>;
}

/// Takes the user's terminal, and shows the figures until they leave.
pub async fn show(mut figures: impl Figures, mut order: Order) -> Result<()> {
    let mut tty = Tty::take_over(Display::new(tty::window(), "berth top".to_owned(), false))?;
    let mut drawn_at = None;
    let mut drawn_page = String::new();
    loop {
        // Nothing more is drawn until the terminal has taken the last page.
        if !tty.is_writing() {
            let window = tty::window().unwrap_or(DEFAULT_WINDOW);
            if drawn_at.replace(window) != Some(window) {
                let mut screen = Screen::new(window, NO_HISTORY);
                screen.feed(SET_UP, &mut Vec::new(), &mut Vec::new());
                tty.display.resize(Some(window));
                tty.display.show(screen, false);
                drawn_page.clear();
            }
            let footer = figures.warning().unwrap_or(KEYS);
            let page = frame(&figures.page(order, window.rows), footer, window);
            if page != drawn_page {
                tty.display.output(page.as_bytes());
                drawn_page = page;
            }
            tty.draw();
        }
        tokio::select! {
            event = tty.next(true) => match event {
                TtyEvent::Signal(_) => return Ok(()),
                TtyEvent::Input(keys) => match keys[..] {
                    [b'q' | b'Q' | CTRL_C, ..] => return Ok(()),
                    [.., b'm' | b'M'] => order = Order::Memory,
                    [.., b'c' | b'C'] => order = Order::Cpu,
                    _ => {}
                },
                TtyEvent::Written | TtyEvent::Resized => {}
            },
            updated = figures.update() => updated?,
        }
    }
}

/// As much of `page` as fits above `footer`.
fn frame(page: &str, footer: &str, window: Size) -> String {
    let room = usize::from(window.rows) - 1;
    let lines = page.lines().chain(std::iter::repeat("")).take(room);
    let lines: String = lines.map(|line| format!("\x1b[K{line}\r\n")).collect();
    format!("\x1b[H{lines}\x1b[K\x1b[2m{footer}\x1b[m")
}
