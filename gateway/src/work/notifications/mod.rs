//! Tells users who are away that a terminal needs input or that an agent has finished: through a
//! webhook, and by Web Push.

mod push;
mod webhook;

use std::time::Duration;

use berth_shared::ipc::disk::{Post, Posted};
use berth_shared::status::StatusState;
use berth_shared::terminal::{Cause, Exit, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use tokio::time::timeout;

pub use self::push::Push;
pub use self::webhook::Webhook;
use crate::work::terminals::registry::Entry;
use crate::work::workers::disk::{DiskPool, Stuck};

/// An older event is no news, as when the webhook has only just been set.
const NEWS: Duration = Duration::from_secs(3600);
/// For a lookup, a few addresses and a handshake; and again for the answer.
const POST_DEADLINE: Duration = Duration::from_secs(60);

/// A terminal's status and when it began, if that is news: a call for input, or what an agent says
/// of itself.
fn event_of(entry: &Entry, now: Timestamp) -> Option<(StatusState, Timestamp)> {
    let record = &entry.record;
    let status = entry.status();
    let is_event = status.is_event(record.spec.agent.is_some());
    let is_wanted = record.closed_at.is_none() && !record.is_asleep();
    (is_event && is_wanted && now.since(status.since) < NEWS)
        .then_some((status.state, status.since))
}

/// What has happened, without the status's own message.
fn headline(Terminal { title, status, exit, .. }: &Terminal) -> String {
    let what = match (status.state, exit) {
        (StatusState::NeedsInput, _) => "needs input".to_owned(),
        (_, Some(Exit { cause: Cause::OutOfMemory, .. })) => "ran out of memory".to_owned(),
        (_, Some(Exit { code: Some(code), .. })) => format!("exited with code {code}"),
        (_, Some(Exit { signal: Some(signal), .. })) => format!("was ended by {signal}"),
        (_, Some(_)) => "was lost".to_owned(),
        (state, None) => format!("is {state}"),
    };
    format!("{title} {what}")
}

/// Whether an HTTP status says that the request was not taken, and may be later.
fn is_refusal_for_now(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..)
}

/// Has a worker send a request. `note` runs once there is a connection, and nothing is sent unless it
/// succeeds. An error means that the request cannot have been accepted. The worker takes no slot of
/// the pool, which terminals need.
async fn post(
    disk: &DiskPool,
    request: Post,
    stuck: &Stuck,
    note: impl Future<Output = Result<()>>,
) -> Result<Posted> {
    let mut worker = disk.start(request, stuck).await?;
    let connected = timeout(POST_DEADLINE, worker.answer()).await;
    connected.map_err(|_| Error::new(Code::Timeout, "no connection in time"))??;
    note.await?;
    worker.proceed().await?;
    match timeout(POST_DEADLINE, worker.answer()).await {
        Ok(Err(error)) if error.code == Code::Unreachable => Err(error),
        Ok(Ok(posted)) => Ok(posted),
        _ => Ok(Posted::Unanswered),
    }
}
