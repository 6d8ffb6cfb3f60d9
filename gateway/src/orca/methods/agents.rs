//! Coding agents: how one is started, what it is doing, and what else runs in a terminal.

use std::collections::BTreeMap;

use berth_shared::error::quote;
use berth_shared::methods::{TerminalJobs, TerminalShow};
use berth_shared::status::StatusState;
use serde_json::{Value, json};

use super::{Failure, NativeClient, Params, Result, views};
use crate::orca::preferences::Document;

/// How an agent is started.
pub struct Launch {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// The program of the agent's profile, with what the user has set for that agent in Orca.
pub async fn launch(native: &NativeClient, agent: &str) -> Result<Launch> {
    let settings = Value::Object(Document::Settings.read(native).await.unwrap_or_default());
    let words = |setting: &str| {
        let line = settings[setting][agent].as_str().unwrap_or_default();
        shlex::split(line).ok_or_else(|| {
            Failure::invalid(format!("{setting} has an open quote for {}", quote(agent)))
        })
    };
    let mut command = words("agentCmdOverrides")?;
    if command.is_empty() {
        let profiles = &native.adapter.heartbeat_state.config.agents.profiles;
        let profile = profiles.iter().find(|profile| profile.name == agent);
        let program =
            profile.and_then(|profile| profile.programs.first()).ok_or_else(|| Failure {
                hint: Some(
                    "give it a profile, or start it with `orca terminal create --command`"
                        .to_owned(),
                ),
                ..Failure::invalid(format!(
                    "Berth does not know how to start the agent {}",
                    quote(agent)
                ))
            })?;
        command.push(program.clone());
    }
    command.extend(words("agentDefaultArgs")?);
    let env =
        serde_json::from_value(settings["agentDefaultEnv"][agent].clone()).unwrap_or_default();
    Ok(Launch { command, env })
}

/// The answer to two methods, whose fields do not clash.
pub async fn status(native: &NativeClient, params: &Params) -> Result<Value> {
    let terminal =
        native.call(TerminalShow { id: params.terminal()? }).await.map_err(Failure::of_terminal)?;
    let is_agent = views::runs_agent(&terminal);
    let status = match terminal.status.state {
        StatusState::Working if is_agent => Some("working"),
        StatusState::NeedsInput if is_agent => Some("permission"),
        StatusState::Idle if is_agent => Some("idle"),
        _ => None,
    };
    let details = json!({ "handle": terminal.id, "isRunningAgent": is_agent, "status": status });
    Ok(json!({ "isRunningAgent": is_agent, "agentStatus": details }))
}

/// Whether a close would end more than a waiting shell. Clients then ask their user first.
pub async fn inspect(native: &NativeClient, params: &Params) -> Result<Value> {
    let id = params.terminal()?;
    let terminal =
        native.call(TerminalShow { id: id.clone() }).await.map_err(Failure::of_terminal)?;
    // Clients ask this of each agent every second, so for those it must not cost a look at processes.
    let program = if views::runs_agent(&terminal) {
        terminal.profile
    } else {
        let jobs = native.call(TerminalJobs { id }).await.map_err(Failure::of_terminal)?.jobs;
        jobs.first()
            .and_then(|job| job.command.split(' ').next()?.rsplit('/').next())
            .map(str::to_owned)
    };
    Ok(
        json!({ "process": { "hasChildProcesses": program.is_some(), "foregroundProcess": program } }),
    )
}
