//! The terminal client: the whole workspace, in the user's own terminal.
//!
//! `session` is the only loop. It feeds keys, frames and events to the `app`, which does no I/O, and
//! then has `draw` bring the window up to date. Each host that the user visits has an app and a
//! connection of its own, and `open_hosts` knows which is shown. See `docs/terminal-client.md`.

mod action;
mod app;
mod attention;
mod commands;
mod connection;
mod dialog;
mod draw;
mod focus_events;
mod host_session;
mod hosts;
mod input;
mod keyboard;
mod layout;
mod mouse;
mod navigator;
mod open_hosts;
mod outcome;
mod outline;
mod pane;
mod pick;
mod pointer;
mod predict;
mod reach;
mod request;
mod routing;
mod scrollback;
mod server;
mod session;
mod streams;

use std::process::ExitCode;

use berth_shared::ids::TerminalId;
use berth_shared::{Code, Result, paths};

use self::app::Options;
pub use self::pick::pick_terminal;
pub use self::predict::Predict;
use self::session::Session;
use crate::config;
use crate::context::Context;
use crate::link::Link;
use crate::output::note;
use crate::tty::control_key::ControlKey;
use crate::tty::status_of_signal;
use crate::viewer::warn_of_unsent;

/// Runs the client until the user detaches. It starts this machine's server if none is running.
pub async fn run(context: &Context, prefix: Option<ControlKey>) -> Result<ExitCode> {
    let prefix = prefix.map_or_else(|| config::prefix(&context.global), Ok)?;
    let predict = config::predict(&context.global)?;
    let link = match context.connect_as_login().await {
        Err(error) if error.code == Code::Unreachable && context.host.is_none() => {
            server::start(&context.global).await?;
            note(
                "Started a server. `berth token create` gives a link for the browser, and `berth stop` stops it.",
            );
            Link::await_server(context.local_endpoint()?).await?;
            context.connect_as_login().await?
        }
        link => link?,
    };
    let cwd = std::env::current_dir().ok().filter(|_| context.host.is_none());
    let options = Options {
        prefix,
        predict,
        host: context.host.clone(),
        cwd: cwd.and_then(|cwd| cwd.into_os_string().into_string().ok()),
        own_terminal: own_terminal(),
        is_read_only: link.is_read_only().await?,
    };
    // A line of progress would spoil the screen.
    let mut session = Session::start(options, Link { shows_progress: false, ..link })?;
    let ending = session.run().await;
    let unsent = session.unsent();
    drop(session);
    if let Ok(Some(signal)) = ending {
        // Nothing is printed: the user's terminal may be gone, or stuck.
        return Ok(status_of_signal(signal.as_raw()).into());
    }
    warn_of_unsent(unsent);
    ending?;
    note(&format!(
        "Detached. Everything keeps running; return with: {}",
        context.spell("").trim_end()
    ));
    Ok(ExitCode::SUCCESS)
}

/// The Berth terminal that this process runs in, if it does.
pub fn own_terminal() -> Option<TerminalId> {
    paths::variable("BERTH_TERMINAL_ID")?.to_str()?.parse().ok()
}
