//! The methods for pickers and diff views, each of them one read of the disk.

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::repo::{
    CountUnsaved, ListFolder, ListPaths, ListRefs, ListUnpushed, ReadBlob, ReadLog, Resolve,
};
use berth_shared::methods::{
    FileContent, FilesBrowse, Folder, GitFiles, GitLog, GitRefs, GitShow, Listing, Log, Names,
};
use berth_shared::{Result, limits};

use super::WorktreeService;
use super::diffs::check_commit_name;
use super::lane::Class;
use crate::bounds::check_range;

impl WorktreeService {
    /// The names of a repository's refs that fit `query`.
    pub async fn list_refs(&self, GitRefs { repo, query }: GitRefs) -> Result<Names> {
        let id = self.select_repo(&repo).await?;
        let repo = self.location(&id)?;
        self.run(&id, Class::Quick, ListRefs { repo, query: query.unwrap_or_default() }).await
    }

    /// How many files of a worktree are uncommitted, also inside its submodules.
    pub async fn count_unsaved(&self, id: &WorktreeId) -> Result<usize> {
        self.read_in(&format!("id:{id}"), |site| CountUnsaved { site }).await
    }

    /// What has commits that no remote-tracking branch has.
    pub async fn list_unpushed(&self, id: &RepoId) -> Result<Vec<String>> {
        self.run(id, Class::Quick, ListUnpushed { repo: self.location(id)? }).await
    }

    /// Every file of a worktree that git tracks or would add.
    pub async fn list_paths(&self, asked: &GitFiles) -> Result<Names> {
        self.read_in(&asked.worktree, |site| ListPaths { site }).await
    }

    /// The start of a file as a commit or the index has it.
    pub async fn read_blob(&self, asked: &GitShow) -> Result<FileContent> {
        asked.commit.iter().try_for_each(|name| check_commit_name(name))?;
        self.read_in(&asked.worktree, |site| ReadBlob::of(site, asked)).await
    }

    /// The latest commits of a worktree, or those up to another one.
    pub async fn read_log(&self, GitLog { worktree, from, limit }: GitLog) -> Result<Log> {
        let limit = limit.map_or(limits::LISTED_COMMITS, |limit| limit as usize);
        check_range(format_args!("a limit of {limit}"), limit, 1..=limits::LISTED_COMMITS)?;
        from.iter().try_for_each(|name| check_commit_name(name))?;
        self.read_in(&worktree, |site| ReadLog { site, from: from.clone(), limit }).await
    }

    /// The resolved path and the entries of any folder, in a repository or not.
    pub async fn browse(&self, FilesBrowse { path }: FilesBrowse) -> Result<Folder> {
        let path = self.absolute(&path)?;
        let root = self.run_at(&path.clone(), Resolve { path }).await?;
        let job = ListFolder { root: root.clone(), path: String::new() };
        let Listing { entries, truncated } = self.run_at(&root, job).await?;
        Ok(Folder { path: root.display().to_string(), entries, truncated })
    }
}
