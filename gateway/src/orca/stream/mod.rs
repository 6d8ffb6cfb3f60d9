//! Drives one terminal stream between a worker and one of Orca's clients.

mod form;
mod relay;
#[cfg(test)]
mod tests;
mod text;
mod upstream;

use std::time::Duration;

use berth_shared::frame::{Body, End};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::{TerminalAttach, TerminalResize};
use berth_shared::terminal::Size;
use berth_shared::{Code, Error};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Instant;

pub(super) use self::form::Form;
use self::form::Piece;
use self::relay::{Down, Relay};
use self::upstream::Upstream;
use super::line::Line;
use super::native::NativeClient;
use super::wire::envelope::Failure;
use super::wire::frame::Command;
use super::{Result, displays};

/// Output that a client has not drawn, behind which an echo waits: a third of a second at 50 KB/s.
/// Orca's clients acknowledge within 4 ms of drawing.
const WINDOW: u32 = 16 * 1024;
/// A longer snapshot with history gives way to typing, since its terminal's echo cannot pass it.
const LONG_SNAPSHOT_BYTES: usize = 24 * 1024;
/// After this long without a key, a history that gave way to typing is sent again.
const TYPING_PAUSE: Duration = Duration::from_secs(1);
/// Between attempts to attach to a worker, or to read a last screen, that is out of reach.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long the last input of a client that has left may take to reach the worker.
const LAST_INPUT_TIMEOUT: Duration = Duration::from_secs(30);

/// Each command keeps its room in the socket's inbox until it is taken. Dropped, it ends the
/// stream.
pub(super) type Commands = mpsc::UnboundedSender<(Command, OwnedSemaphorePermit)>;

/// One client's view of one terminal: its relay, and the connections on both sides of it.
pub(super) struct Stream {
    native: NativeClient,
    line: Line,
    /// The id of the request that its events answer.
    request: String,
    form: Form,
    terminal: TerminalId,
    client: ClientId,
    relay: Relay,
    commands: mpsc::UnboundedReceiver<(Command, OwnedSemaphorePermit)>,
    /// Until when the user counts as typing.
    typing_until: Instant,
    /// A history gave way to typing, and attaches leave it out until there is a pause.
    owes_history: bool,
    /// It is a phone's, which shows the terminal at a desktop's size.
    is_desktop_mode: bool,
}

