//! Decides which of a socket's messages are compressed, and has that done off the planes' threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use berth_shared::{limits, pacing};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Below this, such as an echo, there is too little to save for a change of thread.
const SHORTEST_BYTES: usize = 512;
/// Up to this, which any frame is, a message takes about a millisecond.
const SHORT_BYTES: usize = 2 * limits::FRAME_DATA_BYTES;
/// A client that acknowledges 2 KiB within this is on the same machine or the same switch, where
/// compressing takes longer than sending.
const NEAR: Duration = Duration::from_millis(2);
/// A message that waits longer for its thread goes as it is. An echo may be behind a short one.
const SHORT_TIMEOUT: Duration = Duration::from_millis(20);
const LONG_TIMEOUT: Duration = Duration::from_millis(250);

/// The two threads that compress for all sockets. They start with the server, since a terminal may
/// later have used up the account's threads.
pub struct Compressors {
    /// For the short messages of full tokens, which so wait for no long one and for no guest.
    quick: Compressor,
    bulk: Compressor,
}

struct Compressor {
    /// Has one permit, which goes with the job.
    turn: Arc<Semaphore>,
    jobs: mpsc::Sender<Job>,
}

struct Job {
    message: Bytes,
    packed: oneshot::Sender<Option<Vec<u8>>>,
    turn: OwnedSemaphorePermit,
}

impl Compressors {
    pub fn start() -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self { quick: Compressor::start()?, bulk: Compressor::start()? }))
    }
}

impl Compressor {
    fn start() -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::Builder::new().name("compress".into()).spawn(move || {
            for Job { message, packed, turn } in queue {
                let result = pacing::deflate(&message);
                // Before the answer, or its socket's next message could find the turn still taken.
                drop((message, turn));
                let _ = packed.send(result);
            }
        })?;
        Ok(Self { turn: Arc::new(Semaphore::new(1)), jobs })
    }

    async fn deflate(&self, message: Bytes, timeout: Duration) -> Option<Bytes> {
        let turn =
            tokio::time::timeout(timeout, self.turn.clone().acquire_owned()).await.ok()?.ok()?;
        let (packed, result) = oneshot::channel();
        self.jobs.send(Job { message, packed, turn }).ok()?;
        result.await.ok()?.map(Bytes::from)
    }
}

/// One socket's compression. It is off until the client has asked for it.
#[derive(Default)]
pub struct Compression {
    compressors: OnceLock<Arc<Compressors>>,
    is_near: AtomicBool,
    is_guest: AtomicBool,
}

impl Compression {
    pub fn start(&self, compressors: Arc<Compressors>) {
        self.compressors.get_or_init(|| compressors);
    }

    /// Notes that the socket's token is a limited one.
    pub fn set_guest(&self) {
        self.is_guest.store(true, Ordering::Relaxed);
    }

    /// Ends it for good once the link has proved fast.
    pub fn handle_round_trip(&self, shortest: Option<Duration>) {
        self.is_near.fetch_or(shortest.is_some_and(|time| time < NEAR), Ordering::Relaxed);
    }

    /// The message compressed, or `None` if it is better sent as it is.
    pub async fn apply(&self, message: Bytes) -> Option<Bytes> {
        let is_worth_it = message.len() >= SHORTEST_BYTES && !self.is_near.load(Ordering::Relaxed);
        let Compressors { quick, bulk } = &**self.compressors.get().filter(|_| is_worth_it)?;
        let (compressor, timeout) = match message.len() {
            ..=SHORT_BYTES if self.is_guest.load(Ordering::Relaxed) => (bulk, SHORT_TIMEOUT),
            ..=SHORT_BYTES => (quick, SHORT_TIMEOUT),
            _ => (bulk, LONG_TIMEOUT),
        };
        // Boxed, since every idle stream would otherwise keep room for it.
        Box::pin(compressor.deflate(message, timeout)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_guest_or_a_long_message_cannot_keep_the_owners_output_from_its_thread() {
        let compressors = Compressors::start().unwrap();
        let [owner, guest] = [(); 2].map(|()| Compression::default());
        [&owner, &guest].iter().for_each(|socket| socket.start(compressors.clone()));
        guest.set_guest();
        let frame = Bytes::from(vec![b'x'; limits::FRAME_DATA_BYTES]);

        let taken = compressors.bulk.turn.acquire().await.unwrap();
        assert!(owner.apply(frame.clone()).await.is_some());
        assert!(owner.apply(frame.repeat(3).into()).await.is_none());
        assert!(guest.apply(frame.clone()).await.is_none());
        drop(taken);
        assert!(guest.apply(frame.clone()).await.is_some());

        owner.handle_round_trip(Some(NEAR / 2));
        assert!(owner.apply(frame).await.is_none());
    }
}
