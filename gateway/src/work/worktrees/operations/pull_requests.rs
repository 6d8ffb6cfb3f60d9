//! Keeps the state of open pull requests current, with few requests to their hosts.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::operation::{PollPullRequests, Polled};
use berth_shared::review::PullRequest;
use berth_shared::{Code, Error, Result};
use tokio::time::{Instant, sleep, timeout};

use crate::work::workers::disk::Stuck;
use crate::work::worktrees::WorktreeService;

/// With 200 open pull requests that is 480 queries an hour, of the 5,000 that GitHub allows.
const INTERVAL: Duration = Duration::from_secs(60);
/// The pull requests of one query.
const BATCH: usize = 25;
const DEADLINE: Duration = Duration::from_secs(30);
/// The rest after a failure, which may be the host's way of asking for fewer requests.
const BACK_OFF: Duration = Duration::from_secs(300);

type Followed = (WorktreeId, PullRequest);

impl WorktreeService {
    /// Starts the task that polls, unless it is running.
    pub(in crate::work::worktrees) fn follow_pull_requests(&self) {
        self.operations.polling.get_or_init(|| drop(tokio::spawn(self.this().keep_polling())));
    }

    async fn keep_polling(self: std::sync::Arc<Self>) {
        let stuck = Stuck::default();
        let mut paused_hosts = HashMap::<String, Instant>::new();
        let mut failed_repos = HashMap::<RepoId, Instant>::new();
        loop {
            paused_hosts.retain(|_, until| *until > Instant::now());
            failed_repos.retain(|_, until| *until > Instant::now());
            for ((repo, host), followed) in self.open_pull_requests() {
                for batch in followed.chunks(BATCH) {
                    if paused_hosts.contains_key(&host) || failed_repos.contains_key(&repo) {
                        break;
                    }
                    let polled = self.poll(batch, &stuck).await;
                    match &polled {
                        Ok(Polled { pause: Some(pause), .. }) => {
                            paused_hosts.insert(host.clone(), Instant::now() + *pause)
                        }
                        Ok(_) => None,
                        Err(_) => failed_repos.insert(repo.clone(), Instant::now() + BACK_OFF),
                    };
                    self.take_polled(batch, polled);
                }
            }
            sleep(INTERVAL).await;
        }
    }

    /// By repository, since one that is gone from its host fails the whole of a query.
    fn open_pull_requests(&self) -> BTreeMap<(RepoId, String), Vec<Followed>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.read(|catalog| {
            for record in catalog.worktrees().map(|tree| &tree.record) {
                if let Some(request) = record.pull_request.as_ref().filter(|it| it.is_open()) {
                    let group = groups.entry((record.repo.clone(), request.host().to_owned()));
                    group.or_default().push((record.id.clone(), request.clone()));
                }
            }
        });
        groups
    }

    async fn poll(&self, batch: &[Followed], stuck: &Stuck) -> Result<Polled> {
        self.terminals.environment.login.check().await;
        let job = PollPullRequests { requests: batch.iter().map(|(_, it)| it.clone()).collect() };
        let exchange = async { self.disk.start(job, stuck).await?.answer().await };
        let late =
            |_| Err(Error::new(Code::Timeout, format!("its host did not answer in {DEADLINE:?}")));
        timeout(DEADLINE, exchange).await.unwrap_or_else(late)
    }

    fn take_polled(&self, batch: &[Followed], polled: Result<Polled>) {
        for (index, (id, before)) in batch.iter().enumerate() {
            let now = match &polled {
                Ok(polled) => polled.requests.get(index).cloned(),
                Err(error) => {
                    Some(PullRequest { problem: Some(error.message.clone()), ..before.clone() })
                }
            };
            let _ = self.edit_worktree(id, |tree| {
                // Otherwise `worktree.pr` has learnt something newer meanwhile.
                if tree.record.pull_request.as_ref() == Some(before) {
                    tree.record.pull_request = now;
                }
            });
        }
    }
}
