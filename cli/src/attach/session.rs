//! Carries keys one way and output the other, over as many connections as it takes.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use berth_client::{InputWindow, Stream, StreamPosition};
use berth_screen::Size;
use berth_shared::Result;
use berth_shared::frame::{Body, End, View};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::TerminalAttach;
use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::signal::unix;
use tokio::time::Instant;

use super::colours::{self, Colours};
use super::detach::{DetachKey, Scanner};
use super::offers;
use super::tty::{self, CTRL_C, Fatal, Tty};
use crate::link::Link;
use crate::output::count;

/// Input is read this far ahead of the program, so that the detach key works behind a long paste.
const QUEUED_BYTES: usize = 16 << 20;
/// How long a detach waits for what was typed just before it to arrive.
const FLUSH_DEADLINE: Duration = Duration::from_secs(2);
/// Longer than any gap inside one paste.
const PASTE_GAP: Duration = Duration::from_secs(1);

/// Why an attach is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Detached,
    TerminalEnded,
    Signal(Signal),
}

/// Which terminal to attach to, whether to type into it, and the key that detaches.
pub struct Options {
    pub id: TerminalId,
    pub writes: bool,
    pub detach_key: DetachKey,
}

/// Holds the user's terminal, and gives it back when dropped.
pub struct Session {
    options: Options,
    tty: Tty,
    fatal: Fatal,
    resizes: unix::Signal,
    scanner: Scanner,
    colours: Colours,
    last_key: Instant,
    input: InputWindow,
    client_id: ClientId,
    position: StreamPosition,
    /// Whether the server is owed our size and colours, and whether that claims the terminal's.
    view_due: bool,
    claim: bool,
    writing: bool,
    /// Of the link that the user has last been shown.
    offer_version: String,
}

impl Session {
    /// Catches signals and makes the user's terminal raw. It does not attach yet.
    pub fn start(options: Options, greeting: String) -> Result<Self> {
        // Signals are caught first, so that none can end the process with the terminal raw.
        let mut session = Self {
            fatal: Fatal::catch()?,
            resizes: tty::listen(Signal::WINCH)?,
            tty: Tty::take_over(greeting)?,
            scanner: options.detach_key.scanner(),
            colours: Colours::new(),
            last_key: Instant::now(),
            input: InputWindow::default(),
            client_id: ClientId::generate(),
            position: StreamPosition::default(),
            view_due: true,
            claim: true,
            writing: false,
            offer_version: String::new(),
            options,
        };
        if session.options.writes {
            session.tty.display.ask(colours::QUERY);
        }
        Ok(session)
    }

    /// Typed bytes that the terminal is not known to have taken.
    pub fn unsent(&self) -> usize {
        self.input.waiting()
    }

    /// Attaches, and does so again after each lost connection, until the session ends.
    pub async fn run(&mut self, link: &mut Link) -> Result<Ending> {
        let ending = self.stay_attached(link).await;
        if self.options.writes && !matches!(ending, Ok(Ending::Signal(_))) {
            self.take_late_answers().await;
        }
        ending
    }

    /// Answers to the query for colours that came after the end would be typed into the user's shell.
    async fn take_late_answers(&mut self) {
        while let Some(until) = self.colours.awaited_until()
            && let Ok(Some(input)) = tokio::time::timeout_at(until, self.tty.typed.recv()).await
            && Instant::now() < until
        {
            self.colours.extract(&input);
        }
    }

    async fn stay_attached(&mut self, link: &mut Link) -> Result<Ending> {
        loop {
            let mut stream = match self.open(link).await? {
                Continue(stream) => stream,
                Break(ending) => return Ok(ending),
            };
            if let Break(ending) = self.exchange(&mut stream, link).await? {
                return Ok(ending);
            }
            let leave = self.options.detach_key.how_to_leave();
            self.tty.display.set_notice(Some(format!("Connection lost. Reconnecting; {leave}.")));
        }
    }

    /// Attaches, and goes on listening to the user for as long as that takes.
    async fn open(&mut self, link: &mut Link) -> Result<ControlFlow<Ending, Stream>> {
        let params = TerminalAttach {
            client_id: self.options.writes.then(|| self.client_id.clone()),
            resume: self.position.resume(),
            history: Some(false),
            ..TerminalAttach::new(self.options.id.clone())
        };
        let mut attaching = std::pin::pin!(link.attach(params, self.position.has_attached()));
        let stream = loop {
            self.draw();
            tokio::select! {
                stream = &mut attaching => break stream?,
                flow = self.handle_next() => if let Break(ending) = flow {
                    return Ok(Break(ending));
                },
            }
        };
        let attached = &stream.attached;
        let same = !self.position.handle_attached(attached);
        let dropped = self.input.resume(attached.input_seq, same);
        self.tty.display.set_notice(
            (dropped > 0).then(|| {
                format!("The last {} typed may not have arrived.", count(dropped, "byte"))
            }),
        );
        self.view_due = true;
        Ok(Continue(stream))
    }

