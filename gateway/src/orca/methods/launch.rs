//! Starting terminals. As in Orca, a command is typed into a login shell, which outlives it.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_shared::Error;
use berth_shared::methods::{AgentTell, TerminalCreate, TerminalSend, TerminalSplit, TerminalWait};
use berth_shared::terminal::{Condition, Terminal};
use berth_shared::time::Span;
use berth_shared::workspace::Direction;
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::agents::{self, Launch};
use super::{Failure, NativeClient, Params, Result, located, views};

/// For a shell to show its prompt.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest command that is typed. The kernel cuts a line at 4 KiB unless the shell has an editor
/// of its own and has started it, so a longer one goes to the shell in [`COMMAND_VARIABLE`].
const TYPED_BYTES: usize = 1024;
const COMMAND_VARIABLE: &str = "BERTH_STARTUP_COMMAND";

/// What a new terminal runs.
pub enum Program {
    /// A login shell, into which this command is typed.
    Shell(Option<String>),
    /// An agent, which gets this prompt once it can take one.
    Agent(Launch, Option<String>),
}

impl Program {
    /// What the parameters of these names ask for: a command, an agent and its prompt.
    pub async fn of(
        native: &NativeClient,
        params: &Params,
        [command, agent, prompt]: [&str; 3],
    ) -> Result<Self> {
        Ok(match (params.get(command)?, params.get::<String>(agent)?) {
            (None, Some(agent)) => {
                Self::Agent(agents::launch(native, &agent).await?, params.get(prompt)?)
            }
            (command, _) => Self::Shell(command),
        })
    }
}

/// Creates a terminal with Orca's environment, and starts `program` in it.
pub async fn start(
    native: &NativeClient,
    worktree: Option<&Worktree>,
    create: TerminalCreate,
    program: Program,
) -> Result<Terminal> {
    let mut env = environment(worktree, create.env.clone());
    let create = TerminalCreate { worktree: worktree.map(|it| it.id.to_string()), ..create };
    match program {
        Program::Shell(command) => {
            let command = command.map(|command| shortened(command, &mut env));
            run(native, native.call(TerminalCreate { env: Some(env), ..create }).await?, command)
                .await
        }
        Program::Agent(mut launch, prompt) => {
            launch.env.extend(env);
            let create =
                TerminalCreate { command: Some(launch.command), env: Some(launch.env), ..create };
            let terminal = native.call(create).await?;
            if let Some(text) =
                prompt.filter(|_| terminal.exit.is_none() && terminal.incarnation == 1)
            {
                // The key keeps a repeated create from queueing it again.
                let (id, key) = (terminal.id.to_string(), Some("orca-prompt".to_owned()));
                native.call(AgentTell { id, text, key, ..Default::default() }).await?;
            }
            Ok(terminal)
        }
    }
}

/// What lets Orca's CLI in the terminal find its own worktree.
fn environment(
    worktree: Option<&Worktree>,
    given: Option<BTreeMap<String, String>>,
) -> BTreeMap<String, String> {
    let mut env = given.unwrap_or_default();
    env.extend(
        worktree.map(|worktree| ("ORCA_WORKTREE_ID".to_owned(), views::worktree_id(worktree))),
    );
    env
}

/// What to type for `command`. A long one goes into `env`.
fn shortened(command: String, env: &mut BTreeMap<String, String>) -> String {
    if command.len() <= TYPED_BYTES {
        return command;
    }
    env.insert(COMMAND_VARIABLE.to_owned(), command);
    format!("eval \"${COMMAND_VARIABLE}\"")
}

async fn run(
    native: &NativeClient,
    terminal: Terminal,
    command: Option<String>,
) -> Result<Terminal> {
    // A repeated create may find its terminal ended, or started again by someone else.
    let Some(command) = command.filter(|_| terminal.exit.is_none() && terminal.incarnation == 1)
    else {
        return Ok(terminal);
    };
    let prompt = TerminalWait::new(terminal.id.clone(), Condition::Text(r"\S".to_owned()));
    let _ = native.call(TerminalWait { timeout: Some(Span(PROMPT_TIMEOUT)), ..prompt }).await;
    // The number keeps a repeated create from typing it again.
    let (client_id, seq) = (Some("orca-command".parse()?), Some(1));
    let send = TerminalSend::text(terminal.id.clone(), command);
    native.call(TerminalSend { submit: Some(true), client_id, seq, ..send }).await?;
    Ok(terminal)
}

fn settings(params: &Params) -> Result<TerminalCreate> {
    let (title, env, key) = (params.get("title")?, params.get("env")?, params.key()?);
    Ok(TerminalCreate { title, env, key, ..Default::default() })
}

/// Starts a terminal, in a worktree if one is named, and returns its view.
pub async fn create(native: &NativeClient, params: &Params) -> Result<Value> {
    let worktree = match params.get::<String>("worktree")? {
        Some(_) => Some(located(native, params).await?.1),
        None => None,
    };
    let terminal =
        start(native, worktree.as_ref(), settings(params)?, Program::Shell(params.get("command")?))
            .await?;
    Ok(json!({ "terminal": views::terminal(&native.workspace().await?, &terminal) }))
}

/// Starts a terminal in a new tab of a worktree, with `cwd` relative to that worktree.
pub async fn create_tab(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    let program = Program::of(native, params, ["command", "agent", "agentPrompt"]).await?;
    let cwd =
        params.get::<String>("cwd")?.map(|cwd| std::path::Path::new(&worktree.path).join(cwd));
    let create =
        TerminalCreate { cwd: cwd.map(|cwd| cwd.display().to_string()), ..settings(params)? };
    let id = start(native, Some(&worktree), create, program).await?.id;
    let workspace = native.workspace().await?;
    let tabs =
        views::focused(views::tabs(&workspace, &worktree), |pane| pane["terminal"] == id.as_str());
    let mut panes = tabs["tabs"].as_array().into_iter().flatten();
    match panes.find(|pane| pane["isActive"] == true) {
        Some(pane) => Ok(views::published(&workspace, json!({ "tab": pane }))),
        None => Err(Failure::named("terminal_exited", format!("terminal {id} has been closed"))),
    }
}

/// Starts a terminal in a new pane beside the named one.
pub async fn split(native: &NativeClient, params: &Params) -> Result<Value> {
    let (id, workspace) = (params.terminal()?, native.workspace().await?);
    let beside = views::tab_of(&workspace, &id).and_then(|tab| tab.worktree.as_ref());
    let worktree = workspace.worktrees.iter().find(|worktree| Some(&worktree.id) == beside);
    let direction = [Direction::Right, Direction::Down]
        .into_iter()
        .find(|direction| params.0["direction"] == views::direction(*direction));
    let mut env = environment(worktree, params.get("env")?);
    let command = params.get("command")?.map(|command| shortened(command, &mut env));
    let split = json!({ "id": id, "direction": direction, "env": env });
    let split: TerminalSplit = serde_json::from_value(split).map_err(Error::internal)?;
    let terminal = native.call(split).await.map_err(Failure::of_terminal)?;
    let terminal = run(native, terminal, command).await?;
    let tab = views::tab_of(&workspace, &id).map(|tab| &tab.id);
    Ok(json!({ "split": { "handle": terminal.id, "tabId": tab, "paneRuntimeId": -1 } }))
}
