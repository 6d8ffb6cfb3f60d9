//! Starts the `[run]` scripts of berth.toml, each as a terminal.

use std::collections::BTreeMap;
use std::sync::Arc;

use berth_shared::error::quote;
use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::ipc::record::{Spec, TerminalRecord};
use berth_shared::methods::WorktreeRun;
use berth_shared::terminal::{Size, State, Terminal};
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};

use super::lane::Class;
use super::{WorktreeService, hook};
use crate::work::terminals::NewTerminal;

/// The scripts that run when none is named, best first.
const DEFAULT_NAMES: [&str; 2] = ["default", "dev"];

impl WorktreeService {
    /// Starts a script as it stands on disk, or finds the terminal in which it is running.
    pub async fn run_script(&self, asked: WorktreeRun, size: Size) -> Result<Terminal> {
        let id = self.select_worktree(&asked.worktree).await?;
        let (repo, _) = self.read(|catalog| catalog.site(&id))?;
        self.survey(&repo, Class::Quick).await?;
        let hooks = self.read(|catalog| catalog.repo(&repo)?.hooks.clone())?;
        let (name, script) = choose(hooks.as_ref().map(|hooks| &hooks.run), asked.name)?;

        let turn = self.script_turns.get(&id, Arc::default);
        let _turn = turn.lock().await;
        let (ended, running): (Vec<_>, Vec<_>) =
            self.scripts_in(&id).into_iter().partition(|record| record.state == State::Ended);
        let is_it = |record: &&TerminalRecord| record.spec.script.as_ref() == Some(&name);
        if let Some(record) = running.iter().find(is_it) {
            return self.terminals.started(&record.id).await;
        }
        if asked.trust_once != Some(true) {
            self.allowed(&repo, hooks).map_err(|error| {
                error.hint(format!(
                    "read them with `berth repo hooks {repo}` and allow them with `berth repo trust {repo}`"
                ))
            })?;
        }
        let (cwd, mut env) = self.environment(&id)?;
        let ports = self.view(&id).and_then(|worktree| worktree.ports);
        let ports = ports.into_iter().flat_map(|ports| ports.first..=ports.last);
        let is_given =
            |port: &String| running.iter().any(|it| it.spec.env.get("PORT") == Some(port));
        let port = ports.map(|port| port.to_string()).find(|port| !is_given(port));
        env.extend(port.map(|port| ("PORT".to_owned(), port)));
        let spec = Spec {
            command: hook::command(script),
            cwd,
            env,
            worktree: Some(id),
            script: Some(name.clone()),
            ..Spec::default()
        };
        let new =
            NewTerminal { size, ..NewTerminal::titled(TerminalId::generate(), spec, name.clone()) };
        let terminal = self.terminals.create(new, |spec| self.lease(spec)).await?;
        // The new run takes the place of the pane that the last one has left.
        self.terminals.fleet.apply(|registry| {
            let now = Timestamp::now();
            ended.iter().filter(is_it).for_each(|record| registry.close(&record.id, now));
        });
        Ok(terminal)
    }

    /// The terminals of a worktree's scripts that are not closed.
    fn scripts_in(&self, id: &WorktreeId) -> Vec<TerminalRecord> {
        self.terminals.fleet.read(|registry| {
            let open = registry.entries().map(|it| &it.record).filter(|it| it.closed_at.is_none());
            let own =
                open.filter(|it| it.spec.script.is_some() && it.spec.worktree.as_ref() == Some(id));
            own.cloned().collect()
        })
    }
}

/// The name and the text of the script that is meant.
fn choose(
    scripts: Option<&BTreeMap<String, String>>,
    name: Option<String>,
) -> Result<(String, String)> {
    let Some(scripts) = scripts.filter(|scripts| !scripts.is_empty()) else {
        return Err(Error::new(Code::NotFound, "the repository has no script to run").hint(
            "add a [run] table to berth.toml in its main checkout, with a line such as dev = \"npm run dev\"",
        ));
    };
    let names: Vec<_> = scripts.keys().map(String::as_str).collect();
    let only = names.first().copied().filter(|_| names.len() == 1);
    let default = only.or(DEFAULT_NAMES.into_iter().find(|name| names.contains(name)));
    let found = name.as_deref().or(default).and_then(|name| scripts.get_key_value(name));
    found.map(|(name, script)| (name.clone(), script.clone())).ok_or_else(|| {
        let error = match &name {
            Some(name) => Error::new(Code::NotFound, format!("there is no script {}", quote(name))),
            None => Error::new(Code::Ambiguous, "the repository has several scripts"),
        };
        error.hint(format!("name one of: {}", names.join(", "))).with("candidates", &names)
    })
}
