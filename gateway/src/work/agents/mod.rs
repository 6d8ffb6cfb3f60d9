//! Agents: the steps that tie a terminal to a worktree of its own, and that part them again.
//!
//! Each step is an ordinary operation on a worktree or a terminal. What is unfinished shows in
//! their records, from which `tend` goes on after a crash.

mod ballots;
mod release;
mod start;
mod tend;

use std::sync::Arc;

use berth_shared::ids::{RepoId, TerminalId};
use berth_shared::methods::{AgentList, Agents};
use tokio::sync::{Mutex, OwnedMutexGuard};

use self::ballots::Ballots;
use crate::config::Config;
use crate::health::Health;
use crate::in_use::InUse;
use crate::work::storage::journal::Journal;
use crate::work::terminals::TerminalService;
use crate::work::worktrees::WorktreeService;

/// Starts and releases agents. It keeps no state of its own beyond whose turn it is.
pub struct AgentService {
    config: Arc<Config>,
    health: Arc<Health>,
    journal: Arc<Journal>,
    terminals: Arc<TerminalService>,
    worktrees: Arc<WorktreeService>,
    turns: Turns,
    pub ballots: Ballots,
}

/// Lets one task at a time start an agent of one name, or release one agent.
#[derive(Default)]
struct Turns(InUse<String, Mutex<()>>);

impl Turns {
    async fn take(&self, subject: &str) -> OwnedMutexGuard<()> {
        self.0.get(&subject.to_owned(), Arc::default).lock_owned().await
    }

    fn try_take(&self, subject: &str) -> Option<OwnedMutexGuard<()>> {
        self.0.get(&subject.to_owned(), Arc::default).try_lock_owned().ok()
    }
}

/// What a start takes its turn on.
fn subject(repo: &RepoId, name: &str) -> String {
    format!("{repo} {name}")
}

/// What a release by policy takes its turn on.
fn policy_subject(id: &TerminalId) -> String {
    format!("policy for {id}")
}

impl AgentService {
    pub fn new(
        config: Arc<Config>,
        health: Arc<Health>,
        journal: Arc<Journal>,
        terminals: Arc<TerminalService>,
        worktrees: Arc<WorktreeService>,
    ) -> Self {
        Self {
            config,
            health,
            journal,
            terminals,
            worktrees,
            turns: Turns::default(),
            ballots: Ballots::default(),
        }
    }

    /// Keeps policy from releasing an agent, until the result is dropped.
    pub async fn spare(&self, id: &TerminalId) -> OwnedMutexGuard<()> {
        self.turns.take(&policy_subject(id)).await
    }

    /// The agents that fit, the oldest first.
    pub fn list(&self, AgentList { all, parent }: &AgentList) -> Agents {
        let (mut agents, loaded): (Vec<_>, _) = self.terminals.fleet.read(|registry| {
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
