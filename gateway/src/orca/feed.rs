//! Follows the workspace for one subscriber, as any client of `events.subscribe` does.

use std::collections::BTreeSet;
use std::sync::Arc;

use berth_client::apply_change;
use berth_shared::ids::WorktreeId;
use berth_shared::methods::EventsSubscribe;
use berth_shared::workspace::{Event, Workspace};
use berth_shared::{Error, Result, rpc};

use super::native::NativeClient;
use crate::bridge::{Outbox, Session, Writer};

/// A copy of the workspace, and the subscription that keeps it current.
pub(super) struct Feed {
    pub workspace: Workspace,
    events: Writer,
    /// The subscription ends with it.
    _session: Arc<Session>,
}

impl Feed {
    /// Subscribes in a session of its own, and waits for the first snapshot.
    pub async fn open(native: &NativeClient) -> Result<Self> {
        let (outbox, mut events) = Outbox::new();
        let session =
            Session::new(native.session.grant.clone(), outbox, native.session.closed.clone());
        let native = NativeClient { adapter: native.adapter.clone(), session };
        native.call(EventsSubscribe::default()).await?;
        match receive(&mut events).await {
            Some(Event::Snapshot(workspace)) => {
                Ok(Self { workspace, events, _session: native.session })
            }
            _ => Err(Error::internal("the events did not begin with a snapshot")),
        }
    }

    /// Waits for a change. Returns the worktrees that it may have touched, or their tabs.
    pub async fn next(&mut self) -> Option<BTreeSet<WorktreeId>> {
        let workspace = &mut self.workspace;
        Some(match receive(&mut self.events).await? {
            Event::Snapshot(new) => {
                let old = std::mem::replace(workspace, new);
                &worktree_ids(&old) | &worktree_ids(workspace)
            }
            Event::Changes { revision, changes, .. } => {
                workspace.revision = revision;
                changes.into_iter().filter_map(|change| apply_change(workspace, change)).collect()
            }
        })
    }
}

/// The ids of all worktrees, which is what a snapshot touches.
pub(super) fn worktree_ids(workspace: &Workspace) -> BTreeSet<WorktreeId> {
    workspace.worktrees.iter().map(|worktree| worktree.id.clone()).collect()
}

async fn receive(events: &mut Writer) -> Option<Event> {
    let notification: rpc::Incoming = serde_json::from_str(&events.next_text().await?).ok()?;
    serde_json::from_str(notification.params?.get()).ok()
}
