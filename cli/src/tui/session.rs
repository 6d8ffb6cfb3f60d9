//! The loop that joins the user's terminal, the app and the server.

use std::time::Duration;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::WorkspaceFocus;
use futures_util::future::{Fuse, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rustix::process::Signal;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::app::{App, Options, RequestNumber};
use super::attention::Attention;
use super::connection::{self, News};
use super::draw::{self, display::Display};
use super::keyboard::{Keyboard, sleep_until};
use super::request::Outcome;
use super::routing;
use super::streams::Streams;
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

type NextOffer = Fuse<LocalBoxFuture<'static, Result<(String, Option<Offered>)>>>;

/// Holds the user's terminal, and gives it back when dropped.
pub struct Session {
    tty: Tty<Display>,
    keyboard: Keyboard,
    app: App,
    attention: Attention,
    link: Link,
    news: mpsc::Receiver<News>,
    streams: Streams,
    calls: FuturesUnordered<LocalBoxFuture<'static, (RequestNumber, Result<Outcome>)>>,
    /// The terminal that the server has been told has the focus. Its offers are followed.
    followed: Option<TerminalId>,
    offer: NextOffer,
    /// Dropped once the first screen has been drawn.
    first_screen: Option<oneshot::Sender<()>>,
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
        let (first_screen, drawn) = oneshot::channel();
        Ok(Self {
            tty: Tty::take_over(display)?,
            keyboard: Keyboard::new(),
            app: App::new(options, window),
            news: connection::follow(link.clone(), drawn),
            link,
            attention: Attention::default(),
            streams: Streams::default(),
            calls: FuturesUnordered::new(),
            followed: None,
            offer: Fuse::terminated(),
            first_screen: Some(first_screen),
            next_frame: None,
            typed_at: None,
            held_since: None,
        })
    }

    /// Typed bytes that terminals are not known to have taken.
    pub fn unsent(&self) -> usize {
        self.app.unsent()
    }

    /// Runs until the user detaches, or until the signal that it returns.
    pub async fn run(&mut self) -> Result<Option<Signal>> {
        let ending = loop {
            let has_typed = self.handle_inputs();
            self.send_due().await;
            if has_typed {
                // Lets the connection's task write the keys before anything is drawn.
                tokio::task::yield_now().await;
            }
            if self.app.is_detached {
                let _ = timeout(FLUSH_DEADLINE, self.finish()).await;
                break Ok(None);
            }
            if self.draw() {
                self.streams.give_credit(&mut self.app).await;
            }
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
        let inputs = &mut self.keyboard.inputs;
        while let Some(input) =
            inputs.pop_front_if(|it| !self.app.holds(it) && !self.app.is_detached)
        {
            self.attention.handle_input(&input);
            routing::handle(&mut self.app, input);
            self.held_since = None;
            self.next_frame = None;
            self.typed_at = Some(Instant::now());
        }
        self.held_since = inputs.front().map(|_| self.held_since.unwrap_or_else(Instant::now));
        inputs.len() < count
    }

    async fn send_due(&mut self) {
        self.app.report_focus_change();
        self.app.drop_hidden_panes();
        self.streams.sync(&mut self.app, &self.link.client, self.keyboard.theme()).await;
        for (number, request) in self.app.requests.drain(..) {
            let call = request.perform(self.link.clone()).map(move |outcome| (number, outcome));
            self.calls.push(call.boxed_local());
        }
        for seen in self.attention.take_seen(&self.app) {
            let client = self.link.client.clone();
            tokio::spawn(async move { client.call(seen).await });
        }
        let may_follow = !self.app.is_offline && !self.app.options.is_read_only;
        let focus = self.app.navigator.focus.as_ref().filter(|_| may_follow);
        if self.followed.as_ref() != focus && self.first_screen.is_none() {
            self.followed = focus.cloned();
            self.app.is_chrome_stale |= self.app.offer.take().is_some();
            self.follow_offers(String::new());
            tokio::spawn(self.tell_focus());
        }
    }

    fn follow_offers(&mut self, after: String) {
        let next = self.followed.clone().map(|id| offers::next(self.link.clone(), id, after));
        self.offer = next.map_or(Fuse::terminated(), |next| next.boxed_local().fuse());
    }

    /// Makes the focused terminal the one that the next client starts at. A failure changes no more
    /// than that.
    fn tell_focus(&self) -> impl Future<Output = ()> + use<> {
        let client = self.link.client.clone();
        let focus = self.app.navigator.focus.clone();
        async move {
            if let Some(id) = focus {
                let _ = client.call(WorkspaceFocus { id }).await;
            }
        }
    }

    /// Lets input and calls that are on their way arrive, and lets go of the terminals.
    async fn finish(&mut self) {
        if !self.app.is_offline {
            self.streams.flush(&mut self.app).await;
            self.streams.clear();
            self.tell_focus().await;
            while self.calls.next().await.is_some() {}
        }
    }

    /// Draws a frame, unless the terminal is still busy with the last. Returns whether it did.
    fn draw(&mut self) -> bool {
        let now = Instant::now();
        self.next_frame.take_if(|at| *at <= now);
        if self.tty.is_writing() || self.next_frame.is_some() {
            if self.app.passed_on.len() > PASSED_ON_BYTES {
                self.app.passed_on.clear();
            }
            return false;
        }
        draw::frame(&mut self.app, &mut self.tty.display, now);
        let is_large = self.tty.draw() > LARGE_FRAME_BYTES;
        let has_screen = self.app.focused_pane().is_some_and(|pane| pane.screen().is_some());
        // The frames that lead up to the first screen do not hold it up.
        let may_answer = self.typed_at.is_some_and(|at| now < at + ANSWER_TIME);
        self.next_frame = (is_large && has_screen && !may_answer).then(|| now + FRAME_PAUSE);
        let is_settled =
            self.app.navigator.focus.is_none() && !self.app.navigator.outline.workspace.loading;
        self.first_screen.take_if(|_| has_screen || is_settled);
        true
    }

    /// Waits for the next thing to happen, and applies it. Returns a signal that ends the client.
    async fn handle_next(&mut self) -> Result<Option<Signal>> {
        let reads = self.keyboard.has_room() && self.app.unsent() < QUEUED_INPUT_BYTES;
        let shown = self.app.layout.panes.iter().filter_map(|it| self.app.panes.get(&it.id));
        let held_frame = shown.filter_map(|pane| pane.held_until()).min();
        let pause_at =
            self.typed_at.filter(|_| self.app.is_dropping_keys).map(|at| at + TYPING_PAUSE);
        let redraw_at = self.next_frame.or(held_frame).filter(|_| !self.tty.is_writing());
        tokio::select! {
            event = self.tty.next(reads) => match event {
                TtyEvent::Input(bytes) => self.keyboard.feed(&bytes),
                TtyEvent::Written => {}
                TtyEvent::Resized => {
                    let window = tty::window().unwrap_or(DEFAULT_WINDOW);
                    self.tty.display.resize(window);
                    self.app.resize(window);
                }
                TtyEvent::Signal(signal) => return Ok(Some(signal)),
            },
            () = std::future::poll_fn(|context| self.streams.poll(&mut self.app, context)) => {}
            Some(news) = self.news.recv() => self.handle_news(news)?,
            Some((number, outcome)) = self.calls.next() => {
                let was_dropping = self.app.is_dropping_keys;
                self.app.handle_outcome(number, outcome);
                if self.app.is_dropping_keys && !was_dropping {
                    self.forget_inputs();
                }
            }
            Ok((version, offered)) = &mut self.offer => {
                self.follow_offers(version);
                self.app.offer = offered;
                self.app.is_chrome_stale = true;
            }
            () = self.keyboard.wait_for_held(reads) => {}
            () = sleep_until(redraw_at) => {}
            () = sleep_until(self.held_since.map(|since| since + HOLD_TIMEOUT)) => {
                self.app.give_up_waiting();
                self.forget_inputs();
            }
            () = sleep_until(pause_at) => {
                self.app.is_dropping_keys = false;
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

    fn handle_news(&mut self, news: News) -> Result<()> {
        match news {
            News::Latest(tab, id) if Some(&id) != self.app.options.own_terminal.as_ref() => {
                self.app.navigator.want(id);
                self.app.handle_events([*tab]);
            }
            News::Latest(..) => self.first_screen = None,
            News::Events(events) => self.app.handle_events(events),
            News::Lost => {
                self.app.is_offline = true;
                self.app.is_chrome_stale = true;
            }
            News::Reconnected(link) => {
                self.link = link;
                self.streams.clear();
                self.app.is_offline = false;
                self.app.is_chrome_stale = true;
            }
            News::Refused(error) => return Err(error),
        }
        Ok(())
    }
}
