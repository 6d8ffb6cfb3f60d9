//! The calls that start a terminal: create, split and restart.

use berth_shared::error::quote;
use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::ipc::record::{AgentRecord, Spec, TerminalKind};
use berth_shared::methods::{TerminalCreate, TerminalRestart, TerminalSplit};
use berth_shared::resources::{Bytes, Limits};
use berth_shared::terminal::{Size, Terminal};
use berth_shared::time::Span;
use berth_shared::worktree::WorktreeState;
use berth_shared::{Code, Error, Result, limits};
use tokio::time::Instant;

use super::{Context, check_ratio, label};
use crate::work::terminals::registry::Placement;
use crate::work::terminals::resources::admission::QueueWait;
use crate::work::terminals::{NewTerminal, directory};

/// What makes a new terminal an agent.
pub struct NewAgent {
    pub record: Box<AgentRecord>,
    /// In place of the one that its command picks.
    pub profile: Option<String>,
}

impl Context {
    /// Starts a terminal in a new tab. With a worktree, it starts there by default.
    pub async fn create_in_tab(&self, params: TerminalCreate) -> Result<Terminal> {
        let worktrees = &self.services.worktrees;
        let Some(selector) = &params.worktree else {
            return self.create(params, None, None, None).await;
        };
        let worktree = worktrees.select_worktree(selector).await?;
        let attempt = || async {
            let mut params = params.clone();
            params.cwd.get_or_insert(worktrees.environment(&worktree)?.0);
            self.create(params, Some(worktree.clone()), None, None).await
        };
        worktrees.following_moves(&worktree, attempt).await
    }

    /// Checks the parameters, adds the worktree's variables, and starts the terminal.
    pub async fn create(
        &self,
        params: TerminalCreate,
        worktree: Option<WorktreeId>,
        placement: Option<Placement>,
        agent: Option<NewAgent>,
    ) -> Result<Terminal> {
        let (limits, reserve) = self.resources(&params)?;
        let TerminalCreate { command, cwd, env, title, key, cols, rows, queue, .. } = params;
        let size = first_size(cols, rows)?;
        let cwd = self.services.terminals.environment.expand(cwd.as_deref().unwrap_or("~"));
        // A split stays in the workspace of its tab, wherever it starts.
        let worktrees = &self.services.worktrees;
        let worktree = worktree.or_else(|| worktrees.holder(&cwd).filter(|_| placement.is_none()));
        let (_, mut variables) =
            worktree.as_ref().and_then(|id| worktrees.environment(id).ok()).unwrap_or_default();
        variables.extend(env.unwrap_or_default());
        let (command, env) = (command.unwrap_or_default(), variables);
        let key = label("key", key)?;
        let kind = TerminalKind::Program;
        let (agent, profile) = agent.map_or((None, None), |it| (Some(it.record), it.profile));
        let spec = Spec {
            kind,
            command,
            cwd,
            env,
            key,
            worktree,
            agent,
            profile,
            script: None,
            limits,
            reserve,
        };
        check_spec(&spec)?;
        let title = label("title", title)?;
        let queue = self.queue_wait(queue)?;
        let new = NewTerminal { id: TerminalId::generate(), spec, title, size, placement, queue };
        self.services.terminals.create(new, |spec| worktrees.lease(spec)).await
    }

    /// The limits that a create asks for, and its reservation.
    pub(super) fn resources(&self, params: &TerminalCreate) -> Result<(Limits, Option<Bytes>)> {
        let TerminalCreate { memory_max, swap_max, cpu_max, pids_max, reserve, .. } = *params;
        let containment = self.containment();
        let limits = containment.check(Limits { memory_max, swap_max, cpu_max, pids_max })?;
        let reserve = reserve.unwrap_or(self.services.config.terminal.reserve);
        let most = limits.or(containment.defaults).memory_max;
        Ok((limits, Some(most.map_or(reserve, |most| reserve.min(most)))))
    }

    /// Gives a call that starts a terminal the time for it.
    fn queue_wait(&self, queue: Option<Span>) -> Result<Option<QueueWait>> {
        self.deadline.extend(self.containment().delay());
        let Some(Span(wait)) = queue else { return Ok(None) };
        if wait > limits::LONGEST_QUEUE {
            let most = Span(limits::LONGEST_QUEUE);
            return Err(Error::invalid(format!("a create can queue for {most} at most")));
        }
        self.deadline.extend(wait);
        Ok(Some(QueueWait { until: Instant::now() + wait, abandoned: self.session.closed.clone() }))
    }

    /// Starts a terminal in a new pane beside another, by default where that one is now.
    pub async fn split(&self, params: TerminalSplit) -> Result<Terminal> {
        if params.cwd.is_none()
            && let Some(cwd) = self.changed_directory(&params.id).await
        {
            let quoted = quote(&cwd);
            match self.split_once(TerminalSplit { cwd: Some(cwd), ..params.clone() }).await {
                // The directory has just gone, exists only in a sandbox, or is being removed.
                Err(error) if error.code == Code::WorktreeUnavailable => {}
                Err(error)
                    if error.code == Code::FailedToStart && error.message.contains(&quoted) => {}
                outcome => return outcome,
            }
        }
        self.split_where_started(params).await
    }

