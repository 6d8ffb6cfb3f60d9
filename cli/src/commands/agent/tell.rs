//! `agent tell`.

use berth_shared::message::MessageState;
use berth_shared::methods::AgentTell;
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, ids, limits, text};
use tokio::io::AsyncReadExt;

use crate::context::Context;
use crate::output::escape;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Tell {
    /// An agent's name, or the title or the start of the id of any terminal
    id: TerminalName,
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Return only when it has been delivered, and fail if it cannot be
    #[arg(long)]
    wait: bool,
    /// How long to wait for that, or for the memory to wake the agent
    #[arg(long, value_name = "DURATION", default_value = "1h", allow_hyphen_values = true)]
    timeout: Span,
    /// Makes the command safe to repeat: the same key gives the same message
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
}

impl Tell {
    /// Queues the message under a key, so that a call that is repeated queues it once.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { id: name, text, wait, timeout, key } = self;
        let text = if text == "-" { read_stdin().await? } else { text };
        let id = name.find_agent(context).await?.to_string();
        let key = Some(key.unwrap_or_else(ids::random_key));
        let params = AgentTell { id, text, key, wait: Some(wait), timeout: Some(timeout) };
        let mut link = context.connect().await?;
        let within = |left| AgentTell { timeout: Some(left), ..params.clone() };
        let reply = match wait {
            true => link.wait(&name.to_string(), timeout, within).await?,
            false => link.call(&params).await?,
        };
        let message = &reply.value;
        let why = message.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let fate = match message.state {
            MessageState::Queued => "is queued",
            MessageState::Delivered => "was delivered",
            MessageState::Failed => {
                let error =
                    Error::new(Code::NotTaken, format!("message {} has failed{why}", message.id));
                return Err(error.with("id", &message.id).with("state", message.state));
            }
        };
        context
            .output
            .result(&reply.json, || escape(&format!("Message {} {fate}{why}.", message.id)));
        Ok(())
    }
}

async fn read_stdin() -> Result<String> {
    /// UTF-16 takes twice the bytes. The server checks the decoded length.
    const MOST_BYTES: u64 = 2 * limits::PROMPT_BYTES as u64 + 4;
    let unreadable = |cause: String| Error::invalid(format!("cannot read standard input: {cause}"));
    let mut bytes = Vec::new();
    let read = tokio::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes).await;
    if read.map_err(|cause| unreadable(cause.to_string()))? as u64 == MOST_BYTES {
        return Err(unreadable(format!(
            "a message is at most {} bytes long",
            limits::PROMPT_BYTES
        )));
    }
    text::decode(&bytes).map_err(unreadable)
}
