//! Creating, restarting and closing terminals.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use berth_shared::error::quote;
use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::ipc::Role;
use berth_shared::ipc::record::{AgentRecord, Spec, TerminalRecord};
use berth_shared::ipc::terminal::Launch;
use berth_shared::methods::{TerminalCreate, TerminalRestart, TerminalSplit};
use berth_shared::resources::{Bytes, Limits};
use berth_shared::status::{Doing, Status};
use berth_shared::terminal::{Liveness, Size, State, Terminal};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, Error, Result, limits};
use tokio::time::{Instant, timeout};

use super::{Context, check_ratio, label};
use crate::work::Server;
use crate::work::admission::Patience;
use crate::work::link::{self, ANSWER_DEADLINE, Spawned};
use crate::work::registry::{Placement, Registry};

/// What a close may take beyond the grace period: a silent worker, a sweep and a TMPDIR.
const CLOSE_MARGIN: Duration = Duration::from_secs(8);

impl Context {
    pub async fn create_in_tab(&self, mut params: TerminalCreate) -> Result<Terminal> {
        let repos = &self.server.repos;
        let Some(selector) = &params.worktree else {
            return self.create(params, None, None, None).await;
        };
        let worktree = repos.select_tree(selector).await?;
        params.cwd.get_or_insert(repos.environment(&worktree)?.0);
        self.create(params, Some(worktree), None, None).await
    }

    pub async fn create(
        &self,
        params: TerminalCreate,
        worktree: Option<WorktreeId>,
        placement: Option<Placement>,
        agent: Option<Box<AgentRecord>>,
    ) -> Result<Terminal> {
        let (limits, reserve) = self.resources(&params)?;
        let TerminalCreate { command, cwd, env, title, key, cols, rows, queue, .. } = params;
        let size = Size::new(
            cols.unwrap_or(Size::DEFAULT.cols.into()),
            rows.unwrap_or(Size::DEFAULT.rows.into()),
        )?;
        let home = self.server.environment.home();
        let cwd = match cwd.as_deref().unwrap_or("~") {
            cwd if cwd == "~" || cwd.starts_with("~/") => cwd.replacen('~', home, 1),
            cwd => cwd.to_owned(),
        };
        // A split stays in the workspace of its tab, wherever it starts.
        let repos = &self.server.repos;
        let worktree = worktree.or_else(|| repos.holder(&cwd).filter(|_| placement.is_none()));
        let (_, mut variables) =
            worktree.as_ref().and_then(|id| repos.environment(id).ok()).unwrap_or_default();
        variables.extend(env.unwrap_or_default());
        let (command, env) = (command.unwrap_or_default(), variables);
        let spec =
            Spec { command, cwd, env, key: label("key", key)?, worktree, agent, limits, reserve };
        check_spec(&spec)?;
        let (title, patience) = (label("title", title)?, self.patience(queue)?);
        let id = TerminalId::generate();
        self.server.create_as(id, spec, title, size, placement, patience.as_ref()).await
    }

    /// The limits that a create asks for, and its reservation.
    pub(super) fn resources(&self, params: &TerminalCreate) -> Result<(Limits, Option<Bytes>)> {
        let TerminalCreate { memory_max, swap_max, cpu_max, pids_max, reserve, .. } = *params;
        let containment = self.server.containment();
        let limits = containment.check(Limits { memory_max, swap_max, cpu_max, pids_max })?;
        let reserve = reserve.unwrap_or(self.server.config.terminal.reserve);
        let most = limits.or(containment.defaults).memory_max;
        Ok((limits, Some(most.map_or(reserve, |most| reserve.min(most)))))
    }

    /// Gives a call that starts a terminal the time for it.
    fn patience(&self, queue: Option<Span>) -> Result<Option<Patience>> {
        self.deadline.extend(self.server.containment().delay());
        let Some(Span(wait)) = queue else { return Ok(None) };
        if wait > limits::LONGEST_QUEUE {
            let most = Span(limits::LONGEST_QUEUE);
            return Err(Error::invalid(format!("a create can queue for {most} at most")));
        }
        self.deadline.extend(wait);
        Ok(Some(Patience { until: Instant::now() + wait, abandoned: self.session.closed.clone() }))
    }

    pub async fn split(&self, params: TerminalSplit) -> Result<Terminal> {
        let TerminalSplit { id, direction, ratio, command, cwd, env, title, key, cols, rows } =
            params;
        let ratio = ratio.unwrap_or(0.5);
        check_ratio(ratio)?;
        let beside = self.server.fleet.read(|registry| registry.record(&id).cloned())?;
        let cwd = cwd.or(Some(beside.spec.cwd));
        let placement = Placement { beside: id, direction: direction.unwrap_or_default(), ratio };
        let Limits { memory_max, swap_max, cpu_max, pids_max } =
            self.server.containment().enforceable(beside.spec.limits);
        let limited =
            TerminalCreate { memory_max, swap_max, cpu_max, pids_max, ..Default::default() };
        let params = TerminalCreate { command, cwd, env, title, key, cols, rows, ..limited };
        self.create(params, beside.spec.worktree, Some(placement), None).await
    }

