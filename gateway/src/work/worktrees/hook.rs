//! Runs a hook as a terminal, which gives it custody, readable output and an exit status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use berth_shared::ids::{RepoId, TerminalId, WorktreeId};
use berth_shared::ipc::record::{Spec, WorktreeRecord};
use berth_shared::terminal::{Cause, Exit, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::worktree::{HookRun, HookState, Hooks};
use berth_shared::{Code, Error, Result};

use super::WorktreeService;
use crate::work::terminals::NewTerminal;

/// Enough of a failed hook's output to show why.
const OUTPUT_LINES: u32 = 20;
/// Hooks are written for bash, which a small container may lack.
const SHELL: &str =
    r#"command -v bash >/dev/null && exec bash -ec "$0" hook; exec sh -ec "$0" hook"#;

/// Which hook: the one after a create, or the one before a removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Setup,
    Archive,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Archive => "archive",
        }
    }

    fn run(self, record: &mut WorktreeRecord) -> Option<&mut HookRun> {
        match self {
            Self::Setup => record.setup.as_mut(),
            Self::Archive => record.archive.as_mut(),
        }
    }

    /// The key of its terminal, by which a gateway finds one that it had no time to write down.
    fn key(self, id: &WorktreeId, run: &HookRun) -> String {
        format!("{} hook of {id} until {}", self.name(), run.deadline)
    }
}

/// The command of a terminal that runs a script of berth.toml.
pub fn command(script: String) -> Vec<String> {
    vec!["/bin/sh".to_owned(), "-c".to_owned(), SHELL.to_owned(), script]
}

/// How a hook's terminal has ended, in words that complete "the hook ...".
pub fn describe_exit(exit: Option<Exit>) -> String {
    match exit {
        Some(Exit { cause: Cause::Exited, code: Some(code), .. }) => {
            format!("exited with code {code}")
        }
        Some(Exit { signal: Some(signal), .. }) => format!("was ended by {signal}"),
        _ => "was ended before it had finished".to_owned(),
    }
}

/// Whether this is the one terminal that may start in a worktree that is being removed.
pub fn is_archive(record: &WorktreeRecord, spec: &Spec) -> bool {
    let waiting = record
        .archive
        .as_ref()
        .filter(|run| run.state == HookState::Running && run.terminal.is_none());
    waiting.is_some_and(|run| spec.key == Some(Kind::Archive.key(&record.id, run)))
}

impl WorktreeService {
    /// Passes on hooks that are trusted as they stand.
    pub(super) fn allowed(&self, repo: &RepoId, hooks: Option<Hooks>) -> Result<Option<Hooks>> {
        self.read(|catalog| match hooks {
            Some(hooks) if !catalog.repo(repo)?.trusts(&hooks) => Err(hooks.untrusted(repo)),
            hooks => Ok(hooks),
        })
    }

    /// The record of a hook that starts now, with its own time limit or the configured one.
    pub(super) fn hook_run(&self, hooks: &Hooks) -> HookRun {
        let timeout = hooks.timeout.map_or(self.config.hook_timeout, |timeout| timeout.0);
        HookRun { state: HookState::Running, terminal: None, deadline: Timestamp::now() + timeout }
    }

    fn recorded(&self, id: &WorktreeId, kind: Kind) -> Result<Option<HookRun>> {
        self.read(|catalog| Ok(kind.run(&mut catalog.worktree(id)?.record.clone()).cloned()))
    }

    fn record(&self, id: &WorktreeId, kind: Kind, edit: impl FnOnce(&mut HookRun)) {
        let _ = self.edit_worktree(id, |tree| kind.run(&mut tree.record).map(edit));
    }

    /// Starts the run that is on record.
    pub(super) async fn start_hook(
        &self,
        id: &WorktreeId,
        kind: Kind,
        hooks: &Hooks,
    ) -> Result<()> {
        let script = match kind {
            Kind::Setup => hooks.setup.clone(),
            Kind::Archive => hooks.archive.clone(),
        };
        let (Some(script), Some(run)) = (script, self.recorded(id, kind)?) else { return Ok(()) };
        let (cwd, mut env) = self.environment(id)?;
        env.insert("GIT_TERMINAL_PROMPT".to_owned(), "0".to_owned());
        if hooks.source == "orca.yaml" {
            env.extend(orca_variables(&env));
        }
        let spec = Spec {
            command: command(script),
            cwd,
            env,
            key: Some(kind.key(id, &run)),
            worktree: Some(id.clone()),
            ..Spec::default()
        };
        let new =
            NewTerminal::titled(TerminalId::generate(), spec, format!("{} hook", kind.name()));
        let started = self.terminals.create(new, |spec| self.lease(spec)).await;
        self.record(id, kind, |run| match &started {
            Ok(terminal) => run.terminal = Some(terminal.id.clone()),
            Err(_) => run.state = HookState::Failed,
        });
        started
            .map(drop)
            .map_err(|cause| self.failure(id, kind, &format!("could not start: {cause}")))
    }

