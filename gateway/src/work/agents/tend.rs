//! Goes on with what a crash or a stalled disk left unfinished, and releases agents by policy.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::{AgentRecord, Release, TerminalRecord};
use berth_shared::ipc::terminal::Call;
use berth_shared::status::StatusState;
use berth_shared::terminal::State;
use berth_shared::time::{Span, Timestamp};
use tokio::time::{Instant, sleep, timeout};

use super::{AgentService, policy_subject, subject};
use crate::work::terminals::registry::{Entry, Registry};
use crate::work::workers::disk::is_transient;
use crate::work::workers::link::ANSWER_DEADLINE;

const ROUND: Duration = Duration::from_secs(1);
/// How long after start-up the worktree of an interrupted start waits for its caller, who is back
/// within two seconds, and is then spared a second checkout and setup.
const CALLER_TIMEOUT: Duration = Duration::from_secs(5);
/// A worker tells from two looks whether a program computes, and needs this long between them.
const CPU_SAMPLE: Duration = Duration::from_millis(500);

/// The terminals that must all have been at rest for `after` if an agent is to be released: it,
/// and any other in its worktree. `None` if one has not, or if it has children.
fn at_rest(
    registry: &Registry,
    agent: &Entry,
    after: Duration,
    now: Timestamp,
) -> Option<Vec<TerminalRecord>> {
    let rests = |entry: &Entry| {
        let status = entry.status();
        matches!(status.state, StatusState::Idle | StatusState::Ended)
            && now.since(status.since) >= after
            && !entry.record.is_asleep()
    };
    if !rests(agent) || !registry.descendants(&agent.record.id).is_empty() {
        return None;
    }
    let borrows = agent.record.spec.agent.as_ref().is_some_and(|it| it.shown.borrows_worktree);
    let beside = registry.entries().filter(|Entry { record, .. }| {
        let is_ended_too = match borrows {
            true => record.id == agent.record.id,
            false => record.spec.worktree == agent.record.spec.worktree,
        };
        is_ended_too && record.closed_at.is_none()
    });
    let beside = beside.filter(|entry| !entry.record.is_page());
    beside.map(|entry| rests(entry).then(|| entry.record.clone())).collect()
}

impl AgentService {
    /// Resumes releases, releases by policy and settles abandoned starts, until the server stops.
    pub async fn tend(self: Arc<Self>) {
        let began = Instant::now();
        while !self.health.stopping.is_cancelled() {
            self.resume_releases();
            if self.terminals.fleet.read(Registry::is_loaded) {
                self.release_finished();
                if began.elapsed() >= CALLER_TIMEOUT {
                    self.settle_starts();
                }
            }
            sleep(ROUND).await;
        }
    }

    fn resume_releases(self: &Arc<Self>) {
        let pending: Vec<_> = self.terminals.fleet.read(|registry| {
            let pending = registry.agents().filter(|(_, agent)| agent.release.is_some());
            pending.map(|(entry, _)| entry.record.id.clone()).collect()
        });
        // One whose turn is taken is being seen to.
        for id in pending.into_iter().filter(|id| self.turns.try_take(id.as_str()).is_some()) {
            let this = self.clone();
            tokio::spawn(async move { this.finish_release(&id, None).await });
        }
    }

    fn release_finished(self: &Arc<Self>) {
        let (mut closed, mut due, mut orphans) = (Vec::new(), Vec::new(), Vec::new());
        self.terminals.fleet.read(|registry| {
            let is_open = |(_, agent): &(_, &AgentRecord)| {
                agent.release.is_none() && agent.shown.released_at.is_none()
            };
            for (entry, agent) in registry.agents().filter(is_open) {
                let id = &entry.record.id;
                closed.extend(entry.record.closed_at.map(|_| entry.record.clone()));
                if agent.shown.parent.as_ref().is_some_and(|id| registry.takes_children(id)) {
                    orphans.push(id.clone());
                }
                let after = agent.release_after.map(|span| span.0);
                if let Some(after) = after.or(self.config.agents.release_after)
                    && let Some(terminals) = at_rest(registry, entry, after, Timestamp::now())
                {
                    due.push((id.clone(), terminals, after));
                }
            }
        });
        let gone = closed.into_iter().filter(|record| self.has_left_nothing(record));
        let gone: BTreeSet<_> = gone.map(|record| record.id).collect();
        self.terminals.fleet.apply(|registry| {
            let (how, now) = (Release::default(), Timestamp::now());
            gone.iter().for_each(|id| registry.end_release(id, how, now));
            orphans.iter().for_each(|id| registry.begin_release(id, how, true, now));
        });
        for (id, terminals, after) in due.into_iter().filter(|(id, ..)| !gone.contains(id)) {
            tokio::spawn(self.clone().release_if_untouched(id, terminals, after));
        }
    }

    /// Someone who types without Enter changes no status, nor does a program that begins to compute
    /// in silence. So the workers are asked as well.
    async fn release_if_untouched(
        self: Arc<Self>,
        id: TerminalId,
        terminals: Vec<TerminalRecord>,
        after: Duration,
    ) {
        let Some(_turn) = self.turns.try_take(&policy_subject(&id)) else { return };
        if !self.all_agree(&terminals, &Call::CheckIdle).await {
            return;
        }
        sleep(CPU_SAMPLE).await;
        let quiet = Call::WaitIdle { quiet: Span(after) };
        if !self.all_agree(&terminals, &quiet).await
            || !self.all_agree(&terminals, &Call::CheckIdle).await
        {
            return;
        }
        self.terminals.fleet.apply(|registry| {
            let (entry, now) = (registry.entry(&id).ok()?, Timestamp::now());
            at_rest(registry, entry, after, now)?;
            let agent = entry.record.spec.agent.as_ref()?;
            (agent.release.is_none() && agent.shown.released_at.is_none()).then(|| {
                tracing::info!(terminal = %id, after = %Span(after), "releases an idle agent");
                registry.begin_release(&id, Release::default(), false, now);
            })
        });
    }

    /// Whether each of `terminals` has ended, or its worker answers `call` at once with no error.
    async fn all_agree(&self, terminals: &[TerminalRecord], call: &Call) -> bool {
        for record in terminals {
            match timeout(ANSWER_DEADLINE, self.terminals.calls.ask::<()>(record, call)).await {
                Ok(Ok(_)) => {}
                _ => return false,
            }
        }
        true
    }

    /// Sees to the worktrees of starts that nobody is making any more.
    fn settle_starts(self: &Arc<Self>) {
        for (worktree, mark) in self.worktrees.awaiting_agents() {
            let Some(turn) = self.turns.try_take(&subject(&worktree.repo, &worktree.name)) else {
                continue;
            };
            let state = self.terminals.fleet.read(|registry| {
                let mut records = registry.agents().map(|(entry, _)| &entry.record);
                Some(records.find(|one| one.spec.worktree.as_ref() == Some(&worktree.id))?.state)
            });
            let this = self.clone();
            match state {
                Some(State::Starting) => {}
                Some(_) => self.worktrees.clear_pending(&worktree.id),
                None => drop(tokio::spawn(async move {
                    let _turn = turn;
                    if let Err(error) = this.roll_back(&worktree, mark).await
                        && !is_transient(&error)
                    {
                        tracing::warn!(path = ?worktree.path, %error, "left an unused worktree");
                        this.worktrees.clear_pending(&worktree.id);
                    }
                })),
            }
        }
    }
}
