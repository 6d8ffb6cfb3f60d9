//! The methods that start and release agents, and take their reports.

use std::time::{Duration, Instant};

use berth_shared::error::quote;
use berth_shared::ids::WorktreeId;
use berth_shared::ipc::record::Release;
use berth_shared::ipc::terminal::{Call, Hook, HookEvent, Report};
use berth_shared::methods::{
    AgentPlacement, AgentRelease, AgentReport, AgentStart, Released, Suitability, TerminalCreate,
};
use berth_shared::resources::Bytes;
use berth_shared::stats::PlaneState;
use berth_shared::status::{Source, StatusState};
use berth_shared::terminal::Terminal;
use berth_shared::time::Span;
use berth_shared::worktree::RepoState;
use berth_shared::{Code, Error, Result, limits};
use tokio::time::timeout;

use super::starting::{NewAgent, first_size};
use super::{Context, Services, label};
use crate::bounds::check_length;

/// About what a coding agent takes before it has done anything.
const RESERVE: Bytes = Bytes(256 << 20);
/// A fleet that is started at once takes turns, so waiting for memory is the rule.
pub(super) const QUEUE_DEFAULT: Span = Span(Duration::from_secs(3600));
/// How long a start waits for the prompt of a program with no profile to be typed, so that a send
/// which follows does not overtake it. An agent's input box takes no send before it shows.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the store, and again for a repository's disk. A client gives all hosts 4 s.
const PLACEMENT_TIMEOUT: Duration = Duration::from_millis(1500);

impl Context {
    /// Makes an agent's terminal, and its worktree unless one is named.
    pub async fn start_agent(&self, mut asked: AgentStart) -> Result<Terminal> {
        asked.key = label("key", asked.key)?;
        asked.prompt.take_if(|prompt| prompt.trim().is_empty());
        let services = &self.services;
        if let Some(profile) =
            asked.profile.as_deref().map(|it| services.terminals.profile(it)).transpose()?
            && asked.command.is_empty()
        {
            asked.command.extend(profile.programs.first().cloned());
        }
        let borrowed = self.borrowed_worktree(&mut asked).await?;
        check_start(&asked)?;
        let params = self.terminal_for(&asked);
        self.resources(&params)?;
        let profile = asked.profile.clone();
        let started = services.agents.start(&asked, borrowed, |worktree, record| async move {
            let cwd = Some(services.worktrees.environment(&worktree)?.0);
            let agent = Some(NewAgent { record, profile });
            self.create(TerminalCreate { cwd, ..params }, Some(worktree), None, agent).await
        });
        let terminal = Box::pin(started).await?;
        let id = &terminal.id;
        let typed = self.fleet().until(id, |registry| match registry.terminal(id) {
            Ok(now) if now.status.source == Source::Prompt && now.profile.is_none() => None,
            now => Some(now.ok()),
        });
        Ok(timeout(PROMPT_TIMEOUT, typed).await.ok().flatten().unwrap_or(terminal))
    }

