//! Agents: the steps that tie a terminal to a worktree of its own, and that part them again.
//!
//! Each step is an ordinary operation on a worktree or a terminal. What is unfinished shows in
//! their records, from which `tend` goes on after a crash.

mod release;
mod start;
mod tend;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use berth_shared::ids::RepoId;
use berth_shared::methods::{AgentList, Agents};
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

pub use self::start::KEY_PREFIX;
use super::Server;

/// Lets one task at a time start an agent of one name, or release one agent.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<String, Weak<Turn<()>>>>);

impl Turns {
    async fn take(&self, subject: &str) -> OwnedMutexGuard<()> {
        self.of(subject).lock_owned().await
    }

    fn try_take(&self, subject: &str) -> Option<OwnedMutexGuard<()>> {
        self.of(subject).try_lock_owned().ok()
    }

    fn of(&self, subject: &str) -> Arc<Turn<()>> {
        let mut turns = self.0.lock().expect("no holder panics");
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(subject).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(subject.to_owned(), Arc::downgrade(&turn));
        turn
    }
}

/// What a start takes its turn on.
fn subject(repo: &RepoId, name: &str) -> String {
    format!("{repo} {name}")
}

impl Server {
    pub fn list_agents(&self, AgentList { all, parent }: &AgentList) -> Agents {
        let (mut agents, loaded): (Vec<_>, _) = self.fleet.read(|registry| {
            let listed = registry.agents().filter(|(_, agent)| {
                (*all == Some(true) || agent.shown.released_at.is_none())
                    && (parent.is_none() || agent.shown.parent == *parent)
            });
            (listed.map(|(entry, _)| entry.view()).collect(), registry.is_loaded())
        });
        agents.sort_by_key(|agent| agent.created_at);
        Agents { agents, loading: !loaded }
    }
}
