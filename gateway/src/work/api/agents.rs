//! The methods about agents and statuses.

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::Release;
use berth_shared::ipc::terminal::{Call, Report};
use berth_shared::methods::{
    AgentRelease, AgentReport, AgentStart, AgentWait, Released, TerminalCreate,
};
use berth_shared::resources::Bytes;
use berth_shared::status::{Source, Status, StatusState};
use berth_shared::terminal::Terminal;
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, Error, Result, limits};
use tokio::time::timeout;

use super::starting::first_size;
use super::{Context, label};
use crate::bounds::check_length;
use crate::descriptors;
use crate::work::terminals::registry::Registry;

/// About what a coding agent takes before it has done anything.
const RESERVE: Bytes = Bytes(256 << 20);
/// A fleet that is started at once takes turns, so waiting for memory is the rule.
const QUEUE_DEFAULT: Span = Span(Duration::from_secs(3600));
/// How long a start waits to see its prompt typed, which the worker does in any case.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// What `agent.wait` waits for unless it is told.
const STATES_DEFAULT: [StatusState; 3] =
    [StatusState::NeedsInput, StatusState::Idle, StatusState::Ended];
/// How long `agent.wait` doubts an idleness that rests on silence alone.
const QUIET_DEFAULT: Duration = Duration::from_secs(5);

impl Context {
    /// Makes an agent's worktree and terminal, then waits a while for its prompt to be typed.
    pub async fn start_agent(&self, mut asked: AgentStart) -> Result<Terminal> {
        asked.key = label("key", asked.key)?;
        asked.prompt.take_if(|prompt| prompt.is_empty());
        check_start(&asked)?;
        let params = self.terminal_for(&asked);
        self.resources(&params)?;
        let services = &self.services;
        let started = services.agents.start(&asked, |worktree, agent| async move {
            let cwd = Some(services.worktrees.environment(&worktree)?.0);
            self.create(TerminalCreate { cwd, ..params }, Some(worktree), None, Some(agent)).await
        });
        let terminal = started.await?;
        let id = &terminal.id;
        let typed = self.fleet().until(id, |registry| match registry.terminal(id) {
            Ok(now) if now.status.source == Source::Prompt => None,
            now => Some(now.ok()),
        });
        Ok(timeout(PROMPT_TIMEOUT, typed).await.ok().flatten().unwrap_or(terminal))
    }

    fn terminal_for(&self, asked: &AgentStart) -> TerminalCreate {
        let config = &self.services.config;
        let fleet_max = self.containment().limits.memory_max;
        // A small fleet is for small agents, and the usual figure would keep them all waiting.
        let usual = fleet_max.map_or(RESERVE, |most| RESERVE.min(Bytes(most.0 / 10)));
        let reserve = config.agents.reserve.unwrap_or(usual.max(config.terminal.reserve));
        TerminalCreate {
            command: Some(asked.command.clone()),
            env: asked.env.clone(),
            title: Some(asked.name.clone()),
            key: asked.key.clone(),
            cols: asked.cols,
            rows: asked.rows,
            memory_max: asked.memory_max,
            swap_max: asked.swap_max,
            cpu_max: asked.cpu_max,
            pids_max: asked.pids_max,
            reserve: asked.reserve.or(Some(reserve)),
            queue: asked.queue.or(Some(QUEUE_DEFAULT)),
            ..TerminalCreate::default()
        }
    }

    /// Releases the agent that an id or a name stands for. A plain terminal is refused.
    pub async fn release_agent(&self, asked: AgentRelease) -> Result<Released> {
        let (force, keep_worktree) = (asked.force == Some(true), asked.keep_worktree == Some(true));
        if force && keep_worktree {
            return Err(Error::invalid("give force or keepWorktree, not both"));
        }
        let id = self.fleet().read(|registry| {
            match registry.select_agent(&asked.id) {
                Ok(id) if registry.record(&id)?.spec.agent.is_none() => {
                    Err(Error::invalid(format!("the terminal {id} is no agent"))
                        .hint(format!("end it with `berth terminal close {id}`")))
                }
                // Its record may have expired since an earlier release; a name may be misspelt.
                Err(error) if error.code == Code::NotFound && asked.id.starts_with("t_") => {
                    asked.id.parse().map_err(|_| error)
                }
                found => found,
            }
        })?;
        let how = Release { force, keep_worktree };
        self.services.agents.release(&id, how, asked.children == Some(true)).await
    }

