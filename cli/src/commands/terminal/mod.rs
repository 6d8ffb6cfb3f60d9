//! `berth terminal`: everything about terminals but sitting at one.

mod close;
mod create;
mod describe;
mod list;
mod read;
mod record;
mod search;
mod send;
mod wait;

use std::process::ExitCode;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalRename, TerminalResize, TerminalRestart, TerminalShow};
use berth_shared::terminal::Terminal;

pub use self::create::{Resources, Surroundings};
pub use self::describe::{doing, spared, status};
pub use self::list::note_loading;
use crate::context::Context;
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a shell or a command in a new tab, and print its id
    #[command(visible_alias = "new")]
    Create(create::Create),
    /// Start a terminal beside another, and print its id
    Split(create::Split),
    /// List the terminals that are not closed
    #[command(visible_alias = "ls")]
    List(list::List),
    /// Show all that is known of a terminal
    Show { id: TerminalName },
    /// Type into a terminal
    Send(send::Send),
    /// Print a terminal's history and screen as plain text
    Read(read::Read),
    /// Find the lines that match a regular expression, in all terminals
    Search(search::Search),
    /// Print a terminal's output as it comes, as a recording for asciinema
    Record(record::Record),
    /// Wait until a terminal exits, falls quiet or shows some text
    Wait(wait::Wait),
    /// Give a terminal a title
    Rename {
        id: TerminalName,
        #[command(flatten)]
        title: NewTitle,
    },
    /// Set a terminal's size, until a viewer types or claims it
    Resize {
        id: TerminalName,
        #[arg(long, value_name = "N")]
        cols: u32,
        #[arg(long, value_name = "N")]
        rows: u32,
    },
    /// Run an ended terminal's command again, below its history
    Restart { id: TerminalName },
    /// End terminals and every process that they started
    Close(close::Close),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct NewTitle {
    /// The new title; an empty one takes it away
    #[arg(allow_hyphen_values = true)]
    title: Option<String>,
    /// The same, as a flag
    #[arg(long = "title", value_name = "TITLE", allow_hyphen_values = true)]
    flag: Option<String>,
}

impl From<NewTitle> for String {
    fn from(given: NewTitle) -> Self {
        given.title.or(given.flag).unwrap_or_default()
    }
}

impl Command {
    /// Runs one `berth terminal` subcommand, and returns the process's exit status.
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Create(create) => create.run(context).await,
            Self::Split(split) => split.run(context).await,
            Self::List(list) => list.run(context).await,
            Self::Show { id } => {
                context.call(TerminalShow { id: id.find(context).await? }, describe::in_full).await
            }
            Self::Send(send) => send.run(context).await,
            Self::Read(read) => read.run(context).await,
            Self::Search(search) => search.run(context).await,
            Self::Record(record) => record.run(context).await,
            Self::Wait(wait) => return wait.run(context).await,
            Self::Rename { id, title } => {
                let params = TerminalRename { id: id.find(context).await?, title: title.into() };
                context.call(params, |terminal| format!("Renamed {}.", terminal.id)).await
            }
            Self::Resize { id, cols, rows } => {
                let resized = |t: &Terminal| format!("Resized {} to {}x{}.", t.id, t.cols, t.rows);
                context
                    .call(TerminalResize { id: id.find(context).await?, cols, rows }, resized)
                    .await
            }
            Self::Restart { id } => restart(context, id.find(context).await?).await,
            Self::Close(close) => close.run(context).await,
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

async fn restart(context: &Context, id: TerminalId) -> Result<()> {
    let mut link = context.connect().await?;
    // Naming the incarnation keeps a repeat from running a short command twice.
    let incarnation = Some(link.call(&TerminalShow { id: id.clone() }).await?.value.incarnation);
    let reply = link.call(&TerminalRestart { id, incarnation }).await?;
    context.output.result(&reply.json, || format!("Restarted {}.", reply.value.id));
    Ok(())
}
