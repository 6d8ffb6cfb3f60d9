//! The user's own terminal: raw while we hold it, and put back however we let go.

pub mod colours;
pub mod control_key;

use std::io::{self, stdin, stdout};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use berth_screen::Size;
use berth_shared::{Error, Result, limits};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::net::unix::pipe;
use tokio::signal::unix::{self, SignalKind};

use crate::output::note;

pub const CTRL_C: u8 = 3;
/// For a terminal that does not tell its size.
pub const DEFAULT_WINDOW: Size = Size { cols: 80, rows: 24 };
pub const SAVE_TITLE: &str = "\x1b[22;0t";
pub const RESTORE_TITLE: &str = "\x1b[23;0t";
/// How long the last write may take before the terminal counts as stuck.
const LAST_WRITE_DEADLINE: Duration = Duration::from_secs(5);
/// The most that the kernel hands over in one read of a terminal.
const READ_BYTES: usize = 4096;
/// A change of the window's size, and the signals that would end the process with the terminal raw.
const SIGNALS: [Signal; 5] = [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT, Signal::WINCH];

/// A panic's message, held back until it can be read.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// Decides what the user's terminal is sent.
pub trait Picture {
    /// What to write next.
    fn take(&mut self) -> Vec<u8>;
    /// The last bytes to write, which undo every change.
    fn leave(&mut self) -> Vec<u8>;
}

/// Something that has happened on the user's side.
#[derive(Debug, PartialEq, Eq)]
pub enum TtyEvent {
    Input(Vec<u8>),
    /// The terminal has taken a write that had to wait.
    Written,
    Resized,
    /// A signal that asks the process to end. A terminal that is gone counts as SIGHUP.
    Signal(Signal),
}

/// The user's terminal in raw mode. Nothing here blocks, so a terminal that has stopped drawing
/// holds up neither signals nor pings.
pub struct Tty<P: Picture> {
    pub display: P,
    input: pipe::Receiver,
    output: pipe::Sender,
    unwritten: Vec<u8>,
    signals: Vec<(Signal, unix::Signal)>,
    cooked: Termios,
}

impl<P: Picture> Tty<P> {
    /// Catches signals, and then makes the terminal raw.
    pub fn take_over(display: P) -> Result<Self> {
        let tty = Self::open(display)
            .map_err(|cause| Error::invalid(format!("cannot set up this terminal: {cause}")))?;
        std::panic::set_hook(Box::new(|panic| {
            *PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string();
        }));
        Ok(tty)
    }

