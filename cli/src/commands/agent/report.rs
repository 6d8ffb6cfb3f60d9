//! `agent report`, which agents' hooks run.

use berth_shared::methods::AgentReport;
use berth_shared::status::StatusState;
use berth_shared::time::Span;
use berth_shared::{Error, Result};
use tokio::time::timeout;

use super::hook::{self, Event};
use crate::context::Context;
use crate::terminal_name::TerminalName;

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
    /// The agent's id of the conversation that it is about [default: the event's]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// [default: the one that this command runs in]
    #[arg(long, value_name = "ID")]
    terminal: Option<TerminalName>,
    /// Take the message from the JSON event on standard input, print nothing and never fail
    #[arg(long)]
    hook: bool,
}

impl Report {
    /// Reports a status for the named terminal, or for the one that this runs in.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { state, event, message, ttl, session, terminal, hook } = self;
        let event = if hook { Event::read(event).await } else { Event::default() };
        let message = message.or(event.text.filter(|_| state != StatusState::Working));
        let session = session.or(event.session);
        let reported = async {
            let terminal = TerminalName::find_if_given(terminal, context).await?;
            let id = terminal.or_else(|| super::own_terminal(context)).ok_or_else(|| {
                Error::invalid("this is no terminal of Berth's").hint("name one with --terminal")
            })?;
            context.connect().await?.call(&AgentReport { id, state, message, ttl, session }).await
        };
        match hook {
            true => drop(timeout(hook::TIMEOUT, reported).await),
            false => context.output.result(&reported.await?.json, String::new),
        }
        Ok(())
    }
}
