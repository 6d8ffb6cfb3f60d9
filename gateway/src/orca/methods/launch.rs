//! Starting terminals. As in Orca, a command is typed into a login shell, which outlives it.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_shared::Error;
use berth_shared::error::quote;
use berth_shared::methods::{TerminalCreate, TerminalSend, TerminalSplit, TerminalWait};
use berth_shared::terminal::{Condition, Terminal};
use berth_shared::time::Span;
use berth_shared::workspace::Direction;
use berth_shared::worktree::Worktree;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, located, views};

/// The agents whose program has their name, and takes a prompt as its argument.
const AGENTS: &[&str] = &["claude", "codex"];
/// For a shell to show its prompt. Before that, the kernel takes no line over 4 KiB.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(3);

/// The command in the parameters of these names: a command, an agent and its prompt.
pub fn command(params: &Params, [command, agent, prompt]: [&str; 3]) -> Result<Option<String>> {
    match (params.get(command)?, params.get::<String>(agent)?, params.get::<String>(prompt)?) {
        (Some(command), ..) => Ok(Some(command)),
        (None, Some(agent), _) if !AGENTS.contains(&agent.as_str()) => Err(Failure {
            hint: Some("start it with `orca terminal create --command`".to_owned()),
            ..Failure::invalid(format!(
                "Berth does not know how to start the agent {}",
                quote(&agent)
            ))
        }),
        (None, Some(agent), Some(prompt)) => {
            // A control character would be a key to the shell's editor, and could end the quotes.
            let prompt = prompt.replace(|c: char| c.is_control() && c != '\n', " ");
            let quoted = prompt.chars().map(|c| match c {
                '\'' | '\\' => format!("'\\{c}'"),
                c => c.to_string(),
            });
            Ok(Some(format!("{agent} -- '{}'", quoted.collect::<String>())))
        }
        (None, agent, _) => Ok(agent),
    }
}

/// Creates a terminal with Orca's environment, and types `command` into it if there is one.
pub async fn start(
    native: &NativeClient,
    worktree: Option<&Worktree>,
    create: TerminalCreate,
    command: Option<String>,
) -> Result<Terminal> {
    let env = Some(environment(native, worktree, create.env.clone()));
    let worktree = worktree.map(|worktree| worktree.id.to_string());
    let terminal = native.call(TerminalCreate { worktree, env, ..create }).await?;
    run(native, terminal, command).await
}

/// What lets Orca's CLI in the terminal find this server and its own worktree.
fn environment(
    native: &NativeClient,
    worktree: Option<&Worktree>,
    given: Option<BTreeMap<String, String>>,
) -> BTreeMap<String, String> {
    let folder = native.adapter.heartbeat_state.config.runtime_dir.orca().display().to_string();
    let mut env = given.unwrap_or_default();
    env.insert("ORCA_USER_DATA_PATH".to_owned(), folder);
    env.extend(
        worktree.map(|worktree| ("ORCA_WORKTREE_ID".to_owned(), views::worktree_id(worktree))),
    );
    env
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
        start(native, worktree.as_ref(), settings(params)?, params.get("command")?).await?;
    Ok(json!({ "terminal": views::terminal(&native.workspace().await?, &terminal) }))
}

/// Starts a terminal in a new tab of a worktree, with `cwd` relative to that worktree.
pub async fn create_tab(native: &NativeClient, params: &Params) -> Result<Value> {
    let (_, worktree) = located(native, params).await?;
    let command = command(params, ["command", "agent", "agentPrompt"])?;
    let cwd =
        params.get::<String>("cwd")?.map(|cwd| std::path::Path::new(&worktree.path).join(cwd));
    let create =
        TerminalCreate { cwd: cwd.map(|cwd| cwd.display().to_string()), ..settings(params)? };
    let id = start(native, Some(&worktree), create, command).await?.id;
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
    let (env, command) =
        (environment(native, worktree, params.get("env")?), params.get("command")?);
    let split = json!({ "id": id, "direction": direction, "env": env });
    let split: TerminalSplit = serde_json::from_value(split).map_err(Error::internal)?;
    let terminal = native.call(split).await.map_err(Failure::of_terminal)?;
    let terminal = run(native, terminal, command).await?;
    let tab = views::tab_of(&workspace, &id).map(|tab| &tab.id);
    Ok(json!({ "split": { "handle": terminal.id, "tabId": tab, "paneRuntimeId": -1 } }))
}
