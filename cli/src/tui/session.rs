//! The loop that joins the user's terminal, the apps and the hosts.

use std::time::Duration;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use futures_util::FutureExt;
use futures_util::future::{Fuse, LocalBoxFuture};
use rustix::process::Signal;
use tokio::time::{Instant, timeout};

use super::app::Options;
use super::attention::Attention;
use super::draw::{self, display::Display};
use super::keyboard::{Keyboard, sleep_until};
use super::open_hosts::OpenHosts;
use super::pane::Pane;
use super::routing;
use crate::link::Link;
use crate::offers::{self, Offered};
use crate::tty::{self, DEFAULT_WINDOW, Tty, TtyEvent, colours};
use crate::viewer::{FLUSH_DEADLINE, QUEUED_INPUT_BYTES};

/// How long input waits for the terminal that it is meant for to open.
const HOLD_TIMEOUT: Duration = Duration::from_secs(5);
/// Someone who has not typed for this long has seen that their terminal did not open.
const TYPING_PAUSE: Duration = Duration::from_millis(700);
/// After a frame of more bytes than this, the next waits for [`FRAME_PAUSE`]. So a flood costs at most
/// some 120 frames a second, and an echo is drawn at once.
const LARGE_FRAME_BYTES: usize = 512;
const FRAME_PAUSE: Duration = Duration::from_millis(8);
/// For this long after a key, any frame may be its answer, and none waits.
const ANSWER_TIME: Duration = Duration::from_millis(50);
/// Bells, notifications and copies that may wait for a terminal that has stopped drawing.
const PASSED_ON_BYTES: usize = 32 << 20;
/// How soon a connection that had no room is tried again: about a frame's time.
const CONGESTION_PAUSE: Duration = Duration::from_millis(20);

type NextOffer = Fuse<LocalBoxFuture<'static, Result<(String, Option<Offered>)>>>;

/// Holds the user's terminal, and gives it back when dropped.
pub struct Session {
    tty: Tty<Display>,
    keyboard: Keyboard,
    hosts: OpenHosts,
    attention: Attention,
    /// The terminal that the shown host has been told has the focus. Its offers are followed.
    followed: Option<TerminalId>,
    offer: NextOffer,
    /// No frame is drawn before this time, unless the user types.
    next_frame: Option<Instant>,
    typed_at: Option<Instant>,
    /// Since when the oldest input has been waiting.
    held_since: Option<Instant>,
}

impl Session {
    /// Catches signals, makes the user's terminal raw, and starts following the workspace.
    pub fn start(options: Options, link: Link) -> Result<Self> {
        let window = tty::window().unwrap_or(DEFAULT_WINDOW);
        let mut display = Display::new(window);
        display.send(colours::QUERY.as_bytes());
        Ok(Self {
            tty: Tty::take_over(display)?,
            keyboard: Keyboard::new(),
            hosts: OpenHosts::new(options, window, link),
            attention: Attention::default(),
            followed: None,
            offer: Fuse::terminated(),
            next_frame: None,
            typed_at: None,
            held_since: None,
        })
    }

    /// Typed bytes that terminals are not known to have taken.
    pub fn unsent(&self) -> usize {
        self.hosts.unsent()
    }

    /// Runs until the user detaches, or until the signal that it returns.
    pub async fn run(&mut self) -> Result<Option<Signal>> {
        let ending = loop {
            let has_typed = self.handle_inputs();
            self.send_due();
            if has_typed && !self.hosts.shown.app.focused_pane().is_some_and(Pane::is_predicting) {
                // Lets the connection's task write the keys before anything is drawn. On a slow
                // link the user waits for the prediction instead.
                tokio::task::yield_now().await;
            }
            if self.hosts.shown.app.is_detached {
                let _ = timeout(FLUSH_DEADLINE, self.hosts.finish()).await;
                break Ok(None);
            }
            self.draw();
            match self.handle_next().await {
                Ok(None) => {}
                Ok(Some(signal)) => return Ok(Some(signal)),
                Err(error) => break Err(error),
            }
        };
        self.tty.take_late_answers(&mut self.keyboard.colours).await;
        ending
    }

    /// Returns whether there was any input to act on.
    fn handle_inputs(&mut self) -> bool {
        let count = self.keyboard.inputs.len();
        loop {
            let app = &mut self.hosts.shown.app;
            let next = self.keyboard.inputs.pop_front_if(|it| !app.holds(it) && !app.is_detached);
            let Some(input) = next else { break };
            self.attention.handle_input(&input);
            routing::handle(app, input);
            if self.hosts.switch_if_asked() {
                self.followed = None;
                self.offer = Fuse::terminated();
            }
            self.held_since = None;
            self.next_frame = None;
            self.typed_at = Some(Instant::now());
        }
        let inputs = &self.keyboard.inputs;
        self.held_since = inputs.front().map(|_| self.held_since.unwrap_or_else(Instant::now));
        inputs.len() < count
    }

