//! The workspace and its changes, narrowed to what a token sees.

use berth_shared::ids::{TabId, TerminalId};
use berth_shared::methods::{Done, EventsSubscribe, LatestTab, Subscribed};
use berth_shared::time::Timestamp;
use berth_shared::workspace::{Change, Event, Pane, Tab, Workspace};
use berth_shared::{Result, rpc};
use tokio::sync::{broadcast, oneshot};

use super::{Context, Services};
use crate::bridge::{Outbox, Outcome, UntilWritten};
use crate::work::events::Revision;

/// What a one-terminal token sees: its terminal, alone in a tab.
struct Scope {
    only: Option<TerminalId>,
    /// The tab that its client has been told of.
    tab: Option<TabId>,
}

impl Scope {
    fn snapshot(&mut self, mut workspace: Workspace) -> Workspace {
        if let Some(only) = self.only.clone() {
            workspace.terminals.retain(|terminal| terminal.id == only);
            (workspace.repos, workspace.worktrees) = Default::default();
            workspace.tabs = workspace.tabs.iter().filter_map(|tab| alone(tab, &only)).collect();
            self.tab = workspace.tabs.first().map(|tab| tab.id.clone());
        }
        workspace
    }

    fn change(&mut self, change: &Change) -> Option<Change> {
        let Some(only) = &self.only else { return Some(change.clone()) };
        let id = match change {
            Change::Loaded => return Some(Change::Loaded),
            Change::Terminal { terminal } if terminal.id == *only => return Some(change.clone()),
            Change::TerminalRemoved { id } if id == only => return Some(change.clone()),
            Change::Tab { tab } => match alone(tab, only) {
                Some(tab) => {
                    self.tab = Some(tab.id.clone());
                    return Some(Change::Tab { tab });
                }
                None => &tab.id,
            },
            Change::TabRemoved { id } => id,
            _ => return None,
        };
        self.tab.take_if(|told| told == id).map(|id| Change::TabRemoved { id })
    }
}

fn alone(tab: &Tab, only: &TerminalId) -> Option<Tab> {
    let root = Pane::Terminal { id: only.clone() };
    tab.root.terminals().contains(&only).then(|| Tab {
        root,
        title: None,
        position: 0,
        ..tab.clone()
    })
}

/// Sends an event, and waits until it has been written. A slow client so falls behind here, where
/// that costs nothing, and gets a snapshot later.
async fn notify(outbox: &Outbox, event: Event) {
    let (written, done) = oneshot::channel::<()>();
    let text = rpc::notification(rpc::EVENT, &event);
    drop(event);
    outbox.send_event(text, Some(UntilWritten::keep(written))).await;
    let _ = done.await;
}

impl Services {
    /// The whole workspace as of one revision, and every revision after it.
    fn snapshot(&self) -> (Workspace, broadcast::Receiver<Revision>) {
        self.worktrees.with_views(|repos, worktrees| {
            self.terminals.fleet.read(|registry| {
                let (revision, later) = self.events.subscribe();
                let workspace = registry.workspace(self.events.epoch.clone(), revision);
                (Workspace { repos, worktrees, ..workspace }, later)
            })
        })
    }
}

impl Context {
    /// The current workspace, narrowed to what the token sees.
    pub fn workspace(&self) -> Workspace {
        self.scope().snapshot(self.services.snapshot().0)
    }

    /// The tab of the latest terminal that the token sees.
    pub fn latest_tab(&self) -> LatestTab {
        let Services { worktrees, terminals, events, .. } = &*self.services;
        let mut scope = self.scope();
        worktrees.with_views(|mut repos, mut worktrees| {
            terminals.fleet.read(|registry| {
                let terminal = scope.only.clone().or_else(|| registry.latest().cloned());
                let (revision, _) = events.subscribe();
                let part = registry.tab_of(terminal.as_ref(), events.epoch.clone(), revision);
                let place = part.tabs.first().and_then(|tab| tab.worktree.as_ref());
                worktrees.retain(|worktree| Some(&worktree.id) == place);
                repos.retain(|repo| worktrees.iter().any(|worktree| worktree.repo == repo.id));
                let workspace = scope.snapshot(Workspace { repos, worktrees, ..part });
                LatestTab { terminal, workspace }
            })
        })
    }

    /// Makes a terminal the latest.
    pub fn focus(&self, id: TerminalId) -> Result<Done> {
        self.fleet().apply(|registry| registry.focus(id, Timestamp::now())).map(|()| Done {})
    }

    /// Notifications start once the reply has been written.
    pub fn subscribe(&self, params: EventsSubscribe) -> Outcome {
        let (services, outbox, mut scope) =
            (self.services.clone(), self.session.outbox.clone(), self.scope());
        let (replied, reply) = oneshot::channel::<()>();
        // A one-terminal token's snapshot is tiny, and its changes depend on what it was told.
        let held =
            params.since.filter(|at| at.epoch == services.events.epoch && scope.only.is_none());
        let mut resumed = held.and_then(|at| services.events.resume(at.revision));
        let result = Subscribed { resumed: resumed.is_some() };
        let holder = self.holder();
        let forward = async move {
            let _ = reply.await;
            loop {
                let (missed, mut revisions) = match resumed.take() {
                    Some(resumed) => resumed,
                    None => {
                        let _turn = services.health.quotas.large_reply_turn(&holder).await;
                        let (workspace, revisions) = services.snapshot();
                        notify(&outbox, Event::Snapshot(scope.snapshot(workspace))).await;
                        (Vec::new(), revisions)
                    }
                };
                let mut missed = missed.into_iter();
                while let Ok(batch) = match missed.next() {
                    Some(batch) => Ok(batch),
                    None => revisions.recv().await,
                } {
                    let changes: Vec<_> =
                        batch.1.iter().filter_map(|change| scope.change(change)).collect();
                    if !changes.is_empty() {
                        let epoch = services.events.epoch.clone();
                        notify(&outbox, Event::Changes { epoch, revision: batch.0, changes }).await;
                    }
                }
            }
        };
        let ended = self.session.closed.child_token();
        *self.session.subscription.lock().expect("no holder panics") =
            Some(ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(forward));
        Outcome { hold: Some(UntilWritten::keep(replied)), ..Outcome::of(&result) }
    }

    fn scope(&self) -> Scope {
        Scope { only: self.session.grant.token.terminal.clone(), tab: None }
    }
}
