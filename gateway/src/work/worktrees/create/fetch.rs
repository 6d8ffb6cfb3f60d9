//! Fetches before a create. A fetch holds none of the repository's turns, so a remote that does
//! not answer delays only the creates that asked for it.

use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::ids::RepoId;
use berth_shared::ipc::repo::{FetchRemote, ListRemotes};
use berth_shared::methods::WorktreeCreate;
use berth_shared::{Code, Error, Result};
use futures_util::stream::{self, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::work::worktrees::WorktreeService;
use crate::work::worktrees::lane::{Class, Lane};

/// Remotes that one create asks at once.
const REMOTES_AT_ONCE: usize = 4;

impl WorktreeService {
    /// Fetches from every remote. Only the one that the create depends on can fail it: the
    /// failures of the others are returned as warnings.
    pub(super) async fn fetch_remotes(
        &self,
        repo: &RepoId,
        asked: &WorktreeCreate,
    ) -> Result<Vec<String>> {
        let lane = self.lane(repo)?;
        let location = self.location(repo)?;
        let list =
            ListRemotes { repo: location, branch: asked.name.clone(), base: asked.base.clone() };
        let remotes = self.run(repo, Class::Step, list.clone()).await?;
        if remotes.is_empty() {
            return Ok(vec!["nothing was fetched: the repository has no remote".to_owned()]);
        }
        let deadline = Instant::now() + self.config.fetch_timeout;
        let fetches = stream::iter(remotes).map(|remote| {
            let ListRemotes { repo, branch, base } = list.clone();
            self.fetch_remote(&lane, FetchRemote { repo, remote, branch, base }, deadline)
        });
        let mut outcomes = fetches.buffered(REMOTES_AT_ONCE);
        outcomes.next().await.transpose()?;
        let mut warnings = Vec::new();
        while let Some(outcome) = outcomes.next().await {
            warnings.extend(outcome.err().map(|error| error.message));
        }
        Ok(warnings)
    }

    async fn fetch_remote(&self, lane: &Lane, job: FetchRemote, deadline: Instant) -> Result<()> {
        let remote = job.remote.clone();
        let fetch = async {
            let _turn = lane.fetches.get(&remote, Arc::default).lock_owned().await;
            let mut worker = self.disk.start(job, &lane.stuck).await?;
            worker.answer().await
        };
        let fetched = timeout_at(deadline, fetch).await.unwrap_or_else(|_| {
            let message = format!("it took over {:?}", self.config.fetch_timeout);
            Err(Error::new(Code::Timeout, message).hint(
                "run `git fetch` yourself, raise the setting worktrees.fetchTimeout, or leave out \
                 --fetch",
            ))
        });
        fetched.map_err(|mut error| {
            error.message = format!("cannot fetch from {}: {}", quote(&remote), error.message);
            error.hint.get_or_insert_with(|| {
                "check the remote's address and the network, or leave out --fetch".to_owned()
            });
            error.with("remote", remote)
        })
    }
}
