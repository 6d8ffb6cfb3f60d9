//! Starts an agent: a worktree and then a terminal, or neither.
//!
//! The worktree is marked until its terminal runs. By that mark a repeated start finds it, and
//! one that nobody comes back for is removed.

use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::ids::{RepoId, WorktreeId};
use berth_shared::ipc::record::{AgentRecord, PendingAgent, Release, TerminalRecord};
use berth_shared::methods::{AgentStart, WorktreeCreate, WorktreeRm};
use berth_shared::terminal::{Agent, State, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{Worktree, WorktreeState};
use berth_shared::{Code, Error, Result};

use super::{AgentService, subject};

fn mark(asked: &AgentStart) -> PendingAgent {
    PendingAgent { owns_branch: asked.existing != Some(true) }
}

impl AgentService {
    /// `create` makes the terminal, in the way of any other. With `borrowed`, no worktree is made.
    pub async fn start<F: Future<Output = Result<Terminal>>>(
        self: &Arc<Self>,
        asked: &AgentStart,
        borrowed: Option<WorktreeId>,
        create: impl FnOnce(WorktreeId, Box<AgentRecord>) -> F,
    ) -> Result<Terminal> {
        let _starting = self.ballots.begin(asked.key.as_deref(), asked.ballot.as_deref())?;
        let repo = self.worktrees.select_repo(&asked.repo).await?;
        let _turn = self.turns.take(&subject(&repo, &asked.name)).await;
        if let Some(first) = self.earlier_start(&repo, asked, borrowed.as_ref()).await? {
            return Ok(first);
        }
        self.health.check_takes_work()?;
        self.check_parent(asked)?;
        let mut record = Box::new(AgentRecord {
            shown: Agent {
                name: asked.name.clone(),
                repo: repo.clone(),
                parent: asked.parent.clone(),
                borrows_worktree: borrowed.is_some(),
                released_at: None,
                warnings: Vec::new(),
            },
            prompt: asked.prompt.clone(),
            owns_branch: asked.existing != Some(true) && borrowed.is_none(),
            release_after: asked.release_after,
            release: None,
            takes_children: false,
        });
        let started = async {
            let worktree = match &borrowed {
                Some(id) => id.clone(),
                None => {
                    let made = self.make_worktree(&repo, asked).await?;
                    record.shown.warnings = made.warnings;
                    made.id
                }
            };
            self.check_parent(asked)?;
            let terminal = create(worktree.clone(), record).await?;
            if terminal.worktree.as_ref() != Some(&worktree) || terminal.agent.is_none() {
                return Err(key_is_taken(&terminal));
            }
            self.worktrees.clear_pending(&worktree);
            Ok(terminal)
        };
        let terminal = match started.await {
            Ok(terminal) => terminal,
            Err(error) if borrowed.is_some() => return Err(error),
            Err(error) => return Err(self.fail_start(&repo, asked, error).await),
        };
        if let Err(error) = self.check_parent(asked)
            && error.code == Code::TerminalClosed
        {
            self.release(&terminal.id, Release::default(), true).await?;
            return Err(error);
        }
        tracing::info!(terminal = %terminal.id, name = quote(&asked.name), "started an agent");
        self.journal.mirrored().await.map(|()| terminal)
    }

    /// The agent of the start that this one repeats.
    async fn earlier_start(
        self: &Arc<Self>,
        repo: &RepoId,
        asked: &AgentStart,
        borrowed: Option<&WorktreeId>,
    ) -> Result<Option<Terminal>> {
        self.terminals.recall_key(asked.key.as_deref()).await?;
        if let Some(id) = self.terminals.fleet.with_key(asked.key.as_deref())
            && let Ok(first) = self.terminals.started(&id).await
        {
            return if first.agent.is_some() { Ok(Some(first)) } else { Err(key_is_taken(&first)) };
        }
        let holder =
            self.terminals.fleet.read(|registry| registry.holder_of(repo, &asked.name).cloned());
        let Some(holder) = holder else { return Ok(None) };
        if holder.is_being_released() {
            return self.finish_release(&holder.id, None).await.map(|_| None);
        }
        if self.has_left_nothing(&holder) {
            return self.release(&holder.id, Release::default(), false).await.map(|_| None);
        }
        let Ok(first) = self.terminals.started(&holder.id).await else { return Ok(None) };
        let prompt = holder.spec.agent.as_ref().and_then(|agent| agent.prompt.as_ref());
        let borrows = holder.spec.agent.as_ref().is_some_and(|agent| agent.shown.borrows_worktree);
        let why = match first.closed_at {
            Some(_) => "has been closed, but not released",
            None if first.worktree.as_ref().filter(|_| borrows) != borrowed => {
                "has that name already"
            }
            None if first.command != asked.command => "runs another command",
            None if prompt != asked.prompt.as_ref() => "was given another prompt",
            None => return Ok(Some(first)),
        };
        let message = format!("the agent {}, {}, {why}", quote(&asked.name), first.id);
        let hint = format!("choose another name, or run `berth agent release {}`", first.id);
        Err(Error::new(Code::AlreadyExists, message).hint(hint))
    }

    /// Whether an agent has been closed and its worktree removed, by other means than a release.
    pub(super) fn has_left_nothing(&self, record: &TerminalRecord) -> bool {
        record.closed_at.is_some()
            && record.state == State::Ended
            && record.spec.worktree.as_ref().is_none_or(|id| self.worktrees.view(id).is_none())
    }

    /// The worktree that is marked for this start.
    fn pending(&self, repo: &RepoId, asked: &AgentStart) -> Option<Worktree> {
        self.worktrees.pending(repo, &asked.name, mark(asked))
    }

    fn check_parent(&self, asked: &AgentStart) -> Result<()> {
        let Some(parent) = &asked.parent else { return Ok(()) };
        self.terminals.fleet.read(|registry| {
            registry.record(parent)?;
            registry.check_parent(parent)
        })
    }

    async fn make_worktree(
        self: &Arc<Self>,
        repo: &RepoId,
        asked: &AgentStart,
    ) -> Result<Worktree> {
        let create = WorktreeCreate {
            repo: format!("id:{repo}"),
            name: asked.name.clone(),
            base: asked.base.clone(),
            existing: asked.existing,
            fetch: asked.fetch,
            no_hooks: asked.no_hooks,
            ..WorktreeCreate::default()
        };
        let began = Timestamp::now();
        let was_left = self.pending(repo, asked).is_some();
        let made = self.worktrees.clone().create(create.clone(), Some(mark(asked))).await;
        let left = self.pending(repo, asked).filter(|left| left.created_at < began);
        let is_whole =
            |made: &Worktree| made.state == WorktreeState::Ready && made.problem.is_none();
        if (left.is_none() && !was_left) || made.as_ref().is_ok_and(is_whole) {
            return made;
        }
        // An earlier gateway left it with its checkout, its hook or its removal cut short.
        if let Some(left) = left {
            self.roll_back(&left, mark(asked)).await?;
        }
        self.worktrees.clone().create(create, Some(mark(asked))).await
    }

    async fn fail_start(
        self: &Arc<Self>,
        repo: &RepoId,
        asked: &AgentStart,
        mut error: Error,
    ) -> Error {
        // The caller of a gateway that stops goes on with the next one.
        let made = self.pending(repo, asked).filter(|_| !self.health.stopping.is_cancelled());
        let Some(worktree) = made else { return error };
        if let Err(cause) = self.roll_back(&worktree, mark(asked)).await {
            error.message += &format!("; its worktree could not be removed yet: {cause}");
        } else if error.code == Code::HookFailed {
            error.details.remove("worktree");
            error.hint =
                Some("the worktree has been removed: fix the hook, and start again".into());
        }
        error
    }

    /// Removes a worktree in which no agent ran. It is forced, since what a setup hook has written
    /// counts as work; that is saved like any other.
    pub(super) async fn roll_back(
        self: &Arc<Self>,
        worktree: &Worktree,
        PendingAgent { owns_branch }: PendingAgent,
    ) -> Result<()> {
        let is_own =
            owns_branch && self.worktrees.is_on_branch(&worktree.id, &worktree.name).await?;
        let removal = WorktreeRm {
            id: format!("id:{}", worktree.id),
            force: Some(true),
            delete_branch: Some(is_own),
            // The archive hook undoes what a setup hook did.
            no_hooks: Some(worktree.setup.is_none()),
            allow_failed_hook: Some(true),
            ..WorktreeRm::default()
        };
        let removed = match self.worktrees.clone().remove(removal.clone()).await {
            Err(error) if matches!(error.code, Code::HooksUntrusted | Code::InvalidConfig) => {
                self.worktrees.clone().remove(WorktreeRm { no_hooks: Some(true), ..removal }).await
            }
            removed => removed,
        };
        removed.map(drop)
    }
}

fn key_is_taken(holder: &Terminal) -> Error {
    Error::new(Code::AlreadyExists, format!("the key belongs to the terminal {}", holder.id))
}
