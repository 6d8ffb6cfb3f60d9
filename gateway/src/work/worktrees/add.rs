//! Makes a repository known, once, by whichever of its folders it is named.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use berth_shared::git_url::GitUrl;
use berth_shared::ids::RepoId;
use berth_shared::ipc::record::RepoRecord;
use berth_shared::ipc::repo::{Locate, Location};
use berth_shared::methods::{RepoAdd, RepoClone};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Repo, RepoState};
use berth_shared::{Error, Result};

use super::WorktreeService;
use super::catalog::Catalog;
use super::lane::Class;

impl WorktreeService {
    /// Adds the repository that holds a path, or clones a URL.
    pub async fn add(self: Arc<Self>, RepoAdd { path }: RepoAdd) -> Result<Repo> {
        if GitUrl::is_meant(&path) {
            return self.clone_repo(RepoClone { url: path, path: None }).await;
        }
        self.add_folder(self.absolute(&path)?).await
    }

    /// Adds the repository that holds `path`, and returns once its worktrees are listed.
    pub(super) async fn add_folder(self: &Arc<Self>, path: PathBuf) -> Result<Repo> {
        self.loaded().await?;
        let located = self.run_at(&path.clone(), Locate { path }).await;
        let location = located.or_else(|error| self.known_by_git_dir(&error).ok_or(error))?;
        // It may be the new place of one that has gone missing.
        let lost: Vec<_> = self.read(|catalog| {
            let lost = catalog.repos().filter(|repo| repo.state == RepoState::Unreadable);
            lost.map(|repo| repo.record.id.clone()).collect()
        });
        self.refresh(lost).await;
        let (id, is_new) = self.edit(|catalog| enter(catalog, location))?;
        self.open_lane(&id);
        let (stored, surveyed) =
            tokio::join!(self.journal.committed(), self.survey(&id, Class::Quick));
        if let Err(error) = stored.and(surveyed) {
            if is_new {
                self.forget(&id);
            }
            return Err(error);
        }
        self.read(|catalog| catalog.repo(&id).map(|repo| repo.view()))
    }

    /// Nothing leads from a separate git directory to its main checkout, but the catalog may know.
    fn known_by_git_dir(&self, error: &Error) -> Option<Location> {
        let git_dir = error.details.get("gitDir")?.as_str()?;
        self.read(|catalog| {
            let mut locations = catalog.repos().map(|repo| &repo.record.location);
            locations.find(|known| known.common.as_os_str() == git_dir).cloned()
        })
    }
}

/// The id of the repository at `location`, and whether that is new to the catalog.
fn enter(catalog: &mut Catalog, location: Location) -> Result<(RepoId, bool)> {
    let known = catalog.repo_at(&location).map(|known| known.record.clone());
    if let Some(RepoRecord { id, location: before, .. }) = known {
        // The folder may hold another clone by now. Only a survey finds a bare one's main checkout.
        if !location.is_bare() || location.kind != before.kind || location.common != before.common {
            catalog.edit_repo(&id, |repo| repo.record.location = location)?;
        }
        return Ok((id, false));
    }
    catalog.check_room_for(location.folder())?;
    let id = RepoId::generate();
    let record = RepoRecord {
        id: id.clone(),
        location,
        trusted: None,
        added_at: Timestamp::now(),
        notes: Default::default(),
    };
    catalog.add_repo(record, Instant::now());
    Ok((id, true))
}