    /// The directory that a terminal is in now, if that is not the one that it started in.
    async fn changed_directory(&self, id: &TerminalId) -> Option<String> {
        let record = self.fleet().record(id).ok()?;
        let cwd = directory::current(&record).filter(|cwd| *cwd != record.spec.cwd)?;
        // If it has left its worktree's folder, git may have moved that, and the new terminal's
        // variables must name the new place.
        let worktrees = &self.services.worktrees;
        if let Some(worktree) = &record.spec.worktree
            && worktrees.holder(&cwd).is_none()
        {
            worktrees.refresh_worktree(worktree).await;
        }
        Some(cwd)
    }

    /// Splits in the directory that is asked for, or else in the one that the neighbour started in.
    async fn split_where_started(&self, params: TerminalSplit) -> Result<Terminal> {
        let Some(worktree) = self.worktree_of(&params.id) else {
            return self.split_once(params).await;
        };
        let worktrees = &self.services.worktrees;
        let error =
            match worktrees.following_moves(&worktree, || self.split_once(params.clone())).await {
                Err(error) => error,
                started => return started,
            };
        // Git may have deleted that directory. A shell can start elsewhere, since it shows where it
        // is before it does anything. A command cannot.
        let is_plain_shell =
            params.cwd.is_none() && params.command.as_ref().is_none_or(Vec::is_empty);
        let now = worktrees.view(&worktree).filter(|_| is_plain_shell);
        let cwd = match now.map(|it| (it.state, it.path)) {
            Some((WorktreeState::Ready, top)) if error.code == Code::FailedToStart => top,
            Some((WorktreeState::Missing, _)) => "~".to_owned(),
            _ => return Err(error),
        };
        self.split_once(TerminalSplit { cwd: Some(cwd), ..params }).await
    }

    fn worktree_of(&self, id: &TerminalId) -> Option<WorktreeId> {
        self.fleet().record(id).ok()?.spec.worktree
    }

    async fn split_once(&self, params: TerminalSplit) -> Result<Terminal> {
        let TerminalSplit { id, direction, ratio, command, cwd, env, title, key, cols, rows } =
            params;
        let ratio = ratio.unwrap_or(0.5);
        check_ratio(ratio)?;
        let beside = self.fleet().record(&id)?;
        let cwd = cwd.or(Some(beside.spec.cwd));
        let placement = Placement { beside: id, direction: direction.unwrap_or_default(), ratio };
        let Limits { memory_max, swap_max, cpu_max, pids_max } =
            self.containment().enforceable(beside.spec.limits);
        let limited =
            TerminalCreate { memory_max, swap_max, cpu_max, pids_max, ..Default::default() };
        let params = TerminalCreate { command, cwd, env, title, key, cols, rows, ..limited };
        self.create(params, beside.spec.worktree, Some(placement), None).await
    }

    /// Runs an ended terminal's command again, where its worktree is now.
    pub async fn restart(&self, params: TerminalRestart) -> Result<Terminal> {
        self.restart_run(params.id, params.incarnation, None).await
    }

    /// As [`Self::restart`], waiting up to `queue` for memory.
    pub(super) async fn restart_run(
        &self,
        id: TerminalId,
        incarnation: Option<u32>,
        queue: Option<Span>,
    ) -> Result<Terminal> {
        let services = &self.services;
        // It must start where its worktree is now, even if git has only just moved that.
        if let Some(worktree) = self.worktree_of(&id) {
            services.worktrees.refresh_worktree(&worktree).await;
        }
        let queue = self.queue_wait(queue)?;
        let lease = |spec: &Spec| services.worktrees.lease(spec);
        let terminal = services.terminals.restart(id, incarnation, queue, lease).await?;
        services.worktrees.follow_setup_rerun(&terminal);
        Ok(terminal)
    }
}

/// The size that a terminal starts with. A missing side is the default one.
pub(super) fn first_size(cols: Option<u32>, rows: Option<u32>) -> Result<Size> {
    Size::new(cols.unwrap_or(Size::DEFAULT.cols.into()), rows.unwrap_or(Size::DEFAULT.rows.into()))
}

fn check_spec(Spec { command, cwd, env, .. }: &Spec) -> Result<()> {
    let texts = || command.iter().chain([cwd]).chain(env.keys()).chain(env.values());
    let fault = if texts().map(|text| text.len() + 1).sum::<usize>() > limits::COMMAND_BYTES {
        format!(
            "the command, directory and environment are longer than {} bytes",
            limits::COMMAND_BYTES
        )
    } else if let Some(text) = texts().find(|text| text.contains('\0')) {
        format!("{} holds a NUL character", quote(text))
    } else if !cwd.starts_with('/') {
        format!("cwd must be an absolute path, and is {}", quote(cwd))
    } else if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains('=')) {
        format!("{} cannot be the name of a variable", quote(name))
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}