    pub async fn restart(
        &self,
        TerminalRestart { id, incarnation }: TerminalRestart,
    ) -> Result<Terminal> {
        let server = &self.server;
        // The last worker's files go a moment after its terminal has ended.
        let cleared = server.fleet.until(&id, |registry| {
            let ended = registry.record(&id).is_ok_and(|record| record.state == State::Ended);
            (!ended || !registry.attended().contains(&id)).then_some(())
        });
        let _ = timeout(ANSWER_DEADLINE, cleared).await;
        let is_done = |registry: &Registry| {
            registry.record(&id).is_ok_and(|record| {
                incarnation.is_some_and(|ended| record.incarnation > ended) && !never_ran(record)
            })
        };
        let Some(ended) = server
            .fleet
            .read(|registry| (!is_done(registry)).then(|| registry.check_restart(&id).cloned()))
        else {
            return server.restarted(&id).await;
        };
        let ended = ended?;
        let screen = match server.saved_screen(&ended).await {
            Ok(screen) => Some(screen.encode()),
            // A disk may come back, but no wait mends a damaged screen.
            Err(error) if error.code == Code::Internal => {
                tracing::warn!(terminal = %id, %error, "restarts without its history");
                None
            }
            Err(error) => return Err(error),
        };
        self.deadline.extend(server.containment().delay());
        let ticket = server.admit(&id, &ended.spec, None, None).await?;
        let (worker, cgroup) = server.spawn_worker(&id, ended.incarnation + 1).await?;
        let (identity, tmp_dir) =
            (worker.identity.clone(), server.tmp_dir(&id, ended.incarnation + 1));
        let restart = || {
            server.apply(|registry| {
                let restart =
                    |registry: &mut Registry| registry.restart(&id, identity, tmp_dir, cgroup);
                (!is_done(registry)).then(|| restart(registry)).transpose()
            })
        };
        let restarted = server.repos.admit(&ended.spec, restart);
        drop(ticket);
        match restarted.transpose() {
            Some(Ok(record)) => server.launch(record, worker, screen).await,
            outcome => {
                dismiss(worker);
                outcome.transpose()?;
                server.restarted(&id).await
            }
        }
    }
}

impl Server {
    pub async fn create(
        self: &Arc<Self>,
        spec: Spec,
        title: Option<String>,
        size: Size,
        placement: Option<Placement>,
    ) -> Result<Terminal> {
        self.create_as(TerminalId::generate(), spec, title, size, placement, None).await
    }

    /// Returns once the program has started. The worker comes first and the record second, so that
    /// every record names a process that can be asked about; the launch comes last.
    pub async fn create_as(
        self: &Arc<Self>,
        id: TerminalId,
        mut spec: Spec,
        title: Option<String>,
        size: Size,
        placement: Option<Placement>,
        patience: Option<&Patience>,
    ) -> Result<Terminal> {
        spec.limits = spec.limits.or(self.containment().defaults);
        self.recall_key(spec.key.as_deref()).await?;
        loop {
            if let Some(first) =
                self.fleet.read(|registry| registry.with_key(spec.key.as_deref()).cloned())
            {
                match self.started(&first).await {
                    Ok(terminal) => return self.journal.mirrored().await.map(|()| terminal),
                    // It did not start, which has freed the key.
                    Err(_) => continue,
                }
            }
            let ticket = self.admit(&id, &spec, title.as_deref(), patience).await?;
            let (worker, cgroup) = self.spawn_worker(&id, 1).await?;
            let record = TerminalRecord {
                tmp_dir: Some(self.tmp_dir(&id, 1)),
                id: id.clone(),
                incarnation: 1,
                state: State::Starting,
                spec: spec.clone(),
                title: title.clone(),
                size,
                worker: worker.identity.clone(),
                child: None,
                created_at: Timestamp::now(),
                ended_at: None,
                closed_at: None,
                exit: None,
                earlier_end: None,
                announced: None,
                cgroup,
                out_of_memory: None,
            };
            let holder = self.repos.admit(&spec, || {
                self.apply(|registry| registry.create(record.clone(), placement.clone()))
            });
            drop(ticket);
            if holder.as_ref() == Ok(&record.id) {
                return self.launch(record, worker, None).await;
            }
            dismiss(worker);
            holder?;
        }
    }