    fn send_due(&mut self) {
        self.hosts.send_due(self.keyboard.theme());
        for seen in self.attention.take_seen(&self.hosts.shown.app) {
            self.hosts.report_seen(seen);
        }
        let shown = &mut self.hosts.shown;
        let may_follow = !shown.app.is_offline && !shown.app.options.is_read_only;
        let focus = shown.app.navigator.focus.as_ref().filter(|_| may_follow);
        if self.followed.as_ref() != focus && shown.has_started() {
            self.followed = focus.cloned();
            shown.app.is_chrome_stale |= shown.app.offer.take().is_some();
            tokio::spawn(shown.tell_focus());
            self.follow_offers(String::new());
        }
    }

    fn follow_offers(&mut self, after: String) {
        let followed = self.hosts.shown.link.clone().zip(self.followed.clone());
        let next = followed.map(|(link, id)| offers::next(link, id, after));
        self.offer = next.map_or(Fuse::terminated(), |next| next.boxed_local().fuse());
    }

    /// Draws a frame, unless the terminal is still busy with the last.
    fn draw(&mut self) {
        let app = &mut self.hosts.shown.app;
        let now = Instant::now();
        self.next_frame.take_if(|at| *at <= now);
        if self.tty.is_writing() || self.next_frame.is_some() {
            if app.passed_on.len() > PASSED_ON_BYTES {
                app.passed_on.clear();
            }
            return;
        }
        draw::frame(app, &mut self.tty.display, now);
        let is_large = self.tty.draw() > LARGE_FRAME_BYTES;
        // The frames that lead up to the first screen do not hold it up.
        let may_answer = self.typed_at.is_some_and(|at| now < at + ANSWER_TIME);
        self.next_frame = (is_large && app.has_screen() && !may_answer).then(|| now + FRAME_PAUSE);
        self.hosts.shown.handle_drawn();
    }

    /// Waits for the next thing to happen, and applies it. Returns a signal that ends the client.
    async fn handle_next(&mut self) -> Result<Option<Signal>> {
        let app = &self.hosts.shown.app;
        let reads = self.keyboard.has_room() && app.unsent() < QUEUED_INPUT_BYTES;
        let shown = app.layout.panes.iter().filter_map(|it| app.panes.get(&it.id));
        let held_frame = shown.filter_map(|pane| pane.redraw_at()).min();
        let was_dropping = app.is_dropping_keys;
        let pause_at = self.typed_at.filter(|_| was_dropping).map(|at| at + TYPING_PAUSE);
        let redraw_at = self.next_frame.or(held_frame).filter(|_| !self.tty.is_writing());
        let resend_at = self.hosts.is_congested().then(|| Instant::now() + CONGESTION_PAUSE);
        tokio::select! {
            event = self.tty.next(reads) => match event {
                TtyEvent::Input(bytes) => self.keyboard.feed(&bytes),
                TtyEvent::Written => {}
                TtyEvent::Resized => {
                    let window = tty::window().unwrap_or(DEFAULT_WINDOW);
                    self.tty.display.resize(window);
                    self.hosts.shown.app.resize(window);
                }
                TtyEvent::Signal(signal) => return Ok(Some(signal)),
            },
            polled = std::future::poll_fn(|context| self.hosts.poll(context)) => {
                polled?;
                if self.hosts.shown.app.is_dropping_keys && !was_dropping {
                    self.forget_inputs();
                }
            }
            Ok((version, offered)) = &mut self.offer => {
                self.follow_offers(version);
                self.hosts.shown.app.offer = offered;
                self.hosts.shown.app.is_chrome_stale = true;
            }
            () = self.keyboard.wait_for_held(reads) => {}
            () = sleep_until(redraw_at) => {}
            () = sleep_until(resend_at) => {}
            () = sleep_until(self.held_since.map(|since| since + HOLD_TIMEOUT)) => {
                self.hosts.shown.app.give_up_waiting();
                self.forget_inputs();
            }
            () = sleep_until(pause_at) => {
                self.hosts.shown.app.is_dropping_keys = false;
            }
        }
        Ok(None)
    }

    /// Drops the input that has waited for a terminal, commands included, and starts the wait for a
    /// pause in the typing.
    fn forget_inputs(&mut self) {
        self.keyboard.inputs.clear();
        self.typed_at = Some(Instant::now());
    }
}