enum Link {
    Attaching(BoxFuture<'static, berth_shared::Result<Upstream>>),
    Attached(Box<Upstream>),
    /// The terminal has ended and keeps its pane. This attaches again if it is restarted.
    Ended(BoxFuture<'static, berth_shared::Result<Upstream>>),
    Over,
}

enum Step {
    Attach(berth_shared::Result<Upstream>),
    Frame(Option<Body>),
}

impl Link {
    /// Safe to cancel.
    async fn step(&mut self) -> Step {
        match self {
            Self::Attaching(attach) | Self::Ended(attach) => Step::Attach(attach.await),
            Self::Attached(upstream) => Step::Frame(upstream.turn().await),
            Self::Over => std::future::pending().await,
        }
    }
}

impl Stream {
    pub fn new(
        native: &NativeClient,
        line: &Line,
        request: &str,
        form: Form,
        terminal: TerminalId,
        viewport: Option<Size>,
    ) -> (Self, Commands) {
        let typing = Body::Input { seq: 0, data: Default::default() };
        let may_write = native.session.grant.permit_frame(&typing).is_ok();
        let acks = matches!(form, Form::Multiplexed { acks: true, .. });
        let is_desktop_mode = form.is_phone() && native.adapter.displays.is_desktop(&terminal);
        let viewport = viewport.filter(|_| !is_desktop_mode);
        native.adapter.pastes.note_use(native, &terminal);
        let (relay, client) = (Relay::new(viewport, acks, may_write), ClientId::generate());
        let (sender, commands) = mpsc::unbounded_channel();
        let (native, line, request) = (native.clone(), line.clone(), request.to_owned());
        let stream = Self {
            native,
            line,
            request,
            form,
            terminal,
            client,
            relay,
            commands,
            typing_until: Instant::now(),
            owes_history: false,
            is_desktop_mode,
        };
        (stream, sender)
    }

    /// Runs until the terminal has gone, or the client has.
    pub async fn run(mut self) -> Result<()> {
        let (native, id, viewport) =
            (self.native.clone(), self.terminal.clone(), self.relay.viewport());
        // The size comes first, so that the first snapshot fits. Whoever may not set it is held.
        let is_phone = self.form.is_phone();
        let mut link = Link::Attaching(self.attach(async move {
            match viewport {
                Some(_) if is_phone => _ = displays::fit(&native, &id, viewport).await,
                Some(Size { cols, rows }) => {
                    _ = native
                        .call(TerminalResize { id, cols: cols.into(), rows: rows.into() })
                        .await;
                }
                None => {}
            }
            Ok(())
        }));
        let (mut sending, mut is_first, mut is_troubled) = (None, true, false);
        let mut is_sending_history = false;
        loop {
            if sending.is_none() {
                let down = self.relay.poll_down();
                is_sending_history = !is_first && down.as_ref().is_some_and(is_long_history);
                sending = down.map(|down| {
                    self.send(self.form.render(down, &mut is_first, self.is_desktop_mode))
                });
            }
            match &mut link {
                Link::Over if sending.is_none() => break,
                Link::Attached(upstream) if !upstream.is_flushed() => {}
                // A client drops an unfinished snapshot when the next begins.
                Link::Attached(_)
                    if is_sending_history
                        && Instant::now() < self.typing_until
                        && self.relay.may_abandon_snapshot() =>
                {
                    sending = None;
                    self.relay.abandon_snapshot();
                    self.owes_history = true;
                    link = Link::Attaching(self.attach(async { Ok(()) }));
                }
                Link::Attached(_) | Link::Ended(_)
                    if sending.is_none() && self.relay.wants_snapshot() =>
                {
                    link = Link::Attaching(self.attach(async { Ok(()) }));
                }
                Link::Attached(upstream) => self.pass_up(upstream)?,
                _ => {}
            }
            // An attach that is under way would take the redraw for its own, and bring no history.
            let may_fetch_history = self.owes_history && !matches!(link, Link::Attaching(_));
            tokio::select! {
                command = self.commands.recv() => match command {
                    Some((command, _)) => {
                        if matches!(command, Command::Input(_)) {
                            self.typing_until = Instant::now() + TYPING_PAUSE;
                            self.native.adapter.pastes.note_use(&self.native, &self.terminal);
                        }
                        self.relay.handle_command(command);
                    }
                    None => {
                        let _ = tokio::time::timeout(LAST_INPUT_TIMEOUT, self.pass_last_input(link)).await;
                        return Ok(());
                    }
                },
                Some(()) = OptionFuture::from(sending.as_mut()) => sending = None,
                () = tokio::time::sleep_until(self.typing_until), if may_fetch_history => {
                    self.owes_history = false;
                    self.relay.redraw();
                }
                () = self.native.adapter.displays.toggled(&self.terminal, self.is_desktop_mode), if is_phone => {
                    self.is_desktop_mode = !self.is_desktop_mode;
                    self.relay.follow_size();
                }
                step = link.step() => self.take(step, &mut link, &mut is_troubled)?,
            }
        }
        if let Form::Multiplexed { number, .. } = self.form {
            self.line.event(&self.request, &json!({ "type": "end", "streamId": number })).await;
        }
        Ok(())
    }

    fn take(&mut self, step: Step, link: &mut Link, is_troubled: &mut bool) -> Result<()> {
        let pause = || tokio::time::sleep(RETRY_PAUSE).map(Ok);
        *link = match (step, &*link) {
            (Step::Attach(Ok(upstream)), _) => {
                self.relay.handle_attached(&upstream.attached);
                *is_troubled = false;
                Link::Attached(Box::new(upstream))
            }
            (Step::Attach(Err(Error { code: Code::TerminalClosed, .. })), _) => Link::Over,
            (Step::Attach(Err(error)), _) if is_transient(&error) => {
                if !std::mem::replace(is_troubled, true) {
                    self.relay.report(&error.message);
                }
                Link::Attaching(self.attach(pause()))
            }
            (
                Step::Attach(Err(error)) | Step::Frame(Some(Body::End(End::Refused { error }))),
                _,
            ) => {
                return Err(Failure::of_terminal(error));
            }
            (Step::Frame(Some(Body::End(End::Interrupted))), _) => {
                Link::Attaching(self.attach(pause()))
            }
            (Step::Frame(Some(Body::End(End::Ended))), Link::Attached(upstream))
                if matches!(self.form, Form::Multiplexed { .. }) =>
            {
                let (native, id) = (self.native.clone(), self.terminal.clone());
                let ended = upstream.attached.incarnation;
                Link::Ended(
                    self.attach(async move { upstream::restarted(&native, &id, ended).await }),
                )
            }
            (Step::Frame(Some(Body::End(_))), _) => Link::Over,
            (Step::Frame(body), _) => {
                body.into_iter().for_each(|body| self.relay.handle_frame(body));
                return Ok(());
            }
        };
        Ok(())
    }

    /// Attaches once `first` has succeeded.
    fn attach(
        &mut self,
        first: impl Future<Output = berth_shared::Result<()>> + Send + 'static,
    ) -> BoxFuture<'static, berth_shared::Result<Upstream>> {
        let attach = TerminalAttach {
            client_id: Some(self.client.clone()),
            resume: self.relay.resume(),
            window: Some(WINDOW),
            history: Some(!self.owes_history),
            ..TerminalAttach::new(self.terminal.clone())
        };
        let native = self.native.clone();
        Box::pin(async move {
            first.await?;
            Upstream::attach(&native, attach).await
        })
    }

    fn pass_up(&mut self, upstream: &mut Upstream) -> Result<()> {
        if upstream.is_flushed() {
            while let Some(body) = self.relay.poll_up() {
                self.native.session.grant.permit_frame(&body)?;
                upstream.send(body);
            }
        }
        Ok(())
    }

    async fn pass_last_input(&mut self, mut link: Link) -> Result<()> {
        while self.relay.has_input() && matches!(link, Link::Attaching(_) | Link::Attached(_)) {
            if let Link::Attached(upstream) = &mut link {
                self.pass_up(upstream)?;
            }
            self.take(link.step().await, &mut link, &mut true)?;
        }
        Ok(())
    }

    fn send(&self, pieces: Vec<Piece>) -> BoxFuture<'static, ()> {
        let is_typing = Instant::now() < self.typing_until;
        let line = if is_typing { self.line.with_own_turn() } else { self.line.clone() };
        let request = self.request.clone();
        Box::pin(async move {
            for piece in pieces {
                match piece {
                    Piece::Event(event) => line.event(&request, &event).await,
                    Piece::Frame(frame) => line.frame(&frame).await,
                }
            }
        })
    }
}

fn is_long_history(down: &Down) -> bool {
    matches!(down, Down::Snapshot { text, history: true, request: None, .. } if text.len() > LONG_SNAPSHOT_BYTES)
}

fn is_transient(error: &Error) -> bool {
    matches!(
        error.code,
        Code::Busy | Code::Timeout | Code::WorkerUnreachable | Code::StorageStalled
    )
}
