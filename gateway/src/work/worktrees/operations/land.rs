//! Lands a worktree: syncs it, runs the check hook as a terminal, and moves the base.

use berth_shared::ids::TerminalId;
use berth_shared::ipc::operation::{Action, Finished};
use berth_shared::ipc::record::Spec;
use berth_shared::methods::{Operated, Performed, WorktreeLand};
use berth_shared::terminal::{Cause, Exit};
use berth_shared::time::Timestamp;
use berth_shared::worktree::Hooks;
use berth_shared::{Code, Error, Result, ids};

use super::{Turn, run};
use crate::work::terminals::NewTerminal;
use crate::work::worktrees::lane::Class;
use crate::work::worktrees::{WorktreeService, hook};

/// How much of the check's output the operation keeps.
const OUTPUT_LINES: u32 = 40;

impl WorktreeService {
    /// Lands a worktree, after the landings of its repository that were asked for earlier.
    pub async fn land(&self, asked: WorktreeLand) -> Result<Operated> {
        let turn =
            self.take_turn(self.select_worktree(&asked.worktree).await?, asked.key.clone()).await?;
        let outcome = Box::pin(self.land_in_turn(&turn, asked)).await;
        self.conclude(turn, outcome).await
    }

    async fn land_in_turn(&self, turn: &Turn, asked: WorktreeLand) -> Result<Performed> {
        let WorktreeLand { squash, message, into, no_hooks, .. } = asked;
        let (repo, _) = self.read(|catalog| catalog.site(&turn.id))?;
        let lane = self.lane(&repo)?;
        turn.run.set_step("waiting for another landing");
        let _only = turn
            .run
            .cancelled
            .run_until_cancelled(lane.landing.lock())
            .await
            .ok_or_else(run::cancelled)?;
        turn.run.set_step("starting");
        self.survey(&repo, Class::Step).await?;
        let hooks = match no_hooks {
            Some(true) => None,
            _ => self.read(|catalog| catalog.repo(&repo)?.hooks.clone())?,
        };
        let hooks = self.allowed(&repo, hooks.filter(|hooks| hooks.check.is_some()))?;
        self.close_checks(turn).await?;

        let prepare = Action::PrepareLanding { into, message: message.clone() };
        let Finished { done: prepared, landing, .. } = self.run_action(turn, prepare).await?;
        let Some(landing) = landing else { return Ok(prepared) };
        if let Some(hooks) = &hooks {
            self.check(turn, hooks).await?;
        }
        let finish = Action::FinishLanding { landing, squash: squash == Some(true), message };
        let landed = self.run_action(turn, finish).await?.done;
        Ok(Performed {
            summary: format!("{} {}", prepared.summary, landed.summary).trim().to_owned(),
            warnings: [prepared.warnings, landed.warnings].concat(),
            ..landed
        })
    }

    /// Closes the check of an earlier landing: one that failed, or that has outlived its gateway.
    async fn close_checks(&self, turn: &Turn) -> Result<()> {
        let prefix = key_prefix(turn);
        let earlier: Vec<_> = self.terminals.fleet.read(|registry| {
            let open = registry.entries().map(|it| &it.record).filter(|it| it.closed_at.is_none());
            let checks =
                open.filter(|it| it.spec.key.as_ref().is_some_and(|key| key.starts_with(&prefix)));
            checks.map(|record| record.id.clone()).collect()
        });
        for terminal in &earlier {
            self.terminals.close(terminal).await?;
        }
        Ok(())
    }

    /// Runs the check hook in the worktree. If it fails, its pane stays to be read.
    async fn check(&self, turn: &Turn, hooks: &Hooks) -> Result<()> {
        let (cwd, mut env) = self.environment(&turn.id)?;
        env.insert("GIT_TERMINAL_PROMPT".to_owned(), "0".to_owned());
        let spec = Spec {
            command: hook::command(hooks.check.clone().unwrap_or_default()),
            cwd,
            env,
            key: Some(key_prefix(turn) + &ids::random_key()),
            worktree: Some(turn.id.clone()),
            ..Spec::default()
        };
        turn.run.set_step("running the check hook");
        let new = NewTerminal::titled(TerminalId::generate(), spec, "check hook".to_owned());
        let terminal = self.terminals.create(new, |spec| self.lease(spec)).await?.id;
        turn.run.edit(|progress| progress.terminal = Some(terminal.clone()));

        let time_limit = self.hook_run(hooks).deadline.since(Timestamp::now());
        let ended = tokio::time::timeout(time_limit, self.terminals.exit_of(&terminal));
        let ended = turn.run.cancelled.run_until_cancelled(ended).await;
        let output = self.terminals.last_lines(&terminal, OUTPUT_LINES).await.unwrap_or_default();
        output.iter().for_each(|line| turn.run.add_line(line));
        turn.run.edit(|progress| progress.terminal = None);
        if !matches!(ended, Some(Ok(Some(Exit { code: Some(1..), .. })))) {
            let _ = self.terminals.close(&terminal).await;
        }
        let how = match ended.ok_or_else(run::cancelled)? {
            Ok(Some(Exit { cause: Cause::Exited, code: Some(0), .. })) => return Ok(()),
            Ok(exit) => hook::describe_exit(exit),
            Err(_) => "ran out of time".to_owned(),
        };
        let error =
            Error::new(Code::HookFailed, format!("the check hook {how}, so nothing has landed"));
        Err(turn
            .run
            .with_output(error.hint("fix the cause and land again").with("terminal", &terminal)))
    }
}

fn key_prefix(turn: &Turn) -> String {
    format!("check hook of {} ", turn.id)
}
