//! `berth link`: links that programs want opened, and the last step of their sign-ins.

use berth_shared::methods::{LinkDeliver, LinkList, LinkOffer, Offers};
use berth_shared::{Error, Result, paths};

use crate::context::Context;
use crate::output::{note, table};
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a link in your page and in `berth attach`; terminals have this as their BROWSER
    Offer {
        url: String,
        /// The terminal that it comes from [default: this one]
        #[arg(long, value_name = "ID")]
        terminal: Option<TerminalName>,
    },
    /// List the links that are on offer
    #[command(visible_alias = "ls")]
    List,
    /// Finish a sign-in with the localhost address that your browser failed to load
    Deliver {
        url: String,
        /// The terminal that is signing in [default: the one that listens on the port]
        #[arg(long, value_name = "ID")]
        terminal: Option<TerminalName>,
    },
}

impl Command {
    /// Runs one `berth link` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Offer { url, terminal } => {
                let terminal = TerminalName::find_if_given(terminal, context).await?;
                let own = || paths::variable("BERTH_TERMINAL_ID")?.to_str()?.parse().ok();
                let terminal = terminal.or_else(own).ok_or_else(|| {
                    Error::invalid("this is not one of Berth's terminals")
                        .hint("name one with --terminal")
                })?;
                // It prints nothing, since the program that has started it is drawing the screen.
                context.call(LinkOffer { terminal, url }, |_| String::new()).await
            }
            Self::List => context.call(LinkList::default(), list).await,
            Self::Deliver { url, terminal } => {
                let terminal = TerminalName::find_if_given(terminal, context).await?;
                // A sign-in's code works once.
                let reply =
                    context.connect().await?.call_once(&LinkDeliver { url, terminal }).await?;
                let (terminal, status) = (&reply.value.terminal, reply.value.status);
                context.output.result(&reply.json, || match status {
                    ..400 => format!("Delivered to {terminal}."),
                    _ => {
                        format!("The program in {terminal} refused it, with HTTP status {status}.")
                    }
                });
                Ok(())
            }
        }
    }
}

fn list(Offers { offers, .. }: &Offers) -> String {
    if offers.is_empty() {
        note("No links are on offer.");
    }
    let rows = offers.iter().map(|offer| vec![offer.terminal.to_string(), offer.url.clone()]);
    table(&["TERMINAL", "LINK"], rows)
}
