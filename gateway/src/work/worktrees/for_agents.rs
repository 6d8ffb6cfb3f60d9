//! What agents need to know of their worktrees.

use berth_shared::Result;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::PendingAgent;
use berth_shared::methods::Removal;
use berth_shared::worktree::Worktree;

use super::WorktreeService;
use super::catalog::Selector;
use super::lane::Class;
use crate::work::workers::disk::is_transient;

impl WorktreeService {
    /// A worktree as clients see it; `None` if it is not in the catalog.
    pub fn view(&self, id: &WorktreeId) -> Option<Worktree> {
        self.read(|catalog| catalog.view(id).ok())
    }

    /// The report of a worktree's removal; `None` while the worktree is listed.
    pub fn earlier_removal(&self, id: &WorktreeId) -> Option<Removal> {
        self.read(|catalog| catalog.earlier_removal(&Selector::Id(id.to_string())))
    }

    /// Whether a worktree has this branch checked out, by its disk and not by the last scan.
    /// Fails if the disk cannot tell just now.
    pub async fn is_on_branch(&self, id: &WorktreeId, branch: &str) -> Result<bool> {
        let Some(worktree) = self.view(id) else { return Ok(false) };
        match self.survey(&worktree.repo, Class::Step).await {
            Ok(()) => Ok(self.view(id).is_some_and(|now| now.branch.as_deref() == Some(branch))),
            Err(error) if is_transient(&error) => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// The worktrees whose agents have yet to start. A half-made one is not among them, since its
    /// create rolls it back.
    pub fn awaiting_agents(&self) -> Vec<(Worktree, PendingAgent)> {
        self.read(|catalog| {
            let records = catalog.worktrees().map(|it| &it.record).filter(|it| !it.creating);
            let marked = records.filter_map(|record| Some((&record.id, record.agent_start?)));
            marked.filter_map(|(id, mark)| Some((catalog.view(id).ok()?, mark))).collect()
        })
    }

    /// The worktree that an earlier start of the same agent has left.
    pub fn pending(&self, repo: &RepoId, name: &str, agent: PendingAgent) -> Option<Worktree> {
        let mut all = self.awaiting_agents().into_iter();
        all.find(|(it, mark)| it.repo == *repo && it.name == name && *mark == agent)
            .map(|(it, _)| it)
    }

    /// Makes an ordinary worktree of one that was marked for an agent.
    pub fn clear_pending(&self, id: &WorktreeId) {
        let _ = self.edit_worktree(id, |entry| entry.record.agent_start = None);
    }
}