    /// Passes a program's report of its status to the terminal's worker, and records the result.
    pub async fn report_status(&self, report: AgentReport) -> Result<Terminal> {
        if matches!(report.state, StatusState::Ended | StatusState::Unknown) {
            return Err(Error::invalid("a report says working, needs_input or idle"));
        }
        let id = report.id.clone();
        let told: Report = self.ask_running(&id, Call::Claim(report)).await?;
        self.fleet().apply(|registry| {
            registry.handle_status(&told);
            registry.terminal(&id)
        })
    }

    /// Waits for one of the given statuses: by default `needs_input`, `idle` or `ended`.
    pub async fn wait_for_status(&self, asked: AgentWait) -> Result<Terminal> {
        // Each is kept once, or a list of repeats would hold a megabyte for as long as the wait.
        let mut states = Vec::new();
        for state in asked.states.unwrap_or(STATES_DEFAULT.into()) {
            if !states.contains(&state) {
                states.push(state);
            }
        }
        if states.is_empty() {
            return Err(Error::invalid("name at least one status to wait for"));
        }
        let id = self.fleet().read(|registry| registry.select_agent(&asked.id))?;
        descriptors::check_available("wait")?;
        let time_limit = asked.timeout.unwrap_or(Span(limits::WAIT_DEFAULT));
        self.deadline.extend(time_limit.0);
        let quiet = asked.idle.map_or(QUIET_DEFAULT, |span| span.0);
        let wanted = states.iter().map(StatusState::to_string).collect::<Vec<_>>().join(" or ");
        // The worker is asked first, since input that was just sent may not have shown here yet.
        // This also refuses a terminal that is hidden from the caller.
        let first = self.show(&id).await?;
        let terminal = match timeout(time_limit.0, self.until_status(&id, &states, quiet)).await {
            Ok(terminal) => terminal?,
            Err(_) => {
                let now = self.fleet().terminal(&id);
                let Status { state, .. } = now.unwrap_or(first).status;
                let message = format!("waited {time_limit} for {id} to be {wanted}; it is {state}");
                return Err(Error::new(Code::Timeout, message));
            }
        };
        if !states.contains(&terminal.status.state) {
            let message = format!("terminal {id} ended without being {wanted}");
            return Err(Error::new(Code::TerminalEnded, message));
        }
        Ok(terminal)
    }

    /// Returns when the status is one of `states`, or the terminal has ended.
    async fn until_status(
        &self,
        id: &TerminalId,
        states: &[StatusState],
        quiet: Duration,
    ) -> Result<Terminal> {
        let fleet = self.fleet();
        let once = |wanted: &dyn Fn(&Status) -> bool, registry: &Registry| {
            Some(registry.terminal(id))
                .filter(|now| now.as_ref().map_or(true, |now| wanted(&now.status)))
        };
        loop {
            let is_due =
                |now: &Status| states.contains(&now.state) || now.state == StatusState::Ended;
            let terminal = fleet.until(id, |registry| once(&is_due, registry)).await?;
            let status = &terminal.status;
            let left = quiet.saturating_sub(Timestamp::now().since(status.since));
            if !status.is_merely_quiet() || left.is_zero() {
                return Ok(terminal);
            }
            let change = fleet.until(id, |registry| once(&|now| now != status, registry));
            if timeout(left, change).await.is_err() {
                return Ok(terminal);
            }
        }
    }
}

/// What would otherwise be found out only after a checkout and a setup hook.
fn check_start(asked: &AgentStart) -> Result<()> {
    first_size(asked.cols, asked.rows)?;
    if asked.command.is_empty() {
        return Err(Error::invalid(format!("the agent {} needs a command", quote(&asked.name))));
    }
    check_length("prompt", asked.prompt.as_deref().unwrap_or_default(), limits::PROMPT_BYTES)
        .map_err(|error| error.hint("put it in a file, and name the file in the prompt"))
}
