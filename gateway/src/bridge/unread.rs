//! Counts the bytes that are queued for a socket, and says when its client has left too many
//! unread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::limits;

/// A socket with no more than this is keeping up, whatever other sockets of its token do.
const KEEPING_UP_BYTES: usize = 64 * 1024;

/// The unread bytes of one socket. Its lock is held only to count.
#[derive(Default)]
pub(super) struct Unread(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    of_socket: usize,
    /// The total of all sockets of a limited token, which includes `of_socket`.
    of_token: Option<Arc<AtomicUsize>>,
}

impl Unread {
    /// Counts this socket's bytes in its token's total from now on.
    pub fn count_in(&self, total: &Arc<AtomicUsize>) {
        let mut counts = self.counts();
        if counts.of_token.is_none() {
            total.fetch_add(counts.of_socket, Ordering::Relaxed);
            counts.of_token = Some(total.clone());
        }
    }

    /// Counts a message that is queued. Returns false if too much was unread before it.
    pub fn add(&self, bytes: usize) -> bool {
        let mut counts = self.counts();
        let of_socket = counts.of_socket;
        counts.of_socket += bytes;
        let of_token =
            counts.of_token.as_ref().map_or(0, |it| it.fetch_add(bytes, Ordering::Relaxed));
        of_socket <= KEEPING_UP_BYTES
            || (of_socket <= limits::UNREAD_REPLY_BYTES && of_token <= limits::UNREAD_TOKEN_BYTES)
    }

    /// Stops counting a message that has been written.
    pub fn remove(&self, bytes: usize) {
        let mut counts = self.counts();
        counts.of_socket -= bytes;
        if let Some(total) = &counts.of_token {
            total.fetch_sub(bytes, Ordering::Relaxed);
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("no holder panics")
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        let left = self.counts().of_socket;
        self.remove(left);
    }
}
