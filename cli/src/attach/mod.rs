//! `berth attach`: a server's terminal, shown in the user's own.

mod changes;
mod cropped;
mod detach;
pub mod display;
mod session;

use std::ops::ControlFlow::{Break, Continue};
use std::process::ExitCode;

use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalShow, TerminalWait};
use berth_shared::process::signal_number;
use berth_shared::terminal::{Condition, Exit, Terminal};
use berth_shared::time::Span;
use berth_shared::{Error, Result, limits};

pub use self::detach::DEFAULT_KEY;
use self::detach::DetachKey;
use self::session::{Ending, Options, Session};
use crate::commands::terminal::status;
use crate::context::Context;
use crate::link::{Link, Reply};
use crate::output::escape;
use crate::terminal_name::TerminalName;
use crate::tty::{self, status_of_signal};
use crate::tui;
use crate::viewer::warn_of_unsent;

#[derive(clap::Args)]
pub struct Attach {
    /// A title, an agent's name or the start of an id [default: pick from a list]
    id: Option<TerminalName>,
    /// First write its history to your scrollback
    #[arg(long)]
    history: bool,
    /// The key that leaves the terminal running and returns: ctrl-X, or none
    #[arg(long, value_name = "KEY", env = "BERTH_DETACH_KEY", default_value = DEFAULT_KEY)]
    detach_key: DetachKey,
    /// Only watch: send no input and leave the size alone
    #[arg(long)]
    read_only: bool,
}

impl Attach {
    /// Shows a terminal in the user's own. Standard input and output must both be terminals.
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { id, history, detach_key, read_only } = self;
        let named = match id {
            Some(name) => Some(name.find(context).await?),
            None => None,
        };
        if let Some(id) = named.as_ref().filter(|id| Some(*id) == tui::own_terminal().as_ref()) {
            return Err(Error::invalid(format!("this is {id}, which cannot be shown in itself")));
        }
        if !tty::is_interactive() {
            return Err(Error::invalid("attach needs a terminal as its input and output")
                .hint("scripts use `berth terminal send` and `read --follow`; with ssh, add -t"));
        }
        let mut link = context.connect_as_login().await?;
        let id = match named {
            Some(id) => id,
            None => match tui::pick_terminal(context, &mut link).await? {
                Continue(id) => id,
                Break(status) => return Ok(status),
            },
        };
        let writes = !read_only && !link.is_read_only().await?;
        let mut terminal = link.call(&TerminalShow { id: id.clone() }).await?;

        let doing = if writes { "Attached to" } else { "Watching" };
        let greeting = format!("{doing} {id}; {}.", detach_key.how_to_leave());
        let options = Options { id: id.clone(), writes, detach_key, history };
        let mut session = Session::start(options, greeting)?;
        let ending = session.run(&mut link).await;
        let unsent = session.unsent();
        drop(session);
        if let Ok(Ending::Signal(signal)) = ending {
            // Nothing is printed: the user's terminal may be gone, or stuck.
            return Ok(status_of_signal(signal.as_raw()).into());
        }
        warn_of_unsent(unsent);
        let detached = ending? == Ending::Detached;
        if !detached {
            terminal = outcome(&mut link, &id).await?;
        }
        terminal.json["detached"] = detached.into();
        context.output.result(&terminal.json, || {
            escape(&match detached {
                true => {
                    format!("Detached. Return with: {}", context.spell(&format!("attach {id}")))
                }
                false => format!("{id} has ended: {}.", status(&terminal.value)),
            })
        });
        Ok(if detached { 0 } else { terminal.value.exit.as_ref().map_or(1, exit_status) }.into())
    }
}

/// A stream can end a moment before the gateway has recorded how.
async fn outcome(link: &mut Link, id: &TerminalId) -> Result<Reply<Terminal>> {
    let wait = TerminalWait::new(id.clone(), Condition::Exit);
    link.call(&TerminalWait { timeout: Some(Span(limits::CALL_DEADLINE)), ..wait }).await
}

/// How a program has ended, as a shell reports it.
pub fn exit_status(exit: &Exit) -> u8 {
    let signaled = exit.signal.as_deref().and_then(signal_number).map(status_of_signal);
    exit.code.map(|code| code as u8).or(signaled).unwrap_or(1)
}