    /// Runs one stream. `Continue` means that it broke.
    async fn exchange(&mut self, stream: &mut Stream, link: &Link) -> Result<ControlFlow<Ending>> {
        let mut credit_due = false;
        let id = self.options.id.clone();
        let next_offer =
            |after: &str| offers::next(link.clone(), id.clone(), after.to_owned()).fuse();
        let mut offer = Box::pin(next_offer(&self.offer_version));
        loop {
            self.draw();
            // Output counts as consumed once it is drawn, so a slow terminal skips ahead.
            let credit = credit_due && !self.writing;
            credit_due &= !credit;
            self.send_due(stream, credit).await;
            let (drawn, typed) = (!self.writing, self.last_key);
            let mut frame = tokio::select! {
                frame = stream.next(), if drawn => frame,
                Ok((version, offered)) = &mut offer => {
                    offer.set(next_offer(&version));
                    self.offer_version = version;
                    self.tty.display.set_link(offered);
                    continue;
                }
                flow = self.handle_next() => match flow {
                    Continue(()) => {
                        // A notice stays until the next key.
                        if self.last_key != typed {
                            self.tty.display.set_notice(None);
                        }
                        continue;
                    }
                    Break(ending) => {
                        if ending == Ending::Detached {
                            let _ = tokio::time::timeout(FLUSH_DEADLINE, self.flush(stream)).await;
                        }
                        return Ok(Break(ending));
                    }
                },
            };
            // All that has arrived is drawn in one write.
            loop {
                match frame {
                    None | Some(Body::End(End::Interrupted)) => return Ok(Continue(())),
                    Some(Body::End(End::Ended)) => return Ok(Break(Ending::TerminalEnded)),
                    Some(Body::End(End::Refused { error })) => return Err(error),
                    Some(body) => {
                        credit_due |= body.credit_cost() > 0;
                        self.apply(body);
                    }
                }
                let Some(next) = stream.next().now_or_never() else { break };
                frame = next;
            }
        }
    }

    fn apply(&mut self, body: Body) {
        self.position.handle_frame(&body);
        let display = &mut self.tty.display;
        match body {
            Body::Output { data, .. } => display.output(&data),
            Body::SnapshotBegin { size, .. } => {
                display.begin_snapshot(Size { cols: size.cols, rows: size.rows });
            }
            Body::SnapshotData(data) => display.snapshot_data(&data),
            Body::SnapshotEnd => display.end_snapshot(),
            Body::InputAck { seq } => self.input.acknowledge(seq),
            _ => {}
        }
    }

    /// A send fails only when the connection has ended, which the next read finds out.
    async fn send_due(&mut self, stream: &Stream, credit: bool) {
        if credit {
            let _ = stream.credit().await;
        }
        let window = self.tty.display.window().filter(|_| self.options.writes);
        if let Some(Size { cols, rows }) = window.filter(|_| self.view_due) {
            let (cols, rows, claim) = (cols.into(), rows.into(), self.claim);
            let theme = self.colours.theme();
            if stream.send(Body::View(View { cols, rows, claim, theme })).await.is_ok() {
                (self.view_due, self.claim) = (false, false);
            }
        }
        while let Some(frame) = self.input.next_frame() {
            let _ = stream.send(frame).await;
        }
    }

    async fn flush(&mut self, stream: &mut Stream) {
        while self.input.waiting() > 0 {
            self.send_due(stream, false).await;
            match stream.next().await {
                Some(Body::InputAck { seq }) => self.input.acknowledge(seq),
                Some(_) => {}
                None => return,
            }
        }
    }

    fn draw(&mut self) {
        self.writing = self.writing || self.tty.start_write();
    }

    /// Handles the next thing that happens on the user's side. Safe to cancel.
    async fn handle_next(&mut self) -> ControlFlow<Ending> {
        const HUNG_UP: ControlFlow<Ending> = Break(Ending::Signal(Signal::HUP));
        tokio::select! {
            signal = self.fatal.caught() => return Break(Ending::Signal(signal)),
            _ = self.resizes.recv() => {
                // The size stays with another viewer who has taken it, until this one types.
                self.claim |= self.tty.display.fits();
                self.view_due = true;
                self.tty.display.resize(tty::window());
            }
            written = self.tty.written.recv() => match written {
                Some(()) => self.writing = false,
                None => return HUNG_UP,
            },
            keys = self.tty.typed.recv(), if self.input.waiting() < QUEUED_BYTES => {
                return keys.map_or(HUNG_UP, |keys| self.on_input(&keys));
            }
            keys = self.colours.overdue_keys() => return self.on_keys(&keys),
        }
        Continue(())
    }

    fn on_input(&mut self, input: &[u8]) -> ControlFlow<Ending> {
        let theme = self.colours.theme();
        let keys = &self.colours.extract(input);
        self.view_due |= self.colours.theme() != theme;
        if keys.is_empty() { Continue(()) } else { self.on_keys(keys) }
    }

    fn on_keys(&mut self, keys: &[u8]) -> ControlFlow<Ending> {
        if std::mem::replace(&mut self.last_key, Instant::now()).elapsed() > PASTE_GAP {
            self.scanner.pause();
        }
        let detach = self.scanner.find(keys);
        if self.options.writes {
            self.input.push(&keys[..detach.unwrap_or(keys.len())]);
        }
        let interrupted = !self.options.writes && keys.contains(&CTRL_C);
        if detach.is_some() || interrupted { Break(Ending::Detached) } else { Continue(()) }
    }
}
