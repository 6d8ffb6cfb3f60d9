//! The methods for pickers and diff views, each of them one read of the disk.

use berth_shared::Result;
use berth_shared::ipc::repo::{ListFolder, ListPaths, ListRefs, ReadBlob, Resolve};
use berth_shared::methods::{
    FileContent, FilesBrowse, Folder, GitFiles, GitRefs, GitShow, Listing, Names,
};

use super::lane::Class;
use super::{Repos, absolute};

impl Repos {
    pub async fn list_refs(&self, GitRefs { repo, query }: GitRefs) -> Result<Names> {
        let id = self.select_repo(&repo).await?;
        let repo = self.read(|catalog| catalog.repo(&id).map(|it| it.record.location.clone()))?;
        self.run(&id, Class::Quick, ListRefs { repo, query: query.unwrap_or_default() }).await
    }

    pub async fn list_paths(&self, GitFiles { worktree }: GitFiles) -> Result<Names> {
        let (repo, site) = self.select_site(&worktree).await?;
        self.run(&repo, Class::Quick, ListPaths { site }).await
    }

    pub async fn read_blob(&self, asked: GitShow) -> Result<FileContent> {
        let (repo, site) = self.select_site(&asked.worktree).await?;
        let job = ReadBlob { site, path: asked.path, staged: asked.staged == Some(true) };
        self.run(&repo, Class::Quick, job).await
    }

    pub async fn browse(&self, FilesBrowse { path }: FilesBrowse) -> Result<Folder> {
        let path = absolute(&self.server().environment.expand(&path))?;
        let root = self.run_at(&path.clone(), Resolve { path }).await?;
        let job = ListFolder { root: root.clone(), path: String::new() };
        let Listing { entries, truncated } = self.run_at(&root, job).await?;
        Ok(Folder { path: root.display().to_string(), entries, truncated })
    }
}
