//! The user's own terminal: raw while we hold it, and put back however we let go.
//!
//! Its descriptors are shared with the user's shell and must stay blocking, so a thread reads and
//! another writes. A terminal that has stopped drawing then holds up neither signals nor pings.

use std::io::{stdin, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc as blocking;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use berth_screen::Size;
use berth_shared::{Error, Result, limits};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, read, write};
use rustix::process::Signal;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;

use super::display::Display;
use crate::output::note;

pub const CTRL_C: u8 = 3;
/// How long the last write may take before the terminal counts as stuck.
const LAST_WRITE_DEADLINE: Duration = Duration::from_secs(5);

/// A panic's message, held back until it can be read.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// The user's terminal in raw mode, with channels for its keys and its finished writes.
pub struct Tty {
    pub display: Display,
    /// What the user types. It closes when the terminal hangs up.
    pub typed: mpsc::Receiver<Vec<u8>>,
    /// One message for each finished write.
    pub written: mpsc::UnboundedReceiver<()>,
    /// `None` ends the writing thread.
    writes: blocking::Sender<Option<Vec<u8>>>,
    writer_gone: blocking::Receiver<()>,
    cooked: Termios,
}

impl Tty {
    /// Makes the user's terminal raw, and starts the threads that do its I/O.
    pub fn take_over(greeting: String) -> Result<Self> {
        let failed = |cause| Error::invalid(format!("cannot set up this terminal: {cause}"));
        let cooked = tcgetattr(stdin()).map_err(failed)?;
        let mut raw = cooked.clone();
        raw.make_raw();
        let (writes, to_write) = blocking::channel();
        let (wrote, written) = mpsc::unbounded_channel();
        let (alive, writer_gone) = blocking::channel::<()>();
        let (keys, typed) = mpsc::channel(1);
        std::thread::spawn(move || {
            write_all(&to_write, &wrote);
            drop(alive);
        });
        let display = Display::new(window(), greeting);
        let tty = Self { display, typed, written, writes, writer_gone, cooked };
        tcsetattr(stdin(), OptionalActions::Now, &raw).map_err(failed)?;
        std::panic::set_hook(Box::new(|panic| {
            *PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string();
        }));
        std::thread::spawn(move || read_all(&keys));
        Ok(tty)
    }

    /// Starts writing what the display has ready. Returns false if that is nothing.
    pub fn start_write(&mut self) -> bool {
        let bytes = self.display.take();
        !bytes.is_empty() && self.writes.send(Some(bytes)).is_ok()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.typed.close();
        let _ = self.writes.send(Some(self.display.leave()));
        let _ = self.writes.send(None);
        let _ = self.writer_gone.recv_timeout(LAST_WRITE_DEADLINE);
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
        if std::thread::panicking() {
            PANIC.lock().unwrap_or_else(PoisonError::into_inner).lines().for_each(note);
        } else {
            drop(std::panic::take_hook());
        }
    }
}

/// The signals that would end the process with the terminal raw.
pub struct Fatal(Vec<(Signal, unix::Signal)>);

impl Fatal {
    /// Catches TERM, HUP, INT and QUIT, so that they no longer end the process.
    pub fn catch() -> Result<Self> {
        let signals = [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT].into_iter();
        signals.map(|signal| Ok((signal, listen(signal)?))).collect::<Result<_>>().map(Self)
    }

    /// Waits for one of the signals, and returns which it was.
    pub async fn caught(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let fired = self.0.iter_mut().find_map(|(signal, deliveries)| {
                deliveries.poll_recv(context).is_ready().then_some(*signal)
            });
            fired.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}

/// Catches a signal, and returns the stream of its deliveries.
pub fn listen(signal: Signal) -> Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal.as_raw())).map_err(Error::internal)
}

/// The window's size, within the limits of a terminal's.
pub fn window() -> Option<Size> {
    let size = tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    let cols = size.ws_col.clamp(*limits::COLS.start(), *limits::COLS.end());
    Some(Size { cols, rows: size.ws_row.min(*limits::ROWS.end()) })
}

fn read_all(keys: &mpsc::Sender<Vec<u8>>) {
    let mut buffer = vec![0; limits::FRAME_DATA_BYTES];
    while let Ok(length @ 1..) = patiently(stdin(), PollFlags::IN, |fd| read(fd, &mut buffer[..])) {
        if keys.blocking_send(buffer[..length].to_vec()).is_err() {
            return;
        }
    }
}

fn write_all(writes: &blocking::Receiver<Option<Vec<u8>>>, wrote: &mpsc::UnboundedSender<()>) {
    while let Ok(Some(bytes)) = writes.recv() {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let Ok(length) = patiently(stdout(), PollFlags::OUT, |fd| write(fd, rest)) else {
                return;
            };
            rest = &rest[length..];
        }
        let _ = wrote.send(());
    }
}

/// Waits even if an earlier program has left the terminal non-blocking.
fn patiently(
    file: impl AsFd,
    ready: PollFlags,
    mut attempt: impl FnMut(BorrowedFd) -> rustix::io::Result<usize>,
) -> rustix::io::Result<usize> {
    loop {
        match attempt(file.as_fd()) {
            Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(&file, ready)], None),
            result => return result,
        }
    }
}