    /// Returns once the terminal's processes are gone, and its close would survive a crash.
    pub async fn close(self: &Arc<Self>, id: &TerminalId) -> Result<Terminal> {
        let now = Timestamp::now();
        self.apply(|registry| registry.close(id, now));
        self.look_for(id).await;
        let gone = self.fleet.until(id, |registry| match registry.entry(id) {
            Ok(entry) if !entry.survivors.is_empty() => Some(()),
            _ => (!registry.attended().contains(id)).then_some(()),
        });
        let _ = timeout(self.config.terminal.grace + CLOSE_MARGIN, gone).await;
        self.journal.durable().await?;
        self.fleet.read(|registry| match registry.entry(id) {
            Ok(entry) if entry.record.state == State::Ended && entry.survivors.is_empty() => Ok(entry.view()),
            Ok(entry) => {
                let pids = &entry.survivors;
                let message = format!("terminal {id} is closing, and these processes have not died yet: {pids:?}");
                Err(Error::new(Code::ClosePending, message)
                    .hint("they wait for a disk, or belong to another user; the close goes on by itself")
                    .with("pids", pids))
            }
            Err(_) => Ok(not_on_record(id, now)),
        })
    }

    async fn launch(
        self: &Arc<Self>,
        record: TerminalRecord,
        worker: Spawned,
        screen: Option<Vec<u8>>,
    ) -> Result<Terminal> {
        let Spawned { mut link, process, .. } = worker;
        let (id, terminal) = (record.id.clone(), &self.config.terminal);
        let launch = Launch {
            record: record.clone(),
            runtime_dir: self.config.runtime_dir.clone(),
            environment: self.environment.of(&record),
            grace: Span(terminal.grace),
            history_lines: terminal.history_lines,
            history_bytes: terminal.history_bytes,
            restores: screen.is_some(),
        };
        let mirrored = self.journal.mirrored().await;
        if mirrored.is_ok() {
            // A worker that cannot be written to has died, which its supervisor finds out.
            let _ = link.send(&launch).await;
            if let Some(screen) = &screen {
                let _ = link.send_bytes(screen).await;
            }
        }
        let mut failure = self.supervise(record, process, mirrored.is_ok().then_some(link));
        mirrored?;
        let started = self.started(&id).await;
        let Ok(error) = failure.try_recv() else {
            return started
                .inspect(|terminal| tracing::info!(terminal = %id, pid = terminal.pid, "started"));
        };
        // Unless its launcher is stuck, nothing is left of it by the time that the caller hears.
        let cleared =
            self.fleet.until(&id, |registry| (!registry.attended().contains(&id)).then_some(()));
        let _ = timeout(ANSWER_DEADLINE / 2, cleared).await;
        Err(error)
    }

    /// Waits until a terminal is past `starting`.
    pub async fn started(&self, id: &TerminalId) -> Result<Terminal> {
        let past = |registry: &Registry| match registry.terminal(id) {
            Ok(terminal) if terminal.state == State::Starting => None,
            outcome => Some(outcome),
        };
        self.fleet.until(id, past).await
    }

    /// Waits for the outcome of a restart that another call has made.
    async fn restarted(&self, id: &TerminalId) -> Result<Terminal> {
        let terminal = self.started(id).await?;
        if self.fleet.read(|registry| registry.record(id).is_ok_and(never_ran)) {
            let message = format!("the program of terminal {id} did not start");
            return Err(Error::new(Code::FailedToStart, message).hint("try again to see why"));
        }
        Ok(terminal)
    }

    async fn spawn_worker(
        &self,
        id: &TerminalId,
        incarnation: u32,
    ) -> Result<(Spawned, Option<Cgroup>)> {
        let spawned = link::spawn(Role::Terminal).await;
        let worker = spawned.map_err(|cause| Error::not_started("start a worker", &cause))?;
        let cgroup = self.containment().place(id, incarnation, worker.identity.pid).await;
        Ok((worker, cgroup))
    }

    fn tmp_dir(&self, id: &TerminalId, incarnation: u32) -> PathBuf {
        self.config.terminal.tmp_dir.join(format!("berth-{id}-{incarnation}"))
    }
}

/// Whether the latest restart failed, so that trying again starts nothing twice.
fn never_ran(record: &TerminalRecord) -> bool {
    record.state == State::Ended && record.child.is_none()
}

/// Lets go of a worker that was not needed after all. It exits as its link closes.
fn dismiss(Spawned { process, .. }: Spawned) {
    tokio::spawn(async move { process.exited().await });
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

/// The answer to closing a terminal that there is no record of.
fn not_on_record(id: &TerminalId, now: Timestamp) -> Terminal {
    Terminal {
        id: id.clone(),
        state: State::Ended,
        liveness: Liveness::Exited,
        incarnation: 0,
        title: String::new(),
        program_title: None,
        command: Vec::new(),
        cwd: String::new(),
        worktree: None,
        cols: 0,
        rows: 0,
        pid: None,
        worker_pid: None,
        created_at: now,
        ended_at: None,
        closed_at: Some(now),
        exit: None,
        problem: None,
        status: Status::of_process(Doing::Ended, now),
        agent: None,
        limits: Limits::default(),
        out_of_memory: None,
    }
}
