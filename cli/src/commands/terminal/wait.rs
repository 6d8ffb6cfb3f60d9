//! `terminal wait`, which rides out a restart of the gateway.

use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::methods::TerminalWait;
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use tokio::time::Instant;

use super::status;
use crate::context::Context;
use crate::link::is_passing;
use crate::output::escape;

#[derive(clap::Args)]
pub struct Wait {
    id: TerminalId,
    /// exit, idle, or text:REGEX
    #[arg(long = "for", value_name = "CONDITION")]
    condition: Condition,
    /// Fail after this long
    #[arg(long, value_name = "DURATION", default_value = "30s", allow_hyphen_values = true)]
    timeout: Span,
    /// The quiet that counts as idle [default: 1s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    idle: Option<Span>,
    /// Look for the text only from this cursor on, which `send --json` gives
    #[arg(long, value_name = "N")]
    cursor: Option<u64>,
}

impl Wait {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { id, condition, timeout, idle, cursor } = self;
        let mut params = TerminalWait { id, condition, timeout: Some(timeout), idle, cursor };
        let mut link = context.connect().await?;
        let deadline = Instant::now() + timeout.0;
        let reply = loop {
            let error = match link.call_once(&params).await {
                Err(error) if is_passing(&error) && error.code != Code::Timeout => error,
                result => break result?,
            };
            tokio::time::timeout_at(deadline, link.reopen()).await.map_err(|_| {
                Error::new(
                    Code::Timeout,
                    format!("gave up on {} after {timeout}: {error}", params.id),
                )
            })??;
            let left = deadline.saturating_duration_since(Instant::now());
            params.timeout = Some(Span(Duration::from_millis(left.as_millis() as u64 + 1)));
        };
        let terminal = &reply.value;
        context.output.result(&reply.json, || match params.condition {
            Condition::Exit => escape(&format!("{} has ended: {}.", terminal.id, status(terminal))),
            Condition::Idle => format!("{} is idle.", terminal.id),
            Condition::Text(_) => format!("{} shows the text.", terminal.id),
        });
        Ok(())
    }
}
