//! Carries keys one way and output the other, over as many connections as it takes.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use berth_client::Stream;
use berth_shared::Result;
use berth_shared::frame::{Body, End};
use berth_shared::ids::TerminalId;
use berth_shared::methods::ServerPing;
use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::time::Instant;

use super::detach::{DetachKey, Scanner};
use super::display::Display;
use crate::link::Link;
use crate::offers;
use crate::tty::colours::{self, Colours};
use crate::tty::{self, CTRL_C, Tty, TtyEvent};
use crate::viewer::{FLUSH_DEADLINE, QUEUED_INPUT_BYTES, Update, Viewer};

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
    /// Whether the terminal's history is written to the user's scrollback first.
    pub history: bool,
}

/// Holds the user's terminal, and gives it back when dropped.
pub struct Session {
    options: Options,
    tty: Tty<Display>,
    viewer: Viewer,
    scanner: Scanner,
    colours: Colours,
    last_key: Instant,
    /// Of the link that the user has last been shown.
    offer_version: String,
}

impl Session {
    /// Catches signals and makes the user's terminal raw. It does not attach yet.
    pub fn start(options: Options, greeting: String) -> Result<Self> {
        let mut display = Display::new(tty::window(), greeting, options.history);
        if options.writes {
            display.ask(colours::QUERY);
            display.expect_resize();
        }
        Ok(Self {
            tty: Tty::take_over(display)?,
            viewer: Viewer::new(options.id.clone(), options.writes, options.history),
            scanner: options.detach_key.scanner(),
            colours: Colours::new(),
            last_key: Instant::now(),
            offer_version: String::new(),
            options,
        })
    }

    /// Typed bytes that the terminal is not known to have taken.
    pub fn unsent(&self) -> usize {
        self.viewer.unsent()
    }

    /// Attaches, and does so again after each lost connection, until the session ends.
    pub async fn run(&mut self, link: &mut Link) -> Result<Ending> {
        let ending = self.stay_attached(link).await;
        if matches!(ending, Ok(Ending::Detached)) {
            // The answer comes after the server has learnt of the detach, and handed the size on.
            let _ = tokio::time::timeout(FLUSH_DEADLINE, link.client.call(ServerPing {})).await;
        }
        if self.options.writes && !matches!(ending, Ok(Ending::Signal(_))) {
            self.tty.take_late_answers(&mut self.colours).await;
        }
        ending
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
        }
    }

    /// Attaches, and goes on listening to the user for as long as that takes.
    async fn open(&mut self, link: &mut Link) -> Result<ControlFlow<Ending, Stream>> {
        let params = self.viewer.attach_params();
        let mut attaching = std::pin::pin!(link.attach(params, self.viewer.has_attached()));
        let stream = loop {
            self.tty.draw();
            tokio::select! {
                stream = &mut attaching => break stream?,
                flow = self.handle_next() => if let Break(ending) = flow {
                    return Ok(Break(ending));
                },
            }
        };
        self.tty.display.set_notice(self.viewer.handle_attached(&stream.attached));
        Ok(Continue(stream))
    }

    /// Runs one stream. `Continue` means that another is needed.
    async fn exchange(&mut self, stream: &mut Stream, link: &Link) -> Result<ControlFlow<Ending>> {
        let id = self.options.id.clone();
        let next_offer =
            |after: &str| offers::next(link.clone(), id.clone(), after.to_owned()).fuse();
        let mut offer = Box::pin(next_offer(&self.offer_version));
        loop {
            self.tty.draw();
            // Output counts as consumed once it is drawn, so a slow terminal skips ahead.
            let drawn = !self.tty.is_writing();
            if drawn {
                self.viewer.give_credit(stream).await;
            }
            self.viewer.send_due(stream, self.tty.display.window(), self.colours.theme()).await;
            let typed = self.last_key;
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
                            let flushing = self.viewer.flush(stream);
                            let _ = tokio::time::timeout(FLUSH_DEADLINE, flushing).await;
                        }
                        return Ok(Break(ending));
                    }
                },
            };
            // All that has arrived is drawn in one write.
            loop {
                match frame {
                    None | Some(Body::End(End::Interrupted)) => {
                        let leave = self.options.detach_key.how_to_leave();
                        let notice = format!("Connection lost. Reconnecting; {leave}.");
                        self.tty.display.set_notice(Some(notice));
                        return Ok(Continue(()));
                    }
                    Some(Body::End(End::Ended)) => return Ok(Break(Ending::TerminalEnded)),
                    Some(Body::End(End::Refused { error })) => return Err(error),
                    Some(body) => match self.viewer.handle_frame(body) {
                        Some(Update::Output(data)) => self.tty.display.output(&data),
                        Some(Update::Screen { screen, has_history }) => {
                            self.tty.display.show(*screen, has_history);
                        }
                        None => {}
                    },
                }
                let Some(next) = stream.next().now_or_never() else { break };
                frame = next;
            }
        }
    }

    /// Handles the next thing that happens on the user's side. Safe to cancel.
    async fn handle_next(&mut self) -> ControlFlow<Ending> {
        let event = tokio::select! {
            event = self.tty.next(self.viewer.unsent() < QUEUED_INPUT_BYTES) => event,
            keys = self.colours.overdue_keys() => return self.on_keys(&keys),
        };
        match event {
            TtyEvent::Signal(signal) => return Break(Ending::Signal(signal)),
            TtyEvent::Resized => {
                // The size stays with another viewer who has taken it, until this one types.
                if self.tty.display.fits() {
                    self.viewer.claim_size();
                }
                self.tty.display.resize(tty::window());
            }
            TtyEvent::Written => {}
            TtyEvent::Input(input) => {
                let keys = self.colours.extract(&input);
                if !keys.is_empty() {
                    return self.on_keys(&keys);
                }
            }
        }
        Continue(())
    }

    fn on_keys(&mut self, keys: &[u8]) -> ControlFlow<Ending> {
        if std::mem::replace(&mut self.last_key, Instant::now()).elapsed() > PASTE_GAP {
            self.scanner.pause();
        }
        let detach = self.scanner.find(keys);
        self.viewer.type_in(&keys[..detach.unwrap_or(keys.len())]);
        let interrupted = !self.options.writes && keys.contains(&CTRL_C);
        if detach.is_some() || interrupted { Break(Ending::Detached) } else { Continue(()) }
    }
}
