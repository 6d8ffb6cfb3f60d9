//! Launches a terminal in a new worker, and closes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use berth_shared::cgroup::Cgroup;
use berth_shared::ids::TerminalId;
use berth_shared::ipc::disk::{Preflight, Preflighted};
use berth_shared::ipc::record::{Spec, TerminalRecord};
use berth_shared::ipc::terminal::Launch;
use berth_shared::methods::TerminalRead;
use berth_shared::resources::Limits;
use berth_shared::status::{Status, StatusState};
use berth_shared::terminal::{Exit, Liveness, Size, State, Terminal};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Code, Error, Result};
use tokio::time::timeout;

use super::TerminalService;
use super::environment::needs_login;
use super::profiles::Run;
use super::registry::{Placement, Registry};
use super::resources::admission::QueueWait;
use crate::work::workers::link::{ANSWER_DEADLINE, Spawned};

/// What a close may take beyond the grace period: a silent worker, a sweep and a TMPDIR.
const CLOSE_MARGIN: Duration = Duration::from_secs(8);

/// What a terminal is made from.
pub struct NewTerminal {
    pub id: TerminalId,
    pub spec: Spec,
    pub title: Option<String>,
    pub size: Size,
    /// Without one it gets a tab of its own.
    pub placement: Option<Placement>,
    /// Without one it is refused if there is no memory for it now.
    pub queue: Option<QueueWait>,
}

impl NewTerminal {
    /// One of the default size, in a tab of its own, that does not wait for memory.
    pub fn titled(id: TerminalId, spec: Spec, title: String) -> Self {
        Self { id, spec, title: Some(title), size: Size::DEFAULT, placement: None, queue: None }
    }
}

impl TerminalService {
    /// Returns once the program has started. The worker comes first and the record second, so that
    /// every record names a process that can be asked about; the launch comes last.
    ///
    /// What `lease` returns is held while the record is made. Its error refuses the terminal.
    pub async fn create<L>(
        &self,
        NewTerminal { id, mut spec, title, size, placement, queue }: NewTerminal,
        lease: impl Fn(&Spec) -> Result<L>,
    ) -> Result<Terminal> {
        spec.limits = spec.limits.or(self.resources.containment().defaults);
        spec.profile = self.profile_of(&spec).map(|profile| profile.name.clone());
        self.recall_key(spec.key.as_deref()).await?;
        loop {
            if let Some(first) = self.fleet.with_key(spec.key.as_deref()) {
                match self.started(&first).await {
                    Ok(terminal) => return self.journal.mirrored().await.map(|()| terminal),
                    // It did not start, which has freed the key.
                    Err(_) => continue,
                }
            }
            let ticket = self.resources.admit(&id, &spec, title.as_deref(), queue.as_ref()).await?;
            let (worker, cgroup) = self.spawn_worker(&id, 1).await?;
            let (identity, now) = (worker.identity.clone(), Timestamp::now());
            let record = TerminalRecord {
                tmp_dir: Some(self.tmp_dir(&id, 1)),
                title: title.clone(),
                size,
                cgroup,
                ..TerminalRecord::starting(id.clone(), spec.clone(), identity, now)
            };
            let holder = lease(&spec).and_then(|_lease| {
                self.fleet.apply(|registry| registry.create(record.clone(), placement.clone()))
            });
            drop(ticket);
            if holder.as_ref() == Ok(&record.id) {
                return self.launch(record, worker, None).await;
            }
            dismiss(worker);
            holder?;
        }
    }

