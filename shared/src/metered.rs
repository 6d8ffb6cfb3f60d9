//! Counts the bytes that a socket receives, so that a peer in the middle of a long message is not
//! taken for a silent one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::io::AsyncRead;
use tokio_util::io::InspectReader;

/// The count, which can be read while another task holds the socket.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    /// Counts what is read from `socket` from now on. Writes pass through.
    pub fn wrap<T: AsyncRead>(&self, socket: T) -> InspectReader<T, impl FnMut(&[u8]) + use<T>> {
        let count = self.0.clone();
        InspectReader::new(socket, move |read| {
            count.fetch_add(read.len() as u64, Ordering::Relaxed);
        })
    }

    /// The bytes read so far.
    pub fn received(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