    fn open(display: P) -> io::Result<Self> {
        let listen = |signal: Signal| unix::signal(SignalKind::from_raw(signal.as_raw()));
        let signals = SIGNALS.into_iter().map(|signal| Ok((signal, listen(signal)?)));
        let signals = signals.collect::<io::Result<_>>()?;
        let input = reopen(&stdin(), OFlags::RDONLY)?;
        let input = pipe::Receiver::from_owned_fd_unchecked(input)?;
        let output = reopen(&stdout(), OFlags::WRONLY)?;
        let output = pipe::Sender::from_owned_fd_unchecked(output)?;
        let cooked = tcgetattr(stdin())?;
        let mut raw = cooked.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self { display, input, output, unwritten: Vec::new(), signals, cooked })
    }

    /// Whether the terminal has yet to take some of what was drawn.
    pub fn is_writing(&self) -> bool {
        !self.unwritten.is_empty()
    }

    /// Writes what the display has ready, unless an earlier write still waits. Returns its length.
    pub fn draw(&mut self) -> usize {
        if self.is_writing() {
            return 0;
        }
        self.unwritten = self.display.take();
        let length = self.unwritten.len();
        // What is left, and any error, is met again in `next`.
        let _ = write_some(&self.output, &mut self.unwritten);
        length
    }

    /// Waits for the next event, which is no input unless `reads`. Safe to cancel.
    pub async fn next(&mut self, reads: bool) -> TtyEvent {
        const HUNG_UP: TtyEvent = TtyEvent::Signal(Signal::HUP);
        let Self { input, output, unwritten, signals, .. } = self;
        let is_writing = !unwritten.is_empty();
        let caught = std::future::poll_fn(|context| {
            let fired = signals.iter_mut().find_map(|(signal, deliveries)| {
                deliveries.poll_recv(context).is_ready().then_some(*signal)
            });
            fired.map_or(Poll::Pending, Poll::Ready)
        });
        let mut buffer = [0; READ_BYTES];
        let read = async {
            loop {
                input.readable().await?;
                if let Some(length) = unless_blocked(input.try_read(&mut buffer))? {
                    return io::Result::Ok(buffer[..length].to_vec());
                }
            }
        };
        let written = async {
            while unless_blocked(output.try_io(|| write_some(output, unwritten)))?.is_none() {
                output.writable().await?;
            }
            io::Result::Ok(())
        };
        tokio::select! {
            signal = caught => match signal {
                Signal::WINCH => TtyEvent::Resized,
                _ => TtyEvent::Signal(signal),
            },
            written = written, if is_writing => written.map_or(HUNG_UP, |()| TtyEvent::Written),
            read = read, if reads => {
                read.ok().filter(|bytes| !bytes.is_empty()).map_or(HUNG_UP, TtyEvent::Input)
            }
        }
    }

    /// Reads until the terminal has answered the query for its colours, or has had its time. An
    /// answer that came after our end would be typed into the user's shell.
    pub async fn take_late_answers(&mut self, colours: &mut colours::Colours) {
        while let Some(until) = colours.awaited_until()
            && let Ok(event) = tokio::time::timeout_at(until, self.next(true)).await
            && tokio::time::Instant::now() < until
        {
            match event {
                TtyEvent::Input(input) => drop(colours.extract(&input)),
                TtyEvent::Signal(_) => return,
                TtyEvent::Written | TtyEvent::Resized => {}
            }
        }
    }
}

impl<P: Picture> Drop for Tty<P> {
    fn drop(&mut self) {
        self.unwritten.extend(self.display.leave());
        let file = &self.output;
        let deadline = Instant::now() + LAST_WRITE_DEADLINE;
        while let Ok(None) = unless_blocked(write_some(file, &mut self.unwritten))
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], left.try_into().ok().as_ref());
        }
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
        if std::thread::panicking() {
            PANIC.lock().unwrap_or_else(PoisonError::into_inner).lines().for_each(note);
        } else {
            drop(std::panic::take_hook());
        }
    }
}

/// Whether standard input and output are both terminals.
pub fn is_interactive() -> bool {
    use std::io::IsTerminal;
    stdin().is_terminal() && stdout().is_terminal()
}

/// The window's size, within the limits of a terminal's.
pub fn window() -> Option<Size> {
    let size = tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0)?;
    let cols = size.ws_col.clamp(*limits::COLS.start(), *limits::COLS.end());
    Some(Size { cols, rows: size.ws_row.min(*limits::ROWS.end()) })
}

/// The status that a shell reports for a process that this signal has ended.
pub fn status_of_signal(number: i32) -> u8 {
    128 + number as u8
}

/// Opens a standard stream's terminal again, without blocking. The stream itself is shared with the
/// user's shell, and must stay blocking.
fn reopen(stream: &impl AsRawFd, access: OFlags) -> rustix::io::Result<OwnedFd> {
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |path: &str| rustix::fs::open(path, flags, Mode::empty());
    // After `su`, the device belongs to another account, and only `/dev/tty` leads to it.
    open(&format!("/proc/self/fd/{}", stream.as_raw_fd())).or_else(|_| open("/dev/tty"))
}

/// Writes and removes the start of `bytes`, until they are empty or the terminal takes no more.
fn write_some(file: &impl AsFd, bytes: &mut Vec<u8>) -> io::Result<()> {
    while !bytes.is_empty() {
        let length = rustix::io::write(file, bytes)?;
        bytes.drain(..length);
    }
    Ok(())
}

/// `None` in place of the error that only means "not now".
fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
