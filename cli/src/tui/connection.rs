//! The workspace's events, over as many connections as it takes.

use std::time::Duration;

use berth_client::{Backoff, is_transient};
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
    Lost,
    Reconnected(Link),
    /// The server refuses us, and the client ends.
    Refused(Error),
}

/// Starts following the workspace. `first_screen` is to be dropped when a screen has been drawn.
pub fn follow(link: Link, first_screen: oneshot::Receiver<()>) -> mpsc::Receiver<News> {
    let (sender, news) = mpsc::channel(1);
    tokio::spawn(async move {
        // A server of an earlier release lacks this call, and its whole list serves instead.
        if let Ok(LatestTab { terminal: Some(id), mut workspace }) =
            link.client.call(WorkspaceLatest {}).await
        {
            workspace.loading = true;
            let _ = sender.send(News::Latest(Event::Snapshot(workspace).into(), id)).await;
            let _ = tokio::time::timeout(FIRST_SCREEN_TIMEOUT, first_screen).await;
        }
        let refusal = forward_events(link, &sender).await;
        let _ = sender.send(News::Refused(refusal)).await;
    });
    news
}

async fn forward_events(mut link: Link, sender: &mpsc::Sender<News>) -> Error {
    let mut backoff = Backoff::default();
    loop {
        let error = match link.client.subscribe().await {
            Ok(mut events) => {
                backoff = Backoff::default();
                let mut batch = Vec::new();
                while events.recv_many(&mut batch, BATCH).await > 0 {
                    let _ = sender.send(News::Events(std::mem::take(&mut batch))).await;
                }
                link.client.ended().await
            }
            Err(error) => error,
        };
        // A client that falls far behind is dropped, and catches up when it is back.
        if !is_transient(&error) && error.code != Code::LimitReached {
            return error;
        }
        let _ = sender.send(News::Lost).await;
        backoff.pause().await;
        if let Err(refusal) = link.reopen().await {
            return refusal;
        }
        let _ = sender.send(News::Reconnected(link.clone())).await;
    }
}
