//! `terminal wait`, which rides out a restart of the gateway.

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::TerminalWait;
use berth_shared::terminal::Condition;
use berth_shared::time::Span;

use super::status;
use crate::context::Context;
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
    /// Waits for the condition, and prints that it has been met.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { id, condition, timeout, idle, cursor } = self;
        let params = TerminalWait { id, condition, timeout: None, idle, cursor };
        let within = |left| TerminalWait { timeout: Some(left), ..params.clone() };
        let reply = context.connect().await?.wait(params.id.as_str(), timeout, within).await?;
        let terminal = &reply.value;
        context.output.result(&reply.json, || match params.condition {
            Condition::Exit => escape(&format!("{} has ended: {}.", terminal.id, status(terminal))),
            Condition::Idle => format!("{} is idle.", terminal.id),
            Condition::Text(_) => format!("{} shows the text.", terminal.id),
        });
        Ok(())
    }
}
