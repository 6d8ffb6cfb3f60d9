//! Releases an agent: the intent on its record first, then the close, then the removal.

use std::sync::Arc;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{Release, TerminalRecord};
use berth_shared::methods::{Released, Removal, WorktreeRm};
use berth_shared::time::Timestamp;
use futures_util::future::join_all;

use super::AgentService;
use crate::work::workers::disk::is_transient;

impl AgentService {
    /// Closes an agent and removes its worktree as `how` says, with its descendants if asked.
    pub async fn release(
        self: &Arc<Self>,
        id: &TerminalId,
        how: Release,
        with_children: bool,
    ) -> Result<Released> {
        let descendants = self.terminals.fleet.apply(|registry| {
            let descendants = if with_children { registry.descendants(id) } else { Vec::new() };
            for id in descendants.iter().chain([id]) {
                registry.begin_release(id, how, with_children, Timestamp::now());
            }
            descendants
        });
        let children = join_all(descendants.iter().map(|id| self.finish_release(id, Some(how))));
        let (released, children) = tokio::join!(self.finish_release(id, Some(how)), children);
        Ok(Released { children: children.into_iter().collect::<Result<_>>()?, ..released? })
    }

    /// Goes on with the release that is on record. Every step is safe to do again, which is how
    /// a caller who has `asked` for it learns the outcome if another task had the turn first.
    pub(super) async fn finish_release(
        self: &Arc<Self>,
        id: &TerminalId,
        asked: Option<Release>,
    ) -> Result<Released> {
        let _turn = self.turns.take(id.as_str()).await;
        let closed = self.terminals.close(id).await?;
        let record = self.terminals.fleet.record(id).ok();
        let how = record.as_ref().and_then(|record| record.spec.agent.as_ref()?.release.or(asked));
        let (mut removal, mut kept) = (Removal::default(), None);
        if let Some((record, how)) = record.zip(how) {
            match self.remove_worktree_of(&record, how).await {
                Ok(done) => removal = done,
                // The release stays under way.
                Err(error) if is_transient(&error) => return Err(error),
                Err(error) => kept = Some(error),
            }
            self.terminals.fleet.apply(|registry| registry.end_release(id, how, Timestamp::now()));
            let why = kept.as_ref().map(|error| &error.message);
            tracing::info!(terminal = %id, kept = ?why, "released an agent");
        }
        let terminal = self.terminals.fleet.terminal(id).unwrap_or(closed);
        self.journal.durable().await?;
        let removed = terminal.worktree.as_ref().is_none_or(|id| self.worktrees.view(id).is_none());
        let Removal { kept_folders, rescues, warnings, .. } = removal;
        let kept = kept.filter(|_| !removed);
        let children = Vec::new();
        Ok(Released { terminal, removed, kept, kept_folders, rescues, warnings, children })
    }

    async fn remove_worktree_of(&self, record: &TerminalRecord, how: Release) -> Result<Removal> {
        let worktree = record.spec.worktree.as_ref().filter(|_| !how.keep_worktree);
        let (Some(worktree), Some(agent)) = (worktree, &record.spec.agent) else {
            return Ok(Removal::default());
        };
        if agent.shown.borrows_worktree {
            return Ok(Removal::default());
        }
        // Whoever removed it, the reply must say where its work was saved.
        if let Some(earlier) = self.worktrees.earlier_removal(worktree) {
            return Ok(earlier);
        }
        // The agent may have checked out a branch that is someone else's.
        let is_own =
            agent.owns_branch && self.worktrees.is_on_branch(worktree, &agent.shown.name).await?;
        let removal = WorktreeRm {
            id: format!("id:{worktree}"),
            force: Some(how.force),
            delete_branch: Some(is_own),
            ..WorktreeRm::default()
        };
        self.worktrees.clone().remove(removal).await
    }
}
