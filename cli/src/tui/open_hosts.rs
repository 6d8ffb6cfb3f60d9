//! The hosts that the client is connected to: the one that is shown, and a few that were.

use std::task::{Context, Poll};
use std::time::Duration;

use berth_client::{Client, Endpoint, is_transient};
use berth_screen::Size;
use berth_shared::Result;
use berth_shared::frame::Theme;
use berth_shared::methods::{self, HostList, PushSeen};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};

use super::app::{App, Options};
use super::host_session::HostSession;
use super::hosts::HostKey;
use crate::link::Link;

/// Hosts that stay connected after the user has left them, so that going back is instant. Each
/// costs a socket and its events. The home server, and a host with input on its way, stay besides.
const KEPT_HOSTS: usize = 4;
/// Between two answers to `host.list`, so that a busy fleet costs ten redraws a second at most.
const LIST_PAUSE: Duration = Duration::from_millis(100);
/// After a server has been too busy to list its hosts.
const LIST_RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Only the user changes which host is shown, so keys never go to one that they have not chosen.
pub struct OpenHosts {
    pub shown: HostSession,
    /// The one that was left last comes first.
    hidden: Vec<HostSession>,
    home_endpoint: Endpoint,
    /// The next answer to `host.list`. `None` until the home server's connection can be asked.
    list: Option<LocalBoxFuture<'static, methods::Hosts>>,
    /// What the user has been told is wrong with the home server's list of hosts.
    list_problem: Option<String>,
}

impl OpenHosts {
    /// Starts at the home server.
    pub fn new(options: Options, window: Size, link: Link) -> Self {
        Self {
            home_endpoint: link.endpoint.clone(),
            shown: HostSession::home(App::new(HostKey::Home, options, window), link),
            hidden: Vec::new(),
            list: None,
            list_problem: None,
        }
    }

    /// Typed bytes that terminals on any host are not known to have taken.
    pub fn unsent(&self) -> usize {
        self.all().map(|host| host.app.unsent()).sum()
    }

    /// Whether something waits for room on a connection, and has to be sent again.
    pub fn is_congested(&self) -> bool {
        self.all().any(|host| host.streams.is_congested())
    }

    /// Turns to the host that the user has asked for, if they have. Returns whether it did.
    pub fn switch_if_asked(&mut self) -> bool {
        let Some((key, terminal)) = self.shown.app.destination.take() else { return false };
        if key != self.shown.app.host {
            let next = match (self.hidden.iter().position(|host| host.app.host == key), &key) {
                (Some(index), _) => self.hidden.remove(index),
                (None, HostKey::Relayed(name)) => {
                    let endpoint = self.home_endpoint.relayed(name);
                    HostSession::relayed(self.shown.app.for_host(key), endpoint)
                }
                (None, HostKey::Home) => unreachable!("the home server is never closed"),
            };
            let mut left = std::mem::replace(&mut self.shown, next);
            left.app.hand_over(&mut self.shown.app);
            self.hidden.insert(0, left);
            self.copy_from_hidden();
        }
        terminal.into_iter().for_each(|id| self.shown.app.turn_to(id));
        true
    }

    /// Sends what every app has queued, and closes the hosts that are no longer needed.
    pub fn send_due(&mut self, theme: Option<Theme>) {
        self.shown.send_due(theme);
        let mut kept = 0;
        self.hidden.retain_mut(|host| {
            host.send_due(theme);
            if host.app.host == HostKey::Home || !host.is_settled() {
                return true;
            }
            // One that was never reached has nothing to go back to, and would only be tried again.
            let was_reached = host.link.is_some();
            kept += usize::from(was_reached);
            was_reached && kept <= KEPT_HOSTS
        });
        let home = self.home();
        match home.client().filter(|_| home.has_started()) {
            Some(_) if self.list.is_some() => {}
            client => self.list = client.map(|it| next_list(it.clone(), None).boxed_local()),
        }
    }

