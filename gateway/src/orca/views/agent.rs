//! What a coding agent is doing, in Orca's words.

use berth_shared::status::StatusState;
use berth_shared::terminal::Terminal;
use berth_shared::workspace::Workspace;
use serde_json::{Value, json};

use super::{leaf_id, millis, tab_of};

/// Whether a coding agent runs in a terminal now.
pub fn runs_agent(terminal: &Terminal) -> bool {
    terminal.profile.is_some() && terminal.exit.is_none()
}

/// What names a terminal's pane among all panes.
pub fn pane_key(workspace: &Workspace, terminal: &Terminal) -> String {
    let tab = tab_of(workspace, &terminal.id).map_or("", |tab| tab.id.as_str());
    format!("{tab}:{}", leaf_id(&terminal.id))
}

/// The row of the agent in a terminal. There is none while its status is unknown.
pub fn agent(workspace: &Workspace, terminal: &Terminal) -> Option<Value> {
    let status = &terminal.status;
    let state = match status.state {
        _ if !runs_agent(terminal) => return None,
        StatusState::Working => "working",
        StatusState::NeedsInput => "waiting",
        StatusState::Idle => "done",
        StatusState::Ended | StatusState::Unknown => return None,
    };
    let mut row = json!({
        "state": state,
        "prompt": terminal.messages.last().map_or("", |message| &message.preview),
        "agentType": terminal.profile,
        "paneKey": pane_key(workspace, terminal),
        "terminalHandle": terminal.id,
        "stateStartedAt": millis(status.since),
        "updatedAt": millis(status.since),
        "stateHistory": [],
        "interrupted": false,
    });
    if let Some(message) = &status.message {
        row["lastAssistantMessage"] = message.as_str().into();
    }
    Some(row)
}

/// Null unless the terminal waits for a person.
pub fn human_wait(terminal: &Terminal) -> Value {
    let status = &terminal.status;
    let wait = json!({ "source": "prompt-text", "reason": "agent-approval-prompt", "since": millis(status.since) });
    if status.state == StatusState::NeedsInput { wait } else { Value::Null }
}