    /// Returns once the terminal's processes are gone, but for daemons that others are using, and
    /// its close would survive a crash.
    pub async fn close(&self, id: &TerminalId) -> Result<Terminal> {
        let now = Timestamp::now();
        self.fleet.apply(|registry| registry.close(id, now));
        self.look_for(id).await;
        let gone = self.fleet.until(id, |registry| match registry.entry(id) {
            Ok(entry) if !entry.survivors.is_empty() => Some(()),
            _ => (!registry.supervised().contains(id)).then_some(()),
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

    /// Closes every terminal, and says how many. On success no terminal can start any more, since
    /// the server is about to stop.
    pub async fn close_all(&self) -> Result<usize> {
        let open: Vec<_> = self.fleet.apply(|registry| {
            registry.draining += 1;
            let records = registry.entries().map(|entry| &entry.record);
            let open =
                records.filter(|record| record.closed_at.is_none() || record.state != State::Ended);
            open.map(|record| record.id.clone()).collect()
        });
        let closes = futures_util::future::join_all(open.iter().map(|id| self.close(id))).await;
        let closed = closes.into_iter().collect::<Result<Vec<_>>>();
        closed
            .map(|closed| closed.len())
            .inspect_err(|_| self.fleet.apply(|registry| registry.draining -= 1))
    }

    /// Tells a new worker to start its program, and waits for the outcome.
    pub(super) async fn launch(
        &self,
        record: TerminalRecord,
        worker: Spawned,
        screen: Option<Vec<u8>>,
    ) -> Result<Terminal> {
        let Spawned { mut link, process, .. } = worker;
        let (id, terminal) = (record.id.clone(), &self.config.terminal);
        let mirrored = self.journal.mirrored().await;
        // The TMPDIR comes after the record, so that no crash leaves one that no record names.
        let (mut environment, preflight) = match mirrored {
            Ok(()) => self.preflight(&record).await,
            Err(_) => Default::default(),
        };
        let Run { command, variables, prompt, new_session, has_hooks } =
            self.prepare_run(&record).await;
        variables
            .into_iter()
            .for_each(|(name, value)| _ = environment.entry(name).or_insert(value));
        if mirrored.is_ok() && !preflight.has_tmp_dir {
            tracing::warn!(terminal = %id, path = ?terminal.tmp_dir, "cannot make a TMPDIR, so it starts without one");
        }
        let launch = Launch {
            record: record.clone(),
            runtime_dir: self.config.runtime_dir.clone(),
            command,
            prompt,
            new_session,
            has_hooks,
            environment,
            preflight,
            grace: Span(terminal.grace),
            history_lines: terminal.history_lines,
            history_bytes: terminal.history_bytes,
            restores: screen.is_some(),
        };
        if mirrored.is_ok() {
            // A worker that cannot be written to has died, which its supervisor finds out.
            let _ = link.send(&launch).await;
            if let Some(screen) = &screen {
                let _ = link.send_bytes(screen).await;
            }
        }
        let mut failure =
            self.supervision.supervise(record, process, mirrored.is_ok().then_some(link));
        mirrored?;
        let started = self.started(&id).await;
        let Ok(error) = failure.try_recv() else {
            return started
                .inspect(|terminal| tracing::info!(terminal = %id, pid = terminal.pid, "started"));
        };
        // Unless its launcher is stuck, nothing is left of it by the time that the caller hears.
        let cleared =
            self.fleet.until(&id, |registry| (!registry.supervised().contains(&id)).then_some(()));
        let _ = timeout(ANSWER_DEADLINE / 2, cleared).await;
        Err(error)
    }

    /// Does the disk work before a start, and returns the program's variables with its outcome.
    async fn preflight(&self, record: &TerminalRecord) -> (BTreeMap<String, String>, Preflighted) {
        let login = &self.environment.login;
        let environment = self.environment.of(record);
        let login_files = if needs_login(record) { login.files() } else { Vec::new() };
        let job = Preflight { login_files, ..preflight(record, &environment) };
        let outcome = self.disk.preflights().run(job).await;
        login.refresh(outcome.login_stamp).await;
        match self.environment.of(record) {
            current if current.get("PATH") == environment.get("PATH") => (current, outcome),
            current => {
                let outcome = self.disk.preflights().run(preflight(record, &current)).await;
                (current, outcome)
            }
        }
    }

    /// Waits until a terminal is past `starting`.
    pub async fn started(&self, id: &TerminalId) -> Result<Terminal> {
        let past = |registry: &Registry| match registry.terminal(id) {
            Ok(terminal) if terminal.state == State::Starting => None,
            outcome => Some(outcome),
        };
        self.fleet.until(id, past).await
    }

    /// Waits for a terminal to end. `None` if it is no longer on record.
    pub async fn exit_of(&self, id: &TerminalId) -> Option<Exit> {
        let is_over = |registry: &Registry| match registry.record(id) {
            Ok(record) => record.state == State::Ended,
            Err(_) => registry.is_loaded(),
        };
        self.fleet.until_any(is_over).await;
        self.fleet.record(id).ok()?.exit
    }

    /// The last `count` lines of an ended terminal's saved screen.
    pub async fn last_lines(&self, id: &TerminalId, count: u32) -> Result<Vec<String>> {
        let record = self.fleet.record(id)?;
        let wanted = TerminalRead { lines: Some(count), ..TerminalRead::all(id.clone()) };
        Ok(self.store.saved_screen(&record).await?.text.read(&wanted, true).lines)
    }

    /// Starts the two processes that every start of a terminal needs.
    pub async fn warm_up(&self) {
        tokio::join!(self.template.warm_up(), self.disk.preflights().warm_up());
    }

    /// Starts a terminal worker that has no program yet, and puts it in its cgroup if it gets one.
    pub(super) async fn spawn_worker(
        &self,
        id: &TerminalId,
        incarnation: u32,
    ) -> Result<(Spawned, Option<Cgroup>)> {
        let spawned = self.template.spawn().await;
        let worker = spawned.map_err(|cause| Error::not_started("start a worker", &cause))?;
        let cgroup =
            self.resources.containment().contain(id, incarnation, worker.identity.pid).await;
        Ok((worker, cgroup))
    }

    /// The path of one run's TMPDIR. Nothing is made on disk.
    pub(super) fn tmp_dir(&self, id: &TerminalId, incarnation: u32) -> PathBuf {
        self.config.terminal.tmp_dir.join(format!("berth-{id}-{incarnation}"))
    }
}

/// The disk work that comes before the start of `record`'s program.
fn preflight(record: &TerminalRecord, environment: &BTreeMap<String, String>) -> Preflight {
    let program = record.spec.command.first().or(environment.get("SHELL"));
    let program = program.filter(|program| !program.contains('/'));
    let path = program.and(environment.get("PATH")).into_iter().flat_map(std::env::split_paths);
    Preflight {
        tmp_dir: record.tmp_dir.clone(),
        program: program.cloned().unwrap_or_default(),
        // The program starts in that directory, so it needs a folder that is relative to it anyway.
        path: path.filter(|folder| folder.is_absolute()).collect(),
        login_files: Vec::new(),
    }
}

/// Lets go of a worker that was not needed after all. It exits as its link closes.
pub(super) fn dismiss(Spawned { process, .. }: Spawned) {
    tokio::spawn(async move { process.exited().await });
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
        status: Status::of_process(StatusState::Ended, now),
        agent: None,
        profile: None,
        session: None,
        messages: Vec::new(),
        daemons: Vec::new(),
        limits: Limits::default(),
        out_of_memory: None,
    }
}
