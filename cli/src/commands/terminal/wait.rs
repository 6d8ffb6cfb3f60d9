//! `terminal wait`, which rides out a restart of the gateway.

use std::process::ExitCode;

use berth_shared::methods::TerminalWait;
use berth_shared::terminal::Condition;
use berth_shared::time::Span;
use berth_shared::{Error, Result};

use super::status;
use crate::attach::exit_status;
use crate::context::Context;
use crate::output::escape;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Wait {
    id: TerminalName,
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
    /// With `--for exit`: exit with the program's status
    #[arg(long)]
    exit_code: bool,
}

impl Wait {
    /// Waits for the condition, and prints that it has been met.
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, condition, timeout, idle, cursor, exit_code } = self;
        if exit_code && !matches!(condition, Condition::Exit) {
            return Err(Error::invalid("--exit-code needs --for exit"));
        }
        let id = id.find(context).await?;
        let params = TerminalWait { id, condition, timeout: None, idle, cursor };
        let within = |left| TerminalWait { timeout: Some(left), ..params.clone() };
        let reply = context.connect().await?.wait(params.id.as_str(), timeout, within).await?;
        let terminal = &reply.value;
        context.output.result(&reply.json, || match params.condition {
            Condition::Exit => escape(&format!("{} has ended: {}.", terminal.id, status(terminal))),
            Condition::Idle => format!("{} is idle.", terminal.id),
            Condition::Text(_) => format!("{} shows the text.", terminal.id),
        });
        Ok(if exit_code { terminal.exit.as_ref().map_or(1, exit_status) } else { 0 }.into())
    }
}
