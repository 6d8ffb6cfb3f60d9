//! The workspace's events, over as many connections as it takes.

use std::time::Duration;

use berth_client::{Backoff, Endpoint, is_transient};
use berth_shared::ids::TerminalId;
use berth_shared::methods::{LatestTab, WorkspaceLatest};
use berth_shared::workspace::Event;
use berth_shared::{Code, Error};
use tokio::sync::{mpsc, oneshot};

use crate::link::Link;

/// The whole list can be long, and would come ahead of the first screen. It waits for that screen,
/// but no longer than this.
const FIRST_SCREEN_TIMEOUT: Duration = Duration::from_millis(500);
/// The most events that are applied together.
const BATCH: usize = 256;

/// What has happened on the server's side.
pub enum News {
    /// The tab to start at, as a workspace that is still loading, and the terminal to focus in it.
    Latest(Box<Event>, TerminalId),
    Events(Vec<Event>),
    /// The connection has broken, or an attempt to reach a relayed host has failed.
    Lost(Error),
    Connected(Link),
    /// The home server refuses us, and the client ends.
    Refused(Error),
}

/// Starts following the home server's workspace, until the receiver is dropped. `first_screen` is
/// to be dropped when a screen has been drawn.
pub fn follow(link: Link, first_screen: oneshot::Receiver<()>) -> mpsc::Receiver<News> {
    spawn(|sender| async move {
        send_latest(&link, &sender, first_screen).await;
        let refusal = forward_events(link, &sender).await;
        let _ = sender.send(News::Refused(refusal)).await;
    })
}

/// As [`follow`], for a host behind the home server. No refusal is final: its token may be
/// replaced, and the user has other hosts to work on meanwhile.
pub fn follow_relayed(
    endpoint: Endpoint,
    first_screen: oneshot::Receiver<()>,
) -> mpsc::Receiver<News> {
    spawn(|sender| async move {
        let mut first_screen = Some(first_screen);
        let mut backoff = Backoff::default();
        loop {
            let error = match Link::open(endpoint.clone()).await {
                Ok(link) => {
                    let _ = sender.send(News::Connected(link.clone())).await;
                    if let Some(first_screen) = first_screen.take() {
                        send_latest(&link, &sender, first_screen).await;
                    }
                    forward_until_lost(&link, &sender, &mut backoff).await
                }
                Err(error) => error,
            };
            let _ = sender.send(News::Lost(error)).await;
            backoff.pause().await;
        }
    })
}

/// Runs a task for as long as somebody takes its news.
fn spawn<F>(task: impl FnOnce(mpsc::Sender<News>) -> F) -> mpsc::Receiver<News>
where
    F: Future<Output = ()> + Send + 'static,
{
    let (sender, news) = mpsc::channel(1);
    let task = task(sender.clone());
    tokio::spawn(async move {
        tokio::select! {
            () = task => {}
            () = sender.closed() => {}
        }
    });
    news
}

async fn send_latest(
    link: &Link,
    sender: &mpsc::Sender<News>,
    first_screen: oneshot::Receiver<()>,
) {
    // A server of an earlier release lacks this call, and its whole list serves instead.
    if let Ok(LatestTab { terminal: Some(id), mut workspace }) =
        link.client.call(WorkspaceLatest {}).await
    {
        workspace.loading = true;
        let _ = sender.send(News::Latest(Event::Snapshot(workspace).into(), id)).await;
        let _ = tokio::time::timeout(FIRST_SCREEN_TIMEOUT, first_screen).await;
    }
}

async fn forward_events(mut link: Link, sender: &mpsc::Sender<News>) -> Error {
    let mut backoff = Backoff::default();
    loop {
        let error = forward_until_lost(&link, sender, &mut backoff).await;
        // A client that falls far behind is dropped, and catches up when it is back.
        if !is_transient(&error) && error.code != Code::LimitReached {
            return error;
        }
        let _ = sender.send(News::Lost(error)).await;
        backoff.pause().await;
        if let Err(refusal) = link.reopen().await {
            return refusal;
        }
        let _ = sender.send(News::Connected(link.clone())).await;
    }
}

/// Passes on the events of one connection. `backoff` starts anew if the server agrees to send them.
async fn forward_until_lost(
    link: &Link,
    sender: &mpsc::Sender<News>,
    backoff: &mut Backoff,
) -> Error {
    let mut events = match link.client.subscribe().await {
        Ok(events) => events,
        Err(error) => return error,
    };
    *backoff = Backoff::default();
    let mut batch = Vec::new();
    while events.recv_many(&mut batch, BATCH).await > 0 {
        let _ = sender.send(News::Events(std::mem::take(&mut batch))).await;
    }
    link.client.ended().await
}
