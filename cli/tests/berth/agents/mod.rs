//! Agents and statuses, with scripts that stand in for the agents. `real` has the agents themselves.

mod environment;
mod fleet;
mod messages;
mod naming;
pub mod profiles;
mod questions;
mod real;
mod release;
mod start;
mod status;
mod webhook;

use std::path::Path;

use berth_client::Client;
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::*;
use berth_shared::status::{Source, Status, StatusState};
use berth_shared::time::Span;

use crate::remains::*;
use crate::support::*;
use crate::worktrees::{Project, TRACES, exists, run};

fn path_with_berth() -> String {
    let folder = Path::new(binary()).parent().unwrap().display();
    format!("{folder}:{}", std::env::var("PATH").unwrap())
}

/// A server whose terminals find `berth`, and close quickly.
fn with_berth() -> Builder {
    hasty().env("PATH", path_with_berth())
}

fn agent(name: &str, script: &str) -> AgentStart {
    let command = ["sh", "-c", script].map(str::to_owned).to_vec();
    AgentStart { repo: "app".into(), name: name.into(), command, ..Default::default() }
}

fn release_of(id: impl ToString) -> AgentRelease {
    AgentRelease { id: id.to_string(), ..Default::default() }
}

fn wait_until(id: impl ToString, state: StatusState) -> AgentWait {
    let (states, timeout) = (Some(vec![state]), Some(Span(PATIENCE)));
    AgentWait { id: id.to_string(), states, timeout, ..Default::default() }
}

/// A message whose call returns once its fate is known.
fn told(id: impl ToString, text: &str) -> AgentTell {
    let (wait, timeout) = (Some(true), Some(Span(PATIENCE)));
    AgentTell { id: id.to_string(), text: text.into(), key: None, wait, timeout }
}

async fn report(client: &Client, id: &TerminalId, state: StatusState, message: &str) -> Status {
    let message = Some(message.to_owned());
    client
        .call(AgentReport { id: id.clone(), state, message, ttl: None, session: None })
        .await
        .unwrap()
        .status
}

/// The names of the agents that are not released.
async fn names(client: &Client) -> Vec<String> {
    let agents = client.call(AgentList::default()).await.unwrap().agents;
    agents.into_iter().map(|terminal| terminal.agent.unwrap().name).collect()
}

/// Waits until no agent is left, and checks that none has left anything behind.
async fn assert_nothing_is_left(project: &Project) {
    let Project { server, client, .. } = project;
    eventually("every agent to go", async || names(client).await.is_empty()).await;
    eventually("every worktree to go", async || project.list().await.len() == 1).await;
    assert_eq!(list(client).await, []);
    assert_eq!(project.in_main("git branch; git worktree list | wc -l"), "* main\n1");
    assert_eq!(run(server.root(), "ls -A app.worktrees 2>/dev/null || :"), "");
    for folder in [server.terminal_tmp_dir(), server.runtime_dir().workers()] {
        eventually("the files of terminals to go", async || names_in(&folder).is_empty()).await;
    }
}
