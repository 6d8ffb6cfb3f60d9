//! `berth attach`: a server's terminal, shown in the user's own.

mod changes;
mod colours;
mod cropped;
mod detach;
mod display;
mod offers;
mod session;
pub mod tty;

use std::io::IsTerminal;
use std::process::ExitCode;

use berth_client::Endpoint;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{AuthLogin, TerminalShow, TerminalWait};
use berth_shared::process::signal_number;
use berth_shared::terminal::{Condition, Exit, Terminal};
use berth_shared::time::Span;
use berth_shared::{Error, Result, limits, paths};

pub use self::detach::DEFAULT_KEY;
use self::detach::DetachKey;
use self::session::{Ending, Options, Session};
use crate::commands::terminal::status;
use crate::context::Context;
use crate::link::{Link, Reply};
use crate::output::{count, escape, note};
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Attach {
    id: TerminalName,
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
        let Self { id, detach_key, read_only } = self;
        let id = id.find(context).await?;
        if paths::variable("BERTH_TERMINAL_ID").is_some_and(|own| own == id.as_str()) {
            return Err(Error::invalid(format!("this is {id}, which cannot be shown in itself")));
        }
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::invalid("attach needs a terminal as its input and output")
                .hint("scripts use `berth terminal send` and `read --follow`; with ssh, add -t"));
        }
        let mut link = context.connect_as_login().await?;
        let writes = !read_only && may_write(&link).await?;
        let mut terminal = link.call(&TerminalShow { id: id.clone() }).await?;

        let doing = if writes { "Attached to" } else { "Watching" };
        let greeting = format!("{doing} {id}; {}.", detach_key.how_to_leave());
        let mut session = Session::start(Options { id: id.clone(), writes, detach_key }, greeting)?;
        let (ending, unsent) = (session.run(&mut link).await, session.unsent());
        drop(session);
        if let Ok(Ending::Signal(signal)) = ending {
            // Nothing is printed: the user's terminal may be gone, or stuck.
            return Ok(by_signal(signal.as_raw()).into());
        }
        if unsent > 0 {
            note(&format!(
                "warning: the last {} typed may not have arrived",
                count(unsent, "byte")
            ));
        }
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

async fn may_write(link: &Link) -> Result<bool> {
    let Endpoint::Remote { token, .. } = &link.endpoint else { return Ok(true) };
    let session = link.client.call(AuthLogin { token: Some(token.clone()), code: None }).await?;
    Ok(!session.access.read_only)
}

/// A stream can end a moment before the gateway has recorded how.
async fn outcome(link: &mut Link, id: &TerminalId) -> Result<Reply<Terminal>> {
    let wait = TerminalWait::new(id.clone(), Condition::Exit);
    link.call(&TerminalWait { timeout: Some(Span(limits::CALL_DEADLINE)), ..wait }).await
}

/// How a program has ended, as a shell reports it.
pub fn exit_status(exit: &Exit) -> u8 {
    let signaled = exit.signal.as_deref().and_then(signal_number).map(by_signal);
    exit.code.map(|code| code as u8).or(signaled).unwrap_or(1)
}

fn by_signal(number: i32) -> u8 {
    128 + number as u8
}
