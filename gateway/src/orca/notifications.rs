//! Tells connected phones when a terminal needs input, and when an agent has finished.

use std::collections::{HashMap, VecDeque};

use berth_shared::ids::TerminalId;
use berth_shared::status::{Status, StatusState};
use berth_shared::terminal::Terminal;
use berth_shared::workspace::Workspace;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::line::Line;
use super::native::NativeClient;
use super::params::Params;
use super::{Result, views};

/// The events that a phone can still fetch after it was away.
const KEPT: usize = 256;

/// An event, and the terminal that a token must see to get it.
type Event = (TerminalId, Value);

/// Turns changes of status into events.
#[derive(Default)]
pub(super) struct Announcer {
    statuses: HashMap<TerminalId, Status>,
}

impl Announcer {
    /// The events since the last workspace. A question that has gone is taken back.
    pub fn update(&mut self, workspace: &Workspace) -> Vec<Event> {
        let name = |id: &TerminalId, status: &Status| format!("{id}@{}", status.since);
        let dismissal = |id: &TerminalId, status: &Status| {
            let event = || json!({ "type": "dismiss", "notificationId": name(id, status) });
            (status.state == StatusState::NeedsInput).then(|| (id.clone(), event()))
        };
        let mut before = std::mem::take(&mut self.statuses);
        let mut events = Vec::new();
        for terminal @ Terminal { id, status, .. } in &workspace.terminals {
            let old = before.remove(id);
            self.statuses.insert(id.clone(), status.clone());
            if old
                .as_ref()
                .is_some_and(|old| (old.state, old.since) == (status.state, status.since))
            {
                continue;
            }
            events.extend(old.as_ref().and_then(|old| dismissal(id, old)));
            let was_working = old.is_some_and(|old| old.state == StatusState::Working);
            let is_agent = terminal.profile.is_some() || terminal.agent.is_some();
            let what = match status.state {
                StatusState::NeedsInput => "needs input",
                _ if !is_agent || !was_working || status.is_merely_quiet() => continue,
                StatusState::Idle if status.failed => "has failed",
                StatusState::Idle => "has finished",
                StatusState::Ended => "has ended",
                _ => continue,
            };
            let worktree = views::worktree_of(workspace, terminal);
            let place = worktree.map(|it| format!(" in {}", it.name)).unwrap_or_default();
            let event = json!({
                "type": "notification",
                "source": "agent-task-complete",
                "title": format!("{}{place} {what}", terminal.title),
                "body": status.message.as_deref().unwrap_or_default(),
                "worktreeId": worktree.map(views::worktree_id),
                "notificationId": name(id, status),
            });
            events.push((id.clone(), event));
        }
        events.extend(before.iter().filter_map(|(id, status)| dismissal(id, status)));
        events
    }
}

/// The latest events of this gateway, each with its number.
#[derive(Default)]
pub(super) struct Log(watch::Sender<VecDeque<(u64, Event)>>);

impl Log {
    /// Numbers the events, and wakes the subscribers.
    pub fn add(&self, events: Vec<Event>) {
        for event in events {
            self.0.send_modify(|log| {
                log.push_back((last_number(log) + 1, event));
                log.drain(..log.len().saturating_sub(KEPT));
            });
        }
    }
}

fn last_number(log: &VecDeque<(u64, Event)>) -> u64 {
    log.back().map_or(0, |(number, _)| *number)
}

/// The events after number `seen` that the caller may see, and the number of the last event.
fn after(native: &NativeClient, seen: u64) -> (Vec<Value>, u64) {
    let log = native.adapter.notifications.0.borrow();
    let wanted =
        log.iter().filter(|(number, (id, _))| *number > seen && native.session.grant.covers(id));
    let events = wanted.map(|(number, (_, event))| {
        let place =
            json!({ "notificationSeq": number, "notificationEpoch": native.adapter.runtime_id });
        views::with(event.clone(), place)
    });
    (events.collect(), last_number(&log))
}

/// Sends each new event.
pub(super) async fn follow(native: NativeClient, line: Line, id: String) -> Result<()> {
    let mut changes = native.adapter.notifications.0.subscribe();
    let mut seen = last_number(&changes.borrow_and_update());
    let epoch = &native.adapter.runtime_id;
    line.event(&id, &json!({ "type": "ready", "subscriptionId": id, "epoch": epoch })).await;
    while changes.changed().await.is_ok() {
        let events;
        (events, seen) = after(&native, seen);
        for event in events {
            line.event(&id, &event).await;
        }
    }
    Ok(())
}

/// The events that a phone has not had. Numbers start anew with each gateway.
pub(super) async fn missed(native: &NativeClient, params: &Params) -> Result<Value> {
    let epoch = &native.adapter.runtime_id;
    let is_current = params.get::<String>("epoch")?.is_none_or(|theirs| theirs == *epoch);
    let seen = params.get("lastSeenSeq")?.filter(|_| is_current).unwrap_or(0);
    Ok(json!({ "notifications": after(native, seen).0, "epoch": epoch }))
}