    /// Follows a worktree's setup hook to its end, then notes that its files may have changed.
    pub(super) async fn follow_setup(self: Arc<Self>, id: WorktreeId) {
        let _ = self.follow_hook(&id, Kind::Setup).await;
        self.edit(|catalog| catalog.altered(&id, Instant::now()));
    }

    /// If a restarted terminal is that of a setup hook which failed, the new run counts in place of
    /// the old one, with a new deadline.
    pub fn follow_setup_rerun(&self, terminal: &Terminal) {
        let Some(id) = &terminal.worktree else { return };
        let is_rerun = self.edit(|catalog| {
            let record = &catalog.worktree(id).ok()?.record;
            record.setup.as_ref().filter(|run| {
                run.state == HookState::Failed && run.terminal.as_ref() == Some(&terminal.id)
            })?;
            let hooks = catalog.repo(&record.repo).ok()?.hooks.clone().ok().flatten();
            let timeout = hooks.and_then(|hooks| hooks.timeout);
            let timeout = timeout.map_or(self.config.hook_timeout, |timeout| timeout.0);
            let run = HookRun {
                state: HookState::Running,
                terminal: Some(terminal.id.clone()),
                deadline: Timestamp::now() + timeout,
            };
            catalog.edit_worktree(id, |tree| tree.record.setup = Some(run)).ok()
        });
        if is_rerun.is_some() {
            tokio::spawn(self.this().follow_setup(id.clone()));
        }
    }

    /// Waits for a hook to end, stops it at its deadline, and writes down how it went. A hook
    /// that was lost is never started again.
    pub(super) async fn follow_hook(&self, id: &WorktreeId, kind: Kind) -> Result<()> {
        if let Some(run) = self.recorded(id, kind)?.filter(|run| run.state == HookState::Running) {
            let key = kind.key(id, &run);
            let keyed = || self.terminals.fleet.with_key(Some(&key));
            let terminal = run.terminal.clone().or_else(keyed);
            let state = match &terminal {
                Some(terminal) => self.outcome(terminal, run.deadline).await,
                None => HookState::Failed,
            };
            self.record(id, kind, |run| (run.state, run.terminal) = (state, terminal));
        }
        self.hook_result(id, kind).await
    }

    async fn outcome(&self, terminal: &TerminalId, deadline: Timestamp) -> HookState {
        let left = deadline.since(Timestamp::now());
        let state = match tokio::time::timeout(left, self.terminals.exit_of(terminal)).await {
            Ok(Some(Exit { cause: Cause::Exited, code: Some(0), .. })) => HookState::Succeeded,
            // Its pane stays, to be read.
            Ok(_) => return HookState::Failed,
            Err(_) => HookState::TimedOut,
        };
        let _ = self.terminals.close(terminal).await;
        state
    }

    /// Waits until the task that follows a hook has recorded its end. Fails if the hook did.
    pub(super) async fn hook_result(&self, id: &WorktreeId, kind: Kind) -> Result<()> {
        let run = self.until(|catalog| match catalog.worktree(id) {
            Ok(tree) => Some(Ok(kind.run(&mut tree.record.clone()).cloned()))
                .filter(|run| !matches!(run, Ok(Some(HookRun { state: HookState::Running, .. })))),
            Err(error) => Some(Err(error)),
        });
        let Some(run) = run.await?.filter(|run| run.state != HookState::Succeeded) else {
            return Ok(());
        };
        let Some(terminal) = &run.terminal else {
            return Err(self.failure(id, kind, "never started"));
        };
        let timed_out = run.state == HookState::TimedOut;
        let exit = if timed_out { None } else { self.terminals.exit_of(terminal).await };
        let how = if timed_out { "ran out of time".to_owned() } else { describe_exit(exit) };
        let output = self.terminals.last_lines(terminal, OUTPUT_LINES).await.unwrap_or_default();
        let how = format!("{how}; its output is in the terminal {terminal}");
        Err(self.failure(id, kind, &how).with("terminal", terminal).with("output", output))
    }

    fn failure(&self, id: &WorktreeId, kind: Kind, how: &str) -> Error {
        let worktree = self.read(|catalog| catalog.view(id)).ok();
        let path = worktree.as_ref().map_or(id.as_str(), |worktree| &worktree.path);
        Error::new(Code::HookFailed, format!("the {} hook of {path:?} {how}", kind.name()))
            .hint(match kind {
                Kind::Setup => "the worktree is kept: finish setting it up, or remove it",
                Kind::Archive => "fix the cause, or pass --allow-failed-hook or --no-hooks",
            })
            .with("worktree", worktree)
    }
}

fn orca_variables(own: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let names = [
        ("ORCA_ROOT_PATH", "BERTH_REPO_PATH"),
        ("CONDUCTOR_ROOT_PATH", "BERTH_REPO_PATH"),
        ("GHOSTX_ROOT_PATH", "BERTH_REPO_PATH"),
        ("ORCA_WORKTREE_PATH", "BERTH_WORKTREE_PATH"),
        ("ORCA_WORKSPACE_NAME", "BERTH_WORKTREE_NAME"),
    ];
    let copy = |(theirs, ours): (&str, &str)| Some((theirs.to_owned(), own.get(ours)?.clone()));
    names.into_iter().filter_map(copy).collect()
}
