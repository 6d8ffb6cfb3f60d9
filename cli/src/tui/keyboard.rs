//! What the user has typed and the client has yet to act on.

use std::collections::VecDeque;

use berth_shared::frame::Theme;
use tokio::time::Instant;

use super::input::{Input, InputParser};
use crate::tty::colours::Colours;

/// Inputs that may wait for a terminal to open. With more, the user's terminal is not read.
const QUEUED_INPUTS: usize = 4096;

/// Takes the terminal's answers out of its input, and cuts the rest into inputs.
pub struct Keyboard {
    pub colours: Colours,
    /// Oldest first.
    pub inputs: VecDeque<Input>,
    parser: InputParser,
    read_at: Instant,
}

impl Keyboard {
    /// Starts waiting for the answers to a query for colours that is sent now.
    pub fn new() -> Self {
        Self {
            colours: Colours::new(),
            inputs: VecDeque::new(),
            parser: InputParser::default(),
            read_at: Instant::now(),
        }
    }

    /// The colours of the user's terminal, once it has told them.
    pub fn theme(&self) -> Option<Theme> {
        self.colours.theme()
    }

    /// Whether there is room for more.
    pub fn has_room(&self) -> bool {
        self.inputs.len() < QUEUED_INPUTS
    }

    /// Adds what was read from the terminal.
    pub fn feed(&mut self, bytes: &[u8]) {
        let keys = self.colours.extract(bytes);
        self.parse(&keys);
    }

    /// Waits until bytes that were held back, such as a lone Escape, have turned out to be keys.
    /// Time counts only while the terminal `is_read`. Safe to cancel.
    pub async fn wait_for_held(&mut self, is_read: bool) {
        if !is_read {
            self.read_at = Instant::now();
        }
        let timeout = self.parser.timeout().filter(|_| is_read);
        tokio::select! {
            keys = self.colours.overdue_keys() => self.parse(&keys),
            () = sleep_until(timeout.map(|timeout| self.read_at + timeout)) => {
                self.inputs.extend(self.parser.expire());
            }
        }
    }

    fn parse(&mut self, keys: &[u8]) {
        self.read_at = Instant::now();
        self.inputs.extend(self.parser.feed(keys));
    }
}

/// Waits until a time, or for ever if there is none.
pub async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}
