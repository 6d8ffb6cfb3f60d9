//! Keeps one stream open for each pane.

use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::Duration;

use berth_client::{Backoff, Client, Stream, is_transient};
use berth_shared::frame::{Body, End, Theme};
use berth_shared::ids::TerminalId;
use berth_shared::methods::TerminalAttach;
use berth_shared::terminal::State;
use berth_shared::{Code, Result};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use tokio::time::Instant;

use super::app::{App, describe};

/// Frames taken from one stream in one turn, so that a flood in one pane holds up no key.
const FRAMES_PER_TURN: usize = 8;

enum Stage {
    Opening(LocalBoxFuture<'static, Result<(Stream, Duration)>>),
    Open(Stream),
    /// It has ended or was refused. It is tried again when the terminal's run or state changes.
    Over,
    /// It broke, and is opened again as soon as there is a connection.
    Broken,
}

struct Slot {
    stage: Stage,
    /// The terminal's incarnation and state when the attach began.
    tried_at: Option<(u32, State)>,
}

/// The streams of the app's panes, by terminal.
#[derive(Default)]
pub struct Streams {
    slots: BTreeMap<TerminalId, Slot>,
    is_congested: bool,
}

impl Streams {
    /// Opens and drops streams to match the panes, and sends each pane's size and input as far as
    /// the connection has room.
    pub fn sync(&mut self, app: &mut App, client: &Client, theme: Option<Theme>) {
        self.is_congested = false;
        self.slots.retain(|id, _| app.panes.contains_key(id));
        for (id, pane) in &mut app.panes {
            let run = app.navigator.outline.terminal(id).map(|it| (it.incarnation, it.state));
            let after_pause = match self.slots.get(id) {
                Some(Slot { stage: Stage::Open(stream), .. }) => {
                    let sending = pane.viewer.send_due(stream, Some(pane.room()), theme);
                    self.is_congested |= sending.now_or_never().is_none();
                    continue;
                }
                _ if app.is_offline => continue,
                Some(Slot { stage: Stage::Broken, .. }) => true,
                Some(Slot { stage: Stage::Over, tried_at }) if *tried_at != run => false,
                Some(_) => continue,
                None => false,
            };
            let opening = attach(client.clone(), pane.viewer.attach_params(), after_pause);
            let stage = Stage::Opening(opening.boxed_local());
            self.slots.insert(id.clone(), Slot { stage, tried_at: run });
        }
    }

    /// Tells the server that all output so far has been drawn. Under a flood it then skips ahead,
    /// and does not send what nobody would see.
    pub fn give_credit(&mut self, app: &mut App) {
        for (id, slot) in &self.slots {
            if let (Stage::Open(stream), Some(pane)) = (&slot.stage, app.panes.get_mut(id)) {
                self.is_congested |= pane.viewer.give_credit(stream).now_or_never().is_none();
            }
        }
    }

    /// Whether the connection has had no room for something, which the next turn has to send.
    pub fn is_congested(&self) -> bool {
        self.is_congested
    }

    /// Forgets the streams of a connection that has been lost.
    pub fn clear(&mut self) {
        self.slots.clear();
    }

    /// Gives the panes what has arrived for them. It is ready if that was anything.
    pub fn poll(&mut self, app: &mut App, context: &mut Context) -> Poll<()> {
        let mut result = Poll::Pending;
        for (id, slot) in &mut self.slots {
            for _ in 0..FRAMES_PER_TURN {
                if slot.poll(id, app, context).is_pending() {
                    break;
                }
                result = Poll::Ready(());
            }
        }
        result
    }

    /// Waits until the terminals have taken what was typed into them.
    pub async fn flush(&mut self, app: &mut App) {
        let mut panes: BTreeMap<_, _> = app.panes.iter_mut().collect();
        let each = self.slots.iter_mut().filter_map(|(id, slot)| {
            let viewer = &mut panes.remove(id).filter(|pane| pane.viewer.unsent() > 0)?.viewer;
            Some(async move {
                if let Stage::Opening(opening) = &mut slot.stage
                    && let Ok((stream, _)) = opening.await
                {
                    viewer.handle_attached(&stream.attached);
                    slot.stage = Stage::Open(stream);
                }
                if let Stage::Open(stream) = &mut slot.stage {
                    viewer.flush(stream).await;
                }
            })
        });
        join_all(each).await;
    }
}

impl Slot {
    /// Takes the answer to the attach, or one frame.
    fn poll(&mut self, id: &TerminalId, app: &mut App, context: &mut Context) -> Poll<()> {
        let Some(pane) = app.panes.get_mut(id) else { return Poll::Pending };
        let mut warning = None;
        let next = match &mut self.stage {
            Stage::Over | Stage::Broken => return Poll::Pending,
            Stage::Opening(opening) => {
                std::task::ready!(opening.poll_unpin(context)).map(|(stream, took)| {
                    warning = pane.handle_attached(&stream.attached, took);
                    Stage::Open(stream)
                })
            }
            Stage::Open(stream) => {
                match std::task::ready!(std::pin::pin!(stream.next()).poll(context)) {
                    None | Some(Body::End(End::Interrupted)) => Ok(Stage::Broken),
                    Some(Body::End(End::Ended)) => Ok(Stage::Over),
                    Some(Body::End(End::Refused { error })) => Err(error),
                    Some(body) => {
                        app.is_chrome_stale |=
                            pane.handle_frame(body, &mut app.passed_on, Instant::now());
                        return Poll::Ready(());
                    }
                }
            }
        };
        pane.problem = next.as_ref().err().filter(|it| it.code != Code::Disconnected).map(describe);
        self.stage = match next {
            Ok(stage) => stage,
            Err(error) if is_transient(&error) => Stage::Broken,
            Err(_) => Stage::Over,
        };
        app.is_chrome_stale = true;
        warning.iter().for_each(|warning| app.fail(warning));
        Poll::Ready(())
    }
}

/// Opens a stream, and says how long the call took. The pause keeps a stream that breaks at once
/// from being opened in a tight loop.
async fn attach(
    client: Client,
    params: TerminalAttach,
    after_pause: bool,
) -> Result<(Stream, Duration)> {
    let mut backoff = Backoff::default();
    if after_pause {
        backoff.pause().await;
    }
    loop {
        let began = Instant::now();
        match client.attach(params.clone()).await {
            Err(error) if error.code == Code::Busy => backoff.pause().await,
            result => return result.map(|stream| (stream, began.elapsed())),
        }
    }
}
