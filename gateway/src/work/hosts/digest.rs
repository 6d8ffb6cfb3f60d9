//! The little that a relay keeps of a host's workspace: counts, and what may be news.

use std::collections::{BTreeMap, BTreeSet};

use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::status::StatusState;
use berth_shared::terminal::{Cause, State, Terminal};
use berth_shared::time::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// The terminals of one host that a list shows as needing input. Each may have 4 KiB of question.
const MOST_ASKING: usize = 64;

/// A terminal that needs input, or an agent that has finished.
pub struct Event {
    pub terminal: Terminal,
    /// When its status was first heard of, by this server's clock.
    pub heard_at: Timestamp,
}

#[derive(PartialEq, Eq)]
enum Life {
    Running,
    /// An agent that has ended, and has not been released.
    Resumable,
    Over,
}

/// Follows a host's events. A terminal of a later release that cannot be read is still counted.
#[derive(Default)]
pub struct Digest {
    /// The host has yet to read its store, so what is missing here may exist.
    is_loading: bool,
    /// The open terminals.
    terminals: BTreeMap<TerminalId, Life>,
    events: BTreeMap<TerminalId, Box<Event>>,
    worktrees: BTreeSet<WorktreeId>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn id_of<Id: std::str::FromStr>(item: &Value) -> Option<Id> {
    item["id"].as_str()?.parse().ok()
}

impl Digest {
    /// Takes in a snapshot or some changes.
    pub fn apply(&mut self, event: &Value, now: Timestamp) {
        if event["type"] == "snapshot" {
            self.is_loading = event["loading"] == true;
            self.worktrees = items(&event["worktrees"]).filter_map(id_of).collect();
            self.terminals.clear();
            items(&event["terminals"]).for_each(|terminal| self.set(terminal, now));
            self.events.retain(|id, _| self.terminals.contains_key(id));
        }
        for change in items(&event["changes"]) {
            match change["type"].as_str().unwrap_or_default() {
                "terminal" => self.set(&change["terminal"], now),
                "terminalRemoved" => id_of(change).iter().for_each(|id| self.remove(id)),
                "worktree" => self.worktrees.extend(id_of(&change["worktree"])),
                "worktreeRemoved" => {
                    id_of(change).iter().for_each(|id: &WorktreeId| _ = self.worktrees.remove(id))
                }
                "loaded" => self.is_loading = false,
                _ => {}
            }
        }
    }

    fn set(&mut self, json: &Value, now: Timestamp) {
        let Some(id) = id_of(json) else { return };
        if !json["closedAt"].is_null() {
            return self.remove(&id);
        }
        let terminal = Terminal::deserialize(json).ok();
        let life = match &terminal {
            Some(it) if it.state == State::Ended && it.holds_work() => Life::Resumable,
            Some(it) if it.state == State::Ended => Life::Over,
            _ => Life::Running,
        };
        self.terminals.insert(id.clone(), life);
        let before = self.events.remove(&id);
        if let Some(terminal) = terminal.filter(is_event) {
            let same =
                before.filter(|before| before.terminal.status.since == terminal.status.since);
            let heard_at = same.map_or(now, |before| before.heard_at);
            self.events.insert(id, Box::new(Event { terminal, heard_at }));
        }
    }

    fn remove(&mut self, id: &TerminalId) {
        self.terminals.remove(id);
        self.events.remove(id);
    }

    /// The terminals that have not ended.
    pub fn running(&self) -> usize {
        self.terminals.values().filter(|life| **life == Life::Running).count()
    }

    /// Whether the host may have a terminal that runs, or an agent that could be resumed.
    pub fn may_hold_work(&self) -> bool {
        self.is_loading || self.terminals.values().any(|life| *life != Life::Over)
    }

    /// Whether the host is known to have no such worktree.
    pub fn lacks(&self, worktree: &WorktreeId) -> bool {
        !self.is_loading && !self.worktrees.contains(worktree)
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.events.values().map(Box::as_ref)
    }

    /// Those that need input, from the one that has waited longest.
    pub fn asking(&self) -> Vec<Terminal> {
        let terminals = self.events().map(|event| &event.terminal);
        let mut asking: Vec<_> =
            terminals.filter(|it| it.status.state == StatusState::NeedsInput).collect();
        asking.sort_by_key(|terminal| terminal.status.since);
        asking.into_iter().take(MOST_ASKING).cloned().collect()
    }
}

fn is_event(Terminal { status, agent, exit, .. }: &Terminal) -> bool {
    let is_asleep = exit.as_ref().is_some_and(|exit| exit.cause == Cause::Asleep);
    let is_under_way = matches!(status.state, StatusState::Working | StatusState::Unknown);
    status.is_event(agent.is_some()) && !is_asleep && !is_under_way
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const STATES: [&str; 4] = ["working", "needs_input", "ended", "of_a_later_release"];

    fn terminal(number: u8, state: &str, since: u64) -> Value {
        let at = |millis| Timestamp::from_millis(millis);
        json!({
            "id": format!("t_{number}"), "liveness": "alive", "incarnation": 1, "title": "a",
            "state": if state == "ended" { "ended" } else { "running" },
            "command": [], "cwd": "/", "cols": 80, "rows": 24, "createdAt": at(0),
            "status": { "state": state, "source": "screen", "since": at(since) },
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(22, 128))]

        #[test]
        fn changes_and_a_snapshot_of_their_result_give_the_same_digest(
            steps in prop::collection::vec((0..6u8, 0..6usize), 0..40),
        ) {
            let (mut followed, mut open) = (Digest::default(), BTreeMap::new());
            let now = Timestamp::now();
            for (since, (number, step)) in (1..).zip(steps) {
                let mut made = terminal(number, STATES[step % 4], since);
                let change = match step {
                    4 => json!({ "type": "terminalRemoved", "id": made["id"] }),
                    _ => {
                        made["closedAt"] = json!((step == 5).then_some(now));
                        json!({ "type": "terminal", "terminal": made })
                    }
                };
                match step {
                    4 | 5 => open.remove(&number),
                    _ => open.insert(number, made),
                };
                followed.apply(&json!({ "type": "changes", "changes": [change] }), now);
            }
            let count = |state| open.values().filter(|it| it["status"]["state"] == state).count();
            prop_assert_eq!(followed.running(), open.len() - count("ended"));
            prop_assert_eq!(followed.asking().len(), count("needs_input"));

            let mut fresh = Digest::default();
            fresh.set(&terminal(9, "needs_input", 0), now);
            let terminals: Vec<_> = open.values().collect();
            fresh.apply(&json!({ "type": "snapshot", "terminals": terminals }), now);
            prop_assert_eq!((fresh.running(), fresh.asking()), (followed.running(), followed.asking()));
        }
    }
}
