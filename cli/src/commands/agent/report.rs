//! `agent report`, which agents' hooks run.

use std::io::{IsTerminal, Read};
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::limits::{MESSAGE_BYTES, STATUS_MESSAGE_BYTES};
use berth_shared::methods::AgentReport;
use berth_shared::status::StatusState;
use berth_shared::time::Span;
use berth_shared::{Error, Result};
use serde_json::Value;
use tokio::time::timeout;

use crate::context::Context;

/// An agent waits for its hook, which therefore gives up soon on its input and on the server.
const HOOK_TIMEOUT: Duration = Duration::from_secs(5);
/// The fields of a hook's event that say what it is about, best first.
const MESSAGE_FIELDS: [&str; 4] =
    ["message", "last_assistant_message", "last-assistant-message", "tool_name"];

#[derive(clap::Args)]
pub struct Report {
    /// working, needs_input or idle
    #[arg(value_name = "STATUS")]
    state: StatusState,
    /// A hook's event as JSON, for agents that pass it as an argument
    #[arg(requires = "hook")]
    event: Option<String>,
    /// What it is about, for lists and notifications
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The report holds for this long, whatever the program prints
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<Span>,
    /// [default: the one that this command runs in]
    #[arg(long, value_name = "ID")]
    terminal: Option<TerminalId>,
    /// Take the message from the JSON event on standard input, print nothing and never fail
    #[arg(long)]
    hook: bool,
}

impl Report {
    /// Reports a status for the named terminal, or for the one that this runs in.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { state, event, mut message, ttl, terminal, hook } = self;
        if hook {
            // Read in any case, since some agents take a closed pipe for a failed hook.
            let event = match event {
                Some(event) => Some(event),
                None => read_event().await,
            };
            message =
                message.or_else(|| message_of(&event?).filter(|_| state != StatusState::Working));
        }
        message
            .iter_mut()
            .for_each(|text| text.truncate(text.floor_char_boundary(STATUS_MESSAGE_BYTES)));
        let reported = async {
            let id = terminal.or_else(|| super::own_terminal(context)).ok_or_else(|| {
                Error::invalid("this is no terminal of Berth's").hint("name one with --terminal")
            })?;
            context.connect().await?.call(&AgentReport { id, state, message, ttl }).await
        };
        match hook {
            true => drop(timeout(HOOK_TIMEOUT, reported).await),
            false => context.output.result(&reported.await?.json, String::new),
        }
        Ok(())
    }
}

async fn read_event() -> Option<String> {
    let read = tokio::task::spawn_blocking(|| {
        let (mut stdin, mut event) = (std::io::stdin().lock(), String::new());
        if !stdin.is_terminal() {
            let _ = stdin.by_ref().take(MESSAGE_BYTES as u64).read_to_string(&mut event);
            let _ = std::io::copy(&mut stdin, &mut std::io::sink());
        }
        event
    });
    timeout(HOOK_TIMEOUT, read).await.ok()?.ok()
}

fn message_of(event: &str) -> Option<String> {
    let event: Value = serde_json::from_str(event).ok()?;
    MESSAGE_FIELDS.iter().find_map(|field| event[field].as_str()).map(str::to_owned)
}
