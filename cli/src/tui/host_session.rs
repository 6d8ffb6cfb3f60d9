//! One host that the client has open: its app, and the connection that keeps that up to date.

use std::task::{Context, Poll};

use berth_client::{Client, Endpoint};
use berth_shared::Result;
use berth_shared::frame::Theme;
use berth_shared::methods::WorkspaceFocus;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot};

use super::app::{App, RequestNumber, describe};
use super::connection::{self, News};
use super::request::Outcome;
use super::streams::Streams;
use super::{focus_events, outcome, reach};
use crate::link::Link;

/// Keys and requests go from the app to this link and to no other. Dropping it closes the socket.
pub struct HostSession {
    pub app: App,
    /// `None` until a relayed host has been reached. While the app is offline, it is a dead one.
    pub link: Option<Link>,
    pub streams: Streams,
    news: mpsc::Receiver<News>,
    calls: FuturesUnordered<LocalBoxFuture<'static, (RequestNumber, Result<Outcome>)>>,
    /// Dropped once the first screen has been drawn, or the whole workspace has come without it.
    first_screen: Option<oneshot::Sender<()>>,
}

impl HostSession {
    /// Starts following the server that the client has logged in to.
    pub fn home(app: App, link: Link) -> Self {
        Self::new(app, Some(link.clone()), |drawn| connection::follow(link, drawn))
    }

    /// Starts connecting to a host through the home server.
    pub fn relayed(mut app: App, endpoint: Endpoint) -> Self {
        app.is_offline = true;
        Self::new(app, None, |drawn| connection::follow_relayed(endpoint, drawn))
    }

    fn new(
        app: App,
        link: Option<Link>,
        follow: impl FnOnce(oneshot::Receiver<()>) -> mpsc::Receiver<News>,
    ) -> Self {
        let (first_screen, drawn) = oneshot::channel();
        Self {
            app,
            link,
            streams: Streams::default(),
            news: follow(drawn),
            calls: FuturesUnordered::new(),
            first_screen: Some(first_screen),
        }
    }

    /// The connection, unless it is known to be lost.
    pub fn client(&self) -> Option<&Client> {
        self.link.as_ref().filter(|_| !self.app.is_offline).map(|link| &link.client)
    }

    /// Whether other traffic can no longer hold up the first screen.
    pub fn has_started(&self) -> bool {
        self.first_screen.is_none()
    }

    /// Whether nothing that the user has typed or asked for is still on its way.
    pub fn is_settled(&self) -> bool {
        self.app.unsent() == 0 && self.app.requests.is_empty() && self.calls.is_empty()
    }

    /// Sends what the app has queued, without waiting for the host.
    pub fn send_due(&mut self, theme: Option<Theme>) {
        focus_events::report_change(&mut self.app);
        self.app.drop_hidden_panes();
        let Some(link) = &self.link else { return };
        self.streams.sync(&mut self.app, &link.client, theme);
        for (number, request) in self.app.requests.drain(..) {
            let call = request.perform(link.clone()).map(move |outcome| (number, outcome));
            self.calls.push(call.boxed_local());
        }
    }

    /// Follows a frame that has been drawn from the app.
    pub fn handle_drawn(&mut self) {
        let navigator = &self.app.navigator;
        let is_empty = navigator.focus.is_none() && !navigator.outline.workspace.loading;
        self.first_screen.take_if(|_| self.app.has_screen() || is_empty);
        self.streams.give_credit(&mut self.app);
    }

    /// Gives the app what has arrived. It is ready if that was anything, and fails if the home
    /// server refuses us.
    pub fn poll(&mut self, context: &mut Context) -> Poll<Result<()>> {
        let mut polled = self.streams.poll(&mut self.app, context).map(Ok);
        if let Poll::Ready(Some((number, outcome))) = self.calls.poll_next_unpin(context) {
            outcome::handle(&mut self.app, number, outcome);
            polled = Poll::Ready(Ok(()));
        }
        if let Poll::Ready(Some(news)) = self.news.poll_recv(context) {
            polled = Poll::Ready(self.handle_news(news));
        }
        polled
    }

    /// Makes the focused terminal the one that the next client starts at. A failure changes no more
    /// than that.
    pub fn tell_focus(&self) -> impl Future<Output = ()> + use<> {
        let told = self.client().cloned().zip(self.app.navigator.focus.clone());
        async move {
            if let Some((client, id)) = told {
                let _ = client.call(WorkspaceFocus { id }).await;
            }
        }
    }

    /// Lets input and calls that are on their way arrive, and lets go of the terminals.
    pub async fn finish(&mut self) {
        if !self.app.is_offline {
            self.streams.flush(&mut self.app).await;
            self.streams.clear();
            if self.app.is_shown && !reach::is_late(&self.app) {
                self.tell_focus().await;
            }
            while self.calls.next().await.is_some() {}
        }
    }

    fn handle_news(&mut self, news: News) -> Result<()> {
        let app = &mut self.app;
        match news {
            // The user has come for another terminal, or the latest one is the client's own.
            News::Latest(_, id)
                if app.navigator.focus.is_some()
                    || Some(&id) == app.options.own_terminal.as_ref() =>
            {
                self.first_screen = None;
            }
            News::Latest(tab, id) => {
                app.navigator.want(id);
                app.handle_events([*tab]);
            }
            News::Events(events) => {
                self.first_screen = None;
                app.handle_events(events);
            }
            News::Lost(error) => {
                app.is_offline = true;
                app.connection_problem = Some(describe(&error));
            }
            News::Connected(link) => {
                self.link = Some(link);
                self.streams.clear();
                app.is_offline = false;
                app.connection_problem = None;
            }
            News::Refused(error) => return Err(error),
        }
        app.is_chrome_stale = true;
        Ok(())
    }
}
