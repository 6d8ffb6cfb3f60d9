//! Decides which of a socket's messages are compressed, and has that done off the planes' threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use berth_shared::pacing;
use bytes::Bytes;
use tokio::sync::Semaphore;

/// Below this, such as an echo, there is too little to save for a change of thread.
const SHORTEST_BYTES: usize = 512;
/// A client that acknowledges 2 KiB within this is on the same machine or the same switch, where
/// compressing takes longer than sending.
const NEAR: Duration = Duration::from_millis(2);
/// A message that waits longer for its turn goes as it is.
const TURN_TIMEOUT: Duration = Duration::from_millis(20);

/// The messages that are compressed at once, of all sockets. Each takes a thread.
static TURNS: Semaphore = Semaphore::const_new(2);

/// One socket's compression. It is off until the client has asked for it.
#[derive(Default)]
pub struct Compression(AtomicBool);

impl Compression {
    pub fn start(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Ends it for good once the link has proved fast.
    pub fn handle_round_trip(&self, shortest: Option<Duration>) {
        if shortest.is_some_and(|time| time < NEAR) {
            self.0.store(false, Ordering::Relaxed);
        }
    }

    /// The message compressed, or `None` if it is better sent as it is.
    pub async fn apply(&self, message: &Bytes) -> Option<Bytes> {
        if message.len() < SHORTEST_BYTES || !self.0.load(Ordering::Relaxed) {
            return None;
        }
        // Boxed, since every idle socket would otherwise keep room for it.
        Box::pin(deflate(message.clone())).await
    }
}

async fn deflate(message: Bytes) -> Option<Bytes> {
    let turn = tokio::time::timeout(TURN_TIMEOUT, TURNS.acquire()).await.ok()?.ok()?;
    let packing = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        pacing::deflate(&message)
    });
    packing.await.ok()?.map(Bytes::from)
}
