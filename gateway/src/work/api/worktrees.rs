//! The methods about repositories and worktrees.

use berth_shared::git_url::GitUrl;
use berth_shared::ipc::repo::FetchFor;
use berth_shared::methods::{Call, RepoAdd, Timing};
use berth_shared::{Result, limits};

use super::Context;
use crate::bridge::Outcome;
use crate::work::worktrees::FETCH_DEADLINE;

impl Context {
    /// Adds a folder's repository, or clones a URL, which takes as long as it takes.
    pub(super) async fn add_repo(&self, params: RepoAdd) -> Result<Outcome> {
        if GitUrl::is_meant(&params.path) {
            self.deadline.extend(Timing::Steps.extension());
        }
        Ok(Outcome::of(&self.services.worktrees.clone().add(params).await?))
    }

    /// For a read that may need objects which a partial clone lacks. Those are fetched between two
    /// attempts, so that the wait for a remote holds up no other large reply.
    pub(super) async fn fetching<F: Future<Output = Result<impl serde::Serialize>>>(
        &self,
        call: &Call,
        read: impl Fn() -> F,
    ) -> Result<Outcome> {
        match self.large(Box::pin(read())).await {
            Err(error) if FetchFor::helps_with(&error) => {}
            outcome => return outcome,
        }
        self.deadline.extend(FETCH_DEADLINE + limits::CALL_DEADLINE);
        self.services.worktrees.fetch_for(call).await?;
        self.large(Box::pin(read())).await
    }
}
