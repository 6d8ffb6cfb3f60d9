//! `host.drain`: takes the server out of use, and lists the work that it still holds.

use berth_shared::methods::{Drained, HeldRepo, HeldTerminal, HeldWorktree, HostDrain, RescueList};
use berth_shared::terminal::Terminal;
use berth_shared::worktree::WorktreeState;
use berth_shared::{Error, Result};
use futures_util::{StreamExt, stream};

use super::{Context, Services};
use crate::runtime_dir;
use crate::work::workers::blocking;

/// Each look at a checkout is a git, and its deadline counts from when it is asked for.
const LOOKS_AT_ONCE: usize = 4;

impl Services {
    /// Tells the next gateway whether to drain. It is not in the store, so that a volume which is
    /// put to use again does not come back drained.
    pub async fn save_draining(&self) -> Result<()> {
        let (dir, health) = (self.config.runtime_dir.clone(), self.health.clone());
        let saved = blocking(move || runtime_dir::set_draining(&dir, health.is_draining())).await;
        saved.map_err(|cause| Error::storage("write to the runtime directory", &cause))
    }
}

impl Context {
    /// Sets whether new work is refused, and then looks at everything anew.
    pub async fn drain(&self, HostDrain { undo }: HostDrain) -> Result<Drained> {
        let services = &self.services;
        let draining = undo != Some(true);
        services.health.set_draining(draining);
        services.save_draining().await?;

        // In the order in which work moves, so that none is between two looks.
        let starting = services.agents.ballots.starting()
            + services.terminals.resources.admission.queued().len();
        let (terminals, is_loaded) =
            self.fleet().read(|registry| (registry.terminals(true), registry.is_loaded()));
        let terminals: Vec<_> = terminals
            .into_iter()
            .filter(Terminal::holds_work)
            .map(|it| HeldTerminal { id: it.id, title: it.title, status: it.status.state })
            .collect();
        let mut warnings =
            Vec::from_iter((!is_loaded).then(|| "the store has not been read".into()));
        let worktrees = self.changed_worktrees(&mut warnings).await?;
        let repos = self.unpushed_repos(&mut warnings).await;
        let rescues = services.worktrees.list_rescues(RescueList::default()).await?;
        warnings.extend(rescues.problems.iter().map(|problem| problem.error.message.clone()));
        let rescues = rescues.rescues.len();
        let counts =
            [terminals.len(), worktrees.len(), repos.len(), rescues, starting, warnings.len()];
        let empty = counts == [0; 6];
        Ok(Drained { draining, empty, terminals, worktrees, repos, rescues, starting, warnings })
    }

    async fn changed_worktrees(&self, warnings: &mut Vec<String>) -> Result<Vec<HeldWorktree>> {
        let service = &self.services.worktrees;
        let mut all = service.list(None).await?.worktrees;
        all.retain(|worktree| worktree.state != WorktreeState::Missing);
        let looks = stream::iter(all)
            .map(|worktree| async move { (service.count_unsaved(&worktree.id).await, worktree) });
        let mut held = Vec::new();
        for (changes, it) in looks.buffered(LOOKS_AT_ONCE).collect::<Vec<_>>().await {
            match changes {
                Ok(0) => {}
                Ok(changed_files) => {
                    held.push(HeldWorktree {
                        id: it.id,
                        name: it.name,
                        path: it.path,
                        changed_files,
                    });
                }
                Err(error) => warnings.push(format!("{}: {error}", it.path)),
            }
        }
        Ok(held)
    }

    async fn unpushed_repos(&self, warnings: &mut Vec<String>) -> Vec<HeldRepo> {
        let service = &self.services.worktrees;
        let looks = stream::iter(service.list_repos().repos)
            .map(|repo| async move { (service.list_unpushed(&repo.id).await, repo) });
        let mut held = Vec::new();
        for (unpushed, it) in looks.buffered(LOOKS_AT_ONCE).collect::<Vec<_>>().await {
            match unpushed {
                Ok(unpushed) if unpushed.is_empty() => {}
                Ok(unpushed) => {
                    held.push(HeldRepo { id: it.id, name: it.name, path: it.path, unpushed })
                }
                Err(error) => warnings.push(format!("{}: {error}", it.path)),
            }
        }
        held
    }
}
