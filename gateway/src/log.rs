//! Logging that never waits: lines go through a bounded queue, which drops and counts.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use crate::config::LogConfig;

const QUEUED_LINES: usize = 4096;
/// How long a stopping server waits for whoever reads its log.
const FLUSH_DEADLINE: Duration = Duration::from_millis(200);

static DROPPED: AtomicU64 = AtomicU64::new(0);

/// How many log lines this process has dropped.
pub fn dropped_lines() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

enum Entry {
    Line(Vec<u8>),
    /// Dropped once all before it has been written.
    Flush(mpsc::Sender<()>),
}

/// A handle to the queue of the thread that writes the log.
#[derive(Clone)]
pub struct Log(SyncSender<Entry>);

/// Starts the writing thread and sends all tracing to it. Fails if called twice.
pub fn start(config: LogConfig) -> io::Result<Log> {
    let (queue, entries) = mpsc::sync_channel(QUEUED_LINES);
    std::thread::Builder::new().name("log".to_owned()).spawn(move || {
        let held = rustix::fs::fstat(rustix::stdio::stderr()).map_or(0, |file| file.st_size);
        let mut written = held as usize;
        for entry in entries {
            match entry {
                Entry::Line(line) => {
                    written += line.len();
                    if config.file_limit.is_some_and(|limit| written > limit) {
                        let _ = rustix::fs::ftruncate(rustix::stdio::stderr(), 0);
                        written = line.len();
                    }
                    write_line(&line);
                }
                Entry::Flush(done) => drop(done),
            }
        }
    })?;
    let log = Log(queue);
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(config.level)
        .with_target(false)
        .with_writer(move || writer.clone());
    match config.json {
        true => subscriber.json().flatten_event(true).try_init(),
        false => subscriber.try_init(),
    }
    .map_err(io::Error::other)?;
    Ok(log)
}

/// Bypasses the lock of `std`'s standard error, which a blocked write would hold for good.
fn write_line(mut line: &[u8]) {
    while !line.is_empty() {
        match rustix::io::retry_on_intr(|| rustix::io::write(rustix::stdio::stderr(), line)) {
            Ok(written) => line = &line[written..],
            Err(_) => {
                DROPPED.fetch_add(1, Ordering::Relaxed);
                return;
            }
        }
    }
}

impl Log {
    /// Blocks until the queued lines are written, for at most `FLUSH_DEADLINE`.
    pub fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.0.try_send(Entry::Flush(done));
        let _ = flushed.recv_timeout(FLUSH_DEADLINE);
    }
}

/// The subscriber hands over each line in one write.
impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Entry::Line(line.to_vec())).is_err() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