    /// Says how well this server suits a new agent. It fails unless it knows whether it has the key.
    pub async fn suitability(&self, asked: AgentPlacement) -> Result<Suitability> {
        let Services { agents, terminals, worktrees, health, .. } = &*self.services;
        let (key, ballot) = (label("key", asked.key)?, label("ballot", asked.ballot)?);
        let loaded = self.fleet().until_any(|registry| registry.is_loaded());
        timeout(PLACEMENT_TIMEOUT, loaded).await.map_err(|_| {
            Error::new(Code::StorageStalled, "the server has not read its store yet")
        })?;
        // In this order, since a start that ends in between has left its key on record.
        let is_starting = match &key {
            Some(key) => agents.ballots.show(key, ballot.as_deref(), Instant::now())?,
            None => false,
        };
        let has_key = is_starting || self.fleet().with_key(key.as_deref()).is_some();
        let repo = timeout(PLACEMENT_TIMEOUT, worktrees.select_repo(&asked.repo)).await;
        let repo = repo.ok().and_then(Result::ok);
        let mut repos = worktrees.list_repos().repos.into_iter();
        let has_repo = repos
            .any(|it| Some(&it.id) == repo.as_ref() && it.state == RepoState::Ready)
            && health.store().state == PlaneState::Ok;
        let (has_name, running) = self.fleet().read(|registry| {
            let holder = repo.and_then(|repo| registry.holder_of(&repo, &asked.name));
            (holder.is_some(), registry.unended().count())
        });
        let starting = agents.ballots.starting();
        let promised = self.services.config.agents.reserve.unwrap_or(RESERVE).0 * starting as u64;
        let room = terminals.resources.supply().await.room();
        Ok(Suitability {
            has_key,
            has_name,
            has_repo,
            draining: health.is_draining(),
            room_bytes: room.map(|room| room.saturating_sub(promised)),
            terminals: running + starting,
        })
    }

    /// The existing worktree that a start names. It gives the start its repository and its name.
    async fn borrowed_worktree(&self, asked: &mut AgentStart) -> Result<Option<WorktreeId>> {
        let worktrees = &self.services.worktrees;
        let Some(selector) = &asked.worktree else {
            let is_whole = !asked.repo.is_empty() && !asked.name.is_empty();
            return is_whole
                .then_some(None)
                .ok_or_else(|| Error::invalid("give repo and name, or worktree"));
        };
        let switches = [asked.existing, asked.fetch, asked.no_hooks];
        if asked.base.is_some() || switches.contains(&Some(true)) {
            return Err(Error::invalid("base, existing, fetch and noHooks are for a new worktree"));
        }
        let id = worktrees.select_worktree(selector).await?;
        let gone =
            || Error::new(Code::NotFound, format!("there is no worktree {}", quote(selector)));
        let worktree = worktrees.view(&id).ok_or_else(gone)?;
        if !asked.repo.is_empty() && worktrees.select_repo(&asked.repo).await? != worktree.repo {
            return Err(Error::invalid(format!(
                "{} is a worktree of another repository",
                quote(selector)
            )));
        }
        asked.repo = format!("id:{}", worktree.repo);
        if asked.name.is_empty() {
            asked.name = worktree.name;
        }
        check_length("name", &asked.name, limits::NAME_BYTES)?;
        Ok(Some(id))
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
    pub async fn report_status(&self, mut report: AgentReport) -> Result<Terminal> {
        let event = match report.state {
            StatusState::Working => HookEvent::Working,
            StatusState::NeedsInput => HookEvent::NeedsInput,
            StatusState::Idle => HookEvent::Idle,
            _ => return Err(Error::invalid("a report says working, needs_input or idle")),
        };
        let id = report.id.clone();
        if let session @ Some(_) = label("session", report.session.take())? {
            let (text, ttl) = (report.message.clone(), report.ttl);
            let hook = Hook { event, session, text, ttl, is_own: false };
            match self.ask_running::<Report>(&id, Call::Hook(hook)).await {
                // An adopted worker of the first release, which knows no sessions.
                Err(error) if error.code == Code::InvalidParams => {}
                told => return self.take_status(&told?),
            }
        }
        self.take_status(&self.ask_running(&id, Call::Claim(report)).await?)
    }
}

/// What would otherwise be found out only after a checkout and a setup hook.
fn check_start(asked: &AgentStart) -> Result<()> {
    first_size(asked.cols, asked.rows)?;
    if asked.command.is_empty() {
        return Err(Error::invalid(format!(
            "the agent {} needs a command or a profile",
            quote(&asked.name)
        )));
    }
    check_length("prompt", asked.prompt.as_deref().unwrap_or_default(), limits::PROMPT_BYTES)
        .map_err(|error| error.hint("put it in a file, and name the file in the prompt"))
}
