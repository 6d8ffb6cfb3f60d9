//! Has a partial clone fetch what a user's read lacks. Scans never come here.

use std::time::Duration;

use berth_shared::ipc::repo::{FetchFor, ListPaths, ReadBlob};
use berth_shared::methods::Call;
use berth_shared::{Code, Error, Result};

use super::WorktreeService;

/// Enough for the files of a large diff on a slow link. A remote that takes longer is taken for
/// dead.
pub const FETCH_DEADLINE: Duration = Duration::from_secs(60);

impl WorktreeService {
    /// Fetches the objects for want of which `call` has failed.
    pub async fn fetch_for(&self, call: &Call) -> Result<()> {
        let (repo, job) = match call {
            Call::GitStatus(asked) => {
                let (repo, site) = self.select_site(&asked.worktree).await?;
                (repo, FetchFor::Status(site))
            }
            Call::GitFiles(asked) => {
                let (repo, site) = self.select_site(&asked.worktree).await?;
                (repo, FetchFor::Paths(ListPaths { site }))
            }
            Call::GitDiff(asked) => {
                let (repo, patch) = self.patch_job(asked).await?;
                (repo, FetchFor::Patch(patch))
            }
            Call::GitChanges(asked) => {
                let (repo, patch) = self.patch_job(&super::diffs::diff_of(asked)).await?;
                (repo, FetchFor::Patch(patch))
            }
            Call::GitShow(asked) => {
                let (repo, site) = self.select_site(&asked.worktree).await?;
                (repo, FetchFor::Blob(ReadBlob::of(site, asked)))
            }
            call => return Err(Error::internal(format!("{call:?} reads no objects"))),
        };
        let path = job.site().path.clone();
        let lane = self.lane(&repo)?;
        // It takes none of the turns of reads and checkouts, which a dead remote must not hold up.
        let fetch = async {
            let _turn = lane.object_fetches.acquire().await;
            self.disk.start(job, &lane.stuck).await?.answer().await
        };
        let fetched = tokio::time::timeout(FETCH_DEADLINE, fetch).await.unwrap_or_else(|_| {
            Err(Error::new(Code::Timeout, format!("it took over {FETCH_DEADLINE:?}")))
        });
        fetched.map_err(|error| {
            let message =
                format!("{path:?} is a partial clone, and cannot fetch what it lacks: {error}");
            let hint = error.hint.as_deref().unwrap_or("check that `git fetch` works there");
            Error::new(error.code, message).hint(hint)
        })
    }
}
