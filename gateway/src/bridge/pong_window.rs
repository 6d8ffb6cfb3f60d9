//! Keeps a slow link nearly empty for a client whose own protocol acknowledges nothing.
//!
//! Every WebSocket client returns a ping's payload in its pong. So pings carry the count of the
//! bytes written before them, and pongs serve as the acknowledgements of a pacing [`Window`].

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use berth_shared::limits;
use berth_shared::pacing::{ACK_BYTES, MIN_PIECE_BYTES, Window};
use bytes::Bytes;
use tokio::sync::Notify;

/// Shared by the reader and the writer of one socket, both on the heartbeat plane.
#[derive(Default)]
pub(super) struct PongWindow {
    state: Mutex<State>,
    /// Wakes the writer, which may have room now.
    changed: Notify,
}

#[derive(Default)]
struct State {
    window: Window,
    sent: u64,
    /// Nothing is held back before the first pong, nor once the socket is read no more.
    is_listening: bool,
}

impl PongWindow {
    /// Counts a message or a fragment, and returns the payload of a ping if one is to follow it.
    pub fn handle_sent(&self, bytes: usize) -> Option<Bytes> {
        let mut state = self.state();
        let before = state.sent;
        state.sent += bytes as u64;
        state.window.handle_sent(bytes, Instant::now());
        let is_due = before == 0 || state.sent / ACK_BYTES > before / ACK_BYTES;
        is_due.then(|| Bytes::copy_from_slice(&state.sent.to_be_bytes()))
    }

    /// The payload of a ping that is sent for another reason. It holds the count too, since a
    /// client may answer only the latest of several pings.
    pub fn ping_payload(&self) -> Bytes {
        Bytes::copy_from_slice(&self.state().sent.to_be_bytes())
    }

    /// Takes a pong. One that holds no count is ignored.
    pub fn handle_pong(&self, payload: &[u8]) {
        let Ok(received) = payload.try_into().map(u64::from_be_bytes) else { return };
        let mut state = self.state();
        state.is_listening = true;
        state.window.handle_ack(received, Instant::now());
        self.changed.notify_one();
    }

    /// Lets the writer finish, when no more pongs will be read.
    pub fn release(&self) {
        self.state().is_listening = false;
        self.changed.notify_one();
    }

    /// The size of the next fragment of a long text, which grows with the window.
    pub fn fragment_bytes(&self) -> usize {
        let size = self.state().window.size(Instant::now()) as usize;
        (size / 4).clamp(MIN_PIECE_BYTES, limits::FRAME_DATA_BYTES)
    }

    /// Waits until more may be written. Safe to cancel.
    pub async fn room(&self) {
        while !self.has_room() {
            self.changed.notified().await;
        }
    }

    fn has_room(&self) -> bool {
        let mut state = self.state();
        !state.is_listening || state.window.in_flight() < state.window.size(Instant::now())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
