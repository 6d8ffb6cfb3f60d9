//! Reads every worktree afresh, to say which would conflict.

use std::time::Instant;

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::review::ReadFootprint;
use berth_shared::methods::{Conflicts, WorktreeConflicts};
use berth_shared::worktree::WorktreeState;
use berth_shared::{Error, Result, limits};
use futures_util::StreamExt;

use super::WorktreeService;
use super::lane::Class;

/// Leaves one of a repository's turns to other calls.
const READS: usize = 2;

impl WorktreeService {
    /// The conflicts of one worktree, of one repository or of all.
    pub async fn conflicts(&self, asked: WorktreeConflicts) -> Result<Conflicts> {
        self.loaded().await?;
        let mut only = None;
        let repos = match (&asked.worktree, &asked.repo) {
            (Some(selector), _) => {
                let id = only.insert(self.select_worktree(selector).await?);
                vec![self.read(|catalog| catalog.site(id))?.0]
            }
            (None, Some(selector)) => vec![self.select_repo(selector).await?],
            (None, None) => {
                self.read(|catalog| catalog.repos().map(|it| it.record.id.clone()).collect())
            }
        };
        let mut warnings = Vec::new();
        for repo in &repos {
            if let Err(error) = self.survey(repo, Class::Step).await {
                warnings.push(format!("{repo}: {error}"));
                continue;
            }
            let trees: Vec<_> = self.read(|catalog| {
                let ready =
                    catalog.worktrees_of(repo).filter(|it| it.state() == WorktreeState::Ready);
                ready.map(|tree| (tree.record.id.clone(), tree.record.name.clone())).collect()
            });
            let reads = futures_util::stream::iter(trees).map(|(id, name)| async move {
                self.read_footprint(&id).await.err().map(|error| format!("{name}: {error}"))
            });
            warnings.extend(reads.buffered(READS).collect::<Vec<_>>().await.into_iter().flatten());
        }
        let mut conflicts: Vec<_> = self.read(|catalog| {
            catalog.conflicts(&repos, only.as_ref()).take(limits::LISTED_CONFLICTS + 1).collect()
        });
        let truncated = conflicts.len() > limits::LISTED_CONFLICTS;
        conflicts.truncate(limits::LISTED_CONFLICTS);
        Ok(Conflicts { conflicts, truncated, warnings })
    }

    async fn read_footprint(&self, id: &WorktreeId) -> Result<()> {
        let (repo, job) = self.read(|catalog| {
            let (repo, site) = catalog.site(id)?;
            Ok::<_, Error>((repo, ReadFootprint { site, bases: catalog.bases(id)? }))
        })?;
        let began = Instant::now();
        let footprint = self.run(&repo, Class::Step, job).await;
        self.edit(|catalog| {
            catalog.set_footprint(id, footprint.clone().unwrap_or_default(), began)
        });
        footprint.map(drop)
    }
}
