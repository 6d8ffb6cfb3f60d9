//! The methods about repositories and worktrees.

use std::time::Duration;

use berth_shared::git_url::GitUrl;
use berth_shared::ipc::repo::FetchFor;
use berth_shared::methods::{Call, Done, RescueRestore, WorktreeCreate};
use berth_shared::{Error, Result, limits};

use super::Context;
use crate::bridge::Outcome;
use crate::work::agents::KEY_PREFIX;
use crate::work::repos::FETCH_DEADLINE;

/// Each step of a create or a removal has a deadline of its own, and a hook's is the user's.
pub const OWN_DEADLINES: Duration = Duration::from_secs(7 * 86_400);

impl Context {
    pub async fn answer_about_repos(&self, call: Call) -> Result<Outcome> {
        let repos = self.server.repos.clone();
        // Resolving a path and then reading are two jobs, and the error of either names the path.
        let changes_files = matches!(
            call,
            Call::WorktreeCreate(_)
                | Call::WorktreeRm(_)
                | Call::RescueRestore(_)
                | Call::RescueDrop(_)
        );
        self.deadline.extend(if changes_files { OWN_DEADLINES } else { limits::CALL_DEADLINE });
        match call {
            Call::RepoAdd(params) => {
                if GitUrl::is_meant(&params.path) {
                    self.deadline.extend(OWN_DEADLINES);
                }
                Ok(Outcome::of(&repos.add(params).await?))
            }
            Call::RepoClone(params) => {
                self.deadline.extend(OWN_DEADLINES);
                Ok(Outcome::of(&repos.clone_repo(params).await?))
            }
            Call::RepoCloneProgress(params) => {
                Ok(Outcome::of(&repos.clone_progress(&params.url, params.path.as_deref())?))
            }
            Call::RepoCloneCancel(params) => {
                repos.cancel_clone(&params.url, params.path.as_deref()).await?;
                Ok(Outcome::of(&Done {}))
            }
            Call::RepoList(_) => Ok(Outcome::of(&repos.list_repos())),
            Call::RepoRm(params) => Ok(Outcome::of(&repos.remove_repo(params).await?)),
            Call::RepoHooks(params) => Ok(Outcome::of(&repos.review(&params.id).await?)),
            Call::RepoTrust(params) => Ok(Outcome::of(&repos.trust(params).await?)),
            // A worktree with such a key would be taken back, by force.
            Call::WorktreeCreate(WorktreeCreate { key, .. })
            | Call::RescueRestore(RescueRestore { key, .. })
                if key.as_ref().is_some_and(|key| key.starts_with(KEY_PREFIX)) =>
            {
                Err(Error::invalid(format!("a key cannot begin with {KEY_PREFIX:?}")))
            }
            Call::WorktreeCreate(params) => Ok(Outcome::of(&repos.create(params).await?)),
            Call::WorktreeShow(params) => Ok(Outcome::of(&repos.show(&params.id).await?)),
            Call::WorktreeRm(params) => Ok(Outcome::of(&repos.remove(params).await?)),
            Call::WorktreeList(params) => self.large(repos.list(params.repo.as_deref())).await,
            Call::RescueList(params) => self.large(repos.list_rescues(params)).await,
            Call::RescueRestore(params) => Ok(Outcome::of(&repos.restore_rescue(params).await?)),
            Call::RescueDrop(params) => Ok(Outcome::of(&repos.drop_rescues(params).await?)),
            Call::GitStatus(ref params) => self.fetching(&call, || repos.changes(params)).await,
            Call::GitDiff(ref params) => self.fetching(&call, || repos.diff(params)).await,
            Call::RepoAnnotate(params) => Ok(Outcome::of(&repos.annotate_repo(params).await?)),
            Call::WorktreeAnnotate(params) => {
                Ok(Outcome::of(&repos.annotate_worktree(params).await?))
            }
            Call::GitRefs(params) => self.large(repos.list_refs(params)).await,
            Call::GitFiles(ref params) => self.fetching(&call, || repos.list_paths(params)).await,
            Call::GitShow(ref params) => self.fetching(&call, || repos.read_blob(params)).await,
            Call::FilesBrowse(params) => self.large(repos.browse(params)).await,
            Call::FilesList(params) => self.large(repos.list_files(params)).await,
            Call::FilesRead(params) => self.large(repos.read_file(params)).await,
            call => Err(Error::internal(format!("{call:?} is not about repositories"))),
        }
    }

    /// For a read that may need objects which a partial clone lacks. Those are fetched between two
    /// attempts, so that the wait for a remote holds up no other large reply.
    async fn fetching<F: Future<Output = Result<impl serde::Serialize>>>(
        &self,
        call: &Call,
        read: impl Fn() -> F,
    ) -> Result<Outcome> {
        match self.large(Box::pin(read())).await {
            Err(error) if FetchFor::helps_with(&error) => {}
            outcome => return outcome,
        }
        self.deadline.extend(FETCH_DEADLINE + limits::CALL_DEADLINE);
        self.server.repos.fetch_for(call).await?;
        self.large(Box::pin(read())).await
    }

    async fn large(
        &self,
        make: impl Future<Output = Result<impl serde::Serialize>>,
    ) -> Result<Outcome> {
        self.bulky(async { Ok(Outcome::of(&make.await?)) }).await
    }
}
