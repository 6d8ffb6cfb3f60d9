//! What the registry knows of agents: terminals with a little more on their records.

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, TerminalId};
use berth_shared::ipc::record::{AgentRecord, Release, Spec, TerminalRecord};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};

use super::{Entry, Registry};

impl Registry {
    /// Every terminal that was started as an agent, released ones included.
    pub fn agents(&self) -> impl Iterator<Item = (&Entry, &AgentRecord)> {
        self.entries().filter_map(|entry| Some((entry, entry.record.spec.agent.as_deref()?)))
    }

    /// The agent that holds a name, which it does until it has been released.
    pub fn holder_of(&self, repo: &RepoId, name: &str) -> Option<&TerminalRecord> {
        let named = self.agents().filter(|(_, AgentRecord { shown, .. })| {
            shown.repo == *repo && shown.name == name && shown.released_at.is_none()
        });
        named.map(|(entry, _)| &entry.record).max_by_key(|record| record.created_at)
    }

    /// Any terminal by its id, else an agent by its name: the latest, if all are released.
    pub fn select_agent(&self, text: &str) -> Result<TerminalId> {
        if let Some(id) = text.parse().ok().filter(|id| self.entries.contains_key(id)) {
            return Ok(id);
        }
        let named = || self.agents().filter(|(_, agent)| agent.shown.name == text);
        let open = named().filter(|(_, agent)| agent.shown.released_at.is_none());
        let open: Vec<_> = open.map(|(entry, _)| &entry.record.id).collect();
        if open.len() > 1 {
            let message = format!("{} agents are named {}", open.len(), quote(text));
            let error = Error::new(Code::Ambiguous, message).with("candidates", open);
            return Err(error.hint("give an id, which `berth agent list` shows"));
        }
        let latest = named().map(|(entry, _)| &entry.record).max_by_key(|one| one.created_at);
        let found = open.first().copied().or(latest.map(|record| &record.id));
        found.cloned().ok_or_else(|| match self.loaded {
            true => Error::new(Code::NotFound, format!("there is no agent {}", quote(text))),
            false => Error::new(Code::StorageStalled, "the store has not been read yet")
                .hint("try again"),
        })
    }

    /// The descendants of a terminal that have not been released, also below those that have.
    pub fn descendants(&self, id: &TerminalId) -> Vec<TerminalId> {
        // A parent is older than its child, so there is no cycle.
        let (mut parents, mut found) = (vec![id], Vec::new());
        while let Some(parent) = parents.pop() {
            for (entry, agent) in self.agents() {
                if agent.shown.parent.as_ref() == Some(parent) {
                    parents.push(&entry.record.id);
                    found
                        .extend(agent.shown.released_at.is_none().then(|| entry.record.id.clone()));
                }
            }
        }
        found
    }

    /// Whether the children of terminal `id` are to be released as they appear.
    pub fn takes_children(&self, id: &TerminalId) -> bool {
        let agent = self.record(id).ok().and_then(|record| record.spec.agent.as_ref());
        agent.is_some_and(|agent| agent.takes_children)
    }

    /// Fails if no more children of `parent` may start.
    pub fn check_parent(&self, parent: &TerminalId) -> Result<()> {
        if self.takes_children(parent) {
            let message = format!("the parent {parent} has been released with its children");
            return Err(Error::new(Code::TerminalClosed, message));
        }
        Ok(())
    }

    /// As [`Registry::check_parent`], for a terminal that need not have a parent.
    pub fn check_parent_of(&self, spec: &Spec) -> Result<()> {
        let parent = spec.agent.as_ref().and_then(|agent| agent.shown.parent.as_ref());
        parent.map_or(Ok(()), |parent| self.check_parent(parent))
    }

    /// Closes an agent, and notes in the same write that its worktree is to follow.
    pub fn begin_release(&mut self, id: &TerminalId, how: Release, children: bool, now: Timestamp) {
        self.update(id, |entry| {
            if let Some(agent) = &mut entry.record.spec.agent {
                (agent.release, agent.prompt) = (Some(how), None);
                agent.takes_children |= children;
                entry.close(now);
            }
        });
    }

    /// A release that has been asked for in another way meanwhile stays under way.
    pub fn end_release(&mut self, id: &TerminalId, how: Release, now: Timestamp) {
        self.update(id, |entry| {
            if let Some(agent) = &mut entry.record.spec.agent {
                agent.release.take_if(|asked| *asked == how);
                agent.shown.released_at.get_or_insert(now);
            }
        });
    }

    /// Records when the status that the webhook was told of began; `None` makes it owed again.
    pub fn set_announced(&mut self, id: &TerminalId, since: Option<Timestamp>) {
        self.update(id, |entry| entry.record.announced = since);
    }
}