    /// Tells the server that sends pushes, which for a relayed host is its relay, what the user has
    /// seen on the shown host.
    pub fn report_seen(&self, seen: PushSeen) {
        let Some(link) = &self.shown.link else { return };
        let Endpoint::Relayed { relay, host } = link.endpoint.clone() else {
            let client = link.client.clone();
            tokio::spawn(async move { client.call(seen).await });
            return;
        };
        // If `--host` has named a relayed host, the client has no connection to the relay itself.
        let home = self.home().client().filter(|_| self.shown.app.host != HostKey::Home).cloned();
        tokio::spawn(async move {
            let client = match home {
                Some(client) => client,
                None => Client::connect(&relay).await?,
            };
            client.call(PushSeen { host: Some(host), ..seen }).await
        });
    }

    /// Applies what has arrived from any host. It is ready if that was anything.
    pub fn poll(&mut self, context: &mut Context) -> Poll<Result<()>> {
        let mut is_ready = self.shown.poll(context)?.is_ready();
        let mut has_hidden_news = false;
        for host in &mut self.hidden {
            has_hidden_news |= host.poll(context)?.is_ready();
        }
        if has_hidden_news {
            self.copy_from_hidden();
        }
        self.shown.app.hosts.is_home_lost = self.home().app.is_offline;
        if let Some(Poll::Ready(listed)) = self.list.as_mut().map(|list| list.poll_unpin(context)) {
            self.handle_list(listed);
            is_ready = true;
        }
        if is_ready || has_hidden_news { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    /// Lets input and calls that are on their way to any host arrive.
    pub async fn finish(&mut self) {
        let all = self.hidden.iter_mut().chain([&mut self.shown]);
        join_all(all.map(HostSession::finish)).await;
    }

    fn all(&self) -> impl Iterator<Item = &HostSession> {
        [&self.shown].into_iter().chain(&self.hidden)
    }

    fn home(&self) -> &HostSession {
        let home = self.all().find(|host| host.app.host == HostKey::Home);
        home.expect("the home server is never closed")
    }

    /// Brings what hidden hosts have to say, such as a close that has failed, before the user.
    fn copy_from_hidden(&mut self) {
        let shown = &mut self.shown.app;
        for HostSession { app, .. } in &mut self.hidden {
            app.passed_on.clear();
            if let Some(mut notice) = app.notice.take() {
                notice.text = format!("On {}: {}", shown.hosts.name(&app.host), notice.text);
                shown.notice = Some(notice);
                shown.is_chrome_stale = true;
            }
            if app.host == HostKey::Home
                && std::mem::take(&mut app.is_chrome_stale)
                && (shown.hosts.set_home(&app.navigator.outline)
                    || shown.hosts.is_home_lost != app.is_offline)
            {
                shown.arrange();
            }
        }
    }

    fn handle_list(&mut self, listed: methods::Hosts) {
        let home = self.home();
        let home_name = home.app.options.host.clone();
        let after = Some(listed.version.clone());
        self.list = home.client().map(|client| next_list(client.clone(), after).boxed_local());
        let app = &mut self.shown.app;
        if self.list_problem != listed.problem {
            self.list_problem = listed.problem.clone();
            self.list_problem.iter().for_each(|problem| app.fail(&format!("Hosts: {problem}")));
        }
        app.hosts.apply(listed, home_name.as_deref());
        app.arrange();
    }
}

/// Waits for the hosts to differ from those of version `after`. It never returns for a token that
/// reaches no other host, or a server of an earlier release.
async fn next_list(client: Client, after: Option<String>) -> methods::Hosts {
    loop {
        if after.is_some() {
            tokio::time::sleep(LIST_PAUSE).await;
        }
        match client.call(HostList { after: after.clone() }).await {
            Ok(listed) if Some(&listed.version) == after.as_ref() => {}
            Ok(listed) => return listed,
            Err(error) if is_transient(&error) => tokio::time::sleep(LIST_RETRY_PAUSE).await,
            Err(_) => std::future::pending().await,
        }
    }
}
