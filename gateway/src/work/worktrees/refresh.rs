//! Catches up with what plain git has done a moment ago, before a call fails because of it.
//!
//! The watcher reports a moved or renamed worktree within seconds. A script that runs git and then
//! Berth is quicker than that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::worktree::WorktreeState;
use berth_shared::{Code, Result};
use futures_util::future::join_all;

use super::WorktreeService;
use super::lane::Class;

/// How long a call waits for fresh surveys. After that it goes by the catalog as it stands.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

impl WorktreeService {
    /// Surveys these repositories now. Calls that come during one survey share the next.
    pub(super) async fn refresh(&self, repos: impl IntoIterator<Item = RepoId>) {
        let asked = Instant::now();
        // Tasks of their own, so that a survey which outlasts the wait still tells slow from
        // stalled.
        let surveys = repos
            .into_iter()
            .map(|repo| tokio::spawn(self.this().survey_unless_newer(repo, asked)));
        let _ = tokio::time::timeout(REFRESH_TIMEOUT, join_all(surveys)).await;
    }

    /// Surveys the repository of a worktree now.
    pub async fn refresh_worktree(&self, id: &WorktreeId) {
        self.refresh(self.read(|catalog| catalog.site(id).ok().map(|(repo, _)| repo))).await;
    }

    /// Surveys a bare repository now, since any checkout may change which worktree is its main one.
    pub(super) async fn refresh_if_bare(&self, repo: &RepoId) {
        if self.read(|catalog| catalog.repo(repo).is_ok_and(|it| it.record.location.is_bare())) {
            self.refresh([repo.clone()]).await;
        }
    }

    /// Runs `attempt`, and runs it once more if it failed for a worktree that turns out to have
    /// moved, gone or come back.
    pub async fn following_moves<T, F: Future<Output = Result<T>>>(
        &self,
        id: &WorktreeId,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let whereabouts = || {
            let (site, state) = self.read(|catalog| {
                Some((catalog.site(id).ok()?, catalog.worktree(id).ok()?.state()))
            })?;
            matches!(state, WorktreeState::Ready | WorktreeState::Missing).then_some((site, state))
        };
        let before = whereabouts();
        let error = match attempt().await {
            Err(error) if before.is_some() && may_be_a_move(error.code) => error,
            outcome => return outcome,
        };
        self.refresh_worktree(id).await;
        let now = whereabouts();
        if now.is_none() || now == before { Err(error) } else { attempt().await }
    }

    async fn survey_unless_newer(self: Arc<Self>, repo: RepoId, asked: Instant) {
        let Ok(lane) = self.lane(&repo) else { return };
        let mut last = lane.refreshed.lock().await;
        if last.is_none_or(|began| began < asked) {
            let _turn = self.refreshes.acquire().await;
            *last = Some(Instant::now());
            let _ = self.survey(&repo, Class::Quick).await;
        }
    }
}

fn may_be_a_move(code: Code) -> bool {
    matches!(code, Code::WorktreeUnavailable | Code::FailedToStart | Code::StorageFailed)
}
